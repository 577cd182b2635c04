"""Least-squares fits, differentiated as minima. The Hessian is the exact one, not that of Gauss and Newton."""

from typing import Any

import numpy as np
from scipy import linalg, optimize

from tangentish import jvp

from ...annotations import Array
from ..attaching import as_tuple, attached_loosely, call_and_bind, dynamic, withheld
from ..searches import dynamic_solver_rule, search_and_bind
from .optimality import Function, limits_of_arrays, minimiser

UNBOUNDED = -np.inf, np.inf
_ESTIMATE = "this estimate of the solver's"
_MOST_COLUMNS = 32  # a Jacobian takes one run of the callback for each column, whether or not it is then used


def _robust(loss: Any, z: Array) -> Array:
    """A loss of the squared residuals."""
    if callable(loss):
        return loss(z)[0]
    if loss == "soft_l1":
        return 2.0 * (np.sqrt(1.0 + z) - 1.0)
    if loss == "huber":
        return np.where(z <= 1.0, z, 2.0 * np.sqrt(np.where(z <= 1.0, 1.0, z)) - 1.0)
    return np.log1p(z) if loss == "cauchy" else np.arctan(z)


def cost_of(loss: Any = "linear", scale: Array = 1.0) -> Function:
    """The cost as a function of the residuals."""
    if loss == "linear":
        return lambda r: 0.5 * (r @ r)
    return lambda r: 0.5 * scale**2 * np.sum(_robust(loss, (r / scale) ** 2))


def best_fit(found: Array, residuals: Function, cost: Function, bounds: Any, is_success: bool) -> Array:
    lower, upper = limits_of_arrays(bounds, np.size(found))
    return minimiser(found, lambda x: cost(residuals(x)), None, lower, upper, is_success)


def _jacobian(residuals: Function, x: Array) -> Array:
    return np.stack([jvp(residuals, (x,), (unit,))[1] for unit in np.eye(len(x))], 1)


def variance_of(misfit: Array, x: Array) -> Array:
    """The sum of the squared residuals for each degree of freedom."""
    return misfit @ misfit / max(len(misfit) - len(x), 1)


def covariance_of(estimate: Array, residuals: Function, x: Array, variance: Array) -> Array:
    """SciPy's estimate, with the derivative of `variance * inv(J.T @ J)`."""
    if estimate is None or len(x) > _MOST_COLUMNS or not np.all(np.isfinite(estimate)):
        return withheld(estimate, x, "the covariance of so many parameters, or an infinite one,")
    slopes = _jacobian(residuals, x)
    return attached_loosely(estimate, variance * np.linalg.inv(slopes.T @ slopes))


def _details(details: dict[str, Any], x: Array, misfit: Array) -> Any:
    return withheld(details, x, _ESTIMATE) | {"fvec": attached_loosely(details["fvec"], misfit)}


def _reported(report: Any, residuals: Function, cost: Function, bounds: Any) -> tuple[Any, Array]:
    """The result of `least_squares` or `lsq_linear`, and the exact minimiser."""
    x = best_fit(report.x, residuals, cost, bounds, bool(report.success))
    misfit = residuals(+x)
    result = withheld(report, np.append(x, misfit), _ESTIMATE)
    for name, formula in (("x", x), ("fun", misfit), ("cost", cost(misfit))):
        result[name] = attached_loosely(report[name], formula)
    result["active_mask"] = report.active_mask
    return result, x


@dynamic_solver_rule(optimize.least_squares)
def least_squares(*args: Any, **options: Any) -> Any:
    report, given = search_and_bind(optimize.least_squares, args, options)
    fun, extra, keywords = given["fun"], tuple(given["args"]), given["kwargs"] or {}

    def residuals(x: Array) -> Array:
        return np.ravel(fun(x, *extra, **keywords))

    result, x = _reported(report, residuals, cost_of(given["loss"], given["f_scale"]), given["bounds"])
    if given["loss"] == "linear" and isinstance(report.jac, np.ndarray) and len(x) <= _MOST_COLUMNS:
        result["jac"] = attached_loosely(report.jac, _jacobian(residuals, x))
    return result


