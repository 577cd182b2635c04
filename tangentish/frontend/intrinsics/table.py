"""The table that the other files here fill."""

from collections.abc import Callable
from typing import Any

Intrinsic = Callable[..., Any]
INTRINSICS: dict[Any, Intrinsic] = {}


def defines(*functions: Any) -> Callable[[Intrinsic], Intrinsic]:
    def register(intrinsic: Intrinsic) -> Intrinsic:
        INTRINSICS.update(dict.fromkeys(functions, intrinsic))
        return intrinsic

    return register
