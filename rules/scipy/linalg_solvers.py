"""SciPy's dense solvers and the factorisations behind them."""

from typing import Any

import numpy as np
import scipy.linalg

from tangentish import d
from tangentish.extend import unbroadcast

from .. import adjoint, tangent
from ..annotations import Array
from ..numpy.hermitian import dagger, fold_triangle, mirror_triangle
from ..numpy.precision import as_precise_as, in_double


def checked(a: Array, check_finite: bool) -> Array:
    """The array as LAPACK gets it: booleans and small integers are single precision, and larger ones double."""
    a = np.asarray_chkfinite(a) if check_finite else np.asarray(a)
    return np.asarray(a, np.result_type(a.dtype, np.float32))


def refuse_stacks(a: Array, rank: int = 2) -> None:
    if np.ndim(a) > rank:
        raise NotImplementedError("its rule does not handle a batch")


def as_columns(x: Array, b_rank: int) -> Array:
    """A solution as a matrix, also where the right-hand side was a vector."""
    return x[..., None] if b_rank == 1 else x


def _like_right_side(columns: Array, b_rank: int, b_shape: tuple[int, ...]) -> Array:
    return unbroadcast(columns[..., 0] if b_rank == 1 else columns, b_shape)


def _triangle(a: Array, lower: bool, offset: int = 0) -> Array:
    return np.tril(a, -offset) if lower else np.triu(a, offset)


def substitute(a: Array, b: Array, lower: bool, unit_diagonal: bool = False) -> Array:
    return scipy.linalg.solve_triangular(a, b, 0, lower, unit_diagonal, check_finite=False)


@adjoint(substitute, dtype="float", rank=lambda a, b: a - 1 if b == 1 else max(a, b))
def substitute_rule(x: Array, a: Array, b: Array, lower: bool, unit_diagonal: bool = False) -> None:
    back = substitute(dagger(a), as_columns(d[x], b.ndim), not lower, unit_diagonal)
    d[b] = _like_right_side(back, b.ndim, b.shape)
    d[a] = _triangle(unbroadcast(-back @ dagger(as_columns(x, b.ndim)), a.shape), lower, 1 if unit_diagonal else 0)


@tangent(substitute)
def substitute_tangent(x: Array, a: Array, b: Array, lower: bool, unit_diagonal: bool = False) -> None:
    offset = 1 if unit_diagonal else 0
    if a.ndim > 2 and b.ndim == 1:
        d[x] = substitute(a, d[b][..., None] - _triangle(d[a], lower, offset) @ x[..., None], lower, unit_diagonal)[
            ..., 0
        ]
    else:
        d[x] = substitute(a, d[b] - _triangle(d[a], lower, offset) @ x, lower, unit_diagonal)


def _transposed(a: Array, trans: Any) -> Array:
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise ValueError("trans must be 0, 1, 2, 'N', 'T' or 'C'")
    return a if trans in (0, "N") else a.mT if trans in (1, "T") else dagger(a)


