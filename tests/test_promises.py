"""What every derivative promises about effects, results and staleness, in both forms."""

import dataclasses
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tangentish import TangentishError

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # several functions here pass through a pole


def assert_exactly(got, want):
    assert_array_equal(got, np.array(want, float), strict=True)


# Differentiated arguments are never changed, and every other effect happens once.


def test_a_differentiated_argument_is_not_changed(grad):
    def f(x):
        x[0] *= x[1]
        x += 1.0
        return np.sum(x * x)

    x = np.array([2.0, 3.0])
    assert_exactly(grad(f)(x), [42.0, 36.0])
    assert_exactly(x, [2.0, 3.0])


def test_a_differentiated_argument_is_not_changed_through_a_view_in_a_helper(grad):
    def double(part):
        np.multiply(part, 2.0, out=part)

    def f(p):
        double(p["x"][1:])
        return p["x"].sum()

    p = {"x": np.array([2.0, 3.0])}
    assert_exactly(grad(f)(p)["x"], [1.0, 2.0])
    assert_exactly(p["x"], [2.0, 3.0])


def test_a_differentiated_container_is_not_changed(grad):
    def f(values):
        values[0] = values[0] * values[1]
        values.append(1.0)
        return sum(values)

    values = [2.0, 3.0]
    assert grad(f, may_fall_back=True)(values) == [3.0, 3.0]
    assert values == [2.0, 3.0]


def test_another_argument_is_written_once(grad):
    def f(x, state):
        state += x
        return np.sum(state * state)

    state = np.array([10.0, 20.0])
    assert_exactly(grad(f)(np.array([1.0, 2.0]), state), [22.0, 44.0])
    assert_exactly(state, [11.0, 22.0])


def test_a_write_that_the_result_does_not_need_still_happens(grad):
    def f(x, counts, log):
        counts[0] += 1
        log.append("called")
        return x * x

    counts, log = np.zeros(1, int), []
    assert grad(f, may_fall_back=True)(3.0, counts, log) == 6.0
    assert (counts.tolist(), log) == ([1], ["called"])


def test_a_global_is_updated_once(grad, monkeypatch):
    def f(x):
        global CALLS
        CALLS += 1
        return CALLS * x

    monkeypatch.setitem(globals(), "CALLS", 0)
    df = grad(f, may_fall_back=True)
    assert (df(1.0), df(1.0), CALLS) == (1.0, 2.0, 2)


def test_prints_happen_once_and_in_order(grad, capsys):
    def f(x):
        for step in range(2):
            x = x * x
            print(f"step {step}: {x:.1f}")
        return x

    assert grad(f)(2.0) == 32.0
    assert capsys.readouterr().out == "step 0: 4.0\nstep 1: 16.0\n"


def test_random_draws_happen_once(grad):
    def f(x, rng):
        rng.random()
        return np.sum(x * rng.normal(size=2))

    rng, twin = np.random.default_rng(7), np.random.default_rng(7)
    twin.random()
    assert_exactly(grad(f)(np.ones(2), rng), twin.normal(size=2))
    assert rng.random() == twin.random()


def test_effects_before_an_exception_happen_once(grad):
    def f(x, counts):
        counts[0] += 1.0
        if x > 0.0:
            raise ValueError("positive")
        return x

    counts = np.zeros(1)
    with pytest.raises(ValueError, match="^positive$"):
        grad(f)(1.0, counts)
    assert_exactly(counts, [1.0])


def test_dead_arithmetic_still_raises_under_errstate(grad):
    def f(x):
        with np.errstate(divide="raise"):
            np.log(x)
        return x.sum()

    with pytest.raises(FloatingPointError):
        grad(f)(np.zeros(2))


def test_the_same_object_twice_gives_partial_derivatives(grad):
    def f(a, b):
        return np.sum(a * b * b)

    x = np.array([2.0, 3.0])
    assert_exactly(grad(f)(x, x), [4.0, 9.0])
    assert_exactly(grad(f, (0, 1))(x, x), [[4.0, 9.0], [8.0, 18.0]])
    assert grad(f, (0, 1))(*[3.0] * 2) == (9.0, 18.0)


