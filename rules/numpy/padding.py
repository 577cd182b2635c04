"""`np.pad`."""

import operator
from typing import Any

import numpy as np

from tangentish import d

from .. import adjoint
from ..annotations import Array
from .along_axis import along, index_along

Widths = tuple[tuple[int, int], ...]


def pad_widths(pad_width: Any, rank: int) -> Widths:
    """How much goes before and after each axis."""
    if isinstance(pad_width, int) and pad_width >= 0:
        return ((pad_width, pad_width),) * rank
    if isinstance(pad_width, dict):
        pairs: list[Any] = [(0, 0)] * rank
        for axis, width in pad_width.items():
            pairs[axis] = np.broadcast_to(width, 2)
        pad_width = pairs
    table = np.asarray(pad_width)
    rows = (table if table.shape == (rank, 2) else np.broadcast_to(table, (rank, 2))).tolist()
    if any(width < 0 for row in rows for width in row):
        raise ValueError("index can't contain negative values")
    return tuple((operator.index(before), operator.index(after)) for before, after in rows)


def _interior(padded_shape: tuple[int, ...], widths: Widths) -> tuple[slice, ...]:
    return tuple([slice(before, length - after) for length, (before, after) in zip(padded_shape, widths, strict=True)])


def add_borders(array: Array, widths: Widths, mode: str) -> Array:
    """Pad with zeros, or with copies of the array's own entries."""
    if mode != "constant":
        return np.pad(array, widths, mode)  # type: ignore[call-overload]
    shape = tuple([before + length + after for length, (before, after) in zip(array.shape, widths, strict=True)])
    padded = np.zeros_like(array, order="A", shape=shape)
    padded[_interior(shape, widths)] = array
    return padded


def fold_borders(padded: Array, widths: Widths, mode: str) -> Array:
    """The transpose of `add_borders`: cut the borders off, and add each entry to the one that it copied."""
    if mode == "constant":
        return padded[_interior(padded.shape, widths)]
    for axis, (before, after) in enumerate(widths):
        if before or after:
            end = padded.shape[axis] - after
            sources = np.pad(np.arange(end - before), (before, after), mode)  # type: ignore[call-overload]
            inner = along(padded, slice(before, end), axis).copy()
            for border in (slice(before), slice(end, None)):
                np.add.at(inner, index_along(sources[border], axis), along(padded, border, axis))
            padded = inner
    return padded


@adjoint(add_borders, linear=True, dtype="same", rank=lambda array: array)
def add_borders_rule(y: Array, array: Array, widths: Widths, mode: str) -> None:
    d[array] = fold_borders(d[y], widths, mode)


@adjoint(fold_borders, linear=True, view="sometimes", rank=lambda padded: padded)
def fold_borders_rule(y: Array, padded: Array, widths: Widths, mode: str) -> None:
    d[padded] = add_borders(d[y], widths, mode)


def border_index(shape: tuple[int, ...], widths: Widths, axis: int, side: int) -> tuple[slice, ...]:
    """One border of an axis in the padded array. Axes are padded in turn, so it spans the earlier ones' borders."""
    before, after = widths[axis]
    border = slice(shape[axis] - after, None) if side else slice(before)
    return (slice(None),) * axis + (border,) + _interior(shape, widths)[axis + 1 :]


def margin_index(shape: tuple[int, ...], widths: Widths, axis: int, side: int, depths: Any) -> tuple[slice, ...]:
    """The entries just inside a border, to a depth given like `stat_length`."""
    interior = _interior(shape, widths)
    start, stop = interior[axis].start, interior[axis].stop
    depth = None if depths is None else np.broadcast_to(np.asarray(depths, object), (len(shape), 2))[axis, side]
    depth = stop - start if depth is None else min(round(depth), stop - start)
    if depth < 0:
        raise ValueError("index can't contain negative values")
    margin = slice(stop - depth, stop) if side else slice(start, start + depth)
    return (slice(None),) * axis + (margin,) + interior[axis + 1 :]


