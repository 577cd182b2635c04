"""Rules for `tangentish.runtime`, the library that generated code calls, so that it can be differentiated again.

This module imports the runtime as the others import NumPy or SciPy, and no other module of rules may.
A helper that is not listed is plain Python, and is differentiated from its source.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tangentish import d, runtime
from tangentish.runtime import checks, custom_calls, discarding, indexing, memory, overwriting, structures

from . import adjoint, tangent
from .annotations import Array
from .numpy.indexing import stored_adjoint


@adjoint(runtime.copy_with_strides, runtime.unshared, linear=True, dtype="same", shape="array")
def copy_with_strides(y: Array, array: Array) -> None:
    d[array] = d[y]


@adjoint(runtime.unbroadcast, linear=True, view="sometimes", shape="shape")
def unbroadcast(y: Array, adjoint: Array, shape: tuple[int, ...]) -> None:
    d[adjoint] = runtime.expand(runtime.unbroadcast(d[y], shape[max(0, len(shape) - adjoint.ndim) :]), adjoint.shape)


@adjoint(runtime.expand, linear=True, view="sometimes", shape="shape")
def expand(y: Array, adjoint: Array, shape: tuple[int, ...]) -> None:
    d[adjoint] = runtime.unbroadcast(d[y], adjoint.shape)


@adjoint(runtime.cast_like, linear=True, view="sometimes", shape="adjoint")
def cast_like(y: Array, adjoint: Array, dtype: Any) -> None:
    d[adjoint] = d[y]


@adjoint(runtime.check_numeric, runtime.check_scalar, linear=True, view="sometimes", shape="value")
def check(y: Array, value: Sequence[Array], file: str, line: int) -> None:
    d[value] = d[y]


@adjoint(runtime.share_of_larger, elementwise=True, holomorphic=False, discards=True, dtype="same")
def share_of_larger(y: Array, adjoint: Array, mine: Array, other: Array) -> None:
    d[adjoint] = runtime.share_of_larger(d[y], mine, other)
    d[mine] = None
    d[other] = None


@adjoint(runtime.drop_discarded, linear=True, discards=True, view="sometimes", shape="contribution")
def drop_discarded(y: Array, contribution: Array, adjoint: Array) -> None:
    d[contribution] = runtime.unbroadcast(np.where(np.isnan(contribution) & (y == 0), 0.0, d[y]), contribution.shape)
    d[adjoint] = None


@adjoint(discarding.nan_unless_zero, elementwise=True, poles=True, dtype="same", numpy_like=False)
def nan_unless_zero(y: Array, value: Array) -> None:
    d[value] = np.zeros_like(d[y])  # only the tape calls it, and follows every entry as it would a pole


@tangent(discarding.nan_unless_zero)
def nan_unless_zero_tangent(y: Array, value: Array) -> None:
    d[y] = discarding.nan_unless_zero(d[value])


@adjoint(runtime.fill_discarded, discards=True, view="sometimes", dtype="same", shape="value")
def fill_discarded(y: Array, value: Array, result: Sequence[Array], adjoint: Sequence[Array]) -> None:
    d[value] = np.where(value == value, d[y], 0.0)
    d[result] = None
    d[adjoint] = None


@tangent(runtime.fill_discarded)
def fill_discarded_tangent(y: Array, value: Array, result: Sequence[Array], adjoint: Sequence[Array]) -> None:
    d[y] = np.where(value == value, d[value], 0.0)


@adjoint(indexing.add_in_place, linear=True, writes="target")
def add_in_place(y: None, target: Array, index: Any, values: Array) -> None:
    d[values] = stored_adjoint(d[target], index)


@adjoint(indexing.subtract_in_place, linear=True, writes="target")
def subtract_in_place(y: None, target: Array, index: Any, values: Array) -> None:
    d[values] = -stored_adjoint(d[target], index)


@adjoint(runtime.scatter_add, linear=True, writes="target")
def scatter_add(y: None, target: Array, index: Any, values: Array) -> None:
    d[values] = runtime.snapshot(d[target][index])


@adjoint(runtime.laid_out_like, linear=True, shape="value")
def laid_out_like(y: Array, tangent: Array, value: Array) -> None:
    d[tangent] = runtime.unbroadcast(d[y], tangent.shape)
    d[value] = None


@adjoint(runtime.fit_tangent, linear=True, view="sometimes", shape="value")
def fit_tangent(y: Array, tangent: Array, value: Array, file: str, line: int) -> None:
    d[tangent] = runtime.unbroadcast(d[y], tangent.shape)
    d[value] = None


adjoint(runtime.detached, runtime.check_examples, runtime.stop_at_pole, constant=True)
adjoint(runtime.is_basic_index, runtime.shares_memory, constant=True, dtype=bool)
adjoint(structures.is_inexact, checks.is_numeric, memory.overlaps_itself, constant=True, dtype=bool)
adjoint(runtime.last_writes, constant=True, dtype=np.bool_)
adjoint(runtime.broadcast_shape, constant=True)
adjoint(runtime.adjoint_dtype, constant=True, dtype=np.dtype)
adjoint(custom_calls.require_linear, constant=True, effects=True)


@adjoint(custom_calls.generic_tangent, constant=True, dtype="float", shape="value")
def generic_tangent(value: Array, scale: float) -> None: ...


# The steps by which the engine repeats the writes of `overwrite_a=True` and the like.

adjoint(overwriting.try_overwriting, constant=True, dtype=dict)
adjoint(overwriting.check_no_scratch, constant=True, effects=True)
adjoint(overwriting.is_stored, overwriting.is_shared, constant=True, dtype=bool)
adjoint(overwriting.is_reordered, overwriting.has_scratch, constant=True, dtype=bool)


@adjoint(overwriting.new_order, constant=True, dtype=np.intp, shape="operand")
def new_order(found: Any, key: Any, operand: Array) -> None: ...


def _is_scratch(left: Array, operand: Array) -> Array:
    return (left != operand) & ~(np.isnan(left) & np.isnan(operand))


@adjoint(overwriting.with_scratch, shape="operand")
def with_scratch(y: Array, found: Any, key: Any, operand: Array, result: Array) -> None:
    del found, key
    if np.count_nonzero(_is_scratch(y, operand) & (d[y] != 0)):
        raise NotImplementedError(overwriting.SCRATCH_IS_READ)
    d[operand] = d[y]
    d[result] = 0.0


@tangent(overwriting.with_scratch)
def with_scratch_tangent(y: Array, found: Any, key: Any, operand: Array, result: Array) -> None:
    d[y] = np.where(_is_scratch(y, operand), np.nan * np.real(np.sum(d[result])), d[operand])
