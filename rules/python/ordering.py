"""`sorted`, as a gather by the order of the keys."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tangentish import adjoint

from ..annotations import Array


def sorting_order(keys: list[Any], reverse: bool) -> Array:
    return np.array(sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse), np.intp)


adjoint(sorting_order, constant=True, dtype=np.intp, rank=1)


@adjoint(sorted, composite=True)
def ordered(iterable: Iterable[Any], /, *, key: Callable[[Any], Any] | None = None, reverse: bool = False) -> list[Any]:
    items = list(iterable)
    keys = items if key is None else [key(item) for item in items]
    return [items[position] for position in sorting_order(keys, reverse)]
