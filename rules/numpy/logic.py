"""Predicates and functions of integers, through which no derivative flows."""

from typing import Any

import numpy as np

from .. import adjoint
from ..annotations import Array

adjoint(
    *(np.logical_and, np.logical_or, np.logical_xor, np.logical_not, np.signbit, np.isnat),
    *(np.gcd, np.lcm, np.bitwise_count),
    constant=True,
    elementwise=True,
)
adjoint(np.allclose, np.array_equal, np.array_equiv, constant=True, dtype=bool)
adjoint(np.packbits, np.unpackbits, constant=True, dtype=np.uint8)


@adjoint(np.isposinf, np.isneginf, constant=True, dtype=np.bool_, shape="x")
def is_signed_infinity(x: Array, out: Array = None) -> None: ...


@adjoint(np.isreal, np.iscomplex, constant=True, dtype=np.bool_, shape="x")
def is_on_real_axis(x: Array) -> None: ...


@adjoint(np.isclose, constant=True, dtype=np.bool_, rank=lambda a, b, rtol, atol: max(a, b, rtol, atol))
def isclose(a: Array, b: Array, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> None: ...
