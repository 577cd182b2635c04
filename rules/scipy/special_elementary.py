"""The elementary functions of scipy.special, and its distribution functions, which are incomplete gammas and betas."""

import math

import numpy as np
from scipy import special

from tangentish import d

from .. import adjoint
from ..annotations import Array
from ..numpy.precision import in_double
from .dtypes import dtype_of_call
from .special_gamma import betainc_slopes, gamma_density, gammainc_slope_in_a

DEGREE = math.pi / 180.0

adjoint(special.round, constant=True, elementwise=True)


@adjoint(special.expm1, elementwise=True)
def expm1(y: Array, x: Array) -> None:
    d[x] = d[y] * np.exp(x)


@adjoint(special.log1p, elementwise=True, poles=True)
def log1p(y: Array, x: Array) -> None:
    d[x] = d[y] / (1.0 + x)


@adjoint(special.exp2, elementwise=True)
def exp2(y: Array, x: Array) -> None:
    d[x] = d[y] * y * math.log(2.0)


@adjoint(special.exp10, elementwise=True)
def exp10(y: Array, x: Array) -> None:
    d[x] = d[y] * y * math.log(10.0)


@adjoint(special.cbrt, elementwise=True, poles=True)
def cbrt(y: Array, x: Array) -> None:
    d[x] = d[y] / (3.0 * y * y)


@adjoint(special.cosm1, elementwise=True)
def cosm1(y: Array, x: Array) -> None:
    d[x] = -d[y] * np.sin(x)


@adjoint(special.sindg, elementwise=True)
def sindg(y: Array, x: Array) -> None:
    d[x] = d[y] * DEGREE * special.cosdg(x)


@adjoint(special.cosdg, elementwise=True)
def cosdg(y: Array, x: Array) -> None:
    d[x] = d[y] * -DEGREE * special.sindg(x)


@adjoint(special.tandg, elementwise=True, poles=True)
def tandg(y: Array, x: Array) -> None:
    d[x] = d[y] * DEGREE * (1.0 + y * y)


@adjoint(special.cotdg, elementwise=True, poles=True)
def cotdg(y: Array, x: Array) -> None:
    d[x] = d[y] * -DEGREE * (1.0 + y * y)


@adjoint(special.radian, elementwise=True, linear=True)
def radian(y: Array, degrees: Array, minutes: Array, seconds: Array) -> None:
    d[degrees] = d[y] * DEGREE
    d[minutes] = d[degrees] / 60.0
    d[seconds] = d[degrees] / 3600.0


def exprel_slope(x: Array) -> Array:
    near = np.abs(x) < 0.01
    s, far = np.where(near, x, 0.0), np.where(near, 1.0, x)
    series = 0.5 + s * (1 / 3 + s * (1 / 8 + s * (1 / 30 + s * (1 / 144 + s / 840))))
    return np.where(near, series, (np.exp(far) - special.exprel(far)) / far)


@adjoint(special.exprel, elementwise=True)
def exprel(y: Array, x: Array) -> None:
    d[x] = d[y] * exprel_slope(x)


@adjoint(special.powm1, elementwise=True, poles=True)
def powm1(z: Array, x: Array, y: Array) -> None:
    d[x] = d[z] * y * x ** (y - 1.0 + ((x == 0) & (y == 0)))
    d[y] = d[z] * x**y * np.log(x + (x == 0))


def _boxcox_slope_in_lambda(log_x: Array, lmbda: Array) -> Array:
    """The transform is log_x * exprel(lmbda * log_x), which is smooth through lmbda = 0. At x = 0 it is -1 / lmbda."""
    zero = (log_x == -np.inf) & (lmbda > 0)
    finite = np.where(zero, 0.0, log_x)
    return np.where(zero, 1.0 / np.where(zero, lmbda, 1.0) ** 2, finite * finite * exprel_slope(lmbda * finite))


@adjoint(special.boxcox, elementwise=True, poles=True)
def boxcox(y: Array, x: Array, lmbda: Array) -> None:
    d[x] = d[y] * x ** (lmbda - 1.0)
    d[lmbda] = d[y] * _boxcox_slope_in_lambda(np.log(x), lmbda)


@adjoint(special.boxcox1p, elementwise=True, poles=True)
def boxcox1p(y: Array, x: Array, lmbda: Array) -> None:
    d[x] = d[y] * (1.0 + x) ** (lmbda - 1.0)
    d[lmbda] = d[y] * _boxcox_slope_in_lambda(np.log1p(x), lmbda)


@adjoint(special.inv_boxcox, elementwise=True, poles=True)
def inv_boxcox(x: Array, y: Array, lmbda: Array) -> None:
    d[y] = d[x] * x ** (1.0 - lmbda)
    d[lmbda] = -d[y] * _boxcox_slope_in_lambda(np.log(x), lmbda)


