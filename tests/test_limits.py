"""Code, memory and caches grow with the work and no faster, and past a limit comes a refusal."""

import gc
import importlib.util
import sys

import numpy as np
import pytest
from checker import check_pullback, check_tangent

import tangentish
from tangentish import TangentishError, explain, grad, limits, source
from tangentish.driver import inlining


@pytest.fixture
def written(tmp_path):
    def load(text):
        path = tmp_path / "program.py"
        path.write_text("import numpy as np\n" + text)
        spec = importlib.util.spec_from_file_location("program", path)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return module.f

    return load


def test_a_call_tree_gives_a_function_for_each_helper(written, monkeypatch):
    monkeypatch.setattr(inlining, "LONG_PROGRAM", 300)
    levels = "".join(f"def g{k + 1}(x):\n    return np.sin(g{k}(x)) * g{k}(0.5 * x)\n" for k in range(9))
    f = written(f"def g0(x):\n    return 1.0 + np.cos(x)\n{levels}def f(x):\n    return np.sum(g9(x))\n")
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
    monkeypatch.setattr(inlining, "LONG_PROGRAM", 0)
    monkeypatch.setattr(inlining, "LARGE_HELPER", 5)
    args = np.array([0.7, -0.4, 1.1]), 0.3
    text = source(grad(staged, (0, 1)), *args)
    assert "def stage_vjp(" in text and "def twice_vjp(" in text
    check_tangent(tangentish.jvp, staged, args, check_pullback(tangentish.vjp, staged, args))
    tangentish.check_grad(staged, *args, argnums=(0, 1))


def indented(depth, line):
    return "    " * depth + line + "\n"


LARGE = {
    "a long sum": ("def f(x):\n    return " + " + ".join(["x"] * 1000), 1000.0),
    "nested loops": (
        "def f(x):\n"
        + "".join(indented(k + 1, "for _ in range(1):") for k in range(20))
        + indented(21, "return x * x"),
        1.0,
    ),
    "early returns": ("def f(x):\n" + "".join(f"    if x > {200 - k}: return {k} * x\n" for k in range(201)), 200.0),
    "a chain of helpers": (
        "def g0(x): return x * x\n"
        + "".join(f"def g{k + 1}(x): return g{k}(x)\n" for k in range(300))
        + "def f(x): return g300(x)",
        1.0,
    ),
    "deep recursion": ("def f(x, n=900): return x if n == 0 else x + f(x, n - 1)", 901.0),
}


@pytest.mark.parametrize("name", LARGE)
def test_what_python_can_run_is_differentiated(written, name):
    (text, slope), limit = LARGE[name], sys.getrecursionlimit()
    assert grad(written(text))(0.5) == pytest.approx(slope)
    assert sys.getrecursionlimit() == limit and gc.isenabled()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("def f(x): return f(x)", "calls nest more than 2,000 deep"),
        ("def f(x):\n" + "\n" * limits.MAX_LINES + "    return x", "more than 30,000 lines"),
    ],
    ids=["calls", "lines"],
)
def test_past_a_limit_comes_a_refusal(written, text, cause):
    with pytest.raises(TangentishError, match=rf"program.py:\d+: .*{cause}"):
        grad(written(text))(0.5)


def test_a_list_that_holds_itself():
    ring = [2.0]
    ring.append(ring)
    assert grad(lambda x, ring: x * ring[1][0])(1.0, ring) == 2.0
    with pytest.raises(TangentishError, match="hold themselves"):
        grad(lambda ring: ring[0])(ring)


def test_old_specialisations_are_dropped():
    slope = grad(lambda x, options: 2.0 * x)
    for count in range(limits.MAX_SIGNATURES + 5):
        assert slope(1.0, {f"key{count}": 0}) == 2.0
    assert len(slope._compiled.variants) == limits.MAX_SIGNATURES
