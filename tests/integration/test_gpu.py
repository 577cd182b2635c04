"""What is promised of derivatives on CuPy arrays: on the stand-in and, under `pytest -m gpu`, on a real card."""

import contextlib
import dataclasses
import importlib
import pathlib
import re
import runpy

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import scipy.special
from checker import assert_same
from devices import assert_pullback_agrees, cp, down, fused, kernels_compile, taped, up  # noqa: F401

import tangentish
from tangentish import TangentishError, grad

pytestmark = pytest.mark.usefixtures("cp")
each_form = pytest.mark.parametrize("vjp", [tangentish.vjp, taped, fused])

RNG = np.random.default_rng(0)
X, A = RNG.normal(size=4), RNG.normal(size=(4, 4))


def network(x, a=A):
    h = np.zeros(4)
    for _ in range(3):
        h = np.tanh(a @ h + x)
        h[0] = h[1] * h[2]
    return np.sum(np.maximum(h, 0.1) ** 3) + np.logaddexp(x[0], x[1]) + np.linalg.det(a + np.outer(x, x))


def guarded(x):
    try:
        return network(x)
    except ValueError:
        return 0.0


def with_checkpoint(x):
    for _ in range(2):
        x = x + tangentish.checkpoint(lambda y: np.sin(A @ y) * y[0])(x)
    return np.sum(x * tangentish.stop_gradient(x))


MODES = {
    "grad": lambda f, jit, x, v: tangentish.value_and_grad(f, jit=jit)(x),
    "jvp": lambda f, jit, x, v: tangentish.jvp(f, (x,), (v,)),
    "hvp": lambda f, jit, x, v: tangentish.hvp(f, jit=jit)(x, v),
    "hessian": lambda f, jit, x, v: tangentish.hessian(f, jit=jit)(x),
    "rows": lambda f, jit, x, v: tangentish.jacobian(lambda x: f(x) * x, mode="reverse", jit=jit)(x),
    "columns": lambda f, jit, x, v: tangentish.jacobian(lambda x: f(x) * x, mode="forward", jit=jit)(x),
    "nested": lambda f, jit, x, v: grad(lambda x: np.sum(grad(f)(x) ** 2), jit=jit)(x),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("function", "jit"), [(network, False), (network, True), (guarded, False), (with_checkpoint, False)]
)
def test_every_mode(cp, mode, function, jit):  # noqa: F811
    got = MODES[mode](function, jit, up(X), up(A[0]))
    assert all(isinstance(each, cp.ndarray) for each in (got if isinstance(got, tuple) else (got,)))
    assert_same(down(got), MODES[mode](function, False, X, A[0]), 1e-9)


@each_form
def test_code_written_against_cupy(cp, vjp):  # noqa: F811
    special, exp = importlib.import_module("cupyx.scipy.special"), cp.exp

    def on_device(x):
        assert isinstance(x, cp.ndarray)
        u = cp.zeros(4)
        cp.add.at(u, cp.array([0, 0, 3]), exp(x[1:]))
        return special.expit(cp.linalg.solve(cp.eye(4) * 5 + cp.asarray(A), u)).sum() * cp.pi

    def on_host(x):
        u = np.zeros(4)
        np.add.at(u, np.array([0, 0, 3]), np.exp(x[1:]))
        return scipy.special.expit(np.linalg.solve(np.eye(4) * 5 + A, u)).sum() * np.pi

    value, pullback = tangentish.vjp(on_host, X)
    assert_pullback_agrees(vjp, on_device, (X,), (value, 1.0, pullback(1.0)))
    assert not tangentish.explain(grad(on_device), up(X))


@each_form
def test_code_that_asks_for_the_array_module(cp, vjp):  # noqa: F811
    def either(x):
        xp = cp.get_array_module(x)
        return xp.sum(xp.log1p(xp.exp(x)) * xp.arange(4)), 1.0 * (xp is cp)

    value, pullback = vjp(either, up(X))
    assert_same(down(pullback((1.0, None))[0]), scipy.special.expit(X) * np.arange(4), 1e-12)
    assert value[1] == 1.0 and tangentish.vjp(either, X)[0][1] == 0.0
    assert not tangentish.explain(grad(either, has_aux=True), up(X))


