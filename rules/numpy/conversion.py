"""Copies and conversions, which leave every value as it is."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tangentish import d

from .. import adjoint
from ..annotations import Array


@adjoint(np.array, linear=True, view="sometimes", shape="object")
def array(
    y: Array,
    object: Sequence[Array],
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
) -> None:
    del copy, order, subok
    d[object] = d[y] if ndmin == 0 else d[y].reshape(np.shape(object))


@adjoint(np.asarray, np.asanyarray, np.asarray_chkfinite, linear=True, view="sometimes", shape="a")
def asarray(y: Array, a: Sequence[Array], dtype: Any = None, order: Any = None, *, copy: bool | None = None) -> None:
    del order, copy
    d[a] = d[y]


@adjoint(np.copy, np.ndarray.copy, np.ndarray.__copy__, linear=True, dtype="same", shape="a")
def copy(y: Array, a: Array, order: Any = "K", subok: bool = False) -> None:
    del order, subok
    d[a] = d[y]


@adjoint(np.astype, np.ndarray.astype, linear=True, view="sometimes", shape="a")
def astype(
    y: Array, a: Array, dtype: Any, order: Any = "K", casting: Any = "unsafe", subok: bool = True, copy: bool = True
) -> None:
    del order, casting, subok, copy
    d[a] = d[y]


@adjoint(np.complex64, np.complex128, np.clongdouble, linear=True, view="sometimes", shape="x")
@adjoint(float, np.float16, np.float32, np.float64, np.longdouble, linear=True, view="sometimes", shape="x")
def convert(y: Array, x: Array) -> None:
    d[x] = d[y]


adjoint(np.ndarray.shape, np.ndarray.dtype, np.shape, constant=True)
adjoint(np.ndarray.ndim, np.ndarray.size, np.ndim, np.size, len, constant=True, dtype=int)
adjoint(np.iscomplexobj, np.isrealobj, np.isscalar, constant=True, dtype=bool)
adjoint(np.result_type, np.broadcast_shapes, constant=True)
adjoint(np.broadcast, constant=True, dtype=np.broadcast)


@adjoint(np.zeros, np.ones, np.empty, constant=True, dtype=np.float64, shape="shape")
def blank(shape: Any, dtype: Any = None, order: Any = "C", *, device: Any = None, like: Any = None) -> None: ...


@adjoint(np.zeros_like, np.ones_like, np.empty_like, constant=True, dtype="same", shape="a")
def blank_like(a: Array, dtype: Any = None, order: Any = "K", subok: bool = True, shape: Any = None) -> None: ...
