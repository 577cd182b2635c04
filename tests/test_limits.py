"""Code, memory and caches grow with the work and no faster, and past a limit comes a refusal."""

import importlib.util

import numpy as np
import pytest
from checker import check_pullback, check_tangent

import tangentish
from tangentish import explain, grad, source
from tangentish.specialize import helpers


@pytest.fixture
def written(tmp_path):
    def load(text):
        path = tmp_path / "program.py"
        path.write_text("import numpy as np\n" + text)
        spec = importlib.util.spec_from_file_location("program", path)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return module.f

    return load


def test_a_call_tree_gives_a_function_for_each_helper(written):
    levels = "".join(f"def g{k + 1}(x):\n    return np.sin(g{k}(x)) * g{k}(0.5 * x)\n" for k in range(11))
    f = written(f"def g0(x):\n    return 1.0 + np.cos(x)\n{levels}def f(x):\n    return np.sum(g11(x))\n")
    assert explain(grad(f), np.ones(2)) == []
    assert len(source(grad(f), np.ones(2)).splitlines()) < 500
    tangentish.check_grad(f, np.array([0.3]))


SCALE = np.array([0.5, 1.5, 1.0])


def stage(state, rate, flip):
    position, velocity = state
    root = np.sqrt(position)
    for _ in range(2):
        velocity = velocity + rate * SCALE * (np.cos(position) if flip else np.sin(velocity))
    return root * velocity, np.sum(velocity) * rate


def staged(x, rate):
    def twice(a):
        b, total = stage((a * a, x), rate, True)
        c, _ = stage((b * b, a), total, False)
        return 0.1 * c + x

    y, total = twice(x), 0.0
    for _ in range(2):
        y = twice(y)
        y[0] = 1.0
        total += stage((np.abs(twice(y)), y), 0.1, True)[1]
    with np.errstate(invalid="ignore"):
        kept = np.where(x > 0, stage((x, y), rate, False)[0], 0.0)
    return total + np.sum(y + kept)


def test_helpers_that_are_not_inlined(monkeypatch):
    monkeypatch.setattr(helpers, "LONG_PROGRAM", 0)
    monkeypatch.setattr(helpers, "LARGE_HELPER", 5)
    args = np.array([0.7, -0.4, 1.1]), 0.3
    text = source(grad(staged, (0, 1)), *args)
    assert "def stage_vjp(" in text and "def twice_vjp(" in text
    check_tangent(tangentish.jvp, staged, args, check_pullback(tangentish.vjp, staged, args))
    tangentish.check_grad(staged, *args, argnums=(0, 1))
