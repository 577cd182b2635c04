"""The hooks that instrumented code calls in place of Python's syntax. Each reduces to `call`."""

import abc
import functools
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..objects.registry import is_python_class
from . import patterns

_CONVERSIONS: dict[int, Any] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}


class Hooks(abc.ABC):
    index = np.s_

    # Results that the instrumented expression reads back at once, since it cannot declare a variable.
    tested: Any  # what `keeps` was last given
    middle: Any  # the right operand of the last link in a chain of comparisons
    captured: dict[str, Any]  # by the last pattern that matched

    @abc.abstractmethod
    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any: ...

    @abc.abstractmethod
    def iterate(self, source: Any, pattern: Any = None) -> Any: ...

    def operate(self, name: str, *operands: Any) -> Any:
        return self.call(getattr(operator, name), *operands)

    @abc.abstractmethod
    def attribute(self, owner: Any, name: str) -> Any: ...

    def compare(self, name: str, left: Any, right: Any) -> Any:
        if name in ("in", "not in"):
            return self.truth(self.operate("contains", right, left)) == (name == "in")
        return getattr(operator, name)(left, right) if name.startswith("is_") else self.operate(name, left, right)

    def truth(self, value: Any) -> bool:
        if value is True or value is False:
            return value
        return bool(self.call(bool, value) if is_python_class(type(value)) else value)

    def keeps(self, value: Any) -> bool:
        """Test an operand of `and` or `or`, and store it in `tested`, since it may also be the result."""
        truth, self.tested = self.truth(value), value
        return truth

    def link(self, name: str, left: Any, right: Any) -> bool:
        truth, self.middle = self.keeps(self.compare(name, left, right)), right
        return truth

    def target(self, owner: Any) -> "Target":
        return Target(self, owner)

    def callback(self, function: Any) -> Any:
        return None if function is None else functools.partial(self.call, function)

    def field(self, value: Any, conversion: int, specification: str = "") -> Any:
        """One replacement field of an f-string."""
        converted = self.call(_CONVERSIONS[conversion], value) if conversion in _CONVERSIONS else value
        return self.call(format, converted, specification)

    def text(self, *pieces: str) -> Any:
        return self.call(str.join, "", pieces)

    def new_set(self, items: Iterable[Any]) -> Any:
        return self.call(set, items)

    def new_dict(self, pairs: Iterable[Any]) -> Any:
        return self.call(dict, pairs)

    def mapping(self, source: Any) -> Any:
        """Read the operand of `**` through the hooks."""
        if isinstance(source, dict) or not hasattr(type(source), "keys"):
            return source
        keys = self.iterate(self.call(self.attribute(source, "keys")))
        return {key: self.operate("getitem", source, key) for key in keys}

    def matches(self, subject: Any, pattern: Any) -> bool:
        captured: dict[str, Any] = {}
        truth, self.captured = patterns.matches(self, subject, pattern, captured), captured
        return truth


class Target:
    """A proxy for the owner in `owner[key] = value`, `owner.name = value` and `del`, which calls the hooks."""

    __slots__ = ("call", "owner")
    call: Any
    owner: object

    def __init__(self, hooks: Hooks, owner: object) -> None:
        object.__setattr__(self, "call", hooks.call)
        object.__setattr__(self, "owner", owner)

    def __setitem__(self, key: object, value: object) -> None:
        self.call(operator.setitem, self.owner, key, value)

    def __delitem__(self, key: object) -> None:
        self.call(operator.delitem, self.owner, key)

    def __setattr__(self, name: str, value: object) -> None:
        self.call(setattr, self.owner, name, value)

    def __delattr__(self, name: str) -> None:
        self.call(delattr, self.owner, name)
