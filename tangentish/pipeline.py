"""The passes in order: from a function and the types of its arguments to the source of its derivative."""

import operator
from dataclasses import dataclass

from .analysis.activity import Activity
from .analysis.memory import Memory
from .differentiate.gradient import differentiate
from .differentiate.preparing import prepare
from .differentiate.saving import save_values
from .emit.module import Module, write_module
from .emit.unpacking import restore_unpacking
from .errors import Note
from .frontend.entry import Entry, Lowered
from .frontend.outside import Reference
from .ir import calls, walk
from .ir.nodes import Display, Program, Value, Var, tuple_of, variables_in
from .ir.verify import verify
from .optimize import algebra
from .optimize.buffers import reuse_buffers
from .optimize.copies import propagate_copies
from .optimize.dead_code import remove_dead_code
from .optimize.faster_calls import use_faster_calls
from .optimize.outer_products import batch_outer_products
from .optimize.shapes import derive_shapes
from .optimize.snapshots import drop_needless_copies
from .optimize.subexpressions import share_subexpressions
from .targets import cuda, native


@dataclass(frozen=True)
class Outputs:
    """What the generated function returns."""

    name: str
    with_value: bool = False
    as_tuple: bool = False
    order: tuple[int, ...] = (0,)  # for each gradient, which of the differentiated parameters it is for


@dataclass(frozen=True)
class StaticForm:
    module: Module
    extras: list[Reference]  # what it takes after the function's own arguments
    written: list[int]  # the parameters whose memory it assumes that no other shares
    is_closed: bool  # it hands out nothing but fresh, active results, and so could be one entry on a tape
    notes: list[Note]


def compile_static(entry: Entry, outputs: Outputs, optimize: bool = True, jit: bool = False) -> StaticForm:
    """Raises NotStatic if the function needs the taped form."""
    lowered, activity = prepare(entry)
    program, written = lowered.program, _written_inputs(lowered, activity.memory)
    is_closed = not written and _is_closed(lowered, activity)
    differentiate(entry, lowered, activity, algebra.simplify if optimize else None)
    _arrange_results(program, outputs)
    remove_dead_code(program)
    if optimize:
        _tidy(program)
    save_values(program, recomputes=optimize)
    remove_dead_code(program)
    if cuda.is_wanted(entry):
        notes = cuda.move_to_device(program, entry, jit)
    else:
        notes = native.compile_regions(program) if jit else []
        if optimize:
            use_faster_calls(program)
            reuse_buffers(program)
    restore_unpacking(program)
    remove_dead_code(program)
    return _write(entry, program, outputs.name, written, is_closed, notes)


def _write(
    entry: Entry, program: Program, name: str, written: set[Var], is_closed: bool, notes: list[Note]
) -> StaticForm:
    """Of the data from outside, the function is passed what it reads, or all of it if overlaps must be checked."""
    outside, read = entry.outside.variables, {var for block in program.blocks for var in walk.free_variables(block)}
    extras = [var for var in outside if var in read or written]
    defaults = {var: (home, outside[var].name) for var in extras if (home := outside[var].module)}
    extras.sort(key=defaults.__contains__)
    program.parameters[len(entry.arguments) :] = extras
    verify(program)
    places = [place for place, var in enumerate(program.parameters) if var in written]
    return StaticForm(
        write_module(program, name, defaults, entry.outside.path_of),
        [outside[var] for var in extras],
        places,
        is_closed,
        notes,
    )


def _tidy(program: Program) -> None:
    propagate_copies(program)
    share_subexpressions(program)
    remove_dead_code(program)
    derive_shapes(program)
    drop_needless_copies(program)
    batch_outer_products(program)
    propagate_copies(program)
    share_subexpressions(program)
    remove_dead_code(program)


def _written_inputs(lowered: Lowered, memory: Memory) -> set[Var]:
    inputs = [*lowered.program.parameters, *lowered.copies]
    return {lowered.owners.get(var, var) for var in inputs if memory.changes_after(var, var)}


def _is_closed(lowered: Lowered, activity: Activity) -> bool:
    result = lowered.result
    parts = result.items if isinstance(result, Display) and result.cls is tuple and not result.keys else (result,)
    if not all(isinstance(part, Var) and calls.numeric(part) and activity.is_active(part) for part in parts):
        return False
    families = {activity.memory.family(var) for var in variables_in(parts)}
    ops = walk.operations(lowered.program.forward)
    is_understood = all(
        op.move or (op.rule and not (op.function is operator.setitem and op.rule.effects)) for op in ops
    )
    return is_understood and len(families) == len(parts) and not any(family.is_external for family in families)


def _arrange_results(program: Program, outputs: Outputs) -> None:
    gradients = [program.reverse.results[k] for k in outputs.order]
    gradient: Value = tuple_of(gradients) if outputs.as_tuple else gradients[0]
    if program.cotangent:
        program.reverse.results = [gradient]
        return
    (value, *aux), program.forward.results = program.forward.results, []
    if outputs.with_value:
        program.reverse.results = [tuple_of([tuple_of([value, *aux]) if aux else value, gradient])]
    else:
        program.reverse.results = [tuple_of([gradient, *aux]) if aux else gradient]
