"""Each form of a program's derivative, against the taped form entry by entry, and that against differences."""

import copy
import functools
import operator
import os
import re
from contextlib import nullcontext
from unittest import mock

import forms
import numpy as np
from checker import assert_same, inner, random_like
from hypothesis import Phase, given, reject, seed, settings

import tangentish
from tangentish.api.derivative import Derivative
from tangentish.runtime.structures import is_inexact, leaves
from tangentish.specialize import helpers
from tangentish.specialize.request import Request

from .differences import Twin, Untame
from .strategy import programs


class Trial:
    """Making one checks the taped form in both modes, which costs little, since nothing is compiled for it."""

    def __init__(self, program):
        self.program, self.function, self.argnums = program, program.load(), program.argnums
        self.is_single = program.is_single or "SINGLE" in program.text
        self.tolerance = 2e-4 if self.is_single else 1e-8
        self.noise = 3e-5 if re.search(r"\b(grad|jvp|vjp|hvp)\(", program.text) else 1e-6  # of nested differences
        self.rng, self.twin = np.random.default_rng(program.seed), Twin(program)
        self.direction = self.random_direction()
        self.slope = self.twin.slope(self.direction)
        if not all(np.all(np.abs(each) < 1e3) for each in leaves((self.twin.value, self.slope))):
            raise Untame
        self.after = program.arguments()
        self.value = self.function(*self.after)
        if not all(map(is_inexact, leaves(self.value))):
            raise Untame  # an integer has no derivative
        self.cotangent = random_like(self.value, self.rng)
        rounded, exact = (inner(self.cotangent, each) for each in (self.value, self.twin.value))
        if self.is_single and not np.isclose(rounded, exact, 1e-4, 1e-4):
            raise Untame  # rounding took it another way
        self.assert_near(self.value, self.twin.value, self.noise)

        self.gradient = self.pull_back(forms.taped)
        self.assert_near(inner(self.direction, self.gradient), inner(self.cotangent, self.slope), self.noise)
        self.tangent = self.push_forward(on_tape(self.forward()))
        self.assert_near(self.tangent, self.slope, self.noise)

    def random_direction(self):
        direction = random_like(self.program.arguments(), self.rng)
        return tuple(each if k in self.argnums else None for k, each in enumerate(direction))

    def chosen(self, parts):
        return tuple(parts[k] for k in self.argnums)

    def assert_near(self, got, want, tolerance):
        """In value alone: a result may be a Python number in one form and a NumPy scalar in another."""
        tolerance = max(tolerance, 10 * self.tolerance if self.is_single else 0.0)
        for one, other in zip(leaves(got), leaves(want), strict=True):
            error, size = np.max(np.abs(one - other)), max(1.0, np.max(np.abs(other)))
            assert np.shape(one) == np.shape(other) and error <= tolerance * size, f"{one} in place of {other}"

    def assert_agree(self, got, want):
        self.assert_near(got, want, self.tolerance)
        for one, other in zip(leaves(got), leaves(want), strict=True):
            assert np.result_type(one) == np.result_type(other)

    def call(self, derivative, *more, argnums=None):
        """Differentiated arguments stay as they were, and the others change as in a plain call."""
        args, before, given = self.program.arguments(), self.program.arguments(), copy.deepcopy(more)
        with mock.patch.multiple(helpers, LONG_PROGRAM=0, LARGE_HELPER=3) if self.program.is_long else nullcontext():
            result = derivative(*args, *given)
        assert_same(given, more, 0.0)
        for k in range(4):
            self.assert_near(args[k], before[k] if k in (argnums or self.argnums) else self.after[k], self.tolerance)
        return result

    def pull_back(self, vjp):
        value, pullback = self.call(functools.partial(vjp, self.function), argnums=range(4))
        self.assert_near(value, self.value, self.tolerance)
        gradient = pullback(self.cotangent)[:4]
        self.assert_agree(pullback(self.cotangent)[:4], gradient)
        return (*gradient, None, None)

    def forward(self, **options):
        """What `jvp` calls."""
        return Derivative(self.function, Request(self.argnums, with_value=True, is_forward=True, **options))

    def push_forward(self, derivative):
        value, tangent = self.call(derivative, self.chosen(self.direction))
        self.assert_near(value, self.value, self.tolerance)
        return tangent

    @functools.cached_property
    def product(self):
        """The Hessian times the direction, in the taped form."""
        other, hvp = self.random_direction(), tangentish.hvp(self.function, self.argnums)
        want = self.twin.curvature(other, self.direction)
        product = self.call(on_tape(hvp), self.chosen(self.direction))
        self.assert_near(inner(self.chosen(other), product), want, 100 * self.noise)
        return product


