"""The dtypes in which the template of a `numpy_like` rule receives its arguments.

NumPy promotes a narrow constant before it computes, so a template must too. In the constant's own dtype, `a * b` or
`n - 1` would wrap around, and `np.log(a)` would run in half precision.
"""

import operator
from typing import Any

import numpy as np

from .rule import Rule

_PRODUCTS = (operator.mul, operator.truediv, np.multiply, np.divide)


def only_scales(function: object, rule: Rule) -> bool:
    """Whether the template does no more with an operand than compare it, or multiply or divide a derivative by it."""
    return rule.linear or rule.multilinear or function in _PRODUCTS or (rule.elementwise and rule.discards)


def least_dtype(rule: Rule, name: str, precision: Any) -> Any:
    """The dtype to promote a parameter with, given the result's real dtype. None leaves the parameter as it is."""
    if not (rule.numpy_like and rule.promotes) or name == rule.result:
        return None
    if name in rule.operands:
        return precision
    return np.int64 if rule.elementwise else None  # an order or a degree, which may have to stay an integer
