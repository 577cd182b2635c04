"""Subscripts along an axis that is given by its number."""

from typing import Any

from ..annotations import Array


def index_along(index: Any, axis: int) -> Any:
    if axis == 0:
        return index
    if axis > 0:
        return (slice(None),) * axis + (index,)
    return (..., index) + (slice(None),) * (-1 - axis)


def along(a: Array, index: Any, axis: int) -> Array:
    return a[index_along(index, axis)]
