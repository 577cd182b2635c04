"""Everything that code could reach from some values, found without running any of it."""

import functools
import gc
import importlib.util
import types
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ..objects import callables
from ..objects.arrays import DeviceArray
from ..objects.registry import fields_of, is_extension_container, parts_of
from . import bytecode

_ATOMS = frozenset(
    {float, int, bool, complex, str, bytes, np.float64, types.NoneType, types.CodeType, types.FrameType, range}
)
_LRU_CACHE = type(functools.cache(len))
_LAZY_MODULE = vars(importlib.util)["_LazyModule"]  # it holds nothing yet, and even `isinstance` would load it


def reachable(values: Iterable[object], enters: Callable[[Any], bool] | None = None) -> Iterator[Any]:
    """The values and all that they refer to, transitively. A user's function or class refers to what its code names."""
    pending, seen = list(values), set()
    while pending:
        if type(value := pending.pop()) is _LAZY_MODULE:
            continue
        yield value
        if type(value) not in _ATOMS and id(value) not in seen and (not enters or enters(value)):
            seen.add(id(value))
            pending.extend(_referents(value))


def in_program(values: Iterable[object]) -> Iterator[Any]:
    """As `reachable`, without entering this package's own objects, which lead to the tape and all its values."""
    return reachable(values, lambda value: not callables.is_ours(type(value)) or _is_wrapper(value))


def _is_wrapper(value: Any) -> bool:
    return "__wrapped__" in fields_of(value)


def _referents(value: Any) -> Iterable[object]:
    cls = type(value)
    if issubclass(cls, np.ndarray):
        items = np.asarray(value).flat if value.dtype.hasobject else ()
        return () if cls is np.ndarray and not value.dtype.hasobject else [*items, *gc.get_referents(value)]
    if issubclass(cls, np.void | np.flatiter):
        return [value.base]
    if callables.is_ours(cls) and _is_wrapper(value):  # a derivative, without all that it has compiled
        return [value.__wrapped__]
    if cls is _LRU_CACHE and callables.is_ours(value):  # it remembers classes and code, and runs none of them
        return ()
    if callable(value) and callables.package_of(cls) == "numba":  # its function, without all of the compiler
        return [each for name, each in fields_of(value).items() if name in ("py_func", "_dispatcher")]
    if cls is np.broadcast:
        return value.iters  # type: ignore[no-any-return]
    if cls is types.FunctionType:
        return [value.__defaults__, value.__kwdefaults__, *(each for _, each in variables_of(value))]
    if issubclass(cls, type | types.ModuleType):
        bases = value.__bases__ if issubclass(cls, type) else ()
        return [*bases, *vars(value).values()] if callables.is_users_own(value) else ()
    if issubclass(cls, weakref.ref):
        return [weakref.ref.__call__(value)]
    if cls in weakref.ProxyTypes:
        return [referent_of(value)]
    if is_extension_container(cls):
        return [*(parts := parts_of(value) or {}), *parts.values(), *gc.get_referents(value)]
    return () if issubclass(cls, DeviceArray) or _is_namespace(value) else gc.get_referents(value)


def referent_of(proxy: Any) -> Any:
    try:
        return proxy.__reduce_ex__.__self__
    except ReferenceError:
        return None


def _is_namespace(value: object) -> bool:
    return type(value) is dict and ("__builtins__" in value or "__loader__" in value)


def variables_of(function: types.FunctionType) -> Iterator[tuple[str, Any]]:
    """A function's closure variables, attributes and, if it is the user's, the globals that it names."""
    cells = enumerate(function.__code__.co_freevars)
    found = [*((name, callables.in_cell(place, function)) for place, name in cells), *vars(function).items()]
    names, seen = names_in(function.__code__), set()
    if callables.is_users_own(function):
        found += [(name, function.__globals__[name]) for name in names if name in function.__globals__]
    for name, value in found:
        if type(value) is not types.ModuleType:
            yield name, value
        is_namespace = type(value) is types.ModuleType or (isinstance(value, type) and callables.is_users_own(value))
        if is_namespace and id(value) not in seen:  # of a module, only what the code may name counts
            seen.add(id(value))
            found += [(each, vars(value)[each]) for each in names if each in vars(value)]


@functools.lru_cache(maxsize=4096)
def names_in(code: types.CodeType) -> tuple[str, ...]:
    """The globals and attributes that the code mentions, as names or as strings."""
    codes = (code, *bytecode.nested_in(code))
    strings = (each for inner in codes for each in inner.co_consts if type(each) is str and each.isidentifier())
    return tuple(dict.fromkeys([*(name for inner in codes for name in inner.co_names), *strings]))
