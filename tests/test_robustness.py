"""No derivative keeps state or goes stale: under threads, changing types, redefinitions and interrupts."""

import inspect
import itertools
import subprocess
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checker import assert_same
from forms import on_tape
from numpy.testing import assert_allclose

import tangentish
from tangentish import TangentishError, grad, hessian, hvp, jacobian, jvp, value_and_grad, vjp
from tangentish.driver import cache

SCALE = 2.0

# Each makes a function of `x` that gives the slope of a scalar function at a scalar.
SLOPES = {
    "grad": grad,
    "vjp": lambda f: lambda x: vjp(f, x)[1](1.0)[0],
    "jvp": lambda f: lambda x: jvp(f, (x,), (1.0,))[1],
    "jacobian": jacobian,
    "hvp": lambda f: (lambda product: lambda x: product(0.0, x, (0.0, 1.0))[0])(hvp(lambda t, x: t * f(x), (0, 1))),
    "checkpoint": lambda f: grad(tangentish.checkpoint(f)),
    "taped": lambda f: grad(on_tape(f)),
}
each_mode = pytest.mark.parametrize("slope_of", SLOPES.values(), ids=SLOPES)


def fresh(f):
    """The same function with nothing compiled for it yet."""
    cache._shared.cache_clear()
    return f


def powers(x):
    """x + x**2 + x**3, with a loop and writes."""
    y = np.ones(4)
    for i in range(1, 4):
        y[i] = y[i - 1] * x
    return y[1:].sum()


def activation(x):
    return x * x


@pytest.fixture
def restless_threads():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


# Threads


@each_mode
def test_threads_race_to_compile_and_share_one_derivative(slope_of, restless_threads):
    slope, together = slope_of(fresh(powers)), threading.Barrier(4, timeout=60)

    def work(kind):
        together.wait()
        return [slope(kind(x)) for x in range(8)]

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, [float, np.float64, np.float32, float]))
    assert results == [[1.0 + 2.0 * x + 3.0 * x * x for x in range(8)]] * 4


@pytest.mark.parametrize("form", [lambda f: f, on_tape], ids=["static", "taped"])
def test_threads_share_one_pullback(form, restless_threads):
    _, pullback = vjp(form(powers), 2.0)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(pullback, map(float, range(100)))) == [(17.0 * k,) for k in range(100)]


def test_threads_with_closures_of_one_code_keep_their_own_data(restless_threads):
    def slope(k):
        weights, negate = np.full(2, k), bool(k % 2)
        return grad(lambda x: -np.sum(weights * x) if negate else np.sum(weights * x))(1.0)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(slope, range(60))) == [2.0 * k * (-1) ** k for k in range(60)]


# Types that change between calls

ARGUMENTS = [
    3.0,
    np.float32(3.0),
    np.array(3.0),
    np.full(2, 3.0),
    np.full((2, 1), 3.0, np.float32),
    np.full((2, 3), 3.0).T[::-1],
    np.zeros((0, 2)),
    3.0 + 0.0j,
    [3.0, np.full(1, 3.0)],
    [3.0, 3.0],
    (3.0, 3.0),
]


@pytest.mark.parametrize("form", [lambda f: f, on_tape], ids=["static", "taped"])
def test_argument_types_change_between_calls(form):
    def f(x, factor):
        parts = x if isinstance(x, list | tuple) else [x]
        return sum(np.sum(np.abs(part) ** 2) * np.mean(factor) for part in parts)

    def want(x):
        return type(x)(map(want, x)) if isinstance(x, list | tuple) else type(x)(6.0) if np.isscalar(x) else 0 * x + 6

    df, factors = grad(form(f)), itertools.cycle([1, True, np.ones(2)])
    for x in [*ARGUMENTS, *reversed(ARGUMENTS)]:
        gradient = df(x, next(factors))
        assert type(gradient) is type(x)
        assert_same(gradient, want(x), 1e-6)
        with pytest.raises(TangentishError, match="no float"):
            df(3, 1)


def test_an_argument_changes_in_place_between_calls():
    df, x, options = grad(lambda x, options: np.sum(x * x) * options["gain"]), np.ones(4), {"gain": 1}
    assert_same(df(x, options), np.full(4, 2.0), 0.0)
    x.resize((2, 2))
    options["gain"] = np.float64(1.5)
    assert_same(df(x, options), np.full((2, 2), 3.0), 0.0)


def test_arguments_begin_to_share_memory():
    def f(x, source, target):
        target[0] = 5.0
        return x * source[0]

    df, one = grad(f), np.ones(1)
    assert [df(1.0, np.ones(1), np.ones(1)), df(1.0, one, one[:]), df(1.0, np.ones(1), one)] == [1.0, 5.0, 1.0]


# Redefinitions


@each_mode
def test_globals_and_helpers_change_between_calls(slope_of, monkeypatch):
    slope = slope_of(lambda x: SCALE * activation(x))
    assert slope(3.0) == 12.0
    for name, value, want in [
        ("SCALE", 3, 18.0),
        ("activation", powers, 102.0),
        ("SCALE", np.array(0.5), 17.0),
        ("activation", np.negative, -0.5),
        ("activation", grad(powers), 10.0),
    ]:
        monkeypatch.setitem(globals(), name, value)
        assert slope(3.0) == want
    monkeypatch.delitem(globals(), "SCALE")
    with pytest.raises(NameError):
        slope(3.0)
    monkeypatch.undo()
    assert slope(3.0) == 12.0


