"""Choose the backend for a function, by where its arrays are and what was asked for."""

import contextlib
from typing import Any

from ..errors import Location
from ..frontend.entry import Entry
from ..taped.table import Run
from .cuda import CudaBackend
from .interface import Backend
from .native import NativeBackend
from .python.backend import PythonBackend


def backend_for(entry: Entry, optimize: bool = True, jit: bool = False) -> Backend:
    """The backend of the static form. It is final only after lowering, which may find device arrays in globals."""
    chosen = CudaBackend if CudaBackend.is_needed(entry) else NativeBackend if jit else PythonBackend
    return chosen(entry, optimize, jit)


def running(arguments: Any, location: Location) -> contextlib.AbstractContextManager[Run]:
    """The context for a call in the taped form, which may meet a device array at any time: see `Backend.running`."""
    return (CudaBackend if CudaBackend.is_imported() else Backend).running(arguments, location)
