"""NumPy's one Bessel function, and the higher orders that its derivatives need without SciPy."""

import math

import numpy as np

from tangentish import d

from .. import adjoint
from ..annotations import Array


def bessel_i(order: int, x: Array) -> Array:
    """The modified Bessel function of the first kind, from the continued fraction for I(n) / I(n - 1)."""
    largest = np.max(np.abs(x), initial=0.0, where=np.abs(x) < 750.0)  # beyond that, I(0) overflows
    value, ratio = np.i0(x)[()], 0.0
    for n in range(order + 20 + int(7.0 * math.sqrt(largest)), 0, -1):
        ratio = x / (2.0 * n + x * ratio)
        if n <= order:
            value = value * ratio
    return value


@adjoint(bessel_i, elementwise=True, overflows=True, dtype="float", shape="x")
def bessel_i_rule(y: Array, order: int, x: Array) -> None:
    d[x] = d[y] * (0.5 * bessel_i(abs(order - 1), x) + 0.5 * bessel_i(order + 1, x))


@adjoint(np.i0, elementwise=True, overflows=True, dtype="float", shape="x")
def i0(y: Array, x: Array) -> None:
    d[x] = d[y] * bessel_i(1, x)


@adjoint(np.kaiser, composite=True, rank=1)
def kaiser(M: int, beta: Array) -> Array:
    if M <= 1:
        return np.ones(max(M, 0))
    return np.i0(beta * np.sqrt(1.0 - np.linspace(-1.0, 1.0, M) ** 2)) / np.i0(np.float64(beta))
