"""Calls of operations that have a rule, and of those that have none."""

import operator
import types
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import runtime
from ..errors import NotStatic, Unsupported
from ..ir import calls, dtypes
from ..ir.nodes import Block, Const, Display, Form, Value, Var
from ..ir.types import NONE, NOTHING, Holder, Numeric, Opaque, TupleOf, Type, is_reference, lose_track, may_carry
from ..syntax import callables
from ..syntax.operators import OUT_OF_PLACE
from ..templates import options
from ..templates.registry import rule_for
from ..templates.rule import Rule
from . import containers, inlining
from .context import Context, Diverged, Precaution
from .values import Iterator, Virtual

Arguments = Mapping[str, Any]


def opaque(
    cx: Context, function: Any, args: Sequence[Any], kwargs: Arguments, obstacle: str, writes: bool = True
) -> Value:
    """Code that is not understood. It may keep its arguments, and change them unless `writes` is false."""
    positional = [containers.stored(cx, each) for each in args]
    named = {name: containers.stored(cx, each) for name, each in kwargs.items()}
    given: dict[Any, Value] = {**dict(enumerate(positional)), **named}
    if any(each.type is NOTHING for each in given.values()):
        return cx.emit(function, positional, NOTHING, kwargs=named, keep=True)
    written = tuple(key for key, each in given.items() if writes and is_reference(each.type))
    for key in written:
        lose_track(given[key].type)
    result = Opaque(foreign=any(isinstance(each.type, Opaque) and each.type.foreign for each in given.values()))
    fields = {"written": written, "runs_wild": writes and _may_run_users_code(function, given.values())}
    return cx.emit(function, positional, result, kwargs=named, rule=None, keep=True, obstacle=obstacle, **fields)


def _may_run_users_code(function: Any, operands: Iterable[Value]) -> bool:
    """Or else store through a value of unknown type, which comes to the same."""
    if function in (Form.CALL, setattr, operator.setitem, *OUT_OF_PLACE):
        return True
    reached = (
        callables.underlying_function(each)
        for each in (function, *(each.value for each in operands if isinstance(each, Const)))
    )
    holds_objects = any(isinstance(each.type, Holder) and each.type.cls not in (list, dict, tuple) for each in operands)
    return holds_objects or any(each and not callables.is_library(each) for each in reached)


def fold(function: Any, args: Sequence[Any], kwargs: Arguments) -> Value | None:
    """The result of a pure function on constants, if it is one that source code can spell."""
    try:
        result = function(*map(calls.literal, args), **{name: calls.literal(each) for name, each in kwargs.items()})
    except Exception:  # not constant, or it is for the program to raise
        return None
    return calls.constant(result) if _is_spellable(result) else None


def _is_spellable(value: object) -> bool:
    if type(value) is tuple:
        return all(map(_is_spellable, value))
    if isinstance(value, slice):
        return _is_spellable((value.start, value.stop, value.step))
    return type(value) in (bool, int, float, complex, str, type(None), type(...)) or isinstance(
        value, np.dtype | type | types.UnionType
    )


def _is_foldable(function: Any, rule: Rule) -> bool:
    package = callables.package_of(function)
    is_python = package in ("_operator", "builtins", "math") and function not in (id, hash)
    return not rule.effects and (
        is_python or (rule.constant and package in ("tangentish", "tangentish_rules")) or function is np.result_type
    )


