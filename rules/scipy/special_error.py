"""The error function and its relatives in scipy.special."""

import math

import numpy as np
from scipy import special

from tangentish import d

from .. import adjoint
from ..annotations import Array

TWO_OVER_SQRT_PI = 2.0 / math.sqrt(math.pi)
SQRT_TWO_PI = math.sqrt(2.0 * math.pi)
SQRT_TWO = math.sqrt(2.0)


@adjoint(special.erf, elementwise=True)
def erf(y: Array, z: Array) -> None:
    d[z] = d[y] * TWO_OVER_SQRT_PI * np.exp(-z * z)


@adjoint(special.erfc, elementwise=True)
def erfc(y: Array, z: Array) -> None:
    d[z] = d[y] * -TWO_OVER_SQRT_PI * np.exp(-z * z)


@adjoint(special.erfi, elementwise=True)
def erfi(y: Array, z: Array) -> None:
    d[z] = d[y] * TWO_OVER_SQRT_PI * np.exp(z * z)


def _erfcx_slope(z: Array, value: Array) -> Array:
    """The slope of `erfcx`. For large `x` the exact formula cancels, so the asymptotic series is used."""
    far = (np.abs(z) > 30.0) & (np.real(z) >= 0)
    u = 0.5 * (1.0 / np.where(far, z, 1.0)) ** 2
    series = u * (1.0 - 3.0 * u * (1.0 - 5.0 * u * (1.0 - 7.0 * u * (1.0 - 9.0 * u * (1.0 - 11.0 * u)))))
    return np.where(far, -TWO_OVER_SQRT_PI * series, 2.0 * z * value - TWO_OVER_SQRT_PI)


@adjoint(special.erfcx, elementwise=True)
def erfcx(y: Array, z: Array) -> None:
    d[z] = d[y] * _erfcx_slope(z, y)


@adjoint(special.wofz, elementwise=True, holomorphic=False)  # complex even for real z, so it conjugates itself
def wofz(y: Array, z: Array) -> None:
    d[z] = d[y] * 1j * np.conj(_erfcx_slope(-1j * z, y))


@adjoint(special.dawsn, elementwise=True)
def dawsn(y: Array, z: Array) -> None:
    if np.iscomplexobj(z):
        d[z] = d[y] * (1.0 - 2.0 * z * y)
    else:
        d[z] = d[y] * np.real(_erfcx_slope(-1j * z, special.wofz(z + 0j))) / -TWO_OVER_SQRT_PI


@adjoint(special.voigt_profile, elementwise=True, poles=True)
def voigt_profile(y: Array, x: Array, sigma: Array, gamma: Array) -> None:
    width = np.where(sigma == 0, 1.0, sigma)
    z = (gamma - 1j * x) / (SQRT_TWO * width)
    slope = _erfcx_slope(z, special.erfcx(z))
    lorentzian = -1.0 / (np.pi * np.where(sigma == 0, gamma - 1j * x, 1.0) ** 2)
    in_gamma = np.where(sigma == 0, lorentzian, slope / (SQRT_TWO * SQRT_TWO_PI * width * width))
    d[x] = d[y] * np.imag(in_gamma)
    d[sigma] = d[y] * np.where(sigma == 0, 0.0, -(y + np.real(z * slope) / (SQRT_TWO_PI * width)) / width)
    d[gamma] = d[y] * np.real(in_gamma)


@adjoint(special.erfinv, elementwise=True, poles=True)
def erfinv(y: Array, x: Array) -> None:
    d[x] = d[y] * np.exp(y * y) / TWO_OVER_SQRT_PI


@adjoint(special.erfcinv, elementwise=True, poles=True)
def erfcinv(y: Array, x: Array) -> None:
    d[x] = d[y] * np.exp(y * y) / -TWO_OVER_SQRT_PI


def normal_density(z: Array) -> Array:
    return np.exp(-0.5 * z * z) / SQRT_TWO_PI


def log_ndtr_slope(z: Array) -> Array:
    """The density over the distribution function, which both underflow in the left tail."""
    return 2.0 / SQRT_TWO_PI / special.erfcx(z / -SQRT_TWO)


@adjoint(log_ndtr_slope, elementwise=True)
def log_ndtr_slope_rule(y: Array, z: Array) -> None:
    # Differentiating the formula would divide infinity by infinity in the right tail.
    far = np.real(z) < -50.0
    u = 1.0 / np.where(far, z, 1.0) ** 2
    d[z] = d[y] * np.where(far, u * (1.0 - u * (6.0 - u * (50.0 - 518.0 * u))) - 1.0, -y * (z + y))


@adjoint(special.ndtr, elementwise=True)
def ndtr(y: Array, x: Array) -> None:
    d[x] = d[y] * normal_density(x)


@adjoint(special.log_ndtr, elementwise=True)
def log_ndtr(y: Array, x: Array) -> None:
    d[x] = d[y] * log_ndtr_slope(x)


@adjoint(special.ndtri, elementwise=True, poles=True)
def ndtri(y: Array, p: Array) -> None:
    d[p] = d[y] / normal_density(y)


@adjoint(special.ndtri_exp, elementwise=True, poles=True)
def ndtri_exp(y: Array, x: Array) -> None:
    d[x] = d[y] / log_ndtr_slope(y)


@adjoint(special.owens_t, elementwise=True)
def owens_t(y: Array, h: Array, a: Array) -> None:
    d[h] = -0.5 * d[y] * normal_density(h) * special.erf(a * h / SQRT_TWO)
    d[a] = d[y] * np.exp(-0.5 * h * h * (1.0 + a * a)) / (2.0 * np.pi * (1.0 + a * a))
