"""Reshapes, changes of layout, and what an array tells about its layout."""

from typing import Any

import numpy as np

from tangentish import d

from .. import adjoint
from ..annotations import Array, Axis
from .along_axis import reduced_rank


# A template cannot see the layout that its operand had, so compositions resolve the orders "A" and "K" beforehand.
@adjoint(np.ndarray.reshape, linear=True, view="sometimes", reads_layout=True, shape="shape")
def reshape_method(y: Array, a: Array, *shape: Any, order: Any = "C", copy: bool | None = None) -> None:
    del copy
    if order in ("C", "c", None):
        d[a] = d[y].reshape(a.shape)
    elif order in ("F", "f"):
        d[a] = d[y].reshape(a.shape, order="F")
    else:
        raise NotImplementedError('the reshape method does not take order="A" here, but np.reshape does')


@adjoint(np.reshape, composite=True, view="sometimes")
def reshape(
    a: Array, /, shape: Any = None, order: Any = "C", *, newshape: Any = None, copy: bool | None = None
) -> Array:
    a = np.asarray(a)
    target = shape if newshape is None else newshape
    if order in ("A", "a"):
        order = "F" if np.isfortran(a) else "C"
    if copy is not None:
        return a.reshape(target, order=order, copy=copy)
    return a.reshape(target) if order == "C" else a.reshape(target, order=order)


def reading_axes(a: Array, order: str) -> tuple[int, ...]:
    """The axes from the slowest to the fastest, when the entries are read in the order "A" or "K"."""
    axes = range(a.ndim)
    if order.upper() not in ("A", "K"):
        raise ValueError(f"order must be one of 'C', 'F', 'A', or 'K' (got {order!r})")
    if a.flags.f_contiguous and not a.flags.c_contiguous:
        return tuple(reversed(axes))
    if a.flags.c_contiguous or order.upper() == "A":
        return tuple(axes)
    # Sorting the strides would misplace broadcast axes. An iterator lays its output out in the order that it reads.
    strides = np.nditer([a, None], order="K").operands[1].strides
    return tuple(sorted(axes, key=lambda axis: -strides[axis]))


adjoint(reading_axes, constant=True, reads_layout=True)


def in_reading_order(a: Array, order: Any) -> Array:
    if order in ("C", "c", None):
        return a
    if order in ("F", "f"):
        return a.T
    return a.transpose(reading_axes(a, order))


@adjoint(np.ravel, np.ndarray.ravel, composite=True, view="sometimes", rank=1)
def ravel(a: Array, order: Any = "C") -> Array:
    return np.ascontiguousarray(in_reading_order(np.asarray(a), order)).reshape(-1)


@adjoint(np.ndarray.flatten, composite=True, dtype="same", rank=1)
def flatten(a: Array, order: Any = "C") -> Array:
    return in_reading_order(a, order).copy().reshape(-1)


@adjoint(np.expand_dims, linear=True, view="sometimes")
def expand_dims(y: Array, a: Array, axis: Axis) -> None:
    d[a] = d[y].reshape(a.shape)


@adjoint(
    np.squeeze,
    np.ndarray.squeeze,
    linear=True,
    view="always",
    rank=lambda a, axis: None if a and axis is None else reduced_rank(a, axis),
)
def squeeze(y: Array, a: Array, axis: Axis = None) -> None:
    del axis
    d[a] = d[y].reshape(a.shape)


def at_least(array: Array, rank: int) -> Array:
    array = np.asarray(array)
    if array.ndim >= rank:
        return array
    if rank == 3 and array.ndim > 0:
        return array[None, :, None] if array.ndim == 1 else array[:, :, None]
    return array[(None,) * (rank - array.ndim)]


@adjoint(np.atleast_1d, composite=True, view="sometimes")
def atleast_1d(*arys: Array) -> Any:
    return at_least(arys[0], 1) if len(arys) == 1 else tuple([at_least(each, 1) for each in arys])


@adjoint(np.atleast_2d, composite=True, view="sometimes")
def atleast_2d(*arys: Array) -> Any:
    return at_least(arys[0], 2) if len(arys) == 1 else tuple([at_least(each, 2) for each in arys])


@adjoint(np.atleast_3d, composite=True, view="sometimes")
def atleast_3d(*arys: Array) -> Any:
    return at_least(arys[0], 3) if len(arys) == 1 else tuple([at_least(each, 3) for each in arys])


@adjoint(
    np.ascontiguousarray, np.asfortranarray, linear=True, view="sometimes", reads_layout=True, rank=lambda a: max(a, 1)
)
def contiguous(y: Array, a: Array, dtype: Any = None) -> None:
    d[a] = d[y] if a.ndim > 0 else d[y][0]


@adjoint(np.require, linear=True, view="sometimes", reads_layout=True, shape="a")
def require(y: Array, a: Array, dtype: Any = None, requirements: Any = None) -> None:
    del requirements
    d[a] = d[y]


adjoint(np.ndarray.strides, np.ndarray.flags, constant=True, reads_layout=True)
adjoint(np.isfortran, np.shares_memory, np.may_share_memory, constant=True, reads_layout=True, dtype=bool)
adjoint(np.ndarray.device, constant=True)
adjoint(np.ndarray.itemsize, np.ndarray.nbytes, constant=True, dtype=int)
