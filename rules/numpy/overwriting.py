"""The steps by which the engine repeats the writes of `overwrite_a=True` and the like."""

from typing import Any

import numpy as np

from tangentish import adjoint, d, tangent
from tangentish.runtime import overwriting

from ..annotations import Array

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
