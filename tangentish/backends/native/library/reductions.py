"""Reductions and scans, each as one loop nest."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from .... import runtime
from ..loops import opcodes as ops
from ..loops.code import Element, Expression, Literal, Opcode, formula
from ..loops.integers import ONE, Linear
from ..loops.opcodes import A, B, C, D
from ..loops.values import (
    Array,
    Indices,
    Numeric,
    Scalar,
    Uncompilable,
    axes_of,
    constant,
    kind_of,
    lengths,
    machine_type,
    only_axis,
)
from ..loops.writer import Writer
from .creation import as_array, dtype_of
from .elementwise import apply, combine, convert, numbers, require_everywhere
from .shaping import ravel, with_shape
from .table import lowers

# A reduction, by the kind of dtype: its identity, and the opcode that takes in one more entry.
Fold = dict[str, tuple[Any, Opcode]]
SUM: Fold = {"f": (0, ops.REDUCE_ADD), "i": (0, ops.ADD), "c": (0, ops.ADD)}
_PRODUCT: Fold = dict.fromkeys("ifc", (1, ops.MUL))
_MAX: Fold = {"f": (-np.inf, ops.REDUCE_MAX), "i": (-(2**63), ops.MAX)}
_MIN: Fold = {"f": (np.inf, ops.REDUCE_MIN), "i": (2**63 - 1, ops.MIN)}
_ANY: Fold = {"b": (False, ops.OR)}
_ALL: Fold = {"b": (True, ops.AND)}

_IF_EXTREME = formula(ops.WHERE(ops.OR(ops.EQ(A, B), ops.NE(A, A)), *map(ops.convert_to(np.int64), (C, D))))


def accumulated(dtype: Any) -> Any:
    """The dtype of NumPy's sums and products."""
    return machine_type(frozenset({np.zeros(0, dtype).sum().dtype.type}))


def reduce(
    w: Writer, fold: Fold, shape: Sequence[Linear], axes: Collection[int], term: Callable[[Indices], Any], dtype: Any
) -> Array:
    """Reduce `term(indices)` over some axes of a shape. The result keeps those axes, with length 1."""
    if kind_of(dtype) not in fold:
        raise Uncompilable("a reduction of this dtype")
    start, opcode = fold[kind_of(dtype)]
    inner = max((axis + 1 for axis, length in enumerate(shape) if axis not in axes and not length.same(1)), default=0)
    in_place = any(axis < inner and not shape[axis].same(1) for axis in axes)

    def take_in(total: Element, value: Expression) -> None:
        if fold is SUM and total.indices:
            w.store(total, value, ops.ADD)
        else:
            w.store(total, opcode(total, ops.cast(value, dtype), dtype=dtype))

    kept = [ONE if axis in axes else length for axis, length in enumerate(shape)]
    result = w.tabulate(dtype, kept, lambda _: Literal(start, dtype)) if in_place else w.allocate(dtype, kept)
    with w.each(shape[:inner]) as outer:
        if inner == len(shape):
            value = term(outer)
        else:
            value = w.temporary(Literal(start, dtype), "total" if fold is SUM else "running")
            with w.each(shape[inner:]) as at:
                take_in(value, term((*outer, *at)))
        (take_in if in_place else w.store)(result[*outer, *kept[inner:]], value)
    return result


def finished(w: Writer, result: Array, axes: Collection[int], keepdims: Any = False) -> Numeric:
    if not constant(keepdims):
        result = with_shape(w, result, tuple(length for axis, length in enumerate(result.shape) if axis not in axes))
    return result if result.shape else w.scalar(result[()], result.dtypes)


def summed(w: Writer, array: Array, axes: Collection[int], dtype: Any) -> Array:
    """Sum over axes. float32 is summed in float64, to keep the digits that NumPy's pairwise sum keeps."""
    wide = np.float64 if dtype is np.float32 else dtype
    return as_array(w, convert(w, reduce(w, SUM, array.shape, axes, array.__getitem__, wide), dtype))


