"""Roots found by SciPy have the derivatives that their equations imply, to any order and in both modes."""

import math

import numpy as np
import pytest
from checker import check_pullback, check_tangent
from forms import FORMS, FORWARD_FORMS
from scipy import optimize

import tangentish
from tangentish import TangentishError, grad, jvp


def cubic(x, p):
    return x**3 - p


def cubic_and_slope(x, p):
    return x**3 - p, 3 * x**2


def by_args(p):
    return optimize.brentq(cubic, 0.0, p + 1.0, args=(p,))


def by_closure(p):
    return optimize.brentq(lambda x: x**3 - p, 0, 10)


def by_system(p):
    return optimize.fsolve(lambda v: [v[0] * v[1] - p, v[1] - v[0] ** 2], [1.0, 1.0], xtol=1e-13)[0]


CUBE_ROOTS = {
    "brentq": by_args,
    "closure": by_closure,
    "brenth": lambda p: optimize.brenth(cubic, 0, 10, p),
    "ridder": lambda p: optimize.ridder(cubic, 0, 10, (p,), full_output=True)[1].root,
    "bisect": lambda p: optimize.bisect(cubic, 0, 10, (p,), 1e-13, full_output=True)[0],
    "toms748": lambda p: optimize.toms748(cubic, 0, 10, (p,)),
    "secant": lambda p: optimize.newton(cubic, p, args=(p,)),
    "newton": lambda p: optimize.newton(cubic, 1, lambda x, p: 3 * x * x, [p], full_output=True)[1].root,
    "newton on arrays": lambda p: optimize.newton(cubic, np.ones(2), args=(p * np.array([1, 8]),), full_output=1).root[
        0
    ],
    "complex newton": lambda p: abs(optimize.newton(cubic, -1 + 1j, args=(p,))),
    "root_scalar": lambda p: optimize.root_scalar(cubic, p, bracket=[0, p + 1]).root,
    "root_scalar with slope": lambda p: optimize.root_scalar(cubic_and_slope, p, x0=1.0, fprime=True).root,
    "fsolve": by_system,
    "fsolve in full": lambda p: optimize.fsolve(cubic, 1.0, p, lambda x, p: [3 * x**2], full_output=True)[0][0],
    "root": lambda p: optimize.root(cubic_and_slope, [1.0], p, "lm", jac=True).x[0],
    "broyden": lambda p: optimize.root(cubic, np.ones((1, 1)), p, "broyden1", tol=1e-10)["x"][0, 0],
    "fixed_point": lambda p: optimize.fixed_point(lambda x: np.sqrt(p / x), 1.0),
}


@pytest.mark.parametrize("name", CUBE_ROOTS)
def test_each_solver(name):
    solve = CUBE_ROOTS[name]
    for value, slope in (tangentish.value_and_grad(solve)(2.0), jvp(solve, (2.0,), (1.0,))):
        assert value == solve(2.0)
        assert slope == pytest.approx(2.0 ** (-2 / 3) / 3, rel=1e-7)


@pytest.mark.parametrize("solve", [by_args, by_closure, by_system])
def test_higher_orders(solve):
    assert grad(grad(solve))(2.0) == pytest.approx(-2 / 9 * 2.0 ** (-5 / 3))
    assert jvp(grad(grad(solve)), (2.0,), (1.0,))[1] == pytest.approx(10 / 27 * 2.0 ** (-8 / 3))


def balance(x, matrix, forcing):
    return matrix @ x + x**3 - forcing["level"] * forcing["shape"]


def steady_state(matrix, forcing):
    return optimize.fsolve(balance, np.zeros(3), args=(matrix, forcing), xtol=1e-12)


def test_a_system_in_every_form():
    args = 3 * np.eye(3) + np.tri(3), {"level": 2.0, "shape": np.array([1.0, -2.0, 0.5])}
    for name in FORMS:
        gradient = check_pullback(FORMS[name], steady_state, args)
        check_tangent(FORWARD_FORMS[name], steady_state, args, gradient)


def test_a_callback_at_the_top_of_a_module_keeps_the_static_form():
    assert tangentish.explain(grad(by_args), 2.0) == []
    assert tangentish.explain(grad(grad(by_args)), 2.0) == []
    assert tangentish.explain(grad(lambda p: optimize.fsolve(cubic, [1.0], p)[0]), 2.0) == []


def test_a_solve_inside_a_callback():
    def ninth_root(p):
        return optimize.brentq(lambda x: x**3 - by_closure(p), 0, 10)

    assert grad(grad(ninth_root))(2.0) == pytest.approx(-8 / 81 * 2.0 ** (-17 / 9))


