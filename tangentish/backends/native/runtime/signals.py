"""Let Python run its signal handlers while a kernel works.

A poll counts operations in a register. Now and then it reads the clock, and more rarely still it takes the GIL.
"""

import ctypes
import sys
from typing import Any

import numpy as np

from ....tuning import NANOSECONDS_PER_SIGNAL_CHECK, OPERATIONS_PER_CLOCK_READ
from ..llvm.builder import RAISED, Builder, Intrinsic
from ..llvm.translate import cold
from ..llvm.values import INT, WORD, Number, View, llvm_type
from . import objects, team
from .guards import require
from .workspace import Header

_UNSIGNED_LONG = np.int64 if ctypes.sizeof(ctypes.c_ulong) == 8 else np.uint32


@Intrinsic
def poll(b: Builder, memory: View, operations: Any) -> None:
    """Count that many operations. The function ends here if a handler raises, or if its share is cancelled."""
    if poll not in b.known:  # the function's one variable for the operations that are left
        b.prologue.store(WORD(OPERATIONS_PER_CLOCK_READ), b.known.setdefault(poll, b.slot(WORD)))
    b.store(left := b.sub(b.load(b.known[poll], typ=WORD), b.word(operations)), b.known[poll])
    with b.rarely(b.icmp_signed("<", left, WORD(0))):
        check_signals.emit(b, memory)
        b.store(WORD(OPERATIONS_PER_CLOCK_READ), b.known[poll])


@cold
def check_signals(memory: Any) -> None:
    if memory[Header.IS_WORKER]:
        require(not team.read(team.HAS_FAILED))
    elif _this_thread() == memory[Header.MAIN_THREAD] and now() >= memory[Header.NEXT_CHECK]:
        memory[Header.NEXT_CHECK] = now() + NANOSECONDS_PER_SIGNAL_CHECK
        _run_handlers()


@Intrinsic
def _this_thread(b: Builder) -> Number:
    return Number(b.call_c("PyThread_get_thread_ident", llvm_type(_UNSIGNED_LONG)), _UNSIGNED_LONG)


@Intrinsic
def _run_handlers(b: Builder) -> None:
    with objects.holding_gil(b):
        status = b.call_c("PyErr_CheckSignals", INT)
    b.fail_unless(b.icmp_signed("==", status, INT(0)), INT(RAISED))


@Intrinsic
def now(b: Builder) -> Number:
    """Python's monotonic clock in nanoseconds, which needs no GIL."""
    if sys.version_info < (3, 13):
        return Number(b.call_c("_PyTime_GetMonotonicClock", WORD))
    b.call_c("PyTime_MonotonicRaw", INT, time := b.slot(WORD))
    return b.read(time, np.int64)
