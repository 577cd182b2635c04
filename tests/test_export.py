"""Exported modules give the derivative with nothing of tangentish, and refuse what they were not written for."""

import ast
import dataclasses
import inspect
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from checker import assert_same, random_like
from programs import CASES, control_flow, language, life_and_earth, mutation, physical_sciences  # noqa: F401
from samples import ALL

import tangentish
from tangentish import runtime
from tangentish.export.bundle import Bundle
from tangentish.export.notation import read_type
from tangentish.export.plan import Plan, compile_plan
from tangentish.export.writing import export
from tangentish.frontend.signatures import describe
from tangentish.objects.callables import import_path, is_ours
from tangentish.templates.registry import all_rules

pytestmark = pytest.mark.filterwarnings("ignore:(invalid value|divide by zero) encountered")  # in entries thrown away


def plan_for(function, mode="grad", argnums=(), **options):
    return Plan(function, function.__module__, function.__name__, mode, argnums, **options)


def types_of(function, args):
    given = inspect.signature(function).bind_partial(*args).arguments
    return {name: describe(value) for name, value in given.items()}


def imported_by(text):
    nodes = list(ast.walk(ast.parse(text)))
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    return {module.partition(".")[0] for module in modules} - sys.stdlib_module_names


def run(written):
    namespace = {"__name__": __name__}
    exec(written.text, namespace)
    return namespace[written.function]


def exported(function, *examples, mode="grad", argnums=(), **types):
    given = types_of(function, examples) | {name: read_type(text, globals()) for name, text in types.items()}
    written = export(plan_for(function, mode, argnums), given, "")
    assert imported_by(written.text) <= {"numpy", __name__.partition(".")[0]}
    return run(written)


def uncopied(df, function):
    """The globals that the exported function asks to be passed."""
    asked = (each for each in inspect.signature(df).parameters.values() if each.kind is each.KEYWORD_ONLY)
    visible = function.__globals__ | inspect.getclosurevars(function).nonlocals
    return {each.name: visible[each.name] for each in asked if each.default is each.empty}


# These take derivatives as they run, or run only on the tape.
SOLVERS = re.compile(r"\.(integrate|optimize|spatial|pandas|attaching|sparse\.(iterative|least_squares|eigen))")


def test_every_helper_of_a_rule_can_be_copied():
    """Generated code may call any function that has a rule, or that the runtime offers."""
    helpers = {each for each in (*all_rules(), *vars(runtime).values()) if inspect.isfunction(each) and is_ours(each)}
    helpers = {each for each in helpers if not SOLVERS.search(each.__module__)}
    bundle = Bundle([])
    names = {each: bundle.take(*path) for each in helpers if (path := import_path(each)) and "." not in path[1]}
    namespace = {"__name__": __name__}
    exec("\n".join([bundle.imports(), *bundle.helpers.values()]), namespace)
    assert len(names) > 100
    assert all(namespace[name].__code__.co_argcount == each.__code__.co_argcount for each, name in names.items())
    assert set(bundle.packages()) == {"numpy", "scipy"}


@pytest.mark.parametrize("sample", ALL[:: int(os.environ.get("TANGENTISH_EXPORT_EVERY", 20))], ids=repr)
def test_samples_of_the_rules(sample):
    function, args = sample.function, sample.draw(1)
    written = export(plan_for(function, "vjp"), types_of(function, args), "")
    if "the taped form" in "".join(written.notes):
        assert compile_plan(plan_for(function, "vjp"), types_of(function, args)).variant.obstacle
        return
    if "cannot stand alone" in "".join(written.notes):  # a solver takes derivatives as it runs
        assert function.__module__ in ("samples.scipy_optimize", "samples.scipy_integrate", "samples.scipy_sparse")
        return
    assert imported_by(written.text) <= {"numpy", "scipy", "samples"}, written.notes
    df = run(written)
    (got, got_pullback), (want, pullback) = df(*args, **uncopied(df, function)), tangentish.vjp(function, *args)
    cotangent = random_like(want, np.random.default_rng(0))
    assert_same((got, got_pullback(cotangent)), (want, pullback(cotangent)), 1e-12)


# Types


def sliced_ridge(x, data):
    return np.linalg.norm((x * data)[1:]) ** 2


def test_a_module_allows_for_kinks_and_missing_data():
    x, data = np.zeros(2), np.array([np.nan, 3.0])
    np.testing.assert_allclose(exported(sliced_ridge, mode="hvp")(x, data, np.ones(2)), [0.0, 18.0])


