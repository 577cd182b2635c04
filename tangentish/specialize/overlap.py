"""The static form takes its inputs for separate memory. Where it writes to one, each call checks that."""

import collections
from collections.abc import Iterator, Sequence
from typing import Any

from ..frontend.descriptions import DEEPEST, fields_of, is_record
from ..ir.types import Opaque
from ..runtime.arrays import ARRAY
from ..runtime.checks import NUMBERS
from ..runtime.shadows import root_of, share_entries
from ..taped.table import reachable


def _mutable_parts(value: Any, depth: int = 0) -> Iterator[Any]:
    if isinstance(value, NUMBERS):
        return
    if isinstance(value, ARRAY):
        yield value
    elif depth <= DEEPEST and (isinstance(value, list | tuple | dict) or is_record(type(value))):
        yield from () if isinstance(value, tuple) else (value,)
        items = (
            value
            if isinstance(value, list | tuple)
            else (value if isinstance(value, dict) else fields_of(value)).values()
        )
        for item in items:
            yield from _mutable_parts(item, depth + 1)
    elif not callable(value) and not Opaque(type(value)).is_inert:  # as a sparse matrix has its arrays
        yield from (each for each in reachable([value]) if isinstance(each, ARRAY))


def overlaps(inputs: Sequence[Any], written: Sequence[int]) -> bool:
    """Whether anything in a written input is also reached in another way."""
    seen: collections.defaultdict[int, list[tuple[Any, int]]] = collections.defaultdict(list)
    for position, value in enumerate(inputs):
        for part in _mutable_parts(value):
            is_array = isinstance(part, ARRAY)
            relatives = seen[id(root_of(part) if is_array else part)]
            for other, other_position in relatives:
                if (position in written or other_position in written) and (not is_array or share_entries(part, other)):
                    return True
            relatives.append((part, position))
    return False
