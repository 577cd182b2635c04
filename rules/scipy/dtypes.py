"""The dtype of a result, where SciPy's promotion follows no rule that holds across its versions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import adjoint


def dtype_of_call(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """The result's dtype, found by making the call. That also raises SciPy's own errors for bad input."""
    return np.result_type(function(*args, **kwargs))


adjoint(dtype_of_call, constant=True)
