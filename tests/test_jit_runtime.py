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
from tangentish.backends.native.runtime import cache, compiler, cos, exp, expm1, log, log1p, native_kernel, sin, tanh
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
