"""The passes in order: from a function and the types of its arguments to the source of its derivative."""

from dataclasses import dataclass

from ..analysis.activity import Activity
from ..analysis.kinks import curved_kinks
from ..autodiff.custom_calls import check_writes
from ..autodiff.effects import EffectSummary, summarise_effects
from ..autodiff.forward.sweep import push_forward
from ..autodiff.kinks import NeedsCorrection, correct_curvature, stop_at_kinks
from ..autodiff.preparing import prepare
from ..autodiff.reverse.checkpoints import recompute_checkpoints
from ..autodiff.reverse.gradient import pull_back
from ..autodiff.reverse.saving import save_values
from ..backends import cuda, native
from ..backends.python.buffers import reuse_buffers
from ..backends.python.faster_calls import use_faster_calls
from ..backends.python.module import Module, write_module
from ..backends.python.unpacking import restore_unpacking
from ..errors import Note, NotStatic
from ..frontend.entry import Entry, Mode, OuterEntry
from ..ir import walk
from ..ir.nodes import Op, Program, Value, Var, tuple_of
from ..ir.verify import verify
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


@dataclass(frozen=True)
class Outputs:
    """What the generated function returns."""

    name: str
    with_value: bool = False
    as_tuple: bool = False
    order: tuple[int, ...] = (0,)  # for each gradient, which of the differentiated parameters it is for
    is_flat: bool = False  # the items of the value and of its tangent come in one tuple


@dataclass(frozen=True)
class StaticForm:
    program: Program
    extras: list[Var]  # the data from outside, which it takes after the function's own arguments and any tangents
    defaults: dict[Var, tuple[str, str]]  # for those that can be imported, the module and the name
    effects: EffectSummary
    written: list[int]  # the arguments and extras whose memory it assumes that no other shares
    notes: list[Note]


def compile_static(
    entry: Entry, outputs: Outputs, optimize: bool = True, jit: bool = False
) -> tuple[StaticForm, Module]:
    """Raises NotStatic if the function needs the taped form."""
    form = compile_program(entry, outputs, optimize, jit)
    return form, write_module(form.program, outputs.name, form.defaults, entry.captures.path_of)


def compile_program(entry: Entry, outputs: Outputs, optimize: bool = True, jit: bool = False) -> StaticForm:
    lowered, activity = prepare(entry)
    program, effects = lowered.program, summarise_effects(lowered, activity)
    if isinstance(entry, OuterEntry) and not can_restart(entry, effects):
        entry.facts.shortcuts.forbid()
    simplify, tangents = peephole.simplify if optimize else None, list[Var]()
    kinks = _kinks_to_stop_at(entry, activity)
    if entry.goal.mode is Mode.CORRECTED:
        correct_curvature(entry, lowered, activity)
    elif entry.goal.mode is Mode.TANGENT:
        tangents = push_forward(entry, lowered, activity, simplify)
    else:
        pull_back(entry, lowered, activity, simplify)
    if kinks:
        stop_at_kinks(entry, program, kinks)
    program.parameters += [var for var in entry.captures.variables if var not in program.parameters]  # of templates
    is_final = entry.order == 1  # otherwise it is to be differentiated again, and stays plain
    if is_on_device := is_final and cuda.is_wanted(entry):
        cuda.deliver_derivatives(lowered, entry)
    _arrange_results(program, outputs)
    remove_dead_code(program)
    if optimize:
        _tidy(program)

    notes = cuda.move_to_device(program, entry, jit) if is_on_device else []
    notes += recompute_checkpoints(program, recomputes=optimize)
    save_values(program, recomputes=optimize)
    remove_dead_code(program)
    if is_final and not is_on_device:
        notes += native.compile_regions(program, entry) if jit else []
        if optimize:
            use_faster_calls(program)
            reuse_buffers(program)
    check_writes(program)
    restore_unpacking(program)
    remove_dead_code(program)
    return _with_parameters(entry, program, tangents, effects, notes)


def can_restart(entry: Entry, effects: EffectSummary) -> bool:
    """Whether a call may be given up for the careful version. On a GPU, finding out would mean waiting for it."""
    return effects.is_repeatable and not cuda.is_wanted(entry)


def _kinks_to_stop_at(entry: Entry, activity: Activity) -> list[Op]:
    """Raises NeedsCorrection if there are some, and the code may not stop."""
    shortcuts, goal = entry.facts.shortcuts, entry.goal
    if entry.order == 1 or shortcuts.ignores_kinks or goal.is_corrected or goal.mode is Mode.CORRECTED:
        return []
    kinks = curved_kinks(activity)
    if kinks and not shortcuts.may_raise:
        if entry.order > 2:  # each level would correct the corrections within it, and the code would grow tenfold
            raise NotStatic("a third derivative passes through a kink", kinks[0].origin.location)
        raise NeedsCorrection("a second derivative passes through a kink")
    shortcuts.skipped_kinks |= bool(kinks)
    return kinks


def _with_parameters(
    entry: Entry, program: Program, tangents: list[Var], effects: EffectSummary, notes: list[Note]
) -> StaticForm:
    """Of the data from outside, the function is passed what it reads, or all of it if overlaps must be checked."""
    outside, read = entry.captures.variables, {var for block in program.blocks for var in walk.free_variables(block)}
    given = [var for var in program.parameters if var not in outside and var not in tangents]
    extras = [var for var in outside if var in read or effects.written]
    importable = extras if isinstance(entry, OuterEntry) else ()
    defaults = {var: (home, outside[var].name) for var in importable if (home := outside[var].module)}
    extras.sort(key=defaults.__contains__)
    program.parameters = [*given, *tangents, *extras]
    verify(program)
    written = [place for place, var in enumerate([*given, *extras]) if var in effects.written]
    return StaticForm(program, extras, defaults, effects, written, notes)


def _tidy(program: Program) -> None:
    propagate_copies(program)
    remove_dead_stores(program)
    eliminate_common_subexpressions(program)
    remove_dead_code(program)
    derive_shapes(program)
    hoist_invariants(program)
    merge_overwrites(program)
    drop_needless_copies(program)
    batch_outer_products(program)
    propagate_copies(program)
    eliminate_common_subexpressions(program)
    remove_dead_code(program)


def _arrange_results(program: Program, outputs: Outputs) -> None:
    if outputs.is_flat:
        values, derived = (
            [item for each in block.results for item in getattr(each, "items", [each])] for block in program.blocks
        )
        program.forward.results = values if program.cotangent else []
        program.reverse.results = [tuple_of(derived if program.cotangent else values + derived)]
        return
    gradients = [] if program.is_forward_mode else [program.reverse.results[k] for k in outputs.order]
    gradient: Value = tuple_of(gradients) if outputs.as_tuple and gradients else program.reverse.results[0]
    if program.cotangent:
        program.reverse.results = [gradient]
        return
    (value, *aux), program.forward.results = program.forward.results, []
    if outputs.with_value:
        program.reverse.results = [tuple_of([tuple_of([value, *aux]) if aux else value, gradient])]
    else:
        program.reverse.results = [tuple_of([gradient, *aux]) if aux else gradient]
