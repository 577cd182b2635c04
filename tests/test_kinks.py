"""What every derivative promises at kinks and for discarded entries, in both forms."""

import gc
import math
import warnings
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # several functions here pass through a pole


def assert_exactly(got, want):
    assert_array_equal(got, np.array(want, float), strict=True)


# Kinks

KINKS = {
    "abs": (lambda x: np.abs(x).sum(), [-1, 0, 1], [-1, 0, 1]),
    "builtin abs": (lambda x: abs(x[0]) + math.fabs(x[1]), [0, 0], [0, 0]),
    "maximum": (lambda x: np.maximum(x[0], x[1]), [1, 1], [0.5, 0.5]),
    "minimum": (lambda x: np.minimum(x, 1.0).sum(), [0, 1, 2], [1, 0.5, 0]),
    "max": (lambda x: x.max(), [2, 1, 2], [0.5, 0, 0.5]),
    "min": (lambda x: np.min(x), [1, 1, 1, 1], [0.25] * 4),
    "max along an axis": (lambda x: x.max(axis=1).sum(), [[1, 1], [1, 2]], [[0.5, 0.5], [0, 1]]),
    "clip": (lambda x: np.clip(x, 0.0, 2.0).sum(), [-1, 0, 1, 2, 3], [0, 0.5, 1, 0.5, 0]),
    "builtin max": (lambda x: max(x[0], x[1]), [1, 1], [1, 0]),
    "builtin min": (lambda x: min(x), [2, 1, 1], [0, 1, 0]),
    "sort": (lambda x: np.sort(x, kind="stable")[0], [2, 1, 1], [0, 1, 0]),
    "norm": (lambda x: np.linalg.norm(x), [0, 0], [0, 0]),
    "hypot": (lambda x: np.hypot(x[0], x[1]) + math.hypot(x[0], x[1]), [0, 0], [0, 0]),
    "std": (lambda x: x.std(), [3, 3], [0, 0]),
    "x**0": (lambda x: np.sum(x**0 + x**0.0), [0, 2], [0, 0]),
    "x**k": (lambda x: np.sum(x ** np.arange(3)), [0, 0, 0], [0, 1, 0]),
    "0**y": (lambda y: np.sum(0.0**y), [0.5, 2], [0, 0]),
    "comparison": (lambda x: np.sum(1.0 * (x > 0.0) + (x == 1.0)), [0, 1], [0, 0]),
    "rounding": (lambda x: np.sum(np.floor(x) + np.ceil(x) + x.round() + np.sign(x)), [0, 0.5], [0, 0]),
    "builtin rounding": (lambda x: x[0] + int(x[0]) + round(x[1]) + x[1] // 1.0, [1, 0.5], [1, 0]),
}


@pytest.mark.parametrize(("f", "x", "want"), KINKS.values(), ids=KINKS)
def test_slope_at_a_kink(grad, f, x, want):
    assert_exactly(grad(f)(np.array(x, float)), want)


def test_sorted_follows_the_element_that_it_picked(grad):
    assert grad(lambda values: sorted(values)[0], may_fall_back=True)([2.0, 1.0, 1.0]) == [0.0, 1.0, 0.0]


def test_powers_of_a_python_zero(grad):
    assert grad(lambda x, n: x**n)(0.0, 0) == 0.0
    assert grad(lambda y: 0.0**y)(2.0) == 0.0


# A discarded entry contributes exactly zero.


def overwrite_one(x):
    inverse = 1.0 / x
    inverse[0] = 0.0
    return inverse.sum()


def overwrite_by_mask(x):
    inverse = 1.0 / x
    inverse[x == 0.0] = 0.0
    return inverse.sum()


def overwrite_diagonal(x):
    potential = 1.0 / np.abs(x[:, None] - x)
    np.fill_diagonal(potential, 0.0)
    return potential.sum()


def discard_in_a_loop(x):
    total = 0.0
    for k in range(2):
        total += np.where(x > 0.0, np.sqrt(x), 0.0).sum() * k
    return total


DISCARDS = {
    "where": (lambda x: np.where(x > 0.0, np.sqrt(x), 0.0).sum(), [-1, 0, 4], [0, 0, 0.25]),
    "where, far from the pole": (lambda x: np.where(x > 0.0, 2.0 * np.log(x) * x**0 + 1.0, x).sum(), [0, 2], [1, 1]),
    "where, overflow": (lambda x: np.where(x < 1.0, np.exp(x), x).sum(), [0, 1000], [1, 1]),
    "where, missing data": (
        lambda x: np.where([True, False], (x - np.array([1.0, np.nan])) ** 2, 0.0).sum(),
        [3, 3],
        [4, 0],
    ),
    "a reduction's where": (lambda x: np.mean(x * np.array([2.0, np.nan]), where=[True, False]), [3, 3], [2, 0]),
    "select": (lambda x: np.select([x > 0.0, x < 0.0], [np.log(x), np.sqrt(-x)]).sum(), [-4, 0, 2], [-0.25, 0, 0.5]),
    "mask": (lambda x: np.log(x)[x > 0.0].sum(), [0, 2], [0, 0.5]),
    "mask after a product": (
        lambda x: (np.array([[1.0, 2.0], [np.nan, np.inf]]) @ x)[np.array([True, False])].sum(),
        [1, 1],
        [1, 2],
    ),
    "overwritten entry": (overwrite_one, [0, 2], [0, -0.25]),
    "overwritten by mask": (overwrite_by_mask, [2, 0], [-0.25, 0]),
    "fill_diagonal": (overwrite_diagonal, [0, 2], [0.5, -0.5]),
    "in a loop": (discard_in_a_loop, [-1, 4], [0, 0.25]),
}


@pytest.mark.parametrize(("f", "x", "want"), DISCARDS.values(), ids=DISCARDS)
def test_a_discarded_entry_contributes_zero(grad, f, x, want):
    assert_exactly(grad(f)(np.array(x, float)), want)


def test_a_true_pole_stays_infinite(grad):
    assert_exactly(grad(lambda x: np.sqrt(x).sum())(np.array([0.0, 4.0])), [np.inf, 0.25])
    assert_exactly(grad(lambda x: np.where(x >= 0.0, np.sqrt(x), 0.0).sum())(np.array([0.0, -1.0])), [np.inf, 0.0])


def test_the_reverse_sweep_neither_warns_nor_raises(grad):
    with warnings.catch_warnings(action="error"), np.errstate(divide="raise", invalid="raise"):
        assert_exactly(grad(lambda x: np.sqrt(x).sum())(np.zeros(1)), [np.inf])
        assert grad(lambda x: math.sqrt(x))(0.0) == grad(lambda x: x**0.5)(0.0) == math.inf


def test_compiled_code_does_not_keep_a_closures_data(grad):
    def slope(data):
        return grad(lambda x: np.sum(x * data))(1.0)

    data = np.ones(3)
    watcher = weakref.ref(data)
    assert slope(data) == 3.0
    del data
    gc.collect()
    assert watcher() is None
