"""`vmap`, and Jacobians whose seeds run in batches."""

import pickle

import numpy as np
import pytest
from checker import assert_same
from samples import ALL

import tangentish
from tangentish import TangentishError, explain, grad, jacobian, source, vmap
from tangentish.api import products
from tangentish.runtime.structures import is_inexact, leaves, map_leaves

X = np.random.default_rng(0).uniform(0.5, 1.5, (5, 3))
MIXING = np.arange(9.0).reshape(3, 3) / 10


def stacked(f, *args):
    return map_leaves(lambda *parts: np.stack(parts), *(f(*each) for each in zip(*args, strict=True)))


def simulation(x):
    path, state = np.zeros((4, 3)), np.ones(3)
    for step in range(4):
        first = state[0]
        state[1:] += 0.1 * np.sin(MIXING @ (state * x))[1:]
        state[0] = x[step % 3]
        path[step] = state * first
    return path


def branching(x):
    total = 0
    for entry in x:
        if entry > 1.0:
            total = total + np.log(entry)
    return total


def ragged_inside(x):
    return np.sum(x[x > 1.0] ** 2)


def structured(x):
    return {"sorted": np.sort(x), "pair": (x[np.argmax(x)], 2), "matrix": np.array([[x[0], 0.0], [1.0, x[1]]])}


@pytest.mark.parametrize("f", [simulation, branching, ragged_inside, structured, grad(branching)])
def test_vmap_is_a_loop_that_stacks(f):
    mapped = vmap(f)
    assert_same(mapped(X), stacked(f, X), 1e-14)
    assert explain(mapped) == []


def test_only_what_differs_between_examples_loops():
    assert "for example" not in source(vmap(simulation), X)
    assert "for example" in source(vmap(branching), X)


@pytest.mark.parametrize("f", [simulation, branching])
def test_vmap_under_jit(f):
    assert_same(vmap(f, jit=True)(X), stacked(f, X), 1e-13)


def test_axes():
    def f(a, b, scale):
        return a * b["u"] + b["v"], scale

    found = vmap(f, (1, {"u": 0, "v": None}, None), (-1, None))(X.T, {"u": X, "v": 2.0}, 3.0)
    assert_same(found, ((X * X + 2.0).T, np.float64(3.0)), 0.0)
    assert_same(vmap(lambda a, b: a["u"] * b)({"u": X}, X), X * X, 0.0)
    assert_same(vmap(lambda a, b: a * b)(X, b=X), X * X, 0.0)


def test_effects_happen_once_for_each_example(capsys):
    def f(x, rng):
        print("call")
        x[0] = 0.0
        return x * rng.normal()

    given, rng = X.copy(), np.random.default_rng(1)
    assert_same(vmap(f, (0, None))(given, np.random.default_rng(1)), stacked(lambda x: f(x, rng), X.copy()), 0.0)
    assert capsys.readouterr().out == "call\n" * 10
    assert not given[:, 0].any()


@pytest.mark.parametrize("f", [simulation, branching])
def test_vmap_composes_with_derivatives(grad, f):
    def total(x):
        return np.sum(f(x) ** 2)

    want = stacked(tangentish.grad(total), X)
    assert_same(grad(lambda xs: np.sum(vmap(total)(xs)))(X), want, 1e-12)
    assert_same(vmap(tangentish.grad(total))(X), want, 1e-12)
    assert_same(vmap(jacobian(f))(X), stacked(jacobian(f), X), 1e-12)
    assert_same(vmap(vmap(total))(np.stack([X, 2 * X])), np.stack([stacked(total, X), stacked(total, 2 * X)]), 1e-12)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: vmap(np.add)(X, X[1:]), r"lengths \[4, 5\]"),
        (lambda: vmap(np.add)(X, 2.0), "without an axis 0"),
        (lambda: vmap(np.add, (0,))(X, X), "in_axes does not match"),
        (lambda: vmap(np.sin, None)(X), "no argument is mapped"),
        (lambda: vmap(np.sin, 0, None)(X), "differs between examples"),
        (lambda: grad(lambda x: np.sum(vmap(lambda a, b: a * b)(x, x[:1])))(X), r"lengths \[1, 5\]"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(TangentishError, match=f"test_batching.py.*{cause}"):
        call()


def test_a_mapped_function_can_be_pickled():
    assert_same(pickle.loads(pickle.dumps(vmap(simulation, 1)))(X.T), stacked(simulation, X), 1e-14)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_seeds_run_together_or_in_chunks(mode, monkeypatch):
    def f(x):
        return np.tanh(np.outer(x, x)) @ x

    x, whole = np.linspace(0.1, 1.0, 40), jacobian(f, mode=mode)
    want = np.stack([tangentish.jvp(f, (x,), (each,))[1] for each in np.eye(40)], axis=1)
    assert_same(whole(x), want, 1e-13)
    assert "[:, " in source(whole) or "None" in source(whole)
    monkeypatch.setattr(products, "BATCH_BYTES", 100_000)
    assert_same(whole(x), want, 1e-13)


def test_jvp_and_vjp_take_jit():
    value, pullback = tangentish.vjp(simulation, X[0], jit=True)
    tangent = tangentish.jvp(simulation, (X[0],), (X[1],), jit=True)[1]
    assert np.sum(tangent * value) == pytest.approx(pullback(value)[0] @ X[1])


def check_batched(sample):
    args = sample.draw(0)
    if not all(map(is_inexact, leaves(args))) or any(map(np.iscomplexobj, leaves(args))):
        return
    argnums = tuple(range(len(args)))
    for mode in ("forward", "reverse"):
        whole = jacobian(sample.function, argnums, mode=mode)
        assert_same(whole(*args), whole._by_rows(lambda f, *a, **k: f(*a, **k), args, {}, tuple(args)), 2e-3)
    batch = map_leaves(lambda leaf: np.stack([leaf, leaf * (1 - 2.0**-10)]), args)
    examples = (map_leaves(lambda leaf, k=k: leaf[k].copy(), batch) for k in range(2))
    want = map_leaves(lambda *parts: np.stack(parts), *(sample.function(*each) for each in examples))
    assert_same(vmap(sample.function)(*batch), want, 2e-3)


@pytest.mark.parametrize("sample", ALL[1::36], ids=repr)
def test_rules_in_batches(sample):
    check_batched(sample)


GRID = np.linspace(0.0, 1.0, 7)


def table_of_bumps(p, width):
    return p[0::3] * np.exp(-(((GRID[:, None] - p[1::3]) / width) ** 2)) - p[0] * GRID[:, None]


SUMS = {
    "rows": lambda p: np.sum(table_of_bumps(p, p[2::3]), axis=1),
    "columns": lambda p: table_of_bumps(p, p[2::3]).sum(0),
    "all": lambda p: np.sum(table_of_bumps(p, p[2::3])),
    "a length of one": lambda p: np.sum(table_of_bumps(p, p[2:3]), -1),
    "a column's rows": lambda p: np.sum(p[:, None] * GRID / p[1], axis=1),
    "a column's columns": lambda p: np.sum(np.sin(p[:, None] * GRID) + p[:1], axis=0),
}


@pytest.mark.parametrize("name", SUMS)
def test_a_sum_over_broadcast_parameters_needs_no_table_for_each_seed(name):
    f, p = SUMS[name], np.linspace(0.5, 1.5, 9)
    columns = [tangentish.jvp(f, (p,), (seed,))[1] for seed in np.eye(9)]
    whole = tangentish.jacobian(f, mode="forward")
    np.testing.assert_allclose(whole(p), np.stack(columns, -1), atol=1e-13)
    assert "axis=2" not in tangentish.source(whole)
