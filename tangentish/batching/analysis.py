"""Find the values that differ from one example to the next.

Input: a program, and the variables that are given with a batch axis. Output: every variable that needs one. That is
reachability in the graph of data flow, in which all the names of written memory depend on each other.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from .. import runtime
from ..analysis.activity import Vertex, reach
from ..analysis.aliases import AliasAnalysis
from ..ir import calls, walk
from ..ir.nodes import Op, Program, Var, variables_in

# The position of the argument of which each reads only the shape, the dtype and the layout.
_TAKE_LIKENESS: dict[object, int] = {
    **dict.fromkeys((np.zeros_like, np.ones_like, np.empty_like, np.full_like, np.iscomplexobj, np.result_type), 0),
    **dict.fromkeys((runtime.finish_gradient, runtime.finish_tangent, runtime.check_scalar), 0),
    **dict.fromkeys((runtime.structures.is_inexact, runtime.tangents.zero_tangent), 0),
    **dict.fromkeys((runtime.laid_out_like, runtime.fit_tangent), 1),
}


def likeness(op: Op) -> int | None:
    """The position of an argument for which any one example would do."""
    if op.function is runtime.check_scalar and op.targets:
        return None
    return 0 if calls.is_measure(op) else _TAKE_LIKENESS.get(op.function) if op.rule else None


def batched_variables(program: Program, aliases: AliasAnalysis, sources: Iterable[Var]) -> set[Var]:
    graph: defaultdict[Vertex, list[Vertex]] = defaultdict(list)
    for statement in walk.statements(*program.blocks):
        if isinstance(statement, Op):
            skipped = likeness(statement)
            for var in variables_in(each for place, each in enumerate(statement.operands) if place != skipped):
                graph[var] += [*statement.targets, *variables_in(statement.writes)]
        for chosen, value in walk.joins(statement):
            for var in variables_in([value]):
                graph[var].append(chosen)
    for var in variables_in(list(aliases.classes)):
        if aliases.is_written(var):
            graph[var].append(aliases.class_of(var))
            graph[aliases.class_of(var)].append(var)
    return {each for each in reach(graph, sources) if isinstance(each, Var)}
