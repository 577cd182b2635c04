"""SciPy's interpolants, differentiated in their data, their sites or knots, and the points where they are read."""

import numpy as np
import pytest
from orders import check_refusal, check_two_orders
from scipy import interpolate as si

import tangentish

# The rows are sites, values and points, some of which are beyond the sites.
DATA = np.array(
    [np.arange(8.0) + 0.2 * np.sin(np.arange(8.0)), np.cos(1.3 * np.arange(8.0)), np.linspace(-0.4, 7.5, 8)]
)


def closed(y):
    return np.append(y[:-1], y[0])


def calculus(curve, at):
    return curve(at), curve.derivative()(at), curve.antiderivative(2)(at), curve.integrate(at[0], at[5])


def periodic(curve, at):
    return curve(3 * at), curve.integrate(at[2], 3 * at[6])


def legacy(curve, at):
    values = curve(at), curve(at, 1), curve.derivative(2)(at), curve.derivatives(at[2])
    return *values, curve.integral(at[0], at[5]), curve.get_coeffs(), curve.get_knots(), curve.get_residual()


def from_tuple(tck, at):
    return si.splev(at, tck, ext=3), si.splev(at, tck, 1, 3), si.splev(at, tck, 2, 1), si.splint(at[6], at[1], tck)


def parametric(x, y, at):
    tck, u = si.splprep([closed(np.cos(x)), closed(np.sin(x) + 0.1 * y)], s=0, per=True)
    return si.splev(at / 8, tck, 1), u


CURVES = {
    "interp1d": lambda x, y, at: [
        si.interp1d(x, y, kind, fill_value="extrapolate")(at[1:]) for kind in ("linear", "quadratic", "previous")
    ],
    "interp1d with fill": lambda x, y, at: si.interp1d(x, [y, x], "cubic", bounds_error=False, fill_value=y[0])(at),
    "make_interp_spline": lambda x, y, at: calculus(si.make_interp_spline(x, y), at),
    "broken line": lambda x, y, at: si.make_interp_spline(x, [y, x], 1, axis=1)(at),
    "end conditions": lambda x, y, at: si.make_interp_spline(x, 1j * y, 3, None, ("natural", [(1, y[2])]))(at).imag,
    "periodic spline": lambda x, y, at: periodic(si.make_interp_spline(x, closed(y), 4, bc_type="periodic"), at),
    "make_lsq_spline": lambda x, y, at: si.make_lsq_spline(x, y, np.repeat(at[[0, 3, 7]], [3, 1, 3]), 2, 2 + y)(x),
    "design_matrix": lambda x, y, at: si.BSpline.design_matrix(at, x, 2, True).data,
    "CubicSpline": lambda x, y, at: calculus(si.CubicSpline(x, y), at),
    "periodic CubicSpline": lambda x, y, at: periodic(si.CubicSpline(x, closed(y), bc_type="periodic"), at),
    "roots": lambda x, y, at: (
        si.PchipInterpolator(x, y).solve(0.1 * at[2], extrapolate=False),
        si.sproot(si.splrep(x, y)),
    ),
    "Akima": lambda x, y, at: si.Akima1DInterpolator(x, y)(at[1:-1]),
    "BPoly": lambda x, y, at: si.BPoly(y.reshape(4, 2), x[::3])(at, 1),
    "splrep": lambda x, y, at: from_tuple(si.splrep(x, y, k=2), at),
    "periodic splrep": lambda x, y, at: si.PPoly.from_spline(si.splrep(x, closed(y), per=True))(at[1:-1]),
    "splprep": parametric,
    "InterpolatedUnivariateSpline": lambda x, y, at: legacy(si.InterpolatedUnivariateSpline(x, y), at),
    "LSQUnivariateSpline": lambda x, y, at: legacy(si.LSQUnivariateSpline(x, y, at[3:4], 2 + y, at[[0, 7]]), at),
    "polynomial": lambda x, y, at: si.UnivariateSpline(x, y)(at),
}


@pytest.mark.parametrize("name", CURVES)
def test_curves(name):
    check_two_orders(lambda data: CURVES[name](*data), DATA)


def table(x, y):
    return np.sin(np.add.outer(y, 0.4 * x[:5]))


def on_grid(x, y, at, method):
    options = {"solver_args": {"rtol": 1e-14, "atol": 0}} if method == "cubic" else {}
    return si.RegularGridInterpolator((x, x[:5]), table(x, y), method, False, 0.0, **options)((at[:3], 0.5 * at[2:5]))


def surface(x, y, at):
    spline = si.RectBivariateSpline(x, x[:5], table(x, y), ky=2)
    slopes = spline.ev(at, at[::-1], 1), spline.partial_derivative(1, 1)(at[2], at[3])
    return spline(at, at[:3]), *slopes, spline.integral(*at[[0, 4, 2, 7]])


def scattered(x, y, at, method, **options):
    return si.griddata((x, y), at, (0.5 * at + 2, 0.5 * y[::-1]), method, y[0], **options)


def radial(x, y, at, **options):
    return si.RBFInterpolator(np.stack([x, y], 1), np.sin(at), **options)(np.stack([at, 0.3 * x], 1))


FIELDS = {
    "grid": lambda *data: [on_grid(*data, method) for method in ("linear", "nearest", "cubic")],
    "interpn": lambda x, y, at: si.interpn((x, x[:5]), table(x, y), at[2:4], "pchip"),
    "RectBivariateSpline": surface,
    "griddata": lambda *data: (scattered(*data, "linear", rescale=True), scattered(*data, "nearest")),
    "cubic griddata": lambda x, y, at: si.CloughTocher2DInterpolator(DATA[:2].T, at, tol=1e-12)([[3, 0], [2, 0.1]]),
    "RBFInterpolator": lambda x, y, at: radial(x, y, at, smoothing=0.1 * x[1]),
    "local RBFInterpolator": lambda x, y, at: radial(x, y, at, neighbors=4, kernel="gaussian", epsilon=0.5 * x[1]),
}


@pytest.mark.parametrize("name", FIELDS)
def test_fields(name):
    check_two_orders(lambda data: FIELDS[name](*data), DATA)


TCK = si.splrep(DATA[0], DATA[1])


def test_reading_a_constant_table_keeps_the_static_form():
    assert tangentish.explain(tangentish.grad(lambda at: np.sum(si.splev(at, TCK))), DATA[2]) == []


def test_what_has_no_derivative_is_refused():
    check_refusal(lambda y: si.UnivariateSpline(DATA[0], y, s=0.1)(1.0), DATA[1], "smoothing spline")
    check_refusal(lambda at: si.griddata(DATA[:2].T, DATA[2], at, "cubic")[0], np.array([3.0, 0.0]), "Clough-Tocher")
