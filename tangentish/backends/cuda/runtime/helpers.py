"""Device versions of the runtime's broadcasting and subscript helpers. Only a mask or a device integer synchronises."""

import operator
from typing import Any

import numpy as np

from ....objects.arrays import ARRAY, DeviceArray
from ....runtime.broadcasting import Shape
from ....runtime.shadows import shadow_like as shadow_in
from ....runtime.transfers import to_host
from .uploads import cupy

# Broadcasting


def unbroadcast(adjoint: Any, shape: Shape) -> Any:
    if adjoint.shape == shape:
        return adjoint
    extra = adjoint.ndim - len(shape)
    axes = [k for k, length in enumerate(adjoint.shape) if length != 1 and (k < extra or shape[k - extra] == 1)]
    return adjoint.sum(axis=tuple(axes)).reshape(shape) if axes else adjoint.reshape(shape)


def expand(adjoint: Any, shape: Shape) -> Any:
    if isinstance(adjoint, DeviceArray) and np.shape(adjoint) == shape:
        return adjoint
    return cupy().full(shape, adjoint)


def cast_like(adjoint: Any, dtype: Any) -> Any:
    return (adjoint if np.dtype(dtype).kind == "c" else adjoint.real).astype(dtype, copy=adjoint.dtype != dtype)


def shadow_like(value: Any) -> Any:
    return shadow_in(value, library=cupy())


# Subscripts


class _Distinct(tuple[Any, ...]):
    """An index that is known to repeat nothing."""


def _parts(index: Any) -> tuple[Any, ...]:
    return index if isinstance(index, tuple) else (index,)


def _is_mask(part: Any) -> bool:
    return isinstance(part, ARRAY) and part.dtype.kind == "b"


def _may_repeat(index: Any) -> bool:
    arrays = (part for part in _parts(index) if isinstance(part, ARRAY) and not isinstance(index, _Distinct))
    return any(part.size > 1 and not _is_mask(part) for part in arrays)


def _is_integer(part: Any) -> bool:
    return isinstance(part, DeviceArray) and not np.ndim(part) and not _is_mask(part)


def is_basic_index(index: Any) -> bool:
    """Whether the index has no arrays. CuPy treats an integer on the GPU as an index array."""
    parts = (part for part in _parts(index) if part is not ...)
    return all(isinstance(part, int | np.integer | slice | None) and not isinstance(part, bool) for part in parts)


def load(array: Any, index: Any) -> Any:
    """`array[index]`. An element is a copy and a row is a view, as in NumPy; CuPy may have it the other way round."""
    found, parts = array[index], _parts(index)
    if not found.ndim:
        return found if any(part is ... for part in parts) else found.copy()
    if any(map(_is_integer, parts)) and all(_is_integer(part) or is_basic_index(part) for part in parts):
        return array[to_host(index)]
    return found


def store(array: Any, index: Any, values: Any) -> None:
    """`array[index] = values`, also where the two overlap or an index is repeated."""
    cp = cupy()
    if not np.ndim(values):
        if _is_mask(index) and index.shape == array.shape[: index.ndim]:  # CuPy would wait to count the entries
            cp.copyto(array, values, "unsafe", index.reshape(index.shape + (1,) * (array.ndim - index.ndim)))
            return
    elif _may_repeat(index):
        order, last = _writers(array.shape, index)
        values = cp.broadcast_to(unbroadcast(values, np.shape(values)[-order.ndim :]), order.shape).ravel()[last]
    elif cp.may_share_memory(array, values):
        values = cp.copy(values)
    array[index] = values


def add_in_place(target: Any, index: Any, values: Any) -> None:
    if is_basic_index(index):
        target[index] += values
    else:
        store(target, index, target[index] + values)


def subtract_in_place(target: Any, index: Any, values: Any) -> None:
    add_in_place(target, index, -values)


def scatter_add(target: Any, index: Any, values: Any) -> None:
    cp = cupy()
    if not _may_repeat(index):
        target[index] += values
    elif target.dtype.kind == "c":  # there is no atomic sum of complex numbers
        cp.add.at(target.real, index, values.real)
        cp.add.at(target.imag, index, values.imag)
    else:
        cp.add.at(target, index, values)


def _writers(shape: Shape, index: Any) -> tuple[Any, Any]:
    """Number the stored values in order. Returns those numbers, and for each the last one stored at the same entry."""
    cp = cupy()
    writer = cp.empty(shape, np.int64)  # only the indexed entries are ever touched
    writer[index] = -1
    written = writer[index]
    order = cp.arange(written.size).reshape(written.shape)
    cp.maximum.at(writer, index, order)
    return order, writer[index]


def last_writes(shape: Shape, index: Any) -> Any:
    return operator.eq(*_writers(shape, index)) if _may_repeat(index) else True


def true_positions(shape: Shape, index: Any) -> Any:
    """The index with each mask replaced by the positions of its true entries. Finding them waits for the GPU."""
    parts, resolved, axis = _parts(index), list[Any](), 0
    spans = [0 if each is None or each is ... else np.ndim(each) if _is_mask(each) else 1 for each in parts]
    for part, span in zip(parts, spans, strict=True):
        is_mask = _is_mask(part) and span
        if is_mask and part.shape != shape[axis : axis + span]:
            raise IndexError(f"a boolean index of shape {part.shape} does not match an array of shape {shape}")
        resolved += part.nonzero() if is_mask else [part]
        axis += len(shape) - sum(spans) if part is ... else span
    if not any(map(_is_mask, parts)):
        return index
    return (_Distinct if all(_is_mask(part) or is_basic_index(part) for part in parts) else tuple)(resolved)


def with_positions(array: Any, index: Any, *values: Any) -> tuple[Any, ...]:
    """The operands of a subscript, with masks resolved. Filling a mask with one value needs no positions."""
    is_fill = values and not isinstance(values[0], list | tuple) and not np.ndim(values[0]) and _is_mask(index)
    return (array, index if is_fill else true_positions(array.shape, index), *values)
