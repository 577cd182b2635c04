"""The gamma and beta functions of scipy.special, complete and incomplete."""

import math
from typing import Any

import numpy as np
from scipy import special

from tangentish import d

from .. import adjoint
from ..annotations import Array

adjoint(special.gammasgn, constant=True, elementwise=True)


@adjoint(special.gamma, elementwise=True, poles=True)
def gamma(y: Array, z: Array) -> None:
    d[z] = d[y] * y * special.psi(z)


@adjoint(special.gammaln, special.loggamma, elementwise=True, poles=True)
def gammaln(y: Array, x: Array) -> None:
    d[x] = d[y] * special.psi(x)


def _rgamma_slope(z: Array, value: Array) -> Array:
    """The slope of `rgamma`. At its zeros 0, -1, -2, ... digamma is infinite, so the reflection formula is used."""
    zero = (z == np.round(np.real(z))) & (np.real(z) <= 0)
    mirror = np.where(zero, 1.0 - z, 1.0)
    reflected = special.gamma(mirror) * (np.cos(np.pi * z) - special.psi(mirror) * np.sin(np.pi * z) / np.pi)
    return np.where(zero, reflected, -value * special.psi(np.where(zero, 1.0, z)))


@adjoint(special.rgamma, elementwise=True)
def rgamma(y: Array, z: Array) -> None:
    d[z] = d[y] * _rgamma_slope(z, y)


def _complex_trigamma(z: Array) -> Array:
    """Reflect into the right half-plane, step away from zero, and sum the asymptotic series (DLMF 5.15)."""
    left = np.real(z) < 0
    w = np.where(left, 1.0 - z, z)
    total = 0.0
    for step in range(16):
        total = total + 1.0 / (w + step) ** 2
    r = 1.0 / (w + 16.0)
    u = r * r
    total = total + r + u / 2 + r * u * (1 / 6 - u * (1 / 30 - u * (1 / 42 - u * (1 / 30 - u * 5 / 66))))
    turn = np.exp(2j * np.pi * np.where(left, np.where(np.imag(z) < 0, -z, z), 0.5))
    return np.where(left, -4.0 * np.pi**2 * turn / (1.0 - turn) ** 2 - total, total)


@adjoint(special.psi, elementwise=True, poles=True)
def psi(y: Array, z: Array) -> None:
    d[z] = d[y] * (_complex_trigamma(z) if np.iscomplexobj(z) else special.zeta(2.0, z))


@adjoint(special.polygamma, elementwise=True, poles=True)
def polygamma(y: Array, n: Array, x: Array) -> None:
    d[x] = d[y] * special.polygamma(np.add(n, 1), x)


@adjoint(special.zeta, elementwise=True, poles=True)
def zeta(y: Array, x: Array, q: Array = None, out: Array = None) -> None:
    d[q] = -d[y] * x * special.zeta(np.add(x, 1.0), q)


@adjoint(special.multigammaln, composite=True, shape="a")
def multigammaln(a: Array, d: int) -> Array:
    a = np.asarray(a)
    if np.any(a <= 0.5 * (d - 1)):
        raise ValueError("condition a > 0.5 * (d-1) not met")
    total = np.float64(0.25 * d * (d - 1) * math.log(math.pi))
    for step in range(int(d)):
        total = total + special.gammaln(a - 0.5 * step)
    return total


@adjoint(special.factorial, elementwise=True, discards=True)
def factorial(y: Array, n: Array, exact: bool = False) -> None:
    d[n] = d[y] * y * special.psi(np.where(n < 0, 1.0, n + 1.0))


@adjoint(special.beta, elementwise=True, poles=True)
def beta(y: Array, a: Array, b: Array) -> None:
    both = special.psi(a + b)
    d[a] = d[y] * y * (special.psi(a) - both)
    d[b] = d[y] * y * (special.psi(b) - both)


@adjoint(special.betaln, elementwise=True, poles=True)
def betaln(y: Array, a: Array, b: Array) -> None:
    both = special.psi(a + b)
    d[a] = d[y] * (special.psi(a) - both)
    d[b] = d[y] * (special.psi(b) - both)


