"""Choose the steps of a replay, with error control of the state and of the probe."""

import collections
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tangentish.extend import unsupported

from ...annotations import Array
from .breaks import find_break
from .collocation import DEGREE, interpolate
from .nearby import SHIFT
from .ode_explicit import ExplicitStepper
from .ode_implicit import ImplicitStepper
from .ode_problem import Problem

_MAX_STEPS = 100_000  # beyond the solver's own number of calls
_MOVING_BREAK = (
    "the right-hand side {} near t = {:.6g}, at a time that depends on a differentiated value; "
    "end the integration there, with a terminal event or t_span, and start another"
)


@dataclass(frozen=True)
class Survey:
    """What the solver's own run has shown."""

    start: float
    end: float
    visited: Array  # the times at which it called the right-hand side
    times: Array
    states: Array  # a row for each of `times`
    is_stiff: bool | None  # None if the solver could have found it so, and did not
    max_step: float
    sparsity: Any
    rtol: Any
    atol: Any


@dataclass(frozen=True)
class Plan:
    mesh: Array
    table: Array
    is_stiff: bool
    # These are empty unless it is stiff.
    increments: Array
    inverses: Any
    iterations: Array


def plan_steps(problem: Problem, survey: Survey, order: int) -> Plan:
    plan = _plan(problem, survey, order, visits_per_step=64)
    states, rates = (interpolate(plan.mesh, plan.table, survey.times, nu) for nu in (0, 1))
    drift = np.abs(rates.T * (survey.times - survey.start)).T  # the solver's error is often one of phase
    allowed = np.minimum(1e3 * survey.rtol, 0.05) * (problem.scale + drift) + 100.0 * survey.atol
    if np.any(np.abs(states - survey.states) > allowed):
        return _plan(problem, survey, order, visits_per_step=4)  # a long step may have passed over a pulse
    return plan


def _plan(problem: Problem, survey: Survey, order: int, visits_per_step: int) -> Plan:
    march = functools.partial(_march, problem, survey, order, visits_per_step)
    limit = _MAX_STEPS + len(survey.visited)
    if not survey.is_stiff:
        # A stiff problem that stays at rest does not show its stiffness to the solver.
        if found := march(ExplicitStepper(problem), limit if survey.is_stiff is False else 500 + len(survey.visited)):
            return Plan(*found, False, np.zeros((0, DEGREE, 0)), (), np.zeros(0))
    stepper = ImplicitStepper(problem, survey.sparsity)
    if survey.is_stiff is False or not (found := march(stepper, limit)):
        unsupported("the derivative needs too many steps; the problem is stiff, or its right-hand side is noisy")
    return Plan(*found, True, np.array(stepper.increments), stepper.inverses, np.array(stepper.iterations))


def _march(
    problem: Problem,
    survey: Survey,
    order: int,
    visits_per_step: int,
    stepper: ExplicitStepper | ImplicitStepper,
    limit: int,
) -> tuple[Array, Array] | None:
    """The mesh and the table, or None if they take more attempts than the limit."""
    t, pair, end = survey.start, problem.first_pair(), _end_of_mesh(survey)
    direction, mesh, rows = np.sign(end - t), [t], []
    longest, watch = _longest_step(survey, direction, visits_per_step), _BreakWatch(problem, t, end, order)
    h, may_grow, losses = _first_step(problem, t, pair, abs(end - t)), True, 0
    for _ in range(limit):
        h, left = min(h, longest(t)), abs(end - t)
        later = end if h >= left else t + direction * min(h, 0.5 * left)  # so that the last step is no sliver
        if later == t:
            unsupported(f"the solution has no derivative that can be computed near t = {t:.6g}")
        step, h = stepper.attempt(t, later, pair), abs(later - t)
        # The nearby problem may leave the callback's domain, and then shorter steps are no help.
        losses = 0 if np.isfinite(step.errors[1]) else losses + np.isfinite(step.errors[0])
        error = step.errors[0] if losses > 3 else np.max(step.errors)
        watch.recent.append(h)
        if error <= 1.0:
            rows.append(np.concatenate([pair[:1], stepper.accept(t, later, pair[0])]))
            watch.check(t, later, pair, step.pair)
            mesh.append(t := later)
            pair = problem.kept_near(step.pair)
            if t == end:
                return np.array(mesh), np.array(rows)
        factor = min(max(0.9 * (error + 1e-12) ** -0.125, 0.2), 5.0 if may_grow else 1.0) if error < np.inf else 0.4
        h, may_grow = h * (1.0 if 0.9 < factor < stepper.growth_worth_taking else factor), error <= 1.0
    return None


