"""The multivariate distributions other than the normal."""

import math

import numpy as np
from scipy import special, stats

from .. import adjoint
from ..annotations import Array
from .stats_normal import half_log_determinant, location_and_factor, multivariate_logpdf, squared_distances


@adjoint(stats.multivariate_t.logpdf, composite=True, dtype=np.float64)
def t_logpdf(x: Array, loc: Array = None, shape: Array = 1, df: Array = 1) -> Array:
    if df == np.inf:
        return multivariate_logpdf(x, loc, shape, True)
    if not df > 0:
        raise ValueError("'df' must be greater than zero.")
    centre, factor = location_and_factor(loc, shape, True)
    power = 0.5 * (df + centre.size)
    constant = special.gammaln(power) - special.gammaln(0.5 * df) - 0.5 * centre.size * np.log(df * math.pi)
    return constant - half_log_determinant(factor) - power * np.log1p(squared_distances(x, centre, factor) / df)


@adjoint(stats.multivariate_t.pdf, composite=True, dtype=np.float64)
def t_pdf(x: Array, loc: Array = None, shape: Array = 1, df: Array = 1, allow_singular: bool = False) -> Array:
    del allow_singular  # a singular matrix is refused either way
    return np.exp(t_logpdf(x, loc, shape, df))


def check_dirichlet(x: Array, alpha: Array) -> None:
    stats.dirichlet.logpdf(x, alpha)


adjoint(check_dirichlet, constant=True, effects=True)


@adjoint(stats.dirichlet.logpdf, composite=True)
def dirichlet_logpdf(x: Array, alpha: Array) -> Array:
    x, alpha = np.asarray(x), np.asarray(alpha)
    check_dirichlet(x, alpha)
    if x.shape[0] < alpha.shape[0]:  # the last share may be left out
        x = np.concatenate([x, 1.0 - np.sum(x, 0, keepdims=True)])
    log_beta = np.sum(special.gammaln(alpha)) - special.gammaln(np.sum(alpha))
    return np.squeeze(np.sum(special.xlogy(alpha - 1, x.T).T, 0)) - log_beta


@adjoint(stats.dirichlet.pdf, composite=True)
def dirichlet_pdf(x: Array, alpha: Array) -> Array:
    return np.exp(dirichlet_logpdf(x, alpha))
