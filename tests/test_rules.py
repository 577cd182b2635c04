"""Every rule against finite differences, in every form and both modes.

Compiling is what takes the time, so the samples take turns at the static forms.
A profile with more draws gives each more turns, and the thorough one all.
"""

import numpy as np
import pytest
from checker import assert_same, check_pullback, check_tangent, inner, is_single, random_like, slope
from domains import seeds
from forms import FORMS, FORWARD_FORMS
from hypothesis import example, given, settings
from samples import ALL

import tangentish
from tangentish.runtime.structures import is_inexact, leaves

EFFORT = settings().max_examples // 2
PLACES = {sample: place for place, sample in enumerate(ALL)}

each_sample = pytest.mark.parametrize("sample", ALL, ids=repr)


def has_turn(sample, turn, among):
    return (PLACES[sample] + turn) % among < EFFORT


@each_sample
@settings(max_examples=EFFORT)
@given(seed=seeds)
@example(seed=0)
@example(seed=1)
def test_first_order(sample, seed):
    if seed > 1 and not has_turn(sample, 0, 2):
        return
    args = sample.draw(seed)
    gradient = check_pullback(FORMS["taped"], sample.function, args, seed)
    check_tangent(FORWARD_FORMS["taped"], sample.function, args, gradient, seed)
    among = 2 if seed < 2 else 4
    for turn, form in enumerate(("default", "unoptimised")):
        if has_turn(sample, seed + turn, among + 2 * turn):
            other = check_pullback(FORMS[form], sample.function, args, seed)
            assert_same(other, gradient, 1e-3 if is_single(args) else 1e-9)
    if has_turn(sample, seed + 2, 2 * among):
        check_tangent(FORWARD_FORMS["default"], sample.function, args, gradient, seed)


@each_sample
def test_second_order(sample):
    """Whatever a template calls must have a rule in turn."""
    rng, args = np.random.default_rng(0), sample.draw(1)
    cotangent, across, along = (random_like(each, rng) for each in (sample.function(*sample.draw(1)), args, args))

    def gradient(*at):
        return tangentish.vjp(sample.function, *at)[1](cotangent)

    assert any(map(is_inexact, leaves(args)))
    want = slope(lambda *at: inner(across, FORMS["taped"](sample.function, *at)[1](cotangent)), args, along)
    want = pytest.approx(want, rel=1e-5, abs=1e-6)
    if has_turn(sample, 0, 2):
        assert inner(along, FORMS["taped"](gradient, *args)[1](across)) == want
    if has_turn(sample, 1, 2):
        assert inner(across, FORWARD_FORMS["taped"](gradient, args, along)[1]) == want
    if has_turn(sample, 0, 20):
        assert inner(across, FORWARD_FORMS["default"](gradient, args, along)[1]) == want
