"""The passes in order.

Input: an `Entry`, which is a function with the types of its arguments. Output: its derivative as a program. The
steps: lower and analyse, differentiate, batch, optimise, save what the reverse sweep reads, and run the backend.
"""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..analysis.activity import Activity
from ..analysis.kinks import curved_kinks, touched_kinks
from ..analysis.summary import EffectSummary, stops_before_effects, summarise_effects
from ..autodiff.custom_calls import check_writes
from ..autodiff.forward.sweep import push_forward
from ..autodiff.kinks import NeedsCorrection, correct_curvature, stop_at_kinks
from ..autodiff.naming import name_temporaries
from ..autodiff.preparing import drop_needless_entry_copies, prepare
from ..autodiff.reverse.checkpoints import recompute_checkpoints
from ..autodiff.reverse.gradient import pull_back
from ..autodiff.reverse.saving import save_values
from ..autodiff.reverse.segments import STORED, checkpoint_loops
from ..backends.interface import Backend
from ..backends.python.unpacking import restore_unpacking
from ..backends.selection import backend_for
from ..batching.programs import batch_examples, batch_seeds, gather_entries
from ..errors import Note, NotStatic
from ..frontend.context import Mode
from ..frontend.entry import Entry, Lowered, OuterEntry
from ..ir import calls, walk
from ..ir.nodes import Loop, Op, Program, Value, Var, tuple_of
from ..ir.verify import verify, verify_types
from ..optimize import peephole
from ..optimize.copy_propagation import propagate_copies
from ..optimize.cse import eliminate_common_subexpressions
from ..optimize.dead_code import remove_dead_code
from ..optimize.dead_stores import remove_dead_stores
from ..optimize.licm import hoist_invariants
from ..optimize.outer_products import batch_outer_products
from ..optimize.overwrites import merge_overwrites
from ..optimize.shapes import derive_shapes
from ..optimize.snapshots import drop_needless_copies
from ..runtime import check_numeric

Pass = Callable[[Program], list[Note] | None]

verifies_every_pass = False  # the tests turn this on; otherwise only the finished program is checked


@dataclass(frozen=True)
class Outputs:
    """What the generated function returns."""

    name: str
    with_value: bool = False
    as_tuple: bool = False
    order: tuple[int, ...] | None = (0,)  # which of the differentiated parameters each gradient is for; None for all
    is_flat: bool = False  # the items of the value and of its tangent come in one tuple


@dataclass(frozen=True)
class StaticForm:
    program: Program
    extras: list[Var]  # the data from outside, which it takes after the function's own arguments and any tangents
    defaults: dict[Var, tuple[str, str]]  # for those that can be imported, the module and the name
    effects: EffectSummary
    written: list[int]  # the arguments and extras whose memory it assumes that no other shares
    notes: list[Note]
    has_tapes: bool  # which grow with its loops, and are not within a budget


def compile_program(entry: Entry, outputs: Outputs, optimize: bool = True, jit: bool = False) -> StaticForm:
    """Run every pass. Raises NotStatic if the function needs the taped form."""
    entry.facts.is_for_jit = jit
    lowered, activity = prepare(entry)
    if jit and type(entry) is OuterEntry and not entry.facts.has_inner_derivatives:
        _require_typed_loops(lowered.program)
    program, effects = lowered.program, summarise_effects(lowered, activity)
    if isinstance(entry, OuterEntry) and not can_restart(entry, effects):
        entry.facts.shortcuts.forbid()
    # The tape keeps to no memory budget.
    entry.facts.shortcuts.may_stop &= backend_for(entry).may_restart and not entry.goal.memory
    if entry.goal.mode is Mode.VALUE:
        tangents = _batch_function(entry, lowered, activity, effects)
    else:
        tangents = _differentiate(entry, lowered, activity, peephole.simplify if optimize else None)
    if entry.facts.shortcuts.stops:
        is_safe = effects.is_repeatable or stops_before_effects(program)
        effects = dataclasses.replace(effects, stops_before_effects=is_safe)
    if entry.goal.is_batched:
        _batch_derivative(entry, program, tangents)
    backend = Backend(entry) if entry.is_inlined else backend_for(entry, optimize, jit)
    backend.deliver_results(lowered)
    _arrange_results(program, outputs)
    has_tapes = any(isinstance(each, Loop) and each.mirrors for each in walk.statements(program.reverse))
    notes = _run(
        program,
        remove_dead_code,
        *(_optimisations() if optimize else ()),
        backend.before_saving,
        functools.partial(recompute_checkpoints, recomputes=optimize),
        *([lambda program: checkpoint_loops(program, *memory)] if (memory := entry.goal.memory) else ()),
        functools.partial(save_values, recomputes=optimize),
        remove_dead_code,
        backend.after_saving,
        check_writes,
        restore_unpacking,
        remove_dead_code,
    )
    if entry.goal.memory:
        has_tapes = any(note.reason.startswith(STORED) for note in notes)
    return _with_parameters(entry, program, tangents, effects, notes, has_tapes)


def _require_typed_loops(program: Program) -> None:
    """Leave to the tape a loop that only an unknown type keeps from compiling. The tape will see what arrives."""
    checks = [op for op in walk.operations(program.forward) if op.function is check_numeric]
    loops = [each for each in walk.statements(program.forward) if isinstance(each, Loop)] if checks else []
    inside = [op for loop in loops for op in walk.operations(loop.body)]
    is_untyped = any(calls.numeric(var) and var.type.rank is None for op in inside for var in op.targets)
    if is_untyped and all(op.rule or op.move and not op.written for op in inside):
        raise NotStatic("a type is known only at run time, and its loops are compiled then", checks[0].origin.location)


