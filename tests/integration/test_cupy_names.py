"""The stand-in against the real CuPy, which imports without a GPU. What runs on the stand-in so calls nothing else."""

import importlib
import inspect
import re

import numpy as np
import pytest
import standin
from standin import arrays, extras, functions, record, replay
from standin.nvrtc import compile_kernels

from tangentish.backends.cuda.runtime.counterparts import cupy_counterpart
from tangentish.objects.devices import numpy_counterpart

WORD = re.compile(r"[\w.]+")


@pytest.fixture
def cupy():
    with standin.real() as module:
        yield module


def test_the_recorded_signatures_are_cupys(cupy):
    """A later release may add names and parameters. If it drops one, record them again with tests/standin/record.py."""
    installed = {words[0]: words[1:] for words in map(WORD.findall, record.lines())}
    for name, *recorded in map(WORD.findall, filter(record.is_shared, functions.LINES)):
        assert set(recorded) <= set(installed[name]), name


def test_the_stand_ins_own_names_are_cupys(cupy):
    for dotted in extras.OWN:
        namespace, _, name = dotted.rpartition(".")
        assert hasattr(importlib.import_module(namespace), name), dotted
    for ours, theirs in [
        (arrays.ndarray, cupy.ndarray),
        (arrays.flatiter, cupy.flatiter),
        (functions.Ufunc, cupy.ufunc),
    ]:
        assert {name for name in vars(ours) if name[0] != "_"} <= set(dir(theirs))
    assert all(hasattr(cupy.cuda.Memory, name) for name in ("ptr", "size"))
    assert all(hasattr(cupy.cuda.MemoryPointer, name) for name in ("mem", "ptr", "__add__"))
    assert "memptr=None, strides=None" in inspect.getdoc(cupy.ndarray).partition("\n")[0]


def test_twins_are_found_in_the_real_library(cupy):
    for name in ("exp", "abs", "matmul", "sum", "size", "concatenate"):
        assert numpy_counterpart(getattr(cupy, name)) is getattr(np, name)
        assert cupy_counterpart(getattr(np, name)).function is getattr(cupy, name)
    assert numpy_counterpart(cupy.add.at) == np.add.at and numpy_counterpart(cupy.ndarray.sum) is np.ndarray.sum
    assert numpy_counterpart(cupy.random.rand) is cupy.random.rand and cupy_counterpart(np.insert) is None


def test_the_real_library_checks_a_replayed_call(cupy, monkeypatch):
    monkeypatch.setattr(replay, "calls", {})
    points = arrays.wrap(np.ones((3, 2)))
    replay.note("cupy:interp", (points[0], points[0], points[0]), {})
    assert replay.rejected() == []
    replay.note("cupy:interp", (points[:, 0], points[0], points[0]), {})
    assert len(replay.rejected()) == 1


def test_nvrtc_refuses_a_wrong_kernel():
    with pytest.raises(AssertionError, match="undefined"):
        compile_kernels([("float64 x", "float64 y", "y = softplus(x)")])
