"""The common continuous distributions, each in its standard form."""

import math

import numpy as np
from scipy import special, stats
from scipy.special import betaln, gammaln, log_ndtr, xlog1py, xlogy

from ..annotations import Array
from .special_elementary import student_log_density
from .stats_location_scale import continuous, no_shapes, unit_interval, whole_line

LOG_2 = math.log(2.0)
LOG_SQRT_2PI = 0.5 * math.log(2.0 * math.pi)


def _laplace_cdf(z: Array) -> Array:
    tail = 0.5 * np.exp(np.where(z > 0, -z, z))  # abs would have slope 0 at the centre
    return np.where(z > 0, 1.0 - tail, tail)


def _laplace_logcdf(z: Array) -> Array:
    return np.where(z > 0, np.log1p(-0.5 * np.exp(-np.abs(z))), z - LOG_2)


def _laplace_ppf(q: Array) -> Array:
    return np.where(q > 0.5, -1.0, 1.0) * np.log(2.0 * np.where(q > 0.5, 1.0 - q, q))


def _cauchy_ppf(q: Array) -> Array:
    return np.where(q > 0.5, 1.0, -1.0) / np.tan(np.pi * np.where(q > 0.5, 1.0 - q, q))


def _log_normal_mass(a: Array, b: Array) -> Array:
    """The log of the normal probability of [a, b], mirrored to the side where the tail is accurate."""
    low, high = np.where(a > 0, -b, a), np.where(a > 0, -a, b)
    unbounded, top = low == -np.inf, log_ndtr(high)
    gap = np.where(unbounded, -np.inf, log_ndtr(np.where(unbounded, 0.0, low)) - top)
    return top + np.log(-np.expm1(gap))


def _log1p_over(c: Array, z: Array) -> Array:
    """log1p(c z) / c, which is smooth through c = 0."""
    near = np.abs(c * z) < 1e-3
    u = np.where(near, c * z, 0.0)
    series = z * (1.0 - u * (1 / 2 - u * (1 / 3 - u * (1 / 4 - u * (1 / 5 - u / 6)))))
    return np.where(near, series, np.log1p(c * z) / np.where(near, 1.0, c))


def _end(exists: Array, c: Array, otherwise: float) -> Array:
    return np.where(exists, 1.0 / np.where(exists, c, 1.0), otherwise)


def _genpareto_logpdf(z: Array, c: Array) -> Array:
    uniform_end = (c == -1) & (z == 1)
    return -(1.0 + c) * _log1p_over(c, np.where(uniform_end, 0.0, z))


def _genextreme_logpdf(z: Array, c: Array) -> Array:
    reduced = _log1p_over(-c, z)
    return (c - 1.0) * reduced - np.exp(-reduced)


