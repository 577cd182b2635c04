"""Time the array workloads on a GPU, beside PyTorch eager and jax.jit: python benchmarks/gpu.py [workload ...]

Each contender runs in a process of its own, so that it has the whole card. Their gradients must agree. A peer that is
not installed for CUDA is left out.
"""

import argparse
import concurrent.futures
import functools
import importlib.util
import math
import multiprocessing
import statistics
import time
import types

import numpy as np
import workloads

import tangentish
from tangentish.runtime.structures import leaves, map_leaves

MAX_ENTRIES = 2**30  # in one input, since cuBLAS counts in 32 bits


def arguments(name, memory):
    """As large as they can be while an eager reverse sweep stays within about this many bytes."""
    rng = np.random.default_rng(0)

    def rows(width, copies, itemsize=8):
        return max(4, min(int(memory / (width * copies * itemsize)), MAX_ENTRIES // width))

    def normal(*shape, scale=1.0, dtype=np.float64):
        return scale * rng.standard_normal(shape, dtype)

    single = functools.partial(normal, dtype=np.float32)
    match name:
        case "rosenbrock" | "elementwise":
            return (normal(rows(1, 20)),)
        case "logistic":
            n = rows(100, 2)
            return normal(100, scale=0.1), normal(n, 100), rng.integers(2, size=n).astype(float)
        case "mlp":
            n, sizes = rows(1024, 10, 4), [(784, 1024), (1024, 1024), (1024, 10)]
            layers = [(single(m, k, scale=m**-0.5), single(k)) for m, k in sizes]
            return layers, single(n, 784), np.eye(10, dtype=np.float32)[rng.integers(10, size=n)]
        case "attention":
            return {key: single(64, 64, scale=0.125) for key in "kqv"}, single(rows(256 * 256, 14, 4), 256, 64)
        case "mixture":
            return (normal(25), normal(25, 10), normal(25, 10, scale=0.1)), normal(rows(250, 10), 10)
        case "gaussian_process":
            x = normal(max(4, math.isqrt(rows(1, 24))))
            return np.array([0.1, 0.2, -1.0]), (x[:, None] - x) ** 2, normal(len(x)), np.eye(len(x))
        case "springs":
            count = 15 * rows(45, 14)
            left = rng.integers(count // 5, size=count)
            right = (left + rng.integers(1, 10, size=count)) % (count // 5)
            return normal(count // 5, 3), left, right, rng.uniform(1, 2, count)
    raise KeyError(name)


def written_for(library, name):
    """The workload with another library's functions in place of NumPy's."""
    namespace = {"np": library}
    for each in filter(lambda value: isinstance(value, types.FunctionType), vars(workloads).values()):
        namespace[each.__name__] = types.FunctionType(each.__code__, namespace)
    return namespace[name]


# Each contender gives a call that waits for its gradient, and a way to bring an array to the host.


def with_tangentish(name, args, device, jit=False):
    import cupy

    args, gradient = map_leaves(cupy.asarray, args), tangentish.grad(getattr(workloads, name), jit=jit)

    def call():
        result = gradient(*args)
        cupy.cuda.Device().synchronize()
        return result

    return call, cupy.asnumpy


def with_torch(name, args, device):
    import torch

    def logaddexp(a, b):
        return torch.logaddexp(b.new_tensor(a), b)

    library = types.SimpleNamespace(**{**vars(torch), "max": torch.amax, "logaddexp": logaddexp})
    args, function = map_leaves(lambda leaf: torch.as_tensor(leaf, device=device), args), written_for(library, name)
    inputs = [leaf.requires_grad_() for leaf in leaves(args[0])]

    def call():
        result = torch.autograd.grad(function(*args), inputs)
        getattr(torch, device).synchronize()
        return result

    return call, lambda tensor: tensor.cpu().numpy()


def with_jax(name, args, device):
    import jax

    with jax.enable_x64():
        args = jax.device_put(args, jax.devices(device)[0])
    gradient = jax.jit(jax.grad(written_for(jax.numpy, name)))

    def call():
        with jax.enable_x64(), jax.default_matmul_precision("highest"):  # the others do not round to TF32
            return jax.block_until_ready(gradient(*args))

    return call, np.asarray


CONTENDERS = {
    "default": with_tangentish,
    "jit=True": functools.partial(with_tangentish, jit=True),
    "PyTorch": with_torch,
    "jax.jit": with_jax,
}


def measure(contender, name, memory, device="cuda", repeats=10):
    """The median time of a gradient, and a sample of its entries."""
    call, to_host = CONTENDERS[contender](name, arguments(name, memory), device)
    sample = np.concatenate([to_host(leaf.reshape(-1)[:1000]) for leaf in leaves(call())])
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times), sample


def require_agreement(samples):
    tolerance = 1e-2 if samples[0].dtype == np.float32 else 1e-6
    for other in samples[1:]:
        np.testing.assert_allclose(other, samples[0], rtol=tolerance, atol=tolerance * np.max(np.abs(samples[0])))


def card():
    import cupy

    properties = cupy.cuda.runtime.getDeviceProperties(0)
    return properties["name"].decode(), properties["totalGlobalMem"]


def available():
    """The contenders that can use the card."""
    has_torch = importlib.util.find_spec("torch") and importlib.import_module("torch").cuda.is_available()
    has_jax = importlib.util.find_spec("jax") and importlib.import_module("jax").default_backend() == "gpu"
    return [each for each in CONTENDERS if {"PyTorch": has_torch, "jax.jit": has_jax}.get(each, True)]


def in_own_process(function, *args):
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=workloads.VECTORISED, metavar="workload")
    parser.add_argument("--fraction", type=float, default=0.6, help="of the card's memory to use (default 0.6)")
    options = parser.parse_args()
    (title, memory), contenders = in_own_process(card), in_own_process(available)
    baseline = "PyTorch" if "PyTorch" in contenders else "default"
    print(f"{title}, {memory / 2**30:.0f} GiB. Milliseconds for a gradient:\n")
    print("| Workload |", " | ".join(contenders), "|\n|---|" + "--:|" * len(contenders))
    speeds = []
    for name in options.names:
        results = [in_own_process(measure, each, name, options.fraction * memory) for each in contenders]
        times, samples = zip(*results, strict=True)
        require_agreement(samples)
        speeds.append([times[contenders.index(baseline)] / each for each in times])
        print(f"| {name} |", " | ".join(f"{each * 1e3:,.1f}" for each in times), "|", flush=True)
    means = map(statistics.geometric_mean, zip(*speeds, strict=True))
    print(f"| Speed over {baseline}, geometric mean |", " | ".join(f"{each:.2f}" for each in means), "|")


if __name__ == "__main__":
    main()
