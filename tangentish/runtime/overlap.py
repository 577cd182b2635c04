"""Check that inputs which the compiled code assumes to be separate do not alias."""

import collections
import math
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any

import numpy as np

from ..objects.arrays import ARRAY
from ..objects.registry import schema_of
from .memory import address, extent, root_of, share_entries

_FEW_VIEWS = 8  # of one allocation: comparing these in pairs beats marking their entries


def overlaps(
    inputs: Iterable[Any], written: Container[int], arrays_in: Callable[[Any], Iterable[Any]] = lambda _: ()
) -> bool:
    """Whether any array or mutable container in a written input is also reachable by another path.

    `arrays_in` finds the arrays inside an object that has no schema.
    """
    entered: dict[int, bool] = {}  # each container and object, with whether it is in a written input
    views: collections.defaultdict[int, list[tuple[Any, bool]]] = collections.defaultdict(list)
    # The written inputs go first, so that an object need not be entered twice.
    for position, value in sorted(enumerate(inputs), key=lambda pair: pair[0] not in written):
        pending, is_written = [value], position in written
        while pending:
            if isinstance(part := pending.pop(), ARRAY):
                views[id(root_of(part))].append((part, is_written))
            elif not (schema := schema_of(type(part))):
                pending += arrays_in(part)
            elif id(part) not in entered or not schema.fill:
                entered[id(part)] = is_written
                pending += schema.parts(part).values()
            elif entered[id(part)]:
                return True
    return any(any(shared_views(group)) for group in views.values() if len(group) > 1)


def shared_views(views: list[tuple[Any, bool]]) -> Iterator[bool]:
    """For each flagged view of one allocation, whether it has an entry in common with any other view."""
    flagged = [place for place, (_, flag) in enumerate(views) if flag]
    arrays = [array for array, _ in views]
    if len(flagged) <= _FEW_VIEWS:
        return (any(share_entries(arrays[k], each) for each in arrays[:k] + arrays[k + 1 :]) for k in flagged)
    counts = _counters(arrays)
    for count in counts:
        count[...] = np.minimum(count, 1) + 1
    return (bool(np.any(counts[place] > 1)) for place in flagged)


def _counters(arrays: list[Any]) -> list[Any]:
    """Views of one buffer of zeros, which overlap exactly as the arrays do."""
    spans = [[address(each) + end for end in extent(each)] for each in arrays if each.size] or [[0, 0]]
    low, high = min(span[0] for span in spans), max(span[1] for span in spans)
    starts = [address(each) - low if each.size else 0 for each in arrays]
    unit = math.gcd(*starts, *(size for each in arrays for size in (each.itemsize, *each.strides)))
    buffer = np.zeros((high - low) // unit + 1, np.uint8)
    return [
        np.lib.stride_tricks.as_strided(
            buffer[start // unit :], (*each.shape, each.itemsize // unit), (*(step // unit for step in each.strides), 1)
        )
        for each, start in zip(arrays, starts, strict=True)
    ]
