"""Keep the guards from cancelling a pole at an entry that the program may use.

Each doubtful operation is followed by a mask of its entries at the pole, which goes through the same selections as its
result. If any is left, the code stops, so that the tape can decide. Where it may not stop, those entries give NaN.
"""

import functools
import operator
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .. import runtime
from ..analysis.activity import Activity
from ..analysis.selections import Step
from ..frontend.context import Context
from ..frontend.control_flow import negation
from ..ir import calls, walk
from ..ir.nodes import Block, Const, If, Op, Statement, Value, Var, variables_in
from ..templates import poles
from ..templates.kinks import is_tie
from ..templates.pullback import pullback
from . import coercion, expansion


class _Mask(NamedTuple):
    entries: Any
    is_moved: bool = False  # by a subscript, so that they no longer line up with those at the pole


class PoleChecks:
    """Writes the checks aside, to go into the forward sweep once that has been differentiated."""

    def __init__(self, cx: Context, activity: Activity) -> None:
        self.cx, self.forward, self.is_varied = cx, activity.program.forward, activity.is_varied
        self.after: defaultdict[Statement, Block] = defaultdict(Block)

    def stop_at(self, pole: Op, steps: list[Step]) -> None:
        for mask in self._used(self._mask(pole), steps):
            self.cx.emit(runtime.stop_at_pole, [mask.entries], None, keep=True)

    def doubtful_entries(self, pole: Op, steps: list[Step]) -> Value:
        """The entries at the pole that are used; or all, if a subscript has moved them and any is."""
        cx, at = self.cx, self._mask(pole)
        used = [_Mask(_aligned(cx, mask, at)) for mask in self._used(at, steps)]
        with cx.inside(self.after[steps[-1].statement]):
            return _union(cx, used).entries if used else Const(False)

    def insert(self) -> None:
        walk.replace(self.forward, {each: [each, *block.statements] for each, block in self.after.items()})

    def _mask(self, pole: Op) -> Any:
        cx, rule, named, result = self.cx, pole.rule, calls.arguments(pole), calls.result_of(pole)
        assert rule
        cx.origin = pole.origin
        with cx.inside(self.after[pole]):
            if rule.pole:
                arguments = [Const(rule.pole), *rule.pole_arguments(named, result)]
                return expansion.expand(cx, (pole, "pole"), poles.by_declaration, arguments, [])[0][0]
            slopes = pullback(rule, frozenset(name for name in rule.pole_operands if self.is_varied(named[name])))
            ones = Const(1.0) if rule.trusted else cx.apply(np.ones_like, [result])  # trusted templates broadcast it
            given = {name: expansion.in_numpy(cx, named[name]) for name in rule.operands} | {rule.result: result}
            arguments = [Const(slopes.function), result, ones, *((named | given)[name] for name in slopes.inputs)]
            return expansion.expand(cx, (pole, "pole"), poles.by_template, arguments, [])[0][0]

    def _used(self, at: Any, steps: list[Step]) -> Iterator[_Mask]:
        """What is left of the mask after each last step. Until the next is asked for, new code goes after that step."""
        masks: dict[Value, _Mask] = {}
        for step in steps:
            op = step.statement
            with self.cx.inside(self.after[op]):
                mask = _kept(self.cx, step, {var: masks[var] for var in step.sources}) if step.sources else _Mask(at)
                if step.is_last:
                    yield mask
                elif isinstance(op, Op):
                    masks[op.targets[-1] if op.targets else step.sources[0]] = mask


def _kept(cx: Context, step: Step, masks: dict[Var, _Mask]) -> _Mask:
    """The mask of a statement's result, given those of its sources."""
    op = step.statement
    if isinstance(op, If):
        arms = zip(walk.blocks_of(op), (op.test, negation(cx, op.test)), strict=True)
        taken = ((var, test) for arm, test in arms for var in walk.free_variables(arm) if var in masks)
        return _union(cx, [_only(cx, masks[var], test) for var, test in taken] or list(masks.values()))
    if op.function in (operator.getitem, operator.setitem):
        return _subscripted(cx, op, masks[step.sources[0]])
    if op.function is np.where:
        choices = (masks[each].entries if each in masks else Const(False) for each in op.args[1:])
        return _Mask(cx.apply(np.where, [op.args[0], *choices]), any(each.is_moved for each in masks.values()))
    if op.rule and is_tie(op.rule):
        return _union(cx, [_only(cx, mask, cx.apply(operator.eq, [op.target, var])) for var, mask in masks.items()])
    mask = _union(cx, list(masks.values()))
    return _only(cx, mask, cx.apply(operator.ne, [step.factor, Const(0)])) if step.factor else mask


def _subscripted(cx: Context, op: Op, mask: _Mask) -> _Mask:
    entries, (source, *_) = mask.entries, variables_in(op.args)
    if entries.shape != source.shape:
        entries = cx.apply(np.broadcast_to, [entries, coercion.shape(cx, source)])
    if op.function is operator.getitem:
        return _Mask(cx.apply(operator.getitem, [entries, op.args[1]]), True)
    copy: Any = cx.apply(np.array, [entries])
    copy.name = "at_pole"
    cx.emit(operator.setitem, [copy, op.args[1], Const(False)], None, rule=op.rule, written=(0,))
    return _Mask(copy, mask.is_moved)


def _only(cx: Context, mask: _Mask, condition: Value) -> _Mask:
    return _Mask(cx.apply(operator.and_, [mask.entries, condition]), mask.is_moved)


def _union(cx: Context, masks: list[_Mask]) -> _Mask:
    distinct = dict.fromkeys(each.entries for each in masks)
    entries = functools.reduce(lambda one, other: cx.apply(operator.or_, [one, other]), distinct)
    return _Mask(entries, any(each.is_moved for each in masks))


def _aligned(cx: Context, mask: _Mask, at: Var) -> Any:
    """What is left of a mask, in the mask's own shape."""
    kept = mask.entries
    if mask.is_moved or (kept.shape != at.shape and not at.type.rank):
        return cx.apply(operator.and_, [at, cx.apply(np.any, [kept])])
    if kept.shape == at.shape:
        return kept
    counts = cx.apply(runtime.unbroadcast, [cx.apply(operator.mul, [kept, Const(1.0)]), coercion.shape(cx, at)])
    return cx.apply(operator.gt, [counts, Const(0.0)])
