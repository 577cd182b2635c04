"""Layouts: how a value is flattened into variables, its *slots*, to cross a loop, a branch, a list or a call.

An integer or a length that the layout knows as a linear form needs no slot.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from ....ir.dtypes import DTypes
from . import opcodes as ops
from .code import Assign, Element, Expression, Literal, Whole, formula
from .integers import ZERO, Linear, Scope, Symbol, Tag, Variable
from .values import Array, Maybe, Scalar, Span, Stack, Uncompilable, held_type, kind_of, plain_classes, scalar_class
from .writer import Flow, Writer

# Marks an invariant integer in a layout that is kept for the next attempt at lowering, which has other symbols.
INVARIANT = Linear()


@dataclass(frozen=True, eq=False)
class Number:
    dtypes: DTypes
    known: Linear | None = None


@dataclass(frozen=True, eq=False)
class Buffer:
    dtype: Any
    shape: tuple[Linear | None, ...]


@dataclass(frozen=True, eq=False)
class Group:
    cls: type
    items: tuple[Layout, ...]


@dataclass(frozen=True, eq=False)
class Optional:
    inner: Layout


@dataclass(frozen=True, eq=False)
class Fixed:
    value: Any


Layout: TypeAlias = Number | Buffer | Group | Optional | Fixed


def _parts(value: Any) -> tuple[Any, ...]:
    if isinstance(value, Span):
        return tuple(map(Scalar.of, (value.start, value.stop, value.step)))
    return (value.start, value.stop, value.step) if isinstance(value, slice) else tuple(value)


def layout_of(value: Any, depth: int) -> Layout:
    """The value's layout, which knows the integers defined no deeper than `depth`."""

    def known(of: Any) -> Linear | None:
        return of if isinstance(of, Linear) and (of.constant is not None or of.depth <= depth) else None

    match value:
        case Scalar():
            return Number(value.dtypes, known(value.expression))
        case Array():
            return Buffer(value.dtype, tuple(map(known, value.shape)))
        case Maybe():
            return Optional(value.layout)
        case tuple() | list() | slice() | Span():
            return Group(type(value), tuple(layout_of(each, depth) for each in _parts(value)))
        case Stack() if value.depth > depth:
            raise Uncompilable("a list that is kept in another list or from one iteration to the next")
    return Fixed(value)


def _common(one: Linear | None, other: Linear | None) -> Linear | None:
    if one is None or other is None:
        return None
    return other if one is INVARIANT else one if other is INVARIANT or one.same(other) else None


def join(one: Layout, other: Layout) -> Layout:
    """The least layout that holds the values of both."""
    match one, other:
        case Number(), Number():
            return Number(one.dtypes | other.dtypes, _common(one.known, other.known))
        case Buffer(), Buffer() if one.dtype is other.dtype and len(one.shape) == len(other.shape):
            return Buffer(one.dtype, tuple(map(_common, one.shape, other.shape)))
        case Group(), Group() if one.cls is other.cls and len(one.items) == len(other.items):
            return Group(one.cls, tuple(map(join, one.items, other.items)))
        case Fixed(), Fixed() if one.value is other.value or (type(one.value) is str and one.value == other.value):
            return one
        case (Fixed(None), present) | (present, Fixed(None)):
            return present if isinstance(present, Optional) else Optional(_mapped(present, lambda known: None))
        case (Optional(inner), present) | (present, Optional(inner)):
            return Optional(join(inner, present.inner if isinstance(present, Optional) else present))
    raise Uncompilable("a variable that holds values of different ranks, dtypes or types")


def _mapped(layout: Layout, change: Any) -> Layout:
    match layout:
        case Number(_, known):
            return replace(layout, known=known and change(known))
        case Buffer(_, shape):
            return replace(layout, shape=tuple(each and change(each) for each in shape))
        case Group(_, items):
            return replace(layout, items=tuple(_mapped(each, change) for each in items))
    return layout


