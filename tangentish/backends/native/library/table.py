"""The registry of lowerings. A pure operation without one is called through NumPy."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from ....ir.nodes import Method
from ..loops.integers import Linear
from ..loops.values import Uncompilable

F = TypeVar("F", bound=Callable[..., Any])

_lowerings: dict[Any, Callable[..., Any]] = {}
awaited: dict[str, Callable[..., Any]] = {}  # by the names of functions whose modules have not been imported yet


class FasterInNumPy(Uncompilable):
    """A lowering declines because a callback is faster. `explain` does not report it."""


@dataclass(frozen=True)
class IfSmall:
    """A lowering's result that chooses at run time: `lower()` while `size <= most`, and a callback otherwise."""

    size: Linear
    most: int
    lower: Callable[[], Any]


def lowers(*operations: Any) -> Callable[[F], F]:
    """Register a lowering. Give a method as ".name", and a function that must not be imported as "module:name"."""

    def register(lowering: F) -> F:
        for each in operations:
            if isinstance(each, str) and ":" in each:
                awaited[each] = lowering
            else:
                _lowerings[Method(each[1:]) if isinstance(each, str) else each] = lowering
        return lowering

    return register


def lowering_for(function: Any) -> Callable[..., Any] | None:
    for name in list(awaited):
        module, _, attribute = name.partition(":")
        if found := getattr(sys.modules.get(module), attribute, None):
            _lowerings[found] = awaited.pop(name)
    return _lowerings.get(function) if function.__hash__ else None
