"""Distributions, quantiles and distances."""

import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..runtime.uploads import no_device_form
from .table import defines

# The normal distribution


def _special(name: str, *args: Any) -> Any:
    return getattr(importlib.import_module("scipy.special"), name)(*args)


def _of_normal(name: str, standard: Callable[[Any, Any], Any]) -> None:
    def method(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        x, scale = np.asarray(x, np.float64), np.asarray(scale)
        result = loc + scale * standard(x, scale) if name in ("ppf", "isf") else standard((x - loc) / scale, scale)
        return np.where(scale > 0, result, math.nan)

    defines(f"norm_gen.{name}")(method)


_of_normal("logpdf", lambda z, scale: -0.5 * z * z - np.log(scale * math.sqrt(2 * math.pi)))
_of_normal("pdf", lambda z, scale: np.exp(-0.5 * z * z) / (scale * math.sqrt(2 * math.pi)))
_of_normal("cdf", lambda z, _: _special("ndtr", z))
_of_normal("sf", lambda z, _: _special("ndtr", -z))
_of_normal("logcdf", lambda z, _: _special("log_ndtr", z))
_of_normal("logsf", lambda z, _: _special("log_ndtr", -z))
_of_normal("ppf", lambda q, _: _special("ndtri", q))
_of_normal("isf", lambda q, _: -_special("ndtri", q))


# Other distributions


@defines("scipy.special.betaincc")
def _upper_beta(a: Any, b: Any, x: Any) -> Any:
    lower = _special("betainc", a, b, x)
    return np.where(lower < 0.5, 1.0 - lower, _special("betainc", b, a, 1.0 - x))


@defines("scipy.special.betainccinv")
def _upper_beta_inverse(a: Any, b: Any, p: Any) -> Any:
    return np.where(p > 0.5, _special("betaincinv", a, b, 1.0 - p), 1.0 - _special("betaincinv", b, a, p))


@defines("scipy.special.stdtr")
def _student(df: Any, t: Any) -> Any:
    """Each formula is used where its argument is the one that is far from 1."""
    tail = 0.5 * _special("betainc", 0.5 * df, 0.5, df / (df + t * t))
    middle = 0.5 + 0.5 * np.sign(t) * _special("betainc", 0.5, 0.5 * df, t * t / (df + t * t))
    return np.where(np.isinf(df), _special("ndtr", t), np.where(tail > 0.25, middle, np.where(t < 0, tail, 1.0 - tail)))


@defines("scipy.special.stdtrit")
def _student_inverse(df: Any, p: Any) -> Any:
    tails = 2.0 * np.minimum(p, 1.0 - p)
    outer, inner = _special("betaincinv", 0.5 * df, 0.5, tails), _special("betaincinv", 0.5, 0.5 * df, 1.0 - tails)
    ratio = np.where(outer < 0.5, (1.0 - outer) / outer, inner / (1.0 - inner))
    return np.where(np.isinf(df), _special("ndtri", p), np.sign(p - 0.5) * np.sqrt(df * ratio))


@defines("scipy.special.ellipe")
def _complete_elliptic(m: Any) -> Any:
    return _special("ellipeinc", np.full_like(m, 0.5 * math.pi), m)


@defines("scipy.special.factorial")
def _factorial(n: Any, exact: bool = False) -> Any:
    if exact:
        raise no_device_form("scipy.special.factorial")
    return np.where(n < 0, 0.0, _special("gamma", n + 1.0))


# Quantiles


@defines("numpy.nanquantile")
def _nanquantile(a: Any, q: Any, axis: Any = None, *, method: str, keepdims: bool, weights: Any) -> Any:
    if method != "linear" or weights is not None or isinstance(axis, tuple):
        raise no_device_form("numpy.nanquantile")
    ordered = np.sort(np.ravel(a) if axis is None else np.moveaxis(a, axis, -1))  # NaN comes last
    last = np.maximum(np.sum(~np.isnan(ordered), -1, keepdims=True) - 1, 0)
    rank = last * np.ravel(np.asarray(q))
    below = np.floor(rank).astype(np.intp)
    lower, upper = (np.take_along_axis(ordered, each, -1) for each in (below, np.minimum(below + 1, last)))
    result = np.moveaxis(np.where(rank > below, lower + (rank - below) * (upper - lower), lower), -1, 0)
    kept = [1 if axis is None or k == axis % a.ndim else length for k, length in enumerate(a.shape)]
    shape = (*np.shape(q), *(kept if keepdims else result.shape[1:]))
    dtype = np.result_type(a.dtype, q if isinstance(q, int | float) else np.asarray(q), 1.0)
    return result.reshape(shape).astype(dtype)


@defines("numpy.nanpercentile")
def _nanpercentile(a: Any, q: Any, *args: Any, **options: Any) -> Any:
    return _nanquantile(a, q / 100 if isinstance(q, int | float) else np.asarray(q) / 100, *args, **options)


# Distances, for which CuPy needs a further library


@defines("scipy.spatial.distance.cdist")
def _distances(XA: Any, XB: Any, metric: Any = "euclidean") -> Any:
    gaps = np.abs(np.asarray(XA, float)[:, None] - np.asarray(XB, float))
    if metric not in ("euclidean", "sqeuclidean"):
        raise no_device_form(f"the metric {metric}")
    return np.sum(gaps * gaps, -1) ** (0.5 if metric == "euclidean" else 1)


@defines("scipy.spatial.distance.euclidean")
def _euclidean(u: Any, v: Any, w: Any = None) -> Any:
    squares = np.abs(np.subtract(u, v, dtype=np.result_type(u, v, 1.0))) ** 2
    return np.sqrt(np.sum(squares if w is None else w * squares, -1))


@defines("scipy.spatial.distance.pdist")
def _distances_within(X: Any, metric: Any = "euclidean") -> Any:
    return _distances(X, X, metric)[np.triu_indices(len(X), 1)]


@defines("scipy.spatial.distance.squareform")
def _squareform(X: Any, force: str = "no", checks: bool = True) -> Any:
    if X.ndim == 2:
        return X[np.triu_indices(len(X), 1)]
    size = math.isqrt(2 * len(X)) + 1
    square = np.zeros((size, size), X.dtype)
    square[np.triu_indices(size, 1)] = X
    return square + square.T
