"""Give the solution of a sparse problem the derivative that its equation implies.

The chord step `x + J⁻¹ varying(r)`, with `r` the residual at `x` and `J⁻¹` a constant inverse, leaves the value of `x`
as it is and makes one more order of its derivatives right. Its adjoint is one solve with the transpose.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from tangentish import d
from tangentish.extend import derivative_order

from ... import adjoint
from ...annotations import Array
from .entries import constant, times, transposed, varying
from .slopes import entries
from .storage import is_sparse

Map = Callable[[Array], Array]


class Inverse:
    """A constant linear map, and its conjugate transpose. Each may run long after the solve that made it."""

    def __init__(self, shape: tuple[int, int], dtype: Any, forward: Map, backward: Map) -> None:
        self.shape, self.dtype, self.maps = shape, np.dtype(dtype), (forward, backward)


def solved(b: Array, inverse: Inverse, is_adjoint: bool) -> Array:
    if np.iscomplexobj(b) and inverse.dtype.kind != "c":
        return solved(b.real, inverse, is_adjoint) + 1j * solved(b.imag, inverse, is_adjoint)
    if not (b.any() and np.isfinite(b).any()):  # the value of a chord step is zero, and needs no solve
        return np.full((inverse.shape[is_adjoint], *b.shape[1:]), np.nan if b.any() else 0.0, inverse.dtype)
    return np.array(inverse.maps[is_adjoint](b.astype(inverse.dtype)), inverse.dtype)


@adjoint(solved, linear=True, numpy_like=False, unsearched=True, dtype="same", rank=lambda b: b)
def solved_rule(x: Array, b: Array, inverse: Inverse, is_adjoint: bool) -> None:
    d[b] = solved(d[x], inverse, not is_adjoint)


def implied(x: Array, residual: Map, inverse: Inverse, is_affine: bool = False) -> Array:
    """The constant solution `x`, with slopes. If the matrix is constant, the problem is affine and one step is all."""
    for _ in range(1 if is_affine else derivative_order()):
        x = x + solved(varying(residual(x)), inverse, False)
    return x


def linear_map(A: Any, is_adjoint: bool = False) -> Map:
    """The differentiable product with a sparse matrix, a dense one or an operator, or with its conjugate transpose."""
    if is_sparse(A):
        pattern, values = entries(A)
        pattern, values = (transposed(pattern), np.conj(values)) if is_adjoint else (pattern, values)
        return lambda x: times(values, x, pattern)
    if isinstance(A, np.ndarray):
        matrix = np.conj(np.asarray(A)).T if is_adjoint else np.asarray(A)
        return lambda x: matrix @ x
    operator = as_operator(A)
    return lambda x: (operator.H if is_adjoint else operator).dot(np.array(x))  # it may write into its argument


@constant
def as_operator(A: Any) -> Any:
    return linalg.aslinearoperator(A)


def is_singular(matrix: Any, factors: Any, slack: float) -> bool:
    """Whether a CSC matrix is within `slack` rounding errors of a singular one, whatever its rows' and columns' units.

    Two steps of inverse iteration estimate the norm of the inverse, once the matrix is equilibrated.
    """
    sizes = np.abs(matrix.data)
    rows = np.bincount(matrix.indices, sizes, matrix.shape[0])
    with np.errstate(all="ignore"):
        columns = np.maximum.reduceat(sizes / rows[matrix.indices], matrix.indptr[:-1])
        x = 2.0 + np.sin(np.arange(len(rows)) ** 2.0)
        for scale_in, scale_out, trans in ((rows, columns, "N"), (columns, rows, "H")):
            x = scale_out * factors.solve((scale_in * x / np.max(np.abs(x))).astype(matrix.dtype), trans)
        return not np.max(np.abs(x)) * slack * np.finfo(matrix.dtype).eps < 1.0


def canonical_columns(A: Any, dtype: Any = None) -> Any:
    """A copy in the form that SuperLU takes."""
    matrix = sparse.csc_array(A, dtype=dtype, copy=True)
    matrix.sum_duplicates()
    return matrix
