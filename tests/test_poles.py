"""A computed zero that meets an infinite slope gives NaN, or the true slope, and is not taken for a discarded entry."""

import itertools
import math

import numpy as np
import pytest
from forms import FORWARD_FORMS, on_tape, taped
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, special
from scipy.integrate import solve_ivp

import tangentish
from tangentish import d
from tangentish.export.plan import Plan
from tangentish.export.writing import export
from tangentish.frontend.signatures import describe
from tangentish.templates.pullback import pullback
from tangentish.templates.registry import rule_for

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

POINT = np.array([0.0, 4.0])


def users_root(x):
    return np.cbrt(x)


@tangentish.adjoint(users_root, elementwise=True)
def users_root_rule(y, x):
    d[x] = d[y] * y / (3.0 * x)


def squared_in_place(x):
    y = x.copy()
    y **= 0.5
    y *= y
    return y.sum()


def entry_by_entry(x):
    return sum(math.cos(math.sqrt(each)) for each in x)


def differences(x):
    roots = np.sqrt(np.array([x[0], x[0] * 0.0, x[0], x[0] * 0.0]))
    return np.sum((roots - np.roll(roots, 1)) ** 2) + x[1]


UNDEFINED = {
    "square": lambda x: np.sum(np.sqrt(x) ** 2),
    "one entry": lambda x: np.sqrt(x)[0] ** 2 + x[1],
    "product": lambda x: np.sqrt(x) @ np.sqrt(x),
    "cube": lambda x: np.sum(np.cbrt(x) ** 3),
    "cancelling terms": lambda x: np.sum((1.0 + np.sqrt(x)) * np.exp(-np.sqrt(x))),
    "cancelling data": lambda x: np.sum((np.sqrt(x[0]) - np.array([1.0, -1.0])) ** 2) + x[1],
    "kept by where": lambda x: np.sum(np.where(x >= 0.0, np.sqrt(x), 0.0) ** 2),
    "reciprocal": lambda x: np.sum(1.0 / (1.0 + 1.0 / x)),
    "logsumexp": lambda x: special.logsumexp(np.log(x)),
    "special function": lambda x: np.sum(special.ndtr(special.ndtri(x / 8.0))),
    "arccos": lambda x: np.sum(np.arccos(1.0 - x / 8.0) ** 2),
    "a pole at 1": lambda x: np.arccos(np.exp(-x))[0] ** 2 + x[1],
    "a rarer function": lambda x: np.exp(-special.exp1(x))[0] + x[1],
    "a user's rule": lambda x: users_root(x)[0] ** 3 + x[1],
    "a user's rule on a float": lambda x: np.where(x[1] > 0.0, users_root(float(x[0])), 0.0) ** 3 + x[1],
    "a likelihood": lambda x: np.exp(special.xlogy(1.0, x) - x)[0] + x[1],
    "a finite value": lambda x: special.jv(0.5, x)[0] ** 2 + x[1],
    "a slope of NaN": lambda x: np.exp(-special.k0e(x))[0] + x[1],
    "the last of two results": lambda x: np.sum(np.exp(special.sici(x)[1])),
    "a weight": lambda x: np.exp(special.logsumexp(np.ones(1), b=x[:1])) + x[1],
    "a determinant": lambda x: np.exp(np.linalg.slogdet(x[0] * np.ones((1, 1)))[1]) + x[1],
    "one determinant of a stack": lambda x: np.sum(np.exp(np.linalg.slogdet(x[:, None, None])[1])),
    "a repeated root": lambda x: np.real(np.sum(np.roots([1.0, -2.0, 1.0 - x[0]]) - 1.0) ** 2) + x[1],
    "math.acos": lambda x: math.acos(1.0 - x[0]) ** 2 + x[1],
    "variance": lambda x: np.var(np.sqrt(x[0] * np.array([1.0, 2.0]))) + x[1],
    "in place": squared_in_place,
    "scalars": entry_by_entry,
    "differences": differences,
}


