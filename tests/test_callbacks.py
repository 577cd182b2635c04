"""Local functions and bound methods as the callbacks of a solver, in the static form."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq, fsolve, newton

from tangentish import check_grad, explain, grad, hvp, source


def in_a_loop(a, data):
    total = 0.0
    for k in range(1, 3):
        total += brentq(lambda x, k=k: x**3 + np.sum(data) * math.exp(x) - a * k, -5, 5)
    return total


class Gas:
    def __init__(self, attraction):
        self.attraction = attraction

    def excess(self, volume):
        return 1 / (volume - 0.1) - self.attraction / volume**2 - 0.5


def by_a_method(a, data):
    return brentq(Gas(0.1 * a * data[0]).excess, 0.5, 10)


def by_two_closures(a, data):
    def square(x):
        return data * x**2

    def equations(x):
        return square(x) - a

    return np.sum(fsolve(equations, np.ones(2)))


@pytest.mark.parametrize("f", [in_a_loop, by_a_method, by_two_closures])
def test_they_stay_static(f):
    args = 2.0, np.array([1.0, 0.5])
    assert explain(grad(f), *args) == explain(hvp(f), *args, 1.0) == []
    check_grad(f, *args, argnums=(0, 1))
    slopes = [grad(f)(a, args[1]) for a in (1.999, 2.001)]
    assert hvp(f)(*args, 1.0) == pytest.approx((slopes[1] - slopes[0]) / 0.002, rel=1e-5)


def test_the_source_shows_the_callback():
    assert "    def callback(x, k=k):\n        return x ** 3 + " in source(grad(in_a_loop), 2.0, np.ones(2))


def remembers_its_calls(a):
    seen = []

    def residual(x):
        seen.append(a * x)
        return x * x - a

    return brentq(residual, 0, 5) + seen[-1]


def counts_through_fprime(a):
    calls = []
    return newton(lambda x: x * x - a, 1.0, fprime=lambda x: calls.append(x) or 2 * x) * (len(calls) > 0)


@pytest.mark.parametrize(("f", "slope"), [(remembers_its_calls, 3.25), (counts_through_fprime, 0.25)])
def test_one_that_changes_a_list_is_taped(f, slope):
    assert explain(grad(f), 4.0)
    assert grad(f)(4.0) == pytest.approx(slope)