def _end_of_mesh(survey: Survey) -> float:
    """Just short of the end, where the right-hand side may switch. An empty interval needs a step for its slope."""
    if abs(survey.end - survey.start) <= 8.0 * np.spacing(abs(survey.start)):
        return survey.start + 1e-7 * (1.0 + abs(survey.start))
    return float(np.nextafter(survey.end, survey.start))


def _first_step(problem: Problem, t: float, pair: Array, span: float) -> float:
    rate, near = problem.rate(t, pair[0]), problem.nearby_rate(t, pair[1])
    speed = np.fmax.reduce(np.fmax(np.abs(rate), np.abs(near - rate) / SHIFT) / problem.scale)
    return float(max(0.1 / np.fmax(speed, 3.0 / span), min(span, 1e3 * np.spacing(abs(t)))))


def _longest_step(survey: Survey, direction: float, visits_per_step: int) -> Callable[[float], float]:
    """A step must not pass over what the solver has looked at closely, or was told to."""
    visited = np.unique(direction * survey.visited)

    def longest(t: float) -> float:
        place = np.searchsorted(visited, direction * t) + visits_per_step
        reach = max(visited[place] - direction * t, 1e3 * np.spacing(abs(t))) if place < len(visited) else np.inf
        return float(min(reach, 3.0 * survey.max_step))  # the stages are less than a third of a step apart

    return longest


class _BreakWatch:
    """Refuses a jump that moves. It looks wherever the steps have suddenly become short."""

    def __init__(self, problem: Problem, start: float, end: float, order: int) -> None:
        self.problem, self.start, self.end, self.order = problem, start, end, order
        self.recent: collections.deque[float] = collections.deque(maxlen=24)  # the sizes of the latest attempts
        self.longest = 0.0
        self.cleared = (start, start)

    def check(self, t: float, later: float, before: Array, after: Array) -> None:
        def along(rate: Callable[[float, Array], Array], row: int) -> Callable[[float], Array]:
            return lambda s: rate(s, before[row] + (s - t) / (later - t) * (after[row] - before[row])) / scale

        h, low, high = abs(later - t), min(t, later), max(t, later)
        self.longest = max(self.longest, h)
        if h > 0.05 * max(self.recent) or t == self.start or self.cleared[0] < low < high < self.cleared[1]:
            return
        # A start on a threshold, as from rest with dry friction, is left out: no path comes from its other side.
        margin = min(max(0.5 * h, 1e-4 * self.longest), 0.5 * abs(t - self.start))
        self.cleared = max(low - margin, min(self.start, self.end)), min(high + margin, max(self.start, self.end))
        scale = self._scale_of_rates(t, later, before[0], after[0])
        found = find_break(along(self.problem.rate, 0), *self.cleared)
        if found and found.spoils(self.order, along(self.problem.nearby_rate, 1)):
            unsupported(_MOVING_BREAK.format("jumps" if found.is_jump else "has a kink", found.points[1]))

    def _scale_of_rates(self, t: float, later: float, before: Array, after: Array) -> Array:
        rate, nudges = self.problem.rate(t, before), 1e-9 * np.random.default_rng(0).uniform(0.5, 1.5, len(before))
        terms = (self.problem.rate(t, before * (1.0 + nudges)) - rate) / 1e-9
        # Where large terms cancel, their rounding is no jump.
        sizes = rate, self.problem.rate(later, after), 1e-5 * terms, self.problem.scale / (self.end - self.start)
        return np.fmax.reduce(np.abs(sizes))
