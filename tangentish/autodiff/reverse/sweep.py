"""Walk the forward sweep backwards, and write the adjoint of each statement."""

import dataclasses
import operator
from collections.abc import Callable, Iterable
from typing import Any

from ...analysis.activity import is_container
from ...frontend.control_flow import negation
from ...ir import calls, walk
from ...ir.nodes import (
    Block,
    Call,
    Checkpoint,
    Const,
    Form,
    If,
    Insertion,
    Loop,
    Op,
    Value,
    Var,
    tuple_of,
    variables_in,
)
from ...ir.types import BOOL, INT, Opaque, is_reference, join
from ...runtime import snapshot
from ...runtime.structures import is_inexact
from .. import call_operation, coercion
from .adjoints import Adjoint
from .insertions import insert
from .operations import Operations


class Sweep:
    def __init__(self, operations: Operations) -> None:
        self.operations, self.adjoints = operations, (adjoints := operations.adjoints)
        self.cx, self.shadows, self.active = adjoints.cx, adjoints.shadows, adjoints.shadows.activity.active
        self.steady: set[Var] = (
            set()
        )  # loop variables whose adjoint is the same on every iteration, such as a running total
        self.borrowed: set[Var] = set()  # those whose adjoint cannot be updated in place
        self.forward = walk.definitions(self.shadows.activity.program.forward)
        self.iterations: dict[Loop, Var] = {}

    def block(self, block: Block) -> None:
        for statement in reversed(block.statements):
            self.cx.origin = statement.origin
            if isinstance(statement, Op):
                self._operation(statement)
            elif isinstance(statement, If):
                self._branches(statement)
            elif isinstance(statement, Loop):
                self._loop(statement)
            elif isinstance(statement, Checkpoint):
                self._checkpoint(statement)
            else:
                self.block(statement.body)

    def _operation(self, op: Op) -> None:
        adjoints = self.adjoints
        if isinstance(op.function, Call):
            self._call(op)
        elif isinstance(op.function, Insertion):
            insert(adjoints, self.operations.reader, op)
        elif op in self.shadows.boxes:
            if isinstance(op.args[0], Var):
                adjoints.add(op.args[0], Adjoint(op.target))
        elif not op.rule or not op.rule.has_formula or (op.targets and op.target in self.shadows.replayed):
            op.keep &= not (op.targets and op.target in self.shadows.replayed and op.target in self.active)
        elif op.rule.writes and not op.targets:
            written = op.writes[0]
            root = self.shadows.root(written) if isinstance(written, Var) else None
            if root in self.shadows.of or root in adjoints.of:
                self._unless_rounded(op, written, lambda: self.operations.reverse(op, []))
        elif op in self.shadows.is_view:
            copied = negation(self.cx, self.shadows.is_view[op])
            self._either(copied, None, lambda: self.operations.reverse(op, [adjoints.take(op.target)]), lambda: None)
        elif any(seeds := [adjoints.take(var) for var in op.targets]):
            converts = op.rule.converts and op.rule.view
            self._unless_rounded(op, op.target if converts else Const(0.0), lambda: self.operations.reverse(op, seeds))

    def _checkpoint(self, region: Checkpoint) -> None:
        cx, before = self.cx, dict(self.adjoints.of)
        with cx.inside(Block()) as body:
            self.block(region.body)
            cx.origin = region.origin
            if self.shadows.of or self.shadows.boxes:
                self._detach_from_shadows(var for var, each in self.adjoints.of.items() if each is not before.get(var))
        cx.append(Checkpoint(body, region.origin, mirrors=region))

    def _detach_from_shadows(self, variables: Iterable[Var]) -> None:
        """Copy the adjoints that may refer to a shadow, since a checkpoint's second run has its own."""
        for var in variables:
            value, is_owned = self.adjoints.of[var].value, self.adjoints.of[var].is_owned
            if isinstance(value, Var) and is_reference(value.type):
                self.cx.updated.add(value)  # so that simplifying does not look behind it
                if not is_owned:
                    self.adjoints.of[var] = Adjoint(self.cx.emit(snapshot, [value], value.clone()))

    def _call(self, op: Op) -> None:
        cx, (*results, pullback) = self.cx, op.targets
        if not any(seeds := [self.adjoints.take(var) for var in results]):
            return
        given = (seed.value if seed else Const(0.0) for seed in seeds)
        cotangent = tuple_of(call_operation.exactly_typed(cx, *pair) for pair in zip(given, results, strict=True))
        floats = call_operation.float_arguments(op)
        gradients = tuple(map(call_operation.derivative_for, floats))
        cx.append(Op(Form.CALL, (pullback, cotangent), op.origin, {}, gradients, True, calls.EFFECTFUL))
        for var, gradient in zip(floats, gradients, strict=True):
            self.adjoints.add(var, Adjoint(gradient))

    def _unless_rounded(self, op: Op, result: Value, reverse: Callable[[], None]) -> None:
        """Write the adjoint, under a test that the result is of floats if it may be of integers."""
        if not calls.may_round(result):
            reverse()
            return
        with self.cx.inside(self.operations.reader.after[op]):
            is_float = self.cx.emit(is_inexact, [result], Var.of(BOOL, "is_float"))
        self._either(is_float, None, reverse, lambda: None)

    def _is_value(self, var: Var) -> bool:
        """Whether its adjoint is a variable of the reverse sweep, and not a shadow."""
        return var in self.active and var not in self.shadows.of and not is_container(var)

    def _hand_on(self, adjoint: Adjoint | None, source: Any, destination: Value) -> None:
        if adjoint and isinstance(destination, Var) and destination in self.active:
            self.adjoints.add(destination, self.adjoints.handed_on(adjoint, source, destination))

    def _branches(self, statement: If) -> None:
        seeds = [self.adjoints.take(var) if self._is_value(var) else None for var in statement.targets]

        def undo(arm: Block) -> None:
            for seed, var, result in zip(seeds, statement.targets, arm.results, strict=True):
                self._hand_on(seed, var, result)
            self.block(arm)

        self._either(statement.test, statement, lambda: undo(statement.then), lambda: undo(statement.orelse))

    def _either(self, test: Value, mirrors: If | None, *arms: Any) -> None:
        cx, adjoints = self.cx, self.adjoints
        statement, before, outcomes = If(test, Block(), Block(), cx.origin, mirrors=mirrors), adjoints.of, []
        for arm, block in zip(arms, walk.blocks_of(statement), strict=True):
            adjoints.of = dict(before)
            with cx.inside(block):
                arm()
            outcomes.append(adjoints.of)
        adjoints.of, cx.origin = dict(before), statement.origin
        for var in {**outcomes[0], **outcomes[1]}:
            if outcomes[0].get(var) is outcomes[1].get(var):
                continue
            ends = []
            for outcome, block in zip(outcomes, walk.blocks_of(statement), strict=True):
                with cx.inside(block):
                    ends.append(adjoints.full(outcome.get(var) or adjoints.zero(var), var))
                block.results.append(ends[-1].value)
            target = Var(join(ends[0].value.type, ends[1].value.type), var.shape, f"d{var.name}", var.is_named)
            statement.targets += (target,)
            adjoints.of[var] = Adjoint(target, ends[0].is_owned and ends[1].is_owned)
        cx.append(statement)

    def _receivers(self, loop: Loop) -> list[Var]:
        """The variables from outside the loop that its body contributes to."""
        inside = list(walk.statements(loop.body))
        defined = {*loop.bound, *(var for each in inside for var in walk.bound_by(each))}
        used: list[Value] = list(loop.body.results)
        for each in inside:
            if not isinstance(each, Op):
                used += [value for _, value in walk.joins(each)]
            elif isinstance(each.function, Insertion):
                used.append(each.args[0])
            elif each in self.shadows.boxes or (
                each.rule and each.rule.has_formula and (each.written or not self.active.isdisjoint(each.targets))
            ):
                used += each.operands
        roots = dict.fromkeys(self.shadows.root(var) for var in variables_in(used))
        return [var for var in roots if var not in defined and self._is_value(var)]

    def _loop(self, loop: Loop) -> None:
        cx, adjoints = self.cx, self.adjoints
        places = [k for k, var in enumerate(loop.params) if self._is_value(var) or self._is_value(loop.targets[k])]
        places = [k for k in places if loop.params[k] not in self.shadows.of]
        seeds = {
            k: adjoints.full(adjoints.take(loop.targets[k]) or adjoints.zero(loop.targets[k]), loop.targets[k])
            for k in places
        }
        scalars = []
        for var in self._receivers(loop):
            if calls.is_scalar(var):
                scalars.append(var)
            else:
                adjoints.buffer(var)  # one buffer, added to on every iteration
        before = adjoints.of
        while True:  # each attempt that learns something about the loop's adjoints writes them again, better
            known, adjoints.of = len(self.steady) + len(self.borrowed), dict(before)
            reverse = self._iteration(loop, seeds, scalars)
            if len(self.steady) + len(self.borrowed) == known:
                break
        cx.origin = loop.origin
        carried = [k for k in places if loop.params[k] not in self.steady]
        for place, k in enumerate(carried, len(scalars)):
            if loop.params[k] not in self.borrowed and not seeds[k].is_owned:
                reverse.inits[place] = coercion.filled(cx, loop.targets[k], seeds[k].value)
        reverse.iterable, reverse.item = self._backwards(loop)
        cx.append(reverse)
        targets = iter(reverse.targets)
        adjoints.of = dict(before) | {var: Adjoint(next(targets)) for var in scalars}
        for k in places:
            seed = (
                Adjoint(next(targets), loop.params[k] not in self.borrowed) if k in carried else Adjoint(seeds[k].value)
            )
            self._hand_on(seed, seed.value, loop.inits[k])

    def _iteration(self, loop: Loop, seeds: dict[int, Adjoint], scalars: list[Var]) -> Loop:
        cx, adjoints = self.cx, self.adjoints
        reverse = Loop(Block(), loop.origin, mirrors=loop)
        starts = [adjoints.full(adjoints.of.get(var) or adjoints.zero(var), var).value for var in scalars]
        running = {var: _adjoint_variable(var) for var in scalars}
        carried = {k: _adjoint_variable(loop.params[k]) for k in seeds if loop.params[k] not in self.steady}
        self.borrowed.update(
            loop.params[k] for k, param in carried.items() if not calls.is_array(param) or len(param.type.dtypes) > 1
        )
        adjoints.of |= {var: Adjoint(param) for var, param in running.items()}
        with cx.inside(reverse.body):
            for k, seed in seeds.items():
                value = carried.get(k, seed.value)
                self._hand_on(
                    Adjoint(value, k in carried and loop.params[k] not in self.borrowed), value, loop.body.results[k]
                )
            self.block(loop.body)
            cx.origin = loop.origin
            for (var, param), start in zip(running.items(), starts, strict=True):
                reverse.carry(param, start, adjoints.full(adjoints.of[var], var).value, param.clone())
            for k in seeds:
                var = loop.params[k]
                end = adjoints.take(var)
                if k in carried:
                    end = adjoints.full(end or adjoints.zero(var), var)
                    reverse.carry(carried[k], seeds[k].value, end.value, _adjoint_variable(var))
                    if self._unaliased(end.value) is carried[k] and carried[k] not in cx.updated:
                        self.steady.add(var)
                    elif not end.is_owned:
                        self.borrowed.add(var)
        return reverse

    def _unaliased(self, value: Any) -> Any:
        while (op := self.cx.definitions.get(value)) and op.function is Form.NAME:
            value = op.args[0]
        return value

    def _backwards(self, loop: Loop) -> tuple[Value, Var]:
        """What the reverse loop runs over. A condition is never evaluated again: the iterations are counted."""
        cx = self.cx
        if loop.is_counted:
            assert loop.iterable and loop.item
            made = self.forward.get(loop.iterable)
            is_reversed = made and made.function is reversed
            return made.args[0] if made and is_reversed else cx.emit(
                reversed, [loop.iterable], Opaque(range)
            ), loop.item.clone()
        if loop not in self.iterations:
            count, self.iterations[loop] = Var.of(INT, "iterations"), Var.of(INT, "trips")
            following = Var(INT, (), "iterations", is_named=True)
            loop.body.statements.append(
                Op(operator.add, (count, Const(1)), loop.origin, targets=(following,), rule=calls.PLAIN, augmented=True)
            )
            loop.carry(count, Const(0), following, self.iterations[loop])
        return cx.emit(range, [self.iterations[loop]], Opaque(range)), Var.of(INT, "_")


def _adjoint_variable(var: Var) -> Var:
    adjoint = coercion.variable_for(var)
    return dataclasses.replace(adjoint, shape=Var.of(adjoint.type).shape) if var.type.rank else adjoint
