"""`jit=True` on the CPU. Each *partition*, a run of statements that can be compiled, becomes a *kernel*."""

import importlib
from collections.abc import Iterator
from typing import Any

from ...errors import Note, TangentishError
from ...frontend.context import Mode
from ...frontend.entry import Entry
from ...ir.nodes import Program
from ...optimize.copy_propagation import propagate_copies
from ...optimize.user_operations import inline_user_operations
from ..python.backend import PythonBackend
from ..python.module import Module
from . import forking
from .unit_axes import BY_COLUMNS, UnitAxes, unit_axes

__all__ = ["NativeBackend", "given_up", "unit_axes"]


class NativeBackend(PythonBackend):
    def before_saving(self, program: Program) -> list[Note]:
        inline_user_operations(program, self.entry)
        propagate_copies(program)
        return []

    def after_saving(self, program: Program) -> list[Note]:
        return [*_compile_partitions(program, self.entry), *super().after_saving(program)]


def _compile_partitions(program: Program, entry: Entry) -> list[Note]:
    """Replace each partition by a call of its kernel. Returns notes on the code that is left to NumPy."""
    with forking.compiling:
        try:
            importlib.import_module("llvmlite")
            from .partition.partitioner import Partitioner  # here, so that the default form never loads it
        except (ImportError, OSError) as error:
            problem = f"{entry.origin.location}: jit=True needs llvmlite, Numba's binding of LLVM ({error})"
            remedy = "Install it with `pip install llvmlite`, with `pip install numba`, or through tangentish[jit]."
            raise TangentishError(f"{problem}\n\n{remedy}") from None

    given = [(var, each.unit_axes) for var, each in zip(program.parameters, entry.arguments, strict=False)]
    if entry.goal.mode is Mode.VALUE:  # the arguments describe one example
        given = [
            (var, None if each.is_differentiated else units)
            for (var, units), each in zip(given, entry.arguments, strict=True)
        ]
    given += [(var, unit_axes(each.value)) for var, each in entry.captures.variables.items()]
    by_columns = [var for var, pattern in given if pattern == BY_COLUMNS]
    partitioner = Partitioner(program, UnitAxes(program, given), by_columns)
    partitioner.compile()
    return partitioner.notes()


def given_up(function: Any, module: Module) -> Iterator[Note]:
    """A note for each of the module's kernels that bailed out to NumPy in its latest call."""
    for line, reason in sorted(function.__globals__.get("__given_up__", {}).values()):
        location = module.origins[max(first for first in module.origins if first <= line)].location
        yield Note(location, f"the compiled code from here on gave up in its latest call, because {reason}")
