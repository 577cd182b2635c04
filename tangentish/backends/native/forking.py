"""Make `os.fork` wait while another thread imports llvmlite or compiles with it.

The child has only the thread that forked, so it could neither finish that work nor get the locks that guard it.
"""

import contextlib
import os
import threading

compiling = threading.RLock()
LOCKS: list[contextlib.AbstractContextManager[object]] = [compiling]  # in the order in which any thread takes them

_held: list[contextlib.ExitStack] = []


def _acquire() -> None:
    with contextlib.ExitStack() as locks:
        for lock in LOCKS:
            locks.enter_context(lock)
        _held.append(locks.pop_all())


def _release() -> None:
    if _held:  # unless the wait was interrupted
        _held.pop().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_acquire, after_in_parent=_release, after_in_child=_release)
