"""The peaks other than the highest, and whether the weighted draws account for them."""

from dataclasses import dataclass

import numpy as np

from bayes_fast._arrays import FloatArray
from bayes_fast.inference._expansion import flat_parameters
from bayes_fast.inference._newton import Peak
from bayes_fast.inference._weighting import Mixture

NOTABLE_SHARE = 0.001


@dataclass(frozen=True)
class Rival:
    peak: Peak
    share: float
    """Of the posterior, going by each peak's expansion."""
    is_covered: bool


def find_rivals(peaks: list[Peak], log_masses: FloatArray, mixture: Mixture) -> list[Rival]:
    """Return every peak after the first."""
    shares = np.exp(log_masses - np.logaddexp.reduce(log_masses)).tolist()
    return [
        Rival(peak, share, share > NOTABLE_SHARE and _is_covered(peak, mixture))
        for peak, share in zip(peaks[1:], shares[1:], strict=True)
    ]


def missed_share(rivals: list[Rival]) -> float:
    """Return the share of the posterior that the draws cannot vouch for."""
    return sum(rival.share for rival in rivals if not rival.is_covered)


def _is_covered(peak: Peak, mixture: Mixture) -> bool:
    # However well a plateau is sampled, its share is set by where the priors happen to end.
    if not peak.converged or flat_parameters(peak).any():
        return False
    return mixture.share_missed_around(peak) < NOTABLE_SHARE
