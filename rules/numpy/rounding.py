"""Rounding, remainders, signs, and the parts of a floating-point number."""

import math
from typing import Any

import numpy as np

from tangentish import d

from .. import adjoint, kinks
from ..annotations import Array

adjoint(np.floor, np.ceil, np.trunc, np.rint, np.spacing, constant=True, elementwise=True)
adjoint(math.floor, math.ceil, math.trunc, constant=True, dtype=int)
adjoint(math.ulp, constant=True, dtype=float)


# Before NumPy 2.4, an integer array comes back as it is.
@adjoint(np.round, np.around, np.ndarray.round, constant=True, view="sometimes", dtype="same", shape="a")
def rounded(a: Array, decimals: int = 0, out: Array = None) -> None: ...


@adjoint(np.fix, constant=True, shape="x")
def fix(x: Array, out: Array = None) -> None: ...


@adjoint(np.fmod, math.fmod, math.remainder, elementwise=True, overflows=True)
def fmod(y: Array, x1: Array, x2: Array) -> None:
    d[x1] = d[y]
    d[x2] = -d[y] * np.rint((x1 - y) / x2)  # x1 / x2 alone may round across an integer


@adjoint(np.divmod, composite=True, results=2)
def quotient_and_remainder(x1: Array, x2: Array) -> tuple[Array, Array]:
    return np.floor_divide(x1, x2), np.remainder(x1, x2)


@adjoint(np.modf, math.modf, results=2, shape=("x", "x"))
def modf(y: Any, x: Array) -> None:
    d[x] = d[y][0]


@adjoint(np.frexp, math.frexp, results=2, shape=("x", "x"))
def frexp(y: Any, x: Array) -> None:
    d[x] = np.ldexp(d[y][0], -y[1])


@adjoint(np.ldexp, math.ldexp, elementwise=True, overflows=True)
def ldexp(y: Array, x1: Array, x2: Any) -> None:
    d[x1] = np.ldexp(d[y], x2)


@adjoint(np.nextafter, math.nextafter, elementwise=True)
def nextafter(y: Array, x1: Array, x2: Array, *, steps: int | None = None) -> None:
    del steps
    d[x1] = d[y]
    d[x2] = None


@adjoint(np.fabs, math.fabs, elementwise=True, kink=kinks.absolute)
def fabs(y: Array, x: Array) -> None:
    d[x] = d[y] * np.sign(x)


@adjoint(np.copysign, math.copysign, elementwise=True, kink=kinks.copysign)
def copysign(y: Array, x1: Array, x2: Array) -> None:
    d[x1] = d[y] * np.sign(x1) * np.sign(y)  # 0 at 0, as for abs
    d[x2] = None


@adjoint(np.heaviside, elementwise=True, discards=True)
def heaviside(y: Array, x1: Array, x2: Array) -> None:
    d[x1] = None
    d[x2] = np.where(x1 == 0, d[y], 0.0)
