"""Follow a library's object by a stand-in, whose fields are values like any others and whose methods are inlined.

A stand-in is a `Partial` of its class and its fields. So it never reaches the generated code, and any use of it that
its class does not provide for leaves the function to the tape. None is made until a derivative has met such an object.
"""

import types
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import NotStatic
from ..ir.nodes import Aggregate, Const, Op, Var
from ..ir.types import Opaque
from ..objects import callables
from ..templates.stand_ins import CLASSES, MAKERS, METHODS, REPLACEMENTS, adopter_of
from . import inlining
from .context import Context
from .values import Partial, stand_in_class


def could_help(op: Op) -> bool:
    """Whether stand-ins might follow a derivative through an operation that stops it."""
    if not CLASSES or op.move or (op.rule and not op.obstacle):
        return False
    unknown = (each.type for each in op.operands if isinstance(each.type, Opaque) and each.type.foreign)
    return callables.hashable(op.function) in REPLACEMENTS or any(not of.cls or adopter_of(of.cls) for of in unknown)


def call(cx: Context, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """The result of a stand-in's constructor or method, or of an operation that is replaced here; else None."""
    if isinstance(function, type) and function in CLASSES:
        return Partial(Const(function), (), dict(kwargs))
    is_needed = function in REPLACEMENTS and (cx.site in cx.facts.stood_in or _holds([*args, *kwargs.values()]))
    if not is_needed and function not in METHODS:
        return None
    args, kwargs = [adopted(cx, each) for each in args], {name: adopted(cx, each) for name, each in kwargs.items()}
    location, name = cx.origin.location, callables.display_name(function) if is_needed else function.__name__
    try:
        if is_needed:
            return inlining.inline(cx, Const(REPLACEMENTS[function]), [Const(function), *args], kwargs)
        return inlining.inline(cx, Const(function), args, kwargs)
    except NotStatic as problem:
        raise NotStatic(f"{name} is followed only on the tape, with these arguments", location) from problem


def _holds(values: Sequence[Any]) -> bool:
    return any(_holds(each.items) if isinstance(each, Aggregate) else stand_in_class(each) for each in values)


def adopted(cx: Context, value: Any, cls: Any = None) -> Any:
    """The value, with a stand-in for each constant object in it that can have one."""
    if isinstance(value, Aggregate):
        return value.map(lambda item: adopted(cx, item)) if issubclass(value.cls, list | tuple) else value
    if isinstance(value, Var) and isinstance(value.type, Opaque) and (cls := cls or adopter_of(value.type.cls)):
        site = cx.site
        value, cx.site = inlining.inline(cx, Const(cls.adopt), [value], {}), site
    return value


def if_made(cx: Context, function: Any, result: Any) -> Any:
    """The result of opaque code, as a stand-in if it is known to be such an object and any is in use."""
    return adopted(cx, result, MAKERS[function]) if cx.facts.stood_in and function in MAKERS else result


def member(cx: Context, owner: Partial, name: str) -> Any:
    """A field, the value of a property or a bound method; None if there is none."""
    found = vars(stand_in_class(owner)).get(name)
    if isinstance(found, property):
        return cx.call(Const(found.fget), [owner])
    return Partial(Const(found), (owner,), {}) if type(found) is types.FunctionType else owner.kwargs.get(name)
