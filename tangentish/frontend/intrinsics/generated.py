"""The runtime's functions, as a derivative meets them when it is differentiated in its turn."""

import functools
from typing import Any

import numpy as np

from ... import runtime
from ...ir import calls, dtypes
from ...ir.nodes import Aggregate, Const, Var
from ...ir.types import ANY_KEY, INT, NONE, ContainerType, Numeric, Opaque, SingletonType, TupleOf
from ...runtime.indexing import add_in_place
from ...runtime.kinks import probe_for
from ...runtime.markers import assume_constant, followed, is_differentiated, outer_order, rarely
from ...templates.registry import d, rule_for
from ...templates.rule import Rule
from .. import containers, prelude
from ..context import Context
from ..leaves import map_leaves
from .table import defines


def _is_number(cx: Context, leaf: Any) -> bool:
    if isinstance(leaf.type, Opaque) and not leaf.type.is_inert:
        raise cx.refuse("the type of a value beside a differentiated one is not known")
    return isinstance(leaf.type, Numeric)


def _derivative_like(leaf: Any, is_array: bool | None) -> Var:
    inexact = dtypes.in_numpy(leaf.type.inexact | ({float} if leaf.type.dtypes - leaf.type.inexact else set()))
    return Var.of(Numeric(inexact, leaf.type.rank, is_array), shape=leaf.shape)


def _fitted(cx: Context, function: Any, derivative: Any, leaf: Any, *rest: Any) -> Any:
    derivative = Const(0.0) if derivative.type == NONE else derivative
    derivative = derivative if calls.numeric(derivative) else cx.run(np.asarray, derivative)
    target = _derivative_like(leaf, leaf.type.is_array)
    return cx.emit(function, [derivative, leaf, *rest], target, rule=rule_for(function))


@defines(runtime.laid_out_like)
def _laid_out_like(cx: Context, tangent: Any, value: Any) -> Any:
    return _fitted(cx, runtime.laid_out_like, tangent, value) if calls.numeric(value) else None


def fit_tangents(cx: Context, value: Any, tangent: Any) -> Any:
    def fit(leaf: Any, given: Any) -> Any:
        if not _is_number(cx, leaf) or not leaf.type.inexact:
            return leaf
        return _fitted(cx, runtime.fit_tangent, given, leaf, *map(Const, cx.origin.location))

    return map_leaves(cx, fit, value, tangent)


@defines(runtime.finish_gradient)
def _finish_gradient(cx: Context, argument: Any, adjoint: Any) -> Any:
    def finish(leaf: Any, part: Any) -> Any:
        has_float = not containers.is_container(leaf) and _is_number(cx, leaf) and leaf.type.inexact
        return _laid_out_like(cx, part, leaf) if has_float else Const(None)

    return map_leaves(cx, finish, argument, adjoint)


@defines(runtime.finish_tangent)
def _finish_tangent(cx: Context, value: Any, tangent: Any) -> Any:
    return _laid_out_like(cx, tangent, value) or _finish_gradient(cx, value, tangent)


@defines(runtime.tangent_like)
def _tangent_like(cx: Context, value: Any, given: Any = Const(None)) -> Any:  # noqa: B008
    def tangent(leaf: Any, part: Any) -> Any:
        if not _is_number(cx, leaf):
            return Const(None)
        return _laid_out_like(cx, part if leaf.type.inexact else Const(0.0), leaf)

    return map_leaves(cx, tangent, value, given, plain=True)


@defines(runtime.broadcast_shape)
def _broadcast_shape(cx: Context, one: Any, other: Any) -> Any:
    if all(isinstance(each.type, TupleOf) for each in (one, other)):
        longer = max(one.type, other.type, key=lambda each: len(each.items))
        return cx.emit(runtime.broadcast_shape, [one, other], TupleOf((INT,) * len(longer.items)))
    (cell := cx.new_cell()).store(ANY_KEY, INT)
    return cx.emit(runtime.broadcast_shape, [one, other], ContainerType(tuple, cell))


@defines(runtime.shadow_like)
def _shadow_like(cx: Context, value: Any) -> Any:
    def shadow(leaf: Any) -> Any:
        leaf = leaf if _is_number(cx, leaf) else Const(0.0)
        return cx.emit(runtime.shadow_like, [leaf], _derivative_like(leaf, True))

    return map_leaves(cx, shadow, value, plain=True)


def _view_of_shadow(y: Any, shadow: Any, result: Any, base: Any) -> None:
    """The adjoint of the copying case. A view needs none, since a shadow is written after its views are taken."""
    d[shadow] = 0.0
    d[result] = None
    d[base] = None


