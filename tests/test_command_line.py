"""`python -m tangentish`, as a user runs it."""

import os
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tangentish
from tangentish.__main__ import main

MODEL = """\
import dataclasses
import numpy as np
print("loading")
RATE = 0.5

def loss(w, x, y):
    error = np.tanh(x @ w) - y
    return np.sum(error**2)

def decay(y: float, steps: int = 2):
    for _ in range(steps):
        y = y * y * RATE
    return y

def with_aux(x):
    return x * x, "aux"

def guarded(x, scale):
    try:
        return scale * x * x
    finally:
        pass

@dataclasses.dataclass
class Spring:
    stiffness: float

    @staticmethod
    def energy(spring, x):
        return spring.stiffness * x * x

if __name__ == "__main__":
    raise SystemExit("this is not for the command line to run")
"""
LOSS_ARGS = np.zeros(2), np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([1.0, -1.0])


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "model.py").write_text(MODEL)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] in ("model", "decorated", "physics")]:
        del sys.modules[name]


@pytest.fixture
def command(capsys):
    def run(line, status=0):
        try:
            found = main(shlex.split(line))
        except SystemExit as stop:
            found = stop.code
        output = capsys.readouterr()
        assert found == status, output.err
        return output

    return run


@pytest.fixture
def written(command):
    def write(line):
        command(f"{line} -o derivative.py")
        namespace = runpy.run_path("derivative.py")
        (name,) = namespace["__all__"]
        return namespace[name]

    return write


def test_it_prints_what_source_gives():
    finished = subprocess.run([sys.executable, "-m", "tangentish", "model.py:loss"], capture_output=True, text=True)
    want = tangentish.source(tangentish.grad(runpy.run_path("model.py")["loss"]))
    assert (finished.returncode, finished.stdout, finished.stderr) == (0, want, "loading\n")


def test_types_and_examples_give_what_a_call_would_run(command):
    want = tangentish.source(tangentish.grad(runpy.run_path("model.py")["loss"], (2, 0)), *LOSS_ARGS)
    options = "--wrt y,0 --type w=float64[:] --type '1 = float64[:, :]' --example 'y=RATE * np.ones(5)'"
    assert command(f"model:loss {options}").out.removeprefix("loading\n") == want


def test_each_mode(written):
    assert written("model.py:loss")(*LOSS_ARGS).tolist() == [4.0, 4.0]
    assert written("model.py:decay --mode value_and_grad")(2.0, steps=1) == (2.0, 2.0)
    assert written("model.py:with_aux --has-aux")(3.0) == (6.0, "aux")
    value, pullback = written("model.py:decay --mode vjp --wrt y")(2.0)
    assert (value, pullback(0.5)) == (2.0, (2.0,))
    assert written("model.py:decay --mode jvp")(2.0, 0.5) == (2.0, 2.0)
    assert written("model.py:decay --mode hvp")(2.0, 0.5, steps=1) == 0.5
    assert written("model.py:decay --mode jacobian")(2.0) == 4.0
    assert written("model.py:loss --mode hessian")(*LOSS_ARGS).tolist() == [[20.0, 28.0], [28.0, 40.0]]
    assert written("model.py:decay --jit")(2.0) == 4.0


def test_a_class_of_the_users_is_imported_from_its_module(written):
    df = written("model.py:Spring.energy --type spring=Spring")
    assert df(sys.modules["model"].Spring(2.0), 3.0) == sys.modules["model"].Spring(9.0)


def test_a_decorated_function_says_what_it_wants(written):
    Path("decorated.py").write_text(
        "from tangentish import value_and_grad\n@value_and_grad(argnames='y')\ndef f(x, y):\n    return x * y**3\n"
        "import tangentish\ndef cube(x):\n    return x**3\nh, g = tangentish.hessian(cube), tangentish.hvp(cube)\n"
    )
    assert written("decorated.py:f")(2.0, 1.0) == (2.0, 6.0)
    assert written("decorated.py:h")(2.0) == written("decorated.py:g")(1.0, 2.0) == 12.0


def test_a_file_inside_a_package(written):
    Path("src/physics").mkdir(parents=True)
    Path("src/physics/__init__.py").write_text("def square(x):\n    return x * x\n")
    Path("src/physics/energy.py").write_text("from . import square\ndef f(x):\n    return square(x)\n")
    assert written("src/physics/energy.py:f")(3.0) == 6.0


def test_the_taped_form_is_explained_and_its_module_uses_tangentish(command, written):
    output = command("model.py:guarded")
    assert "finally:" in output.out
    assert "model.py:19: runs in the taped form" in output.err
    assert "imports tangentish and model" in command("model.py:guarded -o derivative.py").err
    assert written("model.py:guarded --wrt 0,1")(3.0, 2.0) == (12.0, 9.0)
    assert written("model.py:guarded --mode vjp")(3.0, 2.0)[1](1.0) == (12.0, 9.0)
    assert written("model.py:guarded --mode vjp --wrt scale")(3.0, 2.0)[1](1.0) == (9.0,)
    assert written("model.py:guarded --mode jvp --wrt scale")(3.0, 2.0, 0.5) == (18.0, 4.5)
    assert written("model.py:guarded --mode hessian")(3.0, 2.0) == 4.0


def test_writing_again_gives_the_same_text(command):
    texts = set()
    for _ in range(2):
        command("model.py:decay -o derivative.py")
        texts.add(Path("derivative.py").read_text(encoding="utf-8"))
    (text,) = texts
    assert "    python -m tangentish model.py:decay -o derivative.py\n" in text


MISTAKES = {
    "model.py": "name the function after a colon",
    "other.py:loss": "no Python file other.py",
    "other.inner:loss": "no file or module other.inner",
    "model.py:los": "it defines loss, decay",
    "model.py:RATE": "RATE is a float",
    "model.py:loss --wrt z": "no parameter z; it takes (w, x, y)",
    "model.py:loss --wrt 3": "no parameter 3",
    "model.py:loss --type float": "write NAME=float",
    "model.py:loss --type x=float64[3]": "a colon for each axis",
    "model.py:loss --type x=matrix": "matrix is not a type",
    "model.py:loss --example x=zeros(3)": "'zeros' is not defined",
    "model.py:loss --mode vjp --has-aux": "--has-aux goes with",
    "model.py:loss -o model.py": "was not written by this command",
    "model.py:loss -o nowhere/derivative.py": "cannot write",
}


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_is_named(line, command):
    assert MISTAKES[line] in command(line, status=2).err
    assert Path("model.py").read_text() == MODEL


def test_a_file_that_is_not_python(command):
    Path("broken.py").write_text("def f(x):\n    return x +\n")
    assert 'broken.py", line 2' in command("broken.py:f", status=2).err
    del sys.modules["broken"]


def test_source_is_utf8_whatever_the_locale_and_the_suffix():
    Path("GREEK.PY").write_text("def f(θ):\n    return θ * θ\n", encoding="utf-8-sig", newline="\r\n")
    settings = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert (
        "def df_dθ(θ):"
        in subprocess.check_output([sys.executable, "-m", "tangentish", "GREEK.PY:f"], env=settings).decode()
    )


def test_a_refusal_has_its_line_and_no_traceback(command):
    output = command("model.py:decay --wrt steps", status=1)
    assert (output.out, "Traceback" in output.err) == ("", False)
    assert "model.py:10: the differentiated argument steps has no float in it" in output.err
