"""Exact slopes of elementwise functions, ufunc methods and random draws at kinks, ties and extremes."""

import copy
import io
import logging
import math
import pickle
import pprint
import warnings

import numpy as np
import pytest
from forms import FORMS
from slopes import in_both_modes

from tangentish import TangentishError

inf, nan = np.inf, np.nan
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
each_form = pytest.mark.parametrize("form", FORMS)


def gradient(form, function, x):
    value, pullback = FORMS[form](function, x)
    return pullback(np.ones_like(value)[()])[0]


def scattered(x):
    top = x[:2].copy()
    np.maximum.at(top, [0, 0, 1], x[2:])
    return top


def scattered_into_single(x):
    top = np.zeros(1, np.float32)
    np.maximum.at(top, [0, 0], x)
    return top


def scattered_product(x):
    product = np.ones(1)
    np.multiply.at(product, [0, 0, 0], x)
    return product


SLOPES = [
    (lambda x: np.clip(x, 0, 1), [-1, 0, 0.5, 1, 2], [0, 0.5, 1, 0.5, 0]),
    (lambda x: np.clip(np.log(x), -1, 1), [0, 1], [0, 1]),
    (lambda x: np.fmax(x, [1, nan, 1, 1]), [1, 0, nan, 2], [0.5, 1, 0, 1]),
    (lambda x: np.fmin([1, nan, 1], x), [1, 0, nan], [0.5, 1, 0]),
    (lambda x: np.hypot(x[0], x[1]), [0, 0], [0, 0]),
    (lambda x: np.hypot(x[0], x[1]), [3e200, 4e200], [0.6, 0.8]),
    (lambda x: math.hypot(*x) + math.dist(x, (0, 0)), [0, 0], [0, 0]),
    (lambda x: np.arctan2(x[0], x[1]), [1e-200, 1e-200], [5e199, -5e199]),
    (lambda x: np.arcsinh(x) + np.arccosh(x), [1e200], [2e-200]),
    (lambda x: np.arcsin(x), [1], [inf]),
    (lambda x: np.expm1(x), [-50], [math.exp(-50)]),
    (lambda x: np.logaddexp(0, x), [-inf, -1000, -50, 0, 1000, inf], [0, 0, math.exp(-50), 0.5, 1, 1]),
    (lambda x: np.logaddexp(x[0], x[1]), [-inf, -inf], [0.5, 0.5]),
    (lambda x: np.logaddexp.reduce(x), [1e20, 1e20, -inf], [0.5, 0.5, 0]),
    (lambda x: np.fabs(x) + np.copysign(x, -1) / 2, [-1, 0, 1], [-0.5, 0, 0.5]),
    (lambda x: np.fmod(x[0], x[1]), [1, 0.1], [1, -9]),
    (lambda x: np.sinc(x), [0, 1e-9, 1], [0, -1e-9 * np.pi**2 / 3, -1]),
    (lambda x: np.i0(x), [0, 1, -100], [0, 0.5651591039924851, -1.0683693903381627e42]),
    (lambda x: math.lgamma(x[0]), [1], [-np.euler_gamma]),
    (lambda x: math.pow(x[0], 0) + math.pow(0, x[1]), [0, 2], [0, 0]),
    (lambda x: np.nan_to_num(np.log(x)), [-1, 0, 2], [0, 0, 0.5]),
    (lambda x: np.select([x > 0], [np.sqrt(x)], 0.0), [-1, 0, 4], [0, 0, 0.25]),
    (lambda x: np.maximum.accumulate(x), [1, 1, 0, 1, 2], [1 + 1 + 1 / 3, 1 + 1 / 3, 0, 1 / 3, 1]),
    (lambda x: np.fmin.accumulate(x), [nan, 2, nan, 1], [0, 2, 0, 1]),
    (lambda x: np.maximum.reduceat(x, [0, 3]), [1, 1, 1, 0], [1 / 3, 1 / 3, 1 / 3, 1]),
    (scattered, [1, 5, 1, 1, 2], [1 / 3, 1, 1 / 3, 1 / 3, 0]),
    (scattered_into_single, [0.1, 0.3], [0, 1]),
    (scattered_product, [2, 0, 3], [0, 6, 0]),
    (lambda x: np.full_like([1, 2], x[0]) * x[0], [2.5], [4]),
]


@in_both_modes
@pytest.mark.parametrize(("function", "x", "slope"), SLOPES)
def test_slope(slopes_of, function, x, slope):
    np.testing.assert_allclose(slopes_of(function, np.array(x, float)), slope, rtol=1e-12)


@each_form
@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.random.default_rng(0).gamma(x),
        lambda x: np.random.default_rng(0).dirichlet(x),
        lambda x: np.random.beta(x, 1.0),
        lambda x: np.random.standard_t(x, size=2),
        lambda x: np.frombuffer(x.tobytes()),
        lambda x: pickle.loads(pickle.dumps(x)),
        lambda x: next(copy.deepcopy(iter([x]))),
    ],
)
def test_refusal(form, function):
    with pytest.raises(TangentishError, match="test_elementwise_edges.py"):
        gradient(form, function, np.array([1.0, 2.0]))


@each_form
def test_observers_run_once(form, caplog):
    stream, logger = io.StringIO(), logging.getLogger("observed")

    def observed(x):
        logger.warning("x is %s", x)
        warnings.warn(f"x is {np.array2string(x)}", stacklevel=1)
        pprint.pprint(x, stream)
        np.testing.assert_allclose(x, 2.0)
        return x * x

    with pytest.warns(UserWarning) as warned:
        assert gradient(form, observed, np.array([2.0])) == 4.0
    assert (caplog.messages, len(warned), stream.getvalue()) == (["x is [2.]"], 1, "array([2.])\n")
