"""`logsumexp`, `softmax`, and the logistic and entropy functions of scipy.special."""

from typing import Any

import numpy as np
from scipy import special

from tangentish import d
from tangentish.extend import DeviceArray, keep_axes, times_tangent

from .. import adjoint, tangent
from ..annotations import Array, Axis

# Up to this size, one pass of `np.logaddexp` costs less than the five calls of the usual formula.
_FEW_TERMS = 256


def log_sum_exp(a: Array, axis: Axis = None, keepdims: bool = False) -> Array:
    """`scipy.special.logsumexp`, without its large overhead on ordinary input."""
    if a.dtype.char in "fd" and a.size and not isinstance(a, DeviceArray):  # the checks would wait for a GPU
        if a.size <= _FEW_TERMS and a.dtype.char == "d" and isinstance(a, np.ndarray):
            return np.logaddexp.reduce(a, axis, keepdims=keepdims)  # type: ignore[call-overload]
        peak = a.max(axis, keepdims=True)
        if np.isfinite(peak).all():
            total = np.exp(a - peak).sum(axis, keepdims=True)
            result = np.log(total) + peak
            if not ((np.abs(result) < 1e-3) & (total < 1.001)).any():  # those need log1p
                return result if keepdims else result.squeeze(axis)[()]
    return special.logsumexp(a, axis, keepdims=keepdims)


def weighted_log_sum_exp(a: Array, b: Array, axis: Axis = None, keepdims: bool = False) -> Array:
    return special.logsumexp(a, axis, b, keepdims)


def sign_of_sum_exp(a: Array, b: Array, axis: Axis, keepdims: bool) -> Array:
    return special.logsumexp(a, axis, b, keepdims, return_sign=True)[1]


adjoint(sign_of_sum_exp, constant=True, dtype="float")


@adjoint(log_sum_exp, reduction=True, dtype="float")
def log_sum_exp_rule(y: Array, a: Array, axis: Axis = None, keepdims: bool = False) -> None:
    empty = y == -np.inf  # a sum of zeros has slope 0
    weights = np.conj(np.exp(a - np.where(empty, 0.0, y)))
    # The weights sum to 1 only as far as y is exact, which is not far if it is large.
    d[a] = weights * (d[y] / (weights.sum(axis, keepdims=True) + empty))


@tangent(log_sum_exp)
def log_sum_exp_tangent(y: Array, a: Array, axis: Axis = None, keepdims: bool = False) -> None:
    empty = y == -np.inf
    weights = np.exp(a - keep_axes(np.where(empty, 0.0, y), axis, keepdims))
    changes = times_tangent(weights, d[a])
    d[y] = changes.sum(axis, keepdims=keepdims) / (weights.sum(axis, keepdims=keepdims) + empty)


def _zero_sum(b: Array, result: Array) -> Array:
    """It takes `b` first to say that the pole is in the weights."""
    return result == -np.inf


@adjoint(weighted_log_sum_exp, reduction=True, pole=_zero_sum, dtype="float")
def weighted_log_sum_exp_rule(y: Array, a: Array, b: Array, axis: Axis = None, keepdims: bool = False) -> None:
    empty = y == -np.inf
    weights = np.conj(b * np.exp(np.where(b == 0, -np.inf, a) - np.where(empty, 0.0, y)))
    d[a] = weights * (d[y] / np.where(empty, 1.0, weights.sum(axis, keepdims=True)))
    d[b] = d[y] * np.conj(np.exp(a - y))


@adjoint(special.logsumexp, composite=True)
def logsumexp(a: Array, axis: Axis = None, b: Array = None, keepdims: bool = False, return_sign: bool = False) -> Any:
    terms = np.asarray(a)
    if terms.ndim == 0:
        terms = terms[None]
    if b is None and not return_sign:
        return log_sum_exp(terms, axis, keepdims)
    weights = 1.0 if b is None else b
    if not isinstance(weights, (int, float, complex)):
        weights = np.asarray(weights)
    zeros = np.zeros(np.broadcast_shapes(terms.shape, np.shape(weights)), _common_dtype(a, terms, weights))
    terms, weights = (zeros + terms).astype(zeros.dtype), zeros + weights
    if not return_sign:
        return weighted_log_sum_exp(terms, weights, axis, keepdims)
    if np.iscomplexobj(zeros):
        logarithm = weighted_log_sum_exp(terms, weights, axis, keepdims)
        return np.real(logarithm).copy(), np.exp(1j * np.imag(logarithm))
    flipped = np.where(sign_of_sum_exp(terms, weights, axis, True) < 0, -weights, weights)
    return weighted_log_sum_exp(terms, flipped, axis, keepdims), sign_of_sum_exp(terms, weights, axis, keepdims)


