"""The examples of the README and the quickstart run. The integration tests run the other pages."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*arguments, cwd):
    """In a process of its own, since an example may register rules."""
    finished = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True, timeout=300)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def python_in(markdown):
    """The Python blocks as one script, each line where it is on the page."""
    script = ""
    for block in re.finditer(r"^ *```python\n(.*?)^ *```$", markdown, re.MULTILINE | re.DOTALL):
        script += "\n" * (markdown.count("\n", 0, block.start(1)) - script.count("\n")) + textwrap.dedent(block[1])
    return script


def test_only_python_blocks_are_taken():
    assert python_in("Text\n```python\na = 1\n```\n```sh\nmake\n```\n  ```python\n  b = 2\n  ```\n") == (
        "\n\na = 1\n\n\n\n\n\nb = 2\n"
    )


def run_page(page, folder):
    script = folder / f"{page.stem}_md.py"
    script.write_text(python_in(page.read_text(encoding="utf-8")), encoding="utf-8")
    run(script, cwd=folder)


def test_the_code_in_the_readme_runs(tmp_path):
    run_page(ROOT / "README.md", tmp_path)


def test_the_readme_shows_the_real_derivative(tmp_path):
    function, derivative = re.findall(
        r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL
    )
    (tmp_path / "first.py").write_text(function, encoding="utf-8")
    assert run("first.py", cwd=tmp_path).strip() == derivative.strip()


def test_quickstart_prints_the_derivative_and_finds_the_rates_without_scipy(tmp_path):
    launch = "import runpy, sys; sys.modules['scipy'] = None; runpy.run_path(sys.argv[1], run_name='__main__')"
    output = run("-c", launch, ROOT / "examples" / "quickstart.py", cwd=tmp_path)
    assert "def dmisfit_dlog_rates(log_rates, readings):" in output
    assert "# u[-1] = u[-2]" in output
    fitted, truth = ([float(word) for word in line.split()[-2:]] for line in output.splitlines()[-2:])
    assert truth == [0.3, 0.004]
    assert fitted == pytest.approx(truth, rel=0.05)
