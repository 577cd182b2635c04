"""Lower a call of an operation that has a rule: fold it, apply its options, and choose how it is emitted."""

import contextlib
import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .. import runtime
from ..errors import Unsupported
from ..ir import calls
from ..ir.nodes import Aggregate, Const, Value, Var, tuple_of
from ..ir.types import (
    NONE,
    NOTHING,
    ContainerType,
    Numeric,
    Opaque,
    is_reference,
    may_carry,
)
from ..objects import callables
from ..runtime.overwriting import Key
from ..semantics import options
from ..semantics.operators import INSPECTIONS, ROUNDINGS
from ..syntax.footprints import footprint
from ..templates.rule import Rule
from . import containers
from .callbacks import with_callbacks
from .compositions import compose
from .context import Context, Speculation
from .folding import fold, is_foldable
from .opaque import failing, opaque, runs_users_code
from .opaque_code import code_in
from .operands import with_numeric_operands
from .rule_calls import RuleCall, emit_plainly
from .user_operations import pure_body

_RAISE_IN_PYTHON = {operator.truediv: np.divide, operator.pow: np.power, operator.floordiv: np.floor_divide}


def apply(
    cx: Context, function: Any, rule: Rule, args: Sequence[Any], kwargs: Mapping[str, Any], operation: Any = None
) -> Any:
    call = RuleCall(function, operation or function, rule, args, kwargs)
    if is_foldable(function, rule) and (folded := fold(function, args, kwargs)):
        return folded
    if any(each.type is NOTHING for each in call.operands):
        return failing(cx, function, args, kwargs)
    if _meets_users_objects(call):
        return opaque(cx, function, args, kwargs, f"{call.name} is given an object with methods of its own")
    if result := _with_out_or_where(cx, call):
        return result
    if places := options.overwrites(rule, args, kwargs, lambda each: calls.is_constant(each, False)):
        return _overwriting(cx, call, places)
    if not cx.differentiates and function in _RAISE_IN_PYTHON:
        call = _quietly(cx, call)
    if rule.constant and rule.effects and callables.is_ours(call.operation):
        kwargs = {name: with_callbacks(cx, each) for name, each in kwargs.items()}
        call = replace(call, args=[with_callbacks(cx, each) for each in args], kwargs=kwargs)
    if not rule.trusted and (result := _if_pure(cx, call)):
        return result
    if rule.is_checked:
        cx.opaque_code.append((cx.origin, [call.operation, *code_in(call.operands)]))
    if rule.constant:
        return _constant(cx, call)
    try:
        bound = _bind(call)
    except Unsupported as problem:
        return emit_plainly(cx, call, f"{call.name}: {problem.cause}")
    if rule.composite:
        return compose(cx, call)
    if rule.may_return_tuple:
        return opaque(cx, function, args, kwargs, f"the rule of {call.name} does not declare results=")
    if not rule.trusted and _may_keep_state(call, bound):
        return opaque(cx, function, args, kwargs, f"{call.name} may keep something for later")
    if _has_no_number(rule, bound):
        return failing(cx, function, args, kwargs)
    if not cx.differentiates or cx.site in cx.facts.inactive:
        return emit_plainly(cx, call)
    return with_numeric_operands(cx, call, bound)


def _if_pure(cx: Context, call: RuleCall) -> Value | None:
    """The result of an operation with a user's rule, if its source shows it to be pure."""
    rule = call.rule
    if not rule.has_formula or rule.effects or rule.writes or rule.view or rule.results or rule.may_return_tuple:
        return None
    try:
        _bind(call)
    except Unsupported:
        return None
    if not (body := pure_body(cx, call.function, call.args, call.kwargs)):
        return None
    result = cx.apply(call.function, call.args, call.kwargs, rule.as_pure, keep=body.may_raise and cx.frame.is_users)
    if isinstance(result, Var) and not (rule.elementwise and result.type.rank == body.result.type.rank):
        result.shape = body.result.shape if body.result.type.rank == 0 else Var.of(body.result.type).shape
    if isinstance(result, Var):
        result.type = body.result.type
    return result


def _bind(call: RuleCall) -> dict[str, Any]:
    bound = call.rule.bind(*call.split()[:2])
    for option, value in bound.items():
        with contextlib.suppress(LookupError):
            value = calls.literal(value)
        call.rule.check_option(option, value)
    return bound


def _meets_users_objects(call: RuleCall) -> bool:
    """Whether a rule for numbers and arrays is given an object with methods of its own."""
    rule = call.rule
    if not rule.numpy_like or rule.composite or call.function in INSPECTIONS or callables.is_ours(call.operation):
        return False
    return runs_users_code(call.operands, makes_text=rule.constant and (rule.effects or rule.dtype is str))


