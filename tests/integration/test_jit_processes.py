"""The disk cache of `jit=True`, between real processes."""

import os
import subprocess
import sys

SCRIPT = """
import sys
import numpy as np
import tangentish
from tangentish.backends.native.llvm import machine

def f(x):
    return np.sum(np.exp(-x * x) * np.tanh(x) / (1 + x * x))

if "cached" in sys.argv:
    machine.object_code = None
x = np.linspace(-1, 2, 300_000)
np.testing.assert_allclose(tangentish.grad(f, jit=True)(x), tangentish.grad(f)(x), atol=1e-12)
"""


def run(folder, *commands):
    """All at the same time."""
    (script := folder / "script.py").write_text(SCRIPT)
    environment = os.environ | {"TANGENTISH_CACHE": str(folder / "cache")}
    processes = [subprocess.Popen([sys.executable, "-W", "error", script, each], env=environment) for each in commands]
    assert [each.wait(120) for each in processes] == [0] * len(commands)


def test_processes_race_to_fill_the_cache_and_mend_it(tmp_path):
    run(tmp_path, "compile", "compile", "compile")
    run(tmp_path, "cached")
    for file in (tmp_path / "cache" / "kernels").iterdir():
        file.write_bytes(file.read_bytes()[:1000])
    run(tmp_path, "compile")
    run(tmp_path, "cached")
