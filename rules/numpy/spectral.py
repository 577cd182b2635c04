"""Eigenvalues and singular values, and their vectors.

A vector has no derivative if its value is repeated, and a complex one has an arbitrary phase. The rules refuse a
result that depends on such a choice, and are exact where the vectors in question go unused.

Forward mode cannot know what will be used. A vector that is not determined gets a tangent of NaN, and a complex one
keeps real the entry that LAPACK makes real.
"""

from typing import Any

import numpy as np

from tangentish import d, stop_gradient
from tangentish.extend import drop_discarded, outer_order

from .. import adjoint, tangent
from ..annotations import Array
from ..variations import variation
from .hermitian import dagger, fold_triangle, mirror_triangle
from .ties import (
    beside_free,
    beside_repeated,
    divided,
    gaps_between,
    guarded_values,
    is_repeated,
    ties,
    undetermined_where,
    vanishing,
    without_vector,
)


def require_invariance(torque: Array, *dvectors: Array) -> None:
    """Refuse a result with a slope, `torque`, along the rotations that leave the decomposition valid."""
    size = max(np.linalg.norm(each) for each in dvectors)
    if np.any(np.abs(torque) > np.finfo(torque.dtype).eps ** 0.5 * size):
        raise NotImplementedError("the result depends on the arbitrary phase or basis of a decomposition's vectors")


def require_full_rank(a: Array, problem: str) -> None:
    s = np.linalg.svdvals(a)
    if np.any(s <= np.finfo(s.dtype).eps ** 0.75 * s[..., :1]):
        raise NotImplementedError(problem)


adjoint(require_invariance, require_full_rank, constant=True, effects=True)


def _diagonal(a: Array) -> Array:
    return np.diagonal(a, 0, -2, -1)


def _diagonal_matrix(values: Array) -> Array:
    return np.where(np.eye(values.shape[-1], dtype=bool), values[..., None, :], 0.0)


def as_far_as_used(vectors: Array, dvalues: Array = None, dvectors: Array = None, dothers: Array = None) -> Array:
    """The vectors, for use in an adjoint. Those that it multiplies by zero may have no derivative themselves."""
    return vectors.copy("K")


@adjoint(as_far_as_used, dtype="same", shape="vectors")
def as_far_as_used_rule(
    y: Array, vectors: Array, dvalues: Array = None, dvectors: Array = None, dothers: Array = None
) -> None:
    d[vectors] = d[y]
    d[dvalues] = None
    d[dvectors] = None
    d[dothers] = None


@tangent(as_far_as_used)
def as_far_as_used_tangent(
    y: Array, vectors: Array, dvalues: Array = None, dvectors: Array = None, dothers: Array = None
) -> None:
    used = False if dvalues is None else dvalues[..., None, :] != 0
    if dvectors is not None:  # one that turns does so towards all the rest
        used = used | np.any(dvectors != 0, axis=(-2, -1), keepdims=True)
    if dothers is not None:
        used = used | np.any(dothers != 0, axis=(-2, -1), keepdims=True)
    d[y] = drop_discarded(d[vectors], used)


def _nan_where(undetermined: Array, dvectors: Array) -> Array:
    return dvectors * np.where(undetermined, np.nan, 1.0).astype(np.real(dvectors).dtype)[..., None, :]


def _phase_rate(entries: Array, dentries: Array) -> Array:
    """The rate of phase rotation that keeps these entries of the vectors real. At a zero entry there is none."""
    is_small = np.abs(entries) < np.finfo(entries.dtype).eps ** (1 / 3)
    return -1j * np.imag(divided(dentries, entries, is_small))


@adjoint(
    np.linalg.eigh,
    results=("eigenvalues", "eigenvectors"),
    dtype=("real", "float"),
    rank=(lambda a: a - 1, lambda a: a),
)
def eigh(y: Array, a: Array, UPLO: str = "L") -> None:
    d[a] = fold_triangle(eigh_adjoint(a, UPLO in ("L", "l"), y, d[y]), UPLO in ("L", "l"))


def eigh_adjoint(a: Array, is_lower: bool, factors: Any, dfactors: Any) -> Array:
    (w, v), dw, dv = factors, guarded_values(dfactors[0], factors[0]), dfactors[1]
    if outer_order() and not np.iscomplexobj(v):
        if np.any(repeated := is_repeated(ties(w))) and not np.any(repeated & (dw != 0)):
            value = _eigh_adjoint(*stop_gradient((w, v, dw, dv)))
            return value + variation(beside_repeated(mirror_triangle(a, is_lower), w, v, dw, dv, repeated))
    return _eigh_adjoint(w, v, dw, dv)


def _eigh_adjoint(w: Array, vectors: Array, dw: Array, dv: Array) -> Array:
    v = as_far_as_used(vectors, dw, dv)
    overlap = dagger(v) @ dv
    if np.iscomplexobj(v):
        require_invariance(np.imag(_diagonal(overlap)), dv)
    middle = _diagonal_matrix(dw) + divided(overlap, gaps_between(w), ties(w, dv))
    return v @ middle @ dagger(v)


