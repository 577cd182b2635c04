"""examples/cluster.py on two real worker processes, and a script's derivatives as Dask's tasks."""

import os
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from distributed import Client
from numpy.testing import assert_allclose

EXAMPLE = Path(__file__).parents[2] / "examples" / "cluster.py"
MAPPING = """
import functools
import numpy as np
from dask.tokenize import tokenize
from distributed import Client
from tangentish import TangentishError, adjoint, d, grad, hessian

GAIN = 2.0

def cube(x):
    return x**3

@grad
def decorated(x):
    return x**2

@adjoint(np.cbrt)
def straight_through(y, x):
    d[x] = GAIN * d[y]

class Model:
    def refused(self, x):
        return np.frombuffer(np.asarray(x).tobytes())[0]

with_rule, refused = grad(lambda x: np.cbrt(x)), grad(Model().refused)
tasks = grad(cube), decorated, functools.partial(hessian(cube)), with_rule
tokens = [tokenize(each, ensure_deterministic=True) for each in (*tasks, refused)]
assert len(set(tokens)) == len(tokens)
with Client(processes=False, n_workers=1, protocol="tcp://", host="127.0.0.1", dashboard_address=None) as client:
    for task in tasks:
        print(*client.gather(client.map(task, [1.0, 2.0])))
assert tokens == [tokenize(each) for each in (*tasks, refused)]
GAIN = 5.0
print(with_rule(1.0))
try:
    refused(1.0)
except TangentishError as error:
    print(str(error).partition(":")[0])
"""


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(str(EXAMPLE))


@pytest.fixture(scope="module")
def client(example):
    with example["local_cluster"]() as cluster, Client(cluster) as client:
        yield client


def run(script, *options):
    finished = subprocess.run([sys.executable, script, *options], capture_output=True, text=True, timeout=120)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.splitlines()


def test_the_sum_is_that_of_one_process_also_after_a_worker_is_killed(example, client):
    def check(params):
        parts = [example["misfit"](params, example["load_shard"](k)) for k in range(example["SHARDS"])]
        for got, want in zip(total(params), map(sum, zip(*parts, strict=True)), strict=True):
            assert_allclose(got, want, rtol=1e-12)

    total = example["distribute"](client)
    check(np.ones(3))
    processes, held = client.run(os.getpid), client.has_what()
    assert len({os.getpid(), *processes.values()}) == 3
    victim = max(held, key=lambda worker: len(held[worker]))
    os.kill(processes[victim], signal.SIGKILL)
    check(np.array([1.5, 0.5, 0.2]))
    assert victim not in client.has_what()


def test_it_takes_the_address_of_a_cluster_that_lacks_the_script(client, tmp_path):
    script = tmp_path / "gone.py"
    removal = "    import linecache, os\n    linecache.getlines(__file__)\n    os.remove(__file__)\n    main()\n"
    script.write_text(EXAMPLE.read_text(encoding="utf-8").removesuffix("    main()\n") + removal, encoding="utf-8")
    assert run(script, "--address", client.scheduler.address, "--steps", "0")[1].split()[2:] == ["1.000"] * 3
    assert not script.exists()


def test_by_default_it_starts_a_cluster_and_finds_the_parameters():
    fitted, truth = ([float(word) for word in line.split()[-3:]] for line in run(EXAMPLE)[-2:])
    assert fitted == pytest.approx(truth, rel=0.02)


def test_mapping_a_scripts_derivatives_leaves_their_tokens_rules_and_messages_alone(tmp_path):
    (script := tmp_path / "mapping.py").write_text(MAPPING, encoding="utf-8")
    assert run(script) == ["3.0 12.0", "2.0 4.0", "6.0 12.0", "2.0 2.0", "5.0", str(script)]
