"""The common distributions of a positive quantity, each in its standard form."""

import math

import numpy as np
from scipy import special, stats
from scipy.special import betaln, gammaln, log_ndtr, ndtr, ndtri, xlogy

from .stats_continuous import LOG_2, LOG_SQRT_2PI
from .stats_location_scale import continuous, half_line, no_shapes

SQRT_2 = math.sqrt(2.0)

continuous(
    *(stats.expon, no_shapes, half_line),
    logpdf=lambda z: -z,
    cdf=lambda z: -np.expm1(-z),
    sf=lambda z: np.exp(-z),
    logsf=lambda z: -z,
    ppf=lambda q: -np.log1p(-q),
    isf=lambda q: -np.log(q),
    mean=lambda: 1.0,
    var=lambda: 1.0,
    entropy=lambda: 1.0,
)
continuous(
    *(stats.gamma, lambda a, loc=0.0, scale=1.0: (loc, scale, a), half_line),
    logpdf=lambda z, a: xlogy(a - 1.0, z) - z - gammaln(a),
    cdf=lambda z, a: special.gammainc(a, z),
    sf=lambda z, a: special.gammaincc(a, z),
    ppf=lambda q, a: special.gammaincinv(a, q),
    isf=lambda q, a: special.gammainccinv(a, q),
    mean=lambda a: a,
    var=lambda a: a,
    entropy=lambda a: a + gammaln(a) + (1.0 - a) * special.psi(a),
)
continuous(
    *(stats.invgamma, lambda a, loc=0.0, scale=1.0: (loc, scale, a), half_line),
    logpdf=lambda z, a: -(a + 1.0) * np.log(z) - 1.0 / z - gammaln(a),
    cdf=lambda z, a: special.gammaincc(a, 1.0 / z),
    sf=lambda z, a: special.gammainc(a, 1.0 / z),
    ppf=lambda q, a: 1.0 / special.gammainccinv(a, q),
    isf=lambda q, a: 1.0 / special.gammaincinv(a, q),
    is_open=True,
)
continuous(
    *(stats.chi2, lambda df, loc=0.0, scale=1.0: (loc, scale, df), half_line),
    logpdf=lambda z, df: xlogy(0.5 * df - 1.0, z) - 0.5 * (z + df * LOG_2) - gammaln(0.5 * df),
    cdf=lambda z, df: special.chdtr(df, z),
    sf=lambda z, df: special.chdtrc(df, z),
    ppf=lambda q, df: 2.0 * special.gammaincinv(0.5 * df, q),
    isf=lambda q, df: 2.0 * special.gammainccinv(0.5 * df, q),
    mean=lambda df: df,
    var=lambda df: 2.0 * df,
)
continuous(
    *(stats.chi, lambda df, loc=0.0, scale=1.0: (loc, scale, df), half_line),
    logpdf=lambda z, df: xlogy(df - 1.0, z) - 0.5 * z * z + (1.0 - 0.5 * df) * LOG_2 - gammaln(0.5 * df),
    cdf=lambda z, df: special.chdtr(df, z * z),
    sf=lambda z, df: special.chdtrc(df, z * z),
)
continuous(
    *(stats.f, lambda dfn, dfd, loc=0.0, scale=1.0: (loc, scale, dfn, dfd), half_line),
    logpdf=lambda z, n, m: (
        0.5 * (n * np.log(n / m) + xlogy(n - 2.0, z) - (n + m) * np.log1p(n * z / m)) - betaln(0.5 * n, 0.5 * m)
    ),
    cdf=lambda z, n, m: special.fdtr(n, m, z),
    sf=lambda z, n, m: special.fdtrc(n, m, z),
)
continuous(
    *(stats.lognorm, lambda s, loc=0.0, scale=1.0: (loc, scale, s), half_line),
    logpdf=lambda z, s: -0.5 * (np.log(z) / s) ** 2 - np.log(s * z) - LOG_SQRT_2PI,
    cdf=lambda z, s: ndtr(np.log(z) / s),
    sf=lambda z, s: ndtr(-np.log(z) / s),
    logcdf=lambda z, s: log_ndtr(np.log(z) / s),
    logsf=lambda z, s: log_ndtr(-np.log(z) / s),
    ppf=lambda q, s: np.exp(s * ndtri(q)),
    isf=lambda q, s: np.exp(-s * ndtri(q)),
    mean=lambda s: np.exp(0.5 * s * s),
    var=lambda s: np.exp(s * s) * np.expm1(s * s),
    entropy=lambda s: 0.5 + LOG_SQRT_2PI + np.log(s),
    is_open=True,
)
continuous(
    *(stats.weibull_min, lambda c, loc=0.0, scale=1.0: (loc, scale, c), half_line),
    logpdf=lambda z, c: np.log(c) + xlogy(c - 1.0, z) - z**c,
    cdf=lambda z, c: -np.expm1(-(z**c)),
    sf=lambda z, c: np.exp(-(z**c)),
    logsf=lambda z, c: -(z**c),
    ppf=lambda q, c: (-np.log1p(-q)) ** (1.0 / c),
    isf=lambda q, c: (-np.log(q)) ** (1.0 / c),
    mean=lambda c: special.gamma(1.0 + 1.0 / c),
    var=lambda c: special.gamma(1.0 + 2.0 / c) - special.gamma(1.0 + 1.0 / c) ** 2,
)
continuous(
    *(stats.rayleigh, no_shapes, half_line),
    logpdf=lambda z: np.log(z) - 0.5 * z * z,
    cdf=lambda z: -np.expm1(-0.5 * z * z),
    sf=lambda z: np.exp(-0.5 * z * z),
    logsf=lambda z: -0.5 * z * z,
    ppf=lambda q: np.sqrt(-2.0 * np.log1p(-q)),
    isf=lambda q: np.sqrt(-2.0 * np.log(q)),
    is_open=True,
)
continuous(
    *(stats.halfnorm, no_shapes, half_line),
    logpdf=lambda z: LOG_2 - LOG_SQRT_2PI - 0.5 * z * z,
    cdf=lambda z: special.erf(z / SQRT_2),
    sf=lambda z: special.erfc(z / SQRT_2),
    logsf=lambda z: LOG_2 + log_ndtr(-z),
    ppf=lambda q: SQRT_2 * special.erfinv(q),
    isf=lambda q: SQRT_2 * special.erfcinv(q),
)
continuous(
    *(stats.halfcauchy, no_shapes, half_line),
    logpdf=lambda z: math.log(2.0 / math.pi) - np.log1p(z * z),
    cdf=lambda z: 2.0 / np.pi * np.arctan(z),
    sf=lambda z: 2.0 / np.pi * np.arctan2(1.0, z),
)
continuous(
    *(stats.fisk, lambda c, loc=0.0, scale=1.0: (loc, scale, c), half_line),
    logpdf=lambda z, c: np.log(c) + xlogy(c - 1.0, z) - 2.0 * np.log1p(z**c),
    cdf=lambda z, c: special.expit(c * np.log(z)),
    sf=lambda z, c: special.expit(-c * np.log(z)),
    ppf=lambda q, c: np.exp(special.logit(q) / c),
    isf=lambda q, c: np.exp(-special.logit(q) / c),
)
continuous(
    *(stats.lomax, lambda c, loc=0.0, scale=1.0: (loc, scale, c), half_line),
    logpdf=lambda z, c: np.log(c) - (c + 1.0) * np.log1p(z),
    cdf=lambda z, c: -np.expm1(-c * np.log1p(z)),
    sf=lambda z, c: np.exp(-c * np.log1p(z)),
    logsf=lambda z, c: -c * np.log1p(z),
)
continuous(
    *(stats.gompertz, lambda c, loc=0.0, scale=1.0: (loc, scale, c), half_line),
    logpdf=lambda z, c: np.log(c) + z - c * np.expm1(z),
    cdf=lambda z, c: -np.expm1(-c * np.expm1(z)),
    sf=lambda z, c: np.exp(-c * np.expm1(z)),
    logsf=lambda z, c: -c * np.expm1(z),
)
continuous(
    *(stats.invgauss, lambda mu, loc=0.0, scale=1.0: (loc, scale, mu), half_line),
    logpdf=lambda z, mu: -LOG_SQRT_2PI - 1.5 * np.log(z) - (z / mu - 1.0) ** 2 / (2.0 * z),
    is_open=True,
)
