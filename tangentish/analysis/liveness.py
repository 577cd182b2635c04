"""Liveness analysis: where each variable is read for the last time. It is one backward walk over both sweeps."""

from collections.abc import Callable, Iterable

from ..ir import walk
from ..ir.nodes import Block, If, Loop, Op, Program, Statement, Value, Var, variables_in

# Expands values to the variables that are really read, where some are to be written inline.
Reads = Callable[[Iterable[Value | None]], Iterable[Var]]


class Liveness:
    def __init__(
        self,
        program: Program,
        reads: Reads = variables_in,
        skips: Callable[[Statement], bool] = lambda _: False,
        observe: Callable[[Op, set[Var]], None] = lambda op, live_after: None,
    ) -> None:
        self.reads, self.skips, self.observe = reads, skips, observe
        self.dying: dict[Statement, list[Var]] = {}  # last read by an operation, or by a region's entry or body
        self.dying_at_end: dict[Block, list[Var]] = {}
        self.dead_on_entry: dict[Block, list[Var]] = {}  # needed only by the other branch
        self.unused: set[Var] = set()
        self.live: set[Var] = set()
        for block in reversed(program.blocks):
            self._block(block)
        self._define(program.parameters)

    def _use(self, variables: Iterable[Var]) -> list[Var]:
        new = [var for var in dict.fromkeys(variables) if var not in self.live]
        self.live.update(new)
        return new

    def _define(self, variables: Iterable[Var]) -> list[Var]:
        was_live = [var for var in variables if var in self.live]
        self.unused.update(var for var in variables if var not in self.live)
        self.live.difference_update(was_live)
        return was_live

    def _block(self, block: Block, *extra: Value | None) -> list[Var]:
        """Walk backwards; return the outer variables that this made live."""
        made_live = self.dying_at_end[block] = self._use(self.reads([*block.results, *extra]))
        made_live = list(made_live)
        for statement in reversed(list(walk.in_scope(block.statements))):
            if self.skips(statement):
                continue
            if isinstance(statement, Op):
                self.observe(statement, self.live)
            self._define(statement.targets)
            inner = self._branches(statement) if isinstance(statement, If) else []
            kept = self._loop(statement) if isinstance(statement, Loop) else []
            self.dying[statement] = kept + self._use(self.reads(statement.operands))
            made_live += inner + self.dying[statement]
        return [var for var in made_live if var in self.live]

    def _branches(self, statement: If) -> list[Var]:
        then = self._block(statement.then)
        self.live.difference_update(then)
        orelse = self._block(statement.orelse)
        read_by_then = set(then)
        self.dead_on_entry[statement.then] = [var for var in orelse if var not in read_by_then]
        self.dead_on_entry[statement.orelse] = self._use(then)
        return [*orelse, *self.dead_on_entry[statement.orelse]]

    def _loop(self, loop: Loop) -> list[Var]:
        """Walk the body. What it reads from outside stays live throughout, for the next iteration."""
        inside = [each for each in walk.statements(loop.body) if not self.skips(each)]
        defined = {*loop.bound, *(var for each in inside for var in walk.bound_by(each))}
        read = self.reads([*(var for each in inside for var in walk.inputs(each)), *loop.body.results, loop.stop])
        kept = self._use(var for var in read if var not in defined)
        self._block(loop.body, loop.stop)
        self._define(loop.bound)
        return kept
