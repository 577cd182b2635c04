"""B-spline bases as stencils, with their tensor products and integrals."""

from typing import Any

import numpy as np

from ...annotations import Array
from ..stencils import Stencil, clamped, unit_stencil, weighted_sum, with_axis
from .spline_kernels import basis_rows, basis_weights


def basis(knots: Array, degree: int, x: Array, nu: int = 0) -> Stencil:
    """The B-splines that are not zero at each point, or their `nu`th derivatives."""
    return basis_rows(knots, degree, x).T, basis_weights(knots, degree, x, nu).T


def tensor_spline(knots: Any, degrees: Any, table: Array, points: Array, orders: Any) -> Array:
    """A tensor-product spline, or its derivative of these orders, at points that are rows."""
    stencil = unit_stencil(len(points))
    for axis in range(len(knots)):
        along = basis(knots[axis], int(degrees[axis]), points[:, axis], int(orders[axis]))
        stencil = with_axis(stencil, along, table.shape[axis])
    return weighted_sum(stencil, table, len(knots))


def integrals(knots: Array, degree: int, start: Array, end: Array) -> Array:
    """The integral of each B-spline, over the part of an interval that is between the end knots."""
    count = len(knots) - degree - 1
    ends = clamped(np.array([start, end], np.float64), knots[degree], knots[count])
    # The antiderivative of one is proportional to the sum of all the later ones of the next degree.
    rows, weights = basis(np.concatenate([knots[:1], knots, knots[-1:]]), degree + 1, ends)
    change = np.zeros(count + 1)
    np.add.at(change, rows, weights * np.array([-1.0, 1.0]))
    return np.cumsum(change[:0:-1])[::-1] * (knots[degree + 1 :] - knots[:count]) / (degree + 1)
