"""The rate of a source whose background, if any, is known."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayes_fast._arrays import MAX_COUNTS, FloatArray, as_counts, as_within, require
from bayes_fast.posteriors.base import Posterior, Values, common_shape, plain
from bayes_fast.posteriors.rate import EXPOSURE_RANGE, ONE, ZERO, RatePosterior, log_power_law
from bayes_fast.posteriors.rate_numerical import reweighted
from bayes_fast.posteriors.rate_prior import NAMED, Bounds, PowerPrior, rate_prior
from bayes_fast.posteriors.stacked import StackedPosterior
from bayes_fast.priors import Gamma, PriorLike

MOST_SUMMED_COUNTS = 1_000_000


def poisson_rate(
    n: ArrayLike,
    exposure: ArrayLike = 1,
    background: ArrayLike = 0,
    prior: "str | PriorLike | PoissonRate" = "flat",
    *,
    bounds: Bounds = None,
    workers: int = 1,
) -> Any:
    """Return the posterior of the rate, given n ~ Poisson(rate * exposure + background).

    Args:
        n: The counts.
        exposure: The exposure, whose inverse is the rate's unit.
        background: The known expected background counts.
        prior: "flat", "jeffreys", "log-flat", a `Gamma`, `Uniform` or `LogUniform`, or an earlier
            result without a background; these give a `PoissonRate`. Any other prior is integrated
            numerically.
        bounds: The least and the greatest rate, to which the prior is cut.
        workers: How many threads share a catalogue.
    """
    n = as_counts("n", n).copy()
    exposure = as_within("exposure", exposure, *EXPOSURE_RANGE).copy()
    background = as_within("background", background, 0, MAX_COUNTS).copy()
    shape = common_shape(n=n, exposure=exposure, background=background)
    chosen = chosen_prior(prior, bounds)
    if not isinstance(chosen, PowerPrior):
        members = reweighted(_flat, (n, exposure, background), chosen, bounds)
        return NumericalPoissonRate(n, background, members, shape)
    is_jeffreys = isinstance(prior, str) and prior == "jeffreys"
    return PoissonRate(n, exposure, background, chosen, is_jeffreys, workers)


def chosen_prior(prior: object, bounds: Bounds) -> Any:
    """Return the prior that the argument of a rate's posterior stands for."""
    if isinstance(prior, PoissonRate):
        prior = prior._conjugate()
    elif isinstance(prior, Posterior):
        raise TypeError(
            f"a {type(prior).__name__} is not conjugate, so it cannot be the prior of a rate; "
            "add up the counts and exposures of the measurements instead"
        )
    return rate_prior(prior, bounds)


class PoissonRate(RatePosterior):
    """The posterior that `poisson_rate` returns."""

    def __init__(
        self,
        n: FloatArray,
        exposure: FloatArray,
        background: FloatArray,
        prior: PowerPrior,
        is_jeffreys: bool = False,
        workers: int = 1,
    ) -> None:
        self._n, self._background, self._is_jeffreys = n, background, is_jeffreys
        self._given_prior = prior
        if prior.low == 0 and isinstance(prior.shape, float) and prior.shape == 0:
            rule = "with a log-flat prior and no lower bound, or the posterior is improper"
            require("n", n, n > 0, f"above 0 {rule}")
            require("background", background, background == 0, f"0 {rule}")
        if is_jeffreys:
            # The root of the Fisher information is (rate + background / exposure)^(-1/2).
            n, prior = np.asarray(n - 0.5), replace(prior, shape=1.0)
        super().__init__(n, ZERO, background, exposure, prior, workers=workers)

    def log_evidence(self) -> Values:
        """Return the log of the probability of the counts, averaged over a proper prior."""
        counts, log_occam = self._log_occam_factor()
        return plain(log_poisson(self._n, counts + self._background) + log_occam)

    def log_bayes_factor(self) -> Values:
        """Return the log of the evidence for a source over that for the background alone."""
        counts, log_occam = self._log_occam_factor()
        with np.errstate(divide="ignore", invalid="ignore"):
            gain = np.where(self._n > 0, self._n * np.log1p(counts / self._background), 0)
        return plain(gain - counts + log_occam)

    def predictive(self, exposure: ArrayLike = 1) -> "PredictedCounts":
        """Return the distribution of the counts in a further `exposure`, background included."""
        further = as_within("exposure", exposure, *EXPOSURE_RANGE).copy()
        self._broadcast("exposure", further.shape)
        return PredictedCounts(self, further)

    def as_prior(self) -> Gamma:
        """Return the `Gamma` that one unbounded posterior without a background is."""
        prior = self._conjugate()
        if self.shape or prior.low > 0 or prior.high < math.inf:
            raise ValueError("only one unbounded posterior is a Gamma; pass it as prior= instead")
        return Gamma(float(prior.shape), float(prior.rate))

    def _conjugate(self) -> PowerPrior:
        require("background", self._background, self._background == 0, "0 for a conjugate prior")
        prior = self._given_prior
        shape = np.broadcast_to(prior.shape + self._n, self.shape).copy()
        return replace(prior, shape=shape, rate=np.asarray(prior.rate + self._exposure))

    def _log_occam_factor(self) -> tuple[FloatArray, FloatArray]:
        """Return expected source counts, and the log of the prior over the posterior there."""
        counts, log_width, _ = self._summary("evidence")
        rate, prior = counts / self._exposure, self._given_prior
        if self._is_jeffreys:
            shift = self._background / self._exposure
            log_prior = log_power_law(rate + shift, ONE / 2, prior.low + shift, prior.high + shift)
        else:
            log_prior = self._log_prior(rate)
        return counts, log_prior + log_width - np.log(self._exposure)


