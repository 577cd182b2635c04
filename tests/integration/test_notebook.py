"""Cells in a real Jupyter kernel."""

import sys
import textwrap

import pytest
from jupyter_client import KernelManager


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("notebook")


@pytest.fixture(scope="module")
def run(folder):
    """Run a cell, and return its value in each format, or raise its error."""
    manager = KernelManager(transport="ipc", ip=str(folder / "kernel"))
    manager.kernel_spec.argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(folder / "ipython"))
        manager.start_kernel(cwd=folder)
    client = manager.client()
    client.start_channels()

    def run_cell(cell):
        messages = []
        cell = textwrap.dedent(cell).strip()
        reply = client.execute_interactive(cell, output_hook=messages.append, timeout=120, stop_on_error=False)
        if reply["content"]["status"] != "ok":
            raise RuntimeError("{ename}: {evalue}".format(**reply["content"]))
        return next((each["content"]["data"] for each in messages if each["msg_type"] == "execute_result"), None)

    try:
        client.wait_for_ready(timeout=120)
        run_cell("import numpy as np\nfrom tangentish import explain, grad, source")
        yield run_cell
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@pytest.fixture
def value(run):
    return lambda cell: run(cell)["text/plain"]


def test_a_function_and_its_helper_in_different_cells(run, value):
    run("import math\ndef wave(x):\n    return math.sin(x)")
    run("@grad\ndef slope(x):\n    return 2.0 * wave(x)")
    assert value("slope(0.0), explain(slope)") == "(2.0, [])"


def test_running_a_cell_again_with_a_change(run, value):
    run("def helper(x):\n    return x * x\n\nRATE = 1.0")
    run("df = grad(lambda x: RATE * helper(x))")
    assert value("df(3.0)") == "6.0"
    run("def helper(x):\n    return x * x * x\n\nRATE = 2.0")
    assert value("df(3.0)") == "54.0"


def test_source_shows_highlighted(run):
    shown = run("def f(x):\n    return x**3\n\nsource(grad(f), 2.0)")
    assert shown["text/markdown"] == f"```python\n{shown['text/plain'].rstrip()}\n```"
    assert "\n        # return x**3\n" in shown["text/plain"]


def test_line_magics_and_shell_lines_around_a_function(value):
    assert value("%pwd\n!echo\ndef f(x):\n    return 5.0 * x\n%who\ngrad(f)(1.0)") == "5.0"


def test_top_level_await(value):
    cell = """
        import asyncio
        scale = await asyncio.sleep(0, 4.0)
        async with asyncio.timeout(60):
            def f(x):
                return scale * x
        grad(f)(await asyncio.sleep(0, 1.0)), grad(lambda x: x * x)(await asyncio.sleep(0, 3.0))
    """
    assert value(cell) == "(4.0, 6.0)"


@pytest.mark.parametrize(("magic", "slope"), [("%%time", 7.0), ("%%time", 8.0), ("%%capture", 9.0)])
def test_a_function_defined_under_a_cell_magic(run, value, magic, slope):
    run(f"{magic}\nimport math\ndef timed(x):\n    return {slope} * math.sin(x)\nresult = grad(timed)(0.0)")
    assert value("result, explain(grad(timed), 0.0)") == f"({slope}, [])"
    assert f"# return {slope} * math.sin(x)" in value("source(grad(timed), 0.0)")


def test_a_lambda_under_a_line_magic(run, value):
    assert value("%time grad(lambda x: 6.5 * x)(1.0)") == "6.5"
    run("results = []\n%timeit -n 2 -r 1 results.append(grad(lambda x: 7.5 * x)(1.0))")
    assert value("results") == "[7.5, 7.5]"


def test_autoreload(run, value, folder):
    text = "import math\n\ndef f(x):\n    y = (x *\n        x); z = math.sin(0.0 * x)\n    return {} * y + z\n"
    (folder / "reloaded.py").write_text(text.format("1.0"))
    run("%load_ext autoreload\n%autoreload 2\nimport reloaded\ndf = grad(reloaded.f)")
    assert value("df(1.0)") == "2.0"
    (folder / "reloaded.py").write_text("# A new first line.\n" + text.format("10.0"))
    run("import os, time; os.utime('reloaded.py', (time.time() + 10,) * 2)")
    assert value("df(1.0), grad(reloaded.f)(2.0)") == "(20.0, 40.0)"


def test_the_taped_form_and_a_refusal_point_into_the_cell(run, value):
    run("def f(x):\n    try:\n        return x * x\n    finally:\n        pass")
    assert value("grad(f)(3.0), len(explain(grad(f), 3.0))") == "(6.0, 1)"
    with pytest.raises(RuntimeError, match=r"(?s)^TangentishError: .*:3: .*struct.pack\(\"d\", x\)"):
        run('import struct\ndef f(x):\n    return len(struct.pack("d", x)) * x\ngrad(f)(1.0)')
