"""Tuples, lists, dicts and objects: followed item by item where nothing changes them, and otherwise left to run."""

import operator
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from ..ir import calls
from ..ir.nodes import Aggregate, Attribute, Const, Form, Method, Move, Value, Var
from ..ir.types import ANY_KEY, NOTHING, ContainerType, Numeric, Opaque, TupleOf, Type, join_all
from .context import Context
from .values import Iterator, Virtual, stand_in_class


def concrete(cx: Context, value: Any) -> Value:
    """The value as something that generated code can pass to a function."""
    if isinstance(value, Iterator):
        value = cx.run(list, value)
    if stand_in_class(value):
        raise cx.refuse("a library's object is used in a way that only the tape follows")
    if isinstance(value, Virtual):
        raise cx.refuse("a local function or a bound method is used as a value")
    if isinstance(value, Const) and value.reference:
        value.reference.pins.add(cx.site)
    if isinstance(value, Aggregate) and any(not isinstance(item, Var) for item in value.items):
        return value.map(lambda item: concrete(cx, item))
    return value  # type: ignore[no-any-return]


def concrete_arguments(
    cx: Context, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[list[Value], dict[str, Value]]:
    return [concrete(cx, each) for each in args], {name: concrete(cx, each) for name, each in kwargs.items()}


def stored(cx: Context, given: Any) -> Value:
    """Like `concrete`, and also record the items' types in the container's cell."""
    value = concrete(cx, given)
    if isinstance(value, Aggregate):
        for key, item in value.entries():
            held = stored(cx, item).type
            if value.cell:
                value.cell.store(ANY_KEY if value.cls is list else key, held)
    return value


def create(cx: Context, cls: type, items: Sequence[Any], keys: Sequence[Hashable] | None = None) -> Value:
    """A new list, dict or object. It needs a variable only if some pass has seen it change."""
    cell = cx.new_cell()
    aggregate = Aggregate(cls, tuple(items), None if keys is None else tuple(keys), cell)
    if not cell.find().mutated:
        return aggregate
    return cx.emit(Form.NAME, [stored(cx, aggregate)], aggregate.type, move=Move(ANY_KEY))


def is_container(value: Any, *classes: type) -> bool:
    return isinstance(value.type, ContainerType | TupleOf) and issubclass(value.type.cls, classes or object)


def _key(container: Any, key: Any) -> Hashable:
    if is_container(container, list) or (isinstance(container.type, ContainerType) and is_container(container, tuple)):
        return ANY_KEY
    try:
        found = calls.literal(key)
        hash(found)
    except (LookupError, TypeError):
        return ANY_KEY
    length = len(container.type.items) if isinstance(container.type, TupleOf) else 0
    return found + length if length and isinstance(found, int) and found < 0 else found


def _held(of: Type, key: Hashable) -> Type:
    if isinstance(of, ContainerType):
        return of.cell.load(key)
    assert isinstance(of, TupleOf)
    return dict[Hashable, Type](enumerate(of.items)).get(key, NOTHING) if key is not ANY_KEY else join_all(of.items)


def load(cx: Context, container: Any, key: Any, function: Any = operator.getitem) -> Any:
    """`container[key]`, or with an `Attribute` as the function, that attribute."""
    if isinstance(container, Aggregate):
        try:
            known = calls.literal(key)
            if container.keys is None or issubclass(container.cls, tuple):
                found = container.items[known]
                return _sliced(cx, container, found) if isinstance(known, slice) else found
            return dict(container.entries())[known]
        except (LookupError, TypeError):
            container = stored(cx, container)  # let the program find the item, or raise
    if key.type == Opaque(slice):
        return _slice(cx, container, key)
    if isinstance(key.type, Opaque) and key.type.cls in (None, slice) and is_container(container, list, tuple):
        raise cx.refuse("a list is subscripted by a value of unknown type")
    place = _key(container, key)
    target = Var.of(_held(container.type, place), place if isinstance(place, str) and place.isidentifier() else "")
    if isinstance(container, Var) and isinstance(container.measures, tuple):
        target.measures = dict[Hashable, Any](enumerate(container.measures)).get(place)
    args = [container] if isinstance(function, Attribute) else [container, concrete(cx, key)]
    may_raise = isinstance(container.type, ContainerType) and function is operator.getitem
    return cx.emit(function, args, target, move=Move(place, loads=True), keep=may_raise and cx.frame.is_users)


def _sliced(cx: Context, container: Any, items: Sequence[Any]) -> Value:
    return create(cx, list, items) if is_container(container, list) else Aggregate(tuple, tuple(items))


def _slice(cx: Context, container: Any, key: Any) -> Value:
    if isinstance(container.type, TupleOf):
        try:
            positions = range(len(container.type.items))[calls.literal(key)]
            return _sliced(cx, container, [load(cx, container, Const(position)) for position in positions])
        except LookupError:
            pass
    return restructure(cx, operator.getitem, [container, key], list if is_container(container, list) else tuple)


def restructure(cx: Context, function: Any, args: Sequence[Any], cls: type, joins: int | None = None) -> Value:
    """A new container with items of the first argument, and of the one at `joins`."""
    args = [stored(cx, each) for each in args]
    cell = cx.new_cell()
    for source in (args[0], *([] if joins is None else [args[joins]])):
        entries = source.type.cell.find().entries if cls is dict else {ANY_KEY: _held(source.type, ANY_KEY)}
        for key, held in list(entries.items()):
            if held is not NOTHING:
                cell.store(key, held)
    return cx.emit(function, args, ContainerType(cls, cell), move=Move(ANY_KEY, joins=joins))


def change(
    cx: Context,
    function: Any,
    args: Sequence[Any],
    key: Any = None,
    stores: int | None = None,
    joins: int | None = None,
    loads: bool = False,
) -> Value:
    """An operation that changes the container in `args[0]`."""
    container = args[0]
    if not isinstance(container.type, ContainerType) or container.type.cls is tuple:
        raise cx.refuse("a tuple is assigned to")
    cell, place = container.type.cell, ANY_KEY if key is None else _key(container, key)
    if function is not operator.setitem and any(_may_be_same(cx, container, each) for each in cx.iterated):
        raise cx.refuse("a list changes its length while it is iterated over")
    if key is not None and isinstance(key.type, Numeric) and key.type.inexact:
        raise cx.refuse("a float is the key of a dict")
    if (
        key is not None
        and isinstance(key.type, Opaque)
        and key.type.cls in (None, slice)
        and is_container(container, list)
    ):
        raise cx.refuse("a list is subscripted by a value of unknown type")
    cell.mutate()
    if isinstance(container, Aggregate):
        return cx.unreachable("a container changes that was taken to be fixed")
    args = [stored(cx, each) for each in args]
    if stores is not None:
        cell.store(place, args[stores].type)
    if joins is not None:
        cell.store(ANY_KEY, _held(args[joins].type, ANY_KEY))
    result = cell.load(place) if loads else None
    return cx.emit(function, args, result, move=Move(place, stores, joins, loads), written=(0,))


def _may_be_same(cx: Context, container: Any, other: Any) -> bool:
    made = cx.definitions.get(container)
    is_newer = made and made.move and not made.move.loads and container.serial > getattr(other, "serial", -1)
    return container.type.cell.find() is other.type.cell.find() and isinstance(container, Var) and not is_newer


def call_list_method(cx: Context, owner: Any, name: str, args: Sequence[Any]) -> Value:
    method = Method(name)
    match name, len(args):
        case ("append", 1) | ("insert", 2):
            return change(cx, method, [owner, *args], stores=len(args))
        case "extend", 1:
            items = args[0] if is_container(args[0], list, tuple) else cx.run(list, args[0])
            return change(cx, method, [owner, items], joins=1)
        case ("pop", 0 | 1) | ("reverse" | "clear", 0):
            return change(cx, method, [owner, *args], loads=name == "pop")
        case "copy", 0:
            return cx.run(list, owner)  # type: ignore[no-any-return]
    raise cx.refuse(f"the list method {name} is called")
