"""Derivatives go into SciPy's solvers as they are, and the solvers take the steps that exact formulas would give."""

import pickle

import numpy as np
import pytest
from scipy import integrate, optimize

from tangentish import TangentishError, grad, hessian, hvp, jacobian, value_and_grad

START = np.array([-0.5, 0.8, 1.3])
TIMES = np.linspace(0.0, 2.0, 12)


def rosenbrock(x):
    total = 0.0
    for i in range(len(x) - 1):
        total += 100.0 * (x[i + 1] - x[i] ** 2) ** 2 + (1.0 - x[i]) ** 2
    return total


@pytest.mark.parametrize(
    ("method", "option"),
    [
        ("BFGS", None),
        ("L-BFGS-B", None),
        ("trust-exact", "hess"),
        ("trust-constr", "hess"),
        ("Newton-CG", "hess"),
        ("Newton-CG", "hessp"),
        ("trust-ncg", "hessp"),
    ],
)
def test_minimize(method, option):
    ours = {"hess": {"hess": hessian(rosenbrock)}, "hessp": {"hessp": hvp(rosenbrock)}}.get(option, {})
    exact = {"hess": {"hess": optimize.rosen_hess}, "hessp": {"hessp": optimize.rosen_hess_prod}}.get(option, {})
    got = optimize.minimize(value_and_grad(rosenbrock), START, jac=True, method=method, **ours)
    want = optimize.minimize(optimize.rosen, START, jac=optimize.rosen_der, method=method, **exact)
    assert got.success and got.nit == want.nit
    np.testing.assert_allclose(got.x, want.x, atol=1e-6)


def test_minimize_with_args_takes_hessp():
    def shifted(x, shift):
        return rosenbrock(x - shift)

    hessp = hvp(shifted).hessp
    fit = optimize.minimize(shifted, START + 2.0, (np.full(3, 2.0),), "trust-ncg", grad(shifted), hessp=hessp)
    np.testing.assert_allclose(fit.x, 3.0, atol=1e-4)


def test_a_constraint():
    def on_sphere(x):
        return np.sum(x**2) - 1.0

    constraint = {"type": "eq", "fun": on_sphere, "jac": jacobian(on_sphere)}
    fit = optimize.minimize(np.sum, START, jac=grad(np.sum), constraints=constraint, tol=1e-12)
    np.testing.assert_allclose(fit.x, -(3**-0.5), atol=1e-5)


def decay(t, height, rate):
    return height * np.exp(-rate * t)


@pytest.mark.parametrize("method", ["trf", "lm"])
def test_least_squares_with_args_and_kwargs(method):
    def residuals(p, t, *, measured):
        return decay(t, *p) - measured

    given = {"args": (TIMES,), "kwargs": {"measured": decay(TIMES, 2.0, 3.0)}}
    fit = optimize.least_squares(residuals, [1, 1], jacobian(residuals), method=method, **given)
    np.testing.assert_allclose(fit.x, [2.0, 3.0])
    np.testing.assert_allclose(fit.jac.T, [decay(TIMES, 1.0, 3.0), -TIMES * decay(TIMES, 2.0, 3.0)], atol=1e-7)


def test_curve_fit():
    columns = jacobian(decay, (1, 2))
    measured = decay(TIMES, 2.0, 3.0)
    found, _ = optimize.curve_fit(decay, TIMES, measured, jac=lambda t, *p: np.column_stack(columns(t, *p)))
    np.testing.assert_allclose(found, [2.0, 3.0])


def test_halleys_method():
    def f(x):
        return x**3 - 2.0

    got = optimize.root_scalar(f, x0=1.0, fprime=grad(f), fprime2=grad(grad(f)))
    want = optimize.root_scalar(f, x0=1.0, fprime=lambda x: 3 * x**2, fprime2=lambda x: 6 * x)
    assert got.root == pytest.approx(2 ** (1 / 3)) and got.iterations == want.iterations


def van_der_pol(t, y, mu):
    return [y[1], mu * (1.0 - y[0] ** 2) * y[1] - y[0]]


def van_der_pol_jacobian(t, y, mu):
    return [[0.0, 1.0], [-2.0 * mu * y[0] * y[1] - 1.0, mu * (1.0 - y[0] ** 2)]]


@pytest.mark.parametrize("method", ["Radau", "BDF", "LSODA"])
def test_solve_ivp_with_a_list_of_rates(method):
    got, want = (
        integrate.solve_ivp(van_der_pol, (0, 50), [2, 0], method, args=(100,), jac=jac)
        for jac in (jacobian(van_der_pol, 1), van_der_pol_jacobian)
    )
    assert got.success and got.njev == want.njev > 0
    np.testing.assert_allclose(got.y, want.y, rtol=1e-6, atol=1e-9)


def quartic(x, centre):
    return np.sum((x - centre) ** 4)


def test_the_ways_to_pass_the_vector_of_hvp():
    x, centre, v = np.array([0.5, 1.5]), np.array([2.0, 3.0]), np.array([1.0, -2.0])
    product, want = hvp(quartic), 12.0 * (x - centre) ** 2 * v
    for got in (product(x, centre, v=v), product(x, centre=centre, v=v), product(x, v, centre=centre)):
        np.testing.assert_allclose(got, want)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(product)).hessp(x, v, centre), want)
    np.testing.assert_allclose(product(x, 2.0, v), 12.0 * (x - 2.0) ** 2 * v)
    np.testing.assert_allclose(grad(lambda x: np.sum(product(x, centre, v=v)))(x), 24.0 * (x - centre) * v)
    np.testing.assert_allclose(grad(lambda x: np.sum(product.hessp(x, v, centre)))(x), 24.0 * (x - centre) * v)
    with pytest.raises(TangentishError, match=r"(?s)test_scipy_drop_in.py:\d+: .*v=v.*hessp"):
        product(x, centre, v)


def test_hvp_of_a_function_with_a_parameter_named_v():
    x, product = np.array([0.5, 1.5]), hvp(lambda u, v: v * np.sum(u**2))
    np.testing.assert_allclose(product(x, x, v=3.0), 6.0 * x)
    np.testing.assert_allclose(product(x, 3.0, v=x), 6.0 * x)
    with pytest.raises(TangentishError, match="function's own v"):
        product(x, x, v=x)
