"""Views that rearrange an array, and queries of its shape."""

import functools
import math
import operator
from typing import Any

import numpy as np

from .... import runtime
from ....ir.nodes import Attribute
from ..loops import opcodes as ops
from ..loops.integers import ONE, ZERO, Linear
from ..loops.layouts import reshaped
from ..loops.values import Array, Numeric, Scalar, Uncompilable, axes_of, axis_of, constant, integer, kind_of, lengths
from ..loops.writer import Writer
from .creation import as_array, full, nested_shape
from .elementwise import apply, numbers
from .table import lowers


@lowers(np.shape, Attribute("shape"))
def shape_of(w: Writer, a: Any) -> tuple[Scalar, ...]:
    return tuple(map(Scalar.of, nested_shape(w, a)))


lowers(np.ndim, Attribute("ndim"))(lambda w, a: Scalar.of(len(shape_of(w, a))))
lowers(np.size, Attribute("size"))(lambda w, a: Scalar.of(w.size(nested_shape(w, a))))
lowers(Attribute("dtype"))(lambda w, a: np.dtype(numbers(a)[0].dtype))
lowers(np.iscomplexobj)(lambda w, a: Scalar.of(kind_of(numbers(a)[0].dtype) == "c"))
lowers(runtime.broadcast_shape)(lambda w, *shapes: tuple(map(Scalar.of, w.broadcast(*map(lengths, shapes)))))


@lowers(runtime.adjoint_dtype)
def _adjoint_dtype(w: Writer, value: Any) -> Any:
    return np.dtype(value.dtype if kind_of(numbers(value)[0].dtype) in "fc" else np.float64)


@lowers(math.prod)
def _product(w: Writer, factors: Any) -> Scalar:
    return Scalar.of(functools.reduce(w.times, lengths(factors), ONE))


@lowers(runtime.check_scalar)
def _check_scalar(w: Writer, value: Any, file: Any, line: Any) -> Any:
    if numbers(value)[0].shape or kind_of(value.dtype) == "c":
        raise Uncompilable("a result that is not a real number")
    return value


@lowers(np.transpose, ".transpose", Attribute("T"))
def _transpose(w: Writer, a: Any, axes: Any = None, *more: Any) -> Any:
    rank, given = len(numbers(a)[0].shape), constant((axes, *more) if more else axes)
    order = [axis_of(each, rank) for each in given] if isinstance(given, tuple) and given else [*range(rank)][::-1]
    if sorted(order) != list(range(rank)):
        raise Uncompilable("these axes")
    return a.transposed(order) if rank else a


@lowers(np.swapaxes, ".swapaxes")
def _swapaxes(w: Writer, a: Any, axis1: Any, axis2: Any) -> Array:
    array = as_array(w, a)
    order = list(range(len(array.shape)))
    one, other = axis_of(axis1, len(order)), axis_of(axis2, len(order))
    order[one], order[other] = other, one
    return array.transposed(order)


lowers(Attribute("mT"))(lambda w, a: _swapaxes(w, a, -1, -2))


@lowers(np.moveaxis)
def _moveaxis(w: Writer, a: Any, source: Any, destination: Any) -> Array:
    array = as_array(w, a)
    order = list(range(len(array.shape)))
    order.insert(axis_of(destination, len(order)), order.pop(axis_of(source, len(order))))
    return array.transposed(order)


def with_shape(w: Writer, array: Array, shape: tuple[Linear, ...]) -> Array:
    """Reshape, by a view or a copy. A program that could tell which is not compiled: see `views_matter`."""
    old, new = ([axis for axis, length in enumerate(each) if not length.same(1)] for each in (array.shape, shape))
    if len(old) == len(new) and (
        len(new) < 2 or all(array.shape[a].same(shape[b]) for a, b in zip(old, new, strict=True))
    ):
        source = dict(zip(old, new, strict=True))
        for mine, theirs in source.items():
            w.equate(array.shape[mine], shape[theirs])
        return array.view(shape, lambda at: [at[source[k]] if k in source else ZERO for k in range(len(array.shape))])
    w.equate(w.size(array.shape), functools.reduce(w.times, shape, ONE))
    result = reshaped(w, base := array if array.is_contiguous else w.copy(array), shape)
    if w.is_allocated_here(base.variable):
        w.reshapes[result.variable] = base
    return result


