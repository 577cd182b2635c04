"""Give each variable a name: the user's own, wherever no other live value has it."""

import collections
import keyword
import unicodedata
from collections.abc import Iterable

from ...analysis.liveness import Liveness
from ...ir import walk
from ...ir.nodes import Block, If, Loop, Program, Statement, Value, Var, variables_in
from .nesting import Nesting

_TRIED_AGAIN = 4  # of the numbered variants of a name, those that are reused once free


def _outliving_their_branches(program: Program, nesting: Nesting) -> set[Var]:
    """The variables that are read after their branch has ended, by its adjoint or by a checkpoint."""
    ended: set[Var] = set()
    found: set[Var] = set()

    def visit(block: Block) -> None:
        for statement in block.statements:
            found.update(var for var in nesting.reads(statement.operands) if var in ended)
            for inner in walk.blocks_of(statement):
                visit(inner)
                if isinstance(statement, If):
                    ended.update(var for each in walk.statements(inner) for var in walk.bound_by(each))
        found.update(var for var in nesting.reads(block.results) if var in ended)

    for block in program.blocks:
        visit(block)
    loops = (each for each in walk.statements(*program.blocks) if isinstance(each, Loop))
    carried = (pair for loop in loops for pair in zip(loop.params, loop.targets, strict=True))
    return found | {param for param, target in carried if target in found}


class Names:
    def __init__(self, program: Program, nesting: Nesting, reserved: set[str]) -> None:
        self.nesting, self.reserved = nesting, set(reserved)
        self.liveness = Liveness(program, nesting.reads, nesting.is_inline)
        self.of: dict[Value, str] = {}
        self.holders: dict[str, Var] = {}
        self.ever_used: set[str] = set()
        self.counts: collections.Counter[str] = collections.Counter()
        # A pullback is a closure, and what a branch defines may be read long after: those keep their names.
        self.lasting = set(nesting.reads(walk.free_variables(program.reverse) if program.cotangent else ()))
        self.unique = _outliving_their_branches(program, nesting)
        self._define(program.parameters, keeps=True)
        self._block(program.forward)
        self._define(variables_in([program.cotangent]), keeps=True)
        self._block(program.reverse)

    def _define(self, variables: Iterable[Var], keeps: bool = False) -> None:
        variables = list(variables)
        for var in variables:
            name = self.of[var] = self._free_name(var)
            self.holders[name] = var
            self.ever_used.add(name)
            if var in self.unique:
                self.reserved.add(name)
        self._release(var for var in variables if var in self.liveness.unused and not keeps)

    def _release(self, variables: Iterable[Var]) -> None:
        for var in variables:
            if var not in self.lasting and self.holders.get(self.of.get(var, "")) is var:
                del self.holders[self.of[var]]

    def _free_name(self, var: Var) -> str:
        base = unicodedata.normalize("NFKC", var.name)
        base = base if base.isidentifier() else "value"
        base = f"{base}_" if keyword.iskeyword(base) or (base in self.reserved and base not in self.ever_used) else base

        def is_free(name: str) -> bool:
            return (
                name not in self.holders
                and name not in self.reserved
                and not (var in self.unique and name in self.ever_used)
            )

        if (earlier := self.of.get(var.namesake or var)) and is_free(earlier):
            return earlier
        for name in (base, *(f"{base}_{number}" for number in range(2, _TRIED_AGAIN))):
            if is_free(name):
                return name
        while not is_free(name := f"{base}_{_TRIED_AGAIN + self.counts[base]}"):
            self.counts[base] += 1
        return name

    def _block(self, block: Block) -> None:
        for statement in walk.in_scope(block.statements):
            if not self.nesting.is_inline(statement):
                self._statement(statement)
        self._release(self.liveness.dying_at_end[block])

    def _statement(self, statement: Statement) -> None:
        dying = self.liveness.dying[statement]
        if isinstance(statement, Loop):
            self._loop(statement, dying)
            return
        self._release(dying)
        if isinstance(statement, If):
            before = self.holders
            for arm in walk.blocks_of(statement):
                self.holders = dict(before)
                self._release(self.liveness.dead_on_entry[arm])
                self._block(arm)
        self._define(statement.targets)

    def _loop(self, loop: Loop, dying: list[Var]) -> None:
        inside = {*self.nesting.reads([loop.iterable, *walk.free_variables(loop.body), loop.stop])}
        self._release(var for var in dying if var not in inside)
        self._define(loop.bound, keeps=True)
        before = dict(self.holders)
        self._release(var for var in loop.bound if var in self.liveness.unused)
        self._block(loop.body)
        self.holders = before
        self._release([*dying, *loop.bound])
        for param, target in zip(loop.params, loop.targets, strict=True):
            name = self.of[target] = self.of[param]
            self.holders[name] = target
        self._release(var for var in loop.targets if var in self.liveness.unused)
