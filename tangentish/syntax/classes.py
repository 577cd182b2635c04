"""Constructors that Python generates, and that so have no source to read."""

import dataclasses
import inspect
import types
from collections.abc import Mapping, Sequence
from typing import Any

from .callables import class_attribute


def _is_generated(function: object) -> bool:
    """Told by its names, since its file name does not survive cloudpickle."""
    return isinstance(function, types.FunctionType) and (
        function.__code__.co_qualname.startswith("__create_fn__.")
        or str(function.__globals__.get("__name__")).startswith("namedtuple_")
    )


def is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields") and _is_generated(cls.__new__)


def has_dataclass_init(cls: type) -> bool:
    return dataclasses.is_dataclass(cls) and _is_generated(class_attribute(cls, "__init__"))


def dataclass_arguments(
    cls: type, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[dict[str, Any], list[dataclasses.Field[Any]], list[str]]:
    """The arguments by name, the fields that the instance stores, and the names that go to `__post_init__`."""
    given = inspect.signature(class_attribute(cls, "__init__")).bind(None, *args, **kwargs).arguments
    stored = [
        field
        for field in dataclasses.fields(cls)
        if field.init or field.default is not dataclasses.MISSING or field.default_factory is not dataclasses.MISSING
    ]
    passed_on = [name for name in inspect.signature(cls).parameters if name not in {field.name for field in stored}]
    return given, stored, passed_on
