"""The arithmetic operators, and the parts of a complex number."""

import operator

import numpy as np

from tangentish import d
from tangentish.extend import share_of_larger

from .. import adjoint, kinks, poles, tangent
from ..annotations import Array


@adjoint(np.add, operator.add, elementwise=True, linear=True)
def add(y: Array, x1: Array, x2: Array) -> None:
    d[x1] = d[y]
    d[x2] = d[y]


@adjoint(np.subtract, operator.sub, elementwise=True, linear=True)
def subtract(y: Array, x1: Array, x2: Array) -> None:
    d[x1] = d[y]
    d[x2] = -d[y]


@adjoint(np.negative, operator.neg, elementwise=True, linear=True)
def negative(y: Array, x: Array) -> None:
    d[x] = -d[y]


@adjoint(np.positive, operator.pos, elementwise=True, linear=True)
def positive(y: Array, x: Array) -> None:
    d[x] = d[y]


@adjoint(np.multiply, operator.mul, elementwise=True)
def multiply(y: Array, x1: Array, x2: Array) -> None:
    d[x1] = d[y] * x2
    d[x2] = d[y] * x1


@adjoint(np.divide, operator.truediv, elementwise=True, pole=poles.zero_divisor)
def divide(y: Array, x1: Array, x2: Array) -> None:
    d[x1] = d[y] / x2
    d[x2] = -d[x1] * y  # x2 * x2 could overflow


@tangent(np.divide, operator.truediv)
def divide_tangent(y: Array, x1: Array, x2: Array) -> None:
    d[y] = (d[x1] - y * d[x2]) / x2


@adjoint(np.power, np.float_power, operator.pow, elementwise=True, pole=poles.zero_base)
def power(y: Array, x1: Array, x2: Array) -> None:
    if np.ndim(x2) == 0 and x2 != 0:
        d[x1] = d[y] * x2 * x1 ** (x2 - 1)
    else:  # 0 ** 0 has slope 0
        d[x1] = d[y] * x2 * x1 ** (x2 - 1.0 + ((x2 == 0) & (x1 == 0)))
    base = x1 + (0j if np.iscomplexobj(y) else 0.0)
    d[x2] = d[y] * y * np.log(base + (x1 == 0))


@adjoint(np.remainder, operator.mod, elementwise=True)
def remainder(y: Array, x1: Array, x2: Array) -> None:
    d[x1] = d[y]
    d[x2] = -d[y] * np.floor_divide(x1, x2)


@adjoint(np.maximum, elementwise=True, discards=True, holomorphic=False, kink=kinks.larger)
def maximum(y: Array, x1: Array, x2: Array) -> None:
    d[x1] = share_of_larger(d[y], x1, x2)
    d[x2] = share_of_larger(d[y], x2, x1)


@adjoint(np.minimum, elementwise=True, discards=True, holomorphic=False, kink=kinks.smaller)
def minimum(y: Array, x1: Array, x2: Array) -> None:
    d[x1] = share_of_larger(d[y], x2, x1)
    d[x2] = share_of_larger(d[y], x1, x2)


@adjoint(np.absolute, abs, operator.abs, elementwise=True, holomorphic=False, kink=kinks.absolute)
def absolute(y: Array, x: Array) -> None:
    d[x] = d[y] * np.sign(x)


@tangent(np.absolute, abs, operator.abs)
def absolute_tangent(y: Array, x: Array) -> None:
    d[y] = np.real(d[x] * np.conj(np.sign(x)))


@adjoint(np.sign, elementwise=True, holomorphic=False)
def sign(y: Array, x: Array) -> None:
    d[x] = 1j * y * np.imag(np.conj(y) * d[y]) / (np.abs(x) + (x == 0)) if np.iscomplexobj(x) else None


@adjoint(np.conjugate, elementwise=True, linear=True)
def conjugate(y: Array, x: Array) -> None:
    d[x] = np.conj(d[y])


@adjoint(np.ndarray.conj, np.ndarray.conjugate, linear=True, view="sometimes", shape="x")
def conjugate_method(y: Array, x: Array) -> None:
    d[x] = np.conj(d[y])


@adjoint(np.real, np.ndarray.real, linear=True, view="sometimes", dtype="real", shape="val")
def real(y: Array, val: Array) -> None:
    d[val] = d[y]


@adjoint(np.imag, np.ndarray.imag, linear=True, view="sometimes", dtype="real", shape="val")
def imag(y: Array, val: Array) -> None:
    d[val] = 1j * d[y]


adjoint(
    *(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal),
    *(operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert, np.left_shift, np.right_shift, np.floor_divide),
    *(operator.and_, operator.or_, operator.xor, operator.invert, operator.lshift, operator.rshift, operator.floordiv),
    *(np.isnan, np.isinf, np.isfinite),
    constant=True,
    elementwise=True,
)
