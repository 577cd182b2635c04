"""What a function does to the world around it, which decides how its derivative may be used."""

import itertools
from dataclasses import dataclass

from ..frontend.entry import Lowered
from ..ir import calls, walk
from ..ir.nodes import Aggregate, Block, Call, Program, Statement, Var, variables_in
from ..runtime import stop_at_pole
from .activity import Activity
from .aliases import AliasAnalysis
from .effects import has_side_effect, only_draws
from .escapes import touches_files
from .patterns import has_fixed_pattern


@dataclass(frozen=True)
class EffectSummary:
    written: frozenset[Var] = frozenset()  # the parameters whose memory it may write to, or would but for its copy
    is_repeatable: bool = False  # it has no effects, so it may be run again
    is_closed: bool = False  # it only gives active numbers and arrays, and so could be one entry on a tape
    may_alias: bool = True  # those may share memory with each other, or with its inputs
    is_restartable: bool = False  # it may be run again once its random generators have been rewound
    has_fixed_pattern: bool = False  # which results depend on which arguments is the same for all floats
    stops_before_effects: bool = False  # so it may be run again after `AtPole`


def summarise_effects(lowered: Lowered, activity: Activity) -> EffectSummary:
    aliases, result, ops = activity.aliases, lowered.result, list(walk.operations(lowered.program.forward))
    inner = (value for each in lowered.no_alias_assumptions for value, is_written in each.inputs if is_written)
    copied = {alias_class for var in variables_in(inner) for alias_class in aliases.class_of(var).with_descendants()}
    written = [
        var
        for var in (*lowered.program.parameters, *lowered.copies)
        if aliases.changes_after(var, var)
        or (copied and not copied.isdisjoint(aliases.class_of(var).with_descendants()))
    ]
    changes_inputs = any(aliases.changes_after(var, var) for var in lowered.program.parameters)
    is_restartable = only_draws(ops) and not changes_inputs and not walk.consuming_loops(lowered.program.forward)
    is_repeatable = is_restartable and not any(map(has_side_effect, ops))
    parts = result.items if isinstance(result, Aggregate) and result.cls is tuple and not result.keys else (result,)
    is_closed = (
        not written
        and all(isinstance(part, Var) and calls.numeric(part) and activity.is_varied(part) for part in parts)
        and all(op.move or (op.rule and not calls.assigns_global(op)) for op in ops)
        and not touches_files(ops)
    )
    classes = {aliases.class_of(var) for var in variables_in(parts)}
    may_alias = len(classes) < len(parts) or any(alias_class.is_external for alias_class in classes)
    return EffectSummary(
        frozenset(lowered.owners.get(var, var) for var in written),
        is_repeatable,
        is_closed,
        may_alias,
        is_restartable,
        is_repeatable and has_fixed_pattern(lowered.program),
    )


def stops_before_effects(program: Program) -> bool:
    """Whether the checks for poles all come before any effect, as they do in a loss that prints at its end."""

    def may_stop(statement: Statement) -> bool:
        return any(
            op.function is stop_at_pole or isinstance(op.function, Call) for op in walk.operations(Block([statement]))
        )

    early = Block(list(itertools.dropwhile(lambda each: not may_stop(each), program.forward.statements[::-1])))
    if not early.statements or walk.consuming_loops(early):
        return False
    aliases, ops = AliasAnalysis(program), list(walk.operations(early))
    written = (each for op in ops for each in aliases.written_classes(op))
    return not any(map(has_side_effect, ops)) and not any(each.is_external for each in written)
