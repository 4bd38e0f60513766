"""The quadrature rules of the compiled integrals."""

import math
from functools import lru_cache

import numpy as np

from bayes_fast._arrays import FloatArray, frozen
from bayes_fast._core.compiled import JACOBI_NODES


@lru_cache(maxsize=64)
def jacobi_rule(shape: float) -> FloatArray:
    """Return the fields of `bf_jacobi_rule`, end to end, for the weight x^(power - 1) on (0, 1).

    `power` is in (0, 1], and differs from `shape` by a whole number. This is Golub and Welsch's
    method; SciPy's `roots_jacobi` takes power - 1, which rounds away the digits of a small shape.
    """
    power = shape - (math.ceil(shape) - 1)
    k = np.arange(1.0, JACOBI_NODES)
    # The recurrence of the Jacobi polynomials (DLMF 18.9.2), moved to (0, 1).
    middle = (2 * k - 1) + power
    diagonal = 0.5 + 0.5 * (power - 1) ** 2 / (middle * (middle + 2))
    beside = k * ((k - 1) + power) / (middle * np.sqrt(((2 * k - 2) + power) * (middle + 1)))
    matrix = np.diag(np.append(power / (power + 1), diagonal)) + np.diag(beside, -1)
    nodes, vectors = np.linalg.eigh(matrix)
    weights = vectors[0] ** 2 / power
    derived = [np.log(nodes), weights * nodes, weights * nodes ** (1 - power)]
    return frozen(np.concatenate([[power], nodes, weights, *derived, *(vectors[-2:] / vectors[0])]))
