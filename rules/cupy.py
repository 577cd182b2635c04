"""What CuPy has and NumPy has not: transfers, and random draws on the GPU. Its other functions use NumPy's rules."""

from typing import Any

import cupy
import numpy as np

from tangentish import adjoint, d
from tangentish.backends.cuda.runtime.uploads import device_array
from tangentish.objects.arrays import may_have_any

from .annotations import Array


@adjoint(cupy.asarray, cupy.asanyarray, composite=True, view="sometimes", shape="a")
def asarray(a: Array, dtype: Any = None, order: Any = None, *, copy: bool | None = None) -> Array:
    return device_array(np.asarray(a, dtype, order, copy=copy))


@adjoint(device_array, linear=True, view="sometimes", shape="value")
def uploaded(y: Array, value: Array) -> None:
    d[value] = d[y]


@adjoint(cupy.asnumpy, cupy.ndarray.get, linear=True, view="sometimes", shape="a")
def downloaded(y: Array, a: Array) -> None:
    d[a] = d[y]


adjoint(cupy.get_array_module, constant=True)
adjoint(may_have_any, constant=True, dtype=bool)  # inlined, it would be answered as for NumPy
adjoint(cupy.random.seed, constant=True, effects=True)


@adjoint(cupy.random.rand, cupy.random.randn, constant=True, effects=True, dtype=np.float64)
def draw_by_lengths(*size: int, dtype: Any = None) -> None: ...


@adjoint(cupy.random.random, cupy.random.standard_normal, constant=True, effects=True, dtype=np.float64, shape="size")
def draw(size: Any = None, dtype: Any = None) -> None: ...
