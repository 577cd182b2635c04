"""Find the entries at which an operation's slope is infinite. Both forms use this."""

from collections.abc import Callable
from typing import Any

import numpy as np


def by_declaration(pole: Callable[..., Any], *arguments: Any) -> tuple[Any]:
    return (pole(*arguments),)


def by_template(pullback: Callable[..., Any], result: Any, ones: Any, *inputs: Any) -> tuple[Any]:
    """For an elementwise rule without `pole=`. A formula may also give NaN there, as `y / (2 * x)` does for a root."""
    with np.errstate(all="ignore"):
        slopes = sum([slope for slope in pullback(ones, *inputs) if slope is not None])
    return (~(np.isfinite(slopes) | np.isnan(result)),)
