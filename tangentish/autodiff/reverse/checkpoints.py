"""Recompute checkpoints.

Input: a differentiated program with `Checkpoint` regions. Output: the same without them. Each region is copied in front
of its own adjoint, its changing inputs are saved, and that pair gets tapes of its own.
"""

import operator
from collections.abc import Container, Iterator
from typing import Any

from ... import runtime
from ...analysis.aliases import AliasAnalysis
from ...analysis.effects import effects_of, has_side_effect
from ...errors import Note
from ...ir import calls, walk
from ...ir.builder import Builder
from ...ir.cloning import Cloner
from ...ir.nodes import (
    Block,
    Checkpoint,
    Const,
    If,
    Loop,
    Method,
    Move,
    Op,
    Program,
    Statement,
    Var,
    With,
    tuple_of,
    variables_in,
)
from ...ir.types import ANY_KEY, INTERNAL, Opaque, is_reference
from ...optimize.dead_code import remove_dead_code
from ...runtime.checkpoints import copy_containers, copy_together, hand_over
from .saving import save_values


class MustStore(Exception):
    """A stretch of the program cannot run a second time. The text says why."""


def recompute_checkpoints(program: Program, recomputes: bool, shadows: set[Var] | None = None) -> list[Note]:
    """Rewrite every checkpoint. Return a note for each that cannot run twice, and so stores its values."""
    notes: list[Note] = []
    while mirror := next(_checkpoints(program.reverse), None):
        shadows = shadows_of(program) if shadows is None else shadows
        statements = mirror.body.statements
        try:
            recomputation = _Recomputation(program, mirror, shadows)
            again = recomputation.write()
        except MustStore as reason:
            notes.append(Note(mirror.origin.location, f"the checkpoint stores its values after all: {reason}"))
        else:
            # On its own, the copy cannot tell which of its inputs share memory, and recomputing relies on that.
            is_cheap = recomputes and not recomputation.has_aliases
            notes += recompute_checkpoints(again, is_cheap, shadows)
            save_values(again, is_cheap)
            statements = [*again.forward.statements, *again.reverse.statements]
            for statement in walk.statements(Block(statements)):
                if isinstance(statement, If | Loop):
                    statement.mirrors = None
        walk.replace(program.reverse, {mirror: statements})
    walk.replace(program.forward, {each: each.body.statements for each in _checkpoints(program.forward)})
    return notes


def _checkpoints(sweep: Block) -> Iterator[Checkpoint]:
    return (each for each in walk.statements(sweep) if isinstance(each, Checkpoint))


def shadows_of(program: Program) -> set[Var]:
    """The buffers that the compiler made and the reverse sweep writes to, with their views and containers.

    Either test alone would take in more: an adjoint that is written on one path may be the program's data on another.
    """
    whole, forward = AliasAnalysis(program), AliasAnalysis(Program(program.parameters, program.forward))
    writes = (op for op in walk.operations(program.reverse) if not op.move and op.rule)
    written = {alias_class for op in writes for alias_class in whole.written_classes(op)}
    buffers = (var for op in walk.operations(program.forward) if op.rule is calls.EFFECTFUL for var in op.targets)
    made = {alias_class for var in buffers for alias_class in forward.class_of(var).with_descendants()}
    defined = (var for each in walk.statements(program.forward) for var in walk.bound_by(each))
    return {
        var
        for var in defined
        if is_reference(var.type)
        and written & whole.class_of(var).with_descendants()
        and made & forward.class_of(var).with_descendants()
    }


