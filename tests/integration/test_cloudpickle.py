"""A derivative from a script or a notebook works in a process that does not have its source."""

import ast
import os
import subprocess
import sys

import pytest

SCRIPT = """
import dataclasses, functools, pathlib, typing
import cloudpickle
import numpy as np
import tangentish
from tangentish import adjoint, d, grad

PASSWORD = "open sesame"
SCALE = 2.0
TABLE = {"square": lambda x: x * x, "cube": lambda x: x * x * x}

def helper(x):
    return SCALE * np.square(x)

@grad
def decorated(x):
    return helper(x) + TABLE["cube"](x)

@grad
@grad
def twice(x):
    return x**4

def power(x, n):
    return x * power(x, n - 1) if n else 1.0

def scaled_by(k):
    return lambda x: k * helper(x)

def doubled(f):
    @functools.wraps(f)
    def wrapper(x):
        return 2.0 * f(x)
    return wrapper

@grad
@doubled
def wrapped(x):
    return x * x

class Pair(typing.NamedTuple):
    a: float
    b: float

@dataclasses.dataclass
class Spring:
    k: float

    @property
    def half(self):
        return self.k / 2

    def energy(self, x):
        return self.half * x * x

    @grad
    def force(self, x):
        return self.energy(x)

class Unmentioned:
    def apply(self, x):
        return x**5

def records(x):
    return Spring(x).energy(Pair(x, 1.0).a)

def taped(x):
    try:
        return sum(each for each in (helper(x), records(x)))
    except ValueError:
        return 0.0

def task(x):
    return decorated(x) + 1.0

@grad
def knows_itself(x):
    return x * x if knows_itself else x

def rounded(x):
    return np.round(x)

@adjoint(rounded)
def straight_through(y, x):
    d[x] = d[y]

def floored(x):
    return np.floor(x)

@tangentish.tangent(floored)
def also_straight_through(y, x):
    d[y] = d[x]

def frozen(x):
    return x * x

adjoint(frozen, constant=True)

@grad
def refused(x):
    return np.frombuffer(np.asarray(x).tobytes())[0]

apply = grad(lambda x, f: f(x))
cases = {
    "decorated": decorated,
    "twice": twice,
    "recursive": grad(functools.partial(power, n=3)),
    "closure": grad(scaled_by(5.0)),
    "closure made there": grad(lambda x: scaled_by(x)(x)),
    "wrapped": wrapped,
    "method": grad(Spring(3.0).energy),
    "decorated method": Spring(3.0).force,
    "records": grad(records),
    "taped": grad(taped),
    "inside a task": task,
    "inside a derivative": grad(lambda x: x * grad(helper)(x)),
    "cycle": knows_itself,
    "object as an argument": functools.partial(apply, f=Unmentioned().apply),
    "lambda as an argument": functools.partial(apply, f=lambda x: 7.0 * x),
    "rule": grad(lambda x: 3.0 * rounded(x)),
    "constant rule": grad(lambda x: x * frozen(x)),
    "tangent rule": functools.partial(tangentish.hvp(lambda x: x * floored(x)), 2.0),
    "hessian": tangentish.hessian(helper),
    "checkpoint": grad(tangentish.checkpoint(helper)),
    "refused": refused,
    "source": functools.partial(tangentish.source, grad(records)),
    "made there": lambda x: grad(lambda y: y * y * y)(x),
}
"""
SEND = """
for number, (name, case) in enumerate(cases.items()):
    pathlib.Path(f"{number:02} {name}.pickle").write_bytes(cloudpickle.dumps(case))
"""
# Each case is loaded in a process of its own, so that none can use the source that came with another.
WORKER = """
import os, pathlib, pickle, cloudpickle, tangentish

tangentish.grad(abs)(1.0)
for path in sorted(pathlib.Path().glob("*.pickle")):
    if os.fork() == 0:
        try:
            result = pickle.loads(path.read_bytes())(2.0)
            result = str(result) if isinstance(result, str) else float(result)
        except Exception as error:
            result = f"{type(error).__name__}: {error}"
        print((path.stem[3:], result), flush=True)
        os._exit(0)
    os.wait()
"""
NOTEBOOK = """
import sys
from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance()
for cell in sys.stdin.read().split("\\n\\n@grad\\n@"):
    shell.run_cell(cell if "import" in cell else "@grad\\n@" + cell, store_history=True).raise_error()
"""
EXPECTED = {
    "decorated": 20.0,
    "twice": 48.0,
    "recursive": 12.0,
    "closure": 40.0,
    "closure made there": 24.0,
    "wrapped": 8.0,
    "method": 6.0,
    "decorated method": 6.0,
    "records": 6.0,
    "taped": 14.0,
    "inside a task": 21.0,
    "inside a derivative": 16.0,
    "cycle": 4.0,
    "object as an argument": 80.0,
    "lambda as an argument": 7.0,
    "rule": 3.0,
    "constant rule": 4.0,
    "tangent rule": 4.0,
    "hessian": 4.0,
    "checkpoint": 8.0,
}


def python(*arguments, cwd, stdin=None):
    finished = subprocess.run(
        [sys.executable, *arguments],
        cwd=cwd,
        input=stdin,
        env=os.environ | {"IPYTHONDIR": str(cwd)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@pytest.fixture(scope="module", params=["missing file", "different file", "notebook"])
def folder(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sent")
    if request.param == "notebook":
        python("-c", NOTEBOOK, cwd=folder, stdin=SCRIPT + SEND)
        return folder
    (script := folder / "script.py").write_text(SCRIPT + SEND)
    python(script, cwd=folder)
    if request.param == "missing file":
        script.unlink()
    else:
        script.write_text(SCRIPT.replace("*", "+").replace("++", "**"))
    return folder


@pytest.fixture(scope="module")
def results(folder):
    return dict(map(ast.literal_eval, python("-c", WORKER, cwd=folder).splitlines()))


def test_the_derivatives_are_right(results):
    assert {name: results[name] for name in EXPECTED} == EXPECTED


def test_a_refusal_quotes_the_line_that_was_sent(results):
    assert results["refused"].startswith("TangentishError: <sent ")
    assert "    return np.frombuffer(np.asarray(x).tobytes())[0]" in results["refused"]


def test_the_static_form_survives_and_quotes_the_source(results):
    assert "# return self.half * x * x" in results["source"]


def test_a_derivative_made_on_the_worker_says_what_to_send(results):
    assert "was not sent to this process" in results["made there"]


def test_the_rest_of_the_script_stays_at_home(folder):
    assert not any(b"open sesame" in path.read_bytes() for path in folder.glob("*.pickle"))
