"""Take out of a loop the host arrays that it makes afresh on every iteration, so that each is sent to the GPU once."""

import dataclasses
import operator

import numpy as np

from ...ir import calls, walk
from ...ir.nodes import Block, Loop, Method, Op, Program, Statement, Var, variables_in
from ...ir.types import Numeric
from .placement import Placement
from .places import is_sparse

_DIVISIONS = (operator.truediv, operator.floordiv, operator.mod, operator.pow)


def hoist_host_arrays(program: Program, placement: Placement) -> bool:
    """Returns whether there were any."""
    found = False
    # Inner loops first, so that an array can go on rising.
    for block in (each for sweep in program.blocks for each in reversed(walk.all_blocks(sweep))):
        statements: list[Statement] = []
        for statement in block.statements:
            statements += [*(_hoisted(statement, placement) if isinstance(statement, Loop) else ()), statement]
        found |= len(statements) > len(block.statements)
        block.statements = statements
    return found


def _hoisted(loop: Loop, placement: Placement) -> list[Op]:
    aliases, hoisted = placement.aliases, []
    undone = [loop.mirrors, *walk.statements(loop.mirrors.body)] if loop.mirrors else []
    varying = {var for each in (loop, *walk.statements(loop.body), *undone) for var in walk.bound_by(each)}
    written = set(aliases.written_classes(loop))
    has_unknown_effects = any(op.has_unknown_effects for op in walk.operations(loop.body))

    def is_invariant(op: Op, block: Block) -> bool:
        given = list(variables_in(op.operands))
        if not op.is_pure or op.move or len(op.targets) != 1 or op.unpacks or placement.may_be_on_device(*given):
            return False
        may_raise = op.function in _DIVISIONS or (op.keep and not _is_matrix(op.target)) or block is not loop.body
        if (may_raise or has_unknown_effects) and (given or not calls.is_array(op.target)):
            return False  # it might raise where the program would not have come to it
        changing = (alias_class for var in given for alias_class in aliases.class_of(var).with_descendants())
        is_steady = varying.isdisjoint(given) and written.isdisjoint(changing)
        return is_steady and not any(var.type.optional for var in given)

    for block in walk.all_blocks(loop.body):
        remaining: list[Statement] = []
        for op in block.statements:
            if not isinstance(op, Op) or not is_invariant(op, block):
                remaining.append(op)
            elif not aliases.is_written(op.target) and not _escapes(op.target, placement):
                hoisted.append(op)
                varying.discard(op.target)
            elif op.function is np.array:  # each iteration gets a copy, made on the GPU
                template = Var(op.target.type, op.target.shape, f"{op.target.name}_start")
                hoisted.append(dataclasses.replace(op, targets=(template,)))
                remaining.append(Op(Method("copy"), (template,), op.origin, targets=op.targets, rule=calls.PLAIN))
            else:
                remaining.append(op)
        block.statements = remaining
    return hoisted


def _is_matrix(var: Var) -> bool:
    return is_sparse(getattr(var.type, "cls", None))


def _escapes(var: Var, placement: Placement) -> bool:
    """Whether someone might notice that every iteration has the same object."""
    if calls.is_scalar(var) or _is_matrix(var):
        return False
    return not isinstance(var.type, Numeric) or placement.aliases.class_of(var).is_held
