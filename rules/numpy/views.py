"""Transposes, flips, broadcasts, windows and other views."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from tangentish import d
from tangentish.extend import overlaps_itself, scatter_add, unbroadcast

from .. import adjoint
from ..annotations import Array, Axis
from .along_axis import along


@adjoint(np.ndarray.T, linear=True, view="always", rank=lambda a: a)
def reversed_axes(y: Array, a: Array) -> None:
    d[a] = d[y].T


@adjoint(np.ndarray.mT, np.matrix_transpose, np.linalg.matrix_transpose, linear=True, view="always", rank=lambda x: x)
def matrix_transpose(y: Array, x: Array) -> None:
    d[x] = d[y].mT


@adjoint(np.swapaxes, np.ndarray.swapaxes, linear=True, view="always", rank=lambda a: a)
def swapaxes(y: Array, a: Array, axis1: int, axis2: int) -> None:
    d[a] = d[y].swapaxes(axis1, axis2)


def inverse_axes(axes: Any) -> tuple[int, ...]:
    """The permutation that undoes a transpose."""
    order = axes if hasattr(axes, "__len__") else (axes,)
    return tuple(sorted(range(len(order)), key=lambda place: order[place] % len(order)))


adjoint(inverse_axes, constant=True)


@adjoint(np.transpose, np.permute_dims, linear=True, view="always", rank=lambda a: a)
def transpose(y: Array, a: Array, axes: Axis = None) -> None:
    d[a] = d[y].T if axes is None else d[y].transpose(inverse_axes(axes))


@adjoint(np.ndarray.transpose, linear=True, view="always", rank=lambda a: a)
def transpose_method(y: Array, a: Array, *axes: Any) -> None:
    if len(axes) == 0 or axes[0] is None:
        d[a] = d[y].T
    else:
        d[a] = d[y].transpose(inverse_axes(axes[0] if len(axes) == 1 else axes))


@adjoint(np.moveaxis, linear=True, view="always", rank=lambda a: a)
def moveaxis(y: Array, a: Array, source: Axis, destination: Axis) -> None:
    d[a] = np.moveaxis(d[y], destination, source)


@adjoint(np.rollaxis, linear=True, view="always", rank=lambda a: a)
def rollaxis(y: Array, a: Array, axis: int, start: int = 0) -> None:
    before = start + a.ndim if start < 0 else start
    d[a] = np.moveaxis(d[y], before - 1 if axis % a.ndim < before else before, axis)


# Flipping a 0-d array gives a scalar.
@adjoint(np.flip, linear=True, view="sometimes", shape="m")
def flip(y: Array, m: Array, axis: Axis = None) -> None:
    d[m] = d[y][::-1] if m.ndim == 1 and axis is None else np.flip(d[y], axis)


@adjoint(np.flipud, linear=True, view="always", shape="m")
def flipud(y: Array, m: Array) -> None:
    d[m] = d[y][::-1]


@adjoint(np.fliplr, linear=True, view="always", shape="m")
def fliplr(y: Array, m: Array) -> None:
    d[m] = d[y][:, ::-1]


@adjoint(np.rot90, linear=True, view="always", rank=lambda m: m)
def rot90(y: Array, m: Array, k: int = 1, axes: Axis = (0, 1)) -> None:
    d[m] = np.rot90(d[y], -k, axes)


@adjoint(np.broadcast_to, linear=True, view="overlapping", shape="shape")
def broadcast_to(y: Array, array: Array, shape: Any, subok: bool = False) -> None:
    del subok
    d[array] = unbroadcast(d[y], array.shape)


@adjoint(np.broadcast_arrays, composite=True, view="overlapping")
def broadcast_arrays(*args: Array, subok: bool = False) -> tuple[Array, ...]:
    del subok
    arrays = [np.asarray(each) for each in args]
    shape = np.broadcast_shapes(*[each.shape for each in arrays])
    return tuple([each if each.shape == shape else np.broadcast_to(each, shape) for each in arrays])


def add_windows(windows: Array, window_shape: Any, axis: Axis) -> Array:
    """The transpose of `sliding_window_view`: add each window to the place that it was read from."""
    rank = windows.ndim - np.size(window_shape)
    axes = list(range(rank)) if axis is None else (np.ravel(axis) % rank).tolist()
    for each in reversed(axes):
        count, width = windows.shape[each], windows.shape[-1]
        if width > count:  # the two play the same part, so loop over the shorter
            windows, count, width = windows.swapaxes(each, -1), width, count
        total = np.zeros_like(windows, shape=(*windows.shape[:each], count + width - 1, *windows.shape[each + 1 : -1]))
        for start in range(width):
            part = along(total, slice(start, start + count), each)
            part += windows[..., start]
        windows = total
    return windows if axes else windows.copy()


@adjoint(sliding_window_view, linear=True, view="overlapping")
def sliding_windows(
    y: Array, x: Array, window_shape: Any, axis: Axis = None, *, subok: bool = False, writeable: bool = False
) -> None:
    del subok
    d[x] = add_windows(d[y], window_shape, axis)


@adjoint(add_windows, linear=True, dtype="same")
def add_windows_rule(y: Array, windows: Array, window_shape: Any, axis: Axis) -> None:
    d[windows] = sliding_window_view(d[y], window_shape, axis)


def steps_within(x: Array, shape: tuple[int, ...], strides: Any) -> tuple[int, ...]:
    """The strides in entries, provided that they reach only whole entries of `x`."""
    if not (x.flags.c_contiguous or x.flags.f_contiguous):
        raise NotImplementedError("the array is not contiguous; np.lib.stride_tricks.sliding_window_view takes any")
    given = x.strides if strides is None else tuple(map(int, strides))
    reach = sum(stride * (length - 1) for stride, length in zip(given, shape, strict=True))
    if any(stride < 0 or stride % x.itemsize for stride in given) or (reach >= x.nbytes and 0 not in shape):
        raise NotImplementedError("the strides lead outside the array's own entries")
    return tuple(stride // x.itemsize for stride in given)


def strided_view(line: Array, shape: tuple[int, ...], steps: tuple[int, ...], writeable: bool) -> Array:
    view = as_strided(line, shape, [step * line.strides[0] for step in steps], writeable=writeable)
    if overlaps_itself(view):  # a write would change several entries at once, and could not be reversed
        view.flags.writeable = False
    return view


def strided_positions(length: int, shape: tuple[int, ...], steps: tuple[int, ...]) -> Array:
    return strided_view(np.arange(length), shape, steps, False)


adjoint(steps_within, constant=True, reads_layout=True)
adjoint(strided_positions, constant=True, dtype=np.intp, shape="shape")


@adjoint(strided_view, linear=True, view="overlapping", shape="shape")
def strided_view_rule(y: Array, line: Array, shape: tuple[int, ...], steps: tuple[int, ...], writeable: bool) -> None:
    del writeable
    scatter_add(d[line], strided_positions(line.size, shape, steps), d[y])


@adjoint(as_strided, composite=True, view="overlapping")
def strided(x: Array, shape: Any = None, strides: Any = None, subok: bool = False, writeable: bool = True) -> Array:
    del subok
    x = np.asarray(x)
    lengths = x.shape if shape is None else tuple(shape)
    steps = steps_within(x, lengths, strides)
    return strided_view(np.ravel(x, "A"), lengths, steps, writeable)


def reinterpret(a: Array, dtype: Any) -> Array:
    """Complex numbers as pairs of real ones, or the reverse."""
    return a.view(dtype)


@adjoint(reinterpret, linear=True, view="sometimes", rank=lambda a: a)
def reinterpret_rule(y: Array, a: Array, dtype: Any) -> None:
    d[a] = reinterpret(np.ascontiguousarray(d[y], y.dtype), a.dtype)


def have_same_parts(one: Any, other: Any) -> bool:
    """Whether two dtypes are made of the same kind of real number."""
    if isinstance(other, type) and issubclass(other, np.ndarray):
        return False
    return bool(np.empty(0, one).real.dtype == np.empty(0, other).real.dtype)


adjoint(have_same_parts, constant=True, dtype=bool)


@adjoint(np.ndarray.view, composite=True, view="sometimes", rank=lambda a: a)
def view(a: Array, dtype: Any = np.ndarray, type: Any = np.ndarray) -> Array:
    if type is not np.ndarray:
        raise NotImplementedError("a view as a subclass of ndarray is not differentiated")
    if dtype is np.ndarray:
        return a[...]
    if not have_same_parts(a.dtype, dtype):
        raise NotImplementedError("the view would not hold the same numbers in a plain array")
    return a[...] if a.dtype == dtype else reinterpret(a, dtype)


@adjoint(np.ndarray.to_device, linear=True, view="sometimes", shape="a")
def to_device(y: Array, a: Array, device: Any, /) -> None:
    d[a] = d[y]
