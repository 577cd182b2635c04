"""`gaussian_kde`. On the tape SciPy's own source finds the bandwidth; only the sum over the kernels is compiled."""

from typing import Any

import numpy as np
from scipy.stats import gaussian_kde

from tangentish import stop_gradient
from tangentish.extend import StandIn

from ..annotations import Array
from .attaching import dynamic, plainly
from .static_form import leave_to_tape


def _log_kernels(kde: Any, points: Array) -> Array:
    """The log-density of each sample's kernel, in a row, at each point."""
    points = np.atleast_2d(points)
    if points.shape == (1, kde.d):
        points = points.T
    if len(points) != kde.d:
        raise ValueError(f"The points have {len(points)} dimensions, and the samples have {kde.d}")
    whitening = np.linalg.inv(np.sqrt(2.0) * kde.cho_cov)
    exponents = np.sum(np.log(np.diag(whitening))) - 0.5 * kde.d * np.log(np.pi)
    for samples, coordinates in zip(whitening @ kde.dataset, whitening @ points, strict=True):
        exponents = exponents - np.square(samples[:, None] - coordinates)
    return exponents


@dynamic(gaussian_kde.evaluate)
def evaluate(self: Any, points: Array) -> Array:
    return self.weights @ np.exp(_log_kernels(self, points))


@dynamic(gaussian_kde.logpdf)
def logpdf(self: Any, x: Array) -> Array:
    exponents = _log_kernels(self, x)
    largest = np.max(stop_gradient(exponents)[self.weights > 0], 0)
    return largest + np.log(self.weights @ np.exp(exponents - largest))


class Density(StandIn):
    """The estimate in the static form."""

    dataset: Array
    weights: Array
    cho_cov: Array
    d: int

    def evaluate(self, points: Array) -> Array:
        return evaluate(self, points)

    def logpdf(self, x: Array) -> Array:
        return logpdf(self, x)

    __call__ = pdf = evaluate


@Density.replacing(gaussian_kde)
def estimate(make: Any, dataset: Array, bw_method: Any = None, weights: Array = None) -> Density:
    if callable(bw_method):
        leave_to_tape()
    plainly(make, dataset, bw_method, weights)  # which raises for bad data
    samples = np.atleast_2d(np.asarray(dataset))
    count, size = samples.shape
    shares = np.ones(size) / size if weights is None else np.asarray(weights, np.float64) / np.sum(weights)
    if bw_method is None or isinstance(bw_method, str):
        effective = ((count + 2.0) / 4.0 if bw_method == "silverman" else 1.0) / (shares @ shares)
        factor = effective ** (-1.0 / (count + 4))
    else:
        factor = bw_method
    centred = samples - (samples @ shares)[:, None]
    covariance = (centred * shares) @ centred.T / (1.0 - shares @ shares)
    return Density(dataset=samples, weights=shares, cho_cov=factor * np.linalg.cholesky(covariance), d=count)
