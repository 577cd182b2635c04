"""A built-in rule is nothing special: `tangentish.extend` and the declarations give any package the same means."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tangentish
from tangentish import TangentishError, adjoint, d, extend, grad, jvp, source, tangent
from tangentish.api.pickle_payload import register
from tangentish.templates import registry

ROOT = Path(__file__).parents[1]
X = np.array([0.5, 1.5])


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_built_in_rules_import_only_public_names():
    """`rules/runtime.py` also imports the library that its rules are for."""
    public = {f"{module.__name__}.{name}" for module in (tangentish, extend) for name in module.__all__}
    for path in (ROOT / "rules").rglob("*.py"):
        private = {name for name in imported_names(path) if name.partition(".")[0] == "tangentish"} - public
        if path == ROOT / "rules" / "runtime.py":
            private = {name for name in private if not name.startswith("tangentish.runtime")}
        assert not private, path


def test_the_reference_describes_every_name():
    page = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in extend.__all__ if not re.search(rf"`{name}\b", page)] == []


def new_operation():
    """Its source does not show it to be pure."""
    calls = []

    def doubled(x):
        calls.append(None)
        return 2.0 * x

    return doubled


@pytest.mark.parametrize("trusted", [False, True])
def test_a_trusted_rule_is_not_checked(trusted):
    @adjoint(operation := new_operation(), trusted=trusted)
    def rule(y, x):
        d[x] = 2.0 * d[y]

    df = grad(lambda x: np.sum(operation(x) ** 2))
    assert np.array_equal(df(X), 8.0 * X)
    assert ("call_checked" in source(df)) != trusted


def test_a_tangent_that_is_added_to_a_trusted_rule_is_checked():
    @adjoint(operation := new_operation(), trusted=True)
    def rule(y, x):
        d[x] = 2.0 * d[y]

    with pytest.raises(TangentishError, match=r"d\[y\] is never assigned"):

        @tangent(operation)
        def malformed(y, x):
            print(d[x])

    @tangent(operation)
    def too_short(y, x):
        d[y] = 2.0 * d[x][:1]

    with pytest.raises(TangentishError, match="too_short has the shape"):
        jvp(lambda x: operation(x), (X,), (X,))


def test_a_tangent_lends_the_adjoint_neither_its_trust_nor_its_defaults():
    @adjoint(operation := new_operation())
    def rule(y, x):
        d[x] = 2.0 * d[y]

    @extend.with_defaults(trusted=True, numpy_like=True)[1](operation)
    def forward(y, x):
        d[y] = 2.0 * d[x]

    found = registry.rule_for(operation)
    assert (found.trusted, found.numpy_like, found.trusted_tangent) == (False, False, True)


def test_a_packaged_rule_reaches_compiled_derivatives_but_does_not_replace_the_users():
    def halved(x):
        return 0.5 * x

    def with_slope(slope, **declarations):
        @adjoint(halved, **declarations)
        def rule(y, x):
            d[x] = slope * d[y]

    df = grad(lambda x: halved(x))
    assert df(1.0) == 0.5
    with_slope(2.0, packaged=True)
    assert df(1.0) == 2.0 and halved not in registry.by_users
    with_slope(3.0)
    with_slope(4.0, packaged=True)
    assert df(1.0) == 3.0
    del registry._packaged[halved]


@pytest.mark.parametrize("old", [{}, {"is_built_in": True}])
def test_an_old_pickle_of_a_tangent_on_a_built_in_adjoint(old):
    def forward(y, x):
        d[y] = d[x] * np.cos(x)

    operation, template = new_operation(), registry.rule_for(np.sin).template
    register(operation, {"template": template, "tangent": forward, "elementwise": True, **old})
    found = registry.by_users.pop(operation)
    assert (found.trusted, found.numpy_like, found.trusted_tangent) == (True, True, False)


PACKAGE = {
    "optics.py": "def gain(x):\n    return eval('2.0 * x')\n",
    "optics_rules.py": """
import optics
from tangentish import d
from tangentish.extend import advise, with_defaults

adjoint, tangent = with_defaults(trusted=True, numpy_like=True, packaged=True)

@adjoint(optics.gain, elementwise=True, dtype="float")
def gain(y, x):
    d[x] = 2.0 * d[y]

@tangent(optics.gain)
def gain_tangent(y, x):
    d[y] = 2.0 * d[x]

advise("Use gain.", "colorsys.rgb_to_yiq", follow_source=False)
""",
    "optics-1.dist-info/METADATA": "Name: optics\nVersion: 1\n",
    "optics-1.dist-info/entry_points.txt": "[tangentish.rules]\noptics = optics_rules\n",
}

SCRIPT = """
import numpy as np, colorsys, optics, tangentish
from tangentish.templates import registry

df = tangentish.grad(lambda x: np.sum(optics.gain(x) ** 2))
assert list(df(np.ones(2))) == [8.0, 8.0] and "check" not in tangentish.source(df)
assert tangentish.jvp(optics.gain, (1.0,), (1.0,)) == (2.0, 2.0)
assert not registry.by_users and not registry.version
try:
    tangentish.grad(lambda x: colorsys.rgb_to_yiq(x, x, x)[0])(1.0)
except tangentish.TangentishError as error:
    print(error)
"""


def test_a_package_with_an_entry_point(tmp_path, monkeypatch):
    for name, text in PACKAGE.items():
        (path := tmp_path / "installed" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    (script := tmp_path / "script.py").write_text(SCRIPT)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "installed"), prepend=os.pathsep)
    finished = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60)
    assert "Use gain." in finished.stdout, finished.stderr + finished.stdout
