"""Whole programs and the benchmark's workloads give NumPy's answer on CuPy arrays."""

import ast
import copy
import importlib.util
import inspect
import operator
import pathlib

import numpy as np
import pytest
import standin
from checker import assert_same
from devices import count, cp, down, fused, kernels_compile, taped, up  # noqa: F401
from hypothesis import given, reject, settings
from programs import CASES, control_flow, language, life_and_earth, mutation, physical_sciences  # noqa: F401
from random_programs.differences import Untame
from random_programs.strategy import programs
from random_programs.trial import Trial

import tangentish
from tangentish.runtime.structures import is_inexact, leaves

pytestmark = pytest.mark.filterwarnings("ignore:(invalid value|divide by zero) encountered")  # in entries thrown away

_spec = importlib.util.spec_from_file_location(
    "workloads", pathlib.Path(__file__).parents[2] / "benchmarks/workloads.py"
)
workloads = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(workloads)


def shortened(name):
    """The stand-in takes long over each operation, so the loops get fewer iterations."""
    match name, workloads.arguments(name):
        case "lstm" | "kalman" | "garch", (first, sequence, *rest):
            return first, sequence[:6], *rest
        case "pendulum" | "elementwise", (first, *rest):
            return first[:5], *rest
        case "seidel", (start, _):
            return start[:5, :5].copy(), 2
        case "heat", (*rest, _):
            return *rest, 3
        case _, args:
            return args


def assert_names_exist(text):
    """Each name and keyword of CuPy's in generated code, against the real library."""
    nodes = list(ast.walk(ast.parse(text)))
    with standin.real() as cupy:
        for node in nodes:
            if (
                isinstance(node, ast.Call)
                and (dotted := ast.unparse(node.func)).startswith("cp.")
                and "(" not in dotted
            ):
                function = operator.attrgetter(dotted[3:])(cupy)
                if inspect.isfunction(function):
                    inspect.signature(function).bind(*node.args, **{each.arg: None for each in node.keywords})
                elif isinstance(function, cupy.ufunc):
                    assert all(f"{each.arg}=" in function.__doc__.partition("\n")[0] for each in node.keywords)


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize("name", workloads.VECTORISED + workloads.LOOPS)
def test_workload(cp, name, jit):  # noqa: F811
    function, args = getattr(workloads, name), shortened(name)
    got, want = tangentish.grad(function, jit=jit)(*up(args)), tangentish.grad(function)(*args)
    assert_same(down(got), want, 1e-4 if name in ("mlp", "attention") else 1e-8)
    assert_names_exist(tangentish.source(tangentish.grad(function, jit=jit), *up(args)))
    if cp.ndarray is standin.arrays.ndarray:
        found = count(tangentish.grad(function, jit=jit), *up(args))
        assert found.uploads == found.waits == 0


@pytest.mark.usefixtures("cp")
@pytest.mark.parametrize("name", CASES)
def test_program(name):
    function, args = CASES[name].function, CASES[name].args
    argnums = tuple(k for k, each in enumerate(args) if any(map(is_inexact, leaves(each))))
    derivative = tangentish.grad(function, argnums, jit=name.startswith(("life", "physical", "mutation")))
    want = taped(function, *copy.deepcopy(args))[1](1.0)
    assert_same(down(derivative(*up(copy.deepcopy(args)))), tuple(want[k] for k in argnums), 1e-8)
    assert_names_exist(tangentish.source(derivative))


@pytest.mark.usefixtures("cp")
@pytest.mark.parametrize(("vjp", "on_host"), [(fused, ()), (tangentish.vjp, (3,)), (taped, (1,))])
@settings(max_examples=15)
@given(program=programs())
def test_random_programs(program, vjp, on_host):
    """Some of the arguments stay on the host. None is in Fortran order, which CuPy's results would not keep."""
    try:
        with np.errstate(all="ignore"):
            trial = Trial(program)
    except Untame:
        reject()
    if not program.arguments()[1].flags.c_contiguous:
        reject()
    args = [each if k in on_host else up(each) for k, each in enumerate(program.arguments())]
    value, pullback = vjp(trial.function, *args)
    trial.assert_near(down(value), trial.value, trial.tolerance)
    trial.assert_agree(down(pullback(up(trial.cotangent)))[:4], trial.gradient[:4])
