"""Spell data and types as Python expressions for an exported module."""

import math
import sys
import textwrap
from typing import Any

import numpy as np

from ..frontend.signatures import TypeSignature
from ..ir.types import Numeric, SingletonType
from ..objects import callables
from .bundle import Bundle, NotStandalone

MAX_COPIED = 10_000  # numbers in one global
_SIMPLE = (bool, int, str, bytes, type(None))


def is_copyable(value: Any) -> bool:
    return _size(value) <= MAX_COPIED


def _size(value: Any, depth: int = 8) -> float:
    if type(value) is np.ndarray or isinstance(value, np.generic):
        is_plain = value.dtype.kind in "fciub" and value.dtype.isnative and value.dtype.char not in "gG"
        return value.size if is_plain else math.inf
    if depth and type(value) in (list, tuple, dict):
        return sum(_size(item, depth - 1) for item in (value.items() if type(value) is dict else value))
    return 1 if type(value) in (*_SIMPLE, float, complex) else math.inf


def spell(value: Any, bundle: Bundle) -> str:
    """An expression for exactly this value. The value must satisfy `is_copyable`."""
    if type(value) is float:
        return repr(value) if math.isfinite(value) else f'float("{value}")'
    if type(value) is complex:
        return f"complex({spell(value.real, bundle)}, {spell(value.imag, bundle)})"
    if type(value) in _SIMPLE:
        return repr(value)
    if type(value) is dict:
        return "{" + ", ".join(f"{spell(key, bundle)}: {spell(item, bundle)}" for key, item in value.items()) + "}"
    if type(value) in (list, tuple):
        items = ", ".join(spell(item, bundle) for item in value)
        return f"[{items}]" if type(value) is list else f"({items}{',' * (len(value) == 1)})"
    numpy, dtype = bundle.take_module("numpy", "np"), name_of(value.dtype.type, bundle)
    if isinstance(value, np.generic):
        return f"{dtype}({spell(value.item(), bundle)})"
    if not value.size:
        return f"{numpy}.zeros({value.shape}, {dtype})"
    return f"{numpy}.array({spell(value.tolist(), bundle)}, {dtype})"


def assignment(name: str, value: Any, bundle: Bundle) -> str:
    text = spell(value, bundle)
    if len(text) < 100 or "'" in text:  # a line must not break inside a string
        return f"{name} = {text}"
    lines = textwrap.wrap(text, 116, break_long_words=False, break_on_hyphens=False)
    return "\n    ".join([f"{name} = (", *lines]) + "\n)"


def name_of(thing: object, bundle: Bundle) -> str:
    """Import a class or function into the bundle, and return its name there."""
    module, dotted = callables.import_path(thing) or _offered_by_scipy(thing) or ("__main__", "")
    if module == "__main__" or not all(part.isidentifier() for part in module.split(".")):
        raise NotStandalone(f"it depends on {callables.display_name(thing)}, which cannot be imported")
    if module == "numpy":
        return f"{bundle.take_module('numpy', 'np')}.{dotted}"
    first, dot, rest = dotted.partition(".")
    return bundle.take(module, first) + dot + rest


def _offered_by_scipy(thing: object) -> tuple[str, str] | None:
    """The SciPy module and name of an object that has no `__name__`, such as a distribution."""
    public = sorted(module for module in sys.modules if module.startswith("scipy.") and "._" not in module)
    found = ((module, name) for module in public for name, each in vars(sys.modules[module]).items() if each is thing)
    return next(found, None)


def spell_type(description: TypeSignature, bundle: Bundle) -> str:
    """An expression for a type, in the notation that `checks.checked` reads."""
    match description:
        case Numeric():
            return '"real[...]"'
        case SingletonType(value=None):
            return "None"
        case SingletonType(value=one):
            return f'("is", {name_of(one, bundle)})'
        case (_, dtype, rank):
            return f'"{dtype}[{"..." if rank is None else ", ".join(":" * rank)}]"'
        case (cls, frozenset() as kinds):
            return f"({name_of(cls, bundle)}, [{', '.join(sorted(spell_type(each, bundle) for each in kinds))}])"
        case (cls, entries):
            listed = ", ".join(f"{key!r}: {spell_type(each, bundle)}" for key, each in entries)
            return f"({name_of(cls, bundle)}, {{{listed}}})"
    return name_of(description, bundle)
