"""`jit=True` on the CPU: regions of the program become Numba functions."""

from ...errors import Note
from ...ir.nodes import Program


def compile_regions(program: Program) -> list[Note]:
    """Replace what Numba can take by calls of compiled subroutines, and say what is left."""
    return []
