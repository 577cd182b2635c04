"""The `Call` operation in both modes: a callee that gives its results, and then its pullback or their tangents."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from ..frontend.context import Context, Mode
from ..ir import calls
from ..ir.nodes import Call, Op, Value, Var, tuple_of, variables_in
from ..ir.types import INTERNAL, Type, may_carry
from ..runtime import cast_like
from ..templates.registry import d
from ..templates.rule import Rule
from . import coercion


def _data_flow(results: Any, *given: Any, captured: Any) -> None:
    d[given] = d[results]


# The analyses cannot look inside the callee, so they must allow for poles and discarded entries.
_RULE = Rule(_data_flow, discards=True, poles=True, trusted=True)


def emit_call(
    cx: Context, function: Any, given: Sequence[Value], captured: Sequence[Var], types: Sequence[Type]
) -> list[Var]:
    """Append a call whose results have these types, and return them."""
    results = [Var.of(each) for each in types]
    targets = (*results, *(() if cx.mode is Mode.TANGENT else [Var.of(INTERNAL, "pullback")]))
    kwargs = {"captured": tuple_of(captured)}
    cx.append(Op(Call(function), tuple(given), cx.origin, kwargs, targets, True, _RULE, keep=True, site=cx.site))
    return results


def float_arguments(op: Op) -> list[Any]:
    return [each for each in op.args if may_carry(each.type)]


def exactly_typed(cx: Context, derivative: Value, var: Any) -> Any:
    """The derivative with its variable's own shape and type, which is what the callee was compiled for."""
    whole = coercion.full(cx, derivative, var)
    is_weak = whole.type.may_be_python and not var.type.may_be_python
    return cx.emit(cast_like, [whole, coercion.dtype(cx, var)], var.clone(), rule=calls.MAY_ALIAS) if is_weak else whole


def derivative_for(var: Var) -> Var:
    return dataclasses.replace(coercion.variable_for(var), is_named=False)


def make_plain(op: Op) -> None:
    """Turn a call that has been differentiated into an ordinary one, with the captured data as its last arguments."""
    op.function, op.args = op.function.function, (*op.args, *variables_in([op.kwargs["captured"]]))
    op.kwargs, op.rule = {}, calls.PLAIN
