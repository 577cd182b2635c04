"""Hand a loop over to the static form when it is long enough to repay the call."""

import sys
from typing import Any

from ..objects.arrays import ARRAY
from ..tuning import HOT_LOOP
from . import static_calls
from .context import DECLINED, TapeContext
from .outlining import OutlinedLoop


class LoopRun:
    """One execution of a loop. Instrumented code asks `is_done`, and then reads `results`."""

    def __init__(self, tape: TapeContext, loop: OutlinedLoop) -> None:
        self.tape, self.loop = tape, loop
        self.work = 0  # the operations that the loop would record
        self.may_try = tape.find_static is not None and loop not in tape.taped_loops
        self.results: Any = None

    def is_done(self, items: Any = (None,)) -> bool:
        """Count an iteration for each item, and return whether the static form has run all that was left."""
        if self.may_try and (type(items) in (tuple, list, range, dict) or (isinstance(items, ARRAY) and items.ndim)):
            self.work += len(items[:HOT_LOOP] if type(items) is range else items) * self.loop.cost
        if not self.may_try or self.work < HOT_LOOP:
            return False
        self.may_try = False
        results = static_calls.call(self.tape, *self.loop.bind(sys._getframe(1)), {}, is_loop=True)
        if results is DECLINED:
            self.tape.taped_loops.add(self.loop)
            return False
        self.results = results
        return True
