"""Fast, exact Bayesian inference for counting experiments."""

from bayes_fast import models, priors, special
from bayes_fast._core.compiled import instruction_set, instruction_sets
from bayes_fast.inference import ConvergenceError, Problem, Result, fit
from bayes_fast.likelihoods import OnOffLikelihood, PoissonLikelihood
from bayes_fast.spectra.ogip import OgipError, read_spectrum
from bayes_fast.spectra.problem import SpectralProblem
from bayes_fast.spectra.response import Response
from bayes_fast.spectra.spectrum import Spectrum

__version__ = "0.1.0"

__all__ = [
    "ConvergenceError",
    "OgipError",
    "OnOffLikelihood",
    "PoissonLikelihood",
    "Problem",
    "Response",
    "Result",
    "SpectralProblem",
    "Spectrum",
    "fit",
    "instruction_set",
    "instruction_sets",
    "models",
    "priors",
    "read_spectrum",
    "special",
]
