"""Derivatives take JAX arrays, and `to_jax` makes a NumPy function one that JAX can transform."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from tangentish import TangentishError, grad, value_and_grad, vjp
from tangentish.interop import to_jax

X = np.array([0.5, -1.0, 2.0, 0.25], np.float32)


def assert_same(got, want):
    assert jax.tree.structure(got) == jax.tree.structure(want)
    for first, second in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert isinstance(first, jax.Array)
        assert_allclose(np.asarray(first), np.asarray(second), rtol=1e-4, atol=1e-5, strict=True)


def energy(u, rate, steps=2):
    for _ in range(steps):
        u[1:] += rate * np.sin(u[:-1])
    return np.sum(u * u * np.ones(len(u)))


def native_energy(u, rate, steps=2):
    for _ in range(steps):
        u = u.at[1:].add(rate * jnp.sin(u[:-1]))
    return jnp.sum(u * u)


# JAX arrays as arguments


def test_a_gradient_is_a_jax_array():
    u, rate = jnp.array(X), jnp.float32(0.3)
    assert_same(value_and_grad(energy, (0, 1))(u, rate), jax.value_and_grad(native_energy, (0, 1))(u, rate))


def test_an_argument_that_the_function_writes_into_is_left_alone():
    u = jnp.array(X)
    assert_same(grad(energy, 1)(u, jnp.float32(0.3)), jax.grad(native_energy, 1)(jnp.array(X), 0.3))
    assert_same(u, X)


def test_a_pullback_takes_and_gives_jax_arrays():
    value, pullback = vjp(lambda p: {"y": p["x"][::-1], "ones": np.broadcast_to(1.0, 2)}, {"x": jnp.array(X)})
    assert_same(value, {"y": X[::-1], "ones": np.ones(2, np.float32)})
    assert_same(pullback(value), ({"x": X},))


def test_a_result_does_not_follow_later_changes_to_a_global():
    table = np.zeros(1024, np.float32)
    _, aux = grad(lambda x: (np.sum(x), table), has_aux=True)(jnp.array(X))
    table += 1.0
    assert not aux.any()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: grad(np.sum)(jnp.ones(2, jnp.bfloat16)), "bfloat16"),
        (lambda: jax.jit(lambda x: grad(np.sum)(x))(jnp.ones(2)), "no values yet"),
        (lambda: grad(np.dot, (0, 1))(jnp.ones(2), torch.ones(2)), "a JAX array .* and a PyTorch tensor"),
        (lambda: grad(lambda x: (np.sum(x), np.int64(2**40)), has_aux=True)(jnp.ones(2)), "does not fit"),
        (lambda: to_jax(np.sum)(jnp.ones(2, jnp.bfloat16)), "bfloat16"),
        (lambda: to_jax(np.sum)(jax.random.key(0)), "no arrays of key"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(TangentishError, match=rf"test_jax.py:\d+: .*{cause}"):
        call()


# to_jax

TRANSFORMS = {
    "call": lambda f, u: f(u, 0.3, steps=3),
    "grad": lambda f, u: jax.value_and_grad(f, (0, 1))(u, 0.3),
    "jit": lambda f, u: jax.jit(f, static_argnames="steps")(u, rate=0.3, steps=1),
    "jit of grad": lambda f, u: jax.jit(jax.grad(f, (0, 1)))(u, 0.3),
    "grad of jit": lambda f, u: jax.grad(lambda rate: jax.jit(f)(u, rate=rate))(0.3),
    "vmap": lambda f, u: jax.vmap(f, (None, 0))(u, u),
    "vmap of grad": lambda f, u: jax.vmap(jax.grad(f), (1, None))(jnp.outer(u, u[:2]), 0.3),
    "grad of vmap": lambda f, u: jax.grad(lambda u: jax.vmap(f, (None, 0))(u, u).sum())(u),
    "scan": lambda f, u: jax.grad(lambda u: jax.lax.scan(lambda c, r: (c + f(u, r * c), c), 0.1, u / 9)[0])(u),
    "checkpoint": lambda f, u: jax.grad(jax.checkpoint(f))(u, 0.3),
    "second order": lambda f, u: jax.grad(jax.grad(f, 1), (0, 1))(u, 0.3),
    "second order under jit": lambda f, u: jax.jit(jax.jacrev(jax.grad(f)))(u, 0.3),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_it_transforms_like_native_code(name):
    assert_same(TRANSFORMS[name](to_jax(energy), jnp.array(X)), TRANSFORMS[name](native_energy, jnp.array(X)))


def test_float64():
    with jax.enable_x64():
        gradient = jax.grad(to_jax(np.exp))(jnp.float64(1.0))
        assert (gradient.dtype, gradient) == (np.float64, np.e)


@pytest.mark.parametrize("stage", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_structures_integers_and_unused_results(stage):
    def total(xp, wrap, params, indices):
        def pick(params, indices, name):
            return {"picked": params[name][indices] * params["scale"], "best": xp.argmax(params[name])}, params[name]

        parts, _ = wrap(pick)(params, indices, "x")
        return parts["picked"].sum() * parts["best"]

    arguments = {"x": jnp.array(X), "scale": jnp.float32(2.0)}, jnp.array([0, 0, 3])
    got = stage(jax.grad(lambda *args: total(np, to_jax, *args)))(*arguments)
    assert_same(got, jax.grad(lambda *args: total(jnp, lambda f: f, *args))(*arguments))


def test_complex_gradients_follow_jax():
    z = jnp.array([1 + 2j, 0.5 - 1j])

    def pulled(f):
        return jax.vjp(f, z)[1]((z[::-1], jnp.array(X[:2])))

    assert_same(pulled(to_jax(lambda z: (z * z + z.conj(), abs(z)))), pulled(lambda z: (z * z + z.conj(), abs(z))))


def test_a_scalar_is_not_changed_through_an_alias():
    def f(x):
        y = x
        y *= 3.0
        return x * y

    assert jax.grad(to_jax(f))(2.0) == 12.0


def test_numpy_arrays_are_copied_and_may_set_the_shape():
    layer, scratch, mask = to_jax(lambda u, scratch, mask: energy(scratch, 1.0) * u[mask]), X.copy(), X > 0
    assert_same(jax.jit(lambda u: layer(u, scratch, mask))(X), native_energy(jnp.array(X), 1.0) * X[mask])
    assert_allclose(scratch, X)


def test_made_up_values_suit_a_factorisation():
    layer = to_jax(lambda a: np.linalg.cholesky(a) + np.linalg.inv(a))
    assert_same(jax.jit(layer)(4 * jnp.eye(3)), 2.25 * jnp.eye(3))


def test_a_function_that_rejects_made_up_values_needs_one_real_call():
    @to_jax
    def kelvin(t):
        assert t.min() > 100.0
        return t[1:] * 2.0

    t = jnp.full(3, 300.0)
    with pytest.raises(TangentishError, match=r"test_jax.py:\d+: JAX needs the shape"):
        jax.jit(kelvin)(t)
    assert_same(kelvin(t), 2 * t[1:])
    assert_same(jax.jit(kelvin)(t), 2 * t[1:])


def test_a_shape_that_depends_on_values_is_refused_under_jit():
    layer = to_jax(lambda x: x[x > 0])
    assert layer(jnp.array(X)).shape == (3,)
    with pytest.raises(Exception, match="form of the result depends"):
        jax.jit(layer)(jnp.array(X)).block_until_ready()


def test_a_random_function_has_a_gradient_only_where_it_runs_once():
    generator = np.random.default_rng(0)
    both = jax.value_and_grad(to_jax(lambda x: x * generator.normal()))
    value, gradient = both(2.0)
    assert value == pytest.approx(2.0 * gradient)
    with pytest.raises(Exception, match="gave another result"):
        jax.block_until_ready(jax.jit(both)(2.0))
