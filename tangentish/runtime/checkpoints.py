"""What a checkpoint needs in order to run a second time."""

import collections
import copy
import types
from collections.abc import Callable
from typing import Any

from .arrays import ARRAY
from .shadows import allocation, copy_with_strides, root_of, shadow_of_view
from .structures import children


def copy_together(values: Any) -> Any:
    """Copies that share containers and memory with each other just as the originals do."""
    views: collections.Counter[int] = collections.Counter()
    copy_containers(values, lambda array: views.update([id(root_of(array))]))
    memories: dict[int, Any] = {}

    def copied(array: Any) -> Any:
        if views[key := id(root_of(array))] == 1:
            return copy_with_strides(array)
        if key not in memories:
            memories[key] = copy_with_strides(allocation(array))
        return shadow_of_view(memories[key], array, allocation(array))

    return copy_containers(values, copied)


def copy_containers(values: Any, copy_array: Callable[[Any], Any] = lambda array: array) -> Any:
    copies: dict[int, Any] = {}

    def copied(value: Any) -> Any:
        if id(value) in copies:
            return copies[id(value)]
        if isinstance(value, ARRAY):
            return copies.setdefault(id(value), copy_array(value))
        if isinstance(value, tuple):
            parts = [copied(item) for item in value]
            return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)
        is_object = not isinstance(value, list | dict)
        items = (getattr(value, "__dict__", None) if is_object else None) or children(value)
        if is_object and (not items or isinstance(value, _CODE)):
            return value
        new = copies[id(value)] = copy.copy(value)
        for key, item in (items or {}).items():
            (object.__setattr__ if is_object else type(new).__setitem__)(new, key, copied(item))
        return new

    return copied(values)


_CODE = (type, types.ModuleType, types.FunctionType, types.MethodType)


def hand_over(buffers: list[Any], earlier: list[Any]) -> None:
    """What comes after a checkpoint has added to the first run's shadows. The second run's must start from there."""
    for buffer, first in zip(buffers, earlier, strict=True):
        buffer[...] = first
