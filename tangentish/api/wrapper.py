"""The base class of derivatives and checkpoints."""

import functools
import types
from collections.abc import Callable
from typing import Any

from ..frontend.transforms import Transform, Transformed
from ..taped.interpreter import Nested


class Wrapper(Nested, Transformed):
    def __init__(self, function: Callable[..., Any], transform: Transform) -> None:
        functools.update_wrapper(self, function, updated=())  # type: ignore[arg-type]
        self._function, self._transform = function, transform
        self._instance: object = None  # of a method that was decorated in its class
        self._unbound: Wrapper | None = None

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """Bind a decorated method, so that `argnums` counts from the parameter after `self`."""
        if instance is None or not isinstance(self._function, types.FunctionType | Wrapper):
            return self
        bound = type(self)(self._function.__get__(instance, owner), self._transform)
        bound._instance, bound._unbound = instance, self
        return bound

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lower()} of {self._function!r}>"
