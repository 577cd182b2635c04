"""Sums, means and extremes."""

import math
from typing import Any

import numpy as np

from tangentish import d
from tangentish.extend import keep_axes

from .. import adjoint, kinks, tangent
from ..annotations import Array, Axis


def reduced_count(shape: tuple[int, ...], axis: Axis) -> int:
    """How many entries go into each entry of a reduction's result."""
    if axis is None:
        return shape[0] if len(shape) == 1 else math.prod(shape)
    if isinstance(axis, tuple):
        return math.prod([shape[each] for each in axis])
    return int(shape[axis])


@adjoint(np.sum, np.ndarray.sum, reduction=True, linear=True, dtype="same")
def total(
    y: Array,
    a: Array,
    axis: Axis = None,
    dtype: Any = None,
    out: Array = None,
    keepdims: bool = False,
    initial: Array = 0.0,
    where: Array = True,
) -> None:
    d[a] = d[y] if where is True else np.where(where, d[y], 0.0)
    d[initial] = np.sum(d[y])


@adjoint(np.mean, np.ndarray.mean, reduction=True, linear=True, dtype="float")
def mean(
    y: Array,
    a: Array,
    axis: Axis = None,
    dtype: Any = None,
    out: Array = None,
    keepdims: bool = False,
    *,
    where: Array = True,
) -> None:
    if where is True:
        d[a] = d[y] / reduced_count(a.shape, axis)
    else:
        d[a] = np.where(where, d[y] / np.sum(np.broadcast_to(where, a.shape), axis=axis, keepdims=True), 0.0)


_MAXIMA, _MINIMA = (np.max, np.amax, np.ndarray.max, np.nanmax), (np.min, np.amin, np.ndarray.min, np.nanmin)


@adjoint(*_MAXIMA, reduction=True, discards=True, dtype="same", kink=kinks.largest)
@adjoint(*_MINIMA, reduction=True, discards=True, dtype="same", kink=kinks.smallest)
def extreme(
    y: Array,
    a: Array,
    axis: Axis = None,
    out: Array = None,
    keepdims: bool = False,
    initial: Array = None,
    where: Array = True,
) -> None:
    attains = a == y if where is True else (a == y) & where
    ties = np.sum(attains, axis=axis, dtype=y.dtype, keepdims=True)
    at_initial = False if initial is None else y == np.asarray(initial, y.dtype)
    share = d[y] / (ties if initial is None else ties + at_initial)
    d[a] = np.where(attains, share, 0.0)
    d[initial] = np.sum(np.where(at_initial, share, 0.0))


@tangent(*_MAXIMA, *_MINIMA)
def extreme_tangent(
    y: Array,
    a: Array,
    axis: Axis = None,
    out: Array = None,
    keepdims: bool = False,
    initial: Array = None,
    where: Array = True,
) -> None:
    attains = a == keep_axes(y, axis, keepdims) if where is True else (a == keep_axes(y, axis, keepdims)) & where
    ties = np.sum(attains, axis=axis, dtype=y.dtype, keepdims=keepdims)
    if initial is not None:
        ties = ties + (y == np.asarray(initial, y.dtype))
    d[y] = np.sum(np.where(attains, d[a], 0.0), axis=axis, keepdims=keepdims) / np.maximum(ties, 1)
