"""Check a function of one array against finite differences, in both modes and to second order."""

import re

import numpy as np
import pytest
from checker import slope
from forms import FORWARD_FORMS

import tangentish
from tangentish.runtime.structures import leaves


def check_two_orders(function, x, tolerance=1e-5, step=1e-4):
    """One run on the tape, of forward mode over reverse, gives the slope in each mode and the curvature."""
    along, across = np.random.default_rng(0).normal(size=(2, *np.shape(x)))
    weights = np.cos(np.arange(sum(map(np.size, leaves(function(x))))))

    def total(at):
        return np.concatenate([np.ravel(part) for part in leaves(function(at))]) @ weights

    def close(want):
        return pytest.approx(want, rel=tolerance, abs=tolerance)

    def differences(at):
        return slope(total, (at,), (along,), step)

    both = FORWARD_FORMS["taped"](lambda at: tangentish.value_and_grad(total)(at), (x,), (along,))
    (value, gradient), (tangent, curvature) = both
    assert value == pytest.approx(total(x), rel=1e-9, abs=1e-12)
    assert [np.vdot(gradient, along), tangent] == close([differences(x)] * 2)
    assert np.vdot(curvature, across) == close(slope(differences, (x,), (across,), step))


def check_refusal(function, x, cause):
    """The gradient is refused for this cause, at a line of the function's own file."""
    place = re.escape(function.__code__.co_filename)
    with pytest.raises(tangentish.TangentishError, match=rf"(?s){place}:\d+.*{cause}"):
        tangentish.grad(function)(x)
