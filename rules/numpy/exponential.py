"""Roots, exponentials and logarithms."""

import math

import numpy as np

from tangentish import d
from tangentish.extend import may_have_any

from .. import adjoint, kinks, poles
from ..annotations import Array

LN2, LN10 = math.log(2.0), math.log(10.0)


@adjoint(np.square, elementwise=True)
def square(y: Array, x: Array) -> None:
    d[x] = 2.0 * d[y] * x


@adjoint(np.reciprocal, elementwise=True, pole=poles.at_zero)
def reciprocal(y: Array, x: Array) -> None:
    d[x] = -d[y] * y * y


@adjoint(np.sqrt, math.sqrt, elementwise=True, pole=poles.zero_result)
def sqrt(y: Array, x: Array) -> None:
    d[x] = 0.5 * d[y] / y


@adjoint(np.cbrt, math.cbrt, elementwise=True, pole=poles.zero_result)
def cbrt(y: Array, x: Array) -> None:
    d[x] = d[y] / (3.0 * y * y)


@adjoint(np.hypot, elementwise=True, kink=kinks.hypot)
def hypot(y: Array, x1: Array, x2: Array) -> None:
    length = y + (y == 0)  # slope 0 at the origin
    d[x1] = d[y] * (x1 / length)
    d[x2] = d[y] * (x2 / length)


@adjoint(np.exp, math.exp, elementwise=True, overflows=True)
def exp(y: Array, x: Array) -> None:
    d[x] = d[y] * y


@adjoint(np.exp2, math.exp2, elementwise=True, overflows=True)
def exp2(y: Array, x: Array) -> None:
    d[x] = LN2 * d[y] * y


@adjoint(np.expm1, math.expm1, elementwise=True, overflows=True)
def expm1(y: Array, x: Array) -> None:
    d[x] = d[y] * np.exp(x)  # y + 1 cancels for negative x


@adjoint(np.log, elementwise=True, pole=poles.at_zero)
def log(y: Array, x: Array) -> None:
    d[x] = d[y] / x


@adjoint(math.log, elementwise=True, pole=poles.at_zero)
def log_to_base(y: Array, x: Array, base: Array = None) -> None:
    d[x] = d[y] / x if base is None else d[y] / x / np.log(base)
    d[base] = -d[y] * y / base / np.log(base)


@adjoint(np.log2, math.log2, elementwise=True, pole=poles.at_zero)
def log2(y: Array, x: Array) -> None:
    d[x] = d[y] / LN2 / x


@adjoint(np.log10, math.log10, elementwise=True, pole=poles.at_zero)
def log10(y: Array, x: Array) -> None:
    d[x] = d[y] / LN10 / x


@adjoint(np.log1p, math.log1p, elementwise=True, pole=poles.infinite_result)
def log1p(y: Array, x: Array) -> None:
    d[x] = d[y] / (1.0 + x)


def softmax_share(mine: Array, other: Array) -> Array:
    """`exp(mine) / (exp(mine) + exp(other))` at any magnitude. Equal infinities take half each."""
    with np.errstate(over="ignore", invalid="ignore"):
        share = 1.0 / (1.0 + np.exp(other - mine))
    if may_have_any(share != share):
        return np.where(mine == other, 0.5, share)[()]
    return share


@adjoint(softmax_share, elementwise=True, dtype="float")
def softmax_share_rule(y: Array, mine: Array, other: Array) -> None:
    d[mine] = d[y] * y * softmax_share(other, mine)
    d[other] = -d[mine]


@adjoint(np.logaddexp, elementwise=True)
def logaddexp(y: Array, x1: Array, x2: Array) -> None:
    d[x1] = d[y] * softmax_share(x1, x2)
    d[x2] = d[y] * softmax_share(x2, x1)


@adjoint(np.logaddexp2, elementwise=True)
def logaddexp2(y: Array, x1: Array, x2: Array) -> None:
    d[x1] = d[y] * softmax_share(LN2 * x1, LN2 * x2)
    d[x2] = d[y] * softmax_share(LN2 * x2, LN2 * x1)
