"""The arena allocator for one call of a kernel, and the Python methods that the kernel calls while it runs."""

import contextlib
import ctypes
import functools
import os
import queue
import threading
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .... import tuning
from ....runtime.tapes import TapeTooLarge, allowance
from . import notation
from .pool import POOL

ALIGNMENT = 32

SHARE_FAILED = "a check failed in a loop nest that threads share"

_Share = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)


class Bailout(Exception):
    """The call breaks an assumption of the kernel, and NumPy has to run it. The text says which."""

    @staticmethod
    def because(value: Any) -> "Bailout":
        kind = f"{value.dtype} array of rank {value.ndim}" if type(value) is np.ndarray else type(value).__name__
        return Bailout(f"it was not compiled for the {kind} that it met")


def address(array: Any) -> int:
    return int(array.ctypes.data)


class Header:
    """The offsets of the words of a workspace that compiled code accesses."""

    FREE = 0  # the next free address
    END = 1  # the end of the current chunk
    OBJECT = 2  # the workspace itself
    MAIN_THREAD = 3
    NEXT_CHECK = 4  # the time from which signal handlers are run again
    TEAM = 5  # the address of the `WORKERS` of the call that it works for
    WORKERS = 6  # twice the number of threads that run a share for it, plus 1 once their work is cancelled


class Workspace:
    def __init__(self, size: int = tuning.FIRST_CHUNK_BYTES) -> None:
        self.header = (ctypes.c_int64 * 7)(0, 0, id(self), threading.main_thread().ident or 0)
        self.handle = ctypes.addressof(self.header)
        self.header[Header.TEAM] = self.handle + Header.WORKERS * ctypes.sizeof(ctypes.c_int64)
        self.failures: queue.SimpleQueue[bool] = queue.SimpleQueue()  # one for each share that has ended
        self.chunks: list[Any] = []
        self.held: dict[object, Any] = {}  # the other arrays that compiled code points into
        self.functions: Mapping[str, Callable[..., Any]] = {}
        self.is_lent = False  # its memory has left with a result
        self.grow(size)
        self.start = self.header[Header.FREE]

    def grow(self, size: int) -> None:
        if self.chunks and (limit := allowance.get()) and sum(map(len, self.chunks)) + size > limit.remaining:
            raise TapeTooLarge
        size = max(size + ALIGNMENT, min(sum(map(len, self.chunks)), tuning.MAX_CHUNK_BYTES))
        self.chunks.append(chunk := np.empty(size, np.uint8))
        self.header[Header.FREE] = -(-address(chunk) // ALIGNMENT) * ALIGNMENT
        self.header[Header.END] = address(chunk) + size

    def result(self, code: str, *shape: int) -> Any:
        return self.hold(np.empty(shape, code))

    def hold(self, array: Any) -> Any:
        self.held[id(array)] = array
        return array

    def call(self, declared: str, name: str, *args: Any) -> Any:
        """Run a callback. Its result is kept alive until the same callback runs again."""
        function = _multiply_blocks if name == "matmul" else self.functions[name]
        leaves = self.held[name] = _conform(function(*args), notation.parse(declared), args)
        return leaves[0] if len(leaves) == 1 else leaves

    def start_shares(self, function: int, arguments: int, shares: int) -> None:
        """Hand all but the first share of a loop nest to other threads, each with memory of its own."""

        def run(share: int) -> None:
            try:
                memory = Workspace()
                memory.header[Header.TEAM] = self.header[Header.TEAM]
                self.failures.put(bool(_Share(function)(memory.handle, arguments, share)))
            except Exception:
                self.failures.put(True)

        POOL.submit([functools.partial(run, share) for share in range(1, shares)])

    def finish_shares(self, shares: int) -> None:
        while shares > 1:
            # Not every signal ends a wait: it may go to another thread, and on Windows none does.
            with contextlib.suppress(queue.Empty):
                if self.failures.get(timeout=0.1):
                    raise Bailout(SHARE_FAILED)
                shares -= 1

    def array_at(self, start: int, shape: tuple[int, ...], dtype: Any, owners: list[tuple[int, Any]]) -> Any:
        """The array that compiled code has at this address, as a view of the memory's owner."""
        size = dtype.itemsize * int(np.prod(shape))
        if not size:
            return np.empty(shape, dtype)
        first, owner = next((first, each) for first, each in owners if first <= start <= first + each.nbytes - size)
        if (owner.shape, owner.dtype) == (shape, dtype):
            return owner
        self.is_lent = True
        return np.ndarray(shape, dtype, owner, start - first)

    def owners(self) -> list[tuple[int, Any]]:
        held = (part for each in self.held.values() for part in (each if type(each) is tuple else (each,)))
        return [(address(each), each) for each in (*self.chunks, *held) if isinstance(each, np.ndarray)]


def _multiply_blocks(a: Any, b: Any, product: Any) -> None:
    (*_, rows, columns), inner = product.shape, min(a.shape[-1], b.shape[-2])
    np.matmul(a[..., :rows, :inner], b[..., :inner, :columns], product)


def value_and_tag(value: Any, declared: notation.Mixed) -> tuple[Any, int]:
    if (cls := type(value)) not in declared.classes:
        raise Bailout.because(value)
    if cls is int or (cls is np.int64 and declared.held is not cls):
        check_small(value)
    return declared.held(value), notation.CLASSES.index(cls)


def check_small(value: Any) -> None:
    if not -notation.LARGEST_INTEGER < value < notation.LARGEST_INTEGER:
        raise Bailout("an integer is too large")


def _conform(value: Any, declared: notation.Declared, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """The leaves of a result, which has to be as declared."""
    if isinstance(declared, notation.Record):
        return tuple(leaf for pair in zip(value, declared.items, strict=True) for leaf in _conform(*pair, args))
    if isinstance(declared, notation.Mixed):
        return value_and_tag(value, declared)
    if isinstance(declared, notation.Number):
        array = np.asarray(value)
        if array.dtype != declared.dtype or array.ndim:
            raise Bailout.because(value)
        if declared.cls is int:
            check_small(value)
        return (array.item(),)
    if not isinstance(declared, notation.Array):
        return ()
    if type(value) is not np.ndarray or value.dtype != declared.dtype or value.ndim != declared.rank:
        raise Bailout.because(value)
    flags = value.flags
    return (value if flags.carray and flags.owndata and id(value) not in map(id, args) else value.copy(),)


_idle: list[Workspace] = []

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)  # the child may have another main thread


def acquire() -> Workspace:
    try:
        return _idle.pop()
    except IndexError:
        return Workspace()


def release(workspace: Workspace) -> None:
    if workspace.is_lent or _idle or workspace.header[Header.WORKERS]:
        return
    if len(workspace.chunks) > 1:
        if (size := sum(map(len, workspace.chunks))) > tuning.MAX_IDLE_WORKSPACE_BYTES:
            return
        workspace = Workspace(size)
    workspace.header[Header.FREE], workspace.functions = workspace.start, {}
    workspace.held.clear()
    _idle.append(workspace)
