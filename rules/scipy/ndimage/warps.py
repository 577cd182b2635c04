"""The warps of scipy.ndimage. Each finds where its output's pixels are in its input, and resamples that there.

The coordinates are computed in SciPy's order of operations: rounding decides whether a pixel on the edge is inside.
"""

from typing import Any

import numpy as np
from scipy import ndimage, special

from ... import adjoint
from ...annotations import Array
from .filters import ROUNDED, Shape, converted, delivered
from .resampling import prefiltered, resampled


def pixels_of(shape: Any) -> Array:
    return np.indices(tuple(shape), np.float64).reshape(len(shape), -1)


adjoint(pixels_of, constant=True, dtype=np.float64, rank=2)


def _result(values: Array, image: Array, output: Any) -> Array:
    """In the dtype of the image, unless `output` gives another."""
    if output is None and image.dtype.kind not in "fc":
        raise NotImplementedError(ROUNDED)
    return delivered(converted(values.astype(image.dtype, copy=False) if output is None else values, output), output)


@adjoint(ndimage.spline_filter1d, composite=True, shape="input")
def spline_filter1d(
    input: Array, order: int = 3, axis: int = -1, output: Any = np.float64, mode: str = "mirror"
) -> Array:
    image = np.asarray(input)
    return _result(prefiltered(image, order, axis, mode, False), image, output)


@adjoint(ndimage.spline_filter, composite=True, shape="input")
def spline_filter(input: Array, order: int = 3, output: Any = np.float64, mode: str = "mirror") -> Array:
    if order < 2:
        raise RuntimeError("spline order not supported")
    image = np.asarray(input)
    values = image.astype(np.result_type(image, np.float64))
    for axis in range(image.ndim):
        values = prefiltered(values, order, axis, mode, False)
    return _result(values, image, output)


@adjoint(ndimage.map_coordinates, composite=True)
def map_coordinates(
    input: Array,
    coordinates: Array,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: Array = 0.0,
    prefilter: bool = True,
) -> Array:
    image, places = np.asarray(input), np.asarray(coordinates, np.float64)
    if places.ndim < 2 or len(places) != image.ndim:
        raise RuntimeError("invalid shape for coordinate array")
    values = resampled(image, places.reshape(len(places), -1), order, mode, cval, prefilter)
    return _result(values.reshape(places.shape[1:]), image, output)


@adjoint(ndimage.shift, composite=True, shape="input")
def shift(
    input: Array,
    shift: Array,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: Array = 0.0,
    prefilter: bool = True,
) -> Array:
    image = np.asarray(input)
    places = pixels_of(image.shape) - np.broadcast_to(np.asarray(shift, np.float64), (image.ndim,))[:, None]
    return _result(resampled(image, places, order, mode, cval, prefilter).reshape(image.shape), image, output)


@adjoint(ndimage.zoom, composite=True, rank=lambda input: input)
def zoom(
    input: Array,
    zoom: Array,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: Array = 0.0,
    prefilter: bool = True,
    *,
    grid_mode: bool = False,
) -> Array:
    """The factor only chooses the shape of the output, and so has slope 0."""
    image = np.asarray(input)
    shape = zoomed_shape(image.shape, zoom)
    values = resampled(image, zoomed_pixels(image.shape, shape, grid_mode), order, mode, cval, prefilter)
    return _result(values.reshape(shape), image, output)


def zoomed_shape(shape: Shape, zoom: Array) -> Shape:
    return tuple(np.rint(np.multiply(shape, zoom)).astype(int).tolist())


def zoomed_pixels(before: Shape, after: Shape, grid_mode: bool) -> Array:
    """Either the outer edges of the images match, or the centres of their outermost pixels."""
    if grid_mode:
        return (pixels_of(after) + 0.5) * np.divide(before, after)[:, None] - 0.5
    return pixels_of(after) * np.divide(np.subtract(before, 1), np.maximum(np.subtract(after, 1), 1))[:, None]


adjoint(zoomed_shape, constant=True)
adjoint(zoomed_pixels, constant=True, dtype=np.float64, rank=2)


def _transformed(pixels: Array, matrix: Array, offset: Array) -> Array:
    places = offset[:, None] + matrix[:, :1] * pixels[0]
    for axis in range(1, len(pixels)):
        places = places + matrix[:, axis, None] * pixels[axis]
    return places


@adjoint(ndimage.affine_transform, composite=True)
def affine_transform(
    input: Array,
    matrix: Array,
    offset: Array = 0.0,
    output_shape: Any = None,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: Array = 0.0,
    prefilter: bool = True,
) -> Array:
    image, matrix = np.asarray(input), np.asarray(matrix, np.float64)
    shape = (output if isinstance(output, np.ndarray) else image).shape if output_shape is None else output_shape
    rank, pixels = image.ndim, pixels_of(shape)
    offsets = np.broadcast_to(np.asarray(offset, np.float64), (rank,))
    if matrix.ndim == 1:
        places = (pixels + (offsets / matrix)[:, None]) * matrix[:, None]
    elif matrix.shape[1] == rank + 1:  # homogeneous coordinates
        if len(matrix) > rank + 1 or np.any(matrix[rank:] != (np.arange(rank + 1) == rank)):
            raise ValueError("The last row of a homogeneous matrix must be 0, ..., 0, 1")
        places = _transformed(pixels, matrix[:rank], matrix[:rank, rank])
    elif len(matrix) == rank and matrix.shape[1] == len(pixels):
        places = _transformed(pixels, matrix, offsets)
    else:
        raise RuntimeError("affine matrix has wrong number of rows or columns")
    return _result(resampled(image, places, order, mode, cval, prefilter).reshape(shape), image, output)


@adjoint(ndimage.rotate, composite=True, rank=lambda input: input)
def rotate(
    input: Array,
    angle: Array,
    axes: Any = (1, 0),
    reshape: bool = True,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: Array = 0.0,
    prefilter: bool = True,
) -> Array:
    image = np.asarray(input)
    plane = plane_of(axes, image.ndim)
    stack = np.moveaxis(image, plane, (0, 1))
    cosine, sine = special.cosdg(angle), special.sindg(angle)
    matrix, before = np.array([[cosine, sine], [-sine, cosine]], np.float64), np.array(stack.shape[:2])
    after = (np.abs(matrix) @ before + 0.5).astype(np.intp) if reshape else before
    places = _transformed(pixels_of(after), matrix, (before - 1) / 2 - matrix @ ((after - 1) / 2))
    values = resampled(stack, places, order, mode, cval, prefilter).reshape((after[0], after[1]) + stack.shape[2:])
    return _result(np.moveaxis(values, (0, 1), plane), image, output)


def plane_of(axes: Any, rank: int) -> tuple[int, int]:
    first, second = sorted(np.lib.array_utils.normalize_axis_tuple(tuple(axes), rank))
    return first, second


adjoint(plane_of, constant=True, results=2, dtype=(int, int))