@pytest.mark.parametrize(("vjp", "dtype"), [(taped, np.float64), (taped, np.float32), (tangentish.vjp, np.float64)])
@pytest.mark.parametrize("function", UNDEFINED.values(), ids=UNDEFINED)
def test_only_the_slope_through_the_pole_is_nan(function, vjp, dtype):
    (gradient,) = vjp(function, POINT.astype(dtype))[1](1.0)
    step = np.array([0.0, 1e-6])
    assert np.isnan(gradient[0]) and gradient.dtype == dtype
    assert_allclose(gradient[1], (function(POINT + step) - function(POINT - step)) / 2e-6, rtol=1e-4)


def overflow_in_place(x):
    y = 1000.0 - 250.0 * x
    np.exp(y, out=y)
    y += 1.0
    return np.reciprocal(y, out=y).sum()


def stored_and_unread(x):
    squares = np.zeros(2)
    for k in range(2):
        squares[k] = np.sqrt(x)[k]
    return squares[1] ** 2


def matern(x):
    r = np.sqrt((x[:, None] - x) ** 2)
    return np.sum((1.0 + r) * np.exp(-r))


def leading_phase_free(x):
    roots = np.where(x > 0.0, np.sqrt(x), 0.0)
    vector = np.linalg.eigh(np.array([[roots[0], 1j * roots[1]], [-1j * roots[1], 3.0]]))[1][:, 1]
    return np.abs(vector[0]) ** 2


DEFINED = {
    "a rule that checks its adjoint": (leading_phase_free, [0.0, 0.024]),
    "where": (lambda x: np.sum(np.where(x > 0.0, np.sqrt(x), 0.0) ** 2), [0.0, 1.0]),
    "a factor of zero": (lambda x: np.sum((np.array([0.0, 1.0]) * np.sqrt(x)) ** 2), [0.0, 1.0]),
    "slice": (lambda x: np.sum(np.exp(np.log(x))[1:]), [0.0, 1.0]),
    "an entry that is stored and never read": (stored_and_unread, [0.0, 1.0]),
    "maximum": (lambda x: np.sum(np.maximum(np.sqrt(x), 1.0) ** 2), [0.0, 1.0]),
    "a smooth factor": (lambda x: np.sum(x * np.sqrt(x)), [0.0, 3.0]),
    "a squared distance": (matern, [8.0 * math.exp(-4.0), -8.0 * math.exp(-4.0)]),
    "a constant at the pole": (lambda x: np.exp(special.logsumexp(np.log(np.array([0.0, 1.0]) * x[1]))), [0.0, 1.0]),
    "a constant divisor": (lambda x: np.sum(1.0 / (1.0 + (x + 1.0) / np.array([0.0, 5.0]))), [0.0, -0.05]),
    "overflow": (lambda x: np.sum(1.0 / (1.0 + np.exp(1000.0 - 250.0 * x))), [0.0, 62.5]),
    "overflow in place": (overflow_in_place, [0.0, 62.5]),
    "a true pole": (lambda x: np.sum((np.sqrt(x * np.ones((2, 1)))[0] + 1.0) ** 2), [np.inf, 1.5]),
}


@pytest.mark.parametrize(("function", "want"), DEFINED.values(), ids=DEFINED)
def test_a_slope_that_is_defined_is_kept(function, want):
    assert_allclose(taped(function, POINT)[1](1.0)[0], want)


def last_iteration(x):
    for _ in range(2):
        y = np.sqrt(x) ** 2
    return y.sum()


