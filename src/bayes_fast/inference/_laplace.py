"""The Laplace approximation, checked and corrected by importance weights."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np

from bayes_fast._arrays import FloatArray
from bayes_fast.inference._expansion import flat_parameters, log_mass
from bayes_fast.inference._newton import Peak, climb
from bayes_fast.inference._problem import Problem
from bayes_fast.inference._result import ConvergenceError, Result
from bayes_fast.inference._search import find_peaks
from bayes_fast.inference._space import NaturalSpace
from bayes_fast.inference._weighting import WeightedDraws, draw_weighted

_FATAL_RIVAL_SHARE = 0.01
_NOTABLE_RIVAL_SHARE = 0.001
# A Gaussian has this share of its mass in the last tenth of a sigma before a bound at two sigma.
_NOTABLE_SHARE_AT_BOUND = 0.006
_UNFINISHED_CLIMB = (
    "the search for the posterior's peak did not converge, because of a sharply curved ridge or "
    "a likelihood that is not smooth; give amplitudes LogUniform priors, and put any hard limit "
    "in a prior"
)


def fit_laplace(problem: Problem, rng: np.random.Generator) -> Result:
    """Expand the posterior about its highest peak, or raise if that cannot describe it."""
    space = NaturalSpace(problem)
    peaks = find_peaks(space, rng)
    if not peaks:
        raise ConvergenceError(
            "the likelihood is zero at every point tried; check the model, or narrow the priors "
            "to where the data are possible"
        )
    log_masses = np.array([log_mass(peak, space.low, space.high) for peak in peaks])
    start, frame = peaks[0].point[np.newaxis], peaks[0].frame[np.newaxis]
    (best_fit,) = climb(space.log_likelihood, start, space.low, space.high, frame)
    draws = draw_weighted(space, peaks[0], rng)
    checks = _Checks(problem.names, space, peaks, log_masses, best_fit, draws)

    samples, ess = draws.resample(rng)
    # The weights give an independent evidence, good to about 1 / sqrt(ESS) but blind to rivals.
    error = abs(log_masses[0] - draws.log_evidence) + 2 / math.sqrt(draws.ess)
    result = Result(
        names=problem.names,
        method="laplace",
        samples=space.theta(samples),
        ess=ess,
        mode=space.theta(best_fit.point[np.newaxis])[0],
        max_log_likelihood=best_fit.height,
        covariance=_covariance(space.theta(draws.points), draws.weights),
        log_evidence=float(log_masses[0]),
        log_evidence_error=float(error + np.logaddexp.reduce(log_masses - log_masses[0])),
        notes=tuple(checks.notes(samples)),
    )
    if fault := checks.fault():
        raise ConvergenceError(fault, result)
    return result


def _covariance(theta: FloatArray, weights: FloatArray) -> FloatArray:
    return np.atleast_2d(np.cov(theta[weights > 0].T, aweights=weights[weights > 0], ddof=0))


@dataclass(frozen=True)
class _Checks:
    """The reasons to refuse a fit, and the remarks on one that is accepted."""

    names: tuple[str, ...]
    space: NaturalSpace
    peaks: list[Peak]
    log_masses: FloatArray
    best_fit: Peak
    draws: WeightedDraws

    def fault(self) -> str | None:
        if flat := self._flat_names(self.peaks[0]):
            return (
                f"the data do not constrain {flat}: a component is undetected, or parameters are "
                "degenerate; fix some of them, or for an upper limit fix the component's shape "
                "and give its amplitude a Uniform prior"
            )
        if not self.peaks[0].converged:
            return _UNFINISHED_CLIMB
        if self._rival_share() > _FATAL_RIVAL_SHARE:
            return self._rival_fault()
        if not self.draws.is_reliable:
            return (
                f"the posterior is too far from Gaussian ({self.draws.ess:.0f} effective samples, "
                f"{self.draws.weights.max():.2%} of the weight on one); fix or narrow the poorly "
                "constrained parameters, or use a sampler"
            )
        if not self.best_fit.converged:
            return (
                "no maximum of the likelihood was found; bound the priors if it rises without "
                "limit, and check that it is smooth"
            )
        return None

    def notes(self, samples: FloatArray) -> Iterator[str]:
        margins = 0.1 * samples.std(axis=0)
        for side, bounds in (("lower", self.space.low), ("upper", self.space.high)):
            shares = (np.abs(samples - bounds) < margins).mean(axis=0)
            for name in compress(self.names, shares > _NOTABLE_SHARE_AT_BOUND):
                yield f"the posterior of {name} leans on its prior's {side} bound"
        if flat := self._flat_names(self.best_fit):
            yield f"the likelihood is flat in {flat} at the mode, which may not be unique"
        if (share := self._rival_share()) > _NOTABLE_RIVAL_SHARE:
            yield f"about {share:.1%} of the posterior lies apart from the peak and may be missed"

    def _rival_share(self) -> float:
        return 1 - math.exp(-np.logaddexp.reduce(self.log_masses - self.log_masses[0]))

    def _rival_fault(self) -> str:
        rival = self.peaks[1 + int(self.log_masses[1:].argmax())]
        share = f"roughly {self._rival_share():.0%} of the posterior"
        if flat := self._flat_names(rival):
            return (
                f"{share} lies where the data do not constrain {flat}, so a component is not "
                "clearly detected; remove it, or fix its shape and give its amplitude a Uniform "
                "prior"
            )
        if not rival.converged:
            return _UNFINISHED_CLIMB
        theta = self.space.theta(rival.point[np.newaxis])[0]
        where = ", ".join(f"{name}={x:.4g}" for name, x in zip(self.names, theta, strict=True))
        return f"{share} lies in another mode, near {where}; narrow the priors to one mode"

    def _flat_names(self, peak: Peak) -> str:
        return ", ".join(compress(self.names, flat_parameters(peak)))
