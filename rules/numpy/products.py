"""Products other than `matmul` and `einsum`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tangentish import d
from tangentish.extend import rarely, unbroadcast

from .. import adjoint
from ..annotations import Array, Axis


@adjoint(np.dot, np.ndarray.dot, composite=True, dtype="same", rank=lambda a, b: a + b - 2 if a and b else a + b)
def dot(a: Array, b: Array, out: Array = None) -> Array:
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    return a @ b if a.ndim == 1 or b.ndim <= 2 else np.tensordot(a, b, (-1, -2))


@adjoint(np.inner, composite=True, dtype="same", rank=lambda a, b: a + b - 2 if a and b else a + b)
def inner(a: Array, b: Array) -> Array:
    b = np.asarray(b)
    return np.dot(a, b if b.ndim < 2 or np.ndim(a) == 0 else b.mT)


@adjoint(np.vdot, multilinear=True, dtype="same", rank=0)
def vdot(y: Array, a: Array, b: Array) -> None:
    alike = a.ndim == 1 and b.ndim == 1
    d[a] = np.conj(d[y]) * (b if alike else b.reshape(a.shape))
    d[b] = d[y] * (a if alike else a.reshape(b.shape))


@adjoint(np.outer, np.linalg.outer, multilinear=True, dtype="same", rank=2)
def outer(y: Array, a: Array, b: Array, out: Array = None) -> None:
    if a.ndim == 1 and b.ndim == 1:
        d[a] = d[y] @ np.conj(b)
        d[b] = np.conj(a) @ d[y]
    else:
        d[a] = (d[y] @ np.conj(np.ravel(b))).reshape(a.shape)
        d[b] = (np.conj(np.ravel(a)) @ d[y]).reshape(b.shape)


@adjoint(np.linalg.matmul, composite=True, dtype="same")
def linalg_matmul(x1: Array, x2: Array) -> Array:
    return np.matmul(x1, x2)


@adjoint(np.vecdot, np.linalg.vecdot, multilinear=True, dtype="same", rank=lambda x1, x2: max(x1, x2) - 1)
def vecdot(y: Array, x1: Array, x2: Array, *, axis: int = -1) -> None:
    if x1.ndim == 1 and x2.ndim == 1:
        d[x1] = np.conj(d[y]) * x2
        d[x2] = d[y] * x1
    elif axis == -1:
        d[x1] = unbroadcast(np.conj(d[y])[..., None] * x2, x1.shape)
        d[x2] = unbroadcast(d[y][..., None] * x1, x2.shape)
    else:  # the axis is counted in each operand, before they broadcast
        a, b = np.moveaxis(x1, axis, -1), np.moveaxis(x2, axis, -1)
        d[x1] = np.moveaxis(unbroadcast(np.conj(d[y])[..., None] * b, a.shape), -1, axis)
        d[x2] = np.moveaxis(unbroadcast(d[y][..., None] * a, b.shape), -1, axis)


if hasattr(np, "matvec"):  # since NumPy 2.2

    @adjoint(np.matvec, composite=True, dtype="same")
    def matvec(x1: Array, x2: Array) -> Array:
        x1, x2 = np.asarray(x1), np.asarray(x2)
        return x1 @ x2 if x2.ndim == 1 else (x1 @ x2[..., None])[..., 0]

    @adjoint(np.vecmat, composite=True, dtype="same")
    def vecmat(x1: Array, x2: Array) -> Array:
        x1, x2 = np.conj(x1), np.asarray(x2)
        return x1 @ x2 if x1.ndim == 1 else (x1[..., None, :] @ x2)[..., 0, :]


def tensordot_axes(a_rank: int, b_rank: int, axes: Axis) -> tuple[Any, Any, Any, Any]:
    """For each operand in turn: the axes of the `tensordot` that gives its adjoint, and the transpose that follows."""
    pair = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    a_summed, b_summed = (
        [int(axis) % rank for axis in np.ravel(each)] for each, rank in zip(pair, (a_rank, b_rank), strict=True)
    )
    a_free = tuple(axis for axis in range(a_rank) if axis not in a_summed)
    b_free = tuple(axis for axis in range(b_rank) if axis not in b_summed)
    a_found = [*a_free, *(a_summed[b_summed.index(axis)] for axis in sorted(b_summed))]
    b_found = [*(b_summed[a_summed.index(axis)] for axis in sorted(a_summed)), *b_free]
    result = tuple(range(len(a_free) + len(b_free)))
    return (
        (result[len(a_free) :], b_free),
        tuple(map(a_found.index, range(a_rank))),
        (a_free, result[: len(a_free)]),
        tuple(map(b_found.index, range(b_rank))),
    )


adjoint(tensordot_axes, constant=True, results=4)


def _tensordot_rank(a: int, b: int, axes: Any) -> int | None:
    """The result's rank. Rank 0 is not declared, since that promises a scalar and `tensordot` gives an array."""
    summed = np.size(next(iter(axes))) if np.iterable(axes) else max(axes, 0)
    return a + b - 2 * int(summed) or None


