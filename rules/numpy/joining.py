"""Joining arrays, and inserting into them."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tangentish import d
from tangentish.extend import scatter_add

from .. import adjoint
from ..annotations import Array, Axis
from .along_axis import along


def unjoin(joined: Array, pieces: Sequence[Array], axis: Axis) -> Any:
    """The parts of a joined array."""
    parts = list(_parts(joined, pieces, axis))
    return np.stack(parts) if isinstance(pieces, np.ndarray) else parts


def _parts(joined: Array, pieces: Sequence[Array], axis: Axis) -> Iterator[Array]:
    """Split an adjoint among the joined pieces. A piece of lower rank was given new axes, and is one entry thick."""
    start = 0
    for piece in pieces:
        if axis is None:
            stop = start + np.size(piece)
            part = joined[start:stop].reshape(np.shape(piece))
        elif np.ndim(piece) == joined.ndim:
            stop = start + np.shape(piece)[axis]
            part = along(joined, slice(start, stop), axis)
        else:
            stop = start + 1
            part = along(joined, start, axis)
            if np.ndim(piece) < joined.ndim - 1:
                part = part.reshape(np.shape(piece))
        yield part
        start = stop


@adjoint(
    np.concatenate, np.concat, linear=True, dtype="same", rank=lambda arrays, axis: 1 if axis is None else arrays - 1
)
def concatenate(
    y: Array,
    arrays: Sequence[Array],
    /,
    axis: Axis = 0,
    out: Array = None,
    *,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> None:
    del casting
    d[arrays] = unjoin(d[y], arrays, axis)


@adjoint(np.stack, linear=True, dtype="same", rank=lambda arrays: arrays)
def stack(
    y: Array,
    arrays: Sequence[Array],
    axis: int = 0,
    out: Array = None,
    *,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> None:
    del casting
    if axis == 0:
        d[arrays] = d[y]
    elif axis == 1 or axis == 1 - y.ndim:
        d[arrays] = d[y].swapaxes(0, 1)
    else:
        d[arrays] = np.moveaxis(d[y], axis, 0)


@adjoint(np.hstack, linear=True, dtype="same", rank=lambda tup: max(tup - 1, 1))
def hstack(y: Array, tup: Sequence[Array], *, dtype: Any = None, casting: Any = "same_kind") -> None:
    del casting
    d[tup] = unjoin(d[y], tup, 0 if y.ndim == 1 else 1)


@adjoint(
    np.vstack,
    *([vars(np)["row_stack"]] if "row_stack" in vars(np) else []),
    linear=True,
    dtype="same",
    rank=lambda tup: max(tup - 1, 2),
)
def vstack(y: Array, tup: Sequence[Array], *, dtype: Any = None, casting: Any = "same_kind") -> None:
    del casting
    d[tup] = unjoin(d[y], tup, 0)


@adjoint(np.column_stack, linear=True, dtype="same", rank=lambda tup: max(tup - 1, 2))
def column_stack(y: Array, tup: Sequence[Array]) -> None:
    d[tup] = unjoin(d[y], tup, 1)


@adjoint(np.dstack, linear=True, dtype="same", rank=lambda tup: max(tup - 1, 3))
def dstack(y: Array, tup: Sequence[Array]) -> None:
    d[tup] = unjoin(d[y], tup, 2)


@adjoint(np.append, linear=True, dtype="same", rank=lambda arr, axis: 1 if axis is None else arr)
def append(y: Array, arr: Array, values: Array, axis: Axis = None) -> None:
    if axis is None:
        d[arr] = d[y][: arr.size] if arr.ndim == 1 else d[y][: arr.size].reshape(arr.shape)
        d[values] = d[y][-1] if values.ndim == 0 else d[y][arr.size :].reshape(values.shape)
    else:
        d[arr] = along(d[y], slice(arr.shape[axis]), axis)
        d[values] = along(d[y], slice(arr.shape[axis], None), axis)


def insertion_sources(shape: tuple[int, ...], obj: Any, values_shape: tuple[int, ...], axis: Axis) -> Array:
    """For each entry of `np.insert`'s result, its position among the entries of the array and then of the values."""
    size = math.prod(shape)
    values = size + np.arange(math.prod(values_shape)).reshape(values_shape)
    return np.insert(np.arange(size).reshape(shape), obj, values, axis)


adjoint(insertion_sources, constant=True, dtype=np.intp)


@adjoint(np.insert, composite=True)
def insert(arr: Array, obj: Any, values: Array, axis: Axis = None) -> Array:
    arr = np.asarray(arr)
    return inserted(arr, obj, np.asarray(values, arr.dtype), axis)


def inserted(arr: Array, obj: Any, values: Array, axis: Axis) -> Array:
    """`np.insert` of values that have the array's dtype."""
    return np.insert(arr, obj, values, axis)


@adjoint(inserted, linear=True, dtype="same", rank=lambda arr, axis: 1 if axis is None else arr)
def inserted_rule(y: Array, arr: Array, obj: Any, values: Array, axis: Axis) -> None:
    both = np.zeros(arr.size + values.size, y.dtype)
    scatter_add(both, insertion_sources(arr.shape, obj, values.shape, axis), d[y])
    d[arr] = both[: arr.size].reshape(arr.shape)
    d[values] = both[arr.size :].reshape(values.shape)


