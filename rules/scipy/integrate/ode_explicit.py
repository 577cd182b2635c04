"""Steps of Dormand and Prince's method of order 8, for problems that are not stiff: tried, and then replayed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import polynomial
from scipy.integrate import DOP853

from tangentish.extend import prefer_static

from ... import adjoint
from ...annotations import Array
from .collocation import DEGREE
from .ode_problem import Form, Problem, root_mean_square, with_probe

# Twelve stages make the step. The next is the rate at its end, and three more serve the interpolant.
_END, _STAGES = 12, 16
_NODES = np.concatenate([DOP853.C, [1.0], DOP853.C_EXTRA])
_MATRIX = np.vstack([np.pad(np.vstack([DOP853.A, DOP853.B]), ((0, 0), (0, _STAGES - _END))), DOP853.A_EXTRA])
_ERRORS = np.array([DOP853.E5[:_END], DOP853.E3[:_END]])


def _interpolant() -> Array:
    """From the stages to the coefficients of the powers 1 to 7. The published basis is x, x(1-x), x²(1-x), ..."""
    step, (first, last) = _MATRIX[_END], np.eye(_STAGES)[[0, _END]]
    weights = np.vstack([step, first - step, 2.0 * step - first - last, DOP853.D])
    basis = np.zeros((DEGREE + 1, DEGREE))
    product: Array = np.ones(1)
    for k in range(DEGREE):
        product = polynomial.polymul(product, [1.0, -1.0] if k % 2 else [0.0, 1.0])
        basis[: k + 2, k] = product
    return basis[1:] @ weights


_COEFFICIENTS = _interpolant()


@dataclass(frozen=True)
class Step:
    """A trial step. Its errors, of the state and of the probe, are in units of their tolerances."""

    pair: Array
    errors: Array


class ExplicitStepper:
    growth_worth_taking = 1.0

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.rates = np.zeros((2, _STAGES, len(problem.start)), problem.start.dtype)

    def attempt(self, start: float, end: float, pair: Array) -> Step:
        h, times, rates = end - start, (1.0 - _NODES) * start + _NODES * end, self.rates
        weights = h * _MATRIX
        for j in range(_END):
            state, near = pair + weights[j, :j] @ rates[:, :j]
            rates[0, j], rates[1, j] = self.problem.rate(times[j], state), self.problem.nearby_rate(times[j], near)
        after = pair + weights[_END, :_END] @ rates[:, :_END]
        estimates = with_probe(h * _ERRORS @ rates[:, :_END]) / self.problem.tolerances(pair, after)[:, None]
        fifth, third = root_mean_square(estimates).T
        return Step(after, fifth**2 / np.hypot(fifth + np.finfo(float).tiny, 0.1 * third))

    def accept(self, start: float, end: float, state: Array) -> Array:
        """Keep the latest attempt, and return its coefficients."""
        h, rates = end - start, self.rates[0]
        for j in range(_END, _STAGES):
            time = (1.0 - _NODES[j]) * start + _NODES[j] * end
            rates[j] = self.problem.rate(time, state + h * _MATRIX[j, :j] @ rates[:j])
        return h * _COEFFICIENTS @ rates


def tableau() -> tuple[Array, Array, Array]:
    """The method's arrays, as variables: `jit` does not compile a loop that reads them from a rule's module."""
    return _NODES, _MATRIX, _COEFFICIENTS


adjoint(tableau, constant=True, effects=True, results=3, dtype=np.float64, rank=(1, 2, 2))


@prefer_static
def replay_explicit(mesh: Array, y: Array, form: Form, f: Any, args: Any) -> Array:
    """The table of the solution from `y`."""
    nodes, matrix, coefficients = tableau()
    table = np.zeros((len(mesh) - 1, DEGREE + 1, len(y)), y.dtype)
    for i in range(len(mesh) - 1):
        h, times = mesh[i + 1] - mesh[i], (1.0 - nodes) * mesh[i] + nodes * mesh[i + 1]
        increments = np.zeros((_STAGES, len(y)), y.dtype)
        for j in range(_STAGES):
            increments[j] = h * form(times[j], y + matrix[j, :j] @ increments[:j], f, args)
        table[i, 0] = y
        table[i, 1:] = coefficients @ increments
        y = y + matrix[_END] @ increments
    return table
