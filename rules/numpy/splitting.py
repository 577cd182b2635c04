"""Splitting arrays, and removing entries from them."""

from typing import Any

import numpy as np

from tangentish import d
from tangentish.extend import address

from .. import adjoint
from ..annotations import Array, Axis
from .along_axis import along, index_along


def cut_at(ary: Array, indices: Any, axis: int) -> list[Array]:
    bounds = [0] + list(indices) + [ary.shape[axis]]
    return [along(ary, slice(bounds[k], bounds[k + 1]), axis) for k in range(len(indices) + 1)]


@adjoint(np.split, composite=True, view="sometimes")
def split(ary: Array, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    ary = np.asarray(ary)
    if np.ndim(indices_or_sections) > 0:
        return cut_at(ary, indices_or_sections, axis)
    count = int(indices_or_sections)
    if count < 0 or ary.shape[axis] % count:
        raise ValueError("array split does not result in an equal division")
    width = ary.shape[axis] // count
    return [along(ary, slice(k * width, (k + 1) * width), axis) for k in range(count)]


@adjoint(np.array_split, composite=True, view="sometimes")
def array_split(ary: Array, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    ary = np.asarray(ary)
    if np.ndim(indices_or_sections) > 0:
        return cut_at(ary, indices_or_sections, axis)
    count = int(indices_or_sections)
    if count <= 0:
        raise ValueError("number sections must be larger than 0.")
    width, longer = ary.shape[axis] // count, ary.shape[axis] % count
    return cut_at(ary, [k * width + min(k, longer) for k in range(1, count)], axis)


@adjoint(np.hsplit, composite=True, view="sometimes")
def hsplit(ary: Array, indices_or_sections: Any) -> list[Array]:
    return np.split(ary, indices_or_sections, 1 if np.ndim(ary) > 1 else 0)


@adjoint(np.vsplit, composite=True, view="sometimes")
def vsplit(ary: Array, indices_or_sections: Any) -> list[Array]:
    if np.ndim(ary) < 2:
        raise ValueError("vsplit only works on arrays of 2 or more dimensions")
    return np.split(ary, indices_or_sections, 0)


@adjoint(np.dsplit, composite=True, view="sometimes")
def dsplit(ary: Array, indices_or_sections: Any) -> list[Array]:
    if np.ndim(ary) < 3:
        raise ValueError("dsplit only works on arrays of 3 or more dimensions")
    return np.split(ary, indices_or_sections, 2)


if hasattr(np, "unstack"):

    @adjoint(np.unstack, composite=True, view="sometimes")
    def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
        return tuple([along(x, k, axis) for k in range(x.shape[axis])])


def remaining_positions(length: int, obj: Any) -> Array:
    return np.delete(np.arange(length), obj)


adjoint(remaining_positions, constant=True, dtype=np.intp, rank=1)


@adjoint(np.delete, linear=True, discards=True, dtype="same", rank=lambda arr, axis: 1 if axis is None else arr)
def delete(y: Array, arr: Array, obj: Any, axis: Axis = None) -> None:
    if axis is None:
        line = np.zeros(arr.size, y.dtype)
        line[remaining_positions(arr.size, obj)] = d[y]
        d[arr] = line.reshape(arr.shape)
    else:
        spread = np.zeros(arr.shape, y.dtype)
        spread[index_along(remaining_positions(arr.shape[axis], obj), axis)] = d[y]
        d[arr] = spread


def untrimmed_index(filt: Array, trim: Any, axis: Axis) -> Any:
    """What `np.trim_zeros` keeps: a slice of a vector, or a tuple of slices."""
    is_nonzero = np.asarray(filt) != 0
    options = {} if axis is None else {"axis": axis}
    kept = np.trim_zeros(is_nonzero, trim, **options)
    offset = address(kept) - address(is_nonzero)
    starts = [0] * kept.ndim
    for each in sorted(range(kept.ndim), key=lambda each: -kept.strides[each]):
        if kept.size and is_nonzero.shape[each] > 1:
            starts[each], offset = divmod(offset, kept.strides[each])
    index = tuple(slice(start, start + length) for start, length in zip(starts, kept.shape, strict=True))
    return index[0] if kept.ndim == 1 else index


adjoint(untrimmed_index, constant=True)


@adjoint(np.trim_zeros, composite=True, view="sometimes")
def trim_zeros(filt: Array, trim: str = "fb", axis: Axis = None) -> Array:
    index = untrimmed_index(filt, trim, axis)
    # Spelt out, so that the part of a list is known to be a list.
    return filt[int(index.start) : int(index.stop)] if isinstance(filt, list | tuple) else filt[index]
