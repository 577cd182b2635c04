"""Decide what a call means."""

import functools
import inspect
import operator
import types
from collections.abc import Mapping, Sequence
from typing import Any

from ..ir.calls import EFFECTFUL, is_scalar
from ..ir.nodes import Attribute, Const, Form, Method
from ..ir.types import NONE, NOTHING, Opaque
from ..objects import callables
from ..runtime import unsupported
from ..semantics.calls import Callee, cached_function, classify, source_function
from ..semantics.operators import COMPARISONS
from ..templates.registry import rule_for, static_rule_for
from . import containers, control_flow, objects, operations, operators, stand_ins
from .callbacks import check_callback
from .context import Context, Diverged
from .intrinsics import INTRINSICS
from .libraries import call_library, construct_library_object
from .opaque import failing, opaque
from .signatures import is_plain_class, is_plain_named_tuple, is_record
from .transforms import Transform, Transformed
from .user_operations import pure_body
from .values import BuiltinMethod, Choice, Closure, Partial, Virtual, stand_in_class


def call(cx: Context, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if callee in cx.unchecked_callbacks:
        return check_callback(cx, callee, args, kwargs)
    if isinstance(callee, Closure):
        return cx.inlining.call(cx, callee, args, kwargs)
    if stand_in_class(callee):
        return call(cx, objects.attribute(cx, callee, "__call__"), args, kwargs)
    if isinstance(callee, Partial):
        return call(cx, callee.function, [*callee.args, *args], {**callee.kwargs, **kwargs})
    if isinstance(callee, Choice):
        return _call_one_of(cx, callee, 0, args, kwargs)
    if isinstance(callee, BuiltinMethod):
        return objects.call_method(cx, callee, args, kwargs)
    if isinstance(callee, Virtual):
        raise cx.refuse("which function is called depends on the path taken")
    if isinstance(callee, Const) and callee.value is not None:
        function = callables.hashable(callee.value)
        if (result := stand_ins.call(cx, function, args, kwargs)) is not None:
            return result
        return stand_ins.if_made(cx, function, _call_object(cx, callee, args, kwargs))
    if method := objects.special_method(cx, callee, "__call__"):
        return call(cx, method, args, kwargs)
    if callee.type in (NOTHING, NONE):
        return failing(cx, operator.call, [callee, *args], kwargs)
    return opaque(cx, Form.CALL, [callee, *args], kwargs, "which function is called is not known")


def _call_one_of(cx: Context, choice: Choice, number: int, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    def chosen() -> Any:
        cx.site = cx.unique(number)
        return call(cx, choice.functions[number], args, kwargs)

    if number + 1 == len(choice.functions):
        return chosen()
    is_chosen = operators.compare(cx, operator.eq, choice.number, Const(number))
    return control_flow.branch(cx, is_chosen, chosen, lambda: _call_one_of(cx, choice, number + 1, args, kwargs))


def _call_object(cx: Context, callee: Const, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    function, rule = callables.hashable(callee.value), static_rule_for(callee.value)
    if function is not callee.value and not rule:
        return opaque(cx, Form.CALL, [callee, *args], kwargs, f"a {type(callee.value).__name__} has no rule")
    if (intrinsic := INTRINSICS.get(function)) and (not rule or rule.packaged) and _fits(intrinsic, args, kwargs):
        if (result := intrinsic(cx, *args, **kwargs)) is not None:
            return result
    kind = classify(function)
    if kind is Callee.OPERATOR and args and not kwargs:
        return operators.operate(cx, function, args)
    if kind is Callee.QUERY and args and not kwargs:
        if function in COMPARISONS.values() or function is operator.contains:
            return operators.compare(cx, function, *args)
        if (result := operators.query(cx, function, args)) is not None:
            return result
    if kind is Callee.READS_FRAME:
        raise cx.refuse(f"{function.__name__} looks at the frame that calls it")
    if rule:
        return operations.apply(cx, _spelling(function), rule, args, kwargs, function)
    if kind is Callee.CLASS:
        return _call_class(cx, callee, args, kwargs)
    if isinstance(function, Transform):
        return function.lower_call(cx, args[0], args[1:], kwargs)
    if isinstance(function, Transformed):
        return call(cx, cx.captures.follow(None, id(function), lambda _: function, "derivative"), args, kwargs)
    if callables.is_ours(type(function)) or str(getattr(function, "__module__", "")).startswith("tangentish.api"):
        raise cx.refuse(f"{callables.display_name(function)} is called in a way that is not understood")
    is_at_home = kind is Callee.LIBRARY_FUNCTION and callables.package_of(function) == cx.home_package
    if kind in (Callee.FUNCTION, Callee.GENERATED_INIT) or is_at_home:
        return cx.inlining.call(cx, callee, args, kwargs)
    if kind is Callee.COMPILED_FROM_SOURCE and cx.site in cx.facts.followed:
        source = cx.captures.follow(None, (id(function), "source"), lambda _: source_function(function), "source")
        return call(cx, source, args, kwargs)
    if cx.site in cx.facts.followed and (source := _needless_cache(cx, function, args, kwargs)):
        return call(cx, source, args, kwargs)
    if kind is Callee.LIBRARY_FUNCTION:
        return call_library(cx, callee, args, kwargs)
    if (bound := callables.unbind(function)) and static_rule_for(bound[0]):
        return call(cx, Const(bound[0]), [Const(bound[1]), *args], kwargs)
    if static_rule_for(method := callables.class_attribute(type(function), "__call__")):
        return call(cx, Const(method), [callee, *args], kwargs)
    return _without_rule(cx, callee, args, kwargs)


def _needless_cache(cx: Context, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """The function under an `lru_cache`, if it is a pure one from numbers to a number, which can simply run again."""
    if not cached_function(function) or not all(map(is_scalar, (*args, *kwargs.values()))):
        return None
    source = cx.captures.follow(None, (id(function), "source"), lambda _: cached_function(function), "source")
    body = pure_body(cx, cached_function(function), args, kwargs)
    return source if body and is_scalar(body.result) else None


def _call_class(cx: Context, callee: Const, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    cls = callee.value
    if issubclass(cls, BaseException):
        return _exception(cx, cls, args, kwargs)
    if is_record(cls) or is_plain_named_tuple(cls):
        return objects.construct(cx, cls, args, kwargs)
    if is_plain_class(cls) and callables.is_library(cls) and not rule_for(cls):
        return construct_library_object(cx, callee, args, kwargs)
    if callables.is_users_own(cls):  # its constructor is the user's code
        return opaque(cx, Form.CALL, [callee, *args], kwargs, f"{cls.__name__} is not a plain class")
    return _without_rule(cx, callee, args, kwargs)


def _without_rule(cx: Context, callee: Const, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    containers.concrete(cx, callee)
    return opaque(cx, callee.value, args, kwargs, f"{callables.display_name(callee.value)} has no rule")


def _fits(intrinsic: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    try:
        _signature(intrinsic).bind(None, *args, **kwargs)
    except TypeError:
        return False
    return True


_signature = functools.cache(inspect.signature)


def _spelling(function: Any) -> Any:
    if isinstance(function, types.MethodDescriptorType):
        return Method(function.__name__)
    return Attribute(function.__name__) if isinstance(function, types.GetSetDescriptorType) else function


def _exception(cx: Context, cls: type, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if cls is NotImplementedError and not cx.frame.is_users:
        cx.emit(
            unsupported,
            [containers.concrete(cx, each) for each in args or [Const("")]],
            None,
            rule=EFFECTFUL,
            keep=True,
        )
        raise Diverged
    if isinstance(cx.captures.member(cls, "__init__"), types.FunctionType) and callables.is_users_own(cls):
        cx.opaque_code.append((cx.origin, [cls.__init__]))  # type: ignore[misc]
    positional, named = containers.concrete_arguments(cx, args, kwargs)
    return cx.emit(cls, positional, Opaque(cls), kwargs=named, rule=EFFECTFUL)
