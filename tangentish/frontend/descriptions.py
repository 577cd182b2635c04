"""Describe a value by all that a derivative is specialised on: kinds, dtypes, ranks and container structure.

Descriptions are made afresh for every call, so they are plain tuples that are quick to build and compare.
"""

import dataclasses
import functools
import types
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ..ir.types import (
    ANY_KEY,
    PYTHON_SCALARS,
    Cell,
    Exactly,
    Holder,
    Numeric,
    Opaque,
    Progress,
    TupleOf,
    Type,
    scalar,
)
from ..runtime.arrays import DeviceArray
from ..syntax import callables, classes

# One of: a class; (np.ndarray, dtype, rank), and for a CuPy array its device's number too; an `Exactly`;
# (class, ((key, description), ...)); (class, frozenset of descriptions).
Description: TypeAlias = Any

T = TypeVar("T")

MOST_ITEMS = 16  # longer tuples, and lists of mixed items, are described by their items' types and not item by item
MOST_KEYS = 128
DEEPEST = 8


def _per_class(function: Callable[[Any], T]) -> Callable[[Any], T]:
    return functools.lru_cache(maxsize=1024)(function)


def describe(value: Any, depth: int = 0) -> Description:
    cls = type(value)
    if cls is np.ndarray:
        return cls, value.dtype, value.ndim
    if cls is float or cls is int or cls is str or depth > DEEPEST:
        return cls
    if cls is list or cls is tuple or (isinstance(value, tuple) and classes.is_named_tuple(cls)):
        items = [describe(item, depth + 1) for item in value]
        kinds = frozenset(items)
        if (cls is list and len(kinds) < 2) or (cls in (list, tuple) and len(items) > MOST_ITEMS):
            return cls, kinds
        return cls, tuple(enumerate(items))
    if cls is dict:
        if len(value) > MOST_KEYS or not all(type(key) is str or type(key) is int for key in value):
            return cls, frozenset([describe(item, depth + 1) for item in value.values()])
        return cls, tuple([(key, describe(item, depth + 1)) for key, item in value.items()])
    if isinstance(value, DeviceArray):
        return np.ndarray, value.dtype, value.ndim, value.device.id
    if is_record(cls):
        return cls, tuple([(key, describe(item, depth + 1)) for key, item in fields_of(value).items()])
    return Exactly(value) if value is None or callable(value) or isinstance(value, types.ModuleType) else cls


@_per_class
def is_record(cls: Any) -> bool:
    """Whether the instances are nothing but their attributes."""
    if cls is types.SimpleNamespace:
        return True
    plain_bases = all(base is object or base.__module__ in ("abc", "typing") or _is_users(base) for base in cls.__mro__)
    return plain_bases and _is_users(cls) and cls.__new__ is object.__new__


def _is_users(cls: type) -> bool:
    return not callables.is_library(cls) and not callables.is_ours(cls)


def fields_of(record: object) -> dict[str, Any]:
    in_slots = {name: getattr(record, name) for name in _slots(type(record)) if hasattr(record, name)}
    return {**in_slots, **getattr(record, "__dict__", {})}


@_per_class
def _slots(cls: type) -> list[str]:
    members = (item for base in cls.__mro__ for item in vars(base).items())
    return [name for name, member in members if isinstance(member, types.MemberDescriptorType) and name != "__dict__"]


def entries_of(description: Description) -> tuple[tuple[Hashable, Description], ...] | None:
    """The items of a container that is described item by item."""
    listed = isinstance(description, tuple) and len(description) == 2 and isinstance(description[1], tuple)
    return description[1] if listed else None


def leaves_of(description: Description) -> Iterator[Description]:
    if isinstance(description, tuple) and len(description) == 2:
        entries = entries_of(description)
        for item in description[1] if entries is None else (item for _, item in entries):
            yield from leaves_of(item)
    else:
        yield description


def devices_in(description: Description) -> set[int]:
    """The numbers of the GPUs that hold its arrays."""
    return {leaf[3] for leaf in leaves_of(description) if isinstance(leaf, tuple) and len(leaf) == 4}


def is_structure(cls: type) -> bool:
    """Whether a gradient can have this container."""
    return cls in (list, dict) or issubclass(cls, tuple) or dataclasses.is_dataclass(cls)


def type_of(description: Description, progress: Progress) -> Type:
    if isinstance(description, Type):
        return description
    if isinstance(description, type):
        if description in PYTHON_SCALARS or issubclass(description, np.number | np.bool_):
            return scalar(description)
        cls = np.dtype if issubclass(description, np.dtype) else description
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
    return Holder(cls, cell)
