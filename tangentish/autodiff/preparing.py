"""Lower a function and analyse it, until it is fit to differentiate.

Input: an `Entry`. Output: its program, and which values are active. Lowering guesses at types, at which values are
constant and at which are aliased. Each pass records what it or the analyses learnt, and the last one learns nothing.
"""

import itertools

from ..analysis.activity import Activity
from ..analysis.aliases import AliasAnalysis
from ..analysis.differentiated import locate_differentiated
from ..analysis.escapes import Escapes
from ..analysis.layouts import observed_layouts
from ..analysis.liveness import Liveness
from ..analysis.solves import require_unobserved
from ..errors import NotStatic
from ..frontend.context import Facts
from ..frontend.entry import Entry, Goal, Lowered
from ..frontend.lowering import until_stable
from ..frontend.stand_ins import could_help
from ..ir import calls, walk
from ..ir.nodes import Aggregate, Attribute, Form, Method, Op, Program, Value, Var, variables_in
from ..ir.types import is_reference
from ..optimize.dead_code import remove_dead_code
from ..runtime import check_discrete, check_numeric
from ..semantics.calls import Callee, cached_function, classify
from ..semantics.options import discard
from .custom_calls import allow_constant_writes, check_views

_HAVE_SOURCE = (Callee.LIBRARY_FUNCTION, Callee.COMPILED_FROM_SOURCE)


def prepare(entry: Entry) -> tuple[Lowered, Activity]:
    def attempt() -> tuple[Lowered, Activity] | None:
        known, lowered = entry.knowledge(), entry.lower()
        if entry.knowledge() != known:
            return None
        activity = _analyse(entry, lowered)
        is_stale = (
            entry.learn_from(activity)
            or _find_objects(entry, activity)
            or _corrects_guesses(entry.facts, lowered, activity)
        )
        return None if is_stale else (lowered, activity)

    lowered, activity = until_stable(entry.knowledge, attempt)
    activity.require_rules()
    entry.check(lowered, activity)
    state = [*_globals_given_values(entry, activity), *lowered.remembered]
    Escapes(activity, lowered.result, state, entry.facts.shortcuts.skipped_stores).require_none()
    _require_separate(lowered, activity.aliases)
    require_unobserved(activity, lowered.solves)
    check_views(activity)
    locate_differentiated(activity, variables_in(entry.captures.values.values()))
    return lowered, activity


def _analyse(entry: Entry, lowered: Lowered) -> Activity:
    program = lowered.program
    program.parameters += entry.captures.variables
    # An unused input still has a gradient, and an unused `a += b` may yet turn out to be a write.
    updates = (op.target for op in walk.operations(program.forward) if op.augmented and op.targets)
    remove_dead_code(program, [*lowered.copies, *updates])
    while True:
        activity = Activity(program, AliasAnalysis(program, lowered.copies), lowered.copies, lowered.result)
        if not allow_constant_writes(activity):
            return activity


def _corrects_guesses(facts: Facts, lowered: Lowered, activity: Activity) -> bool:
    if _find_stood_in(facts, activity) | _find_followed(facts, activity):
        return True
    corrections = _find_shared(facts, lowered.program, activity.aliases), _find_constants(facts, lowered, activity)
    return any(corrections) or _find_observed(facts, activity)


def _globals_given_values(entry: Entry, activity: Activity) -> list[Value]:
    """The first value of each global that the function assigns a differentiated number to."""
    stores = (op for op in walk.operations(activity.program.forward) if calls.assigns_global(op))
    active = (op.args[:2] for op in stores if activity.is_varied(op.args[2]))
    return [entry.captures.read_global(*map(calls.literal, each)) for each in active]


def drop_needless_entry_copies(lowered: Lowered, goal: Goal, aliases: AliasAnalysis) -> None:
    """Drop the copy of each differentiated argument that is neither written to nor returned."""
    results = () if goal.is_helper else variables_in(lowered.program.forward.results)
    returned = {each for var in results if is_reference(var.type) for each in aliases.class_of(var).with_descendants()}
    for leaf, copy in lowered.copies.items():
        if not aliases.changes_after(leaf, leaf) and returned.isdisjoint(aliases.class_of(leaf).with_descendants()):
            copy.function, copy.args, copy.rule = Form.NAME, copy.args[:1], calls.MAY_ALIAS


