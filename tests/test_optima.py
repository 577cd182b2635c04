"""Minima and fits have the derivatives that their optimality conditions imply, or are refused."""

import numpy as np
import pytest
from orders import check_refusal, check_two_orders
from scipy import optimize as so
from scipy import sparse

import tangentish
from tangentish import grad, jvp

P = np.array([1.0, 2.0, 0.5])


def bowl(x, p):
    """Least at `x = log(p[:2])`."""
    return np.sum(np.exp(x) - p[:2] * x)


def bowl_slope(x, p):
    return np.exp(x) - p[:2]


def well(x, p):
    return np.exp(x) - p[1] * x


def curvature(x, p):
    return np.diag(np.exp(x))


START, BOX = np.array([0.2, 0.5]), [(-1, 1), (-1, 1)]
LOGARITHMS = {
    **{
        method: lambda p, method=method: so.minimize(bowl, START, (p,), method).x[1]
        for method in ("Nelder-Mead", "Powell", "BFGS", "L-BFGS-B", "SLSQP", "trust-constr")
    },
    "trust-exact": lambda p: so.minimize(bowl, START, p, "trust-exact", bowl_slope, curvature).x[1],
    "fmin": lambda p: so.fmin(bowl, START, (p,), disp=False, retall=True)[0][1],
    "fmin_bfgs": lambda p: so.fmin_bfgs(bowl, START, bowl_slope, (p,), disp=False)[1],
    "fmin_l_bfgs_b": lambda p: so.fmin_l_bfgs_b(bowl, START, bowl_slope, (p,), bounds=BOX)[0][1],
    "minimize_scalar": lambda p: so.minimize_scalar(well, args=(p,)).x,
    "brent": lambda p: so.brent(well, (p,), full_output=True)[0],
    "fminbound": lambda p: so.fminbound(well, 0, p[0], (p,)),
    "direct": lambda p: so.direct(bowl, BOX, args=(p,), len_tol=1e-2).x[1],
}


@pytest.mark.filterwarnings("ignore:delta_grad")
@pytest.mark.parametrize("name", LOGARITHMS)
def test_the_value_is_scipys_and_the_slope_is_exact(name):
    solve = LOGARITHMS[name]
    value, gradient = tangentish.value_and_grad(solve)(P)
    assert value == solve(P)
    assert gradient == pytest.approx([0.0, 0.5, 0.0], abs=1e-7)


def on_a_circle(p):
    circle = {"type": "eq", "fun": lambda x, r: x @ x - r * r, "args": (p[2],)}
    found = so.minimize(lambda x: p[:2] @ x, [-0.1, -0.3], constraints=circle)
    return found.fun + found.x[0]


def against_limits(p):
    limits = so.LinearConstraint([[1.0, p[0]], [1.0, 0.0]], -np.inf, [p[2] - 1.0, 5.0])
    return so.minimize(bowl, START, (p,), "trust-constr", bounds=so.Bounds([-0.5 * p[2], -9], 9), constraints=limits).x[
        1
    ]


def linear_program(p):
    return so.linprog(-p[:2], [[1.0, p[0]], [0.0, 1.0]], [p[1], p[2]]).fun


def all_in_one(p):
    budget = {"type": "eq", "fun": lambda w: np.sum(w) - 1.0}
    return so.minimize(lambda w: w @ w - p**3 @ w, np.ones(3) / 3, bounds=[(0, 1)] * 3, constraints=budget).fun


CLOSED_FORMS = {
    "corner with a spare bound": (all_in_one, lambda p: 1.0 - p[1] ** 3),
    "equality": (on_a_circle, lambda p: -p[2] * (np.hypot(p[0], p[1]) + p[0] / np.hypot(p[0], p[1]))),
    "bound and inequality": (against_limits, lambda p: (1.5 * p[2] - 1.0) / p[0]),
    "scalar at its bound": (lambda p: so.fminbound(well, 0, p[2], (p,), full_output=1)[1], lambda p: well(p[2], p)),
    "linear program": (linear_program, lambda p: -p[0] * (p[1] - p[0] * p[2]) - p[1] * p[2]),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_limits_that_move(name):
    solve, formula = CLOSED_FORMS[name]
    assert grad(solve)(P) == pytest.approx(grad(formula)(P), abs=1e-7)
    assert tangentish.hvp(solve)(P, P[::-1]) == pytest.approx(tangentish.hvp(formula)(P, P[::-1]), abs=1e-7)


TIMES = np.linspace(0.0, 3.0, 7)
READINGS = 2.0 * np.exp(-0.8 * TIMES) + 0.1 * np.cos(5.0 * TIMES)
BASIS = np.cos(np.outer(TIMES, [0.0, 1.0, 5.0, 2.6]))
TIGHT = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}


def decay(t, amplitude, rate):
    return amplitude * np.exp(-rate * t)


def decay_slopes(t, amplitude, rate):
    return np.stack([np.exp(-rate * t), -t * decay(t, amplitude, rate)], 1)


def misfit(x, y):
    return decay(TIMES, x[0], x[1]) - y


def robust(y):
    found = so.least_squares(misfit, [1, 0.5], "cs", ([0, 0], [9, 0.3 * y[0]]), loss="soft_l1", args=(y,), **TIGHT)
    return found.x, found.cost, found.fun


FITS = {
    "curve_fit": lambda y: so.curve_fit(decay, TIMES, y, [2, 1], 1 + y, jac=decay_slopes, **TIGHT),
    "least_squares": robust,
    "nnls": lambda y: so.nnls(BASIS * y[0], y),
}


