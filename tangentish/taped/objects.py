"""Python's object protocols, followed by hand so that the methods behind them run on the tape."""

from __future__ import annotations

import collections
import dataclasses
import functools
import operator
import types
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import Unsupported
from ..runtime.arrays import ARRAY
from ..runtime.checks import NUMBERS, is_numeric
from ..syntax import classes, operators
from ..syntax.callables import MISSING, class_attribute
from ..templates.registry import rule_for
from . import operations
from .containers import CONTAINERS

if TYPE_CHECKING:
    from .interpreter import Interpreter

_NUMERIC = (np.ndarray, *NUMBERS, ARRAY)
_ARRAY_LIKE = (*_NUMERIC, list, tuple, range)
_SUBSCRIPTS = (operator.getitem, operator.setitem, len)
_HOLDERS = (*CONTAINERS, Iterator, types.MappingProxyType, type, types.NoneType)


def _method(owner: object, name: str) -> Any:
    """A special method that is Python or has a rule; else None."""
    method = class_attribute(type(owner), name)
    return method if isinstance(method, types.FunctionType) or rule_for(method) else None


def is_arithmetic(function: operators.Function, args: tuple[Any, ...]) -> bool:
    """Whether an operator has its NumPy meaning on these operands."""
    if len(operators.SPECIAL_METHODS[function]) == 1 and function not in operators.OUT_OF_PLACE:
        return isinstance(args[0], _NUMERIC)
    if isinstance(args[0], list) and function in operators.OUT_OF_PLACE:
        return False
    if all(isinstance(each, _NUMERIC) for each in args):
        return True
    numpy_leads = any(isinstance(each, (np.inexact, ARRAY)) for each in args)
    return numpy_leads and all(isinstance(each, _ARRAY_LIKE) for each in args)


def operate(tape: Interpreter, function: operators.Function, args: tuple[Any, ...]) -> Any:
    """An operator on something other than numbers."""
    first, *rest = args
    name, *reflected = operators.SPECIAL_METHODS[function]
    attempts = [(_method(first, name), args)]
    if reflected and type(rest[0]) is not type(first):
        overrides = isinstance(rest[0], type(first))
        attempts.insert(0 if overrides else 1, (_method(rest[0], reflected[0]), (rest[0], first)))
    for method, operands in attempts:
        if method and (result := tape.call(method, *operands)) is not NotImplemented:
            return result
    if function in operators.OUT_OF_PLACE and class_attribute(type(first), name) is MISSING:
        return tape.call(operators.OUT_OF_PLACE[function], *args)
    container = rest[0] if reflected and isinstance(first, _NUMERIC) else first
    if not isinstance(container, _HOLDERS) or isinstance(first, np.flatiter):
        return tape.call_library(function, args, {})
    if function is operator.iadd and isinstance(first, list | collections.deque):
        return function(first, tape.iterate(rest[0]))
    if function is operator.setitem and isinstance(rest[0], slice):
        return function(first, rest[0], tape.iterate(rest[1]))
    if type(first) in (list, tuple, dict) and function in _SUBSCRIPTS and (not rest or type(rest[0]) in (int, str)):
        return function(*args)  # whoever runs our operations would look through the whole container for arrays
    return tape.run(function, *args)


def attribute(tape: Interpreter, owner: Any, name: str) -> Any:
    if isinstance(owner, _NUMERIC):
        descriptor = class_attribute(np.ndarray, name)
        if isinstance(descriptor, types.GetSetDescriptorType) and tape.table.slot(owner):
            if not (rule := rule_for(descriptor)):
                return tape.call_library(descriptor, (owner,), {})
            return operations.apply(tape, descriptor, rule, (owner,), {}, lambda of: tape.run(getattr, of, name))
        return tape.run(getattr, owner, name)
    if isinstance(owner, super):
        cls, owner_itself = vars(super)["__thisclass__"].__get__(owner), owner.__self__  # type: ignore[attr-defined]
        bases = type(owner_itself).__mro__
        found = (
            (vars(base)[name] for base in bases[bases.index(cls) + 1 :] if name in vars(base)) if cls in bases else ()
        )
        if isinstance(descriptor := next(iter(found), None), property):
            return tape.call(descriptor.fget, owner_itself)
        return getattr(owner, name)
    descriptor = class_attribute(type(owner), name)
    if isinstance(descriptor, property) and descriptor.fget:
        return tape.call(descriptor.fget, owner)
    stored = name in getattr(owner, "__dict__", ())
    if isinstance(descriptor, functools.cached_property) and not stored:
        return vars(owner).setdefault(name, tape.call(descriptor.func, owner))
    if not stored and (getter := _method(descriptor, "__get__")):
        return tape.call(getter, descriptor, owner, type(owner))
    if descriptor is MISSING and not stored and (fallback := _method(owner, "__getattr__")):
        return tape.call(fallback, owner, name)
    return getattr(owner, name)


