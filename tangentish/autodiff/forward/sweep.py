"""Forward mode.

Input: a lowered program and its activity. Output: the same program, with a tangent computed beside each active value.
It is one walk, in which branches and loops carry the tangents of what they carry.
"""

import dataclasses
import operator
from collections.abc import Callable
from typing import Any

from ... import runtime
from ...analysis.activity import Activity, is_container
from ...analysis.discards import guarded_tangents
from ...analysis.poles import doubtful_poles
from ...frontend.context import Facts
from ...frontend.entry import Entry, Lowered
from ...frontend.lowering import Lowering
from ...ir import calls, walk
from ...ir.builder import Builder
from ...ir.nodes import (
    Aggregate,
    Attribute,
    Block,
    Call,
    Checkpoint,
    Const,
    If,
    Insertion,
    Loop,
    Op,
    Origin,
    Value,
    Var,
)
from ...ir.types import Numeric
from ...runtime import overwriting
from .. import call_operation, coercion
from ..mirroring import mirror_move
from ..naming import name_temporaries
from ..poles import PoleChecks
from ..preparing import drop_needless_entry_copies
from .operations import OperationTangent
from .tangents import Tangents


def push_forward(
    entry: Entry, lowered: Lowered, activity: Activity, simplify: Callable[[Builder, Op], Value | None] | None
) -> list[Var]:
    """Make the result's tangent the result of the reverse sweep. Return a parameter for each tangent that is given."""
    program = lowered.program
    name_temporaries(program.forward)
    facts = Facts(assigned_globals=entry.facts.assigned_globals)
    cx = Lowering(entry.origin, facts, entry.captures, entry.order, differentiates=False)
    cx.simplify = simplify
    # Inside, `dx` may be taken already, by the adjoint of `x`.
    tangents = Tangents(cx, activity, "{}_dot" if entry.facts.has_inner_derivatives else "d{}")
    sweep = Sweep(tangents, guarded_tangents(activity, lowered.copies if entry.goal.has_sparse_seeds else ()), {})
    poles = {} if entry.facts.shortcuts.ignores_kinks else doubtful_poles(activity, sweep.guarded, entry)
    checks = PoleChecks(cx, activity)
    for pole, steps in poles.items():
        if entry.facts.shortcuts.take_stop():
            checks.stop_at(pole, steps)
        else:  # its tangent is NaN, which the selections discard
            sweep.guarded.discard(pole)
    parameters = [_like(var, tangents.name) for var in lowered.inputs]
    for leaves, parameter in zip(lowered.inputs.values(), parameters, strict=True):
        sweep.take_apart(leaves, parameter, lowered)
    sweep.run()
    checks.insert()

    cx.origin = Origin(entry.origin.location)
    with cx.inside(program.forward):
        program.reverse.results = [sweep.finish(lowered.result, is_lone=True)]
        for op in [op for op in walk.operations(program.forward) if op.function is overwriting.with_scratch][-1:]:
            args = [*program.reverse.results, *map(Const, op.origin.location)]
            cx.emit(overwriting.check_no_scratch, args, None, rule=calls.EFFECTFUL, keep=True)
    program.parameters, program.is_forward_mode = [*program.parameters, *parameters], True
    drop_needless_entry_copies(lowered, entry.goal, activity.aliases)
    name_temporaries(program.forward)
    return parameters


def _like(var: Var, name: str) -> Var:
    return dataclasses.replace(var, name=name.format(var.name) if var.name else "")