def apply(cx: Context, function: Any, rule: Rule, args: Sequence[Any], kwargs: Arguments, key: Any = None) -> Any:
    """`key` is the operation that has the rule, where `function` is a `Method` or an `Attribute` that finds it."""
    if _is_foldable(function, rule) and (folded := fold(function, args, kwargs)):
        return folded
    if any(each.type is NOTHING for each in (*args, *kwargs.values())):
        return opaque(cx, function, args, kwargs, "")
    name = callables.display_name(key or function)
    positional, named, engine = options.split_options(function, rule, args, kwargs)
    out, where = engine.pop("out", Const(None)), engine.pop("where", Const(True))
    out = out.items[0] if isinstance(out, Display) and len(out.items) == 1 else out
    is_float_out = isinstance(out.type, Numeric) and may_carry(out.type)
    if is_float_out and rule.effects:
        raise cx.refuse("a random draw has out=")
    if isinstance(function, np.ufunc) and function.nout > 1 and out.type != NONE:
        raise cx.refuse("a ufunc with two results has out=")
    if cx.differentiates and (is_float_out or (rule.has_formula and not calls.is_constant(where, True))):
        callee = Const(key or function)
        if calls.is_constant(where, True):
            return cx.run(options.call_into, out, callee, *positional, **named, **engine)
        return cx.run(options.call_where, out, where, callee, *positional, **named, **engine)
    if out.type != NONE:
        return _write_out(cx, function, rule, args, kwargs, out)
    if not cx.differentiates and function in _RAISE_IN_PYTHON:
        function, args = _quietly(cx, function, *args)
    if rule.constant:
        return _plain(cx, function, rule, args, kwargs)
    try:
        bound = rule.bind(positional, named)
        for option, value in bound.items():
            rule.check_option(option, _known(value))
    except Unsupported as problem:
        return _plain(cx, function, rule, args, kwargs, f"{name}: {problem.cause}")
    if rule.may_return_tuple:
        return opaque(cx, function, args, kwargs, f"the rule of {name} does not declare results=")
    if rule.composite:
        return _compose(cx, function, rule, args, kwargs, (positional, named, engine), name)
    required = [
        each.type
        for name in rule.operands
        if rule.default(name) is not None and isinstance(each := bound.get(name), Var | Const)
    ]
    if (
        {NONE, Opaque(str)} & set(required)
        and rule.is_built_in
        and not any(may_carry(each) and not isinstance(each, Numeric) for each in required)
    ):
        # The program raises if it gets here, as when a variable is still None.
        return cx.emit(function, [containers.concrete(cx, each) for each in args], NOTHING, kwargs=kwargs, keep=True)
    if not cx.differentiates or cx.site in cx.facts.inactive:
        return _plain(cx, function, rule, args, kwargs)
    return _checked(cx, function, rule, args, kwargs, bound)


_RAISE_IN_PYTHON = {operator.truediv: np.divide, operator.pow: np.power, operator.floordiv: np.floor_divide}


def _quietly(cx: Context, function: Any, left: Any, right: Any) -> tuple[Any, list[Any]]:
    """Python's own floats raise where NumPy's give infinity, and the reverse sweep must not raise."""
    in_python = all(calls.numeric(each) and each.type.may_be_python for each in (left, right))
    is_safe = isinstance(right, Const) and (right.value in range(9) if function is operator.pow else right.value != 0)
    on_integers = function is not operator.truediv and in_python and not (left.type.inexact or right.type.inexact)
    if not in_python or is_safe or on_integers:
        return function, [left, right]
    if calls.is_scalar(left) and not left.type.may_be_complex:
        return function, [cx.apply(np.float64, [left]), right]
    return _RAISE_IN_PYTHON[function], [left, right]


def _known(value: Any) -> Any:
    try:
        return calls.literal(value)
    except LookupError:
        return value


def _plain(cx: Context, function: Any, rule: Rule, args: Sequence[Any], kwargs: Arguments, obstacle: str = "") -> Any:
    positional = [containers.concrete(cx, each) for each in args]
    named = {name: containers.concrete(cx, each) for name, each in kwargs.items()}
    keep = rule.effects or _may_raise(cx, function, rule)
    result = cx.apply(
        function, positional, named, rule, obstacle=obstacle, keep=keep, written=_overwritten(args, kwargs)
    )
    if (
        not rule.is_built_in
        and rule.has_formula
        and not rule.view
        and isinstance(result, Var)
        and is_reference(result.type)
    ):
        return cx.emit(
            runtime.unshared, [result], Var.of(result.type, shape=result.shape), rule=rule_for(runtime.unshared)
        )  # it may be an argument, or the function's own buffer
    return result


def _overwritten(args: Sequence[Any], kwargs: Arguments) -> tuple[int, ...]:
    """SciPy's `overwrite_a=True` and the like let it use its arguments as scratch space."""
    allowed = any(name.startswith("overwrite") and not calls.is_constant(each, False) for name, each in kwargs.items())
    return tuple(k for k, each in enumerate(args) if allowed and isinstance(each, Var) and is_reference(each.type))


def _may_raise(cx: Context, function: Any, rule: Rule) -> bool:
    """Dead arithmetic is dropped. A failed factorisation or conversion is an exception that the user should get."""
    arithmetic = rule.elementwise or rule.reduction or rule.linear or rule.multilinear or rule.constant
    return (
        cx.differentiates
        and cx.frame.is_users
        and (not arithmetic or not rule.is_built_in or callables.package_of(function) == "math")
    )


def _write_out(cx: Context, function: Any, rule: Rule, args: Sequence[Any], kwargs: Arguments, out: Any) -> Value:
    """`out=` into an array that no derivative reaches."""
    if not isinstance(out.type, Numeric):
        return opaque(cx, function, args, kwargs, "the type of out= is not known")
    place = "out" if "out" in kwargs else max(position for position, each in enumerate(args) if each is out)
    cx.emit(function, [containers.concrete(cx, each) for each in args], None, kwargs=kwargs, written=(place,))
    return out  # type: ignore[no-any-return]


