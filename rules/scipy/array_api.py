"""SciPy's layer over the array API. Unless `SCIPY_ARRAY_API` is set it always picks NumPy, and so it folds away."""

from typing import Any

import numpy as np

from .. import adjoint
from ..annotations import Array
from .attaching import existing, plainly

_LAYER = "scipy._lib._array_api"
_MOVED = "scipy._external.array_api_compat"  # in SciPy 1.18
_COMPAT = _MOVED if existing(_MOVED) else "scipy._lib.array_api_compat"
_OTHER_LIBRARIES = "cupy", "torch", "jax", "dask", "pydata_sparse", "array_api_strict", "ndonnx"

_NUMPY = next(iter(existing(f"{_COMPAT}.numpy")), np)


def answer(question: Any, namespace: Any) -> bool:
    return bool(question.__wrapped__(namespace) if hasattr(question, "__wrapped__") else question(namespace))


adjoint(answer, constant=True, dtype=bool)


def _about_a_namespace(question: Any) -> None:
    @adjoint(question, composite=True, numpy_like=False)
    def ask(xp: Any) -> bool:
        return answer(question, xp)


def _about_an_array(question: Any) -> None:
    @adjoint(question, composite=True, numpy_like=False)
    def ask(x: Any) -> bool:
        return (
            False if isinstance(x, (np.ndarray, np.generic, float, int, complex, list, tuple)) else plainly(question, x)
        )


for _name in ("numpy", *_OTHER_LIBRARIES):
    for _question in existing(f"{_COMPAT}.is_{_name}_namespace"):
        _about_a_namespace(_question)
for _question in existing(f"{_LAYER}.is_marray"):
    _about_a_namespace(_question)
for _question in existing(*(f"{_COMPAT}.is_{name}_array" for name in (*_OTHER_LIBRARIES, "lazy"))):
    _about_an_array(_question)


def _for_promotion(value: Any) -> Any:
    """A constant that NumPy promotes as it does the value."""
    if isinstance(value, (np.ndarray, np.generic)):
        return value.dtype
    return 1.0 if isinstance(value, float) else np.asarray(value).dtype if np.iterable(value) else value


if any(existing(f"{_LAYER}.SCIPY_ARRAY_API")):
    _QUERIES = "array_namespace", "xp_device", "xp_size", "xp_result_type"
    adjoint(*existing(*(f"{_LAYER}.{name}" for name in _QUERIES)), constant=True, numpy_like=False)
else:

    @adjoint(*existing(f"{_LAYER}.array_namespace"), composite=True, numpy_like=False)
    def array_namespace(*arrays: Any, **options: Any) -> Any:
        return _NUMPY

    @adjoint(*existing(f"{_LAYER}.xp_device"), composite=True, numpy_like=False)
    def device(x: Any, /) -> Any:
        return "cpu" if isinstance(x, (np.ndarray, np.generic)) else x.device

    @adjoint(*existing(f"{_LAYER}.xp_size"), composite=True, numpy_like=False)
    def size(x: Any) -> Any:
        return x.size

    @adjoint(*existing(f"{_LAYER}.xp_result_type"), composite=True, numpy_like=False)
    def result_type(*args: Any, force_floating: bool = False, xp: Any) -> Any:
        kinds = [_for_promotion(each) for each in args if each is not None]
        return np.result_type(*kinds, 1.0) if force_floating else np.result_type(*kinds)


@adjoint(*existing(f"{_COMPAT}.numpy.asarray"), composite=True, view="sometimes", numpy_like=False)
def asarray(obj: Any, /, *, dtype: Any = None, device: Any = None, copy: Any = None, **options: Any) -> Array:
    """An interpolant passes each attribute through this wrapper whenever it is read."""
    del device
    if type(obj) is np.ndarray and dtype is None and not copy and not options:
        return obj
    return np.asarray(obj, dtype, **options) if copy is None else np.array(obj, dtype, copy=copy, **options)


@adjoint(*existing(f"{_COMPAT}.common._helpers._check_device"), composite=True, numpy_like=False)
def check_device(bare_xp: Any, device: Any) -> None:
    if device is not None and device != "cpu" and bare_xp is np:
        raise ValueError(f"Unsupported device for NumPy: {device!r}")