@lowers(np.sum, ".sum")
def total(w: Writer, a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Numeric:
    array = as_array(w, a)
    axes = axes_of(axis, len(array.shape))
    wanted = accumulated(array.dtype) if dtype is None else dtype_of(dtype)
    if not np.can_cast(array.dtype, wanted, "same_kind"):
        raise Uncompilable("a sum of this dtype")
    return finished(w, summed(w, array, axes, wanted), axes, keepdims)


@lowers(np.mean, ".mean")
def _mean(w: Writer, a: Any, axis: Any = None, *, keepdims: Any = False, less: Any = 0) -> Numeric:
    array = as_array(w, a)
    added = total(w, array, axis, array.dtype if kind_of(array.dtype) in "fc" else np.float64, keepdims=keepdims)
    count = w.size([array.shape[each] for each in sorted(axes_of(axis, len(array.shape)))]) - less
    w.require_at_least_zero(count - 1)
    return apply(np.divide, w, added, Scalar.of(count))


@lowers(np.var, ".var")
def _var(w: Writer, a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Numeric:
    if kind_of((array := as_array(w, a)).dtype) != "f" or type(constant(ddof)) is not int:
        raise Uncompilable("a variance of this dtype")
    deviations = apply(np.subtract, w, array, _mean(w, array, axis, keepdims=True))
    return _mean(w, apply(np.square, w, deviations), axis, keepdims=keepdims, less=constant(ddof))


@lowers(np.std, ".std")
def _std(w: Writer, a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Numeric:
    return apply(np.sqrt, w, _var(w, a, axis, ddof=ddof, keepdims=keepdims))


@lowers(np.linalg.norm)
def _norm(w: Writer, x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Numeric:
    array, order = as_array(w, x), constant(ord)
    known = {1: (None, 1, 2, np.inf), 2: (None, "fro")}.get(
        len(axes_of(axis, len(array.shape))), [None] * (axis is None)
    )
    if order not in known or kind_of(array.dtype) != "f":
        raise Uncompilable("this norm")
    if order == 1:
        return total(w, apply(np.absolute, w, array), axis, keepdims=keepdims)
    if order == np.inf:
        return _folded(_MAX, w, apply(np.absolute, w, array), axis, keepdims=keepdims)
    return apply(np.sqrt, w, total(w, apply(np.square, w, array), axis, keepdims=keepdims))


def _folded(fold: Fold, w: Writer, a: Any, axis: Any = None, *, keepdims: Any = False) -> Numeric:
    array = as_array(w, a)
    axes = axes_of(axis, len(array.shape))
    if fold in (_MAX, _MIN):
        if kind_of(array.dtype) != "f" and array.dtype is not np.int64:
            raise Uncompilable("an extreme of this dtype")
        for each in sorted(axes):
            w.require_at_least_zero(array.shape[each] - 1)
    dtype = np.bool_ if "b" in fold else accumulated(array.dtype)
    return finished(w, reduce(w, fold, array.shape, axes, array.__getitem__, dtype), axes, keepdims)


for _name, _fold in {"max": _MAX, "min": _MIN, "prod": _PRODUCT, "any": _ANY, "all": _ALL}.items():
    lowers(getattr(np, _name), f".{_name}")(functools.partial(_folded, _fold))
lowers(np.add.reduce)(lambda w, array, axis=0: total(w, array, axis))
lowers(np.amax)(functools.partial(_folded, _MAX))
lowers(np.amin)(functools.partial(_folded, _MIN))


def largest(w: Writer, array: Array) -> Numeric:
    return _folded(_MAX, w, array)


def _index_of(fold: Fold, w: Writer, a: Any, axis: Any = None) -> Numeric:
    """`argmax` or `argmin`: the first index that holds the extreme or a NaN."""
    array = ravel(w, a) if axis is None else as_array(w, a)
    along, extreme = only_axis(axis, array), _folded(fold, w, array, axis, keepdims=True)

    def place(at: Indices) -> Expression:
        return _IF_EXTREME(array[at], extreme[at], at[along], array.shape[along], dtype=np.int64)

    return finished(w, reduce(w, _MIN, array.shape, {along}, place, np.int64), {along})


lowers(np.argmax, ".argmax")(functools.partial(_index_of, _MAX))
lowers(np.argmin, ".argmin")(functools.partial(_index_of, _MIN))


def _scanned(fold: Fold, w: Writer, a: Any, axis: Any = None) -> Array:
    array = as_array(w, a)
    along, result = only_axis(axis, array), w.copy(array, accumulated(array.dtype))
    before, length, after = array.shape[:along], array.shape[along], array.shape[along + 1 :]
    with w.each(before) as outer, w.loop("", ONE, length) as k, w.each(after) as inner:
        entries = result[*outer, k - 1, *inner], result[*outer, k, *inner]
        w.store(entries[1], fold["i"][1](*entries, dtype=result.dtype))
    return result


lowers(np.cumsum, ".cumsum")(functools.partial(_scanned, SUM))
lowers(np.cumprod, ".cumprod")(functools.partial(_scanned, _PRODUCT))


def _less_peak(w: Writer, x: Any, axis: Any) -> Numeric:
    if kind_of((array := as_array(w, x)).dtype) != "f":
        raise Uncompilable("softmax of this dtype")
    require_everywhere(w, ops.IS_FINITE, peak := _folded(_MAX, w, array, axis, keepdims=True))
    return apply(np.subtract, w, array, peak)


@lowers("scipy.special:softmax")
def _softmax(w: Writer, x: Any, axis: Any = None) -> Numeric:
    weights = apply(np.exp, w, _less_peak(w, x, axis))
    return apply(np.divide, w, weights, total(w, weights, axis, keepdims=True))


@lowers("scipy.special:log_softmax")
def _log_softmax(w: Writer, x: Any, axis: Any = None) -> Numeric:
    shifted = _less_peak(w, x, axis)
    return apply(np.subtract, w, shifted, apply(np.log, w, total(w, apply(np.exp, w, shifted), axis, keepdims=True)))


@lowers("tangentish_rules.scipy.special_logistic:log_sum_exp")
def _log_sum_exp(w: Writer, a: Any, axis: Any = None, keepdims: Any = False) -> Numeric:
    """The largest terms are left out of the sum, so that `log1p` keeps the digits of the others."""
    if kind_of((array := as_array(w, a)).dtype) != "f":
        raise Uncompilable("logsumexp of this dtype")
    peak, zero, one = _folded(_MAX, w, array, axis, keepdims=True), Scalar.of(0.0), Scalar.of(1.0)
    terms = combine(w, formula(ops.WHERE(ops.EQ(A, B), C, ops.EXP(ops.SUB(A, B)))), [array, peak, zero], array.dtypes)
    ties = total(w, apply(np.equal, w, array, peak), axis, array.dtype, keepdims=True)
    operands = [peak, total(w, terms, axis, keepdims=True), ties, one]
    result = combine(w, formula(ops.ADD(A, ops.LOG1P(ops.ADD(B, ops.SUB(C, D))))), operands, array.dtypes)
    return finished(w, as_array(w, result), axes_of(axis, len(array.shape)), keepdims)


@lowers(np.count_nonzero)
def _count_nonzero(w: Writer, a: Any) -> Numeric:
    return total(w, convert(w, as_array(w, a), np.bool_))


@lowers(runtime.unbroadcast)
def _unbroadcast(w: Writer, adjoint: Any, shape: Any) -> Any:
    wanted, found = lengths(shape), numbers(adjoint)[0].shape
    if not found and not wanted:
        return adjoint
    array, axes = as_array(w, adjoint), set()
    for back in range(1, max(len(found), len(wanted)) + 1):
        mine, theirs = (each[-back] if back <= len(each) else ONE for each in (found, wanted))
        if theirs.same(1) and not mine.same(1):
            axes.add(len(found) - back)
        else:
            w.equate(mine, theirs)
    result = with_shape(w, summed(w, array, axes, array.dtype) if axes else array, wanted)
    return result if wanted else w.scalar(result[()], result.dtypes)


@lowers("tangentish_rules.numpy.sums:reduced_count")
def _reduced_count(w: Writer, shape: Any, axis: Any) -> Scalar:
    return Scalar.of(w.size([lengths(shape)[each] for each in sorted(axes_of(axis, len(shape)))]))
