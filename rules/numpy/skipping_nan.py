"""Sums, products and means that skip NaN. A skipped entry has slope 0."""

from typing import Any

import numpy as np

from .. import adjoint
from ..annotations import Array, Axis


@adjoint(np.nansum, composite=True, reduction=True, dtype="same")
def nansum(
    a: Array,
    axis: Axis = None,
    dtype: Any = None,
    out: Array = None,
    keepdims: bool = False,
    initial: Array = None,
    where: Array = True,
) -> Array:
    terms = np.where(np.isnan(a), 0, a)
    if initial is None:
        return np.sum(terms, axis, dtype, keepdims=keepdims, where=where)
    return np.sum(terms, axis, dtype, keepdims=keepdims, initial=initial, where=where)


@adjoint(np.nanprod, composite=True, reduction=True, dtype="same")
def nanprod(
    a: Array,
    axis: Axis = None,
    dtype: Any = None,
    out: Array = None,
    keepdims: bool = False,
    initial: Array = None,
    where: Array = True,
) -> Array:
    factors = np.where(np.isnan(a), 1, a)
    if initial is None:
        return np.prod(factors, axis, dtype, keepdims=keepdims, where=where)
    return np.prod(factors, axis, dtype, keepdims=keepdims, initial=initial, where=where)


@adjoint(np.nanmean, composite=True, reduction=True, dtype="float")
def nanmean(
    a: Array, axis: Axis = None, dtype: Any = None, out: Array = None, keepdims: bool = False, *, where: Array = True
) -> Array:
    present = ~np.isnan(a) if where is True else ~np.isnan(a) & where
    return np.mean(np.where(present, a, 0), axis, dtype, keepdims=keepdims, where=present)


@adjoint(np.nancumsum, composite=True, dtype="same")
def nancumsum(a: Array, axis: Axis = None, dtype: Any = None, out: Array = None) -> Array:
    return np.cumsum(np.where(np.isnan(a), 0, a), axis, dtype)


@adjoint(np.nancumprod, composite=True, dtype="same")
def nancumprod(a: Array, axis: Axis = None, dtype: Any = None, out: Array = None) -> Array:
    return np.cumprod(np.where(np.isnan(a), 1, a), axis, dtype)
