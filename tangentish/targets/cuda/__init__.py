"""Run a program on CuPy arrays."""

from ...errors import Note
from ...frontend.entry import Entry
from ...ir.nodes import Program


def is_wanted(entry: Entry) -> bool:
    return False


def move_to_device(program: Program, entry: Entry, jit: bool) -> list[Note]:
    return []
