"""SciPy's evaluation of splines, as operations on arrays. The pieces at the ends go on for ever.

`x` is a vector of points. The last axis of a table of coefficients, and of the values, runs over several curves.
"""

import math

import numpy as np
from scipy.interpolate import BSpline, PPoly

from tangentish import d
from tangentish.extend import drop_discarded, scatter_add

from ... import adjoint, tangent
from ...annotations import Array


def piece_at(knots: Array, x: Array) -> Array:
    """A knot belongs to the piece that starts there."""
    inner = knots[1:-1]
    return np.searchsorted(inner, x, "right") if knots[0] <= knots[-1] else np.searchsorted(-inner, -x, "right")


adjoint(piece_at, constant=True, dtype=np.intp, shape="x")


def _doubles(table: Array) -> Array:
    return np.ascontiguousarray(table, np.result_type(table, np.float64))


# Polynomials in the distance from the start of each piece


def piece_values(knots: Array, table: Array, x: Array, nu: int) -> Array:
    return PPoly.construct_fast(_doubles(table), _doubles(knots))(x, nu)


@adjoint(piece_values, dtype="float", rank=2)
def piece_values_rule(y: Array, knots: Array, table: Array, x: Array, nu: int) -> None:
    piece = piece_at(knots, x)
    offset, term = (x - knots[piece])[:, None], d[y]
    d[table] = np.zeros(table.shape, term.dtype)
    for power in range(nu, table.shape[0]):
        scatter_add(d[table][-1 - power], piece, math.perm(power, nu) * term)
        term = drop_discarded(term * offset, d[y])
    d[x] = _along(piece_values(knots, table, x, nu + 1), d[y])
    d[knots] = -_summed_into(knots.shape[0], piece, d[x])


@tangent(piece_values)
def piece_values_tangent(y: Array, knots: Array, table: Array, x: Array, nu: int) -> None:
    slopes = piece_values(knots, table, x, nu + 1)
    d[y] = piece_values(knots, d[table], x, nu) + d[x][:, None] * slopes - d[knots][piece_at(knots, x), None] * slopes


# B-splines


def spline_values(knots: Array, degree: int, table: Array, x: Array, nu: int) -> Array:
    values = BSpline.construct_fast(_doubles(knots), _doubles(table), degree)(x, min(nu, degree))
    return values if nu <= degree else np.where(np.isnan(values), values, 0.0)


@adjoint(spline_values, dtype="float", rank=2)
def spline_values_rule(y: Array, knots: Array, degree: int, table: Array, x: Array, nu: int) -> None:
    d[table] = spread_values(knots, degree, d[y], x, nu, table.shape[0])
    d[x] = _along(spline_values(knots, degree, table, x, nu + 1), d[y])
    d[knots] = _adjoint_of_knots(knots, degree, table, x, nu, d[y])


@tangent(spline_values)
def spline_values_tangent(y: Array, knots: Array, degree: int, table: Array, x: Array, nu: int) -> None:
    near, rows = knots_around(knots, degree, x), basis_rows(knots, degree, x)
    d[y] = (
        spline_values(knots, degree, d[table], x, nu)
        + d[x][:, None] * spline_values(knots, degree, table, x, nu + 1)
        + (d[knots][near][:, None] @ _knot_slopes(knots, degree, x, nu) @ table[rows])[:, 0]
    )


def spread_values(knots: Array, degree: int, values: Array, x: Array, nu: int, length: int) -> Array:
    """The transpose of `spline_values`, as a function of its table, which has this length."""
    table = np.zeros((length, values.shape[1]), np.result_type(values, np.float64))
    if len(x) > len(knots) and np.all(np.isfinite(x)):
        for place, part in enumerate(_spread_by_piece(knots, degree, values, x, nu)):
            table[place : place + len(part)] += part
    else:
        terms = basis_weights(knots, degree, x, nu)[..., None] * values[:, None]
        scatter_add(table, basis_rows(knots, degree, x), drop_discarded(terms, values[:, None]))
    return table


def _spread_by_piece(knots: Array, degree: int, values: Array, x: Array, nu: int) -> Array:
    """For many points, it is quicker to add them up in each piece, as the adjoints of its Taylor coefficients."""
    inner = knots[degree : len(knots) - degree]
    piece, starts = piece_at(inner, x), inner[:-1]
    offset, moments = (x - starts[piece])[:, None], np.zeros((degree + 1, len(starts), values.shape[1]), values.dtype)
    for power in range(degree + 1 - nu):
        values = values * offset if power else values
        scatter_add(moments[nu + power], piece, values)
        moments[nu + power] /= math.factorial(power)
    gaps = (knots[np.arange(1, 2 * degree + 1)[:, None] + np.arange(len(starts))] - starts)[..., None]
    weights, total = np.ones((1, len(starts), 1)), moments[-1:]
    for order in range(1, degree + 1):
        left, right = gaps[degree - order : degree], gaps[degree : degree + order]
        widths = _widths(left, right)
        weights, total = weights / widths, total / widths
        weights = _less_shifted(right * weights, left * weights)
        total = weights * moments[degree - order] - order * _less_shifted(total, total)
    return total


