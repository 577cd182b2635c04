"""Insert polls, so that signal handlers can run. The input is a finished body; the output has calls of `poll` in it.

Each poll is told roughly how many operations were done since the last. From the innermost loops outwards:

1. A light nest that steps through one array takes about as long as a call of NumPy, and like that call is not
   interrupted. Its work is counted by the next poll outside it.
2. A loop that a poll in each iteration would slow down is strip-mined, and polls after each block.
3. Any other loop polls in each iteration.
"""

import collections
import dataclasses
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .... import tuning
from ....ir.nodes import Origin
from ..loops import code
from ..loops import opcodes as ops
from ..loops.code import Apply, Assign, Branch, Element, Expression, For, Statement, Store, Use, While
from ..loops.integers import Linear, Symbol, Variable

_Key = frozenset[object]


class _Nest(NamedTuple):
    """Work whose amount is known only at run time."""

    weight: int  # of one innermost iteration
    lengths: tuple[Linear, ...]
    indices: list[list[Expression]]  # of each entry that it steps through, less those that its own counters move

    def inside(self, loop: For, count: Linear) -> "_Nest":
        moved = ([index for index in each if not _moves_with(index, loop)] for each in self.indices)
        indices = [rest for rest, each in zip(moved, self.indices, strict=True) if len(rest) < len(each)]
        return _Nest(self.weight, (count, *self.lengths), indices)


@dataclasses.dataclass
class _Work:
    """What has been done since the last poll."""

    fixed: int = 0
    nests: list[_Nest] = dataclasses.field(default_factory=list)

    @property
    def weight(self) -> int:
        return sum(each.weight for each in self.nests)

    def as_poll(self, origin: Origin) -> Assign:
        """A poll for this work. Nests over the same lengths make one term, and terms of lower order are left out."""
        weights, lengths = collections.Counter[_Key](), dict[_Key, list[Expression]]()
        for nest in self.nests:
            unknown = [each for each in nest.lengths if each.constant is None]
            key = frozenset(collections.Counter(each.key for each in unknown).items())
            weights[key] += nest.weight * math.prod(max(each.constant or 1, 1) for each in nest.lengths)
            lengths[key] = [each if each.least >= 0 else ops.MAX(each, 0) for each in unknown]
        kept = [key for key in weights if not any(key < other for other in weights)]
        terms = [ops.MUL(weights[key], *lengths[key]) for key in kept]
        return Assign((), ops.POLL(ops.ADD(*terms, *[self.fixed] * bool(self.fixed))), Origin(origin.location))


def add_polls(body: list[Statement], inlined: dict[Variable, Expression]) -> None:
    """Insert polls in place. `inlined` has the expressions that replace single-use scalars."""
    _Polls(set(body), inlined).visit(body)


