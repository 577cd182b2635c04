"""Adaptive integrals, against closed forms. The samples check the other forms and second order."""

import math

import numpy as np
import pytest
from scipy import special
from scipy.integrate import dblquad, nquad, quad, quad_vec, tplquad

import tangentish
from tangentish import TangentishError

POINT = np.array([1.1, 0.7])

INTEGRALS = {
    "infinite": (
        lambda p: quad(lambda x: x**3 / (np.exp(p[0] * x) - 1), 0, np.inf)[0],
        lambda p: (np.pi / p[0]) ** 4 / 15,
    ),
    "singular at limits that move": (
        lambda p: quad(lambda x, r: x * x / math.sqrt(r * r - x * x), p[0], -p[0], args=p[0])[0],
        lambda p: -0.5 * np.pi * p[0] ** 2,
    ),
    "a jump that is given, and one that stays": (
        lambda p: quad(lambda x: x * (x < p[1]) + (x > 0.3), 0, p[0], points=[p[1]])[0],
        lambda p: 0.5 * p[1] ** 2 + p[0],
    ),
    "an amplitude of 0": (
        lambda p: quad(lambda x: 1 + (p[0] - 1.1) * np.sin(200 * x), 0, 1)[0],
        lambda p: p[0] * (1 - np.cos(200)) / 200,
    ),
    "Fourier weight": (
        lambda p: quad(lambda x: 1 / (p[0] ** 2 + x * x), 0, np.inf, weight="cos", wvar=p[1])[0],
        lambda p: 0.5 * np.pi / p[0] * np.exp(-p[0] * p[1]),
    ),
    "algebraic weight": (
        lambda p: quad(lambda x: 1.0, 1, 1 + p[0], weight="alg", wvar=(-0.5, -p[1]))[0],
        lambda p: p[0] ** (0.5 - p[1]) * special.beta(0.5, 1 - p[1]),
    ),
    "principal value": (
        lambda p: quad(lambda x: x, 0, p[0], weight="cauchy", wvar=p[1])[0],
        lambda p: p[0] + p[1] * np.log(p[0] / p[1] - 1),
    ),
    "complex": (
        lambda p: quad(lambda x: np.exp(1j * p[0] * x), 0, p[1], complex_func=True)[0].imag,
        lambda p: (1 - np.cos(p[0] * p[1])) / p[0],
    ),
    "vector": (
        lambda p: np.prod(quad_vec(lambda x: np.exp(-p * x * x), -np.inf, np.inf)[0]),
        lambda p: np.pi / np.sqrt(p[0] * p[1]),
    ),
    "double": (
        lambda p: dblquad(lambda y, x: x * y, 0, p[0], 0, lambda x: p[1] * x)[0],
        lambda p: p[0] ** 4 * p[1] ** 2 / 8,
    ),
    "triple": (
        lambda p: tplquad(lambda z, y, x: p[1], 0, p[0], 0, lambda x: x, 0, lambda x, y: x + 2 * y)[0],
        lambda p: 2 * p[1] * p[0] ** 3 / 3,
    ),
    "any number": (
        lambda p: nquad(lambda x, y, a: a * x, [lambda y, a: (0, y), (0, p[0])], args=(p[1],))[0],
        lambda p: p[1] * p[0] ** 3 / 6,
    ),
}


@pytest.mark.parametrize("name", INTEGRALS)
@pytest.mark.filterwarnings("ignore:overflow")
def test_the_value_is_scipys_and_the_slopes_are_exact(name):
    f, exact = INTEGRALS[name]
    derivative = tangentish.value_and_grad(f)
    value, gradient = derivative(POINT)
    assert value == f(POINT)
    np.testing.assert_allclose(gradient, tangentish.grad(exact)(POINT), rtol=1e-7, atol=1e-10)
    assert tangentish.explain(derivative) == []


REFUSED = {
    "jumps near 0.7": lambda p: quad(lambda x: float(x < p[1]), 0, 1.4)[0],
    "jumps near 1.1": lambda p: quad(lambda x: float(x < p[0]), 0, 2, points=[1.1])[0],
    "diverges": lambda p: quad(lambda x: p[0] / x, 0, 1)[0],
    "error estimates": lambda p: sum(quad(np.exp, 0, p[0])),
    "step sizes": lambda p: quad(np.exp, 0, p[0], full_output=True)[2]["rlist"][0],
}


@pytest.mark.parametrize("cause", REFUSED)
@pytest.mark.filterwarnings("ignore::scipy.integrate.IntegrationWarning")
def test_refusals(cause):
    with pytest.raises(TangentishError, match=rf"test_quadrature.py:\d+: .*{cause}"):
        tangentish.grad(REFUSED[cause])(POINT)


def test_a_kink_that_moves_has_only_a_first_derivative():
    slope = tangentish.grad(lambda c: quad(lambda x: abs(x - c), 0, 2)[0])
    assert slope(0.7) == pytest.approx(-0.6, rel=1e-6)
    with pytest.raises(TangentishError, match="has a kink near 0.7"):
        tangentish.grad(slope)(0.7)
