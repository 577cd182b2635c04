"""Derivatives as the frontend sees them. It cannot compile one, so each brings the means with it."""

import abc
from collections.abc import Mapping, Sequence
from typing import Any


class Transform(abc.ABC):
    """What is made of a function. Equal transforms of one function are the same derivative."""

    @abc.abstractmethod
    def lower_call(self, cx: Any, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any: ...


class Transformed:
    """A callable that is a transform of a function."""

    _function: Any
    _transform: Transform
