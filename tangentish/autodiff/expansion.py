"""Inline a template's function, and tell whose memory the values that it gives are in."""

import operator
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from .. import runtime
from ..analysis.aliases import viewed
from ..frontend import inlining
from ..frontend.context import Context, Diverged
from ..frontend.lowering import until_stable
from ..ir import calls, walk
from ..ir.nodes import Attribute, Block, Const, Form, Method, Op, Value, Var
from ..ir.types import PYTHON_SCALARS, Numeric, Opaque
from ..templates.promotion import least_dtype, only_scales

# Their results can be written to whenever their first arguments can.
_KEEP_OWNERSHIP = (
    *(runtime.unbroadcast, runtime.cast_like, runtime.drop_discarded, runtime.check_shape),
    *(Form.NAME, Attribute("T"), Attribute("mT"), Method("reshape"), np.swapaxes),
)


def as_input(cx: Context, op: Op, value: Any) -> Any:
    """An input of a template, with a Python scalar converted as the operation converted it."""
    assert op.rule
    if op.rule.elementwise or not calls.numeric(value) or not value.type.may_be_python:
        return value
    dtype = op.target.type.dtype if op.targets and isinstance(op.target.type, Numeric) else None
    is_real = dtype and calls.is_scalar(value) and not value.type.may_be_complex
    return cx.apply(np.finfo(dtype).dtype.type if dtype and is_real else np.asarray, [value])


def in_numpy(cx: Context, value: Any) -> Any:
    """The value as a NumPy number, since Python's floats raise at a pole."""
    return cx.apply(np.positive, [value]) if calls.numeric(value) and value.type.may_be_python else value


def promoted(cx: Context, op: Op, name: str, value: Any, is_active: bool, derivatives: Iterable[Any]) -> Any:
    """An input of a template, converted if it may be narrower than the result. `derivatives` are those beside it."""
    assert op.rule
    precisions = sorted(_precisions(op), key=lambda each: np.dtype(each).itemsize)
    least = precisions and least_dtype(op.rule, name, precisions[0 if is_active else -1])
    if not least or not calls.numeric(value) or value.type.optional:
        return value
    given = (value.type.inexact if is_active else value.type.dtypes) - {int, float, complex}
    if op.function in (operator.pow, np.power):  # common with integers, and its template is safe for those of 64 bits
        given -= {np.int64}
    if name not in op.rule.operands:
        given -= PYTHON_SCALARS
    elif only_scales(op.function, op.rule):  # NumPy converts it, unless a Python scalar takes on its precision
        given &= value.type.inexact if any(each.type.dtypes & PYTHON_SCALARS for each in derivatives) else frozenset()
    if all(np.result_type(each, least) == each for each in given):
        return value
    wanted = {np.result_type(each, least).type for each in value.type.dtypes}
    if len(wanted) == 1:
        return cx.apply(wanted.pop(), [value])
    target = Var.of(replace(value.type, dtypes=frozenset(wanted)), shape=value.shape)
    dtype = cx.emit(np.result_type, [value, Const(least)], Opaque(np.dtype))
    return cx.emit(runtime.cast_like, [value, dtype], target, rule=calls.MAY_ALIAS)


def _precisions(op: Op) -> set[type]:
    results = (each.type for each in op.targets if isinstance(each.type, Numeric))
    return {np.finfo(dtype).dtype.type for each in results for dtype in each.inexact}


def expand(cx: Context, site: Any, function: Any, args: list[Any], buffers: list[Value]) -> tuple[list[Any], set[Var]]:
    """Inline a template. Return its results and the variables that it made. It may write to the `buffers`."""

    def attempt() -> tuple[Block, Any]:
        cx.uses.clear()
        cx.variables.clear()
        cx.site, cx.doubt = site, None
        with cx.inside(Block()) as block:
            try:
                result = inlining.inline(cx, Const(function), args, {})
            except Diverged:
                raise cx.refuse("its rule does not handle this case") from None
        if cx.doubt:
            raise cx.doubt
        return block, result

    block, result = until_stable(lambda: cx.facts.progress.changes, attempt)
    own = {root(cx, each) for each in buffers} | {var for each in walk.statements(block) for var in walk.bound_by(each)}
    if any(root(cx, each) not in own for inner in walk.operations(block) for each in inner.writes):
        with cx.plainly():  # the template writes into a temporary, which simplifying made an alias of an input
            block, result = until_stable(lambda: cx.facts.progress.changes, attempt)
    cx.block.statements += block.statements
    made = set(walk.defined_by(*block.statements))
    chosen = {each for each in made if each.type.optional and each not in cx.definitions}
    return [inlining.inline(cx, Const(_or_zero), [each], {}) if each in chosen else each for each in result.items], made


def _or_zero(derivative: Any) -> Any:
    return 0.0 if derivative is None else derivative


def root(cx: Context, value: Any) -> Any:
    return [*cx.bases(value)][-1]


def is_writeable(cx: Context, value: Any) -> bool:
    while (op := cx.definitions.get(value)) and viewed(op):
        if op.function not in _KEEP_OWNERSHIP:
            return False
        value = op.args[0]
    return not op or (op.rule is not None and op.rule.trusted)
