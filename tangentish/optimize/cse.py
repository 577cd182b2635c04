"""Common subexpression elimination: a pure operation reuses an equal one that dominates it, if no write intervenes."""

import collections
import operator
from collections.abc import Hashable

from ..analysis.aliases import AliasAnalysis
from ..ir import calls, walk
from ..ir.nodes import Block, Op, Program, Region, Value, Var, key_of, variables_in


def eliminate_common_subexpressions(program: Program) -> None:
    aliases = AliasAnalysis(program)
    distinct = {aliases.class_of(var) for block in program.blocks for var in variables_in(block.results)}
    compared = (op for op in walk.operations(program.forward) if op.function in (operator.is_, operator.is_not, id))
    distinct |= {aliases.class_of(var) for op in compared for var in variables_in(op.args)}
    same: dict[Var, Value] = {}
    views: dict[Value, Hashable] = {}  # these stay apart, but what is computed from equal ones is the same

    def call_of(op: Op) -> Hashable:
        operands = map(walk.replacer(same), op.operands)
        return op.function, tuple(op.kwargs), *(views.get(each) or key_of(each) for each in operands)

    def is_shareable(op: Op) -> bool:
        if not op.is_pure or len(op.targets) != 1 or op.unpacks or (op.move and not op.move.loads) or op.augmented:
            return False
        if calls.is_measure(op):
            return True
        if calls.view_kind(op) == "always":  # one more name for the same memory gains nothing
            return False
        changing = any(aliases.changes_after(var, var) for var in (*variables_in(op.operands), op.target))
        escapes = not calls.is_scalar(op.target) and (
            aliases.class_of(op.target) in distinct or aliases.class_of(op.target).is_held and not op.move
        )
        return not changing and not escapes and op.function not in (reversed, zip)

    def visit(block: Block, seen: collections.ChainMap[Hashable, Op]) -> None:
        remaining = []
        for statement in block.statements:
            for inner in walk.blocks_of(statement):
                visit(inner, seen if isinstance(statement, Region) else seen.new_child())
            if isinstance(statement, Op) and is_shareable(statement):
                if (first := seen.setdefault(call_of(statement), statement)) is not statement:
                    same[statement.target] = first.target
                    first.keep |= statement.keep
                    continue
            elif isinstance(statement, Op) and calls.view_kind(statement) == "always" and statement.is_pure:
                views[statement.target] = call_of(statement)
            remaining.append(statement)
        block.statements = remaining

    seen: collections.ChainMap[Hashable, Op] = collections.ChainMap()
    for block in program.blocks:
        visit(block, seen if not program.cotangent else seen.new_child())
    for block in program.blocks:
        walk.substitute(block, same)
