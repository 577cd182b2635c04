"""Rules for scipy.sparse.

The products of a constant matrix with a dense array are here, and run in the static form. Differentiated matrices have
dynamic rules, which `slopes.py` explains.
"""

from typing import Any

import numpy as np
from scipy import sparse

from tangentish import d

from ... import adjoint
from ...annotations import Array
from . import arithmetic, assignment, construction, indexing, static_construction  # noqa: F401

# Whatever the format of a transpose, its products have the rules below.
adjoint(sparse.csr_array.T, constant=True, dtype=sparse.csc_array)


def _check_rank(other: Array) -> None:
    if np.ndim(other) not in (1, 2):  # known when compiling, so that the tape can take over
        raise NotImplementedError("only a sparse matrix times a dense vector or matrix is supported")


@adjoint(sparse.csr_array.__matmul__, linear=True)
def matmul(y: Array, self: Any, other: Array) -> None:
    if len(self.shape) != 2 or other.ndim > 2:
        raise NotImplementedError("only a sparse matrix times a dense vector or matrix is supported")
    # The COO format drops an axis of length one from its result.
    d[other] = np.conj(self.T @ np.conj(d[y]).reshape(self.shape[:1] + other.shape[1:])).reshape(other.shape)


@adjoint(sparse.csr_array.__rmatmul__, linear=True)
def rmatmul(y: Array, self: Any, other: Array) -> None:
    if len(self.shape) != 2 or other.ndim > 2:
        raise NotImplementedError("only a dense vector or matrix times a sparse matrix is supported")
    d[other] = np.conj(self @ np.conj(d[y]).reshape(other.shape[:-1] + self.shape[1:]).T).T.reshape(other.shape)


@adjoint(sparse.csr_array.dot, sparse.coo_array.dot, sparse.csr_matrix.__mul__, composite=True)
def dot(self: Any, other: Array) -> Array:
    _check_rank(other)
    return self @ np.asarray(other)


@adjoint(sparse.csr_matrix.__rmul__, composite=True)
def rmul(self: Any, other: Array) -> Array:
    _check_rank(other)
    return np.asarray(other) @ self
