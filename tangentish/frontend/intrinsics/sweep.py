"""The reverse sweep's own calls. Where they are differentiated again, their source or their rule serves."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ... import runtime
from ...ir import calls
from ...ir.nodes import Aggregate, Const, Method, Var
from ...ir.types import Opaque, is_reference
from ...templates.rule import Rule
from ..context import Context
from ..opaque import opaque
from .table import Intrinsic, defines


def _in_reverse_sweep(*functions: Any) -> Callable[[Intrinsic], Intrinsic]:
    def register(intrinsic: Intrinsic) -> Intrinsic:
        guarded = functools.wraps(intrinsic)(
            lambda cx, *args, **kwargs: None if cx.differentiates else intrinsic(cx, *args, **kwargs)
        )
        return defines(*functions)(guarded)

    return register


@_in_reverse_sweep(np.conj)
def _conjugate(cx: Context, value: Any) -> Any:
    if not cx.simplify or not calls.numeric(value) or value.type.only(complex, np.complexfloating):
        return None
    # The method leaves real arrays as they are, where the function would copy them.
    return _like(cx, Method("conjugate"), [value], "sometimes") if value.type.may_be_complex else value


@_in_reverse_sweep(np.real)
def _real(cx: Context, value: Any) -> Any:
    return value if calls.numeric(value) and not value.type.may_be_complex else None


@defines(runtime.snapshot)
def _snapshot(cx: Context, value: Any) -> Any:
    if cx.differentiates:
        is_unknown = isinstance(value.type, Opaque)
        return opaque(cx, runtime.snapshot, [value], {}, "its type is not known", writes=False) if is_unknown else None
    if isinstance(value, Aggregate):
        return value.map(lambda item: _snapshot(cx, item))
    if not isinstance(value, Var) or not is_reference(value.type):
        return value
    return _like(cx, Method("copy") if calls.is_array(value) and not value.type.optional else runtime.snapshot, [value])


for _function in (runtime.remember, runtime.recall):
    defines(_function)(lambda cx, value, f=_function: opaque(cx, f, [value], {}, "an object is saved", writes=False))


@_in_reverse_sweep(runtime.drop_discarded)
def _drop_discarded(cx: Context, contribution: Any, adjoint: Any) -> Any:
    if contribution is adjoint or isinstance(contribution, Const) or isinstance(adjoint, Const):
        return contribution
    return _like(cx, runtime.drop_discarded, [contribution, adjoint], "sometimes")


@_in_reverse_sweep(runtime.fill_discarded)
def _fill_discarded(cx: Context, value: Any, result: Any, adjoint: Any) -> Any:
    return _like(cx, runtime.fill_discarded, [value, result, adjoint], "sometimes")


@_in_reverse_sweep(runtime.guarded_product)
def _guarded_product(cx: Context, product: Any, *args: Any, **options: Any) -> Any:
    function = Const(getattr(operator, product.value)) if product.type == Opaque(str) else product
    start = len(cx.block.statements)
    result = cx.call(function, args, options)
    op = cx.definitions.get(result) if len(cx.block.statements) == start + 1 and isinstance(result, Var) else None
    if op and isinstance(function, Const) and op.function is function.value and not any(map(_is_number, args)):
        op.function, op.args, op.rule = runtime.guarded_product, (product, *op.args), calls.PLAIN
    return result


def _is_number(value: Any) -> bool:
    return isinstance(value, Const) and isinstance(value.value, float)


def _like(cx: Context, function: Any, args: list[Any], view: Any = None) -> Any:
    first = args[0]
    target = Var(first.type, first.shape, getattr(first, "name", "") if not view else "")
    return cx.emit(function, args, target, rule=Rule(constant=True, view=view, trusted=True, numpy_like=True))
