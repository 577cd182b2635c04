"""Functions of one variable: `PPoly`, `BPoly`, `BSpline`, and the functions that fit a `BSpline`."""

from typing import Any

import numpy as np
from scipy import interpolate

from tangentish import stop_gradient
from tangentish.extend import derivative_order, is_differentiated, unsupported

from ... import adjoint
from ...annotations import Array
from ...variations import variation
from ..attaching import attached, attached_loosely, call_and_bind, dynamic, plainly
from ..stencils import clamped
from . import collocation
from .bases import basis
from .spline_kernels import piece_values, spline_values

_END_CONDITIONS = {"clamped": [(1, 0.0)], "natural": [(2, 0.0)], "not-a-knot": [], None: []}

# Values


@adjoint(*{interpolate.PPoly.__call__, interpolate.BPoly.__call__}, composite=True)  # one function before SciPy 1.18
def evaluate_pieces(self: Any, x: Array, nu: int = 0, extrapolate: Any = None) -> Array:
    if isinstance(self, interpolate.BPoly):
        return interpolate.PPoly.from_bernstein_basis(self)(x, nu, extrapolate)
    if not isinstance(self, interpolate.PPoly):
        raise NotImplementedError("only a polynomial in the power or Bernstein basis is supported")
    coefficients, knots = np.asarray(self.c), np.asarray(self.x, float)
    beyond = self.extrapolate if extrapolate is None else extrapolate
    points = _points(x, knots, nu, beyond)
    values = piece_values(knots, coefficients.reshape(len(coefficients), len(knots) - 1, -1), points, int(nu))
    return _laid_out(_within(values, points, knots, beyond), x, coefficients.shape[2:], int(self.axis))


@adjoint(interpolate.BSpline.__call__, composite=True)
def evaluate_basis_spline(self: Any, x: Array, nu: int = 0, extrapolate: Any = None) -> Array:
    coefficients, knots, degree = np.asarray(self.c), np.asarray(self.t, float), int(self.k)
    beyond = self.extrapolate if extrapolate is None else extrapolate
    inner = knots[degree : len(knots) - degree]
    points = _points(x, inner, nu, beyond)
    values = spline_values(knots, degree, coefficients.reshape(len(coefficients), -1), points, int(nu))
    return _laid_out(_within(values, points, inner, beyond), x, coefficients.shape[1:], int(self.axis))


def _points(x: Array, knots: Array, nu: int, beyond: Any) -> Array:
    if nu < 0:
        raise ValueError("Order of derivative cannot be negative")
    points = np.asarray(x, float).ravel()
    return knots[0] + (points - knots[0]) % (knots[-1] - knots[0]) if beyond == "periodic" else points


def _within(values: Array, points: Array, knots: Array, beyond: Any) -> Array:
    return values if beyond else np.where(((points >= knots.min()) & (points <= knots.max()))[:, None], values, np.nan)


def _laid_out(values: Array, x: Array, each: tuple[int, ...], axis: int) -> Array:
    """From a row for each point, to the shape of the data with that of `x` in place of the interpolated axis."""
    shape = np.asarray(x).shape
    values = values.reshape(shape + each)
    return np.moveaxis(values, np.arange(len(shape)), np.arange(len(shape)) + axis) if each and axis else values


@dynamic(interpolate.BSpline.design_matrix.__func__)
def design_matrix(cls: Any, x: Array, t: Array, k: int, extrapolate: Any = False) -> Any:
    matrix, knots = plainly(cls.design_matrix, x, t, k, extrapolate), np.asarray(t, np.float64)
    weights = basis(knots, k, _points(x, knots[k : len(knots) - k], 0, extrapolate))[1].T
    matrix.data = attached(matrix.data, np.take_along_axis(weights, matrix.indices.reshape(-1, k + 1) % (k + 1), 1))
    return matrix


# Integrals and roots


@dynamic(interpolate.PPoly.antiderivative)
def antiderivative(self: Any, nu: int = 1) -> Any:
    if nu <= 0:
        return self.derivative(-nu)
    table, widths = self.c.reshape(*self.c.shape[:2], -1), np.diff(self.x)[:, None]
    for _ in range(nu):
        powers = np.arange(len(table), 0, -1)[:, None, None]
        table = table / powers
        areas = np.sum(table[:, :-1] * widths[:-1] ** powers, 0)
        table = np.concatenate([table, np.pad(np.cumsum(areas, 0), ((1, 0), (0, 0)))[None]])
    beyond = False if self.extrapolate == "periodic" else self.extrapolate
    return self.construct_fast(table.reshape(-1, *self.c.shape[1:]), self.x, beyond, self.axis)


