"""Rules for every method of a continuous distribution, from the formulas of its standard form."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tangentish import d
from tangentish.extend import unbroadcast

from .. import adjoint
from ..annotations import Array
from .stats_frozen import freezes

Formula = Callable[..., Any]


def no_shapes(loc: Array = 0.0, scale: Array = 1.0) -> tuple[Array, Array]:
    return loc, scale


def all_positive(*shapes: Array) -> Array:
    valid = True
    for shape in shapes:
        valid = valid & (shape > 0)
    return valid


def whole_line(*shapes: Array) -> tuple[float, float, float]:
    """A support is its two ends, and a point between them at which the formulas are safe to evaluate."""
    return -np.inf, np.inf, 0.0


def half_line(*shapes: Array) -> tuple[float, float, float]:
    return 0.0, np.inf, 1.0


def unit_interval(*shapes: Array) -> tuple[float, float, float]:
    return 0.0, 1.0, 0.5


def log_of_tail(tail: Array, other: Array) -> Array:
    """The logarithm of a probability, given its complement too."""
    small = tail < 0.5
    return np.where(small, np.log(tail), np.log1p(-np.where(small, 0.0, other)))


def draw(distribution: Any, shapes: Any, loc: Array, scale: Array, size: Any, random_state: Any) -> Array:
    return distribution.rvs(*shapes, loc=loc, scale=scale, size=size, random_state=random_state)


@adjoint(draw, effects=True, poles=True)
def draw_rule(y: Array, distribution: Any, shapes: Any, loc: Array, scale: Array, size: Any, random_state: Any) -> None:
    d[loc] = unbroadcast(d[y], loc.shape)
    d[scale] = unbroadcast(d[y] * (y - loc) / scale, scale.shape)


def continuous(
    distribution: Any,
    parameters: Formula,
    support: Formula,
    logpdf: Formula | None,
    *,
    cdf: Formula | None = None,
    sf: Formula | None = None,
    logcdf: Formula | None = None,
    logsf: Formula | None = None,
    ppf: Formula | None = None,
    isf: Formula | None = None,
    mean: Formula | None = None,
    var: Formula | None = None,
    entropy: Formula | None = None,
    valid: Formula = all_positive,
    is_open: bool = False,
    is_circular: bool = False,
) -> None:
    """`parameters` has the distribution's signature and returns (loc, scale, *shapes).

    The formulas take the standardised point, if any, and then the shapes. They are evaluated only on the support,
    which for the density includes its ends unless `is_open`. Outside it every slope is zero.
    """

    def prepare(args: Any, kwds: Any) -> tuple[Array, Array, list[Array]]:
        loc, *others = parameters(*args, **kwds)
        scale, *shapes = [np.asarray(each, np.float64) for each in others]
        # A NaN in the scale makes each result NaN, as SciPy's is for parameters out of range.
        # It subtracts `loc` in that array's own dtype.
        return np.asarray(loc), np.where(valid(*shapes) & (scale > 0), scale, np.nan), shapes

    def add_density(formula: Formula) -> None:
        @adjoint(distribution.logpdf, composite=True, dtype=np.float64)
        def log_density(x: Array, *args: Any, **kwds: Any) -> Array:
            loc, scale, shapes = prepare(args, kwds)
            z = (np.asarray(x) - loc) / scale
            low, high, inner = support(*shapes)
            outside = (z <= low) | (z >= high) if is_open else (z < low) | (z > high) | np.isinf(z)
            return np.where(outside, -np.inf, formula(np.where(outside, inner, z), *shapes) - np.log(scale))[()]

        @adjoint(distribution.pdf, composite=True, dtype=np.float64)
        def density(x: Array, *args: Any, **kwds: Any) -> Array:
            return np.exp(log_density(x, *args, **kwds))

    def add_tail(method: Any, formula: Formula, at_low: float, at_high: float) -> None:
        @adjoint(method, composite=True, dtype=np.float64)
        def tail(x: Array, *args: Any, **kwds: Any) -> Array:
            loc, scale, shapes = prepare(args, kwds)
            z = (np.asarray(x) - loc) / scale
            low, high, inner = support(*shapes)
            outside = (z <= low) | (z >= high)
            limit = np.where(z <= low, at_low, at_high)
            return np.where(outside, limit, formula(np.where(outside, inner, z), *shapes))[()]

    def add_quantile(method: Any, formula: Formula) -> None:
        @adjoint(method, composite=True, dtype=np.float64)
        def quantile(q: Array, *args: Any, **kwds: Any) -> Array:
            loc, scale, shapes = prepare(args, kwds)
            level = np.asarray(q, np.float64)
            return loc + scale * formula(np.where((level >= 0) & (level <= 1), level, np.nan), *shapes)

    def add_moment(method: Any, formula: Formula) -> None:
        @adjoint(method, composite=True, dtype=np.float64)
        def moment(*args: Any, **kwds: Any) -> Array:
            loc, scale, shapes = prepare(args, kwds)
            return formula(loc, scale, shapes) + np.zeros_like(loc)

    def rvs(*args: Any, size: Any = None, random_state: Any = None, **kwds: Any) -> Array:
        given = parameters(*args, **kwds)
        return draw(distribution, given[2:], given[0], given[1], size, random_state)

    freezes(distribution)
    if not is_circular:  # those draws are wrapped around
        adjoint(distribution.rvs, composite=True, effects=True)(rvs)
    if logpdf:
        add_density(logpdf)
    if cdf and sf:
        add_tail(distribution.cdf, cdf, 0.0, 1.0)
        add_tail(distribution.sf, sf, 1.0, 0.0)
        add_tail(distribution.logcdf, logcdf or (lambda *at: log_of_tail(cdf(*at), sf(*at))), -np.inf, 0.0)
        add_tail(distribution.logsf, logsf or (lambda *at: log_of_tail(sf(*at), cdf(*at))), 0.0, -np.inf)
    if ppf and isf:
        add_quantile(distribution.ppf, ppf)
        add_quantile(distribution.isf, isf)
    if mean and var:
        add_moment(distribution.mean, lambda loc, scale, shapes: loc + scale * mean(*shapes))
        add_moment(distribution.var, lambda loc, scale, shapes: scale * scale * var(*shapes))
        add_moment(distribution.std, lambda loc, scale, shapes: scale * np.sqrt(var(*shapes)))
    if entropy:
        add_moment(distribution.entropy, lambda loc, scale, shapes: np.log(scale) + entropy(*shapes))
