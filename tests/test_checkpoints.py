"""`checkpoint` changes what is kept, and nothing else."""

import tracemalloc

import numpy as np
import pytest
from forms import FORMS

from tangentish import checkpoint, explain, grad, hvp, jvp

START = np.linspace(0.1, 1.0, 2000)


def react(u, rate, steps):
    for _ in range(steps):
        u = u + rate * np.sin(u)
    return u


def react_in_place(u, rate, steps):
    for _ in range(steps):
        u[1:] += rate * np.sin(u[:-1])
    return u


def react_into_copies(u, rate, steps):
    for _ in range(steps):
        new = u.copy()
        new[1:] += rate * np.sin(u[:-1])
        u = new
    return u


def react_flattened(u, rate, steps):
    for _ in range(steps):
        column = u.reshape(-1, 1)
        column[1:] += rate * np.sin(column[:-1])
    return u.reshape(-1)


def simulation(block, blocks=12):
    def loss(u, rate):
        for _ in range(blocks):
            u = block(u, rate, 12)
            u[0] = 0.5 * u[1]
        return np.sum(u**2)

    return loss


def arrays_at_peak(function, *args):
    function(*args)
    tracemalloc.start()
    function(*args)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / START.nbytes


each_step = pytest.mark.parametrize("step", [react, react_in_place, react_into_copies, react_flattened])


@each_step
def test_it_saves_memory_and_gives_the_same_gradient(step):
    stored, recomputed = (grad(simulation(each), (0, 1)) for each in (step, checkpoint(step)))
    assert explain(recomputed, START, 0.01) == []
    for got, want in zip(recomputed(START, 0.01), stored(START, 0.01), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-12)
    assert arrays_at_peak(recomputed, START, 0.01) < arrays_at_peak(stored, START, 0.01) / 2.5


@each_step
@pytest.mark.parametrize("vjp", FORMS.values(), ids=FORMS)
def test_a_pullback_runs_twice(step, vjp):
    u = START[:5].copy()
    want = grad(simulation(step, 2))(u, 0.1)
    _, pullback = vjp(simulation(checkpoint(step), 2), u, 0.1)
    u[:] = 0.0
    for _ in range(2):
        np.testing.assert_allclose(pullback(1.0)[0], want, rtol=1e-12)


def advance_views(u, v, rate):
    for _ in range(12):
        v -= rate * np.sin(u)
        u += rate * v


def advance_state(state, rate):
    for _ in range(12):
        state["v"] -= rate * np.sin(state["u"])
        state["u"] = state["u"] + rate * state["v"]
    return [state["u"], 2.0 * state["v"]]


def with_views(start, rate, wrap):
    u, v = np.zeros((2, len(start)))
    u += start
    for _ in range(12):
        wrap(advance_views)(u, v, rate)
    return np.sum(u * v)


def with_state(start, rate, wrap):
    state, total = {"u": start, "v": np.zeros_like(start)}, 0.0
    for _ in range(12):
        pair = wrap(advance_state)(state, rate)
        pair.reverse()
        total += np.sum(pair[0] * pair[1])
    return total + np.sum(state["u"] * state["v"])


@pytest.mark.parametrize("loss", [with_views, with_state])
def test_inputs_that_share_memory_or_are_containers(loss):
    slope, plain = grad(loss, (0, 1)), lambda f: f
    assert explain(slope, START, 0.01, checkpoint) == []
    _, pullback = FORMS["default"](lambda *args: loss(*args, checkpoint), START, 0.01)
    for found in (slope(START, 0.01, checkpoint), pullback(1.0), pullback(1.0)):
        for got, want in zip(found, slope(START, 0.01, plain), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-10)
    assert arrays_at_peak(slope, START, 0.01, checkpoint) < arrays_at_peak(slope, START, 0.01, plain) / 2


def test_it_nests():
    def loss(u, wrap):
        @wrap
        def outer(u):
            for _ in range(6):
                u = wrap(react)(u, 0.01, 6)
            return u

        for _ in range(6):
            u = outer(u)
        return np.sum(u**2)

    np.testing.assert_allclose(grad(loss)(START, checkpoint), grad(loss)(START, lambda f: f), rtol=1e-12)
    assert arrays_at_peak(grad(loss), START, checkpoint) < 30


def test_it_saves_memory_in_the_taped_form():
    def loss(u, block):
        try:
            for _ in range(10):
                u = block(u, 0.01, 30)
        finally:
            pass
        return np.sum(u**2)

    block = checkpoint(react)
    np.testing.assert_allclose(grad(loss)(START, block), grad(lambda u: np.sum(react(u, 0.01, 300) ** 2))(START))
    assert arrays_at_peak(grad(loss), START, block) < 100


def test_a_print_is_not_repeated(capsys):
    @checkpoint
    def step(x):
        print("step")
        return np.sin(np.sin(x))

    slope = grad(lambda x: step(x) ** 2)
    assert slope(0.0) == 0.0 and explain(slope, 0.0) == []
    assert capsys.readouterr().out == "step\n"


def test_a_random_draw_is_stored_and_explained():
    @checkpoint
    def step(x, rng):
        return x * rng.normal()

    slope = grad(lambda x, rng: step(x, rng))
    assert slope(1.0, np.random.default_rng(0)) == np.random.default_rng(0).normal()
    (note,) = explain(slope, 1.0, np.random.default_rng(0))
    assert "test_checkpoints.py" in note and "must not happen twice" in note


def test_an_input_that_changes_later_is_seen_as_it_was():
    def f(x, weights):
        y = checkpoint(lambda: np.sin(weights * x))()
        weights[:] = 0.0
        return np.sum(y)

    np.testing.assert_allclose(grad(f)(0.0, np.array([1.0, 2.0])), 3.0)


def test_it_is_harmless_elsewhere():
    plain, marked, u = simulation(react, 2), simulation(checkpoint(react), 2), START[:4]
    assert marked(u, 0.1) == plain(u, 0.1)
    assert jvp(marked, (u, 0.1), (u, 1.0)) == jvp(plain, (u, 0.1), (u, 1.0))
    np.testing.assert_allclose(hvp(marked)(u, 0.1, u), hvp(plain)(u, 0.1, u))


def test_it_decorates_a_method():
    class Model:
        rate = 0.5

        @checkpoint
        def step(self, x):
            return self.rate * x**3

    assert grad(Model().step)(2.0) == 6.0
