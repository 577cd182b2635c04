"""How large the things may be that tangentish is given. docs/reference.md says what happens past each limit."""

import contextlib
import gc
import os
import sys
import threading
from collections.abc import Iterator

MAX_LINES = 30_000  # in one function
MAX_CALLS = 2_000  # inside one another
MAX_FRAMES = 16_000  # of our own, for following all that

# Past these the static form gives way to the taped one.
MAX_OPERATIONS = 60_000
MAX_INLINED_CALLS = 40
MAX_LIBRARY_WORK = 15_000  # operations inlined from libraries, over all the passes of the frontend
MAX_UNROLLED_CALLS = 500  # of recursive functions
MAX_NESTED_BLOCKS = 95  # Python indents no more than 100

DEFAULT_MEMORY = 2**30  # bytes of tape, past which a call starts again with its loops checkpointed

# Past these the oldest specialisation is dropped.
MAX_FUNCTIONS, MAX_SIGNATURES, MAX_VARIANTS = 512, 64, 8


def fork_safe_lock() -> contextlib.AbstractContextManager[bool]:
    """A reentrant lock that `os.fork` waits for, so that the child never inherits work half done.

    A fork takes the newest first, which must be the order in which any thread takes them.
    """
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


_lock = fork_safe_lock()
_usual: list[int] = []  # the recursion limit that each open `deep_stack` found


@contextlib.contextmanager
def deep_stack() -> Iterator[None]:
    """Following code takes several frames for each of its levels, and Python's limit is set for one."""
    with _lock:
        _usual.append(sys.getrecursionlimit())
        sys.setrecursionlimit(max(MAX_FRAMES, _usual[0]))
    try:
        yield
    finally:
        with _lock:
            sys.setrecursionlimit(_usual.pop())


@contextlib.contextmanager
def without_collections() -> Iterator[None]:
    """Pause the garbage collector while many lasting objects are made. Its walks would take quadratic time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
