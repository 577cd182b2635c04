"""Check a function of one array against finite differences, in both modes and to second order."""

import re

import numpy as np
import pytest
from checker import slope
from forms import FORMS, FORWARD_FORMS

import tangentish
from tangentish.runtime.structures import leaves


def check_two_orders(function, x, tolerance=1e-6, step=1e-4):
    """It runs on the tape, which SciPy's objects need anyway, and which compiles nothing."""
    rng = np.random.default_rng(0)
    along, across = rng.normal(size=(2, *np.shape(x)))

    def total(at):
        flat = np.concatenate([np.ravel(part) for part in leaves(function(at))])
        return flat @ np.cos(np.arange(flat.size))

    def gradient(at):
        return tangentish.vjp(total, at)[1](1.0)[0]

    def close(want):
        return pytest.approx(want, rel=tolerance, abs=tolerance)

    value, pullback = FORMS["taped"](total, x)
    assert value == pytest.approx(total(x), rel=1e-9, abs=1e-12)
    first = slope(total, (x,), (along,), step)
    assert np.vdot(pullback(1.0)[0], along) == close(first)
    assert FORWARD_FORMS["taped"](total, (x,), (along,))[1] == close(first)
    second = slope(lambda at: np.vdot(FORMS["taped"](total, at)[1](1.0)[0], across), (x,), (along,), step)
    assert np.vdot(FORWARD_FORMS["taped"](gradient, (x,), (along,))[1], across) == close(second)


def check_refusal(function, x, cause):
    """The gradient is refused for this cause, at a line of the function's own file."""
    with pytest.raises(tangentish.TangentishError, match=rf"(?s){re.escape(function.__code__.co_filename)}:\d+.*{cause}"):
        tangentish.grad(function)(x)