@pytest.mark.parametrize("argnums", [0, 1, (0, 1)], ids=str)
def test_a_write_into_shared_memory_is_refused(grad, argnums):
    def f(a, b):
        a[1] = 5.0
        return np.sum(a * b)

    x = np.array([1.0, 2.0, 3.0])
    with pytest.raises(TangentishError, match=r"test_promises.py:\d+: .*shares"):
        grad(f, argnums)(x[:2], x[1:])
    assert_exactly(x, [1.0, 2.0, 3.0])


def test_separate_parts_of_one_array_may_be_written(grad):
    def f(a, b):
        b *= 2.0
        return np.sum(a * b)

    x = np.array([1.0, 2.0, 3.0, 4.0])
    assert_exactly(grad(f, may_fall_back=True)(x[::2], x[1::2]), [4.0, 8.0])
    assert_exactly(x, [1.0, 4.0, 3.0, 8.0])


# A gradient is like its argument and belongs to the caller.


@dataclasses.dataclass
class Model:
    weights: np.ndarray
    gain: float
    depth: int
    mask: np.ndarray


def test_non_float_leaves_get_none(grad):
    def f(model):
        return model.depth * model.gain * model.weights[model.mask].sum()

    gradient = grad(f)(Model(np.array([1.0, 2.0], np.float32), 3.0, 2, np.array([False, True])))
    assert (type(gradient), type(gradient.gain), gradient.gain) == (Model, float, 4.0)
    assert (gradient.depth, gradient.mask) == (None, None)
    assert_array_equal(gradient.weights, np.array([0.0, 6.0], np.float32), strict=True)


def test_an_argument_with_no_float_is_refused(grad):
    with pytest.raises(TangentishError, match="no float"):
        grad(lambda p: 1.0 * p["n"])({"n": 2, "label": "two"})


@pytest.mark.parametrize(
    ("f", "want"),
    [
        pytest.param(lambda a, b, c: np.sum(a + b), ([1, 1], [1, 1]), id="one adjoint for both"),
        pytest.param(lambda a, b, c: np.sum((a + b) * c), ([3, 4], [3, 4]), id="equal to a constant"),
        pytest.param(lambda a, b, c: a @ b, ([5, 6], [1, 2]), id="equal to each other"),
        pytest.param(lambda a, b, c: np.concatenate([a, b]).sum(), ([1, 1], [1, 1]), id="parts of one array"),
        pytest.param(lambda a, b, c: c.sum(), ([0, 0], [0, 0]), id="zero"),
    ],
)
def test_gradients_are_writeable_and_share_memory_with_nothing(grad, f, want):
    args = np.array([1.0, 2.0]), np.array([5.0, 6.0]), np.array([3.0, 4.0])
    df = grad(f, (0, 1))
    gradients = [*df(*args), *df(*args)]
    assert_exactly(gradients, 2 * want)
    for position, gradient in enumerate(gradients):
        assert gradient.flags.writeable
        assert gradient.strides == (8,)
        assert not any(np.shares_memory(gradient, other) for other in (*args, *gradients[:position]))


@pytest.mark.parametrize(
    "x",
    [np.broadcast_to(3.0, (2, 2)), np.full((2, 2), 3.0, order="F"), np.full((4, 4), 3.0)[::-2, ::2]],
    ids=["broadcast", "column-major", "strided"],
)
def test_any_layout_gives_an_entry_for_each_entry(grad, x):
    gradient = grad(lambda x: x[0, 1] * x[1, 1] + x[1, 0])(x)
    assert_exactly(gradient, [[0.0, 3.0], [1.0, 3.0]])
    assert gradient.flags.writeable


def test_a_complex_gradient_is_the_direction_of_steepest_ascent(grad):
    assert grad(lambda z: 2.0 * z.real + 3.0 * z.imag)(1.0 + 1.0j) == 2.0 + 3.0j
    assert grad(lambda z: (z * z).real)(3.0 + 4.0j) == 6.0 - 8.0j
    gradient = grad(lambda z: np.sum(z * z.conj()).real)(np.array([3.0 + 4.0j], np.complex64))
    assert_array_equal(gradient, np.array([6.0 + 8.0j], np.complex64), strict=True)