@tangent(np.linalg.eigh)
def eigh_tangent(y: Array, a: Array, UPLO: str = "L") -> None:
    w, v = y
    turned, tied = dagger(v) @ mirror_triangle(d[a], UPLO in ("L", "l")) @ v, ties(w)
    dv = v @ divided(turned, gaps_between(w), tied)
    if np.iscomplexobj(v):
        row = slice(1) if UPLO in ("L", "l") else slice(-1, None)
        dv = dv + v * _phase_rate(v[..., row, :], dv[..., row, :])
    d[y] = np.real(_diagonal(turned)), _nan_where(is_repeated(tied), dv)


@adjoint(np.linalg.eigvalsh, dtype="real", rank=lambda a: a - 1)
def eigvalsh(w: Array, a: Array, UPLO: Any = "L") -> None:
    v = as_far_as_used(np.linalg.eigh(a, UPLO)[1], d[w])
    d[a] = fold_triangle(v * guarded_values(d[w], w)[..., None, :] @ dagger(v), UPLO in ("L", "l"))


@tangent(np.linalg.eigvalsh)
def eigvalsh_tangent(w: Array, a: Array, UPLO: Any = "L") -> None:
    v = np.linalg.eigh(a, UPLO)[1]
    d[w] = np.real(np.sum(np.conj(v) * (mirror_triangle(d[a], UPLO in ("L", "l")) @ v), axis=-2))


@adjoint(np.linalg.eig, results=("eigenvalues", "eigenvectors"), rank=(lambda a: a - 1, lambda a: a))
def eig(y: Array, a: Array) -> None:
    w, v = y
    dw, dv = d[y]
    require_full_rank(v, "the matrix has no basis of eigenvectors")
    along = np.sum(np.conj(v) * dv, axis=-2, keepdims=True)
    if np.iscomplexobj(v):
        require_invariance(np.imag(along), dv)
    overlap = dagger(v) @ (dv - v * np.real(along))  # each vector keeps its unit length
    middle = _diagonal_matrix(dw) + divided(overlap, np.conj(gaps_between(w)), ties(w, dv))
    d[a] = np.linalg.solve(dagger(v), middle @ dagger(v))


@tangent(np.linalg.eig)
def eig_tangent(y: Array, a: Array) -> None:
    w, v = y
    require_full_rank(v, "the matrix has no basis of eigenvectors")
    turned, tied = np.linalg.solve(v, d[a] @ v), ties(w)
    dv = v @ divided(turned, gaps_between(w), tied)
    dv = dv - v * np.real(np.sum(np.conj(v) * dv, axis=-2, keepdims=True))
    if np.iscomplexobj(v) and v.size:
        largest = np.argmax(np.abs(v) * (1.0 + (np.imag(v) == 0)), axis=-2, keepdims=True)
        dv = dv + v * _phase_rate(np.take_along_axis(v, largest, -2), np.take_along_axis(dv, largest, -2))
    d[y] = _diagonal(turned), _nan_where(is_repeated(tied), dv)


@adjoint(np.linalg.eigvals, composite=True, rank=lambda a: a - 1)
def eigvals(a: Array) -> Array:
    return np.linalg.eig(a)[0]


@adjoint(np.linalg.svdvals, dtype="real", rank=lambda x: x - 1)
def svdvals(s: Array, x: Array) -> None:
    u, _, vh = np.linalg.svd(x, full_matrices=False)
    d[x] = (
        as_far_as_used(u, d[s])
        * guarded_values(d[s], s, x.shape[-2] != x.shape[-1])[..., None, :]
        @ as_far_as_used(vh.mT, d[s]).mT
    )


@tangent(np.linalg.svdvals)
def svdvals_tangent(s: Array, x: Array) -> None:
    u, _, vh = np.linalg.svd(x, full_matrices=False)
    d[s] = np.real(np.sum(np.conj(u) * (d[x] @ dagger(vh)), axis=-2))


def leading_columns(q: Array, dq: Array, count: int) -> tuple[Array, Array]:
    """The first columns of a unitary matrix, and their adjoint. That includes the other columns' dependence on them."""
    if q.shape[-1] == count:
        return q, dq
    first, rest, drest = q[..., :count], q[..., count:], dq[..., count:]
    rest = as_far_as_used(rest, None, drest)
    overlap = dagger(rest) @ drest
    require_invariance(overlap - dagger(overlap), drest)
    return first, dq[..., :count] - rest @ (dagger(drest) @ first)


def svd_adjoint(a: Array, factors: Any, dfactors: Any) -> Array:
    (u, s, vh), (du, ds, dvh) = factors, dfactors
    ds = guarded_values(ds, s, a.shape[-2] != a.shape[-1])
    if outer_order() and not np.iscomplexobj(u):
        count = s.shape[-1]
        is_free = without_vector(s, a.shape[-2] != a.shape[-1])
        uses_rest = np.any(du[..., count:] != 0) or np.any(dvh[..., count:, :] != 0)
        if np.any(is_free) and not (uses_rest or np.any(is_free & (ds != 0))):
            value = _svd_adjoint(*stop_gradient(((u, s, vh), (du, ds, dvh))))
            du, dv = (undetermined_where(each, np.arange(each.shape[-1]) >= count) for each in (du, dvh.mT))
            sides = (u[..., :count], du[..., :count]), (vh.mT[..., :count], dv[..., :count])
            return value + variation(beside_free(a, s, ds, sides[0], sides[1], is_free))
    return _svd_adjoint((u, s, vh), (du, ds, dvh))