@adjoint(scipy.linalg.solve_triangular, composite=True, dtype="float")
def solve_triangular(
    a: Array,
    b: Array,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    a, b = checked(a, check_finite), checked(b, check_finite)
    return substitute(_transposed(a, trans), b, lower if trans in (0, "N") else not lower, unit_diagonal)


@adjoint(scipy.linalg.cholesky, composite=True, dtype="float")
def cholesky(a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    return np.linalg.cholesky(np.atleast_2d(checked(a, check_finite)), upper=not lower)


# Up to SciPy 1.17 the factor's other triangle is left as it was found. Later versions clear it.
_KEEPS_TRIANGLE = np.lib.NumpyVersion(scipy.__version__) < "1.18.0.dev0"


@adjoint(scipy.linalg.cho_factor, composite=True, results=2)
def cho_factor(a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    a = np.atleast_2d(checked(a, check_finite))
    refuse_stacks(a)
    factor = np.linalg.cholesky(a, upper=not lower)
    return np.where(_is_outside(a.shape[0], lower), a, factor) if _KEEPS_TRIANGLE else factor, lower


def _is_outside(size: int, lower: bool) -> Array:
    below = np.tri(size, k=-1, dtype=bool)
    return below.T if lower else below


@adjoint(scipy.linalg.cho_solve, composite=True)
def cho_solve(c_and_lower: Any, b: Array, overwrite_b: bool = False, check_finite: bool = True) -> Array:
    c, lower = c_and_lower
    c, b = checked(c, check_finite), checked(b, check_finite)
    refuse_stacks(c)
    root = c if lower else dagger(c)
    return substitute(dagger(root), substitute(root, b, True), False)


def solve_with_root(a: Array, root: Array, b: Array) -> Array:
    """Solve with a Hermitian matrix whose Cholesky factor is at hand, so that the adjoint need not factorise."""
    half = substitute(root, as_columns(b, b.ndim), True)
    x = substitute(dagger(root), half, False)
    return x[..., 0] if b.ndim == 1 else x


@adjoint(solve_with_root, dtype="float", rank=lambda a, b: a - 1 if b == 1 else max(a, b))
def solve_with_root_rule(x: Array, a: Array, root: Array, b: Array) -> None:
    back = solve_with_root(a, root, as_columns(d[x], b.ndim))
    d[b] = _like_right_side(back, b.ndim, b.shape)
    d[a] = fold_triangle(unbroadcast(-back @ dagger(as_columns(x, b.ndim)), a.shape))
    d[root] = None  # d[a] has it all


@tangent(solve_with_root)
def solve_with_root_tangent(x: Array, a: Array, root: Array, b: Array) -> None:
    if a.ndim > 2 and b.ndim == 1:
        d[x] = solve_with_root(a, root, d[b][..., None] - mirror_triangle(d[a]) @ x[..., None])[..., 0]
    else:
        d[x] = solve_with_root(a, root, d[b] - mirror_triangle(d[a]) @ x)


def _as_assumed(a: Array, assume_a: Any, lower: bool) -> Array:
    """The matrix that SciPy takes `a` for. A structure that it detects by itself changes nothing."""
    if assume_a is None or assume_a in ("gen", "general", "banded"):
        return a
    if assume_a in ("sym", "symmetric", "her", "hermitian", "pos", "positive definite"):
        return mirror_triangle(a, lower, assume_a not in ("sym", "symmetric"))
    if assume_a in ("lower triangular", "upper triangular"):
        return _triangle(a, assume_a == "lower triangular")
    if assume_a in ("diagonal", "tridiagonal"):
        width = 0 if assume_a == "diagonal" else 1
        return np.triu(np.tril(a, width), -width)
    raise NotImplementedError("its rule does not handle this value of assume_a")


@adjoint(scipy.linalg.solve, composite=True, dtype="float")
def solve(
    a: Array,
    b: Array,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: Any = None,
    transposed: bool = False,
) -> Array:
    a, b = np.atleast_2d(checked(a, check_finite)), np.atleast_1d(checked(b, check_finite))
    if transposed and not (assume_a is None or assume_a in ("gen", "general")):
        raise NotImplementedError("its rule handles transposed=True only for a general matrix")
    if assume_a in ("pos", "positive definite"):
        a = as_precise_as(a if lower else dagger(a), b)
        return solve_with_root(a, np.linalg.cholesky(a), b)
    return np.linalg.solve(a.mT if transposed else _as_assumed(a, assume_a, lower), b)


def inverts_diagonal_in_place() -> bool:
    """Whether this version of SciPy returns the entries off the diagonal as it found them."""
    return bool(scipy.linalg.inv(np.ones((2, 2)), assume_a="diagonal")[0, 1])


adjoint(inverts_diagonal_in_place, constant=True, dtype=bool)


@adjoint(scipy.linalg.inv, composite=True, dtype="float")
def inv(
    a: Array, overwrite_a: bool = False, check_finite: bool = True, *, assume_a: Any = None, lower: bool = False
) -> Array:
    a = checked(a, check_finite)
    inverse = np.linalg.inv(_as_assumed(a, assume_a, lower))
    if assume_a == "diagonal" and inverts_diagonal_in_place():
        return np.where(np.eye(a.shape[-1], dtype=bool), inverse, a)
    return inverse


@adjoint(scipy.linalg.det, composite=True, rank=lambda a: a - 2)
def det(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    return np.linalg.det(in_double(checked(a, check_finite)))  # SciPy's result is always double


def packed_lu(a: Array) -> Any:
    return scipy.linalg.lu_factor(a, check_finite=False)


def row_order(pivots: Array, size: int) -> Array:
    """The rows in the order that LAPACK's exchanges leave them in."""
    order = np.arange(size)
    for row, other in enumerate(pivots):
        order[row], order[other] = order[other], order[row]
    return order


adjoint(row_order, constant=True, dtype=np.intp, rank=1)


def _in_corner(a: Array, filler: Array) -> Array:
    filler[: a.shape[0], : a.shape[1]] = a
    return filler


@adjoint(packed_lu, results=2, dtype=("float", np.int32), rank=(2, 1))
def packed_lu_rule(y: Array, a: Array) -> None:
    # The factors of a rectangular matrix are the corners of those of a square one.
    size = max(a.shape)
    both = _in_corner(y[0], np.eye(size, dtype=y[0].dtype))
    dboth = _in_corner(d[y][0], np.zeros((size, size), y[0].dtype))
    lower = np.tril(both, -1) + np.eye(size, dtype=both.dtype)
    middle = np.tril(dagger(lower) @ np.tril(dboth, -1), -1) + np.triu(np.triu(dboth) @ dagger(np.triu(both)))
    ordered = substitute(dagger(both), dagger(substitute(both, dagger(middle), False)), False, True)
    d[a] = ordered[np.argsort(row_order(y[1], a.shape[0])), : a.shape[1]]


@adjoint(scipy.linalg.lu_factor, composite=True, results=2, dtype=("float", np.int32))
def lu_factor(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    refuse_stacks(a)
    return packed_lu(checked(a, check_finite))


@adjoint(scipy.linalg.lu_solve, composite=True)
def lu_solve(lu_and_piv: Any, b: Array, trans: int = 0, overwrite_b: bool = False, check_finite: bool = True) -> Array:
    both, pivots = lu_and_piv
    refuse_stacks(both)
    refuse_stacks(b)
    both, b = _transposed(np.asarray(both), trans), checked(b, check_finite)
    order = row_order(pivots, both.shape[0])
    if trans == 0:
        return substitute(both, substitute(both, b[order], True, True), False)
    return substitute(both, substitute(both, b, True), False, True)[np.argsort(order)]


@adjoint(scipy.linalg.lu, composite=True)
def lu(
    a: Array, permute_l: bool = False, overwrite_a: bool = False, check_finite: bool = True, p_indices: bool = False
) -> Any:
    both, pivots = scipy.linalg.lu_factor(a, check_finite=check_finite)
    rows, size = both.shape[0], min(both.shape)
    lower, upper = np.tril(both[:, :size], -1) + np.eye(rows, size, dtype=both.dtype), np.triu(both[:size])
    places = np.argsort(row_order(pivots, rows))
    if permute_l:
        return lower[places], upper
    return places.astype(np.int32) if p_indices else np.eye(rows, dtype=np.real(both).dtype)[places], lower, upper
