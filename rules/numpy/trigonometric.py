"""Circular and hyperbolic functions, and angles."""

import math
from typing import Any

import numpy as np

from tangentish import d

from .. import adjoint, poles
from ..annotations import Array

DEGREE = math.pi / 180.0


@adjoint(np.sin, math.sin, elementwise=True)
def sin(y: Array, x: Array) -> None:
    d[x] = d[y] * np.cos(x)


@adjoint(np.cos, math.cos, elementwise=True)
def cos(y: Array, x: Array) -> None:
    d[x] = -d[y] * np.sin(x)


@adjoint(np.tan, math.tan, elementwise=True)
def tan(y: Array, x: Array) -> None:
    d[x] = d[y] * (1.0 + y * y)


@adjoint(np.sinh, math.sinh, elementwise=True, overflows=True)
def sinh(y: Array, x: Array) -> None:
    d[x] = d[y] * np.cosh(x)


@adjoint(np.cosh, math.cosh, elementwise=True, overflows=True)
def cosh(y: Array, x: Array) -> None:
    d[x] = d[y] * np.sinh(x)


@adjoint(np.tanh, math.tanh, elementwise=True)
def tanh(y: Array, x: Array) -> None:
    d[x] = d[y] * (1.0 - y * y)


# On a branch cut, only the result tells which side was taken, so the complex slopes are written in terms of it.


@adjoint(np.arcsin, math.asin, elementwise=True, pole=poles.at_one)
def arcsin(y: Array, x: Array) -> None:
    d[x] = d[y] / (np.cos(y) if np.iscomplexobj(x) else np.sqrt((1.0 - x) * (1.0 + x)))


@adjoint(np.arccos, math.acos, elementwise=True, pole=poles.at_one)
def arccos(y: Array, x: Array) -> None:
    d[x] = -d[y] / (np.sin(y) if np.iscomplexobj(x) else np.sqrt((1.0 - x) * (1.0 + x)))


@adjoint(np.arcsinh, math.asinh, elementwise=True, pole=poles.at_imaginary_unit)
def arcsinh(y: Array, x: Array) -> None:
    d[x] = d[y] / (np.cosh(y) if np.iscomplexobj(x) else np.hypot(x, 1.0))


@adjoint(np.arccosh, math.acosh, elementwise=True, pole=poles.at_one)
def arccosh(y: Array, x: Array) -> None:
    d[x] = d[y] / (np.sinh(y) if np.iscomplexobj(x) else np.sqrt(x - 1.0) * np.sqrt(x + 1.0))


@adjoint(np.arctan, math.atan, elementwise=True, pole=poles.at_imaginary_unit)
def arctan(y: Array, x: Array) -> None:
    d[x] = d[y] / (1.0 + x * x)


@adjoint(np.arctanh, math.atanh, elementwise=True, pole=poles.at_one)
def arctanh(y: Array, x: Array) -> None:
    d[x] = d[y] / ((1.0 - x) * (1.0 + x))


@adjoint(np.arctan2, math.atan2, elementwise=True, overflows=True)
def arctan2(y: Array, x1: Array, x2: Array) -> None:
    radius = np.hypot(x1, x2)  # its square could overflow or underflow
    d[x1] = d[y] * (x2 / radius) / radius
    d[x2] = -d[y] * (x1 / radius) / radius


@adjoint(np.angle, elementwise=True, holomorphic=False, overflows=True, shape="z")
def angle(y: Array, z: Array, deg: bool = False) -> None:
    d[z] = 1j * (d[y] / DEGREE if deg else d[y]) / np.conj(z) if np.iscomplexobj(z) else np.zeros_like(d[y])


@adjoint(np.deg2rad, np.radians, math.radians, elementwise=True, linear=True)
def radians(y: Array, x: Array) -> None:
    d[x] = d[y] * DEGREE


@adjoint(np.rad2deg, np.degrees, math.degrees, elementwise=True, linear=True)
def degrees(y: Array, x: Array) -> None:
    d[x] = d[y] / DEGREE


@adjoint(np.unwrap, shape="p")
def unwrap(y: Array, p: Array, discont: Any = None, axis: int = -1, *, period: Array = 2.0 * math.pi) -> None:
    del axis
    d[p] = d[y]
    d[discont] = None
    d[period] = np.sum(d[y] * np.rint((y - p) / period))


@adjoint(np.sinc, elementwise=True, dtype="float", shape="x")
def sinc(y: Array, x: Array) -> None:
    near = np.abs(x) < 0.06  # where the quotient cancels, and the Taylor series is exact to rounding
    t = np.pi * np.where(near, x, 0.0)
    s = t * t
    series = -np.pi / 3.0 * t * (1.0 - s / 10.0 * (1.0 - s / 28.0 * (1.0 - s / 54.0 * (1.0 - s / 88.0))))
    d[x] = d[y] * np.where(near, series, (np.cos(np.pi * x) - y) / np.where(near, 1.0, x))
