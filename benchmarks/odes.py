"""Time the gradient of an ODE solve beside Diffrax under `jax.jit`, at equal accuracy: python benchmarks/odes.py

Each engine runs at the loosest tolerance at which its gradient is within `ACCURACY` of a reference, which is Diffrax's
at a tight tolerance. It needs `pip install diffrax`.
"""

import functools
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
from scipy.integrate import solve_ivp
from timing import seconds

import tangentish

ACCURACY = 1e-6  # of the gradient, relative to its norm
TOLERANCES = [10.0**-k for k in range(3, 10)]


def predator_and_prey(t, y, p, xp):
    return xp.array([p[0] * y[0] - p[1] * y[0] * y[1], p[3] * y[0] * y[1] - p[2] * y[1]])


def ring(t, phase, p, xp):
    return p + 0.5 * (xp.sin(xp.roll(phase, 1) - phase) + xp.sin(xp.roll(phase, -1) - phase))


def robertson(t, y, p, xp):
    decay, recovery, pairing = 0.04 * p[0] * y[0], 1e4 * p[1] * y[1] * y[2], 3e7 * p[2] * y[1] * y[1]
    return xp.array([recovery - decay, decay - recovery - pairing, pairing])


@dataclass(frozen=True)
class Problem:
    rate: Callable
    parameters: np.ndarray
    start: np.ndarray
    times: np.ndarray
    is_stiff: bool = False


PROBLEMS = {
    "predator and prey": Problem(
        predator_and_prey, np.array([1.5, 1, 3, 1]), np.array([2.0, 1]), np.linspace(0, 10, 21)
    ),
    "1,000 oscillators": Problem(
        ring, np.random.default_rng(0).uniform(0.8, 1.2, 1000), np.zeros(1000), np.arange(21.0)
    ),
    "Robertson": Problem(robertson, np.ones(3), np.array([1.0, 0, 0]), np.geomspace(1e-2, 1e4, 13), is_stiff=True),
}


def with_scipy(problem, tolerance):
    rate, start, times, method = problem.rate, problem.start, problem.times, "LSODA" if problem.is_stiff else "DOP853"

    def loss(p):
        found = solve_ivp(
            rate, (0, times[-1]), start, method, times, args=(p, np), rtol=tolerance, atol=1e-3 * tolerance
        )
        return np.sum(np.cos(found.y))

    return loss


def with_diffrax(problem, tolerance, solver):
    def loss(p):
        found = diffrax.diffeqsolve(
            diffrax.ODETerm(lambda t, y, p: problem.rate(t, y, p, jnp)),
            solver,
            t0=0.0,
            t1=problem.times[-1],
            dt0=None,
            y0=jnp.asarray(problem.start),
            args=p,
            max_steps=2**14,
            saveat=diffrax.SaveAt(ts=problem.times),
            stepsize_controller=diffrax.PIDController(rtol=tolerance, atol=1e-3 * tolerance),
        )
        return jnp.sum(jnp.cos(found.ys))

    return loss


def engines(problem):
    """By name, each engine's gradient as a function of the parameters and the tolerance."""

    def ours(jit):
        return lambda p, tolerance: tangentish.grad(with_scipy(problem, tolerance), jit=jit)(p)

    def theirs(solver):
        compiled = jax.jit(lambda p, tolerance: jax.grad(with_diffrax(problem, tolerance, solver))(p))
        return lambda p, tolerance: np.asarray(compiled(p, tolerance))

    solvers = [diffrax.Kvaerno5()] if problem.is_stiff else [diffrax.Tsit5(), diffrax.Dopri8()]
    peers = {f"Diffrax, {type(solver).__name__}": theirs(solver) for solver in solvers}
    return peers | {"tangentish": ours(False), "tangentish, jit": ours(True)}


def compare(name, problem, budget):
    p, gradients = problem.parameters, engines(problem)
    first_calls = {engine: seconds(functools.partial(each, p, 1e-3)) for engine, each in gradients.items()}
    reference, fastest_peer = next(iter(gradients.values()))(p, 1e-10), np.inf
    for engine, gradient in gradients.items():
        for tolerance in TOLERANCES:
            error = np.linalg.norm(gradient(p, tolerance) - reference) / np.linalg.norm(reference)
            if error <= ACCURACY:
                break
        samples, end = [], time.perf_counter() + budget
        while len(samples) < 5 or time.perf_counter() < end:
            samples.append(seconds(functools.partial(gradient, p, tolerance)))
        median, is_peer = statistics.median(samples), engine.startswith("Diffrax")
        fastest_peer = min(fastest_peer, median) if is_peer else fastest_peer
        cells = f"{tolerance:.0e}", f"{error:.0e}", f"{first_calls[engine]:.1f} s", f"{1e3 * median:.1f} ms"
        print(
            "|", " | ".join([name, engine, *cells, "" if is_peer else f"{median / fastest_peer:.1f}"]), "|", flush=True
        )


def main(budget="2"):
    jax.config.update("jax_enable_x64", True)
    print("| Problem | Engine | rtol | Error | First call | Gradient | Over Diffrax |\n" + "|---" * 7 + "|")
    for name, problem in PROBLEMS.items():
        compare(name, problem, float(budget))


if __name__ == "__main__":
    main(*sys.argv[1:])