# The normal's other methods have templates.
continuous(
    *(stats.norm, no_shapes, whole_line, None),
    mean=lambda: 0.0,
    var=lambda: 1.0,
    entropy=lambda: 0.5 + LOG_SQRT_2PI,
)
continuous(
    *(stats.t, lambda df, loc=0.0, scale=1.0: (loc, scale, df), whole_line),
    logpdf=lambda z, df: student_log_density(df, z),
    cdf=lambda z, df: special.stdtr(df, z),
    sf=lambda z, df: special.stdtr(df, -z),
    ppf=lambda q, df: np.where(q == 0, -np.inf, special.stdtrit(df, q)),
    isf=lambda q, df: np.where(q == 0, np.inf, -special.stdtrit(df, q)),
)
continuous(
    *(stats.cauchy, no_shapes, whole_line),
    logpdf=lambda z: -math.log(math.pi) - 2.0 * np.log(np.hypot(1.0, z)),
    cdf=lambda z: np.arctan2(1.0, -z) / np.pi,
    sf=lambda z: np.arctan2(1.0, z) / np.pi,
    ppf=_cauchy_ppf,
    isf=lambda q: -_cauchy_ppf(q),
    entropy=lambda: math.log(4.0 * math.pi),
)
continuous(
    *(stats.laplace, no_shapes, whole_line),
    logpdf=lambda z: -np.abs(z) - LOG_2,
    cdf=_laplace_cdf,
    sf=lambda z: _laplace_cdf(-z),
    logcdf=_laplace_logcdf,
    logsf=lambda z: _laplace_logcdf(-z),
    ppf=_laplace_ppf,
    isf=lambda q: -_laplace_ppf(q),
    mean=lambda: 0.0,
    var=lambda: 2.0,
    entropy=lambda: 1.0 + LOG_2,
)
continuous(
    *(stats.logistic, no_shapes, whole_line),
    logpdf=lambda z: special.log_expit(z) + special.log_expit(-z),
    cdf=lambda z: special.expit(z),
    sf=lambda z: special.expit(-z),
    logcdf=lambda z: special.log_expit(z),
    logsf=lambda z: special.log_expit(-z),
    ppf=lambda q: special.logit(q),
    isf=lambda q: -special.logit(q),
    mean=lambda: 0.0,
    var=lambda: math.pi**2 / 3.0,
    entropy=lambda: 2.0,
)
continuous(
    *(stats.gumbel_r, no_shapes, whole_line),
    logpdf=lambda z: -z - np.exp(-z),
    cdf=lambda z: np.exp(-np.exp(-z)),
    sf=lambda z: -np.expm1(-np.exp(-z)),
    logcdf=lambda z: -np.exp(-z),
    ppf=lambda q: -np.log(-np.log(q)),
    isf=lambda q: -np.log(-np.log1p(-q)),
)
continuous(
    *(stats.gumbel_l, no_shapes, whole_line),
    logpdf=lambda z: z - np.exp(z),
    cdf=lambda z: -np.expm1(-np.exp(z)),
    sf=lambda z: np.exp(-np.exp(z)),
    logsf=lambda z: -np.exp(z),
    ppf=lambda q: np.log(-np.log1p(-q)),
    isf=lambda q: np.log(-np.log(q)),
)
continuous(
    *(stats.skewnorm, lambda a, loc=0.0, scale=1.0: (loc, scale, a), whole_line),
    logpdf=lambda z, a: LOG_2 - LOG_SQRT_2PI - 0.5 * z * z + log_ndtr(a * z),
    valid=lambda a: np.isfinite(a),
)
continuous(
    *(stats.gennorm, lambda beta, loc=0.0, scale=1.0: (loc, scale, beta), whole_line),
    logpdf=lambda z, beta: np.log(0.5 * beta) - gammaln(1.0 / beta) - np.abs(z) ** beta,
)
continuous(
    *(stats.vonmises, lambda kappa, loc=0.0, scale=1.0: (loc, scale, kappa), whole_line),
    logpdf=lambda z, kappa: kappa * special.cosm1(z) - np.log(2.0 * np.pi * special.i0e(kappa)),
    valid=lambda kappa: kappa >= 0,
    is_circular=True,
)
continuous(
    *(stats.truncnorm, lambda a, b, loc=0.0, scale=1.0: (loc, scale, a, b)),
    support=lambda a, b: (a, b, np.where(np.isinf(a), np.minimum(b - 1.0, 0.0), 0.5 * (a + np.minimum(b, a + 2.0)))),
    logpdf=lambda z, a, b: -0.5 * z * z - LOG_SQRT_2PI - _log_normal_mass(a, b),
    cdf=lambda z, a, b: np.exp(_log_normal_mass(a, z) - _log_normal_mass(a, b)),
    sf=lambda z, a, b: np.exp(_log_normal_mass(z, b) - _log_normal_mass(a, b)),
    logcdf=lambda z, a, b: _log_normal_mass(a, z) - _log_normal_mass(a, b),
    logsf=lambda z, a, b: _log_normal_mass(z, b) - _log_normal_mass(a, b),
    valid=lambda a, b: a < b,
)
continuous(
    *(stats.genextreme, lambda c, loc=0.0, scale=1.0: (loc, scale, c)),
    support=lambda c: (_end(c < 0, c, -np.inf), _end(c > 0, c, np.inf), 0.0),
    logpdf=_genextreme_logpdf,
    cdf=lambda z, c: np.exp(-np.exp(-_log1p_over(-c, z))),
    sf=lambda z, c: -np.expm1(-np.exp(-_log1p_over(-c, z))),
    logcdf=lambda z, c: -np.exp(-_log1p_over(-c, z)),
    ppf=lambda q, c: -special.boxcox(-np.log(q), c),
    isf=lambda q, c: -special.boxcox(-np.log1p(-q), c),
    valid=lambda c: np.isfinite(c),
    is_open=True,
)
continuous(
    *(stats.genpareto, lambda c, loc=0.0, scale=1.0: (loc, scale, c)),
    support=lambda c: (0.0, _end(c < 0, -c, np.inf), 0.5 / (1.0 + np.abs(c))),
    logpdf=_genpareto_logpdf,
    cdf=lambda z, c: -np.expm1(-_log1p_over(c, z)),
    sf=lambda z, c: np.exp(-_log1p_over(c, z)),
    logsf=lambda z, c: -_log1p_over(c, z),
    ppf=lambda q, c: -special.boxcox1p(-q, -c),
    isf=lambda q, c: -special.boxcox(q, -c),
    valid=lambda c: np.isfinite(c),
)
continuous(
    *(stats.uniform, no_shapes, unit_interval),
    logpdf=lambda z: 0.0 * z,
    cdf=lambda z: z,
    sf=lambda z: 1.0 - z,
    ppf=lambda q: q,
    isf=lambda q: 1.0 - q,
    mean=lambda: 0.5,
    var=lambda: 1.0 / 12.0,
    entropy=lambda: 0.0,
)
continuous(
    *(stats.beta, lambda a, b, loc=0.0, scale=1.0: (loc, scale, a, b), unit_interval),
    logpdf=lambda z, a, b: xlogy(a - 1.0, z) + xlog1py(b - 1.0, -z) - betaln(a, b),
    cdf=lambda z, a, b: special.betainc(a, b, z),
    sf=lambda z, a, b: special.betaincc(a, b, z),
    ppf=lambda q, a, b: special.betaincinv(a, b, q),
    isf=lambda q, a, b: special.betainccinv(a, b, q),
    mean=lambda a, b: a / (a + b),
    var=lambda a, b: a * b / ((a + b) ** 2 * (a + b + 1.0)),
)
continuous(
    *(stats.pareto, lambda b, loc=0.0, scale=1.0: (loc, scale, b), lambda b: (1.0, np.inf, 2.0)),
    logpdf=lambda z, b: np.log(b) - (b + 1.0) * np.log(z),
    cdf=lambda z, b: -np.expm1(-b * np.log(z)),
    sf=lambda z, b: z**-b,
    logsf=lambda z, b: -b * np.log(z),
    ppf=lambda q, b: (1.0 - q) ** (-1.0 / b),
    isf=lambda q, b: q ** (-1.0 / b),
)
