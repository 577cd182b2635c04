"""`insert_grad_of`, `detect_anomaly` and `check_grad`."""

import sys

import numpy as np
import pytest
from forms import FORMS

import tangentish
from tangentish import TangentishError, adjoint, check_grad, d, detect_anomaly, explain, grad, insert_grad_of, jvp

each_form = pytest.mark.parametrize("vjp", FORMS.values(), ids=FORMS)


def clipped(x, seen):
    h = x
    for step in range(3):
        with insert_grad_of(h) as dh:
            seen.append((step, dh.copy(), h[0]))
            dh = np.clip(dh, -5.0, 5.0)
        h = 3.0 * h
    return np.sum(h)


@each_form
def test_the_body_runs_in_the_reverse_sweep_and_may_rebind(vjp):
    seen = []
    _, pullback = vjp(lambda x: clipped(x, seen), np.ones(1))
    assert seen == []
    assert pullback(1.0)[0] == 5.0
    assert [(step, dh[0], h) for step, dh, h in seen] == [(2, 3.0, 9.0), (1, 9.0, 3.0), (0, 15.0, 1.0)]


def test_the_body_is_in_the_static_source():
    assert explain(grad(clipped), np.ones(1), []) == []
    assert "np.clip(" in tangentish.source(grad(clipped), np.ones(1), [])


def test_the_body_is_skipped_without_a_reverse_sweep():
    seen, trace = [], sys.gettrace()
    assert clipped(np.ones(1), seen) == 27.0
    assert jvp(clipped, (np.ones(1), seen), (np.ones(1), None)) == (27.0, 27.0)
    assert seen == [] and sys.gettrace() is trace


@each_form
def test_only_later_uses_are_seen_and_edited(vjp, capsys):
    def f(x, pair):
        before = 10.0 * x
        with tangentish.insert_grad_of(x) as dx:
            print("dx", dx)
            dx *= 0.5
        with insert_grad_of(pair) as dpair:
            dpair["b"][0] = 0.0
        return before + 4.0 * x + pair["a"] + np.sum(pair["b"])

    dx, dpair = vjp(f, 1.0, {"a": 1.0, "b": np.ones(2)})[1](1.0)
    assert (dx, dpair["a"], dpair["b"].tolist()) == (12.0, 1.0, [0.0, 1.0])
    assert capsys.readouterr().out == "dx 4.0\n"


@each_form
def test_a_list_of_gradients_is_rebuilt(vjp):
    def f(parts):
        with insert_grad_of(parts) as dparts:
            dparts = [2.0 * part for part in dparts]
        return sum(part * part for part in parts)

    assert vjp(f, [1.0, 2.0])[1](1.0) == ([4.0, 8.0],)


def test_the_body_may_break_into_the_debugger(monkeypatch):
    stops = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: stops.append(dict(sys._getframe(1).f_locals)))

    def f(x):
        y = 2.0 * x
        with insert_grad_of(y) as dy:  # noqa: F841
            breakpoint()
        return y * y

    assert grad(f)(1.0) == 8.0
    assert [(stop["dy"], stop["y"]) for stop in stops] == [(4.0, 2.0)]


@each_form
def test_a_gradient_of_the_wrong_shape_is_refused(vjp):
    def f(x):
        with insert_grad_of(x) as dx:
            dx = dx[:2]
        return np.sum(x)

    with pytest.raises(TangentishError, match=r"test_debugging.py:\d+: .*shape \(2,\), not \(3,\)"):
        vjp(f, np.ones(3))[1](1.0)


def march(x):
    total, round = 0.0, 0
    while round < 2:
        for i in range(2, 6):
            total += np.sqrt(x - round * (i == 4))
        round += 1
    return total


LINE = march.__code__.co_firstlineno


@pytest.mark.parametrize("derivative", [grad(march), lambda x: jvp(march, (x,), (1.0,))[1]])
def test_an_anomaly_names_its_line_and_iteration(derivative):
    with np.errstate(all="ignore"):
        assert derivative(1.0) == np.inf
    with detect_anomaly():
        assert np.isfinite(derivative(2.0))
        with pytest.raises(TangentishError) as caught:
            derivative(1.0)
    assert str(caught.value).splitlines()[0].partition("test_debugging.py:")[2] == (
        f"{LINE + 4}: the derivative of numpy.sqrt is infinite here, in iteration 2 (i = 4) of the loop at line "
        f"{LINE + 3}, in iteration 1 of the loop at line {LINE + 2}"
    )


def test_an_anomaly_tells_where_the_values_went_wrong():
    def f(x):
        y = np.log(x)
        return np.sin(y)

    with detect_anomaly(), np.errstate(all="ignore"), pytest.raises(TangentishError, match="is NaN") as caught:
        grad(f)(-1.0)
    assert f"not finite from {__file__}:{f.__code__.co_firstlineno + 1}" in str(caught.value)


def test_an_anomaly_counts_only_the_users_loops():
    with (
        detect_anomaly(),
        pytest.raises(TangentishError, match=r"here, in iteration 3 \(i = 3\) of the loop at line \d+\n"),
    ):
        grad(lambda x: sum(np.sqrt(x - i) for i in range(4)))(3.0)


def test_a_discarded_pole_is_no_anomaly():
    with detect_anomaly(), np.errstate(all="ignore"):
        assert grad(lambda x: np.sum(np.where(x > 0, np.sqrt(x), 0.0)))(np.array([0.0, 1.0])).tolist() == [0.0, 0.5]


def flawed(x, place):
    return x**2


@adjoint(flawed)
def flawed_rule(y, x, place):
    d[x] = 2 * x * d[y] * (1 + 0.01 * (np.arange(x.size) == place).reshape(x.shape))


@pytest.mark.parametrize(("shape", "place", "name"), [((2, 3), 4, r"\[1, 1\]"), ((3000,), 1234, r"\[1234\]")])
def test_check_grad_names_the_worst_entry(shape, place, name):
    def f(scale, p):
        return scale * np.sum(flawed(p["w"], place))

    args = 2.0, {"w": np.random.default_rng(0).uniform(1, 2, shape)}
    check_grad(f, *args)
    with pytest.raises(AssertionError, match=rf"p\['w'\]{name} is"):
        check_grad(f, *args, argnums=(0, 1))


@pytest.mark.parametrize(
    "x", [1e-7, 3e8, np.float32(0.3), np.linspace(1e-3, 50, 300), np.linspace(1, 2, 5, dtype="f4"), np.array([1 + 2j])]
)
def test_check_grad_passes_what_is_right(x):
    def f(x):
        x *= 2
        return np.sum(np.abs(np.log(x))) + 5.0

    check_grad(f, x)


def test_check_grad_fails_on_nan():
    with np.errstate(all="ignore"), pytest.raises(AssertionError, match="x is nan"):
        check_grad(lambda x: np.sqrt(x * x) ** 2 + x, 0.0)
