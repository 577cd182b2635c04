"""For each checkpoint, have the reverse sweep run that stretch of the forward one again, and save values only then."""

import operator
from typing import Any

from ... import runtime
from ...analysis.aliases import AliasAnalysis
from ...errors import Note
from ...ir import calls, walk
from ...ir.builder import Builder
from ...ir.cloning import Cloner
from ...ir.nodes import Block, Const, Form, If, Loop, Move, Op, Program, Statement, Var, tuple_of, variables_in
from ...ir.types import ANY_KEY, INTERNAL, Opaque, is_reference
from ...optimize.dead_code import remove_dead_code
from ...runtime.checkpoints import copy_containers, copy_together, hand_over
from .saving import save_values

_MARKS = (Form.CHECKPOINT, Form.RESUME)


class _MustStore(Exception):
    pass


def recompute_checkpoints(program: Program, recomputes: bool, shadows: set[Var] | None = None) -> list[Note]:
    """Return a note for each checkpoint that cannot be run again. It stores its values like any other code."""
    notes: list[Note] = []
    while found := _first_marked(program.reverse):
        block, mark = found
        shadows = _shadows_of(program) if shadows is None else shadows
        start, end = _span(block, mark)
        stretch = block.statements[start + 1 : end]
        try:
            checkpoint = _Checkpoint(program, mark, stretch, shadows)
            again = checkpoint.redo()
        except _MustStore as reason:
            notes.append(Note(mark.origin.location, f"the checkpoint stores its values after all: {reason}"))
        else:
            # On its own, the stretch cannot tell which of its inputs share memory, and recomputing relies on that.
            is_cheap = recomputes and not checkpoint.has_aliases
            notes += recompute_checkpoints(again, is_cheap, shadows)
            save_values(again, is_cheap)
            stretch = [*again.forward.statements, *again.reverse.statements]
            for statement in walk.statements(Block(stretch)):
                if isinstance(statement, If | Loop):
                    statement.mirrors = None
        block.statements[start : end + 1] = stretch
    for block in walk.all_blocks(program.forward):
        block.statements = [each for each in block.statements if not _is_mark(each)]
    return notes


def _is_mark(statement: Statement) -> bool:
    return isinstance(statement, Op) and statement.function in _MARKS


def _first_marked(sweep: Block) -> tuple[Block, Op] | None:
    marks = filter(_is_mark, walk.operations(sweep))
    return next(((block, op) for op in marks for block in walk.all_blocks(sweep) if op in block.statements), None)


def _span(block: Block, mark: Op) -> list[int]:
    """The places of the checkpoint's two marks in the block, if it has them."""
    return [k for k, each in enumerate(block.statements) if _is_mark(each) and getattr(each, "site", 0) == mark.site]


def _shadows_of(program: Program) -> set[Var]:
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


class _Checkpoint:
    def __init__(self, program: Program, mark: Op, reverse: list[Statement], shadows: set[Var]) -> None:
        self.program, self.reverse, self.shadows = program, Block(reverse), shadows
        self.block = next(block for block in walk.all_blocks(program.forward) if _span(block, mark))
        self.start, self.end = _span(self.block, mark)
        self.forward = Block(self.block.statements[self.start + 1 : self.end])
        self.aliases, self.has_aliases = AliasAnalysis(program), False
        self.written = {
            each for statement in self.forward.statements for each in self.aliases.written_classes(statement)
        }
        # What is added around the first run, and around the second.
        self.before, self.after, self.prologue, self.epilogue = (Builder(mark.origin) for _ in range(4))

    def redo(self) -> Program:
        """A program of a copy of the stretch, and of the stretch's adjoint, which now reads that copy."""
        for loop in walk.spending_loops(self.forward):
            raise _MustStore(f"line {loop.origin.location.line} uses up an iterator")
        cloner = Cloner(self._keep_inputs())
        copy = cloner.block(self.forward)
        self._hand_over_shadows(cloner.variables)
        effects = {op for op in walk.operations(copy) if op.has_unknown_effects or (op.keep and _has_effect(op))}
        for op in walk.operations(copy):
            op.keep = _is_mark(op)
        copy.statements = [*self.prologue.block.statements, *copy.statements, *self.epilogue.block.statements]
        redone = self._redone()
        mapping = {var: cloner.variables[var] for var in walk.free_variables(self.reverse) if var in redone}
        remove_dead_code(Program([], copy), mapping.values())
        if effect := next((op for op in walk.operations(copy) if op in effects), None):
            raise _MustStore(f"line {effect.origin.location.line} has an effect that must not happen twice")
        fickle = {cloner.regions[op] for op in walk.operations(self.forward) if self._reads_changing_object(op)}
        if reading := next((op for op in walk.operations(copy) if op in fickle), None):
            raise _MustStore(f"line {reading.origin.location.line} reads an object that may change later")

        self.block.statements[self.end + 1 : self.end + 1] = self.after.block.statements
        self.block.statements[self.start : self.start] = self.before.block.statements
        self.shadows.update(new for old, new in cloner.variables.items() if old in self.shadows)
        walk.substitute(self.reverse, mapping)
        for statement in walk.statements(self.reverse):
            if isinstance(statement, If | Loop) and statement.mirrors:
                statement.mirrors = cloner.regions.get(statement.mirrors, statement.mirrors)
        return Program(walk.free_variables(copy), copy, self.reverse)

    def _redone(self) -> set[Var]:
        """What the adjoint is to read from the second run. That is not a result which the program went on to change.

        Such a one can come back as an adjoint, since that of `a` in `a @ b` is `b` itself.
        """
        results = (var for each in self.forward.statements for var in each.targets if var not in self.shadows)
        changed = {var for var in results if self.aliases.changes_after(var, self.block.statements[self.end])}
        return {var for each in walk.statements(self.forward) for var in walk.bound_by(each)} - changed

    def _keep_inputs(self) -> dict[Var, Var]:
        """The second run must find its inputs as the first did, and must not write to the program's own."""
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
        if not is_reference(var.type):
            return False
        classes, mark = self.aliases.class_of(var).with_descendants(), self.block.statements[self.start]
        if var in self.shadows:  # only its containers can change in the forward sweep
            return any(each.children and each.last_written > self.aliases.position[mark] for each in classes)
        is_callers = self.program.cotangent is not None and any(each.is_external for each in classes)
        return is_callers or self.aliases.changes_after(var, mark)

    def _reads_changing_object(self, op: Op) -> bool:
        """Such as `len` of a set. What a library's object holds cannot be copied, unless it is a rule's operand."""
        objects = (var for var in variables_in(op.operands) if isinstance(var.type, Opaque))
        return not (op.move or (op.rule and op.rule.has_formula)) and any(map(self._changes, objects))

    def _hand_over_shadows(self, copies: dict[Var, Var]) -> None:
        """For those that the stretch makes and that last beyond it, alone or in a container from outside."""
        inside = {*walk.statements(self.forward, self.reverse)}
        outside = (each for each in walk.statements(*self.program.blocks) if each not in inside)
        used = {*(var for each in outside for var in walk.inputs(each)), *variables_in(self.program.reverse.results)}
        made = [var for each in self.forward.statements for var in each.targets if var in used]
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


def _has_effect(op: Op) -> bool:
    return not _is_mark(op) and not op.move and (not op.rule or op.rule.runs_once)
