"""Bessel, Airy and Struve functions, in their argument. The slopes are the recurrences of DLMF 10.6 and 10.29."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from tangentish import d

from .. import adjoint, tangent
from ..annotations import Array
from ..kinks import Kink


@adjoint(special.j0, elementwise=True)
def j0(y: Array, x: Array) -> None:
    d[x] = -d[y] * special.j1(x)


@adjoint(special.j1, elementwise=True)
def j1(y: Array, x: Array) -> None:
    d[x] = 0.5 * d[y] * (special.j0(x) - special.jv(2.0, x))


@adjoint(special.y0, elementwise=True, poles=True)
def y0(y: Array, x: Array) -> None:
    d[x] = -d[y] * special.y1(x)


@adjoint(special.y1, elementwise=True, poles=True)
def y1(y: Array, x: Array) -> None:
    d[x] = d[y] * (special.y0(x) - y / x)


@adjoint(special.i0, elementwise=True)
def i0(y: Array, x: Array) -> None:
    d[x] = d[y] * special.i1(x)


@adjoint(special.i1, elementwise=True)
def i1(y: Array, x: Array) -> None:
    d[x] = 0.5 * d[y] * (special.i0(x) + special.iv(2.0, x))


def _scaled_kink(unscaled: Array, x: Array, dx: Array) -> Kink:
    """The scale `exp(-|x|)` is `cosh(x) - sinh(|x|)`."""
    return x == 0, unscaled * np.cosh(x), -unscaled * (1.0 + x * x / 6.0), x * x, dx * dx


def _i0e_kink(x: Array, dx: Array) -> Kink:
    return _scaled_kink(special.i0(x), x, dx)


def _i1e_kink(x: Array, dx: Array) -> Kink:
    return _scaled_kink(special.i1(x), x, dx)


def _ive_kink(v: Array, z: Array, dz: Array) -> Kink:
    return _scaled_kink(special.iv(v, z), np.real(z), np.real(dz))


@adjoint(special.i0e, elementwise=True, kink=_i0e_kink)
def i0e(y: Array, x: Array) -> None:
    d[x] = d[y] * (special.i1e(x) - np.sign(x) * y)


@adjoint(special.i1e, elementwise=True, kink=_i1e_kink)
def i1e(y: Array, x: Array) -> None:
    d[x] = d[y] * (np.where(x == 0, 0.5, special.i0e(x) - y / (x + (x == 0))) - np.sign(x) * y)


@adjoint(special.k0, elementwise=True, poles=True)
def k0(y: Array, x: Array) -> None:
    d[x] = -d[y] * special.k1(x)


@adjoint(special.k1, elementwise=True, poles=True)
def k1(y: Array, x: Array) -> None:
    d[x] = -d[y] * (special.k0(x) + y / x)


@adjoint(special.k0e, elementwise=True, poles=True)
def k0e(y: Array, x: Array) -> None:
    d[x] = d[y] * (y - special.k1e(x))


@adjoint(special.k1e, elementwise=True, poles=True)
def k1e(y: Array, x: Array) -> None:
    d[x] = d[y] * (y - special.k0e(x) - y / x)


def _by_neighbours(function: Callable[..., Array], below: float, above: float, own: complex = 0.0) -> None:
    """Register a function whose slope is a weighted sum of itself and the two neighbouring orders."""

    # Hankel functions are complex for real z too.
    @adjoint(function, elementwise=True, poles=True, holomorphic=False)
    def bessel(y: Array, v: Array, z: Array) -> None:
        slope = below * function(np.subtract(v, 1), z) + above * function(np.add(v, 1), z)
        d[z] = d[y] * np.conj(slope + own * y if own else slope)


for _function in (special.jv, special.yv, special.yn, special.hankel1, special.hankel2):
    _by_neighbours(_function, 0.5, -0.5)
_by_neighbours(special.iv, 0.5, 0.5)
_by_neighbours(special.kv, -0.5, -0.5)
_by_neighbours(special.kn, -0.5, -0.5)
_by_neighbours(special.kve, -0.5, -0.5, 1.0)
_by_neighbours(special.hankel1e, 0.5, -0.5, -1j)
_by_neighbours(special.hankel2e, 0.5, -0.5, 1j)


# These are scaled by exp(-|Re z|) or exp(-|Im z|), which is not holomorphic.


@adjoint(special.ive, elementwise=True, poles=True, holomorphic=False, kink=_ive_kink)
def ive(y: Array, v: Array, z: Array) -> None:
    slope = 0.5 * (special.ive(np.subtract(v, 1), z) + special.ive(np.add(v, 1), z))
    d[z] = d[y] * np.conj(slope) - np.sign(np.real(z)) * np.real(d[y] * np.conj(y))


def _scaled_by_imaginary_part(function: Callable[..., Array]) -> None:
    @adjoint(function, elementwise=True, poles=True, holomorphic=False)
    def scaled_bessel(y: Array, v: Array, z: Array) -> None:
        d[z] = 0.5 * d[y] * np.conj(function(np.subtract(v, 1), z) - function(np.add(v, 1), z))
        if np.iscomplexobj(z):
            d[z] = d[z] - 1j * np.sign(np.imag(z)) * np.real(d[y] * np.conj(y))


_scaled_by_imaginary_part(special.jve)
_scaled_by_imaginary_part(special.yve)


def checked_order(v: Array, n: int) -> Array:
    """The order as floats. SciPy takes the orders from `v - n` to `v + n` in the dtype of `v`."""
    given, order = np.asarray(v), np.asarray(v, np.float64)
    if given.dtype.kind in "iu":
        limits = np.iinfo(given.dtype)
        if np.any((order - n < limits.min) | (order + n > limits.max)):
            raise NotImplementedError("SciPy's own result wraps around in the dtype of the order; pass it as a float")
    return order[()]


adjoint(checked_order, constant=True, dtype=np.float64, shape="v")


def _nth_derivative(function: Callable[..., Array]) -> None:
    @adjoint(function, elementwise=True, poles=True, holomorphic=False, promotes=False)
    def bessel_derivative(y: Array, v: Array, z: Array, n: int = 1) -> None:
        d[z] = d[y] * np.conj(function(checked_order(v, n), z, int(n) + 1))


for _function in (special.jvp, special.yvp, special.ivp, special.kvp, special.h1vp, special.h2vp):
    _nth_derivative(_function)


def _spherical(function: Callable[..., Array], below: float, above: float) -> None:
    @adjoint(function, elementwise=True, poles=True)
    def spherical_bessel(y: Array, n: Array, z: Array, derivative: bool = False) -> None:
        # DLMF 10.51: this form of the recurrence does not divide by z.
        order = np.asarray(n)
        lower = np.where(order == 0, 0.0, order * function(np.maximum(order, 1) - 1, z, True))
        upper = (order + 1) * function(order + 1, z, True)
        if derivative:
            d[z] = d[y] * (below * lower + above * upper) / (2 * order + 1)
        else:
            d[z] = d[y] * function(n, z, True)


_spherical(special.spherical_jn, 1.0, -1.0)
_spherical(special.spherical_yn, 1.0, -1.0)
_spherical(special.spherical_in, 1.0, 1.0)
_spherical(special.spherical_kn, -1.0, -1.0)


@adjoint(special.airy, results=4)
def airy(y: Any, z: Array) -> None:
    ai, aip, bi, bip = y
    d[z] = d[y][0] * np.conj(aip) + d[y][1] * np.conj(z * ai) + d[y][2] * np.conj(bip) + d[y][3] * np.conj(z * bi)
    if np.any(np.isinf(bip)):  # Bi overflows long before Ai stops being useful
        decaying = d[y][0] * np.conj(aip) + d[y][1] * np.conj(z * ai)
        d[z] = np.where(np.isinf(bip) & (d[y][2] == 0) & (d[y][3] == 0), decaying, d[z])


@tangent(special.airy)
def airy_tangent(y: Any, z: Array) -> None:
    ai, aip, bi, bip = y
    d[y] = d[z] * aip, d[z] * z * ai, d[z] * bip, d[z] * z * bi


def _struve_source(v: Array, x: Array) -> Array:
    """The extra term in the recurrences DLMF 11.4.24 and 11.4.26."""
    return (0.5 * x) ** v * special.rgamma(v + 1.5) / np.sqrt(np.pi)


@adjoint(special.struve, elementwise=True, poles=True)
def struve(y: Array, v: Array, x: Array) -> None:
    order = np.asarray(v, np.float64)
    d[x] = 0.5 * d[y] * (special.struve(order - 1, x) - special.struve(order + 1, x) + _struve_source(order, x))


@adjoint(special.modstruve, elementwise=True, poles=True)
def modstruve(y: Array, v: Array, x: Array) -> None:
    order = np.asarray(v, np.float64)
    d[x] = 0.5 * d[y] * (special.modstruve(order - 1, x) + special.modstruve(order + 1, x) + _struve_source(order, x))
