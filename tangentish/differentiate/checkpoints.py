"""For each checkpoint, have the reverse sweep run that stretch of the forward one again, and save values only then."""

import operator
from collections.abc import Callable

from .. import runtime
from ..analysis.memory import Family, Memory
from ..errors import Note
from ..ir import calls, walk
from ..ir.cloning import Cloner
from ..ir.nodes import Block, Const, Form, If, Loop, Op, Program, Statement, Var, variables_in
from ..ir.types import is_reference
from ..optimize.dead_code import remove_dead_code

_MARKS = (Form.CHECKPOINT, Form.RESUME)


class _MustStore(Exception):
    pass


def recompute_checkpoints(program: Program, save_values: Callable[[Program], None]) -> list[Note]:
    """Return a note for each checkpoint that cannot be run again. It stores its values like any other code."""
    notes: list[Note] = []
    while found := _first_marked(program.reverse):
        block, mark = found
        start, end = _span(block, mark)
        stretch = block.statements[start + 1 : end]
        try:
            again = _Checkpoint(program, mark, stretch).redo()
            notes += recompute_checkpoints(again, save_values)
            save_values(again)
            stretch = [*again.forward.statements, *again.reverse.statements]
            for statement in walk.statements(Block(stretch)):
                if isinstance(statement, If | Loop):
                    statement.mirrors = None
        except _MustStore as reason:
            notes.append(Note(mark.origin.location, f"the checkpoint stores its values after all: {reason}"))
        block.statements[start : end + 1] = stretch
    for block in walk.all_blocks(program.forward):
        block.statements = [each for each in block.statements if not (isinstance(each, Op) and each.function in _MARKS)]
    return notes


def _first_marked(sweep: Block) -> tuple[Block, Op] | None:
    marks = (op for op in walk.operations(sweep) if op.function in _MARKS)
    return next(((block, mark) for mark in marks for block in walk.all_blocks(sweep) if mark in block.statements), None)


def _span(block: Block, mark: Op) -> list[int]:
    """The places of the checkpoint's two marks in the block, if it has them."""
    marks = ((k, each) for k, each in enumerate(block.statements) if isinstance(each, Op) and each.function in _MARKS)
    return [k for k, each in marks if each.site == mark.site]


class _Checkpoint:
    def __init__(self, program: Program, mark: Op, reverse: list[Statement]) -> None:
        self.program, self.origin, self.reverse = program, mark.origin, Block(reverse)
        self.block = next(block for block in walk.all_blocks(program.forward) if _span(block, mark))
        self.start, end = _span(self.block, mark)
        self.forward = Block(self.block.statements[self.start + 1 : end])
        self.memory = Memory(program)
        # The reverse sweep never writes to the program's memory, so what it writes to is a shadow.
        self.shadows = {
            each for statement in program.reverse.statements for each in self.memory.written_families(statement)
        }

    def redo(self) -> Program:
        """A program of a copy of the stretch, and of the stretch's adjoint, which now reads that copy."""
        cloner = Cloner()
        copy = cloner.block(self.forward)
        handing_over = [self._hand_over(var, cloner.variables[var]) for var in self._escaping_shadows()]
        effects = {op for op in walk.operations(copy) if op.runs_wild or (op.keep and _has_effect(op))}
        for op in walk.operations(copy):
            op.keep = op.function in _MARKS
        read = (cloner.variables[var] for var in walk.free_variables(self.reverse) if var in cloner.variables)
        remove_dead_code(Program([], copy, Block(handing_over)), read)
        if effect := next((op for op in walk.operations(copy) if op in effects), None):
            raise _MustStore(f"line {effect.origin.location.line} has an effect that must not happen twice")
        if any(op.function is runtime.shadow_of_view for op in walk.operations(self.program.forward)):
            raise _MustStore("the function writes to an array that it reshapes")
        self._keep_inputs(copy)
        walk.substitute(self.reverse, cloner.variables)
        for statement in walk.statements(self.reverse):
            if isinstance(statement, If | Loop) and statement.mirrors:
                statement.mirrors = cloner.regions[statement.mirrors]
        copy.statements += handing_over
        return Program(walk.free_variables(copy), copy, self.reverse)

    def _is_shadow(self, var: Var) -> bool:
        return is_reference(var.type) and not self.shadows.isdisjoint(self.memory.family(var).with_descendants())

    def _escaping_shadows(self) -> list[Var]:
        inside = {*walk.statements(self.forward, self.reverse)}
        outside = (each for each in walk.statements(*self.program.blocks) if each not in inside)
        used = {var for each in outside for var in walk.inputs(each)}
        used.update(variables_in(self.program.reverse.results))
        return [var for each in self.forward.statements for var in each.targets if var in used and self._is_shadow(var)]

    def _hand_over(self, shadow: Var, copy: Var) -> Statement:
        """What comes later has added to the first run's shadow. The second run's must start from there."""
        if not calls.numeric(shadow):
            raise _MustStore("it returns a container that it has changed")
        return Op(operator.setitem, (copy, Const(...), shadow), self.origin, rule=calls.PLAIN, written=(0,))

    def _keep_inputs(self, copy: Block) -> None:
        """The second run must find its inputs as the first did, and must not write to the program's own."""
        mark, memory = self.block.statements[self.start], self.memory
        written = {each for statement in self.forward.statements for each in memory.written_families(statement)}
        changing = [var for var in walk.free_variables(copy) if self._changes(var, mark)]
        families: list[Family] = [memory.family(var) for var in changing]
        if not all(map(calls.numeric, changing)):
            raise _MustStore("it is given a container that changes")
        if any(each in written and families.count(each) > 1 for each in families):
            raise _MustStore("it writes to an array that it may have under two names")
        for var, family in zip(changing, families, strict=True):
            kept, is_reused = var.twin(), self.program.cotangent and family in written  # a pullback may run again
            self.block.statements.insert(self.start, self._copying(var, kept))
            walk.substitute(copy, {var: (scratch := var.twin()) if is_reused else kept})
            copy.statements[:0] = [self._copying(kept, scratch)] if is_reused else []

    def _changes(self, var: Var, mark: Statement) -> bool:
        if not is_reference(var.type):
            return False
        families = self.memory.family(var).with_descendants()
        if self._is_shadow(var):  # only its containers can change in the forward sweep
            return any(each.last_written > self.memory.position[mark] for each in families - self.shadows)
        is_callers = self.program.cotangent is not None and any(each.is_external for each in families)
        return is_callers or self.memory.changes_after(var, mark)

    def _copying(self, var: Var, copy: Var) -> Op:
        function = runtime.copy_with_strides if calls.is_array(var) else runtime.snapshot
        return Op(function, (var,), self.origin, targets=(copy,), rule=calls.PLAIN)


def _has_effect(op: Op) -> bool:
    return op.function not in _MARKS and not op.move and (not op.rule or op.rule.effects)