@pytest.mark.parametrize(
    "derivative",
    [
        tangentish.grad(last_iteration),
        tangentish.grad(last_iteration, jit=True),
        tangentish.grad(last_iteration, memory=10**6),
        tangentish.grad(on_tape(last_iteration)),
        tangentish.jacobian(UNDEFINED["square"]),
        lambda x: tangentish.vmap(tangentish.grad(last_iteration))(np.stack([x + 1.0, x]))[1],
    ],
    ids=["grad", "jit", "memory", "a helper on the tape", "jacobian", "vmap"],
)
def test_each_way_to_a_gradient(derivative):
    for x, want in ((POINT + 1.0, [1.0, 1.0]), (POINT, [np.nan, 1.0]), (POINT + 1.0, [1.0, 1.0])):
        assert_allclose(derivative(x), want)


def test_explain_names_the_pole():
    gradient = tangentish.grad(last_iteration)
    gradient(POINT)
    (note,) = tangentish.explain(gradient)
    assert f":{last_iteration.__code__.co_firstlineno + 2}: runs in the taped form" in note and "pole" in note


def test_a_pole_on_the_tape_and_a_loop_in_the_static_form():
    def total(logs, places):
        result = 0.0
        for k in places:
            result += np.exp(logs[k])
        return result

    gradient = tangentish.grad(on_tape(lambda x, places: total(np.log(x), places)))
    assert_array_equal(gradient(POINT, np.array([0, 1])), [np.nan, 1.0])
    assert_array_equal(gradient(POINT, np.array([1, 1])), [0.0, 2.0])


def overwritten(x):
    inverse = 1.0 / x
    inverse[0] = 0.0
    return np.sum(np.exp(inverse))


def overwritten_twice_in_place(x):
    y = np.stack([x, x])
    y **= 0.5
    y[0, 0] = 0.0
    y[1, 0] = 0.0
    return np.sum(y * y)


def in_a_branch(x):
    total = 0.0
    for each in x:
        root = np.sqrt(each)
        if each > 0.0:
            total += root * root
    return total


def replaced_in_a_branch(x):
    y = np.sqrt(x)
    if x[1] > 0.0:
        y = x
    return y @ y


SELECTED = {
    "a singular matrix": (lambda x: np.sum(np.exp(np.linalg.slogdet(x[:, None, None])[1][1:])), [0.0, 1.0]),
    "replaced in a branch": (replaced_in_a_branch, [0.0, 8.0]),
    "a factor of zero": (lambda x: np.sum((np.array([0.0, 1.0]) * np.sqrt(x))[::-1] ** 2), [0.0, 1.0]),
    "the second of two selections": (lambda x: np.sum((np.where(x >= 0.0, np.sqrt(x), x) ** 2)[1:]), [0.0, 1.0]),
    "where": DEFINED["where"],
    "nested where": (lambda x: np.sum(np.where(x == 0.0, 1.0, np.where(x < 9.0, np.sqrt(x), x)) ** 2), [0.0, 1.0]),
    "slice": DEFINED["slice"],
    "maximum": DEFINED["maximum"],
    "mask": (lambda x: np.sum((np.sqrt(x) * np.ones((2, 1)))[:, x > 0.0] ** 2), [0.0, 2.0]),
    "overwrite": (overwritten, [0.0, -math.exp(0.25) / 16.0]),
    "in place": (overwritten_twice_in_place, [0.0, 2.0]),
    "branch": (in_a_branch, [0.0, 1.0]),
    "a sum of squares": (lambda x: np.sum(np.cos(np.sqrt(x * x))[:1]), [0.0, 0.0]),
    "a user's rule": (lambda x: np.sum(users_root(x)[1:] ** 3), [0.0, 1.0]),
    "a likelihood": (lambda x: np.sum(np.exp(np.where(x > 0.0, special.xlogy(1.0, x), 0.0))), [0.0, 1.0]),
    "the first of two results": (lambda x: special.sici(x)[0][0] ** 2 + special.sici(x)[0][0], [1.0, 0.0]),
}


@pytest.mark.parametrize(("function", "want"), SELECTED.values(), ids=SELECTED)
def test_a_pole_that_is_left_out_keeps_the_static_form(grad, function, want):
    assert_allclose(grad(function)(POINT), want)


