"""An operation with a user's rule is checked for what the rule does not declare."""

import numpy as np
import pytest

import tangentish
from tangentish import TangentishError, adjoint, d, tangent

X = np.array([0.5, 1.5])


def with_slope(slope, operation, **declarations):
    @adjoint(operation, **declarations)
    def rule(y, a):
        d[a] = slope * d[y]

    return operation


def doubled(a):
    a *= 2.0
    return a + 0.0


def test_an_undeclared_write_is_refused_and_undone(grad):
    operation, x = with_slope(2.0, doubled), X.copy()
    with pytest.raises(TangentishError, match=r"test_checked_rules.py:\d+: .*doubled writes into an argument"):
        grad(lambda x: np.sum(operation(x)))(x)
    np.testing.assert_array_equal(x, X)


def test_a_write_into_a_constant_is_the_plain_call_s(grad):
    operation = with_slope(2.0, doubled)

    def f(x):
        weights = np.ones(2)
        first = np.sum(weights * x)
        operation(weights)
        return first + np.sum(weights * x)

    np.testing.assert_allclose(grad(f)(X), [3.0, 3.0])


def test_an_operation_that_returns_its_argument(grad):
    reverse = with_slope(-1.0, lambda a: a)

    def writes_to_result(x):
        b = reverse(a := x + 0.0)
        b *= x
        return np.sum(a)

    def writes_to_argument(x):
        b = reverse(a := x + 0.0)
        a *= x
        return np.sum(b)

    np.testing.assert_allclose(grad(lambda x: np.sum(reverse(x) ** 2))(X), -2.0 * X)
    for f in (writes_to_result, writes_to_argument):
        with pytest.raises(TangentishError, match=r"test_checked_rules.py:\d+: .*returned its argument"):
            grad(f)(X)


def test_an_operation_that_uses_its_buffers_again(grad):
    buffer = np.zeros(2)

    def exp(a):
        return np.exp(a, out=buffer), 1.0

    @adjoint(exp, results=2)
    def rule(y, a):
        d[a] = d[y][0] * y[0]

    def f(x):
        return np.sum(exp(x)[0]) + np.sum(exp(2.0 * x)[0])

    np.testing.assert_allclose(grad(f, may_fall_back=True)(X), np.exp(X) + 2.0 * np.exp(2.0 * X))


def test_two_calls_are_not_merged(grad):
    rng = np.random.default_rng(0)
    noisy = with_slope(1.0, lambda a: a + rng.normal(size=2))
    noise = np.random.default_rng(0).normal(size=(2, 2))
    np.testing.assert_allclose(grad(lambda x: np.sum(noisy(x) * noisy(x)))(X), 2.0 * X + noise.sum(axis=0))


@pytest.mark.parametrize("pure", [False, True])
def test_an_operation_runs_once_unless_it_is_declared_pure(pure):
    draws = iter(range(99))
    counted = with_slope(2.0, lambda a: 2.0 * a + 0 * next(draws), pure=pure)
    tangentish.jacobian(lambda x: np.sin(counted(x)))(X)
    tangentish.grad(lambda x: np.sum(tangentish.checkpoint(lambda x: np.sin(counted(x)))(x) ** 2))(X)
    assert (next(draws) == 2) != pure


OPTIONS = {"gain": 2.0}


def current_gain():
    return OPTIONS["gain"]


def amplified(a):
    return a * current_gain()


@adjoint(amplified)
def amplified_rule(y, a):
    d[a] = d[y] * current_gain()


def test_what_a_template_reads_through_a_helper_changes(grad, monkeypatch):
    def f(x):
        y = amplified(x)
        OPTIONS["gain"] += 3.0
        return np.sum(y)

    monkeypatch.setitem(OPTIONS, "gain", 2.0)
    np.testing.assert_allclose(grad(lambda x: np.sum(amplified(x)))(X), [2.0, 2.0])
    with pytest.raises(TangentishError, match="reads OPTIONS, which is changed afterwards"):
        grad(f)(X)
    pullback = tangentish.vjp(lambda x: amplified(x), X)[1]
    OPTIONS["gain"] = 7.0
    with pytest.raises(TangentishError, match="reads OPTIONS, which is changed afterwards"):
        pullback(X)


def test_an_operation_reads_a_differentiated_global(grad, monkeypatch):
    def f(x):
        OPTIONS["gain"] = x[0]
        return np.sum(amplified(X))

    monkeypatch.setitem(OPTIONS, "gain", 2.0)
    with pytest.raises(TangentishError, match="reads OPTIONS, which is differentiated"):
        grad(f)(X)


def test_a_number_that_an_operation_stores_is_not_taken_for_a_constant(grad):
    report = {"residual": 0.0}

    def solve(a):
        report["residual"] = np.sum(a * a)
        return 2.0 * a

    with_slope(2.0, solve)
    np.testing.assert_allclose(grad(lambda x: np.sum(solve(x)))(X), [2.0, 2.0])
    with pytest.raises(TangentishError, match="was not followed"):
        grad(lambda x: np.sum(solve(x)) + report["residual"])(X)


def tripled(a):
    return 3.0 * a


@adjoint(tripled)
def skips_zeros(y, a):
    d[a] = 3.0 * d[y] if np.any(d[y]) else np.zeros_like(a)


def halved(a):
    return 0.5 * a


@tangent(halved)
def masks_zeros(y, a):
    d[y] = np.where(d[a] != 0, 0.5 * d[a], 0.0)


def test_a_template_that_skips_zeros_is_transposed_elsewhere():
    np.testing.assert_allclose(tangentish.jvp(lambda x: tripled(x), (X,), (X,))[1], 3.0 * X)
    np.testing.assert_allclose(tangentish.hvp(lambda x: np.sum(tripled(x) ** 2))(X, X), 18.0 * X)
    np.testing.assert_allclose(tangentish.grad(lambda x: np.sum(halved(x)))(X), [0.5, 0.5])


@pytest.mark.parametrize("elementwise", [False, True])
def test_a_template_that_clips_has_no_other_mode(elementwise):
    def clipped(a):
        return a + 0.0

    @adjoint(clipped, elementwise=elementwise)
    def rule(y, a):
        d[a] = np.clip(d[y], -1.0, 1.0)

    np.testing.assert_allclose(tangentish.grad(lambda x: np.sum(clipped(x) ** 2))(X), [1.0, 1.0])
    with pytest.raises(TangentishError, match=r"test_checked_rules.py:\d+: .*not linear"):
        tangentish.jvp(lambda x: clipped(x), (X,), (X,))
