"""What a program's derivatives must give, and the comparisons with that.

A derivative is called twice at the same point, with the program's `change` in between. Each call must have the value
and the side effects of a plain call, and agree with finite differences and, entry by entry, with the taped form.
"""

import contextlib
import copy
import operator
import re
from dataclasses import dataclass
from typing import Any
from unittest import mock

import forms
import numpy as np
from checker import assert_same, inner, random_like

import tangentish
from tangentish.api.derivative import Derivative
from tangentish.driver import inlining
from tangentish.driver.request import Request
from tangentish.runtime.structures import is_inexact, leaves

from .differences import Twin, Untame
from .loading import LoadedProgram

_LOCATED = re.compile(r"(<program \d+>|\S*random_programs.\w+\.py):\d+: ")


@dataclass
class Expected:
    """For one call. The value is None if it raises."""

    twin: Twin
    value: Any
    arguments: tuple  # as a plain call leaves them
    effects: dict
    slope: Any = None  # along the direction, by differences
    curvature: Any = None
    gradient: Any = None  # these three from the first form that gives them, which is the taped one unless it refuses
    tangent: Any = None
    product: Any = None


class Trial:
    """Making one checks the taped form in both modes, which costs little, since nothing is compiled for it."""

    def __init__(self, program):
        self.program, self.argnums = program, program.argnums
        self.is_single = program.is_single or "SINGLE" in program.text
        self.tolerance = 2e-4 if self.is_single else 1e-8
        self.noise = 3e-5 if re.search(r"\b(grad|jvp|vjp|hvp)\(", program.text) else 1e-6  # of nested differences
        self.rng = np.random.default_rng(program.seed)
        self.direction, self.other_direction = self.random_direction(), self.random_direction()
        self.is_static = self.is_refused = False  # in some form

        twins, loaded, self.calls = [Twin(program, k) for k in range(2)], LoadedProgram(program), []
        for twin in twins:
            value = loaded.call(loaded.function, *(args := program.arguments()))
            self.calls.append(Expected(twin, *copy.deepcopy((value, args)), loaded.effects()))
            loaded.change()
        returning = [each for each in self.calls if each.value is not None]
        self.function, self.value = loaded.function, returning[0].value if returning else 1.0
        self.cotangent = random_like(self.value, self.rng)
        for call in returning:
            self.require_tame(call)

        self.pull_back(forms.taped)
        self.push_forward(on_tape)
        self.gradient = self.calls[0].gradient

    def require_tame(self, call):
        call.slope = call.twin.slope(self.direction)
        if not all(np.all(np.abs(each) < 1e3) for each in leaves((call.twin.value, call.slope))):
            raise Untame
        if not all(map(is_inexact, leaves(call.value))):
            raise Untame  # an integer has no derivative
        rounded, exact = (inner(self.cotangent, each) for each in (call.value, call.twin.value))
        if not np.isclose(rounded, exact, *2 * [1e-4 if self.is_single else self.noise]):
            raise Untame  # rounding took it another way

    def random_direction(self):
        direction = random_like(self.program.arguments(), self.rng)
        return tuple(each if k in self.argnums else None for k, each in enumerate(direction))

    def chosen(self, parts):
        return tuple(parts[k] for k in self.argnums)

    # Comparisons

    def assert_near(self, got, want, tolerance, subject="result"):
        """In value alone: a result may be a Python number in one form and a NumPy scalar in another."""
        tolerance = max(tolerance, 10 * self.tolerance if self.is_single else 0.0)
        for one, other in zip(leaves(got), leaves(want), strict=True):
            assert np.shape(one) == np.shape(other), f"{subject}: {one} in place of {other}"
            error, size = np.max(np.abs(one - other), initial=0.0), np.max(np.abs(other), initial=1.0)
            is_near = error <= tolerance * size or np.array_equal(one, other, equal_nan=True)
            assert is_near, f"{subject}: {one} in place of {other}"

    def assert_agree(self, got, want):
        self.assert_near(got, want, self.tolerance, "derivative")
        for one, other in zip(leaves(got), leaves(want), strict=True):
            assert np.result_type(one) == np.result_type(other)

    def assert_effects(self, got, want):
        assert got.keys() == want.keys(), f"effects: {sorted(got.keys() ^ want.keys())} only in one"
        for path, value in want.items():
            if isinstance(value, str):
                assert got[path] == value, f"effects: {path} is {got[path]} in place of {value}"
            else:
                self.assert_near(got[path], value, 2e-6, f"effects: {path}")  # as printed, to six places

    def check_gradient(self, call, value, gradient):
        """`gradient` is by position, of the value times the cotangent."""
        self.assert_near(value, call.value, self.tolerance, "value")
        slope = inner(self.chosen(self.direction), self.chosen(gradient))
        self.assert_near(slope, inner(self.cotangent, call.slope), self.noise, "slope")
        if call.gradient:
            self.assert_agree(tuple(gradient.values()), tuple(call.gradient[k] for k in gradient))
        elif len(gradient) == 4:
            call.gradient = tuple(gradient.values())

    def check_tangent(self, call, value, tangent):
        self.assert_near(value, call.value, self.tolerance, "value")
        self.assert_near(tangent, call.slope, self.noise, "slope")
        call.tangent = tangent if call.tangent is None else call.tangent
        self.assert_agree(tangent, call.tangent)

    def check_product(self, call, product):
        """Of the Hessian and the direction."""
        if call.product is None:
            call.product, call.curvature = product, call.twin.curvature(self.other_direction, self.direction)
        curvature = inner(self.chosen(self.other_direction), product)
        self.assert_near(curvature, call.curvature, 100 * self.noise, "curvature")
        self.assert_agree(product, call.product)

    # Running

    def run(self, differentiate, *more, argnums=None):
        """Each call of `differentiate(f)` that returns, with its result. Differentiated arguments must not change."""
        loaded, results = LoadedProgram(self.program), []
        derivative, before = differentiate(loaded.function), self.program.arguments()
        with self.allowing_refusals(), _as_long() if self.program.is_long else contextlib.nullcontext():
            for call in self.calls:
                args, given = self.program.arguments(), copy.deepcopy(more)
                result = loaded.call(derivative, *args, *given)
                self.assert_effects(loaded.effects(), call.effects)
                assert_same(given, more, 0.0)
                for k in range(4):
                    want = before[k] if k in (argnums or self.argnums) else call.arguments[k]
                    self.assert_near(args[k], want, self.tolerance, f"argument {k}")
                results += [] if result is None else [(call, result)]
                loaded.change()
        return results

    @contextlib.contextmanager
    def allowing_refusals(self):
        try:
            yield
        except tangentish.TangentishError as error:
            cause = str(error).partition("\n")[0]
            if not (self.program.refusals and _LOCATED.match(cause) and re.search(self.program.refusals, cause)):
                raise
            self.is_refused = True

    def pull_back(self, vjp):
        def twice(function, *args):
            value, pullback = vjp(function, *args)
            return copy.deepcopy(value), pullback(self.cotangent)[:4], pullback(self.cotangent)[:4]

        for call, (value, *gradients) in self.run(lambda f: lambda *args: twice(f, *args), argnums=range(4)):
            for gradient in gradients:
                self.check_gradient(call, value, dict(enumerate(gradient)))

    def push_forward(self, wrap, **options):
        """With the derivative that `jvp` calls, inside `wrap`."""
        request = Request(self.argnums, with_value=True, is_forward=True, **options)
        for call, result in self.run(lambda f: wrap(Derivative(f, request)), self.chosen(self.direction)):
            self.check_tangent(call, *result)

    def noting_form(self, derivative):
        def call(*args):
            result = derivative(*args)
            self.is_static |= not any("taped form" in note for note in tangentish.explain(derivative))
            return result

        return call


def on_tape(derivative):
    return lambda *args: derivative.call_within(operator.call, args, {})


def _as_long():
    return mock.patch.multiple(inlining, LONG_PROGRAM=0, LARGE_HELPER=3)
