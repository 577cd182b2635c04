"""Calls of helpers that were not inlined. Each gives its results, and then its pullback or its tangents."""

import dataclasses
from typing import Any

from ..frontend.context import Context
from ..ir import calls
from ..ir.nodes import Aggregate, Op, Value, Var
from ..ir.types import may_carry
from ..runtime import cast_like
from ..templates.registry import d
from ..templates.rule import Rule
from . import coercion


def _signature(results: Any, *given: Any, outside: Any) -> None:
    d[given] = d[results]


# It tells the analyses what flows where. Not knowing what is inside, they must allow for poles and discarded entries.
HELPER = Rule(_signature, discards=True, poles=True)


def float_arguments(op: Op) -> list[Any]:
    return [each for each in op.args if may_carry(each.type)]


def _outside(op: Op) -> tuple[Value, ...]:
    outside = op.kwargs["outside"]
    assert isinstance(outside, Aggregate)
    return outside.items


def exactly_typed(cx: Context, derivative: Value, var: Any) -> Any:
    """The helper takes a derivative to be of its variable's very type."""
    whole = coercion.full(cx, derivative, var)
    is_weak = whole.type.may_be_python and not var.type.may_be_python
    return cx.emit(cast_like, [whole, coercion.dtype(cx, var)], var.clone(), rule=calls.MAY_ALIAS) if is_weak else whole


def derivative_for(var: Var) -> Var:
    return dataclasses.replace(coercion.variable_for(var), is_named=False)


def as_plain_call(op: Op) -> None:
    """Once the analyses are done with it."""
    op.args, op.kwargs, op.rule = (*op.args, *_outside(op)), {}, calls.PLAIN
