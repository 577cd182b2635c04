"""Minimisers and fits in the static form. The calculus is that of the dynamic rules, which take the other calls."""

from typing import Any

import numpy as np
from scipy import optimize

from tangentish.extend import StandIn

from ... import adjoint
from ...annotations import Array
from ...variations import variation
from .. import fields
from ..attaching import as_tuple
from ..searches import rehearse, search, solver_rule
from ..static_form import leave_to_tape
from .fits import UNBOUNDED, best_fit, cost_of, covariance_of, variance_of
from .minima import constraint_of, listed, minimum_near, objective_of


class Optimum(StandIn):
    """An `OptimizeResult`, without the solver's estimates of derivatives."""

    report: Any
    x: Array
    fun: Array

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    @property
    def success(self) -> bool:
        return bool(fields.count(self.report, "success"))

    @property
    def message(self) -> str:
        return fields.message_of(self.report)

    @property
    def status(self) -> int:
        return fields.count(self.report, "status")

    @property
    def nfev(self) -> int:
        return fields.count(self.report, "nfev")

    @property
    def nit(self) -> int:
        return fields.count(self.report, "nit")


def _refuse_other_callbacks(options: dict[str, Any]) -> None:
    """The static form never sees a call of these, so it cannot know what they change."""
    for name in options:
        if callable(options[name]):
            leave_to_tape()


@solver_rule(optimize.minimize)
def minimize(
    fun: Any,
    x0: Array,
    args: Any = (),
    *,
    jac: Any = None,
    bounds: Any = None,
    constraints: Any = (),
    **options: Any,
) -> Any:
    _refuse_other_callbacks(options)
    report = search(optimize.minimize, fun, x0, args, jac=jac, bounds=bounds, constraints=constraints, **options)
    found, objective = fields.vector(report, "x", np.float64), objective_of(fun, args, returns_gradient=jac is True)
    if callable(jac):
        rehearse(jac, found, *as_tuple(args))
    limits = [constraint_of(each) for each in listed(constraints)]
    x, least = minimum_near(found, objective, bounds, limits, bool(fields.count(report, "success")))
    return Optimum(report=report, x=found + variation(x), fun=fields.number(report, "fun") + variation(least))


@solver_rule(optimize.minimize_scalar)
def minimize_scalar(fun: Any, bracket: Any = None, bounds: Any = None, args: Any = (), **options: Any) -> Any:
    _refuse_other_callbacks(options)
    report = search(optimize.minimize_scalar, fun, bracket, bounds, args, **options)
    found, objective = fields.number(report, "x"), objective_of(fun, args, is_scalar=True)
    if np.ndim(fun(found, *as_tuple(args))):  # then SciPy's minimum is an array too
        leave_to_tape()
    pairs = None if bounds is None else [bounds]
    x, least = minimum_near(found, objective, pairs, [], bool(fields.count(report, "success")))
    return Optimum(report=report, x=found + variation(x[0]), fun=fields.number(report, "fun") + variation(least))


@solver_rule(optimize.least_squares)
def least_squares(
    fun: Any,
    x0: Array,
    *,
    bounds: Any = UNBOUNDED,
    loss: Any = "linear",
    f_scale: Array = 1.0,
    args: Any = (),
    **options: Any,
) -> Any:
    _refuse_other_callbacks(options)
    if "kwargs" in options:
        leave_to_tape()

    def residuals(x: Array) -> Array:
        return np.ravel(fun(x, *args))

    report = search(optimize.least_squares, fun, x0, bounds=bounds, loss=loss, f_scale=f_scale, args=args, **options)
    found, cost = fields.vector(report, "x", np.float64), cost_of(loss, f_scale)
    x = best_fit(found, residuals, cost, bounds, bool(fields.count(report, "success")))
    misfit = residuals(+x)
    return Optimum(
        report=report,
        x=found + variation(x),
        fun=fields.vector(report, "fun", np.float64) + variation(misfit),
        cost=fields.number(report, "cost") + variation(cost(misfit)),
    )


@solver_rule(optimize.curve_fit)
def curve_fit(
    f: Any,
    xdata: Array,
    ydata: Array,
    p0: Any = None,
    sigma: Array = None,
    absolute_sigma: bool = False,
    *,
    bounds: Any = UNBOUNDED,
    **options: Any,
) -> Any:
    _refuse_other_callbacks(options)
    if not isinstance(p0, list | tuple) or np.ndim(sigma) > 1:
        leave_to_tape()
    if "nan_policy" in options or "full_output" in options or "loss" in options:
        leave_to_tape()
    sites, observed = np.asarray(xdata, np.float64), np.asarray(ydata, np.float64)

    def residuals(x: Array) -> Array:
        deviations = np.ravel(f(sites, *[x[k] for k, _ in enumerate(p0)]) - observed)
        return deviations if sigma is None else deviations / np.ravel(sigma)

    found, estimate = fitted(f, xdata, ydata, p0, sigma, absolute_sigma, bounds=bounds, **options)
    x = best_fit(found, residuals, cost_of(), bounds, True)
    misfit = residuals(+x)
    variance = 1.0 if absolute_sigma else variance_of(misfit, x)
    return found + variation(x), covariance_of(estimate, residuals, x, variance)


def fitted(*args: Any, **options: Any) -> Any:
    return search(optimize.curve_fit, *args, **options)


adjoint(fitted, constant=True, effects=True, results=2, dtype=(np.float64, np.float64), rank=(1, 2))
