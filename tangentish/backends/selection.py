"""Choose the backend for a function, by where its arrays are and what was asked for."""

from ..frontend.entry import Entry
from .cuda import CudaBackend
from .interface import Backend
from .native import NativeBackend
from .python.backend import PythonBackend


def backend_for(entry: Entry, optimize: bool = True, jit: bool = False) -> Backend:
    """The choice holds once the function has been lowered, since it may read arrays from outside."""
    chosen = CudaBackend if CudaBackend.is_needed(entry) else NativeBackend if jit else PythonBackend
    return chosen(entry, optimize, jit)
