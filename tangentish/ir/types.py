"""What is known about a value before the program runs. Types only ever widen, through `join`."""

from __future__ import annotations

import functools
import logging
import sys
import types
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from ..objects.classes import has_own_methods

PYTHON_SCALARS = frozenset({bool, int, float, complex})
ANY_DTYPE = PYTHON_SCALARS | {np.bool_, np.int64, np.float16, np.float32, np.float64, np.complex64, np.complex128}

# The key of a container's entries whose own key is not known, such as those of a list.
ANY_KEY: Hashable = ...


@dataclass(frozen=True)
class Type:
    """The base of all types. Those that are not `Numeric` have no dtypes and no rank."""

    optional: bool = field(default=False, kw_only=True)  # it may also be None, or unassigned
    dtypes: frozenset[type] = field(default=frozenset(), init=False, repr=False)
    rank: int | None = field(default=None, init=False, repr=False)

    @property
    def may_be_complex(self) -> bool:
        return any(issubclass(each, complex | np.complexfloating) for each in self.dtypes)

    def only(self, *kinds: type) -> bool:
        return bool(self.dtypes) and all(issubclass(each, kinds) for each in self.dtypes)


@dataclass(frozen=True)
class Numeric(Type):
    """A scalar or an array. Python's own types among the dtypes stand for Python scalars."""

    dtypes: frozenset[type] = ANY_DTYPE
    rank: int | None = None
    is_array: bool | None = None

    @functools.cached_property
    def inexact(self) -> frozenset[type]:
        return frozenset(each for each in self.dtypes if issubclass(each, float | complex | np.inexact))

    @property
    def dtype(self) -> type | None:
        """The NumPy dtype that it has whenever it is inexact, if there is just one."""
        found = {np.dtype(each).type for each in self.inexact}
        return found.pop() if len(found) == 1 else None

    @property
    def may_be_python(self) -> bool:
        return bool(self.dtypes & PYTHON_SCALARS)


@dataclass(frozen=True)
class TupleOf(Type):
    items: tuple[Type, ...]
    cls: type = tuple


@dataclass(frozen=True)
class ContainerType(Type):
    """A list, a dict, a tuple of unknown length, or an object with attributes."""

    cls: type
    cell: Cell


@dataclass(frozen=True, eq=False)
class SingletonType(Type):
    """One particular object, such as None or a function."""

    value: object

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SingletonType) and self.value is other.value

    def __hash__(self) -> int:
        return id(self.value)


@dataclass(frozen=True)
class Opaque(Type):
    """Anything else. It is `foreign` if it is, or came out of, an object with arithmetic of its own."""

    cls: type | None = None
    foreign: bool = False

    @property
    def is_inert(self) -> bool:
        """Whether it is known to hold no floats that matter."""
        return self.cls is not None and issubclass(self.cls, _INERT) and not has_own_methods(self.cls)


@dataclass(frozen=True)
class Special(Type):
    name: str


NOTHING = Special("nothing")  # of a value that is never computed, such as an item of a list that stays empty
UNSET = Special("unset")  # of a variable before it is assigned
VIRTUAL = Special("virtual")  # of a closure or generator, which exists only at compile time
UNKNOWN = Opaque()
NONE = SingletonType(None)


class _Internal:
    """Stands for what generated code makes for itself and the analyses need not look into, such as a pullback."""


INTERNAL = Opaque(_Internal)


_INERT = (
    *(str, bytes, range, slice, types.EllipsisType, BaseException, logging.Logger, _Internal),
    *(np.dtype, np.errstate, np.finfo, np.iinfo, type(sys.float_info), np.random.Generator, np.random.RandomState),
)


def scalar(*dtypes: type) -> Numeric:
    return Numeric(frozenset(dtypes), 0, False)


INT, BOOL = scalar(int), scalar(bool)


@dataclass
class Progress:
    """Counts what has been learnt about a function. Lowering repeats until a pass adds nothing."""

    changes: int = 0


