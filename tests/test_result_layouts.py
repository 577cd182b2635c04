"""Faster spellings change the layout of a result, so they are used only where the program cannot tell."""

import numpy as np
import pytest

from tangentish import grad, jacobian, source, value_and_grad

PICKED = np.array([2, 0, -1, 2])


def test_columns_are_taken():
    def f(x):
        return np.sum(x[:, PICKED] ** 2)

    x, derivative = np.arange(8.0).reshape(2, 4), grad(f)
    assert np.array_equal(derivative(x), 2.0 * x * [1, 0, 2, 1])
    assert ".take(PICKED, axis=1)" in source(derivative)


def test_a_batch_of_rows_is_taken():
    def f(x):
        return x[PICKED] ** 2

    derivative = jacobian(f, mode="forward")
    assert np.array_equal(derivative(np.arange(4.0)), np.diag(2.0 * np.arange(4))[PICKED])
    assert ".take(PICKED, axis=1)" in source(derivative)


def written_after_rows(x):
    doubled = 2.0 * x[PICKED]
    doubled.reshape(-1)[0] = 0.0
    return np.sum(doubled)


def written_after_columns(x):
    doubled = 2.0 * x[:, PICKED]
    doubled.reshape(-1)[0] = 0.0
    return np.sum(doubled)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("f", [written_after_rows, written_after_columns])
def test_a_write_through_what_may_be_a_copy_of_a_later_result(f, order):
    x = np.ones((3, 3, 2), order=order)
    value, gradient = value_and_grad(f)(x)
    assert value == f(x) == gradient.sum()


def written_after_a_sum_of_two_orders(x):
    wave = np.sin(x)
    total = wave + np.ones(x.shape)
    doubled = 2.0 * total
    doubled.reshape(-1)[0] = 0.0
    return np.sum(doubled)


def test_a_reused_buffer_does_not_change_the_layout_of_a_later_result():
    f, x = written_after_a_sum_of_two_orders, np.zeros((3, 2), order="F")
    value, gradient = value_and_grad(f)(x)
    assert value == f(x) == gradient.sum() == 10.0
