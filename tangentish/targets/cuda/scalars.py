"""Keep NumPy's meaning for scalars. On the GPU they are arrays of rank 0, and `x[i]` is a view."""

import collections
import dataclasses
import operator

from ...ir import calls, walk
from ...ir.nodes import Block, Method, Op, Program, Statement, Var, variables_in
from ...ir.types import Numeric
from .placement import Placement


def copy_elements(program: Program, placement: Placement) -> None:
    """Copy each element that is still in use when its array changes, or that the caller could get hold of."""
    memory = placement.memory
    users: collections.defaultdict[Var, list[Statement | None]] = collections.defaultdict(list)
    for statement in walk.statements(*program.blocks):
        for var in walk.inputs(statement):
            users[var].append(statement)
    for var in variables_in(each for block in program.blocks for each in block.results):
        users[var].append(None)

    def needs_copy(op: Op, following: list[Statement]) -> bool:
        array, readers = op.args[0], users[op.target]
        if not isinstance(array, Var) or not calls.numeric(array) or not placement.may_be_on_device(array):
            return False
        is_consumed = all(isinstance(each, Op) and _only_reads(each) for each in readers)
        family = memory.family(array)
        if not memory.changes_after(array, op) and not (family.is_external and program.cotangent):
            return family.is_external and not is_consumed
        waiting = set(readers)
        for statement in following[:_NEARBY] if is_consumed else ():
            waiting.discard(statement)
            if not isinstance(statement, Op) or statement.runs_wild or family in memory.written_families(statement):
                break
        return bool(waiting)

    for block in walk.all_blocks(*program.blocks):
        _copy_in(block, [op for k, op in enumerate(block.statements)
                         if _reads_element(op) and needs_copy(op, block.statements[k + 1 : k + 1 + _NEARBY])])  # fmt: skip


_NEARBY = 64  # how far ahead to look for the last use


def _reads_element(op: Statement) -> bool:
    return isinstance(op, Op) and op.function is operator.getitem and not op.move and calls.is_scalar(op.target)


def _only_reads(op: Op) -> bool:
    return bool(op.rule and not op.rule.view and op.rule is not calls.PLAIN and not op.move) or op.function is bool


def _copy_in(block: Block, reads: list[Op]) -> None:
    chosen, statements = set(reads), []
    for op in block.statements:
        statements.append(op)
        if isinstance(op, Op) and op in chosen:
            element, view = op.target, Var(op.target.type, ())
            op.targets = (view,)
            statements.append(Op(Method("copy"), (view,), op.origin, targets=(element,), rule=calls.PLAIN))
    block.statements = statements


def retype_scalars(program: Program, placement: Placement) -> None:
    """Later passes then neither write `+=` for one, nor take an element for a value that no write can change."""
    for statement in walk.statements(*program.blocks):
        for var in walk.bound_by(statement):
            if isinstance(var.type, Numeric) and calls.is_scalar(var) and placement.may_be_on_device(var):
                var.type = dataclasses.replace(var.type, is_array=None)
