"""Shadows: adjoint buffers laid out like the memory that they belong to, so that views of the two correspond."""

import types
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from .broadcasting import cast_like
from .structures import children, is_inexact


def address(array: Any) -> int:
    return int(array.__array_interface__["data"][0])


def root_of(array: Any) -> Any:
    """The outermost array that this one is a view of."""
    root, owner = array, array.base
    while owner is not None:
        if isinstance(owner, np.ndarray):
            root = owner
        owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
    return root


def shares_memory(one: Any, other: Any) -> bool:
    return isinstance(one, np.ndarray) and isinstance(other, np.ndarray) and root_of(one) is root_of(other)


def zeros_with_strides(array: Any) -> Any:
    if array.flags.forc:
        return np.zeros_like(array, subok=False)
    low, high = byte_bounds(array)
    memory = np.zeros(-((low - high) // array.itemsize), array.dtype)
    return np.ndarray(array.shape, array.dtype, memory, address(array) - low, array.strides)


def copy_with_strides(array: Any) -> Any:
    """A copy on which `reshape` and `ravel` give a view exactly when they do on the original."""
    if array.flags.forc or overlaps_itself(array):
        return np.array(array)
    copy = zeros_with_strides(array)
    copy[...] = array
    return copy


def overlaps_itself(array: Any) -> bool:
    """Whether two entries may have one address, as in a broadcast or a sliding window."""
    reach = array.itemsize
    for stride, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1:
            if stride < reach:
                return True
            reach += stride * (length - 1)
    return False


def shadow_like(value: Any, depth: int = 8) -> Any:
    """Zeros for every float in the value. A scalar gets a 0-d array, which can be added to in place."""
    if is_inexact(value):
        return zeros_with_strides(value) if isinstance(value, np.ndarray) else np.zeros((), np.result_type(value))
    if isinstance(value, np.ndarray | int | np.integer):  # its place may hold a float at another time
        return np.zeros(np.shape(value))
    if isinstance(value, list | tuple):
        items = [shadow_like(item, depth - 1) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, dict):
        return {key: shadow_like(item, depth - 1) for key, item in value.items()}
    fields = getattr(value, "__dict__", None) or children(value)
    if depth > 0 and fields is not None and not isinstance(value, type | types.ModuleType | types.FunctionType):
        return types.SimpleNamespace(**shadow_like(dict(fields), depth))
    return np.zeros(())


def shadow_of_view(result: Any, base: Any, shadow: Any) -> Any:
    """The shadow of what `reshape` or the like returned: the same view of the shadow, or zeros if it copied."""
    if result is base:
        return shadow
    if not shares_memory(result, base) or not result.size:
        return shadow_like(result)
    memory = root_of(shadow)
    offset = address(shadow) - address(memory) + address(result) - address(base)
    return np.ndarray(result.shape, result.dtype, memory.ravel("K"), offset, result.strides)


def add_items(shadow: Any, adjoint: Any) -> None:
    """Add to a container's shadow an adjoint that is indexed like it, such as that of an array made from a list."""
    if shadow is None or adjoint is None:
        return
    if isinstance(shadow, np.ndarray):
        shadow += cast_like(adjoint, shadow.dtype)
    elif isinstance(shadow, types.SimpleNamespace):
        add_items(vars(shadow), children(adjoint))
    else:
        for key in shadow if isinstance(shadow, dict) else range(len(shadow)):
            add_items(shadow[key], adjoint.get(key) if isinstance(adjoint, dict) else adjoint[key])


def buffers_in(shadow: Any) -> list[Any]:
    if isinstance(shadow, np.ndarray):
        return [shadow]
    items = children(vars(shadow) if isinstance(shadow, types.SimpleNamespace) else shadow) or {}
    return [buffer for item in items.values() for buffer in buffers_in(item)]


def clear(buffers: list[Any]) -> None:
    for buffer in buffers:
        buffer[...] = 0.0


def unshared(result: Any) -> Any:
    """What a user's own operation returned, which may be its argument or a buffer that it will use again."""
    return result.copy("K") if isinstance(result, np.ndarray) else result


def snapshot(value: Any) -> Any:
    """The value as it is now, safe from later writes."""
    if isinstance(value, np.ndarray):
        return value.copy("K")
    if isinstance(value, list):
        return [snapshot(item) for item in value]
    if isinstance(value, tuple):
        return tuple([snapshot(item) for item in value])
    return value.copy() if hasattr(value, "tocsr") else value  # a sparse matrix
