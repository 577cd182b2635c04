"""Reading and writing through subscripts. Basic indexing only remaps indices, and costs nothing."""

import contextlib
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .... import runtime
from ....runtime.indexing import add_in_place, subtract_in_place
from ..loops import opcodes as ops
from ..loops.code import Element, Opcode, formula
from ..loops.integers import LARGEST_FACTOR, ONE, ZERO, Linear
from ..loops.values import Array, Indices, Numeric, Scalar, Span, Stack, Uncompilable, constant, integer, kind_of
from ..loops.writer import Writer
from . import elementwise
from .creation import as_array
from .elementwise import apply, numbers
from .formulas import where
from .table import lowers

_CLIPPED = formula(ops.MIN(ops.MAX(ops.A, 0), ops.B))


def _bound(w: Writer, given: Any, length: Linear, hint: str) -> Linear:
    """The start or stop of a slice that runs forwards. A constant is guarded to be in range, not clamped."""
    bound = elementwise.index(w, given)
    if bound.constant is not None:
        w.require_at_least_zero(length - abs(bound.constant))
        return bound if bound.constant >= 0 else length + bound
    if bound.least >= 0 and (length - bound).least >= 0:
        return bound
    return w.computed(ops.CLAMPED, bound, length, hint=hint, least=0)


def sliced(w: Writer, part: slice, length: Linear) -> tuple[Linear, int, Linear]:
    """The first index, the step and the count."""
    step = 1 if part.step is None else constant(part.step)
    if type(step) is not int or not 0 < abs(step) < LARGEST_FACTOR:
        raise Uncompilable("a slice in these steps")
    if step < 0:  # `x[a:b:-1]` is `x[::-1][~a:~b]`
        ends = [each and Scalar.of(elementwise.small(w, each) * -1 - 1) for each in (part.start, part.stop)]
        first, _, count = sliced(w, slice(ends[0], ends[1], Scalar.of(-step)), length)
        return length - 1 - first, step, count
    start = ZERO if part.start is None else _bound(w, part.start, length, "start")
    stop = length if part.stop is None else _bound(w, part.stop, length, "stop")
    count = stop - start
    if all(each is None or each.known is not None for each in (part.start, part.stop)) and count.constant is None:
        w.require_at_least_zero(count)
    elif part.stop is not None:
        count = w.at_least_zero(count)
    return start, step, w.in_steps(count, step)


def _is_mask(part: Any) -> bool:
    return isinstance(part, Array) and part.dtype is np.bool_


def nonzero(w: Writer, mask: Array) -> list[Array]:
    positions = [w.allocate(np.int64, [w.size(mask.shape)], "positions") for _ in mask.shape]
    count = w.temporary(ZERO, "count")
    with contextlib.ExitStack() as nest:
        at = tuple(nest.enter_context(w.loop("", ZERO, length)) for length in mask.shape)
        for each, index in zip(positions, at, strict=True):
            w.store(Element(each.variable, (count,)), index)
        w.store(count, ops.cast(mask[at], np.bool_), ops.ADD)
    found = w.integer(count, "count", 0)
    return [Array(each.variable, (found,)) for each in positions]


def _parts(w: Writer, array: Array, index: Any) -> list[Any]:
    """The index with one part for each axis, and a None for each new axis."""
    parts = [as_array(w, each) if isinstance(each, list | tuple | Span | Stack) else each for each in _items(index)]
    parts = [w.scalar(each[()], each.dtypes) if isinstance(each, Array) and not each.shape else each for each in parts]
    taken = sum(len(each.shape) if _is_mask(each) else each is not None and each is not ... for each in parts)
    if taken > len(array.shape) or parts.count(...) > 1:
        raise Uncompilable("too many indices")
    place = parts.index(...) if ... in parts else len(parts)
    if taken == len(array.shape) and 0 < place < len(parts) - 1 and not _is_basic(parts):
        raise Uncompilable("an empty ellipsis between index arrays")
    parts[place : place + 1] = [slice(None)] * (len(array.shape) - taken)
    spread: list[Any] = []
    for each in parts:
        if _is_mask(each):
            for mine, theirs in zip(array.shape[len(spread) - spread.count(None) :], each.shape, strict=False):
                w.equate(mine, theirs)
        spread += nonzero(w, each) if _is_mask(each) else [each]
    return spread


