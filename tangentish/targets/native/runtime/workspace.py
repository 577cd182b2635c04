"""The memory of one call of a compiled function, and what that function asks of Python while it runs."""

import concurrent.futures
import ctypes
import functools
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from . import notation

# Fresh pages cost more than the arithmetic that fills them, so one workspace up to this size waits for the next call.
MOST_BYTES_KEPT = 64 << 20
ALIGNMENT = 32
_FIRST_BYTES, _LARGEST_STEP = 1 << 12, 1 << 23

_Share = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)


class Unfit(Exception):
    """The call breaks an assumption of the compiled function, and NumPy has to run it. The text says which."""

    @staticmethod
    def because(value: Any) -> "Unfit":
        kind = f"{value.dtype} array of rank {value.ndim}" if type(value) is np.ndarray else type(value).__name__
        return Unfit(f"it was not compiled for the {kind} that it met")


def address(array: Any) -> int:
    return int(array.ctypes.data)


class Workspace:
    """Compiled code takes memory from `header`: the next free address, the end of the chunk, and this object."""

    def __init__(self, size: int = _FIRST_BYTES) -> None:
        self.header = (ctypes.c_int64 * 3)(0, 0, id(self))
        self.handle = ctypes.addressof(self.header)
        self.chunks: list[Any] = []
        self.held: dict[object, Any] = {}  # the other arrays that compiled code points into
        self.functions: Mapping[str, Callable[..., Any]] = {}
        self.is_lent = False  # its memory has left with a result
        self.grow(size)
        self.start = self.header[0]

    def grow(self, size: int) -> None:
        size = max(size + ALIGNMENT, min(sum(map(len, self.chunks)), _LARGEST_STEP))
        self.chunks.append(chunk := np.empty(size, np.uint8))
        self.header[0] = -(-address(chunk) // ALIGNMENT) * ALIGNMENT
        self.header[1] = address(chunk) + size

    def result(self, code: str, *shape: int) -> Any:
        return self.hold(np.empty(shape, code))

    def hold(self, array: Any) -> Any:
        self.held[id(array)] = array
        return array

    def call(self, declared: str, name: str, *args: Any) -> Any:
        """Run a step in NumPy. Its result lasts until the same step runs again."""
        function = np.matmul if name == "matmul" else self.functions[name]
        result = self.held[name] = _conform(function(*args), notation.parse(declared), args)
        return result

    def spread(self, function: int, arguments: int, shares: int) -> None:
        """Run the shares of a pass, each in a thread and with memory of its own."""

        def run(share: int) -> int:
            memory = Workspace()
            return int(_Share(function)(memory.handle, arguments, share))

        others = []
        try:
            for share in range(1, shares):
                others.append(_pool(os.getpid()).submit(run, share))
            if any([run(0), *(each.result() for each in others)]):
                raise Unfit("a check failed in a pass that threads share")
        finally:
            concurrent.futures.wait(others)  # the arguments are on the caller's stack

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


@functools.cache
def _pool(process: int) -> concurrent.futures.Executor:
    """A forked process has none of its parent's threads."""
    return concurrent.futures.ThreadPoolExecutor(os.cpu_count(), "tangentish")


def _conform(value: Any, declared: notation.Declared, args: tuple[Any, ...]) -> Any:
    if isinstance(declared, notation.Record):
        return tuple(_conform(*pair, args) for pair in zip(value, declared.items, strict=True))
    if isinstance(declared, notation.Number):
        array = np.asarray(value)
        if array.dtype != declared.dtype or array.ndim:
            raise Unfit.because(value)
        return array.item()
    if not isinstance(declared, notation.Array):
        return None
    if type(value) is not np.ndarray or value.dtype != declared.dtype or value.ndim != declared.rank:
        raise Unfit.because(value)
    flags = value.flags
    return value if flags.carray and flags.owndata and id(value) not in map(id, args) else value.copy()


_idle: list[Workspace] = []


def acquire() -> Workspace:
    try:
        return _idle.pop()
    except IndexError:
        return Workspace()


def release(workspace: Workspace) -> None:
    if workspace.is_lent or _idle:
        return
    if len(workspace.chunks) > 1:
        if (size := sum(map(len, workspace.chunks))) > MOST_BYTES_KEPT:
            return
        workspace = Workspace(size)
    workspace.header[0], workspace.functions = workspace.start, {}
    workspace.held.clear()
    _idle.append(workspace)
