"""Models as immutable trees: components, their sums and their products."""

import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

from bayes_fast._arrays import FloatArray
from bayes_fast._core import compiled
from bayes_fast.priors import Prior

Setting = float | Prior
"""A number fixes a parameter, and a prior frees it."""


@dataclass(frozen=True)
class Domain:
    """The values that a parameter can take, ends included."""

    low: float
    high: float
    description: str


REAL = Domain(-sys.float_info.max, sys.float_info.max, "finite")
NOT_NEGATIVE = Domain(0, sys.float_info.max, "finite and not negative")
POSITIVE = Domain(sys.float_info.min, sys.float_info.max, "finite and above 0")


@dataclass(frozen=True)
class Parameter:
    """One parameter of a whole model, under its full name, such as "powerlaw_2.index"."""

    name: str
    setting: Setting
    domain: Domain


class Model(ABC):
    """An additive model is a photon spectrum; any other is a factor that multiplies one."""

    @property
    @abstractmethod
    def is_additive(self) -> bool: ...

    @abstractmethod
    def postfix(self) -> Iterator["Model"]:
        """Yield the parts of the model, each operation after its operands."""

    @property
    def components(self) -> list["Component"]:
        """The components in the order written. One object used twice is one component."""
        return list(dict.fromkeys(part for part in self.postfix() if isinstance(part, Component)))

    @property
    def parameters(self) -> list[Parameter]:
        """Every parameter, free or fixed, in the order written."""
        seen: Counter[str] = Counter()
        parameters = []
        for component in self.components:
            seen[kind := component.name] += 1
            label = kind if seen[kind] == 1 else f"{kind}_{seen[kind]}"
            parameters += [
                Parameter(f"{label}.{name}", getattr(component, name), domain)
                for name, domain in component.domains.items()
            ]
        return parameters

    def __add__(self, other: "Model") -> "Model":
        if not isinstance(other, Model):
            return NotImplemented
        if not (self.is_additive and other.is_additive):
            raise ValueError("only photon spectra can be added; join an absorber to one with *")
        return Combination(compiled.ADD, self, other)

    def __mul__(self, other: "Model") -> "Model":
        if not isinstance(other, Model):
            return NotImplemented
        if self.is_additive and other.is_additive:
            raise ValueError("two photon spectra cannot be multiplied; join them with +")
        return Combination(compiled.MULTIPLY, self, other)


@dataclass(frozen=True, eq=False, repr=False)
class Combination(Model):
    """The sum or the product of two models."""

    operation: int
    left: Model
    right: Model

    @property
    def is_additive(self) -> bool:
        return self.left.is_additive or self.right.is_additive

    def postfix(self) -> Iterator[Model]:
        yield from self.left.postfix()
        yield from self.right.postfix()
        yield self

    def __repr__(self) -> str:
        if self.operation == compiled.ADD:
            return f"({self.left!r} + {self.right!r})"
        return f"{self.left!r} * {self.right!r}"


class Component(Model):
    """One spectral shape. Subclasses are frozen dataclasses with a field for each parameter."""

    name: ClassVar[str]
    operation: ClassVar[int]
    additive: ClassVar[bool]
    domains: ClassVar[dict[str, Domain]]
    """The parameters, in the order that the kernel reads them."""
    breaks: ClassVar[tuple[float, ...]] = ()
    """Energies in keV where bins must be cut. Wide bins between the outer two are also divided."""

    def __post_init__(self) -> None:
        for name, domain in self.domains.items():
            _check_setting(f"{self.name}.{name}", getattr(self, name), domain)

    @property
    def is_additive(self) -> bool:
        return self.additive

    def postfix(self) -> Iterator[Model]:
        yield self

    @abstractmethod
    def table(self, low: FloatArray, high: FloatArray) -> FloatArray:
        """Return the two rows of values that the kernel needs for pieces with these edges."""


def _check_setting(name: str, setting: object, domain: Domain) -> None:
    if isinstance(setting, Prior):
        if setting.support[0] < domain.low and domain != REAL:
            raise ValueError(
                f"{name} must be {domain.description}, but its prior {setting!r} reaches "
                f"{setting.support[0]:g}; use a Uniform, LogUniform or Gamma within that range"
            )
    elif not isinstance(setting, Real):
        raise TypeError(f"{name} is {setting!r}, but must be a number or a prior")
    elif not domain.low <= float(setting) <= domain.high:
        raise ValueError(f"{name} is {setting!r}, but must be {domain.description}")
