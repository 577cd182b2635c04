"""`gaussian_kde`. SciPy's own source finds the bandwidth; only the sum over the kernels is compiled."""

from typing import Any

import numpy as np
from scipy.stats import gaussian_kde

from tangentish import stop_gradient

from ..annotations import Array
from .attaching import dynamic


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
