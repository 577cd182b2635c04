"""Derivatives take tensors, and `to_torch` makes a NumPy function a node of PyTorch's graph."""

import collections
import dataclasses
import pickle
import tracemalloc

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.autograd import gradcheck, gradgradcheck
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

from tangentish import TangentishError, grad, hessian, hvp, jacobian, jvp, source, value_and_grad, vjp
from tangentish.interop import to_torch


def tensor(*shape, dtype=torch.float64, requires_grad=False):
    values = torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(sum(shape)))
    return values.requires_grad_(requires_grad)


def variable(*shape, dtype=torch.float64):
    return tensor(*shape, dtype=dtype, requires_grad=True)


def squares(x):
    return np.sum(x * x)


def diffuse(u, rate, steps=3, *, floor=0.0):
    for _ in range(steps):
        u[1:-1] += rate * np.tanh(u[:-2] - 2.0 * u[1:-1] + u[2:])
    return u + floor


@dataclasses.dataclass
class Line:
    slope: object
    offset: object


# Tensors as arguments


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("shape", [(), (0,), (3,), (2, 3)], ids=str)
def test_a_gradient_is_like_its_tensor(dtype, shape):
    x = variable(*shape, dtype=dtype)
    value, gradient = value_and_grad(squares)(x)
    assert_close(value, (x * x).sum().detach())
    assert_close(gradient, 2 * x.detach())
    assert not gradient.requires_grad


@pytest.mark.parametrize(
    "layout",
    [lambda z: z.real.T, lambda z: z.real[:, ::2], lambda z: z.real[:1].expand(4, 3), lambda z: z.conj().imag],
    ids=["transposed", "strided", "expanded", "negated"],
)
def test_layouts(layout):
    x = layout(tensor(2, 3, dtype=torch.complex128))
    assert_close(grad(squares)(x), 2 * x)


def test_a_conjugate_view():
    z = tensor(3, dtype=torch.complex128).conj()
    assert_close(grad(lambda z: np.sum(np.abs(z) ** 2))(z), 2 * z)


def test_containers_and_keywords():
    def loss(params, *, x):
        return np.sum(params["line"].slope * x + params["line"].offset)

    x = tensor(3)
    gradient = grad(loss)({"line": Line(tensor(3), 0.5), "count": torch.tensor(2)}, x=x)
    assert_close(gradient["line"].slope, x)
    assert (type(gradient["line"].offset), gradient["line"].offset, gradient["count"]) == (float, 3.0, None)


def scribble(x, scratch):
    scratch[:] = 3.0
    np.add.at(scratch, [0], 1.0)
    x *= scratch
    return np.sum(x)


def scribble_on_the_tape(x, scratch):
    try:
        return scribble(x, scratch)
    finally:
        scratch[1] = 7.0


@pytest.mark.parametrize("function", [scribble, scribble_on_the_tape])
def test_tensors_are_never_written_to(function):
    x, scratch = torch.ones(2), torch.zeros(2)
    assert grad(function)(x, scratch).tolist() == [4.0, 3.0]
    assert (x.tolist(), scratch.tolist()) == ([1.0, 1.0], [0.0, 0.0])


def test_a_state_dict_after_a_call_with_numpy_arrays():
    dloss = grad(lambda state: squares(state["weight"]))
    assert_allclose(dloss(collections.OrderedDict(weight=np.ones(2)))["weight"], 2.0)
    state = torch.nn.Linear(2, 2).state_dict()
    assert_close(dloss(state)["weight"], 2 * state["weight"])


def test_a_numpy_argument_keeps_a_numpy_gradient_beside_tensor_data():
    gradient = grad(lambda w, x: w @ x)(np.ones(3), x := tensor(3))
    assert type(gradient) is np.ndarray
    assert_allclose(gradient, x.numpy())


def test_a_tensor_that_is_only_read_is_not_copied():
    dloss, w, data = grad(lambda w, data: w * data[0]), tensor(), torch.ones(1_000_000)
    dloss(w, data)
    tracemalloc.start()
    gradient = dloss(w, data)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert gradient == 1.0
    assert peak < data.nbytes / 10


def test_results_share_no_memory_with_the_arguments():
    x = tensor(3)
    _, (same, backwards) = grad(lambda w, x: (w @ x, (x, x[::-1])), has_aux=True)(tensor(3), x)
    assert_close((same, backwards), (x, x.flip(0)))
    same += 1.0
    assert_close(x, tensor(3))


def test_a_pullback_takes_and_gives_tensors():
    x, cotangent = tensor(3), torch.tensor([1.0, 2.0, 3.0], dtype=torch.float64)
    value, pullback = vjp(lambda x: (x * x)[::-1], x)
    assert_close(value, (x * x).flip(0))
    x.zero_(), value.zero_()
    assert_close(pullback(cotangent), (2 * tensor(3) * cotangent.flip(0),))


