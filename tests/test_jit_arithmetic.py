"""Compiled arithmetic gives the plain call's values and classes, also at the edges and on every path."""

import itertools
import math

import numpy as np
import pytest
from jit_checks import giving_up

from tangentish import grad

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FLOATS = [0.0, -0.0, 1.0, -1.0, 0.1, 0.5, 2.5, -3.5, 6.0, 1e-30, -1e30, math.inf, -math.inf, math.nan]
INTEGERS = [0, 1, -1, 3, -7, 2**31, 2**53 + 1, 2**63 - 1, -(2**63)]


def assert_same(got, want):
    assert type(got) is type(want)
    if isinstance(want, tuple | list):
        for pair in zip(got, want, strict=True):
            assert_same(*pair)
    elif isinstance(want, float | np.ndarray | np.floating) and np.result_type(want).kind == "f":
        assert np.result_type(got) == np.result_type(want)
        np.testing.assert_allclose(got, want, rtol=4 * np.finfo(np.result_type(want)).eps)
        np.testing.assert_array_equal(np.signbit(got) & (want == 0), np.signbit(want) & (want == 0))
    else:
        np.testing.assert_array_equal(got, want, strict=True)


def check(operations, *calls):
    """In a compiled loop. Returns for how many of the calls the compiled code gave up."""

    def f(x, iterations, *args):
        results = []
        for _ in range(iterations):
            results.append(operations(*args))
        return x, results

    derivative = grad(f, has_aux=True, jit=True)
    with giving_up() as undo:
        for args in calls:
            try:
                want = operations(*args)
            except ArithmeticError as error:
                with pytest.raises(type(error)):
                    derivative(1.0, 1, *args)
            else:
                assert_same(derivative(1.0, 1, *args)[1], [want])
    return undo.call_count


def all_pairs(values, dtype):
    return np.array(list(itertools.product(values, repeat=2)), dtype).T.copy()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_arrays_of_floats(dtype):
    def operations(a, b):
        return a // b, a % b, a**0.5, a**-1.5, np.maximum(a, b), np.minimum(a, b), np.sign(a), np.rint(a), np.log1p(a)

    assert not check(operations, all_pairs(FLOATS, dtype))


def test_arrays_of_integers():
    assert not check(lambda a, b: (a // b, a % b, a * b, -a, abs(a), a / b), all_pairs(INTEGERS, np.int64))


def test_python_floats():
    calls = list(itertools.product(FLOATS, repeat=2))
    gave_up = check(lambda a, b: (a // b, a % b, max(a, b), min(a, 1), max(0, b) * -1), *calls)
    assert gave_up == sum(b == 0 for _, b in calls)


def test_what_python_computes_otherwise_than_numpy():
    calls = [(2, 5, 0.25, 1j), (2, -1, -0.0, 1j), (3, 39, 1.0, 1j), (2, 1, -4.0, 1j), (2, 1, 1.0, 1e200j)]
    assert check(lambda a, b, x, z: (a**b * 64, x**0.5, z**2, 1 / np.complex128(z)), *calls) == 3


def test_a_complex_division_by_zero_is_numpys():
    assert check(lambda a, b: a / b, (np.complex128(1), 0.0)) == 0


@pytest.mark.parametrize(("one", "other"), [(0, 2.5), (0.1, np.float32(0.1)), (100, np.int8(100))])
def test_a_class_that_depends_on_a_branch(one, other):
    def operations(is_first, one, other):
        value = one if is_first else other
        return value, isinstance(value, type(one)), -value, value + value, value * np.float64(3)

    assert not check(operations, (True, one, other), (False, one, other))


def test_the_dtype_of_an_array_of_such_a_number():
    def operations(iterations):
        size = 3
        for _ in range(iterations):
            size = size / 2
        return np.full(2, size), np.array([size for _ in range(iterations + 1)])

    assert check(operations, (1,), (0,)) == 1


def test_a_class_that_depends_on_a_skipped_loop_survives_between_compiled_functions():
    def f(x, iterations):
        size = 3
        for _ in range(iterations):
            size = size / 2
        label = f"{size}"
        for _ in range(2):
            size, x = size * 2, x * size
        return x, (label, size)

    derivative = grad(f, has_aux=True, jit=True)
    with giving_up() as undo:
        assert_same([derivative(1.0, iterations) for iterations in (0, 1)], [(18.0, ("3", 12)), (4.5, ("1.5", 6.0))])
    assert not undo.called
