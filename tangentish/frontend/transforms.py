"""Derivatives as the frontend sees them. It cannot compile one, so each brings the means with it."""

import abc
from collections.abc import Mapping, Sequence
from typing import Any


class Transform(abc.ABC):
    """A transformation of functions, such as a gradient. Equal ones give the same derivative of a function."""

    @abc.abstractmethod
    def lower_call(self, cx: Any, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any: ...


class Transformed:
    """A callable that is a transform of a function."""

    _function: Any
    _transform: Transform
