"""Loop-invariant code motion.

Input: a program, and a policy that says which invariants are worth moving. Output: the same program with those
computed before their loops. Inner loops go first, so an operation can rise through several.
"""

import dataclasses
import operator
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..analysis.aliases import AliasAnalysis
from ..analysis.effects import effects_of
from ..ir import calls, walk
from ..ir.nodes import Block, Checkpoint, Loop, Method, Op, Program, Statement, Var, variables_in

Policy = Callable[[Op], bool]

_DIVISIONS = (operator.truediv, operator.floordiv, operator.mod, operator.pow)


def hoist_invariants(program: Program) -> None:
    """Move the array arithmetic that the reverse sweep reads, which would otherwise go on a tape."""
    saved = set(walk.free_variables(program.reverse))

    def is_array_arithmetic(op: Op) -> bool:
        is_elementwise = op.rule is not None and op.rule.elementwise and not op.rule.may_be_infinite
        return calls.is_array(op.target) and not op.keep and (is_elementwise or calls.view_kind(op) == "always")

    hoist(program, is_array_arithmetic, lambda op: op.target in saved and not calls.is_trivial(op))


def hoist(program: Program, may_move: Policy, is_wanted: Policy) -> bool:
    """Move each invariant that `is_wanted`, with those that it needs. Return whether there was any."""
    aliases, found = AliasAnalysis(program), False
    for block in (each for sweep in program.blocks for each in reversed(walk.all_blocks(sweep))):
        statements: list[Statement] = []
        for statement in block.statements:
            if isinstance(statement, Loop):
                statements += _take_out(list(_invariants(statement, aliases, may_move)), is_wanted)
            statements.append(statement)
        found |= len(statements) > len(block.statements)
        block.statements = statements
    return found


class _Invariant(NamedTuple):
    op: Op
    block: Block
    needs_copy: bool  # it is a table of constants, and each iteration must have one of its own


def _invariants(loop: Loop, aliases: AliasAnalysis, may_move: Policy) -> Iterator[_Invariant]:
    """The operations that could safely run before the loop."""
    undone = [loop.mirrors, *walk.statements(loop.mirrors.body)] if loop.mirrors else []
    varying = {var for each in (loop, *walk.statements(loop.body), *undone) for var in walk.bound_by(each)}
    effects, carried_out = effects_of(loop, aliases), set(map(aliases.class_of, loop.targets))
    always_run = [loop.body, *(each.body for each in loop.body.statements if isinstance(each, Checkpoint))]

    def is_invariant(op: Op) -> bool:
        given = list(variables_in(op.operands))
        read = (each for var in given if not calls.is_scalar(var) for each in aliases.class_of(var).with_descendants())
        return op.is_pure and not op.move and varying.isdisjoint(given) and not effects.may_write(read)

    def may_be_shared(op: Op) -> bool:
        """Whether nothing could tell that every iteration has the same object."""
        alias_class = aliases.class_of(op.target)
        is_private = not alias_class.is_held and alias_class not in carried_out
        has_no_identity = calls.is_scalar(op.target) or calls.view_kind(op) == "always"
        return not aliases.is_written(op.target) and (is_private or has_no_identity)

    blocks = {op: block for block in walk.all_blocks(loop.body) for op in block.statements}
    for op in walk.operations(loop.body):
        if len(op.targets) != 1 or op.unpacks or not may_move(op) or not is_invariant(op):
            continue
        if _may_raise(op, is_conditional=blocks[op] not in always_run):
            continue
        if may_be_shared(op):
            varying.discard(op.target)
            yield _Invariant(op, blocks[op], needs_copy=False)
        elif op.function is np.array:
            yield _Invariant(op, blocks[op], needs_copy=True)


def _may_raise(op: Op, is_conditional: bool) -> bool:
    """Whether it might raise before a loop that would never have come to it."""
    if calls.is_array(op.target) and not any(variables_in(op.operands)):
        return False
    may_not_broadcast = len({each.shape for each in op.operands if calls.numeric(each)} - {()}) > 1
    may_be_none = any(each.type.optional for each in op.operands)
    return is_conditional or op.keep or op.function in _DIVISIONS or may_not_broadcast or may_be_none


def _take_out(invariants: list[_Invariant], is_wanted: Policy) -> list[Op]:
    needed, taken = set[Var](), list[Op]()
    for op, block, needs_copy in reversed(invariants):
        if op.target in needed or is_wanted(op):
            needed.update(variables_in(op.operands))
            place, left_behind = block.statements.index(op), []
            if needs_copy:
                start = Var(op.target.type, op.target.shape, f"{op.target.name}_start")
                left_behind = [Op(Method("copy"), (start,), op.origin, targets=op.targets, rule=calls.PLAIN)]
                op = dataclasses.replace(op, targets=(start,))
            block.statements[place : place + 1] = left_behind
            taken.append(op)
    return taken[::-1]
