"""Products of vectors, matrices and tensors. The runtime picks loops or BLAS for matrices, by their size."""

import operator
import string
from typing import Any

import numpy as np

from .... import runtime
from ....tuning import MAX_UNROLLED_LENGTH
from ..loops import opcodes as ops
from ..loops.code import Expression, Use, Whole, formula
from ..loops.integers import ONE, ZERO, Linear, all_same
from ..loops.layouts import contiguous, reshaped
from ..loops.opcodes import A, B, C, D
from ..loops.values import Array, Numeric, Scalar, Uncompilable, axes_of, constant, kind_of, lengths, machine_type
from ..loops.writer import Writer
from .creation import as_array, expand
from .elementwise import IS_NOT_NAN, apply, combine, convert, numbers, promoted, require_everywhere
from .reductions import summed, total
from .shaping import ravel, with_shape
from .table import lowering_for, lowers

_CROSS_TERM = formula(ops.SUB(ops.MUL(A, B), ops.MUL(C, D)))
_PRODUCT_UNLESS_ZERO = formula(ops.WHERE(ops.OR(ops.EQ(A, 0), ops.EQ(B, 0)), C, ops.MUL(A, B)))


def operand(w: Writer, array: Array) -> Expression:
    """An array as a read-only operand of the runtime. A strided view is copied, unless it is just transposed."""
    if not array.is_contiguous and len(array.shape) > 1 and array.flipped.is_contiguous:
        return ops.TRANSPOSED(Whole(contiguous(w, array.flipped), Use.READ))
    return Whole(contiguous(w, array), Use.READ)


def _factors(w: Writer, *operands: Any) -> list[Array]:
    arrays = [as_array(w, each) for each in operands]
    if kind_of(dtype := machine_type(promoted(*arrays))) not in "fc":
        raise Uncompilable("a product of this dtype")
    return [as_array(w, convert(w, each, dtype)) for each in arrays]


@lowers(operator.matmul, np.matmul, ".__matmul__")
def matmul(w: Writer, x1: Any, x2: Any) -> Numeric:
    a, b = _factors(w, x1, x2)
    if not a.shape or not b.shape:
        raise Uncompilable("a matrix product with a number")
    w.equate(a.shape[-1], b.shape[-2:][0])
    if len(a.shape) == len(b.shape) == 1:
        return total(w, apply(np.multiply, w, a, b))
    shape = (*w.broadcast(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *b.shape[1:][-1:])
    a = with_shape(w, a, (ONE, *a.shape)) if len(a.shape) == 1 else a
    b = with_shape(w, b, (*b.shape, ONE)) if len(b.shape) == 1 else b
    return with_shape(w, _product(w, a, b), shape)


def _product(w: Writer, a: Array, b: Array) -> Array:
    """The product of two matrices, or stacks of them, that have the same dtype."""
    stack, (rows, inner), columns = w.broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-2:], b.shape[-1]
    if inner.same(1):
        return as_array(w, apply(np.multiply, w, a, b))
    if not stack and all(0 < (each.constant or 0) <= MAX_UNROLLED_LENGTH for each in (rows, inner, columns)):
        return _summed_products(w, "ik", "kj", "ij", a, b)
    if stack and len(b.shape) == 2 and a.is_contiguous:  # one tall product
        return with_shape(w, _product(w, with_shape(w, a, (w.size(a.shape[:-1]), inner)), b), (*stack, rows, columns))
    a, b = (_spread(w, each, stack) for each in (a, b))
    if not stack:
        a = _with_whole_rows(w, a)
        wider = _with_whole_rows(w, b)
        b = wider if a.shape[1].same(inner) or wider.shape[0].same(inner) else b  # one must tell the inner length
    operands, product = (operand(w, a), operand(w, b)), w.allocate(a.dtype, (*stack, rows, columns))
    w.do(ops.MATMUL, *operands, inner, Whole(product.variable, Use.WRITE))
    return product


