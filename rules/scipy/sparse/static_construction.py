"""The constructors of sparse matrices in the static form. Each gathers its values by a constant plan."""

from typing import Any

import numpy as np
from scipy import sparse

from ...annotations import Array
from ..static_form import leave_to_tape, unchanging
from . import plans
from .construction import blocks_at
from .static import Matrix, stand_in


def _made(plan: Any, values: Array, is_array: bool | None, format: Any = None, dtype: Any = None) -> Matrix:
    pattern, source = plan
    values = values[source] if dtype is None else values[source].astype(dtype)
    return Matrix(pattern=pattern, values=values, is_array=is_array).asformat(format)


_BUILT = (sparse.coo_array, sparse.csr_array, sparse.csc_array, sparse.coo_matrix, sparse.csr_matrix, sparse.csc_matrix)


@Matrix.replacing(*_BUILT)
def construct(cls: Any, arg1: Any, shape: Any = None, dtype: Any = None, copy: bool = False) -> Matrix:
    is_array = cls is sparse.coo_array or cls is sparse.csr_array or cls is sparse.csc_array
    if isinstance(arg1, Matrix):
        values = arg1.values if dtype is None else arg1.values.astype(dtype)
        return Matrix(pattern=arg1.pattern, values=values, is_array=is_array) if shape is None else leave_to_tape()
    if not isinstance(arg1, tuple):
        plan = plans.listed(sparse.coo_array, np.asarray(arg1), None, shape) if np.ndim(arg1) == 2 else leave_to_tape()
        return _made(plan, np.ravel(arg1), is_array, None, dtype)
    if len(arg1) == 2 and len(arg1[1]) != 2:
        leave_to_tape()
    data = unchanging(np.asarray(arg1[0]))
    return _made(
        plans.listed(cls if len(arg1) == 3 else sparse.coo_array, data, arg1[1:], shape), data, is_array, None, dtype
    )


@Matrix.replacing(sparse.diags, sparse.diags_array)
def diags(make: Any, diagonals: Any, offsets: Any = 0, shape: Any = None, format: Any = None, dtype: Any = None) -> Any:
    if isinstance(diagonals, list | tuple):
        values = np.concatenate([np.ravel(each) for each in diagonals])
    else:
        values = np.ravel(diagonals)
    plan = plans.rearranged(sparse.diags_array, diagonals, offsets=offsets, shape=shape)
    return _made(plan, values, make is sparse.diags_array, format, dtype)


@Matrix.replacing(sparse.spdiags)
def spdiags(make: Any, data: Any, diags: Any, m: Any = None, n: Any = None, format: Any = None) -> Matrix:
    data = unchanging(np.asarray(data))
    return _made(plans.rearranged(make, data, diags=diags, m=m, n=n), np.ravel(data), False, format)


@Matrix.replacing(sparse.kron)
def kron(make: Any, A: Any, B: Any, format: Any = None) -> Matrix:
    values = (
        np.ravel(A.values[:, None] * B.values) if isinstance(A, Matrix) and isinstance(B, Matrix) else leave_to_tape()
    )
    return Matrix(pattern=blocks_at(A.pattern, B.pattern), values=values, is_array=None).asformat(format)


@Matrix.replacing(sparse.kronsum)
def kronsum(make: Any, A: Any, B: Any, format: Any = None) -> Matrix:
    outer, inner = [sparse.eye_array(stand_in(each).shape[0], dtype=each.values.dtype) for each in (B, A)]
    return (kron(make, outer, A) + kron(make, B, inner)).asformat(format)


@Matrix.replacing(sparse.bmat, sparse.block_array)
def bmat(make: Any, blocks: Any, format: Any = None, dtype: Any = None) -> Matrix:
    patterns = [[None if block is None else stand_in(block).pattern for block in row] for row in blocks]
    values = np.concatenate([block.values for row in blocks for block in row if block is not None])
    return _made(plans.rearranged(make, patterns), values, None, format, dtype)


@Matrix.replacing(sparse.hstack, sparse.vstack, sparse.block_diag)
def stack(make: Any, blocks: Any, format: Any = None, dtype: Any = None) -> Matrix:
    plan = plans.rearranged(make, [stand_in(block).pattern for block in blocks])
    return _made(plan, np.concatenate([block.values for block in blocks]), None, format, dtype)


@Matrix.replacing(sparse.tril, sparse.triu)
def triangle(make: Any, A: Any, k: int = 0, format: Any = None) -> Matrix:
    return _made(plans.rearranged(make, stand_in(A).pattern, k=k), A.values, None, format)


Matrix.made_by(*_BUILT, sparse.eye, sparse.eye_array, sparse.identity, sparse.diags, sparse.diags_array, sparse.spdiags)
