"""Linear systems, inverses and the Cholesky factor.

A helper with a composition runs as it is in a first derivative. The composition is what higher derivatives see.
"""

import math
from typing import Any

import numpy as np

from tangentish import d
from tangentish.extend import unbroadcast

from .. import adjoint, tangent
from ..annotations import Array
from .hermitian import dagger, fold_triangle, mirror_triangle

# Wide enough for BLAS to run at speed, and narrow enough that inverting a diagonal block costs little.
_BLOCK = 48


@adjoint(np.linalg.solve, dtype="float", rank=lambda a, b: a - 1 if b == 1 else max(a, b))
def solve(x: Array, a: Array, b: Array) -> None:
    if a.ndim == 2 and b.ndim == 1:
        d[b] = np.linalg.solve(dagger(a), d[x])
        d[a] = -d[b][:, None] * np.conj(x)
    elif a.ndim == 2 and b.ndim == 2:
        d[b] = np.linalg.solve(dagger(a), d[x])
        d[a] = -d[b] @ dagger(x)
    elif b.ndim == 1:
        back = np.linalg.solve(dagger(a), d[x][..., None])
        d[b] = unbroadcast(back[..., 0], b.shape)
        d[a] = -back * np.conj(x)[..., None, :]
    else:
        back = np.linalg.solve(dagger(a), d[x])
        d[b] = unbroadcast(back, b.shape)
        d[a] = unbroadcast(-back @ dagger(x), a.shape)


@tangent(np.linalg.solve)
def solve_tangent(x: Array, a: Array, b: Array) -> None:
    if a.ndim > 2 and b.ndim == 1:
        d[x] = np.linalg.solve(a, d[b][..., None] - d[a] @ x[..., None])[..., 0]
    else:
        d[x] = np.linalg.solve(a, d[b] - d[a] @ x)


@adjoint(np.linalg.inv, stacks=True, dtype="float", shape="a")
def inv(y: Array, a: Array) -> None:
    transposed = dagger(y)
    d[a] = -(transposed @ d[y] @ transposed)


@tangent(np.linalg.inv)
def inv_tangent(y: Array, a: Array) -> None:
    d[y] = -(y @ d[a] @ y)


def cholesky_adjoint(root: Array, droot: Array) -> Array:
    """The adjoint of the lower triangle that `root` is the Cholesky factor of.

    Undoes the factorisation one block of columns at a time, in a tenth of the operations of the closed form.
    """
    size = root.shape[-1]
    if size <= _BLOCK:
        return _closed_form(root, droot)
    both = np.empty_like(root, np.result_type(root, droot), order="C")  # the adjoint plus its conjugate transpose
    for start in reversed(range(0, size, _BLOCK)):
        here, below = slice(start, start + _BLOCK), slice(start + _BLOCK, size)
        corner, panel = root[..., here, here], root[..., below, here]
        inverse = np.linalg.inv(corner)
        dpanel = (droot[..., below, here] - both[..., below, below] @ panel) @ inverse
        dcorner = np.tril(droot[..., here, here] - dagger(dpanel) @ panel)
        both[..., here, here] = dagger(inverse) @ mirror_triangle(dagger(corner) @ dcorner) @ inverse
        both[..., below, here], both[..., here, below] = dpanel, dagger(dpanel)
    for start in range(0, size, _BLOCK):
        here = slice(start, start + _BLOCK)
        both[..., here, here] = 0.5 * fold_triangle(both[..., here, here])
        both[..., here, start + _BLOCK :] = 0.0
    return both


@adjoint(cholesky_adjoint, composite=True, dtype="same", shape="root")
def _closed_form(root: Array, droot: Array) -> Array:
    inverse = np.linalg.inv(root)
    return 0.5 * fold_triangle(dagger(inverse) @ mirror_triangle(dagger(root) @ np.tril(droot)) @ inverse)


@adjoint(np.linalg.cholesky, stacks=True, dtype="float", shape="a")
def cholesky(y: Array, a: Array, *, upper: bool = False) -> None:
    d[a] = cholesky_adjoint(y.mT, d[y].mT).mT if upper else cholesky_adjoint(y, d[y])


def change_of_root(root: Array, da: Array) -> Array:
    """The tangent of the Cholesky factor `root`, given that of the lower triangle. It too goes block by block."""
    size = root.shape[-1]
    if size <= _BLOCK:
        return _change_in_closed_form(root, da)
    droot = np.zeros_like(root, np.result_type(root, da), order="C")
    for start in range(0, size, _BLOCK):
        here, below = slice(start, start + _BLOCK), slice(start + _BLOCK, size)
        done, ddone = root[..., start:, :start], droot[..., start:, :start]
        left = da[..., start:, here] - ddone @ dagger(done[..., :_BLOCK, :]) - done @ dagger(ddone[..., :_BLOCK, :])
        corner, panel = root[..., here, here], root[..., below, here]
        inverse = np.linalg.inv(corner)
        droot[..., here, here] = dcorner = _change_given_inverse(corner, inverse, left[..., :_BLOCK, :])
        droot[..., below, here] = (left[..., _BLOCK:, :] - panel @ dagger(dcorner)) @ dagger(inverse)
    return droot


@adjoint(change_of_root, composite=True, dtype="same", shape="root")
def _change_in_closed_form(root: Array, da: Array) -> Array:
    return _change_given_inverse(root, np.linalg.inv(root), da)


def _change_given_inverse(root: Array, inverse: Array, da: Array) -> Array:
    return root @ (0.5 * fold_triangle(inverse @ mirror_triangle(da) @ dagger(inverse)))


@tangent(np.linalg.cholesky)
def cholesky_tangent(y: Array, a: Array, *, upper: bool = False) -> None:
    d[y] = change_of_root(y.mT, d[a].mT).mT if upper else change_of_root(y, d[a])


@adjoint(np.linalg.matrix_power, composite=True, view="sometimes", shape="a")
def matrix_power(a: Array, n: int) -> Array:
    a = np.asarray(a)
    if n == 0:
        return np.zeros_like(a) + np.eye(a.shape[-1], dtype=a.dtype)
    base = np.linalg.inv(a) if n < 0 else a
    power = base
    for is_set in lower_bits(abs(n)):
        power = power @ power
        if is_set:
            power = power @ base
    return power


def lower_bits(n: int) -> tuple[bool, ...]:
    """The binary digits after the leading one."""
    return tuple(digit == "1" for digit in bin(n)[3:])


def moved_last(rank: int, axes: Any) -> tuple[int, ...]:
    return (*(axis for axis in range(rank) if axis not in axes), *axes)


adjoint(lower_bits, moved_last, constant=True)


@adjoint(np.linalg.tensorsolve, composite=True, dtype="float")
def tensorsolve(a: Array, b: Array, axes: Any = None) -> Array:
    a, b = np.asarray(a), np.asarray(b)
    if axes is not None:
        a = np.transpose(a, moved_last(a.ndim, axes))
    shape = a.shape[b.ndim - a.ndim :]
    return np.linalg.solve(a.reshape(math.prod(shape), math.prod(shape)), b.ravel()).reshape(shape)


@adjoint(np.linalg.tensorinv, composite=True, dtype="float", rank=lambda a: a)
def tensorinv(a: Array, ind: int = 2) -> Array:
    a = np.asarray(a)
    return np.linalg.inv(a.reshape(math.prod(a.shape[ind:]), -1)).reshape(a.shape[ind:] + a.shape[:ind])
