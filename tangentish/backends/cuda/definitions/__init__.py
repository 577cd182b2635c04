"""NumPy and SciPy functions that CuPy lacks, defined by those that it has. `dispatch` runs this NumPy code on the GPU.

A function with a composite rule usually needs no definition here, since its composition is used.
"""

import functools
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from ....objects.callables import display_name
from . import arrays, fourier, linear_algebra, reductions, splines, statistics
from .table import DEFINITIONS

__all__ = ["arrays", "definition_of", "fourier", "linear_algebra", "splines", "statistics"]


def definition_of(function: Any) -> Callable[..., Any] | None:
    name, owner = display_name(function), getattr(function, "__self__", None)
    if isinstance(function, types.MethodType):
        name = f"{type(owner).__name__}.{function.__name__}"
    if isinstance(ufunc := owner, np.ufunc):
        general: Any = getattr(reductions, f"ufunc_{function.__name__}", None)
        return DEFINITIONS.get(name) or (functools.partial(general, ufunc) if general else None)
    return DEFINITIONS.get(name.replace("numpy.ndarray.", "numpy."))
