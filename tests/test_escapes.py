"""A differentiated value that leaves the compiler's sight comes back with its derivative, or is refused."""

import ast
import collections
import copy
import csv
import decimal
import enum
import fractions
import functools
import heapq
import io
import json
import logging
import math
import os
import re
import subprocess
import sys
import types
import warnings

import numpy as np
import pytest
import scipy.integrate

import tangentish
from tangentish import TangentishError

X = np.array([1.1, 0.7])
W = np.array([0.7, -1.3])


def assert_refused(grad, f, *args, match):
    for differentiate in (grad(f, may_fall_back=True), lambda *at: tangentish.jvp(f, at, (X, *[None] * len(args)))):
        with pytest.raises(TangentishError, match=rf"test_escapes.py:\d+: .*{match}"):
            differentiate(X, *args)


# Text, bytes and files


def through_stream(x):
    stream = io.StringIO()
    print(x[0], file=stream)
    stream.seek(0)
    return sum(float(line) for line in stream)


def through_csv(x):
    stream = io.StringIO()
    stream.write(f"{x[0]},{x[1]}\n")
    return float(next(csv.reader(io.StringIO(stream.getvalue())))[1])


def through_bytes(x):
    file = io.BytesIO()
    np.savez(file, x=x)
    file.seek(0)
    return np.load(file)["x"].sum()


def through_an_exception(x):
    try:
        raise ValueError(x[0])
    except ValueError as error:
        return float(str(error))


def through_a_warning(x):
    with warnings.catch_warnings(record=True, action="always") as caught:
        warnings.warn(str(x[0]), stacklevel=1)
    return float(str(caught[0].message))


LOG, LOGGED = logging.Logger("in memory"), io.StringIO()
LOG.addHandler(logging.StreamHandler(LOGGED))


def through_a_log(x):
    LOG.warning("%s", x[0])
    return float(LOGGED.getvalue().split()[-1])


READ_BACK = {
    "warning": through_a_warning,
    "log": through_a_log,
    "str": lambda x: float(str(x[0])),
    "f-string": lambda x: float(f"{x[0]:.12f}"),
    "percent": lambda x: np.float64("%.12f" % x[0]),  # noqa: UP031
    "format": lambda x: complex("{}".format(x[0])).real,  # noqa: UP032
    "split": lambda x: sum(map(float, str(x).strip("[]").split())),
    "characters": lambda x: float("".join(each for each in str(x[:1]) if each not in "[]")),
    "array": lambda x: np.array([str(x[0]), "2"], float).sum(),
    "mixed array": lambda x: np.array([x[1], str(x[0])], float).sum(),
    "fromstring": lambda x: np.fromstring(f"{x[0]} {x[1]}", sep=" ").sum(),
    "loadtxt": lambda x: np.loadtxt(io.StringIO(f"{x[0]} {x[1]}")).sum(),
    "json": lambda x: json.loads(json.dumps({"x": x.tolist()}))["x"][0],
    "literal": lambda x: ast.literal_eval(repr(x.tolist()))[0],
    "regex": lambda x: float(re.search(r"[\d.]+", f"a = {x[0]}").group()),
    "decimal": lambda x: float(decimal.Decimal(str(x[0]))),
    "fraction": lambda x: float(fractions.Fraction(str(x[0]))),
    "encoded": lambda x: float(str(x[0]).encode().decode()),
    "buffer": lambda x: np.frombuffer(x.tobytes()).sum(),
    "callback": lambda x: (lambda text: scipy.integrate.quad(lambda t: t * float(text), 0, 1)[0])(str(x[0])),
    "stream": through_stream,
    "csv": through_csv,
    "bytes": through_bytes,
    "exception": through_an_exception,
}


@pytest.mark.parametrize("name", READ_BACK)
def test_a_number_that_is_read_back_is_refused(grad, name):
    read = READ_BACK[name]
    assert_refused(grad, lambda x: read(x) * x[1], match="read back")


def saved(x, folder):
    np.save(folder / "x.npy", x)
    return np.load(folder / "x.npy").sum()


def written(x, folder):
    with open(os.path.join(folder, "x.txt"), "w") as file:
        file.write(f"{x[0]}")
    with open(os.path.join(folder, "x.txt")) as file:
        return float(file.read())


def by_path(x, folder):
    (folder / "x.txt").write_text(str(x[0]))
    return float((folder / "x.txt").read_text())


def by_another_program(x, folder):
    np.savetxt(folder / "in.txt", x)
    subprocess.run([sys.executable, "-S", "-c", "open('out.txt', 'w').write(open('in.txt').read())"], cwd=folder)
    return np.loadtxt(folder / "out.txt").sum()


