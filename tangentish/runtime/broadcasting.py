"""Bring an adjoint to the shape and dtype of the value that it belongs to."""

import math
from typing import Any

import numpy as np

Shape = tuple[int, ...]

# From this size, BLAS sums over outer or short axes several times faster than `np.sum`.
_WORTH_BLAS = 2048


def unbroadcast(adjoint: Any, shape: Shape) -> Any:
    """Sum over the axes along which an operand of this shape was broadcast."""
    found = getattr(adjoint, "shape", ())
    if found == shape:
        return adjoint
    extra = len(found) - len(shape)
    if extra < 0:  # an assignment drops leading axes of length one
        return np.reshape(unbroadcast(adjoint, shape[-extra:]), shape)
    if not shape:
        return adjoint.sum()
    axes = [axis for axis, length in enumerate(found) if length != 1 and (axis < extra or shape[axis - extra] == 1)]
    if axes and adjoint.size >= _WORTH_BLAS and adjoint.flags.c_contiguous and adjoint.dtype.char in "fd":
        count = math.prod([found[axis] for axis in axes])
        if axes[-1] == len(axes) - 1:
            return (np.ones(count, adjoint.dtype) @ adjoint.reshape(count, -1)).reshape(shape)
        if axes[0] == len(found) - len(axes):
            return (adjoint.reshape(-1, count) @ np.ones(count, adjoint.dtype)).reshape(shape)
    return adjoint.sum(axis=tuple(axes)).reshape(shape)


def expand(adjoint: Any, shape: Shape) -> Any:
    """Broadcast an adjoint to its full shape. An adjoint that is constant along an axis stays small until this call."""
    if getattr(adjoint, "shape", ()) == shape:
        return adjoint
    return np.full(shape, adjoint)


def keep_axes(reduced: Any, axis: Any, keepdims: bool) -> Any:
    """The result of a reduction as `keepdims=True` would have given it, so that it broadcasts against the input."""
    if axis is None or keepdims:
        return reduced
    return np.expand_dims(reduced, axis)


def broadcast_shape(one: Shape, other: Shape) -> Shape:
    return one if one == other else np.broadcast_shapes(one, other)


def cast_like(adjoint: Any, dtype: Any) -> Any:
    """Convert an adjoint to a value's dtype, dropping the imaginary part if that is real."""
    if hasattr(adjoint, "dtype") and adjoint.dtype == dtype:
        return adjoint
    return np.array(adjoint if np.dtype(dtype).kind == "c" else np.real(adjoint), dtype)[()]


def adjoint_dtype(value: Any) -> Any:
    """The value's dtype, or float64 if the value is an integer or None in this call."""
    dtype = value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype
    return dtype if dtype.kind in "fc" else np.dtype(np.float64)
