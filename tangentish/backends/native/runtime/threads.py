"""Share the iterations of a parallel loop nest among threads.

The kernel offers its shares to the workers, runs the first, and then any that is still unclaimed. So it never waits for
a thread to wake, and its result does not depend on who ran which share. Just after a matrix product the workers are
OpenBLAS's own threads, which would otherwise keep the cores from ours.
"""

from typing import Any

from ....tuning import (
    BACK_OFF,
    MAX_SAVED_NANOSECONDS,
    NANOSECONDS_BLAS_AWAKE,
    TOLERATED_NANOSECONDS,
    WORK_PER_THREAD,
)
from ..llvm.builder import Builder, Intrinsic
from ..llvm.translate import Subroutine, cold
from ..llvm.values import INT, POINTER, VOID, WORD, Number, View
from . import blas, team
from .guards import pass_on, require, status_of
from .memory import ask, memory_at, new_mark, rewind
from .signals import check_signals, now
from .workers import SHARE, claim, follow, run_share, wake, yield_core
from .workspace import Header


@Subroutine
def count_shares(work: Any) -> Any:
    return 1 if work < 2 * WORK_PER_THREAD else min(int(work / WORK_PER_THREAD), team.read(team.SIZE))


@Intrinsic
def in_threads(b: Builder, memory: View, nest: Subroutine, shares: Any, operands: tuple[Any, ...]) -> None:
    """Call `nest(memory, share, *operands)` for each share."""
    operands, share = b.materialised(operands), Builder(b.module, "share", SHARE.args)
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


@cold
def _run_shares(memory: Any, function: Any, operands: Any, shares: Any) -> None:
    started = now()
    if started < team.read(team.ALONE_UNTIL) or not team.replace(team.IS_TAKEN, False, True):
        for each in range(shares):
            pass_on(run_share(memory, function, operands, each))
        return
    team.write(team.FUNCTION, function)
    team.write(team.OPERANDS, operands)
    team.write(team.SHARES, shares)
    team.write(team.HAS_FAILED, False)
    threads = min(shares, blas.count_threads()) if started - memory[Header.LAST_BLAS] < NANOSECONDS_BLAS_AWAKE else 1
    status = status_of(_prepare, memory, threads, shares)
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
    pass_on(status)
    require(not has_failed)


@cold
def _prepare(memory: Any, blas_threads: Any, shares: Any) -> None:
    if blas_threads > max(1, memory[Header.HELPER_COUNT]):
        ask(memory, "add_helpers", blas_threads)
    if blas_threads == 1 and team.read(team.AWAKE) < shares - 1:
        wake(shares - 1)


@cold
def _lead(memory: Any, started: Any) -> None:
    """The kernel's own part. The workers read its stack, so it waits for them whatever happens."""
    function, operands, before = team.read(team.FUNCTION), team.read(team.OPERANDS), now()
    status = run_share(memory, function, operands, 0)
    alone = (now() - before) * team.read(team.SHARES)
    while team.read(team.UNFINISHED) > 0:
        if status:
            team.write(team.HAS_FAILED, True)
        share = claim()
        if share:
            status = status if status else run_share(memory, function, operands, share)
            team.add(team.UNFINISHED, -1)
        else:
            yield_core()
            status = status if status else status_of(check_signals, memory)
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
def _take_part(memory: Any) -> None:
    if memory[Header.IS_WORKER]:
        while follow(memory):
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
