"""Allocate, in the forward sweep, the adjoint buffers whose owner is known only at run time.

Most adjoints are made in the reverse sweep, when first needed. But an array that is written to and also swapped in a
loop, chosen by a branch, reshaped or kept in a list has no one name; and neither has an item of a list. Each of those
has a *shadow*, which travels through the same branches, loops and containers as the value itself.
"""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from ... import runtime
from ...analysis.activity import Activity, is_container
from ...analysis.aliases import AliasClass, viewed
from ...ir import calls, walk
from ...ir.builder import Builder
from ...ir.nodes import Aggregate, Block, Const, If, Loop, Method, Move, Op, Origin, Value, Var, tuple_of
from ...ir.types import ANY_KEY, BOOL, INTERNAL, Numeric
from ...templates.rule import Rule
from ..coercion import buffer_for
from ..mirroring import mirror_aggregate, mirror_move


class Shadows:
    """The shadow of each variable. With `reusable`, all buffers are listed, so that a pullback can clear them."""

    def __init__(self, activity: Activity, origin: Origin, reusable: bool) -> None:
        self.activity, self.aliases, self.builder = activity, activity.aliases, Builder(origin)
        self.of: dict[Var, Var] = {}
        self.initial: dict[Var, Var] = {}  # of a container as it was made, before the program rearranged it
        self.boxes: set[Op] = set()  # each gives a buffer to a value that has none, as it goes where one is needed
        self.is_view: dict[Op, Value] = {}  # what `reshape` and the like turned out to return
        self.replayed: dict[Var, Op] = {}  # views, whose adjoint is the same view of their base's
        self.buffers = Var.of(INTERNAL, "shadows") if reusable else None
        forward = activity.program.forward
        self.wandering = set(self._chosen_at_run_time(forward))
        with self.builder.inside(Block()) as start:
            for parameter in activity.program.parameters:
                if self._needs_shadow(parameter):
                    self._allocate(parameter)
        self._block(forward)
        if self.buffers and (self.of or self.boxes):
            start.statements.insert(0, Op(list, (), origin, targets=(self.buffers,), rule=calls.EFFECTFUL))
        else:
            self.buffers = None
        forward.statements[:0] = start.statements

    def root(self, var: Var) -> Var:
        while var in self.replayed:
            var = self.base(var)
        return var

    def base(self, view: Var) -> Var:
        return viewed(self.replayed[view])[0]

    def replay(self, builder: Builder, var: Var, base: Value) -> Value:
        """The view that gave `var`, taken of its base's adjoint."""
        op = self.replayed[var]
        return builder.emit(op.function, [base, *op.args[1:]], buffer_for(var), kwargs=op.kwargs, rule=calls.ALIASES)

    def _chosen_at_run_time(self, forward: Block) -> Iterable[AliasClass]:
        for statement in walk.statements(forward):
            chosen = not isinstance(statement, Op) or (viewed(statement) and calls.view_kind(statement) != "always")
            for var in walk.bound_by(statement):
                if self.activity.is_memory(var) and (chosen or self.aliases.class_of(var).is_held):
                    yield self.aliases.class_of(var)

    def _needs_shadow(self, var: Var) -> bool:
        if is_container(var):
            return var in self.activity.varied
        if not self.activity.is_memory(var):
            return False
        return (alias_class := self.aliases.class_of(var)) in self.wandering or alias_class.is_held

    def _block(self, block: Block) -> None:
        statements, block.statements = block.statements, []
        with self.builder.inside(block):
            for statement in statements:
                self.builder.origin = statement.origin
                if isinstance(statement, Op):
                    self._operation(statement)
                elif isinstance(statement, If):
                    self._branches(statement)
                elif isinstance(statement, Loop):
                    self._loop(statement)
                else:
                    self._block(statement.body)
                    self.builder.append(statement)

    def _operation(self, op: Op) -> None:
        self.builder.block.statements.append(op)
        if op.move:
            self._move(op)
            return
        for target in op.targets:
            if target not in self.activity.varied:
                continue
            base = next(iter(viewed(op)), None)
            if base in self.activity.varied and calls.view_kind(op) == "always":
                if op.function is operator.getitem or self.activity.is_memory(target):
                    self.replayed[target] = op
            elif base and self._needs_shadow(target):
                self.is_view[op] = self.builder.emit(runtime.shares_memory, [target, base], Var.of(BOOL, "is_view"))
                args = [self._shadow(base), target, base]
                self.of[target] = self._listed(runtime.shadow_of_view, args, buffer_for(target), calls.MAY_ALIAS)
            elif self._needs_shadow(target):
                self._allocate(target)

    def _allocate(self, var: Var) -> None:
        self.of[var] = self.initial[var] = self._listed(runtime.shadow_like, [var], buffer_for(var), calls.EFFECTFUL)
        if is_container(var) and self.aliases.changes_after(var, var):
            self.initial[var] = self.structure_now(self.builder, self.of[var])

    def structure_now(self, builder: Builder, shadow: Var) -> Var:
        """New containers around the same buffers."""
        copy = shadow.clone()
        builder.emit(runtime.copy_of, [shadow], copy, move=Move(ANY_KEY))
        return copy

    def _listed(self, function: Any, args: list[Value], target: Var, rule: Rule) -> Var:
        self.builder.emit(function, args, target, rule=rule)
        if self.buffers:
            found = self.builder.emit(runtime.buffers_in, [target], INTERNAL)
            self.builder.emit(Method("extend"), [self.buffers, found], None, rule=calls.EFFECTFUL, keep=True)
        return target

    def _shadow(self, value: Value, alias_class: AliasClass | None = None) -> Value:
        """What stands for the value in a shadow variable, or in a shadow container of the given alias class."""
        if alias_class and alias_class.find() not in self.activity.varied:
            return Const(None)
        if isinstance(value, Aggregate) and value.cls is not slice:
            return mirror_aggregate(value, self.aliases, self._shadow)
        if isinstance(value, Var) and self.root(value) in self.of:
            return self.of.get(value) or self.replay(self.builder, value, self._shadow(self.base(value)))
        if not isinstance(value.type, Numeric):  # None, say; a loop that never ran may still hand it a zero
            return self.builder.emit(
                np.zeros, [tuple_of([])], Numeric(frozenset({np.float64}), 0, True), rule=calls.EFFECTFUL
            )
        box = self._listed(runtime.shadow_like, [value], buffer_for(value), calls.EFFECTFUL)
        self.boxes.add(self.builder.definitions[box])
        return box

    def _move(self, op: Op) -> None:
        assert isinstance(op.args[0], Var | Aggregate)
        shadows = {var: buffer_for(var) for var in op.targets if var in self.activity.varied}
        if self.aliases.class_of(op.args[0]) in self.activity.varied and (shadows or op.written):
            self.builder.append(mirror_move(op, self.aliases, self._shadow, list(shadows.values())))
            self.of |= shadows

    def _branches(self, statement: If) -> None:
        places = [k for k, var in enumerate(statement.targets) if self._needs_shadow(var)]
        for arm in walk.blocks_of(statement):
            self._block(arm)
            with self.builder.inside(arm):
                arm.results += [self._shadow(arm.results[k]) for k in places]
        for var in [statement.targets[k] for k in places]:
            self.of[var] = buffer_for(var)
            statement.targets += (self.of[var],)
        self.builder.append(statement)

    def _loop(self, loop: Loop) -> None:
        places = [k for k, var in enumerate(loop.params) if self._needs_shadow(var)]
        inits = [self._shadow(loop.inits[k]) for k in places]
        self.of.update((var, buffer_for(var)) for k in places for var in (loop.params[k], loop.targets[k]))
        self._block(loop.body)
        with self.builder.inside(loop.body):
            for k, init in zip(places, inits, strict=True):
                loop.carry(self.of[loop.params[k]], init, self._shadow(loop.body.results[k]), self.of[loop.targets[k]])
        self.builder.append(loop)
