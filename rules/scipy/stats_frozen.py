"""Frozen distributions, as in `stats.norm(mu, sigma).logpdf(x)`: each method goes to that of the distribution."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from tangentish.extend import Record

from .. import adjoint
from ..annotations import Array
from .stats_normal import location_and_matrix


@dataclass(frozen=True)
class Frozen(Record):
    """Stands in for a frozen distribution whose parameters are being differentiated."""

    dist: Any
    args: tuple[Any, ...]
    kwds: dict[str, Any]

    def logpdf(self, x: Array) -> Array:
        return self.dist.logpdf(x, *self.args, **self.kwds)

    def pdf(self, x: Array) -> Array:
        return self.dist.pdf(x, *self.args, **self.kwds)

    def cdf(self, x: Array) -> Array:
        return self.dist.cdf(x, *self.args, **self.kwds)

    def logcdf(self, x: Array) -> Array:
        return self.dist.logcdf(x, *self.args, **self.kwds)

    def sf(self, x: Array) -> Array:
        return self.dist.sf(x, *self.args, **self.kwds)

    def logsf(self, x: Array) -> Array:
        return self.dist.logsf(x, *self.args, **self.kwds)

    def logpmf(self, k: Array) -> Array:
        return self.dist.logpmf(k, *self.args, **self.kwds)

    def pmf(self, k: Array) -> Array:
        return self.dist.pmf(k, *self.args, **self.kwds)

    def ppf(self, q: Array) -> Array:
        return self.dist.ppf(q, *self.args, **self.kwds)

    def isf(self, q: Array) -> Array:
        return self.dist.isf(q, *self.args, **self.kwds)

    def mean(self) -> Array:
        return self.dist.mean(*self.args, **self.kwds)

    def var(self) -> Array:
        return self.dist.var(*self.args, **self.kwds)

    def std(self) -> Array:
        return self.dist.std(*self.args, **self.kwds)

    def entropy(self) -> Array:
        return self.dist.entropy(*self.args, **self.kwds)

    def median(self) -> Array:
        return self.ppf(0.5)

    def rvs(self, size: Any = None, random_state: Any = None) -> Array:
        return self.dist.rvs(*self.args, size=size, random_state=random_state, **self.kwds)

    def interval(self, confidence: Array) -> tuple[Array, Array]:
        return self.ppf((1.0 - np.asarray(confidence)) / 2), self.ppf((1.0 + np.asarray(confidence)) / 2)


def public_twin(distribution: Any) -> Any:
    """The distribution in `scipy.stats` that this one was copied from by freezing. The rules belong to it."""
    twin: Any = getattr(stats, str(distribution.name), None)
    same = type(twin) is type(distribution) and (twin.a, twin.b) == (distribution.a, distribution.b)
    return twin if same else distribution


adjoint(public_twin, constant=True)


def _thawed(frozen: Any) -> Frozen:
    return Frozen(public_twin(frozen.dist), frozen.args, frozen.kwds)


def freezes(distribution: Any) -> None:
    @adjoint(distribution, distribution.freeze, composite=True)
    def freeze(*args: Any, **kwds: Any) -> Frozen:
        return Frozen(distribution, args, kwds)


def _forward(frozen_class: type, *names: str) -> None:
    """Register these methods for a distribution that SciPy froze, with constant parameters."""

    def register(name: str, method: Any) -> None:
        @adjoint(getattr(frozen_class, name), composite=True)
        def frozen_method(self: Any, *args: Any, **kwds: Any) -> Array:
            return method(_thawed(self), *args, **kwds)

    for name in names:
        register(name, getattr(Frozen, name))


_forward(type(stats.norm()), "logpdf", "pdf", "cdf", "logcdf", "sf", "logsf", "ppf", "isf")


@dataclass(frozen=True)
class FrozenNormal(Record):
    """Stands in for a frozen multivariate normal whose parameters are being differentiated."""

    mean: Array
    cov: Array
    allow_singular: bool

    @property
    def dim(self) -> int:
        return len(self.mean)

    def logpdf(self, x: Array) -> Array:
        return stats.multivariate_normal.logpdf(x, self.mean, self.cov, self.allow_singular)

    def pdf(self, x: Array) -> Array:
        return stats.multivariate_normal.pdf(x, self.mean, self.cov, self.allow_singular)

    def entropy(self) -> Array:
        return stats.multivariate_normal.entropy(self.mean, self.cov)


@adjoint(stats.multivariate_normal, composite=True)
def freeze_normal(mean: Array = None, cov: Array = 1, allow_singular: bool = False) -> FrozenNormal:
    centre, matrix = location_and_matrix(mean, cov)
    return FrozenNormal(centre, matrix, allow_singular)


@adjoint(type(stats.multivariate_normal()).logpdf, composite=True)
def frozen_normal_logpdf(self: Any, x: Array) -> Array:
    return stats.multivariate_normal.logpdf(x, self.mean, self.cov, self.allow_singular)


@adjoint(type(stats.multivariate_normal()).pdf, composite=True)
def frozen_normal_pdf(self: Any, x: Array) -> Array:
    return stats.multivariate_normal.pdf(x, self.mean, self.cov, self.allow_singular)
