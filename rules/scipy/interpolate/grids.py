"""Functions of several variables on a grid: `RegularGridInterpolator`, `NdBSpline` and the bivariate splines."""

from typing import Any

import numpy as np
from scipy import interpolate

from tangentish.extend import unsupported

from ... import adjoint
from ...annotations import Array
from ..attaching import attached, attached_loosely, by_name, call_and_bind, dynamic, existing, plainly
from ..stencils import clamped, unit_stencil, weighted_sum, with_axis
from . import collocation
from .bases import basis, integrals, tensor_spline
from .fitpack import SMOOTHING, knots_between
from .spline_kernels import piece_at

_AS_ROWS = existing(*(f"scipy.interpolate.{each}._ndim_coords_from_arrays" for each in ("_rgi", "_ndgriddata")))


@adjoint(*_AS_ROWS, composite=True)
def coordinates(points: Any, ndim: Any = None) -> Array:
    """Points with their coordinates along the last axis, from that form or from a tuple with an array for each."""
    given = points[0] if isinstance(points, tuple) and len(points) == 1 else points
    if isinstance(given, tuple):
        return np.stack(np.broadcast_arrays(*given), -1).astype(np.float64)
    return np.reshape(given, (-1, 1 if ndim is None else ndim)) if np.ndim(given) == 1 else np.asarray(given)


@adjoint(interpolate.RegularGridInterpolator.__call__, composite=True)
def look_up(self: Any, xi: Any, method: Any = None, *, nu: Any = None) -> Array:
    table, rank, kind = np.asarray(self.values), len(self.grid), self.method if method is None else method
    given = coordinates(xi, rank)
    points = given.reshape(-1, given.shape[-1]).astype(float)
    is_outside = outside_grid(self.grid, points, self.bounds_error)
    if kind in ("slinear", "cubic", "quintic"):
        values = (self._spline if kind == self.method else self._construct_spline(kind))(points, nu=nu)
    elif nu is not None:
        raise ValueError("Only the methods that use a spline have derivatives")
    elif kind in ("linear", "nearest"):
        values = _within_cells(self.grid, table, points, kind == "nearest")
    elif kind == "pchip" or kind.endswith("_legacy"):
        values = self._evaluate_spline(points, kind)
    else:
        raise ValueError("The method is not defined")
    if self.fill_value is not None and not self.bounds_error:
        values = np.where(is_outside[:, None], np.asarray(self.fill_value), values.reshape(len(points), -1))
    return values.reshape(given.shape[:-1] + table.shape[rank:])


def _within_cells(grid: Any, table: Array, points: Array, is_nearest: bool) -> Array:
    stencil = unit_stencil(len(points))
    for axis in range(len(grid)):
        knots, x = np.asarray(grid[axis], float), points[:, axis]
        if len(knots) < 2:
            raise NotImplementedError("each axis of the grid needs two points")
        piece = piece_at(knots, x)
        share = (x - knots[piece]) / (knots[piece + 1] - knots[piece])
        if is_nearest:
            along = (piece + (share > 0.5))[None], np.where(np.isnan(share), np.nan, 1.0)[None]
        else:
            along = np.stack([piece, piece + 1]), np.stack([1 - share, share])
        stencil = with_axis(stencil, along, len(knots))
    return weighted_sum(stencil, table, len(grid))


def outside_grid(grid: Any, points: Array, is_error: bool) -> Array:
    if points.shape[1] != len(grid):
        raise ValueError(f"The points have {points.shape[1]} coordinates, and the grid has {len(grid)} axes")
    lowest, highest = ([knots[end] for knots in grid] for end in (0, -1))
    if is_error and not np.all((points >= lowest) & (points <= highest)):
        raise ValueError("One of the requested xi is out of bounds")
    return np.any((points < lowest) | (points > highest), 1)


adjoint(outside_grid, constant=True, effects=True, dtype=np.bool_, rank=1)