def on_tape(derivative):
    return lambda *args: derivative.call_within(operator.call, args, {})


def gradient(trial, jit=False):
    derivative = tangentish.value_and_grad(trial.function, trial.argnums, jit=jit)
    for value, got in (trial.call(derivative), trial.call(derivative)):  # neither call may disturb the other's result
        trial.assert_near(value, trial.value, trial.tolerance)
        trial.assert_agree(tuple(each * float(trial.cotangent) for each in got), trial.chosen(trial.gradient))


def pullback(trial, vjp=tangentish.vjp):
    trial.assert_agree(trial.pull_back(vjp)[:4], trial.gradient[:4])


def unoptimised_pullback(trial):
    pullback(trial, forms.unoptimised)


def tangent(trial, **options):
    trial.assert_agree(trial.push_forward(trial.forward(**options)), trial.tangent)


def unoptimised_tangent(trial):
    tangent(trial, optimize=False)


def jacobian(trial, jit=False):
    blocks = trial.call(tangentish.jacobian(trial.function, trial.argnums, mode="forward", jit=jit))
    for row, want in zip(blocks, trial.tangent, strict=True):
        parts = zip(row, trial.chosen(trial.direction), strict=True)
        trial.assert_near(sum(np.tensordot(block, part, np.ndim(part)) for block, part in parts), want, trial.tolerance)


def forward_over_reverse(trial, jit=False):
    want, hvp = trial.product, tangentish.hvp(trial.function, trial.argnums, jit=jit)
    trial.assert_agree(trial.call(hvp, trial.chosen(trial.direction)), want)


def reverse_over_reverse(trial):
    want, first = trial.product, tangentish.grad(trial.function, trial.argnums)

    def along(x, m, s, c, n, flag, direction):
        return sum(np.sum(a * b) for a, b in zip(first(x, m, s, c, n, flag), direction, strict=True))

    trial.assert_agree(trial.call(tangentish.grad(along, trial.argnums), trial.chosen(trial.direction)), want)


def reverse_over_forward(trial):
    want, function = trial.product, trial.function

    def along(x, m, s, c, n, flag, direction):
        return tangentish.jvp(function, (x, m, s, c, n, flag), direction)[1]

    trial.assert_agree(trial.call(tangentish.grad(along, trial.argnums), trial.direction), want)


def check_programs(check, count, including=(), **options):
    """Check this many programs for each hundred in TANGENTISH_PROGRAMS. A failure is shrunk before it is shown."""
    needs_scalar = check in (gradient, forward_over_reverse, reverse_over_reverse, reverse_over_forward)
    count = -(-count * int(os.environ.get("TANGENTISH_PROGRAMS", 100)) // 100)

    @seed(f"{check.__name__} {including} {options} {os.environ.get('TANGENTISH_SEED', 0)}")
    @settings(max_examples=count + 1, phases=[Phase.generate, Phase.shrink])  # the first is the simplest of all
    @given(programs(needs_scalar, including))
    def test(program):
        try:
            with np.errstate(all="ignore"):  # in entries thrown away
                check(Trial(program), **options)
        except Untame:
            reject()

    test()
