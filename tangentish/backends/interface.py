"""What the pipeline and the taped form ask of a backend."""

import contextlib
import operator
from typing import Any

from ..errors import Location, Note
from ..frontend.entry import Entry, Lowered
from ..ir.nodes import Program
from ..taped.table import Run


class Backend:
    """Each hook rewrites the program in place. This base class changes nothing, as an inner derivative requires."""

    may_restart = True  # a call may test its result for NaNs, and run again with guards
    may_batch = True  # many seeds or examples may run at once
    may_call_helpers = True  # a helper may be compiled on its own

    def __init__(self, entry: Entry, optimize: bool = True, jit: bool = False) -> None:
        self.entry, self.optimize, self.jit = entry, optimize, jit

    @staticmethod
    def running(arguments: Any, location: Location) -> contextlib.AbstractContextManager[Run]:
        """Select the arguments' device, and give the function through which a tape executes each operation."""
        return contextlib.nullcontext(operator.call)

    def deliver_results(self, lowered: Lowered) -> None:
        """Move results to where the caller expects them. This runs after differentiation, before any optimisation."""

    def before_saving(self, program: Program) -> list[Note]:
        """Rewrite before the tapes are placed, so that new values can be saved. The notes are for `explain`."""
        return []

    def after_saving(self, program: Program) -> list[Note]:
        """Rewrite the finished program."""
        return []
