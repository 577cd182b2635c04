"""The usual uses of SciPy's objects stay in the static form, with SciPy's values, and the others go to the tape."""

import functools
import re

import numpy as np
import pytest
from checker import slope
from scipy import optimize
from scipy.interpolate import CubicSpline, interp1d, make_interp_spline
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from scipy.stats import gaussian_kde, pearsonr

import tangentish

X = np.array([0.3, 1.1, 0.7, 1.6, 0.9, 0.4])
SITES, POINTS = np.array([0.0, 0.5, 1.3, 2.0, 2.4, 3.0]), np.array([-0.4, 0.2, 1.1, 2.2, 3.5])
TILT = Rotation.from_euler("zx", [0.4, -1.0])


def cubic_splines(x):
    curve, short = CubicSpline(SITES + 0.1 * x, x), CubicSpline(SITES[:3], x[:3])
    natural = CubicSpline(SITES, np.outer(x, x[:2]), bc_type="natural")
    clamped = CubicSpline([0, 1], [x[0], x[1]], bc_type="clamped")
    total = curve(POINTS) @ curve.derivative()(POINTS, 1) + short(x[0]) + clamped(0.3) + CubicSpline([0, 2], x[:2])(3.0)
    return total + np.sum(natural(POINTS) ** 2) + np.nansum(CubicSpline(SITES, x, extrapolate=False)(POINTS))


def basis_splines(x):
    quadratic, quintic = make_interp_spline(SITES + 0.1 * x, x, k=2), make_interp_spline(SITES, x**2, 5)
    return quadratic(POINTS) @ quintic(POINTS, nu=1) + quadratic.c[: len(x)] @ quadratic.t[: len(x)]


def tables(x):
    order = [3, 0, 1, 5, 4, 2]
    filled = interp1d(SITES[order], x[order], bounds_error=False, fill_value=(x[0], 2 * x[1]))
    smooth, straight = interp1d(SITES, x, "quadratic"), interp1d(SITES + 0.1 * x, x, fill_value="extrapolate")
    return filled(POINTS) @ straight(POINTS) + np.sum(smooth(x) ** 2)


def densities(x):
    plane = gaussian_kde(np.stack([x, SITES]), "silverman", weights=x**2)
    line = gaussian_kde(x, bw_method=0.5 * x[0])
    return np.sum(plane.logpdf([[0.5, 1.0], [1.0, 2.0]])) + np.sum(line(POINTS) ** 2) + gaussian_kde(x).pdf(0.8)[0]


def correlations(x):
    r, chance = pearsonr(x, SITES * x)
    return r * chance + pearsonr(SITES, x**2).statistic


def rotations(x):
    pose = Rotation.from_rotvec(x[:3]) * TILT * Rotation.from_quat(x[2:], scalar_first=True).inv()
    stack = Rotation.from_euler("ZYX", 40 * x.reshape(2, 3), degrees=True) * Rotation.from_rotvec([0.1, 0.2, 0.3])
    moved = stack.apply(pose.apply(x[3:]), inverse=True) + pose.apply(np.eye(3)[:2])
    return np.sum(np.sin(moved)) + pose.as_quat() @ x[:4] + np.sum(stack.as_rotvec() ** 3) + pose.magnitude()


def neighbours(x):
    points = np.stack([x, SITES], 1)
    i, j = KDTree(points).query_pairs(1.0, output_type="ndarray").T
    return np.sum((points[i] - points[j]) ** 2)


def minima(x):
    def energy(u, shift):
        return np.sum(np.cosh(u - x[:2])) + shift * u[0] * u[1]

    held = optimize.minimize(energy, [0.0, 0.0], (0.1 * x[2],), bounds=[(x[3] - 1, 2), (None, None)], tol=1e-14)
    line = optimize.minimize_scalar(lambda r: np.exp(r) - x[4] * r, bracket=(-1, 1), tol=1e-12)
    assert line.success
    return held.x @ held["x"] + held.fun + line.x * line.fun


def constrained(x):
    circle = {"type": "eq", "fun": lambda u: u @ u - x[1]}
    found = optimize.minimize(lambda u: u @ x[2:4], [-1.0, -1.0], constraints=[circle], method="SLSQP", tol=1e-14)
    return found.x[0] + found.fun


