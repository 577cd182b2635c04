"""Parallelisation. The input is a fused body; the output has its long nests outlined as functions.

Steps, for each nest: check that its iterations are independent apart from reductions; outline a function that runs one
*share*, a contiguous range of them; call that in threads; and combine the shares' partial reductions.
"""

import collections
import dataclasses
import math
from collections.abc import Iterator
from typing import TypeGuard

import numpy as np

from ....tuning import MIN_PARALLEL_COST, MIN_PARALLEL_COST_IN_LOOP, MIN_PARALLEL_LENGTH, WORK_PER_THREAD
from ..loops import code
from ..loops import opcodes as ops
from ..loops.code import (
    Access,
    Allocate,
    Apply,
    Assign,
    Element,
    For,
    Literal,
    Opcode,
    Statement,
    Store,
    Use,
    While,
    Whole,
)
from ..loops.integers import ONE, ZERO, Linear, Scope, Symbol, Variable
from ..loops.values import Array
from ..loops.writer import Writer
from .aliasing import Aliasing

_SHARE_START = code.formula(ops.FLOOR_DIV(ops.MUL(ops.A, ops.B), ops.C))


@dataclasses.dataclass(eq=False)
class ParallelNest:
    parameters: list[Variable]
    body: list[Statement]


def parallelise(body: list[Statement], aliasing: Aliasing) -> list[ParallelNest]:
    """Outline the parallel nests, at the top level and within the user's loops."""
    loops = [each for each in code.statements_in(body) if _is_nest(each)]
    nests = [lengths for each in loops for _, lengths in _work(each, ())]
    minor = {each.key for outer, *inner in nests for each in inner if not each.same(outer)}  # inner lengths of a nest
    uses = collections.Counter(each.variable for each in code.accesses(body))
    shared = []
    for home, in_loop in list(_homes(body, in_loop=False)):
        allocated = {each.variable for each in home if isinstance(each, Allocate)}
        for loop in [each for each in home if _is_nest(each)]:
            if loop.bounds[1].key in minor or not _may_repay(loop, in_loop):
                continue
            inside = collections.defaultdict[Variable, list[Access]](list)
            for access in code.accesses([loop]):
                inside[access.variable].append(access)
            outside = {
                each
                for each, found in inside.items()
                if uses[each] > len(found) or not (each.is_scalar or (each in allocated and aliasing.is_private(each)))
            }
            if (totals := _totals(loop, inside, outside, aliasing)) is not None:
                shared.append(_outline(home, loop, outside, totals, in_loop))
    return shared


def _is_nest(statement: Statement) -> TypeGuard[For]:
    return isinstance(statement, For) and statement.is_nest


def _homes(body: list[Statement], in_loop: bool) -> Iterator[tuple[list[Statement], bool]]:
    """The bodies whose nests may be shared. A loop with linear algebra spends its time on that, if it is large."""
    yield body, in_loop
    for statement in body:
        is_loop, inner = isinstance(statement, For | While), code.statements_in([statement])
        if not _is_nest(statement) and not (is_loop and any(map(_is_linear_algebra, inner))):
            for each in code.bodies_of(statement):
                yield from _homes(each, in_loop or is_loop)


def _is_linear_algebra(statement: Statement) -> bool:
    return any(code.applies(each, ops.MATMUL, ops.FACTORISE, ops.CHOLESKY) for each in code.expressions_of(statement))


def _may_repay(loop: For, in_loop: bool) -> bool:
    """Whether the nest may be long enough for two threads. In a loop, it must also hide a call when it is short."""
    parts = list(_work(loop, ()))
    sizes = [
        math.prod(math.inf if each.constant is None else each.constant for each in lengths) for _, lengths in parts
    ]
    if sum(weight * size for (weight, _), size in zip(parts, sizes, strict=True) if weight) < 2 * WORK_PER_THREAD:
        return False
    is_deep = any(sum(each.constant is None for each in lengths) > 1 for _, lengths in parts)
    is_known = math.inf not in sizes
    least = MIN_PARALLEL_COST_IN_LOOP if in_loop and not (is_deep or is_known) else MIN_PARALLEL_COST
    return (loop.bounds[1].constant or math.inf) >= MIN_PARALLEL_LENGTH and sum(each for each, _ in parts) >= least


def _work(statement: Statement, lengths: tuple[Linear, ...]) -> Iterator[tuple[int, tuple[Linear, ...]]]:
    """For each statement, roughly how many operations it has, and the lengths of the loops around it."""
    if isinstance(statement, For):
        for each in statement.body:
            yield from _work(each, (*lengths, statement.bounds[1]))
    else:
        entries = sum(bool(each.indices and each.variable.shape) for each in code.own_accesses(statement))
        yield code.cost_of(code.expressions_of(statement)) + entries, lengths


