"""The times of events, as roots of their conditions along the replayed solution."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tangentish.extend import derivative_order, unsupported

from ...annotations import Array
from ...variations import variation
from ..fields import matrix, vector
from .collocation import interpolate, interval_of
from .ode_mesh import Plan
from .ode_problem import Problem
from .replays import refused_where

_GRAZING = "the solution only grazes this event, so its time has no derivative"
_WINDOW = np.linspace(-0.02, 0.02, 7)  # in steps


@dataclass(frozen=True)
class Crossings:
    """The occurrences of one event."""

    times: Array  # as the solver has found them
    states: Array
    roots: Array  # the same times on the replayed solution, which is at least as accurate
    slopes: Array  # of the condition in time; 1 where it is grazed
    is_grazed: Array
    is_last: Array  # whether it ended the integration


def crossings(
    event: Any, args: Any, times: Array, states: Array, ends: bool, problem: Problem, plan: Plan
) -> Crossings:
    roots, slopes, is_grazed = np.reshape([_crossing(event, args, t, problem, plan) for t in times], (-1, 3)).T
    is_last = ends & (np.arange(len(times)) == len(times) - 1)
    if ends and is_grazed[-1]:
        unsupported(_GRAZING)
    states = np.reshape(states, (len(times), len(problem.start)))
    return Crossings(times, states, roots, np.where(is_grazed, 1.0, slopes), is_grazed, is_last)


def _crossing(event: Any, args: Any, t: float, problem: Problem, plan: Plan) -> tuple[float, float, bool]:
    """Polish the root. It is grazed if an error within the tolerances could change the slope there by a tenth."""

    def condition(time: float, state: Array) -> float:
        return float(np.sum(event(time, state.copy(), *args)))

    low, high = sorted(plan.mesh[[0, -1]])
    for _ in range(4):
        root, (index,) = t, interval_of(plan.mesh, np.array([t]))
        width = abs(plan.mesh[index + 1] - plan.mesh[index])
        times = np.clip(t, low - width * _WINDOW[0], high - width * _WINDOW[-1]) + width * _WINDOW
        times = np.clip(times, low, high)
        states = interpolate(plan.mesh, plan.table, times)
        values = list(map(condition, times, states))
        unit = width * _WINDOW[-1]
        value, slope, half_bend = np.linalg.solve(np.vander((times - t) / unit, increasing=True), values)[:3]
        t = np.clip(t - unit * value / slope, max(low, t - width), min(high, t + width)) if slope else t
        if abs(t - root) <= 1e-11 * width:
            break
    errors = (problem.atol + problem.rtol * np.abs(states[3])) * np.random.default_rng(0).uniform(1, 2, states.shape[1])
    doubt = abs(value) + np.fmax(abs(condition(times[3], states[3] + errors) - values[3]), 0.0)
    return root, slope / unit, not 2.0 * abs(half_bend) * doubt < 0.1 * slope**2


def attach_event(event: Any, args: Any, found: Any, mesh: Array, table: Array) -> tuple[Array, Array, Array]:
    """The event's times and states, and the variation of the time at which it ended the integration, if it did.

    As for any root, each chord step makes one more order of derivative right.
    """
    times, slopes = vector(found, "roots", np.float64), vector(found, "slopes", np.float64)
    for _ in range(derivative_order()):
        states, conditions = interpolate(mesh, table, times), np.zeros(len(times))
        for k in range(len(times)):
            conditions[k] = np.sum(event(times[k], states[k].copy(), *args))
        times = times - variation(conditions) / slopes
    is_grazed, is_last = vector(found, "is_grazed", np.bool_), vector(found, "is_last", np.bool_)
    states = refused_where(variation(interpolate(mesh, table, times)), is_grazed[:, None], _GRAZING)
    shifts = refused_where(variation(times), is_grazed, _GRAZING)
    solved = vector(found, "times", np.float64), matrix(found, "states", table.dtype)
    return solved[0] + shifts, solved[1] + states, np.sum(shifts[is_last])
