"""`jit=True` on the CPU: regions of the program become Numba functions."""

import importlib

from ...errors import Note, TangentishError
from ...frontend.entry import Entry
from ...ir.nodes import Program
from .units import Units, unit_axes

__all__ = ["compile_regions", "unit_axes"]


def compile_regions(program: Program, entry: Entry) -> list[Note]:
    """Replace what Numba can take by calls of compiled subroutines, and say what is left."""
    try:
        importlib.import_module("numba")
    except ImportError as error:
        remedy = "Install it with `pip install numba`, or through the extra tangentish[jit]."
        raise TangentishError(f"{entry.origin.location}: jit=True needs Numba ({error})\n\n{remedy}") from None
    from .partition.regions import Regions  # so that the default form does not wait for this package to load

    given = [(var, each.unit_axes) for var, each in zip(program.parameters, entry.arguments, strict=False)]
    given += [(var, unit_axes(each.value)) for var, each in entry.outside.variables.items()]
    regions = Regions(program, Units(program, given))
    regions.compile()
    return regions.notes()
