"""Arguments that are another framework's arrays."""

from collections.abc import Callable
from typing import Any


def has_foreign_arrays(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    return False


def call_with_foreign_arrays(derivative: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    raise NotImplementedError
