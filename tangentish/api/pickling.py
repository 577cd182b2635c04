"""Send a derivative to another process."""

from typing import Any


def with_sources(reduced: tuple[Any, ...], function: Any) -> tuple[Any, ...]:
    return reduced
