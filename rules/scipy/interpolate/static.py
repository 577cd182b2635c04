"""The static form's stand-ins for interpolating curves. Each is a B-spline along the first axis of its data.

SciPy's constructor runs too, on plain numbers, so that bad data raise what they would in a plain call.
"""

from typing import Any

import numpy as np
from scipy import interpolate

from tangentish.extend import StandIn

from ...annotations import Array
from ..attaching import plainly
from ..static_form import leave_to_tape
from .bases import basis
from .collocation import solve_stencil
from .curves import evaluate_basis_spline


class Spline(StandIn):
    """A `BSpline`."""

    t: Array
    c: Array
    k: int
    axis: int
    extrapolate: Any

    def __call__(self, x: Array, nu: int = 0, extrapolate: Any = None) -> Array:
        return evaluate_basis_spline(self, x, nu, extrapolate)

    def derivative(self, nu: int = 1) -> "Curve":
        return Curve(spline=self, order=0).derivative(nu)


class Curve(StandIn):
    """A derivative of a spline, of order 0 or more, whose own knots and coefficients would be different."""

    spline: Spline
    order: int

    def __call__(self, x: Array, nu: int = 0, extrapolate: Any = None) -> Array:
        return self.spline(x, self.order + nu, extrapolate)

    def derivative(self, nu: int = 1) -> "Curve":
        return Curve(spline=self.spline, order=self.order + nu) if nu >= 0 else leave_to_tape()


class Table(StandIn):
    """An `interp1d`. `fill` is what it gives before and after its sites, or None if it goes on there."""

    plain: Any
    x: Array
    y: Array
    spline: Spline | None
    fill: Any

    def __call__(self, x: Array) -> Array:
        plainly(self.plain, x)  # which raises out of bounds
        points = np.asarray(x, np.float64)
        if self.spline is None:
            after = np.clip(
                np.searchsorted(self.x, points, "left" if self.fill is None else "right"), 1, len(self.x) - 1
            )
            start, first = self.x[after - 1], self.y[after - 1]
            values = np.asarray(first + (self.y[after] - first) / (self.x[after] - start) * (points - start))
        else:
            values = self.spline(points)
        if self.fill is None:
            return values
        return np.where(points < self.x[0], self.fill[0], np.where(points > self.x[-1], self.fill[1], values))


def _knots(sites: Array, degree: int, dropped: int) -> Array:
    """The end sites, repeated, and between them the sites or their midpoints without a few at each end."""
    inner = sites if degree % 2 else 0.5 * (sites[1:] + sites[:-1])
    ends = np.ones(degree + 1)
    return np.concatenate([sites[0] * ends, inner[dropped : len(inner) - dropped], sites[-1] * ends])


def _through(x: Array, y: Array, degree: int, ends: Any = None, extrapolate: Any = True) -> Spline:
    sites, values = np.asarray(x, np.float64), np.asarray(y) + np.float64(0.0)
    if ends is None or ends == "not-a-knot":
        knots = _knots(sites, degree, (degree + 1) // 2)
        table = solve_stencil(basis(knots, degree, sites), values)
    else:
        order = 1 if ends == "clamped" else 2 if ends == "natural" else leave_to_tape()
        knots, zero = _knots(sites, degree, 1), np.zeros_like(values[:1])
        parts = (
            basis(knots, degree, sites[:1], order),
            basis(knots, degree, sites),
            basis(knots, degree, sites[-1:], order),
        )
        stencil = np.hstack([each[0] for each in parts]), np.hstack([each[1] for each in parts])
        table = solve_stencil(stencil, np.concatenate([zero, values, zero]))
    return Spline(t=knots, c=table, k=degree, axis=0, extrapolate=extrapolate)


@Spline.replacing(interpolate.make_interp_spline)
def make_interp_spline(make: Any, x: Array, y: Array, k: int = 3, *, bc_type: Any = None) -> Spline:
    if k < 2:  # then SciPy may keep the memory of `y`
        leave_to_tape()
    plainly(make, x, y, k, bc_type=bc_type)
    return _through(x, y, k, bc_type)


@Spline.replacing(interpolate.CubicSpline)
def cubic_spline(make: Any, x: Array, y: Array, *, bc_type: Any = "not-a-knot", extrapolate: Any = None) -> Curve:
    plainly(make, x, y, bc_type=bc_type, extrapolate=extrapolate)
    degree = min(len(x) - 1, 3) if bc_type == "not-a-knot" else 3
    return Curve(spline=_through(x, y, degree, bc_type, True if extrapolate is None else extrapolate), order=0)


@Spline.replacing(interpolate.interp1d)
def interp1d(
    make: Any, x: Array, y: Array, kind: Any = "linear", *, bounds_error: Any = None, fill_value: Any = np.nan
) -> Table:
    plain = plainly(make, x, y, kind, bounds_error=bounds_error, fill_value=fill_value)
    if np.ndim(y) != 1 or not (np.asarray(x).dtype == np.asarray(y).dtype == np.float64):
        leave_to_tape()
    order = np.argsort(x, kind="stable")
    sites, values = np.asarray(x)[order], np.asarray(y)[order]
    spline = None if kind == "linear" else _through(sites, values, _degree_of(kind))
    pair = fill_value if isinstance(fill_value, tuple) else (fill_value, fill_value)
    fill = None if isinstance(fill_value, str) else (pair[0] + 0.0, pair[1] + 0.0)
    return Table(plain=plain, x=sites, y=values, spline=spline, fill=fill)


def _degree_of(kind: Any) -> int:
    return 1 if kind == "slinear" else 2 if kind == "quadratic" else 3 if kind == "cubic" else leave_to_tape()
