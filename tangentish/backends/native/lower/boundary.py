"""The parameters and results of a kernel."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ....ir import shapes
from ....ir.types import ANY_KEY, NONE, ContainerType, Numeric, TupleOf, Type
from ..loops import layouts
from ..loops.code import Assign, Element, Expression, Whole
from ..loops.integers import ONE, Linear, Variable
from ..loops.layouts import Buffer, Fixed, Group, Layout, Number, Optional
from ..loops.values import Array, Maybe, Scalar, Stack, Uncompilable, held_type, machine_type
from ..loops.writer import Flow, Writer
from ..runtime.notation import CLASSES
from ..unit_axes import Pattern, of_item


def _known(length: Any) -> Linear | None:
    if length == shapes.ONE:
        return Linear.of(1)
    literals = [atom for atom in length if type(atom) is int] if isinstance(length, frozenset) else []
    return Linear.of(literals[0]) if literals else None


def layout_for(of: Type, shape: Any = None) -> Layout:
    """The likeliest layout for a type. `shape` is an array's symbolic shape, or the one that the value measures."""
    if of.optional:
        return layouts.join(Fixed(None), layout_for(dataclasses.replace(of, optional=False), shape))
    parts = shape if isinstance(shape, tuple) else ()
    if isinstance(of, TupleOf):
        measured = parts if len(parts) == len(of.items) else [None] * len(of.items)
        return Group(tuple, tuple(map(layout_for, of.items, measured)))
    if of == NONE:
        return Fixed(None)
    if not isinstance(of, Numeric):
        cls = getattr(of, "cls", None)
        raise Uncompilable(f"a {cls.__name__}" if cls else "a value whose type is not known")
    if of.rank is None:
        raise Uncompilable("a value whose rank is not known")
    if not of.rank and not of.is_array:
        is_guess = np.float64 in of.dtypes and not of.dtypes.issubset(CLASSES)
        held_type(dtypes := of.dtypes & {float, np.float64} if is_guess else of.dtypes)
        return Number(dtypes, _known(shape) if dtypes == {int} else None)
    dtypes = frozenset({np.float64}) if np.float64 in of.dtypes and len(of.dtypes) > 3 else of.dtypes
    return Buffer(machine_type(dtypes), tuple(map(_known, parts)) if len(parts) == of.rank else (None,) * of.rank)


@dataclasses.dataclass
class OrNone:
    declaration: Any


def declared(layout: Layout, slots: Iterator[Variable]) -> Any:
    """The layout's type, for a `Declaration`. The slots must have been made `in_full`."""
    match layout:
        case Number(dtypes):
            for _ in layouts.slots_for(layout, "", in_full=True):
                next(slots)
            return dtypes
        case Buffer():
            return next(slots)
        case Group(cls, items) if cls is tuple:
            return tuple([declared(item, slots) for item in items])
        case Optional(inner):
            next(slots)
            return OrNone(declared(inner, slots))
        case Fixed(None):
            return None
    raise Uncompilable("a list of such items that outlasts the compiled code")


class Parameter(NamedTuple):
    variable: Variable
    declaration: Any


def receive(w: Writer, hint: str, layout: Layout, aliases: set[object]) -> tuple[Parameter, Any]:
    """Declare a parameter and unflatten its value. Its arrays belong to the alias classes in `aliases`."""
    slots = list(layouts.slots_for(layout, hint, in_full=True))
    variable = slots[0] if len(slots) == 1 else Variable(hint, None)
    if len(slots) > 1:
        w.add(Assign(tuple(slots), Whole(variable), w.origin))
    _come_from(w, slots, aliases)
    return Parameter(variable, declared(layout, iter(slots))), layouts.unflatten_guarded(w, layout, slots)


def receive_list(w: Writer, hint: str, entry: Layout, aliases: set[object]) -> tuple[Parameter, Stack]:
    slots = list(layouts.slots_for(entry, "entry", in_full=True))
    stack = Stack(Variable(hint, None), None, 0, entry, slots, is_shared=True, is_given=True)
    declared(entry, iter(slots))
    _come_from(w, slots, aliases)
    return Parameter(stack.variable, [stack]), stack


def entry_for(of: ContainerType, items_are_written: bool) -> Layout:
    """The layout of a list's entries. A shadow list has its primal's type, but holds 0-d arrays for numbers."""
    if of.cls not in (list, tuple) or not of.cell.find().entries:
        raise Uncompilable(f"a {of.cls.__name__}")
    layout = layout_for(of.cell.load(ANY_KEY))
    return _as_shadow(layout) if items_are_written else layout


def with_units(layout: Layout, pattern: Pattern) -> Layout:
    if isinstance(layout, Buffer) and isinstance(pattern, frozenset):
        return Buffer(layout.dtype, tuple(ONE if axis in pattern else each for axis, each in enumerate(layout.shape)))
    if isinstance(layout, Group):
        return Group(tuple, tuple(with_units(item, of_item(pattern, k)) for k, item in enumerate(layout.items)))
    return layout


def _as_shadow(layout: Layout) -> Layout:
    if isinstance(layout, Number):
        return Buffer(machine_type(layout.dtypes | {float}), ())
    return Group(tuple, tuple(map(_as_shadow, layout.items))) if isinstance(layout, Group) else layout


def _come_from(w: Writer, slots: list[Variable], aliases: set[object]) -> None:
    arrays = [slot for slot in slots if slot.shape is not None]
    w.sources |= aliases
    w.flows += [Flow(source, slot) for slot in arrays for source in aliases]


def add_result(w: Writer, value: Any, may_copy: bool, results: list[Expression], fresh: set[Variable]) -> Any:
    """Add a value to `results` and return its declaration. Its arrays join `fresh`, to be allocated by NumPy."""
    match value:
        case None:
            return None
        case tuple():
            return tuple([add_result(w, each, may_copy, results, fresh) for each in value])
        case Scalar():
            results += [value.expression, value.actual] if len(value.dtypes) > 1 else [value.expression]
            return value.dtypes
        case Maybe(is_present, layout, slots):
            results += [is_present, *(Element(each) if each.is_scalar else Whole(each) for each in slots)]
            fresh.update(slots)
            return OrNone(declared(layout, iter(slots)))
        case Stack(is_shared=True, is_given=False) if value.entry:
            declared(value.entry, iter(value.slots))
            results.append(Whole(value.variable))
            return [value]
        case Array():
            is_owned = value.is_whole and (value.variable in w.sources or w.is_allocated_here(value.variable))
            array = w.copy(value, hint=value.variable.hint) if may_copy and not is_owned else value
            variable = layouts.contiguous(w, array, may_copy=False)
            fresh.add(variable)
            results.append(Whole(variable))
            return variable
    raise Uncompilable("a value of this type that outlasts the compiled code")
