"""Evaluate at compile time what depends on constants alone."""

import types
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..ir import calls
from ..ir.nodes import Value
from ..syntax import callables
from ..templates.rule import Rule

_LITERALS = (bool, int, float, complex, str, types.NoneType, types.EllipsisType)


def is_foldable(function: Any, rule: Rule) -> bool:
    """Python's arithmetic, and the bookkeeping of the rules. The user's NumPy calls stay as they were written."""
    if rule.effects or function in (id, hash):
        return False
    is_bookkeeping = function is np.result_type or (rule.constant and callables.is_ours(function))
    return is_bookkeeping or callables.package_of(function) in ("_operator", "builtins", "math")


def fold(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Value | None:
    """The result of a pure function on constants, if it is one that source code can spell."""
    try:
        result = function(*map(calls.literal, args), **{name: calls.literal(each) for name, each in kwargs.items()})
    except Exception:  # not constant, or it is for the program to raise
        return None
    return calls.constant(result) if _is_spellable(result) else None


def _is_spellable(value: object) -> bool:
    if type(value) is tuple:
        return all(map(_is_spellable, value))
    if isinstance(value, slice):
        return _is_spellable((value.start, value.stop, value.step))
    return type(value) in _LITERALS or isinstance(value, np.dtype | type | types.UnionType)
