"""Array creation: filled arrays, ranges, copies, and conversions of lists."""

import functools
from typing import Any

import numpy as np

from .... import runtime
from ....ir import dtypes
from ..loops import opcodes as ops
from ..loops import stacks
from ..loops.code import Literal
from ..loops.integers import LARGEST_FACTOR, ZERO, Linear
from ..loops.values import (
    Array,
    Numeric,
    Scalar,
    Span,
    Stack,
    Uncompilable,
    constant,
    integer,
    kind_of,
    leaves,
    lengths,
    machine_type,
)
from ..loops.writer import Writer
from . import mixed
from .elementwise import convert, numbers, require_everywhere, small
from .formulas import real
from .table import lowers


def dtype_of(option: Any, default: Any = np.float64) -> Any:
    return default if option is None else machine_type(frozenset({np.dtype(constant(option)).type}))


def nested_shape(w: Writer, value: Any) -> tuple[Linear, ...]:
    if not isinstance(value, list | tuple):
        return numbers(value)[0].shape
    shapes = [nested_shape(w, item) for item in value] or [()]
    if len(set(map(len, shapes))) > 1:
        raise Uncompilable("items of different ranks")
    return Linear.of(len(value)), *(functools.reduce(w.equate, each) for each in zip(*shapes, strict=True))


def _fill(w: Writer, target: Array, value: Any) -> None:
    if isinstance(value, list | tuple):
        for place, item in enumerate(value):
            _fill(w, target.at(0, Linear.of(place)), item)
    else:
        w.assign(target, value)


def as_array(w: Writer, value: Any) -> Array:
    if isinstance(value, Array):
        return value
    if isinstance(value, Span):
        return as_array(w, _arange(w, *map(Scalar.of, (value.start, value.stop, value.step))))
    if isinstance(value, Stack):
        return _from_entries(w, value)
    found = [dtypes.in_numpy(frozenset({leaf.dtype})) for leaf in numbers(*leaves(value))] or [frozenset({np.float64})]
    result = w.allocate(machine_type(dtypes.promote(found)), nested_shape(w, value))
    _fill(w, result, value)
    return result


def _from_entries(w: Writer, stack: Stack) -> Array:
    count = stacks.length(w, stack)
    first = as_array(w, stacks.load(w, stack, w.position(ZERO, count)))
    result = w.allocate(first.dtype, (count, *first.shape))
    has_dtype = w.temporary(Literal(False, np.bool_), "has_dtype")
    with w.loop("", ZERO, count) as place:
        entry = stacks.load(w, stack, place)
        for mine, theirs in zip(first.shape, nested_shape(w, entry), strict=True):
            w.equate(mine, theirs)
        _fill(w, result.at(0, place), entry)
        if unsure := [each for each in mixed.mixed_in(entry) if len(dtypes.in_numpy(each.dtypes)) > 1]:
            scalars = (each for each in leaves(entry) if isinstance(each, Scalar))
            tests = [mixed.has_class(each, mixed.with_dtype(each.dtypes, first.dtype)) for each in scalars]
            w.store(has_dtype, ops.OR(has_dtype, *tests, dtype=np.bool_))
    if unsure:  # the result has the widest possible dtype only if some entry does
        w.require(ops.IDENTITY, has_dtype)
    return result


@lowers(np.asarray, np.asanyarray)
def _asarray(w: Writer, a: Any, dtype: Any = None) -> Numeric:
    array = as_array(w, a)
    return convert(w, array, dtype_of(dtype, array.dtype))


lowers(np.ascontiguousarray)(lambda w, a: _asarray(w, a if as_array(w, a).shape else [a]))


@lowers(np.asarray_chkfinite)
def _finite(w: Writer, a: Any) -> Array:
    if kind_of((array := as_array(w, a)).dtype) != "f":
        raise Uncompilable("a check of this dtype")
    require_everywhere(w, ops.IS_FINITE, array)
    return array


@lowers(runtime.check_numeric)
def _check_numeric(w: Writer, value: Any, file: Any, line: Any) -> Numeric:
    return value if isinstance(value, Scalar) else as_array(w, value)


@lowers(np.array, ".astype")
def _array(w: Writer, a: Any, dtype: Any = None) -> Numeric:
    converted = _asarray(w, a, dtype)
    return w.copy(converted) if converted is a else converted


