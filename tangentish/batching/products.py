"""Batching rules for products. Where one factor is the same for all examples, the result is one matrix product."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import runtime
from ..ir import calls
from ..ir.nodes import Const, Op, Var, tuple_of
from ..ir.types import Numeric
from ..templates.registry import rule_for
from .batch import WHOLE_AXIS, Batch

_NEW_AXIS = Const(None)


def matmul(batch: Batch, op: Op) -> Any:
    if len(op.operands) != 2 or not all(map(calls.numeric, op.args)):
        return None
    is_dot = op.function not in (operator.matmul, np.matmul)
    if is_dot and not all(batch.rank(each) in (1, 2) for each in op.args):
        return None
    return _product(batch, op.args[0], op.args[1], lambda *pair: batch.run(operator.matmul, *pair))


def guarded(batch: Batch, op: Op) -> Any:
    product, *factors = op.args
    if op.kwargs or not all(map(calls.numeric, factors)):
        return None

    def multiply(left: Any, right: Any) -> Any:
        ranks = left.type.rank, right.type.rank
        target = Var.of(Numeric(op.target.type.dtypes, max(ranks) - (1 in ranks), True))
        return batch.marked(batch.cx.emit(runtime.guarded_product, [product, left, right], target, rule=op.rule))

    if calls.is_constant(product, "matmul"):
        return _product(batch, factors[0], factors[1], multiply)
    rule = rule_for(getattr(product, "value", None))
    is_stacked = rule and rule.stacks and len(set(map(batch.rank, factors))) == 1
    return batch.again(op, op.args) if is_stacked else None


def _product(batch: Batch, left: Any, right: Any, multiply: Callable[[Any, Any], Any]) -> Any:
    ranks = batch.rank(left), batch.rank(right)
    if not batch.has(right) and ranks[0] == 1 and ranks[1] <= 2:
        return multiply(left, right)
    if not batch.has(left) and ranks[1] == 1 and ranks[0] <= 2:
        return multiply(right, batch.cx.run(np.transpose, left) if ranks[0] == 2 else left)
    if not batch.has(right) and ranks[0] == 2 and ranks[1] <= 2:
        rows, inner = batch.shape(left)
        stacked = batch.run(np.reshape, left, tuple_of([batch.cx.run(operator.mul, batch.size, rows), inner]))
        return batch.run(np.reshape, multiply(stacked, right), tuple_of([batch.size, rows, *batch.shape(right)[1:]]))
    if ranks[0] == 1:
        left = _with_axis(batch, left, Const(...), _NEW_AXIS, WHOLE_AXIS)
    if ranks[1] == 1:
        right = _with_axis(batch, right, Const(...), _NEW_AXIS)
    rank = max(*ranks, 2)
    result = multiply(batch.aligned(left, rank), batch.aligned(right, rank))
    kept = [Const(0) if each == 1 else WHOLE_AXIS for each in ranks]
    return batch.marked(batch.index(result, Const(...), *kept)) if 1 in ranks else result


def _with_axis(batch: Batch, value: Any, *index: Any) -> Any:
    result = batch.index(value, *index)
    return batch.marked(result) if batch.has(value) else result


def outer(batch: Batch, op: Op) -> Any:
    if len(op.operands) != 2 or not all(calls.numeric(each) and batch.rank(each) == 1 for each in op.args):
        return None
    column = _with_axis(batch, op.args[0], Const(...), _NEW_AXIS)
    return batch.run(operator.mul, column, batch.aligned(op.args[1], 2))


def solve(batch: Batch, op: Op) -> Any:
    """One factorisation serves all the right-hand sides."""
    matrix, right = op.operands
    if (
        batch.has(matrix)
        or not all(map(calls.numeric, op.operands))
        or (batch.rank(matrix), batch.rank(right)) != (2, 1)
    ):
        return None
    return batch.run(np.transpose, batch.cx.run(np.linalg.solve, matrix, batch.cx.run(np.transpose, right)))
