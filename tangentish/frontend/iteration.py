"""`for`, unpacking, and whatever else consumes an iterable.

A sequence is walked by index, so that reading its items is an ordinary subscript with an ordinary adjoint.
"""

import collections.abc
import contextlib
import itertools
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..ir import calls, shape_inference
from ..ir.nodes import Aggregate, Const, Form, Method, Op, Value, Var, tuple_of
from ..ir.types import INT, NONE, NOTHING, UNKNOWN, ContainerType, Opaque, TupleOf, Type, is_foreign
from ..tuning import MAX_UNROLLED
from . import containers, control_flow, progress
from .context import Context
from .opaque import opaque, runs_users_code
from .values import Consumer, Generator, Iterator, Slot


def known_items(cx: Context, source: Any) -> list[Any] | None:
    """The items, if there is a fixed number of them."""
    if not _has_known_items(source):
        return None
    if isinstance(source, Aggregate):
        return [calls.constant(key) for key in source.keys or ()] if source.cls is dict else list(source.items)
    if not isinstance(source, Iterator):
        return [containers.load(cx, source, Const(position)) for position in range(len(source.type.items))]
    _spend(cx, source)
    first = source.parts[0]
    items = known_items(cx, first) or []
    match source.kind:
        case "enumerate":
            return [tuple_of([cx.run(operator.add, source.parts[1], Const(k)), item]) for k, item in enumerate(items)]
        case "reversed":
            return items[::-1]
        case "keys" | "values" | "items":
            return [_entry(source.kind, key, value) for key, value in zip(items, first.items, strict=True)]
    columns = [items, *(known_items(cx, part) or [] for part in source.parts[1:])]
    if source.kind == "strict zip" and len(set(map(len, columns))) > 1:
        raise cx.refuse("the arguments of zip differ in length")
    return list(map(tuple_of, zip(*columns, strict=False)))


def _has_known_items(source: Any) -> bool:
    if isinstance(source, Iterator):
        parts = source.parts if source.kind.endswith("zip") else source.parts[:1]
        return bool(parts) and all(map(_has_known_items, parts))
    if isinstance(source, Aggregate):
        return issubclass(source.cls, tuple | list | dict)
    return isinstance(source.type, TupleOf)


def _entry(kind: str, key: Any, value: Any) -> Any:
    return key if kind == "keys" else value if kind == "values" else tuple_of([key, value])


def _spend(cx: Context, iterator: Iterator) -> None:
    if iterator.depth is not None and (iterator.is_spent or iterator.depth < cx.loop_depth):
        raise cx.refuse("an iterator is consumed in more than one place")
    iterator.is_spent = True


def _is_record(value: Any) -> bool:
    return isinstance(value.type, ContainerType) and not issubclass(value.type.cls, list | tuple | dict)


def _iterable_of(cx: Context, source: Any) -> Any:
    """What an object's `__iter__` returns. Anything else stays."""
    if _is_record(source) and _is_record(source := cx.call(cx.run(getattr, source, Const("__iter__")), [])):
        raise cx.refuse("an object with __next__ is iterated over")
    return source


def for_each(cx: Context, source: Any, consume: Consumer, stop: Slot | None = None) -> None:
    """Lower `consume(item)` for the items of `source`, until the variable `stop` is true."""
    source = _iterable_of(cx, source)
    if cx.facts.is_for_jit and not stop and (counted := progress.range_behind(cx, source)):
        source = cx.run(progress.in_blocks, source, counted)
    if isinstance(source, Generator):
        _spend(cx, source)
        source.push(consume, stop)
        return
    is_long = isinstance(source, Aggregate) and source.cls is not dict and len(source.items) > MAX_UNROLLED
    if is_long or (items := known_items(cx, source)) is None:
        _loop_over(cx, source, consume, stop)
        return
    site = cx.unique("unrolled")
    for position, item in enumerate(items):
        going = control_flow.negation(cx, control_flow.truth(cx, cx.value_in(stop))) if stop else Const(True)
        with cx.within(cx.frame, (site, position)):
            cx.site = cx.path
            control_flow.branch(cx, going, lambda: consume(item))  # noqa: B023


