"""Higher derivatives at points where the first derivative has a special case."""

import math
import operator

import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from scipy.spatial import distance

from tangentish import TangentishError, explain, grad, hessian, hvp, jvp, source, value_and_grad

ZERO, ALONG, ACROSS = np.zeros(2), np.array([0.3, -0.5]), np.array([0.7, 0.2])
ONES, EYE, APART = np.ones((2, 2)), np.eye(2), np.array([[1.0, -1.0], [-1.0, 1.0]])


def on_tape(derivative, *args):
    return derivative.call_within(operator.call, args, {})


def static(derivative, *args):
    result = derivative(*args)
    assert explain(derivative) == []
    return result


each_form = pytest.mark.parametrize("run", [static, on_tape])


@pytest.mark.parametrize(
    ("function", "curvature"), [(lambda x: np.logaddexp(0, x), 0.25), (np.sinc, -(np.pi**2) / 3), (np.i0, 0.5)]
)
def test_curvature_at_zero(function, curvature):
    assert grad(grad(function))(0.0) == pytest.approx(curvature)


# A function may be smooth although an operation in it is at its kink.


def ridge(x):
    return norm(x) ** 2


def matern(x):
    r = math.sqrt(3.0) * norm(x)
    return (1.0 + r) * np.exp(-r)


def softplus(x):
    return np.maximum(x, 0.0) + np.log1p(np.exp(-np.abs(2.0 * x))) / 2.0


def squared_on_the_next_iteration(x):
    total, sizes = 0.0, [0.0]
    for k in range(3):
        total += sizes[-1] * sizes[-1]
        sizes.append(abs(x[k % 2]))
    return total


def stored_and_then_squared(x):
    sizes = np.zeros(2)
    sizes[0] = math.hypot(x[0], x[1])
    return np.dot(sizes, sizes)


def norm_of_a_list(x):
    entries = []
    for k in range(len(x)):
        entries.append(x[k])
    return norm(entries) ** 2