def _standing(values: Array, axis: int, rank: int) -> Array:
    return values.reshape((-1,) + (1,) * (rank - 1 - axis))


def ramp_weights(width: int, axis: int, rank: int, side: int) -> Array:
    """The share of the edge's value in each entry of a ramp."""
    rising = np.arange(width) / width
    return _standing(rising[::-1] if side else rising, axis, rank)


def odd_reflection(shape: tuple[int, ...], widths: Widths, axis: int, side: int, mode: Any) -> tuple[Array, ...]:
    """Each entry of the border is `sign * line[source] + first * line[0] + last * line[-1]`; returns those four."""
    length, (before, after) = shape[axis], widths[axis]
    border = slice(before + length, None) if side else slice(before)
    positions = np.arange(length)
    is_first, is_last = positions == 0, (positions == length - 1) & (positions > 0)
    sign, first, last = (
        _standing(np.pad(1.0 * probe, (before, after), mode, reflect_type="odd")[border], axis, len(shape))
        for probe in (~is_first & ~is_last, is_first, is_last)
    )
    return sign, np.pad(positions, (before, after), mode)[border], first, last


adjoint(pad_widths, border_index, margin_index, constant=True)
adjoint(ramp_weights, constant=True, dtype=np.float64)
adjoint(odd_reflection, constant=True, results=4, dtype=(np.float64, np.intp, np.float64, np.float64))


def value_for_side(values: Array, rank: int, axis: int, side: int) -> Array:
    return values if np.ndim(values) == 0 else np.broadcast_to(np.asarray(values), (rank, 2))[axis, side]


def statistic(margin: Array, mode: str, axis: int) -> Array:
    if mode == "maximum":
        return np.max(margin, axis, keepdims=True)
    if mode == "minimum":
        return np.min(margin, axis, keepdims=True)
    if mode == "mean":
        return np.mean(margin, axis, keepdims=True)
    return np.median(margin, axis, keepdims=True)


@adjoint(np.pad, composite=True, rank=lambda array: array)
def pad(
    array: Array,
    pad_width: Any,
    mode: Any = "constant",
    *,
    constant_values: Array = 0,
    end_values: Array = 0,
    stat_length: Any = None,
    reflect_type: str = "even",
) -> Array:
    array = np.asarray(array)
    widths = pad_widths(pad_width, array.ndim)
    if mode == "empty" or (mode == "constant" and isinstance(constant_values, int) and constant_values == 0):
        return add_borders(array, widths, "constant")
    if mode in ("edge", "wrap") or (mode in ("reflect", "symmetric") and reflect_type != "odd"):
        return add_borders(array, widths, mode)
    if mode not in ("constant", "linear_ramp", "reflect", "symmetric", "maximum", "minimum", "mean", "median"):
        raise NotImplementedError("only NumPy's own modes of padding are differentiated")
    if mode == "linear_ramp" and not np.issubdtype(array.dtype, np.inexact):
        raise NotImplementedError("a ramp around an array of integers is rounded")

    padded = add_borders(array, widths, "constant")
    for axis in range(array.ndim):
        for side in range(2):
            width = widths[axis][side]
            if width > 0:
                border = border_index(padded.shape, widths, axis, side)
                if mode == "constant":
                    padded[border] = value_for_side(constant_values, array.ndim, axis, side)
                elif mode == "linear_ramp":
                    edge = padded[margin_index(padded.shape, widths, axis, side, 1)]
                    end = value_for_side(end_values, array.ndim, axis, side)
                    padded[border] = end + (edge - end) * ramp_weights(width, axis, array.ndim, side)
                elif mode in ("reflect", "symmetric"):
                    line = padded[margin_index(padded.shape, widths, axis, side, None)]
                    sign, source, first, last = odd_reflection(array.shape, widths, axis, side, mode)
                    ends = first * along(line, slice(1), axis) + last * along(line, slice(-1, None), axis)
                    padded[border] = sign * along(line, source, axis) + ends
                else:
                    margin = padded[margin_index(padded.shape, widths, axis, side, stat_length)]
                    padded[border] = statistic(margin, mode, axis)
    return padded