@lowers(np.copy, ".copy", runtime.snapshot, runtime.unshared, runtime.copy_with_strides)
def _copy(w: Writer, a: Any, order: Any = None) -> Any:
    if isinstance(a, tuple):
        return tuple(_copy(w, each) for each in a)
    if isinstance(a, Stack | list):
        raise Uncompilable("a copy of a list")
    return w.copy(a) if isinstance(a, Array) else a


@lowers(runtime.cast_like)
def _cast_like(w: Writer, adjoint: Any, dtype: Any) -> Numeric:
    wanted = dtype_of(dtype)
    return convert(w, numbers(adjoint)[0] if kind_of(wanted) == "c" else real(w, adjoint), wanted)


@lowers(np.full)
def full(w: Writer, shape: Any, fill_value: Any, dtype: Any = None) -> Array:
    shape, value = lengths(shape), convert(w, numbers(fill_value)[0], dtype_of(dtype, fill_value.dtype))
    for length in shape:
        w.require_at_least_zero(length)
    return w.tabulate(value.dtype, shape, w.fit(shape, value).__getitem__)


@lowers(np.full_like)
def _full_like(
    w: Writer, a: Any, fill_value: Any, dtype: Any = None, order: Any = None, subok: Any = None, shape: Any = None
) -> Array:
    own = tuple(map(Scalar.of, numbers(a)[0].shape))
    return full(w, own if shape is None else shape, fill_value, dtype_of(dtype, a.dtype))


for _value, _plain, _like in ((0, np.zeros, np.zeros_like), (0, np.empty, np.empty_like), (1, np.ones, np.ones_like)):
    lowers(_plain)(lambda w, shape, dtype=None, *, v=_value: full(w, shape, Scalar.of(v), dtype_of(dtype)))
    lowers(_like)(lambda w, a, *rest, v=_value, **options: _full_like(w, a, Scalar.of(v), *rest, **options))


@lowers(runtime.shadow_like)
def _shadow_like(w: Writer, value: Any) -> Any:
    if isinstance(value, tuple | list):
        return type(value)(_shadow_like(w, each) for each in value)
    dtype = value.dtype if kind_of(numbers(value)[0].dtype) in "fc" else np.float64
    return _full_like(w, value, Scalar.of(0), dtype)


@lowers(runtime.expand)
def expand(w: Writer, adjoint: Any, shape: Any) -> Any:
    wanted = lengths(shape)
    if len(numbers(adjoint)[0].shape) == len(wanted):
        if all(theirs.same(1) or not mine.same(1) for mine, theirs in zip(adjoint.shape, wanted, strict=True)):
            return w.fit(wanted, adjoint)
    return full(w, shape, adjoint)


@lowers(np.arange)
def _arange(w: Writer, start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Numeric:
    given = [each for each in (start, stop, step) if each is not None]
    first, last = (ZERO, small(w, start)) if stop is None else (small(w, start), small(w, stop))
    stride = 1 if step is None else integer(step).constant
    if not stride or abs(stride) >= LARGEST_FACTOR or any(each.dtype is not np.int64 for each in given):
        raise Uncompilable("arange in these steps")
    count = w.count(first, last, stride)
    return convert(w, w.tabulate(np.int64, [count], lambda at: at[0] * stride + first), dtype_of(dtype, np.int64))


@lowers(runtime.add_items)
def _add_items(w: Writer, shadow: Any, adjoint: Any) -> None:
    if shadow is None or adjoint is None:
        return
    if isinstance(shadow, Array):
        w.assign(shadow, _cast_like(w, adjoint, shadow.dtype), ops.ADD)
    elif isinstance(shadow, tuple | list) and isinstance(adjoint, tuple | list):
        for pair in zip(shadow, adjoint, strict=False):
            _add_items(w, *pair)
    elif not isinstance(adjoint, Array) or not adjoint.shape or not isinstance(shadow, Stack | tuple | list):
        raise Uncompilable("the adjoint of this container")
    elif isinstance(shadow, Stack):
        with w.loop("", ZERO, stacks.length(w, shadow)) as place:
            _add_items(w, stacks.load(w, shadow, place), adjoint.at(0, w.position(place, adjoint.shape[0])))
    else:
        for k, item in enumerate(shadow):
            _add_items(w, item, adjoint.at(0, w.position(Linear.of(k), adjoint.shape[0])))