def test_a_real_argument_has_a_real_gradient_through_complex_values(grad):
    assert_exactly(grad(lambda x: np.sum(x * (2.0 + 3.0j)).imag)(np.ones(2)), [3.0, 3.0])


def test_calls_keep_no_state_even_when_one_fails(grad):
    def f(x, n):
        y = np.ones(3)
        for i in range(n):
            y[i] = y[i - 1] * x
        return y.sum()

    df = grad(f)
    assert df(2.0, 3) == 17.0
    with pytest.raises(IndexError):
        df(2.0, 4)
    assert (df(2.0, 2), df(2.0, 3)) == (5.0, 17.0)


def test_calls_from_many_threads(grad):
    together = threading.Barrier(4, timeout=60)

    def f(x):
        y = x * x
        together.wait()
        for i in range(1, len(y)):
            y[i] += y[i - 1]
        return y[-1]

    df = grad(f, may_fall_back=True)
    points = [np.full(30, float(k)) for k in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert_exactly(list(pool.map(df, points)), [2.0 * x for x in points])


# Nothing goes stale.

CALLS = 0
SCALE = 2.0


def activation(x):
    return x * x


def test_a_global_is_read_at_each_call(grad, monkeypatch):
    df = grad(lambda x: np.sum(SCALE * x))
    assert df(1.0) == 2.0
    for value, want in ((3.0, 3.0), (4, 4.0), (np.array([2.0, 3.0]), 5.0)):
        monkeypatch.setitem(globals(), "SCALE", value)
        assert df(1.0) == want


def test_a_closure_cell_is_read_at_each_call(grad):
    power, negate = 2, False
    df = grad(lambda x: -(x**power) if negate else x**power)
    assert df(2.0) == 4.0
    power = 3
    assert df(2.0) == 12.0
    negate = True
    assert df(2.0) == -12.0


def test_changes_inside_captured_objects_are_seen(grad):
    model, settings, terms = Model(np.ones(2), 1.0, 1, None), {"gain": 1.0}, [1.0]
    df = grad(lambda x: x * model.weights.sum() * model.gain * settings["gain"] * sum(terms))
    assert df(1.0) == 2.0
    model.weights[0], model.gain, settings["gain"] = 2.0, 5.0, 7.0
    terms.append(1.0)
    assert df(1.0) == 210.0


def test_a_redefined_helper_is_noticed(grad, monkeypatch):
    df = grad(lambda x: activation(x))
    assert df(3.0) == 6.0
    for helper, want in ((lambda x: x**3, 27.0), (np.negative, -1.0)):
        monkeypatch.setitem(globals(), "activation", helper)
        assert df(3.0) == want


def test_a_helper_patched_in_place_is_noticed(grad):
    """Reloading in a notebook replaces the code and the defaults of the function that is there."""

    def helper(x, scale=1.0):
        return scale * x * x

    df = grad(lambda x: helper(x))
    assert df(3.0) == 6.0
    helper.__defaults__ = (2.0,)
    assert df(3.0) == 12.0
    helper.__code__ = (lambda x, scale: scale * x).__code__
    assert df(3.0) == 2.0


def test_a_redefined_method_is_noticed(grad):
    class Cost:
        def of(self, x):
            return x * x

    def f(x):
        return cost.of(x)

    cost, df = Cost(), grad(f)
    assert df(3.0) == 6.0
    Cost.of = lambda self, x: -x
    assert df(3.0) == -1.0
    cost.of = lambda x: 5.0 * x
    assert grad(f, may_fall_back=True)(3.0) == 5.0


def test_a_shadowed_builtin_is_noticed(grad, monkeypatch):
    df = grad(lambda x: abs(x))
    assert df(-3.0) == -1.0
    monkeypatch.setitem(globals(), "abs", activation)
    assert df(-3.0) == -6.0
