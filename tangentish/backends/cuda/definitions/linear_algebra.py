"""Linear algebra."""

import math
from typing import Any

import numpy as np

from ..runtime.uploads import no_device_form
from .table import defines


@defines("numpy.linalg.cholesky")
def _cholesky(a: Any, *, upper: bool = False) -> Any:
    return np.linalg.cholesky(a.mT).mT if upper else np.linalg.cholesky(a)


def _in_stacks(solve: Any, a: Any, b: Any, *options: Any, **more: Any) -> Any:
    columns = b[:, None] if b.ndim == 1 else b
    stack = np.broadcast_shapes(a.shape[:-2], columns.shape[:-2])
    a, columns = (np.broadcast_to(each, stack + each.shape[-2:]) for each in (a, columns))
    solution = solve(a, columns, *options, **more)
    return solution[..., 0] if b.ndim == 1 else solution


@defines("numpy.linalg.solve")
def _solve(a: Any, b: Any) -> Any:
    return _in_stacks(np.linalg.solve, np.asarray(a), np.asarray(b))


@defines("scipy.linalg.solve_triangular")
def _solve_triangular(a: Any, b: Any, *options: Any, **more: Any) -> Any:
    from scipy.linalg import solve_triangular

    a, b = np.asarray(a), np.asarray(b)
    dtype = np.result_type(a.dtype, b.dtype, np.float32)  # CuPy would cast `b` to the dtype of `a`
    return _in_stacks(solve_triangular, np.asarray(a, dtype), np.asarray(b, dtype), *options, **more)


@defines("scipy.linalg.expm")
def _expm(a: Any) -> Any:
    """CuPy's splits off the mean of the diagonal, and if that is large gives zero times infinity. So it gets a root."""
    from scipy.linalg import expm

    a = np.asarray(a)
    largest = float(np.max(np.abs(np.diagonal(a, 0, -2, -1)), initial=0.0))
    halvings = math.ceil(math.log2(largest / 16.0)) if 16.0 < largest < math.inf else 0
    result = np.stack([expm(each) for each in (a / 2.0**halvings).reshape(-1, *a.shape[-2:])]).reshape(a.shape)
    for _ in range(halvings):
        result = result @ result
    return result


@defines("scipy.linalg.svd")
def _svd(a: Any, full_matrices: bool = True, compute_uv: Any = True, **options: Any) -> Any:
    return np.linalg.svd(a, full_matrices, compute_uv)


@defines("scipy.linalg.eigh")
def _eigh(
    a: Any, b: Any = None, *, lower: bool = True, eigvals_only: bool = False, type: int = 1, **options: Any
) -> Any:
    if type != 1 or options.get("subset_by_value") is not None:
        raise no_device_form("scipy.linalg.eigh")
    if b is not None:
        inverse = np.linalg.inv(np.linalg.cholesky(_hermitian(b, lower)))
        a = inverse @ _hermitian(a, lower) @ np.conj(inverse).mT
    values, vectors = np.linalg.eigh(a, "L" if lower else "U")
    first, last = options.get("subset_by_index") or (0, a.shape[-1] - 1)
    values, vectors = values[..., first : last + 1], vectors[..., first : last + 1]
    return values if eigvals_only else (values, vectors if b is None else np.conj(inverse).mT @ vectors)


def _hermitian(a: Any, lower: bool) -> Any:
    """From one triangle."""
    half = np.tril(a, -1) if lower else np.triu(a, 1)
    return half + np.conj(half).mT + np.triu(np.tril(np.real(a)))


@defines("scipy.linalg.pinv")
def _scipys_pinv(a: Any, *, atol: Any = None, rtol: Any = None, return_rank: bool = False, **options: Any) -> Any:
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    rtol = max(a.shape[-2:]) * np.finfo(s.dtype).eps if rtol is None else rtol
    is_kept = s > (atol or 0.0) + rtol * s[..., :1]
    inverse = np.conj(vh).mT @ (np.conj(u).mT * (is_kept / np.where(is_kept, s, 1.0))[..., None])
    return (inverse, np.sum(is_kept, -1)) if return_rank else inverse


@defines("numpy.linalg.cross")
def _cross(x1: Any, x2: Any, *, axis: int = -1) -> Any:
    return np.cross(x1, x2, axis=axis)


@defines("numpy.linalg.svdvals")
def _svdvals(x: Any) -> Any:
    return np.linalg.svd(x, compute_uv=False)


@defines("numpy.linalg.outer")
def _outer(x1: Any, x2: Any) -> Any:
    return np.outer(x1, x2)


@defines("numpy.linalg.tensordot")
def _tensordot(x1: Any, x2: Any, *, axes: Any = 2) -> Any:
    return np.tensordot(x1, x2, axes)


@defines("numpy.vecdot", "numpy.linalg.vecdot")
def _vecdot(x1: Any, x2: Any, *, axis: int = -1) -> Any:
    return np.sum(np.conj(np.moveaxis(x1, axis, -1)) * np.moveaxis(x2, axis, -1), -1)


@defines("numpy.linalg.vector_norm")
def _vector_norm(x: Any, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    size = np.abs(x / 1.0)
    if abs(ord) == math.inf:
        return (np.max if ord > 0 else np.min)(size, axis, keepdims=keepdims)
    if ord == 0:
        return np.sum(size != 0, axis, size.dtype, keepdims=keepdims)
    return np.sum(size**ord, axis, keepdims=keepdims) ** (1 / ord)


@defines("scipy.linalg.norm")
def _norm(a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False, check_finite: bool = True) -> Any:
    return np.linalg.norm(a, ord, axis, keepdims)


@defines("numpy.linalg.pinv")
def _pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = 1e-15) -> Any:
    rtol = max(a.shape[-2:]) * np.finfo(a.dtype).eps if rtol is None else rtol
    return np.linalg.pinv(_hermitian(a, True) if hermitian else a, rtol if rcond is None else rcond)
