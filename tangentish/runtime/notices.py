"""Tell a user at a terminal why a first call is slow."""

import contextlib
import sys
import threading
from collections.abc import Iterator

PATIENCE = 2.0  # seconds


@contextlib.contextmanager
def announcing(work: str) -> Iterator[None]:
    """If the block takes long, say on a terminal what it is doing."""
    stream = sys.stderr
    timer = threading.Timer(PATIENCE, print, [f"tangentish: {work}..."], {"file": stream, "flush": True})
    timer.daemon = True
    if getattr(stream, "isatty", bool)():
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