IN_BOTH_FORMS = {
    "touched from below": (lambda x: np.sum(np.abs(np.cos(x) - 1.0)), EYE),
    "a variance kept positive": (lambda x: np.maximum(np.mean(x * x) - np.mean(x) ** 2, 0.0), 0.5 * APART),
    "a tie of three": (lambda x: np.max(np.array([x[0], -x[0], x[0]])) ** 2, np.diag([2.0, 0.0])),
    "Python's max and min": (lambda x: max(x[0], 0) ** 2 + min(x[0], 0.0) ** 2, np.diag([2.0, 0.0])),
    "a list": (norm_of_a_list, 2.0 * EYE),
    "Matern": (matern, -3.0 * EYE),
    "softplus": (lambda x: softplus(x[0]) ** 2, np.diag([0.5 + math.log(2.0) / 2.0, 0.0])),
    "on the next iteration": (squared_on_the_next_iteration, 2.0 * EYE),
    "stored": (stored_and_then_squared, 2.0 * EYE),
    "along an axis": (lambda x: np.sum(np.exp(-(norm(EYE * x, axis=1) ** 2))), -2.0 * EYE),
}
SMOOTH = {
    **IN_BOTH_FORMS,
    "touched and curved": (lambda x: np.exp(np.clip(x @ x, 0.0, 1.0)), 2.0 * EYE),
    "touched twice": (lambda x: abs(-abs(x @ x)), 2.0 * EYE),
    "touched by two roots": (lambda x: abs(abs(x[0]) * abs(x[0])), np.diag([2.0, 0.0])),
    "a touched norm": (lambda x: norm(np.array([3.0, 4.0]) * (x @ x)), 10.0 * EYE),
    "a touched tie of three": (lambda x: np.max(np.array([x @ x, 0.0, 0.0])), 2.0 * EYE),
    "a touched Python max": (lambda x: max(0.0, x @ x), 2.0 * EYE),
    "the largest of three roots": (lambda x: np.max(np.abs(x[0] * np.arange(1, 4))) ** 2, np.diag([18.0, 0.0])),
    "cosine": (lambda x: np.cos(np.linalg.vector_norm(x)), -EYE),
    "other norms on a line": (
        lambda x: norm(x[0] * ALONG, 1) ** 2 + norm(x[1] * ALONG, np.inf) ** 2,
        [1.28, 0.5] * EYE,
    ),
    "nested": (lambda x: np.square(np.hypot(np.hypot(x[0], x[1]), x[0])), np.diag([4.0, 2.0])),
    "two scales": (lambda x: np.sum(np.abs(x) * np.fabs(3.0 * x)), 6.0 * EYE),
    "complex": (lambda x: abs(x[0] + 1j * x[1]) ** 2, 2.0 * EYE),
    "copysign": (lambda x: np.sum(np.copysign(x, -1.0) * np.abs(x)), -2.0 * EYE),
    "std": (lambda x: x.std() ** 2 + np.nanstd(x, ddof=1) ** 2, 1.5 * APART),
    "both sides of a tie": (lambda x: np.maximum(x[0], x[1]) * np.fmin(x[0], x[1]), ONES - EYE),
    "clip": (lambda x: np.sum(np.clip(x, 0.0, 1.0) ** 2 + np.clip(x, -1.0, 0.0) ** 2), 2.0 * EYE),
    "extremes": (lambda x: np.ptp(x) ** 2, 2.0 * APART),
    "a shift that cancels": (lambda x: (x.max() + np.log(np.exp(x - x.max()).sum() / 2.0)) ** 2, 0.5 * ONES),
    "euclidean": (lambda x: distance.euclidean(x, ZERO, [1.0, 2.0]) ** 2, np.diag([2.0, 4.0])),
    "minkowski": (lambda x: distance.minkowski(x, ZERO) * norm(x), 2.0 * EYE),
    "cdist": (lambda x: np.sum(distance.cdist(x[None], ZERO[None]) ** 2), 2.0 * EYE),
    "pdist": (lambda x: np.sum(distance.pdist(x[:, None]) ** 2), 2.0 * APART),
    "a scaled Bessel function": (lambda x: np.sum(special.i0e(x) * np.exp(np.abs(x))), 0.5 * EYE),
    "x**k": (lambda x: np.sum(x[:, None] ** np.arange(3)), 2.0 * EYE),
}
CASES = [(run, name) for run, table in ((on_tape, SMOOTH), (static, IN_BOTH_FORMS)) for name in table]


@pytest.mark.parametrize(("run", "name"), CASES)
def test_a_smooth_function_has_its_curvature_at_a_kink(run, name):
    function, curvature = SMOOTH[name]
    assert_allclose(run(hvp(function), ZERO, ALONG), curvature @ ALONG, atol=1e-14)


def by_reverse(x):
    return grad(ridge)(x) @ ALONG


def by_forward(x):
    return jvp(ridge, (x,), (ALONG,))[1]


@pytest.mark.parametrize("slope", [by_reverse, by_forward])
def test_in_any_mix_of_modes(slope):
    assert_allclose([static(grad(slope), ZERO), on_tape(grad(slope), ZERO)], [2.0 * ALONG] * 2)
    assert jvp(slope, (ZERO,), (ACROSS,))[1] == pytest.approx(2.0 * ALONG @ ACROSS)


def test_past_the_second_order():
    assert grad(grad(grad(lambda x: x * abs(x) ** 2)))(0.0) == pytest.approx(6.0)
    with pytest.raises(TangentishError, match=r"test_curvature\.py:\d+: .* past the third derivative"):
        on_tape(grad(grad(grad(grad(lambda x: np.cos(abs(x)))))), 0.0)
    with pytest.raises(TangentishError, match=r"test_curvature\.py:\d+: .* past the third derivative"):
        on_tape(grad(grad(grad(grad(lambda x: abs(x**4))))), 0.0)