def portable(layout: Layout) -> Layout:
    """The layout as another kernel sees it, in which only constants stay known."""
    return _mapped(layout, lambda known: None if known.constant is None else Linear.of(known.constant))


def without_symbols(layout: Layout) -> Layout:
    """The layout to keep for the next attempt at lowering."""
    return _mapped(layout, lambda known: INVARIANT)


def untagged(layout: Layout) -> Layout:
    """The layout without tags, for a tape: the reverse sweep needs only the values of mixed scalars."""
    if isinstance(layout, Number):
        return replace(layout, dtypes=frozenset({scalar_class(plain_classes(layout.dtypes))}))
    return replace(layout, items=tuple(map(untagged, layout.items))) if isinstance(layout, Group) else layout


def structure_key(layout: Layout) -> Any:
    """A key that is equal for layouts that have the same slots and know the same integers."""
    match layout:
        case Number(dtypes, known):
            return dtypes, known is None
        case Buffer(dtype, shape):
            return dtype, [each is None for each in shape]
        case Group(_, items):
            return list(map(structure_key, items))
    return (structure_key(layout.inner),) if isinstance(layout, Optional) else None


def slots_for(layout: Layout, hint: str, in_full: bool = False) -> Iterator[Variable]:
    """New variables to hold the layout. With `in_full`, known integers get one too, so that Python can read them."""
    match layout:
        case Number(dtypes, known):
            if in_full or not known:
                dtype = held_type(dtypes)
                yield Symbol(hint, dtype) if dtype is np.int64 else Variable(hint, dtype, is_named=True)
            if len(dtypes) > 1:
                yield Tag(f"{hint}_type", np.int64)
        case Buffer(dtype, shape):
            yield Variable(hint, dtype, (ZERO,) * len(shape))
        case Group(_, items):
            yield from (slot for item in items for slot in slots_for(item, hint, in_full))
        case Optional(inner):
            yield Variable(f"has_{hint}", np.bool_, is_named=True)
            yield from slots_for(inner, hint)


def contiguous(w: Writer, array: Array, may_copy: bool = True) -> Variable:
    """A variable that holds exactly this array. A strided view is copied."""
    if array.is_whole:
        return array.variable
    if array.is_contiguous:
        return reshaped(w, array, array.shape).variable
    if not may_copy:
        raise Uncompilable("a strided view that is kept while its array is written")
    return w.copy(array, hint=f"{array.variable.hint}_part").variable


def reshaped(w: Writer, array: Array, shape: tuple[Linear, ...]) -> Array:
    """A view of a contiguous array with another shape."""
    variable = Variable(f"{array.variable.hint}_part", array.dtype, shape)
    w.add(Assign((variable,), ops.PART(Whole(array.variable), ops.TUPLE(*array.start), ops.TUPLE(*shape)), w.origin))
    w.flows.append(Flow(array.variable, variable))
    return Array.of(variable)


def flatten(w: Writer, value: Any, layout: Layout, may_copy: bool, in_full: bool = False) -> Iterator[Expression]:
    """The expression for each of the layout's slots."""
    match layout:
        case Number(dtypes, known):
            if in_full or not known:
                yield ops.cast(value.expression, held := held_type(dtypes))
                if value.dtype is np.int64 and held is not np.int64 and np.int64 in value.dtypes:
                    w.require_small(value.expression)  # a float has only so many digits
                elif value.dtype is np.int64 and int in dtypes:
                    w.keep_small(value.expression)
            if len(dtypes) > 1:
                yield value.actual
        case Buffer():
            yield Whole(contiguous(w, value, may_copy))
        case Group(_, items):
            for part, item in zip(_parts(value), items, strict=True):
                yield from flatten(w, part, item, may_copy, in_full)
        case Optional(inner) if value is None:
            yield Literal(False, np.bool_)
            yield from (_blank(w, slot) for slot in slots_for(inner, "nothing"))
        case Optional(inner) if isinstance(value, Maybe):
            yield value.is_present
            yield from flatten(w, unflatten(w, value.layout, iter(value.slots)), inner, may_copy)
        case Optional(inner):
            yield Literal(True, np.bool_)
            yield from flatten(w, value, inner, may_copy)


