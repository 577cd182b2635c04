"""Kernel fusion, for `jit=True` on the GPU.

Input: a placed and rewritten program. Output: the same, with each group of elementwise operations as one kernel. Such
an operation is deferred until a statement reads its result or may write an operand. The deferred operations that the
result depends on then form one kernel, which stores only the values that are used elsewhere.
"""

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
from ...tuning import MAX_FUSED_OPERATIONS
from ..python.constants import Subroutine
from .accumulations import add_out_of_place
from .kernels import Formula, KernelSource, formula, write_kernel
from .placement import Placement
from .scalars import users_of


def fuse(program: Program, placement: Placement, originals: dict[Op, Any]) -> list[Note]:
    """Fuse, and return notes on what was left out. `originals` has NumPy's function for each device operation."""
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
    fuser.block(program.forward, may_defer=not program.cotangent)
    fuser.block(program.reverse)
    return list(dict.fromkeys(notes))


class _Fuser:
    def __init__(self, program: Program, formulas: dict[Op, Formula]) -> None:
        self.formulas, self.aliases, self.users = formulas, AliasAnalysis(program), users_of(program)
        self.pending: dict[Var, Op] = {}
        self.done: list[Statement] = []
        self.kernels: dict[KernelSource, Subroutine] = {}

    def block(self, block: Block, may_defer: bool = False) -> None:
        """Fuse one block. With `may_defer`, operations still pending at its end may join the next block's kernels."""
        self.done = []
        for statement in block.statements:
            if isinstance(statement, Op) and statement in self.formulas:
                self._flush(self.pending if len(self.pending) >= MAX_FUSED_OPERATIONS else ())
                self.pending[statement.target] = statement
                continue
            if isinstance(statement, Op) and calls.is_measure(statement) and statement.args[0] in self.pending:
                self._measure_operands(statement)
            self._flush([*walk.free_variables(Block([statement])), *self._disturbed_by(statement)])
            self.done.append(statement)
        self._flush(variables_in(block.results) if may_defer else self.pending)
        block.statements = self.done

    def _disturbed_by(self, statement: Statement) -> list[Var]:
        effects, class_of = effects_of(statement, self.aliases), self.aliases.class_of
        if effects.is_fence or any(op.function is Form.RAISE for op in walk.operations(Block([statement]))):
            return list(self.pending)
        return [var for var, op in self.pending.items() if effects.may_write(map(class_of, variables_in(op.args)))]

    def _measure_operands(self, measure: Op) -> None:
        """Compute a pending array's shape from its operands' shapes, so that the array need not be stored."""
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
        """The pending operations that these variables depend on, in order."""
        needed = set(wanted)
        for var, op in reversed(self.pending.items()):
            needed.update(variables_in(op.args) if var in needed else ())
        return [op for var, op in self.pending.items() if var in needed]

    def _flush(self, wanted: Iterable[Var]) -> None:
        for var in reversed([each for each in wanted if each in self.pending]):
            if var in self.pending:
                self._launch(var)

    def _launch(self, result: Var) -> None:
        """Emit the kernel for a result. Its outputs have one shape, so smaller or shared operands get kernels first."""
        while apart := next(
            (op for op in self._steps(result)[::-1] if self._needs_own_kernel(op.target, result)), None
        ):
            self._launch(apart.target)
        steps = self._steps(result)
        made = {op.target for op in steps}
        for var, op in self.pending.items():  # add outputs that are stored anyway and read the same values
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

    def _needs_own_kernel(self, var: Var, result: Var) -> bool:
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