def save_in_a_loop(x, folder):
    for _ in range(2):
        np.save(folder, x := np.sin(x))
    return x


def saved_by_a_compiled_helper(x, folder):
    name = str(folder / "x.npy")
    return save_in_a_loop(x, name).sum() * np.load(name).sum()


@pytest.mark.parametrize("f", [saved, written, by_path, by_another_program, saved_by_a_compiled_helper])
def test_a_file_that_is_read_back_is_refused(grad, f, tmp_path):
    assert_refused(grad, f, tmp_path, match="read back")


def test_text_that_is_only_shown_is_harmless(grad, tmp_path):
    np.savetxt(tmp_path / "weights.txt", W)
    os.utime(tmp_path / "weights.txt", (0, 0))

    def f(x, folder):
        weights = np.loadtxt(os.path.join(folder, "weights.txt"))
        message = f"x is {x[0]:.2f}".upper()
        print(message, x)
        logging.getLogger("test").info(message)
        with open(os.path.join(folder, "log.txt"), "a") as log:
            log.write(message)
        return np.sum(weights * x) * float("2.0") * len(message)

    np.testing.assert_allclose(grad(f)(X, str(tmp_path)), 18.0 * W)


def test_constants_are_read_after_a_value_was_saved(grad, tmp_path):
    np.savez(tmp_path / "weights.npz", weights=W)
    os.utime(tmp_path / "weights.npz", (0, 0))

    def f(x):
        np.save(tmp_path / "x.npy", x)
        return np.sum(np.load(tmp_path / "weights.npz")["weights"] * x)

    np.testing.assert_allclose(grad(f, may_fall_back=True)(X), W)


# Memory that does not hold floats

RECORD = np.dtype([("mass", float), ("speed", float)])


def by_row(x):
    bodies = np.zeros(2, RECORD)
    bodies["speed"][:] = x
    return bodies[1]["speed"]


def by_buffer(x):
    memory = bytearray(16)
    np.frombuffer(memory)[:] = x
    return np.frombuffer(memory).sum()


def by_nditer(x):
    y = np.zeros(2)
    for entry in np.nditer(y, op_flags=["readwrite"]):
        entry[...] = x[0]
    return y.sum()


def by_unfilled_list(x):
    row = [None] * (len(x) + 1)
    for k in range(len(x)):
        row[k] = x[k]
    return np.array(row)[0]


@pytest.mark.parametrize("f", [by_row, by_buffer, by_nditer, by_unfilled_list, lambda x: np.array([x[0], None])[0]])
def test_memory_of_another_kind_is_refused(grad, f):
    assert_refused(grad, f, match="")


# Code that compiled code calls back


class Settings:
    decay = 1.0


config = types.ModuleType("config")
stiffness = 1.0
evaluations = 0


def through_a_class(x):
    Settings.decay = x[0]
    return scipy.integrate.quad(lambda t: math.exp(-Settings.decay * t), 0.0, 1.0)[0]


def through_a_module(x):
    config.decay = x[0]
    return scipy.integrate.quad(lambda t: math.exp(-config.decay * t), 0.0, 1.0)[0]


def integrand(t):
    return integrand.gain * t


def through_a_function_attribute(x):
    integrand.gain = x[0]
    return scipy.integrate.quad(integrand, 0.0, 1.0)[0]


@functools.lru_cache
def frequency():
    return math.sqrt(stiffness)


def through_a_cached_function(x):
    global stiffness
    stiffness = x[0]
    frequency.cache_clear()
    return frequency()


class Reading(enum.Enum):
    STIFFNESS = 0

    def __call__(self, t):
        return stiffness * t


def through_a_callable_object(x):
    global stiffness
    stiffness = x[0]
    return scipy.integrate.quad(Reading.STIFFNESS, 0.0, 1.0)[0]


@pytest.mark.parametrize(
    "f",
    [
        through_a_class,
        through_a_module,
        through_a_function_attribute,
        through_a_cached_function,
        through_a_callable_object,
    ],
)
def test_a_callback_that_reaches_a_differentiated_value_is_followed_or_refused(grad, f):
    if f is through_a_cached_function:
        assert_refused(grad, f, match="no derivative rule")
    else:
        x, step = np.array([0.7, 1.3]), np.array([1e-5, 0.0])
        assert grad(f, may_fall_back=True)(x)[0] == pytest.approx((f(x + step) - f(x - step)) / 2e-5)


def counted(t):
    global evaluations
    evaluations += 1
    Settings.decay = 3.0
    return t * t


