"""Joining, rolling and repeating arrays."""

import functools
from typing import Any

import numpy as np

from ..loops import opcodes as ops
from ..loops.integers import ONE, ZERO
from ..loops.values import Array, Scalar, Uncompilable, axis_of, integer, machine_type, only_axis
from ..loops.writer import Writer
from .creation import as_array
from .elementwise import promoted, small
from .shaping import ravel, with_shape
from .table import lowers


def _pieces(w: Writer, arrays: Any) -> list[Array]:
    if not isinstance(arrays, list | tuple) or not arrays:
        raise Uncompilable("joining a list whose length is not known")
    return [as_array(w, each) for each in arrays]


@lowers(np.stack)
def _stack(w: Writer, arrays: Any, axis: Any = 0) -> Array:
    stacked = w.copy(arrays) if isinstance(arrays, Array) else as_array(w, arrays)
    order = list(range(1, len(stacked.shape)))
    order.insert(axis_of(axis, len(stacked.shape)), 0)
    return w.copy(stacked.transposed(order)) if order[0] else stacked


@lowers(np.concatenate, np.concat)
def concatenate(w: Writer, arrays: Any, axis: Any = 0) -> Array:
    pieces = _pieces(w, arrays)
    if len({len(each.shape) for each in pieces}) > 1:
        raise Uncompilable("items of different ranks")
    along = axis_of(axis, len(pieces[0].shape))
    shape = [
        sum(each, ZERO) if place == along else functools.reduce(w.equate, each)
        for place, each in enumerate(zip(*(piece.shape for piece in pieces), strict=True))
    ]
    result, start = w.allocate(machine_type(promoted(*pieces)), shape), ZERO
    for piece in pieces:
        w.assign(result.between(along, start, piece.shape[along]), piece)
        start += piece.shape[along]
    return result


def _raised(w: Writer, array: Array, rank: int) -> Array:
    return with_shape(w, array, (ONE,) * (rank - len(array.shape)) + array.shape)


@lowers(np.hstack)
def _hstack(w: Writer, tup: Any) -> Array:
    pieces = [_raised(w, each, 1) for each in _pieces(w, tup)]
    return concatenate(w, pieces, int(len(pieces[0].shape) > 1))


lowers(np.vstack)(lambda w, tup: concatenate(w, [_raised(w, each, 2) for each in _pieces(w, tup)]))


@lowers(np.column_stack)
def _column_stack(w: Writer, tup: Any) -> Array:
    return concatenate(w, [_raised(w, each, 2).flipped if len(each.shape) < 2 else each for each in _pieces(w, tup)], 1)


@lowers(np.append)
def _append(w: Writer, arr: Any, values: Any, axis: Any = None) -> Array:
    return concatenate(w, [ravel(w, arr), ravel(w, values)]) if axis is None else concatenate(w, [arr, values], axis)


@lowers(np.roll)
def _roll(w: Writer, a: Any, shift: Any, axis: Any = None) -> Array:
    array = as_array(w, a)
    if isinstance(shift, tuple | list) and isinstance(axis, tuple | list) and len(shift) == len(axis) > 0:
        return functools.reduce(lambda rolled, pair: _roll(w, rolled, *pair), zip(shift, axis, strict=True), array)
    along = only_axis(axis, array)
    length, by = array.shape[along], integer(shift)
    if by.constant is None:
        w.require_at_least_zero(length - 1)
        moved = w.computed(ops.MOD, by, length, hint="shift", least=0)
    else:
        w.require_at_least_zero(length - abs(by.constant))
        moved = by if by.constant >= 0 else length + by
    result = w.allocate(array.dtype, array.shape)
    w.assign(result.between(along, moved, length - moved), array.between(along, ZERO, length - moved))
    w.assign(result.between(along, ZERO, moved), array.between(along, length - moved, moved))
    return result


@lowers("tangentish_rules.numpy.tiling:opposite_shifts")
def _opposite_shifts(w: Writer, shift: Any) -> Any:
    if isinstance(shift, tuple | list):
        return [_opposite_shifts(w, each) for each in shift]
    return Scalar.of(small(w, shift) * -1)


def _repeated(w: Writer, array: Array, axis: int, times: Any, as_a_whole: bool) -> Array:
    w.require_at_least_zero(count := small(w, times))
    before, length, after = array.shape[:axis], array.shape[axis], array.shape[axis + 1 :]
    apart = with_shape(w, array, (*before, *((ONE, length) if as_a_whole else (length, ONE)), *after))
    shape = (*before, *((count, length) if as_a_whole else (length, count)), *after)
    return with_shape(w, w.tabulate(array.dtype, shape, apart.__getitem__), (*before, w.size([count, length]), *after))


@lowers(np.repeat, ".repeat")
def _repeat(w: Writer, a: Any, repeats: Any, axis: Any = None) -> Array:
    array = ravel(w, a) if axis is None else as_array(w, a)
    return _repeated(w, array, only_axis(axis, array), repeats, as_a_whole=False)


@lowers("tangentish_rules.numpy.tiling:tiled")
def _tiled(w: Writer, a: Any, reps: Any) -> Array:
    array, counts = w.copy(as_array(w, a)), reps if isinstance(reps, tuple | list) else [reps]
    for axis, count in enumerate(counts, len(array.shape) - len(counts)):
        array = _repeated(w, array, axis, count, as_a_whole=True)
    return array


@lowers("tangentish_rules.numpy.tiling:tiles_shape")
def _tiles_shape(w: Writer, shape: Any, reps: Any) -> tuple[Any, ...]:
    counts = reps if isinstance(reps, tuple | list) else [reps]
    pairs = zip([Scalar.of(1)] * (len(shape) - len(counts)) + list(counts), shape, strict=True)
    return tuple(Scalar.of(small(w, length)) for pair in pairs for length in pair)
