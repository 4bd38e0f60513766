"""Importance weights that turn draws from an approximation into draws from the posterior."""

import math
from dataclasses import dataclass

import numpy as np

from bayes_fast._arrays import FloatArray
from bayes_fast.inference._halton import halton
from bayes_fast.inference._newton import Peak
from bayes_fast.inference._space import NaturalSpace

_DRAWS = 8192
_BOX_DRAWS = 1024
_MAX_REFINEMENTS = 8
_NEIGHBOURS = 200
_GOAL_ESS = 4000
# One heavy draw is the sign of a region that the proposals barely reach, however good the ESS.
# At four times this limit, fits of a thin curved ridge passed with whole tails missing.
_GREATEST_WEIGHT = 1e-3


@dataclass(frozen=True)
class WeightedDraws:
    """Points with weights that sum to one, and the evidence that the weights imply."""

    points: FloatArray
    weights: FloatArray
    log_evidence: float

    @property
    def ess(self) -> float:
        """Kish's effective sample size."""
        return float(1 / (self.weights @ self.weights))

    @property
    def is_reliable(self) -> bool:
        """Whether the weights are even enough for the draws to stand for the posterior."""
        return bool(self.weights.max() <= _GREATEST_WEIGHT)

    def resample(self, rng: np.random.Generator) -> tuple[FloatArray, float]:
        """Return equally weighted points in random order, and their effective number."""
        # Evenly spaced picks repeat each point as nearly in proportion to its weight as can be.
        picks = (np.arange(_DRAWS) + rng.random()) / _DRAWS
        chosen = np.searchsorted(np.cumsum(self.weights)[:-1], picks, side="right")
        ess = _DRAWS**2 / float((np.bincount(chosen) ** 2).sum())
        return self.points[rng.permutation(chosen)], min(ess, self.ess)


@dataclass(frozen=True)
class _StudentT:
    """A multivariate t with four degrees of freedom and scale matrix `root @ root.T`."""

    centre: FloatArray
    root: FloatArray
    count: int = _DRAWS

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
class _Box:
    """Uniform over the bulk of the prior, so that mass far from the peak shows in the weights."""

    corner: FloatArray
    count: int = _BOX_DRAWS

    def draw(self, rng: np.random.Generator) -> FloatArray:
        return self.corner + halton(self.count, len(self.corner), rng)

    def logpdf(self, points: FloatArray) -> FloatArray:
        inside = ((points >= self.corner) & (points <= self.corner + 1)).all(axis=1)
        return np.where(inside, 0, -np.inf)


class _Mixture:
    """All draws so far, each weighted as a draw from the mixture of all proposals so far."""

    def __init__(self, space: NaturalSpace, rng: np.random.Generator) -> None:
        self._space, self._rng = space, rng
        self._proposals: list[_StudentT | _Box] = []
        self._points = np.empty((0, len(space.low)))
        self._log_posterior = np.empty(0)
        self._log_intensity = np.empty(0)  # of the expected number of draws in a unit volume

    def add(self, proposal: _StudentT | _Box) -> None:
        points = proposal.draw(self._rng)
        points = points[((points >= self._space.low) & (points <= self._space.high)).all(axis=1)]
        earlier = np.full(len(points), -np.inf)
        for other in self._proposals:
            earlier = np.logaddexp(earlier, math.log(other.count) + other.logpdf(points))
        self._proposals.append(proposal)
        self._points = np.vstack([self._points, points])
        self._log_posterior = np.append(self._log_posterior, self._space.log_posterior(points))
        self._log_intensity = np.logaddexp(
            np.append(self._log_intensity, earlier),
            math.log(proposal.count) + proposal.logpdf(self._points),
        )

    def weigh(self) -> WeightedDraws:
        log_weights = self._log_posterior - self._log_intensity
        largest = log_weights.max()
        weights = np.exp(log_weights - largest)
        total = weights.sum()
        return WeightedDraws(self._points, weights / total, float(largest + np.log(total)))


def draw_weighted(space: NaturalSpace, peak: Peak, rng: np.random.Generator) -> WeightedDraws:
    """Draw from a heavy-tailed copy of `peak`, then add draws where the weights ask for them."""
    mixture = _Mixture(space, rng)
    mixture.add(_Box(space.corner))
    mixture.add(overall := _StudentT(peak.point, peak.frame))
    draws = mixture.weigh()
    for _ in range(_MAX_REFINEMENTS):
        if draws.is_reliable and draws.ess >= _GOAL_ESS:
            break
        overall = _fit_overall(draws, overall)
        mixture.add(overall)
        mixture.add(_fit_around_heaviest(mixture.weigh(), overall))
        draws = mixture.weigh()
    return draws


def _fit_overall(draws: WeightedDraws, previous: _StudentT) -> _StudentT:
    weights = _capped(draws.weights)
    centre = weights @ draws.points
    return _StudentT(centre, _root(draws.points - centre, weights, previous), _DRAWS // 2)


def _fit_around_heaviest(draws: WeightedDraws, overall: _StudentT) -> _StudentT:
    """Cover the worst-sampled spot with the posterior's local shape, to follow a curved ridge."""
    centre = draws.points[draws.weights.argmax()]
    nearest_first = np.argsort(_StudentT(centre, overall.root).squared_distance(draws.points))
    weights = _capped(draws.weights)[nearest_first]
    count = max(_NEIGHBOURS, int(np.searchsorted(np.cumsum(weights), 0.03)) + 1)
    offsets = draws.points[nearest_first[:count]] - centre
    root = _root(offsets, weights[:count] / weights[:count].sum(), overall)
    return _StudentT(centre, root, _DRAWS // 4)


def _capped(weights: FloatArray) -> FloatArray:
    """Level the heaviest weights, so that a few draws cannot collapse a fitted covariance."""
    positive = np.sort(weights[weights > 0])
    capped = np.minimum(weights, positive[-min(len(positive), 30)])
    return np.asarray(capped / capped.sum())


def _root(offsets: FloatArray, weights: FloatArray, fallback: _StudentT) -> FloatArray:
    """Return a root of the weighted second moments, with a trace of `fallback` for full rank."""
    rows = np.vstack([offsets * np.sqrt(weights)[:, np.newaxis], 0.01 * fallback.root.T])
    return np.asarray(np.linalg.qr(rows, mode="r"), np.float64).T
