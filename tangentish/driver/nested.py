"""A derivative that is called inside a differentiated function: it is compiled first, and its source then inlined."""

import ast
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import gast

from .. import runtime
from ..autodiff.kinks import NeedsCorrection
from ..backends.python.module import Module, write_module
from ..frontend import iteration
from ..frontend.context import Context, Mode, NoAliasAssumption
from ..frontend.entry import Goal
from ..frontend.inner import InnerEntry
from ..frontend.intrinsics.generated import fit_tangents
from ..frontend.transforms import Transform
from ..frontend.values import Closure, Frame, Partial
from ..ir import calls
from ..ir.nodes import Aggregate, Const, Var, tuple_of
from ..ir.types import Numeric, may_carry
from ..syntax.trees import Node
from .callees import compile_callee
from .loading import load
from .pipeline import Outputs, StaticForm


def lower_derivative(
    cx: Context,
    callee: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    wrt: list[int],
    goal: Goal,
    outputs: Outputs,
) -> Any:
    """Lower a call of the callee's derivative. In forward mode the last of `args` is the tangent."""
    args, tangents = (args[:-1], args[-1]) if goal.mode is Mode.TANGENT else (args, None)
    values = [*args, *kwargs.values()]
    has_floats = [may_carry(values[k].type) for k in wrt]
    if not (all if goal.mode is Mode.GRADIENT else any)(has_floats):
        raise cx.refuse("an argument without a float is differentiated")
    try:
        entry = InnerEntry(cx, callee, args, kwargs, wrt, goal)
        form, (function, tree) = _compile(cx, entry, outputs)
    except NeedsCorrection:
        corrected = Partial(Const(_Correcting(tuple(wrt))), (callee,), {})
        entry = InnerEntry(cx, corrected, args, kwargs, wrt, dataclasses.replace(goal, is_corrected=True))
        form, (function, tree) = _compile(cx, entry, outputs)

    inputs = [*entry.given.values(), *form.extras]
    if written := form.written:
        is_written = [place in written for place in range(len(inputs))]
        cx.no_alias_assumptions.append(NoAliasAssumption(tuple(zip(inputs, is_written, strict=True))))
    if tangents:
        given = dict(
            zip(wrt, iteration.unpack(cx, tangents, len(wrt)) if outputs.as_tuple else [tangents], strict=True)
        )
        fitted = [fit_tangents(cx, values[k], given[k]) for k in sorted(wrt)]
        if written:  # a tangent might be what is written to
            fitted = [cx.run(runtime.copy_of, each, Const(runtime.copy_with_strides)) for each in fitted]
        inputs[len(entry.given) : len(entry.given)] = fitted
    module = Frame(cx.unique("module"), 0, frozenset(), function, cx.differentiates)
    result = cx.call(Closure(tree, module, {}), inputs)
    if goal.mode is not Mode.PULLBACK:
        return result
    value, pullback = result.items
    return tuple_of([value, Partial(Const(_FittingCotangent()), (pullback, value), {})])


def lower_map(cx: Context, callee: Any, args: Sequence[Any], mapped: list[int]) -> Any:
    """Lower a call of the callee on every example. The mapped arguments have them along their first axis."""
    batches: dict[Any, Any] = {}

    def example(batch: Any) -> Any:
        if isinstance(batch, Aggregate):
            return batch.map(example)
        if not calls.numeric(batch) or not batch.type.rank or batch.type.optional:
            raise cx.refuse("a mapped argument is not an array of known rank")
        var = Var.of(Numeric(batch.type.dtypes, batch.type.rank - 1, batch.type.rank > 1), getattr(batch, "name", ""))
        batches[var] = batch
        return var

    entry = InnerEntry(
        cx, callee, [example(v) if k in mapped else v for k, v in enumerate(args)], {}, mapped, Goal(Mode.VALUE)
    )
    if not batches:
        raise cx.refuse("no argument is mapped")
    form, (function, tree) = _compile(cx, entry, Outputs("batched"))
    cx.emit(runtime.check_examples, [*map(Const, cx.origin.location), *batches.values()], None, keep=True)
    module = Frame(cx.unique("module"), 0, frozenset(), function, cx.differentiates)
    return cx.call(
        Closure(tree, module, {}), [*(batches.get(each, each) for each in entry.given.values()), *form.extras]
    )


@dataclasses.dataclass(frozen=True)
class _Correcting(Transform):
    wrt: tuple[int, ...]

    def lower_call(self, cx: Context, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        goal = Goal(Mode.CORRECTED, is_helper=True)
        return lower_derivative(cx, function, args, kwargs, list(self.wrt), goal, Outputs("corrected"))


class _FittingCotangent(Transform):
    def lower_call(self, cx: Context, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if len(args) != 2 or kwargs:
            raise cx.refuse("the arguments do not fit a pullback")
        return cx.call(function, [fit_tangents(cx, *args)])


def _compile(cx: Context, entry: InnerEntry, outputs: Outputs) -> tuple[StaticForm, tuple[Const, Node]]:
    def finish(form: StaticForm) -> tuple[Const, Node]:
        module = write_module(form.program, outputs.name, form.defaults, entry.captures.path_of)
        return Const(load(module)), _tree_of(module)

    cx.facts.has_inner_derivatives = True
    return compile_callee(cx, entry, outputs, finish)


def _tree_of(module: Module) -> Node:
    """The generated function's syntax tree, with each statement located at the user's statement behind it."""
    tree = gast.ast_to_gast(ast.parse(module.text).body[-1])
    for node in gast.walk(tree):
        if isinstance(node, gast.stmt):
            node.origin = module.origins.get(node.lineno)
            node.is_implied = node.origin is None
    return tree


def positional_names(callee: Any) -> list[str]:
    """The names of the positional parameters of a callable, as the frontend represents it."""
    if isinstance(callee, Closure):
        return [each.id for each in (*callee.tree.args.posonlyargs, *callee.tree.args.args)]
    if isinstance(callee, Partial):
        is_transformed = isinstance(getattr(callee.function, "value", None), Transform)
        return (
            positional_names(callee.args[0])
            if is_transformed
            else positional_names(callee.function)[len(callee.args) :]
        )
    code = getattr(getattr(callee, "value", None), "__code__", None)
    return list(code.co_varnames[: code.co_argcount]) if code else []
