"""Go through nested containers leaf by leaf, as far as their types tell."""

import operator
import types
from collections.abc import Callable
from typing import Any

from ..ir import calls
from ..ir.nodes import Aggregate, Const
from ..ir.types import NONE, NOTHING, ContainerType
from ..objects.registry import is_structure
from . import containers, iteration
from .context import Context
from .values import Consumer, Generator, Iterator, Slot


def map_leaves(cx: Context, function: Callable[..., Any], value: Any, *others: Any, plain: bool = False) -> Any:
    """Lower `runtime.map_leaves`. With `plain`, it enters every object and builds built-in containers."""
    if value.type is NOTHING:
        return value
    if not containers.is_container(value) or not (plain or is_structure(value.type.cls)):
        return function(value, *others)
    if value.type.optional:
        raise cx.refuse("a container of differentiated values may be None")
    kind = next((each for each in (list, tuple, dict) if issubclass(value.type.cls, each)), types.SimpleNamespace)
    cls, read = kind if plain else value.type.cls, getattr if kind is types.SimpleNamespace else operator.getitem

    def entry(key: Any, item: Any) -> Any:
        parts = (other if other.type == NONE else cx.run(read, other, key) for other in others)
        return map_leaves(cx, function, item, *parts, plain=plain)

    if kind in (list, tuple):
        if (items := iteration.known_items(cx, value)) is not None:
            mapped = [entry(Const(position), item) for position, item in enumerate(items)]
            return containers.create(cx, list, mapped) if kind is list else Aggregate(cls, tuple(mapped))
        return _collect(cx, kind, Iterator("enumerate", (value, Const(0)), None), entry)
    assert isinstance(value.type, ContainerType)
    if isinstance(value, Aggregate) or value.type.cell.find().keys_are_fixed:
        keys = list(value.keys or () if isinstance(value, Aggregate) else value.type.cell.find().entries)
        mapped = [entry(key, cx.run(read, value, key)) for key in map(calls.constant, keys)]
        return containers.create(cx, cls, mapped, keys)
    if kind is not dict:
        raise cx.refuse("an object that changes is differentiated twice")
    return _collect(
        cx, dict, Iterator("items", (value,), None), lambda *pair: Aggregate(tuple, (pair[0], entry(*pair)))
    )


def _collect(cx: Context, cls: type, pairs: Iterator, entry: Callable[..., Any]) -> Any:
    def push(consume: Consumer, stop: Slot | None) -> None:
        iteration.for_each(cx, pairs, lambda pair: consume(entry(*pair.items)))

    return cx.run(cls, Generator("generator", (), cx.loop_depth, push=push))
