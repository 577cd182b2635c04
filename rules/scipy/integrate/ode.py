"""Rules for `solve_ivp` and `odeint`.

The values are SciPy's. The derivatives are those of a replay, in plain NumPy, on a mesh that is chosen for them. The
replay gives a piecewise polynomial, so each output is an evaluation of that, at a time that may be differentiated.
"""

from typing import Any

import numpy as np
from scipy import integrate

from tangentish.extend import Record, derivative_order, differentiated_in

from ... import adjoint
from ...annotations import Array
from ...variations import variation
from ..attaching import on_plain_numbers
from ..fields import count, field, matrix, message_of, stack, vector
from ..searches import rehearse, solver_rule
from .collocation import interpolate
from .ode_events import attach_event
from .ode_explicit import replay_explicit
from .ode_implicit import replay_implicit
from .ode_problem import Form, in_columns, state_first, time_first
from .ode_runs import run_odeint, run_solve_ivp
from .replays import Result, diagnostics, missing, refused_where


class OdeResult(Result):
    def __init__(self, found: Any, t: Array, y: Array, sol: Any, t_events: Any, y_events: Any) -> None:
        self.t, self.y, self.sol, self.t_events, self.y_events = t, y, sol, t_events, y_events
        self.nfev, self.njev, self.nlu = count(found, "nfev"), count(found, "njev"), count(found, "nlu")
        self.status, self.message, self.success = count(found, "status"), message_of(found), True


class OdeSolution(Record):
    """The dense output."""

    def __init__(self, found: Any, mesh: Array, table: Array, ts: Array) -> None:
        self._found, self._mesh, self._table = found, mesh, table
        self.ts, self.t_min, self.t_max = ts, np.min(ts), np.max(ts)

    def __call__(self, t: Array) -> Array:
        times = np.ravel(np.asarray(t)) + np.float64(0.0)
        values = read_dense(self._found, times, self._table.dtype)
        if derivative_order():  # a solver may also call this, many times, on plain numbers
            values = values + self._variation(times)
        return values[:, 0] if np.ndim(t) == 0 else values

    def _variation(self, times: Array) -> Array:
        is_outside = beyond(self._found, times)
        replayed = interpolate(self._mesh, self._table, np.where(is_outside, self._mesh[0], times)).T
        cause = "the dense output is read outside the interval of integration"
        return refused_where(variation(replayed), is_outside, cause)

    def __getattr__(self, name: str) -> Any:
        return missing(name, self)


def read_dense(solution: Any, times: Array, dtype: Any) -> Array:
    return np.asarray(solution(times), dtype)


def beyond(solution: Any, times: Array) -> Array:
    slack = 1e-9 * (solution.t_max - solution.t_min)
    return (times < solution.t_min - slack) | (times > solution.t_max + slack)


def crossings_of(found: Any, number: int) -> Any:
    return found.crossings[number]


@adjoint(read_dense, constant=True, rank=2)
def read_dense_rule(solution: Any, times: Array, dtype: Any) -> None: ...


adjoint(beyond, constant=True, dtype=np.bool_, rank=1)
adjoint(crossings_of, constant=True, dtype=object)


@solver_rule(integrate.solve_ivp)
def solve_ivp(
    fun: Any,
    t_span: Any,
    y0: Array,
    method: Any = "RK45",
    t_eval: Array = None,
    dense_output: bool = False,
    events: Any = None,
    vectorized: bool = False,
    args: Any = None,
    **options: Any,
) -> Any:
    start, end = np.float64(t_span[0]), np.float64(t_span[1])
    y, extra = _in_double(y0), () if args is None else args
    times = None if t_eval is None else _in_double(t_eval)
    form = in_columns if vectorized else time_first
    problem = form, fun, extra, (start, end), y, differentiated_in(fun, extra), derivative_order()
    outputs = {"t_eval": times, "dense_output": dense_output, "events": events}
    found = on_plain_numbers(run_solve_ivp, *problem, method=method, vectorized=vectorized, **outputs, **options)
    if callable(options.get("jac")):
        rehearse(options["jac"], start, y, *extra)
    mesh, table = _replay(field(found, "plan"), method, start, y, form, fun, extra)

    conditions = () if events is None else (events,) if callable(events) else events
    met = [attach_event(event, extra, crossings_of(found, k), mesh, table) for k, event in enumerate(conditions)]
    t_events, y_events = (None, None) if events is None else ([each[0] for each in met], [each[1] for each in met])
    end_shift = sum([each[2] for each in met]) if count(found, "status") else variation(end)

    t = vector(found, "t", np.float64)
    if times is None:
        t = t + _between(variation(start), end_shift, vector(found, "fractions", np.float64))
    else:
        t = t + variation(times[: len(t)])
    states = matrix(found, "y", y.dtype) + variation(interpolate(mesh, table, t)).T
    dense = _dense(field(found, "sol"), mesh, table, variation(start), end_shift) if dense_output else None
    return OdeResult(found, t, states, dense, t_events, y_events)