@adjoint(spread_values, dtype="float", rank=2)
def spread_values_rule(y: Array, knots: Array, degree: int, values: Array, x: Array, nu: int, length: int) -> None:
    del length
    d[values] = spline_values(knots, degree, d[y], x, nu)
    d[x] = _along(spline_values(knots, degree, d[y], x, nu + 1), values)
    d[knots] = _adjoint_of_knots(knots, degree, d[y], x, nu, values)


@tangent(spread_values)
def spread_values_tangent(y: Array, knots: Array, degree: int, values: Array, x: Array, nu: int, length: int) -> None:
    moved = spread_values(knots, degree, d[x][:, None] * values, x, nu + 1, length)
    d[y] = spread_values(knots, degree, d[values], x, nu, length) + moved


def _adjoint_of_knots(knots: Array, degree: int, table: Array, x: Array, nu: int, weights: Array) -> Array:
    slopes = _knot_slopes(knots, degree, x, nu) @ table[basis_rows(knots, degree, x)]
    return _summed_into(knots.shape[0], knots_around(knots, degree, x), _along(slopes, weights[:, None]))


def basis_rows(knots: Array, degree: int, x: Array) -> Array:
    """The `degree + 1` B-splines that are not zero at each point, ordered by their remainder modulo that count."""
    inner = knots[degree : len(knots) - degree]
    piece = piece_at(inner, x)
    first = (np.arange(len(inner)) if len(inner) < len(x) else piece)[:, None]
    rows = first + (np.arange(degree + 1) - first) % (degree + 1)
    return rows.take(piece, 0) if len(inner) < len(x) else rows


def knots_around(knots: Array, degree: int, x: Array) -> Array:
    """The knots that the value at each point depends on."""
    return piece_at(knots[degree : len(knots) - degree], x)[:, None] + np.arange(1, 2 * degree + 1)


adjoint(basis_rows, knots_around, constant=True, dtype=np.intp, rank=2)


def basis_weights(knots: Array, degree: int, x: Array, nu: int) -> Array:
    """The `nu`th derivatives of those B-splines. Each is that of the sum of all with the same remainder."""
    sums = np.eye(degree + 1)[np.arange(len(knots) - degree - 1) % (degree + 1)]
    return spline_values(knots, degree, sums, x, nu)


@adjoint(basis_weights, dtype=np.float64, rank=2)
def basis_weights_rule(y: Array, knots: Array, degree: int, x: Array, nu: int) -> None:
    d[x] = _along(basis_weights(knots, degree, x, nu + 1), d[y])
    slopes = _along(_knot_slopes(knots, degree, x, nu), d[y][:, None])
    d[knots] = _summed_into(knots.shape[0], knots_around(knots, degree, x), slopes)


@tangent(basis_weights)
def basis_weights_tangent(y: Array, knots: Array, degree: int, x: Array, nu: int) -> None:
    d[y] = (
        d[x][:, None] * basis_weights(knots, degree, x, nu + 1)
        + (d[knots][knots_around(knots, degree, x)][:, None] @ _knot_slopes(knots, degree, x, nu))[:, 0]
    )


def _knot_slopes(knots: Array, degree: int, x: Array, nu: int) -> Array:
    """The slope of each weight in each knot around its point: the Cox-de Boor recurrence, differentiated forwards."""
    gaps, units = (knots[knots_around(knots, degree, x).T] - x)[..., None], np.eye(2 * degree)[:, None]
    weights, slopes = np.full((1, len(x), 1), float(nu <= degree)), np.zeros((1, len(x), 2 * degree))
    for order in range(1, degree + 1):
        left, right = gaps[degree - order : degree], gaps[degree : degree + order]
        of_left, of_right = units[degree - order : degree], units[degree : degree + order]
        widths = _widths(left, right)
        weights = weights / widths
        slopes = (slopes - weights * (of_right - of_left)) / widths
        if order > degree - nu:
            weights, slopes = -order * _less_shifted(weights, weights), -order * _less_shifted(slopes, slopes)
        else:
            slopes = _less_shifted(right * slopes + of_right * weights, left * slopes + of_left * weights)
            weights = _less_shifted(right * weights, left * weights)
    places = basis_rows(knots, degree, x) - piece_at(knots[degree : len(knots) - degree], x)[:, None]
    return slopes[places, np.arange(len(x))[:, None]].mT


def _widths(left: Array, right: Array) -> Array:
    """A piece at either end may have no length, and there SciPy gives 0."""
    return np.where(right > left, right - left, np.inf)


def _less_shifted(a: Array, b: Array) -> Array:
    """`a` minus `b` moved down by one row, which makes one row more."""
    return np.concatenate([a[:1], a[1:] - b[:-1], -b[-1:]])


def _along(slopes: Array, weights: Array) -> Array:
    """The adjoint of a real variable, in which the entries along the last axis have these slopes."""
    return np.sum(drop_discarded(np.real(np.conj(slopes) * weights), weights), -1)


def _summed_into(length: int, places: Array, values: Array) -> Array:
    total = np.zeros(length)
    scatter_add(total, places, values)
    return total