def _optimisations() -> list[Pass]:
    return [
        propagate_copies,
        remove_dead_stores,
        eliminate_common_subexpressions,
        remove_dead_code,
        derive_shapes,
        hoist_invariants,
        merge_overwrites,
        drop_needless_copies,
        batch_outer_products,
        propagate_copies,
        eliminate_common_subexpressions,
        remove_dead_code,
    ]


def _run(program: Program, *passes: Pass) -> list[Note]:
    notes: list[Note] = []
    for each in passes:
        notes += each(program) or []
        if verifies_every_pass:
            verify(program, is_finished=False)
            verify_types(program)
    return notes


def _differentiate(entry: Entry, lowered: Lowered, activity: Activity, simplify: Any) -> list[Var]:
    """Write the derivative, and return the parameters that forward mode adds for the tangents."""
    program, kinks, tangents = lowered.program, _kinks_to_stop_at(entry, activity), list[Var]()
    if entry.goal.mode is Mode.CORRECTED:
        correct_curvature(entry, lowered, activity)
    elif entry.goal.mode is Mode.TANGENT:
        tangents = push_forward(entry, lowered, activity, simplify)
    else:
        pull_back(entry, lowered, activity, simplify)
    if kinks:
        stop_at_kinks(entry, program, kinks)
    program.parameters += [var for var in entry.captures.variables if var not in program.parameters]  # of templates
    return tangents


def _batch_derivative(entry: Entry, program: Program, tangents: list[Var]) -> None:
    if not backend_for(entry).may_batch:
        raise NotStatic("its arrays are on a GPU")
    remove_dead_code(program)
    batch_seeds(entry, program, [program.cotangent] if program.cotangent else tangents)
    if entry.goal.is_gathered:
        tangents.append(gather_entries(entry, program))


def _batch_function(entry: Entry, lowered: Lowered, activity: Activity, effects: EffectSummary) -> list[Var]:
    if effects.written or not backend_for(entry).may_batch:
        raise NotStatic("it writes into its inputs, or its arrays are on a GPU")
    name_temporaries(lowered.program.forward)
    drop_needless_entry_copies(lowered, dataclasses.replace(entry.goal, is_helper=True), activity.aliases)
    examples = [var for var in lowered.program.parameters if var in lowered.owners.values()]
    batch_examples(entry, lowered.program, examples, effects.is_repeatable)
    return []


def can_restart(entry: Entry, effects: EffectSummary) -> bool:
    """Whether a call may be given up for the careful version."""
    return effects.is_repeatable and backend_for(entry).may_restart


def _kinks_to_stop_at(entry: Entry, activity: Activity) -> list[Op]:
    """The kinks at which the code must raise `AtKink`. Raises NeedsCorrection if it is not allowed to."""
    shortcuts, goal = entry.facts.shortcuts, entry.goal
    if entry.order == 1 or shortcuts.ignores_kinks or goal.is_corrected or goal.mode is Mode.CORRECTED:
        return []
    kinks = [*curved_kinks(activity), *touched_kinks(activity)]
    if kinks and not shortcuts.may_raise:
        if entry.order > 2:  # each level would correct the corrections within it, and the code would grow tenfold
            raise NotStatic("a third derivative passes through a kink", kinks[0].origin.location)
        raise NeedsCorrection("a second derivative passes through a kink")
    shortcuts.skipped_cases |= bool(kinks)
    return kinks


def _with_parameters(
    entry: Entry, program: Program, tangents: list[Var], effects: EffectSummary, notes: list[Note], has_tapes: bool
) -> StaticForm:
    """Fix the parameters: the arguments, the tangents, and the captured data that is read or must be checked."""
    outside, read = entry.captures.variables, {var for block in program.blocks for var in walk.free_variables(block)}
    given = [var for var in program.parameters if var not in outside and var not in tangents]
    extras = [var for var in outside if var in read or effects.written]
    importable = extras if isinstance(entry, OuterEntry) else ()
    defaults = {var: (home, outside[var].name) for var in importable if (home := outside[var].module)}
    extras.sort(key=defaults.__contains__)
    program.parameters = [*given, *tangents, *extras]
    verify(program)
    written = [place for place, var in enumerate([*given, *extras]) if var in effects.written]
    return StaticForm(program, extras, defaults, effects, written, notes, has_tapes)


def _arrange_results(program: Program, outputs: Outputs) -> None:
    if outputs.is_flat:
        values, derived = (
            [item for each in block.results for item in getattr(each, "items", [each])] for block in program.blocks
        )
        program.forward.results = values if program.cotangent else []
        program.reverse.results = [tuple_of(derived if program.cotangent else values + derived)]
        return
    order = range(len(program.reverse.results)) if outputs.order is None else outputs.order
    gradients = [] if program.is_forward_mode else [program.reverse.results[k] for k in order]
    gradient: Value = tuple_of(gradients) if outputs.as_tuple and gradients else program.reverse.results[0]
    if program.cotangent:
        program.reverse.results = [gradient]
        return
    (value, *aux), program.forward.results = program.forward.results or [gradient], []
    if outputs.with_value:
        program.reverse.results = [tuple_of([tuple_of([value, *aux]) if aux else value, gradient])]
    else:
        program.reverse.results = [tuple_of([gradient, *aux]) if aux else gradient]
