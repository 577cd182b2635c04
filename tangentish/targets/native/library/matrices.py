"""Products, inverses and solves. Small ones are loops, and large ones go to NumPy's BLAS and LAPACK."""

import operator
from typing import Any

import numpy as np

from .... import runtime
from ..loops.code import Apply, Expression, Use, Whole, cast
from ..loops.integers import ONE, Linear
from ..loops.layouts import contiguous
from ..loops.values import Array, Indices, Numeric, Scalar, Uncompilable, kind_of, machine_type
from ..loops.writer import Writer
from .creation import as_array, eye
from .elementwise import apply, convert, numbers, promoted, require_everywhere
from .reductions import SUM, finished, reduce
from .shaping import with_shape
from .table import FasterInNumPy, lowers

# In a loop. Past these, the time of a trip is that of BLAS or LAPACK, and the whole loop is left to NumPy.
_LARGEST_MATRIX_FOR_VECTOR, _LARGEST_FACTORISED = 2**18, 48
_LARGEST_UNROLLED = 4


def operand(w: Writer, array: Array) -> Expression:
    """An array to be read by the runtime, which takes a transposed one as it is."""
    if not array.is_contiguous and len(array.shape) > 1 and array.flipped.is_contiguous:
        return Apply("transposed({0})", (Whole(contiguous(w, array.flipped), Use.READ),))
    return Whole(contiguous(w, array), Use.READ)


def _contracted(w: Writer, a: Array, b: Array, order: str) -> Array:
    """`a[i, k] * b[k, j]` summed over `k`, with the loops in this order."""
    lengths = {"i": a.shape[0], "k": a.shape[1], "j": b.shape[1]}

    def term(indices: Indices) -> Expression:
        at = dict(zip(order, indices, strict=True))
        return Apply("{0} * {1}", (a[at["i"], at["k"]], b[at["k"], at["j"]]), a.dtype)

    product = reduce(w, SUM, [lengths[each] for each in order], {order.index("k")}, term, a.dtype)
    return with_shape(w, product, (lengths["i"], lengths["j"]))


