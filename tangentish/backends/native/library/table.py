"""Which operations have a lowering of their own. Any other pure one is called through NumPy."""

import functools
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
    """It is left to NumPy by choice, so there is nothing to explain."""


@dataclass(frozen=True)
class IfSmall:
    """What a lowering returns if its loops are to run up to some size, and NumPy from there on."""

    size: Linear
    most: int
    lower: Callable[[], Any]


def lowers(*operations: Any) -> Callable[[F], F]:
    """A method is given as ".name", and a function that the compiler must not import as "module:name"."""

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
        module, _, path = name.partition(":")
        found = functools.reduce(
            lambda owner, part: getattr(owner, part, None), path.split("."), sys.modules.get(module)
        )
        if found:
            _lowerings[found] = awaited.pop(name)
    return _lowerings.get(function) if function.__hash__ else None
