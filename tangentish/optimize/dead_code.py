"""Dead code elimination: mark what the results and the effects need, and remove the rest.

It works down to single variables of branches and loops.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping

from ..ir import walk
from ..ir.nodes import Block, If, Loop, Op, Program, Region, Statement, Var, variables_in
from ..ir.types import Opaque

Item = Hashable  # a variable or a statement, or whatever else leads to one


def remove_dead_code(program: Program, wanted: Iterable[Var] = (), reads: Mapping[Item, list[Item]] = {}) -> None:
    """Remove the dead statements. A write is live, unless `reads` lists it: then only if its reader is."""
    needs: defaultdict[Item, list[Item]] = defaultdict(list, {item: [*read] for item, read in reads.items()})
    on_demand = {each for read in reads.values() for each in read}
    roots: list[Item] = [*wanted, *variables_in(program.forward.results + program.reverse.results)]

    def connect(block: Block, region: Statement | None) -> None:
        for statement in block.statements:
            needs[statement] += [region] if region else []
            for var in walk.bound_by(statement):
                needs[var].append(statement)
            if isinstance(statement, Op):
                needs[statement] += variables_in(statement.operands)
                is_write = statement.written and statement not in on_demand
                roots.extend([statement] if statement.keep or is_write or statement.has_unknown_effects else [])
                continue
            if not isinstance(statement, Loop):
                needs[statement] += variables_in(statement.operands)
                roots.extend([statement] if isinstance(statement, Region) and statement.keep else [])
            else:
                needs[statement] += variables_in([statement.iterable, statement.test, statement.stop])
                for target, param in zip(statement.targets, statement.params, strict=True):
                    needs[target].append(param)
                consumes = statement.iterable is not None and statement.iterable.type != Opaque(range)
                roots.extend([statement] if consumes else [])
            for chosen, value in walk.joins(statement):
                needs[chosen] += variables_in([value])
            for inner in walk.blocks_of(statement):
                connect(inner, statement)

    for block in program.blocks:
        connect(block, None)
    live: set[Item] = set()
    while roots:
        if (item := roots.pop()) not in live:
            live.add(item)
            roots += needs[item]
    for block in walk.all_blocks(*program.blocks):
        block.statements = [each for each in block.statements if each in live]
        for statement in block.statements:
            if isinstance(statement, If | Loop):
                _prune(statement, live)


def _prune(region: If | Loop, live: set[Item]) -> None:
    places = [k for k, var in enumerate(region.params if isinstance(region, Loop) else region.targets) if var in live]
    region.targets = tuple(region.targets[k] for k in places)
    for block in walk.blocks_of(region):
        block.results = [block.results[k] for k in places]
    if isinstance(region, Loop):
        region.params, region.inits = [region.params[k] for k in places], [region.inits[k] for k in places]
