"""The batch axis of one program, and the conversions between values that have it and values that do not."""

import dataclasses
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import NotStatic
from ..frontend import objects
from ..frontend.context import Context
from ..ir import calls, dtypes, shapes
from ..ir.nodes import Aggregate, Const, Op, Value, Var, tuple_of, variables_in
from ..ir.types import INT, Numeric

WHOLE_AXIS = calls.constant(slice(None))


class Unbatchable(NotStatic):
    """The program cannot be vectorised. It may still be possible to loop over the examples."""


class Batch:
    def __init__(self, cx: Context) -> None:
        self.cx, self.length = cx, shapes.unknown_length()
        self.size = Var(INT, (), "batch", is_named=True, measures=self.length)
        self.members: set[Var] = set()  # the new variables that have the axis

    def refuse(self, reason: str) -> Unbatchable:
        return Unbatchable(reason, self.cx.origin.location)

    def has(self, *values: Value) -> bool:
        return any(var in self.members for var in variables_in(values))

    def lifted(self, like: Any) -> Var:
        """A new variable for one such value from each example."""
        if not isinstance(like.type, Numeric) or like.type.optional or not isinstance(like.shape, tuple):
            raise self.refuse("a value that differs between examples is not a number or an array of known rank")
        of = Numeric(dtypes.in_numpy(like.type.dtypes), len(like.shape) + 1, True)
        var = Var(of, (self.length, *like.shape), getattr(like, "name", ""), getattr(like, "is_named", False))
        self.members.add(var)
        return var

    def rank(self, value: Any) -> int:
        """That of one example."""
        if not isinstance(value.type, Numeric) or value.type.rank is None:
            raise self.refuse("the rank of an operand is not known")
        return value.type.rank - self.has(value)

    def shape(self, value: Any) -> list[Value]:
        """The lengths of one example."""
        rank, whole = self.rank(value), objects.shape_of(self.cx, value)
        return [self.index(whole, Const(axis + self.has(value))) for axis in range(rank)]

    def has_shape(self, value: Any, like: Value) -> bool:
        """Whether each example of a batched value is known to have the other's shape."""
        return bool(value.shape[1:] == like.shape)

    def index(self, value: Value, *parts: Any) -> Any:
        return self.cx.run(operator.getitem, value, parts[0] if len(parts) == 1 else tuple_of(parts))

    def run(self, function: Any, *args: Any, **kwargs: Any) -> Any:
        """A call whose result has the batch axis."""
        return self.marked(self.cx.run(function, *args, **kwargs))

    def marked(self, var: Any) -> Any:
        self.members.add(var)
        return var

    def again(self, op: Op, args: Sequence[Value], kwargs: Mapping[str, Value] | None = None) -> Any:
        """The same operation on other operands."""
        new = dataclasses.replace(op, args=tuple(args), kwargs=op.kwargs if kwargs is None else kwargs)
        new.targets = tuple(map(self.lifted, op.targets))
        new.augmented &= not op.targets  # a scalar's `+=` must not become a write
        self.cx.append(new)
        return calls.result_of(new)

    def example(self, value: Any, number: Value | None = None, like: Any = None) -> Any:
        """One example of a value, by default the first. `like` is what it was before it had the axis."""
        if isinstance(value, Aggregate):
            return value.map(lambda item: self.example(item, number))
        if not self.has(value):
            return value
        is_boxed = like is not None and calls.is_array(like) and not like.type.rank
        return self.index(value, number or Const(0), *[Const(...)] * is_boxed)

    def aligned(self, value: Any, rank: int) -> Any:
        """With new axes after the batch axis, so that it broadcasts against examples of this rank."""
        if not self.has(value) or not (missing := rank - self.rank(value)) > 0:
            return value
        return self.marked(self.index(value, WHOLE_AXIS, *[Const(None)] * missing))

    def zeros(self, lengths: Iterable[Value], like: Any, dtype: Value | None = None) -> Var:
        """A new array with the batch axis, for examples like the given value."""
        target = self.lifted(like)
        if not dtype:
            if len(target.type.dtypes) > 1:
                raise self.refuse("the dtype of a value is not known")
            dtype = Const(next(iter(target.type.dtypes)))
        args = [tuple_of([self.size, *lengths]), *[dtype] * (not calls.is_constant(dtype, np.float64))]
        self.cx.emit(np.zeros, args, target)
        return target

    def store(self, array: Value, index: Sequence[Value], value: Value) -> None:
        if not (isinstance(value, Const) and not value.type.rank and value.value == 0):  # the array starts as zeros
            self.cx.apply(operator.setitem, [array, tuple_of(index), value])

    def repeated(self, value: Any, like: Any = None) -> Any:
        """The value with the batch axis: itself if it has one, and otherwise a new array."""
        if isinstance(value, Aggregate):
            return value.map(self.repeated)
        if self.has(value) or (isinstance(value, Const) and not calls.numeric(value)):
            return value
        like = like if like is not None and like.type.rank == value.type.rank else value
        is_known = len(dtypes.in_numpy(like.type.dtypes)) == 1
        dtype = None if is_known else self.cx.run(np.result_type, value)
        array = self.zeros(self.shape(value), like, dtype)
        self.store(array, [Const(...)], value)
        return array
