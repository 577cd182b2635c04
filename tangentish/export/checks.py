"""How an exported module checks its arguments. This is copied into that module, and never run here."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

REAL_TYPES = (bool, int, float, np.bool_, np.int64, np.float64)


def checked(types: dict[str, Any], values: Sequence[Any], written: Sequence[str] = ()) -> list[Any]:
    """The values, if they are what the code was generated for. With others it might return a wrong number."""
    inputs = {name: _converted(value, types[name]) for name, value in zip(types, values, strict=True)}
    for name, value in inputs.items():
        if not _matches(value, types[name]):
            found = f"{value.dtype}[{', '.join(':' * value.ndim)}]" if type(value) is np.ndarray else type(value)
            raise TypeError(
                f"{name} is {found}, but this derivative was written for {types[name]}. "
                f"Convert it, or export again with --type {name}=TYPE or --example {name}=VALUE."
            )
    for name in written:
        mine = list(_mutable_parts(inputs[name]))
        others = [part for other in inputs if other != name for part in _mutable_parts(inputs[other])]
        if any(_overlap(part, other) for k, part in enumerate(mine) for other in (*mine[:k], *others)):
            raise ValueError(f"the function writes into {name}, which shares memory with an input. Pass a copy.")
    return list(inputs.values())


def _converted(value: Any, expected: Any) -> Any:
    """One kind of scalar may stand for another that holds the same number."""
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
            if type(value) is not cls or list(items := _items(value)) != list(entries):
                return False
            return all(_matches(items[key], entries[key]) for key in entries)
        case (cls, kinds):
            return type(value) is cls and all(
                any(_matches(item, kind) for kind in kinds) for item in _items(value).values()
            )
    return value is None if expected is None else type(value) is expected


def _items(container: Any) -> dict[Any, Any]:
    if isinstance(container, list | tuple):
        return dict(enumerate(container))
    if isinstance(container, dict):
        return container
    state = object.__getstate__(container) or {}
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    return {**slots, **(attributes or {})}


def _mutable_parts(value: Any, depth: int = 8) -> Iterator[Any]:
    if isinstance(value, np.ndarray):
        yield value
    elif depth >= 0 and (isinstance(value, list | tuple | dict) or _has_attributes(value)):
        yield from () if isinstance(value, tuple) else (value,)
        for item in _items(value).values():
            yield from _mutable_parts(item, depth - 1)


def _has_attributes(value: Any) -> bool:
    return bool(hasattr(value, "__dict__") or getattr(value, "__slots__", ())) and not callable(value)


def _overlap(one: Any, other: Any) -> bool:
    return one is other or (type(one) is type(other) is np.ndarray and np.shares_memory(one, other))
