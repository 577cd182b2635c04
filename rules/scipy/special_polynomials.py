"""Orthogonal polynomials and hypergeometric functions, in their argument (DLMF 18.9, 13.3 and 15.5)."""

from collections.abc import Callable

import numpy as np
from scipy import special

from tangentish import d

from .. import adjoint
from ..annotations import Array


def one_lower(n: Array) -> Array:
    """The degree of the derivative. Degree 0 stays, for each slope below has a factor that vanishes there."""
    degree = np.asarray(n)
    return degree - (degree != 0)


adjoint(one_lower, constant=True, dtype="same", shape="n")


def _gegenbauer_slope(n: Array, alpha: Array, x: Array) -> Array:
    return np.multiply(np.not_equal(n, 0), alpha) * 2.0 * special.eval_gegenbauer(one_lower(n), np.add(alpha, 1.0), x)


def _chebyt_slope(n: Array, x: Array) -> Array:
    return n * special.eval_chebyu(one_lower(n), x)


def _legendre_slope(n: Array, x: Array) -> Array:
    return _gegenbauer_slope(np.where(n < 0, -n - 1, n), 0.5, x)


def _chebyu_slope(n: Array, x: Array) -> Array:
    return np.sign(n + 1) * _gegenbauer_slope(np.where(n == -1, 0, np.abs(n + 1) - 1), 1.0, x)


def _jacobi_slope(n: Array, alpha: Array, beta: Array, x: Array) -> Array:
    return (n != 0) * 0.5 * (n + alpha + beta + 1.0) * special.eval_jacobi(one_lower(n), alpha + 1.0, beta + 1.0, x)


def _laguerre_slope(n: Array, alpha: Array, x: Array) -> Array:
    return -1.0 * np.not_equal(n, 0) * special.eval_genlaguerre(one_lower(n), np.add(alpha, 1.0), x)


def _in_x(polynomial: Callable[..., Array], slope: Callable[..., Array]) -> None:
    @adjoint(polynomial, elementwise=True, poles=True)
    def orthogonal_polynomial(y: Array, n: Array, x: Array) -> None:
        d[x] = d[y] * slope(np.asarray(n), x)


_in_x(special.eval_chebyt, _chebyt_slope)
_in_x(special.eval_chebyu, _chebyu_slope)
_in_x(special.eval_legendre, _legendre_slope)
_in_x(special.eval_chebyc, lambda n, x: _chebyt_slope(n, 0.5 * x))
_in_x(special.eval_chebys, lambda n, x: 0.5 * _chebyu_slope(n, 0.5 * x))
_in_x(special.eval_sh_chebyt, lambda n, x: 2.0 * _chebyt_slope(n, 2.0 * x - 1.0))
_in_x(special.eval_sh_chebyu, lambda n, x: 2.0 * _chebyu_slope(n, 2.0 * x - 1.0))
_in_x(special.eval_sh_legendre, lambda n, x: 2.0 * _legendre_slope(n, 2.0 * x - 1.0))
_in_x(special.eval_laguerre, lambda n, x: _laguerre_slope(n, 0.0, x))
_in_x(special.eval_hermite, lambda n, x: 2.0 * n * special.eval_hermite(one_lower(n), x))
_in_x(special.eval_hermitenorm, lambda n, x: n * special.eval_hermitenorm(one_lower(n), x))


@adjoint(special.eval_gegenbauer, elementwise=True, poles=True)
def eval_gegenbauer(y: Array, n: Array, alpha: Array, x: Array) -> None:
    d[x] = d[y] * _gegenbauer_slope(n, alpha, x)


@adjoint(special.eval_genlaguerre, elementwise=True)
def eval_genlaguerre(y: Array, n: Array, alpha: Array, x: Array) -> None:
    d[x] = d[y] * _laguerre_slope(n, alpha, x)


@adjoint(special.assoc_laguerre, composite=True)
def assoc_laguerre(x: Array, n: Array, k: Array = 0.0) -> Array:
    return special.eval_genlaguerre(n, k, x)


@adjoint(special.eval_jacobi, elementwise=True, poles=True)
def eval_jacobi(y: Array, n: Array, alpha: Array, beta: Array, x: Array) -> None:
    d[x] = d[y] * _jacobi_slope(np.asarray(n), np.asarray(alpha), np.asarray(beta), x)


@adjoint(special.eval_sh_jacobi, elementwise=True, poles=True)
def eval_sh_jacobi(y: Array, n: Array, p: Array, q: Array, x: Array) -> None:
    degree = np.asarray(n)
    slope = _jacobi_slope(degree, np.subtract(p, q), np.subtract(q, 1.0), 2.0 * x - 1.0)
    d[x] = d[y] * 2.0 * slope / special.binom(2.0 * degree + p - 1.0, degree)


@adjoint(special.hyp0f1, elementwise=True, poles=True)
def hyp0f1(y: Array, v: Array, z: Array) -> None:
    d[z] = d[y] * special.hyp0f1(np.add(v, 1.0), z) / v


@adjoint(special.hyp1f1, elementwise=True, poles=True)
def hyp1f1(y: Array, a: Array, b: Array, x: Array) -> None:
    slope = np.divide(a, b) * special.hyp1f1(np.add(a, 1.0), np.add(b, 1.0), x)
    d[x] = d[y] * np.where(np.equal(a, 0), 0.0, slope)


@adjoint(special.hyperu, elementwise=True, poles=True)
def hyperu(y: Array, a: Array, b: Array, x: Array) -> None:
    d[x] = -d[y] * a * special.hyperu(np.add(a, 1.0), np.add(b, 1.0), x)


@adjoint(special.hyp2f1, elementwise=True, poles=True)
def hyp2f1(y: Array, a: Array, b: Array, c: Array, z: Array) -> None:
    factor = np.multiply(a, b)
    slope = factor / c * special.hyp2f1(np.add(a, 1.0), np.add(b, 1.0), np.add(c, 1.0), z)
    d[z] = d[y] * np.where(factor == 0, 0.0, slope)
