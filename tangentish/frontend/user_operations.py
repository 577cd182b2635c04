"""Prove that an operation with a user's rule is pure, by lowering its source.

Such a call needs no checks at run time, has a known type, and may be hoisted, merged and compiled like NumPy's own.
"""

import types
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import NotStatic
from ..ir import calls, walk
from ..ir.nodes import Block, Const, Op, Var, variables_in
from ..syntax.footprints import footprint
from .context import Context, Diverged
from .inlining import inline


class PureBody(NamedTuple):
    block: Block
    result: Var

    @property
    def may_raise(self) -> bool:
        return any(op.keep for op in walk.operations(self.block))


def pure_body(cx: Context, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> PureBody | None:
    """The lowered call, if it reads no array but its arguments, changes nothing, and returns a new number or array."""
    given = [*args, *kwargs.values()]
    if type(function) is not types.FunctionType or not all(isinstance(each, Var | Const) for each in given):
        return None
    if not all(calls.numeric(each) for each in variables_in(given)) or footprint([function]).assigns:
        return None
    saved = cx.differentiates, cx.site, cx.doubt, cx.simplify, len(cx.opaque_code)
    cx.differentiates, cx.simplify = False, None
    try:
        with cx.inside(Block()) as block, cx.tentatively() as assigned:
            result = inline(cx, Const(function), args, kwargs)
    except (NotStatic, Diverged):
        return None
    finally:
        is_doubtful = cx.doubt is not saved[2]
        cx.differentiates, cx.site, cx.doubt, cx.simplify = saved[:4]
        del cx.opaque_code[saved[4] :]
    if assigned or is_doubtful or not isinstance(result, Var) or not calls.numeric(result):
        return None
    block.results = [result]
    return PureBody(block, result) if _is_pure(cx, block, result, given) else None


def _is_pure(cx: Context, block: Block, result: Var, given: list[Any]) -> bool:
    ops = list(walk.operations(block))
    made = {var for op in ops if not (op.move and op.move.loads) and not _hands_on(op) for var in op.targets}

    def is_own(value: Any) -> bool:
        return calls.is_scalar(value) or [*cx.bases(value)][-1] in made

    captured = (var for var in walk.free_variables(block) if var not in given)
    return (
        all(op.move or (op.rule and not op.rule.runs_once and not op.obstacle) for op in ops)
        and all(calls.is_scalar(var) and var in cx.captures.variables for var in captured)
        and all(map(is_own, [result, *(each for op in ops for each in op.writes)]))
    )


def _hands_on(op: Op) -> bool:
    """Whether its result may be one of its operands, though it is no view."""
    return op.augmented or bool(op.written)
