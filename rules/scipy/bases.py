"""B-spline bases, and sums over them.

A *stencil* is a pair of matrices with a column for each point: the rows of a table of coefficients that the value at
that point depends on, and their weights.
"""

import math
from typing import Any, TypeAlias

import numpy as np

from .. import adjoint
from ..annotations import Array

Stencil: TypeAlias = tuple[Array, Array]


def piece_at(knots: Array, x: Array) -> Array:
    """A knot belongs to the piece that starts there, and the pieces at the ends go on for ever."""
    direction = np.sign(knots[-1] - knots[0])
    return np.searchsorted(direction * knots[1:-1], direction * x, "right")


adjoint(piece_at, constant=True, dtype=np.intp, shape="x")


def basis(knots: Array, degree: int, x: Array, nu: int = 0) -> Stencil:
    """The B-splines that are not zero at each point, or their `nu`th derivatives, by the Cox-de Boor recurrence."""
    piece = piece_at(knots[degree : len(knots) - degree], x)
    rows = piece + np.arange(degree + 1)[:, None]
    before, after = x - knots[rows[1:]], knots[rows[1:] + degree] - x
    # A piece at either end may have no length, and there SciPy gives 0.
    is_empty = (knots[piece + degree] == knots[piece + degree + 1]) & (degree > 0)
    weights = np.where(is_empty | (nu > degree), 0.0, 1.0)[None]
    for order in range(1, degree + 1):
        left, right = before[degree - order :], after[:order]
        scaled = weights / (left + right + is_empty)
        weights = np.zeros((order + 1, len(x)))
        if order > degree - nu:
            weights[:-1] = -order * scaled
            weights[1:] += order * scaled
        else:
            weights[:-1] = right * scaled
            weights[1:] += left * scaled
    return rows, weights


def unit_stencil(count: int) -> Stencil:
    """The stencil of a table with no axes."""
    return np.zeros((1, count), np.intp), np.ones((1, count))


def with_axis(stencil: Stencil, along: Stencil, length: int) -> Stencil:
    """The tensor product with the stencil along one more axis of the table, which has this length."""
    shape = len(stencil[0]) * len(along[0]), stencil[0].shape[1]
    return (stencil[0][:, None] * length + along[0]).reshape(shape), (stencil[1][:, None] * along[1]).reshape(shape)


def weighted_sum(stencil: Stencil, table: Array, rank: int = 1) -> Array:
    """A row for each point. The stencil covers the first `rank` axes of the table, and the others are flattened."""
    rows, weights = stencil
    if table.ndim == rank:
        return np.sum(weights * table.ravel()[rows], 0)[:, None]
    return np.sum(weights[:, :, None] * table.reshape(math.prod(table.shape[:rank]), -1)[rows], 0)


def tensor_spline(knots: Any, degrees: Any, table: Array, points: Array, orders: Any) -> Array:
    """A tensor-product spline, or its derivative of these orders, at points that are rows."""
    stencil = unit_stencil(len(points))
    for axis in range(len(knots)):
        along = basis(knots[axis], int(degrees[axis]), points[:, axis], int(orders[axis]))
        stencil = with_axis(stencil, along, table.shape[axis])
    return weighted_sum(stencil, table, len(knots))


def clamped(x: Array, low: Array, high: Array) -> Array:
    """Unlike `np.clip`, it gives a point at either end the whole slope from inside."""
    return np.where(x < low, low, np.where(x > high, high, x))


def integrals(knots: Array, degree: int, start: Array, end: Array) -> Array:
    """The integral of each B-spline, over the part of an interval that is between the end knots."""
    count = len(knots) - degree - 1
    ends = clamped(np.array([start, end], np.float64), knots[degree], knots[count])
    # The antiderivative of one is proportional to the sum of all the later ones of the next degree.
    rows, weights = basis(np.concatenate([knots[:1], knots, knots[-1:]]), degree + 1, ends)
    change = np.zeros(count + 1)
    np.add.at(change, rows, weights * np.array([-1.0, 1.0]))
    return np.cumsum(change[:0:-1])[::-1] * (knots[degree + 1 :] - knots[:count]) / (degree + 1)
