"""Drop the writes to arrays that nothing reads, such as the gradient beside a Hessian-vector product."""

import collections

from ..analysis.memory import Memory
from ..ir import calls, walk
from ..ir.nodes import Op, Program, variables_in
from ..ir.types import is_reference
from .dead_code import Item, remove_dead_code


def remove_dead_stores(program: Program) -> None:
    """Only a write with a tangent may go, for that has the same subscript and so raises the same IndexError."""
    writes = [op for op in walk.operations(*program.blocks) if op.has_tangent and not op.move]
    if not writes:
        return
    memory = Memory(program)
    returned = {memory.family(var) for block in program.blocks for var in variables_in(block.results)}
    reads: collections.defaultdict[Item, list[Item]] = collections.defaultdict(list)
    for op in writes:
        family = memory.family(next(variables_in(op.writes)))
        if not (family.is_external or family.is_held or family in returned):
            reads[family].append(op)
    for statement in walk.statements(*program.blocks):
        if not (isinstance(statement, Op) and (calls.is_measure(statement) or calls.view_kind(statement) == "always")):
            reads[statement] += (
                memory.family(var) for var in variables_in(statement.operands) if is_reference(var.type)
            )
    remove_dead_code(program, reads=reads)
