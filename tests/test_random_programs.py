"""Every form of the derivative of random programs, against the others and against finite differences.

TANGENTISH_PROGRAMS sets how many programs run, and TANGENTISH_FIRST_PROGRAM the seed of the first.
"""

import copy
import os

import numpy as np
import pytest
from checker import assert_same, inner, random_like, slope
from forms import FORMS
from random_programs import arguments, load, program

import tangentish

FIRST = int(os.environ.get("TANGENTISH_FIRST_PROGRAM", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("TANGENTISH_PROGRAMS", 60)))
ARGNUMS = [(0, 1, 2, 3), (0, 1, 2), (0,), (1,), (2,), (0, 2)]
TOLERANCE = 1e-8

pytestmark = pytest.mark.filterwarnings("ignore:invalid value encountered")  # in entries thrown away


def assert_close(got, want):
    """Unlike gradients, values may be a Python number in one form and a NumPy scalar in another."""
    np.testing.assert_allclose(got, want, rtol=TOLERANCE, atol=TOLERANCE)


def check_program(function, seed):
    """Return whether the program was tame enough at this point to be checked."""
    args = arguments(seed)
    after = copy.deepcopy(args)
    with np.errstate(all="ignore"):
        value = function(*after)
        direction = random_like(args, np.random.default_rng(seed))
        coarse, fine = (slope(function, args, direction, step) for step in (1e-4, 1e-5))
    if not (abs(value) < 1e4 and abs(fine) < 1e4 and abs(coarse - fine) < 1e-6):  # it blows up, or is at a jump
        return False

    gradients = {}
    for name, vjp in FORMS.items():
        got, pullback = vjp(function, *args)
        assert_close(got, value)
        gradients[name] = pullback(1.0)
        assert inner(direction, gradients[name]) == pytest.approx(fine, rel=1e-5, abs=1e-5), name
        assert_same(gradients[name], gradients["taped"], TOLERANCE)
        assert_same(pullback(1.0), gradients[name], TOLERANCE)
        assert_same(args, arguments(seed), 0.0)

    argnums = ARGNUMS[seed % len(ARGNUMS)]
    got = tangentish.grad(function, argnums)(*args)
    assert_same(got, tuple(gradients["taped"][k] for k in argnums), TOLERANCE)
    for k, (now, before) in enumerate(zip(args, arguments(seed), strict=True)):
        assert_close(now, before if k in argnums else after[k])
    return True


@pytest.mark.parametrize("seed", SEEDS)
def test_forms_agree_with_finite_differences(seed):
    text = program(seed)
    print(text)
    if not check_program(load(text, f"program {seed}"), seed):
        pytest.skip("the program blows up or jumps at this point")
