"""Time each workload's gradient beside the plain function: python benchmarks/run.py [workload ...]"""

import functools
import statistics
import sys
import time

import numpy as np
import workloads

import tangentish
from tangentish.runtime.structures import leaves


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def median_seconds(call, budget=0.7):
    samples = []
    while len(samples) < 5 or sum(samples) < budget:
        samples.append(seconds(call))
    return statistics.median(samples)


def check(name, gradient):
    """Compare with a central difference along a random direction."""
    rng, parts = np.random.default_rng(1), list(leaves(gradient))
    direction = [rng.normal(size=part.shape) for part in parts]
    step, tolerance = (1e-3, 5e-2) if parts[0].dtype == np.float32 else (1e-6, 1e-4)

    def value(distance):
        args = workloads.arguments(name)
        for leaf, along in zip(leaves(args[0]), direction, strict=True):
            leaf += distance * along
        return float(getattr(workloads, name)(*args))

    slope = sum(np.vdot(part, along) for part, along in zip(parts, direction, strict=True))
    np.testing.assert_allclose(slope, (value(step) - value(-step)) / (2 * step), rtol=tolerance)


def main(names):
    print("| Workload | Function, µs | Gradient, µs | Ratio | First call, s |\n|---|--:|--:|--:|--:|")
    ratios = []
    for name in names:
        function, args = getattr(workloads, name), workloads.arguments(name)
        gradient = functools.partial(tangentish.grad(function), *args)
        first = seconds(gradient)
        check(name, gradient())
        plain, differentiated = median_seconds(functools.partial(function, *args)), median_seconds(gradient)
        ratios.append(differentiated / plain)
        print(f"| {name} | {plain * 1e6:,.0f} | {differentiated * 1e6:,.0f} | {ratios[-1]:.1f} | {first:.2f} |")
    print(f"| geometric mean | | | {statistics.geometric_mean(ratios):.1f} | |")


if __name__ == "__main__":
    main(sys.argv[1:] or workloads.VECTORISED + workloads.LOOPS)
