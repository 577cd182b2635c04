"""NaN or infinite data contributes exactly zero wherever the program leaves it out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from scipy.spatial import distance

import tangentish
from tangentish import hvp, jvp, source, value_and_grad, vjp

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

POINT = np.array([0.5, 2.0])


def rows(first):
    return np.array([[first, first], [1.0, 2.0], [3.0, -1.0]])


def sliced(x, data):
    return np.sum((x[0] * data - x[1])[1:] ** 2)


def skipped(x, data):
    total = 0.0
    for k in range(3):
        term = np.sin(data[k] @ x)
        if k == 0:
            continue
        total += term * term
    return total


def never_read(x, data):
    terms = []
    for row in data:
        terms.append(x[0] * row[0] * x[1])
    return terms[1] * terms[2]


def after_the_last_use(x, data):
    state, total = x, 0.0
    for row in data[::-1]:
        total += state @ state
        state = state * row * x
    return total


LEFT_OUT = {
    "slice": sliced,
    "continue": skipped,
    "list item": never_read,
    "last iteration": after_the_last_use,
    "rows of a product": lambda x, data: np.sum((data @ x)[[1, 2]] ** 2),
    "take_along_axis": lambda x, data: np.sum(np.take_along_axis(np.exp(data @ x), np.array([2, 1]), 0)),
    "einsum": lambda x, data: np.einsum("ii,i", np.stack([data[1], data[:2, 1]]) * x * x, x),
    "softmax": lambda x, data: np.sum(special.softmax(data * x, axis=1)[1:] ** 2),
    "cdist": lambda x, data: np.sum(distance.cdist(x[None], data)[:, 1:]),
}


@pytest.mark.parametrize("missing", [np.nan, np.inf])
@pytest.mark.parametrize("function", LEFT_OUT.values(), ids=LEFT_OUT)
def test_the_gradient_is_that_for_any_other_data(grad, function, missing):
    assert_allclose(grad(function)(POINT, rows(missing)), grad(function)(POINT, rows(7.0)))


def test_the_other_derivatives():
    data = rows(np.nan)
    assert_array_equal(vjp(sliced, POINT, data)[1](1.0)[0], [-5.0, 11.0])
    assert jvp(sliced, (POINT, data), (np.ones(2), None))[1] == 6.0
    assert_array_equal(hvp(sliced)(POINT, data, np.ones(2)), [20.0, -2.0])
    assert_array_equal(tangentish.grad(sliced, jit=True)(POINT, data), [-5.0, 11.0])


def test_one_system_of_a_stack(grad):
    matrices = np.array([np.full((2, 2), np.nan), [[2.0, 0.0], [0.0, 4.0]]])
    assert_array_equal(grad(lambda x: np.linalg.solve(matrices, x)[1].sum())(POINT), [0.5, 0.25])
    assert np.isnan(grad(lambda x: np.linalg.solve(matrices, x).sum())(POINT)).all()


def test_missing_data_that_is_kept_gives_nan(grad):
    assert np.isnan(grad(sliced)(POINT, rows(np.nan)[::-1])).all()


def test_the_guards_run_only_after_a_nan():
    gradient = value_and_grad(sliced)
    gradient(POINT, rows(7.0))
    assert "drop_discarded" not in source(gradient)
    assert_array_equal(gradient(POINT, rows(np.nan))[1], [-5.0, 11.0])
    assert "drop_discarded" in source(gradient)


def test_an_effect_happens_once(grad):
    def counted(x, calls):
        calls += 1
        return sliced(x, rows(np.nan))

    calls = np.zeros(())
    assert_array_equal(grad(counted)(POINT, calls), [-5.0, 11.0])
    assert calls == 1


def test_an_inner_gradient_that_only_decides_a_branch(grad):
    def outer(x, data):
        return x[0] if tangentish.grad(sliced)(x, data)[1] > 0.0 else x[1]

    assert_array_equal(grad(outer)(POINT, rows(np.nan)), [1.0, 0.0])


def test_a_taped_function_slices_the_result_of_a_compiled_helper():
    def scaled(x, data):
        for _ in range(2):
            data = data * x
        return data

    def outer(x, data):
        try:
            return scaled(x, data)[1:].sum()
        finally:
            pass

    assert_array_equal(tangentish.grad(outer)(POINT, rows(np.nan)), [4.0, 4.0])
