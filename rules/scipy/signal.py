"""Rules for scipy.signal: convolutions and linear filters."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import signal

from tangentish import d
from tangentish.extend import unbroadcast

from .. import adjoint
from ..annotations import Array, Axis
from . import signal_filters  # noqa: F401

Shape = tuple[int, ...]


def cropped_margins(one: Shape, other: Shape, result: Shape, axes: Axis = None) -> tuple[tuple[int, int], ...]:
    """How much of the full convolution was cut from each end of each axis. Every mode keeps the middle."""
    along = range(len(one)) if axes is None else np.atleast_1d(axes) % len(one)
    full = [m + n - 1 if axis in along else max(m, n) for axis, (m, n) in enumerate(zip(one, other, strict=True))]
    return tuple(((whole - kept) // 2, (whole - kept + 1) // 2) for whole, kept in zip(full, result, strict=True))


adjoint(cropped_margins, constant=True)


@adjoint(signal.convolve, multilinear=True, dtype="same", rank=lambda in1: in1)
def convolve(y: Array, in1: Array, in2: Array, mode: str = "full", method: str = "auto") -> None:
    full = d[y] if mode == "full" else np.pad(d[y], cropped_margins(in1.shape, in2.shape, y.shape))
    d[in1] = signal.correlate(full, in2, "valid", method)
    d[in2] = signal.correlate(full, in1, "valid", method)


@adjoint(signal.correlate, composite=True, dtype="same", rank=lambda in1: in1)
def correlate(in1: Array, in2: Array, mode: str = "full", method: str = "auto") -> Array:
    return signal.convolve(in1, np.conj(np.flip(in2)), mode, method)


def _by_transform(convolution: Callable[..., Array]) -> None:
    @adjoint(convolution, multilinear=True, rank=lambda in1: in1)
    def fftconvolve(y: Array, in1: Array, in2: Array, mode: str = "full", axes: Axis = None) -> None:
        full = d[y] if mode == "full" else np.pad(d[y], cropped_margins(in1.shape, in2.shape, y.shape, axes))
        d[in1] = unbroadcast(_correlate_within(convolution, full, in2, axes), in1.shape)
        d[in2] = unbroadcast(_correlate_within(convolution, full, in1, axes), in2.shape)


def _correlate_within(convolution: Callable[..., Array], full: Array, kernel: Array, axes: Axis) -> Array:
    return convolution(full, np.conj(np.flip(kernel, tuple(axes) if isinstance(axes, list) else axes)), "valid", axes)


_by_transform(signal.fftconvolve)
_by_transform(signal.oaconvolve)


def convolve_plane(in1: Array, in2: Array, mode: str) -> Array:
    return signal.convolve2d(in1, in2, mode)


@adjoint(convolve_plane, multilinear=True, dtype="same", rank=2)
def convolve_plane_rule(y: Array, in1: Array, in2: Array, mode: str) -> None:
    full = d[y] if mode == "full" else np.pad(d[y], cropped_margins(in1.shape, in2.shape, y.shape))
    d[in1] = convolve_plane(full, np.conj(in2[::-1, ::-1]), "valid")
    d[in2] = convolve_plane(full, np.conj(in1[::-1, ::-1]), "valid")


def border_widths(kernel: Shape, mode: str, is_correlation: bool) -> tuple[tuple[int, int], ...]:
    """The padding that turns this mode into "valid". Correlation centres an even kernel on the other side."""
    if mode not in ("full", "same"):
        raise ValueError("Acceptable mode flags are 'valid', 'same', or 'full'.")
    step = -1 if is_correlation else 1
    pairs = [[n - 1, n - 1] if mode == "full" else [n // 2, (n - 1) // 2][::step] for n in kernel]
    return tuple((before, after) for before, after in pairs)


adjoint(border_widths, constant=True)


def _with_border(image: Array, kernel: Array, mode: str, boundary: str, fillvalue: Array, flipped: bool) -> Array:
    if mode == "valid":
        return convolve_plane(image, kernel, "valid")
    widths = border_widths(kernel.shape, mode, flipped)
    image = image.astype(np.result_type(image.dtype, kernel.dtype), copy=False)
    if boundary in ("fill", "pad"):
        padded = np.pad(image, widths, constant_values=fillvalue)
    elif boundary in ("wrap", "circular"):
        padded = np.pad(image, widths, "wrap")
    elif boundary in ("symm", "symmetric"):
        padded = np.pad(image, widths, "symmetric")
    else:
        raise ValueError("Acceptable boundary flags are 'fill', 'circular' (or 'wrap'), and 'symmetric' (or 'symm').")
    return convolve_plane(padded, kernel, "valid")


@adjoint(signal.convolve2d, composite=True, rank=2)
def convolve2d(in1: Array, in2: Array, mode: str = "full", boundary: str = "fill", fillvalue: Array = 0) -> Array:
    return _with_border(np.asarray(in1), np.asarray(in2), mode, boundary, fillvalue, False)


@adjoint(signal.correlate2d, composite=True, rank=2)
def correlate2d(in1: Array, in2: Array, mode: str = "full", boundary: str = "fill", fillvalue: Array = 0) -> Array:
    if mode == "valid" and np.size(in1) < np.size(in2) and (np.iscomplexobj(in1) or np.iscomplexobj(in2)):
        raise NotImplementedError("SciPy conjugates the wrong input when it swaps them; pass the larger one first")
    return _with_border(np.asarray(in1), np.conj(np.flip(in2)), mode, boundary, fillvalue, True)


@adjoint(signal.detrend, linear=True, shape="data")
def detrend(
    y: Array, data: Array, axis: int = -1, type: Any = "linear", bp: Any = 0, overwrite_data: bool = False
) -> None:
    d[data] = signal.detrend(d[y], axis, type, bp)  # an orthogonal projection is its own transpose


@adjoint(signal.hilbert, composite=True, rank=lambda x: x)
def hilbert(x: Array, N: Any = None, axis: int = -1) -> Array:
    if np.iscomplexobj(x):
        raise ValueError("x must be real.")
    spectrum = np.moveaxis(np.fft.fft(x, N, axis), axis, -1)
    twice = 2 * np.arange(spectrum.shape[-1])
    gain = np.where(twice == 0, 1, 1 + np.sign(spectrum.shape[-1] - twice)).astype(spectrum.dtype)
    return np.moveaxis(np.fft.ifft(spectrum * gain), -1, axis)
