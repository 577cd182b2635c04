"""Time one workload in one engine and print JSON: python benchmarks/measure.py ENGINE WORKLOAD SECONDS"""

import functools
import json
import resource
import statistics
import sys
import time

import numpy as np
import peers
import workloads
from timing import seconds


def prepare(engine, name):
    function, args = getattr(workloads, name), workloads.arguments(name)
    if engine == "function":
        return functools.partial(function, *args)
    if engine not in ("default", "jit"):
        return getattr(peers, engine)(name, args)
    import tangentish

    return functools.partial(tangentish.grad(function, jit=engine == "jit"), *args)


def arrays_in(tree):
    if isinstance(tree, dict):
        return arrays_in([value for _, value in sorted(tree.items())])
    return [each for item in tree for each in arrays_in(item)] if isinstance(tree, list | tuple) else [np.asarray(tree)]


def check(name, gradient):
    """Compare with a central difference of the plain function, along a random direction."""
    rng, parts = np.random.default_rng(1), arrays_in(gradient)
    direction = [rng.normal(size=part.shape) for part in parts]
    step, tolerance = (1e-3, 5e-2) if parts[0].dtype == np.float32 else (1e-6, 1e-4)

    def value(distance):
        args = workloads.arguments(name)
        for array, along in zip(arrays_in(args[0]), direction, strict=True):
            array += distance * along
        return float(getattr(workloads, name)(*args))

    slope = sum(np.vdot(part, along) for part, along in zip(parts, direction, strict=True))
    np.testing.assert_allclose(slope, (value(step) - value(-step)) / (2 * step), rtol=tolerance)


def main(engine, name, budget):
    call = prepare(engine, name)
    first, samples, end = seconds(call), [], time.perf_counter() + float(budget)
    while len(samples) < 5 or time.perf_counter() < end:
        samples.append(seconds(call))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    if engine != "function":
        check(name, call())
    print(json.dumps({"first": first, "median": statistics.median(samples), "peak": peak}))


if __name__ == "__main__":
    main(*sys.argv[1:])
