"""Compiled code lets signal handlers run, and a process may fork while it compiles or after it has used threads."""

import contextlib
import math
import os
import signal
import threading
import time

import numpy as np
import pytest
from jit_checks import giving_up

from tangentish import grad, source, value_and_grad
from tangentish.backends.native import forking

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs interval timers and fork")

FOREVER = 10**12


class OutOfTime(Exception):
    pass


def out_of_time(*_):
    raise OutOfTime


@contextlib.contextmanager
def on_timer(handler, first=0.02, interval=0.0):
    before = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, first, interval)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def halving(x, iterations):
    error, count = 1.0, 0
    while count != iterations:
        error, count = 0.5 * error, count + 1
    return x * error


def counting(x, iterations):
    error = 1.0
    for _ in range(iterations, 0, -1):
        error = 0.5 * error
    return x * error


def nested(x, iterations):
    error = np.ones(2)
    for _ in range(iterations):
        for k in range(len(error)):
            error[k] *= 0.5
    return x * error[1]


def through_numpy(x, iterations):
    error = 1.0
    for _ in range(iterations):
        error = np.fmin(0.5 * error, 1.0)
    return x * error


@pytest.mark.parametrize("f", [halving, counting, nested, through_numpy])
def test_an_exception_from_a_handler_ends_the_call_and_spoils_no_later_one(f):
    df = grad(f, jit=True)
    assert df(1.0, 3) == 0.125
    with giving_up() as undo, pytest.raises(OutOfTime), on_timer(out_of_time):
        df(1.0, FOREVER)
    assert df(1.0, 2) == 0.25
    assert not undo.called


def test_a_handler_that_returns_lets_the_loop_go_on_and_shares_its_arrays():
    def f(x, state):
        angle = 0.0
        while not state[0]:
            state[1] += 1.0
            angle = math.sin(angle + 1.0)
        return x * state[1]

    def stop(*_):
        seen.append(state[1])
        state[0] = len(seen) == 2

    df, state, seen = grad(f, jit=True), np.zeros(2), []
    assert df(1.0, np.array([1.0, 7.0])) == 7.0
    with giving_up() as undo, on_timer(stop, interval=0.02):
        iterations = df(1.0, state)
    assert 0 < seen[0] < seen[1] == iterations
    assert not undo.called


def pairwise(x, y):
    return np.sum(np.exp(-((x[:, None] - y) ** 2)))


@pytest.fixture(scope="module")
def threaded():
    df = value_and_grad(pairwise, jit=True)
    assert "in_threads(" in source(df, np.zeros(2), np.zeros(2))

    def is_right():
        value, gradient = df(np.zeros(2000), np.zeros(2000))
        return value == 4e6 and not gradient.any()

    assert is_right()
    return df, is_right


def test_threads_stop_when_a_handler_raises(threaded):
    df, is_right = threaded
    with pytest.raises(OutOfTime), on_timer(out_of_time):
        df(np.zeros(3_000_000), np.zeros(3_000_000))
    assert is_right()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_has_threads_and_locks_of_its_own(threaded):
    def compile_slowly():
        with forking.compiling:
            has_begun.set()
            time.sleep(0.1)

    has_begun = threading.Event()
    threading.Thread(target=compile_slowly).start()
    has_begun.wait()
    if not (child := os.fork()):
        try:
            signal.alarm(60)
            os._exit(0 if threaded[1]() and grad(counting, jit=True)(1.0, 1) == 0.5 else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
