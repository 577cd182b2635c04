"""`jacobian` and `hessian`."""

import pickle

import numpy as np
import pytest

from tangentish import TangentishError, detect_anomaly, grad, hessian, hvp, jacobian, source, value_and_grad

each_mode = pytest.mark.parametrize("mode", ["auto", "forward", "reverse"])


def outer(x, y):
    return np.outer(x * x, y)


@each_mode
def test_the_shape_is_the_outputs_then_the_inputs(mode):
    x, y = np.array([1.0, 2.0]), np.array([3.0, 4.0, 5.0], np.float32)
    by_x, by_y = jacobian(outer, (0, 1), mode=mode)(x, y)
    np.testing.assert_allclose(by_x, np.einsum("ik,j->ijk", np.diag(2 * x), y))
    np.testing.assert_allclose(by_y, np.einsum("i,jk->ijk", x * x, np.eye(3)))
    assert jacobian(np.sin, mode=mode)(0.0) == 1.0
    assert jacobian(np.sin, mode=mode)(y).dtype == np.float32
    assert jacobian(np.sum, mode=mode)(np.ones((0, 2))).shape == (0, 2)


@each_mode
def test_the_results_containers_hold_the_arguments(mode):
    found = jacobian(lambda p: (p["a"] * p["b"], p["n"]), mode=mode)({"a": 2.0, "b": np.ones(2), "n": 1})
    assert found[1] == {"a": None, "b": None, "n": None} and found[0]["n"] is None
    assert (found[0]["a"].tolist(), found[0]["b"].tolist()) == ([1.0, 1.0], [[2.0, 0.0], [0.0, 2.0]])


@each_mode
def test_complex_on_one_side(mode):
    np.testing.assert_allclose(jacobian(lambda t: np.exp(1j * t), mode=mode)(np.zeros(2)), 1j * np.eye(2))
    np.testing.assert_allclose(jacobian(lambda z: np.abs(z) ** 2, mode=mode)(np.array([1 + 2j])), [[2 + 4j]])
    with pytest.raises(TangentishError, match="no one Jacobian"):
        jacobian(lambda z: z * z, mode=mode)(1j)


@each_mode
def test_a_pole_spoils_only_its_own_entry(mode):
    with np.errstate(all="ignore"):
        assert jacobian(lambda x: np.sqrt(x), mode=mode)(np.array([0.0, 4.0])).tolist() == [[np.inf, 0], [0, 0.25]]


def test_the_cheaper_mode_is_picked():
    assert "_jvp(" in source(jacobian(outer), np.ones(2), np.ones(3))
    assert "_vjp(" in source(jacobian(outer), np.ones(3), np.ones(0))
    assert "_jvp(" in source(hessian(chain), np.ones(3))


@each_mode
def test_a_function_with_effects_runs_once(mode):
    def noisy(x, rng, calls):
        calls[0] += 1
        return x * rng.normal(size=3)

    calls = np.zeros(1)
    found = jacobian(noisy, mode=mode)(np.ones(3), np.random.default_rng(0), calls)
    np.testing.assert_array_equal(found, np.diag(np.random.default_rng(0).normal(size=3)))
    assert calls[0] == 1


def chain(x, log=None):
    total = 0.0
    for i in range(1, len(x)):
        total += x[i - 1] ** 2 * x[i]
    if log is not None:
        log.append("ran")
    return total


def test_hessian_with_and_without_effects():
    x, log, want = np.array([1.0, 2.0, 3.0]), [], [[4.0, 2.0, 0.0], [2.0, 6.0, 4.0], [0.0, 4.0, 0.0]]
    assert hessian(chain)(x).tolist() == hessian(chain)(x, log).tolist() == want
    assert log == ["ran"]


def test_hessian_in_two_arguments():
    (xx, xy), (yx, yy) = hessian(lambda x, y: np.sum(x * x) * y, (0, 1))(np.array([1.0, 2.0]), 3.0)
    assert (xx.tolist(), xy.tolist(), yx.tolist(), yy) == ([[6.0, 0.0], [0.0, 6.0]], [2.0, 4.0], [2.0, 4.0], 0.0)


def test_a_jacobian_can_be_differentiated():
    x = np.array([1.0, 2.0])
    np.testing.assert_allclose(grad(lambda x: np.trace(hessian(lambda y: np.sum(y**4))(x)))(x), 24 * x)
    assert jacobian(jacobian(lambda x: x**3))(x)[1, 1, 1] == 12.0


def test_they_pickle():
    x = np.array([1.0, 2.0, 3.0])
    for make, args in ((jacobian, (x,)), (hessian, (x,)), (hvp, (x, x))):
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(make(chain)))(*args), make(chain)(*args))


@pytest.mark.parametrize("f", [lambda x: x**2, lambda x: 1j * np.sum(x**3), value_and_grad(chain)])
def test_a_second_derivative_needs_a_real_scalar(f):
    for derivative in (hessian(f), lambda x: hvp(f)(x, x)):
        with pytest.raises(TangentishError, match="needs a real scalar"):
            derivative(np.ones(3))


@each_mode
@pytest.mark.filterwarnings("error")
def test_a_discarded_pole_gives_no_warning_and_is_no_anomaly(mode):
    slopes = jacobian(lambda x: np.where(x > 0, np.sqrt(np.abs(x)), 0.0), mode=mode)
    assert slopes(np.array([0.0, 4.0])).tolist() == [[0, 0], [0, 0.25]]
    with detect_anomaly():
        assert slopes(np.array([0.0, 4.0])).tolist() == [[0, 0], [0, 0.25]]


def test_a_wrong_mode_is_refused():
    with pytest.raises(TangentishError, match="mode is 'sideways'"):
        jacobian(outer, mode="sideways")
