"""What a function does to the world around it, which decides how its derivative may be used."""

from dataclasses import dataclass

import numpy as np

from ..analysis.activity import Activity
from ..analysis.escapes import touches_files
from ..frontend.entry import Lowered
from ..ir import calls, walk
from ..ir.nodes import Display, Form, Op, Var, variables_in


@dataclass(frozen=True)
class Traits:
    written: frozenset[Var] = frozenset()  # the parameters whose memory it may write to, or would but for its copy
    is_repeatable: bool = False  # it has no effects, so it may be run again
    is_closed: bool = False  # it only gives active numbers and arrays, and so could be one entry on a tape
    may_alias: bool = True  # those may share memory with each other, or with its inputs


def traits_of(lowered: Lowered, activity: Activity) -> Traits:
    memory, result, ops = activity.memory, lowered.result, list(walk.operations(lowered.program.forward))
    inner = (value for each in lowered.separations for value, is_written in each.inputs if is_written)
    copied = {family for var in variables_in(inner) for family in memory.family(var).with_descendants()}
    written = [
        var
        for var in (*lowered.program.parameters, *lowered.copies)
        if memory.changes_after(var, var) or (copied and not copied.isdisjoint(memory.family(var).with_descendants()))
    ]
    has_effects = any(map(_has_effect, ops)) or walk.spending_loops(lowered.program.forward)
    is_repeatable = not has_effects and not any(memory.changes_after(var, var) for var in lowered.program.parameters)
    parts = result.items if isinstance(result, Display) and result.cls is tuple and not result.keys else (result,)
    is_closed = (
        not written
        and all(isinstance(part, Var) and calls.numeric(part) and activity.is_active(part) for part in parts)
        and all(op.move or (op.rule and not calls.assigns_global(op)) for op in ops)
        and not touches_files(ops)
    )
    families = {memory.family(var) for var in variables_in(parts)}
    may_alias = len(families) < len(parts) or any(family.is_external for family in families)
    return Traits(frozenset(lowered.owners.get(var, var) for var in written), is_repeatable, is_closed, may_alias)


def _has_effect(op: Op) -> bool:
    """Raising is none: a run that raises is the last."""
    if op.move or op.function is np.errstate or (isinstance(op.function, Form) and op.rule and not op.insertion):
        return False
    return not op.rule and (op.keep or op.runs_wild) or bool(op.rule and op.rule.runs_once and op.keep)
