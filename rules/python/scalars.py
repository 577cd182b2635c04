"""The numeric builtins, and the functions of `math` that NumPy lacks."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tangentish import d

from .. import kinks, poles
from ..annotations import Array
from . import adjoint, tangent

adjoint(math.isnan, math.isinf, math.isfinite, math.isclose, float.is_integer, constant=True, dtype=bool)
adjoint(math.comb, math.perm, math.factorial, math.gcd, math.lcm, math.isqrt, constant=True, dtype=int)


@adjoint(complex, linear=True, dtype=complex)
def from_parts(y: Array, real: Array = 0.0, imag: Array = 0.0) -> None:
    d[real] = d[y]
    d[imag] = -1j * d[y]


@adjoint(pow, composite=True)
def power(base: Array, exp: Array, mod: Any = None) -> Array:
    return base**exp


@adjoint(divmod, composite=True, results=2)
def quotient_and_remainder(x: Array, y: Array, /) -> tuple[Array, Array]:
    return x // y, x % y


@adjoint(math.pow, elementwise=True, pole=poles.zero_base)
def real_power(y: Array, x1: Array, x2: Array) -> None:
    d[x1] = d[y] * x2 * np.power(x1, x2 - 1.0 + ((x2 == 0) & (x1 == 0)))  # 0 ** 0 has slope 0
    d[x2] = d[y] * y * np.log(x1 + (x1 == 0))


@adjoint(math.hypot, dtype=float, kink=kinks.length)
def hypot(y: Array, *coordinates: Array) -> None:
    length = y + (y == 0)  # slope 0 at the origin
    d[coordinates] = [d[y] * (each / length) for each in coordinates]


@tangent(math.hypot)
def hypot_tangent(y: Array, *coordinates: Array) -> None:
    length = y + (y == 0)
    d[y] = sum([d[coordinates][place] * (each / length) for place, each in enumerate(coordinates)])


@adjoint(math.dist, composite=True, dtype=float)
def dist(p: Iterable[Array], q: Iterable[Array], /) -> float:
    return math.hypot(*[float(a) - float(b) for a, b in zip(p, q, strict=True)])


@adjoint(math.fsum, composite=True, dtype=float)
def fsum(seq: Iterable[Array], /) -> float:
    return exact_sum([float(term) for term in seq])


def exact_sum(terms: Sequence[float]) -> float:
    return math.fsum(terms)


@adjoint(exact_sum, linear=True, dtype=float)
def exact_sum_rule(y: Array, terms: Sequence[float]) -> None:
    d[terms] = [d[y]] * len(terms)


@adjoint(math.prod, composite=True)
def prod(iterable: Iterable[Array], /, *, start: Array = 1) -> Array:
    product = start
    for factor in iterable:
        product = product * factor
    return product


if hasattr(math, "sumprod"):

    @adjoint(math.sumprod, composite=True)
    def sumprod(p: Iterable[Array], q: Iterable[Array], /) -> Array:
        return sum([a * b for a, b in zip(p, q, strict=True)])


if hasattr(math, "fma"):

    @adjoint(math.fma, elementwise=True)
    def fma(y: Array, x1: Array, x2: Array, x3: Array) -> None:
        d[x1] = d[y] * x2
        d[x2] = d[y] * x1
        d[x3] = d[y]


@adjoint(math.erf, elementwise=True)
def erf(y: Array, x: Array) -> None:
    d[x] = d[y] * 2.0 / math.sqrt(math.pi) * np.exp(-x * x)


@adjoint(math.erfc, elementwise=True)
def erfc(y: Array, x: Array) -> None:
    d[x] = -d[y] * 2.0 / math.sqrt(math.pi) * np.exp(-x * x)


@adjoint(math.lgamma, elementwise=True, overflows=True)
def lgamma(y: Array, x: Array) -> None:
    d[x] = d[y] * polygamma(0, x)


@adjoint(math.gamma, elementwise=True, overflows=True)
def gamma(y: Array, x: Array) -> None:
    d[x] = d[y] * y * polygamma(0, x)


_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6}


def polygamma(order: int, x: float) -> float:
    """A derivative of the digamma function, for programs that run without SciPy."""
    x = float(x)
    if x <= 0:  # by reflection; each derivative of cot is a polynomial in cot
        if x.is_integer() or math.isinf(x):
            return math.nan
        cot = np.polynomial.Polynomial([0.0, math.pi])
        for _ in range(order):
            cot = cot.deriv() * [-math.pi, 0.0, -math.pi]
        pole = cot(1.0 / math.tan(math.pi * math.remainder(x, 1.0)))
        return float((-1) ** order * polygamma(order, 1.0 - x) - pole)
    total = 0.0
    while x < 15.0 + order:  # step up to where the asymptotic series is exact to rounding
        total += math.factorial(order) * math.prod([1.0 / x] * (order + 1))
        x += 1.0
    total += math.factorial(order - 1) * x**-order if order else -math.log(x)
    total += 0.5 * math.factorial(order) * x ** -(order + 1)
    for k, bernoulli in _BERNOULLI.items():
        total += bernoulli * math.factorial(k + order - 1) / math.factorial(k) * x ** -(k + order)
    return total if order % 2 else -total


@adjoint(polygamma, poles=True, dtype=float)
def polygamma_rule(y: Array, order: int, x: Array) -> None:
    d[x] = d[y] * polygamma(order + 1, x)
