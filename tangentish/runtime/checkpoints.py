"""Copy a checkpoint's inputs, so that it can run a second time."""

import collections
from collections.abc import Callable
from typing import Any

from ..objects.arrays import ARRAY
from ..objects.registry import schema_of
from .memory import allocation, copy_with_strides, root_of
from .shadows import shadow_of_view


def copy_together(values: Any) -> Any:
    """Copy the values, keeping the aliasing among their containers and their memory."""
    views: collections.Counter[int] = collections.Counter()
    copy_containers(values, lambda array: views.update([id(root_of(array))]))
    memories: dict[int, Any] = {}

    def copied(array: Any) -> Any:
        if views[key := id(root_of(array))] == 1:
            return copy_with_strides(array)
        if key not in memories:
            memories[key] = copy_with_strides(allocation(array))
        return shadow_of_view(memories[key], array, allocation(array))

    copies = copy_containers(values, copied)
    memories.clear()
    return copies


def copy_containers(values: Any, copy_array: Callable[[Any], Any] = lambda array: array) -> Any:
    """Copy every container and object, keeping sharing and cycles, and apply `copy_array` to each array."""
    copies: dict[int, Any] = {}

    def copied(value: Any) -> Any:
        if id(value) in copies:
            return copies[id(value)]
        if isinstance(value, ARRAY):
            return copies.setdefault(id(value), copy_array(value))
        if not (schema := schema_of(type(value))):
            return value
        if schema.fill:  # made first and filled afterwards, since its parts may lead back to it
            copies[id(value)] = schema.build(value, {})
        parts = {key: copied(part) for key, part in schema.parts(value).items()}
        if not schema.fill:
            return schema.build(value, parts)
        schema.fill(copies[id(value)], parts)
        return copies[id(value)]

    try:
        return copied(values)
    finally:
        copies.clear()  # `copied` refers to itself, and would keep them until the next garbage collection


def hand_over(buffers: list[Any], earlier: list[Any]) -> None:
    """Start the second run's shadows from the first run's, to which the code after the checkpoint has added."""
    for buffer, first in zip(buffers, earlier, strict=True):
        buffer[...] = first
