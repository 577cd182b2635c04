"""Derivatives of derivatives, in every mix."""

import itertools
import math
import operator

import numpy as np
import pytest

import tangentish
from tangentish import TangentishError, explain, grad, hessian, hvp, jacobian, jvp, stop_gradient, value_and_grad, vjp


def on_tape(derivative, *args):
    return derivative.call_within(operator.call, args, {})


def static(derivative, *args):
    assert explain(derivative, *args) == []
    return derivative(*args)


each_form = pytest.mark.parametrize("run", [static, on_tape])


def forward(f):
    return lambda x: jvp(f, (x,), (1.0,))[1]


def series(x):
    """The sum of x**k up to k = 5, through a loop and writes."""
    powers = np.ones(6)
    for k in range(1, 6):
        powers[k] = powers[k - 1] * x
    return np.sum(powers)


def derivative_of_series(order, x):
    return sum(math.perm(k, order) * x ** (k - order) for k in range(order, 6))


@pytest.mark.parametrize(
    "modes", [*itertools.product([grad, forward], repeat=2), (forward, grad, grad), (grad, grad, grad, grad)]
)
def test_any_mix_through_loops_and_writes(modes):
    f = series
    for mode in modes:
        f = mode(f)
    assert f(0.7) == pytest.approx(derivative_of_series(len(modes), 0.7))


@each_form
def test_fourth_order(run):
    fourth = grad(forward(grad(grad(lambda x: np.exp(2.0 * x) + math.sin(x)))))
    assert run(fourth, 0.3) == pytest.approx(16 * np.exp(0.6) + np.sin(0.3))


@each_form
@pytest.mark.parametrize("inner", [grad, forward])
def test_the_levels_are_kept_apart(run, inner):
    assert run(grad(lambda x: x * inner(lambda y: x + y)(1.0)), 3.0) == 1.0
    assert run(grad(lambda x: x * inner(lambda y: x * y)(x)), 3.0) == 6.0


@each_form
def test_training_through_gradient_steps(run):
    def final_loss(rate, w):
        def loss(w, scale):
            return scale * np.sum(w["a"] ** 2), "aux"

        for _ in range(3):
            (_, _), step = value_and_grad(loss, has_aux=True)(w, scale=0.5)
            w = {"a": w["a"] - rate * step["a"]}
        return np.sum(w["a"])

    assert run(grad(final_loss), 0.1, {"a": np.ones(2)}) == pytest.approx(-2 * 3 * 0.9**2)


@each_form
def test_a_pullback_inside_a_differentiated_function(run):
    def twice(x):
        _, pullback = vjp(np.sin, x)
        return np.sum(pullback(x)[0]) + np.sum(pullback(1.0)[0])

    x = np.array([0.2, 0.5])
    np.testing.assert_allclose(run(grad(twice), x), np.cos(x) - x * np.sin(x) - np.sin(x))


def test_a_mixed_second_derivative():
    assert grad(grad(lambda x, y, z=5.0: x * y**2 * z**3, 1), 0)(2.0, 3.0) == 750.0


def test_an_inner_derivative_sees_the_closure_of_each_call():
    def scaled(k):
        return lambda x: k * x**3

    assert [grad(grad(scaled(k)))(1.0) for k in (1.0, 2.0)] == [6.0, 12.0]


def test_an_inner_derivative_may_assign_to_the_outer_functions_variable():
    def outer(x):
        seen = 0.0

        def inner(y):
            nonlocal seen
            seen = 3.0 * x
            return y * y

        return grad(inner)(x) + seen

    assert grad(outer)(1.0) == 5.0


def test_an_inner_derivative_refuses_to_write_under_its_argument():
    def clobber(x, scratch):
        scratch[0] = 0.0
        return np.sum(x * x)

    def outer(x):
        y = x * 1.0
        return np.sum(grad(clobber)(y, y))

    with pytest.raises(TangentishError, match="shares with another"):
        grad(outer)(np.ones(2))


@each_form
def test_hvp_takes_the_gradients_structure(run):
    def energy(layers, scale, bias):
        return scale * sum(np.sum(w**3) * b for w, b in layers) + bias["c"] ** 2

    layers = [(np.array([1.0, 2.0]), 0.5), (np.array([3.0]), 2.0)]
    along = [(np.ones(2), 0.0), (None, 1.0)]
    (first, second), bias = run(hvp(energy, (0, 2)), layers, 2.0, {"c": 1.0}, (along, {"c": 4.0}))
    assert (first[0].tolist(), first[1], second[0].tolist(), second[1]) == ([6.0, 12.0], 30.0, [54.0], 0.0)
    assert bias == {"c": 8.0}


