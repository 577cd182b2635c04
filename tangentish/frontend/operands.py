"""Convert the operands of a rule to the numbers and arrays that its template expects."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .. import runtime
from ..ir import calls
from ..ir.nodes import Aggregate, Const, Var
from ..ir.types import ANY_KEY, NONE, UNKNOWN, ContainerType, Numeric, Opaque, SingletonType, TupleOf, Type, is_foreign
from . import containers
from .context import Context, Speculation
from .opaque import opaque
from .rule_calls import RuleCall, emit_plainly
from .values import Iterator


def with_numeric_operands(cx: Context, call: RuleCall, bound: Mapping[str, Any]) -> Any:
    """Emit the call with each operand converted to a number or an array, as a template expects."""
    converted: dict[Any, Any] = {}
    for name in call.rule.operands:
        given = bound.get(name, ())
        for value in given if isinstance(given, tuple) else (given,):
            if is_foreign(value.type) or _holds_objects(value):
                return emit_plainly(cx, call, "an operand is an object with arithmetic of its own")
            if cx.caller and _is_unknown(value):  # the tape can follow an object here, where a check could only refuse
                return opaque(cx, call.function, call.args, call.kwargs, "an operand's type is not known")
            converted[value] = _as_operand(cx, value, name in call.rule.sequences)
    args = [converted.get(each, each) for each in call.args]
    kwargs = {name: converted.get(each, each) for name, each in call.kwargs.items()}
    result = emit_plainly(cx, replace(call, args=args, kwargs=kwargs))
    if (
        call.rule.sequences
        and isinstance(result, Var)
        and calls.numeric(result)
        and any(map(_may_hold_others, args[:1]))
    ):
        cx.speculations.append(Speculation(cx.site, (), None))
        cx.emit(runtime.check_numeric, [result, *map(Const, cx.origin.location)], None, keep=True)
    return result


def _is_unknown(value: Any) -> bool:
    if isinstance(value, Aggregate):
        return any(map(_is_unknown, value.items))
    is_known = isinstance(value.type, Numeric | ContainerType | TupleOf) or value.type in (NONE, Opaque(range))
    return not is_known and not isinstance(value, Iterator)


def _item_types(of: Type, depth: int = 8) -> list[Type]:
    """The types of the leaves of nested lists and tuples."""
    if depth and isinstance(of, TupleOf):
        return [each for item in of.items for each in _item_types(item, depth - 1)]
    if depth and isinstance(of, ContainerType) and issubclass(of.cls, list | tuple):
        return _item_types(of.cell.load(ANY_KEY), depth - 1)
    return [of]


def _items_of(value: Any) -> list[Type]:
    if isinstance(value, Aggregate) and issubclass(value.cls, list | tuple):
        return [each for item in value.items for each in _items_of(item)]
    return _item_types(value.type)


def _holds_objects(value: Any) -> bool:
    """Whether NumPy would make an array of objects or of text from it, or unpack an object."""
    items = _items_of(value)
    is_sequence = containers.is_container(value, list, tuple)
    is_odd = is_sequence and any(
        isinstance(each, SingletonType) or is_foreign(each) or each == Opaque(str) for each in items
    )
    return is_odd or any(isinstance(each, ContainerType) and each.cls is not dict for each in items)


def _may_hold_others(value: Any) -> bool:
    is_sequence = containers.is_container(value, list, tuple)
    return is_sequence and any(each.optional or each == UNKNOWN for each in _items_of(value))


def _as_operand(cx: Context, value: Any, stays_sequence: bool) -> Any:
    if isinstance(value, Iterator):
        value = cx.run(list, value)
    if isinstance(value.type, Numeric) or value.type == NONE:
        return value
    if value.type == Opaque(range):
        return cx.apply(np.asarray, [value])
    if isinstance(value.type, ContainerType | TupleOf):
        if stays_sequence and isinstance(value, Aggregate):
            return value.map(lambda item: _as_operand(cx, item, True))
        return value if stays_sequence else cx.run(np.asarray, value)
    cx.speculations.append(Speculation(cx.site, (), None))
    args = [containers.concrete(cx, value), *map(Const, cx.origin.location)]
    return cx.emit(runtime.check_numeric, args, Numeric(), rule=calls.MAY_ALIAS)
