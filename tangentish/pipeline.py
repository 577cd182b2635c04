"""The passes in order: from a function and the types of its arguments to the source of its derivative."""

from dataclasses import dataclass

from .analysis.activity import Activity
from .analysis.liveness import Liveness
from .analysis.memory import Memory
from .differentiate.gradient import differentiate
from .differentiate.saving import save_values
from .emit.module import Module, write_module
from .emit.unpacking import restore_unpacking
from .errors import NotStatic
from .frontend.entry import Entry, Lowered
from .frontend.outside import Reference
from .ir import calls, walk
from .ir.nodes import Op, Program, Value, Var, tuple_of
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
from .runtime import check_numeric

MOST_REVISIONS = 12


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


def compile_static(entry: Entry, outputs: Outputs, optimize: bool = True) -> StaticForm:
    """Raises NotStatic if the function needs the taped form."""
    lowered, activity = _lower(entry)
    program, own = lowered.program, len(entry.arguments)
    written = _written_inputs(lowered, activity.memory)

    differentiate(entry, lowered, activity, algebra.simplify if optimize else None)
    _arrange_results(program, outputs)
    remove_dead_code(program)
    if optimize:
        _tidy(program)
    save_values(program, recomputes=optimize)
    remove_dead_code(program)
    if optimize:
        use_faster_calls(program)
        reuse_buffers(program)
    restore_unpacking(program)

    outside = entry.outside.variables
    read = {*walk.free_variables(program.forward), *walk.free_variables(program.reverse)}
    extras = sorted((var for var in outside if var in read or written), key=lambda var: outside[var].module is not None)
    program.parameters[own:] = extras
    verify(program)
    defaults = {var: (home, outside[var].name) for var in extras if (home := outside[var].module)}
    module = write_module(program, outputs.name, defaults, entry.outside.path_of)
    return StaticForm(
        module, [outside[var] for var in extras], [k for k, var in enumerate(program.parameters) if var in written]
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


def _lower(entry: Entry) -> tuple[Lowered, Activity]:
    """Lowering has to guess what is active and what is aliased. The analyses correct it until it stands."""
    for _ in range(MOST_REVISIONS):
        lowered = entry.lower()
        program = lowered.program
        program.parameters += entry.outside.variables
        program.reverse.results = list(lowered.copies)  # alive even if unused, for each has a gradient
        remove_dead_code(program)
        program.reverse.results = []
        memory = Memory(program, lowered.copies)
        activity = Activity(program, memory, lowered.copies, lowered.result)
        if not _learn(entry, lowered, activity):
            activity.require_rules()
            return lowered, activity
    raise NotStatic("which of its values are constant does not settle")


def _learn(entry: Entry, lowered: Lowered, activity: Activity) -> bool:
    """Record what the analyses know and lowering did not; return whether it would now do anything differently."""
    facts, memory = entry.facts, activity.memory
    ops = list(walk.operations(lowered.program.forward))
    before = len(facts.shared)

    def observe(op: Op, live_after: set[Var]) -> None:
        if op.augmented and op.targets:
            family = memory.family(op.target)
            named_twice = any(
                var is not op.target and not calls.is_scalar(var) and memory.family(var) is family for var in live_after
            )
            if named_twice or family.is_external or family.is_held:
                facts.shared.add(op.site)

    if any(op.augmented and op.targets for op in ops):
        Liveness(lowered.program, observe=observe)
    changed = len(facts.shared) > before
    active_sites = {op.site for op in ops if activity.is_active(*op.operands, *op.targets)}
    for each in lowered.precautions:
        if each.site in active_sites or activity.is_active(*each.operands) or facts.inactive.get(each.site):
            continue
        if each.result is None:
            changed |= each.site not in facts.inactive
        elif each.result in memory.position and not activity.is_active(each.result):
            facts.inactive[each.site] = [operand.type for operand in each.operands], each.result.type
            changed = True
    for op in ops:
        if op.site not in active_sites and op.rule and (op.rule.has_formula or op.function is check_numeric):
            facts.inactive.setdefault(op.site, None)
    return changed


def _written_inputs(lowered: Lowered, memory: Memory) -> set[Var]:
    inputs = [*lowered.program.parameters, *lowered.copies]
    return {lowered.owners.get(var, var) for var in inputs if memory.changes_after(var, var)}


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
