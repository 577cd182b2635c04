"""The disk cache of kernels. Loading one runs its code, so only files that nobody else could have written are read."""

import contextlib
import hashlib
import os
import pathlib
import stat
import sys
import tempfile

from .... import tuning

_DIGEST = hashlib.sha256().digest_size


def folder() -> pathlib.Path:
    usual = {"darwin": "~/Library/Caches", "win32": "~/AppData/Local"}.get(sys.platform, "~/.cache")
    users = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser(usual)
    return pathlib.Path(os.environ.get("TANGENTISH_CACHE") or os.path.join(users, "tangentish"), "kernels")


def _is_private(status: os.stat_result) -> bool:
    """Whether only this user can write the file. Windows has no such mode bits, so there it must be under AppData."""
    if not hasattr(os, "geteuid"):
        return folder().resolve().is_relative_to(pathlib.Path(os.path.expanduser("~/AppData")).resolve())
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _digest(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()


def read(key: str) -> bytes | None:
    try:
        with open(folder() / key, "rb") as file:
            if not (_is_private(os.fstat(file.fileno())) and _is_private(folder().stat())):
                return None
            digest, payload = file.read(_DIGEST), file.read()
    except OSError:
        return None
    return payload if digest == _digest(key, payload) else None


def write(key: str, payload: bytes) -> None:
    """Store a file atomically, so that processes may race. A failure is ignored."""
    with contextlib.suppress(OSError):
        for each in (folder().parent, folder()):
            each.mkdir(0o700, parents=True, exist_ok=True)
        if not _is_private(folder().stat()):
            return
        descriptor, draft = tempfile.mkstemp(dir=folder())
        with open(descriptor, "wb") as file:
            file.write(_digest(key, payload) + payload)
        os.replace(draft, folder() / key)
        if len(files := list(folder().iterdir())) > tuning.MAX_CACHE_FILES:
            for oldest in sorted(files, key=os.path.getmtime)[: tuning.MAX_CACHE_FILES // 4]:
                oldest.unlink()
