"""Rules for scipy.optimize. Minima and fits have modules of their own; here are the roots of equations.

They are differentiated implicitly. A bracket or a guess only picks the root, and has slope 0.
"""

from typing import Any

import numpy as np
from scipy import optimize

from tangentish import stop_gradient

from ... import adjoint
from ...annotations import Array
from ..attaching import as_tuple, without_derivative
from ..searches import dynamic_solver_rule, search_and_bind, searching, solver_rule
from . import fits, minima, static  # noqa: F401
from .implicit import fixed_by, joint_root, separate_roots, zero_of, zero_of_first

_RTOL = 4 * np.finfo(float).eps
_RESIDUAL_TOLERANCE = 1e-4  # most of the methods of `root` stop on the residual, and early


def run(solver: Any, f: Any, args: Any, *given: Any, **options: Any) -> Any:
    with searching(f, args, options):
        return solver(f, *stop_gradient(given), args=args, **options)


def number(found: Any) -> Array:
    return np.array(found, np.result_type(found, 1.0))[()]


def vector(found: Any) -> Array:
    return np.array(found)


adjoint(run, constant=True, effects=True)
adjoint(number, constant=True, dtype="float")
adjoint(vector, constant=True, dtype=np.float64, rank=1)


def _reported(x: Array, report: Any) -> tuple[Array, Any]:
    report.root = x
    return x, report


# One unknown


def _bracketing(solver: Any) -> None:
    @solver_rule(solver)
    def bracketed(
        f: Any,
        a: float,
        b: float,
        args: Any = (),
        xtol: float = 2e-12,
        rtol: float = _RTOL,
        maxiter: int = 100,
        full_output: bool = False,
        disp: bool = True,
    ) -> Any:
        x, report = run(solver, f, args, a, b, xtol=xtol, rtol=rtol, maxiter=maxiter, full_output=True, disp=disp)
        x = float(separate_roots(float(x), zero_of, f, as_tuple(args), (xtol, rtol)))
        return _reported(x, report) if full_output else x


for _solver in (optimize.brentq, optimize.brenth, optimize.ridder, optimize.bisect):
    _bracketing(_solver)


@solver_rule(optimize.toms748)
def toms748(
    f: Any,
    a: float,
    b: float,
    args: Any = (),
    k: int = 1,
    xtol: float = 2e-12,
    rtol: float = _RTOL,
    maxiter: int = 100,
    full_output: bool = False,
    disp: bool = True,
) -> Any:
    x, report = run(
        optimize.toms748, f, args, a, b, k=k, xtol=xtol, rtol=rtol, maxiter=maxiter, full_output=True, disp=disp
    )
    x = separate_roots(number(x), zero_of, f, as_tuple(args), (xtol, rtol))
    return _reported(x, report) if full_output else x


@solver_rule(optimize.newton)
def newton(
    func: Any,
    x0: Array,
    fprime: Any = None,
    args: Any = (),
    tol: float = 1.48e-8,
    maxiter: int = 50,
    fprime2: Any = None,
    x1: Array = None,
    rtol: float = 0.0,
    full_output: bool = False,
    disp: bool = True,
) -> Any:
    options = {"tol": tol, "maxiter": maxiter, "fprime2": fprime2, "x1": x1, "rtol": rtol, "disp": disp}
    found = run(optimize.newton, func, args, x0, fprime=fprime, full_output=full_output, **options)
    x = separate_roots(number(found[0] if full_output else found), zero_of, func, tuple(args), (tol, rtol))
    if not full_output:
        return x
    return type(found)(x, *found[1:]) if np.size(x) > 1 else _reported(x, found[1])


