"""Differences, gradients and integrals of sampled values."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .. import adjoint
from ..annotations import Array, Axis
from .precision import as_floats


def _neighbours(a: Array, axis: int) -> tuple[Array, Array]:
    """All but the first along the axis, and all but the last."""
    if axis == 0 or axis == -a.ndim:
        return a[1:], a[:-1]
    if axis == -1 or axis == a.ndim - 1:
        return a[..., 1:], a[..., :-1]
    if axis == 1 or axis == 1 - a.ndim:
        return a[:, 1:], a[:, :-1]
    lines = a.swapaxes(0, axis)
    return lines[1:].swapaxes(0, axis), lines[:-1].swapaxes(0, axis)


def _border(values: Array, shape: tuple[int, ...], axis: int) -> Array:
    if np.ndim(values):
        return values
    return np.full(shape[:axis] + (1,) + shape[axis:][1:], values)


@adjoint(np.diff, composite=True, view="sometimes", rank=lambda a: a)
def diff(a: Array, n: int = 1, axis: int = -1, prepend: Array = None, append: Array = None) -> Array:
    if n == 0:
        return a
    if n < 0:
        raise ValueError("order must be non-negative")
    a = np.asarray(a)
    if prepend is not None:
        a = np.concatenate([_border(prepend, a.shape, axis), a], axis)
    if append is not None:
        a = np.concatenate([a, _border(append, a.shape, axis)], axis)
    later, earlier = _neighbours(a, axis)
    steps = later - earlier
    if n > 1:
        for _ in range(n - 1):
            later, earlier = _neighbours(steps, axis)
            steps = later - earlier
    return steps


@adjoint(np.ediff1d, composite=True, rank=1)
def ediff1d(ary: Array, to_end: Array = None, to_begin: Array = None) -> Array:
    steps = np.diff(np.ravel(ary))
    if to_begin is not None:
        steps = np.concatenate([np.ravel(to_begin).astype(steps.dtype, casting="same_kind"), steps])
    if to_end is not None:
        steps = np.concatenate([steps, np.ravel(to_end).astype(steps.dtype, casting="same_kind")])
    return steps


@adjoint(np.trapezoid, *([np.trapz] if hasattr(np, "trapz") else []), composite=True)  # until NumPy 2.4
def trapezoid(y: Array, x: Array = None, dx: Array = 1.0, axis: int = -1) -> Array:
    y = np.asarray(y)
    if x is None:
        widths = dx
    elif np.ndim(x) != 1:
        widths = np.diff(x, axis=axis)
    elif axis % y.ndim == y.ndim - 1:
        widths = np.diff(x)
    else:
        widths = np.diff(x).reshape((-1,) + (1,) * (y.ndim - 1 - axis % y.ndim))
    later, earlier = _neighbours(y, axis)
    areas = widths * (later + earlier) / 2.0
    return np.sum(areas) if areas.ndim == 1 else np.sum(areas, axis)


def gradient_axes(axis: Axis, ndim: int) -> tuple[int, ...]:
    return tuple(range(ndim)) if axis is None else normalize_axis_tuple(axis, ndim)


adjoint(gradient_axes, constant=True)


@adjoint(np.gradient, composite=True)
def gradient(f: Array, *varargs: Array, axis: Axis = None, edge_order: int = 1) -> Any:
    f = as_floats(f)
    # Even where the axis or the rank is not known, it should be known whether the result is a tuple.
    axes = (int(gradient_axes(axis, f.ndim)[0]),) if isinstance(axis, int | np.integer) else gradient_axes(axis, f.ndim)
    if len(varargs) == 0:
        spacings = (1.0,) * len(axes)
    elif len(varargs) == 1 and np.ndim(varargs[0]) == 0:
        spacings = varargs * len(axes)
    elif len(varargs) == len(axes):
        spacings = varargs
    else:
        raise TypeError("invalid number of arguments")
    if edge_order > 2:
        raise ValueError("'edge_order' greater than 2 not supported")
    slopes = [_slopes_along(f, int(axes[each]), spacings[each], edge_order) for each in range(len(axes))]
    return slopes[0] if len(axes) == 1 else tuple(slopes)


def _slopes_along(f: Array, axis: int, spacing: Array, edge_order: int) -> Array:
    if f.shape[axis] < edge_order + 1:
        raise ValueError("Shape of array too small to calculate a numerical gradient")
    result = np.empty_like(f)
    lines, slopes = (f, result) if axis == 0 else (f.swapaxes(0, axis), result.swapaxes(0, axis))
    if np.ndim(spacing) == 0:
        _on_even_grid(slopes, lines, spacing, edge_order)
    elif np.shape(spacing) == lines.shape[:1]:
        widths = np.diff(as_floats(spacing)).reshape((-1,) + (1,) * (f.ndim - 1))
        _on_uneven_grid(slopes, lines, widths, edge_order)
    else:
        raise ValueError("distances must be scalars, or 1d and as long as the corresponding dimension")
    return result


def _on_even_grid(slopes: Array, f: Array, width: Array, edge_order: int) -> None:
    slopes[1:-1] = (f[2:] - f[:-2]) / (2.0 * width)
    if edge_order == 1:
        slopes[0] = (f[1] - f[0]) / width
        slopes[-1] = (f[-1] - f[-2]) / width
    else:
        slopes[0] = (2.0 * f[1] - 1.5 * f[0] - 0.5 * f[2]) / width
        slopes[-1] = (1.5 * f[-1] - 2.0 * f[-2] + 0.5 * f[-3]) / width


def _on_uneven_grid(slopes: Array, f: Array, widths: Array, edge_order: int) -> None:
    """The slopes of the parabola through each three points, from Newton's divided differences."""
    chords = (f[1:] - f[:-1]) / widths
    bends = (chords[1:] - chords[:-1]) / (widths[1:] + widths[:-1])
    slopes[1:-1] = chords[:-1] + bends * widths[:-1]
    slopes[0] = chords[0] if edge_order == 1 else chords[0] - bends[0] * widths[0]
    slopes[-1] = chords[-1] if edge_order == 1 else chords[-1] + bends[-1] * widths[-1]
