"""The runtime of compiled code: its functions, against the opcodes and NumPy, and the disk cache."""

import io
import os
import stat
import sys
import threading

import numpy as np
import pytest

from tangentish import tuning
from tangentish.backends.native import runtime
from tangentish.backends.native.loops import code, opcodes
from tangentish.backends.native.runtime import (
    cache,
    compiler,
    complex_exp,
    cos,
    exp,
    expm1,
    log,
    log1p,
    native_kernel,
    sin,
    tanh,
)
from tangentish.runtime import notices

FUNCTIONS = np.exp, np.expm1, np.log, np.log1p, np.tanh, np.sin, np.cos


def test_the_runtime_has_every_function_that_an_opcode_calls():
    applied = [each() for each in vars(opcodes).values() if isinstance(each, code.Opcode)]
    names = {each.name for each in code.functions_in(applied) if each.module == opcodes.RUNTIME}
    assert {"exp", "multiply"} <= names <= set(vars(runtime))


def test_a_formula_has_the_cost_and_effects_of_its_parts():
    guard = code.formula(opcodes.REQUIRE(opcodes.LT(opcodes.EXP(opcodes.A), 1.0)))
    assert (guard.cost, guard.effects) == (opcodes.EXP.cost, code.Effect.GUARD)


def tabulate(memory, x, y):
    for i in range(x.shape[0]):
        y[0, i], y[1, i], y[2, i], y[3, i] = exp(x[i]), expm1(x[i]), log(x[i]), log1p(x[i])
        y[4, i], y[5, i], y[6, i] = tanh(x[i]), sin(x[i]), cos(x[i])
    return ()


def compiled(dtype):
    name = dtype.__name__
    tabulate.__annotations__ = {"x": f"{name}[:] @ 1", "y": f"{name}[:, :] @ 2", "return": "()"}
    return native_kernel(otherwise=pytest.fail, writes=(2,))(tabulate)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_elementary_functions_are_good_to_a_few_ulps(dtype):
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    edges = [0, 1, np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal, np.log(info.max) - 1e-3]
    everywhere = 2.0 ** rng.uniform(info.minexp - info.nmant, info.maxexp - 1, 20_000)
    near = [rng.uniform(0, top, 20_000) for top in (2, 30, 760, 1e9)]
    x = np.concatenate([edges, everywhere, *near, np.pi / 2 * np.arange(1000)]).astype(dtype)
    x = np.concatenate([x, -x])
    compiled(dtype)(x, table := np.empty((len(FUNCTIONS), len(x)), dtype))
    for function, got in zip(FUNCTIONS, table, strict=True):
        kept = np.abs(x) < 1e9 if function in (np.sin, np.cos) else ...
        with np.errstate(all="ignore"):
            want = function(x.astype(np.longdouble)).astype(dtype)
        tolerances = {"rtol": 4 * info.eps, "atol": info.smallest_subnormal}
        np.testing.assert_allclose(got[kept], want[kept], **tolerances, err_msg=function.__name__)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TANGENTISH_CACHE", str(tmp_path / "cache"))
    return cache.folder()


def test_what_is_written_is_read_back_and_is_private(folder):
    cache.write("key", b"code")
    assert (cache.read("key"), cache.read("other")) == (b"code", None)
    assert [stat.S_IMODE(each.stat().st_mode) for each in (folder, folder / "key")] == [0o700, 0o600]


@pytest.mark.parametrize("length", [0, 10, -1])
def test_a_file_that_is_cut_short_is_ignored(folder, length):
    cache.write("key", b"code")
    (folder / "key").write_bytes((folder / "key").read_bytes()[:length])
    assert cache.read("key") is None


def test_a_file_under_another_key_is_ignored(folder):
    cache.write("key", b"code")
    (folder / "key").rename(folder / "other")
    assert cache.read("other") is None


@pytest.mark.parametrize("name", ["key", "."])
def test_what_others_could_have_written_is_ignored(folder, name):
    cache.write("key", b"code")
    (folder / name).chmod(0o777)
    assert cache.read("key") is None


def test_without_owners_only_the_users_own_folder_is_trusted(folder, tmp_path, monkeypatch):
    cache.write("key", b"code")
    monkeypatch.delattr(os, "geteuid")
    monkeypatch.setenv("HOME", str(tmp_path))
    cache.write("other", b"code")
    assert (cache.read("key"), os.listdir(folder)) == (None, ["key"])
    monkeypatch.setenv("TANGENTISH_CACHE", str(tmp_path / "AppData" / "Local" / "tangentish"))
    cache.write("key", b"code")
    assert cache.read("key") == b"code"


def test_a_folder_that_cannot_be_made_costs_only_the_caching(folder):
    folder.parent.write_text("a file is in the way")
    cache.write("key", b"code")
    assert cache.read("key") is None


def test_the_key_covers_the_tuning_constants(monkeypatch):
    before = compiler._versions.__wrapped__()
    monkeypatch.setattr(tuning, "WORK_PER_THREAD", 1)
    assert compiler._versions.__wrapped__() != before


def test_the_oldest_files_make_way(folder, monkeypatch):
    monkeypatch.setattr(tuning, "MAX_CACHE_FILES", 4)
    for age in range(5):
        cache.write(str(age), b"code")
        os.utime(folder / str(age), (age, age))
    assert sorted(each.name for each in folder.iterdir()) == ["1", "2", "3", "4"]


@pytest.mark.parametrize("is_terminal", [True, False])
def test_long_work_is_announced_only_on_a_terminal(monkeypatch, is_terminal):
    stream = io.StringIO()
    monkeypatch.setattr(stream, "isatty", lambda: is_terminal)
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(notices, "PATIENCE", 0.0)
    with notices.announcing("compiling"):
        for timer in (each for each in threading.enumerate() if isinstance(each, threading.Timer)):
            timer.join()
    assert stream.getvalue() == "tangentish: compiling...\n" * is_terminal


def combine(memory, a, b, results):
    for i in range(a.shape[0]):
        results[0, i], results[1, i] = a[i] / b[i], complex_exp(a[i])
    return ()


def divide(memory, a, b, results):
    for i in range(a.shape[0]):
        results[0, i], results[1, i] = a[i] // b[i], a[i] % b[i]
    return ()


def on_all_pairs(kernel, values):
    a, b = (each.ravel() for each in np.meshgrid(values, values))
    vector, table = f"{a.dtype}[:] @ 1", f"{a.dtype}[:, :] @ 2"
    kernel.__annotations__ = {"a": vector, "b": vector, "results": table, "return": "()"}
    native_kernel(otherwise=pytest.fail, writes=(2,))(kernel)(a, b, results := np.empty((2, len(a)), a.dtype))
    return a, b, results


def test_complex_quotients_and_exponentials_are_numpys():
    parts = [0.0, -1.5, 3.0, 1e-200, 1e200, 709.9, np.inf, -np.inf, np.nan]
    a, b, results = on_all_pairs(combine, np.array([complex(x, y) for x in parts for y in parts]))
    with np.errstate(all="ignore"):
        for got, want in zip(results, (a / b, np.exp(a)), strict=True):
            np.testing.assert_allclose(got.view(float), want.view(float), rtol=1e-14)


def test_integer_division_is_numpys():
    a, b, results = on_all_pairs(divide, np.array([0, 1, -1, 7, -7, 2, -2, 2**63 - 1, -(2**63)]))
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(results, np.divmod(a, b))
