"""QR, the pseudo-inverse and least squares, differentiated among the matrices of the same rank."""

from typing import Any

import numpy as np

from tangentish import d

from .. import adjoint, tangent
from ..annotations import Array
from .hermitian import as_inexact, dagger, fold_triangle, mirror_triangle
from .spectral import leading_columns


def qr_factors(a: Array, mode: Any) -> Any:
    return np.linalg.qr(a, mode)


def require_independent_columns(r: Array) -> None:
    """Refuse a column in the span of those before it, which leaves only rounding error on the diagonal."""
    if np.any(np.abs(np.diagonal(r, 0, -2, -1)) <= 16 * np.finfo(r.dtype).eps * np.linalg.norm(r, axis=-2)):
        raise NotImplementedError("the QR factors of a matrix with dependent columns have no derivative")


@adjoint(qr_factors, results=("Q", "R"), dtype=("float", "float"), rank=(lambda a: a, lambda a: a))
def qr_factors_rule(y: Array, a: Array, mode: Any) -> None:
    size = min(a.shape[-2], a.shape[-1])
    q, dq = leading_columns(y[0], d[y][0], size)
    r, dr = y[1][..., :size, :], np.triu(d[y][1][..., :size, :])
    square = r[..., :size]
    require_independent_columns(square)
    if a.shape[-1] > size:  # the further columns of r are those of a, turned by q
        dq = dq + q @ r[..., size:] @ dagger(dr[..., size:])
    middle = mirror_triangle(square @ dagger(dr[..., :size]) - dagger(dq) @ q)
    leading = dagger(np.linalg.solve(square, dagger(dq + q @ middle)))
    d[a] = np.concatenate([leading, q @ dr[..., size:]], axis=-1)


@tangent(qr_factors)
def qr_factors_tangent(y: Array, a: Array, mode: Any) -> None:
    size = min(a.shape[-2], a.shape[-1])
    q, r = y[0][..., :size], y[1][..., :size, :]
    require_independent_columns(r[..., :size])
    moved = np.linalg.solve(r[..., :size].mT, d[a][..., :size].mT).mT
    turned = dagger(q) @ moved
    stretch = fold_triangle(turned, False)
    dq, dr = moved - q @ stretch, np.triu(dagger(q) @ d[a] - (turned - stretch) @ r)
    if y[0].shape[-1] > size:
        dq = np.concatenate([dq, _change_of_completion(q, y[0][..., size:], dq)], axis=-1)
        dr = np.concatenate([dr, np.zeros_like(y[1][..., size:, :])], axis=-2)
    d[y] = dq, dr


def _change_of_completion(q: Array, rest: Array, dq: Array) -> Array:
    """The tangent of `rest`, the columns that complete `q` to a unitary matrix.

    That matrix is a product of one reflection for each column of `q`, so it leaves the columns of [k; I] in place.
    It does not rotate within their span either, which determines how `rest` rotates within its own.
    """
    size = q.shape[-1]
    k = np.linalg.pinv(np.eye(size, dtype=q.dtype) - q[..., :size, :]) @ rest[..., :size, :]
    across = dagger(rest) @ dq
    within = dagger(across @ k) - across @ k - dagger(k) @ (dagger(q) @ dq) @ k
    return rest @ within - q @ dagger(across)


