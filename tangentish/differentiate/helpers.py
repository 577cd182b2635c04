"""Calls of helpers that were not inlined. Each gives its results, and then its pullback or its tangents."""

import dataclasses
from typing import Any

from ..frontend.context import Context
from ..ir import calls
from ..ir.nodes import Const, Display, Form, Op, Value, tuple_of
from ..ir.types import may_carry
from ..runtime import cast_like
from ..templates.registry import d
from ..templates.rule import Rule
from . import fitting
from .adjoints import Adjoint, Adjoints
from .tangents import Tangents


def _signature(results: Any, *given: Any, outside: Any) -> None:
    d[given] = d[results]


# It tells the analyses what flows where. Not knowing what is inside, they must allow for poles and discarded entries.
HELPER = Rule(_signature, discards=True, poles=True)


def _floats(op: Op) -> list[Any]:
    return [each for each in op.args if may_carry(each.type)]


def _outside(op: Op) -> tuple[Value, ...]:
    outside = op.kwargs["outside"]
    assert isinstance(outside, Display)
    return outside.items


def _exact(cx: Context, derivative: Value, var: Any) -> Any:
    """The helper takes a derivative to be of its variable's very type."""
    whole = fitting.full(cx, derivative, var)
    is_weak = whole.type.may_be_python and not var.type.may_be_python
    return cx.emit(cast_like, [whole, fitting.dtype(cx, var)], var.twin(), rule=calls.MAY_ALIAS) if is_weak else whole


def as_plain_call(op: Op) -> None:
    """Once the analyses are done with it."""
    op.args, op.kwargs, op.rule = (*op.args, *_outside(op)), {}, calls.PLAIN


def pull_back(adjoints: Adjoints, op: Op) -> None:
    cx, (*results, pullback) = adjoints.cx, op.targets
    if not any(seeds := [adjoints.take(var) for var in results]):
        return
    whole = [_exact(cx, seed.value if seed else Const(0.0), var) for seed, var in zip(seeds, results, strict=True)]
    gradients = tuple(map(fitting.variable_for, _floats(op)))
    cx.append(Op(Form.CALL, (pullback, tuple_of(whole)), op.origin, {}, gradients, True, calls.EFFECTFUL))
    for var, gradient in zip(_floats(op), gradients, strict=True):
        gradient.is_named = False
        adjoints.add(var, Adjoint(gradient))


def push(tangents: Tangents, op: Op) -> None:
    cx, results = tangents.cx, op.targets
    given = [_exact(cx, tangents.of.get(var, Const(0.0)), var) for var in _floats(op)]
    found = [dataclasses.replace(fitting.variable_for(var), is_named=False) for var in results]
    op.args, op.targets = (*op.args, *given), (*results, *found)
    as_plain_call(op)
    cx.append(op)
    for var, tangent in zip(results, found, strict=True):
        if var in tangents.activity.wanted:
            tangents.settle(var, tangent, is_fresh=True, may_change=False)