def test_an_effect_after_the_pole_happens_once(capsys):
    def noisy(x):
        total = last_iteration(x)
        print("once")
        return total

    assert_array_equal(tangentish.grad(noisy)(POINT), [np.nan, 1.0])
    assert capsys.readouterr().out == "once\n"


def exported(function):
    written = export(Plan(function, __name__, "f"), {"x": describe(POINT)}, "")
    exec(written.text, namespace := {"__name__": __name__})
    return namespace[written.function]


def after_an_effect(function):
    def counted(x, calls):
        calls += 1
        return function(x)

    def gradient(x):
        found = tangentish.grad(counted)(x, calls := np.zeros(()))
        assert calls == 1
        return found

    return gradient


NO_RESTART = SELECTED | {
    "a computed zero": (UNDEFINED["one entry"], [np.nan, 1.0]),
    "a determinant": (UNDEFINED["one determinant of a stack"], [np.nan, 1.0]),
    "a pole that the template finds": (UNDEFINED["a likelihood"], [np.nan, 1.0]),
    "the last of two results": (lambda x: np.exp(special.sici(x)[1])[0] + x[1], [np.nan, 1.0]),
    "a weight": (UNDEFINED["a weight"], [np.nan, 1.0]),
    "the last iteration": (last_iteration, [np.nan, 1.0]),
    "a true pole": (lambda x: np.sum((np.sqrt(x)[:1] + 1.0) ** 2), [np.inf, 0.0]),
    "one of two discarded": (
        lambda x: np.sum(np.where([True, False], np.sqrt(x - POINT), 0.0) ** 2),
        [np.nan, 0],
    ),
    "a constant at the pole": (lambda x: np.sum(np.sqrt(np.array([0.0, 1.0, x[1]]))[::2] ** 2), [0.0, 1.0]),
}


def within_a_budget(function):
    return tangentish.grad(function, memory=10**6)


@pytest.mark.parametrize("derive", [after_an_effect, exported, within_a_budget])
@pytest.mark.parametrize(("function", "want"), NO_RESTART.values(), ids=NO_RESTART)
def test_code_that_cannot_start_again(derive, function, want):
    assert_allclose(derive(function)(POINT), want)


def test_a_solver_may_start_at_a_pole():
    def level(inflow):
        return solve_ivp(lambda t, h: inflow - np.sqrt(h), (0.0, 1.0), [0.0], rtol=1e-9, atol=1e-11).y[0, -1]

    assert_allclose(tangentish.grad(level)(2.0), (level(2.001) - level(1.999)) / 0.002, rtol=1e-4)


def test_the_curvature_of_a_root_of_squares_is_not_dropped():
    assert np.isnan(tangentish.hessian(lambda x: np.exp(-(np.sqrt(x * x)[0] ** 2)))(POINT)[0, 0])


@pytest.mark.parametrize("wrap", [on_tape, lambda function: function], ids=["taped", "static"])
def test_nor_is_it_by_an_inner_tangent(wrap):
    direction = np.array([1.0, 0.0])

    def curvatures(function, x):
        def slope(x):
            return tangentish.jvp(function, (x,), (direction,))[1]

        return tangentish.jvp(slope, (x,), (direction,))[1], tangentish.grad(slope)(x)[0]

    assert np.isnan(curvatures(wrap(matern), np.zeros(2))).all()
    assert_allclose(curvatures(wrap(matern), POINT), 6.0 * math.exp(-4.0))


