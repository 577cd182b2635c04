"""What a class changes about Python's and NumPy's behaviour, and the methods that Python generates for it."""

import dataclasses
import inspect
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .callables import MISSING, class_attribute, is_users_own
from .registry import is_python_class

# No operation calls these on an instance that exists.
_NEVER_IMPLICIT = ("__init__", "__new__", "__post_init__", "__init_subclass__", "__getnewargs__", "__annotate_func__")


def has_own_methods(cls: Any) -> bool:
    """Whether an operation on an instance may run the user's code: a special method, or a property."""
    bases = (base for base in cls.__mro__ if is_python_class(base) and is_users_own(base))
    return any(_runs_implicitly(name, member) for base in bases for name, member in vars(base).items())


def _runs_implicitly(name: str, member: object) -> bool:
    if isinstance(member, types.FunctionType):
        return name.startswith("__") and name not in _NEVER_IMPLICIT
    return isinstance(member, property) or (is_python_class(type(member)) and hasattr(type(member), "__get__"))


def is_sequence(cls: type) -> bool:
    """Whether NumPy takes an instance for a sequence of items."""
    has_items = all(class_attribute(cls, name) is not MISSING for name in ("__len__", "__getitem__"))
    return has_items and not issubclass(cls, dict | str | bytes)


def is_numpy_operand(cls: type) -> bool:
    """Whether `array * instance` goes to a ufunc, which unpacks or dispatches on it, and not to `__rmul__`."""
    if (override := class_attribute(cls, "__array_ufunc__")) is not MISSING:
        return override is not None and is_users_own(cls)
    has_priority = class_attribute(cls, "__array_priority__") is not MISSING
    return not has_priority and (is_sequence(cls) or class_attribute(cls, "__array__") is not MISSING)


def reflects_first(left: type, right: type, name: str, member: Callable[[type, str], Any] = class_attribute) -> bool:
    """Whether Python tries the right operand's reflected method first.

    The right class must derive from the left one and, except in a comparison, must override the method.
    """
    if left is right or not issubclass(right, left):
        return False
    return not name.startswith("__r") or member(right, name) is not member(left, name)


def is_generated(function: object) -> bool:
    """Whether `dataclass` or `namedtuple` wrote the function. Names tell, as cloudpickle loses the file name."""
    return isinstance(function, types.FunctionType) and (
        function.__code__.co_qualname.startswith("__create_fn__.")
        or str(function.__globals__.get("__name__")).startswith("namedtuple_")
    )


def is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields") and is_generated(cls.__new__)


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
