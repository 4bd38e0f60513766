"""Whether a Laplace fit can be trusted, and what to say about it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np

from bayes_fast._arrays import FloatArray
from bayes_fast.inference._expansion import flat_parameters
from bayes_fast.inference._newton import Peak
from bayes_fast.inference._rivals import NOTABLE_SHARE, Rival, missed_share
from bayes_fast.inference._space import NaturalSpace
from bayes_fast.inference._weighting import WeightedDraws

_FATAL_RIVAL_SHARE = 0.01
# A Gaussian has this share of its mass in the last tenth of a sigma before a bound at two sigma.
_NOTABLE_SHARE_AT_BOUND = 0.006
_UNFINISHED_CLIMB = (
    "the search for the posterior's peak did not converge, because of a sharply curved ridge or "
    "a likelihood that is not smooth; give amplitudes LogUniform priors, and put any hard limit "
    "in a prior"
)


@dataclass(frozen=True)
class Checks:
    """The reasons to refuse a fit, and the remarks on one that is accepted."""

    names: tuple[str, ...]
    space: NaturalSpace
    peak: Peak
    rivals: list[Rival]
    best_fit: Peak
    draws: WeightedDraws

    def fault(self) -> str | None:
        if flat := self._flat_names(self.peak):
            return (
                f"the data do not constrain {flat}: a component is undetected, or parameters are "
                "degenerate; fix some of them, or for an upper limit fix the component's shape "
                "and give its amplitude a Uniform prior"
            )
        if not self.peak.converged:
            return _UNFINISHED_CLIMB
        if missed_share(self.rivals) > _FATAL_RIVAL_SHARE:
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
        mode = self.space.theta(self.best_fit.point[np.newaxis])[0]
        low, median, high = np.quantile(self.space.theta(samples), [0.05, 0.5, 0.95], axis=0)
        is_far = (low - mode > median - low) | (mode - high > high - median)
        if far := ", ".join(compress(self.names, is_far)):
            yield (
                "the mode, which is the likelihood's maximum, lies far outside the interval of "
                f"{far}; check that the priors agree with the data"
            )
        if flat := self._flat_names(self.best_fit):
            yield f"the likelihood is flat in {flat} at the mode, which may not be unique"
        if (share := missed_share(self.rivals)) > NOTABLE_SHARE:
            yield f"about {share:.1%} of the posterior lies apart from the peak and may be missed"
        for rival in self.rivals:
            if rival.is_covered and rival.share > _FATAL_RIVAL_SHARE:
                yield f"the samples include another peak, near {self._place(rival.peak)}"

    def _rival_fault(self) -> str:
        missed = (rival for rival in self.rivals if not rival.is_covered)
        rival = max(missed, key=lambda rival: rival.share).peak
        share = f"roughly {missed_share(self.rivals):.0%} of the posterior"
        if flat := self._flat_names(rival):
            return (
                f"{share} lies where the data do not constrain {flat}, so a component is not "
                "clearly detected; remove it, or fix its shape and give its amplitude a Uniform "
                "prior"
            )
        if not rival.converged:
            return _UNFINISHED_CLIMB
        where = self._place(rival)
        return f"{share} lies in another mode, near {where}; narrow the priors to one mode"

    def _place(self, peak: Peak) -> str:
        theta = self.space.theta(peak.point[np.newaxis])[0]
        return ", ".join(f"{name}={x:.4g}" for name, x in zip(self.names, theta, strict=True))

    def _flat_names(self, peak: Peak) -> str:
        return ", ".join(compress(self.names, flat_parameters(peak)))
