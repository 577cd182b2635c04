"""Give a minimum that a solver has found the derivative that its optimality (KKT) conditions imply.

The problem is to minimise `objective(x)` with `lower <= (x, constraints(x)) <= upper`. Its unknowns `z` are `x` and
then a multiplier for each constraint. Each bound or constraint has a *side*: -1 or 1 if it is held at its lower or
upper limit, and else 0. For fixed sides, the Lagrangian's gradient has a root, which chord steps differentiate.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tangentish import grad
from tangentish.extend import derivative_order, differentiated_in

from ... import adjoint
from ...annotations import Array
from ...variations import variation
from ..searches import rehearse
from .active_set import checked_optimum
from .matrix_free import apply_inverse

Function = Callable[[Array], Array]

adjoint(
    checked_optimum,
    constant=True,
    effects=True,
    results=4,
    dtype=(np.float64, np.intp, np.intp, object),
    rank=(1, 1, 1, None),
)


def minimiser(
    found: Array, objective: Function, constraints: Function | None, lower: Array, upper: Array, is_success: bool
) -> Array:
    """The exact minimiser beside the vector that the solver found, with its derivative."""
    size = np.size(found)

    def lagrangian(z: Array) -> Array:
        if constraints is None:
            return objective(+z)
        return objective(+z[:size]) + z[size:] @ constraints(+z[:size])

    moving = differentiated_in(constraints, lower, upper)
    z, sides, free, inverse = checked_optimum(lagrangian, constraints, found, lower, upper, is_success, moving)
    rehearse(lagrangian, z)
    limits = np.where(sides < 0, lower, np.where(sides > 0, upper, 0.0))
    is_multiplier = np.arange(len(z)) >= size
    z = np.where(is_multiplier | (sides == 0), z, limits)
    for _ in range(derivative_order()):
        residual = (grad(lagrangian)(z) - limits)[free]
        step = np.zeros(len(z))
        step[free] = apply_inverse(inverse, variation(residual), False)
        z = z - step
    return z[:size]


def limits_of_pairs(bounds: Any, size: int) -> tuple[Array, Array]:
    """The lower and upper bounds, from None, a `Bounds`, or a pair for each unknown in which None means no bound."""
    if bounds is None:
        return limits_of_arrays((-np.inf, np.inf), size)
    if hasattr(bounds, "lb"):
        return limits_of_arrays(bounds, size)
    lower = [-np.inf if pair[0] is None else np.reshape(pair[0], ()) for pair in bounds]
    upper = [np.inf if pair[1] is None else np.reshape(pair[1], ()) for pair in bounds]
    return limits_of_arrays((lower, upper), size)


def limits_of_arrays(bounds: Any, size: int) -> tuple[Array, Array]:
    """The same, from an object with `lb` and `ub`, or a pair of those."""
    lower, upper = (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else bounds
    return np.asarray(lower, np.float64) + np.zeros(size), np.asarray(upper, np.float64) + np.zeros(size)
