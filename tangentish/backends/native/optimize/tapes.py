"""Give each iteration of a loop its own entries of a tape, so that pushing and popping do not order the iterations.

That works if the loop has one push or one pop for the tape, which runs on every iteration of counted loops whose
lengths are known beforehand.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..loops import code
from ..loops import opcodes as ops
from ..loops.code import Apply, Assign, For, Statement, Use, Whole
from ..loops.integers import Linear, Variable
from ..loops.writer import Writer


class RegularUse(NamedTuple):
    tape: Variable
    statement: Assign
    call: Apply
    loops: tuple[For, ...]  # around it, outermost first


def regular_uses(loop: For) -> list[RegularUse]:
    varying, counts = code.defined_in(loop), code.access_counts([loop])

    def visit(statement: Statement, around: tuple[For, ...]) -> Iterator[RegularUse]:
        if isinstance(statement, For) and abs(statement.bounds[2].constant or 0) == 1:
            if varying.isdisjoint(statement.length.symbols) and not any(map(code.breaks, statement.body)):
                for each in statement.body:
                    yield from visit(each, (*around, statement))
        elif isinstance(statement, Assign) and code.applies(call := statement.value, ops.PUSH, ops.POP):
            tape, *arrays = (each.variable for each in code.parts_of(call) if isinstance(each, Whole))
            if not arrays and tape not in varying and counts[tape] == 1:  # a thread's arrays do not outlast its share
                yield RegularUse(tape, statement, call, around)

    return list(visit(loop, ()))


def index_entries(w: Writer, use: RegularUse) -> None:
    """Resize the tape at once, before the loop, and have the statement reach its entry by an index."""
    lengths = [each.length for each in use.loops]
    count = ops.MUL(*(ops.MAX(each, 0) for each in lengths))
    steps = [(Linear.of(each.counter) - each.bounds[0]) * (each.bounds[2].constant or 0) for each in use.loops]
    done, tape = ops.flat_index(steps, lengths), Whole(use.tape, Use.WRITE)
    if use.call.opcode is ops.PUSH:
        first = w.integer(ops.EXTEND(tape, count, dtype=np.int64), f"{use.tape.hint}_start")
        use.statement.value = ops.SET_ENTRY(tape, ops.affine(done, 1, first), use.call.operands[1])
    else:
        end = w.integer(ops.SHORTEN(tape, count, dtype=np.int64), f"{use.tape.hint}_end")
        use.statement.value = ops.GET_ENTRY(Whole(use.tape, Use.READ), ops.affine(done, -1, end - 1))
