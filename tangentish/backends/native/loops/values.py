"""The values that stand for the program's while a partition is lowered, and helpers that read options from them.

A tuple, an unchanging list, a slice, a dtype and None stand for themselves, and may contain instances of these classes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ....ir.dtypes import DTypes, in_numpy
from ....ir.types import PYTHON_SCALARS
from ..runtime import notation
from ..runtime.notation import CLASSES, LARGEST_INTEGER
from .code import Element, Expression, Literal
from .integers import ZERO, Linear, Symbol, Variable, all_same
from .opcodes import affine, flat_index

_NATIVE = frozenset(CLASSES) - PYTHON_SCALARS
_BY_WIDTH = "bifc"

Indices = tuple[Any, ...]


class Uncompilable(Exception):
    """An operation cannot be lowered. The message is a noun phrase, which `explain` puts after "because of"."""


def kind_of(dtype: Any) -> str:
    return str(np.dtype(dtype).kind).replace("u", "i")


def machine_type(dtypes: DTypes) -> Any:
    """The dtype in which to compute a result of any of these classes. Python's are weak, as in NumPy's promotion."""
    widest = max(map(kind_of, dtypes), key=_BY_WIDTH.index)
    candidates = frozenset(each for each in dtypes if kind_of(each) == widest)
    found = candidates - PYTHON_SCALARS or in_numpy(candidates)
    if len(found) > 1 or not found <= _NATIVE:
        names = " or ".join(sorted(each.__name__ for each in found))
        raise Uncompilable(f"a value of dtype {names}" if len(found) < 4 else "a value whose dtype is not known")
    return next(iter(found))


def held_type(dtypes: DTypes) -> Any:
    """The dtype that holds a scalar of any of these classes exactly."""
    for each in dtypes:
        machine_type(frozenset({each}))
    return notation.held_type(dtypes)


def scalar_class(dtypes: DTypes) -> Any:
    """The likeliest of a scalar's classes: the widest, since a variable tends to be narrow only at its start."""
    return max(dtypes, key=lambda each: (_BY_WIDTH.index(kind_of(each)), each in _NATIVE, CLASSES.index(each)))


def plain_classes(dtypes: DTypes) -> DTypes:
    """The classes of the held dtype that stand for these: Python's, NumPy's or both."""
    held = held_type(dtypes)
    in_python = frozenset({type(held(0).item())} if dtypes & PYTHON_SCALARS else ())
    return in_python | (dtypes & {held}) or frozenset({held})


def tag_for(cls: type) -> Literal:
    return Literal(CLASSES.index(cls), np.int64)


@dataclass(frozen=True, eq=False)
class Scalar:
    """A number. Its expression is a linear form for a 64-bit integer, and otherwise a literal or a variable.

    It is *mixed* if it has several `dtypes`. Then it is held in a dtype that is exact for all of them, and its `tag`
    says at run time which it has.
    """

    expression: Expression
    dtypes: DTypes
    shape: tuple[Linear, ...] = ()
    tag: Expression | None = None

    @staticmethod
    def of(value: Any) -> Scalar:
        if isinstance(value, Linear):
            return Scalar(value, frozenset({int}))
        dtypes = frozenset({type(value)})
        dtype, value = machine_type(dtypes), value.item() if isinstance(value, np.generic) else value
        if dtype is np.int64 and abs(value) >= 2**63:
            raise Uncompilable("an integer of more than 64 bits")
        is_small = dtype is np.int64 and abs(value) < LARGEST_INTEGER
        return Scalar(Linear.of(value) if is_small else Literal(value, dtype), dtypes)

    @property
    def dtype(self) -> Any:
        return self.expression.dtype

    @property
    def actual(self) -> Expression:
        """The tag of its class."""
        return self.tag if self.tag and len(self.dtypes) > 1 else tag_for(scalar_class(self.dtypes))

    @property
    def plain(self) -> Scalar:
        """The scalar without its tag, and with only the classes of the dtype in which it is held."""
        return Scalar(self.expression, plain_classes(self.dtypes))

    @property
    def known(self) -> Any:
        """Its value, if that is a constant."""
        expression = self.expression
        return expression.constant if isinstance(expression, Linear) else getattr(expression, "value", None)

    def __getitem__(self, indices: Indices) -> Expression:
        return self.expression


