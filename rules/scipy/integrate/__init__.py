"""Rules for scipy.integrate. Those for the integrals of samples are here."""

from typing import Any

import numpy as np
from scipy import integrate

from ... import adjoint
from ...annotations import Array
from ...numpy.precision import as_floats
from ..dtypes import dtype_of_call
from . import bvp, ode, quadrature

__all__ = ["bvp", "ode", "quadrature"]


def _samples_and_steps(y: Array, x: Array, dx: Array, axis: int) -> tuple[Array, Array]:
    """The samples and the steps between them, both with the axis of integration last."""
    samples = np.moveaxis(np.asarray(y), axis, -1)
    if x is None:
        return samples, dx if np.ndim(dx) == 0 else np.moveaxis(np.asarray(dx), axis if np.ndim(dx) > 1 else 0, -1)
    points = np.asarray(x)
    points = points if points.ndim == 1 else np.moveaxis(points, axis, -1)
    if points.shape[-1] != samples.shape[-1]:
        raise ValueError("If given, length of x along axis must be the same as y.")
    return samples, np.diff(points)


@adjoint(integrate.trapezoid, composite=True)
def trapezoid(y: Array, x: Array = None, dx: Array = 1.0, axis: int = -1) -> Array:
    total = np.trapezoid(y, x, dx, axis)
    if np.asarray(y).dtype == np.float64:
        return total
    return total.astype(dtype_of_call(integrate.trapezoid, y, x, dx, axis))


@adjoint(integrate.cumulative_trapezoid, composite=True, rank=lambda y: y)
def cumulative_trapezoid(y: Array, x: Array = None, dx: Array = 1.0, axis: int = -1, initial: Any = None) -> Array:
    if x is None and np.ndim(dx) > 0:
        raise NotImplementedError("dx is an array; pass the sample points as x")
    samples, steps = _samples_and_steps(y, x, dx, axis)
    areas = np.cumsum(steps * (samples[..., 1:] + samples[..., :-1]) / 2.0, -1)
    if initial is not None:
        if initial != 0:
            raise ValueError("`initial` must be `None` or `0`.")
        areas = np.concatenate([np.zeros_like(areas, shape=(*areas.shape[:-1], 1)), areas], -1)
    return np.moveaxis(areas, -1, axis)


def _under_parabola(near: Array, middle: Array, far: Array, step: Array, other: Array) -> Array:
    """The integral from `near` to `middle`, which are `step` apart, of the parabola through three samples."""
    share = step / (step + other)
    bend = share * step / other
    return step / 6.0 * ((3.0 - share) * near + (3.0 + bend + share) * middle - bend * far)


def _simpson_areas(samples: Array, steps: Array) -> Array:
    """The integral over each interval. Intervals pair up, and one left over borrows the sample before it."""
    count = samples.shape[-1] - 1
    if count < 2:
        return 0.5 * steps * (samples[..., 1:] + samples[..., :-1])
    steps = steps * np.ones(count, np.result_type(samples.dtype, 1.0))
    interval = np.arange(count)
    looks_back = (interval % 2 == 1) | (interval == count - 1)
    near, direction = interval + looks_back, 1 - 2 * looks_back
    three = samples[..., near], samples[..., near + direction], samples[..., near + 2 * direction]
    return _under_parabola(*three, steps, steps[..., interval + direction])


@adjoint(integrate.simpson, composite=True)
def simpson(y: Array, x: Array = None, *, dx: Array = 1.0, axis: int = -1) -> Array:
    samples, steps = _samples_and_steps(y, x, dx, axis)
    if np.any(steps == 0) or (x is None and np.ndim(dx) > 0):
        raise NotImplementedError("the sample points must be distinct, and dx a number")
    total = np.sum(_simpson_areas(samples, steps), -1)
    if samples.dtype == np.float64 and np.asarray(steps).dtype == np.float64:
        return total
    return total.astype(dtype_of_call(integrate.simpson, y, x=x, dx=dx, axis=axis))


@adjoint(integrate.cumulative_simpson, composite=True, rank=lambda y: y)
def cumulative_simpson(y: Array, *, x: Array = None, dx: Array = 1.0, axis: int = -1, initial: Array = None) -> Array:
    samples, steps = _samples_and_steps(as_floats(y), None if x is None else as_floats(x), dx, axis)
    if x is not None and samples.shape[-1] > 2 and np.any(steps <= 0):
        raise ValueError("Input x must be strictly increasing.")
    if x is None and (np.any(steps == 0) if np.ndim(dx) else dx == 0) and samples.shape[-1] > 2:
        raise NotImplementedError("dx must not be zero")
    areas = np.cumsum(_simpson_areas(samples, steps), -1)
    if initial is not None:
        areas = np.concatenate([np.zeros_like(areas, shape=(*areas.shape[:-1], 1)), areas], -1)
    result = np.moveaxis(areas, -1, axis) if initial is None else np.moveaxis(areas, -1, axis) + initial
    return result.astype(dtype_of_call(integrate.cumulative_simpson, y, x=x, dx=dx, axis=axis, initial=initial))


@adjoint(integrate.romb, composite=True)
def romb(y: Array, dx: Array = 1.0, axis: int = -1) -> Array:
    samples = np.moveaxis(as_floats(y), axis, -1)
    stride = samples.shape[-1] - 1
    if stride < 1 or stride & (stride - 1):
        raise ValueError("Number of samples must be one plus a non-negative power of 2.")
    row: list[Array] = []
    while stride >= 1:
        coarser, row = row, [np.trapezoid(samples[..., ::stride], None, dx * float(stride))]
        for order in range(len(coarser)):
            row.append(row[order] + (row[order] - coarser[order]) / (4 ** (order + 1) - 1))
        stride = stride // 2
    return row[-1].astype(dtype_of_call(integrate.romb, y, dx, axis))
