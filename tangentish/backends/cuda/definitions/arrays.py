"""Conversions, order statistics and gathering."""

import math
from typing import Any

import numpy as np

from ....objects.arrays import is_array
from ....runtime.memory import layout_of, view_at
from ....runtime.transfers import NoDeviceForm, to_host
from ..runtime.uploads import assemble, by_way_of_host, no_device_form
from .table import defines

# Conversions


@defines("numpy.asarray", "numpy.asanyarray", "numpy.asarray_chkfinite")
def _asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Any:
    """Skips the check for infinities, which would synchronise. A scalar is copied, so that no write can change it."""
    return assemble(a, dtype, order=order or "K", copy=copy if is_array(a) else True)


@defines("numpy.clip")
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    return np.asarray(a).clip(a_min if min is None else min, a_max if max is None else max)


@defines("numpy.interp")
def _interp(x: Any, xp: Any, fp: Any, *options: Any, **more: Any) -> Any:
    return np.interp(np.array(x, order="C", copy=None), xp, fp, *options, **more)


@defines("numpy.trim_zeros")
def _trim_zeros(filt: Any, trim: Any = "fb", axis: Any = None) -> Any:
    if np.ndim(filt) != 1:
        raise no_device_form("numpy.trim_zeros")
    return np.trim_zeros(filt, trim)


def _of_quantiles(name: str, whole: float) -> None:
    def quantile(
        a: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False, weights: Any = None
    ) -> Any:
        """Every method interpolates between two order statistics. The host finds where."""
        if weights is not None:
            raise no_device_form(f"numpy.{name}")
        count = np.size(a, axis) if axis is None or np.ndim(axis) == 0 else math.prod(np.shape(a)[k] for k in axis)
        places = np.quantile(np.arange(float(count)), to_host(q) / whole, method=method)  # type: ignore[call-overload]
        return getattr(np, name)(a, whole * places / max(count - 1, 1), axis, keepdims=keepdims)

    defines(f"numpy.{name}")(quantile)


_of_quantiles("quantile", 1.0)
_of_quantiles("percentile", 100.0)


@defines("numpy.spacing")
def _spacing(x: Any) -> Any:
    return np.nextafter(x, np.copysign(math.inf, x)) - x


@defines("numpy.geomspace")
def _geomspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0) -> Any:
    powers = np.linspace(0.0, 1.0, num, endpoint).reshape((num,) + (1,) * np.ndim(stop / start))
    return np.moveaxis(np.asarray(start * (stop / start) ** powers, dtype), 0, axis)


# Gathering


@defines("numpy.take")
def _take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: str = "raise") -> Any:
    """Adds `mode="clip"`, since CuPy's `take` always wraps around."""
    length = np.size(a) if axis is None else np.shape(a)[axis]
    return np.take(a, np.clip(indices, 0, length - 1) if mode == "clip" else indices, axis, out)


@defines("numpy.repeat")
def _repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    """Every release of CuPy takes the counts as a list."""
    return np.repeat(a, np.asarray(to_host(repeats)).tolist(), axis)


@defines("numpy.histogram_bin_edges")
def _bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    if isinstance(bins, str):
        raise no_device_form("numpy.histogram_bin_edges")
    return np.histogram(a, bins, range)[1]


@defines("numpy.insert")
def _insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    arr, values = np.asarray(arr), np.asarray(values, np.asarray(arr).dtype)
    numbers = np.arange(arr.size).reshape(arr.shape), arr.size + np.arange(values.size).reshape(values.shape)
    return np.concatenate([arr.ravel(), values.ravel()])[np.insert(numbers[0], to_host(obj), numbers[1], axis)]


@defines("numpy.lib.stride_tricks.sliding_window_view")
def _windows(x: Any, window_shape: Any, axis: Any = None, **options: Any) -> Any:
    """Computes the layout on the host, since CuPy's version synchronises to check the lengths."""
    like = np.lib.stride_tricks.sliding_window_view(layout_of(x), window_shape, axis)
    return view_at(x, 0, like)


@defines("scipy.sparse._base.issparse", "scipy._lib._sparse.issparse")
def _issparse(x: Any) -> bool:
    return False


@defines("tangentish_rules.scipy.dtypes.dtype_of_call")
def _dtype_of_call(function: Any, *args: Any, **kwargs: Any) -> Any:
    try:
        return np.result_type(function(*args, **kwargs))
    except NoDeviceForm:
        return np.result_type(by_way_of_host(function, *args, **kwargs))
