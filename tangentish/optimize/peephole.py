"""Simplify each operation of the reverse sweep as it is written: constants gather, and signs move outwards.

This cannot wait for a later pass, because who owns a buffer depends on whether `1.0 * x` is `x`.
"""

import operator
from typing import Any

import numpy as np

from ..ir import calls
from ..ir.builder import Builder
from ..ir.nodes import Attribute, Const, Method, Op, Value, Var
from ..runtime import unbroadcast
from ..runtime.indexing import add_in_place, subtract_in_place
from .outer_products import outer_factors

_OPPOSITE = {
    operator.add: operator.sub,
    operator.sub: operator.add,
    add_in_place: subtract_in_place,
    subtract_in_place: add_in_place,
}
_LINEAR = (unbroadcast, Method("sum"))


def simplify(builder: Builder, op: Op) -> Value | None:
    if op.kwargs or not op.args or not calls.numeric(op.args[0]):
        return None
    function, last = op.function, op.args[-1]
    if function == Attribute("T") and op.args[0] in builder.transposed:
        return builder.transposed[op.args[0]]
    if function == Attribute("T") and (outer := outer_factors(op.args[0], builder.definitions, builder.updated)):
        scale, left, right = outer  # the other way round it is written in the order of memory
        column = builder.apply(operator.getitem, [right, calls.constant((slice(None), None))])
        return builder.apply(operator.mul, [_scaled(builder, scale, column), left])
    if function in _LINEAR or (function is operator.getitem and calls.view_kind(op)):
        return _pull_out(builder, op)
    if not calls.numeric(last) or not all(map(_is_inexact, op.targets)):  # arithmetic on indices stays as it is
        return None
    if function in (operator.add, operator.sub, add_in_place, subtract_in_place):
        return _sum(builder, op)
    if function is operator.neg:
        factor, rest = _split(builder, last)
        return _scaled(builder, -factor, rest) if factor != 1 else None
    if function is operator.pow and _number(last) == 1 and _is_inexact(op.args[0]):
        return op.args[0]
    if function is operator.matmul and (parts := _split(builder, op.args[0]))[0] == -1 and parts[1]:
        return _scaled(builder, -1, builder.apply(function, [parts[1], last]))
    if function is operator.matmul and (parts := _split(builder, last))[0] == -1 and parts[1]:
        return _scaled(builder, -1, builder.apply(function, [op.args[0], parts[1]]))
    if function in (operator.mul, operator.truediv):
        return _product(builder, op)
    return None


def _number(value: Any) -> float | None:
    return value.value if isinstance(value, Const) and type(value.value) in (int, float) else None


def _is_inexact(value: Any) -> bool:
    return bool(calls.numeric(value) and value.type.inexact == value.type.dtypes)


def _split(builder: Builder, value: Value) -> tuple[float, Value | None]:
    """A value as a constant times the rest."""
    if (number := _number(value)) is not None:
        return number, None
    op = builder.definitions.get(value) if isinstance(value, Var) and not value.is_named else None
    if (
        op
        and op.target not in builder.updated
        and _is_inexact(op.args[-1] if op.function in (operator.neg, operator.mul) else Const(0))
    ):
        if op.args[-1] in builder.updated:
            return 1, value
        if op.function is operator.neg:
            return -1, op.args[0]
        if (number := _number(op.args[0])) is not None:
            return number, op.args[1]
    return 1, value


def _scaled(builder: Builder, factor: float, rest: Value | None) -> Value:
    if rest is None:
        return Const(float(factor))
    if factor == 1 and _is_inexact(rest):
        return rest
    with builder.plainly():
        if factor == -1 and _is_inexact(rest):
            return builder.apply(operator.neg, [rest])
        return builder.apply(operator.mul, [Const(float(factor)), rest])


def _pull_out(builder: Builder, op: Op) -> Value | None:
    """Scale the result of a sum or a view in place of its argument, where the factor can meet others."""
    factor, rest = _split(builder, op.args[0])
    if factor == 1 or rest is None or (op.function is operator.getitem and not _only_adds_axes(op.args[1])):
        return None
    op.args = (rest, *op.args[1:])
    builder.append(op)
    return _scaled(builder, factor, op.target)


def _only_adds_axes(index: Value) -> bool:
    try:
        return all(part in (None, ..., slice(None)) for part in np.index_exp[calls.literal(index)])
    except LookupError:
        return False


def _product(builder: Builder, op: Op) -> Value | None:
    (one, left), (other, right) = (_split(builder, each) for each in op.args)
    if op.function is operator.truediv:
        if one < 0 and left is not None:
            return _scaled(builder, -1, builder.apply(operator.truediv, [_scaled(builder, -one, left), op.args[1]]))
        return op.args[0] if right is None and other == 1 and _is_inexact(op.args[0]) else None
    if not np.isfinite(one * other) or one * other == 0:
        return None
    if left is None or right is None:
        return _scaled(builder, one * other, left or right)
    if one == other == 1:
        return None
    if calls.is_scalar(left) and not calls.is_scalar(right):  # the constant costs less beside the scalar
        with builder.plainly():
            return builder.apply(operator.mul, [_scaled(builder, one * other, left), right])
    if one > 0 and other == 1:
        return None
    with builder.plainly():
        product = builder.apply(operator.mul, [_scaled(builder, abs(one * other), left), right])
    return _scaled(builder, np.sign(one * other), product)


def _sum(builder: Builder, op: Op) -> Value | None:
    *first, last = op.args
    factor, rest = _split(builder, last)
    if factor < 0 and (rest is not None or op.written):
        return builder.apply(_OPPOSITE[op.function], [*first, _scaled(builder, -factor, rest)])
    if op.written:
        return None
    if _number(last) == 0 and _is_inexact(first[0]):
        return first[0]
    if op.function is operator.add:
        if _number(first[0]) == 0 and _is_inexact(last):
            return last
        factor, rest = _split(builder, first[0])
        if factor == -1 and rest is not None:
            return builder.apply(operator.sub, [last, rest])
    return None
