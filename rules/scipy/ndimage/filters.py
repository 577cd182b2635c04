"""The linear filters, each as padding and then a sliding sum."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from tangentish import d

from ... import adjoint
from ...annotations import Array, Axis

Shape = tuple[int, ...]

ROUNDED = "its result would be rounded to integers; pass output=float"


def sliding_sum(image: Array, kernel: Array) -> Array:
    """The kernel's weighted sum at each place where it fits into the image."""
    windows = sliding_window_view(image, kernel.shape)
    within: Any = list(range(kernel.ndim, windows.ndim))
    return np.einsum(windows, [...] + within, kernel, within)


@adjoint(sliding_sum, multilinear=True, dtype="same", rank=lambda image: image)
def sliding_sum_rule(y: Array, image: Array, kernel: Array) -> None:
    d[image] = sliding_sum(np.pad(d[y], overhangs(kernel.shape)), np.conj(np.flip(kernel)))
    d[kernel] = sliding_sum(np.conj(image), d[y])


def overhangs(kernel: Shape) -> tuple[tuple[int, int], ...]:
    return tuple((length - 1, length - 1) for length in kernel)


def margins(kernel: Shape, origin: Any, is_flipped: bool) -> tuple[tuple[int, int], ...]:
    """How far the kernel reaches before and after the entry that it is centred on."""
    shifts = np.broadcast_to(origin, len(kernel)).tolist()
    pairs = [(length // 2 + shift, (length - 1) // 2 - shift) for length, shift in zip(kernel, shifts, strict=True)]
    return tuple((after, before) if is_flipped else (before, after) for before, after in pairs)


def only_along(value: int, axis: int, rank: int, otherwise: int) -> Shape:
    values = [otherwise] * rank
    values[axis] = value
    return tuple(values)


def option_at(option: Any, place: int, count: int) -> Any:
    """An option is given once for all axes, or for each."""
    return np.broadcast_to(np.array(option, object), count)[place]


def filtered_axes(axes: Axis, rank: int) -> Array:
    return np.arange(rank) if axes is None else np.atleast_1d(axes)


for _helper in (overhangs, margins, only_along, option_at):
    adjoint(_helper, constant=True)
adjoint(filtered_axes, constant=True, dtype=np.int64, rank=1)


def _extended(image: Array, widths: Any, mode: str, cval: Array) -> Array:
    if mode in ("reflect", "grid-mirror"):
        padded = np.pad(image, widths, "symmetric")
    elif mode == "mirror":
        padded = np.pad(image, widths, "reflect")
    elif mode == "nearest":
        padded = np.pad(image, widths, "edge")
    elif mode in ("wrap", "grid-wrap"):
        padded = np.pad(image, widths, "wrap")
    elif mode in ("constant", "grid-constant"):
        padded = np.pad(image, widths, constant_values=cval)
    else:
        raise RuntimeError("boundary mode not supported")
    return padded


def converted(input: Array, output: Any) -> Array:
    """The input in the dtype of the result. `output` is that dtype, an array to be filled, or None."""
    if output is None:
        return np.asarray(input)
    dtype = output.dtype if isinstance(output, np.ndarray) else np.result_type(output)
    if np.iscomplexobj(input) and dtype.kind != "c":
        if isinstance(output, np.ndarray):
            raise RuntimeError("output must have complex dtype")
        dtype = np.result_type(dtype, np.complex64)
    if dtype.kind not in "fc":
        raise NotImplementedError(ROUNDED)
    return np.asarray(input, dtype)


def delivered(result: Array, output: Any) -> Array:
    if not isinstance(output, np.ndarray):
        return result
    if output.shape != result.shape:
        raise RuntimeError("output shape not correct")
    output[...] = result
    return output


def _filtered(image: Array, kernel: Array, mode: str, cval: Array, origin: Any, is_flipped: bool) -> Array:
    if image.dtype.kind not in "fc":
        raise NotImplementedError(ROUNDED)
    if np.iscomplexobj(kernel) and not np.iscomplexobj(image):
        raise NotImplementedError("the input must be complex if the weights are")
    padded = _extended(image, margins(kernel.shape, origin, is_flipped), mode, cval)
    return sliding_sum(padded, np.flip(kernel) if is_flipped else np.conj(kernel)).astype(image.dtype, copy=False)


def _whole_filter(operation: Any, is_flipped: bool) -> None:
    @adjoint(operation, composite=True, shape="input")
    def whole(
        input: Array, weights: Array, output: Any = None, mode: str = "reflect", cval: Array = 0.0, origin: Any = 0
    ) -> Array:
        image = _filtered(converted(input, output), np.asarray(weights), mode, cval, origin, is_flipped)
        return delivered(image, output)


def _line_filter(operation: Any, is_flipped: bool) -> None:
    @adjoint(operation, composite=True, shape="input")
    def line(
        input: Array,
        weights: Array,
        axis: int = -1,
        output: Any = None,
        mode: str = "reflect",
        cval: Array = 0.0,
        origin: int = 0,
    ) -> Array:
        image = converted(input, output)
        kernel = np.reshape(weights, only_along(len(weights), axis, image.ndim, 1))
        image = _filtered(image, kernel, mode, cval, only_along(origin, axis, image.ndim, 0), is_flipped)
        return delivered(image, output)


_whole_filter(ndimage.correlate, False)
_whole_filter(ndimage.convolve, True)
_line_filter(ndimage.correlate1d, False)
_line_filter(ndimage.convolve1d, True)


@adjoint(ndimage.gaussian_filter1d, composite=True, shape="input")
def gaussian_filter1d(
    input: Array,
    sigma: Array,
    axis: int = -1,
    order: int = 0,
    output: Any = None,
    mode: str = "reflect",
    cval: Array = 0.0,
    truncate: float = 4.0,
    *,
    radius: Any = None,
) -> Array:
    sigma = np.float64(sigma)
    reach = int(truncate * sigma + 0.5 if radius is None else radius)
    x = np.arange(-reach, reach + 1)
    bell = np.exp(-0.5 * (x / sigma) ** 2)
    weights, previous = bell / np.sum(bell), np.zeros(len(x))
    for n in range(int(order)):  # the recurrence of the Hermite polynomials
        weights, previous = -(x * weights + n * previous) / sigma**2, weights
    return ndimage.convolve1d(input, weights, axis, output, mode, cval)


@adjoint(ndimage.gaussian_filter, composite=True, shape="input")
def gaussian_filter(
    input: Array,
    sigma: Array,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: Array = 0.0,
    truncate: float = 4.0,
    *,
    radius: Any = None,
    axes: Axis = None,
) -> Array:
    image, along = np.array(converted(input, output)), filtered_axes(axes, np.ndim(input))
    count = len(along)
    sigmas = np.broadcast_to(sigma, (count,))
    for k in range(count):
        if sigmas[k] > 1e-15:
            own_order, own_mode, reach = (option_at(each, k, count) for each in (order, mode, radius))
            image = ndimage.gaussian_filter1d(
                image, sigmas[k], along[k], own_order, None, own_mode, cval, truncate, radius=reach
            )
    return delivered(image, output)


@adjoint(ndimage.uniform_filter1d, composite=True, shape="input")
def uniform_filter1d(
    input: Array,
    size: int,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: Array = 0.0,
    origin: int = 0,
) -> Array:
    if size < 1:
        raise RuntimeError("incorrect filter size")
    return ndimage.correlate1d(input, np.ones(int(size)) / int(size), axis, output, mode, cval, origin)


@adjoint(ndimage.uniform_filter, composite=True, shape="input")
def uniform_filter(
    input: Array,
    size: Any = 3,
    output: Any = None,
    mode: Any = "reflect",
    cval: Array = 0.0,
    origin: Any = 0,
    *,
    axes: Axis = None,
) -> Array:
    image, along = np.array(converted(input, output)), filtered_axes(axes, np.ndim(input))
    for k in range(len(along)):
        length, own_mode, shift = (option_at(each, k, len(along)) for each in (size, mode, origin))
        if length > 1:
            image = ndimage.uniform_filter1d(image, length, along[k], None, own_mode, cval, shift)
    return delivered(image, output)


@adjoint(ndimage.laplace, composite=True, shape="input")
def laplace(input: Array, output: Any = None, mode: Any = "reflect", cval: Array = 0.0, *, axes: Axis = None) -> Array:
    if isinstance(output, np.ndarray) and np.shares_memory(input, output):
        raise NotImplementedError("it reads its input again after it has written its output over it")
    image, along = converted(input, output), filtered_axes(axes, np.ndim(input))
    if axes is not None and len(along) == 0:
        return delivered(np.array(image), output)
    total = np.zeros_like(image)
    for k in range(len(along)):
        total += ndimage.correlate1d(image, [1.0, -2.0, 1.0], along[k], None, option_at(mode, k, len(along)), cval)
    return delivered(total, output)


def _edge_filter(operation: Any, smoothing: Sequence[float]) -> None:
    @adjoint(operation, composite=True, shape="input")
    def edges(input: Array, axis: int = -1, output: Any = None, mode: Any = "reflect", cval: Array = 0.0) -> Array:
        image, rank = converted(input, output), np.ndim(input)
        image = ndimage.correlate1d(image, [-1.0, 0.0, 1.0], axis, None, option_at(mode, axis, rank), cval)
        for other in range(rank):
            if other != axis % rank:
                image = ndimage.correlate1d(image, smoothing, other, None, option_at(mode, other, rank), cval)
        return delivered(image, output)


_edge_filter(ndimage.sobel, (1.0, 2.0, 1.0))
_edge_filter(ndimage.prewitt, (1.0, 1.0, 1.0))