def test_the_other_derivatives_take_and_give_tensors():
    def cubes(x):
        return np.sum(x**3)

    x, v = tensor(3), tensor(4)[1:]
    assert_close(jvp(np.sin, (x,), (v,)), (x.sin(), x.cos() * v))
    assert_close(jacobian(np.sin)(x), x.cos().diag())
    assert_close(hessian(cubes)(x), 6 * x.diag())
    assert_close(hvp(cubes)(x, v), 6 * x * v)
    assert source(grad(cubes), x) == source(grad(cubes), x.numpy())


def test_a_cyclic_argument_is_searched_once():
    cycle = Line(2.0, None)
    cycle.offset = cycle
    assert grad(lambda x, cycle: x * cycle.slope)(1.0, cycle) == 2.0


@pytest.mark.parametrize(
    "x",
    [torch.ones(2, dtype=torch.bfloat16), torch.eye(2).to_sparse(), torch.ones(2, device="meta")],
    ids=["bfloat16", "sparse", "meta"],
)
@pytest.mark.parametrize("transform", [grad, to_torch])
def test_tensors_that_numpy_cannot_read_are_refused(transform, x):
    with pytest.raises(TangentishError, match=r"test_torch.py:\d+: a PyTorch tensor .* cannot be read"):
        transform(squares)(x)


# to_torch


def test_gradcheck_of_a_simulator_that_writes_into_its_argument():
    u, rate, floor = variable(5), variable(), variable(5)
    layer = to_torch(diffuse)
    assert_allclose(layer(u, rate, 2).detach(), diffuse(tensor(5).numpy(), rate.item(), 2))
    assert gradcheck(
        lambda u, rate, floor: layer(u, rate, steps=2, floor=floor), (u, rate, floor), check_forward_ad=True
    )
    assert_close(u, variable(5))


def test_a_second_and_a_third_backward():
    layer = to_torch(diffuse)
    assert gradgradcheck(
        lambda u, rate: layer(u, steps=1, rate=rate), (variable(4), variable()), check_fwd_over_rev=True
    )
    x = torch.tensor(0.5, dtype=torch.float64, requires_grad=True)
    y = to_torch(lambda x: x**4)(x)
    for _ in range(3):
        (y,) = torch.autograd.grad(y, x, create_graph=True)
    assert y.item() == pytest.approx(12.0)


def test_structures_in_and_out():
    @to_torch
    def fit(line, data, indices, label):
        values = line.slope * data["x"][indices] + line.offset
        return {"backwards": values[::-1], "best": np.argmax(values)}, np.broadcast_to(line.offset, 2), label

    def outputs(slope, offset, x):
        parts, repeated, label = fit(Line(slope, offset), {"x": x}, torch.tensor([0, 0, 2]), "name")
        assert (label, parts["best"].dtype, parts["best"].requires_grad) == ("name", torch.int64, False)
        return parts["backwards"], repeated

    assert gradcheck(outputs, (variable(3), variable(), variable(4)), check_forward_ad=True)
    assert gradgradcheck(outputs, (variable(3), variable(), variable(4)), fast_mode=True)


def test_complex_numbers():
    layer = to_torch(lambda z, x: (z * z * x + np.conj(z), np.abs(z)))
    assert gradcheck(layer, (variable(2, dtype=torch.complex128), variable(2)), check_forward_ad=True)
    assert gradgradcheck(layer, (variable(2, dtype=torch.complex128), variable(2)), fast_mode=True)


def test_a_tensor_without_requires_grad_is_a_constant():
    layer = to_torch(lambda x, data: x * np.frombuffer(data.tobytes()))
    x, data = variable(2), tensor(2)
    assert_close(torch.autograd.grad(layer(x, data).sum(), x), (data,))
    with torch.no_grad():
        assert_close(layer(data, x), data * x)
    with pytest.raises(TangentishError, match="test_torch.py"):
        layer(data, x)


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = torch.nn.Linear(2, 3), torch.nn.Linear(3, 1)

    @to_torch
    def accumulate(self, x):
        total = np.zeros(x.shape)
        for k in range(3):
            total[:, k] = total[:, k - 1] + np.sin(x[:, k])
        return total

    def forward(self, x):
        return self.last(self.accumulate(self.first(x)).relu_()).sum()


def test_one_layer_of_a_float32_network():
    network, x = pickle.loads(pickle.dumps(Network())), tensor(4, 2, dtype=torch.float32)
    expected = network.last(network.first(x).sin().cumsum(1).relu()).sum()
    parameters = list(network.parameters())
    assert_close(torch.autograd.grad(network(x), parameters), torch.autograd.grad(expected, parameters))


