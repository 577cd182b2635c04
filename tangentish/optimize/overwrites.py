"""Store into an adjoint where the reverse sweep would clear entries and then add to them, as for `a[i] *= c`."""

import operator

from ..analysis.aliases import AliasAnalysis
from ..ir import calls, walk
from ..ir.nodes import Op, Program, Statement, Var, key_of, variables_in
from ..ir.types import is_reference
from ..runtime.indexing import add_in_place
from ..tuning import MAX_LOOKAHEAD


def merge_overwrites(program: Program) -> None:
    aliases = AliasAnalysis(program)
    for block in walk.all_blocks(program.reverse):
        needless: set[Statement] = set()
        for place, clearing in enumerate(block.statements):
            if isinstance(clearing, Op) and _clears(clearing):
                adding = _next_access(clearing, block.statements[place + 1 : place + MAX_LOOKAHEAD], aliases)
                if adding and adding.function is add_in_place and _place_of(adding) == _place_of(clearing):
                    adding.function, adding.rule, adding.augmented = operator.setitem, clearing.rule, True
                    needless.add(clearing)
        block.statements = [each for each in block.statements if each not in needless]


def _clears(op: Op) -> bool:
    is_store = op.function is operator.setitem and calls.is_array(op.args[0])
    return is_store and calls.is_constant(op.args[2], 0.0) and bool(calls.is_basic(op.args[1].type))


def _place_of(op: Op) -> object:
    return tuple(map(key_of, op.args[:2]))


def _next_access(clearing: Op, later: list[Statement], aliases: AliasAnalysis) -> Op | None:
    """The next operation that could tell whether the entries were cleared, if it only has them as its target."""
    buffer = clearing.args[0]
    assert isinstance(buffer, Var)
    alias_class = aliases.class_of(buffer)

    def reaches(var: Var) -> bool:
        return is_reference(var.type) and alias_class in aliases.class_of(var).with_descendants()

    for op in later:
        if not isinstance(op, Op):
            return None
        if not calls.is_measure(op) and any(map(reaches, variables_in(op.operands))):
            return None if any(map(reaches, variables_in(op.operands[1:]))) else op
    return None
