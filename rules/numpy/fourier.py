"""Discrete Fourier transforms.

The adjoint of a transform is its inverse with the scaling moved to the other direction.
"""

from typing import Any

import numpy as np

from tangentish import d

from .. import adjoint
from ..annotations import Array, Axis
from .along_axis import along


def opposite_norm(norm: Any) -> Any:
    if norm == "ortho":
        return "ortho"
    return "backward" if norm == "forward" else "forward"


def _ignores_out(transform: Any) -> bool:
    """Some versions of NumPy take `out` for a few transforms, and leave it alone."""
    out = transform(np.ones((2, 2)))
    return transform(np.ones((2, 2)), out=out) is not out


def crop_or_extend(a: Array, shape: tuple[int, ...]) -> Array:
    """Bring an array to a shape as a transform does: by cutting the end off each axis, or adding zeros there."""
    if a.shape == shape:
        return a
    common = tuple([slice(length) for length in map(min, a.shape, shape)])
    if a[common].shape == shape:
        return a[common]
    result = np.zeros_like(a, shape=shape)
    result[common] = a[common]
    return result


@adjoint(crop_or_extend, linear=True, view="sometimes", shape="shape")
def crop_or_extend_rule(y: Array, a: Array, shape: tuple[int, ...]) -> None:
    d[a] = crop_or_extend(d[y], a.shape)


