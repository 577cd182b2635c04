"""Evaluate at compile time what depends on constants alone."""

import types
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..ir import calls
from ..ir.nodes import Const, Value
from ..objects import callables
from ..objects.registry import is_python_class
from ..templates.rule import Rule
from .opaque_code import code_in

_LITERALS = (bool, int, float, complex, str, types.NoneType, types.EllipsisType)


def is_foldable(function: Any, rule: Rule) -> bool:
    """Whether it is Python's arithmetic or a rule's bookkeeping. The user's NumPy calls stay as written."""
    if rule.effects or function in (id, hash, hasattr):
        return False
    is_bookkeeping = function is np.result_type or (rule.constant and callables.is_ours(function))
    return is_bookkeeping or callables.package_of(function) in ("_operator", "builtins", "math")


def fold(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Value | None:
    """The result of a pure function on constants, if it is one that source code can spell."""
    try:
        positional, named = list(map(calls.literal, args)), {name: calls.literal(each) for name, each in kwargs.items()}
        is_fixed = _is_fixed if not callables.is_ours(function) else lambda each: not code_in([Const(each)])
        if not all(map(is_fixed, (*positional, *named.values()))):
            return None
        result = function(*positional, **named)
    except Exception:  # not constant, or it is for the program to raise
        return None
    return calls.constant(result) if _is_spellable(result) else None


def _is_fixed(value: object) -> bool:
    """Whether what Python makes of the constant is the same in every call, and runs none of the user's code."""
    if isinstance(value, type):
        return not is_python_class(type(value))
    if type(value) in (tuple, list):
        return all(map(_is_fixed, value))  # type: ignore[call-overload]
    has_state = is_python_class(type(value)) and type(value) is not type(np.s_)
    return not has_state and not isinstance(value, types.ModuleType | types.FunctionType | types.MethodType)


def _is_spellable(value: object) -> bool:
    if type(value) is tuple:
        return all(map(_is_spellable, value))
    if isinstance(value, slice):
        return _is_spellable((value.start, value.stop, value.step))
    return type(value) in _LITERALS or isinstance(value, np.dtype | type | types.UnionType)
