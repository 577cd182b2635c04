"""The rule for `solve_bvp`. The values are SciPy's, and the derivatives those of a root of collocation equations."""

from typing import Any

import numpy as np
from scipy import integrate

from tangentish import stop_gradient
from tangentish.extend import Record, derivative_order, differentiated_in, unsupported

from ... import adjoint
from ...annotations import Array
from ...variations import variation
from ..attaching import on_plain_numbers
from ..fields import count, field, matrix, message_of, vector
from ..searches import rehearse, searching, solver_rule
from .bvp_mesh import Planner, residual, table_and_p
from .collocation import interpolate
from .newton_matrices import apply_inverse
from .replays import Result, diagnostic, missing, refused_where


class BVPResult(Result):
    def __init__(self, found: Any, sol: Any, p: Array, x: Array, y: Array, yp: Array) -> None:
        self.sol, self.p, self.x, self.y, self.yp = sol, p, x, y, yp
        self.rms_residuals = diagnostic(vector(found, "rms_residuals", np.float64), y)
        self.niter, self.status, self.message, self.success = count(found, "niter"), 0, message_of(found), True


class Spline(Record):
    """The solution as a function of position, or its derivative of some order."""

    def __init__(self, found: Any, mesh: Array, table: Array, x: Array, order: int) -> None:
        self._found, self._mesh, self._table, self._order, self.x = found, mesh, table, order, x

    def __call__(self, x: Array, nu: int = 0) -> Array:
        points, order = np.ravel(np.asarray(x)) + np.float64(0.0), self._order + nu
        slack = 1e-9 * (self._mesh[-1] - self._mesh[0])
        is_outside = (points < self._mesh[0] - slack) | (points > self._mesh[-1] + slack)
        replayed = interpolate(self._mesh, self._table, np.where(is_outside, self._mesh[0], points), order).T
        changes = refused_where(variation(replayed), is_outside, "the solution is read outside its interval")
        values = read_spline(self._found, points, order, self._table.dtype) + changes
        return values.reshape(len(values), *np.asarray(x).shape)

    def derivative(self, nu: int = 1) -> "Spline":
        return Spline(self._found, self._mesh, self._table, self.x, self._order + nu)

    def __getattr__(self, name: str) -> Any:
        return missing(name, self)


def read_spline(spline: Any, points: Array, nu: int, dtype: Any) -> Array:
    return np.asarray(spline(points, nu), dtype)


@adjoint(read_spline, constant=True, rank=2)
def read_spline_rule(spline: Any, points: Array, nu: int, dtype: Any) -> None: ...


def run_solve_bvp(fun: Any, bc: Any, x: Array, y: Array, differentiated: Any, order: int, **options: Any) -> Any:
    """SciPy's result, with the `plan`."""
    with searching(fun, bc, options):
        found = integrate.solve_bvp(fun, bc, x, y, **options)
    if not found.success:
        unsupported(f"the solve failed: {found.message}")
    with np.errstate(all="ignore"):
        found.plan = Planner(found, (fun, bc, options["S"]), differentiated, options["tol"]).plan(order)
    return found


@solver_rule(integrate.solve_bvp)
def solve_bvp(
    fun: Any,
    bc: Any,
    x: Array,
    y: Array,
    p: Array = None,
    S: Array = None,
    fun_jac: Any = None,
    bc_jac: Any = None,
    tol: float = 1e-3,
    max_nodes: int = 1000,
    verbose: int = 0,
    bc_tol: Any = None,
) -> Any:
    given, guess = np.asarray(x) + np.float64(0.0), np.asarray(y) + np.float64(0.0)
    problem = fun, bc, given, guess, differentiated_in(fun, bc, S), derivative_order()
    options = {"tol": tol, "max_nodes": max_nodes, "verbose": verbose, "bc_tol": bc_tol}
    found = on_plain_numbers(run_solve_bvp, *problem, p=p, S=S, fun_jac=fun_jac, bc_jac=bc_jac, **options)
    extra = () if p is None else (np.asarray(p),)
    if fun_jac is not None:
        rehearse(fun_jac, given, guess, *extra)
    if bc_jac is not None:
        rehearse(bc_jac, guess[:, 0], guess[:, -1], *extra)

    plan = field(found, "plan")
    mesh = np.concatenate([given[:1], vector(plan, "mesh", np.float64)[1:-1], given[-1:]])
    unknowns = vector(plan, "unknowns", guess.dtype)
    for _ in range(count(plan, "iterations") + derivative_order() - 1):
        defects = residual(unknowns, mesh, len(guess), fun, bc, S, p is not None)
        unknowns = unknowns - apply_inverse(variation(defects), field(plan, "inverses"), 0)
    table, parameters = table_and_p(unknowns, len(mesh) - 1, len(guess))

    nodes = vector(found, "x", np.float64)
    nodes = nodes + np.interp(nodes, stop_gradient(given), variation(given))  # new nodes keep their places
    states = matrix(found, "y", guess.dtype) + variation(interpolate(mesh, table, nodes)).T
    slopes = matrix(found, "yp", guess.dtype) + variation(interpolate(mesh, table, nodes, 1)).T
    solved = None if p is None else vector(found, "p", guess.dtype) + variation(parameters)
    return BVPResult(found, Spline(field(found, "sol"), mesh, table, nodes, 0), solved, nodes, states, slopes)
