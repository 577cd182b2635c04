"""The registry of what containers and objects hold. Every walk over a value's parts goes through it.

Nothing here runs code of the value's own class: no constructor, property or pickling hook.
"""

import collections
import dataclasses
import functools
import logging
import types
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from .extensions import extension_of

Parts = dict[Any, Any]
T = TypeVar("T")

_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8  # flags of a class


class Schema(NamedTuple):
    """How the instances of a class hold other objects."""

    parts: Callable[[Any], Parts]  # by position, key or attribute name
    build: Callable[[Any, Parts], Any]  # an instance like the given one, with these parts
    fill: Callable[[Any, Parts], None] | None  # adds parts to an empty instance; None if it is immutable
    plain: type  # the built-in container that holds its parts' derivatives


def per_class(function: Callable[[Any], T]) -> Callable[[Any], T]:
    """Cache a function of a class."""
    return functools.lru_cache(maxsize=1024)(function)


def is_python_class(cls: type) -> bool:
    return cls.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE


def fields_of(value: Any) -> Parts:
    """The attributes that an object stores itself, in slots or in its `__dict__`."""
    fields = {}
    for name, slot in _slots(type(value)).items():
        try:
            fields[name] = slot.__get__(value)
        except AttributeError:  # it has not been assigned
            continue
    return {**fields, **_namespace(value)}


def _namespace(value: Any) -> Any:
    return object.__getattribute__(value, "__dict__") if type(value).__dictoffset__ else {}


@per_class
def _slots(cls: Any) -> dict[str, Any]:
    slots: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if "__slots__" in vars(base) or base is collections.defaultdict:
            members = {name: each for name, each in vars(base).items() if type(each) is types.MemberDescriptorType}
            slots |= {name: members[name] for name in vars(base).get("__slots__", ()) if name in members} | members
    return slots


def _set_fields(value: Any, fields: Parts) -> None:
    slots = _slots(type(value))
    for name, field in fields.items():
        if name in slots:
            slots[name].__set__(value, field)
        else:
            _namespace(value)[name] = field


def rebuild(cls: Any, /, **fields: Any) -> Any:
    """An instance with these attributes, made without running its constructor."""
    instance = (types.SimpleNamespace if issubclass(cls, types.SimpleNamespace) else object).__new__(cls)
    _set_fields(instance, fields)
    return instance


def _container(base: Any, parts: Callable[[Any], Parts], fill: Any, plain: type) -> Schema:
    """The schema of a compiled container and its subclasses, whose attributes may be other names for their items."""

    def build(like: Any, items: Parts) -> Any:
        new = base.__new__(type(like), *([] if fill else [items if plain is dict else items.values()]))
        if base is collections.deque:
            base.__init__(new, (), like.maxlen)
        if fill:
            fill(new, items)
        if type(like) is base:
            return new
        if _namespace(like) is like:
            new.__dict__ = new
        else:
            moved = {id(item): items[key] for key, item in parts(like).items() if key in items}
            _set_fields(new, {name: moved.get(id(field), field) for name, field in fields_of(like).items()})
        return new

    return Schema(parts, build, fill, plain)


def _sequence(base: Any) -> Schema:
    """For a class that is like `list` if it has `extend`, and otherwise like `tuple`."""
    fill = (lambda new, items: base.extend(new, items.values())) if hasattr(base, "extend") else None
    return _container(base, lambda value: dict(enumerate(base.__iter__(value))), fill, list if fill else tuple)


def _mapping(base: Any) -> Schema:
    """For a class that is like `dict`. Without `__setitem__`, its `__new__` must take a dict."""

    def fill(new: Any, items: Parts) -> None:
        for key, item in items.items():
            base.__setitem__(new, key, item)

    return _container(base, lambda value: dict(base.items(value)), fill if hasattr(base, "__setitem__") else None, dict)


# To support another compiled container, add a line. Its constructor, its operators and those of its methods that
# share a name with one of `list`, `dict` or `deque` must only move items. Other methods need a rule.
CONTAINERS: dict[Any, Schema] = {
    list: _sequence(list),
    tuple: _sequence(tuple),
    collections.deque: _sequence(collections.deque),
    dict: _mapping(dict),
    collections.OrderedDict: _mapping(collections.OrderedDict),
}
RECORD = Schema(fields_of, lambda like, fields: rebuild(type(like), **fields), _set_fields, types.SimpleNamespace)


@per_class
def schema_of(cls: Any) -> Schema | None:
    """The schema of a class. None for numbers, arrays, code, and objects whose state only compiled code can see."""
    for base in cls.__mro__:
        if base in CONTAINERS:
            return CONTAINERS[base]
    reaches_global_state = issubclass(cls, logging.Logger) or str(cls.__module__).partition(".")[0] == "tangentish"
    if cls is object or reaches_global_state:
        return None
    return RECORD if all(map(_adds_only_attributes, cls.__mro__)) else None


@per_class
def is_extension_container(cls: Any) -> bool:
    """Whether it is a registered container from outside Python, whose items the garbage collector may not see."""
    return any(base in CONTAINERS and base.__module__ not in ("builtins", "collections") for base in cls.__mro__)


def _adds_only_attributes(base: Any) -> bool:
    is_compiled = not is_python_class(base) or isinstance(vars(base).get("__new__"), types.BuiltinFunctionType)
    return not is_compiled or base in (object, types.SimpleNamespace) or base.__module__ == "typing"


def parts_of(value: Any) -> Parts | None:
    """The items of a container or the attributes of an object; None for anything else."""
    schema = schema_of(type(value))
    return schema.parts(value) if schema else None


@per_class
def is_structure(cls: Any) -> bool:
    """Whether a gradient can have this class: a registered container or a dataclass."""
    schema = schema_of(cls)
    return schema is not None and (schema is not RECORD or dataclasses.is_dataclass(cls))


def part_at(value: Any, key: Any) -> Any:
    """The item or attribute with this key, in a value or in its derivative."""
    if extension := extension_of(type(value)):
        return (extension.parts(value) or {})[key]
    return getattr(value, key) if schema_of(type(value)) is RECORD else value[key]


def as_plain(schema: Schema, parts: Parts) -> Any:
    """The parts in the schema's built-in container."""
    if schema.plain is types.SimpleNamespace:
        return rebuild(types.SimpleNamespace, **parts)
    return parts if schema.plain is dict else schema.plain(parts.values())
