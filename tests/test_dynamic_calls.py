"""Only the dynamic part is dynamic: what is static beside it, and what libraries do on the tape."""

import functools
import inspect
import sys

import numba
import numpy as np
import pytest
from checker import check_pullback
from forms import FORMS, on_tape
from scipy import optimize
from tqdm import tqdm

import tangentish
from tangentish import TangentishError, explain
from tangentish.taped import recording

X = np.linspace(0.2, 1.0, 400)


def entries_for(f, monkeypatch):
    """The length of the tape, once the gradient has been checked."""
    lengths, pull_back = [], recording.Recording.pull_back

    def counting(self, cotangent):
        lengths.append(len(self.interpreter.tape.entries))
        return pull_back(self, cotangent)

    check_pullback(FORMS["default"], f, (X.copy(),))
    direction = np.cos(X)
    assert tangentish.jvp(f, (X,), (direction,))[1] == pytest.approx(tangentish.grad(f)(X) @ direction)
    monkeypatch.setattr(recording.Recording, "pull_back", counting)
    tangentish.grad(f)(X)
    return lengths[0]


def smooth_in_place(values, weight):
    for i in range(1, len(values)):
        values[i] += weight * np.sin(values[i - 1])


class Filter:
    def __init__(self, gain):
        self.gain = gain

    def run(self, values):
        state = 0.0
        for value in values:
            state = np.tanh(self.gain * state + value)
        return state


def helper_writes(x):
    y = x * x
    view = y[::2]
    on_tape(smooth_in_place)(y, x[0])
    return view @ view


def method_of_an_object(x):
    return on_tape(Filter(x[3]).run)(x)


def own_for_loop(x):
    try:
        total, scale = 0.0, x[1]
        for left, right in zip(x, x[1:], strict=False):
            total = 0.5 * total + np.sin(scale * left * right)
    finally:
        pass
    return total


def own_while_loop(x):
    try:
        t, y = 0, x[0]
        while t < 2000:
            y, t = y + 0.001 * np.cos(y * x[5]), t + 1
    finally:
        pass
    return y


@pytest.mark.parametrize("f", [helper_writes, method_of_an_object, own_for_loop, own_while_loop])
def test_a_long_loop_does_not_go_on_the_tape(f, monkeypatch):
    assert entries_for(f, monkeypatch) < 400


def test_a_default_is_noticed_when_it_becomes_differentiated():
    def f(x, is_constant):
        def total(values, weight=0.2 if is_constant else float(x[0])):  # noqa: B008
            result = 0.0
            for value in values:
                result = result * weight + value
            return result

        return on_tape(total)(x)

    for is_constant in (True, False):
        check_pullback(
            FORMS["default"],
            functools.partial(f, is_constant=is_constant) if is_constant else lambda x: f(x, False),
            (X[:5].copy(),),
        )


def guarded(x):
    try:
        return x[int(x[0] * 1000 + 0.5)] ** 2
    except IndexError:
        return x[1] ** 3


def power(x, n=3):
    return 1.0 if n == 0 else x[n] * power(x, n - 1)


@numba.njit
def compiled_sum(x):
    total = 0.0
    for each in x:
        total += each * each
    return total


def with_a_bar(x):
    total = 0.0
    for i in tqdm(range(len(x)), disable=True):
        total += np.sin(x[i])
    return total


def for_tables_too(x):
    y = np.sin(x)
    try:
        y.name = "sine"
    except AttributeError:
        y = 2.0 * y
    try:
        size = x.shape[0]
    except (TypeError, AttributeError):
        size = 1
    return np.sum(y) / size


def with_machine_limits(x):
    y = np.abs(x)
    y[y > np.finfo(float).eps] *= x[0] + sys.float_info.min
    return np.sum(y)


def through_the_array_api(x):
    return optimize.rosen(x[:6]) + optimize.rosen_der(x[:6]) @ x[:6]


@pytest.mark.parametrize(
    "f",
    [guarded, power, lambda x: compiled_sum(x), with_a_bar, for_tables_too, with_machine_limits, through_the_array_api],
)
def test_everyday_constructs_are_static(f):
    check_pullback(FORMS["default"], f, (X.copy(),))
    assert explain(tangentish.grad(f), X) == []


def test_a_handler_runs_when_it_is_needed():
    assert tangentish.grad(guarded)(np.array([2.0, 3.0]))[1] == 27.0


class Signal(np.ndarray):
    def __new__(cls, values, label):
        signal = np.asarray(values).view(cls)
        signal.label = label
        return signal

    def __array_finalize__(self, other):
        self.label = getattr(other, "label", None)


def through_a_subclass(x):
    signal = Signal(2.0 * x, "level")[1:]
    assert signal.label == "level"
    return np.sum(np.exp(signal) * signal)


def through_an_object_array(x):
    table = np.empty((2, 1), object)
    table[0, 0], table[1, 0] = x[:3], x[0]
    return sum(np.sum(cell.item() ** 2) for cell in np.nditer((2.0 * table).T, flags=["refs_ok"]))


def keeping_the_signature(function):
    namespace = {"target": function}
    exec(f"def wrapper{inspect.signature(function)}: return target(x, scale)", namespace)
    return namespace["wrapper"]


scaled_sum = keeping_the_signature(lambda x, scale=2.0: scale * x @ x)


def by_reflection(x):
    model = Filter(x[0])
    bound = inspect.signature(Filter.run).bind(model, x[:3])
    return Filter.run.__get__(model)(bound.arguments["values"]) * object.__getattribute__(model, "gain")


@pytest.mark.parametrize("f", [through_a_subclass, through_an_object_array, lambda x: scaled_sum(x), by_reflection])
def test_what_libraries_do(f):
    check_pullback(FORMS["default"], f, (X[:6].copy(),))


def test_a_refusal_shows_the_way_into_the_library():
    def f(x):
        return optimize.isotonic_regression(x).x[0]

    with pytest.raises(TangentishError, match=r"(?s)test_dynamic_calls.py:\d+: .*by way of.*_isotonic.py:\d+, in iso"):
        tangentish.grad(f)(X)


def test_a_notice_that_is_given_once(capsys, monkeypatch):
    monkeypatch.delitem(globals(), "has_warned", raising=False)
    derivative = tangentish.grad(lambda x: clipped(x[0]) * clipped(x[1]))
    for _ in range(2):
        assert list(derivative(np.array([3.0, 0.5]))) == [0.0, 1.0]
    assert explain(derivative) == []
    assert capsys.readouterr().out == "clipped\n"


def clipped(value):
    if value > 1.0:
        if "has_warned" not in globals():
            global has_warned
            has_warned = True
            print("clipped")
        return 1.0
    return value


@pytest.mark.parametrize("join", [np.array, np.stack, np.hstack, np.column_stack])
def test_a_list_may_change_after_it_has_been_joined(join):
    def f(x):
        parts = [x[:2], np.ones(2), np.sin(x[1:]), x[:2]]
        joined, numbers = join(parts), [x[0], 2, 0.5, x[2] ** 2, x[0]]
        row = np.array(numbers)
        parts.reverse()
        numbers.clear()
        return np.sum(np.cumsum(joined) ** 2) + np.sum(np.cumsum(row) ** 2)

    check_pullback(FORMS["taped"], f, (X[::150].copy(),))