@adjoint(np.linalg.qr, composite=True)
def qr(a: Array, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r"):
        raise NotImplementedError("its rule handles only the modes reduced, complete and r")
    return qr_factors(a, "reduced")[1] if mode == "r" else qr_factors(a, mode)


def require_negligible_cutoff(a: Array, inverse: Array) -> None:
    s = np.linalg.svdvals(a)
    rank = np.rint(np.einsum("...ij,...ji->...", inverse, a).real)
    kept = np.arange(s.shape[-1]) < rank[..., None]
    dropped, smallest = s.max(axis=-1, where=~kept, initial=0.0), s.min(axis=-1, where=kept, initial=np.inf)
    rounding = max(a.shape[-2:]) * np.finfo(s.dtype).eps * s.max(axis=-1, initial=0.0)
    if np.any(dropped > np.maximum(rounding, np.finfo(s.dtype).eps ** 0.5 * smallest)):
        raise NotImplementedError("the cutoff drops singular values that are not negligible; truncate an svd instead")


adjoint(require_independent_columns, require_negligible_cutoff, constant=True, effects=True)


def pinv_adjoint(a: Array, inverse: Array, dinverse: Array) -> Array:
    """The adjoint of `pinv`. Its last two terms rotate the range and row space, and vanish if `a` is invertible."""
    transposed, back = dagger(inverse), dagger(dinverse)
    columns, rows = back @ (inverse @ transposed), transposed @ (inverse @ back)
    return (columns - a @ (inverse @ columns)) + (rows - rows @ (inverse @ a)) - transposed @ (dinverse @ transposed)


@adjoint(np.linalg.pinv, dtype="float", rank=lambda a: a)
def pinv(y: Array, a: Array, rcond: Any = None, hermitian: bool = False, *, rtol: Any = None) -> None:
    whole = mirror_triangle(a) if hermitian else a
    if rcond is not None or rtol is not None:
        require_negligible_cutoff(whole, y)
    d[a] = fold_triangle(pinv_adjoint(whole, y, d[y])) if hermitian else pinv_adjoint(whole, y, d[y])


def change_of_pinv(a: Array, inverse: Array, da: Array) -> Array:
    return pinv_adjoint(dagger(a), dagger(inverse), da)


@tangent(np.linalg.pinv)
def pinv_tangent(y: Array, a: Array, rcond: Any = None, hermitian: bool = False, *, rtol: Any = None) -> None:
    whole = mirror_triangle(a) if hermitian else a
    if rcond is not None or rtol is not None:
        require_negligible_cutoff(whole, y)
    d[y] = change_of_pinv(whole, y, mirror_triangle(d[a]) if hermitian else d[a])


def pinv_of_rank(a: Array, rank: Any) -> Array:
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return dagger(vh[:rank]) / s[:rank] @ dagger(u[:, :rank])


@adjoint(pinv_of_rank, dtype="float", rank=2)
def pinv_of_rank_rule(y: Array, a: Array, rank: Any) -> None:
    d[a] = pinv_adjoint(a, y, d[y])


@tangent(pinv_of_rank)
def pinv_of_rank_tangent(y: Array, a: Array, rank: Any) -> None:
    d[y] = change_of_pinv(a, y, d[a])


def least_squares(a: Array, b: Array, rcond: Any) -> tuple[Array, Any]:
    """The solution and the rank."""
    x, _, rank, _ = np.linalg.lstsq(a, b, rcond)
    return x, rank


@adjoint(least_squares, results=2, dtype=("float", np.int32), rank=(lambda b: b, 0))
def least_squares_rule(y: Array, a: Array, b: Array, rcond: Any) -> None:
    x, rank = y
    inverse = pinv_of_rank(a, rank)
    if rank < min(a.shape):
        require_negligible_cutoff(a, inverse)
    dx = d[y][0]
    d[b] = dagger(inverse) @ dx
    outside = _outer(b - a @ x, inverse @ d[b]) + _outer(dagger(inverse) @ x, dx - inverse @ (a @ dx))
    d[a] = outside - _outer(d[b], x)


@tangent(least_squares)
def least_squares_tangent(y: Array, a: Array, b: Array, rcond: Any) -> None:
    x, rank = y
    inverse = pinv_of_rank(a, rank)
    if rank < min(a.shape):
        require_negligible_cutoff(a, inverse)
    residual, dual = b - a @ x, dagger(inverse) @ x
    within = d[b] - d[a] @ x + dagger(inverse) @ (dagger(d[a]) @ residual) - a @ (dagger(d[a]) @ dual)
    d[y] = inverse @ within + dagger(d[a]) @ dual, 0.0


def _outer(left: Array, right: Array) -> Array:
    return left[:, None] * np.conj(right) if left.ndim == 1 else left @ dagger(right)


def squared_residuals(a: Array, x: Array, b: Array) -> Array:
    residual = b - a @ x
    return np.sum(np.real(np.conj(residual) * residual), axis=0)


@adjoint(np.linalg.lstsq, composite=True, results=4)
def lstsq(a: Array, b: Array, rcond: Any = None) -> Any:
    a, b = as_inexact(a), as_inexact(b)
    x, rank = least_squares(a, b, rcond)
    s = np.linalg.svdvals(np.asarray(a, x.dtype))
    if rank == a.shape[1] and a.shape[0] > a.shape[1]:
        return x, np.reshape(squared_residuals(a, x, b), -1), rank, s
    return x, np.zeros(0, s.dtype), rank, s
