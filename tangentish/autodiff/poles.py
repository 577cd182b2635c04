"""Keep the guards from cancelling a pole at an entry that the program may use.

Each doubtful operation is followed by a mask of its entries at the pole, which goes through the same selections as its
result. If any is left, the code stops, so that the tape can decide. Where it may not stop, those entries give NaN.
"""

import functools
import operator
from collections import defaultdict
from typing import Any

import numpy as np

from .. import runtime
from ..analysis.selections import Selection, Way
from ..frontend.context import Context
from ..frontend.control_flow import negation
from ..ir import calls, walk
from ..ir.nodes import Block, Const, If, Op, Statement, Value, Var
from . import coercion, expansion


class PoleChecks:
    """Writes the checks aside, to go into the forward sweep once that has been differentiated."""

    def __init__(self, cx: Context, forward: Block) -> None:
        self.cx, self.forward = cx, forward
        self.after: defaultdict[Statement, Block] = defaultdict(Block)

    def stop_at(self, pole: Op, ways: list[Way]) -> None:
        at = self._mask(pole)
        for way in ways:
            kept = self._follow(at, way)
            with self.cx.inside(self.after[way[-1].statement if way else pole]):
                self.cx.emit(runtime.stop_at_pole, [kept], None, keep=True)

    def doubtful_entries(self, pole: Op, ways: list[Way]) -> Value:
        """The entries at the pole that the selections keep; or all, if those rearrange the entries and keep any."""
        at = self._mask(pole)
        if not ways or not ways[0]:
            return at if ways else Const(False)
        kept, ends = [self._follow(at, way) for way in ways], {way[-1].statement for way in ways}
        last = [each for each in walk.statements(self.forward) if each in ends][-1]

        with self.cx.inside(self.after[last]):
            masks = [_aligned(self.cx, mask, at, way) for mask, way in zip(kept, ways, strict=True)]
            return functools.reduce(lambda one, other: self.cx.apply(operator.or_, [one, other]), masks)

    def insert(self) -> None:
        walk.replace(self.forward, {each: [each, *block.statements] for each, block in self.after.items()})

    def _mask(self, pole: Op) -> Any:
        assert pole.rule
        named = {**calls.arguments(pole), "result": pole.target}
        arguments = [Const(pole.rule.pole), *map(named.get, pole.rule.pole_inputs)]
        self.cx.origin = pole.origin
        with self.cx.inside(self.after[pole]):
            return expansion.expand(self.cx, (pole, "pole"), _in_tuple, arguments, [])[0][0]

    def _follow(self, at: Any, way: Way) -> Any:
        kept = at
        for selection in way:
            with self.cx.inside(self.after[selection.statement]):
                kept = _selected(self.cx, kept, selection, is_shared=kept is at)
        return kept


def _aligned(cx: Context, kept: Value, at: Var, way: Way) -> Value:
    """What is left of a mask, in the mask's own shape."""
    if getattr(way[0].statement, "function", None) is operator.getitem or (kept.shape != at.shape and not at.type.rank):
        return cx.apply(operator.and_, [at, cx.apply(np.any, [kept])])
    if kept.shape == at.shape:
        return kept
    counts = cx.apply(runtime.unbroadcast, [cx.apply(operator.mul, [kept, Const(1.0)]), coercion.shape(cx, at)])
    return cx.apply(operator.gt, [counts, Const(0.0)])


def _in_tuple(pole: Any, *arguments: Any) -> tuple[Any]:
    return (pole(*arguments),)


def _selected(cx: Context, mask: Any, selection: Selection, is_shared: bool) -> Any:
    """The entries of a mask for the selection's source that it keeps."""
    op, source, is_then = selection
    if isinstance(op, If):
        return cx.apply(operator.and_, [mask, op.test if is_then else negation(cx, op.test)])
    if op.function is np.where:
        return cx.apply(np.where, [op.args[0], *(mask if each is source else Const(False) for each in op.args[1:])])
    if op.function not in (operator.getitem, operator.setitem):
        return cx.apply(operator.and_, [mask, cx.apply(operator.eq, [op.target, source])])
    if is_shared and mask.shape != source.shape:
        mask = cx.apply(np.broadcast_to, [mask, coercion.shape(cx, source)])
    if op.function is operator.getitem:
        return cx.apply(operator.getitem, [mask, op.args[1]])
    if is_shared:
        mask = cx.apply(np.array, [mask])
        mask.name = "at_pole"
    cx.emit(operator.setitem, [mask, op.args[1], Const(False)], None, rule=op.rule, written=(0,))
    return mask