def test_attributes_of_a_module_and_a_class_change_between_calls():
    settings = types.ModuleType("settings")
    settings.gain, settings.activation = 1.0, activation

    class Material:
        density = 1.0

    df = grad(lambda x: settings.gain * Material.density * settings.activation(x))
    assert df(3.0) == 6.0
    settings.gain, Material.density = 2.0, 5.0
    assert df(3.0) == 60.0
    settings.activation = powers
    assert df(3.0) == 340.0


def test_a_pullback_is_of_the_call_that_made_it(monkeypatch):
    weights, x = np.array([2.0, 3.0]), np.ones(2)
    _, pullback = vjp(lambda x: SCALE * np.sum(weights * activation(x)), x)
    weights[:], x[:] = 0.0, 7.0
    monkeypatch.setitem(globals(), "SCALE", 100.0)
    monkeypatch.setitem(globals(), "activation", np.sin)
    assert pullback(1.0)[0].tolist() == [8.0, 12.0]


# Interrupts


def interrupted(function, at):
    """Call it with a KeyboardInterrupt as it enters its `at`-th Python function. Return how many it entered."""
    entered = 0

    def trace(frame, event, _):
        nonlocal entered
        # Python swallows what a finaliser raises, and a generator may be one that is being closed.
        if not frame.f_code.co_flags & inspect.CO_GENERATOR and "weakref" not in frame.f_code.co_filename:
            entered += frame.f_code.co_name not in ("__exit__", "_forget")  # Python cannot guard `__exit__` either
            if entered == at:
                raise KeyboardInterrupt

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        function()
    except KeyboardInterrupt:
        assert entered == at
    finally:
        sys.settrace(previous)
    return entered


@each_mode
@pytest.mark.parametrize("is_first", [True, False], ids=["compiling", "running"])
def test_an_interrupt_at_any_point_and_then_a_good_call(slope_of, is_first):
    errors, slope = np.geterr(), slope_of(powers)
    slope(1.0)

    def prepared():
        return slope_of(fresh(powers)) if is_first else slope

    steps = interrupted(lambda: prepared()(2.0), at=-1)
    for at in np.unique(np.linspace(1, steps, 5 if is_first else 40).astype(int)):
        slope = prepared()
        interrupted(lambda: slope(2.0), at)  # noqa: B023
        with ThreadPoolExecutor(1) as pool:  # another thread would wait for ever on a lock that was left held
            assert pool.submit(slope, 1.0).result(timeout=60) == 6.0
        assert (slope(2.0), np.geterr()) == (17.0, errors)


@pytest.mark.parametrize("form", [lambda f: f, on_tape], ids=["static", "taped"])
def test_an_interrupted_pullback_runs_again(form):
    def f(x):
        old, new = x.copy(), np.zeros(3)
        for _ in range(3):
            new[:] = np.maximum(old[::-1] * old, 0.0)
            old, new = new, old
        return old

    _, pullback = vjp(form(f), np.ones(3))
    for at in range(1, interrupted(lambda: pullback(np.ones(3)), at=-1), 3):
        interrupted(lambda: pullback(np.full(3, 9.0)), at)
        assert pullback(np.ones(3))[0].tolist() == [8.0, 8.0, 8.0]


@each_mode
def test_an_exception_and_then_a_good_call(slope_of):
    def f(x):
        y = powers(x)
        if x < 0.0:
            raise ValueError("negative")
        return y

    slope = slope_of(f)
    for _ in range(2):
        with pytest.raises(ValueError, match="negative"):
            slope(-1.0)
        assert slope(2.0) == 17.0


def test_a_derivative_called_inside_itself():
    def f(x, depth):
        return x**3 if depth == 0 else x * df(x, depth - 1)

    df = grad(f)
    assert_allclose([df(2.0, depth) for depth in range(3)], [12.0, 36.0, 108.0])


# It looks like its function


@pytest.mark.parametrize("make", [grad, value_and_grad, jacobian, hessian, hvp, tangentish.checkpoint])
def test_it_keeps_the_name_docstring_and_signature(make):
    def energy(x: float, /, stiffness: float = 2.0, *, rest=0.0) -> float:
        """Of a spring."""

    made = make(energy)
    for name in ("__name__", "__qualname__", "__module__", "__doc__"):
        assert getattr(made, name) == getattr(energy, name)
    assert inspect.signature(made) == inspect.signature(energy)
    assert inspect.unwrap(made) is energy


def test_an_interrupt_while_the_rules_load():
    script = """import sys, numpy as np, tangentish
def interrupt(frame, *_):
    if frame.f_globals.get("__name__") == "tangentish_rules.numpy.exponential":
        raise KeyboardInterrupt
df = tangentish.grad(lambda x: np.sin(x) + np.exp(x))
sys.settrace(interrupt)
try:
    df(0.0)
except KeyboardInterrupt:
    print("interrupted", df(0.0))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "interrupted 2.0\n"
