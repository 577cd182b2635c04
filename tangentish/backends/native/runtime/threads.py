"""Share the iterations of a parallel loop nest among threads.

The kernel offers its shares to the workers, runs the first, and then any that is still unclaimed. So it never waits for
a thread to wake, and its result does not depend on who ran which share. A worker spins for a while before it sleeps.
"""

import os
import queue
import threading
from typing import Any

from llvmlite import ir

from ....tuning import NANOSECONDS_AWAKE, WORK_PER_THREAD
from ..llvm import machine
from ..llvm.builder import RAISED, Builder, Intrinsic
from ..llvm.translate import Subroutine, cold
from ..llvm.values import INT, POINTER, WORD, Number, View
from . import objects, symbols, team
from .compiler import compile_function
from .guards import require
from .memory import memory_at
from .signals import check_signals, now
from .workspace import Header, Workspace

_SHARE = ir.FunctionType(INT, [POINTER, POINTER, WORD])  # of a workspace, the operands and the number of the share


def native_nest(function: Any) -> Subroutine:
    """Decorate an outlined parallel nest. It is compiled and cached as part of the kernel that runs it."""
    return Subroutine(function, is_generic=False)


@Subroutine
def count_shares(work: Any) -> Any:
    return max(1, min(int(work / WORK_PER_THREAD), team.read(team.SIZE)))


@Intrinsic
def in_threads(b: Builder, memory: View, nest: Subroutine, shares: Any, operands: tuple[Any, ...]) -> None:
    """Call `nest(memory, share, *operands)` for each share."""
    operands, share = b.materialised(operands), Builder(b.module, "share", _SHARE.args)
    own_memory, packed, number = share.function.args
    status, _ = nest.attempt(share, memory_at(own_memory), Number(number), *share.unpack(operands, packed))
    share.ret(status or INT(0))
    addresses = (Number(b.ptrtoint(each, WORD)) for each in (share.function, b.pack(operands)))
    _run_shares.emit(b, memory, *addresses, shares)


@Intrinsic
def _call_share(b: Builder, memory: View, function: Number, operands: Number, share: Number) -> Number:
    callee, packed = b.inttoptr(function.value, _SHARE.as_pointer()), b.inttoptr(operands.value, POINTER)
    return Number(b.sext(b.call(callee, [memory.data, packed, share.value]), WORD))


@Intrinsic
def _status_of(b: Builder, function: Subroutine, *args: Any) -> Number:
    return Number(b.sext(function.attempt(b, *args)[0], WORD))


@Intrinsic
def _pass_on(b: Builder, status: Number) -> None:
    b.pass_on(b.trunc(status.value, INT))


@Intrinsic
def _yield_core(b: Builder) -> None:
    """Let another thread have the core, such as one of BLAS's, which spin in the same way."""
    b.call_c("SwitchToThread" if os.name == "nt" else "sched_yield", INT)


@Subroutine
def _run_share(memory: Any, function: Any, operands: Any, share: Any) -> Any:
    """Returns the share's status. What it has allocated is free again, unless the workspace has grown."""
    free, end = memory[Header.FREE], memory[Header.END]
    status = _call_share(memory, function, operands, share)
    if memory[Header.END] == end:
        memory[Header.FREE] = free
    return status


@Subroutine
def _claim() -> Any:
    """The number of a share that the caller now has to run, or 0."""
    share = team.read(team.UNCLAIMED)
    return share if share and team.replace(team.UNCLAIMED, share, share - 1) else 0


@cold
def _run_shares(memory: Any, function: Any, operands: Any, shares: Any) -> None:
    if shares == 1 or not team.replace(team.IS_TAKEN, False, True):
        for each in range(shares):
            _pass_on(_run_share(memory, function, operands, each))
        return
    team.write(team.FUNCTION, function)
    team.write(team.OPERANDS, operands)
    team.write(team.HAS_FAILED, False)
    team.write(team.UNFINISHED, shares - 1)
    team.write(team.UNCLAIMED, shares - 1)
    status = _status_of(_wake, shares - 1) if team.read(team.AWAKE) < shares - 1 else 0
    status = status if status else _run_share(memory, function, operands, 0)
    while team.read(team.UNFINISHED) > 0:  # the workers read this thread's stack, so nothing may leave early
        if status:
            team.write(team.HAS_FAILED, True)
        share = _claim()
        if share:
            status = status if status else _run_share(memory, function, operands, share)
            team.add(team.UNFINISHED, -1)
        else:
            _yield_core()
            status = status if status else _status_of(check_signals, memory)
    has_failed = team.read(team.HAS_FAILED)
    team.write(team.IS_TAKEN, False)
    _pass_on(status)
    require(not has_failed)


def _serve(memory: Any) -> None:
    """Run shares until none has come for a while, or the workspace has grown."""
    end, latest = memory[Header.END], now()
    team.add(team.AWAKE, 1)
    while now() - latest < NANOSECONDS_AWAKE and memory[Header.END] == end:
        share = _claim()
        if not share:
            _yield_core()
            continue
        if _run_share(memory, team.read(team.FUNCTION), team.read(team.OPERANDS), share):
            team.write(team.HAS_FAILED, True)
            _forget_exception()
        team.add(team.UNFINISHED, -1)
        latest = now()
    team.add(team.AWAKE, -1)


@Intrinsic
def _forget_exception(b: Builder) -> None:
    with objects.holding_gil(b):
        b.call_c("PyErr_Clear", ir.VoidType())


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
    os.register_at_fork(after_in_child=lambda: (team.reset(), _WORKERS.reset()))


@Intrinsic
def _ask_to_wake(b: Builder, count: Number) -> None:
    with objects.holding_gil(b):
        objects.release(b, answer := objects.call_method(b, b.symbol(_WORKERS_SYMBOL), "wake", count))
    b.fail_unless(objects.exists(b, answer), INT(RAISED))


@cold
def _wake(count: Any) -> None:
    _ask_to_wake(count)
