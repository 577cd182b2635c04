"""What CuPy has and NumPy has not."""

import sys

import numpy as np

from .arrays import Device, counts, flatiter, ndarray, unwrap, wrap
from .functions import Ufunc
from .kernels import ElementwiseKernel


class _Compiled:
    """Like a function of an installed library, it has no source to be read."""

    def __init__(self, dotted, function):
        self.__module__, _, self.__name__ = dotted.rpartition(".")
        self.__qualname__, self.function = self.__name__, function

    def __call__(self, *args, **kwargs):
        return self.function(*args, **kwargs)


class csr_matrix:
    __module__ = "cupyx.scipy.sparse"
    __array_priority__ = 101

    def __init__(self, matrix):
        counts.uploads += 1
        self._matrix, self.shape = matrix, matrix.shape

    def __matmul__(self, other):
        return wrap(self._matrix @ unwrap(other, []))

    def __rmatmul__(self, other):
        return wrap(unwrap(other, []) @ self._matrix)


def _array_module(on_host, on_device):
    return lambda *args: sys.modules[on_device if any(isinstance(each, ndarray) for each in args) else on_host]


def _draw(name):
    def draw(*args, dtype=float, **kwargs):
        return wrap(np.asarray(getattr(_stream, name)(*unwrap(args, []), **kwargs), dtype))

    return draw


_stream = np.random.RandomState(0)
_FUNCTIONS = {
    "cupy.asnumpy": lambda a: a.get() if isinstance(a, ndarray) else np.asarray(a),
    "cupy.get_array_module": _array_module("numpy", "cupy"),
    "cupyx.scipy.get_array_module": _array_module("scipy", "cupyx.scipy"),
    "cupy.random.seed": lambda seed=None: _stream.seed(seed + 1),  # its stream is not NumPy's
    **{
        f"cupy.random.{name}": _draw(name)
        for name in ("rand", "randn", "random", "standard_normal", "normal", "uniform")
    },
}
OWN = {
    **{dotted: _Compiled(dotted, function) for dotted, function in _FUNCTIONS.items()},
    **{f"cupy.{name}": getattr(np, name) for name in ("pi", "e", "inf", "nan", "newaxis", "s_")},
    "cupy.ndarray": ndarray,
    "cupy.flatiter": flatiter,
    "cupy.ufunc": Ufunc,
    "cupy.ElementwiseKernel": ElementwiseKernel,
    "cupy.cuda.Device": Device,
    "cupyx.scipy.sparse.csr_matrix": csr_matrix,
}
