"""Run `solve_ivp` or `odeint` on plain numbers, and plan the replay."""

import types
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import integrate

from tangentish.extend import unsupported

from ...annotations import Array
from ..searches import searching
from .ode_events import crossings
from .ode_mesh import Plan, Survey, plan_steps
from .ode_problem import Form, Problem

_EXPLICIT, _IMPLICIT = ("RK23", "RK45", "DOP853"), ("Radau", "BDF")
_ODEINT_TOLERANCE = 1.49012e-8


def run_solve_ivp(
    form: Form, fun: Any, args: Any, span: Array, y0: Array, differentiated: Any, order: int, **options: Any
) -> Any:
    """SciPy's result, with the `plan` and, for each event, its `crossings`."""
    visited: list[float] = []
    with searching(fun, args, options):
        found = integrate.solve_ivp(_logged(fun, visited, 0), span, y0.copy(), args=args, **options)
    if not found.success:
        unsupported(f"the integration failed: {found.message}")
    found.t, found.y = np.asarray(found.t, float), np.reshape(found.y, (len(y0), len(found.t)))
    events = [options["events"]] if callable(options["events"]) else options["events"]
    last = _terminal_event(found, events, span) if found.status == 1 else None
    method = getattr(options["method"], "__name__", options["method"])
    survey = Survey(
        start=span[0],
        end=span[1] if last is None else found.t_events[last][-1],
        visited=np.array(visited),
        times=np.append(span[0], found.t),
        states=np.vstack([y0, found.y.T]),
        is_stiff=False if method in _EXPLICIT else method in _IMPLICIT or found.nlu > 0 or None,
        max_step=options.get("max_step", np.inf),
        sparsity=options.get("jac_sparsity"),
        rtol=np.asarray(options.get("rtol", 1e-3)),
        atol=np.asarray(options.get("atol", 1e-6)),
    )
    with np.errstate(all="ignore"):
        problem, found.plan = _planned((form, fun, args), differentiated, survey, order)
        found.crossings = [
            crossings(event, args, found.t_events[k], found.y_events[k], k == last, problem, found.plan)
            for k, event in enumerate(() if events is None else events)
        ]
    # Where the solver chooses the times, they keep their places between the ends.
    found.fractions = (found.t - survey.start) / (survey.end - survey.start or 1.0)
    found.fractions[-1:] = 1.0
    return found


def run_odeint(
    form: Form, func: Any, args: Any, t: Array, y0: Array, differentiated: Any, order: int, **options: Any
) -> Any:
    """The solution `y`, the `report` and the `plan`."""
    visited: list[float] = []
    logged = _logged(func, visited, 0 if options["tfirst"] else 1)
    with searching(func, args, options):
        y, report = integrate.odeint(logged, y0.copy(), t, args, full_output=True, **options)
    if np.any(t != t[0]) and (report["message"] != "Integration successful." or not np.all(np.isfinite(y))):
        unsupported(f"the integration failed: {report['message']}")
    survey = Survey(
        start=t[0],
        end=t[-1],
        visited=np.array(visited),
        times=t,
        states=y,
        is_stiff=bool(visited and report["nje"][-1] > 0) or None,
        max_step=options["hmax"] or np.inf,
        sparsity=None,
        rtol=np.asarray(_ODEINT_TOLERANCE if options["rtol"] is None else options["rtol"]),
        atol=np.asarray(_ODEINT_TOLERANCE if options["atol"] is None else options["atol"]),
    )
    with np.errstate(all="ignore"):
        return types.SimpleNamespace(
            y=y, report=report, plan=_planned((form, func, args), differentiated, survey, order)[1]
        )


def _logged(f: Any, times: list[float], place: int) -> Callable[..., Any]:
    def logged(*args: Any) -> Any:
        times.append(args[place])
        return f(*args)

    return logged


def _terminal_event(found: Any, events: Any, span: Array) -> int:
    """The number of the event that ended the integration."""
    direction, counts = np.sign(span[1] - span[0]), [getattr(each, "terminal", 0) or np.inf for each in events]
    ending = [k for k, times in enumerate(found.t_events) if len(times) >= counts[k]]
    return max(ending, key=lambda k: direction * found.t_events[k][-1])


def _planned(model: tuple[Form, Any, Any], differentiated: Any, survey: Survey, order: int) -> tuple[Problem, Plan]:
    if not np.all(np.isfinite(survey.states)) or not survey.states.size:
        unsupported("the solution is empty or not finite")
    problem = Problem(model, differentiated, survey.times, survey.states, survey.rtol, survey.atol)
    once, again = (problem.rate(survey.start, problem.start) for _ in range(2))
    if not np.allclose(once, again, rtol=1e-6, atol=1e-6 * problem.rate_scale, equal_nan=True):
        unsupported("the right-hand side gives another value each time that it is called; draw any noise beforehand")
    return problem, plan_steps(problem, survey, order)
