"""Reverse mode.

Input: a lowered program and its activity. Output: the program with a reverse sweep. The steps: allocate shadows, seed
the result's adjoint, write the sweep, gather the gradients, and copy what the sweep reads before it changes.
"""

import operator
from collections.abc import Callable
from typing import Any

from ... import runtime
from ...analysis.activity import Activity, is_container
from ...analysis.discards import exposed_operations, guarded_operations
from ...analysis.poles import doubtful_poles
from ...frontend.context import Facts, Mode
from ...frontend.entry import Entry, Lowered
from ...frontend.lowering import Lowering
from ...ir import calls, walk
from ...ir.builder import Builder
from ...ir.nodes import Aggregate, Attribute, Call, Const, Insertion, Op, Origin, Value, Var, variables_in
from ...ir.types import ContainerType, Numeric, TupleOf, Type, may_carry
from .. import call_operation, coercion
from ..naming import name_temporaries
from ..poles import PoleChecks
from ..preparing import drop_needless_entry_copies
from .adjoints import Adjoint, Adjoints
from .operations import Operations
from .reading import Reader
from .shadows import Shadows
from .shape_hoisting import hoist_shapes
from .sweep import Sweep


def pull_back(
    entry: Entry, lowered: Lowered, activity: Activity, simplify: Callable[[Builder, Op], Value | None] | None
) -> None:
    """Give the program its reverse sweep, whose results are the gradients for the differentiated parameters."""
    program, result, is_pullback = lowered.program, lowered.result, entry.goal.mode is Mode.PULLBACK
    name_temporaries(program.forward)
    guarded = _guarded(entry, activity, result)
    poles = doubtful_poles(activity, guarded, entry)
    shadows = Shadows(activity, entry.origin, reusable=is_pullback)
    facts = Facts(assigned_globals=entry.facts.assigned_globals)
    cx = Lowering(entry.origin, facts, entry.captures, entry.order, differentiates=False)
    cx.block, cx.simplify = program.reverse, simplify
    cx.transposed = {
        op.target: op.args[0] for op in walk.operations(program.forward) if op.function == Attribute("T") and op.rule
    }
    adjoints = Adjoints(cx, shadows)
    reader = Reader(cx, shadows, list(variables_in([result])) if is_pullback else None)

    if is_pullback:
        program.cotangent = Var.of(result.type, "cotangent", result.shape if calls.numeric(result) else None)
        if shadows.buffers:
            cx.emit(runtime.clear, [shadows.buffers], None, rule=calls.EFFECTFUL, keep=True)
        _seed_structure(adjoints, result, program.cotangent)
    elif isinstance(result, Var) and calls.numeric(result):
        adjoints.add(result, Adjoint(Const(1.0)))
    checks, doubts = PoleChecks(cx, activity), dict[Op, Value]()
    for pole, steps in poles.items():
        if entry.facts.shortcuts.take_stop():
            checks.stop_at(pole, steps)
        else:
            doubts[pole] = checks.doubtful_entries(pole, steps)
    Sweep(Operations(adjoints, reader, guarded, doubts)).block(program.forward)
    cx.origin = Origin(entry.origin.location)
    program.reverse.results = [_gradient(adjoints, lowered, leaves, is_pullback) for leaves in lowered.inputs.values()]

    originals = reader.extend(program.forward)
    checks.insert()
    for op in walk.operations(program.forward):
        op.keep &= not isinstance(op.function, Insertion)
        if isinstance(op.function, Call):
            call_operation.make_plain(op)
    drop_needless_entry_copies(lowered, entry.goal, activity.aliases)
    hoist_shapes(program, originals)
    name_temporaries(*program.blocks)


def _guarded(entry: Entry, activity: Activity, result: Value) -> set[Op]:
    goal, shortcuts = entry.goal, entry.facts.shortcuts
    guarded = guarded_operations(activity, Const(None) if goal.has_sparse_seeds or goal.is_helper else result)
    exposed = exposed_operations(activity, Const(None) if goal.is_helper else result)
    if entry.order > shortcuts.checked_orders:
        return guarded | exposed
    shortcuts.skipped_guards |= not exposed <= guarded
    return guarded


def _seed_structure(adjoints: Adjoints, result: Value, cotangent: Var) -> None:
    """Give each leaf of the result its part of the cotangent, which has the same structure."""
    cx = adjoints.cx

    def seed(value: Value, part: Var) -> None:
        if not isinstance(value, Aggregate):
            if is_container(part) or isinstance(value, Const):
                adjoints.distribute(value, part, adjoints.shadows.of.__getitem__)
            elif isinstance(value, Var) and calls.numeric(value):
                adjoints.add(value, Adjoint(part))
            return
        for key, item in value.entries():
            if adjoints.shadows.activity.is_varied(item):
                target = Var.of(item.type, shape=item.shape if calls.numeric(item) else None)
                is_object = not issubclass(value.cls, list | tuple | dict)
                cx.emit(
                    getattr if is_object else operator.getitem,
                    [part, calls.constant(key)],
                    target,
                    rule=calls.MAY_ALIAS,
                )
                seed(item, target)

    seed(result, cotangent)


def _gradient(adjoints: Adjoints, lowered: Lowered, leaves: Any, is_pullback: bool) -> Value:
    """One argument's gradient for the caller: in its containers, shapes and dtypes, and in fresh memory."""
    cx = adjoints.cx
    if isinstance(leaves, Aggregate):
        return leaves.map(lambda item: _gradient(adjoints, lowered, item, is_pullback))
    if leaves not in adjoints.shadows.activity.varied or not may_carry(leaves.type):
        return Const(None)
    shadow = adjoints.shadows.initial.get(leaves)
    if shadow and not is_pullback and _is_own_gradient(leaves.type):
        return shadow
    if is_container(leaves):
        original = lowered.copies[leaves].args[0]
        return cx.emit(runtime.finish_gradient, [original, shadow], Var.of(leaves.type, f"d{leaves.name}"))  # type: ignore[list-item]
    if shadow:
        adjoints.of[leaves] = Adjoint(adjoints.shadows.of.pop(leaves))
    if calls.is_array(leaves):
        return adjoints.buffer(leaves)
    adjoint = adjoints.take(leaves) or adjoints.zero(leaves)
    if calls.is_scalar(leaves):
        return coercion.as_returned(cx, adjoint.value, leaves)
    return cx.emit(runtime.finish_gradient, [leaves, adjoint.value], leaves.type)


def _is_own_gradient(of: Type) -> bool:
    """Whether its shadow can be returned as the gradient, as for plain containers of float arrays."""
    if isinstance(of, TupleOf):
        return of.cls is tuple and not of.optional and all(map(_is_own_gradient, of.items))
    if isinstance(of, ContainerType):
        cell = of.cell.find()
        return of.cls in (list, tuple, dict) and not cell.mutated and all(map(_is_own_gradient, cell.entries.values()))
    return isinstance(of, Numeric) and bool(of.rank) and of.inexact == of.dtypes and not of.optional
