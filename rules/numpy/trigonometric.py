"""Circular and hyperbolic functions."""

import math

import numpy as np

from tangentish import adjoint, d

from ..annotations import Array


@adjoint(np.sin, math.sin, elementwise=True)
def sin(y: Array, x: Array) -> None:
    d[x] = d[y] * np.cos(x)


@adjoint(np.cos, math.cos, elementwise=True)
def cos(y: Array, x: Array) -> None:
    d[x] = -d[y] * np.sin(x)


@adjoint(np.tanh, math.tanh, elementwise=True)
def tanh(y: Array, x: Array) -> None:
    d[x] = d[y] * (1.0 - y * y)
