"""The Laplace approximation, checked and corrected by importance weights."""

import math

import numpy as np

from bayes_fast._arrays import FloatArray
from bayes_fast._errors import ConvergenceError
from bayes_fast.inference._checks import Checks
from bayes_fast.inference._expansion import log_mass
from bayes_fast.inference._newton import Peak, climb
from bayes_fast.inference._problem import Problem
from bayes_fast.inference._result import Result
from bayes_fast.inference._rivals import find_rivals
from bayes_fast.inference._search import distinct, find_peaks
from bayes_fast.inference._space import NaturalSpace
from bayes_fast.inference._weighting import draw_mixture


def fit_laplace(problem: Problem, rng: np.random.Generator) -> Result:
    """Expand the posterior about its highest peak, or raise if that cannot describe it."""
    space = NaturalSpace(problem)
    peaks = find_peaks(space, rng)
    if not peaks:
        raise ConvergenceError(
            "the likelihood is zero at every point tried; check the model, or narrow the priors "
            "to where the data are possible"
        )
    peak = peaks[0]
    _require_symmetry(space, peak)
    log_masses = np.array([_log_mass_of_images(space, each) for each in peaks])
    mixture = draw_mixture(space, peak, rng)
    draws = mixture.weigh()
    samples, ess = draws.resample(rng)
    samples = space.symmetry.ordered(samples)
    rivals = find_rivals(peaks, log_masses, mixture)
    best_fit = _best_fit(space, [peak, *(rival.peak for rival in rivals if rival.is_covered)])
    checks = Checks(problem.names, space, peak, rivals, best_fit, draws)

    # The weights give an independent evidence, good to about 1 / sqrt(ESS) where they reach.
    error = abs(log_masses[0] - draws.log_evidence) + 2 / math.sqrt(draws.ess)
    missed = log_masses[1:][[not rival.is_covered for rival in rivals]]
    error += np.logaddexp.reduce(missed - log_masses[0], initial=0)
    result = Result(
        names=problem.names,
        method="laplace",
        samples=space.theta(samples),
        ess=ess,
        mode=space.theta(best_fit.point[np.newaxis])[0],
        max_log_likelihood=best_fit.height,
        covariance=_covariance(space.theta(space.symmetry.ordered(draws.points)), draws.weights),
        log_evidence=float(log_masses[0]),
        log_evidence_error=float(error),
        notes=tuple(checks.notes(samples)),
    )
    if fault := checks.fault():
        raise ConvergenceError(fault, result)
    return result


def _require_symmetry(space: NaturalSpace, peak: Peak) -> None:
    heights = space.log_posterior(space.symmetry.images(peak.point))
    if not np.allclose(heights, heights[0], rtol=1e-9, atol=1e-3):
        raise ValueError("the likelihood changes when blocks listed as exchangeable are swapped")


def _log_mass_of_images(space: NaturalSpace, peak: Peak) -> float:
    # A peak where two blocks are equal is its own image, and counts once.
    coincide = peak.sigmas_to(space.symmetry.images(peak.point)) <= 1
    return log_mass(peak, space.low, space.high) - math.log(coincide.mean())


def _best_fit(space: NaturalSpace, peaks: list[Peak]) -> Peak:
    """Return the highest maximum of the likelihood that climbs from `peaks` reach."""
    starts, frames = np.array([p.point for p in peaks]), np.array([p.frame for p in peaks])
    maxima = climb(space.log_likelihood, starts, space.low, space.high, frames)
    return distinct(space, maxima)[0]


def _covariance(theta: FloatArray, weights: FloatArray) -> FloatArray:
    return np.atleast_2d(np.cov(theta[weights > 0].T, aweights=weights[weights > 0], ddof=0))
