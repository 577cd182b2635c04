"""Open stored files, and print the numbers that they give: `python replay.py RELEASE FILE...`.

It runs in a process of its own, because opening a file may register rules.
"""

import json
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
X, V = [0.3, -1.2, 0.8], [1.0, 0.5, -2.0]


def stored(is_wanted):
    """For each release, the numbers that its wanted files gave, by their paths."""
    records = {path.parent.name: json.loads(path.read_text()) for path in sorted(HERE.glob("*/numbers.json"))}
    return {release: {k: v for k, v in record.items() if is_wanted(k)} for release, record in records.items()}


def replay(release, files):
    finished = subprocess.run([sys.executable, __file__, release, *files], capture_output=True, text=True, timeout=300)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


def check(release, expected):
    assert expected
    for file, numbers in replay(release, list(expected)).items():
        np.testing.assert_allclose(numbers, expected[file], rtol=1e-10, atol=1e-13, err_msg=file)


def needs_integration(file):
    """It needs cloudpickle or a framework, or is slow to import or to compile."""
    return any(word in file for word in ("cloudpickle", "torch", "jax", "jit", "root"))


def _open(path):
    if path.suffix == ".pickle":
        return pickle.loads(path.read_bytes())
    module = runpy.run_path(str(path))
    return module[module["__all__"][0]]


def _call(function, name):
    """The words in a file's name say how its function is called."""
    x, v, words = np.array(X), np.array(V), name.split("-")
    if "torch" in words:
        import torch

        return [each.numpy() for each in torch.autograd.functional.vjp(function, torch.tensor(x), torch.tensor(v))]
    if "jax" in words:
        import jax

        with jax.enable_x64():
            value, pullback = jax.vjp(function, x)
            return [np.asarray(value), np.asarray(*pullback(v))]
    if "vjp" in words:
        value, pullback = function(x)
        return value, pullback(v)
    return function(x, v) if {"hvp", "jvp", "options"} & {*words} else function(x)


def _numbers(result):
    if isinstance(result, tuple | list):
        return [number for item in result for number in _numbers(item)]
    return np.ravel(result).tolist()


if __name__ == "__main__":
    paths = {file: HERE / sys.argv[1] / file for file in sys.argv[2:]}
    print(json.dumps({file: _numbers(_call(_open(path), path.stem)) for file, path in paths.items()}))
