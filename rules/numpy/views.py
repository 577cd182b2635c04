"""Transposes and reshapes."""

from typing import Any

import numpy as np

from tangentish import adjoint, d
from tangentish.runtime import unbroadcast

from ..annotations import Array


@adjoint(np.ndarray.T, linear=True, view="always")
def reversed_axes(y: Array, a: Array) -> None:
    d[a] = d[y].T


@adjoint(np.ndarray.mT, np.matrix_transpose, np.linalg.matrix_transpose, linear=True, view="always", rank=lambda x: x)
def matrix_transpose(y: Array, x: Array) -> None:
    d[x] = d[y].mT


@adjoint(np.swapaxes, np.ndarray.swapaxes, linear=True, view="always", rank=lambda a: a)
def swapaxes(y: Array, a: Array, axis1: int, axis2: int) -> None:
    d[a] = np.swapaxes(d[y], axis1, axis2)


@adjoint(np.expand_dims, linear=True, view="sometimes")
def expand_dims(y: Array, a: Array, axis: Any) -> None:
    d[a] = d[y].reshape(a.shape)


@adjoint(np.broadcast_to, linear=True, view="overlapping", shape="shape")
def broadcast_to(y: Array, array: Array, shape: Any, subok: bool = False) -> None:
    del subok
    d[array] = unbroadcast(d[y], array.shape)


@adjoint(np.reshape, linear=True, view="sometimes", shape="shape")
def reshape(y: Array, a: Array, /, shape: Any, order: Any = "C", *, copy: bool | None = None) -> None:
    del copy
    d[a] = d[y].reshape(a.shape)


@adjoint(np.ndarray.reshape, linear=True, view="sometimes", shape="shape")
def reshape_method(y: Array, a: Array, *shape: Any, order: Any = "C", copy: bool | None = None) -> None:
    del copy
    d[a] = d[y].reshape(a.shape)


@adjoint(np.ravel, np.ndarray.ravel, linear=True, view="sometimes", rank=1)
def ravel(y: Array, a: Array, order: Any = "C") -> None:
    d[a] = d[y].reshape(a.shape)
