"""The options that the engine handles for every rule, written as code that it differentiates like any other."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from .rule import UFUNC_OPTIONS, Rule

T = TypeVar("T")


def split_options(
    function: object, rule: Rule, args: Sequence[T], kwargs: Mapping[str, T]
) -> tuple[list[T], dict[str, T], dict[str, T]]:
    """A call's arguments, the keywords that its rule sees, and the options that only the engine sees."""
    positional, named = list(args), dict(kwargs)
    if isinstance(function, np.ufunc):
        options = {name: named.pop(name) for name in UFUNC_OPTIONS if name in named}
        if len(positional) > function.nin:
            options["out"] = positional[function.nin]
        return positional[: function.nin], named, options
    names = list(rule.signature.parameters) if rule.template else []
    if "out" in names and len(positional) > (place := names.index("out")):
        named.update(zip(names[place:], positional[place:], strict=False))
        del positional[place:]
    return positional, named, {"out": named.pop("out")} if "out" in named else {}


def call_into(out: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    out[...] = function(*args, **kwargs)
    return out


def call_where(out: Any, where: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if out is None:
        out = np.zeros(np.broadcast(where, *args).shape, np.result_type(*args, 1.0))
    mask = np.broadcast_to(where, out.shape)
    if len(args) == 1:
        out[mask] = function(_selected(args[0], mask), **kwargs)
    else:
        out[mask] = function(_selected(args[0], mask), _selected(args[1], mask), **kwargs)
    return out


def _selected(operand: Any, mask: Any) -> Any:
    if isinstance(operand, int | float | complex):
        return operand
    return np.broadcast_to(np.array(operand), mask.shape)[mask]  # a copy, since the operand may be written to next