@dynamic(interpolate.NdBSpline.__call__)
def evaluate_tensor_spline(self: Any, xi: Array, *, nu: Any = None, extrapolate: Any = None) -> Array:
    value = plainly(interpolate.NdBSpline.__call__, self, xi, nu=nu, extrapolate=extrapolate)
    points = np.asarray(xi, np.float64).reshape(-1, len(self.t))
    return attached(value, tensor_spline(self.t, self.k, self.c, points, [0] * len(self.t) if nu is None else nu))


def _tensor_fit(function: Any) -> None:
    @dynamic(function)
    def make_ndbspl(*args: Any, **options: Any) -> Any:
        found, given = call_and_bind(function, args, options)
        grid = [np.asarray(sites, np.float64) for sites in given["points"]]
        knots = [collocation.knots_on(*pair) for pair in zip(grid, found.t, strict=True)]
        table = collocation.interpolating_on_grid(knots, list(found.k), grid, np.asarray(given["values"]))
        return interpolate.NdBSpline(tuple(knots), attached_loosely(found.c, table), found.k)


for _function in existing("scipy.interpolate._ndbspline.make_ndbspl"):
    _tensor_fit(_function)


# FITPACK's surfaces, which keep the value at their edge beyond it


@dynamic(interpolate.RectBivariateSpline.__init__)
def fit_surface(self: Any, *args: Any, **options: Any) -> None:
    plainly(interpolate.RectBivariateSpline.__init__, self, *args, **options)
    given = by_name(interpolate.RectBivariateSpline.__init__, (self, *args), options)
    if given["s"] != 0:
        unsupported(SMOOTHING)
    grid, degrees, box = [np.asarray(given[name], np.float64).ravel() for name in "xy"], self.degrees, given["bbox"]
    knots = [knots_between(grid[k], self.tck[k], degrees[k], box[2 * k :]) for k in range(2)]
    table = collocation.interpolating_on_grid(knots, degrees, grid, np.asarray(given["z"], np.float64))
    self.tck = (*knots, attached(self.tck[2], table))


def _table_of(surface: Any) -> Array:
    rows, columns = (len(surface.tck[k]) - surface.degrees[k] - 1 for k in range(2))
    return np.asarray(surface.tck[2])[: rows * columns].reshape(rows, columns)


@dynamic(interpolate.BivariateSpline.__call__)
def evaluate_surface(self: Any, x: Array, y: Array, dx: int = 0, dy: int = 0, grid: bool = True) -> Array:
    value = plainly(interpolate.BivariateSpline.__call__, self, x, y, dx, dy, grid)
    if value.size == 0:
        return value
    table, stencils = _table_of(self), []
    for knots, degree, at, order in zip(self.tck, self.degrees, (x, y), (dx, dy), strict=False):
        points = np.asarray(at if grid else np.broadcast_to(at, value.shape), np.float64).ravel()
        stencils.append(basis(knots, degree, clamped(points, knots[degree], knots[-degree - 1]), order))
    if grid:
        return attached(value, weighted_sum(stencils[1], weighted_sum(stencils[0], table).T).T)
    return attached(value, weighted_sum(with_axis(stencils[0], stencils[1], table.shape[1]), table, 2))


@dynamic(interpolate.BivariateSpline.integral)
def integrate_surface(self: Any, xa: Array, xb: Array, ya: Array, yb: Array) -> Array:
    value = plainly(interpolate.BivariateSpline.integral, self, xa, xb, ya, yb)
    along_x, along_y = integrals(self.tck[0], self.degrees[0], xa, xb), integrals(self.tck[1], self.degrees[1], ya, yb)
    return attached_loosely(value, along_x @ _table_of(self) @ along_y)


@dynamic(interpolate.BivariateSpline.partial_derivative)
def partial_derivative(self: Any, dx: int, dy: int) -> Any:
    derived = plainly(interpolate.BivariateSpline.partial_derivative, self, dx, dy)
    table = _table_of(self)
    for knots, degree, order in zip(self.tck, self.degrees, (dx, dy), strict=False):
        spline = interpolate.BSpline.construct_fast(knots, table, degree).derivative(order)
        table = spline.c[: len(table) - order].T
    if derived is not self:  # its knots are views of this surface's
        derived.tck = (*derived.tck[:2], attached(derived.tck[2], table))
    return derived