@lowers(np.reshape, ".reshape")
def _reshape(w: Writer, a: Any, *shape: Any) -> Array:
    array, wanted = as_array(w, a), lengths(shape[0] if len(shape) == 1 else shape)
    given = [each for each in wanted if not each.same(-1)]
    if len(given) < len(wanted) - 1:
        raise Uncompilable("more than one unknown length")
    for length in given:
        w.require_at_least_zero(length)
    if len(given) < len(wanted):
        size, part = w.size(array.shape), functools.reduce(w.times, given, ONE)
        w.require_at_least_zero(part - 1)
        rest = size if part.same(1) else w.computed(ops.FLOOR_DIV, size, part, hint="length", least=0)
        wanted = tuple(rest if each.same(-1) else each for each in wanted)
    return with_shape(w, array, wanted)


@lowers(np.ravel, ".ravel")
def ravel(w: Writer, a: Any) -> Array:
    return _reshape(w, a, Scalar.of(-1))


lowers(".flatten")(lambda w, a: ravel(w, w.copy(as_array(w, a))))


@lowers(np.squeeze, ".squeeze")
def _squeeze(w: Writer, a: Any, axis: Any = None) -> Array:
    array = as_array(w, a)
    ones = {k for k, length in enumerate(array.shape) if length.same(1)}
    gone = ones if axis is None else axes_of(axis, len(array.shape))
    for k, length in enumerate(array.shape):
        if k in gone:
            w.equate(length, ONE)
        elif axis is None:
            w.require(ops.NE, length, 1)
    for k in sorted(gone, reverse=True):
        array = array.at(k, ZERO)
    return array


@lowers(np.flip)
def _flip(w: Writer, m: Any, axis: Any = None) -> Array:
    array = as_array(w, m)
    for k in axes_of(axis, len(array.shape)):
        array = array.between(k, array.shape[k] - 1, array.shape[k], -1)
    return array


@lowers("tangentish_rules.numpy.matmul:as_rows")
def _as_rows(w: Writer, stack: Array) -> Array:
    return with_shape(w, stack, (w.size(stack.shape[:-1]), stack.shape[-1]))


@lowers(np.expand_dims)
def _expand_dims(w: Writer, a: Any, axis: Any) -> Array:
    array, given = as_array(w, a), constant(axis)
    given = given if isinstance(given, tuple) else (given,)
    shape = list(array.shape)
    for place in sorted(axis_of(each, len(array.shape) + len(given)) for each in given):
        shape.insert(place, ONE)
    return with_shape(w, array, tuple(shape))


@lowers(runtime.keep_axes)
def _keep_axes(w: Writer, reduced: Any, axis: Any, keepdims: Any) -> Any:
    return reduced if axis is None or constant(keepdims) else _expand_dims(w, reduced, axis)


@lowers(np.broadcast_to)
def _broadcast_to(w: Writer, array: Any, shape: Any) -> Array:
    return full(w, shape, array)


def same_tuples(w: Writer, one: tuple[Any, ...], other: tuple[Any, ...]) -> Numeric:
    """Whether two tuples of integers, such as shapes, are equal."""
    if len(one) != len(other):
        return Scalar.of(False)
    result: Numeric = Scalar.of(True)
    for mine, theirs in zip(one, other, strict=True):
        if not integer(mine).same(integer(theirs)):
            result = apply(operator.and_, w, result, apply(operator.eq, w, mine, theirs))
    return result
