"""Spectra and responses in the OGIP formats (OGIP/92-007 and CAL/GEN/92-002)."""

from bayes_fast.spectra.ogip.errors import OgipError
from bayes_fast.spectra.ogip.reader import read_spectrum

__all__ = ["OgipError", "read_spectrum"]
