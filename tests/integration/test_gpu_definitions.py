"""Functions that CuPy lacks agree with SciPy's on long axes, in the tails and at the ends, which samples miss."""

import numpy as np
import pytest
from devices import assert_pullback_agrees, count, counted, cp, down, kernels_compile, taped, up  # noqa: F401
from numpy.testing import assert_allclose
from scipy import interpolate, linalg, ndimage, special

import tangentish

RNG = np.random.default_rng(0)
SITES = np.linspace(-1.0, 2.0, 7)
POINTS = np.array([-3.0, -1.0, -0.3, 0.5, 1.9, 2.0, 4.0])
CUBIC = interpolate.CubicSpline(SITES, np.sin(SITES))

each_form = pytest.mark.parametrize("vjp", [tangentish.vjp, taped])


@each_form
@pytest.mark.usefixtures("cp")
@pytest.mark.parametrize("order", [2, 3, 5])
@pytest.mark.parametrize("mode", ["mirror", "reflect", "nearest", "wrap", "grid-wrap", "constant", "grid-constant"])
def test_the_spline_filter_along_a_long_axis(vjp, mode, order):
    assert_pullback_agrees(vjp, lambda a: ndimage.spline_filter(a, order, mode=mode), (RNG.normal(size=(70, 5)),))


@each_form
@pytest.mark.usefixtures("cp")
@pytest.mark.parametrize("nu", [0, 1, 3, 4])
@pytest.mark.parametrize("degree", [1, 3])
def test_splines_at_and_beyond_their_knots(vjp, degree, nu):
    spline = interpolate.make_interp_spline(SITES, np.sin(SITES), degree)
    assert_pullback_agrees(vjp, lambda x: (spline(x, nu), CUBIC(x, nu), CUBIC(x, nu, False)[1:-1]), (POINTS,))


@pytest.mark.usefixtures("counted")
def test_a_table_is_looked_up_without_waiting():
    assert count(tangentish.grad(lambda x: np.sum(CUBIC(x) ** 2)), up(POINTS)).waits == 0


@each_form
@pytest.mark.usefixtures("cp")
def test_a_banded_solve(vjp):
    bands = RNG.normal(size=(3, 9)) + np.array([[0.0], [4.0], [0.0]])
    assert_pullback_agrees(vjp, lambda ab, b: linalg.solve_banded((1, 1), ab, b), (bands, RNG.normal(size=9)))


@pytest.mark.usefixtures("cp")
@pytest.mark.parametrize(
    ("function", "x"),
    [
        (lambda t: special.stdtr(3.0, t), [-1e6, -2.0, -1e-9, 0.0, 1e-4, 40.0]),
        (lambda p: special.stdtrit(3.0, p), [1e-15, 0.1, 0.4999, 0.75, 1.0 - 1e-9]),
        (lambda x: special.betaincc(2.0, 30.0, x), [0.0, 1e-12, 0.05, 0.9, 1.0]),
        (lambda p: special.betainccinv(2.0, 30.0, p), [1e-20, 0.3, 0.9, 1.0 - 1e-12]),
        (lambda m: special.ellipe(m), [-5.0, 0.0, 0.999]),
        (
            lambda a: np.nanquantile(a, np.array([0.0, 0.3, 1.0]), 1, keepdims=True),
            [[1, np.nan, 4], [np.nan, 2, np.nan]],
        ),
        (lambda a: np.nanpercentile(a, 40), [[1.0, np.nan, 4.0], [0.0, 2.0, 9.0]]),
    ],
)
def test_values(function, x):
    assert_allclose(down(taped(function, up(np.array(x)))[0]), function(np.array(x)), rtol=1e-9, strict=True)
