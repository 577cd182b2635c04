"""Batching rules for reading and writing through a subscript."""

from typing import Any

import numpy as np

from ..frontend import iteration
from ..ir import calls
from ..ir.nodes import Aggregate, Const, Op, Value, tuple_of
from ..ir.types import NONE, Numeric, Opaque, TupleOf
from .batch import WHOLE_AXIS, Batch

_ELLIPSIS = Const(...).type


def _parts(batch: Batch, index: Value) -> list[Any] | None:
    """The parts of an index that is the same for all examples, if a new first axis would stay in front."""
    parts = iteration.known_items(batch.cx, index) if isinstance(index.type, TupleOf) else [index]
    if parts is None or batch.has(*parts):
        return None
    numbers = [place for place, each in enumerate(parts) if each.type not in (Opaque(slice), NONE, _ELLIPSIS)]
    if not all(isinstance(parts[k].type, Numeric) or isinstance(parts[k], Aggregate) for k in numbers):
        return None
    are_adjacent = not numbers or numbers[-1] - numbers[0] < len(numbers)
    return parts if are_adjacent or calls.is_basic(index.type) else None


def read(batch: Batch, op: Op) -> Any:
    array, index = op.args
    if not calls.numeric(array):
        return None
    if (parts := _parts(batch, index)) is not None:
        return batch.again(op, [array, tuple_of([WHOLE_AXIS, *parts])]) if parts else array
    if not (batch.has(index) and calls.numeric(index) and index.type.only(np.integer)):
        return None
    if not batch.has(array):
        return batch.again(op, op.args)
    examples = batch.aligned(batch.run(np.arange, batch.size), batch.rank(index))
    return batch.again(op, [array, tuple_of([examples, index])])


def write(batch: Batch, op: Op) -> Any:
    if len(op.args) != 3 or not calls.numeric(op.args[0]):
        return None
    array, index, value = op.args
    if (parts := _parts(batch, index)) is None or (batch.has(value) and not calls.numeric(value)):
        return None
    if batch.has(value):
        if (rank := _selected_rank(batch.rank(array), parts)) is None or rank < batch.rank(value):
            return None
        value = batch.aligned(value, rank)
    return batch.again(op, [array, tuple_of([WHOLE_AXIS, *parts]), value])


def _selected_rank(rank: int, parts: list[Any]) -> int | None:
    advanced = 0
    for part in parts:
        if part.type == NONE:
            rank += 1
        elif part.type not in (Opaque(slice), _ELLIPSIS):
            if part.type.rank is None or not (part.type.only(int, np.integer) or part.type.only(np.bool_)):
                return None
            is_mask = part.type.only(np.bool_)
            rank, advanced = rank - (part.type.rank if is_mask else 1), max(advanced, 1 if is_mask else part.type.rank)
    return rank + advanced
