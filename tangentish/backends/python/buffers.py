"""Compute a result into the memory of a dead temporary. For large arrays, fresh memory costs more than arithmetic."""

import collections

import numpy as np

from ...analysis.aliases import AliasAnalysis
from ...analysis.layouts import observes_inherited_layouts
from ...ir import calls, dtypes, walk
from ...ir.nodes import Block, Op, Program, Statement, Value, Var, variables_in


def reuse_buffers(program: Program) -> None:
    """Reuse named temporaries outside loops. NumPy itself reuses those that are nested in an expression."""
    reuse = _Reuse(program)
    for block in program.blocks:
        if program.cotangent:  # a pullback may run again
            reuse.fresh.clear()
        for op in walk.in_scope(block.statements):
            if isinstance(op, Op) and op.rule and op.rule.trusted and len(op.targets) == 1:
                reuse.visit(op, is_forward=block is program.forward)


class _Reuse:
    def __init__(self, program: Program) -> None:
        self.aliases = AliasAnalysis(program)
        self.is_layout_read = observes_inherited_layouts(program, self.aliases)
        arrays = (var for var in self.aliases.position if isinstance(var, Var) and calls.numeric(var))
        self.members = collections.Counter(map(self.aliases.class_of, arrays))
        self.uses = walk.use_counts(*program.blocks)
        self.last_user: dict[Var, Statement | None] = {}
        for block in program.blocks:
            for statement in walk.in_scope(block.statements):
                self.last_user.update(dict.fromkeys(walk.free_variables(Block([statement])), statement))
            self.last_user.update(dict.fromkeys(variables_in(block.results)))
        self.last_user.update(dict.fromkeys(variables_in(program.forward.results)))
        self.fresh: set[Value] = set()  # arrays with memory that nothing else refers to

    def visit(self, op: Op, is_forward: bool) -> None:
        target, ufunc = op.target, dtypes.as_ufunc(op.function)
        # The result would take the buffer's layout, which a write through a reshaped view could tell.
        layout_matters = is_forward and (self.is_layout_read or self.aliases.is_written(target))
        if ufunc and op.is_pure and not op.kwargs and not layout_matters and (buffer := self._buffer(op)):
            if ufunc in (np.add, np.multiply) and buffer is op.args[1]:
                op.args = op.args[::-1]
            if not self._has_own_line(target):
                target.name, target.is_named = buffer.name, True
            op.function, op.kwargs, op.written = ufunc, {"out": buffer}, ("out",)
        alias_class = self.aliases.class_of(target)
        is_arithmetic = ufunc or (op.rule and op.rule.multilinear)
        if is_arithmetic and self.members[alias_class] == 1 and not alias_class.is_held and not alias_class.is_external:
            self.fresh.add(target)

    def _has_own_line(self, var: Var) -> bool:
        return var.is_named or self.uses[var] > 1

    def _buffer(self, op: Op) -> Var | None:
        target = op.target
        if not calls.is_array(target) or len(target.type.dtypes) > 1:
            return None
        alike = [var for var in variables_in(op.args) if (var.type, var.shape) == (target.type, target.shape)]
        alike = [var for var in alike if var in self.fresh]
        dead = [var for var in alike if self.last_user[var] is op]
        return dead[0] if dead and all(map(self._has_own_line, alike)) else None
