"""Dead store elimination: drop the writes to arrays that nothing reads, such as the gradient beside an `hvp`."""

import collections

from ..analysis.aliases import AliasAnalysis
from ..ir import calls, walk
from ..ir.nodes import Op, Program, variables_in
from ..ir.types import is_reference
from .dead_code import Item, remove_dead_code


def remove_dead_stores(program: Program) -> None:
    """Drop only writes that have a tangent, since that has the same subscript and raises the same IndexError."""
    writes = [op for op in walk.operations(*program.blocks) if op.has_tangent and not op.move]
    if not writes:
        return
    aliases = AliasAnalysis(program)
    returned = {aliases.class_of(var) for block in program.blocks for var in variables_in(block.results)}
    reads: collections.defaultdict[Item, list[Item]] = collections.defaultdict(list)
    for op in writes:
        alias_class = aliases.class_of(next(variables_in(op.writes)))
        if not (alias_class.is_external or alias_class.is_held or alias_class in returned):
            reads[alias_class].append(op)
    for statement in walk.statements(*program.blocks):
        if not (isinstance(statement, Op) and (calls.is_measure(statement) or calls.view_kind(statement) == "always")):
            reads[statement] += (
                aliases.class_of(var) for var in variables_in(statement.operands) if is_reference(var.type)
            )
    remove_dead_code(program, reads=reads)
