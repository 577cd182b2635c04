"""Diagonals, traces and triangles."""

from typing import Any

import numpy as np

from tangentish import d
from tangentish.extend import unbroadcast

from .. import adjoint
from ..annotations import Array


def matrices_with_diagonal(values: Array, rows: int, columns: int, offset: int) -> Array:
    matrices = np.zeros(values.shape[:-1] + (rows, columns), values.dtype)
    first = offset if offset >= 0 else -offset * columns
    flat = matrices.reshape(values.shape[:-1] + (rows * columns,))
    flat[..., first : first + values.shape[-1] * (columns + 1) : columns + 1] = values
    return matrices


@adjoint(matrices_with_diagonal, linear=True, dtype="same", rank=lambda values: values + 1)
def matrices_with_diagonal_rule(y: Array, values: Array, rows: int, columns: int, offset: int) -> None:
    del rows, columns
    d[values] = d[y].diagonal(offset, -2, -1)


def matrix_axes_at(matrices: Array, axis1: int, axis2: int) -> Array:
    if axis1 % matrices.ndim == matrices.ndim - 2 and axis2 % matrices.ndim == matrices.ndim - 1:
        return matrices
    return np.moveaxis(matrices, (-2, -1), (axis1, axis2))


# A diagonal is a read-only view.
@adjoint(np.diag, linear=True, discards=True, view="sometimes", rank=lambda v: 3 - v)
def diag(y: Array, v: Array, k: int = 0) -> None:
    if v.ndim == 1:
        d[v] = d[y].diagonal(k)
    else:
        d[v] = matrices_with_diagonal(d[y], v.shape[0], v.shape[1], k)


@adjoint(np.diagflat, linear=True, dtype="same", rank=2)
def diagflat(y: Array, v: Array, k: int = 0) -> None:
    d[v] = d[y].diagonal(k).reshape(v.shape)


@adjoint(np.diagonal, np.ndarray.diagonal, linear=True, discards=True, view="sometimes", rank=lambda a: a - 1)
def diagonal(y: Array, a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> None:
    d[a] = matrix_axes_at(matrices_with_diagonal(d[y], a.shape[axis1], a.shape[axis2], offset), axis1, axis2)


@adjoint(np.linalg.diagonal, composite=True, view="sometimes", rank=lambda x: x - 1)
def last_diagonal(x: Array, /, *, offset: int = 0) -> Array:
    return np.diagonal(x, offset, -2, -1)


@adjoint(np.trace, np.ndarray.trace, linear=True, discards=True, dtype="same", rank=lambda a: a - 2)
def trace(
    y: Array, a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Array = None
) -> None:
    rows, columns = a.shape[axis1], a.shape[axis2]
    is_summed = np.eye(rows, columns, dtype=bool) if offset == 0 else np.eye(rows, columns, offset, dtype=bool)
    d[a] = matrix_axes_at(np.where(is_summed, d[y] if a.ndim == 2 else d[y][..., None, None], 0.0), axis1, axis2)


@adjoint(np.linalg.trace, composite=True, dtype="same", rank=lambda x: x - 2)
def last_trace(x: Array, /, *, offset: int = 0, dtype: Any = None) -> Array:
    return np.trace(x, offset, -2, -1, dtype)


# A vector is first broadcast to a square matrix.
@adjoint(np.tril, linear=True, discards=True, dtype="same", rank=lambda m: max(m, 2))
def tril(y: Array, m: Array, k: int = 0) -> None:
    d[m] = np.tril(d[y], k) if m.ndim > 1 else unbroadcast(np.tril(d[y], k), m.shape)


@adjoint(np.triu, linear=True, discards=True, dtype="same", rank=lambda m: max(m, 2))
def triu(y: Array, m: Array, k: int = 0) -> None:
    d[m] = np.triu(d[y], k) if m.ndim > 1 else unbroadcast(np.triu(d[y], k), m.shape)


def diagonal_index(shape: tuple[int, ...], wrap: bool) -> tuple[Array, ...]:
    """The entries that `np.fill_diagonal` writes, in order."""
    if len(shape) < 2 or (len(shape) > 2 and len(set(shape)) > 1):
        raise ValueError("array must be at least 2-d, and beyond 2-d all dimensions must be of equal length")
    if wrap and len(shape) == 2:
        return np.unravel_index(np.arange(0, shape[0] * shape[1], shape[1] + 1), shape)
    return (np.arange(min(shape)),) * len(shape)


adjoint(diagonal_index, constant=True)


@adjoint(np.fill_diagonal, composite=True, writes="a")
def fill_diagonal(a: Array, val: Array, wrap: bool = False) -> None:
    if a.ndim == 2 and not wrap:
        diagonal = np.arange(min(a.shape[0], a.shape[1]))
        index = diagonal, diagonal
    else:
        index = diagonal_index(a.shape, wrap)
    if np.ndim(val) == 0:
        a[index] = val
    elif np.size(val) > 0:
        a[index] = np.resize(val, len(index[0]))


@adjoint(np.eye, np.tri, constant=True, dtype=np.float64, rank=2)
def band_of_ones(
    N: int, M: Any = None, k: int = 0, dtype: Any = None, order: Any = "C", *, device: Any = None, like: Any = None
) -> None: ...


@adjoint(np.identity, constant=True, dtype=np.float64, rank=2)
def identity(n: int, dtype: Any = None, *, like: Any = None) -> None: ...