def _with_whole_rows(w: Writer, block: Array) -> Array:
    """A contiguous matrix that starts with this block of a larger array, which BLAS can then read in place."""
    if block.is_contiguous or block.flipped.is_contiguous or any(each.same(1) for each in block.shape):
        return block
    full = block.variable.shape or ()
    units = [[int(axis == each) for each in range(len(full))] for axis in range(len(full))]
    for stored in (block, block.flipped):
        down, across = stored.steps()
        if across == units[-1] and down in units[:-1]:
            wider = reshaped(w, stored, (stored.shape[0], w.size(full[units.index(down) + 1 :])))  # type: ignore[arg-type]
            return wider if stored is block else wider.flipped
    return block


def _spread(w: Writer, array: Array, stack: tuple[Linear, ...]) -> Array:
    """Broadcast a factor to the whole stack, unless it is a single matrix, which the runtime repeats itself."""
    own = array.shape[:-2]
    if all(each.same(1) for each in own) or all_same(own, stack):
        return array
    return w.tabulate(array.dtype, (*stack, *array.shape[-2:]), array.__getitem__)


def _arranged(w: Writer, array: Array, own: str, labels: str) -> Array:
    """A view with its axes in the order of `labels`, and a unit axis for each label that is not its `own`."""
    shape = tuple(array.shape[own.index(each)] if each in own else ONE for each in labels)
    return array.view(shape, lambda at: [at[labels.index(each)] for each in own])


def _summed_products(w: Writer, left: str, right: str, output: str, a: Array, b: Array) -> Array:
    """A contraction as one loop nest, ordered to run through the array of highest rank contiguously."""
    labels = "".join(dict.fromkeys(max(output, left, right, key=len) + left + right))
    if len(labels) > max(map(len, (left, right, output))):
        labels = "".join(dict.fromkeys(output + left + right))
    terms = as_array(w, apply(np.multiply, w, _arranged(w, a, left, labels), _arranged(w, b, right, labels)))
    axes = {k for k, each in enumerate(labels) if each not in output}
    result = summed(w, terms, axes, terms.dtype) if axes else terms
    for axis in sorted(axes, reverse=True):
        result = result.at(axis, ZERO)
    kept = "".join(each for each in labels if each in output)
    return result if kept == output else w.copy(_arranged(w, result, kept, output))


@lowers("tangentish_rules.numpy.einsum:contract")
def _contract(w: Writer, subscripts: str, a: Any, b: Any) -> Numeric:
    """An `einsum` of two operands. Each label is in two or three of the terms, and at most once in each."""
    left, right, output = subscripts.replace("->", ",").split(",")
    a, b = _factors(w, a, b)
    both = [each for each in left if each in right]
    inner, stack = ("".join(each for each in both if (each in output) == is_kept) for is_kept in (False, True))
    rows, columns = ("".join(each for each in output if each not in other) for other in (right, left))
    stretches = any(a.shape[left.index(k)].same(1) != b.shape[right.index(k)].same(1) for k in both)
    if stretches or not (rows and inner and columns):
        result = _summed_products(w, left, right, output, a, b)
        return result if output else w.scalar(result[()], result.dtypes)
    length = {each: w.equate(a.shape[left.index(each)], b.shape[right.index(each)]) for each in both}
    length |= dict(zip(left + right, a.shape + b.shape, strict=True))

    def as_matrices(array: Array, own: str, down: str, across: str) -> Array:
        sizes = [w.size([length[each] for each in labels]) for labels in (down, across)]
        is_flipped = own.index(down[0]) > own.index(across[0])  # then it may need no copy
        arranged = _arranged(w, array, own, stack + (across + down if is_flipped else down + across))
        merged = with_shape(w, arranged, (*arranged.shape[: len(stack)], *sizes[:: -1 if is_flipped else 1]))
        return merged.flipped if is_flipped else merged

    product = _product(w, as_matrices(a, left, rows, inner), as_matrices(b, right, inner, columns))
    found = stack + rows + columns
    result = with_shape(w, product, tuple(length[each] for each in found))
    return result if found == output else w.copy(_arranged(w, result, found, output))