def _require_separate(lowered: Lowered, aliases: AliasAnalysis) -> None:
    for assumption in lowered.no_alias_assumptions:
        inputs = [
            (aliases.class_of(value).with_descendants(), is_written)
            for value, is_written in assumption.inputs
            if isinstance(value, Var | Aggregate) and is_reference(value.type)
        ]
        for (one, is_written), (other, _) in itertools.permutations(inputs, 2):
            if is_written and not one.isdisjoint(other):
                raise NotStatic("an inner derivative writes to an array that it may be given twice")


def _find_shared(facts: Facts, program: Program, aliases: AliasAnalysis) -> bool:
    """Note each `a += b` that was lowered as `a = a + b`, and each dropped `overwrite_a`, if `a` may be seen again."""
    known = len(facts.shared)

    def observe(op: Op, live_after: set[Var]) -> None:
        if op.function is discard:
            op.keep = False  # it has served
        if op.function is discard or (op.augmented and op.targets):
            alias_class = aliases.class_of(
                op.args[0] if isinstance(op.args[0], Var) else op.target
            )  # that may be a scalar
            others = (var for var in live_after if var not in op.targets and not calls.is_scalar(var))
            if (
                alias_class.is_external
                or alias_class.is_held
                or any(aliases.class_of(var) is alias_class for var in others)
            ):
                facts.shared.add(op.site)

    Liveness(program, observe=observe)
    return len(facts.shared) > known


def _find_followed(facts: Facts, activity: Activity) -> bool:
    """Note the opaque calls of Python functions and classes that a derivative reaches; return whether any is new."""
    known, made = len(facts.followed), walk.definitions(activity.program.forward)
    for op in walk.operations(activity.program.forward):
        if op.rule or op.move or not activity.is_varied(*op.operands):
            continue
        if classify(op.function) in _HAVE_SOURCE or cached_function(op.function):
            facts.followed.add(op.site)
        maker: Op | None = op  # or the derivative goes into a method or a field of the object
        while maker and (isinstance(maker.function, Attribute | Method) or maker.function in (Form.CALL, setattr)):
            maker = made.get(maker.args[0])
        if maker and not maker.rule and classify(maker.function) is Callee.CLASS:
            facts.followed.add(maker.site)
    return len(facts.followed) > known


def _find_objects(entry: Entry, activity: Activity) -> bool:
    """Look into each captured object of a library's whose method a derivative reaches; return whether any is new."""
    ops = (op for op in walk.operations(activity.program.forward) if isinstance(op.function, Method) and not op.rule)
    is_new = any([entry.captures.look_into(op.args[0]) for op in ops if activity.is_varied(*op.operands[1:])])  # noqa: C419
    if is_new:
        _forget_types(entry.facts)
    return is_new


def _forget_types(facts: Facts) -> None:
    """What was learnt from opaque calls no longer holds once they are followed."""
    facts.cells.clear()
    facts.carried.clear()


def _find_stood_in(facts: Facts, activity: Activity) -> bool:
    """Note where a derivative meets a library's object that may have a stand-in; return whether any place is new."""
    known, ops = len(facts.stood_in), walk.operations(activity.program.forward)
    facts.stood_in.update(op.site for op in ops if could_help(op) and activity.is_varied(*op.operands))
    if len(facts.stood_in) > known:
        _forget_types(facts)
    return len(facts.stood_in) > known


def _find_observed(facts: Facts, activity: Activity) -> bool:
    """Note the compositions whose results must have the operation's own layout; return whether any is new."""
    observed, known = observed_layouts(activity), len(facts.laid_out)
    facts.laid_out.update(site for site, results in facts.composed.items() if not observed.isdisjoint(results))
    return len(facts.laid_out) > known


def _find_constants(facts: Facts, lowered: Lowered, activity: Activity) -> bool:
    """Note the calls that no derivative flows through; return whether any was lowered speculatively."""
    ops, were_needless = list(walk.operations(lowered.program.forward)), False
    active_sites = {op.site for op in ops if activity.is_varied(*op.operands, *op.targets)}
    for each in lowered.speculations:
        if each.site in active_sites or activity.is_varied(*each.operands) or facts.inactive.get(each.site):
            continue
        if each.result is None:
            were_needless |= each.site not in facts.inactive
            facts.inactive.setdefault(each.site, None)
        elif each.result in activity.aliases.position and not activity.is_varied(each.result):
            facts.inactive[each.site] = [operand.type for operand in each.operands], each.result.type
            were_needless = True
    for op in ops:
        if (
            op.site not in active_sites
            and op.rule
            and (op.rule.has_formula or op.function in (check_numeric, check_discrete))
        ):
            facts.inactive.setdefault(op.site, None)
    return were_needless
