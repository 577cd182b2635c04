"""Nested tuples, lists, dicts and dataclasses of numbers."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from .arrays import ARRAY, DeviceArray, cupy
from .broadcasting import cast_like, expand
from .transfers import beside, device_array

Path = tuple[Any, ...]  # the keys that lead to a leaf

_LEAVES = (np.ndarray, float, int, np.generic)
_INEXACT = (float, complex, np.inexact)


def is_inexact(value: object) -> bool:
    """Whether a derivative can flow through the value itself."""
    if isinstance(value, _INEXACT):
        return True
    return isinstance(value, ARRAY) and value.dtype.kind in "fc"


def children(value: Any) -> dict[Any, Any] | None:
    """The items or fields of a container by key; None for a leaf."""
    if isinstance(value, _LEAVES):
        return None
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, dict):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def leaves(value: Any) -> Iterator[Any]:
    items = children(value)
    if items is None:
        yield value
    else:
        for item in items.values():
            yield from leaves(item)


def leaves_by_path(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if (items := children(value)) is None:
        yield path, value
    for key, item in (items or {}).items():
        yield from leaves_by_path(item, (*path, key))


def rebuild(cls: type, /, **fields: Any) -> Any:
    """A dataclass instance with these fields, made without running its constructor."""
    instance: Any = object.__new__(cls)
    for name, value in fields.items():
        object.__setattr__(instance, name, value)
    return instance


def with_fields(items: Iterable[Any], fields: tuple[str, ...]) -> Any:
    """A named tuple, such as `eigh` returns."""
    return _named_tuple(fields)(*items)


@functools.cache
def _named_tuple(fields: tuple[str, ...]) -> Any:
    return collections.namedtuple("Result", fields)


def map_leaves(function: Callable[..., Any], value: Any, *others: Any) -> Any:
    """A container like `value` of `function(leaf, *the others' leaves at that place)`."""
    items = children(value)
    if items is None:
        return function(value, *others)
    mapped = {key: map_leaves(function, item, *[_child(other, key) for other in others]) for key, item in items.items()}
    cls = type(value)
    if isinstance(value, collections.defaultdict):
        return cls(value.default_factory, mapped)
    if isinstance(value, dict):
        return cls(mapped)
    if isinstance(value, list | tuple):
        return cls(*mapped.values()) if hasattr(value, "_fields") else cls(mapped.values())
    return rebuild(cls, **{**getattr(value, "__dict__", {}), **mapped})


def _child(container: Any, key: Any) -> Any:
    if container is None:
        return None
    return container[key] if isinstance(container, (list, tuple, dict, ARRAY)) else getattr(container, key)


def leaf_at(value: Any, path: Path) -> Any:
    for key in path:
        value = value[key] if isinstance(value, list | tuple | dict) else getattr(value, key)
    return value


def copy_of(value: Any, copy_leaf: Callable[[Any], Any] = lambda leaf: leaf) -> Any:
    """New containers around the same leaves, or around copies of the arrays among them."""
    return map_leaves(lambda leaf: copy_leaf(leaf) if isinstance(leaf, ARRAY) else leaf, value)


def finish_gradient(argument: Any, adjoint: Any) -> Any:
    """The gradient as the caller gets it: fresh memory, and the argument's types throughout."""
    return map_leaves(_finish_leaf, argument, adjoint)


def delivered(derivative: Any, value: Any) -> Any:
    """The derivative with each leaf on the device of the value's."""

    def deliver(leaf: Any, like: Any) -> Any:
        if isinstance(like, DeviceArray):
            return device_array(leaf)
        return _finish_leaf(like, leaf) if isinstance(leaf, DeviceArray) else leaf

    return map_leaves(deliver, derivative, value)


def _finish_leaf(leaf: Any, adjoint: Any) -> Any:
    if not is_inexact(leaf):
        return None
    adjoint = 0.0 if adjoint is None else adjoint
    if not isinstance(leaf, _LEAVES) and isinstance(leaf, DeviceArray):
        return _finish_on_device(leaf, adjoint)
    adjoint = cast_like(beside(adjoint, leaf), np.result_type(leaf))
    if isinstance(leaf, np.ndarray):
        return np.array(expand(adjoint, leaf.shape))
    return type(leaf)(adjoint)


def _finish_on_device(leaf: Any, adjoint: Any) -> Any:
    with leaf.device:
        adjoint = device_array(adjoint)
        return cupy().full(leaf.shape, adjoint if leaf.dtype.kind == "c" else adjoint.real, leaf.dtype)
