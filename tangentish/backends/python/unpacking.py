"""Merge subscripts back into the unpacking that they came from."""

import operator

from ...ir import walk
from ...ir.nodes import Const, Form, Op, Program, Statement
from ...ir.types import NOTHING, TupleOf


def restore_unpacking(program: Program) -> None:
    for block in walk.all_blocks(program.forward):
        remaining, unpacking = [], None
        for op in block.statements:
            if isinstance(op, Op) and op.function is Form.UNPACK and all(var.type is NOTHING for var in op.targets):
                unpacking = op
                for var in op.targets:
                    var.name = "_"
            elif unpacking and isinstance(op, Op) and (place := _place(op, unpacking)) is not None:
                unpacking.targets = (*unpacking.targets[:place], op.target, *unpacking.targets[place + 1 :])
                unpacking.rule = None  # the targets are views, or items, of its argument
                continue
            elif not isinstance(op, Op) or not op.is_pure:
                unpacking = None
            remaining.append(op)
        block.statements = [op for op in remaining if not _checks_nothing(op)]


def _checks_nothing(op: Statement) -> bool:
    if not isinstance(op, Op) or op.function is not Form.UNPACK or any(var.type is not NOTHING for var in op.targets):
        return False
    return isinstance(op.args[0].type, TupleOf) and len(op.args[0].type.items) == len(op.targets)


def _place(op: Op, unpacking: Op) -> int | None:
    if op.function is operator.getitem and op.args[0] is unpacking.args[0] and isinstance(index := op.args[1], Const):
        if (
            type(index.value) is int
            and 0 <= index.value < len(unpacking.targets)
            and unpacking.targets[index.value].type is NOTHING
        ):
            return index.value
    return None
