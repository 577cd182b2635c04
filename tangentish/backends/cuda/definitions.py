"""NumPy and SciPy functions that CuPy lacks, defined by those that it has. `dispatch` runs this NumPy code on the GPU.

A function with a composite rule usually needs no definition here, since its composition is used.
"""

import functools
import importlib
import math
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from ...objects.arrays import is_array
from ...objects.callables import display_name
from ...runtime.memory import layout_of, view_at
from ...runtime.transfers import to_host
from .runtime.uploads import assemble, no_device_form

_DEFINITIONS: dict[str, Callable[..., Any]] = {}  # by dotted name, so that SciPy need not be imported


def definition_of(function: Any) -> Callable[..., Any] | None:
    name, owner = display_name(function), getattr(function, "__self__", None)
    if isinstance(function, types.MethodType):
        name = f"{type(owner).__name__}.{function.__name__}"
    if isinstance(ufunc := owner, np.ufunc):
        general: Any = {"reduce": _reduce, "accumulate": _accumulate, "outer": _ufunc_outer}.get(function.__name__)
        return _DEFINITIONS.get(name) or (functools.partial(general, ufunc) if general else None)
    return _DEFINITIONS.get(name.replace("numpy.ndarray.", "numpy."))


def _defines(*names: str) -> Callable[[Any], Any]:
    def register(definition: Any) -> Any:
        _DEFINITIONS.update(dict.fromkeys(names, definition))
        return definition

    return register


# Reductions with where= or initial=


def _reduction(names: str, combine: Any, reduce: Any, neutral: Any, has_dtype: bool) -> None:
    def general(a: Any, axis: Any, dtype: Any, keepdims: bool, initial: Any, where: Any) -> Any:
        a = a if where is True else np.where(where, a, initial if neutral is None else neutral)
        if neutral is None and not np.size(a):
            return np.full(np.sum(a, axis, keepdims=keepdims).shape, initial, a.dtype)
        result = reduce(a, axis, dtype, keepdims=keepdims) if has_dtype else reduce(a, axis, keepdims=keepdims)
        return result if initial is None else combine(result, initial).astype(result.dtype)

    def with_dtype(
        a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
    ) -> Any:
        return general(a, axis, dtype, keepdims, initial, where)

    def without(a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True) -> Any:
        return general(a, axis, None, keepdims, initial, where)

    _defines(*[f"numpy.{name}" for name in names.split()])(with_dtype if has_dtype else without)


_reduction("sum", np.add, np.sum, False, True)
_reduction("prod", np.multiply, np.prod, True, True)
_reduction("max amax", np.maximum, np.max, None, False)
_reduction("min amin", np.minimum, np.min, None, False)
_reduction("nanmax", np.fmax, np.nanmax, None, False)
_reduction("nanmin", np.fmin, np.nanmin, None, False)
_reduction("any", np.logical_or, np.any, False, False)
_reduction("all", np.logical_and, np.all, True, False)


@_defines("numpy.count_nonzero")
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.sum(a != 0, axis, keepdims=keepdims)


@_defines("numpy.mean")
def _mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True) -> Any:
    total = np.sum(np.where(where, a, False), axis, dtype, keepdims=keepdims) / 1.0
    return total / np.sum(np.broadcast_to(where, a.shape), axis, np.real(total).dtype, keepdims=keepdims)


@_defines("numpy.var")
def _var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: Any = 0,
    keepdims: bool = False,
    where: Any = True,
    mean: Any = None,
    correction: Any = None,
) -> Any:
    centre = _mean(a, axis, dtype, keepdims=True, where=where) if mean is None else mean
    total = np.sum(np.where(where, np.abs(a - centre) ** 2, 0), axis, keepdims=keepdims)
    count = np.sum(np.broadcast_to(where, a.shape), axis, total.dtype, keepdims=keepdims)
    return total / np.maximum(count - (ddof if correction is None else correction), 0)


@_defines("numpy.std")
def _std(*args: Any, **options: Any) -> Any:
    return np.sqrt(_var(*args, **options))


# The methods of ufuncs

_REDUCTIONS: dict[Any, Any] = {np.add: np.sum, np.multiply: np.prod, np.maximum: np.max, np.minimum: np.min}
_REDUCTIONS |= {np.logical_or: np.any, np.logical_and: np.all}
_ASSOCIATIVE = (*_REDUCTIONS, np.fmax, np.fmin, np.logaddexp, np.logaddexp2, np.logical_xor, np.hypot)


