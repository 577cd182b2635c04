"""Variances, weighted means and covariances."""

from typing import Any

import numpy as np

from tangentish import d
from tangentish.extend import unbroadcast

from .. import adjoint, kinks
from ..annotations import Array, Axis
from .sums import reduced_count


def _deviations(a: Array, axis: Axis, dtype: Any, where: Array, mean: Array) -> Array:
    """The deviations from the mean. Given a real `dtype`, NumPy takes the mean of the real parts alone."""
    terms = np.real(a) if dtype is not None and np.result_type(dtype).kind != "c" else a
    if where is True:
        return a - (terms.mean(axis, keepdims=True) if mean is None else mean)
    return np.where(where, a - (np.mean(terms, axis, keepdims=True, where=where) if mean is None else mean), 0.0)


def _freedom(shape: tuple[int, ...], axis: Axis, where: Array, ddof: float) -> Array:
    if where is True:
        return reduced_count(shape, axis) if ddof == 0 else max(reduced_count(shape, axis) - ddof, 0)
    return np.maximum(np.sum(np.broadcast_to(where, shape), axis, keepdims=True) - ddof, 0)


def _variance_slope(seed: Array, a: Array, axis: Axis, dtype: Any, ddof: float, where: Array, mean: Array) -> Array:
    slope = 2.0 * seed / _freedom(a.shape, axis, where, ddof) * _deviations(a, axis, dtype, where, mean)
    return slope if where is True else np.where(where, slope, 0.0)


def _deviation_slope(
    seed: Array, y: Array, a: Array, axis: Axis, dtype: Any, ddof: float, where: Array, mean: Array
) -> Array:
    deviations = _deviations(a, axis, dtype, where, mean)
    if mean is None:  # the mean of equal entries is rounded, and dividing by `y` would blow that error up to size 1
        deviations = _deviations(deviations, axis, dtype, where, None)
    scale = seed / (_freedom(a.shape, axis, where, ddof) * np.where(y == 0, np.inf, y))  # the slope at 0 is 0
    return scale * deviations if where is True else np.where(where, scale * deviations, 0.0)


@adjoint(np.var, np.ndarray.var, reduction=True, dtype="real")
def var(
    y: Array,
    a: Array,
    axis: Axis = None,
    dtype: Any = None,
    out: Array = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Array = True,
    mean: Array = None,
    correction: float | None = None,
) -> None:
    d[a] = _variance_slope(np.real(d[y]), a, axis, dtype, ddof if correction is None else correction, where, mean)
    d[mean] = -unbroadcast(d[a], mean.shape)


@adjoint(np.std, np.ndarray.std, reduction=True, dtype="real", kink=kinks.deviation)
def std(
    y: Array,
    a: Array,
    axis: Axis = None,
    dtype: Any = None,
    out: Array = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Array = True,
    mean: Array = None,
    correction: float | None = None,
) -> None:
    d[a] = _deviation_slope(np.real(d[y]), y, a, axis, dtype, ddof if correction is None else correction, where, mean)
    d[mean] = -unbroadcast(d[a], mean.shape)


@adjoint(np.nanvar, reduction=True, discards=True, dtype="real")
def nanvar(
    y: Array,
    a: Array,
    axis: Axis = None,
    dtype: Any = None,
    out: Array = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Array = True,
    mean: Array = None,
    correction: float | None = None,
) -> None:
    present = ~np.isnan(a) & where
    d[a] = _variance_slope(np.real(d[y]), a, axis, dtype, ddof if correction is None else correction, present, mean)
    d[mean] = -unbroadcast(d[a], mean.shape)


@adjoint(np.nanstd, reduction=True, discards=True, dtype="real", kink=kinks.deviation)
def nanstd(
    y: Array,
    a: Array,
    axis: Axis = None,
    dtype: Any = None,
    out: Array = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Array = True,
    mean: Array = None,
    correction: float | None = None,
) -> None:
    present = ~np.isnan(a) & where
    d[a] = _deviation_slope(np.real(d[y]), y, a, axis, dtype, ddof if correction is None else correction, present, mean)
    d[mean] = -unbroadcast(d[a], mean.shape)


@adjoint(np.ptp, composite=True, reduction=True, dtype="same")
def ptp(a: Array, axis: Axis = None, out: Array = None, keepdims: bool = False) -> Array:
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


def weight_positions(shape: tuple[int, ...], weights_shape: tuple[int, ...], axis: Axis) -> Array:
    """Where each of `average`'s flattened weights goes, if they span only the averaged axes."""
    if axis is None:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    axes = np.lib.array_utils.normalize_axis_tuple(axis, len(shape))
    if weights_shape != tuple(shape[each] for each in axes):
        raise ValueError("Shape of weights must be consistent with shape of a along specified axis.")
    positions = np.arange(np.prod(weights_shape, dtype=int)).reshape(weights_shape).transpose(np.argsort(axes))
    return positions.reshape([length if each in axes else 1 for each, length in enumerate(shape)])


