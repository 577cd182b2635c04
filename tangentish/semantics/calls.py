"""What calling an object means, before any argument is known."""

import enum
import functools
import types
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..objects import callables, classes
from ..templates.registry import rule_for
from .operators import QUERY_METHODS, SPECIAL_METHODS


class Callee(enum.Enum):
    READS_FRAME = enum.auto()  # it sees the variables of its caller
    OPERATOR = enum.auto()  # it goes by its operands' special methods
    QUERY = enum.auto()  # the same, and on numbers its result has no slope
    OPERATION = enum.auto()  # it has a rule
    GENERATED_INIT = enum.auto()  # what `dataclass` wrote, which has no source
    FUNCTION = enum.auto()
    LIBRARY_FUNCTION = enum.auto()  # written in Python, and installed
    COMPILED_FROM_SOURCE = enum.auto()  # by Numba, which keeps the Python function
    BOUND_METHOD = enum.auto()
    PARTIAL = enum.auto()
    CLASS = enum.auto()
    OTHER = enum.auto()  # a compiled function, or an instance with `__call__`


_BUILTINS: dict[object, Callee] = {
    **dict.fromkeys(SPECIAL_METHODS, Callee.OPERATOR),
    **dict.fromkeys(QUERY_METHODS, Callee.QUERY),
    **dict.fromkeys((eval, exec, locals, globals, vars, breakpoint), Callee.READS_FRAME),
}


def classify(function: Any) -> Callee:
    cls = type(function)
    if (cls is types.BuiltinFunctionType or cls is type) and function in _BUILTINS:
        return _BUILTINS[function]
    if rule_for(function):
        return Callee.OPERATION
    if cls is types.FunctionType:
        if function.__name__ == "__init__" and classes.is_generated(function):
            return Callee.GENERATED_INIT
        return Callee.LIBRARY_FUNCTION if callables.is_library(function) else Callee.FUNCTION
    if source_function(function):
        return Callee.COMPILED_FROM_SOURCE
    if callables.unbind(function):
        return Callee.BOUND_METHOD
    if isinstance(function, functools.partial):
        return Callee.PARTIAL
    return Callee.CLASS if isinstance(function, type) else Callee.OTHER


def reads_locals(function: Any, args: Sequence[Any]) -> bool:
    """Whether a call that reads its frame may get at local variables, which no form can follow."""
    return function in (eval, exec, locals) or (function is vars and not args)


def source_function(function: Any) -> Any:
    """The Python function under `numba.njit`, or its `np.vectorize` for one under `numba.vectorize`; else None."""
    if callables.package_of(type(function)) != "numba":
        return None
    if type(function).__name__ == "DUFunc":
        return _vectorised(function._dispatcher.py_func)
    return getattr(function, "py_func", None) if type(function).__name__ == "CPUDispatcher" else None


def cached_function(function: Any) -> Any:
    """The Python function under `functools.lru_cache`; else None."""
    return function.__wrapped__ if type(function) is type(_vectorised) else None


_vectorised = functools.lru_cache(maxsize=256)(np.vectorize)