def weighted(x, weights, steps):
    total = 0.0
    for k in range(steps):
        total = total + np.sum(weights[k] * x**2)
    return total


def test_parameters_of_no_stated_type_take_any_real_constant():
    df = exported(weighted)
    assert df(3.0, np.array([1, 2]), 2) == 18.0
    assert df(np.ones(2), np.array([[0.5, 1.0]]), steps=np.int64(1)).tolist() == [1.0, 2.0]


@pytest.mark.parametrize(
    "x",
    [np.ones(2, np.float32), np.ones(2, int), np.ones(2, complex), np.ones((2, 1)), 1.0, [1.0], np.ma.ones(2), None],
)
def test_another_type_is_refused(x):
    with pytest.raises(TypeError, match=r"^x is .*written for float64\[:\].*--type x="):
        exported(weighted, x="float64[:]")(x, np.ones(1), 1)


def test_one_kind_of_scalar_stands_for_another():
    df = exported(lambda x, n: x**n, x="float", n="int")
    assert df(np.float64(2.0), np.int32(3)) == df(2, 3) == 12.0
    with pytest.raises(TypeError, match="^n is"):
        df(2.0, 0.5)


@dataclasses.dataclass(slots=True)
class Layer:
    weight: np.ndarray
    gain: float


class Pair(NamedTuple):
    left: float
    right: float


def test_containers_are_checked_item_by_item():
    def f(parameters, layers):
        first, second = parameters.values()
        return first * second**2 + sum(np.sum(layer.weight) * layer.gain for layer in layers)

    df = exported(f, argnums=(0, 1), parameters="{'a': float, 'b': float}", layers="list[Layer]")
    dparameters, (dlayer,) = df({"a": 2.0, "b": 3.0}, [Layer(np.ones(1), 4.0)])
    assert (dparameters, type(dlayer), dlayer.weight, dlayer.gain) == ({"a": 9.0, "b": 12.0}, Layer, 4.0, 1.0)
    for parameters, layers in [
        ({"b": 3.0, "a": 2.0}, []),
        ({"a": 2.0, "b": 3.0, "c": 1.0}, []),
        ({"a": 2.0, "b": np.ones(2)}, []),
        ({"a": 2.0, "b": 3.0}, [Layer(np.ones(1), 4.0), Pair(1.0, 2.0)]),
        ({"a": 2.0, "b": 3.0}, [Layer(np.ones(1, complex), 4.0)]),
    ]:
        with pytest.raises(TypeError, match="written for"):
            df(parameters, layers)


def test_a_function_among_the_arguments_must_be_the_same_one():
    df = exported(lambda x, activation: activation(x), 1.0, np.sin)
    assert df(0.0, np.sin) == 1.0
    with pytest.raises(TypeError, match="^activation is"):
        df(0.0, np.cos)


def test_defaults_are_kept_and_may_be_overridden():
    def f(x, scale=2.0, activation=np.sin, *, shift=0.0):
        return scale * activation(x + shift)

    df = exported(f)
    assert str(inspect.signature(df)) == "(x, scale=2.0, *, shift=0.0)"
    assert (df(0.0), df(0.0, 3), df(0.0, shift=np.pi)) == (2.0, 3.0, -2.0)


def test_arguments_that_share_written_memory_are_refused():
    def f(x, scratch):
        scratch[0][0] = 5.0
        return x @ x

    df, memory = exported(f, np.ones(2), [np.ones(2)]), np.ones(4)
    assert df(memory[:2], [memory[2:]]).tolist() == [2.0, 2.0]
    assert memory[2] == 5.0
    for scratch in ([memory[1:3]], [memory[2:], memory[2:]]):
        with pytest.raises(ValueError, match="writes into scratch"):
            df(memory[:2], scratch)


def test_a_pullback_checks_its_cotangent_and_runs_twice():
    value, pullback = exported(lambda x, y: (x * y, 3), np.ones(2), 2.0, mode="vjp")(np.array([1.0, 3.0]), 2.0)
    for _ in range(2):
        assert_same(pullback((np.ones(2), None)), (np.array([2.0, 2.0]), 4.0), 0.0)
    with pytest.raises(ValueError, match="shape"):
        pullback((np.ones(1), None))


# Forward mode and second order


def residuals(p, times, scale=2.0):
    y = np.exp(-p["rate"] * times) * p["gains"][0]
    y[0] *= p["gains"][1] * MANY[-1]
    return {"y": scale * y, "total": y @ y, "count": len(y)}


def cost(p, times):
    return residuals(p, times)["total"]