_VIEW_OF_SHADOW = Rule(_view_of_shadow, linear=True, view="sometimes", shape="result", trusted=True, numpy_like=True)


@defines(runtime.shadow_of_view)
def _shadow_of_view(cx: Context, shadow: Any, result: Any, base: Any) -> Any:
    if not all(map(calls.numeric, (shadow, result, base))):
        return cx.unreachable("the type of an array that may be a view is not known")
    return cx.emit(runtime.shadow_of_view, [shadow, result, base], _derivative_like(result, True), rule=_VIEW_OF_SHADOW)


@defines(runtime.copy_of)
def _copy_of(cx: Context, value: Any, copy_leaf: Any = None) -> Any:
    def copy(leaf: Any) -> Any:
        if not copy_leaf or not _is_number(cx, leaf) or calls.is_scalar(leaf):
            return leaf
        return cx.call(copy_leaf if calls.is_array(leaf) else Const(runtime.snapshot), [leaf])

    is_shadow = containers.is_container(value) and not copy_leaf
    return map_leaves(cx, copy, value, plain=is_shadow)


@defines(runtime.add_items)
def _add_items(cx: Context, shadow: Any, adjoint: Any) -> Any:
    def add(buffer: Any, part: Any) -> Any:
        if calls.numeric(buffer) and part.type != NONE:
            part = part if buffer.type.may_be_complex else cx.run(np.real, part)
            cx.run(add_in_place, buffer, Const(...), part)
        return Const(None)

    map_leaves(cx, add, shadow, adjoint, plain=True)
    return Const(None)


def _check(function: Any, cx: Context, value: Any, *details: Any) -> Any:
    """Keep an inner derivative's check, whether or not anything uses its value."""
    cx.emit(function, [containers.concrete(cx, each) for each in (value, *details)], None, keep=True)
    return value


for _function in (runtime.check_scalar, runtime.check_shape, runtime.check_discrete, runtime.stop_at_pole):
    defines(_function)(functools.partial(_check, _function))


@defines(runtime.call_checked)
def _call_checked(cx: Context, operation: Any, watched: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Lower the wrapped call, which adds its checks again."""
    return cx.call(operation, args, kwargs)


@defines(runtime.unshared, runtime.check_separate)
def _checked_already(cx: Context, result: Any, arguments: Any = None) -> Any:
    return result


@defines(runtime.rebuild)
def _rebuild(cx: Context, cls: Any, /, **fields: Any) -> Any:
    return containers.create(cx, cls.value, list(fields.values()), list(fields))


@defines(runtime.with_fields)
def _with_fields(cx: Context, items: Any, fields: Any) -> Any:
    return Aggregate(tuple, items.items, calls.literal(fields))


@defines(runtime.adjoint_dtype)
def _adjoint_dtype(cx: Context, value: Any) -> Any:
    is_known = calls.numeric(value) and value.type.dtype and value.type.inexact == value.type.dtypes
    return Const(np.dtype(value.type.dtype)) if is_known else None


@defines(runtime.stop_gradient, runtime.detached)
def _stop_gradient(cx: Context, x: Any) -> Any:
    def detach(leaf: Any) -> Any:
        is_constant = isinstance(leaf.type, SingletonType) or containers.is_container(leaf) or not _is_number(cx, leaf)
        if is_constant or (isinstance(leaf, Const) and not leaf.type.rank):
            return leaf
        return cx.emit(runtime.stop_gradient, [leaf], Var.of(leaf.type, shape=leaf.shape))

    return map_leaves(cx, detach, x)


@defines(probe_for)
def _probe_for(cx: Context, value: Any, seed: Any) -> Any:
    value = containers.concrete(cx, value)
    return cx.emit(probe_for, [value, seed], Var.of(value.type, shape=value.shape))


@defines(runtime.derivative_order)
def _derivative_order(cx: Context) -> Any:
    return Const(cx.order)


@defines(outer_order)
def _outer_order(cx: Context) -> Any:
    return Const(cx.order if cx.differentiates else cx.order - 1)


@defines(rarely)
def _rarely(cx: Context, condition: Any) -> Any:
    if isinstance(condition, Const) or not (cx.differentiates and cx.facts.shortcuts.may_raise):
        return condition
    cx.facts.shortcuts.skipped_cases = True
    cx.run(prelude.stop_if, condition)
    return Const(False)


@defines(is_differentiated, followed, assume_constant)
def _needs_tape(cx: Context, *args: Any) -> Any:
    raise cx.refuse("it calls a helper that only the taped form has")


@defines(runtime.bounded_tape)
def _bounded_tape(cx: Context) -> Any:
    return containers.create(cx, list, [])
