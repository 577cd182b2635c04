"""Find the axes of length 1. Kernels are specialised on no other length, but must know which axes broadcast."""

import operator
from collections.abc import Hashable, Iterable
from typing import Any, TypeAlias

import numpy as np

from ... import runtime
from ...ir import shapes, walk
from ...ir.nodes import Attribute, Const, Op, Program, Value, Var
from ...ir.types import ContainerType, Numeric, Opaque, TupleOf
from ...runtime.structures import children
from ...tuning import LARGE_ARGUMENT

# The unit axes of a value: None if it has none, a frozenset for an array, or (key, pattern) pairs for a container.
Pattern: TypeAlias = Any
BY_COLUMNS = frozenset({"F"})  # the pattern of a large matrix in Fortran's order, which cannot have a unit axis


def unit_axes(value: Any, depth: int = 4) -> Pattern:
    if isinstance(value, np.ndarray):
        if value.ndim == 2 and value.flags.fnc and value.size > LARGE_ARGUMENT:
            return BY_COLUMNS
        return frozenset(axis for axis, length in enumerate(value.shape) if length == 1) if 1 in value.shape else None
    items = children(value) if depth else None
    patterns = [unit_axes(item, depth - 1) for item in items.values()] if items else []
    return tuple(zip(items or (), patterns, strict=True)) if any(patterns) else None


def of_item(pattern: Pattern, key: Hashable = ...) -> Pattern:
    """The pattern of one item. For an unknown key, it is the pattern that all the items share, if they do."""
    items = dict(pattern) if isinstance(pattern, tuple) else {}
    if key in items:
        return items[key]
    return next(iter(items.values())) if len(set(items.values())) == 1 else None


class UnitAxes:
    """The symbolic lengths that are 1, propagated from the arguments. Kernels guard them, so they may be guesses."""

    def __init__(self, program: Program, given: Iterable[tuple[Var, Pattern]]) -> None:
        self.patterns: dict[Value, Pattern] = {}
        self.lengths: set[Hashable] = set()
        for var, pattern in given:
            self._note(var, pattern)
        for op in walk.operations(*program.blocks):
            if op.args and op.targets and (pattern := self.patterns.get(op.args[0])):
                self._follow(op, pattern)

    def _note(self, var: Var, pattern: Pattern) -> None:
        if isinstance(var.type, ContainerType | TupleOf):
            self.patterns[var] = pattern
        elif isinstance(var.type, Numeric) and isinstance(var.shape, tuple) and isinstance(pattern, frozenset):
            self.lengths.update(atom for axis, length in enumerate(var.shape) if axis in pattern for atom in length)

    def _follow(self, op: Op, pattern: Pattern) -> None:
        index = op.args[-1]
        if op.unpacks:
            for place, var in enumerate(op.targets):
                self._note(var, of_item(pattern, place))
        elif op.function in (runtime.copy_of, runtime.shadow_like):
            self._note(op.target, pattern)
        elif isinstance(op.function, Attribute):
            self._note(op.target, of_item(pattern, op.function.name))
        elif op.function is operator.getitem and index.type == Opaque(slice):
            self._note(op.target, ((None, of_item(pattern)),))
        elif op.function is operator.getitem:
            self._note(op.target, of_item(pattern, index.value if isinstance(index, Const) else ...))

    def shape(self, value: Value) -> Any:
        """The value's symbolic shape, with its unit axes marked. A length or a shape gives the one that it measures."""
        measured = getattr(value, "measures", None)
        shape = value.shape if measured is None else measured
        if isinstance(shape, tuple):
            return tuple(shapes.ONE if length <= self.lengths else length for length in shape)
        return shapes.ONE if measured is not None and shape <= self.lengths else shape
