"""The matrix product. `np.conj` vanishes from the generated code wherever its operand is real."""

import math
import operator

import numpy as np

from tangentish import d
from tangentish.extend import unbroadcast

from .. import adjoint
from ..annotations import Array


@adjoint(np.matmul, operator.matmul, multilinear=True, dtype="same")
def matmul(y: Array, x1: Array, x2: Array) -> None:
    a, b = np.conj(x1), np.conj(x2)
    if x1.ndim == 1 and x2.ndim == 1:
        d[x1] = d[y] * b
        d[x2] = d[y] * a
    elif x2.ndim == 1:
        d[x1] = d[y][..., None] * b
        d[x2] = d[y] @ a if x1.ndim == 2 else d[y].ravel() @ as_rows(a)
    elif x1.ndim == 1:
        d[x1] = b @ d[y] if x2.ndim == 2 else d[y].ravel() @ as_rows(b.mT)
        d[x2] = a[:, None] * (d[y] if x2.ndim == 2 else d[y][..., None, :])
    elif x2.ndim == 2:  # a stack times one matrix is one large product
        d[x1] = d[y] @ b.T
        d[x2] = a.T @ d[y] if x1.ndim == 2 else as_rows(a).T @ as_rows(d[y])
    else:
        d[x1] = unbroadcast(d[y] @ b.mT, x1.shape)
        d[x2] = unbroadcast(a.mT @ d[y], x2.shape)


def as_rows(stack: Array) -> Array:
    return stack.reshape(math.prod(stack.shape[:-1]), stack.shape[-1])


@adjoint(as_rows, linear=True, view="sometimes", rank=2)
def as_rows_rule(y: Array, stack: Array) -> None:
    d[stack] = d[y].reshape(stack.shape)
