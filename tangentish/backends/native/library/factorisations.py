"""Solves, inverses, determinants and Cholesky factors. In a loop, small ones do without LAPACK."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from ....tuning import MAX_FACTORISED_ROWS
from ..loops import opcodes as ops
from ..loops.code import Literal, Use, Whole, formula
from ..loops.integers import ONE
from ..loops.values import Array, Numeric, Scalar, constant
from ..loops.writer import Writer
from .creation import as_array
from .diagonals import eye, fold_triangle, mirror_triangle, tril
from .elementwise import apply
from .products import matmul, operand
from .shaping import with_shape
from .table import FasterInNumPy, IfSmall, lowers


def _if_small(lowering: Callable[..., Any]) -> Callable[..., IfSmall]:
    """Restrict a lowering to loops in which its operand `a` is a small square matrix of float64."""

    def choose(w: Writer, *args: Any, **options: Any) -> IfSmall:
        if not w.in_loop:
            raise FasterInNumPy
        given = inspect.signature(lowering).bind(w, *args, **options).arguments
        given |= {name: as_array(w, given[name]) for name in ("a", "b") if name in given}
        arrays = [each for each in given.values() if isinstance(each, Array)]
        if len(given["a"].shape) != 2 or any(each.dtype is not np.float64 or len(each.shape) > 2 for each in arrays):
            raise FasterInNumPy
        return IfSmall(w.equate(*given["a"].shape), MAX_FACTORISED_ROWS, functools.partial(lowering, **given))

    return choose


def _factorised(w: Writer, a: Array) -> tuple[tuple[Whole, Whole], Numeric]:
    """The LU factors with their order of rows, and the determinant."""
    lu, rows = w.copy(a, hint="lu").variable, w.allocate(np.int64, a.shape[:1], "rows").variable
    call = ops.FACTORISE(Whole(lu, Use.WRITE), Whole(rows, Use.WRITE), dtype=np.float64)
    determinant = w.temporary(call, "determinant")
    w.require(formula(ops.NOT(ops.MATH["isnan"](ops.A))), determinant)
    return (Whole(lu, Use.READ), Whole(rows, Use.READ)), Scalar(determinant, a.dtypes)


def _columns(w: Writer, a: Array, b: Array) -> Array:
    """A copy of the right-hand side, as a matrix."""
    if not b.shape:
        raise FasterInNumPy
    return w.copy(with_shape(w, b, (w.equate(a.shape[0], b.shape[0]), (*b.shape, ONE)[1])))


def _solve(w: Writer, a: Array, b: Array) -> Array:
    (factors, _), columns = _factorised(w, a), _columns(w, a, b)
    w.do(ops.SOLVE_FACTORISED, *factors, Whole(columns.variable, Use.WRITE))
    return with_shape(w, columns, b.shape)


def _inverse(w: Writer, a: Array) -> Array:
    return _solve(w, a, eye(w, Scalar.of(a.shape[0])))


def _determinant(w: Writer, a: Array) -> Numeric:
    determinant = _factorised(w, a)[1]
    w.require(formula(ops.LT(1e-250, ops.ABS(ops.A), 1e250)), determinant[()])
    return determinant


def _slogdet(w: Writer, a: Array) -> tuple[Numeric, Numeric]:
    determinant = _determinant(w, a)
    return apply(np.sign, w, determinant), apply(np.log, w, apply(np.absolute, w, determinant))


def _scaled_inverse(w: Writer, scale: Any, a: Array) -> Numeric:
    return apply(np.multiply, w, scale, _inverse(w, a))


def _cofactors(w: Writer, a: Array, determinant: Any) -> Numeric:
    return apply(np.multiply, w, determinant, _inverse(w, a).flipped)


def _cholesky(w: Writer, a: Array, *, upper: Any = False) -> Array:
    root = tril(w, a.flipped if constant(upper) else a)
    call = ops.CHOLESKY(Whole(root.variable, Use.WRITE), dtype=np.bool_)
    w.require(ops.IDENTITY, w.temporary(call, "is_definite"))
    return w.copy(root.flipped) if constant(upper) else root


def _substitute(w: Writer, a: Array, b: Array, lower: Any, unit_diagonal: Any = False) -> Array:
    columns, options = _columns(w, a, b), (Literal(bool(constant(each)), np.bool_) for each in (lower, unit_diagonal))
    operands = operand(w, a), Whole(columns.variable, Use.WRITE), *options
    w.require(ops.IDENTITY, w.temporary(ops.SUBSTITUTE(*operands, dtype=np.bool_), "is_regular"))
    return with_shape(w, columns, b.shape)


def _solve_with_root(w: Writer, matrix: Array, a: Array, b: Array) -> Array:
    return _substitute(w, a.flipped, _substitute(w, a, b, True), False)


def _cholesky_adjoint(w: Writer, a: Array, b: Array) -> Numeric:
    """The adjoint of a matrix, from its Cholesky factor `a` and that factor's adjoint `b`."""
    middle = mirror_triangle(w, as_array(w, matmul(w, a.flipped, tril(w, b))))
    both = _substitute(w, a.flipped, _substitute(w, a.flipped, middle, False).flipped, False)
    return apply(np.multiply, w, Scalar.of(0.5), fold_triangle(w, both))


_LOWERINGS: dict[Any, Callable[..., Any]] = {
    np.linalg.solve: _solve,
    np.linalg.inv: _inverse,
    np.linalg.det: _determinant,
    np.linalg.slogdet: _slogdet,
    np.linalg.cholesky: _cholesky,
    "tangentish_rules.numpy.determinants:scaled_inverse": _scaled_inverse,
    "tangentish_rules.numpy.determinants:cofactors": _cofactors,
    "tangentish_rules.numpy.solving:cholesky_adjoint": _cholesky_adjoint,
    "tangentish_rules.scipy.linalg_solvers:substitute": _substitute,
    "tangentish_rules.scipy.linalg_solvers:solve_with_root": _solve_with_root,
}
for _operation, _lowering in _LOWERINGS.items():
    lowers(_operation)(_if_small(_lowering))
