"""A compiled container type needs an entry in objects/registry.py, and no other change.

The test patches a copy of the package, and runs this file as a script against that copy.
"""

import os
import pathlib
import shutil
import subprocess
import sys
import sysconfig

import numpy as np
import pytest

import tangentish

X = np.array([0.3, 0.7, 1.1])
ENTRIES = """
    containers.Vector: _sequence(containers.Vector),
    containers.FrozenVector: _sequence(containers.FrozenVector),
    containers.Map: _mapping(containers.Map),
    containers.FrozenMap: _mapping(containers.FrozenMap),
"""


def test_one_registry_entry_adds_a_container(tmp_path):
    source, include = pathlib.Path(__file__).with_name("containers.c"), sysconfig.get_path("include")
    subprocess.run(["gcc", "-shared", "-fPIC", f"-I{include}", source, "-o", tmp_path / "containers.so"], check=True)
    shutil.copytree(pathlib.Path(tangentish.__file__).parent, tmp_path / "tangentish")
    registry = tmp_path / "tangentish/objects/registry.py"
    text = registry.read_text().replace("import collections\n", "import collections, containers\n")
    registry.write_text(text.replace("\n    list: _sequence", f"{ENTRIES}    list: _sequence"))
    path = os.pathsep.join([str(tmp_path), *sys.path])
    subprocess.run([sys.executable, __file__], env=os.environ | {"PYTHONPATH": path}, check=True)


def with_sequence(cls):
    def extended(x):
        items = cls()
        items.extend(x)
        items[0] = items[1] * items[2]
        return sum(each * each for each in items)

    yield lambda x: cls(x)[1] * x[0]
    yield lambda x: np.sum(np.stack(cls([x, x * x])))
    yield lambda x: sum(a * b for a, b in zip(cls(x), reversed(cls(x)), strict=True))
    yield lambda x: sum(map(np.sin, cls(x))) + next(iter(cls(x))) * max(cls(x))
    yield lambda x: tangentish.checkpoint(lambda items: items[0] * items[1])(cls(x))
    yield from [extended] if hasattr(cls, "extend") else []


def with_mapping(cls):
    def assigned(x):
        items = cls()
        items["a"] = x * x
        return np.sum(items["a"])

    yield lambda x: sum(cls(zip("abc", x * x, strict=True)).values())
    yield lambda x: sum(item * len(key) for key, item in cls(a=x[0], bb=x[1] ** 2).items())
    yield lambda x: (lambda a, b: a * b)(**cls(a=x[0], b=x[1]))
    yield from [assigned] if hasattr(cls, "__setitem__") else []


def check(functions, cls, builtin, items, first, second):
    for function, reference in zip(functions(cls), functions(builtin), strict=False):
        assert np.allclose(tangentish.grad(function)(X), gradient := tangentish.grad(reference)(X))
        assert np.allclose(tangentish.jvp(function, (X,), (X,))[1], gradient @ X)
        assert np.allclose(tangentish.hvp(function)(X, X), tangentish.hvp(reference)(X, X))
    gradient = tangentish.grad(lambda given: np.sum(given[first] ** 2) * given[second])(cls(items))
    assert type(gradient) is cls and np.allclose(gradient[first], 4 * X)


if __name__ == "__main__":
    import containers

    for each in (containers.Vector, containers.FrozenVector):
        check(with_sequence, each, list, [X, 2.0], 0, 1)
    for each in (containers.Map, containers.FrozenMap):
        check(with_mapping, each, dict, {"a": X, "b": 2.0}, "a", "b")
    with pytest.raises(tangentish.TangentishError, match="twice has no derivative rule"):
        tangentish.grad(lambda x: containers.Vector(x).twice())(X)
