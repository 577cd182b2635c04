"""Stop where an entry that the program may use is at a pole, since the guards could cancel its slope."""

import operator
from collections import defaultdict
from typing import Any

import numpy as np

from .. import runtime
from ..analysis.selections import Selections
from ..frontend.context import Context
from ..ir import calls, walk
from ..ir.nodes import Block, Const, Op, Statement, Value, Var
from . import coercion, expansion


def stop_at_poles(cx: Context, forward: Block, poles: dict[Op, list[Selections]]) -> None:
    """Follow each operation with a mask of its entries at the pole, and check what the selections leave of that."""
    after: defaultdict[Statement, Block] = defaultdict(Block)
    for pole, ways in poles.items():
        assert pole.rule
        named = {**calls.arguments(pole), "result": pole.target}
        arguments = [Const(pole.rule.pole), *map(named.get, pole.rule.pole_inputs)]
        cx.origin = pole.origin
        with cx.inside(after[pole]):
            (at,), _ = expansion.expand(cx, (pole, "pole"), _mask, arguments, [])
        for selections in ways:
            kept, last = at, pole
            for last, var in selections:
                with cx.inside(after[last]):
                    kept = _selected(cx, kept, last, var, is_shared=kept is at)
            with cx.inside(after[last]):
                cx.emit(runtime.stop_at_pole, [kept], None, keep=True)
    walk.replace(forward, {op: [op, *block.statements] for op, block in after.items()})


def _mask(pole: Any, *arguments: Any) -> tuple[Any]:
    return (pole(*arguments),)


def _selected(cx: Context, mask: Any, op: Op, var: Var, is_shared: bool) -> Value:
    """The entries of a mask for `var` that the operation keeps."""
    if op.function is np.where:
        return cx.apply(np.where, [op.args[0], *(mask if each is var else Const(False) for each in op.args[1:])])
    is_store = op.function is operator.setitem and op.args[0] is var
    if not is_store and (op.function is not operator.getitem or op.move):
        return mask  # type: ignore[no-any-return]
    if is_shared and mask.shape != var.shape:
        mask = cx.apply(np.broadcast_to, [mask, coercion.shape(cx, var)])
    if op.function is operator.getitem:
        return cx.apply(operator.getitem, [mask, op.args[1]])
    if is_shared:
        mask = cx.apply(np.array, [mask])
        mask.name = "at_pole"
    cx.emit(operator.setitem, [mask, op.args[1], Const(False)], None, rule=op.rule, written=(0,))
    return mask  # type: ignore[no-any-return]