def printing_residuals(p, times):
    print("once")
    return residuals(p, times)


POINT = {"rate": 0.5, "gains": np.array([1.5, -2.0]), "order": 3}, np.array([0.5, 1.0, 2.0])


@pytest.mark.parametrize("argnums", [(0,), (1, 0)])
def test_tangents_and_whole_matrices(argnums, capsys):
    chosen, direction = argnums if len(argnums) > 1 else 0, random_like(POINT, np.random.default_rng(0))
    along = tuple(direction[k] for k in argnums) if len(argnums) > 1 else direction[0]
    tangents = [each if k in argnums else None for k, each in enumerate(direction)]
    for function, mode, extra, want in [
        (residuals, "jvp", [along], tangentish.jvp(residuals, POINT, tangents)),
        (cost, "hvp", [along], tangentish.hvp(cost, chosen)(*POINT, along)),
        (cost, "hessian", [], tangentish.hessian(cost, chosen)(*POINT)),
        (residuals, "jacobian", [], tangentish.jacobian(residuals, chosen)(*POINT)),
        (printing_residuals, "jacobian", [], tangentish.jacobian(residuals, chosen)(*POINT)),
    ]:
        assert_same(exported(function, *POINT, mode=mode, argnums=argnums)(*POINT, *extra), want, 1e-13)
    assert capsys.readouterr().out == "once\n"


@pytest.mark.parametrize("tangent", [np.ones(3), {"rate": 1.0}, {"rate": 1.0, "gains": np.ones(1), "order": None}])
def test_a_tangent_of_another_structure_is_refused(tangent):
    with pytest.raises(ValueError, match="a direction has the"):
        exported(cost, *POINT, mode="jvp")(*POINT, tangent)


def test_checkpoints_and_stopped_gradients():
    step = tangentish.checkpoint(lambda x: x * x * tangentish.stop_gradient(x))

    def f(x):
        for _ in range(2):
            x = step(x)
        return x

    assert exported(f, 2.0)(2.0) == tangentish.grad(f)(2.0) == 1024.0


# What the function takes from its module

TABLE = {"rates": np.array([[0.1, np.inf], [-0.0, 1e-320]]), "it's": (1 / 3, np.float32(0.1), np.zeros((0, 2)), -2j)}
MANY = np.linspace(0.0, 1.0, 500)
TOO_MANY = np.ones(20_000)
COUNTS = np.zeros(1)
GENERATOR = np.random.default_rng(0)
checked = TYPES = expand = id = 2.0


def test_globals_are_copied_exactly(monkeypatch):
    df = exported(lambda x: x * (TABLE["rates"][0, 0] + MANY[1]))
    defaults = df.__kwdefaults__
    assert repr(defaults["TABLE"]) == repr(TABLE)
    assert defaults["MANY"].tobytes() == MANY.tobytes()
    monkeypatch.setitem(globals(), "MANY", 2.0 * MANY)
    assert (df(1.0), df(1.0, MANY=np.ones(2))) == (0.1 + 1 / 499, 1.1)
    with pytest.raises(TypeError, match="^MANY is"):
        df(1.0, MANY=np.ones((2, 2)))


def test_globals_that_a_copy_would_not_do_for_must_be_passed():
    def f(x):
        COUNTS[0] += 1.0
        return x * TOO_MANY.sum() * (GENERATOR.random() < 2.0)

    df, counts = exported(f), np.zeros(1)
    with pytest.raises(TypeError, match="missing 3 required keyword-only"):
        df(1.0)
    assert (df(1.0, COUNTS=counts, TOO_MANY=np.ones(3), GENERATOR=GENERATOR), counts[0]) == (3.0, 1.0)


def test_the_users_names_may_be_those_of_the_helpers():
    def f(x, np, _df_dx):
        unbroadcast = (x * np).sum()
        return unbroadcast * checked * TYPES * expand * id * _df_dx

    assert exported(f)(np.ones(2), np.array([1.0, 2.0]), 2).tolist() == [32.0, 64.0]


def test_the_text_has_no_path_of_this_machine():
    text = export(plan_for(lambda x: x[0]), {}, "").text
    assert "test_export.py" in text
    assert str(Path(__file__).parent) not in text


def test_the_text_of_a_taped_derivative_has_no_path_of_this_machine():
    def power(x):
        return x if x < 1 else x * power(x - 1)

    text = export(plan_for(power), {}, "").text
    assert "(test_export.py:" in text
    assert str(Path(__file__).parent) not in text
