"""Tiling, repeating and rolling."""

from typing import Any

import numpy as np

from tangentish import d
from tangentish.extend import scatter_add

from .. import adjoint
from ..annotations import Array, Axis
from .along_axis import flat_or_same_rank, index_along
from .joining import with_rank


def opposite_shifts(shift: Any) -> Any:
    return (-np.asarray(shift, np.intp)).tolist()


adjoint(opposite_shifts, constant=True)


@adjoint(np.roll, linear=True, dtype="same", shape="a")
def roll(y: Array, a: Array, shift: Any, axis: Axis = None) -> None:
    d[a] = np.roll(d[y], -shift if isinstance(shift, int) else opposite_shifts(shift), axis)


def tiles_shape(shape: tuple[int, ...], reps: Any) -> tuple[int, ...]:
    """The shape of a tiled array with each axis split in two: which tile, and where in it."""
    counts = tuple(reps) if np.ndim(reps) else (reps,)
    rank = max(len(shape), len(counts))
    pairs = zip((1,) * (rank - len(counts)) + counts, (1,) * (rank - len(shape)) + shape, strict=True)
    return tuple(int(length) for pair in pairs for length in pair)


adjoint(tiles_shape, constant=True)


@adjoint(np.tile, composite=True, dtype="same")
def tile(A: Array, reps: Any) -> Array:
    return tiled(with_rank(A, len(reps) if isinstance(reps, tuple | list) or np.ndim(reps) else 1), reps)


def tiled(a: Array, reps: Any) -> Array:
    """`np.tile` of an array that has an axis for each count."""
    return np.tile(a, reps)


@adjoint(tiled, linear=True, dtype="same", rank=lambda a: a)
def tiled_rule(y: Array, a: Array, reps: Any) -> None:
    if a.ndim == 1 and isinstance(reps, int):
        d[a] = d[y].reshape(reps, a.size).sum(0)
    else:
        d[a] = d[y].reshape(tiles_shape(a.shape, reps)).sum(tuple(range(0, 2 * y.ndim, 2))).reshape(a.shape)


def repeated_positions(length: int, repeats: Any) -> Array:
    return np.repeat(np.arange(length), repeats)


adjoint(repeated_positions, constant=True, dtype=np.intp, rank=1)


def sum_repeats(repeated: Array, length: int, repeats: Any, axis: int) -> Array:
    before, after = repeated.shape[:axis], repeated.shape[axis + 1 :]
    if isinstance(repeats, int | np.integer):
        return repeated.reshape(before + (length, repeats) + after).sum(axis + 1)
    total = np.zeros(before + (length,) + after, repeated.dtype)
    scatter_add(total, index_along(repeated_positions(length, repeats), axis), repeated)
    return total


@adjoint(np.repeat, np.ndarray.repeat, linear=True, dtype="same", rank=flat_or_same_rank)
def repeat(y: Array, a: Array, repeats: Any, axis: Axis = None) -> None:
    if a.ndim == 0:
        d[a] = d[y].sum()
    elif axis is None and a.ndim > 1:
        d[a] = sum_repeats(d[y], a.size, repeats, 0).reshape(a.shape)
    else:
        place = 0 if axis is None else axis % a.ndim
        d[a] = sum_repeats(d[y], a.shape[place], repeats, place)


@adjoint(np.resize, linear=True, discards=True, dtype="same")
def resize(y: Array, a: Array, new_shape: Any) -> None:
    laps = -(-y.size // max(a.size, 1))
    line = np.concatenate([d[y].reshape(-1), np.zeros(laps * max(a.size, 1) - y.size, y.dtype)])
    d[a] = line[: laps * a.size].reshape(laps, a.size).sum(0).reshape(a.shape)