def fits(x):
    tight = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}
    best, covariance = optimize.curve_fit(lambda t, a, b: a + b * t, SITES, x, [1.0, 0.0], 1 + x**2, **tight)
    found = optimize.least_squares(lambda p: p[0] * SITES + p[1] - x, best, loss="soft_l1", jac="3-point", **tight)
    return best @ found.x + covariance[0, 1] + found.cost + found.fun[0]


@functools.cache
def level(depth):
    return np.exp(-depth * depth)


@np.vectorize
def ramp(value, knee):
    return value * value if value < knee else value * knee


DEFAULTS = {"knee": 1.0, "scale": 1.0}


def knee_of(knee, scale):
    return knee * scale


def wrapped(x):
    options = {**DEFAULTS, "knee": x[:2] + 0.05}
    return level(x[0]) * level(x[1]) + np.sum(ramp(x[:, None], knee_of(**options)))


STATIC = [cubic_splines, basis_splines, tables, densities, rotations, neighbours, minima, constrained, fits]
STATIC += [correlations, wrapped]
DIRECTION = np.cos(np.arange(6.0))


def check(function):
    derivative = tangentish.value_and_grad(function)
    value, gradient = derivative(X)
    assert value == pytest.approx(function(X), rel=1e-9)
    want = (function(X + 1e-4 * DIRECTION) - function(X - 1e-4 * DIRECTION)) / 2e-4
    assert gradient @ DIRECTION == pytest.approx(want, rel=1e-3)
    return derivative, gradient


@pytest.mark.parametrize("function", STATIC)
def test_static(function):
    derivative, gradient = check(function)
    assert tangentish.explain(derivative) == []
    assert tangentish.jvp(function, (X,), (DIRECTION,))[1] == pytest.approx(gradient @ DIRECTION, rel=1e-8)


@pytest.mark.parametrize("function", [basis_splines, constrained])
def test_second_order(function):
    want = slope(lambda x: tangentish.grad(function)(x) @ X, (X,), (DIRECTION,))
    assert tangentish.hvp(function)(X, DIRECTION) @ X == pytest.approx(want, rel=1e-4)


def other_attributes(x):
    found = optimize.minimize(lambda u: np.sum(np.cosh(u - x)), np.zeros(6), tol=1e-10)
    return found.x @ x + len(found.hess_inv) + CubicSpline(SITES, x).c[0, 0]


def points_that_move_later(x):
    points = np.stack([x, SITES], 1)
    tree = KDTree(points)
    points[0] += 0.01
    return np.sum(points[tree.query_ball_point([0.5, 0.5], 1.0)] ** 2)


OTHER_CALLS = [
    lambda x: CubicSpline(SITES, x).antiderivative()(1.0),
    lambda x: interp1d(SITES, x, assume_sorted=True)(1.0),
    lambda x: optimize.minimize(lambda u, c: np.sum(np.cosh(u - c)), np.zeros(6), (x,), "BFGS", tol=1e-10).x @ x,
    lambda x: optimize.minimize_scalar(lambda r: np.exp(r) - x[:1] * r, bounds=(-3, 1)).fun.sum(),
    lambda x: np.sum(x[KDTree(x[:, None], 4, True, False).query_ball_point([1.0], 0.5)] ** 2),
]


@pytest.mark.parametrize("function", [other_attributes, points_that_move_later, *OTHER_CALLS])
def test_left_to_the_tape(function):
    assert tangentish.explain(check(function)[0])


def test_a_search_that_carries_no_derivative_need_not_converge():
    def f(x):
        start = optimize.minimize(lambda u: np.sum(np.cosh(u - 5.0)), np.zeros(6), options={"maxiter": 1}).x
        return start @ x

    check(f)


@pytest.mark.parametrize(
    "function",
    [lambda x: CubicSpline(x, x)(0.5), lambda x: interp1d(SITES, x)(4.0), lambda x: gaussian_kde(x[:1])(0.0)[0]],
)
def test_bad_data_raise_as_in_a_plain_call(function):
    with pytest.raises(ValueError) as plain:
        function(X)
    with pytest.raises(ValueError, match=re.escape(str(plain.value))):
        tangentish.grad(function)(X)
