"""Save the values that the reverse sweep reads.

Input: a differentiated program. Output: one whose reverse sweep reads nothing from inside a loop. What is cheap is
recomputed. The rest goes on a tape, of which each branch and loop has its own, with one entry for each run.
"""

import dataclasses
import operator
from collections.abc import Iterable

from ...analysis.aliases import AliasAnalysis
from ...ir import calls, walk
from ...ir.nodes import (
    Aggregate,
    Block,
    Form,
    If,
    Loop,
    Method,
    Move,
    Op,
    Program,
    Statement,
    Value,
    Var,
    tuple_of,
    variables_in,
)
from ...ir.types import ANY_KEY, Cell, ContainerType, Progress


class _Saver:
    def __init__(self, program: Program, recomputes: bool) -> None:
        self.program, self.recomputes = program, recomputes
        self.homes, self.definitions = walk.homes(program), walk.definitions(program.forward)
        self.aliases = AliasAnalysis(program)
        self.tapes: list[Var] = []
        loops = (each for each in walk.statements(program.forward) if isinstance(each, Loop))
        self.successors = {
            param: result for loop in loops for param, result in zip(loop.params, loop.body.results, strict=True)
        }

    def scope(self, reverse: Block, forward: Block, in_loop: bool, known: dict[Var, Value]) -> None:
        """Save what one block of the reverse sweep reads. `known` has what it gets anyway: the loop's counter."""
        for statement in walk.in_scope(reverse.statements):
            if isinstance(statement, If) and statement.mirrors:
                for pair in zip(walk.blocks_of(statement), walk.blocks_of(statement.mirrors), strict=True):
                    self.scope(*pair, in_loop, {})
            elif isinstance(statement, Loop) and (loop := statement.mirrors):
                counter: dict[Var, Value] = (
                    {loop.item: statement.item} if loop.is_counted and loop.item and statement.item else {}
                )
                self.scope(statement.body, loop.body, True, counter)
        needed = [var for var in walk.free_variables(reverse) if self.homes.get(var) is forward and var not in known]
        kept = {var for var in needed if not self._is_cheap(var, in_loop)}
        if in_loop and self.recomputes:  # a kernel takes the bounds of a range, but not the object
            ranges = [var for var in needed if var in self.definitions and self.definitions[var].function is range]
            bounds = [each for var in ranges for each in variables_in(self.definitions[var].args)]
            bounds = [var for var in bounds if not self._can_recompute(var, forward, kept | set(known), in_loop)]
            needed, kept = list(dict.fromkeys([*needed, *bounds])), kept.union(bounds)
        if not in_loop:  # what is measured lasts anyway
            measures = (
                self.definitions[var] for var in needed if var not in kept and calls.is_measure(self.definitions[var])
            )
            kept.update([*self.program.parameters, *(var for op in measures for var in variables_in(op.args))])
        available = dict(known)
        saved = [
            var for var in needed if var in kept or not self._can_recompute(var, forward, kept | set(known), in_loop)
        ]
        if in_loop and saved:
            available.update(zip(saved, self._tape(saved, forward, reverse), strict=True))
        else:
            available.update((var, var) for var in (*saved, *kept))
        self._recompute(reverse, forward, available, start=int(in_loop and bool(saved)))

    def _is_cheap(self, var: Var, in_loop: bool) -> bool:
        op = self.definitions.get(var)
        if not op or not self.recomputes:
            return False
        if not in_loop:  # only so that the code reads `x.shape` where it is used
            return calls.is_trivial(op) and not var.is_named
        if op.is_pure and (
            op.move.loads and not op.unpacks if op.move else op.function is operator.getitem and calls.is_scalar(var)
        ):
            return all(self._is_fixed(each) for each in variables_in(op.operands))
        return calls.is_trivial(op)

    def _is_fixed(self, var: Var) -> bool:
        exposed = self.program.cotangent is not None and not calls.is_scalar(var)
        return not self.aliases.is_written(var) and not exposed

    def _can_recompute(self, var: Var, forward: Block, kept: set[Var], in_loop: bool, depth: int = 0) -> bool:
        if var in kept or self.homes.get(var) is not forward:
            return True
        if depth > 6 or not self._is_cheap(var, in_loop):
            return False
        operands = variables_in(self.definitions[var].operands)
        return all(self._can_recompute(each, forward, kept, in_loop, depth + 1) for each in operands)

    def _recompute(self, reverse: Block, forward: Block, available: dict[Var, Value], start: int) -> None:
        """Insert each recomputation just before the first statement that needs it."""
        done = reverse.statements[:start]

        def provide(variables: Iterable[Var], user: Statement | None) -> None:
            for var in variables:
                if self.homes.get(var) is forward and var not in available:
                    op = self.definitions[var]
                    provide(variables_in(op.operands), user)
                    again = dataclasses.replace(op, targets=(var.clone(),), keep=False, origin=(user or op).origin)
                    walk.substitute_inputs(again, available)
                    available[var], op.keep = again.target, False
                    done.append(again)

        for statement in reverse.statements[start:]:
            provide(walk.free_variables(Block([statement])), statement)
            done.append(statement)
        provide(variables_in(reverse.results), None)
        reverse.statements = done
        walk.substitute(reverse, {var: value for var, value in available.items() if value is not var})

    def _tape(self, saved: list[Var], forward: Block, reverse: Block) -> list[Var]:
        tape = Var(ContainerType(list, Cell(Progress())), (), "tape", is_named=True)
        self.tapes.append(tape)
        places = [k + 1 for k, each in enumerate(forward.statements) if set(walk.defined_by(each)).intersection(saved)]
        place = max(places, default=0)
        # A loop variable whose next value comes before the push needs another name until then.
        early = set(walk.defined_by(*forward.statements[:place]))
        previous = {
            var: dataclasses.replace(var, name=f"previous_{var.name}")
            for var in saved
            if self.successors.get(var) in early
        }
        for var, renamed in previous.items():
            renamed.is_named = True
            forward.statements.insert(
                0, Op(Form.NAME, (var,), forward.statements[0].origin, targets=(renamed,), rule=calls.ALIASES)
            )
        saved, place = [previous.get(var, var) for var in saved], place + len(previous)
        origin = (forward.statements[max(0, place - 1) :] or reverse.statements)[0].origin
        entry = tuple_of(saved) if len(saved) > 1 else saved[0]
        push = Op(Method("append"), (tape, entry), origin, move=Move(ANY_KEY, stores=1), written=(0,))
        forward.statements.insert(place, push)
        restored = [dataclasses.replace(var, namesake=var) for var in saved]
        pop = Op(
            Method("pop"),
            (tape,),
            dataclasses.replace(origin, quote=()),
            {},
            tuple(restored),
            len(saved) > 1,
            written=(0,),
        )
        pop.move = Move(ANY_KEY, loads=True)
        reverse.statements.insert(0, pop)
        return restored


def save_values(program: Program, recomputes: bool) -> None:
    saver = _Saver(program, recomputes)
    saver.scope(program.reverse, program.forward, False, {})
    for tape in saver.tapes:
        assert isinstance(tape.type, ContainerType)
        empty = Aggregate(list, (), None, tape.type.cell)
        user = next(
            k for k, each in enumerate(program.forward.statements) if tape in walk.free_variables(Block([each]))
        )
        origin = program.forward.statements[user].origin
        program.forward.statements.insert(user, Op(Form.NAME, (empty,), origin, targets=(tape,), move=Move(ANY_KEY)))
        if program.cotangent:  # a pullback may run again, so it pops from a copy
            copy = tape.clone()
            walk.substitute(program.reverse, {tape: copy})
            program.reverse.statements.insert(
                0, Op(list, (tape,), dataclasses.replace(origin, quote=()), targets=(copy,), move=Move(ANY_KEY))
            )