def _common_dtype(a: Array, terms: Array, weights: Array) -> Any:
    return np.result_type(a if isinstance(a, (int, float, complex)) else terms, weights, 1.0)


@adjoint(special.softmax, dtype="float", shape="x")
def softmax(y: Array, x: Array, axis: Axis = None) -> None:
    weighted = d[y] * np.conj(y)
    d[x] = weighted - np.conj(y) * np.sum(weighted, axis, keepdims=True)


@tangent(special.softmax)
def softmax_tangent(y: Array, x: Array, axis: Axis = None) -> None:
    weighted = y * d[x]
    d[y] = weighted - y * np.sum(weighted, axis, keepdims=True)


@adjoint(special.log_softmax, dtype="float", shape="x")
def log_softmax(y: Array, x: Array, axis: Axis = None) -> None:
    d[x] = d[y] - np.conj(np.exp(y)) * np.sum(d[y], axis, keepdims=True)


@tangent(special.log_softmax)
def log_softmax_tangent(y: Array, x: Array, axis: Axis = None) -> None:
    d[y] = d[x] - np.sum(np.exp(y) * d[x], axis, keepdims=True)


@adjoint(special.expit, elementwise=True)
def expit(y: Array, x: Array) -> None:
    d[x] = d[y] * (y * (1.0 - y))


@adjoint(special.log_expit, elementwise=True)
def log_expit(y: Array, x: Array) -> None:
    d[x] = -d[y] * np.expm1(y)


@adjoint(special.logit, elementwise=True, poles=True)
def logit(y: Array, x: Array) -> None:
    d[x] = d[y] / (x * (1.0 - x))


if hasattr(special, "softplus"):  # from SciPy 1.15

    @adjoint(special.softplus, composite=True)
    def softplus(x: Array, **kwargs: Any) -> Array:
        return np.logaddexp(0, x, **kwargs)


@adjoint(special.xlogy, elementwise=True, poles=True)
def xlogy(z: Array, x: Array, y: Array) -> None:
    d[x] = d[z] * np.log(y + 0j if np.iscomplexobj(z) else y)
    d[y] = d[z] * x / (y + ((x == 0) & (y == 0)))  # xlogy(0, y) is 0 for every y


@adjoint(special.xlog1py, elementwise=True, poles=True)
def xlog1py(z: Array, x: Array, y: Array) -> None:
    d[x] = d[z] * np.log1p(y + 0j if np.iscomplexobj(z) else y)
    d[y] = d[z] * x / (1.0 + y + ((x == 0) & (y == -1)))


@adjoint(special.entr, elementwise=True, poles=True)
def entr(y: Array, x: Array) -> None:
    d[x] = -d[y] * (np.log(x) + 1.0)


@adjoint(special.rel_entr, elementwise=True, poles=True)
def rel_entr(z: Array, x: Array, y: Array) -> None:
    base = y + ((x == 0) & (y == 0))
    d[x] = d[z] * (np.log(x) - np.log(base) + 1.0)
    d[y] = -d[z] * x / base


@adjoint(special.kl_div, elementwise=True, poles=True)
def kl_div(z: Array, x: Array, y: Array) -> None:
    base = y + ((x == 0) & (y == 0))
    d[x] = d[z] * (np.log(x) - np.log(base))
    d[y] = d[z] * (1.0 - x / base)


@adjoint(special.huber, elementwise=True, overflows=True)
def huber(y: Array, delta: Array, r: Array) -> None:
    inside = np.abs(r) <= delta
    d[delta] = d[y] * np.where(inside, 0.0, np.abs(r) - delta)
    d[r] = d[y] * np.where(inside, r, delta * np.sign(r))


@adjoint(special.pseudo_huber, elementwise=True, overflows=True)
def pseudo_huber(y: Array, delta: Array, r: Array) -> None:
    length = np.hypot(delta, r) + ((delta == 0) & (r == 0))
    excess = r * (r / (length + delta))  # length - delta, without cancellation
    d[delta] = d[y] * excess * (excess / length)
    d[r] = d[y] * delta * (r / length)
