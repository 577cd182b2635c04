"""Diagonals and triangles."""

import functools
from typing import Any

import numpy as np

from ..loops import opcodes as ops
from ..loops.code import Apply, Opcode, formula
from ..loops.integers import Linear
from ..loops.opcodes import WHERE, A, B, C, D
from ..loops.values import Array, Scalar, Uncompilable, constant, integer
from ..loops.writer import Writer
from ..runtime.notation import LARGEST_INTEGER
from .creation import as_array, dtype_of, full
from .elementwise import apply, numbers
from .reductions import total
from .table import FasterInNumPy, lowers


def _offset(option: Any) -> int:
    if type(offset := constant(option)) is not int or abs(offset) >= LARGEST_INTEGER:
        raise Uncompilable("this offset")
    return offset


def _band(test: Opcode, w: Writer, N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Array:
    for length in (shape := (integer(N), integer(N if M is None else M))):
        w.require_at_least_zero(length)
    return w.tabulate(dtype_of(dtype), shape, lambda at: test(at[0] + _offset(k), at[1], dtype=np.bool_))


eye = lowers(np.eye)(functools.partial(_band, ops.EQ))
lowers(np.tri)(functools.partial(_band, ops.GE))
lowers(np.identity)(lambda w, n, dtype=None: eye(w, n, dtype=dtype))


def _triangle(test: Opcode, w: Writer, m: Any, k: Any = 0) -> Array:
    if len((array := as_array(w, m)).shape) < 2:
        raise Uncompilable("a triangle of a vector")

    def entry(at: Any) -> Apply:
        operands = at[-2] + _offset(k), at[-1], array[at], ops.cast(Scalar.of(False)[()], array.dtype)
        return formula(WHERE(test(A, B), C, D))(*operands, dtype=array.dtype)

    return w.tabulate(array.dtype, array.shape, entry)


tril = lowers(np.tril)(functools.partial(_triangle, ops.GE))
lowers(np.triu)(functools.partial(_triangle, ops.LE))


@lowers(np.diagonal, ".diagonal")
def diagonal(w: Writer, a: Any, offset: Any = 0) -> Array:
    if len(numbers(a)[0].shape) != 2:
        raise Uncompilable("a diagonal of what is not a matrix")
    down, across = max(-_offset(offset), 0), max(_offset(offset), 0)
    rows, columns = a.shape[0] - down, a.shape[1] - across
    w.require_at_least_zero(rows)
    w.require_at_least_zero(columns)
    if (excess := (rows - columns).constant) is None:
        length = w.computed(ops.MIN, rows, columns, hint="length", least=0)
    else:
        length = columns if excess > 0 else rows
    view: Array = a.view([length], lambda at: [ops.affine(at[0], 1, Linear.of(start)) for start in (down, across)])
    return view


lowers(np.trace, ".trace")(lambda w, a: total(w, diagonal(w, a)))


@lowers("tangentish_rules.numpy.diagonals:matrices_with_diagonal")
def _with_diagonal(w: Writer, entries: Any, rows: Any, columns: Any, offset: Any) -> Array:
    if len(numbers(entries)[0].shape) != 1:
        raise Uncompilable("the diagonals of a stack")
    result = full(w, (rows, columns), Scalar.of(0), entries.dtype)
    w.assign(diagonal(w, result, offset), entries)
    return result


@lowers(np.diag)
def _diag(w: Writer, v: Any, k: Any = 0) -> Array:
    array = as_array(w, v)
    if len(array.shape) != 1:
        return diagonal(w, array, k)
    size = Scalar.of(array.shape[0] + abs(_offset(k)))
    return _with_diagonal(w, array, size, size, k)


def _halved(w: Writer, matrix: Array, lower: Any) -> Array:
    """One triangle, with half of the diagonal."""
    if len(matrix.shape) != 2 or matrix.dtype is not np.float64:
        raise FasterInNumPy
    w.equate(*matrix.shape)
    is_inside = ops.GT if constant(lower) else ops.LT
    entry = formula(WHERE(is_inside(A, B), C, WHERE(ops.EQ(A, B), ops.MUL(0.5, C), 0.0)))
    return w.tabulate(matrix.dtype, matrix.shape, lambda at: entry(*at, matrix[at], dtype=matrix.dtype))


def _symmetrised(w: Writer, matrix: Array) -> Array:
    return as_array(w, apply(np.add, w, matrix, matrix.flipped))


@lowers("tangentish_rules.numpy.hermitian:mirror_triangle")
def mirror_triangle(w: Writer, a: Array, lower: Any = True, conjugate: Any = True) -> Array:
    return _symmetrised(w, _halved(w, a, lower))


@lowers("tangentish_rules.numpy.hermitian:fold_triangle")
def fold_triangle(w: Writer, a: Array, lower: Any = True, conjugate: Any = True) -> Array:
    return _halved(w, _symmetrised(w, a), lower)
