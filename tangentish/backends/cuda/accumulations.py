"""Rewrite `dx += term` as `dx = dx + term` where no alias can observe it, so that the sum can be fused.

Input and output: a placed program. The rewrite applies only where an operand comes from a fusible operation.
"""

import collections
import operator
from typing import Any

from ...analysis.aliases import AliasAnalysis, AliasClass
from ...ir import calls, walk
from ...ir.nodes import Block, Op, Program, Region, Value, Var, variables_in
from ...runtime.indexing import add_in_place, subtract_in_place
from ...templates.registry import rule_for
from .kernels import formula
from .placement import Placement

_OUT_OF_PLACE = {add_in_place: operator.add, subtract_in_place: operator.sub}


def add_out_of_place(program: Program, placement: Placement, originals: dict[Op, Any]) -> None:
    aliases = AliasAnalysis(program)
    members: collections.defaultdict[AliasClass, list[Var]] = collections.defaultdict(list)
    for var in aliases.position:
        if isinstance(var, Var) and calls.numeric(var):
            members[aliases.class_of(var)].append(var)
    last_used = {var: aliases.position[each] for each in walk.statements(*program.blocks) for var in walk.inputs(each)}
    blocks = walk.all_blocks(*program.blocks)
    last_used |= dict.fromkeys(variables_in(each for block in blocks for each in block.results), aliases.clock + 1)

    def is_private(total: Var, op: Op, local: set[Var]) -> bool:
        """Whether the total was allocated in this block, and has no live alias."""
        alias_class, now = aliases.class_of(total), aliases.position[op]
        earlier = [var for var in members[alias_class] if aliases.position[var] < now]
        others_are_done = all(last_used.get(var, 0) < now for var in earlier if var is not total)
        return not (alias_class.is_held or alias_class.is_external) and local.issuperset(earlier) and others_are_done

    for block in walk.scopes(program.forward if program.is_forward_mode else program.reverse):
        statements = [each for each in walk.in_scope(block.statements) if not isinstance(each, Region)]
        local = {var for each in statements if isinstance(each, Op) for var in each.targets}
        fused: set[Value] = set()
        latest: dict[Var, Value] = {}
        for op in statements:
            first = op.operands[0] if op.operands else None
            for each in walk.statements(Block([op])):
                walk.substitute_inputs(each, latest)
            if not isinstance(op, Op) or op not in originals:
                continue
            if op.function in _OUT_OF_PLACE and calls.is_constant(op.args[1], ...) and isinstance(first, Var):
                function, (total, _, term) = _OUT_OF_PLACE[op.function], op.args
                added = Op(function, (total, term), op.origin, targets=(first.clone(),), rule=rule_for(function))
                is_worth_it = not fused.isdisjoint(added.args) and term.type.dtypes <= {*first.type.dtypes, float, int}
                keeps_layout = not program.is_forward_mode or total in fused  # a tangent must keep its value's layout
                if is_worth_it and keeps_layout and is_private(first, op, local) and formula(function, added):
                    op.function, op.args, op.targets = function, added.args, added.targets
                    op.rule, op.written = added.rule, ()
                    originals[op], latest[first] = function, op.target
                    placement.places[op.target] = placement.of(first)
            fused.update(op.targets if op.targets and formula(originals[op], op) else ())
        block.results = list(map(walk.replacer(latest), block.results))
        if block is program.forward:
            walk.substitute(program.reverse, latest)