class _Recomputation:
    def __init__(self, program: Program, mirror: Checkpoint, shadows: set[Var]) -> None:
        assert mirror.mirrors
        self.program, self.region, self.shadows = program, mirror.mirrors, shadows
        self.forward, self.reverse = self.region.body, Block(mirror.body.statements)
        self.aliases, self.has_aliases = AliasAnalysis(program), False
        self.written = effects_of(self.region, self.aliases).writes
        # What is added around the first run, and around the second.
        self.before, self.after, self.prologue, self.epilogue = (Builder(mirror.origin) for _ in range(4))

    def write(self) -> Program:
        """A program of a copy of the region, and of the region's adjoint, which now reads that copy."""
        for loop in walk.consuming_loops(self.forward):
            raise MustStore(f"line {loop.origin.location.line} uses up an iterator")
        cloner = Cloner(self._keep_inputs())
        copy = cloner.block(self.forward)
        self._hand_over_shadows(cloner.variables)
        walk.replace(copy, {each: without_exit(each) for each in walk.statements(copy) if isinstance(each, With)})
        effects = set(filter(has_side_effect, walk.operations(copy)))
        for op in walk.operations(copy):
            op.keep = False
        copy.statements = [*self.prologue.block.statements, *copy.statements, *self.epilogue.block.statements]
        redone = self._redone()
        mapping = {var: cloner.variables[var] for var in walk.free_variables(self.reverse) if var in redone}
        remove_dead_code(Program([], copy), mapping.values())
        if effect := next((op for op in walk.operations(copy) if op in effects), None):
            raise MustStore(f"line {effect.origin.location.line} has an effect that must not happen twice")
        fickle = {cloner.statements[op] for op in walk.operations(self.forward) if self._reads_changing_object(op)}
        if reading := next((op for op in walk.operations(copy) if op in fickle), None):
            raise MustStore(f"line {reading.origin.location.line} reads an object that may change later")

        around = [*self.before.block.statements, self.region, *self.after.block.statements]
        walk.replace(self.program.forward, {self.region: around})
        self.shadows.update(new for old, new in cloner.variables.items() if old in self.shadows)
        walk.substitute(self.reverse, mapping)
        for statement in walk.statements(self.reverse):
            if isinstance(statement, If | Loop | Checkpoint) and statement.mirrors:
                statement.mirrors = cloner.statements.get(statement.mirrors, statement.mirrors)
        return Program(walk.free_variables(copy), copy, self.reverse)

    def _redone(self) -> set[Var]:
        """The variables that the adjoint reads from the second run.

        A result that the program changes later is left out. It may be read as an adjoint, since that of `a` in `a @ b`
        is `b` itself, and then it must have the change.
        """
        *_, last = walk.in_scope([self.region])
        results = (var for var in walk.defined_by(self.region) if var not in self.shadows)
        changed = {var for var in results if self.aliases.changes_after(var, last)}
        return {var for each in walk.statements(self.forward) for var in walk.bound_by(each)} - changed

    def _keep_inputs(self) -> dict[Var, Var]:
        """Copy the inputs that change, so that the second run finds them as the first did and writes to its own."""
        changing = list(filter(self._changes, walk.free_variables(self.forward)))
        data = [var for var in changing if var not in self.shadows]
        classes = [self.aliases.class_of(var) for var in data]
        is_shared = any(each in self.written and classes.count(each) > 1 for each in classes)
        self.has_aliases = is_shared or not all(map(calls.numeric, data))
        kept = self._keep(copy_containers, [var for var in changing if var in self.shadows])
        if self.has_aliases:
            return kept | self._keep(copy_together, data)
        for var, alias_class in zip(data, classes, strict=True):
            is_array = calls.is_array(var) and not var.type.optional
            function = runtime.copy_with_strides if is_array else runtime.snapshot
            self.before.emit(function, [var], copy := var.clone())
            is_reused = self.program.cotangent and alias_class in self.written  # a pullback may run again
            kept[var] = self.prologue.emit(function, [copy], var.clone()) if is_reused else copy  # type: ignore[assignment]
        return kept

    def _keep(self, function: Any, variables: list[Var]) -> dict[Var, Var]:
        if not variables:
            return {}
        whole = tuple_of(variables)
        copies = self.before.emit(function, [whole], Var.of(whole.type, "inputs"), move=Move(ANY_KEY))
        if self.program.cotangent:
            copies = self.prologue.emit(function, [copies], Var.of(whole.type, "inputs"), move=Move(ANY_KEY))
        kept = {var: var.clone() for var in variables}
        for place, copy in enumerate(kept.values()):
            self.prologue.emit(operator.getitem, [copies, Const(place)], copy, move=Move(ANY_KEY, loads=True))
        return kept

    def _changes(self, var: Var) -> bool:
        return is_reference(var.type) and changes_before_rerun(
            self.program, self.aliases, var, self.region, self.shadows
        )

    def _reads_changing_object(self, op: Op) -> bool:
        """Whether it reads a library's object that may change, as `len` of a set does. That cannot be copied."""
        objects = (var for var in variables_in(op.operands) if isinstance(var.type, Opaque))
        return not (op.move or (op.rule and op.rule.has_formula)) and any(map(self._changes, objects))

    def _hand_over_shadows(self, copies: dict[Var, Var]) -> None:
        """Pass to the second run the adjoints in the shadows that the region makes and that outlive it."""
        inside = {*walk.statements(self.forward, self.reverse)}
        outside = (each for each in walk.statements(*self.program.blocks) if each not in inside)
        used = {*(var for each in outside for var in walk.inputs(each)), *variables_in(self.program.reverse.results)}
        made = [var for var in walk.defined_by(self.region) if var in used]
        given = [var for var in walk.free_variables(self.forward) if self._is_rearranged(var)]
        for shadow in (var for var in (*made, *given) if var in self.shadows):
            if calls.numeric(shadow):
                self.epilogue.emit(operator.setitem, [copies[shadow], Const(...), shadow], None, written=(0,))
            else:
                first = self.after.emit(runtime.buffers_in, [shadow], Var.of(INTERNAL, "buffers"))
                second = self.epilogue.emit(runtime.buffers_in, [copies[shadow]], INTERNAL)
                self.epilogue.emit(hand_over, [second, first], None, rule=calls.EFFECTFUL, keep=True)

    def _is_rearranged(self, var: Var) -> bool:
        return is_reference(var.type) and not self.written.isdisjoint(self.aliases.class_of(var).with_descendants())


def without_exit(region: With) -> list[Statement]:
    """The body, after a call that enters the manager. That call is dead code unless the body uses its result."""
    enter = Op(Method("__enter__"), (region.manager,), region.origin, targets=region.targets, keep=True)
    return [enter, *region.body.statements]


def changes_before_rerun(
    program: Program, aliases: AliasAnalysis, var: Var, start: Statement, shadows: Container[Var]
) -> bool:
    """Whether an input of the statement may be different by the time that the reverse sweep runs it again."""
    classes = aliases.class_of(var).with_descendants()
    if var in shadows:  # only its containers can change in the forward sweep
        return any(each.children and each.last_written > aliases.position[start] for each in classes)
    is_callers = program.cotangent is not None and any(each.is_external for each in classes)
    return is_callers or aliases.changes_after(var, start)
