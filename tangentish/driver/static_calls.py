"""The tape's side of the call operation: run a callee in the static form, as one entry."""

import functools
from collections.abc import Callable
from typing import Any

from ..runtime import finish_gradient
from ..runtime.memory import shares_memory
from ..runtime.structures import leaves
from ..runtime.tangents import with_zeros
from .cache import Specialisation, specialisations
from .request import Request


def call_static(
    function: Any, args: tuple[Any, ...], wrt: tuple[int, ...], is_active: Callable[[list[Any]], bool], tangents: Any
) -> tuple[Any, Any] | None:
    """The value, with its pullback or, given tangents, its tangent. None if the callee has to be taped too."""
    is_forward = tangents is not None
    request = Request(wrt, with_value=is_forward, wants_pullback=not is_forward, is_forward=is_forward, is_helper=True)
    variant, inputs, _ = specialisations(function, request).select(function, args, {})
    effects = variant.effects
    if inputs is None or not effects.is_closed or is_active(inputs[len(args) :]):
        return None
    if effects.may_alias and not effects.is_repeatable:
        return None
    if is_forward:
        fitted = [finish_gradient(args[k], tangent) for k, tangent in zip(wrt, tangents, strict=True)]
        value, derived = variant.push(inputs, fitted)
    else:
        value, pullback = variant.run(variant.function, *inputs)
        derived = functools.partial(_pull_back, variant, pullback, value)
    parts = list(leaves(value)) if effects.may_alias else []
    if any(shares_memory(part, other) for k, part in enumerate(parts) for other in (*parts[:k], *leaves(inputs))):
        return None
    return value, derived


def _pull_back(variant: Specialisation, pullback: Any, value: Any, cotangent: Any) -> Any:
    return variant.run(pullback, with_zeros(value, finish_gradient(value, cotangent)))
