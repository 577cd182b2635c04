"""`reduce`, `accumulate`, `outer`, `reduceat` and `at`.

The rule of a method of `np.ufunc` serves any ufunc that has a rule. The common ufuncs have faster ones of their own.
"""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tangentish import d
from tangentish.extend import drop_discarded, is_inexact, snapshot, unbroadcast

from .. import adjoint
from ..annotations import Array, Axis

_LOGICAL = (np.logical_and, np.logical_or, np.logical_xor)
_EXTREMES = (np.maximum, np.minimum, np.fmax, np.fmin)


@adjoint(np.ufunc.outer, composite=True, rank=lambda a, b: a + b)
def outer(ufunc: Any, a: Array, b: Array, /, *, dtype: Any = None) -> Array:
    a, b = np.asarray(a), np.asarray(b)
    a = a.reshape(a.shape + (1,) * b.ndim)
    return ufunc(a, b) if dtype is None else ufunc(a, b, dtype=dtype)


def reduction_layout(shape: tuple[int, ...], axis: Axis, keepdims: bool) -> tuple[Any, Any, Any]:
    """The order that puts the reduced axes first, the shape with those merged, and the shape of the result."""
    reduced = tuple(range(len(shape))) if axis is None or not shape else normalize_axis_tuple(axis, len(shape))
    kept = tuple(each for each in range(len(shape)) if each not in reduced)
    merged = (math.prod(shape[each] for each in reduced), *(shape[each] for each in kept))
    with_ones = tuple(1 if each in reduced else length for each, length in enumerate(shape))
    return reduced + kept, merged, with_ones if keepdims else merged[1:]


def reduction_dtype(ufunc: Any, dtype: Any) -> Any:
    """The dtype in which the ufunc reduces. `hypot`, for example, has no loop for integers."""
    return ufunc.resolve_dtypes((None, dtype, None), reduction=True)[-1]


adjoint(reduction_layout, constant=True, results=3)
adjoint(reduction_dtype, constant=True, dtype=np.dtype)


@adjoint(np.ufunc.reduce, composite=True)
def reduce(
    ufunc: Any,
    array: Array,
    axis: Axis = 0,
    dtype: Any = None,
    out: Array = None,
    keepdims: bool = False,
    initial: Array = None,
    where: Array = True,
) -> Array:
    array = np.asarray(array, dtype)
    if ufunc is np.add:
        return np.sum(array, axis, keepdims=keepdims, initial=0 if initial is None else initial, where=where)
    if ufunc is np.multiply:
        return np.prod(array, axis, keepdims=keepdims, initial=1 if initial is None else initial, where=where)
    if ufunc is np.maximum:
        return np.max(array, axis, keepdims=keepdims, initial=initial, where=where)
    if ufunc is np.minimum:
        return np.min(array, axis, keepdims=keepdims, initial=initial, where=where)
    if ufunc is np.fmax:
        return np.nanmax(array, axis, keepdims=keepdims, initial=initial, where=where)
    if ufunc is np.fmin:
        return np.nanmin(array, axis, keepdims=keepdims, initial=initial, where=where)
    if ufunc is np.logaddexp and initial is None and where is True and array.ndim > 0:
        return log_sum_exp(array, axis, keepdims)
    array = np.asarray(array, reduction_dtype(ufunc, array.dtype) if dtype is None else dtype)
    return _fold(ufunc, array, axis, keepdims, ufunc.identity if initial is None else initial, where)


def _fold(ufunc: Any, array: Array, axis: Axis, keepdims: bool, initial: Array, where: Array) -> Array:
    order, merged, shape = reduction_layout(array.shape, axis, keepdims)
    if initial is None and (merged[0] == 0 or where is not True):
        raise ValueError("this reduction has no identity, so it needs an initial value")
    rows = array.transpose(order).reshape(merged)
    mask = np.broadcast_to(where, array.shape).transpose(order).reshape(merged)
    result = np.array(rows[0]) if initial is None else np.full(merged[1:], initial, array.dtype)
    for k in range(1 if initial is None else 0, len(rows)):
        result = ufunc(result, rows[k]) if where is True else np.where(mask[k], ufunc(result, rows[k]), result)
    return np.reshape(result, shape)[()]