@dataclass
class _Walk:
    """What one loop advances through: sequences by index, and other iterables by Python's own protocol."""

    lengths: list[Value] = field(default_factory=list)
    streams: list[Value] = field(default_factory=list)
    lists: list[Any] = field(default_factory=list)
    item_types: dict[Value, Type] = field(default_factory=dict)  # of the streams for which it is known
    is_indexed: bool = False
    is_strict: bool = False


_Reader = Callable[[Value, collections.abc.Iterator[Value]], Any]


def _reader(cx: Context, source: Any, walk: _Walk) -> _Reader:
    """Add the source to the walk; return how to get its item from the index and the streams' items."""
    if isinstance(source := _iterable_of(cx, source), Generator):
        source = collect(cx, source)
    if containers.is_container(source, dict):
        source = Iterator("keys", (source,), None)
    if isinstance(source, Iterator):
        _spend(cx, source)
        return _combined_reader(cx, source, walk)
    if calls.numeric(source) or containers.is_container(source) or source.type == Opaque(range):
        walk.is_indexed = True
        walk.lengths.append(cx.run(len, source))
        walk.lists += [source] if isinstance(source.type, ContainerType) else []
        return lambda index, _: _read(cx, source, index)
    if runs_users_code([source], makes_text=False):
        source = opaque(cx, iter, [source], {}, "an object's iterator is not followed", writes=False)
    walk.streams.append(containers.concrete(cx, source))
    if progress.range_behind(cx, source):
        walk.item_types[source] = INT
    if (made := cx.definitions.get(source)) and made.function is np.ndindex:
        shape = shape_inference.described(tuple_of(made.args))
        walk.item_types.update({source: TupleOf((INT,) * len(shape))} if isinstance(shape, tuple) else {})
    return lambda _, streamed: next(streamed)


def _read(cx: Context, source: Any, index: Value) -> Any:
    item = cx.run(operator.getitem, source, index)
    if item in cx.definitions:
        cx.definitions[item].keep = False  # the index is in range
    return item


def _combined_reader(cx: Context, source: Iterator, walk: _Walk) -> _Reader:
    first = source.parts[0]
    if source.kind == "reversed":
        return _reader(cx, cx.run(operator.getitem, first, calls.constant(slice(None, None, -1))), walk)
    if source.kind == "enumerate":
        read, walk.is_indexed = _reader(cx, first, walk), True
        start = source.parts[1]
        return lambda index, streamed: tuple_of(
            [index if calls.is_constant(start, 0) else cx.run(operator.add, index, start), read(index, streamed)]
        )
    if source.kind.endswith("zip"):
        walk.is_strict |= source.kind == "strict zip"
        readers = [_reader(cx, part, walk) for part in source.parts]
        return lambda index, streamed: tuple_of([read(index, streamed) for read in readers])
    containers.stored(cx, first)
    kinds = {type(key) for key in first.type.cell.find().entries}
    keys = cx.emit(Method("keys"), [first], UNKNOWN, rule=calls.EFFECTFUL)
    walk.streams.append(keys)
    walk.item_types[keys] = (
        NOTHING if not kinds else INT if kinds == {int} else Opaque(str) if kinds == {str} else UNKNOWN
    )

    def entry(_: Value, streamed: collections.abc.Iterator[Value]) -> Any:
        key = next(streamed)
        return key if source.kind == "keys" else _entry(source.kind, key, _read(cx, first, key))

    return entry


def _item_type(stream: Value) -> Type:
    if stream.type in (NOTHING, NONE):
        return NOTHING
    if stream.type in (Opaque(range), Opaque(str)):
        return INT if stream.type == Opaque(range) else stream.type
    return Opaque(foreign=is_foreign(stream.type) and not _is_collection(getattr(stream.type, "cls", None)))


def _is_collection(cls: type | None) -> bool:
    return cls is not None and cls.__module__ in ("builtins", "collections", "itertools")