def _compose(
    cx: Context,
    function: Any,
    rule: Rule,
    args: Sequence[Any],
    kwargs: Arguments,
    parts: tuple[Any, Any, Any],
    name: str,
) -> Any:
    assert rule.template
    operands, site = (*args, *kwargs.values()), cx.site
    is_virtual = any(isinstance(each, Virtual) for each in operands) or inlining.is_generator(rule.template)
    known = cx.facts.inactive.get(site)
    if not is_virtual and known and known[0] == [each.type for each in operands]:
        return _as_written(cx, function, rule, args, kwargs, known[1])
    if not is_virtual and not cx.differentiates and rule.dtype and (rule.shape or rule.rank is not None):
        return _plain(cx, function, rule, args, kwargs)
    is_constant = not is_virtual and (not cx.differentiates or not any(map(_may_carry, operands)))
    if is_constant and rule.effects:
        return _plain(cx, function, rule, args, kwargs)
    positional, named, engine = parts
    outer = cx.block
    try:
        with cx.inside(Block()) as expansion, cx.tentatively() as assigned:
            try:
                result = inlining.inline(cx, Const(rule.template), positional, named)
            except Diverged:
                if is_virtual or getattr(expansion.statements[-1], "function", None) is not runtime.unsupported:
                    outer.statements += expansion.statements
                    raise
                raise cx.refuse("this case has no derivative") from None
    except NotStatic as problem:
        if is_virtual:
            raise
        return _plain(cx, function, rule, args, kwargs, f"{name}: {problem.reason}")
    if is_constant and not rule.writes and calls.numeric(result) and expansion.statements:
        return _as_written(cx, function, rule, args, kwargs, result.type)
    cx.block.statements += expansion.statements
    cx.variables.update(assigned)
    if engine.get("dtype", Const(None)).type != NONE:
        result = cx.run(np.asarray, result, engine["dtype"])
    if not is_virtual and not rule.writes and calls.numeric(result) and expansion.statements:
        cx.precautions.append(Precaution(site, operands, result))
    return result


def _may_carry(value: Any) -> bool:
    return any(map(_may_carry, value.items)) if isinstance(value, Display) else may_carry(value.type)


def _as_written(cx: Context, function: Any, rule: Rule, args: Sequence[Any], kwargs: Arguments, result: Type) -> Value:
    """A composition that no derivative flows through. Expanding it has served only to find its type."""
    named = {name: containers.concrete(cx, each) for name, each in kwargs.items()}
    if isinstance(result, Numeric) and not result.rank and callables.package_of(function) != "builtins":
        # A composition need not agree with the original on how a scalar is boxed.
        result = Numeric(dtypes.in_numpy(result.dtypes) | dtypes.in_python(result.dtypes), result.rank)
    keep = rule.effects or _may_raise(cx, function, rule) and callables.package_of(function) != "builtins"
    return cx.emit(
        function,
        [containers.concrete(cx, each) for each in args],
        result,
        kwargs=named,
        rule=rule,
        keep=keep,
        written=_overwritten(args, kwargs),
    )


def _checked(cx: Context, function: Any, rule: Rule, args: Sequence[Any], kwargs: Arguments, bound: Arguments) -> Any:
    """The call with each operand made a number or an array, which is what its template expects."""
    replaced: dict[int, Any] = {}
    for name in rule.operands:
        given = bound.get(name, ())
        for value in given if isinstance(given, tuple) else (given,):
            if isinstance(value.type, Opaque) and value.type.foreign:
                return _plain(cx, function, rule, args, kwargs, "an operand is an object with arithmetic of its own")
            replaced[id(value)] = _as_operand(cx, value, name in rule.sequences)
    args = [replaced.get(id(each), each) for each in args]
    return _plain(cx, function, rule, args, {name: replaced.get(id(each), each) for name, each in kwargs.items()})


def _as_operand(cx: Context, value: Any, stays_sequence: bool) -> Any:
    if isinstance(value, Iterator):
        value = cx.run(list, value)
    if isinstance(value.type, Numeric) or value.type == NONE:
        return value
    if isinstance(value.type, Holder | TupleOf):
        if stays_sequence and isinstance(value, Display):
            return value.map(lambda item: _as_operand(cx, item, True))
        return value if stays_sequence else cx.run(np.asarray, value)
    cx.precautions.append(Precaution(cx.site, (), None))
    file, line = cx.origin.location
    args = [containers.concrete(cx, value), Const(file), Const(line)]
    return cx.emit(runtime.check_numeric, args, Numeric(), rule=Rule(constant=True, view="sometimes"))
