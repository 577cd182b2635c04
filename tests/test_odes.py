"""Differential equations, against solutions in closed form. The samples check the other forms and second order."""

import numpy as np
import pytest
from scipy.integrate import odeint, solve_bvp, solve_ivp
from scipy.linalg import expm

import tangentish
from tangentish import TangentishError

CLOSELY = {"rtol": 1e-9, "atol": 1e-11}
POINT = np.array([1.1, 0.7, 0.9])


def assert_same_slopes(f, exact, is_static=True):
    derivative = tangentish.value_and_grad(f)
    value, gradient = derivative(POINT)
    assert value == f(POINT)
    np.testing.assert_allclose(gradient, tangentish.grad(exact)(POINT), rtol=1e-6, atol=1e-9)
    assert (tangentish.explain(derivative) == []) == is_static


def assert_refused(f, cause):
    with pytest.raises(TangentishError, match=rf"test_odes.py:\d+: .*{cause}"):
        tangentish.grad(f)(POINT)


def test_every_method_backwards_in_time_with_moving_ends():
    def solved(p, method):
        found = solve_ivp(lambda t, y, k: -k * t * y, (p[1], -p[2]), [p[2]], method, args=(p[0],), rtol=1e-7, atol=1e-9)
        return found.y[0, -1] * found["t"][-1]

    def exact(p):
        return -(p[2] ** 2) * np.exp(0.5 * p[0] * (p[1] ** 2 - p[2] ** 2))

    gradient = tangentish.grad(solved)
    for method in ("RK23", "RK45", "DOP853", "Radau", "BDF", "LSODA"):
        np.testing.assert_allclose(gradient(POINT, method), tangentish.grad(exact)(POINT), rtol=1e-5)


def test_a_large_stiff_complex_system():
    chain = 300.0 * (np.eye(14, k=1) + np.eye(14, k=-1) - 2.0 * np.eye(14))

    def solved(p):
        def rate(t, y):
            return p[0] * (chain @ y) + 1j * p[1] * y

        found = solve_ivp(rate, (0, 0.1), np.ones(14, complex), "BDF", [0.1 * p[2]], vectorized=True, rtol=1e-8)
        return np.sum(found.y.imag)

    assert_same_slopes(solved, lambda p: np.sum(expm(0.1 * p[2] * p[0] * chain)) * np.sin(0.1 * p[1] * p[2]))


def test_what_the_solver_cannot_see_is_resolved():
    def at_rest(p):
        amplitude, start = p[0] - POINT[0], p[1] - POINT[1]
        return odeint(lambda y, t: [y[1], amplitude * np.sin(9 * t) - y[0]], [start, 0], [0, 6], **CLOSELY)[-1, 0]

    def exact(p):
        return p[0] * (9 * np.sin(6) - np.sin(54)) / 80 + p[1] * np.cos(6)

    assert_same_slopes(at_rest, exact)


def test_events_and_dense_output():
    def solved(p):
        def lands(t, y):
            return y[0] + p[2]

        lands.terminal = True
        events = [lands, lambda t, y: y[1]]
        found = solve_ivp(lambda t, y: [y[1], -p[0]], (0, np.inf), [0, p[1]], dense_output=True, events=events)
        return found.t[-1] + found.y_events[1][0, 0] + found.sol(0.5 * found.t_events[0][0])[1]

    def exact(p):
        time = (p[1] + np.sqrt(p[1] ** 2 + 2 * p[0] * p[2])) / p[0]
        return time + p[1] ** 2 / (2 * p[0]) + p[1] - 0.5 * p[0] * time

    assert_same_slopes(solved, exact, is_static=False)


class Infusion:
    def __init__(self, p, stop):
        self.p, self.stop, self.clearance = p, stop, None

    def __call__(self, t, y):
        if self.clearance is None:
            self.clearance = self.p[0] ** 2
        return self.p[1] * (t < self.stop) - self.clearance * y


def test_a_model_that_switches_at_a_constant_time_and_keeps_what_it_has_computed():
    def exact(p):
        return p[1] / p[0] ** 2 * (np.exp(-1.1 * p[0] ** 2) - np.exp(-2 * p[0] ** 2))

    assert_same_slopes(lambda p: solve_ivp(Infusion(p, 0.9), (0, 2), [0], **CLOSELY).y[0, -1], exact)


def test_a_jump_that_moves_is_refused():
    assert_refused(lambda p: solve_ivp(Infusion(p, p[2]), (0, 2), [0]).y[0, -1], "jumps near t = 0.9")
    assert_refused(lambda p: solve_ivp(lambda t, y: p[0] + (y > 1), (0, 2), [0]).y[0, -1], "jumps near t = 0.909")


def test_a_failed_solve_is_refused_unless_it_is_constant():
    assert_refused(lambda p: solve_ivp(lambda t, y: p[0] * y * y, (0, 3), [1]).y[0, -1], "integration failed")
    assert tangentish.grad(lambda x: x * solve_ivp(lambda t, y: y * y, (0, 3), [1]).status)(2.0) == -1.0


def test_what_has_no_derivative_is_refused_only_if_it_is_used():
    def parabola(p):
        steps = {"first_step": 0.25, "max_step": 0.25}
        rate, touches = lambda t, y: [p[0] * (1 - t)], lambda t, y: y[0] - 0.55 + 1e-13
        return solve_ivp(rate, (0, 3), [0], dense_output=True, events=touches, **steps)

    def outputs(p):
        found = parabola(p)
        return found.y[0, -1], found.t_events[0][0], found.sol(4.0)[0]

    pullback = tangentish.vjp(outputs, POINT)[1]
    assert pullback((1.0, 0.0, 0.0))[0] == pytest.approx([-1.5, 0, 0])
    for cotangent, cause in [((0.0, 1.0, 0.0), "grazes"), ((0.0, 0.0, 1.0), "outside the interval")]:
        with pytest.raises(TangentishError, match=cause):
            pullback(cotangent)


def test_an_eigenvalue_problem_on_an_interval_that_stretches():
    def solved(p):
        phase = np.linspace(0, np.pi, 9)
        found = solve_bvp(
            lambda x, y, k: np.vstack([y[1], -p[1] * k[0] * y[0]]),
            lambda left, right, k: np.array([left[0], right[0], left[1] - p[2]]),
            *(phase / np.pi * p[0], np.array([np.sin(phase) / 3, np.cos(phase)]), [11.0]),
            tol=1e-5,
        )
        return found.p[0] + found.y[1, -1] + found.sol(0.3, 1)[0]

    assert_same_slopes(solved, lambda p: (np.pi / p[0]) ** 2 / p[1] + p[2] * (np.cos(0.3 * np.pi / p[0]) - 1))


def test_a_resonance_is_refused():
    def solved(p):
        def ends(left, right):
            return np.array([left[0], right[0] - (p[0] - POINT[0])])

        return solve_bvp(lambda x, y: np.vstack([y[1], -y[0]]), ends, np.linspace(0, np.pi, 9), np.zeros((2, 9))).y[
            0, 4
        ]

    assert_refused(solved, "singular")
