"""Writing entries by position or by mask. Where a position repeats, the last write counts."""

from typing import Any

import numpy as np

from .. import adjoint
from ..annotations import Array, Axis
from .gather import bounded, flat_positions


def unravelled(positions: Array, shape: tuple[int, ...]) -> tuple[Array, ...]:
    """The index for flat positions, which may count from the end."""
    size = np.prod(shape, dtype=int)
    if np.count_nonzero((positions < -size) | (positions >= size)):
        raise IndexError(f"index out of bounds for size {size}")
    return np.unravel_index(positions % size, shape)


def index_along(shape: tuple[int, ...], indices: Array, axis: int) -> tuple[Array, ...]:
    """The index that `put_along_axis` writes through."""
    if indices.ndim != len(shape):
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    if indices.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    index = list(np.indices(shape, sparse=True))
    index[axis] = indices.copy()
    return tuple(index)


adjoint(unravelled, index_along, constant=True)


def _store_flat(a: Array, positions: Array, values: Array) -> None:
    if a.ndim == 0:
        a[None][positions] = values
    elif a.ndim == 1:
        a[positions] = values
    else:
        a[unravelled(positions, a.shape)] = values


@adjoint(np.put, composite=True, writes="a")
def put(a: Array, ind: Array, v: Array, mode: str = "raise") -> None:
    positions = np.ravel(bounded(ind, a.size, mode))
    if np.size(v):
        _store_flat(a, positions, np.take(v, np.arange(positions.size), mode="wrap"))


@adjoint(np.ndarray.put, composite=True, writes="a")
def put_method(a: Array, /, indices: Array, values: Array, mode: Any = "raise") -> None:
    np.put(a, indices, values, mode)


@adjoint(np.flatiter.__setitem__, composite=True, writes="flat")
def write_flat(flat: Any, key: Any, value: Array, /) -> None:
    np.put(flat.base, flat_positions(flat.base.size, key), value)


@adjoint(np.put_along_axis, composite=True, writes="arr")
def put_along_axis(arr: Array, indices: Array, values: Array, axis: Axis) -> None:
    if axis is not None:
        arr[index_along(arr.shape, indices, axis)] = values
    elif arr.flags.c_contiguous:
        _store_flat(arr, indices, values)
    else:  # NumPy writes into a temporary copy, or fails, according to its version
        raise NotImplementedError("with axis=None the array must be contiguous")


def _masked_positions(a: Array, mask: Array) -> Array:
    if np.size(mask) != a.size:
        raise ValueError("mask and data must be the same size")
    return np.flatnonzero(mask)


@adjoint(np.place, composite=True, writes="arr")
def place(arr: Array, mask: Array, vals: Array) -> None:
    positions = _masked_positions(arr, mask)
    if positions.size and not np.size(vals):
        raise ValueError("Cannot insert from an empty array!")
    np.put(arr, positions, vals)


@adjoint(np.putmask, composite=True, writes="a")
def putmask(a: Array, /, mask: Array, values: Array) -> None:
    positions = _masked_positions(a, mask)
    if np.size(values):
        _store_flat(a, positions, np.take(values, positions, mode="wrap"))


def check_casting(source: Array, target: Any, casting: Any) -> None:
    """Raise what `copyto` would."""
    np.copyto(np.empty(0, target), source if np.isscalar(source) else np.empty(0, np.asarray(source).dtype), casting)


adjoint(check_casting, constant=True, effects=True)


@adjoint(np.copyto, composite=True, writes="dst")
def copyto(dst: Array, src: Array, casting: Any = "same_kind", where: Array = True) -> None:
    check_casting(src, dst.dtype, casting)
    dst[...] = src if where is True else np.where(where, src, dst)
