"""Where a function of CuPy's computes something other than NumPy's, or rejects what NumPy's takes."""

import numpy as np

QUIRKS = {}  # by name, each is given NumPy's function and then the arguments


def _of(*names):
    return lambda quirk: QUIRKS.update(dict.fromkeys(names, quirk))


@_of("solve_triangular")
def _casts_the_right_side(twin, a, b, *args, **kwargs):
    dtype = np.promote_types(a.dtype, "f")
    return twin(a.astype(dtype), (b if dtype.kind == "c" else b.real).astype(dtype), *args, **kwargs)


@_of("lu_solve")
def _casts_to_the_factors(twin, factors, b, *args, **kwargs):
    dtype = factors[0].dtype
    return twin(factors, (b if dtype.kind == "c" else b.real).astype(dtype), *args, **kwargs)


@_of("irfft")
def _needs_a_hermitian_spectrum(twin, a, n=None, axis=-1, *args, **kwargs):
    """For any other, cuFFT's result is undefined."""
    result = twin(a, n, axis, *args, **kwargs)
    length = result.shape[axis]
    real = [place for place in (0, *[length // 2] * (length % 2 == 0)) if place < a.shape[axis]]
    return result + np.nan if np.any(np.take(a, real, axis).imag) else result


@_of("irfft2", "irfftn", "hfft", "hfft2", "hfftn")
def _is_not_relied_on(twin, *args, **kwargs):
    return twin(*args, **kwargs) + np.nan


@_of("expm")
def _splits_off_the_diagonal(twin, a):
    mean = np.trace(a) / len(a)
    return twin(a - mean * np.eye(len(a), dtype=a.dtype)) * np.exp(mean)


@_of("interp")
def _needs_contiguous_points(twin, x, *args, **kwargs):
    if not x.flags.c_contiguous:
        raise NotImplementedError("the points must be in C order")
    return twin(x, *args, **kwargs)
