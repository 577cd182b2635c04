"""Whole programs under `jit=True`, against the default form. TANGENTISH_PROGRAMS asks for more random ones."""

import importlib.util
import pathlib
import re

import numpy as np
import pytest
from jit_checks import assert_alike, check_compiled, compare, running_kernels
from programs import CASES, control_flow, language, life_and_earth, mutation, physical_sciences  # noqa: F401
from random_programs import checks
from scipy.special import expit, gammaln, logsumexp

import tangentish
from tangentish.runtime.structures import is_inexact, leaves

pytestmark = pytest.mark.filterwarnings("ignore:(invalid value|divide by zero) encountered")  # in entries thrown away

_spec = importlib.util.spec_from_file_location(
    "workloads", pathlib.Path(__file__).parents[2] / "benchmarks/workloads.py"
)
_spec.loader.exec_module(workloads := importlib.util.module_from_spec(_spec))

MATRIX = np.sin(np.arange(1.0, 13.0)).reshape(4, 3)


@pytest.mark.parametrize("name", workloads.VECTORISED + workloads.LOOPS)
def test_benchmark_workloads_run_as_compiled_code(name):
    function, args = getattr(workloads, name), workloads.arguments(name)
    assert compare(function, *args)
    assert tangentish.source(tangentish.value_and_grad(function, jit=True), *args).count("@native_kernel") == 1


@pytest.mark.parametrize("name", workloads.VECTORISED + workloads.LOOPS)
def test_their_second_derivatives_are_static(name):
    args = workloads.arguments(name)
    assert tangentish.explain(tangentish.hvp(getattr(workloads, name)), *args, v=args[0]) == []


# Every other written program must have a kernel, and no kernel may fall back to NumPy.
FALLS_BACK = {"control_flow.array_shrinks_to_one_entry": "a length becomes 1 at run time, and then has to broadcast"}
HAS_NO_KERNEL = {
    "control_flow.boolean_operators_pick_values": "it has no loop, and too few array operations to repay a kernel",
    "control_flow.constant_on_the_path_taken": "it has no loop, and too few array operations to repay a kernel",
    "mutation.broadcast_view_sees_a_write": "it runs in the taped form",
}
WRITTEN = [name for name in CASES if re.match("control_flow|mutation", name)][::3]


@pytest.mark.parametrize("name", dict.fromkeys([*WRITTEN, *FALLS_BACK, *HAS_NO_KERNEL]))
def test_written_programs(name):
    function, args = CASES[name].function, CASES[name].args
    argnums = tuple(k for k, each in enumerate(args) if any(map(is_inexact, leaves(each))))
    with running_kernels() as calls:
        stays_compiled = compare(function, *args, argnums=argnums)
    assert stays_compiled == (name not in FALLS_BACK)
    assert calls.called == (name not in HAS_NO_KERNEL)


@pytest.mark.parametrize(
    ("check", "count", "including"),
    [
        (checks.gradient, 6, ()),
        (checks.gradient, 2, ("checkpoints",)),
        (checks.jacobian, 1, ()),
        (checks.forward_over_reverse, 1, ()),
    ],
)
def test_random_programs(check, count, including):
    checks.check_programs(check, count, including, jit=True)


STEPS = {
    "joins": lambda a: np.concatenate([np.roll(a, 1, axis=0)[:2], np.stack([a[0], a[::-1][1]])]),
    "scans": lambda a: np.cumsum(a, axis=1) / 3 + a.T.reshape(4, 3).cumsum(0) / 4,
    "moments": lambda a: (a - a.mean(axis=0)) / a.std(axis=1, keepdims=True) + np.linalg.norm(a) / a.max() / 9,
    "special": lambda a: expit(a) - logsumexp(a, axis=0) + gammaln(2 + a[0, 0] ** 2) + np.logaddexp(a, 0.5),
    "masks": lambda a: np.clip(a, -0.5, 0.6) + a[a > 0].sum() / 9 + a[[0, 0, 3, 1]][:, [2, 0, 0]],
    "vectors": lambda a: np.cross(a, a[0]) + np.outer(a @ a[1], np.diag(a[:3])) / (1 + np.trace(a[1:]) ** 2),
    "factors": lambda a: a @ np.linalg.inv(a.T @ a + np.eye(3)) * np.linalg.slogdet(a[:3] + 2 * np.eye(3))[1],
    "complex": lambda a: np.abs(np.exp(1j * a) * (a - 2j)) / 3,
}


@pytest.mark.parametrize("name", STEPS)
def test_operations_in_a_loop(name):
    step = STEPS[name]

    def f(a):
        for _ in range(2):
            a = step(a)
        return np.sum(np.sin(a))

    assert compare(f, MATRIX)
    assert "def loops(memory" in tangentish.source(tangentish.value_and_grad(f, jit=True), MATRIX)


def trajectory(x):
    states = [x]
    for _ in range(3):
        states.append(states[-1] + 0.1 * np.sin(states[-1][::-1]))
    return np.array(states)[:, 0]


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_jacobians(mode):
    assert compare(trajectory, MATRIX[0], transform=tangentish.jacobian, mode=mode)


def test_a_with_statement_that_is_only_partly_compiled():
    def f(x):
        y = np.sin(x) * np.exp(x) + x * x
        with np.errstate(all="ignore"):
            print(end="")
            return np.sum(np.log(y * y))

    assert compare(f, MATRIX[0])


def test_hessians():
    assert compare(workloads.garch, np.array([0.1, 0.1, 0.8]), MATRIX.ravel(), transform=tangentish.hessian)


def test_a_compiled_derivative_can_be_differentiated_again():
    def f(x):
        for _ in range(3):
            x = np.sin(x) * x
        return x

    check_compiled(f, 0.7)
    assert_alike(tangentish.grad(tangentish.grad(f, jit=True))(0.7), tangentish.grad(tangentish.grad(f))(0.7))