@adjoint(special.inv_boxcox1p, elementwise=True, poles=True)
def inv_boxcox1p(x: Array, y: Array, lmbda: Array) -> None:
    d[y] = d[x] * (1.0 + x) ** (1.0 - lmbda)
    d[lmbda] = -d[y] * _boxcox_slope_in_lambda(np.log1p(x), lmbda)


@adjoint(special.chdtr, elementwise=True, poles=True)
def chdtr(y: Array, v: Array, x: Array) -> None:
    d[v] = 0.5 * d[y] * gammainc_slope_in_a(0.5 * v, 0.5 * x)
    d[x] = 0.5 * d[y] * gamma_density(0.5 * v, 0.5 * x)


@adjoint(special.chdtrc, elementwise=True, poles=True)
def chdtrc(y: Array, v: Array, x: Array) -> None:
    d[v] = -0.5 * d[y] * gammainc_slope_in_a(0.5 * v, 0.5 * x)
    d[x] = -0.5 * d[y] * gamma_density(0.5 * v, 0.5 * x)


@adjoint(special.chdtri, composite=True)
def chdtri(v: Array, p: Array) -> Array:
    value = 2.0 * special.gammainccinv(np.multiply(0.5, v), p)
    return value.astype(dtype_of_call(special.chdtri, v, p))


@adjoint(special.gdtr, composite=True)
def gdtr(a: Array, b: Array, x: Array) -> Array:
    return special.gammainc(b, in_double(a) * x).astype(dtype_of_call(special.gdtr, a, b, x))


@adjoint(special.gdtrc, composite=True)
def gdtrc(a: Array, b: Array, x: Array) -> Array:
    return special.gammaincc(b, in_double(a) * x).astype(dtype_of_call(special.gdtrc, a, b, x))


@adjoint(special.fdtr, composite=True)
def fdtr(dfn: Array, dfd: Array, x: Array) -> Array:
    scaled = in_double(dfn) * x
    value = special.betainc(np.multiply(0.5, dfn), np.multiply(0.5, dfd), scaled / (scaled + dfd))
    return value.astype(dtype_of_call(special.fdtr, dfn, dfd, x))


@adjoint(special.fdtrc, composite=True)
def fdtrc(dfn: Array, dfd: Array, x: Array) -> Array:
    value = special.betainc(np.multiply(0.5, dfd), np.multiply(0.5, dfn), dfd / (in_double(dfn) * x + dfd))
    return value.astype(dtype_of_call(special.fdtrc, dfn, dfd, x))


@adjoint(special.pdtr, elementwise=True)
def pdtr(y: Array, k: Array, m: Array) -> None:
    d[k] = None
    d[m] = -d[y] * gamma_density(np.floor(k) + 1.0, m)


@adjoint(special.pdtrc, elementwise=True)
def pdtrc(y: Array, k: Array, m: Array) -> None:
    d[k] = None
    d[m] = d[y] * gamma_density(np.floor(k) + 1.0, m)


def student_log_density(df: Array, t: Array) -> Array:
    normal = df == np.inf
    if np.any(normal):
        finite = _finite_student_log_density(np.where(normal, 1.0, df), t)
        return np.where(normal, -0.5 * (t * t + math.log(2.0 * math.pi)), finite)
    return _finite_student_log_density(df, t)


def _finite_student_log_density(df: Array, t: Array) -> Array:
    return -special.betaln(0.5 * df, 0.5) - 0.5 * (np.log(df) + (df + 1.0) * np.log1p(t * t / df))


def _stdtr_slope_in_df(df: Array, t: Array) -> Array:
    """The lower tail is half of betainc(df / 2, 1 / 2, df / (df + t * t))."""
    flat = np.isinf(t) | np.isinf(df)
    df, t = np.where(flat, 1.0, df), np.where(flat, 0.0, t)
    in_a = betainc_slopes(0.5 * df, 0.5, df / (df + t * t))[0]
    return -0.25 * np.sign(t) * in_a - 0.5 * t / df * np.exp(student_log_density(df, t))


@adjoint(special.stdtr, elementwise=True)
def stdtr(y: Array, df: Array, t: Array) -> None:
    d[df] = d[y] * _stdtr_slope_in_df(df, t)
    d[t] = d[y] * np.exp(student_log_density(df, t))


@adjoint(special.stdtrit, elementwise=True, poles=True)
def stdtrit(t: Array, df: Array, p: Array) -> None:
    d[p] = d[t] * np.exp(-student_log_density(df, t))
    d[df] = -d[p] * _stdtr_slope_in_df(df, t)
