"""What a library's function without a rule returns has no known dtype or rank, nor has what is computed from it."""

import json

import numpy as np
import pytest
from checker import assert_same

from tangentish import adjoint, d, explain, grad, hvp, insert_grad_of, jvp

X, V = np.array([0.4, -0.7, 1.1, 0.2]), np.array([1.0, -2.0, 0.5, 0.25])


def unpacked(x):
    first, *rest = x
    return first * rest[0] * rest[1]


def written_through_a_view(x):
    result = np.empty((2, 2), x.dtype)
    np.asarray(result, dtype=x.dtype).swapaxes(0, 1)[...] = x.reshape(2, 2) ** 3
    return np.sum(np.sin(result)) + np.sum(np.gradient(result, axis=1))


def rectified(x):
    return np.maximum(x, 0.0) ** 2


@adjoint(rectified)
def rectified_rule(y, x):
    d[x] = 2.0 * d[y] * np.maximum(x, 0.0) if np.any(x > 0.0) else None


@pytest.mark.parametrize(
    "function",
    [
        unpacked,
        written_through_a_view,
        lambda x: np.copysign(x[0], x[1]) ** 3,
        lambda x: np.abs(x).max() ** 3,
        lambda x: np.sum(np.sin(np.pad(x, 1, constant_values=x[0]))),
        lambda x: np.sum(rectified(x) * x + rectified(-np.abs(x)) * x),
    ],
)
def test_they_have_the_derivatives_of_known_ones(function):
    def forgetful(x):
        return function(x * json.loads("1.0"))

    slope, curvature = grad(function)(X), hvp(function)(X, V)
    assert explain(grad(forgetful), X) == []
    assert_same(grad(forgetful)(X), slope, 1e-12)
    assert_same(jvp(forgetful, (X,), (V,))[1], slope @ V, 1e-12)
    assert_same(hvp(forgetful)(X, V), curvature, 1e-12)
    assert_same(grad(lambda x: grad(forgetful)(x) @ V)(X), curvature, 1e-12)


def test_a_gradient_inserted_in_a_loop_is_replaced_once_a_iteration():
    def f(x):
        y = x * json.loads("1.0")
        for _ in range(3):
            with insert_grad_of(y) as dy:
                dy = 2.0 * dy
        return y @ V

    assert_same(grad(f)(X), 8.0 * V, 1e-12)