def test_the_correction_is_compiled_only_for_a_point_on_the_kink():
    curvature = hessian(ridge)
    assert_allclose(curvature(ALONG), 2.0 * EYE, atol=1e-14)
    assert "raise AtKink" in source(curvature)
    assert_allclose(curvature(ZERO), 2.0 * EYE)
    assert "AtKink" not in source(curvature)


@each_form
def test_an_effect_before_a_kink_happens_once(run, capsys):
    def noisy(x):
        print("called")
        return ridge(x)

    assert_allclose(run(hvp(noisy), ZERO, ALONG), 2.0 * ALONG)
    assert capsys.readouterr().out == "called\n"


# A function that is not smooth keeps the conventions.


@each_form
def test_the_first_derivatives_beside_a_correction(run):
    def both(x):
        value, gradient = value_and_grad(lambda x: np.sum((np.abs(x) + 1.0) ** 2 + np.maximum(x, 0.0)))(x)
        return value, gradient

    slope, gradient = run(grad(both, has_aux=True), ZERO)
    assert_array_equal([slope, gradient], 0.5 * ONES)


@pytest.mark.parametrize(
    ("function", "curvature"),
    [
        (lambda x: np.sum(np.abs(x)) + x @ x, 2.0 * EYE),
        (lambda x: (np.maximum(x, 0.0) @ ACROSS) ** 2, 0.5 * np.outer(ACROSS, ACROSS)),
    ],
    ids=["L1", "ReLU"],
)
def test_a_kink_that_nothing_curves_needs_no_correction(function, curvature):
    assert_allclose([static(hessian(function), ZERO), on_tape(hessian(function), ZERO)], [curvature] * 2)
    assert "AtKink" not in source(hessian(function), ZERO)


@each_form
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_distance_that_is_masked_out(run):
    def energy(x):
        r = np.abs(x[:, None] - x)
        return np.sum(np.where(r > 0.0, 1.0 / r, 0.0))

    assert_allclose(run(hvp(energy), np.array([0.0, 1.0]), ALONG), 4.0 * APART @ ALONG)


# Repeated eigenvalues and singular values

LINE, WEIGHTS = np.array([1.0, 2.0, -1.0]), np.sin(np.arange(9.0)).reshape(3, 3)
TURN = np.cos(np.arange(9.0) ** 2).reshape(3, 3)


def leading_part(a):
    u, s, vh = np.linalg.svd(a)
    return s[0] * np.sum(WEIGHTS[: len(u), : len(vh)] * np.outer(u[:, 0], vh[0]))


def leading_mode(a):
    w, v = np.linalg.eigh(a)
    return w[-1] * v[0, -1] ** 2


@pytest.mark.parametrize(
    "f", [leading_part, lambda a: leading_part(a[:2]), lambda a: leading_part(a[:, :2]), leading_mode]
)
@pytest.mark.parametrize("run", [static, on_tape])
def test_a_simple_value_beside_repeated_ones(f, run):
    a = np.outer(LINE, LINE)
    want = (grad(f)(a + 1e-5 * TURN) - grad(f)(a - 1e-5 * TURN)) / 2e-5
    assert_allclose(run(hvp(f), a, TURN), want, atol=1e-7)
    assert_allclose(run(grad(lambda b: np.sum(grad(f)(b) * TURN)), a), want, atol=1e-7)


@pytest.mark.parametrize(
    "values", [np.linalg.eigvalsh, np.linalg.svdvals, lambda a: np.linalg.eigh(a)[0], lambda a: np.linalg.svd(a[1:])[1]]
)
@pytest.mark.parametrize("run", [static, on_tape])
def test_a_repeated_value_whose_adjoint_passes_through_zero_has_no_curvature(values, run):
    a = np.diag([0.0, 0.0, 1.0])
    with np.errstate(all="ignore"):
        assert np.isnan(run(hvp(lambda b: np.sum(values(b) ** 2)), a, TURN)).any()
    assert np.isfinite(run(hvp(lambda b: np.max(values(b)) ** 2), a, TURN)).all()
