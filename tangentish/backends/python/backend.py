"""The default backend: the program runs as NumPy calls."""

from ...errors import Note
from ...ir.nodes import Program
from ..interface import Backend
from .bounded_tapes import bound_tapes
from .buffers import reuse_buffers
from .faster_calls import use_faster_calls


class PythonBackend(Backend):
    def after_saving(self, program: Program) -> list[Note]:
        if self.optimize:
            use_faster_calls(program)
            reuse_buffers(program)
        if not program.is_forward_mode:
            bound_tapes(program)
        return []
