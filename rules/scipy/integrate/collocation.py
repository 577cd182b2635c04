"""The piecewise polynomials that replays of differential equations give, and Radau IIA collocation.

A *table* has a row of 8 coefficients for each interval of a mesh, in rising powers of the fraction of the interval.
"""

import math

import numpy as np
from numpy.polynomial import legendre

from ... import adjoint
from ...annotations import Array

DEGREE = 7

# The nodes are the roots of a difference of Legendre polynomials, and the last is the end of the interval.
RADAU_NODES = np.append(0.5 + 0.5 * legendre.legroots([0] * (DEGREE - 1) + [-1, 1])[:-1].real, 1.0)
_POWERS = np.arange(1, DEGREE + 1)
# From the increments at the nodes to the coefficients of the powers 1 to 7.
RADAU_COEFFICIENTS = np.linalg.inv(RADAU_NODES[:, None] ** _POWERS)


def _integration_matrix() -> Array:
    """From the slopes at the nodes to the increments there, by way of a basis that is well conditioned."""
    x = 2.0 * RADAU_NODES - 1.0
    integrals = legendre.legval(x, legendre.legint(np.eye(DEGREE), lbnd=-1, scl=0.5))
    return np.ascontiguousarray(np.linalg.solve(legendre.legvander(x, DEGREE - 1).T, integrals).T)


RADAU_MATRIX = _integration_matrix()
# The error of a collocation polynomial, over the step times its defect at the start of the interval.
ERROR_PER_DEFECT = 0.05


def interpolate(mesh: Array, table: Array, times: Array, nu: int = 0) -> Array:
    """The values, or their derivatives of order `nu`, with a row for each time."""
    index = interval_of(mesh, times)
    width = (mesh[index + 1] - mesh[index])[:, None]
    fraction = (times - mesh[index])[:, None] / width
    values = table[index, DEGREE] * falling_factorial(DEGREE, nu)
    for power in range(DEGREE - 1, nu - 1, -1):
        values = values * fraction + table[index, power] * falling_factorial(power, nu)
    return values / width**nu if nu else values


def interval_of(mesh: Array, times: Array) -> Array:
    direction = np.sign(mesh[-1] - mesh[0])
    return np.searchsorted(direction * mesh[1:-1], direction * times)


def falling_factorial(n: int, k: int) -> float:
    return float(math.perm(n, k))


adjoint(interval_of, constant=True, dtype=np.intp, rank=1)
adjoint(falling_factorial, constant=True, dtype=float)
