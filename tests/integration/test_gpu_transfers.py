"""What the stand-in counts: uploads, waits for the device, and launches."""

import numpy as np
import pytest
from checker import assert_same
from devices import count, counted, down, kernels_compile, taped, up  # noqa: F401
from scipy.special import logsumexp

import tangentish
from tangentish import grad

pytestmark = pytest.mark.usefixtures("counted")

RNG = np.random.default_rng(0)
X, A = RNG.normal(size=5), RNG.normal(size=(5, 5))
INDEX, BATCHES = np.array([4, 0, 4]), [A, 2 * A, 3 * A]


def on_tape(function):
    return lambda x: taped(function, x)[1](1.0)


each_form = pytest.mark.parametrize("derive", [grad, on_tape, lambda function: grad(function, jit=True)])


def kinks(x):
    h = np.maximum(np.outer(x, x), 0.1) @ x
    return np.max(h) + np.sum(np.where(h > 1, np.log(h), np.abs(h))) + np.prod(x) + np.sum(np.logaddexp(x, h))


def gathers(x):
    u = np.sort(x) * np.cumprod(x)
    u[np.argsort(x)[:2]] = x[np.argmax(x)]
    u[u < 0] = 0.0
    return np.sum(np.interp(u, np.arange(5.0), x)) + np.linalg.det(np.outer(u, x) + np.eye(5)) + np.linalg.norm(u)


def branches(x):
    total = 0.0
    for k in range(5):
        if x[k] > 0:
            total += x[k] * np.sum(x[: np.argmax(x) + 1])
    return total


def masks(x):
    u, kept = np.zeros_like(x), x > 0
    u[kept] = np.sin(x[kept])
    return np.sum(u * u)


def epochs(x):
    for _ in range(4):
        for batch in BATCHES:
            x = np.tanh(batch @ x)
        for row in A:
            x = x + 0.1 * row * x[INDEX].sum()
    return np.sum(x)


def steered_from_the_host(x):
    for time in np.linspace(0, 1, 4):
        x = np.sin(x) if time > 0.5 else x * time + 1.0
    return np.sum(x)


@each_form
@pytest.mark.parametrize("function", [kinks, gathers])
def test_a_function_that_does_not_wait_has_a_derivative_that_does_not(function, derive):
    looks_at_poles = derive is on_tape and function is kinks  # once, and again since the logarithm's adjoint has zeros
    assert count(derive(function), up(X)).waits == 2 * looks_at_poles


@each_form
def test_a_mask_is_counted_no_more_often_than_in_the_function(derive):
    assert count(derive(masks), up(X)).waits <= count(masks, up(X)).waits == 2


@each_form
def test_a_condition_is_fetched_once(derive):
    assert count(derive(branches), up(X)).waits <= 5 + np.sum(X > 0)


@each_form
def test_what_steers_the_program_stays_on_the_host(derive):
    assert count(derive(steered_from_the_host), up(X)).waits == 0


def test_each_constant_is_uploaded_once():
    assert count(grad(epochs), up(X)).uploads == len(BATCHES) + 2
    assert_same(down(grad(epochs)(up(X))), grad(epochs)(X), 1e-12)


def test_a_list_of_indices_in_an_object_is_uploaded_once():
    def pinned(x):
        state = {"u": x * x, "ends": [0, len(x) - 1]}
        for _ in range(5):
            state["u"] = np.sin(state["u"] + x)
            state["u"][state["ends"]] = 0.0
        return np.sum(state["u"])

    assert count(grad(pinned), up(X)).uploads == 1
    assert_same(down(grad(pinned)(up(X))), grad(pinned)(X), 1e-12)


def test_the_tape_uploads_no_more_for_more_iterations():
    def repeated(x, iterations):
        for _ in range(iterations):
            x = np.tanh(A @ x) + x[INDEX].sum()
        return np.sum(x)

    few, many = (
        count(on_tape(lambda x, iterations=iterations: repeated(x, iterations)), up(X)).uploads for iterations in (2, 6)
    )
    assert few == many


def test_second_derivatives_do_not_wait():
    def smooth(x):
        return logsumexp(np.maximum(A @ x, 0.0) ** 2) + np.sum(np.where(x > 0, np.sqrt(x), x * x))

    assert count(tangentish.hvp(smooth), up(X), up(X)).waits == 0


def test_jit_makes_one_kernel_of_an_elementwise_gradient():
    def energy(x):
        a = x * x + 1.0
        return np.sum(np.sqrt(a) * (x - 0.5) / (2.0 + a) + np.where(x > 0, np.exp(-a), np.tanh(x)) * x)

    assert count(grad(energy, jit=True), up(X)).launches == 1 < count(grad(energy), up(X)).launches
    assert tangentish.source(grad(energy, jit=True), up(X)).count("cp.ElementwiseKernel(") == 1
    assert not tangentish.explain(grad(energy, jit=True), up(X))


def test_explain_names_what_is_left_out_of_the_kernels():
    notes = tangentish.explain(grad(lambda x: np.sum(np.sinc(x) * x), jit=True), up(X))
    assert any("sinc is a kernel of its own" in str(each) and "test_gpu_transfers.py" in str(each) for each in notes)


def test_the_arguments_device_need_not_be_the_current_one(counted):  # noqa: F811
    with counted.cuda.Device(1):
        x = up(X)
    for result in (grad(gathers)(x), tangentish.vjp(gathers, x)[1](1.0)[0], tangentish.jvp(kinks, (x,), (X,))[1]):
        assert result.device.id == 1
    with tangentish.detect_anomaly():
        assert grad(branches)(x).device.id == 1
    assert tangentish.jacobian(np.sin)(x).device.id == 1
