"""Inverse transforms to real signals."""

from typing import Any

import numpy as np

from .table import defines


@defines("numpy.fft.irfft")
def _irfft(a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
    """NumPy ignores the imaginary parts at the zero and the Nyquist frequency. cuFFT requires them to be zero."""
    spectrum = np.moveaxis(np.array(a, np.result_type(np.asarray(a).dtype, np.complex64)), axis, 0)
    n = 2 * (len(spectrum) - 1) if n is None else n
    spectrum.imag[: n // 2 + 1 : n if n % 2 else max(n // 2, 1)] = 0.0
    return np.fft.irfft(np.moveaxis(spectrum, 0, axis), n, axis, norm)


@defines("numpy.fft.irfftn")
def _irfftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    axes = tuple(range(-(np.ndim(a) if s is None else len(s)), 0) if axes is None else axes)
    lengths = (
        [None] * len(axes) if s is None else [np.shape(a)[k] if n == -1 else n for n, k in zip(s, axes, strict=True)]
    )
    for n, axis in zip(lengths[:-1], axes, strict=False):
        a = np.fft.ifft(a, n, axis, norm)
    return np.fft.irfft(a, lengths[-1], axes[-1], norm)


@defines("numpy.fft.irfft2")
def _irfft2(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Any:
    return np.fft.irfftn(a, s, axes, norm)
