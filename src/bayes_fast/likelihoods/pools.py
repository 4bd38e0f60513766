"""Runs of neighbouring bins that share a background."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_fast._arrays import BoolArray, FloatArray, IndexArray
from bayes_fast._core.compiled import STARTS_POOL, STARTS_SUMMED_POOL, choose_pools


@dataclass(frozen=True)
class Pools:
    """Each bin's `bf_role`, its pool's number, and its fraction of that pool's background."""

    role: NDArray[np.uint8]
    number: IndexArray
    weight: FloatArray

    @classmethod
    def of_single_bins(cls, bins: int) -> "Pools":
        return cls(np.full(bins, STARTS_POOL, np.uint8), np.arange(bins), np.ones(bins))

    @classmethod
    def choose(
        cls, n_on: FloatArray, n_off: FloatArray, shape: FloatArray, segments: NDArray[np.generic]
    ) -> "Pools":
        role = np.full(n_on.size, STARTS_POOL, np.uint8)
        role[1:] *= segments[1:] != segments[:-1]
        shape = shape * choose_pools(n_on, n_off, shape, role)
        number = np.cumsum(role > 0) - 1
        return cls(role, number, shape / np.bincount(number, shape)[number])

    def total(self, values: FloatArray) -> FloatArray:
        """Return the sum of `values` over each bin's pool."""
        return np.add.reduceat(values, np.flatnonzero(self.role), axis=-1)[..., self.number]

    @property
    def summed(self) -> BoolArray:
        """Which bins are in a pool that only sums them."""
        summed: BoolArray = self.role[self.role > 0][self.number] == STARTS_SUMMED_POOL
        return summed

    def best_background(
        self, n_on: FloatArray, n_off: FloatArray, alpha: FloatArray, mu: FloatArray | None
    ) -> FloatArray:
        """Return the expected off counts that best fit each pool's sums, shared among its bins."""
        off = self.total(n_off)
        # Bins are summed where their backgrounds differ, so there only their own counts tell how.
        share = np.where(self.summed & (off > 0), n_off / np.maximum(off, 1), self.weight)
        if mu is None:
            return share * off
        on, ratio = self.total(n_on), self.total(alpha * share)
        # The quadratic of the profile likelihood, in the form that does not cancel.
        x = self.total(np.minimum(mu, 1e100)) * (1 + ratio) / ratio
        half = (on + off - x) / 2
        larger = np.abs(half) + np.sqrt(half**2 + off * x)
        best: FloatArray = np.divide(off * x, larger, out=larger, where=half < 0) / (1 + ratio)
        return share * best


def as_segments(segments: ArrayLike | None, bins: int) -> NDArray[np.generic]:
    """Return a read-only label for each bin. Without any, all bins are one segment."""
    labels = np.zeros(bins, np.int8) if segments is None else np.array(segments, ndmin=1)
    if labels.shape != (bins,):
        raise ValueError(f"segments has shape {labels.shape}, but there are {bins} bins")
    if (unequal := np.flatnonzero(labels != labels)).size:
        raise ValueError(f"segments[{unequal[0]}] is {labels[unequal[0]]}, which is not a label")
    labels.flags.writeable = False
    return labels