@dynamic_solver_rule(optimize.leastsq)
def leastsq(*args: Any, **options: Any) -> Any:
    found, given = search_and_bind(optimize.leastsq, args, options)
    func, extra = given["func"], as_tuple(given["args"])

    def residuals(x: Array) -> Array:
        return np.ravel(func(x, *extra))

    x = best_fit(found[0], residuals, cost_of(), UNBOUNDED, found[-1] in (1, 2, 3, 4))
    best, misfit = attached_loosely(found[0], x), residuals(+x)
    if not given["full_output"]:
        return best, found[1]
    return best, covariance_of(found[1], residuals, x, 1.0), _details(found[2], x, misfit), *found[3:]


@dynamic_solver_rule(optimize.curve_fit)
def curve_fit(*args: Any, **options: Any) -> Any:
    found, given = search_and_bind(optimize.curve_fit, args, options)
    residuals = _weighted_residuals(given["f"], len(found[0]), *_observations(given))
    loss = options.get("loss", "linear")
    x = best_fit(found[0], residuals, cost_of(loss, options.get("f_scale", 1.0)), given["bounds"], True)
    misfit = residuals(+x)
    if loss == "linear":
        variance = 1.0 if given["absolute_sigma"] else variance_of(misfit, x)
        covariance = covariance_of(found[1], residuals, x, variance)
    else:
        covariance = withheld(found[1], x, "the covariance under a robust loss")
    rest = (_details(found[2], x, misfit), *found[3:]) if given["full_output"] else ()
    return attached_loosely(found[0], x), covariance, *rest


def _observations(given: dict[str, Any]) -> tuple[Any, Array, Array]:
    """`xdata`, `ydata` and `sigma`, as `curve_fit` uses them."""
    xdata, ydata = given["xdata"], np.asarray(given["ydata"], np.float64)
    xdata = np.asarray(xdata, np.float64) if isinstance(xdata, list | tuple | np.ndarray) else xdata
    sigma = np.asarray(1.0 if given["sigma"] is None else given["sigma"])
    if given["nan_policy"] == "omit":
        kept = ~(np.isnan(ydata) | np.any(np.isnan(xdata).reshape(-1, len(ydata)), 0))
        xdata, ydata = xdata[..., kept], ydata[kept]
        sigma = sigma if sigma.size == 1 else sigma[np.ix_(*[kept] * sigma.ndim)]
    return xdata, ydata, sigma


def _weighted_residuals(model: Any, count: int, xdata: Any, ydata: Array, sigma: Array) -> Function:
    places = tuple(range(count))  # unlike an array, a tuple unpacks into a number of arguments that the compiler knows

    def deviations(x: Array) -> Array:
        return np.ravel(model(xdata, *[x[k] for k in places]) - ydata)

    if sigma.ndim < 2 or sigma.size == 1:
        weights = 1.0 / np.ravel(sigma)
        return lambda x: weights * deviations(x)
    factor = np.linalg.cholesky(sigma)
    return lambda x: linalg.solve_triangular(factor, deviations(x), lower=True)


# Linear models


def _linear_residuals(matrix: Any, b: Array) -> Function:
    matrix, b = np.asarray(matrix) if isinstance(matrix, list | tuple) else matrix, np.ravel(b)
    return lambda x: matrix @ x - b


@dynamic(optimize.lsq_linear)
def lsq_linear(*args: Any, **options: Any) -> Any:
    report, given = call_and_bind(optimize.lsq_linear, args, options)
    return _reported(report, _linear_residuals(given["A"], given["b"]), cost_of(), given["bounds"])[0]


@dynamic(optimize.nnls)
def nnls(*args: Any, **options: Any) -> tuple[Array, float]:
    (found, distance), given = call_and_bind(optimize.nnls, args, options)
    residuals = _linear_residuals(np.asarray(given["A"], np.float64), given["b"])
    x = best_fit(found, residuals, cost_of(), (0.0, np.inf), True)
    return attached_loosely(found, x), attached_loosely(distance, np.linalg.norm(residuals(x)))
