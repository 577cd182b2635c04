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
from ..objects.registry import fields_of, is_extension_container, parts_of, per_class
from . import bytecode

_ATOMS = frozenset(
    {float, int, bool, complex, str, bytes, np.float64, types.NoneType, types.CodeType, types.FrameType, range}
)
_LRU_CACHE = type(functools.cache(len))
_LAZY_MODULE = vars(importlib.util)["_LazyModule"]  # it holds nothing yet, and even `isinstance` would load it
_NEVER_NUMBERS = frozenset({int, bool, str, types.NoneType, range, np.ufunc, _LAZY_MODULE})
_CONTAINERS = frozenset({tuple, list, dict, set, types.FunctionType, type})

Reader = Callable[[Any], Iterable[object]]


def reachable(values: Iterable[object], enters: Callable[[Any], bool] | None = None) -> Iterator[Any]:
    """The values and all that they refer to, transitively. A user's function or class refers to what its code names."""
    pending, seen = list(values), set()
    while pending:
        if type(value := pending.pop()) is _LAZY_MODULE:
            continue
        yield value
        if (read := _readers[type(value)]) and id(value) not in seen and (not enters or enters(value)):
            seen.add(id(value))
            pending.extend(read(value))


def reaches(values: Iterable[object], is_wanted: Callable[[Any], bool]) -> bool:
    """Whether any number, array or buffer among `reachable(values)` is wanted. The nearest are tried first."""
    pending, seen = list(values), set()
    for value in pending:
        if (cls := type(value)) in _NEVER_NUMBERS:
            continue
        if cls not in _CONTAINERS and is_wanted(value):
            return True
        if (read := _readers[cls]) and id(value) not in seen:
            seen.add(id(value))
            pending += read(value)
    return False


def in_program(values: Iterable[object]) -> Iterator[Any]:
    """As `reachable`, without entering this package's own objects, which lead to the tape and all its values."""
    return reachable(values, lambda value: not callables.is_ours(type(value)) or _is_wrapper(value))


def _is_wrapper(value: Any) -> bool:
    return "__wrapped__" in fields_of(value)


class _Readers(dict[type, Reader | None]):
    """For each class, what finds the objects that an instance refers to; None if there are none."""

    def __missing__(self, cls: type) -> Reader | None:
        if len(self) > 4096:
            self.clear()
        found = self[cls] = None if cls in _ATOMS or issubclass(cls, DeviceArray | np.dtype) else _reader(cls)
        return found


_readers = _Readers()


def _reader(cls: type) -> Reader:
    if issubclass(cls, np.ndarray):
        return _of_array
    if issubclass(cls, np.void | np.flatiter):
        return lambda value: [value.base]
    if callables.is_ours(cls):  # a derivative, without all that it has compiled
        return lambda value: [value.__wrapped__] if _is_wrapper(value) else gc.get_referents(value)
    if cls is _LRU_CACHE:
        return _of_cache
    if callables.package_of(cls) == "numba" and callables.class_attribute(cls, "__call__") is not callables.MISSING:
        return lambda value: [each for name, each in fields_of(value).items() if name in ("py_func", "_dispatcher")]
    if issubclass(cls, type | types.ModuleType):
        return _of_class if issubclass(cls, type) else _of_module
    if issubclass(cls, weakref.ref):
        return lambda value: [weakref.ref.__call__(value)]
    if cls in weakref.ProxyTypes:
        return lambda value: [referent_of(value)]
    if is_extension_container(cls):
        return lambda value: [*(parts := parts_of(value) or {}), *parts.values(), *gc.get_referents(value)]
    return _BY_CLASS.get(cls, gc.get_referents)


def _of_array(value: Any) -> Iterable[object]:
    if not value.dtype.hasobject:
        return () if type(value) is np.ndarray else gc.get_referents(value)
    return [*np.asarray(value).flat, *gc.get_referents(value)]


def _of_cache(value: Any) -> Iterable[object]:
    """Our caches and those of `typing` remember classes and code, and run none of them."""
    return () if callables.is_ours(value) or callables.package_of(value) == "typing" else gc.get_referents(value)


_is_users_class = per_class(callables.is_users_own)


def _of_class(value: Any) -> Iterable[object]:
    return [*value.__bases__, *vars(value).values()] if _is_users_class(value) else ()


def _of_module(value: Any) -> Iterable[object]:
    return list(vars(value).values()) if callables.is_users_own(value) else ()


def _of_function(value: Any) -> Iterable[object]:
    if not (value.__closure__ or value.__dict__ or callables.is_users_own(value)):
        return value.__defaults__, value.__kwdefaults__
    return [value.__defaults__, value.__kwdefaults__, *[each for _, each in variables_of(value)]]


def _of_dict(value: Any) -> Iterable[object]:
    return () if "__builtins__" in value or "__loader__" in value else gc.get_referents(value)


_BY_CLASS: dict[type, Reader] = {
    **dict.fromkeys((tuple, list), lambda value: value),
    dict: _of_dict,
    types.FunctionType: _of_function,
    np.broadcast: lambda value: value.iters,
}


def referent_of(proxy: Any) -> Any:
    try:
        return proxy.__reduce_ex__.__self__
    except ReferenceError:
        return None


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