def _constant(cx: Context, call: RuleCall) -> Any:
    """Emit an operation without a slope. If an operand's type is unknown, check that the result has none."""
    result = emit_plainly(cx, call)
    unknown = [each for each in call.operands if isinstance(each.type, Opaque) and not each.type.is_inert]
    is_arithmetic = call.rule.numpy_like and (call.rule.elementwise or call.function in ROUNDINGS)
    if unknown and is_arithmetic and len(call.operands) > 1 and cx.differentiates and cx.site not in cx.facts.inactive:
        cx.speculations.append(Speculation(cx.site, (), None))
        args = [result, tuple_of(unknown), *map(Const, cx.origin.location)]
        cx.emit(runtime.check_discrete, args, None, keep=True)
    return result


def _may_keep_state(call: RuleCall, bound: Mapping[str, Any]) -> bool:
    """Whether the operation may store something for its template, as a layer keeps its activations."""
    rule = call.rule
    types = {name: getattr(value, "type", None) for name, value in bound.items() if name not in rule.operands}
    objects = {
        name: of.cls for name, of in types.items() if isinstance(of, ContainerType | Opaque) and is_reference(of)
    }
    assigns = footprint([call.operation], filter(None, objects.values())).assigns
    if rule.effects and not objects.keys().isdisjoint(rule.read_options):
        return True
    return bool(assigns and objects) or any(name in assigns for name, _ in footprint([rule.template]).state())


def _has_no_number(rule: Rule, bound: Mapping[str, Any]) -> bool:
    """Whether None or a string stands where a number must, with no object beside it that could make sense of that."""
    required = [bound.get(name) for name in rule.operands if rule.default(name) is not None]
    others = {each.type for each in required if isinstance(each, Var | Const) and not calls.numeric(each)}
    return rule.numpy_like and bool(others) and others <= {NONE, Opaque(str)}


def _with_out_or_where(cx: Context, call: RuleCall) -> Any:
    """The result, if the call has one of these options; else None."""
    positional, named, engine = call.split()
    out, where = engine.pop("out", Const(None)), engine.pop("where", Const(True))
    out = out.items[0] if isinstance(out, Aggregate) and len(out.items) == 1 else out
    into_floats = isinstance(out.type, Numeric) and may_carry(out.type)
    is_masked = not calls.is_constant(where, True)
    if out.type != NONE and (getattr(call.function, "nout", 1) > 1 or (into_floats and call.rule.effects)):
        raise cx.refuse(f"{call.name} is given out=")
    is_cast = out.type == NONE and options.may_drop_imaginary(
        call.rule, engine, getattr(engine.get("casting"), "value", 0)
    )
    rewritten = options.rewriting(
        has_out=cx.differentiates and into_floats,
        is_masked=cx.differentiates and is_masked and (into_floats or call.rule.has_formula),
        drops_imaginary=is_cast and any(each.type.may_be_complex for each in positional),
    )
    if rewritten:
        return cx.run(rewritten, out, where, Const(call.operation), *positional, **named, **engine)
    if out.type == NONE:
        return None
    if not isinstance(out.type, Numeric):
        return opaque(cx, call.function, call.args, call.kwargs, "the type of out= is not known")
    place = "out" if "out" in call.kwargs else max(k for k, each in enumerate(call.args) if each is out)
    args, kwargs = containers.concrete_arguments(cx, call.args, call.kwargs)
    cx.emit(call.function, args, None, kwargs=kwargs, written=(place,))
    return out


def _overwriting(cx: Context, call: RuleCall, places: tuple[tuple[Key, Key], ...]) -> Any:
    """Lower a call with `overwrite_*` options. They are dropped unless an operand may be read afterwards."""
    site, given = cx.site, dict[Key, Any]([*enumerate(call.args), *call.kwargs.items()])
    if site in cx.facts.shared:
        return cx.run(
            options.call_overwriting, Const(call.operation), calls.constant(places), *call.args, **call.kwargs
        )
    operands = [given[key] for _, key in places]
    given |= {option: Const(False) for option, _ in places}
    args, kwargs = [given[k] for k in range(len(call.args))], {name: given[name] for name in call.kwargs}
    result = apply(cx, call.function, call.rule, args, kwargs, call.operation)
    cx.site = site
    for each in operands:
        if isinstance(each, Var) and is_reference(each.type):
            cx.emit(options.discard, [each], None, keep=True)
    return result


def _quietly(cx: Context, call: RuleCall) -> RuleCall:
    """The call on NumPy's floats, which give infinity where Python's raise. The reverse sweep must not raise."""
    left, right = call.args
    if not all(calls.numeric(each) and each.type.may_be_python for each in call.args):
        return call
    if call.function is not operator.truediv and not (left.type.inexact or right.type.inexact):
        return call  # arithmetic on indices
    if isinstance(right, Const) and (right.value in range(9) if call.function is operator.pow else right.value != 0):
        return call
    if calls.is_scalar(left) and not left.type.may_be_complex:
        return replace(call, args=[cx.apply(np.float64, [left]), right])
    return replace(call, function=_RAISE_IN_PYTHON[call.function])