def _integral(curve: Any, a: Array, b: Array, start: Array, end: Array, beyond: Any) -> Array:
    primitive = curve.antiderivative()

    def up_to(x: Array) -> Array:
        if beyond != "periodic":
            return primitive(x if beyond else clamped(x, start, end), extrapolate=True)
        turns = np.floor((x - start) / (end - start))
        return turns * (primitive(end) - primitive(start)) + primitive(x - turns * (end - start), extrapolate=True)

    return up_to(b) - up_to(a)


@dynamic(interpolate.PPoly.integrate)
def integrate_pieces(self: Any, a: Array, b: Array, extrapolate: Any = None) -> Array:
    value = plainly(interpolate.PPoly.integrate, self, a, b, extrapolate)
    beyond = self.extrapolate if extrapolate is None else extrapolate
    return attached_loosely(value, _integral(self, a, b, self.x[0], self.x[-1], beyond or True))


@dynamic(interpolate.BSpline.integrate)
def integrate_basis_spline(self: Any, a: Array, b: Array, extrapolate: Any = None) -> Array:
    value = plainly(interpolate.BSpline.integrate, self, a, b, extrapolate)
    beyond = self.extrapolate if extrapolate is None else extrapolate
    return attached_loosely(value, _integral(self, a, b, self.t[self.k], self.t[-self.k - 1], beyond))


@dynamic(interpolate.PPoly.solve)
def solve(self: Any, y: Array = 0.0, discontinuity: bool = True, extrapolate: Any = None) -> Array:
    if self.c.ndim > 2:
        unsupported("the roots of several curves at once are Python objects; solve each curve by itself")
    found = plainly(interpolate.PPoly.solve, self, y, discontinuity, extrapolate)
    return crossings(found, lambda x, nu: self(x, nu, True), y, self.x)


def crossings(x: Array, curve: Any, level: Array, knots: Array) -> Array:
    """Attach the derivative to the points where `curve(x, nu)` has this level, by chord steps."""
    slopes, bends = (stop_gradient(curve(x, nu)) for nu in (1, 2))
    reach = 1e-7 * np.ptp(knots)  # a double root is found only to about this accuracy
    if not np.all((np.abs(curve(x, 0) - level) < reach * np.abs(slopes)) & (reach * np.abs(bends) < np.abs(slopes))):
        unsupported("a root has no derivative where the curve jumps over the level, or only touches it")
    for _ in range(derivative_order()):
        residual = curve(x, 0) - level
        x = x - variation(residual) / slopes
    return x


# Fits


@dynamic(interpolate.make_interp_spline)
def make_interp_spline(*args: Any, **options: Any) -> Any:
    spline, given = call_and_bind(interpolate.make_interp_spline, args, options)
    sites, values = _data(given)
    (knots, table, degree), ends = plainly(getattr, spline, "tck"), given["bc_type"]
    if is_differentiated((sites, given["t"])):
        spline.t = knots = collocation.knots_on(sites, knots) if given["t"] is None else np.asarray(given["t"], float)
    if degree < 2 and given["t"] is None:  # the coefficients are the values, and SciPy may keep their memory
        spline.c = np.ascontiguousarray(values, table.dtype)
    elif ends is None or ends == "periodic":
        spline.c = attached(table, collocation.interpolating(knots, degree, sites, values, ends is not None))
    else:
        spline.c = attached(table, _with_end_conditions(knots, degree, sites, values, ends))
    return spline


def _data(given: dict[str, Any]) -> tuple[Array, Array]:
    """The sites, and the values with a row for each."""
    values = np.asarray(given["y"])
    return np.asarray(given["x"], np.float64), np.moveaxis(values, given["axis"], 0) if given["axis"] else values


def _with_end_conditions(knots: Array, degree: int, sites: Array, values: Array, ends: Any) -> Array:
    """The coefficients. Each end may have conditions: pairs of the order of a derivative and its value."""

    def conditions(given: Any, site: Array) -> list[tuple[Array, Array, Array]]:
        pairs = _END_CONDITIONS[given] if given is None or isinstance(given, str) else given
        return [
            (*basis(knots, degree, site, order), value + np.zeros((1, *values.shape[1:]))) for order, value in pairs
        ]

    first, last = (ends, ends) if isinstance(ends, str) else ends
    equations = [*conditions(first, sites[:1]), (*basis(knots, degree, sites), values), *conditions(last, sites[-1:])]
    rows, weights, targets = zip(*equations, strict=True)
    return collocation.solve_stencil((np.hstack(rows), np.hstack(weights)), np.concatenate(targets))


@dynamic(interpolate.make_lsq_spline)
def make_lsq_spline(*args: Any, **options: Any) -> Any:
    spline, given = call_and_bind(interpolate.make_lsq_spline, args, options)
    sites, values = _data(given)
    spline.t, scales = np.asarray(given["t"], np.float64), np.asarray(1.0 if given["w"] is None else given["w"])
    spline.c = attached(spline.c, collocation.least_squares(spline.t, spline.k, sites, values, scales))
    return spline
