"""Refine a solver's answer by Newton's method, find which limits hold it, and check that it is a strict minimum.

All of this works on plain numbers. `optimality.py` explains the terms.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import nnls

from tangentish import grad, jacobian, vjp
from tangentish.extend import unsupported

from ...annotations import Array
from ..callback_state import leaving_no_caches
from .matrix_free import MOST_DENSE_UNKNOWNS, Inverse, Jacobian
from .warm_starts import require_no_warm_start

_NOT_CONVERGED = "the solver has not converged to a smooth minimum; check its guess, tolerances and limit on steps"
_DEGENERATE = (
    "the optimum has no derivative that can be relied on: the Hessian is singular or not positive there, "
    "or the active constraints are not independent"
)
_KINK = "the optimum has no derivative: it touches a bound or a constraint that exerts no force on it"

_REACHES = 1e-7, 1e-4, 1e-2, 0.0  # interior-point methods stop some way short of the limits that hold the minimum
_MOST_STEPS = 16


@dataclass
class _Newton:
    """The optimality conditions, linearised in the unknowns that are free to move."""

    product: Callable[[Array], Array]
    solve: Callable[[Array], Array]
    inverse: Any
    negative_eigenvalues: int


@leaving_no_caches
def checked_optimum(
    lagrangian: Any, constraints: Any, found: Array, lower: Array, upper: Array, is_success: bool, moving: Any
) -> tuple[Array, Array, Array, Any]:
    """The unknowns, the sides, the places of the free unknowns, and the inverse of the Hessian in those.

    `moving` has the differentiated values in the limits and the constraints. Without any, the feasible set is *rigid*.
    """
    x = np.array(found, np.float64).ravel()
    if not np.all(np.isfinite(x)):
        unsupported(_NOT_CONVERGED)
    allowed = (1e-2 if is_success else 1e-4) * (1.0 + np.max(np.abs(x)))
    refusals: dict[bytes, NotImplementedError] = {}
    with np.errstate(all="ignore"):
        levels = np.append(x, constraints(+x) if constraints else [])
        normals = jacobian(constraints)(x) if constraints else np.zeros((0, len(x)))
        require_no_warm_start(lambda z: grad(lagrangian)(z), np.append(x, np.ones(len(normals))))
        search = _Search(grad(lagrangian), x, normals, lower, upper, allowed, not moving)
        for reach in _REACHES:
            sides = search.sides_within(reach, levels)
            if (key := sides.tobytes()) not in refusals:
                try:
                    return search.refined(sides)
                except NotImplementedError as refusal:
                    refusals[key] = refusal
    raise next(iter(refusals.values()))


@dataclass
class _Search:
    gradient: Any  # of the Lagrangian
    found: Array
    normals: Array  # the constraints' Jacobian there
    lower: Array
    upper: Array
    allowed: float  # how far from there the minimiser may be
    is_rigid: bool

    def __post_init__(self) -> None:
        self.is_multiplier = np.arange(len(self.lower)) >= len(self.found)
        self.steepness = np.append(np.ones(len(self.found)), np.linalg.norm(self.normals, axis=1))
        self.rounding = 1e-13 * np.max(np.abs(self.found)) * self.steepness

    def sides_within(self, reach: float, levels: Array) -> Array:
        below, above = levels - self.lower, self.upper - levels
        is_near = np.minimum(below, above) <= reach * (1.0 + np.max(np.abs(self.found))) * self.steepness
        return np.where(is_near, np.where(below <= above, -1, 1), 0).astype(np.intp)

    def refined(self, sides: Array) -> tuple[Array, Array, Array, Any]:
        size = len(self.found)
        sides = self._without_spares(sides) if self.is_rigid and np.count_nonzero(sides) > size else sides
        z = np.append(self.found, self._multipliers(sides))
        earlier: tuple[_Newton, Array] | None = None  # the last step, if the sides have not changed since
        for steps in range(_MOST_STEPS):
            limits = np.where(sides < 0, self.lower, np.where(sides > 0, self.upper, 0.0))
            is_free = self.is_multiplier == (sides != 0)
            z = np.where(is_free, z, limits)
            if not np.all(np.abs(z[:size] - self.found) <= self.allowed):
                break
            slopes, pullback = vjp(self.gradient, z)
            free = np.flatnonzero(is_free)
            newton = _linearised(pullback, len(z), free, bool(np.any(sides[size:])))
            step = newton.solve((slopes - limits)[free])
            z, before = z.copy(), z
            z[free] -= step
            is_last = steps == _MOST_STEPS - 1
            is_settled = np.array_equal(z, before) or (earlier and _is_negligible(z[:size], before[:size], is_last))
            levels = np.where(self.is_multiplier, slopes, z)
            forces = np.where(self.is_multiplier, z, -slopes) * self.steepness
            # Bounds apply at once, so that the callback is never called outside them.
            revised = self._revised(sides, levels, forces, ~self.is_multiplier | bool(is_settled), bool(is_settled))
            if not np.array_equal(revised, sides):
                sides, earlier = revised, None
            elif not is_settled:
                earlier = newton, step
            else:
                if newton.negative_eigenvalues != np.count_nonzero(sides[size:]) or not _is_steady(newton, earlier):
                    unsupported(_DEGENERATE)
                self._require_strict(sides, z, levels, forces, pullback)
                return z, np.where((self.lower == self.upper) & (forces > 0), 1, sides), free, newton.inverse
        is_creeping = earlier is not None and np.all(np.abs(z[:size] - self.found) <= self.allowed)
        raise NotImplementedError(_DEGENERATE if is_creeping else _NOT_CONVERGED)

    def _without_spares(self, sides: Array) -> Array:
        """Where too many limits meet, keep the equalities and an independent set of others that holds the minimum."""
        size, is_equality = len(self.found), self.lower == self.upper
        normals, others = np.vstack([np.eye(size), self.normals]), np.flatnonzero((sides != 0) & ~is_equality)
        slopes = self.gradient(np.append(self.found, np.zeros(len(self.normals))))[:size]
        if not (np.all(np.isfinite(normals)) and np.all(np.isfinite(slopes))):
            return sides
        along = null_space(normals[is_equality]).T if np.any(is_equality) else np.eye(size)
        kept = np.where(is_equality, sides, 0)
        if len(along) and len(others):
            kept[others] = sides[others] * (nnls(along @ (normals[others].T * sides[others]), -along @ slopes)[0] > 0)
        return kept

    def _multipliers(self, sides: Array) -> Array:
        """A first estimate, without which the Hessian would lack the curvature of the constraints."""
        size, multipliers = len(self.found), np.zeros(len(self.normals))
        if np.any(is_active := sides[size:] != 0):
            slopes, is_free = self.gradient(np.append(self.found, multipliers))[:size], sides[:size] == 0
            if not (np.all(np.isfinite(self.normals[is_active])) and np.all(np.isfinite(slopes[is_free]))):
                unsupported(_DEGENERATE)
            multipliers[is_active] = np.linalg.lstsq(self.normals[is_active][:, is_free].T, -slopes[is_free])[0]
        return multipliers

    def _revised(self, sides: Array, levels: Array, forces: Array, may_hold: Array, may_release: bool) -> Array:
        """Hold what has passed a limit, and release what a limit pulls."""
        passed = np.where(levels < self.lower - self.rounding, -1, levels > self.upper + self.rounding) * may_hold
        is_pulled = (sides * forces < 0) & (self.lower < self.upper) & may_release
        return np.where(sides == 0, passed, np.where(is_pulled, 0, sides))

    def _require_strict(self, sides: Array, z: Array, levels: Array, forces: Array, pullback: Any) -> None:
        """Refuse a limit that is about to take hold or to let go, since the minimiser has a kink there."""
        size = len(self.found)
        slack = np.minimum(levels - self.lower, self.upper - levels)
        is_cornered = self.is_rigid and np.count_nonzero(sides) == size  # it cannot move, so a spare limit stays spare
        is_touching = (sides == 0) & (slack <= self.rounding) & (not is_cornered)
        if np.any(is_held := (sides != 0) & (self.lower < self.upper)):
            terms = np.append(pullback(np.where(self.is_multiplier, 0.0, z))[0][:size], forces[sides != 0])
            is_touching |= is_held & (np.abs(forces) <= 1e-13 * np.max(np.abs(terms), where=terms < np.inf, initial=0))
        if np.any(is_touching):
            unsupported(_KINK)


def _is_negligible(x: Array, before: Array, is_last: bool) -> bool:
    """Whether a step is small beside each unknown. In the end it may be noise around a minimiser that is 0."""
    floor = 1e-7 * (1.0 + np.max(np.abs(x))) if is_last else 1e-10 * np.max(np.abs(x)) + 1e-15
    return bool(np.all(np.abs(x - before) <= 1e-8 * np.abs(x) + floor))


def _is_steady(newton: _Newton, earlier: tuple[_Newton, Array] | None) -> bool:
    """Near a degenerate minimum the curvature is small but not zero, and a Newton step changes it by a large factor."""
    if earlier is None:
        return True
    old, step = earlier
    return bool(np.linalg.norm(old.solve(newton.product(step)) - step) <= 0.1 * np.linalg.norm(step))


def _linearised(pullback: Any, size: int, free: Array, is_constrained: bool) -> _Newton:
    def product(direction: Array) -> Array:
        whole = np.zeros(size)
        whole[free] = direction
        return pullback(whole)[0][free]

    if len(free) > MOST_DENSE_UNKNOWNS and not is_constrained:
        hessian = Jacobian(len(free), product, None, _DEGENERATE)
        return _Newton(product, lambda b: hessian.solve(b, accuracy=1e-6), Inverse(hessian), 0)
    inverse, negative = _symmetric_inverse(np.reshape([product(unit) for unit in np.eye(len(free))], (len(free),) * 2))
    return _Newton(product, lambda b: inverse @ b, inverse, negative)


def _symmetric_inverse(matrix: Array) -> tuple[Array, int]:
    """The inverse, and the number of negative eigenvalues."""
    scales = np.ones(len(matrix))
    for _ in range(8):  # equilibrate, so that units make no difference
        scales /= np.sqrt(np.max(np.abs(scales[:, None] * matrix * scales), 1, initial=0.0))
    if not np.all(np.isfinite(balanced := scales[:, None] * matrix * scales)):
        unsupported(_DEGENERATE)
    values, vectors = np.linalg.eigh(balanced)
    if np.any(np.abs(values) < 1e-14 * np.max(np.abs(values), initial=0.0)):
        unsupported(_DEGENERATE)
    vectors *= scales[:, None]
    return (vectors / values) @ vectors.T, int(np.sum(values < 0))
