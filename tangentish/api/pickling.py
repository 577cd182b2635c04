"""Pickle a derivative.

`pickle` sends a function as its name. cloudpickle sends one from a script or a notebook as bytecode, which cannot be
differentiated, so its source is sent too, with the rules that the script registered.

Stored pickles refer to `bind` and `unpack`, so their module, names and parameters must not change.
"""

import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

from ..objects import callables
from ..syntax import remote_source
from .pickle_payload import Excerpt, PicklePayload, Registration, is_named, register

Recipe = tuple[Callable[..., Any], tuple[Any, ...]]  # a constructor and its arguments


def reduce(wrapper: Any, recipe: Recipe) -> str | Recipe:
    """The `__reduce__` of a wrapper. One that was used as a decorator is importable, and is pickled by name."""
    if getattr(wrapper, "_instance", None) is not None:
        return bind, (wrapper._unbound, wrapper._instance)
    by_value = _modules_sent_by_value()
    if by_value is None:
        return wrapper.__qualname__ if is_named(wrapper) else recipe
    payload = PicklePayload(by_value)
    if payload.goes_by_name(wrapper):
        return str(wrapper.__qualname__)
    payload.pack(recipe[1])
    return unpack, (payload.excerpts(), payload.rules, *recipe)


def _modules_sent_by_value() -> set[str] | None:
    """The modules that cloudpickle sends by value, or None for another pickler.

    The pickler is found from the stack, since `__reduce__` is not told, and packages vendor their own cloudpickle.
    """
    frame: types.FrameType = sys._getframe()
    while frame.f_back and callables.is_ours_by_name(frame.f_globals.get("__name__")):
        frame = frame.f_back
    registered = frame.f_globals.get("list_registry_pickle_by_value")
    return {"__main__", *registered()} if registered and frame.f_code.co_name == "dump" else None


def bind(method: Any, instance: object) -> Any:
    return method.__get__(instance, type(instance))


def unpack(
    excerpts: Sequence[Excerpt],
    rules: Sequence[Registration],
    restore: Callable[..., Any],
    arguments: tuple[Any, ...],
) -> Any:
    for excerpt in excerpts:
        remote_source.receive(*excerpt)
    for rule in rules:
        register(*rule)
    return restore(*arguments)