@adjoint(np.tensordot, np.linalg.tensordot, multilinear=True, dtype="same", rank=_tensordot_rank)
def tensordot(y: Array, a: Array, b: Array, axes: Axis = 2) -> None:
    a_axes, a_order, b_axes, b_order = tensordot_axes(a.ndim, b.ndim, axes)
    d[a] = np.transpose(np.tensordot(d[y], np.conj(b), axes=a_axes), a_order)
    d[b] = np.transpose(np.tensordot(np.conj(a), d[y], axes=b_axes), b_order)


@adjoint(np.kron, composite=True, dtype="same", rank=lambda a, b: max(a, b))
def kron(a: Array, b: Array) -> Array:
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    rank = max(a.ndim, b.ndim)
    left = a[(None, None) * (rank - a.ndim) + (slice(None), None) * a.ndim]
    right = b[(None, None) * (rank - b.ndim) + (None, slice(None)) * b.ndim]
    blocks = left * right
    return blocks.reshape(tuple([blocks.shape[2 * axis] * blocks.shape[2 * axis + 1] for axis in range(rank)]))


_CROSSES_PLANE_VECTORS = np.lib.NumpyVersion(np.__version__) < "2.5.0.dev0"
_NEXT, _PREVIOUS = np.array([1, 2, 0]), np.array([2, 0, 1])


def cross_product(a: Array, b: Array) -> Array:
    """`np.cross` of 3-vectors along the last axis, several times faster where there are few."""
    if a.ndim == 1 and b.ndim == 1 and a.size == 3 and b.size == 3:
        return a[_NEXT] * b[_PREVIOUS] - a[_PREVIOUS] * b[_NEXT]
    return np.linalg.cross(a, b)


@adjoint(cross_product, multilinear=True, stacks=True, dtype="same", rank=lambda a, b: max(a, b))
def cross_product_rule(y: Array, a: Array, b: Array) -> None:
    d[a] = unbroadcast(cross_product(np.conj(b), d[y]), a.shape)
    d[b] = unbroadcast(cross_product(d[y], np.conj(a)), b.shape)


@adjoint(np.linalg.cross, composite=True, dtype="same", rank=lambda x1, x2: max(x1, x2))
def linalg_cross(x1: Array, x2: Array, *, axis: int = -1) -> Array:
    return _last_to(cross_product(_to_last(x1, axis), _to_last(x2, axis)), axis)


@adjoint(np.cross, composite=True, dtype="same")
def cross(a: Array, b: Array, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Axis = None) -> Array:
    if axis is not None:
        axisa, axisb, axisc = axis, axis, axis
    a, b = _to_last(a, axisa), _to_last(b, axisb)
    if _CROSSES_PLANE_VECTORS and rarely(a.shape[-1] == 2 or b.shape[-1] == 2):  # the result then has another rank
        if a.shape[-1] != b.shape[-1]:
            raise NotImplementedError("one vector has two components and the other three")
        return np.asarray(a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0])
    return _last_to(cross_product(a, b), axisc)


def _to_last(a: Array, axis: int) -> Array:
    return np.asarray(a) if axis == -1 else np.moveaxis(np.asarray(a), axis, -1)


def _last_to(a: Array, axis: int) -> Array:
    return a if axis == -1 else np.moveaxis(a, -1, axis)


@adjoint(np.linalg.multi_dot, composite=True, dtype="same")
def multi_dot(arrays: Sequence[Array], *, out: Array = None) -> Array:
    if len(arrays) < 2:
        raise ValueError("Expecting at least two arrays.")
    common = np.result_type(*[np.asarray(each).dtype for each in arrays])  # no partial product may be narrower
    # Starting from a vector keeps every step a matrix-vector product.
    if np.ndim(arrays[-1]) == 1:
        product = np.asarray(arrays[-1], common)
        for factor in arrays[-2::-1]:
            product = np.dot(factor, product)
    else:
        product = np.asarray(arrays[0], common)
        for factor in arrays[1:]:
            product = np.dot(product, factor)
    return product
