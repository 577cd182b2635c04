"""Threads share the loops whose iterations are independent, and no others."""

import concurrent.futures
import math
import tracemalloc

import numpy as np
import pytest
from jit_checks import assert_alike, check_compiled, compare

import tangentish
from tangentish import grad, source, value_and_grad
from tangentish.backends.native.runtime import team

LONG = np.sin(np.arange(60_000.0))
GRID = np.sin(np.arange(160_000.0)).reshape(400, 400)


@pytest.fixture(autouse=True)
def _three_threads():
    """However many cores there are, and however busy."""
    team.WORDS[team.SIZE], team.WORDS[team.ALONE_UNTIL] = 3, 0
    team.WORDS[team.SHARES] = 0
    yield
    team.WORDS[team.SIZE] = team.count_threads()


def were_shared():
    return team.WORDS[team.SHARES] > 1


def test_a_long_loop_nest_and_its_totals():
    def f(centre, points):
        return np.sum(np.exp(-np.sum((points - centre) ** 2, axis=1)) * np.sin(points[:, 0]))

    points = LONG.reshape(-1, 3).copy()
    check_compiled(f, LONG[:3], points, argnums=(0, 1))
    assert were_shared()
    points[-1, 0] = 1e12
    assert not compare(f, LONG[:3], points, argnums=(0, 1))


def test_nests_inside_a_loop():
    def f(u):
        for _ in range(4):
            u = u + 0.1 * np.tanh(np.roll(u, 1, axis=1) - u) / (1 + np.mean(u * u))
        return np.sum(u * u)

    check_compiled(f, GRID)
    assert were_shared()


def test_nests_beside_a_matrix_product():
    check_compiled(lambda w, x: np.sum(np.tanh(np.tanh(x @ w) @ w)), GRID / 20, GRID.T.copy())
    assert were_shared()


def test_a_scatter_adds_up_a_copy_for_each_share():
    def f(x, left, right):
        return np.sum(np.sqrt(1 + (x[left] - x[right]) ** 2))

    left, right = np.random.default_rng(0).integers(500, size=(2, 50_000))
    check_compiled(f, LONG[:500], left, right)
    assert were_shared()
    right[-1] = 500
    with pytest.raises(IndexError):
        grad(f, jit=True)(LONG[:500], left, right)


def each_entry(x):
    y = np.empty(len(x))
    for i in range(len(x)):
        y[len(x) - 1 - i] = math.sin(x[i]) if x[i] > 0 else math.exp(x[i])
    return y


def backwards(x):
    y = np.zeros(2 * len(x))
    for i in range(len(x) - 1, 0, -1):
        y[2 * i] = math.sin(x[i] * x[i - 1])
    return y


def summed(x):
    total = 5.0
    for i in range(len(x)):
        for j in range(3):
            if x[i] > 0:
                total -= math.cos(j * x[i])
    return total


def recurrence(x):
    y = x.copy()
    for i in range(1, len(x)):
        y[i] = math.sin(y[i - 1] + x[i])
    return y


def total_that_is_read(x):
    y, total = np.empty(len(x)), 0.0
    for i in range(len(x)):
        total += math.sin(x[i])
        y[i] = total
    return y


def total_that_is_reset(x):
    total = 0.0
    for i in range(len(x)):
        total = total + math.sin(x[i]) if x[i] < 0.9 else 0.0 * x[i]
    return total


def total_that_doubles(x):
    total = 0.0
    for i in range(len(x)):
        total = total + (total if i == 50_000 else math.sin(x[i]))
    return total


def scratch_that_carries(x):
    y, last = np.empty(len(x)), np.zeros(1)
    for i in range(len(x)):
        y[i] = math.sin(last[0])
        last[0] = x[i]
    return y


def colliding_indices(x):
    y = np.zeros(len(x))
    for i in range(len(x)):
        y[i - i % 25_000] = math.sin(x[i])
    return y


