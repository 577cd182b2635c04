"""Snapshots: values as they were when an operation ran, kept for the reverse sweep.

`snapshot` copies arrays and sequences. An object that a user's template reads may own a handle or be compared by
identity, so `remember` records its state, and `recall` rebuilds only the parts that have changed since.
"""

import functools
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..objects.arrays import ARRAY, DeviceArray
from ..objects.registry import Parts, parts_of, schema_of
from .checks import unsupported
from .memory import has_same_entries


def snapshot(value: Any) -> Any:
    """The value as it is now, safe from later writes."""
    if isinstance(value, ARRAY):
        return value.copy("K")
    if isinstance(value, list):
        return [snapshot(item) for item in value]
    if isinstance(value, tuple):
        return tuple([snapshot(item) for item in value])
    return value.copy() if hasattr(value, "tocsr") else value  # a sparse matrix


class Remembered(NamedTuple):
    value: Any
    states: dict[int, tuple[Any, Any]]  # by id: each object inside, with its parts or, for an array, a copy


def remember(value: Any, copy_array: Callable[[Any], Any] = snapshot) -> Remembered:
    """Record the state of everything that the value holds."""
    states: dict[int, tuple[Any, Any]] = {}
    pending = [value]
    while pending:
        if id(each := pending.pop()) in states:
            continue
        if isinstance(each, ARRAY):
            states[id(each)] = each, copy_array(each)
        elif (parts := _parts(each)) is not None:
            states[id(each)] = each, parts
            pending += parts.values()
    return Remembered(value, states)


def recall(remembered: Remembered) -> Any:
    """The value as it was when remembered. Objects that have not changed since keep their identity."""
    value, states = remembered
    stale = {key for key, (each, state) in states.items() if _has_changed(each, state)}
    held = {key: set(map(id, state.values())) for key, (_, state) in states.items() if isinstance(state, dict)}
    while holders := {key for key in held.keys() - stale if held[key] & stale}:
        stale |= holders
    # Mutable objects are created empty first, since their parts may refer back to them.
    blanks = {key: blank for key in stale if (blank := _blank(states[key][0])) is not None}

    def as_it_was(each: Any) -> Any:
        if id(each) not in stale or id(each) in blanks:
            return blanks.get(id(each), each)
        state = states[id(each)][1]
        return state if isinstance(each, ARRAY) else _made(each, {key: as_it_was(part) for key, part in state.items()})

    for key, blank in blanks.items():
        _fill(blank, {name: as_it_was(part) for name, part in states[key][1].items()})
    return as_it_was(value)


def _parts(value: Any) -> dict[Any, Any] | None:
    """The parts of a container, an object or a callable. None if it has none that can be read."""
    match value:
        case types.FunctionType():
            return dict(enumerate(value.__closure__ or ()))
        case types.CellType():
            return {"cell_contents": value.cell_contents} if value != types.CellType() else {}
        case types.MethodType():
            return {0: value.__func__, 1: value.__self__}
        case functools.partial():
            return {0: value.func, 1: value.args, 2: value.keywords}
    return parts_of(value)


def has_changed(remembered: Remembered, holder: Any) -> bool:
    """Whether `holder` differs from the remembered container, or anything inside it has changed.

    Device arrays are skipped, since comparing them would synchronise.
    """
    pairs = ((holder if each is remembered.value else each, state) for each, state in remembered.states.values())
    return any(_has_changed(each, state) for each, state in pairs if not isinstance(each, DeviceArray))


def _has_changed(value: Any, state: Any) -> bool:
    if isinstance(value, ARRAY):
        return not (isinstance(value, np.ndarray) and has_same_entries(value, state))
    parts = _parts(value) or {}
    return parts.keys() != state.keys() or not all(_is_same(part, state[key]) for key, part in parts.items())


def _is_same(one: Any, other: Any) -> bool:
    return one is other or (type(one) is type(other) and isinstance(one, float | int | str) and one == other)


def _blank(value: Any) -> Any:
    if isinstance(value, types.CellType):
        return types.CellType()
    if not (schema := schema_of(type(value))) or not schema.fill:
        return None
    if hasattr(cls := type(value), "__del__"):
        unsupported(f"a {cls.__name__} that the template reads has changed, and is not copied because it has __del__")
    return schema.build(value, {})


def _fill(blank: Any, parts: dict[Any, Any]) -> None:
    if (schema := schema_of(type(blank))) and schema.fill:
        schema.fill(blank, parts)
    elif parts:
        blank.cell_contents = parts["cell_contents"]


def _made(like: Any, parts: Parts) -> Any:
    """An immutable object like the given one, with other parts."""
    if schema := schema_of(type(like)):
        return schema.build(like, parts)
    match like:
        case types.FunctionType():
            closure = tuple(parts.values())
            function = types.FunctionType(like.__code__, like.__globals__, None, like.__defaults__, closure)
            function.__kwdefaults__ = like.__kwdefaults__
            return function
        case types.MethodType():
            return types.MethodType(*parts.values())
    return functools.partial(parts[0], *parts[1], **parts[2])
