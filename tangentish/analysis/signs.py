"""Sign analysis: which real values the operations that make them show to be positive, or not negative."""

import enum
import math
import operator

import numpy as np

from ..ir import calls, walk
from ..ir.nodes import Method, Op, Value
from .activity import Activity
from .discards import is_number

_POSITIVE = (np.exp, math.exp, np.cosh, math.cosh)
_NOT_NEGATIVE = (np.abs, abs, np.square, np.hypot, math.hypot, np.linalg.norm, np.var, np.std)
_KEEP_SIGN = (operator.getitem, operator.pow, np.sum, np.mean, Method("sum"), Method("mean"))
_INNER_PRODUCTS = (operator.matmul, np.dot, Method("dot"))


class Sign(enum.IntEnum):
    """Each says more than the one before."""

    UNKNOWN = 0
    NOT_NEGATIVE = 1
    POSITIVE = 2


class Signs:
    def __init__(self, activity: Activity) -> None:
        self.known: dict[Value, Sign] = {}
        for op in walk.operations(activity.program.forward):
            if len(op.targets) == 1 and op.args and op.rule:
                is_fixed = not (op.target.type.may_be_complex or activity.aliases.is_written(op.target))
                self.known[op.target] = self._of_result(op) if is_fixed else Sign.UNKNOWN

    def of(self, value: Value) -> Sign:
        if is_number(value) and not value.type.may_be_complex:
            return Sign(int(calls.literal(value) >= 0) + int(calls.literal(value) > 0))
        return self.known.get(value, Sign.UNKNOWN)

    def _of_result(self, op: Op) -> Sign:
        signs = list(map(self.of, op.args))
        if op.function in _NOT_NEGATIVE or _is_square(op):
            return Sign.NOT_NEGATIVE
        if op.function in (np.sqrt, math.sqrt):
            return max(signs[0], Sign.NOT_NEGATIVE)
        if op.function in (np.maximum, max) or (op.function is operator.add and all(signs)):
            return max(signs)
        if op.function in (operator.mul, operator.truediv):
            return min(signs)
        return signs[0] if op.function in _KEEP_SIGN else Sign.POSITIVE if op.function in _POSITIVE else Sign.UNKNOWN


def _is_square(op: Op) -> bool:
    if len(op.args) != 2:
        return False
    left, right = op.args
    if op.function is operator.pow:
        return is_number(right) and calls.literal(right) in range(2, 100, 2)
    return left is right and (op.function is operator.mul or (op.function in _INNER_PRODUCTS and left.type.rank == 1))
