from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_fast._arrays import FloatArray

JACOBI_NODES: int
STARTS_POOL: int
STARTS_SUMMED_POOL: int
PANEL: int
ADD: int
MULTIPLY: int
POWER_LAW: int
ABSORPTION: int

def instruction_sets() -> tuple[str, ...]: ...
def instruction_set() -> str: ...
def use_instruction_set(name: str) -> None: ...
def gamma_function(name: str, a: FloatArray | float, argument: FloatArray | float) -> Any: ...
def log_sum_exp(x: FloatArray, weights: FloatArray | None) -> FloatArray | None: ...
def log_sum(x: FloatArray, weights: FloatArray | None) -> tuple[float, float]: ...
def merge_log_sums(a: tuple[float, float], b: tuple[float, float]) -> tuple[float, float]: ...

class Kernel: ...

def poisson_kernel(n: FloatArray, background: FloatArray) -> Kernel: ...
def profile_kernel(n_on: FloatArray, n_off: FloatArray, alpha: FloatArray) -> Kernel: ...
def choose_pools(
    n_on: FloatArray, n_off: FloatArray, shape: FloatArray, role: NDArray[np.uint8]
) -> FloatArray: ...
def pooled_kernel(
    n_on: FloatArray,
    n_off: FloatArray,
    alpha: FloatArray,
    weight: FloatArray,
    role: NDArray[np.uint8],
    jacobi_rule: tuple[float, list[float], list[float]],
) -> Kernel: ...
def marginal_kernel(
    n_on: FloatArray,
    n_off: FloatArray,
    alpha: FloatArray,
    shape: float,
    rate: float,
    jacobi_rule: tuple[float, list[float], list[float]],
) -> Kernel: ...

# Values are a float for one row and an array for several, which only the shape decides.
class CompiledLikelihood:
    def __init__(self, kernel: Kernel) -> None: ...
    def __call__(self, mu: ArrayLike) -> Any: ...
    def value_and_grad(self, mu: ArrayLike) -> tuple[Any, FloatArray]: ...
    def _without_constant(self, mu: ArrayLike) -> Any: ...

class Fold:
    def __init__(
        self, program: object, packed: object, likelihood: CompiledLikelihood | None
    ) -> None: ...

class Forward:
    def __init__(
        self,
        folds: Sequence[Fold],
        fixed: FloatArray,
        slot: NDArray[np.uint32],
        low: FloatArray,
        high: FloatArray,
    ) -> None: ...
    def log_likelihood(self, theta: ArrayLike) -> Any: ...
    def counts(self, theta: ArrayLike) -> list[FloatArray]: ...