class Reactor:
    def __init__(self, feed):
        self.feed = feed

    def residual(self, x):
        self.rate = x * x
        return x * self.rate - self.feed


def test_what_the_callback_leaves_behind():
    def rate(p):
        reactor = Reactor(p)
        optimize.brentq(reactor.residual, 0, 10)
        return reactor.rate

    assert grad(rate)(2.0) == pytest.approx(2 / 3 * 2.0 ** (-1 / 3))


LEVEL = np.zeros(1)


def below_level(x):
    return x**3 - LEVEL[0]


def below_level_on_the_tape(x):
    try:
        return below_level(x)
    except OverflowError:
        return math.inf


@pytest.mark.parametrize("callback", [below_level, below_level_on_the_tape])
def test_a_parameter_in_a_global(callback):
    def solve(p):
        LEVEL[0] = p
        return optimize.brentq(callback, 0, 10)

    assert grad(solve)(8.0) == pytest.approx(1 / 12)


def test_a_constant_solve_need_not_converge():
    def scaled(p):
        return p * optimize.fsolve(cubic, [1.0], (2.0,), full_output=True, maxfev=2)[0][0]

    assert grad(scaled)(1.0) == scaled(1.0)


def test_a_bracket_has_no_slope_even_where_the_root_is_its_end():
    assert grad(lambda a: optimize.brentq(math.log, a, 5.0))(1.0) == 0.0
    assert grad(lambda a: optimize.toms748(math.log, a, 5.0))(1.0) == 0.0
    assert grad(lambda a: optimize.newton(math.log, a))(1.0) == 0.0
    assert grad(lambda p: optimize.brentq(lambda x: 2 * x - p, p / 2, 5.0))(1.0) == 0.5


def test_units_and_loose_tolerances_are_no_obstacle():
    def scaled(p):
        return optimize.fsolve(lambda v: [1e12 * (v[0] - p), 1e-12 * (v[1] - v[0] ** 2)], [1.0, 1.0])[1]

    assert grad(scaled)(3.0) == pytest.approx(6.0)
    assert grad(lambda p: optimize.bisect(cubic, 0, 10, p, xtol=1e-2))(8.0) == pytest.approx(1 / 12, rel=0.02)
    assert grad(by_args)(np.float32(8.0)) == pytest.approx(1 / 12, rel=1e-5)


REFUSED = {
    "stopped": (lambda p: optimize.brentq(cubic, 0, 10, p, maxiter=3, disp=False), "not converged"),
    "no root": (lambda p: optimize.fsolve(lambda x: x * x + p, 1.0, full_output=True)[0][0], "not converged|singular"),
    "jump": (lambda p: optimize.brentq(lambda x: x + (9 if x > p else -9), 0, 5), "not converged"),
    "triple": (lambda p: optimize.brentq(lambda x: x**3 - (p - 2) ** 3, -1, 2, maxiter=500), "singular"),
    "flat": (lambda p: optimize.brentq(cubic, 0, 1, p - 2), "singular"),
    "redundant": (
        lambda p: optimize.fsolve(lambda v: np.array([0.1, 0.3]) * (v[0] + 3 * v[1] - p), [2, 0])[0],
        "singular",
    ),
    "too many": (lambda p: optimize.root(lambda x: np.array([1, p]) * x - 1, [1.0], method="lm").x[0], "2 equations"),
    "coupled": (lambda p: optimize.newton(lambda x: x - 0.1 * x[::-1] - p, np.ones(2))[0], "coupled"),
    "estimate": (lambda p: optimize.root(cubic, [1.0], p).r[0], "estimate of the Jacobian"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(name):
    solve, cause = REFUSED[name]
    with pytest.raises(TangentishError, match=rf"test_implicit.py:{solve.__code__.co_firstlineno}: .*({cause})"):
        grad(solve)(2.0)


def test_the_solvers_own_errors_pass_through():
    with pytest.raises(ValueError, match="different signs"):
        grad(by_closure)(-1.0)


class Lazy:
    def __init__(self, p):
        self.p, self.target = p, None

    def gap(self, x):
        if self.target is None:
            self.target = self.p**2
        return x - self.target


@pytest.mark.parametrize(
    "solve",
    [
        lambda model: optimize.brentq(model.gap, 0.0, 9.0),
        lambda model: optimize.fsolve(model.gap, 1.0)[0],
        lambda model: optimize.least_squares(model.gap, 1.0).x[0],
        lambda model: optimize.minimize_scalar(lambda x: model.gap(x) ** 2).x,
    ],
)
def test_what_a_callback_computes_on_its_first_call_keeps_its_slope(solve):
    assert tangentish.grad(lambda p: solve(Lazy(p)))(1.5) == pytest.approx(3.0)
