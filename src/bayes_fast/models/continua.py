"""Additive components: photon spectra."""

from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np

from bayes_fast._arrays import FloatArray
from bayes_fast._core import compiled
from bayes_fast.models.base import NOT_NEGATIVE, POSITIVE, REAL, Component, Domain, Setting
from bayes_fast.priors import LogUniform, Uniform

DEFAULT_INDEX = Uniform(-3, 9)
# From 0.01 to 1e12 keV, the default indices put the norm 1e-36 to 1e108 times the flux density.
# This range therefore holds any flux density from 1e-44 to 1e22 photons/keV/cm2/s.
DEFAULT_NORM = LogUniform(1e-80, 1e130)


@dataclass(frozen=True, eq=False)
class PowerLaw(Component):
    """norm (E / pivot)^-index photons/keV/cm2/s, integrated exactly over each energy bin.

    Args:
        index: The photon index.
        norm: Photons/keV/cm2/s at the pivot.
        pivot: An energy in keV, always fixed.
    """

    index: Setting = DEFAULT_INDEX
    norm: Setting = DEFAULT_NORM
    pivot: float = 1.0

    name = "powerlaw"
    operation = compiled.POWER_LAW
    additive = True
    domains: ClassVar[dict[str, Domain]] = {"index": REAL, "norm": NOT_NEGATIVE, "pivot": POSITIVE}

    def __post_init__(self) -> None:
        if not isinstance(self.pivot, Real):
            raise TypeError("powerlaw.pivot must be a number: the data cannot tell it from norm")
        super().__post_init__()

    def table(self, low: FloatArray, high: FloatArray) -> FloatArray:
        half_width = 0.5 * np.log1p((high - low) / low)
        return np.array([np.log(low) + half_width, half_width])