@adjoint(special.poch, elementwise=True, poles=True)
def poch(y: Array, z: Array, m: Array) -> None:
    top = special.psi(z + m)
    vanishes = y == 0
    at_zero = special.gamma(np.where(vanishes, z + m, 1.0)) * _rgamma_slope(np.where(vanishes, z, 1.0), 1.0)
    d[z] = d[y] * np.where(m == 0, 0.0, np.where(vanishes, at_zero, y * (top - special.psi(z))))
    d[m] = d[y] * y * top


@adjoint(special.binom, elementwise=True, poles=True)
def binom(z: Array, x: Array, y: Array) -> None:
    # Where x - y is a negative integer the result is 0, but its slope is not.
    rest, vanishes = x - y + 1.0, z == 0
    top = special.gamma(np.where(vanishes, x + 1.0, 1.0))
    over_y, over_rest = special.rgamma(y + 1.0), special.rgamma(rest)
    in_rest = np.where(vanishes, top * over_y * _rgamma_slope(rest, over_rest), -z * special.psi(rest))
    in_y = np.where(vanishes, top * over_rest * _rgamma_slope(y + 1.0, over_y), -z * special.psi(y + 1.0))
    d[x] = d[z] * (z * special.psi(x + 1.0) + in_rest)
    d[y] = d[z] * (in_y - in_rest)


@adjoint(special.comb, composite=True)
def comb(N: Array, k: Array, *, exact: bool = False, repetition: bool = False) -> Array:
    n, k = np.asarray(N), np.asarray(k)
    if repetition:
        return np.where((k == 0) & (n >= 0), 1.0, comb(n + (k - 1.0), k))[()]
    return np.where((k <= n) & (n >= 0) & (k >= 0), special.binom(n, k), 0.0)[()]


@adjoint(special.perm, composite=True)
def perm(N: Array, k: Array, exact: bool = False) -> Array:
    n, k = np.asarray(N), np.asarray(k)
    return np.where((k <= n) & (n >= 0) & (k >= 0), special.poch(n - k + 1, k), 0.0)[()]


# The incomplete functions have no closed-form slope in their parameters. These helpers differentiate a series or a
# continued fraction term by term, from the last term back, on whichever side of the mode it converges fast.


def terms_needed(parameter: Array) -> int:
    largest = np.max(parameter, initial=0.0, where=np.isfinite(parameter))
    if largest > 1e10:
        raise NotImplementedError("the slope in a shape parameter above 1e10 would take too many terms")
    return 40 + int(9.0 * math.sqrt(largest))


adjoint(terms_needed, constant=True, dtype=int)


def gammainc_slope_in_a(a: Array, x: Array) -> Array:
    """From the series DLMF 8.7.1 and the even part of the continued fraction 8.9.2."""
    ends = (x == 0) | (x == np.inf)
    a, x = np.asarray(a, np.float64), np.asarray(np.where(ends, 1.0, x), np.float64)
    upper, count = x > a + 3.0, terms_needed(a)
    low: Array = np.where(upper, a, x)
    high: Array = np.where(upper, x, a + 3.0)
    series, dseries = np.ones_like(low), np.zeros_like(low)
    fraction, dfraction = high + 2 * count + 1 - a, np.zeros_like(low)
    for n in range(count, 0, -1):
        ratio = low / (a + n)
        dseries = ratio * (dseries - series / (a + n))
        series = 1.0 + ratio * series
        tail = n * (a - n) / fraction
        dfraction = (n - tail * dfraction) / fraction - 1.0
        fraction = high + 2 * n - 1 - a + tail
    from_below = special.gammainc(a, x) * (np.log(x) - special.psi(a + 1.0) + dseries / series)
    from_above = special.gammaincc(a, x) * (special.psi(a) - np.log(x) + dfraction / fraction)
    return np.where(ends, 0.0, np.where(upper, from_above, from_below))


