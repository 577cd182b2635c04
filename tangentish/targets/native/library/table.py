"""Which operations have a lowering of their own. Any other pure one is called through NumPy."""

from collections.abc import Callable
from typing import Any, TypeVar

from ....ir.nodes import Method
from ..loops.values import Uncompilable

F = TypeVar("F", bound=Callable[..., Any])

_lowerings: dict[Any, Callable[..., Any]] = {}


class FasterInNumPy(Uncompilable):
    """It is left to NumPy by choice, so there is nothing to explain."""


def lowers(*operations: Any) -> Callable[[F], F]:
    """A name that starts with a dot is a method's. Any other is that of a function that the compiler cannot import."""

    def register(lowering: F) -> F:
        for each in operations:
            _lowerings[Method(each[1:]) if isinstance(each, str) and each[0] == "." else each] = lowering
        return lowering

    return register


def lowering_for(function: Any) -> Callable[..., Any] | None:
    name = f"{getattr(function, '__module__', 'scipy.special')}.{getattr(function, '__name__', '')}"
    return (_lowerings.get(function) or _lowerings.get(name)) if function.__hash__ else None
