"""Add calls of `poll`, so that no compiled function works for long without letting signal handlers run.

Each call is told roughly how many operations it stands for. A light nest of loops that steps through one array takes
about as long as a call of NumPy, so it runs without a pause, as that would. Other loops poll on each iteration or, if
that would slow them down, after each block of iterations.
"""

import collections
import dataclasses
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....ir.nodes import Origin
from ..loops.code import (
    Apply,
    Assign,
    Branch,
    Element,
    Expression,
    For,
    Literal,
    Statement,
    Store,
    Use,
    While,
    Whole,
    accesses,
    bodies_of,
    chain,
    expressions_of,
    is_call,
    statements_in,
)
from ..loops.integers import Linear, Symbol, Variable
from .costs import weight_of

_BLOCK = 4096  # iterations
_LIGHT_PASS, _LIGHT_LOOP = 256, 32  # operations in an iteration. A pass is vectorised, and the user's loop may not be.
_MAX_IN_A_ROW = 64  # operations for each entry, after which a poll stands between two nests
_BRIEF = 1 << 16  # operations that need no poll among them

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
        """Nests over the same lengths make one term. One over only some of another's lengths is left out."""
        weights, lengths = collections.Counter[_Key](), dict[_Key, list[Expression]]()
        for nest in self.nests:
            unknown = [each for each in nest.lengths if each.constant is None]
            key = frozenset(collections.Counter(each.key for each in unknown).items())
            weights[key] += nest.weight * math.prod(max(each.constant or 1, 1) for each in nest.lengths)
            lengths[key] = [each if each.least >= 0 else Apply("max({0}, 0)", (each,), np.int64) for each in unknown]
        kept = [key for key in weights if not any(key < other for other in weights)]
        terms = [chain(" * ", [Literal(weights[key], np.int64), *lengths[key]]) for key in kept]
        amount = chain(" + ", terms + [Literal(self.fixed, np.int64)] * bool(self.fixed))
        return Assign((), Apply("poll(memory, {0})", (amount,), acts=True), Origin(origin.location))


def add_polls(body: list[Statement], inlined: dict[Variable, Expression]) -> None:
    """`inlined` has the expressions that stand for variables."""
    _Polls(set(body), inlined).visit(body)


class _Polls:
    def __init__(self, outermost: set[Statement], inlined: dict[Variable, Expression]) -> None:
        self.outermost, self.inlined = outermost, inlined

    def visit(self, body: list[Statement]) -> _Work:
        """Gives the work that no poll has counted."""
        done: list[Statement] = []
        work = _Work()
        for statement in body:
            work.fixed += weight_of(self._parts(statement)) + 1
            done.append(self._loop(statement, work) if isinstance(statement, For | While) else statement)
            if isinstance(statement, Branch):
                work.fixed += max(self._arm(arm, statement.origin) for arm in bodies_of(statement))
            elif isinstance(statement, Assign) and is_call(statement.value, "multiply"):
                work.nests.append(_multiplications(statement.value))
            if work.weight >= _MAX_IN_A_ROW:
                done.append(work.as_poll(statement.origin))
                work = _Work()
        body[:] = done
        return work

    def _arm(self, body: list[Statement], origin: Origin) -> int:
        """Gives the operations that are left to count outside the branch."""
        if not (work := self.visit(body)).nests:
            return work.fixed
        body.append(work.as_poll(origin))
        return 0

    def _loop(self, loop: For | While, around: _Work) -> Statement:
        iteration = self.visit(loop.body)
        iteration.fixed += 1
        if isinstance(loop, For) and (step := loop.bounds[2].constant) and not _calls(loop.body, "poll"):
            start, stop, _ = loop.bounds
            distance = stop - start if step > 0 else start - stop
            if distance.constant is not None and not iteration.nests and distance.constant * iteration.fixed < _BRIEF:
                around.fixed += max(distance.constant, 0) * iteration.fixed
                return loop
            if not any(getattr(each, "breaks", False) for each in loop.body):
                is_taped = _calls(loop.body, "push", "pop")
                if not is_taped and (nests := self._as_nests(loop, distance, iteration)):
                    around.nests += nests
                    return loop
                # A loop with a tape is never vectorised, so its blocks pay only if it is light and starts once.
                if not iteration.nests and (not is_taped or (iteration.fixed < _LIGHT_LOOP and loop in self.outermost)):
                    return _in_blocks(loop, step, iteration.fixed)
        # The lengths that the poll reads are replaced by the next iteration's where this one ends.
        end = next((k for k, each in enumerate(loop.body) if _ends_iteration(each)), len(loop.body))
        loop.body.insert(end, iteration.as_poll(loop.origin))
        return loop

    def _as_nests(self, loop: For, count: Linear, iteration: _Work) -> list[_Nest]:
        """Its work, if that is light, constant, and has no more iterations than some array has entries."""
        if iteration.fixed + iteration.weight >= (_LIGHT_PASS if loop.is_pass else _LIGHT_LOOP):
            return []
        changed = {loop.counter, *(each.variable for each in accesses(loop.body) if each.use is not Use.READ)}
        if any(not changed.isdisjoint(length.symbols) for each in iteration.nests for length in each.lengths):
            return []
        inner = iteration.nests or [_Nest(iteration.fixed, (), list(self._indices(loop.body)))]
        nests = [each.inside(loop, count) for each in inner]
        if not all(each.indices for each in nests):
            return []
        return [*nests, nests[0]._replace(weight=iteration.fixed, lengths=(count,))] if iteration.nests else nests

    def _parts(self, statement: Statement) -> Iterator[Expression]:
        for each in expressions_of(statement):
            if isinstance(each, Element) and each.variable in self.inlined:
                yield from self._parts(Assign((), self.inlined[each.variable], statement.origin))
            else:
                yield each

    def _indices(self, body: list[Statement]) -> Iterator[list[Expression]]:
        """Of the entries that each iteration reaches."""
        for statement in body:
            for each in (*self._parts(statement), getattr(statement, "target", None)):
                if isinstance(each, Element):
                    yield each.kept_indices
                elif is_call(each, "checked"):
                    yield [each.operands[0]]


def _moves_with(index: Expression, loop: For) -> bool:
    return isinstance(index, Linear) and loop.counter in index.symbols


def _calls(body: list[Statement], *functions: str) -> bool:
    calls = (each.value for each in statements_in(body) if isinstance(each, Assign))
    return any(is_call(call, name) for call in calls for name in functions)


def _ends_iteration(statement: Statement) -> bool:
    return getattr(statement, "ends_iteration", False) or getattr(statement, "breaks", False)


def _in_blocks(loop: For, step: int, weight: int) -> For:
    (start, stop, _), origin = loop.bounds, Origin(loop.origin.location)
    first, last = Symbol("block", np.int64), Symbol("block_end", np.int64)
    begin, end = Linear.of(first), Linear.of(last)
    bound = Apply(f"{'min' if step > 0 else 'max'}({{0}}, {{1}})", (begin + _BLOCK * step, stop), np.int64)
    inner = dataclasses.replace(loop, bounds=(begin, end, Linear.of(step)))
    work = _Work(nests=[_Nest(weight, (end - begin if step > 0 else begin - end,), [])])
    body: list[Statement] = [Store(Element(last), bound, origin), inner, work.as_poll(origin)]
    return For(first, (start, stop, Linear.of(_BLOCK * step)), body, loop.origin)


def _multiplications(call: Apply) -> _Nest:
    *_, inner, product = call.operands
    assert isinstance(inner, Linear) and isinstance(product, Whole)
    return _Nest(1, (inner, *product.variable.kept_shape), [])
