"""An object, a dict or a callback as an argument of an operation that has a rule."""

import collections
import functools
import logging

import numpy as np
import pytest
from checker import check_pullback, check_tangent
from forms import FORMS, FORWARD_FORMS
from scipy import interpolate, sparse

import tangentish
from tangentish import TangentishError, adjoint, d

X = np.array([0.5, 1.2, 1.9])
Pair = collections.namedtuple("Pair", "gain unused")


class Mode:
    pass


USUAL = Mode()


class Amplifier:
    def __init__(self, gain):
        self.gain, self.weights, self.mode, self.log = gain, np.ones(3), USUAL, logging.getLogger(__name__)
        self.owner = {"amplifier": self}

    def slope(self):
        return self.owner["amplifier"].gain * self.weights if self.mode is USUAL else np.nan

    def apply(self, x):
        return self.slope() * x**2

    def __call__(self, x):
        return self.apply(x)


@adjoint(Amplifier.apply, Amplifier.__call__)
def amplifier_rule(y, self, x):
    d[x] = 2.0 * self.slope() * x * d[y]


def scaled(settings, x):
    return settings["pair"].gain * x**2


@adjoint(scaled)
def scaled_rule(y, settings, x):
    d[x] = 2.0 * settings["pair"].gain * x * d[y]


def scaled_by(gain_of, x):
    return gain_of() * x**2


@adjoint(scaled_by)
def scaled_by_rule(y, gain_of, x):
    d[x] = 2.0 * gain_of() * x * d[y]


def attribute_changes(x):
    amplifier, total = Amplifier(1.0), 0.0
    for k in range(3):
        amplifier.gain = k + 1.0
        total += np.sum(amplifier.apply(x))
    return total


def array_changes(x):
    amplifier, total = Amplifier(1.0), 0.0
    for _ in range(3):
        total += np.sum(amplifier(x))
        amplifier.weights += 1.0
    return total


def item_changes(x):
    settings, total = {"pair": Pair(0.0, 0.0)}, 0.0
    for k in range(3):
        settings["pair"] = Pair(k + 1.0, 0.0)
        total += np.sum(scaled(settings, x))
    return total


def closure_changes(x):
    gain, total = 0.0, 0.0

    def gain_of():
        return gain

    for _ in range(3):
        gain += 1.0
        total += np.sum(scaled_by(gain_of, x))
    return total


def bound_state_changes(x):
    amplifier, total = Amplifier(1.0), 0.0
    for k in range(3):
        amplifier.gain = k + 1.0
        total += np.sum(scaled_by(amplifier.slope, x) + scaled_by(functools.partial(Amplifier.slope, amplifier), x))
    return total / 2


@pytest.mark.parametrize("f", [attribute_changes, array_changes, item_changes, closure_changes, bound_state_changes])
def test_a_template_reads_the_object_as_the_operation_left_it(f):
    for vjp in FORMS.values():
        np.testing.assert_allclose(vjp(f, X)[1](1.0)[0], 12.0 * X)
    np.testing.assert_allclose(tangentish.hvp(f)(X, np.ones(3)), 12.0)
    np.testing.assert_allclose(tangentish.grad(lambda x: np.sum(tangentish.grad(f)(x)))(X), 12.0)


class Layer:
    def __init__(self):
        self.slopes = [np.zeros(3)]

    def keep(self, slope):
        self.slopes = [slope]

    def assigning(self, x):
        self.keep(np.cos(x))
        return np.sin(x)

    def appending(self, x):
        self.slopes.append(np.cos(x))
        return np.sin(x)


@adjoint(Layer.assigning)
@adjoint(Layer.appending, effects=True)
def layer_rule(y, self, x):
    d[x] = self.slopes[-1] * d[y]


