"""Shadows: adjoint buffers laid out like the memory that they belong to, so that views of the two correspond."""

import types
from typing import Any

import numpy as np

from ..objects.arrays import ARRAY, array_module
from ..objects.registry import RECORD, as_plain, parts_of, schema_of
from .memory import address, shares_memory, view_at, zeros_with_strides
from .structures import children, is_inexact
from .transfers import beside


def shadow_like(value: Any, depth: int = 8, library: Any = np) -> Any:
    """A zero shadow for every number in the value. A scalar gets a 0-d array, which can be added to in place."""
    if is_inexact(value):
        is_array = isinstance(value, ARRAY)
        return zeros_with_strides(value, library) if is_array else library.zeros((), np.result_type(value))
    if isinstance(value, (int, np.integer, ARRAY)):  # the same variable or item may hold a float later
        return library.zeros(np.shape(value))
    if (schema := schema_of(type(value))) and (depth > 0 or schema is not RECORD):
        return as_plain(
            schema, {key: shadow_like(part, depth - 1, library) for key, part in schema.parts(value).items()}
        )
    return library.zeros(())


def shadow_of_view(shadow: Any, result: Any, base: Any) -> Any:
    """The shadow of what `reshape` or the like returned: the same view of the shadow, or zeros if it copied."""
    if result is base and isinstance(base, ARRAY):  # a scalar that is passed through counts as copied
        return shadow
    if not (shares_memory(result, base) and result.size and is_inexact(result)):  # integers pass no adjoint on
        return shadow_like(result, library=array_module(shadow))
    return view_at(shadow, address(result) - address(base), result)


def add_items(shadow: Any, adjoint: Any) -> None:
    """Add to a container's shadow an adjoint that is indexed like it, such as that of an array made from a list."""
    if shadow is None or adjoint is None:
        return
    if isinstance(shadow, ARRAY):
        shadow += beside(adjoint if shadow.dtype.kind == "c" else np.real(adjoint), shadow)
    elif isinstance(shadow, types.SimpleNamespace):
        add_items(vars(shadow), children(adjoint))
    else:
        for key in shadow if isinstance(shadow, dict) else range(len(shadow)):
            add_items(shadow[key], adjoint.get(key) if isinstance(adjoint, dict) else adjoint[key])


def buffers_in(shadow: Any) -> list[Any]:
    if isinstance(shadow, ARRAY):
        return [shadow]
    return [buffer for part in (parts_of(shadow) or {}).values() for buffer in buffers_in(part)]


def clear(buffers: list[Any]) -> None:
    for buffer in buffers:
        buffer[...] = 0.0
