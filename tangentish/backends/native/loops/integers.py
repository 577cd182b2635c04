"""Variables, scopes and linear forms. Lengths and indices are linear forms, so that passes can compare them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

LARGEST_FACTOR = 1024  # of a symbol in a linear form, so that no sum of terms overflows


@dataclass(eq=False)
class Variable:
    """A scalar, an array if it has a shape, or a list if it has no dtype."""

    hint: str
    dtype: Any
    shape: tuple[Linear, ...] | None = None
    is_named: bool = False  # by the user, so it keeps a line of its own
    dropped: set[int] = field(default_factory=set)  # the contracted axes, along which only one entry is kept

    @property
    def kept_shape(self) -> list[Linear]:
        return [length for axis, length in enumerate(self.shape or ()) if axis not in self.dropped]

    @property
    def is_scalar(self) -> bool:
        return self.dtype is not None and self.shape is None


class Tag(Variable):
    """Holds the class of a mixed scalar at run time."""


@dataclass(eq=False)
class Scope:
    """The body of the function, of a loop or of a branch."""

    parent: Scope | None = None
    is_loop: bool = False
    counter: Symbol | None = None  # set if the body runs for every integer in the counter's span
    statements: list[Any] = field(default_factory=list)
    known: dict[Any, Linear] = field(
        default_factory=dict
    )  # for CSE: the integers computed here, by opcode and operands

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    @property
    def chain(self) -> list[Scope]:
        """This scope and those around it, outermost first."""
        return [*(self.parent.chain if self.parent else ()), self]


@dataclass(eq=False)
class Symbol(Variable):
    """An integer that keeps its value to the end of its scope."""

    scope: Scope = field(default_factory=Scope)
    least: float = -math.inf  # a lower bound
    span: tuple[Linear, Linear] | None = None  # the lowest and highest values of a counter
    equals: Linear | None = None  # replaces it everywhere; a guard at its definition ensures that they are equal
    guards: list[Any] | None = None  # the guards just after its definition; None for a counter
    serial: int = 0

    @property
    def order(self) -> tuple[int, int]:
        """A sort key that puts the symbols in scope in the order of their definitions."""
        return self.scope.depth, self.serial


@dataclass(frozen=True, eq=False)
class Linear:
    """A constant plus multiples of symbols. Symbols may be found equal after it is made, so read it by `terms`."""

    given: tuple[tuple[Symbol, int], ...] = ()
    offset: int = 0
    dtype: ClassVar[type] = np.int64

    @staticmethod
    def of(value: Symbol | Linear | int) -> Linear:
        if isinstance(value, Symbol):
            return Linear(((value, 1),))
        return value if isinstance(value, Linear) else Linear((), value)

    @property
    def terms(self) -> tuple[dict[Symbol, int], int]:
        """The factor of each symbol, and the constant."""
        factors: dict[Symbol, int] = {}
        constant = self.offset
        for symbol, factor in self.given:
            if not symbol.equals:
                factors[symbol] = factors.get(symbol, 0) + factor
                continue
            inner, shift = symbol.equals.terms
            constant += factor * shift
            for each, times in inner.items():
                factors[each] = factors.get(each, 0) + factor * times
        if 0 in factors.values():
            factors = {each: factor for each, factor in factors.items() if factor}
        return factors, constant

    @property
    def symbols(self) -> dict[Symbol, int]:
        return self.terms[0]

    @property
    def constant(self) -> int | None:
        factors, constant = self.terms
        return None if factors else constant

    @property
    def latest(self) -> Symbol | None:
        return max(self.symbols, key=lambda each: each.order, default=None)

    @property
    def depth(self) -> int:
        return latest.scope.depth if (latest := self.latest) else 0

    @property
    def key(self) -> Any:
        factors, constant = self.terms
        return frozenset(factors.items()), constant

    def __add__(self, other: Linear | int) -> Linear:
        other = Linear.of(other)
        factors, constant = Linear(self.given + other.given, self.offset + other.offset).terms
        return Linear(tuple(factors.items()), constant)

    def __mul__(self, factor: int) -> Linear:
        return Linear(tuple((symbol, factor * each) for symbol, each in self.given), factor * self.offset)

    def __sub__(self, other: Linear | int) -> Linear:
        return self + other * -1

    def same(self, other: Linear | int) -> bool:
        return self.terms == (other.terms if isinstance(other, Linear) else ({}, other))

    def at_lowest(self, counter: Symbol) -> Linear:
        """The minimum over the counter's span."""
        assert counter.span
        factor = self.symbols.get(counter, 0)
        return self + (counter.span[factor < 0] - Linear.of(counter)) * factor

    @property
    def least(self) -> float:
        """A lower bound."""
        if counters := [each for each in self.symbols if each.span]:
            return self.at_lowest(max(counters, key=lambda each: each.order)).least
        factors, constant = self.terms
        return constant + sum(each.least * factor if factor > 0 else -math.inf for each, factor in factors.items())


ZERO, ONE = Linear(), Linear((), 1)


def all_same(ones: Iterable[Linear], others: Iterable[Linear]) -> bool:
    return [each.key for each in ones] == [each.key for each in others]
