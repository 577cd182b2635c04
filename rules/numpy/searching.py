"""Functions that give positions or truth values, through which no derivative flows."""

from typing import Any

import numpy as np

from .. import adjoint
from ..annotations import Array, Axis
from .along_axis import flat_or_same_rank


@adjoint(np.any, np.all, np.ndarray.any, np.ndarray.all, constant=True, reduction=True, dtype=np.bool_)
def truth(a: Array, axis: Axis = None, out: Array = None, keepdims: bool = False, *, where: Array = True) -> None: ...


@adjoint(
    *(np.argmax, np.argmin, np.nanargmax, np.nanargmin, np.ndarray.argmax, np.ndarray.argmin),
    constant=True,
    reduction=True,
    dtype=np.intp,
)
def extreme_position(a: Array, axis: Axis = None, out: Array = None, *, keepdims: bool = False) -> None: ...


@adjoint(np.count_nonzero, constant=True, reduction=True, dtype=np.intp)
def count_nonzero(a: Array, axis: Axis = None, *, keepdims: bool = False) -> None: ...


@adjoint(np.searchsorted, np.ndarray.searchsorted, constant=True, dtype=np.intp, shape="v")
def searchsorted(a: Array, v: Array, side: Any = "left", sorter: Array = None) -> None: ...


@adjoint(np.digitize, constant=True, dtype=np.intp, shape="x")
def digitize(x: Array, bins: Array, right: bool = False) -> None: ...


@adjoint(np.isin, constant=True, dtype=np.bool_, shape="element")
def isin(
    element: Array, test_elements: Array, assume_unique: bool = False, invert: bool = False, *, kind: Any = None
) -> None: ...


@adjoint(np.argsort, np.ndarray.argsort, constant=True, dtype=np.intp, rank=flat_or_same_rank)
def argsort(a: Array, axis: Axis = -1, kind: Any = None, order: Any = None, **options: Any) -> None: ...


@adjoint(np.argpartition, np.ndarray.argpartition, constant=True, dtype=np.intp, rank=flat_or_same_rank)
def argpartition(a: Array, kth: Any, axis: Axis = -1, kind: Any = None, order: Any = None, **options: Any) -> None: ...


adjoint(np.lexsort, np.ravel_multi_index, constant=True, dtype=np.intp)
adjoint(np.flatnonzero, constant=True, dtype=np.intp, rank=1)
adjoint(np.argwhere, constant=True, dtype=np.intp, rank=2)
adjoint(np.nonzero, np.ndarray.nonzero, np.unravel_index, np.ndindex, constant=True)
adjoint(np.diag_indices, np.diag_indices_from, constant=True)
adjoint(
    *(np.triu_indices, np.tril_indices, np.triu_indices_from, np.tril_indices_from, np.mask_indices),
    constant=True,
    results=2,
    dtype=(np.intp, np.intp),
    rank=(1, 1),
)

if hasattr(np, "in1d"):  # until NumPy 2.4
    adjoint(np.in1d, constant=True, dtype=np.bool_, rank=1)
