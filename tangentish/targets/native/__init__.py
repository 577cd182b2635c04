"""`jit=True` on the CPU: regions of the program become Numba functions."""

import importlib

from ...errors import Note, TangentishError
from ...ir.nodes import Program
from .regions import Regions


def compile_regions(program: Program) -> list[Note]:
    """Replace what Numba can take by calls of compiled subroutines, and say what is left."""
    try:
        importlib.import_module("numba")
    except ImportError as error:
        raise TangentishError(
            f"jit=True needs Numba ({error}). Install it with: pip install 'tangentish[jit]'"
        ) from None
    regions = Regions(program)
    regions.compile()
    return regions.notes()
