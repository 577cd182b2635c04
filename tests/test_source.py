"""The generated source can be read, run, debugged and differentiated again, however the original was saved."""

import importlib
import inspect
import os
import re
import runpy
import subprocess
import sys
import traceback

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tangentish import explain, grad, source, value_and_grad


def loss(w, x, y):
    error = np.tanh(x @ w) - y
    return np.sum(error**2)


def simulate(rate, steps):
    state = np.ones(3)
    for _ in range(steps):
        state[1:] += rate * state[:-1]
    return state[-1]


def guarded(x):
    try:
        return 1.0 / x
    except ZeroDivisionError:
        return 0.0
    finally:
        pass


LOSS_ARGS = np.zeros(2), np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([1.0, -1.0])
SCALE = np.array([2.0, 3.0])


def generated_function(text, folder=None):
    """From a file if there is a folder for one, since only then can it be differentiated."""
    namespace = {}
    if folder:
        (folder / "generated.py").write_text(text, encoding="utf-8")
        namespace = runpy.run_path(str(folder / "generated.py"))
    else:
        exec(text, namespace)
    return namespace[re.findall(r"^def (\w+)", text, re.MULTILINE)[-1]]


def comments(text):
    return [line.strip()[2:] for line in text.splitlines() if line.strip().startswith("# ")]


# What it looks like


def test_the_users_names_survive():
    text = source(grad(loss), *LOSS_ARGS)
    assert "def dloss_dw(w, x, y):" in text
    assert {"error", "derror", "dw"} <= set(re.findall(r"^ +(\w+) = ", text, re.MULTILINE))
    assert "def dloss_dw_dy(w, x, y):" in source(grad(loss, (0, 2)), *LOSS_ARGS)


def test_each_statement_is_quoted_above_its_adjoint():
    text = source(grad(loss), *LOSS_ARGS)
    assert comments(text) == ["return np.sum(error**2)", "error = np.tanh(x @ w) - y"]
    assert re.search(r"(?s)# return np.sum.*\bderror = .*# error = np.tanh.*\bdw = ", text)


def test_a_loop_stays_a_loop():
    text = source(grad(simulate), 0.5, 1000)
    assert len(re.findall(r"^ +for ", text, re.MULTILINE)) == 2
    assert "drate += " in text
    assert text == source(grad(simulate), 0.25, 3)


def test_the_text_is_the_same_in_another_process():
    script = (
        "import runpy, sys, tangentish as t; m = runpy.run_path(sys.argv[1]);"
        "print(t.source(t.grad(m['simulate']), 0.5, 3) + t.source(t.grad(m['loss'], (0, 1)), *m['LOSS_ARGS']), end='')"
    )
    want = source(grad(simulate), 0.5, 3) + source(grad(loss, (0, 1)), *LOSS_ARGS)
    for seed in ("1", "2"):
        environment = os.environ | {"PYTHONHASHSEED": seed}
        assert subprocess.check_output([sys.executable, "-c", script, __file__], env=environment, text=True) == want


# It is what runs


def test_it_runs_by_itself():
    assert_array_equal(generated_function(source(grad(loss), *LOSS_ARGS))(*LOSS_ARGS), [4.0, 4.0])
    assert generated_function(source(value_and_grad(simulate), 0.5, 3))(2.0, 4) == (33.0, 28.0)