class Sweep:
    def __init__(self, tangents: Tangents, guarded: set[Op], seeds: dict[Op, Var]) -> None:
        self.tangents, self.guarded, self.cx = tangents, guarded, tangents.cx
        self.aliases, self.active = tangents.aliases, tangents.activity.active
        self.seeds = seeds  # the tangents that are given, by the operation whose result each is for

    def run(self) -> None:
        """Differentiate the program, and put in front of it whatever has been emitted so far."""
        program = self.tangents.activity.program
        for var in program.parameters:
            if var in self.active:  # differentiated values are written into it
                self.tangents.start_at_zero(var)
        original, program.forward.statements, self.cx.block = (
            program.forward.statements,
            self.cx.block.statements,
            Block(),
        )
        self.block(program.forward, original)

    def take_apart(self, leaves: Value, given: Var, lowered: Lowered) -> None:
        """Split a given tangent into one for each leaf. It has its argument's containers, shapes and dtypes."""
        if isinstance(leaves, Var) and leaves in lowered.copies:
            self.seeds[lowered.copies[leaves]] = given
        for key, item in leaves.entries() if isinstance(leaves, Aggregate) else ():
            part = _like(item, self.tangents.name) if isinstance(item, Var) else Var.of(item.type)
            if issubclass(leaves.cls, list | tuple | dict):  # type: ignore[union-attr]
                self.cx.emit(operator.getitem, [given, calls.constant(key)], part, rule=calls.MAY_ALIAS)
            else:
                self.cx.emit(Attribute(str(key)), [given], part, rule=calls.MAY_ALIAS)
            self.take_apart(item, part, lowered)

    def block(self, block: Block, statements: list[Any]) -> None:
        with self.cx.inside(block):
            for statement in statements:
                self.cx.origin = statement.origin
                if isinstance(statement, Op):
                    self._operation(statement)
                elif isinstance(statement, If):
                    self._branches(statement)
                elif isinstance(statement, Loop):
                    self._loop(statement)
                elif isinstance(statement, Checkpoint):  # nothing is saved anyway
                    self.block(block, statement.body.statements)
                else:
                    self._rewrite(statement.body)
                    self.cx.append(statement)
                if not isinstance(statement, Op) or not statement.is_pure:
                    self._forget()

    def _forget(self) -> None:
        """Hide earlier definitions from the peephole optimiser, since their operands may have changed."""
        self.cx.definitions.clear()

    def _rewrite(self, block: Block) -> None:
        statements, block.statements = block.statements, []
        self._forget()
        self.block(block, statements)

    def _operation(self, op: Op) -> None:
        if isinstance(op.function, Insertion):  # it concerns the reverse sweep alone
            return
        if isinstance(op.function, Call):
            self._call(op)
            return
        with self.cx.inside(Block()) as tangent:
            self._tangent(op)
        op.has_tangent |= bool(op.written) and any(getattr(each, "written", ()) for each in tangent.statements)
        # Going first, the tangent reads the operands before the statement takes over their names, or changes them.
        is_first = op.rule and op.rule.has_formula and set(op.targets).isdisjoint(walk.free_variables(tangent))
        self.cx.block.statements += [*tangent.statements, op] if is_first else [op, *tangent.statements]

    def _call(self, op: Op) -> None:
        tangents, results, floats = self.tangents, op.targets, call_operation.float_arguments(op)
        given = [call_operation.exactly_typed(self.cx, tangents.of.get(var, Const(0.0)), var) for var in floats]
        found = list(map(call_operation.derivative_for, results))
        op.args, op.targets = (*op.args, *given), (*results, *found)
        call_operation.make_plain(op)
        self.cx.append(op)
        for var, tangent in zip(results, found, strict=True):
            if var in self.active:
                tangents.settle(var, tangent, is_fresh=True, may_change=False)

    def _tangent(self, op: Op) -> None:
        tangents = self.tangents
        results = [var for var in op.targets if var in self.active]
        if op in self.seeds and results:
            leaf, given = op.target, self.seeds[op]
            if is_container(leaf) and self.aliases.changes_after(leaf, leaf):
                self.cx.emit(runtime.tangent_like, [leaf, given], tangents.variable(leaf))
            elif is_container(leaf):
                tangents.of[leaf] = given
            else:
                tangents.settle(leaf, given, is_fresh=False, may_change=False)
        elif op.move:
            self._move(op, results)
        elif op.rule and op.rule.has_formula and (results or (op.rule.writes and op.writes[0] in tangents.of)):
            OperationTangent(tangents, op, op in self.guarded).push()
        else:
            for var in results:
                tangents.start_at_zero(var)

    def _move(self, op: Op, results: list[Var]) -> None:
        assert isinstance(op.args[0], Var | Aggregate)
        tangents = self.tangents
        if self.aliases.class_of(op.args[0]) in tangents.activity.varied and (results or op.written):
            self.cx.append(mirror_move(op, self.aliases, tangents.whole, list(map(tangents.variable, results))))
            return
        for var in results:
            tangents.start_at_zero(var)

    def _branches(self, statement: If) -> None:
        places = [k for k, var in enumerate(statement.targets) if var in self.active]
        for arm in walk.blocks_of(statement):
            self._rewrite(arm)
            with self.cx.inside(arm):
                arm.results += [self.tangents.whole(arm.results[k]) for k in places]
        statement.targets += tuple(self.tangents.variable(statement.targets[k]) for k in places)
        self.cx.append(statement)

    def _loop(self, loop: Loop) -> None:
        tangents = self.tangents
        places = [k for k, var in enumerate(loop.params) if var in self.active or loop.targets[k] in self.active]
        inits = [tangents.whole(loop.inits[k]) for k in places]
        params = [tangents.variable(loop.params[k]) for k in places]
        self._rewrite(loop.body)
        with self.cx.inside(loop.body):
            for k, param, init in zip(places, params, inits, strict=True):
                loop.carry(param, init, tangents.whole(loop.body.results[k]), tangents.variable(loop.targets[k]))
        self.cx.append(loop)

    def finish(self, result: Value, is_lone: bool) -> Value:
        """The result's tangent for the caller: in the result's containers, shapes and dtypes, and in fresh memory."""
        cx, tangents, of = self.cx, self.tangents, result.type
        if isinstance(result, Aggregate) and issubclass(result.cls, list | tuple | dict):
            return result.map(lambda item: self.finish(item, is_lone=False))
        if isinstance(result, Var) and isinstance(of, Numeric) and of.inexact == of.dtypes and not of.optional:
            tangent = tangents.whole(result)
            if calls.is_array(result) and of.dtype:
                is_own = tangent in tangents.fresh
                tangents.fresh.discard(tangent)
                return tangent if is_own else coercion.filled(cx, result, tangent)
            if calls.is_scalar(result):
                return coercion.as_returned(cx, tangent, result)
        finish = runtime.finish_tangent if is_lone else runtime.finish_gradient
        return cx.emit(finish, [result, tangents.whole(result)], Var.of(of, "tangent"))
