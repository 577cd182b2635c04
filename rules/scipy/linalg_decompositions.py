"""SciPy's eigenvalue, singular value, QR and polar decompositions, and what is built on them."""

from typing import Any

import numpy as np
import scipy.linalg

from tangentish import d
from tangentish.extend import keep_axes

from .. import adjoint, tangent
from ..annotations import Array, Axis
from ..numpy.hermitian import dagger, mirror_triangle
from ..numpy.least_squares import (
    change_of_pinv,
    least_squares,
    pinv_adjoint,
    require_negligible_cutoff,
    squared_residuals,
)
from ..numpy.norms import along_slopes, norm_adjoint
from ..numpy.precision import as_precise_as
from ..numpy.spectral import change_of_svd, require_full_rank, svd_adjoint
from .linalg_solvers import checked, refuse_stacks


@adjoint(scipy.linalg.norm, reduction=True)
def norm(
    y: Array, a: Array, ord: Any = None, axis: Axis = None, keepdims: bool = False, check_finite: bool = True
) -> None:
    del check_finite
    d[a] = norm_adjoint(d[y], y, a, ord, axis)


@tangent(scipy.linalg.norm)
def norm_tangent(
    y: Array, a: Array, ord: Any = None, axis: Axis = None, keepdims: bool = False, check_finite: bool = True
) -> None:
    d[y] = along_slopes(norm_adjoint(1.0, keep_axes(y, axis, keepdims), a, ord, axis), d[a], ord, axis, keepdims)


def scipy_phases(
    v: Array, a: Array, b: Array, lower: bool, type: int, subset: Any, interval: Any, driver: Any
) -> Array:
    """The signs or phases that turn these eigenvectors into SciPy's, which depend on the LAPACK driver."""
    _, theirs = scipy.linalg.eigh(
        a, b, lower=lower, type=type, subset_by_index=subset, subset_by_value=interval, driver=driver
    )
    overlap = np.sum(np.conj(v) * theirs, axis=-2, keepdims=True)
    return np.where(overlap == 0, 1, np.sign(overlap)).astype(v.dtype)


@adjoint(scipy.linalg.eigh, composite=True)
def eigh(
    a: Array,
    b: Array = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Any = None,
    subset_by_value: Any = None,
    driver: Any = None,
) -> Any:
    standard = mirror_triangle(checked(a, check_finite), lower)
    if b is not None:
        root = np.linalg.cholesky(mirror_triangle(as_precise_as(checked(b, check_finite), standard), lower))
        inverse = np.linalg.inv(root)
        standard = inverse @ standard @ dagger(inverse) if type == 1 else dagger(root) @ standard @ root
    w, v = np.linalg.eigh(standard, "L" if lower else "U")
    if b is not None:
        v = root @ v if type == 3 else dagger(inverse) @ v
    if subset_by_index is not None:
        chosen = np.arange(subset_by_index[0], subset_by_index[1] + 1)
        w, v = w[..., chosen], v[..., chosen]
    if subset_by_value is not None:
        refuse_stacks(standard)
        within = (w > subset_by_value[0]) & (w <= subset_by_value[1])
        w, v = w[within], v[:, within]
    if eigvals_only:
        return w
    return w, v * scipy_phases(v, a, b, lower, type, subset_by_index, subset_by_value, driver)


@adjoint(scipy.linalg.eigvalsh, composite=True)
def eigvalsh(
    a: Array, b: Array = None, *, overwrite_a: bool = False, overwrite_b: bool = False, **options: Any
) -> Array:
    return scipy.linalg.eigh(a, b, eigvals_only=True, **options)


