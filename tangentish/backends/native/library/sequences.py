"""Operations on any sequence: a tuple, a list, a range or an array."""

import operator
from typing import Any

from ..loops import opcodes as ops
from ..loops import stacks
from ..loops.code import formula
from ..loops.integers import ONE, ZERO, Linear
from ..loops.values import Array, Scalar, Span, Stack, Uncompilable, constant, integer
from ..loops.writer import Writer
from . import subscripts
from .elementwise import small
from .table import lowers

_RANGE_LENGTH = formula(ops.LEN(ops.RANGE(ops.A, ops.B, ops.C)))


@lowers(range)
def _range(w: Writer, start: Any, stop: Any = None, step: Any = None) -> Span:
    if stop is None:
        return Span(ZERO, small(w, start), ONE)
    span = Span(small(w, start), small(w, stop), ONE if step is None else small(w, step))
    if not span.step.constant:
        w.require(ops.NE, span.step, 0)
    return span


def length(w: Writer, items: Any) -> Linear:
    match items:
        case tuple() | list():
            return Linear.of(len(items))
        case Array(shape=(first, *_)):
            return first
        case Stack():
            return stacks.length(w, items)
        case Span(start, stop, step) if step.constant:
            return w.count(start, stop, step.constant)
        case Span(start, stop, step):
            return w.computed(_RANGE_LENGTH, start, stop, step, hint="count", least=0)
    raise Uncompilable("the length of this value")


lowers(len)(lambda w, items: Scalar.of(length(w, items)))


@lowers(reversed)
def _reversed(w: Writer, span: Any) -> Span:
    if not isinstance(span, Span):
        raise Uncompilable("reversing what is not a range")
    start, step = span.start, span.step
    after = span.stop if abs(step.constant or 0) == 1 else start + w.times(length(w, span), step)
    return Span(after - step, start - step, step * -1)


@lowers(operator.getitem)
def item(w: Writer, items: Any, index: Any) -> Any:
    match items:
        case Array() | Scalar():
            return subscripts.read(w, items, index)
        case Stack():
            return stacks.load(w, items, w.position(integer(index), length(w, items)))
        case Span(start, _, step):
            return Scalar.of(start + w.times(w.position(integer(index), length(w, items)), step))
        case tuple() | list() if isinstance(index, slice):
            return items[slice(*constant((index.start, index.stop, index.step)))]
        case tuple() | list() if (known := integer(index).constant) is not None and -len(items) <= known < len(items):
            return items[known]
        case tuple() | list() if items:
            return item(w, stack_of(w, items, w.operation, is_shared=False), index)
    raise Uncompilable("an item of this container")


def stack_of(w: Writer, items: Any, key: Any, is_shared: bool) -> Stack:
    stack = stacks.create(w, key, is_shared)
    for each in items:
        stacks.push(w, stack, each)
    return stack


@lowers(operator.setitem)
def _set_item(w: Writer, items: Any, index: Any, value: Any) -> None:
    if isinstance(items, Stack):
        stacks.store(w, items, w.position(integer(index), length(w, items)), value)
    else:
        subscripts.write(w, items, index, value)


def _changing(items: Any) -> Stack:
    if not isinstance(items, Stack):
        raise Uncompilable("a change to this container")
    return items


lowers(".append")(lambda w, items, value: stacks.push(w, _changing(items), value))


@lowers(".pop")
def _pop(w: Writer, items: Any) -> Any:
    return stacks.pop(w, _changing(items), [each.name for each in w.operation.targets] if w.operation.unpacks else [])


@lowers(list, tuple)
def _copy(w: Writer, items: Any) -> Any:
    """`list` or `tuple`. A pullback copies its tape to pop from it, but a kernel's parameter is a copy already."""
    if isinstance(items, Stack) and items.is_given and w.operation.function is list:
        items.may_pop = w.operation.target in w.tapes and not w.in_loop
        if items.may_pop:
            return items
    if isinstance(items, tuple | list) and w.operation.function is tuple:
        return tuple(items)
    raise Uncompilable("a copy of a list")


def unpack(w: Writer, items: Any, count: int) -> tuple[Any, ...]:
    if isinstance(items, tuple | list) and len(items) != count:
        raise Uncompilable("unpacking the wrong number of items")
    w.equate(length(w, items), Linear.of(count))
    return tuple(item(w, items, Scalar.of(place)) for place in range(count))