@adjoint(np.add.reduce, reduction=True, linear=True, dtype="same")
def add_reduce(
    y: Array,
    array: Array,
    axis: Axis = 0,
    dtype: Any = None,
    out: Array = None,
    keepdims: bool = False,
    initial: Array = 0.0,
    where: Array = True,
) -> None:
    d[array] = d[y] if where is True else np.where(where, d[y], 0.0)
    d[initial] = np.sum(d[y])


def log_sum_exp(a: Array, axis: Axis, keepdims: Any) -> Array:
    return np.logaddexp.reduce(a, axis, keepdims=keepdims)


@adjoint(log_sum_exp, reduction=True, dtype="float")
def log_sum_exp_rule(y: Array, a: Array, axis: Axis, keepdims: bool) -> None:
    weights = np.exp(drop_discarded(a - y, a != y))  # equal infinities tie
    d[a] = d[y] * weights / np.sum(weights, axis=axis, keepdims=True)


@adjoint(*(each.reduce for each in _LOGICAL), constant=True, reduction=True, dtype=np.bool_)
def logical_reduce(
    array: Array,
    axis: Axis = 0,
    dtype: Any = None,
    out: Array = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Array = True,
) -> None: ...


@adjoint(*(each.accumulate for each in _LOGICAL), constant=True, dtype=np.bool_, shape="array")
def logical_accumulate(array: Array, axis: int = 0, dtype: Any = None, out: Array = None) -> None: ...


@adjoint(*(each.reduceat for each in _LOGICAL), constant=True, dtype=np.bool_, rank=lambda array: array)
def logical_reduceat(array: Array, indices: Any, axis: int = 0, dtype: Any = None, out: Array = None) -> None: ...


@adjoint(np.ufunc.accumulate, composite=True, shape="array")
def accumulate(ufunc: Any, array: Array, axis: int = 0, dtype: Any = None, out: Array = None) -> Array:
    array = np.asarray(array, dtype)
    if ufunc is np.add:
        return np.cumsum(array, axis)
    if ufunc is np.multiply:
        return np.cumprod(array, axis)
    result = array.copy()
    rows = np.swapaxes(result, 0, axis)
    for k in range(1, len(rows)):
        rows[k] = ufunc(rows[k - 1], rows[k])
    return result


def running_records(entries: Array, extremes: Array) -> tuple[Array, Array]:
    """Number, in C order, the entries that attain the running extreme along the last axis.

    Gives the latest such record at each position, and for each record how many earlier ones it ties with.
    """
    is_new = np.ones(extremes.shape, bool)
    is_new[..., 1:] = extremes[..., 1:] != extremes[..., :-1]
    is_record = is_new | (entries == extremes)
    numbers = np.arange(np.count_nonzero(is_record))
    first_of_tie = np.maximum.accumulate(numbers * is_new[is_record])
    return np.cumsum(is_record).reshape(extremes.shape) - 1, numbers - first_of_tie


adjoint(running_records, constant=True, results=2, dtype=(np.intp, np.intp), shape=("extremes", None), rank=(None, 1))


@adjoint(*(each.accumulate for each in _EXTREMES), discards=True, dtype="same", shape="array")
def running_extreme(y: Array, array: Array, axis: int = 0, dtype: Any = None, out: Array = None) -> None:
    entries = array if dtype is None else array.astype(dtype)
    latest, ties = running_records(np.swapaxes(entries, axis, -1), np.swapaxes(y, axis, -1))
    shares = np.zeros(ties.size, y.dtype)
    np.add.at(shares, latest, np.swapaxes(d[y], axis, -1))
    # Ties split evenly, as in np.max of each prefix: a record also gets the shares of the later ones that it ties with.
    shares = shares / (ties + 1)
    step = 1
    while np.count_nonzero(ties >= step):
        shares[:-step] = shares[:-step] + np.where(ties[step:] >= step, shares[step:], 0.0)
        step = 2 * step
    d[array] = np.where(entries == y, np.swapaxes(shares[latest], axis, -1), 0.0)