def _svd_adjoint(factors: Any, dfactors: Any) -> Array:
    s = factors[1]
    u, du = leading_columns(factors[0], dfactors[0], s.shape[-1])
    v, dv = leading_columns(dagger(factors[2]), dagger(dfactors[2]), s.shape[-1])
    u, v = as_far_as_used(u, dfactors[1], du, dv), as_far_as_used(v, dfactors[1], du, dv)
    left, right = dagger(u) @ du, dagger(v) @ dv
    if np.iscomplexobj(u):
        require_invariance(np.imag(_diagonal(left + right)), du, dv)
    zero = vanishing(s, du, dv) if np.iscomplexobj(u) else vanishing(s)
    # Turning u and v together meets the gaps between the values, and turning them apart meets their sums.
    together, apart = 0.5 * (left + right), 0.5 * (left - right)
    sums, both_zero = s[..., None, :] + s[..., :, None], zero[..., None, :] & zero[..., :, None]
    middle = _diagonal_matrix(dfactors[1]) + divided(together - dagger(together), gaps_between(s), ties(s, du, dv))
    result = u @ (middle + divided(apart - dagger(apart), sums, both_zero)) @ dagger(v)
    if u.shape[-2] > v.shape[-2]:
        result = result + divided(du - u @ left, s[..., None, :], vanishing(s, du)[..., None, :]) @ dagger(v)
    if u.shape[-2] < v.shape[-2]:
        result = result + u @ dagger(divided(dv - v @ right, s[..., None, :], vanishing(s, dv)[..., None, :]))
    return result


def change_of_svd(factors: Any, da: Array) -> tuple[Array, Array, Array]:
    """The tangent of the SVD, in LAPACK's phase convention: the first row of the smaller factor is real."""
    u, s, v = factors[0], factors[1], dagger(factors[2])
    if da.shape[-2] < da.shape[-1]:
        dv, ds, du = _change_of_tall_svd(v, s, u, dagger(da))
    else:
        du, ds, dv = _change_of_tall_svd(u, s, v, da)
    return du, ds, dagger(dv)


def _change_of_tall_svd(whole: Array, s: Array, v: Array, da: Array) -> tuple[Array, Array, Array]:
    u, moved = whole[..., : s.shape[-1]], da @ v
    turned, tied, zero = dagger(u) @ moved, ties(s), vanishing(s)
    sums, both_zero = s[..., None, :] + s[..., :, None], zero[..., None, :] & zero[..., :, None]
    together = divided(0.5 * (turned + dagger(turned)), gaps_between(s), tied)
    apart = divided(0.5 * (turned - dagger(turned)), sums, both_zero)
    du = u @ (together + apart) + divided(moved - u @ turned, s[..., None, :], zero[..., None, :])
    dv = v @ (together - apart)
    if np.iscomplexobj(u):
        rate = _phase_rate(v[..., :1, :], dv[..., :1, :])
        du, dv = du + u * rate, dv + v * rate
    is_free = zero & (np.iscomplexobj(u) or u.shape[-2] > u.shape[-1])
    rest = whole[..., s.shape[-1] :]
    drest = -u @ (dagger(_nan_where(is_free, du)) @ rest)
    if rest.shape[-1] > 1 or np.iscomplexobj(u):  # any other basis of that space would serve as well
        drest = drest * np.nan
    du = np.concatenate([_nan_where(is_repeated(tied) | is_free, du), drest], axis=-1)
    return du, np.real(_diagonal(turned)), _nan_where(is_repeated(tied), dv)


def svd_factors(a: Array, full_matrices: bool, hermitian: bool) -> Any:
    return np.linalg.svd(a, full_matrices, hermitian=hermitian)


@adjoint(
    svd_factors,
    results=("U", "S", "Vh"),
    dtype=("float", "real", "float"),
    rank=(lambda a: a, lambda a: a - 1, lambda a: a),
)
def svd_factors_rule(y: Array, a: Array, full_matrices: bool, hermitian: bool) -> None:
    whole = svd_adjoint(mirror_triangle(a) if hermitian else a, y, d[y])
    d[a] = fold_triangle(whole) if hermitian else whole


@tangent(svd_factors)
def svd_factors_tangent(y: Array, a: Array, full_matrices: bool, hermitian: bool) -> None:
    d[y] = change_of_svd(y, mirror_triangle(d[a]) if hermitian else d[a])


@adjoint(np.linalg.svd, composite=True)
def svd(a: Array, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    if compute_uv:
        return svd_factors(a, full_matrices, hermitian)
    if hermitian:  # NumPy sorts these upwards, and gives a reversed view
        return svd_factors(a, False, True)[1][..., ::-1].copy()[..., ::-1]
    return np.linalg.svdvals(a)
