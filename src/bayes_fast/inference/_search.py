"""The search of the whole prior for the peaks of a posterior."""

import numpy as np

from bayes_fast._arrays import FloatArray
from bayes_fast.inference._halton import halton
from bayes_fast.inference._newton import Peak, climb
from bayes_fast.inference._space import NaturalSpace

_SCAN_POINTS = 2048
_SCAN_STARTS = 8
_DECADES_TO_ZERO = 30
_SLICE_POINTS = 256
_LOOSE_SIGMA, _OPEN_SIGMA = 0.01, 0.3  # as fractions of the prior's width
_MAX_RESTARTS = 5
_WORTH_A_RESTART = 0.1


def find_peaks(space: NaturalSpace, rng: np.random.Generator) -> list[Peak]:
    """Return distinct peaks, highest first; none if the posterior was zero wherever tried.

    One peak stands for all its images under the space's symmetry.
    """
    scan = _scan(space, rng)
    starts = _best(scan, space.log_posterior(scan), _SCAN_STARTS)
    peaks: list[Peak] = []
    for _ in range(1 + _MAX_RESTARTS):
        if not len(starts):
            break
        record = peaks[0].height if peaks else -np.inf
        peaks = distinct(space, peaks + climb(space.log_posterior, starts, space.low, space.high))
        if peaks[0].height < record + _WORTH_A_RESTART:
            break
        starts = np.vstack([_along_axes(space, peaks[0]), _in_open_axes(space, peaks[0], rng)])
    return peaks


def _scan(space: NaturalSpace, rng: np.random.Generator) -> FloatArray:
    """Return points over the whole prior."""
    cube = halton(_SCAN_POINTS, len(space.low), rng)
    # A range that starts at zero is often a guess at a scale, too high by many decades, so half
    # of its points go ever closer to zero.
    crowded = np.where(cube < 0.5, 2 * cube, 10 ** (-_DECADES_TO_ZERO * (2 * cube - 1) ** 2))
    return space.corner + np.where(space.low == 0, crowded, cube)


def _along_axes(space: NaturalSpace, peak: Peak) -> FloatArray:
    """Return starts that differ from `peak` in one parameter.

    Another summit of a slice may be a line at another energy. An end of a slice may be a plateau
    where a component has faded away, which can be low and still outweigh the peak. Its
    middle frees a parameter trapped at a bound, such as the width of a line shrunk into one bin.
    """
    starts = []
    for axis, corner in enumerate(space.corner):
        grid = corner + (np.arange(_SLICE_POINTS) + 0.5) / _SLICE_POINTS
        own = np.searchsorted(grid, peak.point[axis])
        line = np.tile(peak.point, (_SLICE_POINTS + 1, 1))
        line[:, axis] = np.insert(grid, own, peak.point[axis])
        heights = space.log_posterior(line)
        summits = 1 + np.flatnonzero(heights[1:-1] > np.maximum(heights[:-2], heights[2:]))
        summits = summits[summits != own]
        starts += [
            _best(line[summits], heights[summits], 2),
            _best(line[[0, -1]], heights[[0, -1]], 1),
        ]
        if peak.outward_slope[axis] or np.linalg.norm(peak.frame[axis]) > _LOOSE_SIGMA:
            middle = [_SLICE_POINTS // 2]
            starts.append(_best(line[middle], heights[middle], 1))
    return np.vstack(starts)


def _in_open_axes(space: NaturalSpace, peak: Peak, rng: np.random.Generator) -> FloatArray:
    """Return starts that redraw what `peak` leaves unconstrained, to revive a faded component."""
    is_open = np.linalg.norm(peak.frame, axis=1) > _OPEN_SIGMA
    if not is_open.any():
        return np.empty((0, len(is_open)))
    scan = np.where(is_open, _scan(space, rng), peak.point)
    return _best(scan, space.log_posterior(scan), _SCAN_STARTS)


def _best(points: FloatArray, heights: FloatArray, count: int) -> FloatArray:
    order = np.argsort(-heights)[:count]
    return points[order[heights[order] > -np.inf]]


def distinct(space: NaturalSpace, peaks: list[Peak]) -> list[Peak]:
    """Sort by height, and drop any peak within a sigma of a better one or its images.

    Each peak kept is the image whose exchangeable blocks are sorted.
    """
    # Of climbs that differ in height only by noise, one that converged should stand for the rest.
    ranked = sorted(peaks, key=lambda peak: peak.height + 1e-3 * peak.converged, reverse=True)
    kept = []
    while ranked:
        kept.append(ranked[0].permuted(space.symmetry.ordering(ranked[0].point[np.newaxis])[0]))
        apart = [ranked[0].sigmas_to(space.symmetry.images(p.point)).min() > 1 for p in ranked]
        ranked = [peak for peak, is_apart in zip(ranked, apart, strict=True) if is_apart]
    return kept
