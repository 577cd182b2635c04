"""Walk and map over structures: nested registered containers and dataclasses."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ..objects.arrays import ARRAY
from ..objects.devices import library_of_class
from ..objects.extensions import EXTENSIONS, extension_of
from ..objects.registry import RECORD, Parts, fields_of, is_structure, part_at, schema_of
from .broadcasting import cast_like, expand
from .transfers import beside

Path = tuple[Any, ...]  # the keys that lead to a leaf

_LEAVES = (np.ndarray, float, int, np.generic)
_INEXACT = (float, complex, np.inexact)


def is_inexact(value: object) -> bool:
    """Whether a derivative can flow through the value itself."""
    if isinstance(value, _INEXACT):
        return True
    return isinstance(value, ARRAY) and value.dtype.kind in "fc"


def children(value: Any) -> Parts | None:
    """The parts that a gradient has too: a container's items, or a dataclass's declared fields. None for a leaf."""
    if isinstance(value, _LEAVES):
        return None
    if type(value) not in (tuple, list, dict) and (extension := extension_of(type(value))):
        return extension.parts(value)
    if not is_structure(type(value)):
        return None
    schema = schema_of(type(value))
    assert schema
    parts = schema.parts(value)
    if schema is RECORD:
        return {field.name: parts[field.name] for field in dataclasses.fields(value) if field.name in parts}
    return parts


def leaves(value: Any) -> Iterator[Any]:
    if type(value) in (tuple, list):
        items = value
    elif (parts := children(value)) is not None:
        items = parts.values()
    else:
        yield value
        return
    for item in items:
        if isinstance(item, _LEAVES):
            yield item
        else:
            yield from leaves(item)


def leaves_by_path(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if (items := children(value)) is None:
        yield path, value
    for key, item in (items or {}).items():
        yield from leaves_by_path(item, (*path, key))


def descendants(value: Any) -> Iterator[Any]:
    """The value and everything in it, at any depth. Unlike `leaves`, this allows a structure that holds itself."""
    parts, entered = [value], set()
    for part in parts:
        yield part
        if id(part) not in entered and (items := children(part)):
            entered.add(id(part))
            parts += items.values()


def expose_parts(value: Any, run: Callable[..., Any]) -> None:
    """Have each instance of a registered class in the value put all of its derivative into its parts."""
    for part in descendants(value) if EXTENSIONS else ():
        if (extension := extension_of(type(part))) and extension.expose:
            run(extension.expose, part)


def with_fields(items: Iterable[Any], fields: tuple[str, ...]) -> Any:
    """A named tuple, such as `eigh` returns."""
    return _named_tuple(fields)(*items)


@functools.cache
def _named_tuple(fields: tuple[str, ...]) -> Any:
    return collections.namedtuple("Result", fields)


def map_leaves(function: Callable[..., Any], value: Any, *others: Any) -> Any:
    """A structure like `value` in which each leaf is `function(leaf, *the corresponding leaves of the others)`."""
    items = children(value)
    if items is None:
        return function(value, *others)
    mapped = {key: map_leaves(function, item, *[_child(other, key) for other in others]) for key, item in items.items()}
    if extension := extension_of(type(value)):
        return extension.build(value, mapped)
    schema = schema_of(type(value))
    assert schema
    return schema.build(value, {**_other_fields(value), **mapped} if schema is RECORD else mapped)


def _other_fields(instance: Any) -> Parts:
    """An instance's attributes without its cached properties, which must be recomputed from the new fields."""
    cls = type(instance)
    fields = fields_of(instance).items()
    return {name: each for name, each in fields if not isinstance(getattr(cls, name, None), functools.cached_property)}


def _child(container: Any, key: Any) -> Any:
    return None if container is None else part_at(container, key)


def leaf_at(value: Any, path: Path) -> Any:
    return functools.reduce(part_at, path, value)


def copy_of(value: Any, copy_leaf: Callable[[Any], Any] = lambda leaf: leaf) -> Any:
    """New containers around the same leaves, or around copies of the arrays among them."""
    return map_leaves(lambda leaf: copy_leaf(leaf) if isinstance(leaf, ARRAY) else leaf, value)


def finish_gradient(argument: Any, adjoint: Any) -> Any:
    """Convert an adjoint to the gradient that the caller gets: fresh memory, and the argument's types throughout."""
    return map_leaves(_finish_leaf, argument, adjoint)


def _finish_leaf(leaf: Any, adjoint: Any) -> Any:
    if not is_inexact(leaf):
        return None
    adjoint = 0.0 if adjoint is None else adjoint
    if not isinstance(leaf, _LEAVES) and (library := library_of_class(type(leaf))):
        return library.filled_like(leaf, adjoint)
    adjoint = cast_like(beside(adjoint, leaf), np.result_type(leaf))
    if isinstance(leaf, np.ndarray):
        return np.array(expand(adjoint, leaf.shape))
    return type(leaf)(adjoint)


def call_with_keywords(function: Any, keywords: Any, /, *args: Any, **named: Any) -> Any:
    return function(*args, **named, **keywords)