@pytest.mark.parametrize("jvp", FORWARD_FORMS.values(), ids=FORWARD_FORMS)
def test_a_steep_pole_after_a_computed_zero_tangent(jvp):
    def tangent(function, direction=(1.0, 1.0)):
        return jvp(function, (POINT,), (np.array(direction),))[1]

    assert_allclose(tangent(lambda x: np.cbrt(x**3)), [np.nan, 1.0])
    assert_allclose(tangent(lambda x: np.exp(np.log(x * x * x) / 3.0)), [np.nan, 1.0])
    assert_allclose(tangent(lambda x: users_root(x**3)), [np.nan, 1.0])
    assert_allclose(tangent(lambda x: np.cbrt(x**3), (0.0, 1.0)), [0.0, 1.0])
    assert_allclose(tangent(lambda x: (np.array([0.0, 1.0]) * x**3) ** (1 / 3), (0.0, 1.0)), [0.0, 1.0])
    assert_allclose(tangent(lambda x: np.sqrt(x**4)), [0.0, 8.0])


def test_the_root_of_a_singular_matrix_is_refused(grad):
    with pytest.raises(tangentish.TangentishError, match="singular"):
        grad(lambda x: linalg.sqrtm(np.diag(x))[0, 0] ** 2)(POINT)


def test_a_pullback_looks_at_each_cotangent():
    _, back = taped(lambda x: np.sqrt(x) ** 2, POINT)
    assert_array_equal(back(np.array([1.0, 1.0]))[0], [np.nan, 1.0])
    assert_array_equal(back(np.array([0.0, 1.0]))[0], [0.0, 1.0])


def test_second_derivatives():
    assert np.isnan(tangentish.hessian(on_tape(UNDEFINED["reciprocal"]))(POINT)[0, 0])
    hessian = tangentish.hessian(on_tape(matern))
    assert_allclose(hessian(POINT), 6.0 * math.exp(-4.0) * np.array([[1.0, -1.0], [-1.0, 1.0]]))
    assert np.isnan(hessian(np.zeros(2))).all()


def test_detect_anomaly_names_the_root():
    with tangentish.detect_anomaly(), pytest.raises(tangentish.TangentishError, match="sqrt is NaN"):
        tangentish.grad(UNDEFINED["square"])(POINT)


@pytest.mark.parametrize("jvp", FORWARD_FORMS.values(), ids=FORWARD_FORMS)
@pytest.mark.parametrize(
    "function",
    [
        UNDEFINED["logsumexp"],
        UNDEFINED["variance"],
        lambda x: np.logaddexp.reduce(np.log(x)),
        lambda x: np.linalg.norm(np.sqrt(x), 2),
        lambda x: np.linalg.vector_norm(np.sqrt(x)),
        lambda x: linalg.norm(np.sqrt(x)),
    ],
)
def test_a_reduction_does_not_cancel_an_infinite_tangent(jvp, function):
    assert np.isnan(jvp(function, (POINT,), (np.ones(2),))[1])


def real_ufuncs():
    found = {each for module in (np, special) for each in vars(module).values() if isinstance(each, np.ufunc)}
    return sorted((each for each in found if "d" * each.nin + "->d" in each.types), key=repr)


def test_every_infinite_slope_at_a_simple_point_is_declared():
    undeclared, seen = [], 0
    for function in real_ufuncs():
        if not ((rule := rule_for(function)) and rule.elementwise and rule.has_formula) or rule.linear:
            continue
        points = np.array(list(itertools.product([0.0, 1.0, -1.0, 0.5], repeat=function.nin))).T
        result = function(*points)
        named = {name: rule.default(name) for name in rule.signature.parameters} | {rule.result: result}
        named |= dict(zip(rule.signature.parameters, points, strict=False))
        slopes = pullback(rule, frozenset(rule.differentiable_operands))
        found = slopes.function(np.ones_like(result), *map(named.get, slopes.inputs))
        is_steep = (sum(np.isinf(each) for each in found if each is not None) > 0) & ~np.isnan(result)
        is_declared = rule.pole(*rule.pole_arguments(named, result)) if rule.pole else rule.has_poles_by_entry
        seen += np.any(is_steep)
        if np.any(is_steep & ~np.asarray(is_declared)):
            undeclared.append(function)
    assert seen > 40 and not undeclared
