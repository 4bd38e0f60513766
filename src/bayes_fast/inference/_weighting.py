"""Importance weights that turn draws from an approximation into draws from the posterior."""

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from bayes_fast._arrays import FloatArray
from bayes_fast.inference._newton import Peak
from bayes_fast.inference._proposals import Box, StudentT
from bayes_fast.inference._space import NaturalSpace

_DRAWS = 8192
_BOX_DRAWS = 1024
_PROBE_DRAWS = 512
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


class Mixture:
    """All draws so far, each weighted as a draw from the mixture of all proposals so far.

    Each proposal is shared evenly among its images under the space's symmetry. All images of a
    draw then weigh the same, and the one nearest to `peak` is kept, so that there is one cloud.
    """

    def __init__(self, space: NaturalSpace, peak: Peak, rng: np.random.Generator) -> None:
        self._space, self._peak, self._rng = space, peak, rng
        self._proposals: list[StudentT | Box] = []
        self._points = np.empty((0, len(space.low)))
        self._log_posterior = np.empty(0)
        self._log_intensity = np.empty(0)

    def add(self, proposal: StudentT | Box) -> None:
        points = self._nearest_images(self._draw(proposal))
        earlier = self._log_intensity_of(self._proposals, points)
        self._proposals.append(proposal)
        self._points = np.vstack([self._points, points])
        self._log_posterior = np.append(self._log_posterior, self._space.log_posterior(points))
        self._log_intensity = np.logaddexp(
            np.append(self._log_intensity, earlier),
            self._log_intensity_of([proposal], self._points),
        )

    def weigh(self) -> WeightedDraws:
        log_weights = self._log_posterior - self._log_intensity
        largest = log_weights.max()
        weights = np.exp(log_weights - largest)
        total = weights.sum()
        return WeightedDraws(self._points, weights / total, float(largest + np.log(total)))

    def share_missed_around(self, peak: Peak) -> float:
        """Estimate the posterior's share near `peak` where a draw would be too heavy to trust."""
        probe = StudentT(peak.point, peak.frame, _PROBE_DRAWS)
        points = self._draw(probe)
        log_density = self._space.log_posterior(points) - self.weigh().log_evidence
        weights = np.exp(log_density - self._log_intensity_of(self._proposals, points))
        shares = np.exp(log_density - self._log_intensity_of([probe], points))
        return float(shares[weights > _GREATEST_WEIGHT].sum())

    def _draw(self, proposal: StudentT | Box) -> FloatArray:
        points = proposal.draw(self._rng)
        inside = ((points >= self._space.low) & (points <= self._space.high)).all(axis=1)
        return np.asarray(points[inside])

    def _nearest_images(self, points: FloatArray) -> FloatArray:
        orders = self._space.symmetry.permutations
        if len(orders) == 1:
            return points
        nearest = np.argmin([self._peak.sigmas_to(points[:, order]) for order in orders], axis=0)
        return np.take_along_axis(points, orders[nearest], axis=1)

    def _log_intensity_of(self, proposals: list[StudentT | Box], points: FloatArray) -> FloatArray:
        """Return the log of the number of draws that `proposals` put in a unit volume."""
        orders = self._space.symmetry.permutations
        total = np.full(len(points), -np.inf)
        for proposal, order in product(proposals, orders):
            log_count = math.log(proposal.count / len(orders))
            total = np.logaddexp(total, log_count + proposal.logpdf(points[:, order]))
        return total


def draw_mixture(space: NaturalSpace, peak: Peak, rng: np.random.Generator) -> Mixture:
    """Draw from a heavy-tailed copy of `peak`, then add draws where the weights ask for them."""
    mixture = Mixture(space, peak, rng)
    mixture.add(Box(space.corner, _BOX_DRAWS))
    mixture.add(overall := StudentT(peak.point, peak.frame, _DRAWS))
    draws = mixture.weigh()
    for _ in range(_MAX_REFINEMENTS):
        if draws.is_reliable and draws.ess >= _GOAL_ESS:
            break
        overall = _fit_overall(draws, overall)
        mixture.add(overall)
        mixture.add(_fit_around_heaviest(mixture.weigh(), overall))
        draws = mixture.weigh()
    return mixture


def _fit_overall(draws: WeightedDraws, previous: StudentT) -> StudentT:
    weights = _capped(draws.weights)
    centre = weights @ draws.points
    return StudentT(centre, _root(draws.points - centre, weights, previous), _DRAWS // 2)


def _fit_around_heaviest(draws: WeightedDraws, overall: StudentT) -> StudentT:
    """Cover the worst-sampled spot with the posterior's local shape, to follow a curved ridge."""
    centre = draws.points[draws.weights.argmax()]
    nearest_first = np.argsort(replace(overall, centre=centre).squared_distance(draws.points))
    weights = _capped(draws.weights)[nearest_first]
    count = max(_NEIGHBOURS, int(np.searchsorted(np.cumsum(weights), 0.03)) + 1)
    offsets = draws.points[nearest_first[:count]] - centre
    root = _root(offsets, weights[:count] / weights[:count].sum(), overall)
    return StudentT(centre, root, _DRAWS // 4)


def _capped(weights: FloatArray) -> FloatArray:
    """Level the heaviest weights, so that a few draws cannot collapse a fitted covariance."""
    positive = np.sort(weights[weights > 0])
    capped = np.minimum(weights, positive[-min(len(positive), 30)])
    return np.asarray(capped / capped.sum())


def _root(offsets: FloatArray, weights: FloatArray, fallback: StudentT) -> FloatArray:
    """Return a root of the weighted second moments, with a trace of `fallback` for full rank."""
    rows = np.vstack([offsets * np.sqrt(weights)[:, np.newaxis], 0.01 * fallback.root.T])
    return np.asarray(np.linalg.qr(rows, mode="r"), np.float64).T