def _blank(w: Writer, slot: Variable) -> Expression:
    if slot.shape is None:
        return Literal(False if kind_of(slot.dtype) == "b" else 0, slot.dtype)
    return Whole(w.allocate(slot.dtype, slot.shape, slot.hint).variable)


def fill(w: Writer, slots: list[Variable], values: list[Expression], around: Scope | None = None) -> None:
    """Assign all the slots at once. `around` is the loop to whose next iteration they are carried, if any."""
    pairs = [pair for pair in zip(slots, values, strict=True) if getattr(pair[1], "variable", None) is not pair[0]]
    w.flows += [Flow(value.variable, slot, around) for slot, value in pairs if isinstance(value, Whole)]
    # Most tags are never read. Each has a statement of its own, which can then be removed.
    tags = [(slot, w.temporary(value, slot.hint)) for slot, value in pairs if isinstance(slot, Tag)]
    for slot, tag in tags:
        w.store(Element(slot), tag)
    if pairs := [pair for pair in pairs if not isinstance(pair[0], Tag)]:
        targets, given = zip(*pairs, strict=True)
        w.add(Assign(targets, ops.one_or_tuple(given), w.origin, ends_iteration=bool(around)))


def unflatten(w: Writer, layout: Layout, slots: Iterator[Variable], in_full: bool = False) -> Any:
    """The value that the slots hold: the inverse of `flatten`."""
    match layout:
        case Number(dtypes, known):
            slot = next(slots) if in_full or not known else None
            tag = Element(next(slots)) if len(dtypes) > 1 else None
            if known or not slot:
                return Scalar(known or ZERO, dtypes, tag=tag)
            if not isinstance(slot, Symbol):
                return Scalar(Element(slot), dtypes, tag=tag)
            value = w.symbol(slot) if slot.guards is None else w.integer(Element(slot), slot.hint)
            return Scalar(value, dtypes, tag=tag)
        case Buffer(_, shape):
            slot = next(slots)
            slot.shape = tuple(known or length_of(w, slot, axis) for axis, known in enumerate(shape))
            return Array.of(slot)
        case Group(cls, items):
            parts = [unflatten(w, item, slots, in_full) for item in items]
            if cls is Span:
                return Span(*(each.expression for each in parts))
            return slice(*parts) if cls is slice else cls(parts)
        case Optional(inner):
            return Maybe(Element(next(slots)), inner, [next(slots) for _ in slots_for(inner, "")])
    return layout.value


def unflatten_guarded(w: Writer, layout: Layout, slots: list[Variable]) -> Any:
    """`unflatten` for a value from Python, with a guard for each integer that the layout knows."""
    value = unflatten(w, _mapped(layout, lambda known: None), iter(slots))
    _check(w, layout, value)
    return value


def _check(w: Writer, layout: Layout, value: Any) -> None:
    if isinstance(layout, Group):
        for pair in zip(layout.items, _parts(value), strict=True):
            _check(w, *pair)
    elif isinstance(layout, Number) and layout.known:
        w.equate(value.expression, layout.known)
    elif isinstance(layout, Buffer):
        for length, known in zip(value.shape, layout.shape, strict=True):
            w.equate(length, known or length)


def length_of(w: Writer, array: Variable, axis: int) -> Linear:
    rank = len(array.shape or ())
    name = "length" if rank == 1 else ("rows", "columns")[axis] if rank == 2 else f"length{axis}"
    length = formula(ops.ITEM(ops.SHAPE(ops.A), axis))
    return w.integer(length(Whole(array), dtype=np.int64), f"{array.hint}_{name}", 0)
