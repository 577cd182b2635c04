"""Never compute an array for its shape alone."""

import dataclasses

import numpy as np

from .. import runtime
from ..ir import calls, walk
from ..ir.nodes import Attribute, Form, Op, Program, Statement, Value, variables_in

_SHAPE = (Attribute("shape"), np.shape)


def derive_shapes(program: Program) -> None:
    uses = walk.use_counts(*program.blocks)
    uses.update(var for block in program.blocks for var in variables_in(block.results))
    for block in walk.all_blocks(program.forward):
        measured: dict[Value, Op] = {}
        done: list[Statement] = []
        for op in reversed(block.statements):
            done.append(op)
            if not isinstance(op, Op):
                continue
            if op.function in _SHAPE and calls.is_measure(op):
                measured[op.args[0]] = op
            elif op.rule and op.rule.elementwise and not (op.keep or op.unpacks or op.kwargs) and op.is_pure:
                if op.target in measured and uses[op.target] == 1 and all(map(calls.numeric, op.args)):
                    uses.subtract(variables_in(op.args))
                    for taken in _from_operands(op, measured[op.target]):
                        done.append(taken)
                        uses.update(variables_in(taken.args))
                        measured[taken.args[0]] = taken
        block.statements = done[::-1]


def _from_operands(op: Op, shape: Op) -> list[Op]:
    """Make `shape` follow from the shapes of the operands, and return the operations that take those."""
    arrays = [var for var in dict.fromkeys(variables_in(op.args)) if var.shape != ()]
    arrays = next(([var] for var in arrays if var.shape == op.target.shape), arrays)
    if len(arrays) not in (1, 2) or any(var.type.rank != op.target.type.rank for var in arrays[: 2 - len(arrays)]):
        return []
    taken = []
    for var in arrays:
        target = dataclasses.replace(shape.target, name=f"{var.name}_shape", measures=var.shape)
        function = Attribute("shape") if calls.is_array(var) else np.shape
        taken.append(dataclasses.replace(shape, function=function, args=(var,), targets=(target,)))
    shape.function = runtime.broadcast_shape if len(taken) == 2 else Form.NAME
    shape.args = tuple(each.target for each in taken)
    return taken
