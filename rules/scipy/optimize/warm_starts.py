"""Refuse a callback whose own iteration starts where its last call ended.

At a solution such an iteration stops at once, because its values have converged, although their slopes have not.
"""

from collections.abc import Callable

import numpy as np

from tangentish import jvp
from tangentish.extend import unsupported

from ...annotations import Array
from ..callback_state import undoing_stores

_WARM_START = "the callback iterates from what its last call stored; start from a fixed guess, or use fsolve there"


def require_no_warm_start(callback: Callable[[Array], Array], x: Array) -> None:
    """The test is that the callback's slopes change when it is called again at the same point."""
    with np.errstate(all="ignore"):
        with undoing_stores(callback) as before:
            callback(+x)
            if not any(before.changed()) and not any(before.written()):
                return
        direction = np.reshape(2.0 + np.sin(np.arange(np.size(x))), np.shape(x)).astype(np.result_type(x))[()]
        with undoing_stores(callback):
            cold, warm = (np.array(jvp(callback, (+x,), (direction,))[1]) for _ in range(2))
    if np.max(np.abs(warm - cold)) > np.sqrt(np.finfo(cold.dtype).eps) * np.max(np.abs(cold)):
        unsupported(_WARM_START)
