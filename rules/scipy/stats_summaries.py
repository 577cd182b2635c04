"""Summary statistics of samples. NaNs propagate: any other `nan_policy` is refused."""

from typing import Any

import numpy as np
from scipy import special, stats

from .. import adjoint
from ..annotations import Array, Axis
from ..numpy.precision import as_floats, as_precise_as
from ..numpy.sums import reduced_count
from .dtypes import dtype_of_call

adjoint(stats.rankdata, constant=True)


def _centred(a: Array, axis: Axis) -> Array:
    array = as_floats(a)
    return array - np.mean(array, axis, keepdims=True)


def _count(a: Array, axis: Axis) -> int:
    return reduced_count(np.shape(a), axis)


@adjoint(stats.zmap, composite=True)
def zmap(scores: Array, compare: Array, axis: Axis = 0, ddof: int = 0, nan_policy: str = "propagate") -> Array:
    sample = as_floats(as_precise_as(compare, scores))
    return (as_floats(scores) - np.mean(sample, axis, keepdims=True)) / np.std(sample, axis, ddof=ddof, keepdims=True)


@adjoint(stats.zscore, composite=True, shape="a")
def zscore(a: Array, axis: Axis = 0, ddof: int = 0, nan_policy: str = "propagate") -> Array:
    return zmap(a, a, axis, ddof)


@adjoint(stats.gzscore, composite=True, shape="a")
def gzscore(a: Array, *, axis: Axis = 0, ddof: int = 0, nan_policy: str = "propagate") -> Array:
    return zscore(np.log(a), axis, ddof)


@adjoint(stats.moment, composite=True)
def moment(
    a: Array,
    order: Any = 1,
    axis: Axis = 0,
    nan_policy: str = "propagate",
    *,
    center: Array = None,
    keepdims: bool = False,
) -> Array:
    deviations = _centred(a, axis) if center is None else as_floats(a) - center
    if np.ndim(order) == 0:
        return _moment(deviations, order, center is None, axis, keepdims)
    if len(order) == 1:
        raise NotImplementedError("a list of one order is not supported; pass the order itself")
    moments = np.stack([_moment(deviations, each, center is None, axis, keepdims) for each in order])
    return np.asarray(moments, dtype_of_call(stats.moment, a, order, axis, center=center))


def _moment(deviations: Array, order: int, is_central: bool, axis: Axis, keepdims: bool) -> Array:
    result = np.mean(deviations ** int(order), axis, keepdims=keepdims)
    return np.zeros_like(result)[()] if is_central and order == 1 else result


@adjoint(stats.skew, composite=True)
def skew(
    a: Array, axis: Axis = 0, bias: bool = True, nan_policy: str = "propagate", *, keepdims: bool = False
) -> Array:
    deviations, n = _centred(a, axis), _count(a, axis)
    squares = deviations * deviations
    result = np.mean(squares * deviations, axis, keepdims=keepdims) / np.mean(squares, axis, keepdims=keepdims) ** 1.5
    return result if bias or n <= 2 else result * (((n - 1.0) * n) ** 0.5 / (n - 2.0))


@adjoint(stats.kurtosis, composite=True)
def kurtosis(
    a: Array,
    axis: Axis = 0,
    fisher: bool = True,
    bias: bool = True,
    nan_policy: str = "propagate",
    *,
    keepdims: bool = False,
) -> Array:
    squares, n = _centred(a, axis) ** 2, _count(a, axis)
    result = np.mean(squares * squares, axis, keepdims=keepdims) / np.mean(squares, axis, keepdims=keepdims) ** 2
    if not bias and n > 3:
        result = ((n * n - 1.0) * result - 3.0 * (n - 1.0) ** 2) / ((n - 2.0) * (n - 3.0)) + 3.0
    return result - 3.0 if fisher else result


@adjoint(stats.sem, composite=True)
def sem(a: Array, axis: Axis = 0, ddof: int = 1, nan_policy: str = "propagate", *, keepdims: bool = False) -> Array:
    return np.std(a, axis, ddof=ddof, keepdims=keepdims) / _count(a, axis) ** 0.5


@adjoint(stats.variation, composite=True)
def variation(
    a: Array, axis: Axis = 0, nan_policy: str = "propagate", ddof: int = 0, *, keepdims: bool = False
) -> Array:
    return np.std(a, axis, ddof=ddof, keepdims=keepdims) / np.mean(a, axis, keepdims=keepdims)


def _beside(weights: Array, a: Array, dtype: Any) -> Array:
    """The data of a weighted mean, in the precision that it has in common with the weights."""
    return np.asarray(a, dtype) if weights is None else as_precise_as(np.asarray(a, dtype), weights)


def _average(a: Array, axis: Axis, weights: Array, keepdims: bool) -> Array:
    if weights is None:
        return np.mean(a, axis, keepdims=keepdims)
    weighted = a * np.asarray(weights)
    total = np.sum(np.zeros_like(weighted) + np.asarray(weights), axis, keepdims=keepdims)
    return np.sum(weighted, axis, keepdims=keepdims) / total


@adjoint(stats.gmean, composite=True)
def gmean(a: Array, axis: Axis = 0, dtype: Any = None, weights: Array = None, *, keepdims: bool = False) -> Array:
    return np.exp(_average(np.log(_beside(weights, a, dtype)), axis, weights, keepdims))


@adjoint(stats.hmean, composite=True)
def hmean(a: Array, axis: Axis = 0, dtype: Any = None, *, weights: Array = None, keepdims: bool = False) -> Array:
    array = _beside(weights, a, dtype)
    return 1.0 / _average(1.0 / np.where(array < 0, np.nan, array), axis, weights, keepdims)


@adjoint(stats.pmean, composite=True)
def pmean(
    a: Array, p: float, *, axis: Axis = 0, dtype: Any = None, weights: Array = None, keepdims: bool = False
) -> Array:
    array = _beside(weights, a, dtype)
    if p == 0:
        return gmean(array, axis, None, weights, keepdims=keepdims)
    return _average(np.where(array < 0, np.nan, array) ** p, axis, weights, keepdims) ** (1.0 / p)


@adjoint(stats.trim_mean, composite=True)
def trim_mean(a: Array, proportiontocut: float, axis: Axis = 0) -> Array:
    ordered = np.sort(a, None) if axis is None else np.moveaxis(np.sort(a, axis), axis, 0)
    cut = int(proportiontocut * len(ordered))
    if 2 * cut > len(ordered):
        raise ValueError("Proportion too big.")
    return np.where(np.isnan(ordered[-1]), np.nan, np.mean(ordered[cut : len(ordered) - cut], 0))[()]


@adjoint(stats.entropy, composite=True)
def entropy(pk: Array, qk: Array = None, base: Array = None, axis: Axis = 0, *, keepdims: bool = False) -> Array:
    p = as_floats(pk)
    if qk is None:
        terms = special.entr(p / np.sum(p, axis, keepdims=True))
    else:
        q = as_floats(qk)
        p, q = p + np.zeros_like(q), q + np.zeros_like(p)
        terms = special.rel_entr(p / np.sum(p, axis, keepdims=True), q / np.sum(q, axis, keepdims=True))
    total = np.sum(terms, axis, keepdims=keepdims)
    return total if base is None else total / np.log(np.asarray(base, total.dtype))
