"""The options and the output that the fitting commands share."""

import argparse
import json
from typing import Any

from bayes_fast import OnOffLikelihood, Result, SpectralProblem
from bayes_fast.likelihoods import BACKGROUNDS, BinnedLikelihood
from bayes_fast.spectra.problem import DEFAULT_BACKGROUND


def add_fit_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--background",
        choices=BACKGROUNDS,
        default=DEFAULT_BACKGROUND,
        help="how the unknown background is removed (default: %(default)s)",
    )
    parser.add_argument(
        "--level",
        type=_level,
        default=0.9,
        help="the probability within each equal-tailed interval (default: %(default)s)",
    )
    parser.add_argument("--seed", type=_seed, default=0, help="the random seed (default: 0)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def report(
    problem: SpectralProblem,
    result: Result,
    options: argparse.Namespace,
    truth: dict[str, float] | None = None,
) -> str:
    """Return the fit as text or JSON, with the true parameters if they are known."""
    facts = _facts(problem, result, options.level)
    if options.json:
        return json.dumps(facts | ({"truth": truth} if truth else {}), indent=2, allow_nan=False)
    lines = [_describe(spectrum) for spectrum in facts["spectra"]]
    lines += [f"model: {facts['model']}", "", result.table(options.level, truth=truth), ""]
    lines.append(f"deviance at the mode: {facts['deviance']:.2f}")
    lines += [f"note: {note}" for note in facts["notes"]]
    return "\n".join(lines)


def _facts(problem: SpectralProblem, result: Result, level: float) -> dict[str, Any]:
    spectra = [
        {
            "name": spectrum.name,
            "bins": spectrum.n_on.size,
            "band": [spectrum.channel_low.min(), spectrum.channel_high.max()],
            "n_on": int(spectrum.n_on.sum()),
            **_background_facts(likelihood),
        }
        for spectrum, likelihood in zip(problem.spectra, problem.likelihoods, strict=True)
    ]
    return {
        "spectra": spectra,
        "model": repr(problem.model),
        "method": result.method,
        "level": level,
        "parameters": result.summary(level),
        "deviance": problem.deviance(result.mode),
        "log_evidence": result.log_evidence,
        "log_evidence_error": result.log_evidence_error,
        "ess": result.ess,
        "notes": [*problem.notes, *result.notes],
    }


def _background_facts(likelihood: BinnedLikelihood) -> dict[str, Any]:
    if not isinstance(likelihood, OnOffLikelihood):
        return {"background": None}
    return {
        "background": likelihood.background,
        "n_off": int(likelihood.n_off.sum()),
        "off_in_on_region": likelihood.alpha @ likelihood.n_off,
    }


def _describe(facts: dict[str, Any]) -> str:
    low, high = facts["band"]
    counts = (
        f"{facts['name']}: {facts['bins']} bins, {low:.3g}-{high:.3g} keV, {facts['n_on']} counts"
    )
    if (treatment := facts["background"]) is None:
        return f"{counts}, no background"
    return f"{counts}, about {facts['off_in_on_region']:.1f} of them background ({treatment})"


def _level(text: str) -> float:
    try:
        if 0 < (level := float(text)) < 1:
            return level
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a probability between 0 and 1, such as 0.9")


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)