@lowers("tangentish_rules.numpy.einsum:contract_to")
def _contract_to(w: Writer, subscripts: str, a: Any, b: Any, shape: Any) -> Any:
    result = _contract(w, subscripts, a, b)
    if not result.shape:
        return result
    axes = {k for k, pair in enumerate(zip(result.shape, lengths(shape), strict=True)) if pair[1].same(1)}
    return expand(w, summed(w, as_array(w, result), axes, result.dtype) if axes else result, shape)


@lowers(np.tensordot)
def _tensordot(w: Writer, a: Any, b: Any, axes: Any = 2) -> Array:
    (a, b), given = _factors(w, a, b), constant(axes)
    pair = (tuple(range(-given, 0)), tuple(range(given))) if isinstance(given, int) else given
    mine, theirs = (each if isinstance(each, tuple) else (each,) for each in pair)
    if not len(mine) == len(axes_of(mine, len(a.shape))) == len(axes_of(theirs, len(b.shape))):
        raise Uncompilable("these axes")
    left, right = string.ascii_lowercase[: len(a.shape)], list(string.ascii_uppercase[: len(b.shape)])
    for one, other in zip(mine, theirs, strict=True):
        w.equate(a.shape[one], b.shape[other])
        right[other] = left[one]
    output = [each for each in (*left, *right) if (each in left) != (each in right)]
    return as_array(w, _contract(w, f"{left},{''.join(right)}->{''.join(output)}", a, b))


@lowers(np.vdot)
def _vdot(w: Writer, a: Any, b: Any) -> Numeric:
    return matmul(w, apply(np.conjugate, w, ravel(w, a)), ravel(w, b))


@lowers(np.dot, ".dot")
def _dot(w: Writer, a: Any, b: Any) -> Numeric:
    if not all(0 < len(each.shape) < 3 for each in numbers(a, b)):
        raise Uncompilable("dot of this rank")
    return matmul(w, a, b)


@lowers(np.outer)
def _outer(w: Writer, a: Any, b: Any) -> Numeric:
    column = ravel(w, a)
    return apply(np.multiply, w, with_shape(w, column, (*column.shape, ONE)), ravel(w, b))


@lowers("tangentish_rules.numpy.products:cross_product")
def _cross(w: Writer, a: Any, b: Any) -> Array:
    if not all(each.shape for each in numbers(a, b)) or kind_of(machine_type(promoted(a, b))) != "f":
        raise Uncompilable("a cross product of this rank or dtype")
    *stack, length = w.broadcast(a.shape, b.shape)
    for each in (a.shape[-1], b.shape[-1]):
        w.equate(each, Linear.of(3))
    result = w.allocate(machine_type(promoted(a, b)), (*stack, length))
    with w.each(stack) as at:
        for i, j, k in (map(Linear.of, order) for order in ((0, 1, 2), (1, 2, 0), (2, 0, 1))):
            factors = (ops.cast(each, result.dtype) for each in (a[*at, j], b[*at, k], a[*at, k], b[*at, j]))
            w.store(result[*at, i], _CROSS_TERM(*factors, dtype=result.dtype))
    return result


@lowers(runtime.guarded_product)
def _guarded_product(w: Writer, product: Any, *args: Any, **options: Any) -> Numeric:
    if product == "mul":
        return combine(w, _PRODUCT_UNLESS_ZERO, [*args, Scalar.of(0)], promoted(*args))
    if not (lowering := lowering_for(getattr(operator, product) if isinstance(product, str) else product)):
        raise Uncompilable("this product")
    result: Numeric = lowering(w, *args, **options)
    require_everywhere(w, IS_NOT_NAN, result)
    return result
