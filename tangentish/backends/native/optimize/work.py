"""Estimate the work of a loop, to decide whether threads may repay their cost."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from .... import tuning
from ..loops import code
from ..loops import opcodes as ops
from ..loops.code import Apply, For, Statement, While
from ..loops.integers import Linear


class Work(NamedTuple):
    """Roughly how many operations a statement has, and the lengths of the loops around it."""

    weight: int
    lengths: tuple[Linear, ...]

    @property
    def most(self) -> float:
        return self.weight and self.weight * math.prod(each.constant or math.inf for each in self.lengths)


def work_of(loop: For) -> list[Work]:
    varying = code.defined_in(loop)

    def visit(statement: Statement, lengths: tuple[Linear, ...]) -> Iterator[Work]:
        if isinstance(statement, For | While):
            length = statement.length if isinstance(statement, For) else None
            is_known = length is not None and (statement is loop or varying.isdisjoint(length.symbols))
            lengths = (*lengths, length if length and is_known else Linear.of(tuning.GUESSED_LENGTH))
        else:
            entries = sum(bool(each.indices and each.variable.shape) for each in code.own_accesses(statement))
            yield Work(code.cost_of(code.expressions_of(statement)) + entries, lengths)
        for each in (each for body in code.bodies_of(statement) for each in body):
            yield from visit(each, lengths)

    return list(visit(loop, ()))


def may_repay(loop: For, is_likely_short: bool) -> bool:
    """Whether it may be long enough for two threads. One that is likely to be short must also hide a call."""
    if abs(loop.bounds[2].constant or 0) != 1 or (loop.length.constant or math.inf) < tuning.MIN_PARALLEL_LENGTH:
        return False
    parts = work_of(loop)
    unknown = max((sum(each.constant is None for each in work.lengths) for work in parts), default=0)
    least = tuning.MIN_PARALLEL_COST_IF_SHORT if is_likely_short and unknown == 1 else tuning.MIN_PARALLEL_COST
    may_be_long = sum(each.most for each in parts) >= 2 * tuning.WORK_PER_THREAD
    return may_be_long and sum(each.weight for each in parts) >= least


def estimate(loop: For, scale: float = 1.0) -> Apply:
    merged: dict[object, Work] = {}
    for weight, lengths in work_of(loop):
        key = tuple(each.key for each in lengths)
        merged[key] = Work(weight + (merged[key].weight if key in merged else 0), lengths)
    return ops.ADD(*(ops.MUL(scale * weight, *lengths) for weight, lengths in merged.values() if weight))
