"""Send a derivative to another process.

`pickle` sends a function as its name. cloudpickle sends one from a script or a notebook as bytecode, which cannot be
differentiated, so its source goes with it, and so do the rules that the script registered.

Pickles name `bind` and `unpack`, which therefore keep their places and their parameters.
"""

import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

from ..objects import callables
from ..syntax import remote_source
from .pickle_payload import Excerpt, PicklePayload, Registration, is_named, register

Recipe = tuple[Callable[..., Any], tuple[Any, ...]]  # what makes the object again, and from which arguments


def reduce(wrapper: Any, recipe: Recipe) -> str | Recipe:
    """The `__reduce__` of something that wraps a function, and that has taken its name if it was a decorator."""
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
    """None unless it is cloudpickle that is asking, or another package's copy of it. Only its frame can tell."""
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
