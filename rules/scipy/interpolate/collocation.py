"""The knots and coefficients of the spline that fits some data, as differentiable functions of those data."""

import numpy as np

from tangentish import stop_gradient
from tangentish.extend import is_differentiated

from ...annotations import Array
from ..attaching import attached, unless_constant
from ..linalg_banded import solve_bands
from ..stencils import Stencil
from .bases import basis


def knots_on(sites: Array, knots: Array) -> Array:
    """Attach the derivative to knots that SciPy put on the sites or midway between them, and continued periodically."""
    if not is_differentiated(sites):
        return knots
    places = np.repeat(sites, 2)
    places, period = 0.5 * (places[1:] + places[:-1]), sites[-1] - sites[0]
    is_inside = (knots >= sites[0]) & (knots <= sites[-1])
    turns = np.where(is_inside, 0.0, np.floor((knots - sites[0]) / period))
    nearest = np.searchsorted(stop_gradient(0.5 * (places[1:] + places[:-1])), knots - turns * period)
    return attached(knots, places[nearest] + turns * period)


def solve_stencil(stencil: Stencil, values: Array, is_cyclic: bool = False) -> Array:
    """The table for which a stencil gives these values, one for each of its rows."""
    return _solve_entries(np.arange(len(values)), *stencil, values, is_cyclic)


def _solve_entries(rows: Array, columns: Array, entries: Array, b: Array, is_cyclic: bool) -> Array:
    """Solve with a banded matrix, given as entries to be added up. A cyclic band wraps around the corners."""
    size = len(b)
    if is_cyclic:  # taking the unknowns from the two ends in turn makes an ordinary band
        places = np.minimum(2 * np.arange(size), 2 * np.arange(size)[::-1] + 1)
        folded = _solve_entries(places[rows % size], places[columns % size], entries, b[np.argsort(places)], False)
        return folded[places]
    below, above, bands = _bands(rows, columns, entries, size)
    if b.ndim == 1:
        return solve_bands(below, above, bands, b)
    return solve_bands(below, above, bands, b.reshape(size, -1)).reshape(b.shape)


def _bands(rows: Array, columns: Array, entries: Array, size: int) -> tuple[int, int, Array]:
    offsets = rows - columns
    below, above = max(int(np.max(offsets)), 0), max(-int(np.min(offsets)), 0)
    bands = np.zeros((below + above + 1) * size)
    np.add.at(bands, ((above + offsets) * size + columns).ravel(), entries.ravel())
    return below, above, bands.reshape(-1, size)


def interpolating(knots: Array, degree: int, sites: Array, values: Array, is_periodic: bool = False) -> Array:
    if not is_periodic:
        return solve_stencil(unless_constant(basis, knots, degree, sites), values)
    distinct = solve_stencil(basis(knots, degree, sites[:-1]), values[:-1], True)
    return distinct[np.arange(len(knots) - degree - 1) % len(distinct)]


def least_squares(
    knots: Array, degree: int, sites: Array, values: Array, scales: Array, is_periodic: bool = False
) -> Array:
    """By the normal equations. Each residual is multiplied by its scale."""
    rows, weights = basis(knots, degree, sites)
    count = len(knots) - degree - 1
    size, columns = count - degree if is_periodic else count, values.reshape(len(values), -1)
    weighted, b = weights * scales**2, np.zeros((size, columns.shape[1]), np.result_type(values, 1.0))
    np.add.at(b, rows % size, weighted[:, :, None] * columns)
    solution = _solve_entries(rows[:, None], rows, weighted[:, None] * weights, b, is_periodic)
    return solution[np.arange(count) % size].reshape(count, *values.shape[1:])


def interpolating_on_grid(knots: list[Array], degrees: list[int], grid: list[Array], values: Array) -> Array:
    for axis, sites in enumerate(grid):
        values = np.moveaxis(interpolating(knots[axis], degrees[axis], sites, np.moveaxis(values, axis, 0)), 0, axis)
    return values
