"""Minimisers, differentiated by their optimality conditions. A guess or a bracket only picks the minimum."""

from typing import Any

import numpy as np
from scipy import optimize

from tangentish.extend import unsupported

from ...annotations import Array
from ..attaching import as_tuple, attached_loosely, call_and_bind, dynamic, on_plain_numbers, withheld
from ..searches import dynamic_solver_rule, search_and_bind
from .optimality import Function, limits_of_arrays, limits_of_pairs, minimiser

# A function of the unknowns, with the `(lower, upper)` limits of its values.
Constraint = tuple[Function, Any]

_EQUAL, _NOT_NEGATIVE = (0.0, 0.0), (0.0, np.inf)
_ESTIMATE = "what a solver reports beside the minimum and its place"


def _of_unknowns(f: Any, args: Any) -> Function:
    return lambda x: np.ravel(f(x, *args))


def constraint_of(given: Any) -> Constraint:
    if isinstance(given, dict):
        limits = _EQUAL if given["type"].lower() == "eq" else _NOT_NEGATIVE
        return _of_unknowns(given["fun"], given.get("args", ())), limits
    if isinstance(given, optimize.LinearConstraint):
        matrix = given.A
        return lambda x: matrix @ x, given
    return (np.positive if isinstance(given, optimize.Bounds) else _of_unknowns(given.fun, ())), given


def listed(given: Any) -> list[Any]:
    is_single = isinstance(given, dict) or callable(given) or hasattr(given, "lb")
    return [] if given is None else [given] if is_single else list(given)


def minimum_near(
    found: Array, objective: Function, bounds: Any, constraints: list[Constraint], is_success: bool
) -> tuple[Array, Array]:
    """The minimiser and the minimum."""
    x, functions = np.array(found, np.float64).ravel(), tuple([function for function, _ in constraints])

    def all_constraints(x: Array) -> Array:
        return np.concatenate([function(+x) for function in functions])

    others = [limits_of_arrays(each, len(on_plain_numbers(function, +x))) for function, each in constraints]
    limits = limits_of_pairs(bounds, len(x)), *others
    lower, upper = np.concatenate([each[0] for each in limits]), np.concatenate([each[1] for each in limits])
    x = minimiser(x, objective, all_constraints if constraints else None, lower, upper, is_success)
    return x, objective(+x)


def objective_of(f: Any, args: Any, is_scalar: bool = False, returns_gradient: bool = False) -> Function:
    args = as_tuple(args)
    if returns_gradient:
        return lambda x: np.sum(f(x, *args)[0])
    return (lambda x: np.sum(f(x[0], *args))) if is_scalar else (lambda x: np.sum(f(x, *args)))


def _reported(report: Any, objective: Function, bounds: Any, constraints: Any = None) -> Any:
    constraints = [constraint_of(each) for each in listed(constraints)]
    x, least = minimum_near(report.x, objective, bounds, constraints, bool(report.get("success", True)))
    result = withheld(report, np.append(x, least), _ESTIMATE)
    result["x"], result["fun"] = attached_loosely(report.x, x), attached_loosely(report.fun, least)
    return result


@dynamic_solver_rule(optimize.minimize)
def minimize(*args: Any, **options: Any) -> Any:
    report, given = search_and_bind(optimize.minimize, args, options)
    objective = objective_of(given["fun"], given["args"], returns_gradient=given["jac"] is True)
    return _reported(report, objective, given["bounds"], given["constraints"])


@dynamic_solver_rule(optimize.minimize_scalar)
def minimize_scalar(*args: Any, **options: Any) -> Any:
    report, given = search_and_bind(optimize.minimize_scalar, args, options)
    bounds = None if given["bounds"] is None else [given["bounds"]]
    return _reported(report, objective_of(given["fun"], given["args"], is_scalar=True), bounds)


# Global searches. The derivative is that of the local minimum which they end at.


@dynamic_solver_rule(optimize.basinhopping)
def basinhopping(*args: Any, **options: Any) -> Any:
    report, given = search_and_bind(optimize.basinhopping, args, options)
    local = given["minimizer_kwargs"] or {}
    objective = objective_of(given["func"], local.get("args", ()), returns_gradient=local.get("jac") is True)
    return _reported(report, objective, local.get("bounds"), local.get("constraints"))


