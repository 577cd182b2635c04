"""Time whole matrices of derivatives: python benchmarks/jacobians.py

Dense ones run beside `jax.jit`, and sparse ones beside CasADi. Each is checked against its peer.
The last lines time the first call of a sparse Jacobian at two sizes.
"""

import statistics

import casadi
import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse
from timing import seconds

import tangentish

rng = np.random.default_rng(0)
TIMES, DESIGN, LABELS = np.linspace(0.0, 8.0, 1500), rng.normal(size=(1200, 50)), rng.choice([-1.0, 1.0], 1200)


def ringing(p, xp=np):
    """A sum of damped oscillations, as in a fit."""
    t = TIMES[:, None]
    return xp.sum(p[0::3] * xp.exp(-p[1::3] * t) * xp.cos(p[2::3] * t), axis=1)


def orbit(p, xp=np):
    position, velocity, path = p[:2], p[2:4], []
    for _ in range(40):
        velocity = velocity - 0.05 * p[4] * position / xp.sum(position**2) ** 1.5
        position = position + 0.05 * velocity
        path.append(position)
    return xp.stack(path)


def probit(w, xp=np):
    return xp.sum(xp.log1p(xp.tanh(0.1 * LABELS * (DESIGN @ w))))


def example_loss(w, features, label, xp=np):
    return (xp.sum(xp.tanh(w @ features)) - label) ** 2


def bratu(x):
    u = x.reshape(-1, 50)
    inner = u[1:-1, 1:-1]
    return (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4.0 * inner + 0.01 * np.exp(inner)).ravel()


def pendulum_defects(x):
    states = x.reshape(-1, 2)
    defects = np.zeros_like(states[1:])
    for k in range(len(defects)):
        defects[k, 0] = states[k + 1, 0] - states[k, 0] - 0.01 * states[k + 1, 1]
        defects[k, 1] = states[k + 1, 1] - states[k, 1] + 0.1 * np.sin(states[k, 0])
    return defects.ravel()


def chain_energy(x):
    links = np.diff(x.reshape(-1, 3), axis=0)
    return np.sum((np.sum(links * links, axis=1) ** 0.5 - 1.0) ** 2)


def per_example(library):
    return lambda f, **options: library.vmap(library.grad(f), in_axes=(None, 0, 0), **options)


DENSE = [  # the function, our transformation, JAX's, and the arguments
    (ringing, tangentish.jacobian, jax.jacfwd, [rng.uniform(0.2, 1.0, 36)]),
    (orbit, tangentish.jacobian, jax.jacfwd, [np.array([1.0, 0.0, 0.0, 1.0, 1.0])]),
    (probit, tangentish.hessian, jax.hessian, [rng.normal(size=50) / 7]),
    (example_loss, per_example(tangentish), per_example(jax), [rng.normal(size=(6, 50)) / 7, DESIGN, LABELS]),
]
SPARSE = [
    (bratu, tangentish.jacobian, rng.normal(size=5000)),
    (pendulum_defects, tangentish.jacobian, rng.normal(size=4000)),
    (chain_energy, tangentish.hessian, rng.normal(size=3000)),
]


def typical(call):
    call()
    samples = []
    while len(samples) < 5 or sum(samples) < 0.5:
        samples.append(seconds(call))
    return statistics.median(samples)


def with_jax(function, transform, args):
    derivative, given = jax.jit(transform(lambda *a: function(*a, xp=jnp))), list(map(jnp.asarray, args))
    return np.asarray(derivative(*given)), typical(lambda: derivative(*given).block_until_ready())


def with_casadi(function, is_hessian, x):
    """The time is that of filling a buffer with the entries, without building a matrix."""
    symbols, entries = casadi.SX.sym("x", x.size), np.empty(x.size, object)
    for k in range(x.size):
        entries[k] = symbols[k]
    value = function(entries)
    matrix = casadi.hessian(value, symbols)[0] if is_hessian else casadi.jacobian(casadi.vertcat(*value), symbols)
    derivative = casadi.Function("derivative", [symbols], [matrix])
    (buffer, evaluate), values = derivative.buffer(), np.empty(matrix.nnz())
    buffer.set_arg(0, memoryview(x))
    buffer.set_res(0, memoryview(values))
    taken, (starts, rows) = typical(evaluate), matrix.sparsity().get_ccs()
    return sparse.csc_array((values, rows, starts), matrix.shape), taken


def report(function, peer, make, args, wanted, peers_time):
    times = []
    for jit in (False, True):
        derivative = make(jit)
        assert abs(derivative(*args) - wanted).max() <= 1e-9 * abs(wanted).max()
        times.append(typical(lambda derivative=derivative: derivative(*args)))
    cells = [f"{1e6 * each:,.0f}" for each in (peers_time, *times)]
    print(f"| {function.__name__} | {peer} | {' | '.join(cells)} | {peers_time / times[1]:.1f}× |", flush=True)


def main():
    jax.config.update("jax_enable_x64", True)
    print(
        "| Workload | Peer | Its time | tangentish | `jit=True` | `jit=True` over the peer |\n|---|---|--:|--:|--:|--:|"
    )
    for f, ours, theirs, args in DENSE:
        report(f, "JAX", lambda jit, f=f, ours=ours: ours(f, jit=jit), args, *with_jax(f, theirs, args))
    for f, ours, x in SPARSE:
        wanted = with_casadi(f, ours is tangentish.hessian, x)
        report(f, "CasADi", lambda jit, f=f, ours=ours: ours(f, jit=jit, sparse=True), [x], *wanted)
    for size in (10_000, 100_000):
        first = seconds(lambda size=size: tangentish.jacobian(bratu, sparse=True)(np.zeros(size)))
        print(f"The first call of bratu's Jacobian in {size:,} unknowns: {first:.2f} s")


if __name__ == "__main__":
    main()