class Cell:
    """The types that a set of containers may ever hold, by key. Cells merge when their containers meet."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.entries: dict[Hashable, Type] = {}
        self.mutated = False
        self.merged_into: Cell | None = None
        self.is_mixed = False  # it stands for containers that may differ in their keys

    def find(self) -> Cell:
        cell = self
        while cell.merged_into:
            cell = cell.merged_into
        return cell

    @property
    def keys_are_fixed(self) -> bool:
        return not (self.mutated or self.is_mixed or ANY_KEY in self.entries)

    def load(self, key: Hashable) -> Type:
        entries = self.find().entries
        if key is ANY_KEY:
            return join_all(list(entries.values()))
        return join(entries.get(key, NOTHING), entries.get(ANY_KEY, NOTHING))

    def store(self, key: Hashable, stored: Type) -> None:
        before = self.find().entries.get(key, NOTHING)
        if (after := join(before, stored)) != before:
            self.find().entries[key] = after
            self.progress.changes += 1

    def mutate(self) -> None:
        self.progress.changes += not self.find().mutated
        self.find().mutated = True

    def merge(self, other: Cell) -> None:
        mine, other = self.find(), other.find()
        if mine is not other:
            other.merged_into = mine
            self.progress.changes += 1
            mine.mutated |= other.mutated
            mine.is_mixed |= other.is_mixed or list(mine.entries) != list(other.entries)
            for key, stored in list(other.entries.items()):
                mine.store(key, stored)


def join(one: Type, other: Type) -> Type:
    if one == other or other is NOTHING:
        return one
    if one is NOTHING:
        return other
    if VIRTUAL in (one, other):
        return VIRTUAL
    if one is UNSET or (one == NONE and other is not UNSET):
        one, other = other, one
    optional = one.optional or other.optional
    match one, other:
        case SingletonType(), Special():
            return one
        case TupleOf(optional=False), Special():
            return replace(one, items=tuple(join(item, UNSET) for item in one.items))
        case ((Numeric() | TupleOf() | ContainerType() | Opaque()), _) if other in (UNSET, NONE):
            return replace(one, optional=True)
        case Numeric(), Numeric():
            rank = one.rank if one.rank == other.rank else None
            is_array = one.is_array if one.is_array == other.is_array else None
            return Numeric(one.dtypes | other.dtypes, rank, is_array, optional=optional)
        case TupleOf(), TupleOf() if one.cls is other.cls and len(one.items) == len(other.items):
            return TupleOf(tuple(map(join, one.items, other.items)), one.cls, optional=optional)
        case ContainerType(), ContainerType() if one.cls is other.cls:
            one.cell.merge(other.cell)
            return replace(one, optional=optional)
        case Opaque(), Opaque() if one.cls is other.cls:
            return Opaque(one.cls, one.foreign or other.foreign, optional=optional)
    for each in (one, other):
        widen_contents(each)
    is_plain = all(isinstance(each, Numeric) or replace(each, optional=False) == UNKNOWN for each in (one, other))
    return Opaque(foreign=not is_plain, optional=optional)


def join_all(every: Iterable[Type]) -> Type:
    joined: Type = NOTHING
    for each in every:
        joined = join(joined, each)
    return joined


def widen_contents(of: Type) -> None:
    """Widen the containers in a type to hold anything, because opaque code has been given the value."""
    if isinstance(of, TupleOf):
        for item in of.items:
            widen_contents(item)
    elif isinstance(of, ContainerType) and not isinstance(of.cell.find().entries.get(ANY_KEY), Opaque):
        held = list(of.cell.find().entries.values())
        of.cell.find().entries[ANY_KEY] = UNKNOWN
        of.cell.progress.changes += 1
        of.cell.mutate()
        for each in held:
            widen_contents(each)


def may_carry(of: Type) -> bool:
    """Whether a derivative could flow through a value of this type."""
    match of:
        case Numeric():
            return bool(of.inexact)
        case TupleOf():
            return any(map(may_carry, of.items))
        case Opaque():
            return not of.is_inert
    return isinstance(of, ContainerType)


def is_foreign(of: Type) -> bool:
    return isinstance(of, Opaque) and of.foreign


def is_reference(of: Type) -> bool:
    """Whether a value of this type may be, or hold, memory that can change."""
    match of:
        case Numeric():
            return of.is_array is not False
        case TupleOf():
            return any(map(is_reference, of.items))
    return may_carry(of)


def type_of_constant(value: object) -> Type:
    if type(value) in PYTHON_SCALARS or isinstance(value, np.number | np.bool_):
        return scalar(type(value))
    if isinstance(value, np.ndarray) and value.dtype.kind in "fciub":
        return Numeric(frozenset({value.dtype.type}), value.ndim, True)
    if isinstance(value, _INERT):
        return Opaque(np.dtype if isinstance(value, np.dtype) else type(value))
    return SingletonType(value)
