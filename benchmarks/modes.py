"""Time `jvp` beside the plain function, and `hvp` beside the gradient: python benchmarks/modes.py [workload ...]"""

import functools
import statistics
import sys
import time

import numpy as np
import workloads

import tangentish
from tangentish.runtime.structures import leaves, map_leaves


def ratio(call, baseline, budget=0.6):
    """The two take turns, so that a busy machine slows both alike."""
    ratios, end = [], time.perf_counter() + budget
    while len(ratios) < 5 or time.perf_counter() < end:
        start, _, middle, _ = time.perf_counter(), call(), time.perf_counter(), baseline()
        ratios.append((middle - start) / (time.perf_counter() - middle))
    return statistics.median(ratios)


def inner(one, other):
    return sum(float(np.vdot(*pair)) for pair in zip(leaves(one), leaves(other), strict=True))


def measure(name):
    function, (x, *rest), rng = getattr(workloads, name), workloads.arguments(name), np.random.default_rng(1)
    v = map_leaves(lambda leaf: rng.normal(size=leaf.shape).astype(leaf.dtype), x)
    gradient = tangentish.grad(function)
    jvp = functools.partial(tangentish.jvp, function, (x, *rest), (v, *[None] * len(rest)))
    hvp = functools.partial(tangentish.hvp(function), x, *rest, v=v)

    step, tolerance = (1e-3, 5e-2) if next(leaves(x)).dtype == np.float32 else (1e-6, 1e-4)
    ahead, behind = (gradient(map_leaves(lambda a, b, h=h: a + h * b, x, v), *rest) for h in (step, -step))
    np.testing.assert_allclose(jvp()[1], inner(gradient(x, *rest), v), rtol=tolerance)
    np.testing.assert_allclose(inner(hvp(), v), (inner(ahead, v) - inner(behind, v)) / (2 * step), rtol=tolerance)
    return ratio(jvp, functools.partial(function, x, *rest)), ratio(hvp, functools.partial(gradient, x, *rest))


def main(names):
    print("| Workload | `jvp` / function | `hvp` / gradient |\n|---|--:|--:|")
    rows = []
    for name in names:
        rows.append(measure(name))
        print(f"| {name} | {rows[-1][0]:.1f} | {rows[-1][1]:.1f} |")
    means = [statistics.geometric_mean(column) for column in zip(*rows, strict=True)]
    print(f"| geometric mean | {means[0]:.1f} | {means[1]:.1f} |")


if __name__ == "__main__":
    main(sys.argv[1:] or workloads.VECTORISED + workloads.LOOPS)