def averaging_dtype(values: Any, weights: Any) -> Any:
    return np.result_type(values, weights, np.float64) if values.kind in "iub" else np.result_type(values, weights)


adjoint(weight_positions, constant=True, dtype=np.intp)
adjoint(averaging_dtype, constant=True)


@adjoint(np.average, composite=True)
def average(
    a: Array, axis: Axis = None, weights: Array = None, returned: bool = False, *, keepdims: bool = False
) -> Array:
    a = np.asarray(a)
    if weights is None:
        mean = np.mean(a, axis, keepdims=keepdims)
        return (mean, np.full(mean.shape, a.size / mean.size, mean.dtype)[()]) if returned else mean
    weights = np.asarray(weights)
    weights = np.asarray(weights, averaging_dtype(a.dtype, weights.dtype))
    if weights.shape != a.shape:
        weights = np.take(weights, weight_positions(a.shape, weights.shape, axis))
    total = np.sum(weights, axis, keepdims=keepdims)
    if np.count_nonzero(total == 0):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    mean = np.sum(a * weights, axis, keepdims=keepdims) / total
    return (mean, np.broadcast_to(total, mean.shape).copy()[()]) if returned else mean


def _variables(m: Array, rowvar: bool) -> Array:
    if m.ndim > 2:
        raise ValueError("the data has more than 2 dimensions")
    if m.ndim < 2:
        return m.reshape(1, m.size)
    return m if rowvar else m.T


def _observation_weights(weights: Array, count: int) -> Array:
    weights = np.asarray(weights, np.float64)
    if weights.shape != (count,):
        raise RuntimeError("incompatible numbers of samples and weights")
    if np.count_nonzero(weights < 0):
        raise ValueError("weights cannot be negative")
    return weights


def transposes_single_row() -> bool:
    """Whether `rowvar=False` makes a single row one observation, as it does from NumPy 2.2."""
    return bool(np.lib.NumpyVersion(np.__version__) >= "2.2.0")


adjoint(transposes_single_row, constant=True, dtype=bool)


@adjoint(np.cov, composite=True)
def cov(
    m: Array,
    y: Array = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Array = None,
    aweights: Array = None,
    *,
    dtype: Any = None,
) -> Array:
    m = np.asarray(m)
    data = _variables(m, rowvar or (not transposes_single_row() and m.shape[:1] == (1,)))
    if y is not None:
        y = np.asarray(y)
        data = np.concatenate([data, _variables(y, rowvar or y.shape[:1] == (1,))])
    data = np.asarray(data, np.result_type(data.dtype, np.float64) if dtype is None else dtype)
    lost, count = (0 if bias else 1) if ddof is None else ddof, data.shape[1]
    if fweights is None and aweights is None:
        centred = data - data.mean(1, keepdims=True)
        return _squeezed(centred @ np.conj(centred.T) / max(count - lost, 0), m, y)

    repeats = 1.0 if fweights is None else _observation_weights(fweights, count)
    if np.count_nonzero(repeats % 1.0):
        raise TypeError("fweights must be integer")
    trust = 1.0 if aweights is None else _observation_weights(aweights, count)
    weights = repeats * trust
    total = np.sum(weights)
    centred = np.asarray(data - (data @ weights / total)[:, None], data.dtype)
    freedom = np.maximum(total - lost * np.sum(weights * trust) / total, 0.0)
    return _squeezed(centred @ np.conj((centred * weights).T) / freedom, m, y)


def _squeezed(covariance: Array, m: Array, y: Array) -> Array:
    """`np.squeeze`, with a known rank where vectors tell the number of variables."""
    if m.ndim < 2 and y is None:
        return np.squeeze(covariance, (0, 1))
    return covariance if m.ndim < 2 and y.ndim < 2 else np.squeeze(covariance)


def clip_rounding(correlation: Array) -> Array:
    """Clip correlations to [-1, 1]. Only rounding takes one outside, so the slope stays 1."""
    if np.iscomplexobj(correlation):
        return np.clip(correlation.real, -1, 1) + 1j * np.clip(correlation.imag, -1, 1)
    return np.clip(correlation, -1, 1)


@adjoint(clip_rounding, elementwise=True, dtype="same")
def clip_rounding_rule(y: Array, correlation: Array) -> None:
    d[correlation] = d[y]


@adjoint(np.corrcoef, composite=True)
def corrcoef(x: Array, y: Array = None, rowvar: bool = True, *, dtype: Any = None) -> Array:
    covariance = np.cov(x, y, rowvar, dtype=dtype)
    if covariance.ndim == 0:
        return covariance / covariance
    spread = np.sqrt(np.real(np.diagonal(covariance)))
    return clip_rounding(covariance / spread[:, None] / spread)
