"""Direct solves with a differentiated sparse matrix. One factorisation serves the value and every derivative."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from tangentish.extend import is_differentiated, unsupported

from ...annotations import Array
from .entries import constant, constant_of
from .formulas import dynamic, for_each, plainly
from .inverses import Inverse, Map, canonical_columns, implied, is_singular, linear_map
from .slopes import dense
from .storage import detached, is_sparse

_SINGULAR = "the matrix is singular to working precision, or not finite, so the solution has no derivative"


def _require_regular(matrix: Any, factors: Any) -> None:
    if matrix.shape[0] and is_singular(matrix, factors, 10.0):
        unsupported(_SINGULAR)


@constant_of(dtype=linalg.SuperLU)
def factorise(A: Any, b: Array, permc_spec: Any) -> Any:
    """The factors that `spsolve(A, b)` would use."""
    matrix = canonical_columns(A, np.result_type(getattr(A, "dtype", float), b.dtype, np.float32))
    try:
        factors = linalg.splu(matrix, permc_spec)
    except RuntimeError:
        raise NotImplementedError(_SINGULAR) from None
    _require_regular(matrix, factors)
    return factors


@constant_of(dtype=Inverse)
def inverse_of(factors: Any, trans: str, dtype: Any) -> Inverse:
    def backward(b: Array) -> Array:
        return np.conj(factors.solve(np.conj(b))) if trans == "T" else factors.solve(b, "H" if trans == "N" else "N")

    return Inverse(factors.shape, dtype, lambda b: factors.solve(b, trans), backward)


def _solution(factors: Any, product: Map, b: Array, trans: str = "N") -> Array:
    x = plainly(factors.solve, b, trans)
    return implied(x, lambda x: b - product(x), inverse_of(factors, trans, x.dtype), not is_differentiated(product))


@dynamic(linalg.spsolve)
def spsolve(A: Any, b: Any, permc_spec: Any = None, use_umfpack: bool = True) -> Any:
    del use_umfpack
    if is_sparse(A) and A.format in ("csr", "csc"):
        A.sum_duplicates()
    matrix, columns = A if is_sparse(A) else np.asarray(A), dense(b)
    if columns.shape[1:] == (1,):
        columns = columns[:, 0]
    x = _solution(factorise(matrix, columns, permc_spec), linear_map(matrix), columns)
    if not is_sparse(b) or x.ndim == 1:
        return x
    return type(A)(x) if is_sparse(A) and A.format in ("csr", "csc") else sparse.csc_array(x)


@dynamic(linalg.spsolve_triangular)
def spsolve_triangular(
    A: Any,
    b: Any,
    lower: bool = True,
    overwrite_A: bool = False,
    overwrite_b: bool = False,
    unit_diagonal: bool = False,
) -> Array:
    del overwrite_A, overwrite_b  # they only allow SciPy to leave scratch values behind
    b = np.asarray(b)
    x = plainly(linalg.spsolve_triangular, detached(A), b, lower, unit_diagonal=unit_diagonal)
    triangle = sparse.tril(A, -int(unit_diagonal)) if lower else sparse.triu(A, int(unit_diagonal))
    if unit_diagonal:
        triangle = triangle + sparse.eye_array(len(b), dtype=triangle.dtype)
    product = linear_map(triangle)
    return implied(x, lambda x: b - product(x), _substitution(triangle, lower, x, b), not is_differentiated(A))


@constant
def _substitution(triangle: Any, lower: bool, x: Array, b: Array) -> Inverse:
    matrix = sparse.csr_array(triangle, copy=True)
    if not np.all(np.abs(matrix @ x - b) <= np.sqrt(np.finfo(x.dtype).eps) * (abs(matrix) @ np.abs(x))):
        unsupported("the result does not solve the triangular system; remove the entries of the other triangle")
    return Inverse(
        matrix.shape,
        x.dtype,
        lambda b: linalg.spsolve_triangular(matrix, b, lower),
        lambda b: linalg.spsolve_triangular(matrix.conj().T.tocsr(), b, not lower),
    )


class Factors:
    """Stands for the `SuperLU` of a differentiated matrix, which has no room to remember that matrix."""

    def __init__(self, factors: Any, matrix: Any, is_complete: bool) -> None:
        self.factors, self.matrix, self.is_complete = factors, matrix, is_complete
        self.shape, self.nnz, self.perm_r, self.perm_c = factors.shape, factors.nnz, factors.perm_r, factors.perm_c

    def solve(self, rhs: Array, trans: str = "N") -> Array:
        return self.factors.solve(rhs, trans)

    @property
    def L(self) -> Any:
        return self.factors.L

    @property
    def U(self) -> Any:
        return self.factors.U


@for_each(linalg.splu, linalg.spilu)
def splu(operation: Any, A: Any, *options: Any, **keywords: Any) -> Factors:
    if is_sparse(A) and A.format == "csc":
        A.sum_duplicates()
    matrix = sparse.csc_array(A, copy=True)
    matrix.sum_duplicates()
    return Factors(factors_by(operation, matrix, *options, **keywords), matrix, operation is linalg.splu)


@constant_of(dtype=linalg.SuperLU)
def factors_by(operation: Any, matrix: Any, /, *options: Any, **keywords: Any) -> Any:
    factors = operation(matrix, *options, **keywords)
    if operation is linalg.splu:
        _require_regular(matrix, factors)
    return factors


@dynamic(linalg.factorized)
def factorized(A: Any) -> Any:
    return linalg.splu(A).solve


@dynamic(Factors.solve)
def solve(self: Factors, rhs: Array, trans: str = "N") -> Array:
    if not is_differentiated(self.matrix):
        return self.factors.solve(rhs, trans)
    if not self.is_complete:
        unsupported("an incomplete factorisation has no derivative, and can only precondition one of SciPy's solvers")
    product = linear_map(self.matrix, trans != "N")
    conjugated = (lambda x: np.conj(product(np.conj(x)))) if trans == "T" else product
    return _solution(self.factors, conjugated, np.asarray(rhs), trans)


@dynamic(Factors.L.fget, Factors.U.fget)  # type: ignore[attr-defined]
def triangle(self: Factors) -> Any:
    unsupported("the factors of a differentiated matrix have no derivative, but its solves do")
