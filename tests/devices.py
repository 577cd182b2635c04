"""Run one call on NumPy arrays and on CuPy's, and compare."""

import copy
import sys

import numpy as np
import pytest
import standin
from checker import assert_same, is_single, random_like

from tangentish.api.derivative import Derivative
from tangentish.backends.selection import running
from tangentish.driver import cache
from tangentish.driver.request import Request, caller
from tangentish.runtime.structures import leaves, map_leaves


@pytest.fixture(scope="module", params=["standin", pytest.param("real", marks=pytest.mark.gpu)])
def cp(request):
    cache._shared.cache_clear()  # compiled code holds on to the CuPy that it was compiled for
    with standin.real() if request.param == "real" else standin.installed() as module:
        yield module


@pytest.fixture(scope="module", autouse=True)
def kernels_compile():
    """Whatever kernels and calls a module's tests have made on the stand-in, NVRTC and CuPy must take as well."""
    yield
    from standin.nvrtc import compile_kernels

    compile_kernels(standin.kernels.made)
    standin.kernels.made.clear()
    with standin.real() as cupy:
        if not cupy.cuda.is_available():  # a GPU would be given addresses that do not exist
            assert not (rejected := standin.replay.rejected()), "\n".join(rejected)
    standin.replay.calls.clear()


@pytest.fixture(scope="module")
def counted():
    """The stand-in alone, for the tests that count transfers."""
    with standin.installed() as module:
        yield module


def up(tree):
    return map_leaves(lambda leaf: sys.modules["cupy"].asarray(leaf) if isinstance(leaf, np.ndarray) else leaf, tree)


def down(tree):
    return map_leaves(lambda leaf: leaf.get() if isinstance(leaf, sys.modules["cupy"].ndarray) else leaf, tree)


def count(call, *args):
    """The transfers and launches of a call that has been compiled."""
    call(*args)
    standin.counts.reset()
    call(*args)
    return copy.copy(standin.counts)


def taped(function, *primals):
    with running(primals, caller()) as run:
        return Derivative(function, Request(None)).call_within(run, primals, {})


def fused(function, *primals):
    return Derivative(function, Request(None, jit=True))(*primals)


def assert_pullback_agrees(vjp, function, args, expected=None):
    """In its value and its gradient, which must be where the arguments are. Those must be left as they were."""
    value, cotangent, gradient = expected or on_host(function, args)
    given, tolerance = up(args), 1e-3 if is_single((args, value)) else 1e-8
    found, pullback = vjp(function, *given)
    found = found, pullback(up(cotangent))
    for part, leaf in zip(leaves(found[1]), leaves(given), strict=True):
        assert part is None or type(part) is type(leaf)
    assert_same(down(found), (value, gradient), tolerance)
    assert_same(down(given), args, 0.0)


def on_host(function, args):
    value, pullback = taped(function, *copy.deepcopy(args))
    cotangent = random_like(value, np.random.default_rng(0))
    return value, cotangent, pullback(cotangent)