class _Polls:
    def __init__(self, outermost: set[Statement], inlined: dict[Variable, Expression]) -> None:
        self.outermost, self.inlined = outermost, inlined

    def visit(self, body: list[Statement]) -> _Work:
        """Insert the polls of a body, and return the work that none of them counts."""
        done: list[Statement] = []
        work = _Work()
        for statement in body:
            work.fixed += code.cost_of(self._parts(statement)) + 1
            done.append(self._loop(statement, work) if isinstance(statement, For | While) else statement)
            if isinstance(statement, Branch):
                work.fixed += max(self._arm(arm, statement.origin) for arm in code.bodies_of(statement))
            elif isinstance(statement, Assign) and code.applies(statement.value, *ops.PRODUCTS):
                work.nests.append(_multiplications(statement.value))
            if work.weight >= tuning.MAX_COST_BETWEEN_POLLS:
                done.append(work.as_poll(statement.origin))
                work = _Work()
        body[:] = done
        return work

    def _arm(self, body: list[Statement], origin: Origin) -> int:
        """Insert the polls of one arm of a branch, and return the operations left to count outside it."""
        if not (work := self.visit(body)).nests:
            return work.fixed
        body.append(work.as_poll(origin))
        return 0

    def _loop(self, loop: For | While, around: _Work) -> Statement:
        iteration = self.visit(loop.body)
        iteration.fixed += 1
        if isinstance(loop, For) and (step := loop.bounds[2].constant) and not _calls(loop.body, ops.POLL):
            start, stop, _ = loop.bounds
            distance = stop - start if step > 0 else start - stop
            if (count := distance.constant) is not None and not iteration.nests:
                if count * iteration.fixed < tuning.BRIEF_LOOP:
                    around.fixed += max(count, 0) * iteration.fixed
                    return loop
            if not any(map(code.breaks, loop.body)):
                is_taped = _calls(loop.body, ops.PUSH, ops.POP)
                if not is_taped and (nests := self._as_nests(loop, distance, iteration)):
                    around.nests += nests
                    return loop
                # A loop with a tape is never vectorised, so its blocks pay only if it is light and starts once.
                blocks_pay = not is_taped or (iteration.fixed < tuning.LIGHT_LOOP and loop in self.outermost)
                if blocks_pay and not iteration.nests:
                    return _strip_mined(loop, step, iteration.fixed)
        # The lengths that the poll reads are replaced by the next iteration's where this one ends.
        end = next((k for k, each in enumerate(loop.body) if code.ends_iteration(each)), len(loop.body))
        loop.body.insert(end, iteration.as_poll(loop.origin))
        return loop

    def _as_nests(self, loop: For, count: Linear, iteration: _Work) -> list[_Nest]:
        """The loop's work, if it needs no poll inside: it is light, uniform, and bounded by the size of some array."""
        if iteration.fixed + iteration.weight >= (tuning.LIGHT_NEST if loop.is_nest else tuning.LIGHT_LOOP):
            return []
        changed = {loop.counter, *(each.variable for each in code.accesses(loop.body) if each.use is not Use.READ)}
        if any(not changed.isdisjoint(length.symbols) for each in iteration.nests for length in each.lengths):
            return []
        inner = iteration.nests or [_Nest(iteration.fixed, (), list(self._indices(loop.body)))]
        nests = [each.inside(loop, count) for each in inner]
        if not all(each.indices for each in nests):
            return []
        return [*nests, nests[0]._replace(weight=iteration.fixed, lengths=(count,))] if iteration.nests else nests

    def _parts(self, statement: Statement) -> Iterator[Expression]:
        for each in code.expressions_of(statement):
            if isinstance(each, Element) and each.variable in self.inlined:
                yield from self._parts(Assign((), self.inlined[each.variable], statement.origin))
            else:
                yield each

    def _indices(self, body: list[Statement]) -> Iterator[list[Expression]]:
        """The indices of each entry that the body accesses or bounds-checks."""
        for statement in body:
            for each in (*self._parts(statement), getattr(statement, "target", None)):
                if isinstance(each, Element):
                    yield each.kept_indices
                elif code.applies(each, ops.CHECKED):
                    yield [each.operands[0]]


def _moves_with(index: Expression, loop: For) -> bool:
    return isinstance(index, Linear) and loop.counter in index.symbols


def _calls(body: list[Statement], *opcodes: code.Opcode) -> bool:
    return any(isinstance(each, Assign) and code.applies(each.value, *opcodes) for each in code.statements_in(body))


def _strip_mined(loop: For, step: int, weight: int) -> For:
    (start, stop, _), origin = loop.bounds, Origin(loop.origin.location)
    first, last = Symbol("block", np.int64), Symbol("block_end", np.int64)
    begin, end = Linear.of(first), Linear.of(last)
    bound = (ops.MIN if step > 0 else ops.MAX)(begin + tuning.POLL_BLOCK * step, stop, dtype=np.int64)
    inner = dataclasses.replace(loop, bounds=(begin, end, Linear.of(step)))
    work = _Work(nests=[_Nest(weight, (end - begin if step > 0 else begin - end,), [])])
    body: list[Statement] = [Store(Element(last), bound, origin), inner, work.as_poll(origin)]
    return For(first, (start, stop, Linear.of(tuning.POLL_BLOCK * step)), body, loop.origin)


def _multiplications(call: Apply) -> _Nest:
    *_, inner, product = call.operands
    assert isinstance(inner, Linear) and isinstance(product, code.Whole)
    return _Nest(1, (inner, *product.variable.kept_shape), [])
