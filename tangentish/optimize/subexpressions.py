"""Compute each common subexpression once."""

import collections
import operator
from collections.abc import Hashable

from ..analysis.memory import Memory
from ..ir import calls, walk
from ..ir.nodes import Block, Op, Program, Value, Var, key_of, variables_in


def share_subexpressions(program: Program) -> None:
    memory = Memory(program)
    distinct = {memory.family(var) for block in program.blocks for var in variables_in(block.results)}
    compared = (op for op in walk.operations(program.forward) if op.function in (operator.is_, operator.is_not, id))
    distinct |= {memory.family(var) for op in compared for var in variables_in(op.args)}
    same: dict[Var, Value] = {}

    def is_shareable(op: Op) -> bool:
        if not op.is_pure or len(op.targets) != 1 or op.unpacks or (op.move and not op.move.loads) or op.augmented:
            return False
        if calls.is_measure(op):
            return True
        if calls.view_kind(op) == "always":  # one more name for the same memory gains nothing
            return False
        changing = any(memory.changes_after(var, var) for var in (*variables_in(op.operands), op.target))
        escapes = not calls.is_scalar(op.target) and (
            memory.family(op.target) in distinct or memory.family(op.target).is_held and not op.move
        )
        return not changing and not escapes and op.function not in (reversed, zip)

    def visit(block: Block, seen: collections.ChainMap[Hashable, Op]) -> None:
        remaining = []
        for statement in block.statements:
            for inner in walk.blocks_of(statement):
                visit(inner, seen.new_child())
            if isinstance(statement, Op) and is_shareable(statement):
                replace = walk.replacer(same)
                key = (
                    statement.function,
                    tuple(statement.kwargs),
                    *(structure(replace(each)) for each in statement.operands),
                )
                if (first := seen.setdefault(key, statement)) is not statement:
                    same[statement.target] = first.target
                    first.keep |= statement.keep
                    continue
            elif isinstance(statement, Op) and calls.view_kind(statement) == "always" and statement.is_pure:
                views[statement.target] = (
                    statement.function,
                    *(structure(walk.replacer(same)(each)) for each in statement.operands),
                )
            remaining.append(statement)
        block.statements = remaining

    views: dict[Var, Hashable] = {}

    def structure(value: Value) -> Hashable:
        return views.get(value, value) if isinstance(value, Var) else key_of(value)

    seen: collections.ChainMap[Hashable, Op] = collections.ChainMap()
    for block in program.blocks:
        visit(block, seen if not program.cotangent else seen.new_child())
    for block in program.blocks:
        walk.substitute(block, same)
