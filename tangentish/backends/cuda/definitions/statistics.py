"""Special functions, the normal distribution and distances."""

import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..runtime.uploads import no_device_form
from .table import defines

# The normal distribution


def _special(name: str, x: Any) -> Any:
    return getattr(importlib.import_module("scipy.special"), name)(x)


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


@defines("scipy.special.factorial")
def _factorial(n: Any, exact: bool = False) -> Any:
    if exact:
        raise no_device_form("scipy.special.factorial")
    return np.where(n < 0, 0.0, _special("gamma", n + 1.0))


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
