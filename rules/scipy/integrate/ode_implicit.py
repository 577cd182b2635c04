"""Steps of Radau IIA collocation with 7 stages, for stiff problems: tried, and then replayed.

The replay starts each step from stages that are already solved, and takes Newton steps with a constant matrix. Those
leave the values as they are, and make the derivatives converge as fast as the probe did.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tangentish.extend import derivative_order, prefer_static

from ... import adjoint
from ...annotations import Array
from .collocation import DEGREE, ERROR_PER_DEFECT, RADAU_COEFFICIENTS, RADAU_MATRIX, RADAU_NODES
from .newton_matrices import (
    DecoupledInverse,
    Inverse,
    Pattern,
    apply_inverse,
    coupled_inverse,
    dense_jacobian,
    dependence,
)
from .ode_explicit import Step
from .ode_problem import Form, Problem, root_mean_square, with_probe

_MAX_COUPLED = 12  # states, up to which a Jacobian for each stage costs less than the iterations that it saves
_MAX_ITERATIONS = 14
_CONVERGED = 0.1  # of the tolerance
_POWERS = np.arange(1, DEGREE + 1)


class ImplicitStepper:
    """It keeps, for each accepted step, the stages' increments, the inverse and the probe's number of iterations."""

    def __init__(self, problem: Problem, sparsity: Any) -> None:
        self.problem, self.is_coupled = problem, len(problem.start) <= _MAX_COUPLED
        self.growth_worth_taking = 1.0 if self.is_coupled else 1.3  # else the last factorisation serves again
        self.pattern = None if sparsity is None else Pattern(sparsity)
        self.increments: list[Array] = []
        self.inverses: list[Inverse] = []
        self.iterations: list[int] = []
        self.last_step = 0.0  # 0 if the last attempt's iteration failed
        self.latest: tuple[Array, Inverse, int]

    def attempt(self, start: float, end: float, pair: Array) -> Step:
        h, times = end - start, (1.0 - RADAU_NODES) * start + RADAU_NODES * end
        try:
            step = self._attempt(start, h, times, pair)
        except (np.linalg.LinAlgError, RuntimeError):  # the matrix is singular
            step = None
        if not step:
            self.last_step = 0.0
        return step or Step(pair, np.full(2, np.nan))

    def accept(self, start: float, end: float, state: Array) -> Array:
        """Keep the latest attempt, and return its coefficients."""
        increments, inverse, iterations = self.latest
        self.increments.append(increments)
        self.inverses.append(inverse)
        self.iterations.append(iterations)
        self.last_step = end - start
        return RADAU_COEFFICIENTS @ increments

    def _attempt(self, start: float, h: float, times: Array, pair: Array) -> Step | None:
        problem, guess = self.problem, self._extrapolated(h)
        tolerances = problem.tolerances(pair, pair + guess[-1])
        inverse = self._inverse(h, times, pair[0] + guess)
        stages, iterations = _iterate(problem.rate, h, times, pair[0], guess, inverse, np.min(tolerances, axis=0))
        if not iterations:
            return None
        if self.is_coupled and iterations > 1:
            inverse = self._inverse(h, times, pair[0] + stages)
        tolerances = problem.tolerances(pair, pair + stages[-1])
        near, iterations = _iterate(problem.nearby_rate, h, times, pair[1], stages, inverse, tolerances[1])
        self.latest = stages, inverse, iterations or _MAX_ITERATIONS
        both = np.array([stages, near if iterations else np.nan * near])
        rates = np.array([problem.rate(start, pair[0]), problem.nearby_rate(start, pair[1])])
        defects = ERROR_PER_DEFECT * with_probe(h * rates - RADAU_COEFFICIENTS[0] @ both)
        errors = np.array([inverse.apply(RADAU_NODES[:, None] * each)[-1] for each in defects])  # stiff parts decay
        after = pair + both[:, -1]
        return Step(after, root_mean_square(errors / problem.tolerances(pair, after)))

    def _extrapolated(self, h: float) -> Array:
        if not self.last_step:
            return np.zeros((DEGREE, len(self.problem.start)), self.problem.start.dtype)
        degree = DEGREE if h / self.last_step < 2.0 else 1  # far from its nodes, a polynomial only magnifies errors
        fractions = 1.0 + RADAU_NODES[:, None] * (h / self.last_step)
        if degree == 1:
            return (fractions - 1.0) * self.increments[-1][-1]
        return (fractions**_POWERS - 1.0) @ RADAU_COEFFICIENTS @ self.increments[-1]

    def _inverse(self, h: float, times: Array, states: Array) -> Inverse:
        steps = 1e-7 * np.maximum(np.abs(states), 1e-3 * self.problem.scale)
        rates = [functools.partial(self.problem.rate, time) for time in times]
        if self.is_coupled:
            return coupled_inverse(h, np.array(list(map(dense_jacobian, rates, states, steps))))
        if abs(h - self.last_step) < 1e-6 * abs(h) and self.iterations[-1] <= 4:
            return self.inverses[-1]
        middle = DEGREE // 2
        if not self.pattern or (not self.last_step and self.increments):
            self.pattern = self._widened_pattern(rates[middle], states[middle], steps[middle])
        return DecoupledInverse(h, self.pattern, self.pattern.entries(rates[middle], states[middle], steps[middle]))

    def _widened_pattern(self, rate: Callable[[Array], Array], state: Array, steps: Array) -> Pattern:
        """With the entries that show beside the state, where none is 0 by chance. That takes a call for each column."""
        if self.pattern and self.pattern.size > 2000:
            return self.pattern
        beside = state + 1e4 * steps * np.random.default_rng(0).uniform(0.5, 1.5, len(state))
        found = dependence(rate, beside, 1e3 * steps)
        return Pattern(found + self.pattern.matrix(np.ones(len(self.pattern.rows))) if self.pattern else found)


def _iterate(
    rate: Callable[[float, Array], Array], h: float, times: Array, y: Array, stages: Array, inverse: Inverse, tol: Array
) -> tuple[Array, int]:
    """Solve for the increments. Also return how many iterations they needed, or 0 if they did not converge."""
    previous = np.inf
    for iteration in range(_MAX_ITERATIONS):
        update = inverse.apply(stages - h * RADAU_MATRIX @ np.array(list(map(rate, times, y + stages))))
        stages, size = stages - update, root_mean_square((update / tol).ravel())
        if size < _CONVERGED or previous * 0.5 < size < 1.0:  # the latter is rounding error
            return stages, max(iteration, 1)
        if not size < previous:
            break
        previous = size
    return stages, 0


def tableau() -> tuple[Array, Array, Array]:
    """The method's arrays, as variables: `jit` does not compile a loop that reads them from a rule's module."""
    return RADAU_NODES, RADAU_MATRIX, RADAU_COEFFICIENTS


adjoint(tableau, constant=True, effects=True, results=3, dtype=np.float64, rank=(1, 2, 2))


@prefer_static
def replay_implicit(
    mesh: Array, y: Array, solved: Array, inverses: Any, iterations: Array, form: Form, f: Any, args: Any
) -> Array:
    """The table of the solution from `y`."""
    nodes, matrix, coefficients = tableau()
    table = np.zeros((len(mesh) - 1, DEGREE + 1, len(y)), y.dtype)
    for i in range(len(mesh) - 1):
        h, times = mesh[i + 1] - mesh[i], (1.0 - nodes) * mesh[i] + nodes * mesh[i + 1]
        stages = solved[i].copy()
        for _ in range(iterations[i] + derivative_order() - 1):  # each order lags one iteration behind the last
            rates = np.zeros((DEGREE, len(y)), y.dtype)
            for j in range(DEGREE):
                rates[j] = form(times[j], y + stages[j], f, args)
            stages = stages - apply_inverse(stages - h * (matrix @ rates), inverses, i)
        table[i, 0] = y
        table[i, 1:] = coefficients @ stages
        y = y + stages[-1]
    return table
