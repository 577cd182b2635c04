"""Reading entries by position or by condition."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tangentish import d
from tangentish.extend import scatter_add

from .. import adjoint
from ..annotations import Array, Axis


def add_at_flat(target: Array, positions: Array, values: Array) -> None:
    """`target.flat[positions] += values`, with every repeat of a position counted."""
    if target.ndim == 1 or target.flags.c_contiguous:
        np.add.at(target.reshape(-1), positions.reshape(-1), values.reshape(-1))
    elif positions.size:
        np.add.at(target, _unravelled(positions.reshape(-1), target.shape), values.reshape(-1))


def _unravelled(positions: Array, shape: tuple[int, ...]) -> tuple[Array, ...]:
    """`np.unravel_index`, without the check that would wait for a GPU."""
    return tuple([positions // math.prod(shape[axis + 1 :]) % length for axis, length in enumerate(shape)])


@adjoint(add_at_flat, linear=True, writes="target")
def add_at_flat_rule(y: None, target: Array, positions: Array, values: Array) -> None:
    d[values] = np.take(d[target], positions)


def bounded(indices: Array, length: int, mode: str) -> Array:
    """The positions that `take`, `put` and `choose` use."""
    positions = np.asarray(indices, np.intp)
    if mode == "raise":
        return positions
    if mode == "wrap":
        return positions % length
    if mode == "clip":
        return np.minimum(np.maximum(positions, 0), length - 1)
    raise NotImplementedError("its rule handles only the modes 'raise', 'wrap' and 'clip'")


@adjoint(
    np.take,
    np.ndarray.take,
    linear=True,
    discards=True,
    dtype="same",
    rank=lambda a, indices, axis: indices if axis is None else indices + max(a - 1, 0),
)
def take(y: Array, a: Array, indices: Array, axis: Axis = None, out: Array = None, mode: str = "raise") -> None:
    if axis is None or a.ndim <= 1:
        add_at_flat(d[a], bounded(indices, a.size, mode), d[y])
    elif axis == 0:
        scatter_add(d[a], bounded(indices, a.shape[0], mode), d[y])
    else:
        scatter_add(d[a], (slice(None),) * (axis % a.ndim) + (bounded(indices, a.shape[axis], mode),), d[y])


def positions_along(shape: tuple[int, ...], indices: Array, axis: Axis) -> Array:
    """The flat positions that `take_along_axis` reads."""
    positions = indices.astype(np.intp)
    if axis is None or len(shape) == 1:
        return positions
    axis, stride = normalize_axis_index(axis, len(shape)), 1
    starts: Array = 0
    for each in reversed(range(len(shape))):
        if each == axis:
            positions %= shape[axis] or 1
            positions *= stride
        else:
            starts = starts + stride * np.arange(shape[each]).reshape((-1,) + (1,) * (len(shape) - 1 - each))
        stride *= shape[each]
    return starts + positions


adjoint(positions_along, constant=True, dtype=np.intp)


@adjoint(np.take_along_axis, linear=True, discards=True, dtype="same", rank=lambda indices: indices)
def take_along_axis(y: Array, arr: Array, indices: Array, axis: Axis = -1) -> None:
    add_at_flat(d[arr], positions_along(arr.shape, indices, axis), d[y])


@adjoint(np.compress, composite=True)
def compress(condition: Array, a: Array, axis: Axis = None, out: Array = None) -> Array:
    if np.ndim(condition) != 1:
        raise ValueError("condition must be a 1-d array")
    return np.take(a, np.flatnonzero(condition), axis)


@adjoint(np.ndarray.compress, composite=True)
def compress_method(a: Array, /, condition: Array, axis: Axis = None, out: Array = None) -> Array:
    return np.compress(condition, a, axis)


@adjoint(np.extract, composite=True, rank=1)
def extract(condition: Array, arr: Array) -> Array:
    return np.take(arr, np.flatnonzero(condition))


@adjoint(np.choose, np.ndarray.choose, composite=True)
def choose(a: Array, choices: Any, out: Array = None, mode: str = "raise") -> Array:
    picks = bounded(a, len(choices), mode)
    if np.count_nonzero((picks < 0) | (picks >= len(choices))):
        raise ValueError("invalid entry in choice array")
    chosen = choices[0]
    for position in range(1, max(len(choices), 2)):
        chosen = np.where(picks == position, choices[position % len(choices)], chosen)
    return chosen[()]


# The iterator has no derivative of its own: each read or write goes to the array that is its `base`.
adjoint(np.ndarray.flat, constant=True, view="sometimes", dtype=np.flatiter)


def flat_positions(size: int, key: Any) -> Array:
    """The positions that `a.flat[key]` stands for."""
    if isinstance(key, slice):
        return np.arange(*key.indices(size))
    if isinstance(key, int | np.integer) and not isinstance(key, bool):
        return np.intp(range(size)[key])
    return np.arange(size).flat[key]


adjoint(flat_positions, constant=True, dtype=np.intp)


@adjoint(np.flatiter.__getitem__, composite=True)
def read_flat(flat: Any, key: Any, /) -> Array:
    return np.take(flat.base, flat_positions(flat.base.size, key))


@adjoint(np.flatiter.copy, composite=True, rank=1)
def copy_flat(flat: Any, /) -> Array:
    return np.ravel(flat.base).copy()


@adjoint(np.ndenumerate, composite=True, view="sometimes")
def ndenumerate(arr: Array) -> Iterator[tuple[tuple[int, ...], Array]]:
    arr = np.asarray(arr)
    for index in np.ndindex(arr.shape):
        yield index, arr[index]


@adjoint(np.ix_, composite=True, view="sometimes")
def open_mesh(*args: Array) -> tuple[Array, ...]:
    """`np.ix_`, which is usually given indices but also passes floats through."""
    mesh = []
    for axis in range(len(args)):
        line = np.asarray(args[axis])
        if line.ndim != 1:
            raise ValueError("Cross index must be 1 dimensional")
        line = np.flatnonzero(line) if line.dtype == np.bool_ else line
        mesh.append(line.reshape((1,) * axis + (line.size,) + (1,) * (len(args) - axis - 1)))
    return tuple(mesh)
