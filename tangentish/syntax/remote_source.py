"""The source of functions that arrived from another process as bare code objects."""

import functools
import hashlib
import linecache
import re
import types
from collections.abc import Iterable

NAMELESS = "<dynamic-code>"  # what cloudpickle puts in place of a file name

_PREFIX = re.compile(r"^(<sent [0-9a-f]{8}> )+")

_files: dict[bytes, str] = {}
_sent: set[tuple[str, str]] = set()  # the texts that this process has sent from its own files


@functools.lru_cache(maxsize=1024)
def fingerprint(code: types.CodeType) -> bytes:
    """A hash of the code and its line numbers, which is the same in every process and ignores the file's name."""
    names = code.co_name, code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    constants = [_spelled(each) for each in code.co_consts]
    return hashlib.sha256(
        repr((names, constants, code.co_code, code.co_firstlineno, code.co_linetable)).encode()
    ).digest()


def _spelled(constant: object) -> object:
    if isinstance(constant, types.CodeType):
        return fingerprint(constant)
    return sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant  # its order varies


def send(file: str, text: str) -> str:
    """Record that a text is being sent, and return its original file name, without any `<sent ...>` prefix."""
    if not _PREFIX.match(file):
        _sent.add((file, text))
    return "".join(_PREFIX.sub("", file))  # a new object, since a pickle's bytes depend on which strings are shared


def receive(file: str, text: str, fingerprints: Iterable[bytes]) -> None:
    """Put a received text into `linecache` under a new name, since this machine may have another file at that path.

    A text that this process sent keeps its name: Dask loads each pickle in the process that made it.
    """
    name = file
    if (file, text) not in _sent:
        name = f"<sent {hashlib.sha256(text.encode()).hexdigest()[:8]}> {_PREFIX.sub('', file)}"
        linecache.cache[name] = len(text), None, [line + "\n" for line in text.split("\n")], name
    _files.update(dict.fromkeys(fingerprints, name))


def file_of(function: types.FunctionType) -> str:
    """Where `linecache` has the function's source."""
    code = function.__code__
    is_local = code.co_filename != NAMELESS and "__spec__" in function.__globals__  # unpickled globals lack it
    if _files and not is_local and (name := _files.get(fingerprint(code))):
        return name
    return function.__globals__.get("__file__") or NAMELESS if code.co_filename == NAMELESS else code.co_filename
