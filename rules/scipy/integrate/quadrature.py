"""Rules for `quad` and its family.

The values are SciPy's. The derivatives are those of a weighted sum over nodes that are chosen for them, and that move
with the limits. So the integrand is never called outside the interval, and may be singular at a limit that moves.
"""

from typing import Any

import numpy as np
from scipy import integrate, special

from tangentish.extend import derivative_order, differentiated_in, prefer_static

from ... import adjoint
from ...annotations import Array
from ...variations import variation
from ..attaching import as_tuple, on_plain_numbers
from ..fields import vector
from ..searches import search, solver_rule
from .quadrature_nodes import Form, plan_nodes
from .quadrature_weights import unweighted, weighted
from .replays import diagnostic, diagnostics

_TOLERANCE = 1.49e-8


def real_item(found: Any, place: int) -> float:
    return float(np.real(found[place]))


def complex_item(found: Any, place: int) -> complex:
    return complex(found[place])


def first_like(like: Array, found: Any) -> Array:
    return np.asarray(found[0])[()]


def item(found: Any, place: int) -> Any:
    return found[place]


adjoint(real_item, constant=True, dtype=float)
adjoint(complex_item, constant=True, dtype=complex)
adjoint(item, constant=True, dtype=object)


@adjoint(first_like, constant=True, dtype="float", shape="like")
def first_like_rule(like: Array, found: Any) -> None: ...


def _variation(found: Any, form: Form, f: Any, args: Any, a: Any, b: Any, points: Any, tolerances: Any) -> Array:
    """Zero, with the derivatives of the integral."""
    edges = a, b, () if points is None else points
    differentiated = differentiated_in(f, args, edges)
    nodes = on_plain_numbers(
        plan_nodes, form, f, args, edges, differentiated, derivative_order(), item(found, 0), tolerances
    )
    places = np.concatenate([np.array([a, b], np.float64), np.asarray(edges[2], np.float64), np.zeros(1)])
    shifts = variation(np.where(np.isfinite(places), places, 0.0))
    low, high = shifts[vector(nodes, "low", np.intp)], shifts[vector(nodes, "high", np.intp)]
    x = vector(nodes, "x", np.float64) + (low + (high - low) * vector(nodes, "fractions", np.float64))
    weights = vector(nodes, "weights", np.float64) + (high - low) * vector(nodes, "stretch", np.float64)
    return variation(_weighted_sum(x, weights, form, f, args))


@prefer_static
def _weighted_sum(x: Array, weights: Array, form: Form, f: Any, args: Any) -> Array:
    total = weights[0] * np.asarray(form(x[0], f, args))
    for k in range(1, len(x)):
        total = total + weights[k] * np.asarray(form(x[k], f, args))
    return total


@solver_rule(integrate.quad)
def quad(
    func: Any,
    a: Any,
    b: Any,
    args: Any = (),
    full_output: Any = 0,
    epsabs: float = _TOLERANCE,
    epsrel: float = _TOLERANCE,
    limit: int = 50,
    points: Any = None,
    weight: Any = None,
    wvar: Any = None,
    wopts: Any = None,
    maxp1: int = 50,
    limlst: int = 50,
    complex_func: bool = False,
) -> Any:
    options = full_output, epsabs, epsrel, limit, points, weight, wvar, wopts, maxp1, limlst, complex_func
    found = search(integrate.quad, func, a, b, args, *options)
    if weight is None:
        change = _variation(found, unweighted, func, as_tuple(args), a, b, points, (epsabs, epsrel))
    else:
        form, context, low, high = weighted(weight, wvar, a, b, as_tuple(args))
        change = _variation(found, form, func, context, low, high, None, (epsabs, epsrel))
    if complex_func:
        value, error = complex_item(found, 0) + complex(np.sum(change)), complex_item(found, 1)
        result = value, complex(diagnostic(error, value))
    else:
        value = real_item(found, 0) + float(np.real(np.sum(change)))
        result = value, float(diagnostic(real_item(found, 1), value))
    return (*result, *diagnostics(found[2:], value)) if full_output else result