def _items(index: Any) -> tuple[Any, ...]:
    return index if isinstance(index, tuple) else (index,)


def _is_basic(parts: Any) -> bool:
    return not any(isinstance(each, Array | list | tuple | Span | Stack) for each in parts)


def _checked(w: Writer, indices: Array, length: Linear) -> Array:
    if kind_of(indices.dtype) != "i":
        raise Uncompilable("an index array that is not of integers")
    return w.tabulate(np.int64, indices.shape, lambda at: ops.CHECKED(indices[at], length, dtype=np.int64), "index")


def subscript(w: Writer, array: Array, index: Any) -> Array:
    """The entries that an index selects. With index arrays this is no real view, so use it at once."""
    parts = _parts(w, array, index)
    gathered = w.broadcast(*(each.shape for each in parts if isinstance(each, Array)))
    places = [k for k, each in enumerate(parts) if isinstance(each, Array | Scalar)] if gathered else [0]
    # As in NumPy, the axes of index arrays go first unless the arrays stand side by side.
    first = places[0] if places[-1] - places[0] < len(places) else 0
    axes = iter(array.shape)
    shape: list[Linear] = []
    locators: list[Callable[[Indices, Indices], Any]] = []  # from the indices of the slices and of the arrays
    for part in parts:
        if part is None:
            shape.append(ONE)
        elif isinstance(part, slice):
            start, step, count = sliced(w, part, next(axes))
            locators.append(_along(len(shape), start, step))
            shape.append(count)
        elif isinstance(part, Array):
            locators.append(_through(_checked(w, part, next(axes))))
        else:
            locators.append(_through(Scalar.of(w.position(elementwise.index(w, part), next(axes)))))
    last = first + len(gathered)
    return array.view(
        (*shape[:first], *gathered, *shape[first:]),
        lambda at: [locate((*at[:first], *at[last:]), at[first:last]) for locate in locators],
    )


def _along(axis: int, start: Linear, step: int) -> Callable[[Indices, Indices], Any]:
    return lambda own, _: ops.affine(own[axis], step, start)


def _through(positions: Numeric) -> Callable[[Indices, Indices], Any]:
    return lambda _, shared: positions[shared]


def read(w: Writer, value: Numeric, index: Any) -> Numeric:
    selected = subscript(w, value if isinstance(value, Array) else w.copy(value), index)
    if not selected.shape and ... not in _items(index):
        return w.scalar(selected[()], selected.dtypes)
    return selected if _is_basic(_items(index)) else w.copy(selected)


def _storable(w: Writer, target: Any, value: Any) -> Numeric:
    if not isinstance(target, Array):
        raise Uncompilable("a write into what is not an array")
    value = value if isinstance(value, Scalar | Array) else as_array(w, value)
    is_narrowed = kind_of(target.dtype) == "i" and not np.can_cast(value.dtype, target.dtype)
    if is_narrowed or not np.can_cast(value.dtype, target.dtype, "same_kind"):
        raise Uncompilable("a write that converts to a narrower kind of number")
    return w.copy(value, hint="copy") if isinstance(value, Array) and w.operands_overlap else value


