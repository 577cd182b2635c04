"""Whose memory layout the program can tell: by reading in memory order, or by writing through what may be a copy."""

from collections import defaultdict

import numpy as np

from ..ir import calls, walk
from ..ir.nodes import Op, Program, Var, variables_in
from .activity import Activity, Vertex, reach
from .aliases import AliasAnalysis


def observed_layouts(activity: Activity) -> set[Vertex]:
    """The arrays whose layout can change a result. A layout is inherited by all that is computed from it."""
    ops = list(walk.operations(activity.program.forward))
    observed = [var for op in ops if _observes(op, activity.aliases) for var in variables_in(op.operands)]
    sources = defaultdict(list, {vertex: list(each) for vertex, each in activity.backward.items()} if observed else {})
    for op in ops if observed else ():
        for target in op.targets:
            sources[target] += variables_in(op.operands)
    return reach(sources, observed, lambda each: not isinstance(each, Var) or each.type.rank != 0)


def observes_inherited_layouts(program: Program, aliases: AliasAnalysis) -> bool:
    """Whether the program can tell the layout of an array that may have it from another.

    One answer serves the whole program, since the reverse sweep may hold copies of any part of the forward one.
    """
    ops = list(walk.operations(program.forward))
    allocated = {op.target for op in ops if op.function in (np.zeros, np.empty, np.ones)}
    return any(_observes(op, aliases) and not (op.args and op.args[0] in allocated) for op in ops)


def _observes(op: Op, aliases: AliasAnalysis) -> bool:
    if not op.rule or not (op.rule.reads_layout or (calls.view_kind(op) and _has_order(op))):
        return False
    return op.rule.constant or any(map(aliases.is_written, op.targets))


def _has_order(op: Op) -> bool:
    """Whether the call has an `order` option, as `np.asarray(a, order="C")` does."""
    assert op.rule
    is_taken = op.rule.has_formula and not op.obstacle and "order" in op.rule.signature.parameters
    return is_taken and any(calls.is_constant(calls.arguments(op)["order"], each) for each in "CFcf")
