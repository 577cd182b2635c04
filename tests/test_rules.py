"""Every rule against finite differences, in every form and both modes."""

import numpy as np
import pytest
from checker import assert_same, check_pullback, check_tangent, inner, is_single, random_like, slope
from domains import seeds
from forms import FORMS, FORWARD_FORMS
from hypothesis import example, given
from samples import ALL

import tangentish
from tangentish.runtime.structures import is_inexact, leaves

each_sample = pytest.mark.parametrize("sample", ALL, ids=repr)


@each_sample
@given(seed=seeds)
@example(seed=0)
@example(seed=1)
def test_first_order(sample, seed):
    args = sample.draw(seed)
    first, *others = (check_pullback(vjp, sample.function, args, seed) for vjp in FORMS.values())
    for other in others:
        assert_same(other, first, 1e-3 if is_single(args) else 1e-9)
    for form in ("taped", "default"):
        check_tangent(FORWARD_FORMS[form], sample.function, args, first, seed)


@each_sample
def test_second_order(sample):
    """Whatever a template calls must have a rule in turn."""
    rng, args = np.random.default_rng(0), sample.draw(1)
    cotangent, across, along = (random_like(each, rng) for each in (sample.function(*sample.draw(1)), args, args))

    def gradient(*at):
        return tangentish.vjp(sample.function, *at)[1](cotangent)

    over_reverse = inner(across, tangentish.jvp(gradient, args, along)[1])
    twice_reverse = inner(along, FORMS["taped"](gradient, *args)[1](across))
    want = slope(lambda *at: inner(across, gradient(*at)), args, along)
    assert any(map(is_inexact, leaves(args)))
    assert (over_reverse, twice_reverse) == pytest.approx((want, want), rel=1e-5, abs=1e-6)
