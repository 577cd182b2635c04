"""The common discrete distributions, in their parameters."""

from typing import Any

import numpy as np
from scipy import special, stats
from scipy.special import betaln, gammaln, xlog1py, xlogy

from .. import adjoint
from ..annotations import Array
from .stats_frozen import freezes
from .stats_location_scale import Formula, log_of_tail


def discrete(
    distribution: Any,
    parameters: Formula,
    support: Formula,
    valid: Formula,
    logpmf: Formula,
    pmf: Formula | None = None,
    cdf: Formula | None = None,
    sf: Formula | None = None,
) -> None:
    """Register the methods of a discrete distribution.

    `parameters` has the distribution's signature and returns (loc, *shapes). Formulas take a count, then shapes.
    """

    def prepare(k: Array, args: Any, kwds: Any) -> tuple[Array, list[Array]]:
        given = [np.asarray(each, np.float64) for each in parameters(*args, **kwds)]
        return np.where(valid(*given[1:]), np.asarray(k) - given[0], np.nan), given[1:]

    def add_mass(method: Any, formula: Formula, nothing: float) -> None:
        @adjoint(method, composite=True, dtype=np.float64)
        def mass(k: Array, *args: Any, **kwds: Any) -> Array:
            count, shapes = prepare(k, args, kwds)
            low, high = support(*shapes)
            whole = np.floor(count)  # which also gives the count slope 0
            outside = (whole < low) | (whole > high) | (whole < count) | np.isinf(count)
            return np.where(outside, nothing, formula(np.where(outside, low, whole), *shapes))[()]

    def add_tail(method: Any, formula: Formula, at_low: float, at_high: float) -> None:
        @adjoint(method, composite=True, dtype=np.float64)
        def tail(k: Array, *args: Any, **kwds: Any) -> Array:
            count, shapes = prepare(k, args, kwds)
            low, high = support(*shapes)
            outside = (count < low) | (count >= high)
            limit = np.where(count < low, at_low, at_high)
            return np.where(outside, limit, formula(np.where(outside, low, np.floor(count)), *shapes))[()]

    freezes(distribution)
    add_mass(distribution.logpmf, logpmf, -np.inf)
    add_mass(distribution.pmf, pmf or (lambda *at: np.exp(logpmf(*at))), 0.0)
    if cdf and sf:
        add_tail(distribution.cdf, cdf, 0.0, 1.0)
        add_tail(distribution.sf, sf, 1.0, 0.0)
        add_tail(distribution.logcdf, lambda *at: log_of_tail(cdf(*at), sf(*at)), -np.inf, 0.0)
        add_tail(distribution.logsf, lambda *at: log_of_tail(sf(*at), cdf(*at)), 0.0, -np.inf)


def _log_choose(n: Array, k: Array) -> Array:
    return gammaln(n + 1.0) - gammaln(k + 1.0) - gammaln(n - k + 1.0)


def _exp_with_power(log_rest: Array, base: Array, power: Array) -> Array:
    """exp(log_rest) * base ** power. A logarithm would lose the slope where the base is 0."""
    zero = base == 0
    return np.exp(log_rest + xlogy(power, np.where(zero, 1.0, base))) * np.where(zero, base, 1.0) ** power


def _binomial_pmf(k: Array, n: Array, p: Array) -> Array:
    # Of p and 1 - p, only the smaller can be 0.
    small, few = np.where(p < 0.5, p, 1.0 - p), np.where(p < 0.5, k, n - k)
    return _exp_with_power(_log_choose(n, k) + xlog1py(n - few, -small), small, few)


def _is_count(n: Array) -> Array:
    return (n >= 0) & (n == np.floor(n))


discrete(
    *(stats.poisson, lambda mu, loc=0: (loc, mu), lambda mu: (0.0, np.inf), lambda mu: mu >= 0),
    logpmf=lambda k, mu: xlogy(k, mu) - gammaln(k + 1.0) - mu,
    pmf=lambda k, mu: _exp_with_power(-gammaln(k + 1.0) - mu, mu, k),
    cdf=lambda k, mu: special.pdtr(k, mu),
    sf=lambda k, mu: special.pdtrc(k, mu),
)
discrete(
    *(stats.bernoulli, lambda p, loc=0: (loc, p), lambda p: (0.0, 1.0), lambda p: (p >= 0) & (p <= 1)),
    logpmf=lambda k, p: xlogy(k, p) + xlog1py(1.0 - k, -p),
    pmf=lambda k, p: k * p + (1.0 - k) * (1.0 - p),
    cdf=lambda k, p: 1.0 - p + 0.0 * k,
    sf=lambda k, p: p + 0.0 * k,
)
discrete(
    *(stats.binom, lambda n, p, loc=0: (loc, n, p), lambda n, p: (0.0, n)),
    valid=lambda n, p: _is_count(n) & (p >= 0) & (p <= 1),
    logpmf=lambda k, n, p: _log_choose(n, k) + xlogy(k, p) + xlog1py(n - k, -p),
    pmf=_binomial_pmf,
    cdf=lambda k, n, p: special.betaincc(k + 1.0, n - k, p),
    sf=lambda k, n, p: special.betainc(k + 1.0, n - k, p),
)
discrete(
    *(stats.nbinom, lambda n, p, loc=0: (loc, n, p), lambda n, p: (0.0, np.inf)),
    valid=lambda n, p: (n > 0) & (p > 0) & (p <= 1),
    logpmf=lambda k, n, p: _log_choose(n + k - 1.0, k) + n * np.log(p) + xlog1py(k, -p),
    pmf=lambda k, n, p: _exp_with_power(_log_choose(n + k - 1.0, k) + n * np.log(p), 1.0 - p, k),
    cdf=lambda k, n, p: special.betainc(n, k + 1.0, p),
    sf=lambda k, n, p: special.betaincc(n, k + 1.0, p),
)
discrete(
    *(stats.geom, lambda p, loc=0: (loc, p), lambda p: (1.0, np.inf), lambda p: (p > 0) & (p <= 1)),
    logpmf=lambda k, p: xlog1py(k - 1.0, -p) + np.log(p),
    pmf=lambda k, p: (1.0 - p) ** (k - 1.0) * p,
    cdf=lambda k, p: -np.expm1(k * np.log1p(-p)),
    sf=lambda k, p: np.exp(k * np.log1p(-p)),
)
discrete(
    *(stats.betabinom, lambda n, a, b, loc=0: (loc, n, a, b), lambda n, a, b: (0.0, n)),
    valid=lambda n, a, b: _is_count(n) & (a > 0) & (b > 0),
    logpmf=lambda k, n, a, b: _log_choose(n, k) + betaln(k + a, n - k + b) - betaln(a, b),
)