def _search_in_a_box(solver: Any) -> None:
    @dynamic_solver_rule(solver)
    def search(*args: Any, **options: Any) -> Any:
        report, given = search_and_bind(solver, args, options)
        if np.any(given.get("integrality")):
            unsupported("integer unknowns are not supported")
        objective = objective_of(given["func"], tuple(given["args"]))
        return _reported(report, objective, given["bounds"], given.get("constraints"))


for _solver in (optimize.differential_evolution, optimize.dual_annealing, optimize.shgo, optimize.direct):
    _search_in_a_box(_solver)


# The older functions, which return the minimiser alone or first in a tuple.


def _returned(found: Any, objective: Function, bounds: Any = None, constraints: Any = ()) -> Any:
    if not isinstance(found, tuple):
        return _returned((found,), objective, bounds, constraints)[0]
    x, least = minimum_near(found[0], objective, bounds, list(constraints), True)
    parts = list(withheld(found, np.append(x, least), _ESTIMATE))
    parts[0] = attached_loosely(found[0], x)
    if len(found) > 1 and isinstance(found[1], float | np.floating | np.ndarray):
        parts[1] = attached_loosely(found[1], least)
    return tuple(parts)


def _unconstrained(solver: Any, is_scalar: bool) -> None:
    @dynamic_solver_rule(solver)
    def unconstrained(*args: Any, **options: Any) -> Any:
        found, given = search_and_bind(solver, args, options)
        return _returned(
            found, objective_of(given["func" if "func" in given else "f"], tuple(given["args"]), is_scalar)
        )


def _in_a_box(solver: Any) -> None:
    @dynamic_solver_rule(solver)
    def in_a_box(*args: Any, **options: Any) -> Any:
        found, given = search_and_bind(solver, args, options)
        returns_gradient = given["fprime"] is None and not given["approx_grad"]
        return _returned(found, objective_of(given["func"], given["args"], False, returns_gradient), given["bounds"])


for _solver in (optimize.fmin, optimize.fmin_bfgs, optimize.fmin_cg, optimize.fmin_ncg, optimize.fmin_powell):
    _unconstrained(_solver, False)
for _solver in (optimize.brent, optimize.golden):
    _unconstrained(_solver, True)
for _solver in (optimize.fmin_l_bfgs_b, optimize.fmin_tnc):
    _in_a_box(_solver)


@dynamic_solver_rule(optimize.fminbound)
def fminbound(*args: Any, **options: Any) -> Any:
    found, given = search_and_bind(optimize.fminbound, args, options)
    return _returned(found, objective_of(given["func"], tuple(given["args"]), True), [(given["x1"], given["x2"])])


@dynamic_solver_rule(optimize.fmin_slsqp)
def fmin_slsqp(*args: Any, **options: Any) -> Any:
    found, given = search_and_bind(optimize.fmin_slsqp, args, options)
    constraints = [
        (_of_unknowns(function, given["args"]), limits)
        for name, limits in (("eqcons", _EQUAL), ("ieqcons", _NOT_NEGATIVE))
        for function in listed(given[name]) + listed(given[f"f_{name}"])
    ]
    bounds = given["bounds"] if given["bounds"] is not None and len(given["bounds"]) else None
    return _returned(found, objective_of(given["func"], tuple(given["args"])), bounds, constraints)


@dynamic_solver_rule(optimize.fmin_cobyla)
def fmin_cobyla(*args: Any, **options: Any) -> Any:
    found, given = search_and_bind(optimize.fmin_cobyla, args, options)
    extra = given["args"] if given["consargs"] is None else given["consargs"]
    constraints = [(_of_unknowns(function, extra), _NOT_NEGATIVE) for function in listed(given["cons"])]
    return _returned(found, objective_of(given["func"], tuple(given["args"])), None, constraints)


@dynamic(optimize.linprog)
def linprog(*args: Any, **options: Any) -> Any:
    report, given = call_and_bind(optimize.linprog, args, options)
    if not report.success or np.any(given["integrality"]):
        unsupported("the program has no solution, or has integer unknowns")
    costs, bounds = np.ravel(given["c"]), (0.0, None) if given["bounds"] is None else given["bounds"]
    constraints = []
    for kind in ("ub", "eq"):
        if given[f"A_{kind}"] is not None:
            limit = np.ravel(given[f"b_{kind}"])
            constraints.append(optimize.LinearConstraint(given[f"A_{kind}"], limit if kind == "eq" else -np.inf, limit))
    is_one_pair = not hasattr(bounds, "lb") and np.ndim(bounds[0]) == 0
    return _reported(report, lambda x: costs @ x, [bounds] if is_one_pair else bounds, constraints)
