"""Type signatures: all that a derivative is specialised on, namely kinds, dtypes, ranks and container structure.

They are computed on every call, so they are plain tuples that are quick to build and compare.
"""

import dataclasses
import functools
import types
from collections.abc import Hashable, Iterator
from typing import Any, TypeAlias

import numpy as np

from ..ir.types import (
    ANY_KEY,
    INTERNAL,
    PYTHON_SCALARS,
    Cell,
    ContainerType,
    Numeric,
    Opaque,
    Progress,
    SingletonType,
    TupleOf,
    Type,
    scalar,
)
from ..objects import callables, classes
from ..objects.devices import library_of_class
from ..objects.registry import RECORD, is_python_class, parts_of, per_class, schema_of
from ..runtime.checks import is_number_class
from ..runtime.markers import Record

# One of: a class; (np.ndarray, dtype, rank), and for a device array its number too; a `SingletonType`; a `Callee`;
# (class, ((key, description), ...)); (class, frozenset of descriptions).
TypeSignature: TypeAlias = Any

MAX_ITEMS = 16  # longer tuples, and lists of mixed items, are described by their items' types and not item by item
MAX_KEYS = 128
MAX_SHARED = 32  # a recurring container with more than this many inside it is described only once
MAX_DEPTH = 8

_CALLEES = frozenset({types.FunctionType, types.MethodType, functools.partial})


def describe(value: Any, depth: int = 0, seen: "_Seen | None" = None) -> TypeSignature:
    cls = type(value)
    if cls is np.ndarray:
        return cls, value.dtype, value.ndim
    if cls is float or cls is int or cls is str or depth > MAX_DEPTH:
        return cls
    if _is_looked_into(cls) or (seen and seen.enters_libraries and is_library_record(cls)):
        return (seen or _Seen()).describe(value, depth)
    if library := library_of_class(cls):
        return np.ndarray, value.dtype, value.ndim, library.device_number(value)
    return SingletonType(value) if value is None or callable(value) or isinstance(value, types.ModuleType) else cls


def describe_in_full(value: Any) -> TypeSignature:
    """The same, with the attributes of a library's objects too."""
    return describe(value, 0, _Seen(enters_libraries=True))


class _Seen:
    """The containers described so far. A cycle, or a large container that recurs, is described by its class alone."""

    def __init__(self, enters_libraries: bool = False) -> None:
        self.enters_libraries, self.count = enters_libraries, 0
        self.again: dict[int, tuple[TypeSignature, int]] = {}  # by id: the description, and how many containers it has

    def describe(self, container: Any, depth: int) -> TypeSignature:
        if known := self.again.get(id(container)):
            self.count += known[1]
            return known[0]
        self.again[id(container)], start = (type(container), 1), self.count
        self.count += 1
        description = self._contents(container, depth + 1)
        if self.count - start <= MAX_SHARED:
            self.again[id(container)] = description, self.count - start
        return description

    def _contents(self, value: Any, depth: int) -> TypeSignature:
        cls = type(value)
        if cls is list or cls is tuple:
            items = [describe(item, depth, self) for item in value]
            kinds = frozenset(items)
            is_uniform = (cls is list and len(kinds) < 2) or len(items) > MAX_ITEMS
            return cls, kinds if is_uniform else tuple(enumerate(items))
        parts = value if cls is dict else parts_of(value) or {}
        if cls is dict and (len(parts) > MAX_KEYS or not all(type(key) is str or type(key) is int for key in parts)):
            return cls, frozenset([describe(item, depth, self) for item in parts.values()])
        return cls, tuple([(key, describe(item, depth, self)) for key, item in parts.items()])


@per_class
def _is_looked_into(cls: Any) -> bool:
    return cls in (list, tuple, dict) or is_plain_named_tuple(cls) or is_record(cls)


def is_plain_named_tuple(cls: Any) -> bool:
    """Whether it is a named tuple whose items are read as any tuple's are."""
    methods = (getattr(cls, name) for name in ("__iter__", "__len__", "__getitem__"))
    return classes.is_named_tuple(cls) and not any(isinstance(each, types.FunctionType) for each in methods)


@per_class
def is_plain_class(cls: Any) -> bool:
    """Whether its instances are only their attributes, and so can be built."""
    is_plain = schema_of(cls) is RECORD and cls.__new__ is object.__new__ and not hasattr(cls, "__del__")
    return is_plain or cls is types.SimpleNamespace


@per_class
def is_record(cls: Any) -> bool:
    """Whether it is a plain class of the user's, or a `Record`. An instance is then looked into wherever it is from."""
    if cls is types.SimpleNamespace:
        return True
    bases = (base for base in cls.__mro__ if base is not object and base.__module__ not in ("abc", "typing"))
    return is_plain_class(cls) and (issubclass(cls, Record) or all(map(callables.is_users_own, (cls, *bases))))


@per_class
def is_library_record(cls: Any) -> bool:
    """Whether it is a plain class of a library's that has no rules, so that its methods can be inlined."""
    is_plain = is_plain_class(cls) and is_python_class(cls) and cls.__getattribute__ is object.__getattribute__
    return is_plain and not (Opaque(cls).is_inert or callables.package_of(cls) in ("numpy", "scipy", "pandas"))


@dataclasses.dataclass(frozen=True)
class Callee:
    """The signature of a callable passed as an argument. A new closure of the same code matches it."""

    kind: type
    code: types.CodeType | None


def describe_argument(value: Any) -> TypeSignature:
    if type(value) not in _CALLEES or not (function := callables.underlying_function(value)):
        return describe(value)
    return Callee(type(value), function.__code__)


def entries_of(description: TypeSignature) -> tuple[tuple[Hashable, TypeSignature], ...] | None:
    """The items of a container that is described item by item."""
    listed = isinstance(description, tuple) and len(description) == 2 and isinstance(description[1], tuple)
    return description[1] if listed else None


def leaves_of(description: TypeSignature) -> Iterator[TypeSignature]:
    if isinstance(description, tuple) and len(description) == 2:
        entries = entries_of(description)
        for item in description[1] if entries is None else (item for _, item in entries):
            yield from leaves_of(item)
    else:
        yield description


def devices_in(description: TypeSignature) -> set[int]:
    """The numbers of the devices that hold the described arrays."""
    return {leaf[3] for leaf in leaves_of(description) if isinstance(leaf, tuple) and len(leaf) == 4}


def type_of(description: TypeSignature, progress: Progress) -> Type:
    if isinstance(description, Type):
        return description
    if isinstance(description, Callee):
        return INTERNAL
    if isinstance(description, type):
        if description in PYTHON_SCALARS or (issubclass(description, np.generic) and is_number_class(description)):
            return scalar(description)
        if issubclass(description, np.dtype):
            return Opaque(np.dtype) if is_number_class(description.type) else Opaque(foreign=True)
        cls = description
        return Opaque(cls, foreign=not Opaque(cls).is_inert)
    cls, contents, *rank = description
    if cls is np.ndarray:
        plain = contents.kind in "fciub" and contents.isnative
        return (
            Numeric(frozenset({contents.type}), rank[0], True if rank[0] is not None else None)
            if plain
            else Opaque(foreign=True)
        )
    entries = entries_of(description)
    if entries is not None and issubclass(cls, tuple):
        return TupleOf(tuple(type_of(item, progress) for _, item in entries), cls)
    cell = Cell(progress)
    for key, item in entries or () if entries is not None else [(ANY_KEY, item) for item in sorted(contents, key=repr)]:
        cell.store(ANY_KEY if cls is list else key, type_of(item, progress))
    return ContainerType(cls, cell)
