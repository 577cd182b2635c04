"""The arena allocator for one call of a kernel, and the Python methods that the kernel calls while it runs."""

import ctypes
import math
import os
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .... import tuning
from ....runtime.tapes import TapeTooLarge, allowance
from . import notation

ALIGNMENT = 64


class Bailout(Exception):
    """The call breaks an assumption of the kernel, and NumPy has to run it. The text says which."""

    @staticmethod
    def because(value: Any) -> "Bailout":
        kind = f"{value.dtype} array of rank {value.ndim}" if type(value) is np.ndarray else type(value).__name__
        return Bailout(f"it was not compiled for the {kind} that it met")


class GuardFailed(Exception):
    """Raised by compiled code, with the number of the guard's line within the kernel."""


def address(array: Any) -> int:
    return ctypes.c_ssize_t.from_address(id(array) + object.__basicsize__).value  # much faster than `ctypes.data`


class Header:
    """The offsets of the words of a workspace that compiled code accesses."""

    FREE = 0  # the next free address
    END = 1  # the end of the current chunk
    OBJECT = 2  # the workspace itself
    HELD = 3  # its list of that name
    MAIN_THREAD = 4
    NEXT_CHECK = 5  # the time from which signal handlers are run again
    IS_WORKER = 6
    LAST_BLAS = 7  # the time of the latest work that may have woken the threads of BLAS
    HELPERS = 8  # the address of a table of workspaces, this one first, for those threads
    HELPER_COUNT = 9


class Workspace:
    def __init__(self, size: int = tuning.FIRST_CHUNK_BYTES, is_worker: int = False) -> None:
        self.chunks: list[Any] = []
        self.held: list[Any] = []  # the other arrays that compiled code points into, some of them in tuples
        self.answers: dict[str, Any] = {}  # the latest result of each callback
        self.functions: Mapping[str, Callable[..., Any]] = {}
        self.helpers: Any = None
        self.is_lent = False  # its memory has left with a result
        main_thread = threading.main_thread().ident or 0
        self.header = (ctypes.c_int64 * 10)(0, 0, id(self), id(self.held), main_thread, 0, is_worker)
        self.handle = ctypes.addressof(self.header)
        self.grow(size)
        self.start = self.header[Header.FREE]

    def for_next_call(self) -> "Workspace | None":
        """An empty workspace with all of this one's room in one chunk, unless that is too much to keep."""
        if len(self.chunks) > 1:
            size = sum(map(len, self.chunks))
            return Workspace(size, self.header[Header.IS_WORKER]) if size <= tuning.MAX_IDLE_WORKSPACE_BYTES else None
        self.header[Header.FREE] = self.start
        self.held.clear()
        self.answers.clear()
        return self

    def grow(self, size: int) -> None:
        if self.chunks and (limit := allowance.get()) and sum(map(len, self.chunks)) + size > limit.remaining:
            raise TapeTooLarge
        size = max(size + ALIGNMENT, min(sum(map(len, self.chunks)), tuning.MAX_CHUNK_BYTES))
        self.chunks.append(chunk := np.empty(size, np.uint8))
        self.header[Header.FREE] = -(-address(chunk) // ALIGNMENT) * ALIGNMENT
        self.header[Header.END] = address(chunk) + size

    def rewind(self, free: int, end: int) -> None:
        """Free all since the header had these addresses, and make room for as much again in one chunk."""
        place = next(k for k, each in enumerate(self.chunks) if address(each) + len(each) == end)
        size = end - free + sum(map(len, self.chunks[place + 1 :]))
        is_empty = place > 0 and free - address(self.chunks[place]) < ALIGNMENT
        del self.chunks[place + (not is_empty) :]
        self.grow(size)

    def add_helpers(self, count: int) -> None:
        helpers = [Workspace(is_worker=True) for _ in range(count - 1)]
        table = np.array([each.handle for each in (self, *helpers)], np.int64)
        self.helpers = helpers, table
        self.header[Header.HELPERS], self.header[Header.HELPER_COUNT] = address(table), count

    def hold(self, array: Any) -> Any:
        self.held.append(array)
        return array

    def call(self, declared: str, name: str, *args: Any) -> Any:
        """Run a callback. Its result is kept alive until the same callback runs again."""
        leaves = self.answers[name] = _conform(self.functions[name](*args), notation.parse(declared), args)
        self.header[Header.LAST_BLAS] = time.monotonic_ns()
        return leaves[0] if len(leaves) == 1 else leaves

    @np.errstate(all="ignore")
    def multiply(self, a: Any, b: Any, total: Any, sign: float) -> None:
        """`add_product` in NumPy."""
        (*_, rows, columns), inner = total.shape, min(a.shape[-1], b.shape[-2])
        product = np.matmul(a[..., :rows, :inner], b[..., :inner, :columns], None if sign else total)
        if sign:
            (np.add if sign > 0 else np.subtract)(total, product, total)

    def result_at(self, start: int, code: str, *shape: int) -> Any:
        return self.array_at(start, shape, np.dtype(code), self.owners())

    def array_at(self, start: int, shape: tuple[int, ...], dtype: Any, owners: list[tuple[int, Any]]) -> Any:
        """The array that compiled code has at this address, as a view of the memory's owner."""
        size = dtype.itemsize * math.prod(shape)
        if not size:
            return np.empty(shape, dtype)
        first, owner = next((first, each) for first, each in owners if first <= start <= first + each.nbytes - size)
        if (owner.shape, owner.dtype) == (shape, dtype):
            return owner
        self.is_lent = True
        return np.ndarray(shape, dtype, owner, start - first)

    def owners(self) -> list[tuple[int, Any]]:
        held = (*self.held, *self.answers.values())
        arrays = (part for each in held for part in (each if type(each) is tuple else (each,)))
        return [(address(each), each) for each in (*self.chunks, *arrays) if isinstance(each, np.ndarray)]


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
        return (declared.cls(array.item()),)
    if not isinstance(declared, notation.Array):
        return ()
    if type(value) is not np.ndarray or value.dtype != declared.dtype or value.ndim != declared.rank:
        raise Bailout.because(value)
    flags = value.flags
    return (value if flags.carray and flags.owndata and id(value) not in map(id, args) else value.copy(),)


_idle: list[Workspace] = []
_NO_FUNCTIONS: Mapping[str, Any] = {}

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)  # the child may have another main thread


def acquire() -> Workspace:
    try:
        return _idle.pop()
    except IndexError:
        return Workspace()


def release(workspace: Workspace) -> None:
    if not (workspace.is_lent or _idle) and (emptied := workspace.for_next_call()):
        emptied.functions = _NO_FUNCTIONS
        _idle.append(emptied)