class NumericalPoissonRate(StackedPosterior):
    """The posterior that `poisson_rate` returns under a prior of any other form."""

    def __init__(
        self,
        n: FloatArray,
        background: FloatArray,
        members: list[Posterior],
        shape: tuple[int, ...],
    ) -> None:
        super().__init__(members, shape)
        self._n, self._background = n, background

    def log_evidence(self) -> Values:
        """Return the log of the probability of the counts, averaged over a proper prior."""
        return plain(super().log_evidence())

    def log_bayes_factor(self) -> Values:
        """Return the log of the evidence for a source over that for the background alone."""
        return plain(self.log_evidence() - log_poisson(self._n, self._background))


class PredictedCounts:
    """The distribution of future counts, averaged over the posterior of the rate."""

    def __init__(self, posterior: PoissonRate, exposure: FloatArray) -> None:
        self._posterior, self._exposure = posterior, exposure
        self._background = posterior._background / posterior._exposure * exposure

    def logpmf(self, k: ArrayLike) -> Values:
        """Return the log of the probability of `k` counts."""
        k, before = as_counts("k", k), self._posterior
        before._broadcast("k", k.shape)
        added = (
            before._n + k,
            before._exposure + self._exposure,
            before._background + self._background,
        )
        n, exposure, background = map(np.asarray, added)
        after = PoissonRate(n, exposure, background, before._given_prior, before._is_jeffreys)
        # Bayes's theorem holds at any rate. Amid the new posterior, no large terms cancel.
        rate = np.asarray(after.mean())
        log_likelihood = log_poisson(k, rate * self._exposure + self._background)
        return plain(log_likelihood + before.logpdf(rate) - after.logpdf(rate))

    def pmf(self, k: ArrayLike) -> Values:
        """Return the probability of `k` counts."""
        return plain(np.exp(self.logpmf(k)))

    def cdf(self, k: ArrayLike) -> Values:
        """Return the probability of at most `k` counts, which may be up to a million."""
        k = as_within("k", as_counts("k", k), 0, MOST_SUMMED_COUNTS)
        axes = np.broadcast(k, self.mean()).ndim
        each = np.arange(k.max(initial=0) + 1).reshape(-1, *axes * [1])
        return plain(np.minimum(1, np.sum(self.pmf(each) * (each <= k), axis=0)))

    def mean(self) -> Values:
        """Return the mean."""
        return plain(self._posterior.mean() * self._exposure + self._background)

    def var(self) -> Values:
        """Return the variance."""
        return plain(self.mean() + self._posterior.var() * self._exposure**2)

    def std(self) -> Values:
        """Return the standard deviation."""
        return plain(np.sqrt(self.var()))

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Any = None) -> Any:
        """Return random counts. `size` is the whole shape."""
        rng = np.random.default_rng(random_state)
        rate = self._posterior.rvs(np.shape(self.mean()) if size is None else size, rng)
        return rng.poisson(rate * self._exposure + self._background)


def log_poisson(n: FloatArray, mean: ArrayLike) -> FloatArray:
    """Return ln Poisson(n | mean), which is the density of the mean under a flat prior."""
    return np.asarray(RatePosterior(n, ZERO, ZERO, ONE, NAMED["flat"])._logpdf(np.asarray(mean)))


def _flat(n: float, exposure: float, background: float) -> tuple[Posterior, float]:
    posterior = poisson_rate(n, exposure, background)
    rate = posterior.mean()
    log_likelihood = log_poisson(np.array(n), rate * exposure + background)
    return posterior, float(log_likelihood - posterior.logpdf(rate))