def with_rank(piece: Array, rank: int) -> Array:
    piece = np.asarray(piece)
    return piece if piece.ndim >= rank else piece[(None,) * (rank - piece.ndim)]


def block_row(row: Sequence[Array], rank: int) -> Array:
    return np.concatenate([with_rank(piece, rank) for piece in row], -1)


def block_matrix(rows: Sequence[Sequence[Array]], rank: int) -> Array:
    return np.concatenate([block_row(row, rank) for row in rows], -2)


@adjoint(np.block, composite=True)
def block(arrays: Any) -> Array:
    if not isinstance(arrays, list):
        return np.array(arrays)
    if not isinstance(arrays[0], list):
        return block_row(arrays, max([1] + [np.ndim(piece) for piece in arrays]))
    if not isinstance(arrays[0][0], list):
        return block_matrix(arrays, max([2] + [np.ndim(piece) for row in arrays for piece in row]))
    if isinstance(arrays[0][0][0], list):
        raise NotImplementedError("np.block is differentiated for lists nested at most three deep")
    rank = max([3] + [np.ndim(piece) for rows in arrays for row in rows for piece in row])
    return np.concatenate([block_matrix(rows, rank) for rows in arrays], -3)


def concatenator_settings(concatenator: Any, directive: str | None) -> tuple[int, int, int]:
    """For `np.r_` or `np.c_`: the axis to join along, the least rank, and where a short piece's own axes go."""
    if directive in ("r", "c") or concatenator.matrix or concatenator.concatenate is not np.concatenate:
        raise NotImplementedError("the result would be a matrix or a masked array, not a plain array")
    given = [] if directive is None else [int(word) for word in directive.split(",")]
    axis, rank, place = (given + [concatenator.axis, concatenator.ndmin, concatenator.trans1d][len(given) :])[:3]
    return axis, rank, place


def raising_index(ndim: int, rank: int, place: int) -> tuple[Any, ...]:
    """The subscript that gives a short piece its missing axes."""
    missing = rank - ndim
    if ndim == 0:
        return (None,) * rank
    before = place if place >= 0 else place + missing + 1
    if not 0 <= before <= missing:
        raise NotImplementedError("the directive places an array's axes outside the result")
    return (None,) * before + (slice(None),) * ndim + (None,) * (missing - before)


def joined_dtype(dtypes: tuple[Any, ...], are_weak: tuple[bool, ...]) -> Any:
    """The dtype of the joined array. Python scalars are weak, and do not widen it."""
    kinds = (dtype.type(0).item() if is_weak else dtype for dtype, is_weak in zip(dtypes, are_weak, strict=True))
    return np.result_type(*kinds)


def is_uniform(dtypes: tuple[Any, ...]) -> bool:
    return len(set(dtypes)) == 1


adjoint(is_uniform, constant=True, dtype=bool)
adjoint(concatenator_settings, constant=True, results=3, dtype=(int, int, int))
adjoint(raising_index, joined_dtype, constant=True)


def slice_values(item: Any) -> Array:
    start = 0 if item.start is None else item.start
    step = 1 if item.step is None else item.step
    if np.iscomplexobj(step):
        return np.linspace(start, item.stop, int(abs(step)))
    return np.arange(start, item.stop, step)


def concatenator_piece(item: Any, rank: int, place: int) -> Array:
    piece = slice_values(item) if isinstance(item, slice) else np.asarray(item)
    return piece if piece.ndim >= rank else piece[raising_index(piece.ndim, rank, place)]


@adjoint(type(np.r_).__getitem__, composite=True)
def concatenator(self: Any, key: Any) -> Array:
    items = key if isinstance(key, tuple) else (key,)
    directive = items[0] if isinstance(items[0], str) else None
    axis, rank, place = concatenator_settings(self, directive)
    items = items if directive is None else items[1:]
    pieces = [concatenator_piece(item, rank, place) for item in items]
    dtypes = tuple([piece.dtype for piece in pieces])
    if is_uniform(dtypes):
        return np.concatenate(pieces, axis)
    are_weak = tuple([isinstance(item, int | float | complex) and not isinstance(item, np.generic) for item in items])
    return np.concatenate(pieces, axis, dtype=joined_dtype(dtypes, are_weak), casting="unsafe")


def is_open(grid: Any) -> bool:
    return bool(grid.sparse)


adjoint(is_open, constant=True, dtype=bool)


@adjoint(type(np.mgrid).__getitem__, composite=True)
def grid(self: Any, key: Any) -> Any:
    """`np.mgrid` and `np.ogrid`."""
    if not isinstance(key, tuple):
        return slice_values(key)
    lines = [slice_values(item) for item in key]
    zero = sum([np.sum(line[:0]) for line in lines])  # in their common dtype
    grids = np.meshgrid(*[line + zero for line in lines], sparse=is_open(self), indexing="ij")
    return grids if is_open(self) else np.stack(grids)