def _totals(
    loop: For, inside: dict[Variable, list[Access]], outside: set[Variable], aliasing: Aliasing
) -> dict[Variable, Opcode] | None:
    """The loop's reductions, each with the opcode that combines two parts. None if it has other dependences."""
    totals: dict[Variable, Opcode] = {}
    stores = [each for each in code.statements_in([loop]) if isinstance(each, Store)]
    for store in stores:
        variable = store.target.variable
        if any(other is not variable and aliasing.may_share(variable, other) for other in inside):
            return None
        if variable not in outside or _is_disjoint(inside[variable], loop):
            continue
        if isinstance(store.value, Apply) and _folds(store) and len(inside[variable]) == 2:
            totals[variable] = store.value.opcode
        elif variable.shape and all(each.use is Use.ADD and not _moves_with(each, loop) for each in inside[variable]):
            totals[variable] = ops.ADD
        else:
            return None
    return totals


def _folds(store: Store) -> bool:
    operands = list(getattr(store.value, "operands", ()))
    total = store.target.variable
    return total.is_scalar and len(operands) == 2 and getattr(operands[0], "variable", None) is total


def _is_disjoint(uses: list[Access], loop: For) -> bool:
    """Whether the iterations access disjoint slices along some axis."""
    counter = Linear.of(loop.counter)
    indices = [list(each.indices or ()) for each in uses]
    for first, *others in zip(*indices, strict=False):
        if isinstance(first, Linear) and all(isinstance(each, Linear) and each.same(first) for each in others):
            if not any(symbol.span for symbol in (first - counter).symbols):
                return True
    return False


def _moves_with(access: Access, loop: For) -> bool:
    """Whether the accessed entry may vary with the iteration. A private copy of such an array could be large."""
    return any(not isinstance(each, Linear) or loop.counter in each.symbols for each in access.indices or ())


def _estimate(loop: For) -> Apply:
    weights: dict[object, tuple[int, tuple[Linear, ...]]] = {}
    for weight, lengths in _work(loop, ()):
        key = tuple(each.key for each in lengths)
        weights[key] = weights.get(key, (0, lengths))[0] + weight, lengths
    return ops.ADD(*(ops.MUL(float(weight), *lengths) for weight, lengths in weights.values() if weight))


def _outline(
    body: list[Statement], loop: For, outside: set[Variable], totals: dict[Variable, Opcode], in_loop: bool
) -> ParallelNest:
    """Replace the nest by a call in threads. Each share gets its own temporaries, and a row for each reduction."""
    w, touched = Writer(loop.origin, {}), list(code.accesses([loop]))
    w.scope = Scope(w.scope, is_loop=True) if in_loop else w.scope
    shares = w.integer(ops.COUNT_SHARES(_estimate(loop), dtype=np.int64), "shares")
    parts = {each: w.allocate(each.dtype, (shares, *each.kept_shape), f"{each.hint}_parts") for each in totals}
    local = {each.variable for each in touched} - outside
    own: list[Statement] = [each for each in body if isinstance(each, Allocate) and each.variable in local]
    function = _share_of(loop, own, shares, parts)

    written = {each.variable for each in touched if each.use is not Use.READ}
    operands = (
        Element(each) if each.is_scalar else Whole(each, Use.WRITE if each in written else Use.READ)
        for each in function.parameters[1:]
    )
    w.do(ops.IN_THREADS, Literal(function), shares, ops.TUPLE(*operands))
    if in_loop:  # a share may be too short for a poll of its own
        w.do(ops.POLL, _estimate(loop))
    for total, rows in parts.items():
        with w.loop("share", ZERO, shares) as share, w.each(total.shape or ()) as at:
            entry = Element(total, at)
            w.store(entry, totals[total](entry, rows[share, *entry.kept_indices], dtype=total.dtype))
    place = body.index(loop)
    body[:] = [each for each in (*body[:place], *w.finish(), *body[place + 1 :]) if each not in own]
    return function


def _share_of(loop: For, own: list[Statement], shares: Linear, parts: dict[Variable, Array]) -> ParallelNest:
    w, number = Writer(loop.origin, {}), Symbol("share", np.int64)
    share = w.symbol(number)
    w.scope.statements += own
    for total, rows in parts.items():
        if not total.is_scalar:
            first = ops.TUPLE(share, *[ZERO] * len(total.kept_shape))
            w.add(Assign((total,), ops.PART(Whole(rows.variable), first, ops.TUPLE(*total.kept_shape)), loop.origin))
            with w.each(total.shape or ()) as at:
                w.store(Element(total, at), Literal(0, total.dtype))
    start, stop = (
        w.integer(_SHARE_START(loop.bounds[1], each, shares, dtype=np.int64), hint)
        for each, hint in ((share, "start"), (share + 1, "stop"))
    )
    w.add(dataclasses.replace(loop, bounds=(start, stop, ONE)))
    for total, rows in parts.items():
        if total.is_scalar:
            w.store(rows[share,], Element(total))
    body = w.finish()

    made: set[Variable] = {number, *(each.variable for each in own if isinstance(each, Allocate))}
    for each in code.statements_in(body):
        made.update([each.counter] if isinstance(each, For) else getattr(each, "targets", ()))
        if isinstance(each, Store) and each.target.variable.is_scalar and each.target.variable not in parts:
            made.add(each.target.variable)
    free = dict.fromkeys(each.variable for each in code.accesses(body) if each.variable not in made)
    return ParallelNest([number, *free], body)