@lowers(operator.matmul, np.matmul, ".__matmul__")
def matmul(w: Writer, x1: Any, x2: Any) -> Numeric:
    dtype = machine_type(promoted(x1, x2))
    a, b = (as_array(w, convert(w, each, dtype)) for each in (x1, x2))
    if not a.shape or not b.shape or kind_of(dtype) not in "fc":
        raise Uncompilable("a product of this rank or dtype")
    w.equate(a.shape[-1], b.shape[-2:][0])
    if len(a.shape) == len(b.shape) == 1:
        terms = as_array(w, apply(np.multiply, w, a, b))
        wide = np.float64 if dtype is np.float32 else dtype
        return convert(w, finished(w, reduce(w, SUM, a.shape, {0}, terms.__getitem__, wide), {0}), dtype)
    shape = (*w.broadcast(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *b.shape[1:][-1:])
    if {len(a.shape), len(b.shape)} == {1, 2} and w.in_loop:
        matrix, vector = (a, b) if len(a.shape) == 2 else (b.flipped, a)
        w.require_at_least_zero(w.size(matrix.shape) * -1 + _LARGEST_MATRIX_FOR_VECTOR)
        by_rows = matrix.steps()[1][-1]
        column = with_shape(w, vector, (vector.shape[0], ONE))
        return with_shape(w, _contracted(w, matrix, column, "ikj" if by_rows else "kij"), shape)
    if len(a.shape) == len(b.shape) == 2:
        if all(0 < (each.constant or 0) <= _LARGEST_UNROLLED for each in (*a.shape, *b.shape)):
            return _contracted(w, a, b, "ijk")
    operands, product = (operand(w, a), operand(w, b)), w.allocate(dtype, shape)
    if len(a.shape) == len(b.shape) == 2 and w.in_loop and kind_of(dtype) == "f":
        w.do("multiply(memory, {0}, {1}, {2})", *operands, Whole(product.variable, Use.WRITE))
    else:
        w.do("in_numpy(memory, 'matmul', ({0}, {1}, {2}), 'None')", *operands, Whole(product.variable, Use.WRITE))
    return product


@lowers(np.dot, ".dot")
def _dot(w: Writer, a: Any, b: Any) -> Numeric:
    if not all(0 < len(each.shape) < 3 for each in numbers(a, b)):
        raise Uncompilable("dot of this rank")
    return matmul(w, a, b)


@lowers(np.outer)
def _outer(w: Writer, a: Any, b: Any) -> Numeric:
    if any(len(each.shape) != 1 for each in numbers(a, b)):
        raise Uncompilable("the outer product of what are not vectors")
    return apply(np.multiply, w, with_shape(w, a, (a.shape[0], ONE)), b)


@lowers("tangentish_rules.numpy.products.cross_product")
def _cross(w: Writer, a: Any, b: Any) -> Array:
    if not all(each.shape for each in numbers(a, b)) or kind_of(machine_type(promoted(a, b))) != "f":
        raise Uncompilable("a cross product of this rank or dtype")
    *stack, length = w.broadcast(a.shape, b.shape)
    for each in (a.shape[-1], b.shape[-1]):
        w.equate(each, Linear.of(3))
    result = w.allocate(machine_type(promoted(a, b)), (*stack, length))
    with w.each(stack) as at:
        for i, j, k in (map(Linear.of, order) for order in ((0, 1, 2), (1, 2, 0), (2, 0, 1))):
            factors = tuple(cast(each, result.dtype) for each in (a[*at, j], b[*at, k], a[*at, k], b[*at, j]))
            w.store(result[*at, i], Apply("{0} * {1} - {2} * {3}", factors, result.dtype))
    return result


@lowers(runtime.guarded_product)
def _guarded_product(w: Writer, product: Any, a: Any, b: Any) -> Numeric:
    lowering = {"matmul": matmul, np.matmul: matmul, np.dot: _dot, np.outer: _outer}.get(product)
    if not lowering:
        raise Uncompilable("this product")
    result: Numeric = lowering(w, a, b)
    require_everywhere(w, "{0} == {0}", result)
    return result


def _factorised(w: Writer, a: Any) -> tuple[tuple[Whole, Whole], Numeric]:
    """The LU factors with their order of rows, and the determinant."""
    if len(numbers(a)[0].shape) != 2 or a.dtype is not np.float64 or not w.in_loop:
        raise FasterInNumPy
    size = w.equate(*a.shape)
    w.require_at_least_zero(size * -1 + _LARGEST_FACTORISED)
    lu, rows = w.copy(a, hint="lu").variable, w.allocate(np.int64, [size], "rows").variable
    call = Apply("factorise({0}, {1})", (Whole(lu, Use.WRITE), Whole(rows, Use.WRITE)), np.float64, acts=True)
    return (Whole(lu, Use.READ), Whole(rows, Use.READ)), Scalar(w.temporary(call, "determinant"), a.dtypes)


@lowers(np.linalg.solve)
def _solve(w: Writer, a: Any, b: Any) -> Array:
    if len(numbers(b)[0].shape) not in (1, 2) or b.dtype is not np.float64:
        raise FasterInNumPy
    factors, _ = _factorised(w, a)
    columns = w.copy(with_shape(w, b, (w.equate(a.shape[0], b.shape[0]), (*b.shape, ONE)[1])))
    w.do("substitute({0}, {1}, {2})", *factors, Whole(columns.variable, Use.WRITE))
    return with_shape(w, columns, b.shape)


@lowers(np.linalg.inv)
def _inverse(w: Writer, a: Any) -> Array:
    factors, _ = _factorised(w, a)
    inverse = eye(w, Scalar.of(a.shape[0]))
    w.do("substitute({0}, {1}, {2})", *factors, Whole(inverse.variable, Use.WRITE))
    return inverse


@lowers(np.linalg.det)
def _determinant(w: Writer, a: Any) -> Numeric:
    determinant = _factorised(w, a)[1]
    w.require("1e-250 < abs({0}) < 1e250", determinant[()])
    return determinant


@lowers(np.linalg.slogdet)
def _slogdet(w: Writer, a: Any) -> tuple[Numeric, Numeric]:
    determinant = _determinant(w, a)
    return apply(np.sign, w, determinant), apply(np.log, w, apply(np.absolute, w, determinant))


@lowers("tangentish_rules.numpy.determinants.scaled_inverse")
def _scaled_inverse(w: Writer, scale: Any, a: Any) -> Numeric:
    return apply(np.multiply, w, scale, _inverse(w, a))


@lowers("tangentish_rules.numpy.determinants.cofactors")
def _cofactors(w: Writer, a: Any, determinant: Any) -> Numeric:
    return apply(np.multiply, w, determinant, _inverse(w, a).flipped)