def test_hvp_has_the_functions_effects_once(capsys):
    def noisy(x):
        print("here")
        return np.sum(x**3)

    np.testing.assert_allclose(hvp(noisy)(np.ones(2), np.ones(2)), 6.0)
    assert capsys.readouterr().out == "here\n"


def test_second_derivatives_survive_a_discarded_pole():
    def f(x):
        return np.sum(np.where(x > 0, x**1.5, 0.0))

    with np.errstate(all="ignore"):
        assert hvp(f)(np.array([0.0, 4.0]), np.ones(2)).tolist() == [0.0, 0.375]


@each_form
def test_stop_gradient_stops_every_level(run):
    def f(x):
        frozen = stop_gradient({"x": x, "pair": [np.array([x, x])]})
        return x**2 * frozen["x"] + np.sum(frozen["pair"][0])

    assert (f(3.0), run(grad(f), 3.0), run(grad(grad(f)), 3.0), forward(f)(3.0)) == (33.0, 18.0, 6.0, 18.0)


def test_an_error_in_a_second_derivative_names_the_users_line():
    def f(x):
        return tangentish.jvp(np.sin, (x,), (np.ones(5),))[1].sum()

    with pytest.raises(TangentishError, match=rf"test_higher_order.py:{f.__code__.co_firstlineno + 1}: .*shape"):
        grad(f)(np.ones(2))


@each_form
def test_an_inner_derivative_never_returns_its_own_argument(run):
    def f(x):
        y = 2.0 * x
        (_, same), _ = value_and_grad(lambda v: (np.sum(v), v), has_aux=True)(y)
        tail, _ = jvp(lambda v: v[1:], (y,), (x,))
        same[0], tail[0] = 0.0, 0.0
        return np.sum(y**2) + np.sum(same) + np.sum(tail)

    x = np.array([1.0, 2.0, 3.0])
    assert f(x) == 56.0 + 10.0 + 6.0
    assert run(grad(f), x).tolist() == [8.0, 18.0, 28.0]


def circle_and_line(x, slope):
    return np.array([x @ x - 1.0, x[1] - slope * x[0]])


@each_form
def test_newton_steps_with_an_inner_jacobian(run):
    def abscissa(slope):
        x = np.array([1.0, 0.5])
        for _ in range(8):
            x = x - np.linalg.solve(jacobian(circle_and_line)(x, slope), circle_and_line(x, slope))
        return x[0]

    assert run(grad(abscissa), 0.75) == pytest.approx(-0.75 / 1.25**3)


@each_form
def test_an_inner_hessian_of_a_local_function_with_a_loop(run):
    def log_determinant(k):
        def energy(w):
            total = 0.0
            for i in range(len(w)):
                total += k * w[i] ** 3
            return total

        return np.linalg.slogdet(hessian(energy)(np.array([1.0, 2.0, k])))[1]

    assert run(grad(log_determinant), 0.5) == pytest.approx(4 / 0.5)


def test_an_inner_jacobian_of_containers_runs_on_the_tape():
    derivative = grad(lambda k: jacobian(lambda sides: sides[0] * sides[1] ** 2)((2.0, k))[1])
    assert derivative(3.0) == 4.0 and "one real array" in explain(derivative)[0]


def test_hvp_does_not_fill_in_the_gradient():
    def neighbours(x):
        return np.sum(x[1:] * x[:-1] ** 2)

    product = hvp(neighbours)
    assert product(np.array([1.0, 2.0]), np.array([1.0, 0.0])).tolist() == [4.0, 2.0]
    assert "dx_dot[1:] +=" in tangentish.source(product) and "dx[1:] +=" not in tangentish.source(product)


def test_hvp_raises_the_functions_index_error():
    def store(x):
        y = x.copy()
        y[5] = x[0]
        return np.sum(y)

    with pytest.raises(IndexError):
        hvp(store)(np.ones(2), np.ones(2))


def test_a_named_result_keeps_its_field_names():
    def spectrum(a):
        return np.linalg.eigh(a)

    a = np.diag([1.0, 2.0])
    value, tangent = tangentish.jvp(spectrum, (a,), (a,))
    _, aux = tangentish.grad(lambda a: (np.sum(a), spectrum(a)), has_aux=True)(a)
    assert value.eigenvalues.tolist() == tangent.eigenvalues.tolist() == aux.eigenvalues.tolist() == [1.0, 2.0]
    largest = tangentish.grad(lambda a: tangentish.vjp(spectrum, a)[0].eigenvalues[1])
    assert largest(a).tolist() == [[0.0, 0.0], [0.0, 1.0]] and tangentish.explain(largest) == []
