"""Subscripts along an axis that is given by its number, and the ranks of results along one."""

from typing import Any

from ..annotations import Array, Axis


def index_along(index: Any, axis: int) -> Any:
    if axis == 0:
        return index
    if axis > 0:
        return (slice(None),) * axis + (index,)
    return (..., index) + (slice(None),) * (-1 - axis)


def flat_or_same_rank(a: int, axis: Axis) -> int:
    """The `rank` of a function that flattens `a` if it is given no axis, and takes a scalar for a vector."""
    return 1 if axis is None else max(a, 1)


def reduced_rank(a: int, axis: Axis, keepdims: bool = False) -> int:
    if keepdims:
        return a
    return 0 if axis is None else max(a - (len(axis) if isinstance(axis, tuple | list) else 1), 0)


def along(a: Array, index: Any, axis: int) -> Array:
    return a[index_along(index, axis)]
