"""`np.emath`: the usual functions, made complex where the real ones are undefined."""

import numpy as np

from .. import adjoint
from ..annotations import Array


def _complex_if(x: Array, is_outside: Array) -> Array:
    if not np.iscomplexobj(x) and np.count_nonzero(is_outside):
        return x.astype(np.result_type(x, np.complex64))
    return x


def _register_on_half_line(operation: object, function: np.ufunc) -> None:
    @adjoint(operation, composite=True, shape="x")
    def on_half_line(x: Array) -> Array:
        x = np.asarray(x)
        return function(_complex_if(x, x < 0))


def _register_on_interval(operation: object, function: np.ufunc) -> None:
    @adjoint(operation, composite=True, shape="x")
    def on_interval(x: Array) -> Array:
        x = np.asarray(x)
        return function(_complex_if(x, np.abs(x) > 1))


for _function in (np.sqrt, np.log, np.log2, np.log10):
    _register_on_half_line(getattr(np.emath, _function.__name__), _function)
for _inverse in (np.arcsin, np.arccos, np.arctanh):
    _register_on_interval(getattr(np.emath, _inverse.__name__), _inverse)


@adjoint(np.emath.logn, composite=True)
def logn(n: Array, x: Array) -> Array:
    return np.emath.log(x) / np.emath.log(n)


@adjoint(np.emath.power, composite=True)
def power(x: Array, p: Array) -> Array:
    x = np.asarray(x)
    return np.power(_complex_if(x, x < 0), np.asarray(p))
