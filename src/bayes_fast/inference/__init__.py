"""Posteriors and evidences of any log-likelihood with independent priors."""

from bayes_fast._errors import ConvergenceError
from bayes_fast.inference._fit import fit
from bayes_fast.inference._problem import Problem
from bayes_fast.inference._result import Result

__all__ = ["ConvergenceError", "Problem", "Result", "fit"]