@solver_rule(integrate.quad_vec)
def quad_vec(
    f: Any,
    a: Any,
    b: Any,
    epsabs: float = 1e-200,
    epsrel: float = 1e-8,
    norm: Any = "2",
    cache_size: float = 1e8,
    limit: int = 10000,
    workers: Any = 1,
    points: Any = None,
    quadrature: Any = None,
    full_output: bool = False,
    *,
    args: Any = (),
) -> Any:
    options = epsabs, epsrel, norm, cache_size, limit, workers, points, quadrature, full_output
    found = search(integrate.quad_vec, f, a, b, *options, args=args)
    change = _variation(found, unweighted, f, as_tuple(args), a, b, points, (epsabs, epsrel))
    value = first_like(change, found) + change
    result = value, float(diagnostic(real_item(found, 1), value))
    if not full_output:
        return result
    report = found[2]
    report.integrals, report.errors, report.intervals = diagnostics(
        (report.integrals, report.errors, report.intervals), value
    )
    return (*result, report)


# A multiple integral is an integral of integrals, so the rule for `quad` serves at each level. The outermost one
# repeats SciPy's arithmetic, but not its estimate of the error, which takes in all the levels.


@solver_rule(integrate.dblquad)
def dblquad(
    func: Any,
    a: Any,
    b: Any,
    gfun: Any,
    hfun: Any,
    args: Any = (),
    epsabs: float = _TOLERANCE,
    epsrel: float = _TOLERANCE,
) -> Any:
    found = search(integrate.dblquad, func, a, b, gfun, hfun, args, epsabs, epsrel)
    value = integrate.quad(_over_y, a, b, (func, gfun, hfun, args, epsabs, epsrel), 0, epsabs, epsrel)[0]
    return value, float(diagnostic(real_item(found, 1), value))


@solver_rule(integrate.tplquad)
def tplquad(
    func: Any,
    a: Any,
    b: Any,
    gfun: Any,
    hfun: Any,
    qfun: Any,
    rfun: Any,
    args: Any = (),
    epsabs: float = _TOLERANCE,
    epsrel: float = _TOLERANCE,
) -> Any:
    found = search(integrate.tplquad, func, a, b, gfun, hfun, qfun, rfun, args, epsabs, epsrel)
    context = _over_z, gfun, hfun, (func, qfun, rfun, args, epsabs, epsrel), epsabs, epsrel
    value = integrate.quad(_over_y, a, b, context, 0, epsabs, epsrel)[0]
    return value, float(diagnostic(real_item(found, 1), value))


def _over_y(x: Any, func: Any, low: Any, high: Any, args: Any, epsabs: float, epsrel: float) -> Any:
    return integrate.quad(func, _at(low, x), _at(high, x), (x, *args), 0, epsabs, epsrel)[0]


def _over_z(y: Any, x: Any, func: Any, low: Any, high: Any, args: Any, epsabs: float, epsrel: float) -> Any:
    return integrate.quad(func, _at(low, x, y), _at(high, x, y), (y, x, *args), 0, epsabs, epsrel)[0]


def _at(given: Any, *outer: Any) -> Any:
    """A limit or an option, which may be a function of the outer variables."""
    return given(*outer) if callable(given) else given


@solver_rule(integrate.nquad)
def nquad(func: Any, ranges: Any, args: Any = None, opts: Any = None, full_output: bool = False) -> Any:
    found = search(integrate.nquad, func, ranges, args, opts, full_output)
    options = [{} if opts is None else opts for _ in ranges] if opts is None or isinstance(opts, dict) else opts
    value = _over_last(func, tuple(ranges), tuple(options), () if args is None else tuple(args))
    result = value, float(diagnostic(real_item(found, 1), value))
    return (*result, item(found, 2)) if full_output else result


def _over_last(func: Any, ranges: Any, opts: Any, args: Any) -> Any:
    low, high = _at(ranges[-1], *args)
    f, context = (func, args) if len(ranges) == 1 else (_over_others, (func, ranges[:-1], opts[:-1], args))
    return integrate.quad(f, low, high, context, **_at(opts[-1], *args))[0]


def _over_others(x: Any, func: Any, ranges: Any, opts: Any, args: Any) -> Any:
    return _over_last(func, ranges, opts, (x, *args))


@solver_rule(integrate.fixed_quad)
def fixed_quad(func: Any, a: Any, b: Any, args: Any = (), n: int = 5) -> Any:
    if np.isinf(a) or np.isinf(b):
        raise ValueError("The limits of fixed_quad must be finite.")
    half = 0.5 * (b - a)
    return half * np.sum(gauss_legendre(n)[1] * func(a + half * (gauss_legendre(n)[0] + 1.0), *args), axis=-1), None


def gauss_legendre(n: int) -> Array:
    return np.array(special.roots_legendre(n))


adjoint(gauss_legendre, constant=True, dtype=np.float64, rank=2)
