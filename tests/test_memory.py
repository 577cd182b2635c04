"""Loops within a budget: the same derivative, the same effects, and less memory."""

import gc
import pickle
import tracemalloc
import weakref

import numpy as np
import pytest
from checker import assert_same
from forms import on_tape

from tangentish import TangentishError, explain, grad, hvp, insert_grad_of, jvp, vjp
from tangentish.api import budgets
from tangentish.driver import request

FIELD = np.random.default_rng(0).uniform(0.8, 1.2, 1000)
BUDGET = 400_000  # fifty such arrays
STEPS = 300


def relax(u, rate):
    return u + rate * (np.roll(u, 1) - u + np.sin(u))


def rotating(speed, steps):
    before, now, after = np.zeros((3, len(speed)))
    trace = np.zeros(steps)
    for t in range(steps):
        after[1:-1] = 2 * now[1:-1] - before[1:-1] + 0.2 * speed[1:-1] * np.diff(now, 2)
        after[10] += np.cos(t)
        trace[t] = after[20]
        before, now, after = now, after, before
    return trace @ trace


def adaptive(u, steps):
    t = 0.0
    while t < 0.001 * steps:
        rate = 0.002 / (1.0 + np.mean(u))
        u, t = relax(u, rate), t + rate
    return u @ u


def left_early(u, steps):
    for t in range(5 * steps, 0, -2):
        u = relax(u, 1.0 / t)
        if t < 3 * steps:
            break
    return u @ u


def shots(u, steps):
    total = 0.0
    for shot in range(1, 3):
        v = shot * u
        for _ in range(steps):
            v = relax(v, 0.01)
        total += v @ v
    return total


def with_history(u, steps):
    energies = []
    for _ in range(steps):
        u = relax(u, 0.01)
        energies.append(u @ u)
    return np.sum(np.sqrt(np.array(energies)))


def peak_of(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("f", [rotating, adaptive, left_early, shots, with_history])
def test_a_budget_changes_only_the_memory(f):
    budgeted = grad(f, memory=BUDGET)
    budgeted(FIELD, 2)
    found, peak = peak_of(lambda: budgeted(FIELD, STEPS))
    assert_same(found, grad(f)(FIELD, STEPS), 1e-12)
    assert peak < 1.5 * BUDGET
    assert "recomputed" in explain(budgeted)[0]


def test_a_container_that_the_loop_reads_may_change_afterwards():
    def f(u, steps):
        state = {"source": u}
        for _ in range(steps):
            u = relax(u, 0.01) + 0.01 * state["source"]
            last = state["source"]
        state["source"] = last * u
        return np.sum(state["source"])

    assert_same(grad(f, memory=BUDGET)(FIELD, STEPS), grad(f)(FIELD, STEPS), 1e-12)


def test_a_loop_that_always_breaks_runs_once():
    def f(u, rates):
        for rate in rates:
            u = relax(u, rate)
            break
        return u @ u

    assert_same(grad(f, memory=BUDGET)(FIELD, FIELD[:3]), grad(f)(FIELD, FIELD[:3]), 1e-12)


def test_an_insertion_under_a_branch_that_is_otherwise_dead():
    def f(u, levels):
        for level in levels:
            if level < 0.5:
                break
            with insert_grad_of(u) as du:
                du *= 2.0
        return u @ u

    assert_same(grad(f, memory=BUDGET)(FIELD, np.array([1.0, 1.0, 0.0, 1.0])), 8.0 * FIELD, 1e-12)


def test_under_jit():
    budgeted = grad(rotating, jit=True, memory=BUDGET)
    assert_same(budgeted(FIELD, STEPS), grad(rotating)(FIELD, STEPS), 1e-10)
    assert len(explain(budgeted)) == 1


def noisy(u, rng, steps=STEPS):
    for _ in range(steps):
        u = relax(u, 0.01) * (1.0 + 0.01 * rng.normal(size=len(u)))
    return u @ u


def test_draws_and_prints_happen_once(capsys):
    def f(u, rng):
        for step in range(STEPS):
            u = relax(u, 0.01 * rng.random())
            if step % 100 == 0:
                print(step)
        return u @ u

    one, other = np.random.default_rng(1), np.random.default_rng(1)
    assert_same(grad(f, memory=BUDGET)(FIELD, one), grad(f)(FIELD, other), 1e-12)
    assert one.random() == other.random()
    assert capsys.readouterr().out == "0\n100\n200\n" * 2


@pytest.mark.parametrize("jit", [False, True])
def test_past_the_default_a_call_starts_again(monkeypatch, jit):
    def f(u, rng):
        return noisy(u, rng, 2000)

    one, other = np.random.default_rng(1), np.random.default_rng(1)
    want = grad(noisy)(FIELD, other, 2000)
    for module in (budgets, request):
        monkeypatch.setattr(module, "DEFAULT_MEMORY", 10 * BUDGET)
    df = grad(f, jit=jit)
    assert_same(df(FIELD, one), want, 1e-10)
    assert one.random() == other.random()
    assert any("recomputed" in note for note in explain(df))


def test_a_pullback_runs_twice_whatever_the_caller_changes():
    speed = FIELD.copy()
    _, pullback = vjp(rotating, speed, STEPS, memory=BUDGET)
    speed[:] = 0.0
    for _ in range(2):
        assert_same(pullback(1.0)[0], grad(rotating)(FIELD, STEPS), 1e-12)


def test_a_hessian_product():
    product = pickle.loads(pickle.dumps(hvp(adaptive, memory=2 * BUDGET)))
    assert_same(product(FIELD, 100, v=FIELD), hvp(adaptive)(FIELD, 100, v=FIELD), 1e-10)
    assert "recomputed" in explain(product)[0]


def test_a_budget_that_cannot_be_met_says_what_is_needed():
    with pytest.raises(TangentishError, match=r"test_memory.py:\d+: this loop needs 0.0\d+ MiB"):
        grad(adaptive, memory=10_000)(FIELD, STEPS)


def test_a_loop_that_cannot_run_again_is_refused_only_past_the_budget():
    def f(u, rates):
        for rate in iter(rates):
            u = relax(u, float(rate))
        return u @ u

    assert_same(grad(f, memory=BUDGET)(FIELD, {0.1}), grad(f)(FIELD, {0.1}), 0.0)
    with pytest.raises(TangentishError, match=r"test_memory.py:\d+: .*memory= allows"):
        grad(f, memory=BUDGET)(FIELD, set(np.linspace(0, 0.01, STEPS)))


@pytest.mark.parametrize("derive", [grad, lambda f: lambda x: jvp(f, (x,), (x,))])
def test_a_tape_is_freed_without_the_collector(derive):
    made = []

    def function(x):
        y = np.sin(x)
        made.append(weakref.ref(y))
        return np.sum(y * y)

    gc.disable()
    try:
        derive(on_tape(function))(np.ones(3))
        assert made[-1]() is None
    finally:
        gc.enable()
