"""Time each workload's gradient in tangentish, autograd, PyTorch and JAX, each in a process of its own.

Every gradient is checked against finite differences. With --write, the figures go into docs/performance.md.
"""

import argparse
import json
import os
import pathlib
import subprocess
import sys
import tempfile

import report
import workloads

HERE = pathlib.Path(__file__).parent


def measure(engine, name, seconds, cache):
    command = [sys.executable, HERE / "measure.py", engine, name, str(seconds)]
    done = subprocess.run(command, env=os.environ | {"TANGENTISH_CACHE": cache}, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def measure_all(name, seconds):
    """The figures of `jit` are from a second process, which finds in the cache what the first one compiled."""
    print(name, file=sys.stderr)
    with tempfile.TemporaryDirectory() as cache:
        cold = measure("jit", name, 0, cache)
        return {"cold": cold} | {engine: measure(engine, name, seconds, cache) for engine in report.ENGINES}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="workload", default=workloads.VECTORISED + workloads.LOOPS)
    parser.add_argument("--seconds", type=float, default=1.0, help="spent timing each gradient")
    parser.add_argument("--write", action="store_true", help="replace the tables and the chart in docs/")
    options = parser.parse_args()
    results = {name: measure_all(name, options.seconds) for name in options.names}
    tables = report.tables(results)
    print(*tables.values(), sep="\n\n")
    if options.write:
        report.write(tables, HERE.parent / "docs" / "performance.md")
        report.draw(results, HERE.parent / "docs" / "images" / "performance.svg")


if __name__ == "__main__":
    main()
