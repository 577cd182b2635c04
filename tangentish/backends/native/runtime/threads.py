"""Share the iterations of a parallel loop nest among threads.

The kernel offers its shares to the workers, runs the first, and then any that is still unclaimed. So it never waits for
a thread to wake, and its result does not depend on who ran which share. Just after a matrix product the workers are
OpenBLAS's own threads, which would otherwise keep the cores from ours.
"""

import os
import queue
import threading
from typing import Any

from llvmlite import ir

from ....tuning import (
    BACK_OFF,
    MAX_SAVED_NANOSECONDS,
    NANOSECONDS_AWAKE,
    NANOSECONDS_BLAS_AWAKE,
    TOLERATED_NANOSECONDS,
    WORK_PER_THREAD,
)
from ..llvm import machine
from ..llvm.builder import RAISED, Builder, Intrinsic
from ..llvm.translate import Subroutine, cold
from ..llvm.values import INT, POINTER, VOID, WORD, Number, View
from . import blas, objects, symbols, team
from .compiler import compile_function
from .guards import require
from .memory import ask, memory_at, new_mark, rewind
from .signals import check_signals, now
from .workspace import Header, Workspace

_SHARE = ir.FunctionType(INT, [POINTER, POINTER, WORD])  # of a workspace, the operands and the number of the share


def native_nest(function: Any) -> Subroutine:
    """Decorate an outlined parallel nest. It is compiled and cached as part of the kernel that runs it."""
    return Subroutine(function, ("noinline",), is_generic=False)


@Subroutine
def count_shares(work: Any) -> Any:
    return 1 if work < 2 * WORK_PER_THREAD else min(int(work / WORK_PER_THREAD), team.read(team.SIZE))


@Intrinsic
def in_threads(b: Builder, memory: View, nest: Subroutine, shares: Any, operands: tuple[Any, ...]) -> None:
    """Call `nest(memory, share, *operands)` for each share."""
    operands, share = b.materialised(operands), Builder(b.module, "share", _SHARE.args)
    own_memory, packed, number = share.function.args
    status, _ = nest.attempt(share, memory_at(own_memory), Number(number), *share.unpack(operands, packed))
    share.ret(status or INT(0))
    with b.if_else(b.icmp_signed("==", b.word(shares), WORD(1))) as (alone, together):
        with alone:
            mark = new_mark.emit(b, memory)
            nest.emit(b, memory, 0, *operands)
            rewind.emit(b, memory, mark)
        with together:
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
    b.call_c("SwitchToThread" if os.name == "nt" else "sched_yield", INT)


@Subroutine
def _run_share(memory: Any, function: Any, operands: Any, share: Any) -> Any:
    """Returns the share's status."""
    mark = new_mark(memory)
    status = _call_share(memory, function, operands, share)
    return status if status else _status_of(rewind, memory, mark)


@Subroutine
def _claim() -> Any:
    """The number of a share that the caller now has to run, or 0."""
    share = team.read(team.UNCLAIMED)
    return share if share and team.replace(team.UNCLAIMED, share, share - 1) else 0


@cold
def _run_shares(memory: Any, function: Any, operands: Any, shares: Any) -> None:
    started = now()
    if started < team.read(team.ALONE_UNTIL) or not team.replace(team.IS_TAKEN, False, True):
        for each in range(shares):
            _pass_on(_run_share(memory, function, operands, each))
        return
    team.write(team.FUNCTION, function)
    team.write(team.OPERANDS, operands)
    team.write(team.SHARES, shares)
    team.write(team.HAS_FAILED, False)
    threads = min(shares, blas.count_threads()) if started - memory[Header.LAST_BLAS] < NANOSECONDS_BLAS_AWAKE else 1
    status = _status_of(_prepare, memory, threads, shares)
    if not status:
        team.write(team.UNFINISHED, shares - 1)
        team.write(team.UNCLAIMED, shares - 1)
        if threads > 1:
            blas.run_in_threads(_address_of(_take_part), memory[Header.HELPERS], threads)
        else:
            _lead(memory, started)
        status = team.read(team.STATUS)
    has_failed = team.read(team.HAS_FAILED)
    team.write(team.IS_TAKEN, False)
    _pass_on(status)
    require(not has_failed)


@cold
def _prepare(memory: Any, blas_threads: Any, shares: Any) -> None:
    if blas_threads > max(1, memory[Header.HELPER_COUNT]):
        ask(memory, "add_helpers", blas_threads)
    if blas_threads == 1 and team.read(team.AWAKE) < shares - 1:
        _wake(shares - 1)


@cold
def _lead(memory: Any, started: Any) -> None:
    """The kernel's own part. The workers read its stack, so it waits for them whatever happens."""
    function, operands, before = team.read(team.FUNCTION), team.read(team.OPERANDS), now()
    status = _run_share(memory, function, operands, 0)
    alone = (now() - before) * team.read(team.SHARES)
    while team.read(team.UNFINISHED) > 0:
        if status:
            team.write(team.HAS_FAILED, True)
        share = _claim()
        if share:
            status = status if status else _run_share(memory, function, operands, share)
            team.add(team.UNFINISHED, -1)
        else:
            _yield_core()
            status = status if status else _status_of(check_signals, memory)
    team.write(team.STATUS, status)
    _account(alone - (now() - started))


@Subroutine
def _account(gain: Any) -> None:
    """Leave the workers out for a while if they have lately cost time, as they do when something else has the cores."""
    saved = min(team.read(team.SAVED) + gain, MAX_SAVED_NANOSECONDS)
    if saved < -TOLERATED_NANOSECONDS:
        team.write(team.ALONE_UNTIL, now() + min(-saved, MAX_SAVED_NANOSECONDS) * BACK_OFF)
        saved = 0
    team.write(team.SAVED, saved)


@Subroutine
def _follow(memory: Any) -> Any:
    """Run a share, if there is one to claim."""
    share = _claim()
    if share:
        if _run_share(memory, team.read(team.FUNCTION), team.read(team.OPERANDS), share):
            team.write(team.HAS_FAILED, True)
            _forget_exception()
        team.add(team.UNFINISHED, -1)
    return share


@Subroutine
def _take_part(memory: Any) -> None:
    if memory[Header.IS_WORKER]:
        while _follow(memory):
            pass
    else:
        _lead(memory, now())


@Intrinsic
def _address_of(b: Builder, function: Subroutine) -> Number:
    """A C function of the address of a word that holds a workspace."""
    callback = Builder(b.module, "callback", [POINTER], VOID)
    function.attempt(callback, memory_at(callback.load(callback.function.args[0], typ=POINTER)))
    callback.ret_void()
    return Number(b.ptrtoint(callback.function, WORD))


def _serve(memory: Any) -> None:
    """Run shares until none has come for a while, or the workspace has grown."""
    end, latest = memory[Header.END], now()
    team.add(team.AWAKE, 1)
    while now() - latest < NANOSECONDS_AWAKE and memory[Header.END] == end:
        if _follow(memory):
            latest = now()
        else:
            _yield_core()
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
def _wake(b: Builder, count: Number) -> None:
    with objects.holding_gil(b):
        objects.release(b, answer := objects.call_method(b, b.symbol(_WORKERS_SYMBOL), "wake", count))
    b.fail_unless(objects.exists(b, answer), INT(RAISED))
