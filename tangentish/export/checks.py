"""The argument checks of an exported module. This code is copied into that module, and never runs here."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..objects.registry import parts_of
from ..runtime.overlap import overlaps

REAL_TYPES = (bool, int, float, np.bool_, np.int64, np.float64)


def checked(types: dict[str, Any], values: Sequence[Any], written: Sequence[str] = ()) -> list[Any]:
    """Return the values if they have the types that the code was generated for. Others could give a wrong number."""
    inputs = {name: _converted(value, types[name]) for name, value in zip(types, values, strict=True)}
    for name, value in inputs.items():
        if not _matches(value, types[name]):
            found = f"{value.dtype}[{', '.join(':' * value.ndim)}]" if type(value) is np.ndarray else type(value)
            raise TypeError(
                f"{name} is {found}, but this derivative was written for {types[name]}. "
                f"Convert it, or export again with --type {name}=TYPE or --example {name}=VALUE."
            )
    for position, name in enumerate(inputs):
        if name in written and overlaps(inputs.values(), [position]):
            raise ValueError(f"the function writes into {name}, which shares memory with an input. Pass a copy.")
    return list(inputs.values())


def _converted(value: Any, expected: Any) -> Any:
    """Convert a scalar to the expected scalar type, where that keeps its value."""
    if type(value) in (int, float, np.float64) and expected in (float, np.float64, "float64[...]"):
        return float(value) if expected is float else np.float64(value)
    return int(value) if expected is int and isinstance(value, np.integer) else value


def _matches(value: Any, expected: Any) -> bool:
    match expected:
        case "real[...]":
            is_array = type(value) is np.ndarray and value.dtype.isnative
            return (value.dtype.type if is_array else type(value)) in REAL_TYPES
        case str():
            dtype, axes = re.split(r"\[(?=[.:, ]*\]$)", expected)
            if axes == "...]":
                return (type(value) is np.ndarray or isinstance(value, np.generic)) and str(value.dtype) == dtype
            return type(value) is np.ndarray and (str(value.dtype), value.ndim) == (dtype, axes.count(":"))
        case ("is", one):
            return value is one
        case (cls, dict() as entries):
            if type(value) is not cls or list(items := parts_of(value) or {}) != list(entries):
                return False
            return all(_matches(items[key], entries[key]) for key in entries)
        case (cls, kinds):
            return type(value) is cls and all(
                any(_matches(item, kind) for kind in kinds) for item in (parts_of(value) or {}).values()
            )
    return value is None if expected is None else type(value) is expected
