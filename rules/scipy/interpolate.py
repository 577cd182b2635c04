"""Rules for scipy.interpolate: the evaluation of splines and tables. SciPy's own source builds them."""

import math
from typing import Any

import numpy as np
from scipy import interpolate

from .. import adjoint
from ..annotations import Array


def piece_at(knots: Array, x: Array) -> Array:
    """A knot belongs to the piece that starts there, and the pieces at the ends go on for ever."""
    direction = np.sign(knots[-1] - knots[0])
    return np.searchsorted(direction * knots[1:-1], direction * x, "right")


adjoint(piece_at, constant=True, dtype=np.intp, shape="x")


@adjoint(interpolate.PPoly.__call__, composite=True)
def evaluate_pieces(self: Any, x: Array, nu: int = 0, extrapolate: Any = None) -> Array:
    if not isinstance(self, interpolate.PPoly):
        raise NotImplementedError("only a polynomial in the power basis is supported")
    coefficients, knots = np.asarray(self.c), np.asarray(self.x, float)
    beyond = self.extrapolate if extrapolate is None else extrapolate
    points = _points(x, knots, nu, beyond)
    piece = piece_at(knots, points)
    table = coefficients.reshape(len(coefficients), len(knots) - 1, -1)[:, piece]
    offset, values = (points - knots[piece])[:, None], np.zeros_like(table[0])
    for power in range(len(table) - 1, int(nu) - 1, -1):
        values = values * offset + np.prod(np.arange(power, power - int(nu), -1)) * table[-1 - power]
    return _laid_out(_within(values, points, knots, beyond), x, coefficients.shape[2:], int(self.axis))


@adjoint(interpolate.BSpline.__call__, composite=True)
def evaluate_basis_spline(self: Any, x: Array, nu: int = 0, extrapolate: Any = None) -> Array:
    """De Boor's algorithm, in which the first `nu` rounds take differences."""
    coefficients, knots, degree = np.asarray(self.c), np.asarray(self.t), int(self.k)
    beyond = self.extrapolate if extrapolate is None else extrapolate
    inner = knots[degree : len(knots) - degree]
    points = _points(x, inner, nu, beyond)
    piece = piece_at(inner, points)
    is_empty = (inner[piece] == inner[piece + 1]) & (degree > 0)  # a piece at either end, where SciPy gives 0
    rows = piece + np.arange(degree + 1)[:, None]
    values = coefficients.reshape(len(coefficients), -1)[rows]
    for step in range(1, degree + 1):
        left, right = knots[rows[step:]], knots[rows[step:] + degree + 1 - step]
        slopes = (values[1:] - values[:-1]) / np.where(is_empty, 1.0, right - left)[:, :, None]
        values = (degree + 1 - step) * slopes if step <= nu else values[:-1] + (points - left)[:, :, None] * slopes
    values = _within(np.where(is_empty[:, None] | (nu > degree), 0.0, values[0]), points, inner, beyond)
    return _laid_out(values, x, coefficients.shape[1:], int(self.axis))


def _points(x: Array, knots: Array, nu: int, beyond: Any) -> Array:
    if nu < 0:
        raise ValueError("Order of derivative cannot be negative")
    points = np.asarray(x, float).ravel()
    return knots[0] + (points - knots[0]) % (knots[-1] - knots[0]) if beyond == "periodic" else points


def _within(values: Array, points: Array, knots: Array, beyond: Any) -> Array:
    return values if beyond else np.where(((points >= knots.min()) & (points <= knots.max()))[:, None], values, np.nan)


def _laid_out(values: Array, x: Array, each: tuple[int, ...], axis: int) -> Array:
    """From a row for each point, to the shape of the data with that of `x` in place of the interpolated axis."""
    places = np.arange(np.ndim(x))
    return np.moveaxis(values.reshape(np.shape(x) + each), places, places + axis)


@adjoint(interpolate.RegularGridInterpolator.__call__, composite=True)
def look_up(self: Any, xi: Any, method: Any = None) -> Array:
    if (self.method if method is None else method) != "linear":
        raise NotImplementedError("only linear interpolation is supported")
    table, rank = np.asarray(self.values), len(self.grid)
    given = _coordinates(xi[0] if isinstance(xi, tuple) and len(xi) == 1 else xi, rank)
    points = given.reshape(-1, given.shape[-1]).astype(float)
    is_outside = outside_grid(self.grid, points, self.bounds_error)
    # The corners of each point's cell, which double with each axis, as rows of the table and their weights.
    rows, weights = np.zeros((1, len(points)), np.intp), np.ones((1, len(points)))
    for axis in range(rank):
        knots, x = np.asarray(self.grid[axis], float), points[:, axis]
        if len(knots) < 2:
            raise NotImplementedError("each axis of the grid needs two points")
        piece = piece_at(knots, x)
        share, first = (x - knots[piece]) / (knots[piece + 1] - knots[piece]), rows * len(knots) + piece
        rows, weights = np.concatenate([first, first + 1]), np.concatenate([weights * (1 - share), weights * share])
    values = np.sum(weights[:, :, None] * table.reshape(math.prod(table.shape[:rank]), -1)[rows], 0)
    if self.fill_value is not None and not self.bounds_error:
        values = np.where(is_outside[:, None], np.asarray(self.fill_value), values)
    return values.reshape(given.shape[:-1] + table.shape[rank:])


def _coordinates(xi: Any, rank: int) -> Array:
    if isinstance(xi, tuple):
        return np.stack(np.broadcast_arrays(*xi), -1)
    return np.reshape(xi, (-1, rank)) if np.ndim(xi) == 1 else np.asarray(xi)


def outside_grid(grid: Any, points: Array, is_error: bool) -> Array:
    if points.shape[1] != len(grid):
        raise ValueError(f"The points have {points.shape[1]} coordinates, and the grid has {len(grid)} axes")
    lowest, highest = ([knots[end] for knots in grid] for end in (0, -1))
    if is_error and not np.all((points >= lowest) & (points <= highest)):
        raise ValueError("One of the requested xi is out of bounds")
    return np.any((points < lowest) | (points > highest), 1)


adjoint(outside_grid, constant=True, effects=True, dtype=np.bool_, rank=1)