@solver_rule(optimize.root_scalar)
def root_scalar(
    f: Any,
    args: Any = (),
    method: Any = None,
    bracket: Any = None,
    fprime: Any = None,
    fprime2: Any = None,
    x0: Array = None,
    x1: Array = None,
    xtol: Any = None,
    rtol: Any = None,
    maxiter: Any = None,
    options: Any = None,
) -> Any:
    where = {"bracket": bracket, "x0": x0, "x1": x1}
    how = {"method": method, "xtol": xtol, "rtol": rtol, "maxiter": maxiter, "options": options}
    report = run(optimize.root_scalar, f, args, fprime=fprime, fprime2=fprime2, **where, **how)
    equation = zero_of_first if _is_returned(fprime) or _is_returned(fprime2) else zero_of
    x = separate_roots(number(report.root), equation, f, as_tuple(args), (xtol, rtol, options))
    report.root = float(x) if type(report.root) is float else x
    return report


def _is_returned(derivative: Any) -> bool:
    """Whether the option says that the callback returns this derivative after the residual."""
    return not callable(derivative) and bool(derivative)


# Systems


@solver_rule(optimize.fsolve)
def fsolve(
    func: Any,
    x0: Array,
    args: Any = (),
    fprime: Any = None,
    full_output: Any = 0,
    col_deriv: Any = 0,
    xtol: float = 1.49012e-8,
    maxfev: int = 0,
    band: Any = None,
    epsfcn: Any = None,
    factor: float = 100,
    diag: Array = None,
) -> Any:
    options = {"xtol": xtol, "maxfev": maxfev, "band": band, "epsfcn": epsfcn, "factor": factor, "diag": diag}
    found = run(optimize.fsolve, func, args, x0, fprime=fprime, full_output=full_output, col_deriv=col_deriv, **options)
    x = joint_root(vector(found[0] if full_output else found), zero_of, func, as_tuple(args), (xtol,))
    return (x, _with_estimates(found[1], x), found[2], found[3]) if full_output else x


@solver_rule(optimize.root)
def root(
    fun: Any,
    x0: Array,
    args: Any = (),
    method: str = "hybr",
    jac: Any = None,
    tol: Any = None,
    callback: Any = None,
    options: Any = None,
) -> Any:
    report = run(optimize.root, fun, args, x0, method=method, jac=jac, tol=tol, callback=callback, options=options)
    tolerances = tol, options, None if method.lower() in ("hybr", "lm") else _RESIDUAL_TOLERANCE
    x = joint_root(number(report.x), zero_of_first if _is_returned(jac) else zero_of, fun, as_tuple(args), tolerances)
    report["x"], report["fun"] = _boxed_like(x, report.x), stop_gradient(report.fun)
    return _with_estimates(report, x)


@solver_rule(optimize.fixed_point)
def fixed_point(
    func: Any, x0: Array, args: Any = (), xtol: float = 1e-8, maxiter: int = 500, method: str = "del2"
) -> Array:
    found = run(optimize.fixed_point, func, args, x0, xtol=xtol, maxiter=maxiter, method=method)
    return _boxed_like(joint_root(number(found), fixed_by, func, tuple(args), (xtol,)), found)


def _boxed_like(x: Array, found: Array) -> Array:
    return np.asarray(x) if isinstance(found, np.ndarray) else x


def _with_estimates(report: Any, x: Array) -> Any:
    """What MINPACK says about the Jacobian depends on the parameters, and also on the path that it took."""
    for name in ("fjac", "r", "qtf", "cov_x"):
        if report.get(name) is not None:
            report[name] = without_derivative(report[name], x, "a solver's estimate of the Jacobian")
    return report


def _quasi_newton(solver: Any) -> None:
    @dynamic_solver_rule(solver)
    def quasi_newton(*args: Any, **options: Any) -> Array:
        found, given = search_and_bind(solver, args, options)
        tolerances = given["f_tol"], given["x_tol"], _RESIDUAL_TOLERANCE
        return _boxed_like(joint_root(number(found), zero_of, given["F"], (), tolerances), found)


for _name in ("newton_krylov", "anderson", "broyden1", "broyden2", "diagbroyden", "excitingmixing", "linearmixing"):
    _quasi_newton(getattr(optimize, _name))
