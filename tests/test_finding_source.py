"""The text that is differentiated is that of the code that runs, wherever Python keeps it."""

import doctest
import importlib
import runpy
import subprocess
import sys
import warnings
import zipfile

import numpy as np
import pytest

from tangentish import TangentishError, explain, grad, source

ORIGINAL = """\
import math
def f(x, y):
    total = x - y
    for k in (1.0, 2.0, 0.0):
        if k > 1.5 and y in (3.0,):
            break
        total = total + k * math.sin(x)
    pair = [total, x]
    assert x > 0.0
    return pair[0]
"""
EDITS = {
    "operands swapped": ("x - y", "y - x"),
    "another jump": ("break", "continue"),
    "no jump": ("break", "pass"),
    "or for and": ("and y", "or  y"),
    "is for in": ("y in", "y is"),
    "brackets": ("[total, x]", "(total, x)"),
    "an integer for a float": ("2.0,", "2  ,"),
    "the sign of zero": (" 0.0):", "-0.0):"),
    "indentation": ("        total = total", "    total = total"),
    "an assertion": ("x > 0.0", "x < 0.0"),
    "parameters swapped": ("f(x, y)", "f(y, x)"),
}


def loaded_then_edited(folder, edit):
    text = f"{ORIGINAL.rstrip()} + len({folder.name!r})"  # equal code is looked up only once
    (folder / "model.py").write_text(text)
    f = runpy.run_path(str(folder / "model.py"))["f"]
    (folder / "model.py").write_text(edit(text))
    return f


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_the_smallest_edit_is_noticed(edit, tmp_path):
    f = loaded_then_edited(tmp_path, lambda text: text.replace(*edit))
    with pytest.raises(TangentishError, match="has changed"):
        grad(f)(1.0, 3.0)


def test_an_edit_that_leaves_the_function_alone_does_no_harm(tmp_path):
    f = loaded_then_edited(tmp_path, lambda text: "def f(x, y): return x\n" + text.replace("x - y", "x-y  # gap"))
    assert grad(f)(1.0, 3.0) == 1.0 + np.cos(1.0)


def test_an_edit_after_the_first_call_does_not_reach_a_later_specialisation(tmp_path):
    (tmp_path / "model.py").write_text("def f(x):\n    return (7.25 * x * x).sum()\n")
    df = grad(runpy.run_path(str(tmp_path / "model.py"))["f"])
    assert df(np.ones(1)) == 14.5
    (tmp_path / "model.py").write_text("def f(x):\n    return (x * x).sum()\n")
    assert df(np.ones((1, 1))) == 14.5


def test_lambdas_on_one_line_are_told_apart():
    functions = [lambda x, y: x - y, lambda x, y: y - x, lambda x, y: x, lambda x, y: 2.0, lambda x, y: 3.0]
    nested = lambda a: lambda x, y: a * x  # noqa: E731
    assert [grad(f)(1.0, 1.0) for f in (*functions, nested(5.0))] == [1.0, -1.0, 1.0, 0.0, 0.0, 5.0]


def test_a_function_whose_assertions_pytest_rewrote():
    def f(x, n=2):
        assert x > 0 and n in (2, 3), "out of range"

        def inner(y):
            assert [each for each in (y,) if each]
            return np.power(y, n, dtype=float)

        return -inner(x) if n > 1 else None

    assert "@pytest_ar" in f.__code__.co_names
    assert grad(f)(3.0) == -6.0
    with pytest.raises(AssertionError, match="out of range"):
        grad(f)(-3.0)


def test_a_very_long_line_is_read_and_a_very_long_function_refused(tmp_path):
    (tmp_path / "model.py").write_text(
        f"def wide(x):\n    return {' + '.join(['x'] * 600)}\ndef long(x):{30_000 * chr(10)}    return x\n"
    )
    model = runpy.run_path(str(tmp_path / "model.py"))
    assert grad(model["wide"])(1.0) == 600.0
    with pytest.raises(TangentishError, match="model.py:3: long has more than 30,000 lines"):
        grad(model["long"])(1.0)


def test_a_doctest():
    text = """
    >>> from tangentish import grad, source
    >>> def cube(x):
    ...     return x**3
    >>> grad(lambda x: 2.0 * cube(x))(2.0)
    24.0
    >>> "# return x**3" in source(grad(cube), 2.0)
    True
    """
    test = doctest.DocTestParser().get_doctest(text, {}, "example", "example.txt", 0)
    assert doctest.DocTestRunner(verbose=False).run(test)[:2] == (0, 4)


def test_a_module_in_a_zip_file(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "models.zip", "w") as archive:
        archive.writestr("zipped_model.py", "def f(x):\n    return 11.0 * x * x\n")
    monkeypatch.syspath_prepend(tmp_path / "models.zip")
    df = grad(importlib.import_module("zipped_model").f)
    del sys.modules["zipped_model"]
    assert (df(1.0), explain(df)) == (22.0, [])
    assert "# return 11.0 * x * x" in source(df)


def test_warnings_about_the_text_are_not_given_again(tmp_path):
    (tmp_path / "model.py").write_text('PATTERN = "\\d"\ndef f(x):\n    return 13.0 * x * (PATTERN is not 1)\n')
    with warnings.catch_warnings(action="ignore"):
        f = runpy.run_path(str(tmp_path / "model.py"))["f"]
    with warnings.catch_warnings(action="error"):
        assert grad(f)(1.0) == 13.0


def test_python_dash_c_with_every_warning_an_error():
    script = """import sys, tangentish
print(sorted({"scipy", "numba", "torch", "jax", "cupy", "tangentish_rules"} & set(sys.modules)))
df = tangentish.grad(lambda x: x * x)
print(df(3.0), "# x * x" in tangentish.source(df))
"""
    finished = subprocess.run([sys.executable, "-W", "error", "-c", script], capture_output=True, text=True)
    assert (finished.stdout, finished.stderr) == ("[]\n6.0 True\n", "")