@adjoint(scipy.linalg.eig, composite=True)
def eig(
    a: Array,
    b: Array = None,
    left: bool = False,
    right: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:
    w, v = np.linalg.eig(checked(a, check_finite))
    w = np.asarray(w, np.result_type(w.dtype, np.complex64))
    if not np.iscomplexobj(a) and not np.any(np.imag(w)):  # from 2.5, NumPy's vectors are complex even then
        v = np.real(v)
    return (w, v) if right else w


@adjoint(scipy.linalg.eigvals, composite=True)
def eigvals(a: Array, b: Array = None, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    return scipy.linalg.eig(a, right=False, check_finite=check_finite)


def scipy_svd(a: Array, full_matrices: bool, lapack_driver: str) -> Any:
    return scipy.linalg.svd(a, full_matrices, check_finite=False, lapack_driver=lapack_driver)


@adjoint(scipy_svd, results=3, dtype=("float", "real", "float"), rank=(lambda a: a, lambda a: a - 1, lambda a: a))
def scipy_svd_rule(y: Array, a: Array, full_matrices: bool, lapack_driver: str) -> None:
    d[a] = svd_adjoint(a, y, d[y])


@tangent(scipy_svd)
def scipy_svd_tangent(y: Array, a: Array, full_matrices: bool, lapack_driver: str) -> None:
    d[y] = change_of_svd(y, d[a])


@adjoint(scipy.linalg.svd, composite=True)
def svd(
    a: Array,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Any:
    a = checked(a, check_finite)
    return scipy_svd(a, full_matrices, lapack_driver) if compute_uv else np.linalg.svdvals(a)


@adjoint(scipy.linalg.svdvals, composite=True, dtype="real", rank=lambda a: a - 1)
def svdvals(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    return np.linalg.svdvals(checked(a, check_finite))


def column_pivots(a: Array) -> Array:
    return scipy.linalg.qr(a, mode="r", pivoting=True)[1]


@adjoint(scipy.linalg.qr, composite=True)
def qr(
    a: Array,
    overwrite_a: bool = False,
    lwork: Any = None,
    mode: str = "full",
    pivoting: bool = False,
    check_finite: bool = True,
) -> Any:
    del lwork
    if mode not in ("full", "economic", "r"):
        raise NotImplementedError("its rule handles only the modes full, economic and r")
    a = checked(a, check_finite)
    if pivoting:
        refuse_stacks(a)
        order = column_pivots(a)
        a = a[:, order]
    q, r = np.linalg.qr(a, "reduced" if mode == "economic" else "complete")
    factors = (r,) if mode == "r" else (q, r)
    return (*factors, order) if pivoting else factors


def scipy_pinv(a: Array, atol: Any, rtol: Any) -> Any:
    return scipy.linalg.pinv(a, atol=atol, rtol=rtol, return_rank=True, check_finite=False)


@adjoint(scipy_pinv, results=2, dtype=("float", np.intp), rank=(lambda a: a, lambda a: a - 2))
def scipy_pinv_rule(y: Array, a: Array, atol: Any, rtol: Any) -> None:
    if atol is not None or rtol is not None:
        require_negligible_cutoff(a, y[0])
    d[a] = pinv_adjoint(a, y[0], d[y][0])


@tangent(scipy_pinv)
def scipy_pinv_tangent(y: Array, a: Array, atol: Any, rtol: Any) -> None:
    if atol is not None or rtol is not None:
        require_negligible_cutoff(a, y[0])
    d[y] = change_of_pinv(a, y[0], d[a]), 0.0


@adjoint(scipy.linalg.pinv, composite=True)
def pinv(a: Array, *, atol: Any = None, rtol: Any = None, return_rank: bool = False, check_finite: bool = True) -> Any:
    inverse, rank = scipy_pinv(checked(a, check_finite), atol, rtol)
    return (inverse, rank) if return_rank else inverse


@adjoint(scipy.linalg.pinvh, composite=True)
def pinvh(
    a: Array,
    atol: Any = None,
    rtol: Any = None,
    lower: bool = True,
    return_rank: bool = False,
    check_finite: bool = True,
) -> Any:
    inverse, rank = scipy_pinv(mirror_triangle(checked(a, check_finite), lower), atol, rtol)
    return (inverse, rank) if return_rank else inverse


_RESIDUALS_MAY_BE_COMPLEX = np.lib.NumpyVersion(scipy.__version__) >= "1.18.0.dev0"


@adjoint(scipy.linalg.lstsq, composite=True, results=4)
def lstsq(
    a: Array,
    b: Array,
    cond: Any = None,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    lapack_driver: Any = None,
) -> Any:
    refuse_stacks(a)
    refuse_stacks(b)
    a, b = checked(a, check_finite), checked(b, check_finite)
    x, rank = least_squares(a, b, np.finfo(np.result_type(a.dtype, b.dtype)).eps if cond is None else cond)
    if lapack_driver == "gelsy":
        return x, np.zeros(0, x.dtype), int(rank), None
    is_overdetermined = rank == a.shape[1] and a.shape[0] > a.shape[1]
    residuals = squared_residuals(a, x, b) if is_overdetermined else np.zeros(0, x.dtype)
    if _RESIDUALS_MAY_BE_COMPLEX:
        residuals = np.asarray(residuals, x.dtype)[()]
    return x, residuals, int(rank), np.linalg.svdvals(np.asarray(a, x.dtype))


def numerical_rank(s: Array, longest: int, rcond: Any) -> int:
    return int(np.sum(s > s.max(initial=0.0) * (np.finfo(s.dtype).eps * longest if rcond is None else rcond)))


@adjoint(scipy.linalg.orth, composite=True, dtype="float")
def orth(A: Array, rcond: Any = None) -> Array:
    refuse_stacks(A)
    u, s, _ = scipy.linalg.svd(A, full_matrices=False)
    return u[:, : numerical_rank(s, max(np.shape(A)), rcond)]


@adjoint(scipy.linalg.null_space, composite=True, dtype="float")
def null_space(A: Array, rcond: Any = None, *, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    refuse_stacks(A)
    _, s, vh = scipy.linalg.svd(A, check_finite=check_finite)
    return dagger(vh[numerical_rank(s, max(np.shape(A)), rcond) :])


adjoint(scipy_phases, constant=True, dtype="float", rank=lambda v: v)
adjoint(column_pivots, constant=True, dtype=np.int32, rank=1)
adjoint(numerical_rank, constant=True, dtype=int)


def unitary_factor(a: Array) -> Array:
    """`u @ vh`, which is smooth at repeated singular values although its factors are not. `a` must not be wide."""
    u, _, vh = np.linalg.svd(a, full_matrices=False)
    return u @ vh


@adjoint(unitary_factor, dtype="float", shape="a")
def unitary_factor_rule(u: Array, a: Array) -> None:
    d[a] = _change_of_unitary_factor(u, a, d[u])


@tangent(unitary_factor)
def unitary_factor_tangent(u: Array, a: Array) -> None:
    d[u] = _change_of_unitary_factor(u, a, d[a])


def _change_of_unitary_factor(u: Array, a: Array, da: Array) -> Array:
    """The tangent of `unitary_factor`. The map is its own transpose, so it is the adjoint too."""
    require_full_rank(a, "the unitary factor of a matrix of deficient rank has no derivative")
    stretch, overlap = dagger(u) @ a, dagger(u) @ da
    turn = scipy.linalg.solve_sylvester(stretch, stretch, overlap - dagger(overlap))
    return u @ turn + (da - u @ overlap) @ np.linalg.inv(stretch)


@adjoint(scipy.linalg.polar, composite=True, results=2, dtype=("float", "float"))
def polar(a: Array, side: str = "right") -> Any:
    if side not in ("right", "left"):
        raise ValueError("`side` must be either 'right' or 'left'")
    a = checked(a, True)
    u = unitary_factor(a) if a.shape[-2] >= a.shape[-1] else dagger(unitary_factor(dagger(a)))
    return u, dagger(u) @ a if side == "right" else a @ dagger(u)


@adjoint(scipy.linalg.orthogonal_procrustes, composite=True, results=2, dtype=("float", "real"))
def orthogonal_procrustes(A: Array, B: Array, check_finite: bool = True) -> Any:
    overlap = dagger(checked(A, check_finite)) @ checked(B, check_finite)
    rotation = unitary_factor(overlap)
    return rotation, np.sum(np.real(np.conj(rotation) * overlap), axis=(-2, -1))
