"""Arrays made from values: fills, ranges and grids."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tangentish import d
from tangentish.extend import is_inexact, unbroadcast

from .. import adjoint
from ..annotations import Array
from .precision import as_floats


@adjoint(np.full, linear=True, dtype="same", shape="shape")
def full(y: Array, shape: Any, fill_value: Array, dtype: Any = None, order: Any = "C", *, device: Any = None) -> None:
    del order, device
    d[fill_value] = unbroadcast(d[y], fill_value.shape)


@adjoint(np.full_like, composite=True)
def full_like(
    a: Array,
    fill_value: Array,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Array:
    del device
    result = np.empty_like(a, dtype, order, subok, shape)
    result[...] = fill_value
    return result


@adjoint(np.ndarray.fill, composite=True, writes="a")
def fill(a: Array, value: Array) -> None:
    a[...] = value


@adjoint(np.arange, composite=True, rank=1)
def arange(
    start: Array = None, stop: Array = None, step: Array = None, dtype: Any = None, *, device: Any = None
) -> Array:
    del device
    if start is None or stop is None:
        return evenly_stepped(0, stop if start is None else start, 1 if step is None else step, dtype)
    return evenly_stepped(start, stop, 1 if step is None else step, dtype)


def evenly_stepped(start: Array, stop: Array, step: Array, dtype: Any) -> Array:
    return np.arange(start, stop, step, dtype=dtype)


@adjoint(evenly_stepped, dtype="same", rank=1)
def evenly_stepped_rule(y: Array, start: Array, stop: Array, step: Array, dtype: Any) -> None:
    d[start] = np.sum(d[y])
    d[stop] = None  # it decides only the length
    d[step] = d[y] @ np.arange(y.size)


@adjoint(np.linspace, composite=True)
def linspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    del device
    points = evenly_spaced(start, stop, num, endpoint, dtype, axis)
    if not retstep:
        return points
    intervals = num - 1 if endpoint else num
    span = np.subtract(stop if is_inexact(start) or is_inexact(stop) else as_floats(stop), start)
    return points, span / intervals if intervals > 0 else np.nan


def evenly_spaced(start: Array, stop: Array, num: int, endpoint: bool, dtype: Any, axis: int) -> Array:
    return np.linspace(start, stop, num, endpoint, dtype=dtype, axis=axis)


@adjoint(evenly_spaced, linear=True, dtype="float", rank=lambda start, stop: max(start, stop) + 1)
def evenly_spaced_rule(y: Array, start: Array, stop: Array, num: int, endpoint: bool, dtype: Any, axis: int) -> None:
    fractions = np.linspace(0.0, 1.0, num, endpoint)
    along = d[y] if y.ndim == 1 else np.moveaxis(d[y], axis, -1)
    d[start] = unbroadcast(along @ (1.0 - fractions), start.shape)
    d[stop] = unbroadcast(along @ fractions, stop.shape)


@adjoint(np.logspace, composite=True)
def logspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    base: Array = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Array:
    if np.ndim(base) > 0:
        ndim = max(np.ndim(start), np.ndim(stop), np.ndim(base))
        start, stop = np.array(start, ndmin=ndim), np.array(stop, ndmin=ndim)
        base = np.expand_dims(np.array(base, ndmin=ndim), axis)
    points = np.power(base, np.linspace(start, stop, num, endpoint, axis=axis))
    return points if dtype is None else points.astype(dtype)


@adjoint(np.geomspace, rank=lambda start, stop: max(start, stop) + 1)
def geomspace(
    y: Array, start: Array, stop: Array, num: int = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> None:
    # Each point is start ** (1 - fraction) * stop ** fraction.
    fractions = np.linspace(0.0, 1.0, num, endpoint)
    is_cast = (np.iscomplexobj(start) or np.iscomplexobj(stop)) and dtype is not None  # y may be just real parts
    points = np.geomspace(start, stop, num, endpoint, axis=axis) if is_cast else y
    along = np.moveaxis(d[y] * np.conj(points), axis, -1)
    d[start] = unbroadcast(along @ (1.0 - fractions), start.shape) / np.conj(start)
    d[stop] = unbroadcast(along @ fractions, stop.shape) / np.conj(stop)


@adjoint(np.meshgrid, composite=True, view="overlapping")
def meshgrid(*xi: Array, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    count = len(xi)
    axes = [1 - k if k < 2 and count > 1 and indexing == "xy" else k for k in range(count)]
    grids = [np.reshape(xi[k], (1,) * axes[k] + (-1,) + (1,) * (count - 1 - axes[k])) for k in range(count)]
    if not sparse:
        shape = tuple([grids[axis].size for axis in axes])
        grids = [np.broadcast_to(grid, shape) for grid in grids]
    return tuple([grid.copy() for grid in grids] if copy else grids)


@adjoint(np.indices, composite=True)
def indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    """`np.indices`. The result is always constant; the composition only gives it a known rank."""
    grids = np.meshgrid(*[np.arange(length, dtype=dtype) for length in dimensions], sparse=sparse, indexing="ij")
    return grids if sparse else np.array(grids, dtype)


@adjoint(np.fromiter, composite=True, effects=True)
def fromiter(iter: Iterable[Array], dtype: Any, count: int = -1) -> Array:
    items = list(iter) if count < 0 else [item for _, item in zip(range(count), iter, strict=False)]
    if len(items) < count:
        raise ValueError("iterator too short")
    return np.array(items, np.dtype(dtype).base)


@adjoint(np.fromfunction, composite=True, effects=True, view="sometimes")
def fromfunction(function: Callable[..., Any], shape: Any, *, dtype: Any = float, **kwargs: Any) -> Any:
    return function(*np.indices(shape, dtype), **kwargs)


@adjoint(np.ndarray.item, composite=True)
def item(a: Array, *args: Any) -> Any:
    index = args[0] if len(args) == 1 and isinstance(args[0], tuple) else args
    if len(index) == 0:
        return _python_number(a if a.ndim == 0 else a.reshape(()))
    return _python_number(a[index] if len(index) == a.ndim else a.reshape(-1)[index])


@adjoint(np.ndarray.tolist, composite=True)
def tolist(a: Array) -> Any:
    if a.ndim == 0:
        return _python_number(a)
    return [_python_number(entry) for entry in a] if a.ndim == 1 else [row.tolist() for row in a]


def _python_number(value: Array) -> Any:
    if not is_inexact(value):
        return bool(value) if isinstance(value[()], np.bool_) else int(value)
    return complex(value) if np.iscomplexobj(value) else float(value)
