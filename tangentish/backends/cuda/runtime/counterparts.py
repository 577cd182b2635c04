"""Pair NumPy's and SciPy's functions with CuPy's by name, so that one set of rules serves both."""

import functools
import importlib
import sys
import types
from typing import Any, NamedTuple

import numpy as np

from ....objects.arrays import DeviceArray
from ....objects.devices import defining_library

_NAMESPACES = {
    **{
        f"numpy{part}": f"cupy{part}"
        for part in ("", ".linalg", ".fft", ".lib.stride_tricks", ".polynomial.polynomial")
    },
    **{f"scipy.{part}": f"cupyx.scipy.{part}" for part in ("special", "linalg", "fft", "signal")},
}
# These have rules of their own, since they move data.
_NOT_ALIKE = ("asarray", "asanyarray")


class Counterpart(NamedTuple):
    function: Any
    module: str
    name: str


@functools.cache
def _names(owner: Any) -> dict[int, list[str]]:
    """The names of the functions in a module, or of the methods and attributes of a class, by their ids."""
    found: dict[int, list[str]] = {}
    for namespace in owner.__mro__[:-1] if isinstance(owner, type) else (owner,):
        for name, value in list(vars(namespace).items()):
            is_method = isinstance(owner, type) and hasattr(value, "__get__")
            is_function = name[0] != "_" and callable(value) and not isinstance(value, type)
            if is_method or is_function or name in ("r_", "c_", "broadcast"):
                found.setdefault(id(value), []).append(name)
    return found


def from_cupy(function: Any) -> Any:
    """NumPy's or SciPy's equivalent of a CuPy function or method. Anything else is returned unchanged."""
    for cls in ("ndarray", "flatiter"):
        for name in _names(getattr(sys.modules["cupy"], cls)).get(id(function), ()):
            return getattr(getattr(np, cls), name, function)
    if not defining_library(function):
        return function
    if isinstance(function, types.MethodType | types.BuiltinMethodType) and not isinstance(
        function.__self__, DeviceArray
    ):
        if isinstance(ufunc := from_cupy(function.__self__), np.ufunc):
            return getattr(ufunc, function.__name__)
    for host, device in _NAMESPACES.items():
        for name in _names(sys.modules[device]).get(id(function), ()) if device in sys.modules else ():
            if name not in _NOT_ALIKE and hasattr(module := importlib.import_module(host), name):
                return getattr(module, name)
    return function


def cupy_counterpart(function: Any) -> Counterpart | None:
    """CuPy's function of the same name, if it has one."""
    for host, device in _NAMESPACES.items():
        for name in _names(sys.modules[host]).get(id(function), ()) if host in sys.modules else ():
            if hasattr(module := importlib.import_module(device), name):
                return Counterpart(getattr(module, name), device, name)
    return None