def test_a_callback_assigns_what_the_function_reads(grad):
    def f(x):
        before = evaluations
        scipy.integrate.quad(counted, 0.0, 1.0)
        return (evaluations - before) * x[0] + Settings.decay * x[1]

    Settings.decay = 1.0
    np.testing.assert_allclose(grad(f, may_fall_back=True)(X), [21.0, 3.0])


def test_a_key_is_never_called_while_compiling(grad):
    calls, misfits = [], np.zeros(2)

    def misfit(model):
        calls.append(model)
        return misfits[model]

    def f(x):
        misfits[:] = [3.0, 1.0]
        best = min((0, 1), key=misfit)
        misfits[:] = 0.0
        return x[best] ** 2

    np.testing.assert_allclose(grad(f, may_fall_back=True)(X), [0.0, 1.4])
    assert calls == [0, 1]


class Lazy:
    def __init__(self, position):
        self.position = position

    @functools.cached_property
    def cost(self):
        return self.position**2

    def __lt__(self, other):
        return self.cost < other.cost

    def __hash__(self):
        return hash(self.cost)


@pytest.mark.parametrize(
    "pick",
    [min, lambda items: sorted(items)[0], lambda items: (heapq.heapify(items), items[0])[1], lambda s: set(s).pop()],
)
def test_a_number_that_a_comparison_stores_is_refused(grad, pick):
    assert_refused(grad, lambda x: pick([Lazy(x[0]), Lazy(x[1])]).cost * x[0], match="was not\\s+followed")


@pytest.mark.parametrize("base", [object, collections.UserList])
def test_the_effect_of_a_special_method_happens_once(base):
    calls = []

    class Coin(base):
        def __bool__(self):
            calls.append(None)
            return True

    coin = Coin()
    toss = tangentish.checkpoint(lambda x: x * x if coin else np.sin(x))
    np.testing.assert_allclose(tangentish.jacobian(toss)(X), np.diag(2 * X))
    np.testing.assert_allclose(tangentish.grad(lambda x: np.sum(toss(x) ** 2))(X), 4 * X**3)
    assert len(calls) == 2


def test_a_library_keeps_a_differentiated_value(grad, tmp_path, monkeypatch):
    (tmp_path / "units.py").write_text(
        "scale = 1.0\ndef set_scale(value):\n    global scale\n    scale = value\ndef area():\n    return scale**2\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("tangentish.objects.callables._is_installed", lambda file: "site-" in file or "units" in file)
    monkeypatch.delitem(sys.modules, "units", raising=False)
    import units

    def by_setter(x):
        units.set_scale(x[0])
        return units.area()

    def by_attribute(x):
        units.scale = x[1]
        return units.area()

    def reads_afterwards(x):
        units.set_scale(5.0)
        return units.scale * x[0]

    np.testing.assert_allclose(grad(by_setter, may_fall_back=True)(X), [2.2, 0.0])
    np.testing.assert_allclose(grad(by_attribute, may_fall_back=True)(X), [0.0, 1.4])
    np.testing.assert_allclose(grad(reads_afterwards, may_fall_back=True)(X), [5.0, 0.0])


# Objects under a checkpoint


class Slotted:
    __slots__ = ("u",)

    def __init__(self, u):
        self.u = u

    def __getstate__(self):
        raise TypeError("this object cannot be pickled")


def advance(state, gain):
    state.u = np.sin(state.u) * gain


def test_an_object_with_slots_is_changed_under_a_checkpoint(grad):
    def f(x, step):
        state = Slotted(x * x)
        for _ in range(3):
            step(state, x[0])
        return np.sum(W * state.u)

    tangentish.check_grad(f, X, advance)
    np.testing.assert_allclose(grad(f)(X, tangentish.checkpoint(advance)), grad(f)(X, advance))


def test_an_argument_with_slots_is_assigned_to(grad):
    def f(x, state):
        advance(state, x)
        return np.sum(state.u)

    np.testing.assert_allclose(grad(f)(X, Slotted(W)), np.sin(W))
    assert tangentish.jvp(f, (X, Slotted(W)), (X, None))[1] == pytest.approx(np.sin(W) @ X)


def test_a_lookup_that_can_only_give_none_is_none(grad):
    def f(x, options):
        scale = options.get(str(x.shape))
        return np.sum(x) if scale is None else 0.0

    np.testing.assert_array_equal(grad(f)(np.ones(2), {}), [1.0, 1.0])


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_takes_the_fields_as_they_are_stored(duplicate):
    class Reversing:
        def __init__(self, values):
            self.values = values

        def __getattribute__(self, name):
            found = object.__getattribute__(self, name)
            return found[::-1] if name == "values" else found

    np.testing.assert_array_equal(tangentish.grad(lambda x: duplicate(Reversing(x)).values[0])(np.ones(2)), [0.0, 1.0])