@each_form
def test_a_gradient_is_where_its_argument_is(cp, vjp):  # noqa: F811
    @dataclasses.dataclass
    class Model:
        scale: float
        weights: list

    data = up(A)

    def loss(model, bias, unused):
        return np.sum(np.sin(model.scale * data @ model.weights[0] + model.weights[1] + bias))

    args = Model(0.5, [X, 2 * X]), X[:1].reshape(()), X
    mixed = Model(0.5, [up(X), 2 * X]), args[1], up(X)
    model, bias, unused = got = vjp(loss, *mixed)[1](1.0)
    kinds = map(type, (model.scale, *model.weights, bias, unused))
    assert list(kinds) == [float, cp.ndarray, np.ndarray, np.ndarray, cp.ndarray]
    data = A
    assert_same(down(got), tangentish.vjp(loss, *args)[1](1.0), 1e-10)


@each_form
def test_a_function_of_host_values_that_works_on_the_device(cp, vjp):  # noqa: F811
    def loss(w):
        copied = cp.asarray(w)
        copied[0] = w[1] ** 2
        return float(cp.sum(cp.sin(copied) * cp.linspace(0, 1, 4)[::-1])) + cp.asnumpy(copied * copied)[2] + w[0]

    (got,) = vjp(loss, X)[1](1.0)
    want = np.cos(X) * np.linspace(1, 0, 4) + [0, 2 * X[1] * np.cos(X[1] ** 2), 2 * X[2], 0]
    assert type(got) is np.ndarray
    assert_same(got, np.array([1.0, *want[1:]]), 1e-12)


@each_form
def test_an_upload_is_a_copy(cp, vjp):  # noqa: F811
    def restarted(x):
        start, total = 2.0 * np.ones(4), 0.0
        for _ in range(2):
            u = cp.asarray(start)
            u *= x
            total += cp.sum(u)
        return total

    assert_same(down(vjp(restarted, up(X))[1](1.0)[0]), np.full(4, 4.0), 0.0)


@each_form
def test_random_draws_come_from_cupys_stream(cp, vjp):  # noqa: F811
    def noisy(x):
        return cp.sum(x * cp.get_array_module(x).random.standard_normal(4))

    cp.random.seed(3)
    got = vjp(noisy, up(X))[1](1.0)[0]
    cp.random.seed(3)
    assert_same(got.get(), cp.random.standard_normal(4).get(), 0.0)


@each_form
def test_a_write_into_the_callers_numpy_array_happens(vjp):
    history = np.zeros(2)

    def logged(x):
        history[1] = np.sum(x > 0)
        return x * history[1]

    assert_same(down(vjp(logged, up(X))[1](up(A[0]))[0]), A[0] * np.sum(X > 0), 1e-12)
    assert history.tolist() == [0.0, np.sum(X > 0)]


@each_form
def test_a_pullback_is_safe_from_later_writes(vjp):
    x = up(X)
    value, pullback = vjp(lambda x: (np.exp(x[0] * x[1]), x[2]), x)
    x[...] = 7.0
    assert float(value[1]) == X[2]
    for each in value:
        each += 1.0
    assert_same(down(pullback((1.0, 0.0))[0]), np.exp(X[0] * X[1]) * np.array([X[1], X[0], 0, 0]), 1e-12)


@each_form
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.filterwarnings("ignore:(invalid value|divide by zero) encountered")
def test_discarded_entries_and_ties(vjp, dtype):
    def masked(x, w, rows):
        products = np.where(np.isfinite(rows[:, :1]), rows @ w, 0.0)
        return (
            np.sum(np.where(x > 0, np.sqrt(x), 0.0))
            + np.sum(np.maximum(x, 1.0))
            + np.sum(products)
            + (w @ x)[w[:, 0] > 0].sum()
        )

    rows = A.copy()
    rows[2, :2] = np.inf, np.nan
    args = tuple(each.astype(dtype) for each in (np.array([-1.0, 0.0, 1.0, 4.0]), A.T, rows))
    assert_pullback_agrees(vjp, masked, args)
    assert np.isfinite(down(vjp(masked, *up(args))[1](1.0)[1])).all()


@each_form
def test_a_users_rule(vjp):
    def scaled(x):
        return 3.0 * x

    @tangentish.adjoint(scaled)
    def rule(y, x):
        tangentish.d[x] = tangentish.d[y] * np.full(x.shape, 3.0) + np.zeros(x.shape)

    assert_pullback_agrees(vjp, lambda x: np.sin(scaled(x)), (X,))


def test_overlapping_arguments():
    def through(x, written, read):
        written *= 2.0
        return x[:3] @ read

    memory = up(X)
    assert_same(down(grad(through)(up(X), memory[1:], memory[:3])), np.array([X[0], 2 * X[1], 2 * X[2], 0]), 1e-12)
    with pytest.raises(TangentishError, match="shares"):
        grad(through)(memory, memory[1:], up(X[:3]))