def _reduce(ufunc: Any, a: Any, axis: Any = 0, dtype: Any = None, *, keepdims: bool = False, **options: Any) -> Any:
    a = np.asarray(a, dtype)
    if ufunc in _REDUCTIONS:
        return _REDUCTIONS[ufunc](a, axis, keepdims=keepdims, **options)
    if options:
        raise no_device_form(f"numpy.{ufunc.__name__}.reduce")
    axes = tuple(range(a.ndim)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    for each in axes:
        a = np.take(_accumulate(ufunc, a, each), slice(-1, None).indices(a.shape[each])[:1], each)
    return a if keepdims else np.squeeze(a, axes)


def _accumulate(ufunc: Any, a: Any, axis: int = 0, dtype: Any = None) -> Any:
    if ufunc is np.add or ufunc is np.multiply:
        return (np.cumsum if ufunc is np.add else np.cumprod)(a, axis, dtype)
    if ufunc not in _ASSOCIATIVE:
        raise no_device_form(f"numpy.{ufunc.__name__}.accumulate")
    result, reach = np.moveaxis(np.array(a, dtype or ufunc(a, a).dtype), axis, 0), 1
    while reach < len(result):  # each round doubles the stretch that an entry covers
        result[reach:] = ufunc(result[:-reach], result[reach:])
        reach *= 2
    return np.moveaxis(result, 0, axis)


def _ufunc_outer(ufunc: Any, a: Any, b: Any) -> Any:
    return ufunc(np.reshape(a, np.shape(a) + (1,) * np.ndim(b)), np.asarray(b))


@_defines("numpy.subtract.at")
def _subtract_at(a: Any, indices: Any, b: Any) -> None:
    np.add.at(a, indices, np.negative(b))


# Conversions


@_defines("numpy.asarray", "numpy.asanyarray", "numpy.asarray_chkfinite")
def _asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Any:
    """Skips the check for infinities, which would synchronise. A scalar is copied, so that no write can change it."""
    return assemble(a, dtype, order=order or "K", copy=copy if is_array(a) else True)


@_defines("numpy.clip")
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    return np.asarray(a).clip(a_min if min is None else min, a_max if max is None else max)


@_defines("numpy.spacing")
def _spacing(x: Any) -> Any:
    return np.nextafter(x, np.copysign(math.inf, x)) - x


@_defines("numpy.geomspace")
def _geomspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0) -> Any:
    powers = np.linspace(0.0, 1.0, num, endpoint).reshape((num,) + (1,) * np.ndim(stop / start))
    return np.moveaxis(np.asarray(start * (stop / start) ** powers, dtype), 0, axis)


# Linear algebra


@_defines("numpy.linalg.cholesky")
def _cholesky(a: Any, *, upper: bool = False) -> Any:
    return np.linalg.cholesky(a.mT).mT if upper else np.linalg.cholesky(a)


def _in_stacks(solve: Any, a: Any, b: Any, *options: Any, **more: Any) -> Any:
    columns = b[:, None] if b.ndim == 1 else b
    stack = np.broadcast_shapes(a.shape[:-2], columns.shape[:-2])
    a, columns = (np.broadcast_to(each, stack + each.shape[-2:]) for each in (a, columns))
    solution = solve(a, columns, *options, **more)
    return solution[..., 0] if b.ndim == 1 else solution


@_defines("numpy.linalg.solve")
def _solve(a: Any, b: Any) -> Any:
    return _in_stacks(np.linalg.solve, np.asarray(a), np.asarray(b))


@_defines("scipy.linalg.solve_triangular")
def _solve_triangular(a: Any, b: Any, *options: Any, **more: Any) -> Any:
    from scipy.linalg import solve_triangular

    return _in_stacks(solve_triangular, np.asarray(a), np.asarray(b), *options, **more)


@_defines("scipy.linalg.expm")
def _expm(a: Any) -> Any:
    from scipy.linalg import expm

    return np.stack([expm(each) for each in a.reshape(-1, *a.shape[-2:])]).reshape(a.shape)


@_defines("numpy.linalg.svdvals")
def _svdvals(x: Any) -> Any:
    return np.linalg.svd(x, compute_uv=False)


@_defines("numpy.linalg.outer")
def _outer(x1: Any, x2: Any) -> Any:
    return np.outer(x1, x2)


@_defines("numpy.linalg.tensordot")
def _tensordot(x1: Any, x2: Any, *, axes: Any = 2) -> Any:
    return np.tensordot(x1, x2, axes)


@_defines("numpy.vecdot", "numpy.linalg.vecdot")
def _vecdot(x1: Any, x2: Any, *, axis: int = -1) -> Any:
    return np.sum(np.conj(np.moveaxis(x1, axis, -1)) * np.moveaxis(x2, axis, -1), -1)


