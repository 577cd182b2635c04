"""Make `os.fork` wait while another thread imports Numba or compiles with it.

The child has only the thread that forked, so it could neither finish that work nor get the locks that guard it.
"""

import contextlib
import logging  # noqa: F401  Numba logs, so a fork must take logging's lock last. The oldest hook runs last.
import os
import sys
import threading

importing = threading.RLock()  # held while Numba may be imported for the first time

_held: list[contextlib.ExitStack] = []


def _acquire() -> None:
    with contextlib.ExitStack() as locks:
        locks.enter_context(importing)
        if runtime := sys.modules.get(f"{__package__}.runtime.compiler"):
            for lock in getattr(runtime, "LOCKS", ()):
                locks.enter_context(lock)
        _held.append(locks.pop_all())


def _release() -> None:
    if _held:  # unless the wait was interrupted
        _held.pop().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_acquire, after_in_parent=_release, after_in_child=_release)
