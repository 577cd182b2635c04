"""The normal distribution, in one dimension and in many."""

import math
from typing import Any

import numpy as np
from scipy import stats

from tangentish import d

from .. import adjoint
from ..annotations import Array
from .special_error import log_ndtr_slope, normal_density

LOG_TWO_PI = math.log(2.0 * math.pi)


def _finite(z: Array) -> Array:
    """`z` with infinities removed, for a product with a density, which vanishes faster than `z` grows."""
    return np.where(np.isinf(z), 0.0, z)


# SciPy computes `x - loc` in the dtype of those two, so these templates get them as they are.
@adjoint(stats.norm.logpdf, elementwise=True, overflows=True, promotes=False, dtype=np.float64)
def logpdf(y: Array, x: Array, loc: Array = 0.0, scale: Array = 1.0) -> None:
    z = (x - loc) / scale
    d[loc] = d[y] * z / scale
    d[x] = -d[loc]
    d[scale] = d[y] * (z * z - 1.0) / scale


@adjoint(stats.norm.pdf, elementwise=True, overflows=True, promotes=False, dtype=np.float64)
def pdf(y: Array, x: Array, loc: Array = 0.0, scale: Array = 1.0) -> None:
    z = _finite((x - loc) / scale)
    d[loc] = d[y] * y * z / scale
    d[x] = -d[loc]
    d[scale] = d[y] * y * (z * z - 1.0) / scale


@adjoint(stats.norm.cdf, elementwise=True, overflows=True, promotes=False, dtype=np.float64)
def cdf(y: Array, x: Array, loc: Array = 0.0, scale: Array = 1.0) -> None:
    z = (x - loc) / scale
    d[x] = d[y] * normal_density(z) / scale
    d[loc] = -d[x]
    d[scale] = -d[x] * _finite(z)


@adjoint(stats.norm.sf, elementwise=True, overflows=True, promotes=False, dtype=np.float64)
def sf(y: Array, x: Array, loc: Array = 0.0, scale: Array = 1.0) -> None:
    z = (x - loc) / scale
    d[loc] = d[y] * normal_density(z) / scale
    d[x] = -d[loc]
    d[scale] = d[loc] * _finite(z)


@adjoint(stats.norm.logcdf, elementwise=True, overflows=True, promotes=False, dtype=np.float64)
def logcdf(y: Array, x: Array, loc: Array = 0.0, scale: Array = 1.0) -> None:
    z = (x - loc) / scale
    d[x] = d[y] * log_ndtr_slope(z) / scale
    d[loc] = -d[x]
    d[scale] = -d[x] * _finite(z)


@adjoint(stats.norm.logsf, elementwise=True, overflows=True, promotes=False, dtype=np.float64)
def logsf(y: Array, x: Array, loc: Array = 0.0, scale: Array = 1.0) -> None:
    z = (x - loc) / scale
    d[loc] = d[y] * log_ndtr_slope(-z) / scale
    d[x] = -d[loc]
    d[scale] = d[loc] * _finite(z)


@adjoint(stats.norm.ppf, elementwise=True, poles=True, dtype=np.float64)
def ppf(y: Array, q: Array, loc: Array = 0.0, scale: Array = 1.0) -> None:
    z = stats.norm.ppf(q)
    d[q] = d[y] * scale / normal_density(z)
    d[loc] = d[y]
    d[scale] = d[y] * z


@adjoint(stats.norm.isf, elementwise=True, poles=True, dtype=np.float64)
def isf(y: Array, q: Array, loc: Array = 0.0, scale: Array = 1.0) -> None:
    z = stats.norm.isf(q)
    d[q] = -d[y] * scale / normal_density(z)
    d[loc] = d[y]
    d[scale] = d[y] * z


def check_regular(matrix: Array) -> None:
    """Raise as SciPy does for a covariance that is not positive definite to working precision."""
    values = np.linalg.eigvalsh(matrix)
    least = 1e6 * np.finfo(float).eps * np.max(np.abs(values))
    if np.min(values) < -least or not np.all(np.isfinite(values)):
        raise ValueError("The input matrix must be symmetric positive semidefinite.")
    if np.min(values) <= least:
        raise np.linalg.LinAlgError("The input matrix must be symmetric positive definite.")


def check_not_singular(matrix: Array) -> None:
    values = np.linalg.eigvalsh(matrix)
    if np.min(np.abs(values)) <= 1e6 * np.finfo(float).eps * np.max(np.abs(values)):
        raise NotImplementedError("the density has no derivative at a singular covariance")


adjoint(check_regular, check_not_singular, constant=True, effects=True)


def location_and_matrix(mean: Array, cov: Array) -> tuple[Array, Array]:
    """The mean as a vector and the covariance as a matrix, which may be given as its diagonal or as a number."""
    if isinstance(cov, stats.Covariance):
        cov = cov.covariance
    matrix = np.asarray(1.0 if cov is None else cov, np.float64)
    length = matrix.shape[0] if matrix.ndim == 2 else 1
    centre = np.zeros(length) if mean is None else np.asarray(mean, np.float64)
    if centre.size == 1:
        centre, matrix = centre.reshape(1), matrix.reshape(1, 1)
    elif matrix.ndim < 2:
        matrix = np.eye(centre.size) * matrix
    if centre.ndim != 1 or matrix.shape != (centre.size, centre.size):
        raise ValueError("The mean must be a vector, and the covariance must match its length.")
    return centre, matrix


def location_and_factor(mean: Array, cov: Array, allow_singular: bool) -> tuple[Array, Array]:
    centre, matrix = location_and_matrix(mean, cov)
    if allow_singular:
        check_not_singular(matrix)
    check_regular(matrix)
    return centre, np.linalg.cholesky(matrix)  # like SciPy, this reads the lower triangle only


def squared_distances(x: Array, centre: Array, factor: Array) -> Array:
    points = np.asarray(x, np.float64)
    if points.ndim < 2:
        points = points.reshape((-1, 1) if centre.size == 1 else (1, -1))
    whitened = (points - centre) @ np.linalg.inv(factor).T
    return np.squeeze(np.sum(whitened * whitened, axis=-1))


def half_log_determinant(factor: Array) -> Array:
    return np.sum(np.log(np.diagonal(factor)))


@adjoint(stats.multivariate_normal.logpdf, composite=True, dtype=np.float64)
def multivariate_logpdf(x: Array, mean: Array = None, cov: Array = 1, allow_singular: bool = False) -> Array:
    centre, factor = location_and_factor(mean, cov, allow_singular)
    return -0.5 * (centre.size * LOG_TWO_PI + squared_distances(x, centre, factor)) - half_log_determinant(factor)


@adjoint(stats.multivariate_normal.pdf, composite=True, dtype=np.float64)
def multivariate_pdf(x: Array, mean: Array = None, cov: Array = 1, allow_singular: bool = False) -> Array:
    return np.exp(multivariate_logpdf(x, mean, cov, allow_singular))


@adjoint(stats.multivariate_normal.entropy, composite=True, dtype=np.float64, rank=0)
def multivariate_entropy(mean: Array = None, cov: Array = 1) -> Any:
    centre, factor = location_and_factor(mean, cov, True)
    return 0.5 * centre.size * (1.0 + LOG_TWO_PI) + half_log_determinant(factor)
