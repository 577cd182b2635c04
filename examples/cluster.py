"""Fit a decay curve to data that is spread over a Dask cluster, by summing one gradient for each shard.

    python examples/cluster.py                                 on two processes of this machine
    python examples/cluster.py --address tcp://HOST:8786       on a cluster that is running

The workers need tangentish, but not this file.
"""

import argparse
import contextlib
import operator

import numpy as np
from distributed import Client, LocalCluster

import tangentish

TRUTH = np.array([2.0, 0.7, 0.5])  # height, rate and floor
SHARDS, READINGS = 8, 20_000


def curve(params, times):
    height, rate, floor = params
    return height * np.exp(-rate * times) + floor


def load_shard(number):
    """Stands for reading one file of a large data set."""
    generator = np.random.default_rng(number)
    times = generator.uniform(0.0, 8.0, READINGS)
    return times, curve(TRUTH, times) + generator.normal(scale=0.1, size=READINGS)


@tangentish.value_and_grad
def misfit(params, shard):
    times, readings = shard
    return np.mean((curve(params, times) - readings) ** 2) / SHARDS


def distribute(client):
    """The whole misfit and its gradient, as a function of the parameters."""
    # Dask can make a task's result again if a worker dies. And each worker gets the derivative, and compiles it, once.
    shards = client.map(load_shard, range(SHARDS))
    derivative = client.submit(lambda: misfit)

    def total(params):
        parts = [client.submit(operator.call, derivative, params, shard) for shard in shards]
        values, gradients = zip(*client.gather(parts), strict=True)
        return sum(values), sum(gradients)

    return total


def local_cluster():
    return LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def fit(total, steps):
    params, velocity = np.ones(3), np.zeros(3)
    print(" step   misfit  height    rate   floor")
    for step in range(steps + 1):
        value, gradient = total(params)
        if step % 10 == 0:
            print("{:5d} {:8.4f} {:7.3f} {:7.3f} {:7.3f}".format(step, value, *params))
        velocity = 0.7 * velocity - 0.8 * gradient
        params = params + velocity
    print("truth {:16.3f} {:7.3f} {:7.3f}".format(*TRUTH))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--address", help="of a running scheduler; without it, a local cluster is started")
    parser.add_argument("--steps", type=int, default=40)
    options = parser.parse_args()
    with (
        contextlib.nullcontext(options.address) if options.address else local_cluster() as cluster,
        Client(cluster) as client,
    ):
        fit(distribute(client), options.steps)


if __name__ == "__main__":
    main()