@solver_rule(integrate.odeint)
def odeint(
    func: Any,
    y0: Array,
    t: Array,
    args: Any = (),
    Dfun: Any = None,
    col_deriv: Any = 0,
    full_output: Any = 0,
    ml: Any = None,
    mu: Any = None,
    rtol: Any = None,
    atol: Any = None,
    tcrit: Any = None,
    h0: float = 0.0,
    hmax: float = 0.0,
    hmin: float = 0.0,
    ixpr: Any = 0,
    mxstep: int = 0,
    mxhnil: int = 0,
    mxordn: int = 12,
    mxords: int = 5,
    printmessg: Any = 0,
    tfirst: bool = False,
) -> Any:
    y, times, form = np.atleast_1d(_in_double(y0)), _in_double(t), time_first if tfirst else state_first
    problem = form, func, args, times, y, differentiated_in(func, args), derivative_order()
    jacobian = {"Dfun": Dfun, "col_deriv": col_deriv, "ml": ml, "mu": mu}
    steps = {"rtol": rtol, "atol": atol, "tcrit": tcrit, "h0": h0, "hmax": hmax, "hmin": hmin, "mxstep": mxstep}
    others = {"ixpr": ixpr, "mxhnil": mxhnil, "mxordn": mxordn, "mxords": mxords, "printmessg": printmessg}
    found = on_plain_numbers(run_odeint, *problem, tfirst=tfirst, **jacobian, **steps, **others)
    if Dfun is not None:
        rehearse(form, times[0], y, Dfun, args)
    mesh, table = _replay(field(found, "plan"), "LSODA", times[0], y, form, func, args)
    states = matrix(found, "y", np.float64) + variation(interpolate(mesh, table, times))
    return (states, diagnostics(field(found, "report"), states)) if full_output else states


def _in_double(values: Any) -> Array:
    return np.asarray(values) + np.float64(0.0)


def _replay(plan: Any, method: Any, start: Any, y: Array, form: Form, f: Any, args: Any) -> tuple[Array, Array]:
    """The mesh, whose first point moves with the start, and the table."""
    mesh = np.concatenate([np.reshape(start, 1), vector(plan, "mesh", np.float64)[1:]])
    # The name of a method is a constant, and mostly saves compiling one of the two replays.
    is_explicit = method == "RK45" or method == "RK23" or method == "DOP853"
    if is_explicit or not (method == "Radau" or method == "BDF" or count(plan, "is_stiff")):
        return mesh, replay_explicit(mesh, y, form, f, args)
    steps = stack(plan, "increments", y.dtype), field(plan, "inverses"), vector(plan, "iterations", np.intp)
    return mesh, replay_implicit(mesh, y, *steps, form, f, args)


def _between(first: Any, last: Any, fractions: Array) -> Array:
    return first * (1.0 - fractions) + last * fractions


def _dense(solution: Any, mesh: Array, table: Array, start_shift: Any, end_shift: Any) -> OdeSolution:
    ts = vector(solution, "ts", np.float64)
    return OdeSolution(solution, mesh, table, ts + _between(start_shift, end_shift, np.linspace(0.0, 1.0, len(ts))))