def _loop_over(cx: Context, source: Any, consume: Consumer, stop: Slot | None) -> None:
    if isinstance(source, Iterator) and source.kind == "reversed" and source.parts[0].type == Opaque(range):
        _spend(cx, source)
        source = cx.emit(reversed, source.parts, Opaque(range))  # the reverse sweep knows how to undo this
    walk = _Walk(streams=[source] if source.type == Opaque(range) else [])
    read = (lambda _, streamed: next(streamed)) if walk.streams else _reader(cx, source, walk)
    lengths = list({each.measures or each if isinstance(each, Var) else each: each for each in walk.lengths}.values())
    if len(lengths) > 1 and not walk.is_strict:
        lengths = [cx.emit(min, lengths, INT)]
    counters = [cx.emit(range, [length], Opaque(range)) for length in lengths]
    if walk.is_indexed and not counters:
        counters = [cx.emit(itertools.count, [], Opaque(itertools.count), rule=calls.EFFECTFUL)]
    sources = [*counters, *walk.streams]
    types = [INT] * len(counters) + [walk.item_types.get(stream) or _item_type(stream) for stream in walk.streams]
    if len(sources) == 1:
        iterable, item = sources[0], Var.of(types[0], "i" if counters else "item")
    else:
        strictly = {"strict": Const(True)} if walk.is_strict else {}
        iterable, item = (
            cx.emit(zip, sources, UNKNOWN, kwargs=strictly, rule=None),
            Var.of(TupleOf(tuple(types)), "items"),
        )

    def body() -> None:
        items = [item] if len(sources) == 1 else known_items(cx, item) or []
        consume(read(items[0], iter(items[len(counters) :])))

    cx.iterated += walk.lists
    try:
        control_flow.repeat(cx, body, iterable, item, stop=stop)
    finally:
        del cx.iterated[len(cx.iterated) - len(walk.lists) :]


def collect(cx: Context, source: Any, cls: type = list) -> Any:
    """`list(source)`, or `dict(source)` of pairs. It stays an aggregate if no item is made in a branch or loop."""
    result, block = containers.create(cx, cls, [], () if cls is dict else None), cx.block
    if isinstance(result, Var):
        result.name = "items"
    found: dict[Any, Any] = {}

    def add(item: Any) -> None:
        key, item = unpack(cx, item, 2) if cls is dict else (Const(len(found)), item)
        if isinstance(result, Aggregate):
            with contextlib.suppress(LookupError):
                if cx.block is block:
                    found[calls.literal(key)] = item
                    return
        if cls is dict:
            containers.change(cx, operator.setitem, [result, key, item], key, stores=2)
        else:
            containers.call_list_method(cx, result, "append", [item])

    for_each(cx, source, add)
    if isinstance(result, Aggregate):
        return Aggregate(cls, tuple(found.values()), tuple(found) if cls is dict else None, result.cell)
    return result


def unpack(cx: Context, source: Any, count: int, star: int | None = None) -> list[Any]:
    """The values for `count` targets, of which the one at `star` takes a list of the spare items."""
    if isinstance(source, Iterator) and not _has_known_items(source):
        source = collect(cx, source)
    after = 0 if star is None else count - star - 1
    is_whole_tuple = isinstance(source, Var) and isinstance(source.type, TupleOf) and star is None
    if not is_whole_tuple and (items := known_items(cx, source)) is not None:
        if len(items) < count - 1 or (star is None and len(items) != count):
            return [cx.unreachable("the number of values is not the number of targets")] * count
        if star is None:
            return items
        end = len(items) - after
        return [*items[:star], containers.create(cx, list, items[star:end]), *items[end:]]
    is_sequence = calls.numeric(source) or containers.is_container(source, list, tuple)
    if star is None:
        # For a sequence this only checks the length. The subscripts below are merged back into it at the end.
        targets = tuple(Var.of(NOTHING if is_sequence else _item_type(source)) for _ in range(count))
        rule = calls.PLAIN if is_sequence else None
        cx.append(Op(Form.UNPACK, (containers.concrete(cx, source),), cx.origin, {}, targets, True, rule, keep=True))
        return [_read(cx, source, Const(position)) for position in range(count)] if is_sequence else list(targets)
    source = source if is_sequence else collect(cx, source)
    head = [cx.run(operator.getitem, source, Const(position)) for position in range(star)]
    spare = cx.run(list, cx.run(operator.getitem, source, calls.constant(slice(star, -after or None))))
    if star and after:
        cx.run(operator.getitem, source, Const(count - 2))  # raises if the two ends overlap
    return [*head, spare, *(cx.run(operator.getitem, source, Const(position)) for position in range(-after, 0))]
