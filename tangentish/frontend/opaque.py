"""Calls of code that is not understood. They may stay in the static form as long as no derivative reaches them."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..ir.nodes import Const, Form, Value
from ..ir.types import NOTHING, Holder, Opaque, is_foreign, is_reference, lose_track
from ..syntax import callables
from ..syntax.operators import OUT_OF_PLACE
from . import containers
from .context import Context


def opaque(
    cx: Context, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], obstacle: str, writes: bool = True
) -> Value:
    """The callee may keep its arguments, and change them unless `writes` is false."""
    positional = [containers.stored(cx, each) for each in args]
    named = {name: containers.stored(cx, each) for name, each in kwargs.items()}
    given: dict[Any, Value] = {**dict(enumerate(positional)), **named}
    if any(each.type is NOTHING for each in given.values()):
        return failing(cx, function, args, kwargs)
    written = tuple(key for key, each in given.items() if writes and is_reference(each.type))
    for key in written:
        lose_track(given[key].type)
    makes_matrices = str(getattr(function, "__module__", "")).startswith("scipy.sparse")
    result = Opaque(foreign=makes_matrices or any(is_foreign(each.type) for each in given.values()))
    effects = {"written": written, "runs_wild": writes and _may_run_users_code(function, given.values())}
    return cx.emit(function, positional, result, kwargs=named, rule=None, keep=True, obstacle=obstacle, **effects)


def failing(cx: Context, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any] | None = None) -> Value:
    """An operation that raises if the program gets to it, as when a variable is still None."""
    positional, named = containers.concrete_arguments(cx, args, kwargs or {})
    return cx.emit(function, positional, NOTHING, kwargs=named, keep=True)


def _may_run_users_code(function: Any, operands: Iterable[Value]) -> bool:
    """Or else store through a value of unknown type, which comes to the same."""
    if function in (Form.CALL, setattr, operator.setitem, *OUT_OF_PLACE):
        return True
    if any(isinstance(each.type, Holder) and each.type.cls not in (list, dict, tuple) for each in operands):
        return True
    reached = map(
        callables.underlying_function, [function, *(each.value for each in operands if isinstance(each, Const))]
    )
    return any(each and not callables.is_library(each) for each in reached)
