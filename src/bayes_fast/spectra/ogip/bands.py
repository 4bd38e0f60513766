"""Energy bands as the user gives them, in keV or as astropy quantities."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayes_fast._arrays import FloatArray, as_floats


def as_bands(band: ArrayLike | None) -> FloatArray:
    """Return the (low, high) pairs in `band`, in keV, with shape (bands, 2)."""
    if band is None:
        return np.array([[-np.inf, np.inf]])
    if _has_units(band):
        # Sorted, because wavelengths run the other way.
        bands = np.sort(np.atleast_2d(as_floats("band", _in_kev(band))))
    else:
        bands = np.atleast_2d(as_floats("band", band))
    if bands.shape[1:] != (2,) or not bands.size or not (bands[:, 0] < bands[:, 1]).all():
        raise ValueError(
            f"band is {band!r}, but must be one or more pairs (low, high) in keV with low < high"
        )
    return bands


def _has_units(band: object) -> bool:
    if isinstance(band, list | tuple):
        return any(map(_has_units, band))
    return getattr(band, "unit", None) is not None


def _in_kev(band: object) -> Any:
    from astropy import units

    if isinstance(band, list | tuple):
        return [_in_kev(part) for part in band]
    try:
        with np.errstate(divide="ignore"):  # A wavelength of zero is an open end.
            return units.Quantity(band).to_value(units.keV, units.spectral())
    except units.UnitsError:
        raise ValueError(
            f"band holds {band}, but if any edge has a unit, "
            "each must be an energy, a wavelength or a frequency"
        ) from None
