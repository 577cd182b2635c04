"""What the engine does around a user's `adjoint`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tangentish import adjoint, d, explain, grad


def assert_exactly(got, want, dtype=np.float64):
    assert type(got) is np.ndarray
    assert_array_equal(got, np.array(want, dtype), strict=True)


@pytest.fixture(params=["static", "taped"])
def gradient_of(request):
    """Differentiates `f(*args)` in every argument, in one of the two forms."""

    def gradient(f, *args):
        def static(*args):
            return f(*args)

        def taped(*args):
            try:
                return f(*args)
            finally:
                pass

        df = grad(static if request.param == "static" else taped, tuple(range(len(args))))
        result = df(*args)
        assert bool(explain(df, *args)) == (request.param == "taped")
        return result

    return gradient


def test_a_rule_replaces_the_source(gradient_of):
    def rounded(x):
        return np.round(x)

    @adjoint(rounded)
    def straight_through(y, x):
        d[x] = d[y]

    assert_exactly(*gradient_of(lambda x: np.sum(rounded(x) ** 2), np.array([0.9, 2.2])), [2.0, 4.0])


def test_a_rule_for_a_function_without_source(gradient_of):
    opaque = eval("lambda x: x**3")

    @adjoint(opaque)
    def rule(y, x):
        d[x] = d[y] * 3.0 * y / x

    assert gradient_of(lambda x: x + opaque(x), 2.0) == (13.0,)


def test_the_engine_undoes_broadcasting_for_an_elementwise_rule(gradient_of):
    def product(a, b):
        return a * b

    @adjoint(product, elementwise=True)
    def rule(y, a, b):
        d[a] = d[y] * b
        d[b] = d[y] * a

    da, db = gradient_of(lambda a, b: product(b=b, a=a).sum(), np.array([[1.0], [2.0]]), np.array([3.0, 4.0, 5.0]))
    assert_exactly(da, [[12.0], [12.0]])
    assert_exactly(db, [3.0, 3.0, 3.0])


def test_a_rule_with_an_option(gradient_of):
    def limit_slope(x, limit=1.0):
        return x + 0.0

    @adjoint(limit_slope)
    def rule(y, x, limit=1.0):
        d[x] = np.clip(d[y], -limit, limit)

    assert gradient_of(lambda x: 9.0 * limit_slope(x) + 9.0 * limit_slope(x, limit=4.0), 2.0) == (5.0,)


def test_a_rule_with_several_results(gradient_of):
    def powers(x):
        return x**2, x**3

    @adjoint(powers)
    def rule(y, x):
        dsquare, dcube = d[y]
        d[x] = dsquare * 2.0 * x + dcube * 3.0 * y[0]

    assert gradient_of(lambda x: powers(x)[1], 2.0) == (12.0,)


def test_an_elementwise_rule_broadcasts_against_a_parameter_without_a_derivative(gradient_of):
    def monomial(n, x):
        return x**n

    @adjoint(monomial, elementwise=True)
    def rule(y, n, x):
        d[x] = d[y] * n * x ** (n - 1)

    assert gradient_of(lambda x: np.sum(monomial(np.array([1, 2, 3]), x)), 2.0) == (17.0,)


def test_a_rule_sees_its_operand_as_it_was_at_the_call(gradient_of):
    def squared(x):
        return x * x

    @adjoint(squared)
    def rule(y, x):
        d[x] = 2.0 * x * d[y]

    def f(x):
        work = x + 1.0
        result = squared(work)
        work[:] = 0.0
        return result.sum()

    assert_exactly(*gradient_of(f, np.array([1.0, 2.0])), [4.0, 6.0])


def test_a_composition(gradient_of):
    opaque = eval("lambda a, b: a * b + a")

    @adjoint(opaque, composite=True)
    def rule(a, b):
        return a * (b + 1.0)

    assert gradient_of(lambda a, b: opaque(a, b), 2.0, 3.0) == (4.0, 2.0)


def test_a_function_declared_constant(gradient_of):
    def frozen(x):
        return x + 0.0

    adjoint(frozen, constant=True)
    assert gradient_of(lambda x: x * frozen(x), 3.0) == (3.0,)


def test_a_rule_registered_after_the_first_call_takes_effect():
    def helper(x):
        return x * x

    df = grad(lambda x: helper(x))
    assert df(3.0) == 6.0

    @adjoint(helper)
    def rule(y, x):
        d[x] = -d[y]

    assert df(3.0) == -1.0


def test_a_rule_can_be_differentiated_again():
    opaque = eval("lambda x: x**3")

    @adjoint(opaque, elementwise=True)
    def rule(y, x):
        d[x] = d[y] * 3.0 * x * x

    assert grad(grad(lambda x: opaque(x)))(2.0) == 12.0