@pytest.mark.parametrize("method", [Layer.assigning, Layer.appending])
def test_an_operation_that_keeps_something_for_its_template(method):
    def twice(layer, x):
        return np.sum(method(layer, method(layer, x)))

    shared, want = Layer(), np.cos(np.sin(X)) * np.cos(X)
    for f in (lambda x: twice(shared, x), lambda x: twice(Layer(), x)):
        np.testing.assert_allclose(tangentish.grad(f)(X), want)
        np.testing.assert_allclose(tangentish.jvp(f, (X,), (np.ones(3),))[1], want.sum())


def test_an_object_that_the_operation_only_reads_stays_in_the_static_form():
    assert tangentish.explain(tangentish.grad(attribute_changes), X) == []


@pytest.mark.parametrize("vjp", FORMS.values(), ids=FORMS)
def test_a_change_between_vjp_and_its_pullback(vjp):
    settings = {"pair": Pair(3.0, 0.0)}
    _, pullback = vjp(lambda x: scaled(settings, x), X)
    settings["pair"] = Pair(5.0, 0.0)
    np.testing.assert_allclose(pullback(np.ones(3))[0], 6.0 * X)


@pytest.mark.parametrize("vjp", FORMS.values(), ids=FORMS)
def test_an_object_with_a_finaliser_is_never_copied(vjp):
    class Handle(Amplifier):
        def __del__(self):
            pass

    def f(x, last):
        handle = Handle(2.0)
        y = handle.apply(x)
        handle.weights[0] = last
        return y

    np.testing.assert_allclose(vjp(lambda x: f(x, 1.0), X)[1](np.ones(3))[0], 4.0 * X)
    with pytest.raises(TangentishError, match="__del__"):
        vjp(lambda x: f(x, 7.0), X)[1](np.ones(3))


@pytest.mark.parametrize(
    "f",
    [lambda x: Amplifier(x[0]).apply(x), lambda x: Amplifier(x[0])(x), lambda x: scaled_by(lambda: x[0], x)],
    ids=["method", "call", "closure"],
)
def test_a_callable_that_holds_differentiated_values_is_refused(f):
    with pytest.raises(TangentishError, match="no derivative in its argument"):
        tangentish.vjp(f, X)
    with pytest.raises(TangentishError, match="no derivative in its argument"):
        tangentish.jvp(f, (X,), (X,))


def test_a_written_array_that_a_library_object_holds():
    values = np.ones(3)
    spline, queue = interpolate.BSpline([0.0, 0.0, 1.0, 2.0, 2.0], values, 1), collections.deque([values])
    matrix = sparse.csr_array((values, np.arange(3), np.arange(4)))

    def after_writing(read):
        def f(x):
            values[:] = x**2
            return np.sum(read(x))

        return f

    for f in map(after_writing, (lambda x: spline(x), lambda x: np.asarray(queue[0]) * x, lambda x: matrix @ x)):
        check_tangent(FORWARD_FORMS["default"], f, (X,), check_pullback(FORMS["default"], f, (X,)))


def test_a_spline_is_read_anew_on_each_call():
    ramp = interpolate.PPoly([[1.0, 3.0], [0.0, 1.0]], [0.0, 1.0, 2.0])
    slope = tangentish.grad(lambda x: ramp(x) + 0.0)
    assert slope(2.5) == 3.0
    ramp.extrapolate = "periodic"
    assert slope(2.5) == 1.0


class Reading:
    def __init__(self, value):
        self.value = value

    def __array__(self, dtype=None, copy=None):
        return np.array(self.value)


def stored_at_a_named_tuple(x):
    grid = np.zeros((2, 2))
    grid[Pair(0, 1)] = x[0]
    return grid


def shuffled_objects(x):
    readings = [Reading(each) for each in x]
    np.random.default_rng(0).shuffle(readings)
    return np.array([each.value for each in readings])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("function", [stored_at_a_named_tuple, shuffled_objects])
def test_an_index_and_a_list_that_is_written_are_not_converted(function, form):
    check_pullback(FORMS[form], function, (X,))
