"""Parallelisation. The input is a fused body; the output has its long loops outlined as functions.

Steps, for each nest or user's loop from the outermost in: check that its iterations are independent apart from
reductions; outline a function that runs one *share*, a contiguous range of them; call that in threads; and combine the
shares' partial reductions.
"""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np

from .... import tuning
from ..loops import code
from ..loops import opcodes as ops
from ..loops.code import Allocate, Branch, Element, Expression, For, Literal, Statement, Use, While, Whole
from ..loops.integers import ZERO, Linear, Scope, Symbol, Tag, Variable
from ..loops.values import Array
from ..loops.writer import Writer
from .aliasing import Aliasing
from .independence import Sharing, sharing
from .tapes import index_entries
from .work import estimate, may_repay, work_of

_SHARE_START = code.formula(ops.FLOOR_DIV(ops.MUL(ops.A, ops.B), ops.C))


@dataclasses.dataclass(eq=False)
class ParallelNest:
    parameters: list[Variable]
    body: list[Statement]


def parallelise(body: list[Statement], aliasing: Aliasing) -> list[ParallelNest]:
    nests = (each for each in code.statements_in(body) if isinstance(each, For) and each.is_nest)
    shapes = [work.lengths for each in nests for work in work_of(each)]
    minor = {each.key for outer, *inner in shapes for each in inner if not each.same(outer)}  # inner lengths of a nest
    uses = code.access_counts(body)

    def visit(home: list[Statement], in_loop: bool) -> Iterator[ParallelNest]:
        for each in list(home):
            if isinstance(each, For) and may_repay(each, in_loop or (each.is_nest and each.length.key in minor)):
                if found := sharing(each, home, uses, aliasing):
                    yield _outline(home, each, found, in_loop)
                    continue
            is_loop = isinstance(each, For | While)
            if not getattr(each, "is_nest", False) and not (is_loop and _has_linear_algebra(each)):
                for inner in code.bodies_of(each):
                    yield from visit(inner, in_loop or is_loop)

    return list(visit(body, in_loop=False))


def _has_linear_algebra(loop: Statement) -> bool:
    """Such a loop spends its time on that, if its arrays are large."""
    parts = (part for each in code.statements_in([loop]) for part in code.expressions_of(each))
    return any(code.applies(each, *ops.PRODUCTS, ops.FACTORISE, ops.CHOLESKY) for each in parts)


def _count_shares(w: Writer, loop: For, totals: Iterable[Variable], in_loop: bool) -> Linear:
    work: Expression = estimate(loop, tuning.WEIGHT_OF_WORK_IN_LOOP if in_loop else 1.0)
    count: Expression = ops.COUNT_SHARES(work, dtype=np.int64)
    if sizes := [ops.MUL(tuning.COST_OF_PRIVATE_ENTRY, *each.kept_shape) for each in totals if not each.is_scalar]:
        affordable = ops.cast(ops.DIV(work, ops.ADD(*sizes, 1), dtype=np.float64), np.int64)
        count = ops.MIN(count, ops.MAX(affordable, 1), dtype=np.int64)
    return w.integer(count, "shares")


def _outline(body: list[Statement], loop: For, found: Sharing, in_loop: bool) -> ParallelNest:
    """Replace the loop by a call in threads.

    Each share gets its own temporaries, and a row for each reduction. The first adds to an array directly instead.
    """
    w, totals = Writer(loop.origin, {}), found.totals
    w.scope = Scope(w.scope, is_loop=True) if in_loop else w.scope
    for use in found.tapes:
        index_entries(w, use)
    shares = _count_shares(w, loop, totals, in_loop)
    counts = {each: shares if each.is_scalar else shares - 1 for each in totals}
    parts = {each: w.allocate(each.dtype, (counts[each], *each.kept_shape), f"{each.hint}_parts") for each in totals}
    own: list[Statement] = [each for each in body if isinstance(each, Allocate) and each.variable in found.local]
    function = _share_of(loop, own, shares, parts)

    written = {*code.written_by(loop), *(each.variable for each in parts.values())}
    operands = (
        Element(each) if each.is_scalar else Whole(each, Use.WRITE if each in written else Use.READ)
        for each in function.parameters[1:]
    )
    w.do(ops.IN_THREADS, Literal(function), shares, ops.TUPLE(*operands))
    if in_loop:  # a share may be too short for a poll of its own
        w.do(ops.POLL, estimate(loop))
    for total, rows in parts.items():
        with w.loop("share", ZERO, counts[total]) as share, w.each(total.shape or ()) as at:
            entry = Element(total, at)
            w.store(entry, totals[total](entry, rows[share, *entry.kept_indices], dtype=total.dtype))
    place = body.index(loop)
    body[:] = [each for each in (*body[:place], *w.finish(), *body[place + 1 :]) if each not in own]
    return function


def _share_of(loop: For, own: list[Statement], shares: Linear, parts: dict[Variable, Array]) -> ParallelNest:
    w, number = Writer(loop.origin, {}), Symbol("share", np.int64)
    share = w.symbol(number)
    w.scope.statements += own
    arrays = {total: rows for total, rows in parts.items() if not total.is_scalar}
    with _if_not_first(w, share):
        for total in arrays:
            w.add(Allocate(total, w.scope, loop.origin))
            with w.each(total.shape or ()) as at:
                w.store(Element(total, at), Literal(0, total.dtype))
    cleared = [each for each in parts if each.is_scalar and not loop.is_nest]  # a nest's comes as its identity
    for total in cleared:
        w.store(Element(total), Literal(-1 if isinstance(total, Tag) else 0, total.dtype))
    origin, _, step = loop.bounds
    start, stop = (
        origin + w.integer(_SHARE_START(loop.length, each, shares, dtype=np.int64), hint) * (step.constant or 0)
        for each, hint in ((share, "start"), (share + 1, "stop"))
    )
    w.add(dataclasses.replace(loop, bounds=(start, stop, step)))
    for total, rows in parts.items():
        if total.is_scalar:
            w.store(rows[share,], Element(total))
    with _if_not_first(w, share):
        for total, rows in arrays.items():
            with w.each(total.shape or ()) as at:
                w.store(rows[share - 1, *Element(total, at).kept_indices], Element(total, at))
    body = w.finish()

    made = code.defined_in(For(number, loop.bounds, body, loop.origin))
    made -= parts.keys() - cleared
    free = dict.fromkeys(each.variable for each in code.accesses(body) if each.variable not in made)
    return ParallelNest([number, *free], body)


@contextlib.contextmanager
def _if_not_first(w: Writer, share: Linear) -> Iterator[None]:
    with w.inside(Scope(w.scope)) as body:
        yield
    if body:
        w.add(Branch(ops.GT(share, 0), w.origin, body))
