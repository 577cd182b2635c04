"""The worker threads.

`concurrent.futures` is not used: it takes locks in Python code, where a signal handler's exception can leave one held.
"""

import os
import queue
import threading
from collections.abc import Callable


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.jobs: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self.size = 0

    def submit(self, jobs: list[Callable[[], object]]) -> None:
        """The jobs must not raise."""
        while self.size < max(len(jobs), os.cpu_count() or 1):
            threading.Thread(target=self._serve, name="tangentish", daemon=True).start()
            self.size += 1
        for job in jobs:
            self.jobs.put(job)

    def _serve(self) -> None:
        while True:
            self.jobs.get()()


POOL = _Pool()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=POOL.reset)  # a child has none of its parent's threads
