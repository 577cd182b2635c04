"""Calls of opaque code, which the compiler does not look into. They may stay if no derivative reaches them."""

import operator
import sys
import types
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..ir.nodes import Attribute, Const, Form, Method, Value, Var
from ..ir.types import NOTHING, ContainerType, Opaque, Type, is_foreign, is_reference, widen_contents
from ..objects import callables
from ..objects.registry import is_python_class
from ..runtime.checks import is_number_class
from ..semantics.operators import OUT_OF_PLACE
from . import containers
from .context import Context
from .opaque_code import code_in, may_store_when_observed
from .values import Virtual


def opaque(
    cx: Context, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], obstacle: str, writes: bool = True
) -> Value:
    """Emit a call of opaque code. It may keep its arguments, and change them unless `writes` is false."""
    positional = [containers.stored(cx, each) for each in args]
    named = {name: containers.stored(cx, each) for name, each in kwargs.items()}
    given: dict[Any, Value] = {**dict(enumerate(positional)), **named}
    if any(each.type is NOTHING for each in given.values()):
        return failing(cx, function, args, kwargs)
    written = tuple(key for key, each in given.items() if writes and is_reference(each.type))
    for key in written:
        widen_contents(given[key].type)
    is_given_foreign = any(is_foreign(each.type) for each in given.values())
    result = Opaque(
        foreign=is_given_foreign or _may_make_foreign(args[0] if function is Form.CALL else Const(function))
    )
    code, is_unknown = code_in([*given.values(), *_as_value(function)]), _has_unknown_code(given.values())
    cx.opaque_code += [(cx.origin, code)] * bool(code) + [(cx.origin, [])] * is_unknown
    constants = (each.value for each in (*given.values(), *_as_value(function)) if isinstance(each, Const))
    cx.opaque_packages.update(map(callables.package_of, constants))
    stores_anywhere = function in (Form.CALL, setattr, operator.setitem, *OUT_OF_PLACE) or _has_records(given.values())
    effects = {"written": written, "has_unknown_effects": bool(code) or (writes and stores_anywhere)}
    return cx.emit(function, positional, result, kwargs=named, rule=None, keep=True, obstacle=obstacle, **effects)


def _may_make_foreign(callee: Any) -> bool:
    """Whether its result may well have an arithmetic of its own, as a table, a sparse matrix or a quantity has."""
    function = getattr(callee, "value", None)
    if str(getattr(function, "__module__", "")).startswith("scipy.sparse"):
        return True
    if isinstance(function, type):
        is_own = is_python_class(function) and not is_number_class(function)
        return is_own and any(hasattr(function, name) for name in ("__rmul__", "__radd__"))
    if not isinstance(function, types.FunctionType) or not callables.is_library(function):
        return False
    return callables.package_of(function) not in {"numpy", "scipy", "tqdm", *sys.stdlib_module_names}


def observe(
    cx: Context,
    function: Any,
    args: Sequence[Any],
    result: Type | Var,
    kwargs: Mapping[str, Any] | None = None,
    **fields: Any,
) -> Value:
    """An operation of Python's that only looks at its arguments, unless their classes give it a meaning."""
    positional, named = containers.concrete_arguments(cx, args, kwargs or {})
    of = result.type if isinstance(result, Var) else result
    given = [*positional, *named.values()]
    is_container = function in (len, bool) and getattr(given[0].type, "cls", None) in (list, tuple, dict)
    if is_container or not runs_users_code(given, makes_text=of == Opaque(str)):
        return cx.emit(function, positional, result, kwargs=named, **fields)
    found = opaque(cx, function, positional, named, "a special method runs that is not followed", writes=False)
    if isinstance(found, Var) and found.type is not NOTHING:
        found.type, found.shape = of, Var.of(of).shape
    return found


def runs_users_code(operands: Sequence[Any], makes_text: bool) -> bool:
    """Whether an operation on these may run the user's methods. Printing counts only if they store something."""
    code = code_in(each for each in operands if not isinstance(each, Virtual))
    return may_store_when_observed(code) if makes_text else bool(code)


def failing(cx: Context, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any] | None = None) -> Value:
    """An operation that raises if the program gets to it, as when a variable is still None."""
    positional, named = containers.concrete_arguments(cx, args, kwargs or {})
    return cx.emit(function, positional, NOTHING, kwargs=named, keep=True)


def _as_value(function: Any) -> list[Const]:
    return [] if isinstance(function, Form | Method | Attribute) else [Const(function)]


def _has_unknown_code(operands: Iterable[Value]) -> bool:
    """Whether one is an object of a library's class or an unknown one, and so may hold the user's functions."""
    return any(isinstance(each.type, Opaque) and not each.type.is_inert for each in operands)


def _has_records(operands: Iterable[Value]) -> bool:
    return any(isinstance(each.type, ContainerType) and each.type.cls not in (list, dict, tuple) for each in operands)
