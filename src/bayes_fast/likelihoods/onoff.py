"""Counts on a source, with the background measured by counts off it."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from bayes_fast._arrays import MAX_COUNTS, FloatArray, as_counts, as_within
from bayes_fast._core.compiled import Kernel, marginal_kernel, profile_kernel
from bayes_fast.likelihoods.base import BinnedLikelihood, counts_in_bins, for_each_bin
from bayes_fast.likelihoods.jacobi import jacobi_rule
from bayes_fast.priors import Gamma

Background = Literal["profile", "flat", "jeffreys"] | Gamma

NAMED_PRIORS = {"flat": Gamma(1, 0), "jeffreys": Gamma(0.5, 0)}
BACKGROUNDS = ("profile", *NAMED_PRIORS)
ALPHA_RANGE = (1e-12, 1e12)
SHAPE_RANGE = (1e-3, MAX_COUNTS)
RATE_RANGE = (0, 1e12)


class OnOffLikelihood(BinnedLikelihood):
    """The likelihood of n_on ~ Poisson(mu + alpha b) and n_off ~ Poisson(b), with b unknown.

    Args:
        n_on: Counts on the source, shape (bins,).
        n_off: Counts off the source, shape (bins,).
        alpha: The on/off ratio of exposure times area, a scalar or shape (bins,).
        background: How each bin's b is removed. With "flat", "jeffreys" or a `Gamma` prior it is
            integrated out, and ln L is the exact ln p(n_on | n_off, mu). With "profile" it takes
            its best value, ln L is that of both counts, and the deviance is XSPEC's W.
    """

    n_on: FloatArray
    n_off: FloatArray
    alpha: FloatArray
    background: Background

    def __init__(
        self, n_on: ArrayLike, n_off: ArrayLike, alpha: ArrayLike, background: Background
    ) -> None:
        n_on = counts_in_bins("n_on", n_on)
        n_off = for_each_bin("n_off", as_counts("n_off", n_off), n_on.size, allow_scalar=False)
        alpha = as_within("alpha", alpha, *ALPHA_RANGE)
        alpha = for_each_bin("alpha", alpha, n_on.size, allow_scalar=True)
        kernel = _kernel(n_on, n_off, alpha, background)
        super().__init__(kernel, n_on, n_on=n_on, n_off=n_off, alpha=alpha, background=background)

    @cached_property
    def _ceiling(self) -> float:
        if self.background == "profile":
            return 0.0
        # Each bin has one peak, between 0 and n_on. Bisection finds all of them at once, to 1e-6
        # of their width, which puts the height within 1e-12.
        low, width = np.zeros(self.bins), self.n_on
        for _ in range(20 + int(np.log2(1 + self.n_on.max()))):
            width = width / 2
            low = np.where(self.value_and_grad(low + width)[1] > 0, low + width, low)
        return float(self._without_constant(low))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.n_on, self.n_off, self.alpha, self.background)

    def __repr__(self) -> str:
        return (
            f"<OnOffLikelihood: {self.bins} bins, {self.n_on.sum():.0f} counts on, "
            f"{self.n_off.sum():.0f} off, background={self.background!r}>"
        )


def check_background(background: object) -> None:
    """Raise unless `background` names a treatment or is a gamma prior within the limits."""
    if isinstance(background, Gamma):
        as_within("the background prior's shape", background.shape, *SHAPE_RANGE)
        as_within("the background prior's rate", background.rate, *RATE_RANGE)
    elif not isinstance(background, str) or background not in BACKGROUNDS:
        names = ", ".join(map(repr, BACKGROUNDS))
        raise ValueError(f"background is {background!r}, but must be {names} or a Gamma prior")


def _kernel(
    n_on: FloatArray, n_off: FloatArray, alpha: FloatArray, background: Background
) -> Kernel:
    check_background(background)
    if background == "profile":
        return profile_kernel(n_on, n_off, alpha)
    prior = background if isinstance(background, Gamma) else NAMED_PRIORS[background]
    return marginal_kernel(n_on, n_off, alpha, prior.shape, prior.rate, jacobi_rule(prior.shape))
