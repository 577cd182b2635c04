"""`copy.copy` and `copy.deepcopy`."""

import collections
import copy
import types
from typing import Any

import numpy as np

from . import adjoint

_IMMUTABLE = (int, float, complex, np.number, str, type, types.NoneType, types.FunctionType)
_MAPPINGS = (dict, collections.OrderedDict, collections.defaultdict)
_PICKLING = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__getnewargs__", "__getnewargs_ex__")


def plain_fields(x: object) -> list[str] | None:
    """The names of an object's attributes, if those are all that there is to copy."""
    cls = type(x)
    is_ordinary = cls.__new__ is object.__new__ and all(
        getattr(cls, name, None) is getattr(object, name, None) for name in _PICKLING
    )
    if not is_ordinary and cls is not types.SimpleNamespace:
        return None
    state: Any = object.__getstate__(x)
    return [name for part in (state if isinstance(state, tuple) else [state]) for name in part or ()]


adjoint(plain_fields, constant=True)


def copy_of_constant(x: object) -> object:
    return copy.deepcopy(x)


@adjoint(copy_of_constant, composite=True)
def copy_of_constant_rule(x: object) -> object:
    raise NotImplementedError("the object is copied by way of pickling, which hides its values")


def _blank(x: object) -> Any:
    return types.SimpleNamespace() if type(x) is types.SimpleNamespace else object.__new__(type(x))


@adjoint(copy.copy, composite=True, view="sometimes")
def shallow(x: Any) -> Any:
    if isinstance(x, np.ndarray):
        return np.copy(x, subok=True)
    if isinstance(x, (*_IMMUTABLE, tuple, frozenset)):
        return x
    if type(x) in (list, set, collections.deque, *_MAPPINGS):
        return x.copy()
    if hasattr(x, "__copy__"):
        return x.__copy__()
    names = plain_fields(x)
    if names is None:
        return copy_of_constant(x)
    result = _blank(x)
    for name in names:
        object.__setattr__(result, name, object.__getattribute__(x, name))
    return result


@adjoint(copy.deepcopy, composite=True)
def deep(x: Any, memo: Any = None) -> Any:
    if isinstance(x, np.ndarray) and memo is None:
        return np.copy(x, subok=True)
    if isinstance(x, _IMMUTABLE):
        return x
    memo = {} if memo is None else memo
    if id(x) not in memo:
        memo[id(x)] = _deep(x, memo)
        memo.setdefault(id(memo), []).append(x)  # alive, so that its id is not used again
    return memo[id(x)]


def _deep(x: Any, memo: dict[int, Any]) -> Any:
    """Deep-copy a value. A mutable copy enters the memo before it is filled, since it may contain itself."""
    result: Any
    if isinstance(x, np.ndarray):
        return np.copy(x, subok=True) if x.dtype.kind != "O" else copy_of_constant(x)
    if hasattr(x, "__deepcopy__"):
        return x.__deepcopy__(memo) if isinstance(x.__deepcopy__, types.MethodType) else copy_of_constant(x)
    if type(x) is tuple:
        return tuple([deep(item, memo) for item in x])
    if isinstance(x, tuple) and hasattr(x, "_fields"):
        return type(x)(*[deep(item, memo) for item in x])
    if type(x) in (list, collections.deque):
        result = memo[id(x)] = x.copy()
        for position in range(len(x)):
            result[position] = deep(x[position], memo)
        return result
    if type(x) in _MAPPINGS:
        result = memo[id(x)] = x.copy()
        result.clear()
        for key, value in x.items():
            result[deep(key, memo)] = deep(value, memo)
        return result
    names = plain_fields(x)
    if names is None:
        return copy_of_constant(x)
    result = memo[id(x)] = _blank(x)
    for name in names:
        object.__setattr__(result, name, deep(object.__getattribute__(x, name), memo))
    return result
