"""Roots, exponentials and logarithms."""

import math

import numpy as np

from tangentish import adjoint, d

from ..annotations import Array


@adjoint(np.sqrt, math.sqrt, elementwise=True, poles=True)
def sqrt(y: Array, x: Array) -> None:
    d[x] = 0.5 * d[y] / y


@adjoint(np.exp, math.exp, elementwise=True, poles=True)
def exp(y: Array, x: Array) -> None:
    d[x] = d[y] * y


@adjoint(np.log, elementwise=True, poles=True)
def log(y: Array, x: Array) -> None:
    d[x] = d[y] / x


@adjoint(np.logaddexp, elementwise=True)
def logaddexp(y: Array, x1: Array, x2: Array) -> None:
    d[x1] = d[y] / (1.0 + np.exp(x2 - x1))
    d[x2] = d[y] / (1.0 + np.exp(x1 - x2))
