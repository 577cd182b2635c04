"""The table of definitions."""

from collections.abc import Callable
from typing import Any

DEFINITIONS: dict[str, Callable[..., Any]] = {}  # by dotted name, so that SciPy need not be imported


def defines(*names: str) -> Callable[[Any], Any]:
    def register(definition: Any) -> Any:
        DEFINITIONS.update(dict.fromkeys(names, definition))
        return definition

    return register