def through_a_list(x):
    boxes = []
    for k in range(len(x) // 30_000):
        boxes.append(np.full(2, x[k]))
    for i in range(len(x)):
        boxes[i % 2][0] = math.sin(boxes[i % 2][0] + x[i])
    return boxes[0][0] + boxes[1][0]


def until_found(x):
    y = np.zeros(len(x))
    for i in range(len(x)):
        y[i] = math.sin(x[i])
        if i > 100 and x[i] > 0.9:
            break
    return y


INDEPENDENT = [each_entry, backwards, summed]
DEPENDENT = [recurrence, total_that_is_read, total_that_is_reset, total_that_doubles, scratch_that_carries]
DEPENDENT += [colliding_indices, through_a_list, until_found]


@pytest.mark.parametrize("f", INDEPENDENT + DEPENDENT)
def test_a_users_loop(f):
    got = tangentish.jvp(f, (LONG,), (LONG[::-1].copy(),), jit=True)
    assert were_shared() == (f in INDEPENDENT)
    assert_alike(got, tangentish.jvp(f, (LONG,), (LONG[::-1].copy(),)))


def test_examples_that_take_different_paths():
    def settle(x):
        while abs(x) > 0.01:
            x = 0.8 * math.sin(x)
        return x

    slopes = tangentish.vmap(grad(settle), jit=True)
    got = slopes(LONG[:3000])
    assert were_shared()
    assert_alike(got, np.array([grad(settle)(each) for each in LONG[:3000]]))


def test_the_result_does_not_depend_on_who_runs_a_share():
    df = value_and_grad(lambda x: np.sum(np.exp(np.sin(x) * np.sum(np.tanh(x)) / len(x))), jit=True)
    assert "in_threads(" in source(df, GRID.ravel())
    want = df(GRID.ravel())
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        for value, gradient in pool.map(df, [GRID.ravel()] * 30):
            assert value == want[0]
            np.testing.assert_array_equal(gradient, want[1])


def test_each_example_frees_its_tape():
    def simulate(u):
        steps = 0
        while steps < 300 + 100 * u[0]:
            u, steps = np.sin(u), steps + 1
        return np.sum(u)

    slopes, examples = tangentish.vmap(grad(simulate), jit=True), GRID[:200].copy()
    assert_alike(slopes(examples)[-1], grad(simulate)(examples[-1]))
    tracemalloc.start()
    slopes(np.tile(examples, 2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6  # all the tapes would take 380 MB


def likelihood(theta, x):
    total = 0.0
    for i in range(len(x)):
        total += np.log(1.0 + np.exp(theta[0] * x[i] + theta[1]) ** 2)
    return total


def all_pairs(theta, x):
    total, x = 0.0, x[:300] * theta[0]
    for i in range(1, len(x)):
        for j in range(len(x) - 1, 1, -1):
            total += np.exp(-theta[1] * np.sin(x[i] - x[j]) ** 2)
    return total


def earlier_pairs(theta, x):
    total, x = 0.0, x[:300] * theta[0]
    for i in range(len(x)):
        for j in range(i):
            total += np.exp(-theta[1] * np.sin(x[i] - x[j]) ** 2)
    return total


def collected(theta, x):
    terms = [theta[1]]
    for value in x:
        terms.append(np.exp(np.sin(theta[0] * value)))
    return terms[0] * terms[-1] + terms[1] * terms[30_000]


@pytest.mark.parametrize("f", [likelihood, all_pairs, earlier_pairs, collected])
def test_a_gradients_loops_with_tapes(f):
    check_compiled(f, LONG[1:3], LONG[:-7], argnums=(0, 1))
    check_compiled(f, LONG[1:3], LONG)
    text = source(value_and_grad(f, jit=True), LONG[1:3], LONG)
    assert ("extend(memory" in text and "shorten(tape" in text) == (f is not collected)


@pytest.mark.parametrize(("first", "last", "cls"), [(0, 0, float), (0, 9, np.float64), (59_000, 60_000, np.float64)])
def test_a_total_keeps_its_class_unless_some_share_adds_to_it(first, last, cls):
    def f(x, first, last):
        total = 1.5
        for i in range(len(x)):
            if first <= i < last:
                total += np.exp(np.sin(x[i]))
        return total

    value, _ = tangentish.jvp(f, (LONG, first, last), (LONG, None, None), jit=True)
    assert were_shared()
    assert (type(value), value) == (cls, pytest.approx(f(LONG, first, last)))
