"""Whole programs and short tricky functions, in every form.

Second derivatives take long to compile, so only some programs have theirs checked. TANGENTISH_HVP_EVERY=1 checks all.
"""

import copy
import operator
import os

import numpy as np
import pytest
from checker import assert_same, check_pullback, check_tangent, inner, random_like, slope
from forms import FORMS, FORWARD_FORMS
from programs import CASES, control_flow, data_model, language, life_and_earth, mutation, physical_sciences, shrunk  # noqa: F401

import tangentish
from tangentish.runtime.structures import is_inexact, leaves

pytestmark = pytest.mark.filterwarnings("ignore:(invalid value|divide by zero) encountered")  # in entries thrown away


def float_positions(args):
    return tuple(k for k, each in enumerate(args) if any(map(is_inexact, leaves(each))))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", CASES)
def test_pullback_matches_finite_differences(name, form):
    check_pullback(FORMS[form], CASES[name].function, copy.deepcopy(CASES[name].args))


@pytest.mark.parametrize("name", CASES)
def test_gradient_matches_the_taped_form(name):
    """In all the arguments, then in each with the others constant."""
    function, args = CASES[name].function, CASES[name].args
    value, pullback = FORMS["taped"](function, *copy.deepcopy(args))
    want, positions = pullback(np.ones_like(value)[()]), float_positions(args)
    for argnums in dict.fromkeys([positions, *((k,) for k in positions)]):
        got = tangentish.grad(function, argnums)(*copy.deepcopy(args))
        assert_same(got, tuple(want[k] for k in argnums), 1e-9)


@pytest.mark.parametrize("name", [name for name, each in CASES.items() if each.is_ordinary])
def test_ordinary_code_is_static(name):
    function, args = CASES[name].function, CASES[name].args
    assert tangentish.explain(tangentish.grad(function, float_positions(args)), *args) == []


@pytest.mark.parametrize("name", CASES)
def test_called_from_a_taped_function(name):
    """A closed helper then runs in the static form, as one entry on the tape."""
    function, args = CASES[name].function, CASES[name].args

    def guarded(*args):
        try:
            return function(*args)
        finally:
            pass

    check_pullback(FORMS["default"], guarded, copy.deepcopy(args))


@pytest.mark.parametrize("name", CASES)
def test_tangent_matches_the_gradient(name):
    function, args = CASES[name].function, CASES[name].args
    gradient = check_pullback(FORMS["taped"], function, copy.deepcopy(args))
    for form in ("taped", "default"):
        check_tangent(FORWARD_FORMS[form], function, copy.deepcopy(args), gradient)


@pytest.mark.parametrize("name", list(CASES)[:: int(os.environ.get("TANGENTISH_HVP_EVERY", 12))])
def test_hvp_matches_differences_of_the_gradient(name):
    function, args, rng = CASES[name].function, CASES[name].args, np.random.default_rng(0)
    argnums, direction, weights = float_positions(args), random_like(args, rng), random_like(args, rng)
    along, weights = (tuple(each[k] for k in argnums) for each in (direction, weights))
    hvp, gradient = tangentish.hvp(function, argnums), tangentish.grad(function, argnums)
    product = hvp(*copy.deepcopy(args), along)
    want = slope(lambda *at: inner(weights, gradient(*at)), args, direction)
    assert inner(weights, product) == pytest.approx(want, rel=1e-5, abs=1e-6)
    assert_same(product, hvp.call_within(operator.call, (*copy.deepcopy(args), along), {}), 1e-8)


def test_an_iterator_is_used_up_once():
    """So neither a Jacobian nor a checkpoint may run its loop again."""

    def scaled(x, factors):
        for factor in factors:
            x = np.sin(x * float(factor))
        return x

    want, x = np.cos(np.sin(2 * shrunk.X)) * np.cos(2 * shrunk.X) * 2, shrunk.X
    assert_same(tangentish.jacobian(scaled)(x, iter([2, 1])), np.diag(want), 1e-12)
    assert_same(tangentish.grad(lambda *args: tangentish.checkpoint(scaled)(*args).sum())(x, iter([2, 1])), want, 1e-12)


def test_an_inner_derivative_says_why_it_is_not_static():
    def guarded(y):
        rows = [y]
        rows.append(y * y)
        try:
            return rows[0] @ rows[1]
        finally:
            pass

    def outer(x):
        return tangentish.grad(guarded)(x) @ x

    (note,) = tangentish.explain(tangentish.grad(outer), shrunk.X)
    assert "try" in str(note).split(": ", 1)[1] and "settle" not in str(note)


def test_a_python_number_does_not_widen_a_single_precision_tangent():
    x = shrunk.X.astype(np.float32)
    for jvp in FORWARD_FORMS.values():
        assert_same(jvp(lambda x, s: x * s, (x, 0.5), (x, 2.0))[1], 2.5 * x, 1e-6)
