"""Let Python run its signal handlers while a kernel works.

A poll counts operations in a register. Now and then it reads the clock, and more rarely still it takes the GIL.
"""

import sys
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from ....tuning import NANOSECONDS_PER_SIGNAL_CHECK, OPERATIONS_PER_CLOCK_READ
from .guards import bail_out_unless
from .memory import internal_function, read, write
from .threads import is_cancelled
from .views import WORD, call_c, intrinsic
from .workspace import Header


@intrinsic
def poll(typing: Any, memory: Any, operations: Any) -> Any:
    """Count that many operations. The function ends here if a handler raises, or if its share is cancelled."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        budget = _budget(builder)
        builder.store(left := builder.sub(builder.load(budget), args[1]), budget)
        with builder.if_then(builder.icmp_signed("<", left, WORD(0)), likely=False):
            may_go_on = internal_function(context, builder.module, "check_signals", _check_signals, args[0].type)
            bail_out_unless(context, builder, builder.call(may_go_on, [args[0]]), python_raised=True)
            builder.store(WORD(OPERATIONS_PER_CLOCK_READ), budget)

    return types.none(memory, types.int64), generate


def _budget(builder: Any) -> Any:
    """The function's one variable for the operations that are left."""
    if not hasattr(builder.function, "budget"):
        with builder.goto_entry_block():
            builder.function.budget = builder.alloca(WORD)
            builder.store(WORD(OPERATIONS_PER_CLOCK_READ), builder.function.budget)
    return builder.function.budget


def _check_signals(context: Any, builder: Any, memory: Any) -> Any:
    """Emit a poll's slow path. The main thread runs the handlers; any other only tests for cancellation."""
    thread = call_c(builder, "PyThread_get_thread_ident", context.get_value_type(types.ulong))
    main = builder.trunc(read(builder, memory, Header.MAIN_THREAD), thread.type)
    with builder.if_then(builder.icmp_unsigned("!=", thread, main)):
        builder.ret(builder.not_(is_cancelled(builder, memory)))
    now = _now(builder)
    with builder.if_then(builder.icmp_signed("<", now, read(builder, memory, Header.NEXT_CHECK))):
        builder.ret(cgutils.true_bit)
    write(builder, memory, Header.NEXT_CHECK, builder.add(now, WORD(NANOSECONDS_PER_SIGNAL_CHECK)))
    python = context.get_python_api(builder)
    state = python.gil_ensure()
    status = call_c(builder, "PyErr_CheckSignals", cgutils.int32_t)
    python.gil_release(state)
    return cgutils.is_null(builder, status)


def _now(builder: ir.IRBuilder) -> Any:
    """Python's monotonic clock, which needs no GIL."""
    if sys.version_info < (3, 13):
        return call_c(builder, "_PyTime_GetMonotonicClock", WORD)
    time = cgutils.alloca_once(builder, WORD)
    call_c(builder, "PyTime_MonotonicRaw", cgutils.int32_t, time)
    return builder.load(time)