def set_attribute(tape: Interpreter, owner: Any, name: str, value: Any) -> None:
    descriptor = class_attribute(type(owner), name)
    if isinstance(owner, ARRAY) and name in ("real", "imag", "flat"):
        part = attribute(tape, owner, name)
        tape.call(operator.setitem, part, slice(None) if name == "flat" else ..., value)
    elif isinstance(owner, ARRAY) and tape.table.slot(owner):
        raise Unsupported(f"the {name} of a differentiated array is changed in place", "Use reshape or astype.")
    elif (method := _method(owner, "__setattr__")) and not dataclasses.is_dataclass(owner):
        tape.call(method, owner, name, value)
    elif isinstance(descriptor, property) and descriptor.fset:
        tape.call(descriptor.fset, owner, value)
    elif setter := _method(descriptor, "__set__"):
        tape.call(setter, descriptor, owner, value)
    else:
        setattr(owner, name, value)


class Target:
    """Stands before the subscript or attribute that is assigned to or deleted."""

    def __init__(self, tape: Interpreter, owner: object) -> None:
        vars(self).update(tape=tape, owner=owner)

    def __setitem__(self, key: object, value: object) -> None:
        vars(self)["tape"].call(operator.setitem, vars(self)["owner"], key, value)

    def __delitem__(self, key: object) -> None:
        vars(self)["tape"].call(operator.delitem, vars(self)["owner"], key)

    def __setattr__(self, name: str, value: object) -> None:
        vars(self)["tape"].call(setattr, vars(self)["owner"], name, value)

    def __delattr__(self, name: str) -> None:
        delattr(vars(self)["owner"], name)


def iterate(tape: Interpreter, source: Any) -> Any:
    """An iterable with the items of `source`, each of which the tape has seen made."""
    if (is_numeric(source) and np.ndim(source)) or isinstance(source, np.flatiter):
        return (tape.call(operator.getitem, source, position) for position in range(len(source)))
    if method := _method(source, "__iter__"):
        source = tape.call(method, source)
    elif class_attribute(type(source), "__iter__") is MISSING and _method(source, "__getitem__"):
        return _until(IndexError, lambda position: tape.call(operator.getitem, source, position))
    if method := _method(source, "__next__"):
        return _until(StopIteration, lambda _: tape.call(method, source))
    return source


def _until(end: type[Exception], item: Any) -> Iterator[Any]:
    position = 0
    while True:
        try:
            value = item(position)
        except end:
            return
        yield value
        position += 1


def construct(tape: Interpreter, cls: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    new, initialise = cls.__new__, class_attribute(cls, "__init__")
    if classes.is_named_tuple(cls) or (
        issubclass(cls, BaseException) and not isinstance(initialise, types.FunctionType)
    ):
        return cls(*args, **kwargs)
    if method := _method(cls, "__call__"):
        return tape.call(method, cls, *args, **kwargs)
    if isinstance(new, types.FunctionType):
        instance = tape.call(new, cls, *args, **kwargs)
    elif isinstance(initialise, types.FunctionType) and not issubclass(cls, (*_NUMERIC, tuple)):
        instance = new(cls)
    else:
        return tape.call_library(cls, args, kwargs)
    if classes.has_dataclass_init(cls):
        _initialise_dataclass(tape, instance, args, kwargs)
    elif isinstance(instance, cls) and isinstance(initialise, types.FunctionType):
        tape.call(initialise, instance, *args, **kwargs)
    return instance


def _initialise_dataclass(tape: Interpreter, instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    given, fields, passed_on = classes.dataclass_arguments(type(instance), args, kwargs)
    for field in fields:
        if field.name not in given:
            factory = field.default_factory
            given[field.name] = field.default if factory is dataclasses.MISSING else tape.call(factory)
        object.__setattr__(instance, field.name, given[field.name])
    if hasattr(instance, "__post_init__"):
        tape.call(instance.__post_init__, *(given.get(name, getattr(instance, name, None)) for name in passed_on))