def betainc_slopes(a: Array, b: Array, x: Array) -> tuple[Any, Any]:
    """The slopes in a and in b, from the continued fraction DLMF 8.17.22."""
    ends = (x == 0) | (x == 1)
    a, b, x = np.asarray(a, np.float64), np.asarray(b, np.float64), np.asarray(np.where(ends, 0.5, x), np.float64)
    swap = x > (a + 1.0) / (a + b + 2.0)
    p: Array = np.where(swap, b, a)
    q: Array = np.where(swap, a, b)
    t: Array = np.where(swap, 1.0 - x, x)
    fraction, dp, dq = np.ones_like(t), np.zeros_like(t), np.zeros_like(t)
    for m in range(terms_needed(a + b) // 2, 0, -1):
        top = p + 2 * m
        factor = m * t / ((top - 1.0) * top * fraction)
        tail = factor * (q - m)
        dp, dq = -tail * (1.0 / (top - 1.0) + 1.0 / top + dp / fraction), factor - tail * dq / fraction
        fraction = 1.0 + tail
        first, second = p + (m - 1), p + q + (m - 1)
        tail = -first * second * t / ((top - 2.0) * (top - 1.0) * fraction)
        dp = tail * (1.0 / first + 1.0 / second - 1.0 / (top - 2.0) - 1.0 / (top - 1.0) - dp / fraction)
        dq = tail * (1.0 / second - dq / fraction)
        fraction = 1.0 + tail
    value, both = np.where(ends, 0.0, special.betainc(p, q, t)), special.psi(p + q)
    in_p = value * (np.log(t) - special.psi(p + 1.0) + both - dp / fraction)
    in_q = value * (np.where(swap, np.log(x), np.log1p(-x)) - special.psi(q) + both - dq / fraction)
    return np.where(swap, -in_q, in_p), np.where(swap, -in_p, in_q)


def gamma_density(a: Array, x: Array) -> Array:
    return np.exp(special.xlogy(a - 1.0, np.where(x == np.inf, 1.0, x)) - x - special.gammaln(a))


def beta_density(a: Array, b: Array, x: Array) -> Array:
    return np.exp(special.xlogy(a - 1.0, x) + special.xlog1py(b - 1.0, -x) - special.betaln(a, b))


@adjoint(special.gammainc, elementwise=True, poles=True)
def gammainc(y: Array, a: Array, x: Array) -> None:
    d[a] = d[y] * gammainc_slope_in_a(a, x)
    d[x] = d[y] * gamma_density(a, x)


@adjoint(special.gammaincc, elementwise=True, poles=True)
def gammaincc(y: Array, a: Array, x: Array) -> None:
    d[a] = -d[y] * gammainc_slope_in_a(a, x)
    d[x] = -d[y] * gamma_density(a, x)


@adjoint(special.gammaincinv, elementwise=True, poles=True)
def gammaincinv(x: Array, a: Array, p: Array) -> None:
    d[p] = d[x] / gamma_density(a, x)
    d[a] = np.where((p == 0) | (p == 1), 0.0, -d[p] * gammainc_slope_in_a(a, x))


@adjoint(special.gammainccinv, elementwise=True, poles=True)
def gammainccinv(x: Array, a: Array, p: Array) -> None:
    d[p] = -d[x] / gamma_density(a, x)
    d[a] = np.where((p == 0) | (p == 1), 0.0, d[p] * gammainc_slope_in_a(a, x))


@adjoint(special.betainc, elementwise=True, poles=True)
def betainc(y: Array, a: Array, b: Array, x: Array) -> None:
    in_a, in_b = betainc_slopes(a, b, x)
    d[a] = d[y] * in_a
    d[b] = d[y] * in_b
    d[x] = d[y] * beta_density(a, b, x)


@adjoint(special.betaincc, elementwise=True, poles=True)
def betaincc(y: Array, a: Array, b: Array, x: Array) -> None:
    in_a, in_b = betainc_slopes(a, b, x)
    d[a] = -d[y] * in_a
    d[b] = -d[y] * in_b
    d[x] = -d[y] * beta_density(a, b, x)


@adjoint(special.betaincinv, elementwise=True, poles=True)
def betaincinv(x: Array, a: Array, b: Array, p: Array) -> None:
    in_a, in_b = betainc_slopes(a, b, x)
    d[p] = d[x] / beta_density(a, b, x)
    d[a] = np.where((p == 0) | (p == 1), 0.0, -d[p] * in_a)
    d[b] = np.where((p == 0) | (p == 1), 0.0, -d[p] * in_b)


@adjoint(special.betainccinv, elementwise=True, poles=True)
def betainccinv(x: Array, a: Array, b: Array, p: Array) -> None:
    in_a, in_b = betainc_slopes(a, b, x)
    d[p] = -d[x] / beta_density(a, b, x)
    d[a] = np.where((p == 0) | (p == 1), 0.0, d[p] * in_a)
    d[b] = np.where((p == 0) | (p == 1), 0.0, d[p] * in_b)
