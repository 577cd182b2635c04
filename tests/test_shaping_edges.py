"""Shaping, joining, padding and FFTs: discarded entries, layouts, side effects and refusals."""

import numpy as np
import pytest
from forms import FORMS
from numpy.lib.stride_tricks import as_strided, sliding_window_view
from slopes import in_both_modes

from tangentish import TangentishError, explain, grad

each_form = pytest.mark.parametrize("vjp", FORMS.values(), ids=FORMS)


def gradient(vjp, function, x):
    with np.errstate(all="ignore"):
        value, pullback = vjp(function, x)
        return pullback(np.ones_like(value))[0]


def inverse_off_diagonal(a):
    inverse = 1.0 / a
    np.fill_diagonal(inverse, 0.0)
    return inverse


@in_both_modes
@pytest.mark.parametrize(
    "function, x, expected",
    [
        (lambda a: np.diag(np.sqrt(a)), [[4, -1], [0, 1]], [[0.25, 0], [0, 0.5]]),
        (lambda a: np.trace(np.log(a)), [[4, 0], [0, 1]], [[0.25, 0], [0, 1]]),
        (lambda a: np.tril(np.log(a)), [[4, 0], [2, 1]], [[0.25, 0], [0.5, 1]]),
        (lambda a: np.triu(1.0 / a, 1), [[0, 2], [0, 0]], [[0, -0.25], [0, 0]]),
        (lambda a: np.delete(np.log(a), 0), [0, 2], [0, 0.5]),
        (inverse_off_diagonal, [[0, 2], [1, 0]], [[0, -0.25], [-1, 0]]),
    ],
)
def test_a_discarded_entry_contributes_nothing(slopes_of, function, x, expected):
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(slopes_of(function, np.array(x, float)), expected)


@in_both_modes
def test_padding_with_the_maximum_splits_ties(slopes_of):
    got = slopes_of(lambda a: np.pad(a, (1, 0), "maximum"), np.array([2.0, 1.0, 2.0]))
    np.testing.assert_array_equal(got, [1.5, 1.0, 1.5])


@each_form
def test_a_padding_value_of_zero_has_a_slope(vjp):
    assert gradient(vjp, lambda v: np.pad(np.ones((2, 2)), 1, constant_values=v), 0.0) == 12.0


@pytest.mark.parametrize(
    "function",
    [
        lambda a: np.pad(a.T, 1).ravel("K"),
        lambda a: np.pad(a.T, 1, constant_values=-np.inf).ravel("K"),
        lambda a: np.pad(a.T, 1, "edge").ravel("K"),
        lambda a: np.r_[a.T, a.T].ravel("K"),
        lambda a: np.block([[a.T], [a.T]]).ravel("K"),
        lambda a: np.apply_along_axis(lambda v: 2 * v, 0, a).ravel("K"),
        lambda a: sliding_window_view(a, 2, 1).ravel("K"),
    ],
)
@each_form
def test_compositions_keep_the_layout(vjp, function):
    x = np.arange(12.0).reshape(3, 4)
    np.testing.assert_array_equal(vjp(function, x)[0], function(x))


@each_form
def test_vectorize_takes_its_dtype_from_the_first_result(vjp):
    relu = np.vectorize(lambda x: x if x > 0 else 0)
    np.testing.assert_array_equal(gradient(vjp, lambda a: 1.0 * relu(a), np.array([1.5, -1.0])), [1, 0])
    np.testing.assert_array_equal(gradient(vjp, lambda a: 1.0 * relu(a), np.array([-1.0, 1.5])), [0, 0])


@pytest.mark.parametrize("options", [{}, {"cache": True}, {"otypes": "d"}, {"signature": "()->()"}])
@each_form
def test_vectorize_calls_as_often_as_numpy(vjp, options):
    calls = []

    def square(x):
        calls.append(None)
        return x * x

    squares = np.vectorize(square, **options)
    squares(np.ones(3))
    plain = len(calls)
    gradient(vjp, lambda a: squares(a), np.ones(3))
    assert len(calls) == 2 * plain


@pytest.mark.parametrize(
    "function",
    [
        lambda a: a[:, ::3].T.reshape(-1, order="A"),
        lambda a: 1.0 * a.view(np.int64),
        lambda a: a.view(np.float32),
        lambda a: a.view(np.matrix),
        lambda a: as_strided(a[0], (2, 4), (8, 8)),
        lambda a: as_strided(a[:, ::2], (2, 2), (8, 8)),
        lambda a: as_strided(a, (2,), (4,)),
        lambda a: sliding_window_view(a, 2, 0, writeable=True),
        lambda a: np.pad(a, 1, lambda line, widths, axis, options: None),
        lambda a: np.pad(np.arange(3), 2, "linear_ramp", end_values=a[0, 0]),
        lambda a: np.r_["r", a[0], a[1]],
        lambda a: np.block([[[[a]]]]),
        lambda a: np.fft.rfftn(a, axes=(0, 0)),
        lambda a: np.fft.fftn(a, (2, 5), (0, 0)),
    ],
)
@each_form
def test_refusals(vjp, function):
    with pytest.raises(TangentishError, match="test_shaping_edges.py"):
        gradient(vjp, function, np.ones((3, 4)))


@pytest.mark.parametrize(
    "function",
    [lambda a: np.split(a, 2), lambda a: np.pad(a, -1), lambda a: np.vsplit(a, 1), lambda a: a.ravel("X")],
)
@each_form
def test_bad_arguments_raise_as_in_numpy(vjp, function):
    with pytest.raises(ValueError):
        vjp(function, np.ones(3))


@pytest.mark.parametrize(
    "function",
    [
        lambda a: np.fft.irfft2(np.fft.rfft2(a), a.shape),
        lambda a: np.gradient(a, axis=len(a) - 1),
        lambda a: np.einsum("i,ij", a.sum(len(a) - 1), a),
        lambda a: np.gradient(a * np.mgrid[:2, :2][0] * np.indices(a.shape)[1])[0],
    ],
)
def test_options_that_are_known_only_at_run_time_need_no_tape(function):
    assert explain(grad(lambda a: np.sum(function(a))), np.eye(2)) == []
