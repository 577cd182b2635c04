"""`sorted` and its relatives, as a gather by the order of the keys."""

import bisect
import heapq
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..annotations import Array
from . import adjoint


def sorting_order(keys: list[Any], reverse: bool) -> Array:
    return np.array(sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse), np.intp)


adjoint(sorting_order, constant=True, dtype=np.intp, rank=1)


@adjoint(sorted, composite=True)
def ordered(iterable: Iterable[Any], /, *, key: Callable[[Any], Any] | None = None, reverse: bool = False) -> list[Any]:
    items = list(iterable)
    keys = items if key is None else [key(item) for item in items]
    return [items[position] for position in sorting_order(keys, reverse)]


@adjoint(heapq.nsmallest, composite=True)
def smallest(n: int, iterable: Iterable[Any], key: Callable[[Any], Any] | None = None) -> list[Any]:
    return sorted(iterable, key=key)[: max(n, 0)]


@adjoint(heapq.nlargest, composite=True)
def largest(n: int, iterable: Iterable[Any], key: Callable[[Any], Any] | None = None) -> list[Any]:
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


adjoint(bisect.bisect_left, bisect.bisect_right, constant=True, dtype=int)
