"""Calls of classes, reimplemented so that constructors run on the tape."""

import dataclasses
import types
from typing import Any

from ..objects import classes
from ..objects.callables import class_attribute
from ..objects.registry import schema_of
from .context import TapeContext


def construct(tape: TapeContext, cls: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`type.__call__`."""
    new, initialise = cls.__new__, class_attribute(cls, "__init__")
    if classes.is_named_tuple(cls):
        return cls(*args, **kwargs)
    schema = schema_of(cls)
    if isinstance(new, types.FunctionType) or issubclass(cls, frozenset) or (schema and not schema.fill):
        instance = tape.call(new, cls, *args, **kwargs)
    elif issubclass(cls, BaseException):
        instance = new(cls, *args)
    elif new is object.__new__ and initialise is object.__init__:
        return cls(*args, **kwargs)
    elif schema or new is object.__new__ or issubclass(cls, set):
        instance = new(cls)
    else:
        return tape.call_library(cls, args, kwargs)
    if isinstance(instance, cls) and (initialise := class_attribute(type(instance), "__init__")) is not object.__init__:
        tape.call(initialise, instance, *args, **kwargs)
    return instance


def initialise_dataclass(tape: TapeContext, initialise: Any, instance: Any, /, *args: Any, **kwargs: Any) -> None:
    """Do what a dataclass's generated `__init__` does, since it has no source to instrument."""
    cls: Any = next(base for base in type(instance).__mro__ if vars(base).get("__init__") is initialise)
    given, fields, passed_on = classes.dataclass_arguments(cls, args, kwargs)
    assign = object.__setattr__ if cls.__dataclass_params__.frozen else setattr
    for field in fields:
        if field.name not in given:
            factory = field.default_factory
            given[field.name] = field.default if factory is dataclasses.MISSING else tape.call(factory)
        tape.call(assign, instance, field.name, given[field.name])
    if hasattr(cls, "__post_init__"):
        extra = (given[name] if name in given else getattr(cls, name) for name in passed_on)
        tape.call(tape.attribute(instance, "__post_init__"), *extra)
