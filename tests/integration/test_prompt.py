"""Python's own prompt, in a terminal. It keeps the source of what is typed from 3.13 on."""

import os
import subprocess
import sys
import termios
from pathlib import Path

import pytest
from pexpect.fdpexpect import fdspawn

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def python():
    """This Python if it is new enough, and otherwise the one that CI tests as the newest."""
    if sys.version_info >= (3, 13):
        return sys.executable
    newest = subprocess.check_output([ROOT / ".ci" / "newest-python"], text=True).strip()
    subprocess.run(
        ["make", "build/newest/venv/.installed", f"PYTHON={newest}", "VENV=build/newest/venv"], cwd=ROOT, check=True
    )
    return str(ROOT / "build" / "newest" / "venv" / "bin" / "python")


@pytest.mark.parametrize("basic", ["", "1"], ids=["new", "basic"])
def test_functions_typed_at_the_prompt(python, basic, tmp_path):
    settings = {
        "TERM": "xterm",
        "NO_COLOR": "1",
        "PYTHON_BASIC_REPL": basic,
        "PYTHON_HISTORY": str(tmp_path / "history"),
    }
    ours, theirs = os.openpty()  # `pexpect.spawn` would fork, which is unsafe beside JAX's threads
    termios.tcsetwinsize(theirs, (24, 200))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen([python, "-q"], cwd=tmp_path, env=os.environ | settings, **streams)
    os.close(theirs)
    prompt = fdspawn(ours, encoding="utf-8", timeout=120)

    def enter(*lines, shows=">>> "):
        prompt.send("".join(f"{line}\r" for line in lines))
        prompt.expect_exact(shows)

    try:
        enter()
        if not basic:
            enter("import sys; print('_pyrepl.readline' in sys.modules, 'is new')", shows="True is new")
        enter("import math, tangentish as t; print('rea' + 'dy')", shows="ready")
        enter("def helper(x): return math.sin(x) * 4.0", "")
        enter("df = t.grad(lambda x: helper(x) + x)")
        enter("print('slope', df(0.0), t.explain(df))", shows="slope 5.0 []")
        enter("def helper(x): return x * 8.0", "")
        enter("print('slope', df(0.0))", shows="slope 9.0")
        enter("t.source(df)", shows="def df_dx(x):\r\n")
        enter("print('# return x * ' + '8.0' in t.source(df), 'is quoted')", shows="True is quoted")
    finally:
        process.kill()
        process.wait()
        prompt.close()