@each_form
def test_an_operation_with_no_gpu_form_is_refused(vjp):
    with pytest.raises(TangentishError, match=r"test_gpu.py:\d+: .*scipy.special.dawsn has no GPU form"):
        vjp(lambda x: scipy.special.dawsn(x), up(X))


def test_check_grad():
    tangentish.check_grad(network, up(X))

    def wrong(x):
        return x * x

    @tangentish.adjoint(wrong, elementwise=True)
    def rule(y, x):
        tangentish.d[x] = tangentish.d[y] * x

    with pytest.raises(AssertionError):
        tangentish.check_grad(lambda x: np.sum(wrong(x)), up(X))


def test_the_code_in_the_manual_runs(tmp_path, capsys):
    page = (pathlib.Path(__file__).parents[2] / "docs" / "gpu.md").read_text(encoding="utf-8")
    (script := tmp_path / "gpu_md.py").write_text("".join(re.findall(r"```py\n(.*?)```", page, re.DOTALL)))
    runpy.run_path(str(script))
    assert "cp.ElementwiseKernel" in capsys.readouterr().out


def sliced_softmax(x, data):
    return np.sum(scipy.special.softmax(data * x, axis=1)[1:] ** 2) + np.cos(np.linalg.norm(x)) + abs(x[0]) ** 2


def sliced_softmax_on_tape(x, data):
    try:
        return sliced_softmax(x, data)
    finally:
        pass


@pytest.mark.filterwarnings("ignore:invalid value encountered")
@pytest.mark.parametrize("function", [sliced_softmax, sliced_softmax_on_tape])
def test_curvature_at_a_kink_beside_missing_data(function):
    args = np.zeros(4), np.vstack([np.full(4, np.nan), A]), X
    want = tangentish.hvp(function)(*args)
    assert np.isfinite(want).all()
    assert_same(down(tangentish.hvp(function)(*up(args))), want, 1e-10)


LOWER, GENERATOR = np.tril(A) + 4.0 * np.eye(4), np.array([[-1000.0, 1000.0], [1000.0, -1000.0]])
DIFFERENCES = {
    "a complex right side": lambda x: np.sum(np.abs(scipy.linalg.solve_triangular(LOWER, x * (1 + 2j), 0, True)) ** 2),
    "a narrow matrix": lambda x: np.sum(scipy.linalg.solve_triangular(LOWER.astype(np.float32), x, lower=True) ** 2),
    "a complex side for LU": lambda x: np.abs(scipy.linalg.lu_solve(scipy.linalg.lu_factor(A + x), 1j * x)).sum(),
    "the adjoint of rfft": lambda x: np.sum(np.abs(np.fft.rfft(x) * (1 + 1j) - 1) ** 2),
    "the adjoint of rfft2": lambda x: np.sum(np.abs(np.fft.rfft2(A * x) * (A[:, :3] + 1j) - 1) ** 2),
    "irfft of any spectrum": lambda x: np.sum(np.fft.irfft(x * (1 + 1j)) ** 3) + np.sum(np.fft.irfft(x * 1j, 5) ** 3),
    "strided points": lambda x: np.sum(np.interp((A * x)[:, 0], np.linspace(-3.0, 3.0, 4), x)),
    "an index of True": lambda x: np.sum(x[True] ** 2),
    "a stiff generator": lambda x: scipy.linalg.expm(GENERATOR * (1.0 + 1e-3 * x.reshape(2, 2) ** 2))[0, 1],
    "another quantile": lambda x: np.quantile(x, 0.4, method="hazen"),
}


@each_form
@pytest.mark.parametrize("name", DIFFERENCES)
def test_where_cupy_differs_from_numpy(vjp, name):
    assert_pullback_agrees(vjp, DIFFERENCES[name], (X,))


def dynamic(x):
    with contextlib.suppress(KeyError):
        return network(x) * network(2.0 * x)


SPARSE = scipy.sparse.csr_array(np.triu(A))
LATER_FEATURES = {
    "vmap": lambda x: tangentish.vmap(grad(network))(x * x[:, None]),
    "a budget": lambda x: grad(network, memory=2**20)(x),
    "a dynamic call": lambda x: grad(dynamic)(x),
    "a sparse product": lambda x: grad(lambda x: np.sum((SPARSE @ x) ** 2))(x),
    "a sparse Jacobian": lambda x: tangentish.jacobian(lambda x: x[1:] * x[:-1], sparse=True)(x).toarray(),
}


@pytest.mark.parametrize("name", LATER_FEATURES)
def test_batches_budgets_and_sparse_matrices(name):
    assert_same(down(LATER_FEATURES[name](up(X))), LATER_FEATURES[name](X), 1e-9)
