"""Counts on a known background."""

from typing import Any

from numpy.typing import ArrayLike

from bayes_fast._arrays import MAX_COUNTS, FloatArray, as_within
from bayes_fast._core.compiled import poisson_kernel
from bayes_fast.likelihoods.base import BinnedLikelihood, counts_in_bins, for_each_bin


class PoissonLikelihood(BinnedLikelihood):
    """The likelihood of n ~ Poisson(mu + background), constants included.

    Its deviance is XSPEC's C statistic.

    Args:
        n: Counts, shape (bins,).
        background: The known expected background counts, a scalar or shape (bins,).
    """

    n: FloatArray
    background: FloatArray

    def __init__(self, n: ArrayLike, background: ArrayLike = 0) -> None:
        n = counts_in_bins("n", n)
        background = as_within("background", background, 0, MAX_COUNTS)
        background = for_each_bin("background", background, n.size, allow_scalar=True)
        super().__init__(poisson_kernel(n, background), n, n=n, background=background)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.n, self.background)

    def __repr__(self) -> str:
        return f"<PoissonLikelihood: {self.bins} bins, {self.n.sum():.0f} counts>"
