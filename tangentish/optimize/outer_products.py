"""Turn a sum of outer products over a loop, the adjoint of `w @ x` in it, into one matrix product after it."""

import collections
import dataclasses
import operator
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ..analysis.aliases import AliasAnalysis
from ..ir import calls, walk
from ..ir.builder import Builder
from ..ir.nodes import (
    Aggregate,
    Attribute,
    Block,
    Const,
    Form,
    Loop,
    Method,
    Move,
    Op,
    Program,
    Region,
    Statement,
    Value,
    Var,
    variables_in,
)
from ..ir.types import ANY_KEY, Cell, ContainerType, Progress
from ..runtime.indexing import add_in_place

_COLUMN = ((..., None), (slice(None), None))


def batch_outer_products(program: Program) -> None:
    aliases, made = AliasAnalysis(program), walk.definitions(program.reverse)
    for block in walk.all_blocks(program.reverse):
        statements: list[Statement] = []
        for statement in block.statements:
            before, after = Block(), Block()
            if isinstance(statement, Loop):
                _batch(statement, aliases, made, before, after)
            statements += [*before.statements, statement, *after.statements]
        block.statements = statements


def _batch(loop: Loop, aliases: AliasAnalysis, made: dict[Value, Op], before: Block, after: Block) -> None:
    inside = list(walk.statements(loop.body))
    undone = [loop.mirrors, *walk.statements(loop.mirrors.body)] if loop.mirrors else []
    outer = set(walk.free_variables(loop.body)).difference(*map(walk.bound_by, undone))
    readers = collections.Counter(
        aliases.class_of(var) for each in inside for var in walk.inputs(each)
        if not (isinstance(each, Op) and each.function is add_in_place and var is each.args[0])
    )  # fmt: skip
    blocks = [loop.body, *(each.body for each in walk.in_scope(loop.body.statements) if isinstance(each, Region))]
    for block, place, op in reversed([(each, *pair) for each in blocks for pair in enumerate(each.statements)]):
        if not isinstance(op, Op) or op.function is not add_in_place or not calls.is_constant(op.args[1], ...):
            continue
        total, outer_product = op.args[0], outer_factors(op.args[2], made)
        if not outer_product or not isinstance(total, Var) or total not in outer or readers[aliases.class_of(total)]:
            continue
        scale, *factors = outer_product
        # A product that is only broadcast into the sum might change its shape from iteration to iteration.
        if op.args[2].shape != total.shape or any(aliases.changes_after(var, op) for var in factors):
            continue
        builder, stacks, appends = Builder(op.origin), [], []
        for var in factors:
            rows = Var(ContainerType(list, cell := Cell(Progress())), (), f"all_{var.name}", is_named=True)
            cell.store(ANY_KEY, var.type)
            before.statements.append(
                Op(Form.NAME, (Aggregate(list, (), None, cell),), loop.origin, targets=(rows,), move=Move(ANY_KEY))
            )
            appends.append(Op(Method("append"), (rows, var), op.origin, move=Move(ANY_KEY, stores=1), written=(0,)))
            with builder.inside(after):
                stacks.append(builder.apply(np.array, [rows]))
        block.statements[place : place + 1] = appends
        with builder.inside(after):
            product = builder.apply(
                operator.matmul, [builder.emit(Attribute("T"), stacks[:1], stacks[0].type), stacks[1]]
            )
            product = product if scale == 1 else builder.apply(operator.mul, [Const(scale), product])
        after.statements.append(dataclasses.replace(op, args=(total, Const(...), product)))


def outer_factors(value: Value, made: Mapping[Any, Op], updated: Collection[Value] = ()) -> tuple[Any, Var, Var] | None:
    """The constant and the two vectors of `c * u[:, None] * v`. No part of it may be among the `updated` values."""

    def operands(of: Value, function: Any) -> tuple[Value, ...]:
        op = made.get(of) if isinstance(of, Var) else None
        is_current = (
            op and op.function is function and not any(each in updated for each in variables_in([of, *op.args]))
        )
        return op.args if op and is_current else ()

    if not (pair := operands(value, operator.mul)):
        return None
    (column, right), scale = pair, 1.0
    if (pair := operands(column, operator.mul)) and isinstance(pair[0], Const) and type(pair[0].value) is float:
        scale, column = pair[0].value, pair[1]
    if not (pair := operands(column, operator.getitem)):
        return None
    try:
        is_column = calls.literal(pair[1]) in _COLUMN
    except LookupError:
        return None
    left = pair[0]
    is_outer = is_column and isinstance(left, Var) and isinstance(right, Var) and left.type.rank == right.type.rank == 1
    return (scale, left, right) if is_outer else None  # type: ignore[return-value]
