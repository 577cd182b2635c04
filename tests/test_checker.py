"""The checker that every rule passes can also fail."""

import numpy as np
import pytest
from checker import assert_same, check_pullback
from forms import FORMS

from tangentish import adjoint, d, vjp

X = np.array([[0.5, -1.0], [2.0, 1.5]])


def right(y, x):
    d[x] = 2.0 * x * d[y].T


def wrong_sign(y, x):
    d[x] = -2.0 * x * d[y].T


def slightly_off(y, x):
    d[x] = 2.001 * x * d[y].T


def not_transposed(y, x):
    d[x] = 2.0 * x * d[y]  # an all-ones cotangent would let this through


def ignores_the_cotangent(y, x):
    d[x] = 2.0 * x


def silently_zero(y, x):
    d[x] = None


def not_a_number(y, x):
    d[x] = np.nan * d[y]


def operation_with(template):
    def transposed_square(x):
        return (x * x).T

    adjoint(transposed_square)(template)
    return lambda x: transposed_square(x)


each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@each_form
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_right_rule_passes(form, dtype):
    check_pullback(form, operation_with(right), (X.astype(dtype),))


@each_form
@pytest.mark.parametrize(
    "template", [wrong_sign, slightly_off, not_transposed, ignores_the_cotangent, silently_zero, not_a_number]
)
def test_a_wrong_rule_is_caught(form, template):
    with pytest.raises(AssertionError, match="differences give"):
        check_pullback(form, operation_with(template), (X,))


@each_form
def test_a_wrong_rule_is_caught_in_single_precision(form):
    with pytest.raises(AssertionError, match="differences give"):
        check_pullback(form, operation_with(not_transposed), (X.astype(np.float32),))


@each_form
def test_a_missing_conjugate_is_caught(form):
    with pytest.raises(AssertionError, match="differences give"):
        check_pullback(form, operation_with(right), (X + 1.0j,))


def wrong_value(function, x):
    value, pullback = vjp(function, x)
    return value + 1e-6, pullback


def wrong_dtype(function, x):
    value, pullback = vjp(function, x)
    return value, lambda cotangent: (pullback(cotangent)[0].astype(np.complex128),)


def wrong_shape(function, x):
    value, pullback = vjp(function, x)
    return value, lambda cotangent: (pullback(cotangent)[0].ravel(),)


def changes_its_argument(function, x):
    result = vjp(function, x)
    x += 1e-12
    return result


@pytest.mark.parametrize("faulty", [wrong_value, wrong_dtype, wrong_shape, changes_its_argument])
def test_a_fault_beside_the_slope_is_caught(faulty):
    check_pullback(vjp, np.sin, (X.copy(),))
    with pytest.raises(AssertionError):
        check_pullback(faulty, np.sin, (X.copy(),))


@pytest.mark.parametrize(
    "other", [X + 1e-6, X.astype(np.float32), X[None], None], ids=["value", "dtype", "shape", "None"]
)
def test_results_that_differ_are_not_the_same(other):
    with pytest.raises(AssertionError):
        assert_same((other,), (X,), 1e-9)
