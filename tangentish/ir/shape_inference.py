"""The shapes of subscripts, reductions and matrix products."""

import operator
from typing import Any

import numpy as np

from . import calls, shapes
from .nodes import Aggregate, Attribute, Const, Op, Value, Var, key_of
from .shapes import Length, Shape
from .types import ANY_KEY, NONE, ContainerType, Numeric, Opaque, TupleOf


def special_shape(op: Op, named: dict[str, Value], arrays: list[Any]) -> Shape | None:
    if not arrays or not isinstance(first := arrays[0].shape, tuple):
        return None
    if op.function is operator.getitem:
        return subscripted(first, op.args[1])
    if op.function == Attribute("T"):
        return first[::-1]
    if op.function == Attribute("mT"):
        return first[:-2] + first[-2:][::-1]
    if op.function is np.swapaxes and all(isinstance(each, Const) for each in op.args[1:]) and len(op.args) == 3:
        lengths, (one, other) = list(first), map(calls.literal, op.args[1:])
        if max(one, ~one, other, ~other) < len(lengths):
            lengths[one], lengths[other] = lengths[other], lengths[one]
            return tuple(lengths)
    if op.function in (operator.matmul, np.matmul, np.dot) and len(arrays) == 2:
        second = arrays[1].shape
        if isinstance(second, tuple) and first and second and (op.function is not np.dot or len(second) < 3):
            stack = shapes.broadcast([first[:-2], second[:-2]])
            assert isinstance(stack, tuple)
            return stack + first[-2:-1] + (second[-1:] if len(second) > 1 else ())
    return None


def length_of(value: Value) -> Length:
    """The length that an integer stands for. A variable that may be -1, as in `reshape`, stands for none."""
    if isinstance(value, Const) and type(value.value) is int:
        return shapes.literal_length(value.value)
    if isinstance(value, Var) and isinstance(value.measures, frozenset) and calls.is_integer(value.type):
        return value.measures
    return shapes.unknown_length()


def described(value: Value) -> Shape:
    """The shape that a `shape` argument asks for."""
    if calls.is_integer(value.type):
        return (length_of(value),)
    if isinstance(value, Var) and value.measures is not None:
        return value.measures
    if isinstance(value, Aggregate):
        if all(calls.is_integer(item.type) for item in value.items):
            return tuple(map(length_of, value.items))
        return described(value.items[0]) if len(value.items) == 1 else shapes.unknown(len(value.items))
    return shapes.unknown(len(value.type.items) if isinstance(value.type, TupleOf) else None)


def reduced(shape: Shape, axis: Value, keepdims: Value) -> Shape:
    if not isinstance(keepdims, Const):
        return shapes.unknown(None)
    if axis.type == NONE and not keepdims.value:
        return ()
    if not isinstance(shape, tuple):
        return shapes.unknown(None)
    try:
        axes = range(len(shape)) if axis.type == NONE else np.atleast_1d(calls.literal(axis)) % max(1, len(shape))
    except LookupError:
        count = 1 if calls.is_integer(axis.type) and not axis.type.optional else None
        return shapes.unknown(len(shape) if keepdims.value else count and max(0, len(shape) - count))
    if keepdims.value:
        return tuple(shapes.ONE if place in axes else length for place, length in enumerate(shape))
    return tuple(length for place, length in enumerate(shape) if place not in axes)


def parts_of(index: Value) -> list[Value]:
    if isinstance(index, Aggregate) and index.cls is tuple:
        return list(index.items)
    return [Var.of(item) for item in index.type.items] if isinstance(index.type, TupleOf) else [index]


def _is_ellipsis(part: Value) -> bool:
    return part.type == Const(...).type


def _index_array(part: Value) -> tuple[int, int] | None:
    """How many axes an index array takes, and how many it gives."""
    of = part.type
    if isinstance(of, ContainerType) and of.cls is list:
        items = [item.type for item in part.items] if isinstance(part, Aggregate) else [of.cell.load(ANY_KEY)]
        return (1, 1) if all(map(calls.is_integer, items)) else None
    if isinstance(of, Numeric) and of.rank and of.only(np.bool_):
        return of.rank, 1
    return (1, of.rank) if isinstance(of, Numeric) and of.rank and of.only(np.integer) else None


def subscripted(shape: tuple[Length, ...], index: Value) -> Shape:
    parts = parts_of(index)
    if any(part.type.optional for part in parts):
        return shapes.unknown(None)
    if not calls.is_basic(index.type):
        return _gathered(shape, parts)
    spare = len(shape) - sum(part.type != NONE and not _is_ellipsis(part) for part in parts)
    if spare < 0:
        return shapes.unknown(None)
    lengths, result = iter(shape), list[Length]()
    for part in parts:
        if part.type == NONE:
            result.append(shapes.ONE)
        elif _is_ellipsis(part):
            result += [next(lengths, shapes.ONE) for _ in range(spare)]
        elif part.type == Opaque(slice):
            result.append(_sliced(next(lengths), part))
        else:
            next(lengths)
    return (*result, *lengths)


def _sliced(length: Length, part: Value) -> Length:
    try:
        bounds = calls.literal(part)
    except LookupError:
        return frozenset({(length, key_of(part))})
    if bounds.step in (None, 1):
        return shapes.sliced(length, bounds.start, bounds.stop)
    return length if bounds == slice(None, None, -1) else frozenset({(length, key_of(part))})


def _gathered(shape: tuple[Length, ...], parts: list[Value]) -> Shape:
    rank, gathered = len(shape), 0
    for part in parts:
        if array := _index_array(part):
            rank, gathered = rank - array[0], max(gathered, array[1])
        elif calls.is_basic(part.type) and not isinstance(part.type, TupleOf):
            rank += (part.type == NONE) - calls.is_integer(part.type)
        else:
            return shapes.unknown(None)
    only = parts[0]
    if len(parts) == 1 and isinstance(only, Var) and isinstance(only.shape, tuple) and isinstance(only.type, Numeric):
        if only.type.only(np.integer):
            return only.shape + shape[1:]
        return (shapes.unknown_length(), *shape[len(only.shape) :])
    return shapes.unknown(max(0, rank) + gathered)


def subscript_is_array(index: Value, rank: int | None) -> bool | None:
    if any(part.type in (NONE, Opaque(slice)) or _is_ellipsis(part) for part in parts_of(index)):
        return True
    return False if rank == 0 else None
