"""Distributions to draw from, each with the number of draws to take."""

import math
from dataclasses import dataclass

import numpy as np

from bayes_fast._arrays import FloatArray
from bayes_fast.inference._halton import halton


@dataclass(frozen=True)
class StudentT:
    """A multivariate t with four degrees of freedom and scale matrix `root @ root.T`."""

    centre: FloatArray
    root: FloatArray
    count: int

    def draw(self, rng: np.random.Generator) -> FloatArray:
        from scipy.special import ndtri

        cube = halton(self.count, len(self.centre) + 2, rng)
        chi_squared = -2 * np.log(cube[:, :1] * cube[:, 1:2])
        steps: FloatArray = ndtri(cube[:, 2:]) * np.sqrt(4 / chi_squared)
        return self.centre + steps @ self.root.T

    def logpdf(self, points: FloatArray) -> FloatArray:
        half_d = len(self.centre) / 2
        log_volume = half_d * math.log(4 * math.pi) + np.linalg.slogdet(self.root).logabsdet
        log_falloff = (half_d + 2) * np.log1p(self.squared_distance(points) / 4)
        return np.asarray(math.lgamma(half_d + 2) - log_volume - log_falloff)

    def squared_distance(self, points: FloatArray) -> FloatArray:
        steps = (points - self.centre) @ np.linalg.inv(self.root).T
        return np.asarray(np.einsum("ij,ij->i", steps, steps))


@dataclass(frozen=True)
class Box:
    """Uniform over the bulk of the prior, so that mass far from the peak shows in the weights."""

    corner: FloatArray
    count: int

    def draw(self, rng: np.random.Generator) -> FloatArray:
        return self.corner + halton(self.count, len(self.corner), rng)

    def logpdf(self, points: FloatArray) -> FloatArray:
        inside = ((points >= self.corner) & (points <= self.corner + 1)).all(axis=1)
        return np.where(inside, 0, -np.inf)