@dataclass(frozen=True, eq=False)
class Array:
    """A view of an array variable. `locate` maps the view's indices to the variable's."""

    variable: Variable
    shape: tuple[Linear, ...]
    locate: Callable[[Indices], Indices] = tuple

    @staticmethod
    def of(variable: Variable) -> Array:
        return Array(variable, variable.shape or ())

    @property
    def dtype(self) -> Any:
        return self.variable.dtype

    @property
    def dtypes(self) -> DTypes:
        return frozenset({self.dtype})

    def __getitem__(self, indices: Indices) -> Element:
        """One entry. The indices may be those of a larger shape that the array is broadcast to."""
        own = zip(indices[len(indices) - len(self.shape) :], self.shape, strict=True)
        return Element(self.variable, self.locate(tuple(ZERO if length.same(1) else each for each, length in own)))

    def view(self, shape: Sequence[Linear], locate: Callable[[Indices], Sequence[Any]]) -> Array:
        return Array(self.variable, tuple(shape), lambda indices: self.locate(tuple(locate(indices))))

    def at(self, axis: int, index: Linear) -> Array:
        return self.view(self.shape[:axis] + self.shape[axis + 1 :], lambda at: (*at[:axis], index, *at[axis:]))

    def between(self, axis: int, start: Linear, count: Linear, step: int = 1) -> Array:
        shape = (*self.shape[:axis], count, *self.shape[axis + 1 :])
        return self.view(shape, lambda at: (*at[:axis], affine(at[axis], step, start), *at[axis + 1 :]))

    def split_as(self, shape: tuple[Linear, ...]) -> Array | None:
        """The array with one axis split into several, if that gives this shape of the same size."""
        extra = len(shape) - len(self.shape)
        for axis in range(len(self.shape) if extra > 0 else 0):
            end = axis + extra + 1
            if all_same((*self.shape[:axis], *self.shape[axis + 1 :]), (*shape[:axis], *shape[end:])):
                return self.view(shape, lambda at: (*at[:axis], flat_index(at[axis:end], shape[axis:end]), *at[end:]))  # noqa: B023
        return None

    def transposed(self, axes: Sequence[int]) -> Array:
        back = [axes.index(axis) for axis in range(len(axes))]
        return self.view([self.shape[axis] for axis in axes], lambda indices: [indices[axis] for axis in back])

    @property
    def flipped(self) -> Array:
        rank = len(self.shape)
        return self.transposed([*range(rank - 2), rank - 1, rank - 2])

    @property
    def start(self) -> Indices:
        return self.locate((ZERO,) * len(self.shape))

    def steps(self) -> list[list[int | None]]:
        """For each axis, how far a step along it moves along each axis of the variable."""
        probes = tuple(Linear.of(Symbol("", np.int64)) for _ in self.shape)
        located = self.locate(probes)
        return [[index.symbols.get(probe.given[0][0], 0) for index in located] for probe in probes]

    @property
    def is_contiguous(self) -> bool:
        axes = [(length, step) for length, step in zip(self.shape, self.steps(), strict=True) if not length.same(1)]
        full = self.variable.shape or ()
        real = [axis for axis, length in enumerate(full) if not length.same(1)][::-1]
        if len(axes) > len(real):
            return False
        return all(
            step == [int(each == axis) for each in range(len(full))] and (k == len(axes) or length.same(full[axis]))
            for k, (axis, (length, step)) in enumerate(zip(real, axes[::-1], strict=False), 1)
        )

    @property
    def is_whole(self) -> bool:
        return all_same(self.shape, self.variable.shape or ()) and self.is_contiguous


Numeric = Scalar | Array


@dataclass(frozen=True, eq=False)
class Span:
    """A range."""

    start: Linear
    stop: Linear
    step: Linear


@dataclass(frozen=True, eq=False)
class Maybe:
    """None, unless `is_present`. The slots hold the value, if there is one."""

    is_present: Expression
    layout: Any
    slots: list[Variable]


@dataclass(frozen=True, eq=False)
class Handle:
    """A random generator, which compiled code only passes back to NumPy."""

    variable: Variable


@dataclass(eq=False)
class Stack:
    """A list that changes, or whose length is not known."""

    variable: Variable
    key: Any  # the same in every attempt at lowering
    depth: int  # of its scope; symbols defined no deeper are in scope wherever the list is
    entry: Any = None  # the layout of its entries, from the first push on
    slots: list[Variable] = field(default_factory=list)  # stand for every entry's slots in the alias analysis
    is_shared: bool = False  # with Python, so its entries have their slots in full
    is_given: bool = False  # as a parameter
    may_pop: bool = False  # it is a parameter that is dead after the call, so it may be popped


def map_scalars(function: Callable[[Scalar], Any], value: Any) -> Any:
    """Apply a function to a scalar, or to each one in a tuple, a list or a slice."""
    if isinstance(value, tuple | list):
        return type(value)(map_scalars(function, each) for each in value)
    if isinstance(value, slice):
        return slice(*map_scalars(function, (value.start, value.stop, value.step)))
    return function(value) if isinstance(value, Scalar) else value


def leaves(value: Any) -> list[Any]:
    """The items of nested tuples, lists and slices."""
    items = (value.start, value.stop, value.step) if isinstance(value, slice) else value
    return [leaf for item in items for leaf in leaves(item)] if isinstance(items, tuple | list) else [value]


def integer(value: Any) -> Linear:
    if isinstance(value, Scalar) and isinstance(value.expression, Linear):
        return value.expression
    raise Uncompilable("an index or length that is not known to be a small integer")


def constant(value: Any) -> Any:
    """The Python value of an option, which must be a compile-time constant."""
    if isinstance(value, tuple | list):
        return tuple(map(constant, value))
    if isinstance(value, Scalar) and value.known is not None:
        return value.known
    if isinstance(value, Scalar | Array | Span | Maybe | Handle | Stack):
        raise Uncompilable("an option that is not a constant")
    return value


def lengths(shape: Any) -> tuple[Linear, ...]:
    return tuple(map(integer, shape if isinstance(shape, tuple | list) else (shape,)))


def axis_of(option: Any, rank: int) -> int:
    axis = constant(option)
    if type(axis) is not int or not -rank <= axis < rank:
        raise Uncompilable("this axis")
    return axis % rank


def only_axis(option: Any, array: Array) -> int:
    """The axis of an operation that by default flattens its array. Only a vector may do without one."""
    return axis_of(0 if option is None and len(array.shape) == 1 else option, len(array.shape))


def axes_of(axis: Any, rank: int) -> set[int]:
    given = range(rank) if axis is None else known if isinstance(known := constant(axis), tuple) else [known]
    if len(axes := {axis_of(each, rank) for each in given}) < len(given):
        raise Uncompilable("an axis that is given twice")
    return axes