def test_an_unused_result_contributes_nothing_at_its_pole():
    x = torch.zeros(2, requires_grad=True)
    doubled, _ = to_torch(lambda x: (2.0 * x, np.sqrt(x)))(x)
    assert torch.autograd.grad(doubled.sum(), x)[0].tolist() == [2.0, 2.0]


def test_one_tensor_given_twice():
    x = variable(3)
    assert_close(torch.autograd.grad(to_torch(lambda a, b: a @ b)(x, x), x), (2 * x,))


def test_torch_func():
    layer, x = to_torch(lambda x, w: np.sum(np.sin(x * w))), tensor(2, 3)

    def native(x, w):
        return (x * w).sin().sum()

    for transform in (
        lambda f: torch.func.vmap(f, (1, None))(x, x[:, 0]),
        lambda f: torch.func.vmap(torch.func.grad(f), (0, None))(x, x[0]),
        lambda f: torch.func.grad(lambda w: torch.func.vmap(f, (0, None))(x, w).sum())(x[0]),
        lambda f: torch.func.jacrev(torch.func.jacrev(f))(x[0], x[1]),
        lambda f: torch.func.jvp(f, (x[0], x[1]), (x[1], x[0])),
        lambda f: torch.func.hessian(f)(x[0], x[1]),
        lambda f: torch.func.jacrev(torch.func.jacfwd(f, 1))(x[0], x[1]),
        lambda f: torch.func.jacfwd(torch.func.jacfwd(f, 1))(x[0], x[1]),
    ):
        assert_close(transform(layer), transform(native))


@pytest.mark.filterwarnings("ignore")  # PyTorch's own, about the break in its graph
def test_torch_compile_leaves_the_layer_alone():
    layer, x = to_torch(squares), variable(2)
    y = torch.compile(lambda x: layer(2 * x) + 1, backend="eager")(x)
    assert_close(torch.autograd.grad(y, x), (8 * x,))


def test_torch_compile_leaves_a_derivative_alone():
    derivative, x = grad(squares), tensor(2)
    compiled = torch.compile(lambda x: derivative(2 * x) + 1, backend="eager")
    assert_close((compiled(x), compiled(3 * x)), (4 * x + 1, 12 * x + 1))


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize("make", [to_torch, grad])
@pytest.mark.parametrize(
    "trace",
    [
        lambda f, x: make_fx(f)(x),
        lambda f, x: make_fx(f, pre_dispatch=True)(x),
        lambda f, x: make_fx(f, tracing_mode="fake")(x),
        lambda f, x: torch.jit.trace(f, x, check_trace=False),
        torch.func.linearize,
    ],
)
def test_a_tracer_that_would_record_a_constant_is_refused(trace, make):
    function, x = make(squares), tensor(2)
    with pytest.raises(TangentishError, match=r"test_torch.py:\d+: .* would take its result for a constant"):
        trace(lambda x: function(x), x)


def test_a_traced_backward_pass_is_refused():
    x = variable(2)
    y = to_torch(squares)(x)
    with pytest.raises(TangentishError, match="for a constant"):
        make_fx(lambda seed: torch.autograd.grad(y, x, seed))(tensor())


@pytest.mark.parametrize("transform", [torch.func.functionalize, torch.func.vmap])
def test_a_derivative_inside_a_transform_points_to_the_layer(transform):
    with pytest.raises(TangentishError, match="to_torch"):
        transform(grad(squares))(tensor(2))


def test_the_older_batching_points_to_the_newer():
    with pytest.raises(TangentishError, match="vectorize=True(?s:.*)torch.func.jacrev"):
        torch.autograd.functional.jacobian(to_torch(np.sin), tensor(2), vectorize=True)


def test_a_random_function_runs_once_for_its_gradient_and_is_refused_a_second_backward():
    generator, x = np.random.default_rng(0), variable(3)
    y = to_torch(lambda x: x * x * generator.normal(size=3))(x)
    (gradient,) = torch.autograd.grad(y.sum(), x, create_graph=True)
    assert_close(gradient, 2 * y / x)
    with pytest.raises(TangentishError, match="gave another result"):
        gradient.sum().backward()


@pytest.mark.gpu
def test_cuda_tensors_stay_on_their_device():
    u, rate = (each.cuda().requires_grad_() for each in (tensor(5), tensor()))
    assert_close(grad(squares)(u), 2 * u.detach())
    assert gradcheck(to_torch(diffuse), (u, rate))


def test_a_layer_pickles():
    assert pickle.loads(pickle.dumps(to_torch(squares)))(torch.ones(3)).item() == 3.0


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: to_torch(torch.ones(2)), "not a function"),
        (lambda: to_torch(lambda x: {x[0]})(torch.ones(2)), "returns a set"),
        (lambda: torch.func.vmap(to_torch(lambda x: x[x > 0]))(torch.ones(2, 2).tril()), "form of the result"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(TangentishError, match=rf"test_torch.py:\d+: .*{cause}"):
        call()