@_defines("numpy.linalg.vector_norm")
def _vector_norm(x: Any, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    size = np.abs(x / 1.0)
    if abs(ord) == math.inf:
        return (np.max if ord > 0 else np.min)(size, axis, keepdims=keepdims)
    if ord == 0:
        return np.sum(size != 0, axis, size.dtype, keepdims=keepdims)
    return np.sum(size**ord, axis, keepdims=keepdims) ** (1 / ord)


@_defines("scipy.linalg.norm")
def _norm(a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False, check_finite: bool = True) -> Any:
    return np.linalg.norm(a, ord, axis, keepdims)


# The normal distribution


def _special(name: str, x: Any) -> Any:
    return getattr(importlib.import_module("scipy.special"), name)(x)


def _of_normal(name: str, standard: Callable[[Any, Any], Any]) -> None:
    def method(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        x, scale = np.asarray(x, np.float64), np.asarray(scale)
        result = loc + scale * standard(x, scale) if name in ("ppf", "isf") else standard((x - loc) / scale, scale)
        return np.where(scale > 0, result, math.nan)

    _defines(f"norm_gen.{name}")(method)


_of_normal("logpdf", lambda z, scale: -0.5 * z * z - np.log(scale * math.sqrt(2 * math.pi)))
_of_normal("pdf", lambda z, scale: np.exp(-0.5 * z * z) / (scale * math.sqrt(2 * math.pi)))
_of_normal("cdf", lambda z, _: _special("ndtr", z))
_of_normal("sf", lambda z, _: _special("ndtr", -z))
_of_normal("logcdf", lambda z, _: _special("log_ndtr", z))
_of_normal("logsf", lambda z, _: _special("log_ndtr", -z))
_of_normal("ppf", lambda q, _: _special("ndtri", q))
_of_normal("isf", lambda q, _: -_special("ndtri", q))


# Gathering


@_defines("numpy.take")
def _take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: str = "raise") -> Any:
    """Adds `mode="clip"`, since CuPy's `take` always wraps around."""
    length = np.size(a) if axis is None else np.shape(a)[axis]
    return np.take(a, np.clip(indices, 0, length - 1) if mode == "clip" else indices, axis, out)


@_defines("numpy.histogram_bin_edges")
def _bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    if isinstance(bins, str):
        raise no_device_form("numpy.histogram_bin_edges")
    return np.histogram(a, bins, range)[1]


@_defines("numpy.insert")
def _insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    arr, values = np.asarray(arr), np.asarray(values, np.asarray(arr).dtype)
    numbers = np.arange(arr.size).reshape(arr.shape), arr.size + np.arange(values.size).reshape(values.shape)
    return np.concatenate([arr.ravel(), values.ravel()])[np.insert(numbers[0], to_host(obj), numbers[1], axis)]


@_defines("numpy.lib.stride_tricks.sliding_window_view")
def _windows(x: Any, window_shape: Any, axis: Any = None, **options: Any) -> Any:
    """Computes the layout on the host, since CuPy's version synchronises to check the lengths."""
    like = np.lib.stride_tricks.sliding_window_view(layout_of(x), window_shape, axis)
    return view_at(x, 0, like)


# Distances, for which CuPy needs a further library


@_defines("scipy.spatial.distance.cdist")
def _distances(XA: Any, XB: Any, metric: Any = "euclidean") -> Any:
    gaps = np.abs(np.asarray(XA, float)[:, None] - np.asarray(XB, float))
    if metric not in ("euclidean", "sqeuclidean"):
        raise no_device_form(f"the metric {metric}")
    return np.sum(gaps * gaps, -1) ** (0.5 if metric == "euclidean" else 1)


@_defines("scipy.spatial.distance.pdist")
def _distances_within(X: Any, metric: Any = "euclidean") -> Any:
    return _distances(X, X, metric)[np.triu_indices(len(X), 1)]


@_defines("scipy.spatial.distance.squareform")
def _squareform(X: Any, force: str = "no", checks: bool = True) -> Any:
    if X.ndim == 2:
        return X[np.triu_indices(len(X), 1)]
    size = math.isqrt(2 * len(X)) + 1
    square = np.zeros((size, size), X.dtype)
    square[np.triu_indices(size, 1)] = X
    return square + square.T


@_defines("numpy.linalg.pinv")
def _pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = 1e-15) -> Any:
    rtol = max(a.shape[-2:]) * np.finfo(a.dtype).eps if rtol is None else rtol
    if hermitian:  # only the lower triangle is read
        below = np.tril(a, -1)
        a = below + np.conj(below).mT + np.triu(np.tril(np.real(a)))
    return np.linalg.pinv(a, rtol if rcond is None else rcond)
