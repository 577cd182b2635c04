"""Norms and condition numbers. A norm has slope 0 at 0, and entries that tie for an extreme share its slope."""

from typing import Any

import numpy as np

from tangentish import d
from tangentish.extend import drop_discarded, keep_axes, times_tangent

from .. import adjoint, kinks, tangent
from ..annotations import Array, Axis
from .hermitian import as_inexact


@adjoint(np.linalg.norm, reduction=True, dtype="real", kink=kinks.norm)
def norm(y: Array, x: Array, ord: Any = None, axis: Axis = None, keepdims: bool = False) -> None:
    d[x] = norm_adjoint(d[y], y, x, ord, axis)


@tangent(np.linalg.norm)
def norm_tangent(y: Array, x: Array, ord: Any = None, axis: Axis = None, keepdims: bool = False) -> None:
    if ord is None or ord == "fro" or ord == "f":
        d[y] = np.sum(np.real(np.conj(x) * d[x]), axis=axis, keepdims=keepdims) / (y + (y == 0))
    else:
        d[y] = along_slopes(norm_adjoint(1.0, keep_axes(y, axis, keepdims), x, ord, axis), d[x], ord, axis, keepdims)


@adjoint(np.linalg.vector_norm, reduction=True, dtype="real", kink=kinks.vector_norm)
def vector_norm(y: Array, x: Array, *, axis: Axis = None, keepdims: bool = False, ord: Any = 2) -> None:
    d[x] = _vector_adjoint(d[y], y, x, ord, axis)


@tangent(np.linalg.vector_norm)
def vector_norm_tangent(y: Array, x: Array, *, axis: Axis = None, keepdims: bool = False, ord: Any = 2) -> None:
    d[y] = along_slopes(_vector_adjoint(1.0, keep_axes(y, axis, keepdims), x, ord, axis), d[x], ord, axis, keepdims)


@adjoint(np.linalg.matrix_norm, composite=True, dtype="real")
def matrix_norm(x: Array, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    return np.linalg.norm(x, ord, axis=(-2, -1), keepdims=keepdims)


def along_slopes(slopes: Array, dx: Array, ord: Any, axis: Axis, keepdims: bool) -> Array:
    """The tangent of a norm. Those that take a largest or smallest entry discard the others."""
    selects = ord is not None and ord in (0, np.inf, -np.inf)
    changes = drop_discarded(np.conj(slopes) * dx, slopes) if selects else times_tangent(np.conj(slopes), dx)
    return np.sum(np.real(changes), axis=axis, keepdims=keepdims)


def norm_adjoint(dy: Array, y: Array, x: Array, ord: Any, axis: Axis) -> Array:
    """The adjoint of a norm. `y` and `dy` must broadcast against `x`."""
    if ord is None or ord == "fro" or ord == "f":
        return _vector_adjoint(dy, y, x, 2, axis)
    if axis is None and x.ndim == 2:
        return dy * _matrix_slope(x, ord, 0, 1)
    if isinstance(axis, tuple) and len(axis) == 2:
        return dy * _matrix_slope(x, ord, axis[0], axis[1])
    return _vector_adjoint(dy, y, x, ord, axis)


def _vector_adjoint(dy: Array, y: Array, x: Array, ord: Any, axis: Axis) -> Array:
    if ord is None or ord == 2:
        return dy / (y + (y == 0)) * x
    if ord == 0:
        return np.zeros_like(x)
    if ord == 1:
        return dy * np.sign(x)
    if abs(ord) == np.inf:
        return dy * np.sign(x) * _shares(np.abs(x), ord > 0, axis)
    flat = (x == 0) | (y == 0)
    ratio = np.where(flat, 1.0, np.abs(x) / (y + (y == 0)))
    return np.where(flat, 0.0, dy * np.sign(x) * ratio ** (ord - 1))


def _matrix_slope(x: Array, ord: Any, rows: int, columns: int) -> Array:
    if ord == "nuc" or abs(ord) == 2:
        u, s, vh = np.linalg.svd(np.moveaxis(x, (rows, columns), (-2, -1)), full_matrices=False)
        weights = singular_weights(s, ord)
        return np.moveaxis(u * weights[..., None, :] @ vh, (-2, -1), (rows, columns))
    summed, compared = (rows, columns) if abs(ord) == 1 else (columns, rows)
    return np.sign(x) * _shares(np.sum(np.abs(x), axis=summed, keepdims=True), ord > 0, compared)


def _shares(sizes: Array, largest: bool, axis: Axis) -> Array:
    attains = sizes == (np.max(sizes, axis, keepdims=True) if largest else np.min(sizes, axis, keepdims=True))
    return attains / np.sum(attains, axis, sizes.dtype, keepdims=True)


def singular_weights(s: Array, ord: Any) -> Array:
    """The slope of a norm in each singular value. Ties and zeros are only ever found to within rounding."""
    noise = 8 * np.finfo(s.dtype).eps * s[..., :1]
    if ord == "nuc":
        return (s > noise).astype(s.dtype)
    attains = np.abs(s - (s[..., :1] if ord > 0 else s[..., -1:])) <= noise
    return (attains & (s > noise)) / np.sum(attains, -1, s.dtype, keepdims=True)


@adjoint(singular_weights, constant=True, dtype="same", shape="s")
def singular_weights_rule(s: Array, ord: Any) -> None: ...


@adjoint(np.linalg.cond, composite=True, dtype="real", rank=lambda x: x - 2)
def cond(x: Array, p: Any = None) -> Array:
    x = as_inexact(x)
    if p is None or p == 2 or p == -2:
        s = np.linalg.svdvals(x)
        largest, smallest = np.max(s, axis=-1), np.min(s, axis=-1)
        return smallest / largest if p == -2 else largest / smallest
    return np.linalg.norm(x, p, axis=(-2, -1)) * np.linalg.norm(np.linalg.inv(x), p, axis=(-2, -1))


adjoint(np.linalg.matrix_rank, constant=True)
