"""Find whether the program could tell that a solver's callbacks are not run as in a plain call.

Input: a program's activity, and the expansion of each rule that declares `around=`. Output: `NotStatic` if it could,
since only the tape runs that function. A callback may still use work arrays and objects that nothing else reads.
"""

from collections.abc import Sequence

from ..errors import NotStatic
from ..ir import calls, walk
from ..ir.nodes import Block, Loop, Op, variables_in
from .activity import Activity
from .aliases import AliasAnalysis, AliasClass


def require_unobserved(activity: Activity, solves: Sequence[Block]) -> None:
    aliases, program = activity.aliases, activity.program.forward
    expansions = [[op for op in walk.operations(each) if op in aliases.position] for each in solves]
    inside = {op for ops in expansions for op in ops}
    for ops in filter(None, expansions):
        if not (written := _written_outside(aliases, ops)):
            continue
        loops = (each for each in walk.statements(program) if isinstance(each, Loop))
        around = next((each for each in loops if ops[0] in walk.operations(each.body)), ops[0])
        later = (op for op in walk.operations(program) if aliases.position[op] > aliases.position[around])
        read = [each for op in later if op not in inside and not calls.is_measure(op) for each in op.operands]
        for var in variables_in([*read, *program.results]):
            if var in aliases.classes and (write := written.get(aliases.class_of(var))):
                raise NotStatic("a solver's callback changes something that is used afterwards", write.origin.location)


def _written_outside(aliases: AliasAnalysis, ops: list[Op]) -> dict[AliasClass, Op]:
    """The memory from before these operations that they write to."""
    written = {}
    for op in ops:
        for alias_class in aliases.written_classes(op):
            if alias_class.is_external or alias_class.first_defined < aliases.position[ops[0]]:
                if op.move and alias_class.is_external:
                    raise NotStatic("a solver's callback changes a list, a dict or an object", op.origin.location)
                written[alias_class] = op
    return written
