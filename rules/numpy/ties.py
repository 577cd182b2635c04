"""Repeated eigenvalues and singular values: find them, and take higher derivatives that do without their vectors."""

from typing import Any

import numpy as np

from tangentish import d, stop_gradient
from tangentish.extend import outer_order

from .. import adjoint, tangent
from ..annotations import Array
from ..variations import variation


def _noise(values: Array) -> Array:
    """The tolerance within which two values count as equal."""
    return 16 * np.finfo(values.dtype).eps * np.abs(values).max(axis=-1, keepdims=True, initial=0.0)


def _is_used(dvectors: Array) -> Array:
    return np.any(dvectors != 0, axis=-2)


def ties(values: Array, *dvectors: Array) -> Array:
    """Which pairs of values are equal, each with itself included."""
    tied = np.abs(values[..., None, :] - values[..., :, None]) <= _noise(values)[..., None]
    if any(np.any(is_repeated(tied) & _is_used(each)) for each in dvectors):
        raise NotImplementedError("the result uses a vector of a repeated eigenvalue or singular value")
    return tied


def vanishing(s: Array, *dvectors: Array) -> Array:
    """Which singular values are zero. Such a value must have its vector unused in one of `dvectors`."""
    zero = used = s <= _noise(s)
    for each in dvectors:
        used = used & _is_used(each)
    if dvectors and np.any(used):
        raise NotImplementedError("the result uses an undetermined vector of a zero singular value")
    return zero


adjoint(ties, vanishing, constant=True, dtype=np.bool_)


def divided(numerator: Array, denominator: Array, skipped: Array) -> Array:
    return np.where(skipped, 0.0, numerator / np.where(skipped, 1.0, denominator))


def gaps_between(values: Array) -> Array:
    return values[..., None, :] - values[..., :, None]


def is_repeated(tied: Array) -> Array:
    return np.sum(tied, axis=-1) > 1


def undetermined_where(x: Array, mask: Array) -> Array:
    """A copy, in which a change of a masked entry has no derivative. It gives NaN."""
    return x.copy()


@adjoint(undetermined_where, dtype="same", shape="x")
def undetermined_where_rule(y: Array, x: Array, mask: Array) -> None:
    d[x] = d[y] * np.where(mask & (d[y] != 0), np.nan, 1.0).astype(np.real(x).dtype)


@tangent(undetermined_where)
def undetermined_where_tangent(y: Array, x: Array, mask: Array) -> None:
    d[y] = d[x] * np.where(mask & (d[x] != 0), np.nan, 1.0).astype(np.real(x).dtype)


def guarded_values(dvalues: Array, values: Array, is_oblong: Any = False) -> Array:
    """The adjoint of the values. It may be zero for one without a vector of its own, and yet change."""
    return undetermined_where(dvalues, without_vector(values, is_oblong)) if outer_order() else dvalues


def without_vector(values: Array, is_oblong: Any) -> Array:
    """Which values leave a vector undetermined: the repeated ones, and zero if the matrix is not square."""
    return is_repeated(ties(values)) | (vanishing(values) & is_oblong)


def _across(vectors: Array, x: Array) -> Array:
    """Each column without its part along the unit vector in that column."""
    return x - vectors * np.sum(vectors * x, axis=-2, keepdims=True)


def beside_repeated(a: Array, w: Array, vectors: Array, dw: Array, dv: Array, repeated: Array) -> Array:
    """The adjoint of `eigh`, with derivatives that need no undetermined vector. Chord steps solve `p w - a p = dv`."""
    basis, gaps, tied = stop_gradient(vectors), gaps_between(stop_gradient(w)), ties(w)
    v = np.where(repeated[..., None, :], basis, vectors)

    def solved(b: Array) -> Array:
        return basis @ divided(basis.mT @ b, gaps, tied)

    target = _across(v, undetermined_where(dv, repeated[..., None, :]))
    p = solved(stop_gradient(target))
    for _ in range(outer_order()):
        p = _across(v, p + solved(variation(target - p * w[..., None, :] + a @ p)))
    return (p + v * dw[..., None, :]) @ v.mT


def beside_free(a: Array, s: Array, ds: Array, left: Any, right: Any, is_free: Array) -> Array:
    """The same for the SVD. Here the equations are `p s - a q = du` and `q s - a.T p = dv`."""
    free, sizes, row = is_free[..., None, :], stop_gradient(s), s[..., None, :]
    u0, v0 = stop_gradient((left[0], right[0]))
    u, v = np.where(free, u0, left[0]), np.where(free, v0, right[0])
    skipped, zero = free | np.eye(s.shape[-1], dtype=bool), free | vanishing(s)[..., None, :]

    def solved(b: Array, c: Array) -> tuple[Array, Array]:
        mine, other = u0.mT @ b, v0.mT @ c
        together = divided(0.5 * (mine + other), gaps_between(sizes), skipped)
        apart = divided(0.5 * (mine - other), sizes[..., None, :] + sizes[..., :, None], skipped)
        p = u0 @ (together + apart) + divided(b - u0 @ mine, sizes[..., None, :], zero)
        return p, v0 @ (together - apart) + divided(c - v0 @ other, sizes[..., None, :], zero)

    du, dv = _across(u, undetermined_where(left[1], free)), _across(v, undetermined_where(right[1], free))
    p, q = solved(stop_gradient(du), stop_gradient(dv))
    for _ in range(outer_order()):
        steps = solved(variation(du - p * row + a @ q), variation(dv - q * row + a.mT @ p))
        p, q = _across(u, p + steps[0]), _across(v, q + steps[1])
    return (p + u * ds[..., None, :]) @ v.mT + u @ q.mT