@pytest.mark.parametrize("name", FITS)
def test_fits(name):
    check_two_orders(FITS[name], READINGS, 1e-3, 5e-3)


def test_the_spellings_of_a_fit_agree():
    want = grad(lambda y: so.curve_fit(decay, TIMES, y)[0][1])(READINGS)
    gaps = np.append(TIMES, np.nan)
    for rate in (
        lambda y: so.leastsq(misfit, [1, 1], y, full_output=True)[0][1],
        lambda y: so.curve_fit(decay, gaps, np.append(y, 1.0), sigma=np.eye(8), nan_policy="omit")[0][1],
    ):
        assert grad(rate)(READINGS) == pytest.approx(want, abs=1e-7)


SOURCE = 1.0 + np.sin(np.arange(400.0))


def imbalance(u, source):
    return 3.0 * u - np.roll(u, 1) + u**3 - source


def test_a_large_root_needs_no_inverse(monkeypatch):
    def total(source):
        source = source.copy()
        u = so.newton_krylov(lambda u: imbalance(u, source), np.zeros(400), f_tol=1e-11)
        source[:] = 0.0
        return u @ u

    monkeypatch.delattr(np.linalg, "inv")
    slope = (total(1.0001 * SOURCE) - total(0.9999 * SOURCE)) / 2e-4
    assert grad(total)(SOURCE) @ SOURCE == pytest.approx(slope)
    assert jvp(total, (SOURCE,), (SOURCE,))[1] == pytest.approx(slope)


def test_a_large_system_with_one_double_root_is_refused():
    def first(p):
        return so.fsolve(lambda u: np.append((u[0] - p[0]) ** 2, u[1:] - p[1:]), p + 0.01)[0]

    check_refusal(first, SOURCE[:201], "singular")


def test_a_large_minimum():
    def total(p):
        found = so.minimize(lambda x: (np.sum(np.exp(x) - p * x), np.exp(x) - p), 0 * p, jac=True, method="L-BFGS-B")
        return np.sum(found.x)

    assert grad(total)(1.0 + SOURCE) == pytest.approx(1.0 / (1.0 + SOURCE))


REFUSED = {
    "stopped": (lambda p: so.minimize(bowl, [3, 3], (p,), options={"maxiter": 1}).x[0], "not converged"),
    "maximum": (lambda p: so.minimize(lambda x: p[0] * np.cos(x[0]), [0.0]).fun, "not positive"),
    "valley": (lambda p: so.minimize(lambda x: (x[0] + x[1] - p[0]) ** 2, START).x[0], "singular"),
    "quartic": (lambda p: so.minimize_scalar(lambda x: (x - 0.3 * p[0]) ** 4, bounds=(0, 1)).x, "degenerate|singular"),
    "corner": (lambda p: so.minimize_scalar(lambda x: abs(x) + (x - 0.3 * p[0]) ** 2).x, "not converged"),
    "idle bound": (lambda p: so.minimize(bowl, START, (p,), bounds=[(0, 1)] * 2).x[0], "exerts no force"),
    "estimate": (lambda p: so.minimize(bowl, START, (p,)).hess_inv[0, 0], "what a solver reports"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(name):
    solve, cause = REFUSED[name]
    check_refusal(solve, P, f"({cause})")


def quartic(x, centre):
    return np.sum((x - centre) ** 4 + x**2)


def appended_by_a_method(centre):
    seen = []
    so.minimize(quartic, np.zeros(2), (centre,), callback=seen.append, tol=1e-12)
    return seen[-1].sum()


def assigned_by_a_callback(centre):
    least = None

    def note(intermediate_result):
        nonlocal least
        least = intermediate_result.fun

    so.minimize(quartic, np.zeros(2), (centre,), callback=note, tol=1e-12)
    return least


def written_by_a_callback(centre):
    last = np.zeros(2)
    so.minimize(quartic, np.zeros(2), (centre,), callback=lambda x: np.copyto(last, x), tol=1e-12)
    return last.sum()


def appended_by_the_objective(centre):
    values = []
    so.minimize(lambda x: values.append(quartic(x, centre)) or values[-1], np.zeros(2), tol=1e-12)
    return values[3]


@pytest.mark.parametrize(
    "function", [appended_by_a_method, assigned_by_a_callback, written_by_a_callback, appended_by_the_objective]
)
def test_a_result_made_from_records_of_the_search_is_refused(function):
    with pytest.raises(tangentish.TangentishError, match="recorded during the solver's search"):
        tangentish.grad(function)(np.array([0.7, 1.3]))


def test_records_that_the_result_does_not_use_are_kept():
    def least(centre):
        return so.minimize(quartic, np.zeros(2), (centre,), callback=seen.append, tol=1e-12).fun

    seen, centre = [], np.array([0.7, 1.3])
    gradient = tangentish.grad(least)(centre)
    np.testing.assert_allclose(gradient, 4 * (centre - seen[-1]) ** 3, rtol=1e-5)


def test_a_callback_may_sort_a_sparse_matrix_in_place():
    def total(p):
        matrix = sparse.csr_matrix((np.array([p[0], -p[1], -1.0]), [1, 0, 1], [0, 2, 3]), shape=(2, 2))

        def residual(y):
            matrix.sort_indices()
            return matrix @ y - 1

        return so.fsolve(residual, [1.0, 2.0]).sum()  # -(1 + p[0]) / p[1] - 1

    np.testing.assert_allclose(tangentish.grad(total)(np.array([0.7, 2.0])), [-0.5, 1.7 / 4])
