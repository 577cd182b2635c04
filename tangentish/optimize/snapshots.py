"""Drop a copy that is used up before its original changes."""

import collections

from ..analysis.aliases import AliasAnalysis, AliasClass
from ..ir import calls, walk
from ..ir.nodes import Form, Method, Op, Program, Var, variables_in
from ..ir.types import is_reference
from ..tuning import MAX_LOOKAHEAD


def drop_needless_copies(program: Program) -> None:
    """Drop them in the reverse sweep, where the adjoint of a write begins by copying part of a buffer."""
    aliases = AliasAnalysis(program)
    last_used: collections.defaultdict[AliasClass, int] = collections.defaultdict(int)
    for statement in walk.statements(program.reverse):
        for var in filter(lambda var: is_reference(var.type), walk.inputs(statement)):
            alias_class, is_direct = aliases.class_of(var), isinstance(statement, Op)
            last_used[alias_class] = max(
                last_used[alias_class], aliases.position[statement] if is_direct else aliases.clock + 1
            )
    last_used.update((aliases.class_of(var), aliases.clock + 1) for var in variables_in(program.reverse.results))

    for block in walk.all_blocks(program.reverse):
        for place, op in enumerate(block.statements):
            if isinstance(op, Op) and op.function == Method("copy") and isinstance(original := op.args[0], Var):
                end = last_used[aliases.class_of(op.target)]
                later = [
                    each
                    for each in block.statements[place + 1 : place + MAX_LOOKAHEAD]
                    if aliases.position[each] <= end
                ]
                if aliases.is_written(op.target) or not later or aliases.position[later[-1]] != end:
                    continue
                # The last user may write: NumPy reads an operand that overlaps its output as if from a copy.
                if not any(aliases.class_of(original) in aliases.written_classes(each) for each in later[:-1]):
                    op.function, op.rule = Form.NAME, calls.ALIASES
