"""Derivatives on the stand-in for CuPy. tests/integration has the rule samples, whole programs and kernels."""

import pathlib
import re
import subprocess
import sys

import numpy as np
import pytest
from checker import assert_same
from devices import assert_pullback_agrees, count, counted, down, taped, up  # noqa: F401

import tangentish
from tangentish import TangentishError, grad
from tangentish.export.plan import Plan
from tangentish.export.writing import export
from tangentish.frontend.signatures import describe

pytestmark = pytest.mark.usefixtures("counted")

X = np.array([0.3, -1.2, 0.8, 2.0])
MIXING = np.arange(16.0).reshape(4, 4) / 20


def relaxed(x):
    u = np.zeros(4)
    for _ in range(5):
        u += np.tanh(MIXING @ u + x) * np.array([1.0, 2.0, 3.0, 4.0]) + np.eye(4)[0]
    return np.sum(u * u)


def swapped(x):
    x = x * x
    x[0], x[1] = x[1], x[0] * x[2]
    return x


def accumulated(x):
    total = first = x[0] * x[1]
    total += x[2]
    return total * first, x[3]


def shifted(x):
    x = np.sin(x)
    x[1:] = x[:-1]
    x[[2, 0, 2]] = x[:3] * x[1:]
    np.subtract.at(x, [1, 1], x[2:] ** 2)
    return np.exp(x, where=x > 0, out=np.ones(4))


def boxed(x):
    box = np.zeros(())
    for k in range(3):
        total = box if k else x[0] * x[1]
        total += x[k] * x[3]
    return box * total * x[0]


@pytest.mark.parametrize("vjp", [tangentish.vjp, taped])
@pytest.mark.parametrize("function", [relaxed, swapped, accumulated, shifted, boxed])
def test_numpy_code_keeps_its_meaning(function, vjp):
    assert_pullback_agrees(vjp, function, (X,))


def test_constants_are_uploaded_once_and_nothing_comes_back():
    found = count(grad(relaxed), up(X))
    assert (found.uploads, found.waits) == (2, 0)
    text = tangentish.source(grad(relaxed), up(X))
    assert "cp.zeros(4)" in text and "cp.eye(4)" in text and "cp.tanh" in text


def test_one_derivative_serves_both_libraries():
    derivative = grad(relaxed)
    assert_same(down(derivative(up(X))), derivative(X), 1e-12)
    assert type(derivative(X)) is np.ndarray and "cp." not in tangentish.source(derivative, X)


def test_arguments_on_two_devices_are_refused(counted):  # noqa: F811
    with counted.cuda.Device(1):
        other = up(X)
    with pytest.raises(TangentishError, match=r"test_device.py:\d+: .* x is on GPU 0 and y is on GPU 1"):
        grad(lambda x, y: x @ y)(up(X), other)


def test_importing_does_not_import_cupy():
    check = "import sys, tangentish; tangentish.grad(abs)(1.0); sys.exit('cupy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_only_the_backend_and_interop_know_cupy():
    root = pathlib.Path(tangentish.__file__).parent
    others = (path for path in root.rglob("*.py") if not {"cuda", "interop"} & set(path.relative_to(root).parts))
    assert not [path for path in others if "cupy" in path.read_text(encoding="utf-8")]


def test_a_comparison_of_two_arrays_on_the_tape():
    assert_pullback_agrees(taped, lambda x: np.where(x != x[::-1], x * x, 0.0), (X,))


def test_an_exported_module_that_uses_cupy_stands_alone(counted):  # noqa: F811
    def loss(x):
        y = counted.sin(counted.asarray(x))
        return counted.sum(y[y > 0])

    written = export(Plan(loss, __name__, "loss"), {"x": describe(X)}, "")
    assert not re.search(r"^(from|import) tangentish", written.text, re.MULTILINE), written.notes
    namespace = {"__name__": __name__}
    exec(written.text, namespace)
    assert_same(namespace[written.function](X), np.cos(X) * (np.sin(X) > 0), 1e-12)
