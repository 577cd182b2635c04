"""Drop a copy that is used up before its original changes."""

import collections

from ..analysis.memory import Family, Memory
from ..ir import calls, walk
from ..ir.nodes import Form, Method, Op, Program, Var, variables_in
from ..ir.types import is_reference


def drop_needless_copies(program: Program) -> None:
    """Only in the reverse sweep, where the adjoint of a write begins by copying part of a buffer."""
    memory = Memory(program)
    last_used: collections.defaultdict[Family, int] = collections.defaultdict(int)
    for statement in walk.statements(program.reverse):
        for var in filter(lambda var: is_reference(var.type), walk.inputs(statement)):
            family, is_direct = memory.family(var), isinstance(statement, Op)
            last_used[family] = max(last_used[family], memory.position[statement] if is_direct else memory.clock + 1)
    last_used.update((memory.family(var), memory.clock + 1) for var in variables_in(program.reverse.results))

    for block in walk.all_blocks(program.reverse):
        for place, op in enumerate(block.statements):
            if isinstance(op, Op) and op.function == Method("copy") and isinstance(original := op.args[0], Var):
                end = last_used[memory.family(op.target)]
                later = [each for each in block.statements[place + 1 : place + 64] if memory.position[each] <= end]
                if memory.is_written(op.target) or not later or memory.position[later[-1]] != end:
                    continue
                # The last user may write: NumPy reads an operand that overlaps its output as if from a copy.
                if not any(memory.family(original) in memory.written_families(each) for each in later[:-1]):
                    op.function, op.rule = Form.NAME, calls.ALIASES