def test_it_runs_by_itself_when_the_function_reads_a_global_array(tmp_path, monkeypatch):
    (tmp_path / "weighted_model.py").write_text(
        "import numpy as np\nWEIGHTS = np.array([2.0, 3.0])\ndef f(x):\n    return np.sum(WEIGHTS * x * x)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    try:
        text = source(grad(importlib.import_module("weighted_model").f), np.ones(2))
        assert_array_equal(generated_function(text)(np.ones(2)), [4.0, 6.0])
    finally:
        del sys.modules["weighted_model"]


def test_it_shows_in_tracebacks_and_to_inspect():
    df, wrong = grad(loss), (np.zeros(3), *LOSS_ARGS[1:])
    with pytest.raises(ValueError, match="matmul") as caught:
        df(*wrong)
    frame = caught.traceback[-1].frame.raw
    assert frame.f_code.co_name == "dloss_dw"
    assert "x @ w" in traceback.extract_tb(caught.tb)[-1].line
    shown = inspect.getsource(frame.f_code)
    assert shown.startswith("def dloss_dw(w, x, y):")
    assert source(df, *wrong).rstrip().endswith(shown.rstrip())


def test_asking_does_not_run_the_function(capsys):
    def f(x, counts):
        print("running")
        counts[0] += 1.0
        return x * x

    counts = np.zeros(1)
    source(grad(f), 1.0, counts)
    explain(grad(f), 1.0, counts)
    assert (capsys.readouterr().out, counts[0]) == ("", 0.0)


def test_example_arguments_may_be_keywords():
    assert generated_function(source(grad(simulate), rate=0.5, steps=3))(rate=2.0, steps=4) == 28.0


# Without arguments


def test_before_any_call_it_is_for_arrays_of_any_shape():
    df = generated_function(source(grad(lambda x, y: np.sum(x * y))))
    assert_array_equal(df(np.ones(2), np.array([3.0, 4.0])), [3.0, 4.0])
    assert_array_equal(df(np.ones((2, 1)), np.ones((3, 2, 2))), [[6.0], [6.0]])


def test_before_any_call_it_follows_the_annotations():
    def power(x: float, n: int):
        y = 1.0
        for _ in range(n):
            y *= x
        return y

    text = source(grad(power))
    assert text == source(grad(power), 2.0, 3)
    assert generated_function(text)(2.0, 3) == 12.0


def test_an_annotation_may_give_a_dtype_and_a_rank():
    def f(x: np.ndarray[tuple[int, int], np.dtype[np.float32]], y: "np.typing.NDArray[np.int64]"):
        return np.sum(x * y)

    assert source(grad(f)) != source(grad(lambda x, y: np.sum(x * y)))
    gradient = generated_function(source(grad(f)))(np.ones((1, 2), np.float32), np.array([3, 4]))
    assert_array_equal(gradient, np.array([[3.0, 4.0]], np.float32), strict=True)


def test_it_is_a_string_that_shows_as_text_or_as_a_block_of_python():
    text = source(grad(lambda x: x * x * len("```")), 1.0)
    assert isinstance(text, str)
    assert repr(text) == text
    assert text._repr_markdown_() == f"````python\n{text}````"


def test_after_a_call_it_is_that_of_the_latest():
    df = grad(lambda x: np.sum(x * SCALE))
    texts = []
    for x in (1.0, np.ones(2), 1.0):
        df(x)
        texts.append(source(df))
        assert texts[-1] == source(df, x)
    assert texts[0] == texts[2] != texts[1]


# explain


def test_explain_is_empty_for_the_static_form():
    assert explain(grad(loss), *LOSS_ARGS) == explain(grad(simulate), 0.5, 3) == explain(grad(loss)) == []


@pytest.mark.parametrize("f", [guarded, lambda x: 2.0 * guarded(x)], ids=["itself", "in a helper"])
def test_explain_names_the_line_that_needs_the_taped_form(f):
    (note,) = explain(grad(f), 2.0)
    assert note.startswith(f"{__file__}:{guarded.__code__.co_firstlineno + 1}: ")
    assert re.search(r"taped form.*\btry\b", note.partition(": ")[2])


def test_the_source_of_the_taped_form_says_so_and_is_python():
    text = source(grad(guarded), 2.0)
    assert "taped form" in comments(text)[0]
    assert "except ZeroDivisionError:" in text
    assert callable(generated_function(text))


# Generated code is inside the supported language


def test_second_derivative_through_the_static_form(tmp_path):
    def quartic(x):
        y = 1.0
        for _ in range(4):
            y = y * x
        return y

    second = grad(generated_function(source(grad(quartic), 2.0), tmp_path))
    assert second(2.0) == 48.0
    assert explain(second) == []


def test_second_derivative_through_the_static_form_with_writes(tmp_path):
    second = grad(generated_function(source(grad(simulate), 0.5, 4), tmp_path))
    assert second(2.0, 4) == 12.0  # of 1 + 4 r + 6 r**2
    assert explain(second) == []


def test_hessian_vector_product_through_the_static_form(tmp_path):
    first = generated_function(source(grad(loss), *LOSS_ARGS), tmp_path)
    product = grad(lambda w, x, y, v: first(w, x, y) @ v)
    assert_allclose(product(*LOSS_ARGS, np.array([1.0, 0.0])), [20.0, 28.0], rtol=1e-15)
    assert explain(product) == []


def test_second_derivative_through_the_taped_form():
    assert grad(grad(guarded))(2.0) == 0.25
    assert grad(grad(simulate))(2.0, 4) == 12.0


# However the source was saved. Each text defines an `f` that computes 3 x**2, with a line to be replaced by `try`.

PLAIN = "def f(x):\n    y = x * x\n    pass\n    return 3.0 * y\n"
SAVED = {
    "tabs": PLAIN.replace("    ", "\t").encode(),
    "CRLF": PLAIN.replace("\n", "\r\n").encode(),
    "no final newline": PLAIN.rstrip().encode(),
    "byte order mark": PLAIN.encode("utf-8-sig"),
    "Latin-1": ("# coding: latin-1\n" + PLAIN.replace("y", "carré")).encode("latin-1"),
    "form feed": ("\f\n# a\fb\n" + PLAIN).encode(),
    "non-ASCII names": "def f(θ):\n    größe = θ * θ; 面积 = 3.0 * größe\n    pass\n    return 面积\n".encode(),
    "names that Python normalises": "def f(µ):\n    ﬁt = µ * μ\n    pass\n    return 3.0 * fit\n".encode(),
    "odd indentation": b"if True:\n def f(x):\n         y = (x *\nx)\n# left\n         pass\n         return 3.0 * y\n",
    "continued lines": b"def f(x):\n    y = x \\\n  * x\n    pass\n    return (3.0  # three\n\n        * y)\n",
    "one line": b"def f(x):\n    pass\n    if x: y = x * x; y *= 3.0\n    return y\n",
    "comments": (
        "def f(x):  # \"\"\" ''' {0} %s \\\n    y = x * x  # ends in \\\n    pass\n"
        "    return 3.0 * y  # \u2028 x = 0 \x85 \x0c é 🙂\n"
    ).encode(),
    "strings": (
        "def f(x):\n    '''A docstring\nat the margin, with \\\\ and \"quotes\".'''\n"
        "    y = x * x * ('# \\' \" \\n {} \\\\ \u2028 é 🙂' != '')\n    pass\n"
        "    return y * len('''a\nb''')\n"
    ).encode(),
    "the generator's own names": (
        b"def f(x):\n    dx = tape = np = x\n    range = 3.0\n    pass\n    for _ in (0,):\n"
        b"        df_dx = dx * tape * range + 0.0 * np\n    return df_dx\n"
    ),
}


def load(saved, folder):
    (folder / "saved.py").write_bytes(saved)
    return runpy.run_path(str(folder / "saved.py"))["f"]


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_awkward_source_in_the_static_form(saved, tmp_path):
    df = value_and_grad(load(saved, tmp_path))
    assert df(2.0) == (12.0, 12.0)
    assert explain(df) == []
    assert generated_function(source(df))(5.0) == (75.0, 30.0)


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_awkward_source_in_the_taped_form(saved, tmp_path):
    df = value_and_grad(load(re.sub(rb"([ \t]+)pass(\r?\n)", rb"\1try: pass\2\1finally: pass\2", saved), tmp_path))
    assert df(2.0) == (12.0, 12.0)
    assert explain(df)
    assert callable(generated_function(source(df)))


def test_non_ascii_statements_are_quoted_whole(tmp_path):
    text = source(grad(load(SAVED["non-ASCII names"], tmp_path)), 2.0)
    assert "def df_dθ(θ):" in text
    assert "größe = θ * θ" in comments(text)


def test_strings_keep_their_value(capsys):
    def f(x):
        print("tab\t 'single' \"double\" back\\slash {braces} \u2028 é 🙂 \0", b"\xff\n", r"\d", sep="\r\n")
        print(f"{x!r:>{4 + 2}} {{literal}} {'nested'} {x=:.2f}\\", "long " * 2 + "line\n" * 30)
        return x * x

    f(2.0)
    want = capsys.readouterr().out
    assert generated_function(source(grad(f), 2.0))(2.0) == 4.0
    assert capsys.readouterr().out == want
