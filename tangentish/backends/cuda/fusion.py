"""`jit=True` on the GPU: each group of elementwise operations becomes one kernel.

Such an operation is put off until something else needs its result, or is about to change an operand. Whatever that
result still depends on is then computed in one kernel, which stores only the values that are wanted elsewhere.
"""

import collections
import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...analysis.aliases import AliasAnalysis
from ...analysis.effects import effects_of
from ...errors import Note
from ...ir import calls, walk
from ...ir.nodes import Attribute, Block, Form, Op, Program, Statement, Var, variables_in
from ...ir.types import UNKNOWN
from ...objects.callables import display_name
from ..python.constants import Subroutine
from .accumulations import add_out_of_place
from .kernels import Formula, KernelSource, formula, write_kernel
from .placement import Placement

_LONGEST = 200  # operations in one kernel, which keeps its parameters within CUDA's limit


def fuse(program: Program, placement: Placement, originals: dict[Op, Any]) -> list[Note]:
    """`originals` has NumPy's function for each operation that runs on the device. Notes say what was left out."""
    add_out_of_place(program, placement, originals)
    formulas, notes = {}, []
    for op in walk.operations(*program.blocks):
        if op not in originals or len(op.targets) != 1 or op.written:
            continue
        if any(map(placement.is_surely_on_device, op.args)) and (found := formula(originals[op], op)):
            formulas[op] = found
        elif op.rule and op.rule.elementwise and op.target.type.rank != 0 and not op.target.type.only(np.integer):
            reason = f"{display_name(originals[op])} is a kernel of its own: it has no formula for these dtypes"
            notes.append(Note(op.origin.location, reason))
    fuser = _Fuser(program, formulas)
    for block in walk.all_blocks(*program.blocks)[2:]:
        fuser.block(block)
    fuser.block(program.forward, may_carry_on=not program.cotangent)
    fuser.block(program.reverse)
    return list(dict.fromkeys(notes))


class _Fuser:
    def __init__(self, program: Program, formulas: dict[Op, Formula]) -> None:
        self.formulas, self.aliases = formulas, AliasAnalysis(program)
        self.users: collections.defaultdict[Var, set[Statement | None]] = collections.defaultdict(set)
        for statement in walk.statements(*program.blocks):
            for var in walk.inputs(statement):
                self.users[var].add(statement)
        for var in variables_in(each for block in program.blocks for each in block.results):
            self.users[var].add(None)
        self.pending: dict[Var, Op] = {}
        self.done: list[Statement] = []
        self.kernels: dict[KernelSource, Subroutine] = {}

    def block(self, block: Block, may_carry_on: bool = False) -> None:
        """If it `may_carry_on`, what is still put off at the end may join the next block's kernels."""
        self.done = []
        for statement in block.statements:
            if isinstance(statement, Op) and statement in self.formulas:
                self._finish(self.pending if len(self.pending) >= _LONGEST else ())
                self.pending[statement.target] = statement
                continue
            if isinstance(statement, Op) and calls.is_measure(statement) and statement.args[0] in self.pending:
                self._measure_operands(statement)
            self._finish([*walk.free_variables(Block([statement])), *self._disturbed_by(statement)])
            self.done.append(statement)
        self._finish(variables_in(block.results) if may_carry_on else self.pending)
        block.statements = self.done

    def _disturbed_by(self, statement: Statement) -> list[Var]:
        effects, class_of = effects_of(statement, self.aliases), self.aliases.class_of
        if effects.is_fence or any(op.function is Form.RAISE for op in walk.operations(Block([statement]))):
            return list(self.pending)
        return [var for var, op in self.pending.items() if effects.may_write(map(class_of, variables_in(op.args)))]

    def _measure_operands(self, measure: Op) -> None:
        """A shape is no reason to store an array: it follows from the shapes of what the array is made of."""
        (measured,) = variables_in(measure.args)
        steps = self._steps(measured)
        sources = [var for op in steps for var in variables_in(op.args) if var not in self.pending and var.shape != ()]
        if measure.function not in (Attribute("shape"), np.shape) or not all(map(calls.is_array, sources)):
            return
        self.users[measured].discard(measure)
        sources = next(([var] for var in sources if var.shape == measured.shape), list(dict.fromkeys(sources)))
        if len(sources) == 1:
            measure.args = (sources[0],)
            return
        shapes = [dataclasses.replace(measure, args=(var,), targets=(Var.of(UNKNOWN),)) for var in sources]
        self.done += shapes
        measure.function, measure.args = np.broadcast_shapes, tuple(each.target for each in shapes)

    def _steps(self, *wanted: Var) -> list[Op]:
        """The operations that are put off and that these depend on, in order."""
        needed = set(wanted)
        for var, op in reversed(self.pending.items()):
            needed.update(variables_in(op.args) if var in needed else ())
        return [op for var, op in self.pending.items() if var in needed]

    def _finish(self, wanted: Iterable[Var]) -> None:
        for var in reversed([each for each in wanted if each in self.pending]):
            if var in self.pending:
                self._launch(var)

    def _launch(self, result: Var) -> None:
        """All of a kernel's results have one shape. What has another is computed first, if it is smaller or shared."""
        while apart := next((op for op in self._steps(result)[::-1] if self._stands_apart(op.target, result)), None):
            self._launch(apart.target)
        steps = self._steps(result)
        made = {op.target for op in steps}
        for var, op in self.pending.items():  # what is to be stored anyway, and reads the same values, comes along
            operands = [each for each in variables_in(op.args) if each in self.pending]
            is_stored = any(user not in self.formulas for user in self.users[var])
            if var not in made and is_stored and var.shape == result.shape and operands and made.issuperset(operands):
                steps.append(op)
                made.add(var)
        outputs = [op.target for op in steps if not self.users[op.target].issubset(steps)]
        for op in steps:
            del self.pending[op.target]
        is_one_call = len(steps) == 1 and not isinstance(steps[0].function, Subroutine)
        self.done.append(steps[0] if is_one_call else self._kernel(steps, outputs or [result]))

    def _stands_apart(self, var: Var, result: Var) -> bool:
        if var.shape == result.shape:
            return False
        is_smaller = var.type.rank is not None and result.type.rank is not None and var.type.rank < result.type.rank
        return is_smaller or not self.users[var].issubset(self._steps(result))

    def _kernel(self, steps: list[Op], outputs: list[Var]) -> Op:
        kernel, arguments = write_kernel([(op.target, self.formulas[op]) for op in steps], outputs)
        if kernel not in self.kernels:
            self.kernels[kernel] = Subroutine(f"kernel_{len(self.kernels) + 1}", kernel.define)
        origin = steps[-1].origin
        return Op(self.kernels[kernel], tuple(arguments), origin, {}, tuple(outputs), len(outputs) > 1, calls.PLAIN)
