"""`jvp` as the caller sees it."""

import dataclasses

import numpy as np
import pytest
from forms import FORWARD_FORMS

from tangentish import TangentishError, explain, jacobian, jvp, source

each_form = pytest.mark.parametrize("form", FORWARD_FORMS.values(), ids=FORWARD_FORMS)


@dataclasses.dataclass
class Spring:
    stiffness: float
    rest: np.ndarray
    count: int


def test_a_tangent_of_none_marks_a_constant():
    assert jvp(lambda x, y: x * y, (2.0, 3.0), (1.0, None)) == (6.0, 3.0)
    assert jvp(lambda x, y: x * y, (2.0, 3.0), (None, None)) == (6.0, 0.0)


@each_form
def test_containers_go_in_and_come_out(form):
    def stretch(spring, shifts):
        return {"force": spring.stiffness * (shifts[0] - spring.rest), "count": spring.count, "shifts": shifts}

    spring, shifts = Spring(2.0, np.ones(2), 3), [np.array([2.0, 4.0]), np.zeros(1)]
    _, tangent = form(stretch, (spring, shifts), (Spring(1.0, None, "ignored"), [np.ones(2), [5.0]]))
    assert tangent["count"] is None
    np.testing.assert_array_equal(tangent["force"], [3.0, 5.0])
    assert [part.tolist() for part in tangent["shifts"]] == [[1.0, 1.0], [5.0]]


@each_form
def test_a_tangent_has_the_results_dtype_and_memory_of_its_own(form):
    x, v = np.ones(3, np.float32), np.arange(3)
    _, (one, other) = form(lambda x: (x, x + 1), (x,), (v,))
    assert one.dtype == other.dtype == np.float32 and not np.shares_memory(one, other)
    np.testing.assert_array_equal(one, v)


@each_form
def test_neither_an_argument_nor_its_tangent_is_changed(form):
    def square_in_place(x):
        x *= x
        return x

    x = np.array([1.0, 3.0])
    value, tangent = form(square_in_place, (x,), (x.copy(),))
    assert (x.tolist(), value.tolist(), tangent.tolist()) == ([1.0, 3.0], [1.0, 9.0], [2.0, 18.0])
    assert jvp(square_in_place, (x,), (x,))[1].tolist() == [2.0, 18.0]


@each_form
def test_a_tangent_does_not_follow_a_later_write(form):
    def shifted(x):
        x = x * 1.0
        y = x + 1.0
        x[0] = 0.0
        y[1] = 0.0
        return x, y

    _, (dx, dy) = form(shifted, (np.ones(2),), (np.array([2.0, 3.0]),))
    assert (dx.tolist(), dy.tolist()) == ([0.0, 3.0], [2.0, 0.0])


@each_form
def test_a_constant_entry_at_a_pole_has_no_slope(form):
    def roots(x):
        padded = np.zeros(3)
        padded[1:] = x
        return np.sqrt(padded), np.sqrt(np.maximum(x - 2.0, 0.0))

    with np.errstate(all="ignore"):
        _, (padded, clipped) = form(roots, (np.array([1.0, 6.0]),), (np.array([2.0, 4.0]),))
    assert (padded[:2].tolist(), clipped.tolist()) == ([0.0, 1.0], [0.0, 1.0])


@each_form
def test_a_result_that_is_an_integer_here_has_a_zero_tangent(form):
    assert form(lambda x: x if x > 0 else 0, (-1.0,), (1.0,)) == (0, 0.0)


def test_effects_happen_once(capsys):
    def noisy(x, log):
        print("step")
        log[0] += 1
        return 2.0 * x

    log = np.zeros(1)
    assert jvp(noisy, (1.0, log), (1.0, None)) == (2.0, 2.0)
    assert (capsys.readouterr().out, log[0]) == ("step\n", 1.0)


def test_a_compiled_helper_inside_the_taped_form():
    def power(x, n):
        y = x * 1.0
        for _ in range(n - 1):
            y = y * x
        return y

    def guarded(x):
        try:
            return power(x, 3)
        except ValueError:
            return x

    assert jvp(guarded, (2.0,), (1.0,)) == (8.0, 12.0)


@pytest.mark.parametrize(
    ("primals", "tangents", "cause"),
    [
        (np.ones(2), np.ones(2), "tuples of one length"),
        ((np.ones(2),), (np.ones(3),), r"shape \(3,\) in place of \(2,\)"),
        (([1.0, 2.0],), ([1.0],), "wrong items for a list"),
        ((np.ones(2),), (1.0,), r"shape \(\) in place of \(2,\)"),
        ((2,), (1.0,), "no float"),
    ],
)
def test_a_tangent_that_does_not_fit_is_refused(primals, tangents, cause):
    with pytest.raises(TangentishError, match=rf"test_forward.py:\d+: .*{cause}"):
        jvp(lambda x: x, primals, tangents)


def test_the_source_keeps_the_loop_and_the_names():
    def decay(rate, u):
        for _ in range(3):
            u = u - rate * u
        return u

    columns = jacobian(decay, mode="forward")
    assert explain(columns, 0.5, np.ones(2)) == []
    text = source(columns, 0.5, np.ones(2))
    assert "def decay_jvp(rate, u, drate):" in text
    assert "in range(3):\n        # u = u - rate * u\n        du = du * (1.0 - rate) - drate[:, None] * u\n" in text


def test_a_scalar_that_uses_an_undetermined_vector_is_refused():
    def leading_entry(a):
        return np.linalg.eigh(a).eigenvectors[0, 0]

    pair, direction = np.diag([2.0, 2.0, 5.0]), np.ones((3, 3))
    with pytest.raises(TangentishError, match="repeated eigenvalue"):
        jvp(leading_entry, (pair,), (direction,))
    assert jvp(np.linalg.eigh, (pair,), (direction,))[1].eigenvalues[2] == pytest.approx(1.0)