def scale_mirrored(spectrum: Array, factor: float, n: int, axis: int) -> Array:
    """Scale those frequencies of a real signal of length `n` that also stand for their mirror images."""
    result = spectrum.copy()
    mirrored = along(result, slice(1, (n + 1) // 2), axis)
    mirrored *= factor
    return result


@adjoint(scale_mirrored, linear=True, dtype="same", shape="spectrum")
def scale_mirrored_rule(y: Array, spectrum: Array, factor: float, n: int, axis: int) -> None:
    d[spectrum] = scale_mirrored(d[y], factor, n, axis)


@adjoint(np.fft.fft, linear=True, dtype="complex", rank=lambda a: a)
def fft(y: Array, a: Array, n: Any = None, axis: int = -1, norm: Any = None, out: Array = None) -> None:
    signal = np.fft.ifft(d[y], axis=axis, norm=opposite_norm(norm))
    d[a] = signal if n is None else crop_or_extend(signal, a.shape)


@adjoint(np.fft.ifft, linear=True, dtype="complex", rank=lambda a: a)
def ifft(y: Array, a: Array, n: Any = None, axis: int = -1, norm: Any = None, out: Array = None) -> None:
    spectrum = np.fft.fft(d[y], axis=axis, norm=opposite_norm(norm))
    d[a] = spectrum if n is None else crop_or_extend(spectrum, a.shape)


@adjoint(np.fft.rfft, linear=True, dtype="complex", rank=lambda a: a)
def rfft(y: Array, a: Array, n: Any = None, axis: int = -1, norm: Any = None, out: Array = None) -> None:
    length = a.shape[axis] if n is None else n
    signal = np.fft.irfft(scale_mirrored(d[y], 0.5, length, axis), length, axis, opposite_norm(norm))
    d[a] = signal if n is None else crop_or_extend(signal, a.shape)


@adjoint(np.fft.irfft, linear=True, dtype="real", rank=lambda a: a)
def irfft(y: Array, a: Array, n: Any = None, axis: int = -1, norm: Any = None, out: Array = None) -> None:
    spectrum = scale_mirrored(np.fft.rfft(d[y], axis=axis, norm=opposite_norm(norm)), 2.0, y.shape[axis], axis)
    d[a] = spectrum if n is None else crop_or_extend(spectrum, a.shape)


@adjoint(np.fft.hfft, composite=True, ignores_out=_ignores_out(np.fft.hfft), dtype="real", rank=lambda a: a)
def hfft(a: Array, n: Any = None, axis: int = -1, norm: Any = None, out: Array = None) -> Array:
    return np.fft.irfft(np.conj(a), n, axis, opposite_norm(norm))


@adjoint(np.fft.ihfft, composite=True, dtype="complex", rank=lambda a: a)
def ihfft(a: Array, n: Any = None, axis: int = -1, norm: Any = None, out: Array = None) -> Array:
    return np.conj(np.fft.rfft(a, n, axis, opposite_norm(norm)))


def transformed_axes(rank: int, s: Any, axes: Axis) -> tuple[int, ...]:
    if axes is None:
        return tuple(range(0 if s is None else rank - len(s), rank))
    distinct = tuple(dict.fromkeys(int(axis) % rank for axis in axes))
    if len(distinct) < len(axes):
        raise NotImplementedError("a transform that takes an axis twice is not differentiated")
    return distinct


def signal_lengths(shape: tuple[int, ...], s: Any, axes: tuple[int, ...]) -> tuple[int, ...]:
    given = [None] * len(axes) if s is None else s
    return tuple(shape[axis] if n in (None, -1) else int(n) for n, axis in zip(given, axes, strict=True))


adjoint(transformed_axes, signal_lengths, constant=True)


def fftn_adjoint(spectrum: Array, shape: tuple[int, ...], s: Any, axes: Axis, norm: Any) -> Array:
    if s is None:
        return np.fft.ifftn(spectrum, axes=axes, norm=opposite_norm(norm))
    over = transformed_axes(spectrum.ndim, s, axes)
    return crop_or_extend(np.fft.ifftn(spectrum, axes=over, norm=opposite_norm(norm)), shape)


def ifftn_adjoint(signal: Array, shape: tuple[int, ...], s: Any, axes: Axis, norm: Any) -> Array:
    if s is None:
        return np.fft.fftn(signal, axes=axes, norm=opposite_norm(norm))
    over = transformed_axes(signal.ndim, s, axes)
    return crop_or_extend(np.fft.fftn(signal, axes=over, norm=opposite_norm(norm)), shape)


def rfftn_adjoint(spectrum: Array, shape: tuple[int, ...], s: Any, axes: Axis, norm: Any) -> Array:
    over = transformed_axes(spectrum.ndim, s, axes)
    lengths = signal_lengths(shape, s, over)
    halved = scale_mirrored(spectrum, 0.5, int(lengths[-1]), int(over[-1]))
    signal = np.fft.irfftn(halved, lengths, over, opposite_norm(norm))
    return signal if s is None else crop_or_extend(signal, shape)


def irfftn_adjoint(signal: Array, shape: tuple[int, ...], s: Any, axes: Axis, norm: Any) -> Array:
    over = transformed_axes(signal.ndim, s, axes)
    spectrum = np.fft.rfftn(signal, axes=over, norm=opposite_norm(norm))
    spectrum = scale_mirrored(spectrum, 2.0, signal.shape[int(over[-1])], int(over[-1]))
    return spectrum if s is None else crop_or_extend(spectrum, shape)


@adjoint(np.fft.fftn, linear=True, dtype="complex", rank=lambda a: a)
def fftn(y: Array, a: Array, s: Any = None, axes: Axis = None, norm: Any = None, out: Array = None) -> None:
    d[a] = fftn_adjoint(d[y], a.shape, s, axes, norm)


@adjoint(np.fft.fft2, linear=True, dtype="complex", rank=lambda a: a)
def fft2(y: Array, a: Array, s: Any = None, axes: Axis = (-2, -1), norm: Any = None, out: Array = None) -> None:
    d[a] = fftn_adjoint(d[y], a.shape, s, axes, norm)


@adjoint(np.fft.ifftn, linear=True, dtype="complex", rank=lambda a: a)
def ifftn(y: Array, a: Array, s: Any = None, axes: Axis = None, norm: Any = None, out: Array = None) -> None:
    d[a] = ifftn_adjoint(d[y], a.shape, s, axes, norm)


@adjoint(np.fft.ifft2, linear=True, ignores_out=_ignores_out(np.fft.ifft2), dtype="complex", rank=lambda a: a)
def ifft2(y: Array, a: Array, s: Any = None, axes: Axis = (-2, -1), norm: Any = None, out: Array = None) -> None:
    d[a] = ifftn_adjoint(d[y], a.shape, s, axes, norm)


@adjoint(np.fft.rfftn, linear=True, dtype="complex", rank=lambda a: a)
def rfftn(y: Array, a: Array, s: Any = None, axes: Axis = None, norm: Any = None, out: Array = None) -> None:
    d[a] = rfftn_adjoint(d[y], a.shape, s, axes, norm)


@adjoint(np.fft.rfft2, linear=True, dtype="complex", rank=lambda a: a)
def rfft2(y: Array, a: Array, s: Any = None, axes: Axis = (-2, -1), norm: Any = None, out: Array = None) -> None:
    d[a] = rfftn_adjoint(d[y], a.shape, s, axes, norm)


@adjoint(np.fft.irfftn, linear=True, dtype="real", rank=lambda a: a)
def irfftn(y: Array, a: Array, s: Any = None, axes: Axis = None, norm: Any = None, out: Array = None) -> None:
    d[a] = irfftn_adjoint(d[y], a.shape, s, axes, norm)


@adjoint(np.fft.irfft2, linear=True, ignores_out=_ignores_out(np.fft.irfft2), dtype="real", rank=lambda a: a)
def irfft2(y: Array, a: Array, s: Any = None, axes: Axis = (-2, -1), norm: Any = None, out: Array = None) -> None:
    d[a] = irfftn_adjoint(d[y], a.shape, s, axes, norm)


@adjoint(np.fft.fftshift, linear=True, dtype="same", shape="x")
def fftshift(y: Array, x: Array, axes: Axis = None) -> None:
    d[x] = np.fft.ifftshift(d[y], axes)


@adjoint(np.fft.ifftshift, linear=True, dtype="same", shape="x")
def ifftshift(y: Array, x: Array, axes: Axis = None) -> None:
    d[x] = np.fft.fftshift(d[y], axes)


def unit_frequencies(n: int, is_real: bool) -> Array:
    return np.fft.rfftfreq(n) if is_real else np.fft.fftfreq(n)


adjoint(unit_frequencies, constant=True, dtype=np.float64, rank=1)


@adjoint(np.fft.fftfreq, composite=True)
def fftfreq(n: int, d: Array = 1.0, device: Any = None) -> Array:
    return unit_frequencies(n, False) / d


@adjoint(np.fft.rfftfreq, composite=True)
def rfftfreq(n: int, d: Array = 1.0, device: Any = None) -> Array:
    return unit_frequencies(n, True) / d