def write(w: Writer, target: Any, index: Any, value: Any, update: Opcode | None = None) -> None:
    """`target[index] = value`. An `update` is applied for every repeat of an index, as by `np.add.at`."""
    value = _storable(w, target, value)
    if _is_mask(index) and len(index.shape) == len(target.shape) and not value.shape and not w.operands_overlap:
        with w.each(tuple(map(w.equate, target.shape, index.shape))) as at:
            stored = ops.cast(value[()], target.dtype)
            new = update(target[at], stored) if update else stored
            w.store(target[at], ops.WHERE(index[at], new, target[at], dtype=target.dtype))
        return
    selected = subscript(w, target, index)
    if len(value.shape) > len(selected.shape) and (update or not selected.shape):
        raise Uncompilable("a value with more axes than the array that it goes into")
    if update and target.dtype is np.bool_:
        raise Uncompilable("arithmetic on booleans in place")
    w.assign(selected, value, update)


@lowers(runtime.scatter_add, np.add.at)
def _scatter_add(w: Writer, target: Any, index: Any, values: Any) -> None:
    write(w, target, index, values, ops.ADD)


def update(w: Writer, function: Any, target: Any, index: Any, values: Any) -> None:
    """`target[index] = function(target[index], values)`."""
    sign = {operator.add: ops.ADD, operator.sub: ops.SUB}.get(function)
    if sign and _is_basic(_items(index)):
        write(w, target, index, values, sign)
    else:
        write(w, target, index, apply(function, w, read(w, numbers(target)[0], index), values))


lowers(add_in_place)(lambda w, target, index, values: update(w, operator.add, target, index, values))
lowers(subtract_in_place)(lambda w, target, index, values: update(w, operator.sub, target, index, values))


@lowers(np.take, ".take")
def _take(w: Writer, a: Any, indices: Any, axis: Any = None, mode: Any = "raise") -> Numeric:
    rank = len(numbers(a)[0].shape)
    if constant(mode) != "raise":
        return _take_clipped(w, a, as_array(w, indices), axis, mode)
    if (axis is None and rank != 1) or _is_mask(indices) or not -rank <= (constant(axis) or 0) < rank:
        raise Uncompilable("take from a flattened array")
    taken = read(w, a, (*[slice(None)] * ((constant(axis) or 0) % rank), as_array(w, indices)))
    return w.copy(taken) if taken.shape else taken


def _take_clipped(w: Writer, a: Array, indices: Array, axis: Any, mode: str) -> Array:
    if mode != "clip" or len(a.shape) != 1 or constant(axis) or not indices.shape or kind_of(indices.dtype) != "i":
        raise Uncompilable("take with these arguments")
    w.require_at_least_zero(last := a.shape[0] - 1)
    return w.tabulate(a.dtype, indices.shape, lambda at: a[_CLIPPED(indices[at], last, dtype=np.int64),])


@lowers(np.where)
def _where(w: Writer, condition: Any, *choices: Any) -> Any:
    return where(w, condition, *choices) if choices else _nonzero(w, condition)


@lowers(np.flatnonzero)
def _flatnonzero(w: Writer, a: Any) -> Array:
    if len(numbers(a)[0].shape) != 1:
        raise Uncompilable("flatnonzero of what is not a vector")
    return nonzero(w, a)[0]


@lowers(np.nonzero, ".nonzero")
def _nonzero(w: Writer, a: Any) -> tuple[Array, ...]:
    if not numbers(a)[0].shape:
        raise Uncompilable("nonzero of a number")
    return tuple(nonzero(w, a))


@lowers(runtime.is_basic_index)
def _is_basic_index(w: Writer, index: Any) -> Scalar:
    if any(isinstance(each, Scalar) and kind_of(each.dtype) != "i" for each in _items(index)):
        raise Uncompilable("an index that is not an integer")
    return Scalar.of(_is_basic(_items(index)))


@lowers(runtime.last_writes)
def _last_writes(w: Writer, shape: Any, index: Any) -> Numeric:
    if _is_basic(_items(index)) or _is_mask(index):
        return Scalar.of(True)
    writers = subscript(w, w.allocate(np.int64, tuple(map(integer, shape)), "writers"), index)

    order = w.tabulate(np.int64, writers.shape, lambda at: ops.flat_index(at, writers.shape), "order")
    w.assign(writers, order)
    return apply(np.equal, w, writers, order)