def segment_tails(indices: Array, length: int) -> tuple[Array, Array]:
    """Every entry of `reduceat`'s segments but the first of each: the number of its segment, and its position."""
    if np.any(indices < 0):
        raise IndexError("index out-of-bounds in reduceat")
    counts = np.maximum(np.diff(indices, append=length) - 1, 0)
    segments = np.repeat(np.arange(len(indices)), counts)
    return segments, np.arange(len(segments)) + (indices + 1 + counts - np.cumsum(counts))[segments]


adjoint(segment_tails, constant=True, results=2, dtype=(np.intp, np.intp), rank=(1, 1))


@adjoint(np.ufunc.reduceat, composite=True, rank=lambda array: array)
def reduceat(ufunc: Any, array: Array, indices: Any, axis: int = 0, dtype: Any = None, out: Array = None) -> Array:
    rows, indices = np.swapaxes(np.asarray(array, dtype), 0, axis), np.asarray(indices, np.intp)
    segments, positions = segment_tails(indices, len(rows))
    result = rows[indices]
    ufunc.at(result, segments, rows[positions])
    return np.swapaxes(result, 0, axis)


def rounds_without_repeats(shape: tuple[int, ...], indices: Any) -> tuple[Array, Array]:
    """The flat position that each index names, and how many earlier indices name it too."""
    cells = np.asarray(np.arange(math.prod(shape)).reshape(shape)[indices])
    order = np.argsort(cells, axis=None, kind="stable")
    ordered = cells.ravel()[order]
    rounds = np.empty(cells.size, np.intp)
    rounds[order] = np.arange(cells.size) - np.searchsorted(ordered, ordered)
    return cells, rounds.reshape(cells.shape)


adjoint(rounds_without_repeats, constant=True, results=2, dtype=(np.intp, np.intp))


@adjoint(np.ufunc.at, composite=True, writes="a")
def at(ufunc: Any, a: Array, indices: Any, b: Array = None, /) -> None:
    cells, rounds = rounds_without_repeats(a.shape, indices)
    values = None if b is None else np.broadcast_to(np.array(b), cells.shape)  # a copy, for b may overlap a
    for turn in range(np.max(rounds, initial=-1) + 1):
        now = rounds == turn
        index = np.unravel_index(cells[now], a.shape) if a.ndim else (None,)
        a[index] = ufunc(a[index]) if values is None else ufunc(a[index], values[now])


@adjoint(np.subtract.at, linear=True, writes="a")
def subtract_at(y: None, a: Array, indices: Any, b: Array) -> None:
    d[b] = -snapshot(d[a][indices])


def scatter_extreme(ufunc: Any, a: Array, indices: Any, b: Array) -> Array:
    result = a.copy()
    ufunc.at(result, indices, b)
    return result


@adjoint(scatter_extreme, discards=True, dtype="same", shape="a")
def scatter_extreme_rule(y: Array, ufunc: Any, a: Array, indices: Any, b: Array) -> None:
    stays, wins = (a == y) | (np.isnan(a) & np.isnan(y)), b == y[indices]
    ties = np.array(stays, y.dtype)
    np.add.at(ties, indices, wins.astype(y.dtype))
    share = np.asarray(d[y] / np.maximum(ties, 1.0))
    d[a] = np.where(stays, share, 0.0)
    d[b] = unbroadcast(np.where(wins, share[indices], 0.0), b.shape)


def _register_extreme_at(ufunc: np.ufunc) -> None:
    @adjoint(ufunc.at, composite=True, writes="a")
    def extreme_at(a: Array, indices: Any, b: Array, /) -> None:
        if is_inexact(a):
            a[...] = scatter_extreme(ufunc, a, indices, np.asarray(b, a.dtype))
        else:  # NumPy compares before it rounds
            at(ufunc, a, indices, b)


for _ufunc in _EXTREMES:
    _register_extreme_at(_ufunc)
