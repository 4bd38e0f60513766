"""What a fit returns, or raises."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayes_fast._arrays import FloatArray, frozen


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """A posterior. Arrays follow the order of `names`, and are in the parameters' own units."""

    names: tuple[str, ...]
    method: str
    samples: FloatArray
    """Equally weighted draws in random order, of shape (n, d). Some are repeats."""
    ess: float
    """How many independent draws the samples are worth."""
    mode: FloatArray
    """The maximum of the likelihood within the priors' support."""
    max_log_likelihood: float
    covariance: FloatArray
    """The posterior covariance, of shape (d, d)."""
    log_evidence: float
    log_evidence_error: float
    notes: tuple[str, ...] = ()
    """Things to know before quoting the result, one sentence each."""

    def __post_init__(self) -> None:
        for name in ("samples", "mode", "covariance"):
            object.__setattr__(self, name, frozen(getattr(self, name)))

    def summary(self, level: float = 0.9) -> dict[str, dict[str, float]]:
        """Map each name to "mode", "median", and the equal-tailed interval's "low" and "high"."""
        if not 0 < level < 1:
            raise ValueError(f"level is {level!r}, but must be between 0 and 1, such as 0.9")
        quantiles = np.quantile(self.samples, [0.5, (1 - level) / 2, (1 + level) / 2], axis=0)
        rows = np.vstack([self.mode, quantiles]).T.tolist()
        return {
            name: dict(zip(("mode", "median", "low", "high"), row, strict=True))
            for name, row in zip(self.names, rows, strict=True)
        }

    def table(self, level: float = 0.9, truth: Mapping[str, float] | None = None) -> str:
        """Return the summary as text, rounded to the precision that the interval warrants.

        `truth`, for a simulation, adds a column with each parameter's true value.
        """
        entries = self.summary(level)
        percent = f"{100 * level:.10g}%"
        rows = [["parameter", "mode", "median", f"{percent} low", f"{percent} high"]]
        if truth is not None:
            entries = {name: entry | {"truth": truth[name]} for name, entry in entries.items()}
            rows[0].append("truth")
        rows += [[name, *_rounded(entry)] for name, entry in entries.items()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
            for name, *cells in rows
        )

    def __repr__(self) -> str:
        heading = (
            f"Result of {self.method!r}: ln Z = {self.log_evidence:.3f} "
            f"+/- {self.log_evidence_error:.3f}, {self.ess:.0f} effective samples"
        )
        return "\n".join([heading, self.table(), *(f"note: {note}" for note in self.notes)])


class ConvergenceError(RuntimeError):
    """A fit cannot be trusted. `estimate` is what it reached, or None if it could not start."""

    def __init__(self, message: str, estimate: Result | None = None) -> None:
        super().__init__(message)
        self.estimate = estimate


def _rounded(entry: dict[str, float]) -> list[str]:
    """Format one parameter's numbers to the second digit of the interval's shorter arm."""
    arm = min(entry["median"] - entry["low"], entry["high"] - entry["median"])
    largest = max(map(abs, entry.values()))
    if not 0 < arm < math.inf:
        return [f"{value:z.6g}" for value in entry.values()]
    last_place = _exponent(arm) - 1
    if 1e-2 <= largest < 1e5 and -12 <= last_place <= 3:
        return [f"{value:z.{max(0, -last_place)}f}" for value in entry.values()]
    return [_scientific(value, arm, entry["median"]) for value in entry.values()]


def _scientific(value: float, arm: float, median: float) -> str:
    if not value:
        return "0"
    # The far end of an interval that spans decades is not known to the shorter arm's precision.
    scale = max(arm, abs(value - median) / 3)
    return f"{value:.{max(1, _exponent(value) - _exponent(scale) + 1)}e}"


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))
