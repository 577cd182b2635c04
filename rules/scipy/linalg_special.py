"""Matrices that are laid out from vectors and blocks."""

from typing import Any

import numpy as np
import scipy.linalg

from .. import adjoint
from ..annotations import Array
from ..numpy.precision import in_double
from .linalg_solvers import checked, refuse_stacks


def _vector(c: Array) -> Array:
    refuse_stacks(c, 1)  # SciPy flattens a batch or not, depending on its version
    return np.ravel(c)


@adjoint(scipy.linalg.block_diag, composite=True, dtype="same")
def block_diag(*arrs: Array) -> Array:
    blocks = [np.atleast_2d(each) for each in arrs]
    is_stack = max([block.ndim for block in blocks]) > 2
    batch = np.broadcast_shapes(*[block.shape[:-2] for block in blocks]) if is_stack else ()
    shape = (*batch, sum([block.shape[-2] for block in blocks]), sum([block.shape[-1] for block in blocks]))
    result = np.zeros(shape, np.result_type(*[block.dtype for block in blocks]))
    row, column = 0, 0
    for block in blocks:
        result[..., row : row + block.shape[-2], column : column + block.shape[-1]] = block
        row, column = row + block.shape[-2], column + block.shape[-1]
    return result


@adjoint(scipy.linalg.toeplitz, composite=True, dtype="same")
def toeplitz(c: Array, r: Array = None) -> Array:
    c = _vector(c)
    r = np.conj(c) if r is None else _vector(r)
    return np.concatenate([r[:0:-1], c])[np.arange(c.size)[:, None] + np.arange(r.size - 1, -1, -1)]


@adjoint(scipy.linalg.hankel, composite=True, dtype="same")
def hankel(c: Array, r: Array = None) -> Array:
    c = _vector(c)
    r = np.zeros_like(c) if r is None else _vector(r)
    return np.concatenate([c, r[1:]])[np.arange(c.size)[:, None] + np.arange(r.size)]


@adjoint(scipy.linalg.circulant, composite=True, dtype="same")
def circulant(c: Array) -> Array:
    c = _vector(c)
    return c[np.arange(c.size)[:, None] - np.arange(c.size)]


def _toeplitz_of(c_or_cr: Any) -> Array:
    return scipy.linalg.toeplitz(*c_or_cr) if isinstance(c_or_cr, tuple) else scipy.linalg.toeplitz(c_or_cr)


@adjoint(scipy.linalg.solve_toeplitz, composite=True)
def solve_toeplitz(c_or_cr: Any, b: Array, check_finite: bool = True) -> Array:
    refuse_stacks(b)
    return np.linalg.solve(in_double(checked(_toeplitz_of(c_or_cr), check_finite)), checked(b, check_finite))


@adjoint(scipy.linalg.matmul_toeplitz, composite=True)
def matmul_toeplitz(c_or_cr: Any, x: Array, check_finite: bool = False, workers: Any = None) -> Array:
    del workers
    refuse_stacks(x)
    return in_double(checked(_toeplitz_of(c_or_cr), check_finite)) @ checked(x, check_finite)


def convolution_index(size: int, n: int, mode: str) -> Array:
    """One more than the position of each entry in the kernel, and 0 outside it."""
    return scipy.linalg.convolution_matrix(np.arange(1, size + 1), n, mode)


adjoint(convolution_index, constant=True, dtype=np.intp, rank=2)


@adjoint(scipy.linalg.convolution_matrix, composite=True, dtype="same")
def convolution_matrix(a: Array, n: int, mode: str = "full") -> Array:
    a = _vector(a)
    return np.concatenate([np.zeros(1, a.dtype), a])[convolution_index(a.size, n, mode)]


@adjoint(scipy.linalg.companion, composite=True, dtype="float")
def companion(a: Array) -> Array:
    a = _vector(a)
    first = -a[1:] / a[0]
    return np.concatenate([first[None], np.eye(a.size - 2, a.size - 1, dtype=first.dtype)])


@adjoint(scipy.linalg.leslie, composite=True, dtype="same")
def leslie(f: Array, s: Array) -> Array:
    f, s = _vector(f), _vector(s)
    result = np.zeros((f.size, f.size), np.result_type(f.dtype, s.dtype))
    result[0] = f
    result[np.arange(1, f.size), np.arange(f.size - 1)] = s
    return result


@adjoint(scipy.linalg.fiedler, composite=True)
def fiedler(a: Array) -> Array:
    a = _vector(a)
    return np.abs(a[:, None] - a)


@adjoint(scipy.linalg.khatri_rao, composite=True, dtype="same")
def khatri_rao(a: Array, b: Array) -> Array:
    blocks = np.asarray(a)[..., :, None, :] * np.asarray(b)[..., None, :, :]
    return blocks.reshape((*blocks.shape[:-3], blocks.shape[-3] * blocks.shape[-2], blocks.shape[-1]))


@adjoint(scipy.linalg.diagsvd, composite=True, dtype="same")
def diagsvd(s: Array, M: int, N: int) -> Array:
    s = _vector(s)
    result = np.zeros((M, N), s.dtype)
    result[np.arange(min(M, N)), np.arange(min(M, N))] = s
    return result


adjoint(scipy.linalg.issymmetric, scipy.linalg.ishermitian, scipy.linalg.bandwidth, constant=True)
adjoint(scipy.linalg.hadamard, scipy.linalg.pascal, scipy.linalg.invpascal, scipy.linalg.invhilbert, constant=True)
adjoint(scipy.linalg.hilbert, scipy.linalg.helmert, constant=True, dtype=np.float64, rank=2)
adjoint(scipy.linalg.dft, constant=True, dtype=np.complex128, rank=2)
