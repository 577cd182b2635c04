"""Parallelisation. The input is a fused body; the output has its long, costly top-level nests outlined as functions.

Steps, for each nest: check that its iterations are independent apart from reductions; outline a function that runs one
*share*, a contiguous range of them; call that in threads; and combine the shares' partial reductions.
"""

import collections
import dataclasses
from collections.abc import Iterator

import numpy as np

from ....tuning import MIN_PARALLEL_COST
from ..loops import code
from ..loops import opcodes as ops
from ..loops.code import Access, Allocate, Apply, Assign, Element, For, Literal, Opcode, Statement, Store, Use, Whole
from ..loops.integers import ONE, ZERO, Linear, Symbol, Variable
from ..loops.values import Array
from ..loops.writer import Writer
from .aliasing import Aliasing

_SHARE_START = code.formula(ops.FLOOR_DIV(ops.MUL(ops.A, ops.B), ops.C))


@dataclasses.dataclass(eq=False)
class ParallelNest:
    parameters: list[Variable]
    body: list[Statement]


def parallelise(body: list[Statement], aliasing: Aliasing) -> list[ParallelNest]:
    """Outline the parallel nests. A kernel with a matrix product gets none, as BLAS's threads keep the cores busy."""
    if any(isinstance(each, Assign) and code.applies(each.value, ops.MATMUL) for each in body):
        return []
    shared, loops = [], [each for each in body if isinstance(each, For) and each.is_nest]
    nests = [lengths for loop in loops for _, lengths in _work(loop, ())]
    minor = {each.key for outer, *inner in nests for each in inner if not each.same(outer)}  # inner lengths of a nest
    for loop in loops:
        is_long = loop.bounds[1].constant is None and loop.bounds[1].key not in minor
        if is_long and sum(weight for weight, _ in _work(loop, ())) >= MIN_PARALLEL_COST:
            outside = {each.variable for each in code.accesses([other for other in body if other is not loop])}
            outside.update(each.variable for each in code.accesses([loop]) if not aliasing.is_private(each.variable))
            inside = collections.defaultdict[Variable, list[Access]](list)
            for access in code.accesses([loop]):
                inside[access.variable].append(access)
            if (totals := _totals(loop, inside, outside, aliasing)) is not None:
                shared.append(_outline(body, loop, outside, totals))
    return shared


def _work(statement: Statement, lengths: tuple[Linear, ...]) -> Iterator[tuple[int, tuple[Linear, ...]]]:
    """For each statement, roughly how many operations it has, and the lengths of the loops around it."""
    if isinstance(statement, For):
        for each in statement.body:
            yield from _work(each, (*lengths, statement.bounds[1]))
    else:
        yield code.cost_of(code.expressions_of(statement)), lengths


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
    return ops.ADD(*(ops.MUL(float(weight), *lengths) for weight, lengths in weights.values()))


def _outline(body: list[Statement], loop: For, outside: set[Variable], totals: dict[Variable, Opcode]) -> ParallelNest:
    """Replace the nest by a call in threads. Each share gets its own temporaries, and a row for each reduction."""
    w, touched = Writer(loop.origin, {}), list(code.accesses([loop]))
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
