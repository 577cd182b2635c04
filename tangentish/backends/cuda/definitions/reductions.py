"""Reductions with `where=` or `initial=`, and the methods of ufuncs."""

from typing import Any

import numpy as np

from ..runtime.uploads import no_device_form
from .table import defines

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

    defines(*[f"numpy.{name}" for name in names.split()])(with_dtype if has_dtype else without)


_reduction("sum", np.add, np.sum, False, True)
_reduction("prod", np.multiply, np.prod, True, True)
_reduction("max amax", np.maximum, np.max, None, False)
_reduction("min amin", np.minimum, np.min, None, False)
_reduction("nanmax", np.fmax, np.nanmax, None, False)
_reduction("nanmin", np.fmin, np.nanmin, None, False)
_reduction("any", np.logical_or, np.any, False, False)
_reduction("all", np.logical_and, np.all, True, False)


@defines("numpy.count_nonzero")
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.sum(a != 0, axis, keepdims=keepdims)


@defines("numpy.mean")
def _mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True) -> Any:
    total = np.sum(np.where(where, a, False), axis, dtype, keepdims=keepdims) / 1.0
    return total / np.sum(np.broadcast_to(where, a.shape), axis, np.real(total).dtype, keepdims=keepdims)


@defines("numpy.var")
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


@defines("numpy.std")
def _std(*args: Any, **options: Any) -> Any:
    return np.sqrt(_var(*args, **options))


# The methods of ufuncs

_REDUCTIONS: dict[Any, Any] = {np.add: np.sum, np.multiply: np.prod, np.maximum: np.max, np.minimum: np.min}
_REDUCTIONS |= {np.logical_or: np.any, np.logical_and: np.all}
_ASSOCIATIVE = (*_REDUCTIONS, np.fmax, np.fmin, np.logaddexp, np.logaddexp2, np.logical_xor, np.hypot)


def ufunc_reduce(
    ufunc: Any, a: Any, axis: Any = 0, dtype: Any = None, *, keepdims: bool = False, **options: Any
) -> Any:
    a = np.asarray(a, dtype)
    if ufunc in _REDUCTIONS:
        return _REDUCTIONS[ufunc](a, axis, keepdims=keepdims, **options)
    if options:
        raise no_device_form(f"numpy.{ufunc.__name__}.reduce")
    axes = tuple(range(a.ndim)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    for each in axes:
        a = np.take(ufunc_accumulate(ufunc, a, each), slice(-1, None).indices(a.shape[each])[:1], each)
    return a if keepdims else np.squeeze(a, axes)


def ufunc_accumulate(ufunc: Any, a: Any, axis: int = 0, dtype: Any = None) -> Any:
    if ufunc is np.add or ufunc is np.multiply:
        return (np.cumsum if ufunc is np.add else np.cumprod)(a, axis, dtype)
    if ufunc not in _ASSOCIATIVE:
        raise no_device_form(f"numpy.{ufunc.__name__}.accumulate")
    result, reach = np.moveaxis(np.array(a, dtype or ufunc(a, a).dtype), axis, 0), 1
    while reach < len(result):  # each round doubles the stretch that an entry covers
        result[reach:] = ufunc(result[:-reach], result[reach:])
        reach *= 2
    return np.moveaxis(result, 0, axis)


def ufunc_outer(ufunc: Any, a: Any, b: Any) -> Any:
    return ufunc(np.reshape(a, np.shape(a) + (1,) * np.ndim(b)), np.asarray(b))


@defines("numpy.subtract.at")
def _subtract_at(a: Any, indices: Any, b: Any) -> None:
    np.add.at(a, indices, np.negative(b))
