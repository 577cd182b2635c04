"""Rules for scipy.fft. The Fourier transforms are NumPy's; `workers` is only a hint."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import fft

from tangentish import d

from .. import adjoint
from ..annotations import Array, Axis

Transform = Callable[..., Array]

# The transpose of a cosine or sine transform is, but for its end points, that of this type.
TRANSPOSED_TYPE = (None, 1, 3, 2, 4)


def lengths_and_axes(shape: tuple[int, ...], s: Any, axes: Axis) -> tuple[Any, tuple[int, ...]]:
    """`s` and `axes` in the one form that NumPy takes as SciPy does."""
    lengths = None if s is None else np.atleast_1d(s).tolist()
    chosen = range(-len(shape if lengths is None else lengths), 0) if axes is None else np.atleast_1d(axes).tolist()
    if len({axis % len(shape) for axis in chosen}) != len(chosen):
        raise ValueError("all axes must be unique")
    if lengths is None:
        return None, tuple(chosen)
    return tuple(shape[axis] if n == -1 else n for n, axis in zip(lengths, chosen, strict=True)), tuple(chosen)


def real_lengths(shape: tuple[int, ...], lengths: Any, axes: tuple[int, ...]) -> Any:
    """The `s` of a transform to real values. SciPy takes a lone frequency for a signal of length 1, and NumPy of 0."""
    return tuple(shape[axis] for axis in axes) if lengths is None and shape[axes[-1]] == 1 else lengths


def opposite_norm(norm: str | None) -> Any:
    return {None: "forward", "backward": "forward", "forward": "backward", "ortho": "ortho"}[norm]


def end_weights(like: Array, axis: int, ends: tuple[int, ...], weight: float) -> Array:
    """Ones along an axis, except at the given ends."""
    weights = np.ones_like(like, like.real.dtype, shape=like.shape[axis])
    weights[list(ends)] = weight
    return weights.reshape((-1,) + (1,) * (like.ndim - 1 - axis % like.ndim))


adjoint(lengths_and_axes, real_lengths, opposite_norm, constant=True)
adjoint(end_weights, constant=True, dtype="real")


def _along_one_axis(transform: Transform, numpy_transform: Transform) -> None:
    @adjoint(transform, composite=True, rank=lambda x: x)
    def fourier(
        x: Array, n: Any = None, axis: int = -1, norm: Any = None, overwrite_x: bool = False, workers: Any = None
    ) -> Array:
        del workers
        return numpy_transform(x, n, axis, norm)


def _along_many_axes(over_two: Transform, over_all: Transform, numpy_transform: Transform, to_real: bool) -> None:
    @adjoint(over_all, composite=True, rank=lambda x: x)
    def fourier_n(
        x: Array, s: Any = None, axes: Axis = None, norm: Any = None, overwrite_x: bool = False, workers: Any = None
    ) -> Array:
        del workers
        lengths, chosen = lengths_and_axes(np.shape(x), s, axes)
        return numpy_transform(x, real_lengths(np.shape(x), lengths, chosen) if to_real else lengths, chosen, norm)

    @adjoint(over_two, composite=True, rank=lambda x: x)
    def fourier_2(
        x: Array, s: Any = None, axes: Axis = (-2, -1), norm: Any = None, overwrite_x: bool = False, workers: Any = None
    ) -> Array:
        return fourier_n(x, s, axes, norm, workers=workers)


def _hfftn(x: Array, s: Any, axes: Axis, norm: Any) -> Array:
    return np.fft.irfftn(np.conj(x), s, axes, opposite_norm(norm))


def _ihfftn(x: Array, s: Any, axes: Axis, norm: Any) -> Array:
    return np.conj(np.fft.rfftn(x, s, axes, opposite_norm(norm)))


for _name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
    _along_one_axis(getattr(fft, _name), getattr(np.fft, _name))
for _name in ("fft", "ifft", "rfft", "irfft"):
    _along_many_axes(
        getattr(fft, f"{_name}2"), getattr(fft, f"{_name}n"), getattr(np.fft, f"{_name}n"), _name == "irfft"
    )
_along_many_axes(fft.hfft2, fft.hfftn, _hfftn, True)
_along_many_axes(fft.ihfft2, fft.ihfftn, _ihfftn, False)


@adjoint(fft.fftshift, composite=True, dtype="same", shape="x")
def fftshift(x: Array, axes: Axis = None) -> Array:
    return np.fft.fftshift(x, axes)


@adjoint(fft.ifftshift, composite=True, dtype="same", shape="x")
def ifftshift(x: Array, axes: Axis = None) -> Array:
    return np.fft.ifftshift(x, axes)


def _resized(array: Array, length: int, axis: int) -> Array:
    """Cut or padded with zeros."""
    moved = np.moveaxis(array, axis, 0)[:length]
    zeros = np.zeros_like(moved, shape=(length - len(moved), *moved.shape[1:]))
    return np.moveaxis(np.concatenate([moved, zeros]), 0, axis)


def _trigonometric(transform: Transform, over_all: Transform, ends: tuple[tuple[int, ...], ...]) -> None:
    """Register a cosine or sine transform. Unless it is orthogonal, the input entries `ends[type]` count half."""

    @adjoint(transform, linear=True, rank=lambda x: x)
    def real_transform(
        y: Array,
        x: Array,
        type: Any = 2,
        n: Any = None,
        axis: int = -1,
        norm: Any = None,
        overwrite_x: bool = False,
        workers: Any = None,
        orthogonalize: Any = None,
    ) -> None:
        if np.iscomplexobj(x) and orthogonalize is not None and orthogonalize != (norm == "ortho"):
            raise NotImplementedError("some versions of SciPy ignore orthogonalize for complex input")
        other: Any = TRANSPOSED_TYPE[type]
        if norm == "ortho" if orthogonalize is None else orthogonalize:
            back = transform(d[y], other, None, axis, norm, workers=workers, orthogonalize=True)
        else:
            doubled = d[y] * end_weights(d[y], axis, ends[other], 2.0)
            back = transform(doubled, other, None, axis, norm, workers=workers, orthogonalize=False)
            back = back * end_weights(back, axis, ends[type], 0.5)
        d[x] = back if n is None else _resized(back, x.shape[axis], axis)

    @adjoint(over_all, composite=True, rank=lambda x: x)
    def real_transform_n(
        x: Array,
        type: int = 2,
        s: Any = None,
        axes: Axis = None,
        norm: Any = None,
        overwrite_x: bool = False,
        workers: Any = None,
        orthogonalize: Any = None,
    ) -> Array:
        lengths, chosen = lengths_and_axes(np.shape(x), s, axes)
        for place in range(len(chosen)):
            n = None if lengths is None else lengths[place]
            x = transform(x, type, n, int(chosen[place]), norm, workers=workers, orthogonalize=orthogonalize)
        return x


_trigonometric(fft.dct, fft.dctn, ((), (0, -1), (), (0,), ()))
_trigonometric(fft.idct, fft.idctn, ((), (0, -1), (0,), (), ()))
_trigonometric(fft.dst, fft.dstn, ((), (), (), (-1,), ()))
_trigonometric(fft.idst, fft.idstn, ((), (), (-1,), (), ()))
