"""Run the shares that a kernel has offered. Our own workers spin for a while after each, and then sleep."""

import os
import queue
import threading
from typing import Any

from llvmlite import ir

from ....tuning import NANOSECONDS_AWAKE
from ..llvm import machine
from ..llvm.builder import RAISED, Builder, Intrinsic
from ..llvm.translate import Subroutine
from ..llvm.values import INT, POINTER, VOID, WORD, Number, View
from . import objects, symbols, team
from .compiler import compile_function
from .guards import status_of
from .memory import new_mark, rewind
from .signals import now
from .workspace import Header, Workspace

SHARE = ir.FunctionType(INT, [POINTER, POINTER, WORD])  # of a workspace, the operands and the number of the share


@Intrinsic
def _call_share(b: Builder, memory: View, function: Number, operands: Number, share: Number) -> Number:
    callee, packed = b.inttoptr(function.value, SHARE.as_pointer()), b.inttoptr(operands.value, POINTER)
    return Number(b.sext(b.call(callee, [memory.data, packed, share.value]), WORD))


@Intrinsic
def yield_core(b: Builder) -> None:
    b.call_c("SwitchToThread" if os.name == "nt" else "sched_yield", INT)


@Subroutine
def run_share(memory: Any, function: Any, operands: Any, share: Any) -> Any:
    """Returns the share's status."""
    mark = new_mark(memory)
    status = _call_share(memory, function, operands, share)
    return status if status else status_of(rewind, memory, mark)


@Subroutine
def claim() -> Any:
    """The number of a share that the caller now has to run, or 0."""
    share = team.read(team.UNCLAIMED)
    return share if share and team.replace(team.UNCLAIMED, share, share - 1) else 0


@Subroutine
def follow(memory: Any) -> Any:
    """Run a share, if there is one to claim."""
    share = claim()
    if share:
        if run_share(memory, team.read(team.FUNCTION), team.read(team.OPERANDS), share):
            team.write(team.HAS_FAILED, True)
            _forget_exception()
        team.add(team.UNFINISHED, -1)
    return share


@Subroutine
def _serve(memory: Any) -> None:
    """Run shares until none has come for a while, or the workspace has grown."""
    end, latest = memory[Header.END], now()
    team.add(team.AWAKE, 1)
    while now() - latest < NANOSECONDS_AWAKE and memory[Header.END] == end:
        if follow(memory):
            latest = now()
        else:
            yield_core()
    team.add(team.AWAKE, -1)


@Intrinsic
def _forget_exception(b: Builder) -> None:
    with objects.holding_gil(b):
        b.call_c("PyErr_Clear", VOID)


class _Workers:
    """`concurrent.futures` takes locks in Python code, where a signal handler's exception can leave one held."""

    def __init__(self) -> None:
        self.serve: Any = None
        self.reset()

    def reset(self) -> None:
        self.calls: queue.SimpleQueue[None] = queue.SimpleQueue()
        self.count = 0

    def wake(self, wanted: int) -> None:
        self.serve = self.serve or machine.immortal(compile_function(_serve, [], None, ()))
        while self.count < wanted:
            threading.Thread(target=self._work, name="tangentish", daemon=True).start()
            self.count += 1
        for _ in range(wanted - team.WORDS[team.AWAKE] - self.calls.qsize()):
            self.calls.put(None)

    def _work(self) -> None:
        memory = Workspace(is_worker=True)
        while True:
            self.calls.get()
            self.serve(memory.handle)
            memory = memory.for_next_call() or Workspace(is_worker=True)


_WORKERS = _Workers()
_WORKERS_SYMBOL = symbols.of_object("workers", _WORKERS)

if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(after_in_child=team.reset)
    os.register_at_fork(after_in_child=_WORKERS.reset)


@Intrinsic
def wake(b: Builder, count: Number) -> None:
    with objects.holding_gil(b):
        objects.release(b, answer := objects.call_method(b, b.symbol(_WORKERS_SYMBOL), "wake", count))
    b.fail_unless(objects.exists(b, answer), INT(RAISED))
