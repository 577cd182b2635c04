"""grad, value_and_grad and vjp, as a user calls them."""

import dataclasses
import functools
import math
import pickle
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tangentish import grad, value_and_grad, vjp


def assert_exactly(got, want, dtype=np.float64):
    assert type(got) is np.ndarray
    assert_array_equal(got, np.array(want, dtype), strict=True)


def monomial(x, y, z=5.0):
    return x * y**2 * z**3


# Decorators


@grad
def dcube(x):
    """The cube."""
    return x**3


def test_bare_decorator():
    assert dcube(2.0) == 12.0
    assert (dcube.__name__, dcube.__doc__, dcube.__wrapped__(2.0)) == ("dcube", "The cube.", 8.0)


def test_decorator_with_options():
    @grad(argnums=1)
    def second(x, y):
        return x * y**2

    @value_and_grad(argnames="y")
    def both(x, y):
        return x * y**2

    @grad()
    def first(x, y):
        return x * y**2

    assert (first(2.0, 3.0), second(2.0, 3.0), both(2.0, 3.0)) == (9.0, 12.0, (18.0, 12.0))


def test_over_another_decorator():
    def doubled(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return 2.0 * function(*args, **kwargs)

        return wrapper

    @grad(argnames="y")
    @doubled
    def f(x, y):
        return x * y**2

    assert f(2.0, 3.0) == f(2.0, y=3.0) == 24.0


# Choosing arguments


@pytest.mark.parametrize(
    ("options", "want"),
    [
        ({}, 1125.0),
        ({"argnums": 1}, 1500.0),
        ({"argnums": -1}, 1350.0),
        ({"argnums": (1,)}, (1500.0,)),
        ({"argnums": (0, 1, 2)}, (1125.0, 1500.0, 1350.0)),
        ({"argnums": (2, 0)}, (1350.0, 1125.0)),
        ({"argnums": [1, 0]}, (1500.0, 1125.0)),
        ({"argnames": "y"}, 1500.0),
        ({"argnames": ("z", "x")}, (1350.0, 1125.0)),
        ({"argnums": 1, "argnames": "x"}, (1500.0, 1125.0)),
    ],
    ids=str,
)
def test_argnums_and_argnames(options, want):
    assert grad(monomial, **options)(2.0, 3.0, 5.0) == want
    assert value_and_grad(monomial, **options)(2.0, 3.0, 5.0) == (2250.0, want)


def test_a_differentiated_argument_may_be_passed_by_keyword():
    df = grad(monomial, (0, 1))
    assert df(2.0, y=3.0) == df(y=3.0, x=2.0) == df(x=2.0, z=5.0, y=3.0) == (1125.0, 1500.0)


def test_defaults():
    assert grad(monomial)(2.0, 3.0) == 1125.0
    assert grad(monomial)(2.0, 3.0, z=1.0) == 9.0
    assert grad(monomial, 2)(2.0, 3.0) == grad(monomial, argnames="z")(2.0, 3.0) == 1350.0


def test_positional_only_and_keyword_only_parameters():
    def f(x, /, *, scale=2.0, power):
        return scale * x**power

    assert grad(f)(3.0, power=2) == 12.0
    assert grad(f, argnames="scale")(3.0, power=2) == 9.0


def test_starred_parameters():
    def f(*terms, **factors):
        return sum(terms) * factors["a"] * factors["b"]

    assert grad(f, (0, 2))(1.0, 2.0, 3.0, a=2.0, b=5.0) == (10.0, 10.0)
    assert grad(f, argnames="b")(1.0, 2.0, a=2.0, b=5.0) == 6.0


@pytest.mark.filterwarnings("error")
def test_other_arguments_may_be_anything():
    def f(x, mode, repeats, transform, weights=None):
        y = transform(x) * repeats if mode == "scaled" else x
        return y if weights is None else y * weights

    df = grad(f)
    assert df(3.0, "scaled", 2, np.square) == 12.0
    assert df(3.0, "scaled", 2, np.negative, 4.0) == -8.0
    assert df(3.0, "plain", 2, None) == 1.0


def test_an_unused_argument_has_a_zero_gradient():
    dx, dy = grad(lambda x, y: 1.5, (0, 1))(2.0, np.ones((1, 2)))
    assert dx == 0.0
    assert_exactly(dy, [[0.0, 0.0]])


def test_has_aux():
    def f(x):
        squares = x * x
        return squares.sum(), {"squares": squares, "label": "done"}

    x = np.array([1.0, 2.0])
    gradient, aux = grad(f, has_aux=True)(x)
    (value, same_aux), same_gradient = value_and_grad(f, has_aux=True)(x)
    assert value == 5.0
    for dx, extra in ((gradient, aux), (same_gradient, same_aux)):
        assert_exactly(dx, [2.0, 4.0])
        assert_exactly(extra["squares"], [1.0, 4.0])
        assert extra["label"] == "done"


def test_has_aux_with_several_arguments():
    assert grad(lambda x, y: (x * y, x + y), (0, 1), has_aux=True)(2.0, 3.0) == ((3.0, 2.0), 5.0)


# Kinds of callable


class Spring:
    def __init__(self, stiffness):
        self.stiffness = stiffness

    def energy(self, x):
        return 0.5 * self.stiffness * x**2

    def __call__(self, x):
        return self.energy(x) + x

    @grad
    def tension(self, x):
        return self.energy(x)

    @classmethod
    def unit_energy(cls, x):
        return cls(1.0).energy(x)

    @staticmethod
    def area(x):
        return x * x


def test_lambdas_on_one_line_are_told_apart():
    assert [grad(f)(3.0) for f in (lambda x: x * x, lambda x: x + x, lambda x: -x)] == [6.0, 2.0, -1.0]


def test_closures_of_one_function_are_told_apart():
    def scaling_by(factor):
        return lambda x: factor * x

    assert [grad(lambda x, power=power: x**power)(2.0) for power in (1, 2, 3)] == [1.0, 4.0, 12.0]
    assert [grad(scaling_by(factor))(2.0) for factor in (3.0, 4.0)] == [3.0, 4.0]


def test_methods():
    assert [grad(Spring(k).energy)(3.0) for k in (2.0, 4.0)] == [6.0, 12.0]
    assert grad(Spring.energy, 1)(Spring(2.0), 3.0) == 6.0
    assert grad(Spring.unit_energy)(3.0) == 3.0
    assert grad(Spring.area)(3.0) == 6.0


def test_a_decorated_method_is_differentiated_in_the_argument_after_self():
    assert [Spring(k).tension(3.0) for k in (2.0, 4.0)] == [6.0, 12.0]


def test_callable_object():
    assert [grad(Spring(k))(3.0) for k in (2.0, 4.0)] == [7.0, 13.0]


def test_partials():
    assert [grad(functools.partial(monomial, x))(3.0) for x in (2.0, 4.0)] == [1500.0, 3000.0]
    assert grad(functools.partial(monomial, y=3.0, z=1.0))(2.0) == 9.0
    assert grad(functools.partial(monomial, 2.0, 3.0))(5.0) == 1350.0


def test_library_functions_themselves():
    assert (grad(np.sin)(0.0), grad(math.sqrt)(4.0), grad(abs)(-2.0)) == (1.0, 0.25, -1.0)
    assert_exactly(grad(np.mean)(np.ones(2)), [0.5, 0.5])


# Kinds of argument


class Line(NamedTuple):
    slope: float
    offset: float


@dataclasses.dataclass(frozen=True)
class Layer:
    weights: np.ndarray
    line: Line
    name: str = "dense"


def test_tuples_lists_and_dicts():
    def f(p):
        (a, b), rest = p["pair"], p["rest"]
        return a * b + rest[0] * rest[1]["c"]

    gradient = grad(f)({"pair": (2.0, 3.0), "rest": [5.0, {"c": 7.0, "unused": 1.0}]})
    assert gradient == {"pair": (3.0, 2.0), "rest": [7.0, {"c": 5.0, "unused": 0.0}]}


def test_lists_of_changing_length():
    df = grad(lambda terms: sum(term * term for term in terms))
    assert [df([1.0] * n) for n in (1, 3, 40)] == [[2.0] * n for n in (1, 3, 40)]


def test_named_tuple():
    gradient = grad(lambda line, x: line.slope * x + line[1])(Line(2.0, 1.0), 3.0)
    assert (type(gradient), gradient) == (Line, (3.0, 1.0))


def test_list_of_dataclasses():
    def f(layers, x):
        for layer in layers:
            x = layer.line.slope * (layer.weights @ x) + layer.line.offset
        return x.sum()

    layers = [Layer(np.eye(2), Line(2.0, 1.0)), Layer(np.array([[1.0, 3.0]]), Line(1.0, 0.0))]
    first, second = grad(f)(layers, np.array([1.0, 2.0]))
    assert (type(first), first.line, first.name) == (Layer, Line(7.0, 4.0), None)
    assert (type(second), second.line, second.name) == (Layer, Line(18.0, 1.0), None)
    assert_exactly(first.weights, [[2.0, 4.0], [6.0, 12.0]])
    assert_exactly(second.weights, [[3.0, 5.0]])


def test_one_derivative_serves_every_kind_of_argument():
    df = grad(lambda x: np.sum(x * x))
    for _ in range(2):
        assert (type(df(3.0)), df(3.0)) == (float, 6.0)
        assert (type(df(np.float32(3.0))), df(np.float32(3.0))) == (np.float32, 6.0)
        assert_exactly(df(np.array(3.0)), 6.0)
        assert_exactly(df(np.ones((1, 2))), [[2.0, 2.0]])
        assert_exactly(df(np.ones(3, np.float32)), [2.0, 2.0, 2.0], np.float32)
        assert_exactly(df(np.ones(0)), [])


def test_float32_stays_float32():
    value, gradient = value_and_grad(lambda x: np.mean(0.5 * x**2))(np.array([1.0, 3.0], np.float32))
    assert (type(value), value) == (np.float32, 2.5)
    assert_exactly(gradient, [0.5, 1.5], np.float32)


def test_each_gradient_has_the_dtype_of_its_own_argument():
    dx, dy = grad(lambda x, y: x @ y, (0, 1))(np.array([1.0, 2.0], np.float32), np.array([3.0, 4.0]))
    assert_exactly(dx, [3.0, 4.0], np.float32)
    assert_exactly(dy, [1.0, 2.0])


# Pullbacks


def running_product(x, scale):
    y = x * scale
    for i in range(1, len(y)):
        y[i] *= y[i - 1]
    return y


def running_product_on_tape(x, scale):
    try:
        return running_product(x, scale)
    finally:
        pass


def square(x):
    return x * x


def square_on_tape(x):
    try:
        return x * x
    finally:
        pass


@pytest.mark.parametrize("f", [running_product, running_product_on_tape])
def test_a_pullback_may_be_called_many_times(f):
    value, pullback = vjp(f, np.array([2.0, 3.0, 5.0]), 1.0)
    assert_exactly(value, [2.0, 6.0, 30.0])
    rows = [pullback(cotangent) for cotangent in (*np.eye(3), *np.eye(3))]
    assert_exactly(np.array([dx for dx, _ in rows]), 2 * [[1.0, 0.0, 0.0], [3.0, 2.0, 0.0], [15.0, 10.0, 6.0]])
    assert [dscale for _, dscale in rows] == 2 * [2.0, 12.0, 90.0]


@pytest.mark.parametrize(
    ("f", "rest", "want"),
    [
        (running_product, (1.0,), [4.0, 2.0]),
        (running_product_on_tape, (1.0,), [4.0, 2.0]),
        (square, (), [4.0, 6.0]),
        (square_on_tape, (), [4.0, 6.0]),
        (np.exp2, (), [4.0 * math.log(2.0), 8.0 * math.log(2.0)]),  # its slope is computed from its result
    ],
)
def test_a_pullback_survives_the_caller_overwriting_everything(f, rest, want):
    x, cotangent = np.array([2.0, 3.0]), np.ones(2)
    value, pullback = vjp(f, x, *rest)
    x[:] = value[:] = np.nan
    for _ in range(2):
        gradient = pullback(cotangent)[0]
        assert_allclose(gradient, want, rtol=1e-15)
        gradient[:] = np.nan
    assert_exactly(cotangent, [1.0, 1.0])


def test_a_pullback_survives_the_caller_overwriting_a_captured_array():
    weights = np.array([2.0, 3.0])
    _, pullback = vjp(lambda x: weights * x, np.ones(2))
    weights[:] = 0.0
    assert_exactly(pullback(np.ones(2))[0], [2.0, 3.0])


def test_the_pullback_of_the_identity_gives_a_copy():
    cotangent = np.array([1.0, 2.0])
    (gradient,) = vjp(lambda x: x, np.zeros(2))[1](cotangent)
    assert_exactly(gradient, [1.0, 2.0])
    assert not np.shares_memory(gradient, cotangent)


def test_a_structured_value_takes_a_structured_cotangent():
    value, pullback = vjp(lambda x, n: {"powers": (x**n, [x]), "count": n}, 2.0, 3)
    assert value == {"powers": (8.0, [2.0]), "count": 3}
    assert pullback({"powers": (1.0, [10.0]), "count": "ignored"}) == (22.0, None)


# Pickling


def test_a_decorated_function_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(dcube)) is dcube


@pytest.mark.parametrize(
    ("df", "args", "want"),
    [
        (grad(monomial, (1, 0)), (2.0, 3.0), (1500.0, 1125.0)),
        (value_and_grad(monomial, argnames="z"), (2.0, 3.0), (2250.0, 1350.0)),
        (grad(functools.partial(monomial, 2.0)), (3.0,), 1500.0),
        (grad(Spring(2.0)), (3.0,), 7.0),
        (grad(Spring(2.0).energy), (3.0,), 6.0),
    ],
    ids=["argnums", "argnames", "partial", "object", "method"],
)
def test_pickling_before_and_after_a_call(df, args, want):
    assert pickle.loads(pickle.dumps(df))(*args) == want
    assert df(*args) == want
    assert pickle.loads(pickle.dumps(df))(*args) == want


def test_pickling_a_decorated_method():
    assert pickle.loads(pickle.dumps(Spring(2.0).tension))(3.0) == 6.0
