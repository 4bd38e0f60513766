"""The entry point that hands a problem to a method."""

from collections.abc import Callable

import numpy as np

from bayes_fast.inference._laplace import fit_laplace
from bayes_fast.inference._problem import Problem
from bayes_fast.inference._result import Result

_METHODS: dict[str, Callable[[Problem, np.random.Generator], Result]] = {"laplace": fit_laplace}


def fit(problem: Problem, method: str = "laplace", seed: int = 0) -> Result:
    """Return the posterior and evidence of `problem`. The same `seed` gives the same result.

    Raises `ConvergenceError`, with its estimate attached, if the result cannot be trusted.
    """
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be a Problem, not a {type(problem).__name__}")
    if method not in _METHODS:
        choices = ", ".join(map(repr, _METHODS))
        raise ValueError(f"method is {method!r}, but must be one of: {choices}")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise ValueError(f"seed is {seed!r}, but must be an integer, zero or above")
    if not problem.names:
        raise ValueError("every parameter is fixed, so there is nothing to fit; give one a prior")
    # Methods probe the far corners of the prior, where overflow is expected. A NaN from the
    # likelihood is still reported, by the problem.
    with np.errstate(all="ignore"):
        return _METHODS[method](problem, np.random.default_rng(seed))
