"""Take shapes in the forward sweep, so that no array is kept for its shape alone."""

from collections.abc import Iterable

import numpy as np

from ...ir import calls, walk
from ...ir.nodes import Loop, Op, Program, Statement, Value, Var
from ...runtime import adjoint_dtype


def _may_raise(measure: Op) -> bool:
    return measure.args[0].type.optional and measure.function not in (np.shape, np.size, np.ndim, adjoint_dtype)


def hoist_shapes(program: Program, snapshot_of: dict[Var, Var]) -> None:
    """Move each query of a shape or dtype to just after its array's definition, or that of a copy's original."""
    homes = walk.homes(program)
    hoisted: dict[tuple[object, Var], Op] = {}
    same: dict[Var, Value] = {}
    for block in walk.all_blocks(program.reverse):
        remaining = []
        for op in block.statements:
            measured = op.args[0] if isinstance(op, Op) and calls.is_measure(op) else None
            measured = snapshot_of.get(measured, measured) if isinstance(measured, Var) else None
            if isinstance(op, Op) and measured in homes and not _may_raise(op):
                op.args = (measured,)
                same[op.target] = hoisted.setdefault((op.function, measured), op).target
            else:
                remaining.append(op)
        block.statements = remaining
    walk.substitute(program.reverse, same)
    following: dict[Var, list[Statement]] = {}
    for (_, measured), op in hoisted.items():
        following.setdefault(measured, []).append(op)

    def measures(variables: Iterable[Var], like: Statement | None) -> list[Statement]:
        found = [op for var in variables for op in following.get(var, ())]
        for op in found:
            op.origin = like.origin if like else op.origin
        return found

    for block in walk.all_blocks(program.forward):
        block.statements = [
            each for statement in block.statements for each in (statement, *measures(statement.targets, statement))
        ]
    for loop in walk.statements(program.forward):
        if isinstance(loop, Loop):
            loop.body.statements[:0] = measures(loop.bound, loop)
    program.forward.statements[:0] = measures(program.parameters, None)
