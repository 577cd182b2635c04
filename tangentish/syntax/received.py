"""The source of functions that arrived from another process as bare code objects."""

import functools
import hashlib
import linecache
import types
from collections.abc import Iterable

NAMELESS = "<dynamic-code>"  # what cloudpickle puts in place of a file name

_files: dict[bytes, str] = {}


@functools.lru_cache(maxsize=1024)
def fingerprint(code: types.CodeType) -> bytes:
    """The same in every process for the same code at the same lines, whatever its file is called."""
    names = code.co_name, code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    constants = [_spelled(each) for each in code.co_consts]
    return hashlib.sha256(
        repr((names, constants, code.co_code, code.co_firstlineno, code.co_linetable)).encode()
    ).digest()


def _spelled(constant: object) -> object:
    if isinstance(constant, types.CodeType):
        return fingerprint(constant)
    return sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant  # its order varies


def receive(file: str, text: str, fingerprints: Iterable[bytes]) -> None:
    """File the text under a name of its own, since this machine may have something else at that path."""
    name = f"<sent {hashlib.sha256(text.encode()).hexdigest()[:8]}> {file}"
    linecache.cache[name] = len(text), None, [line + "\n" for line in text.split("\n")], name
    _files.update(dict.fromkeys(fingerprints, name))


def file_of(function: types.FunctionType) -> str:
    """Where `linecache` has the function's source."""
    code = function.__code__
    if _files and (name := _files.get(fingerprint(code))):
        return name
    return function.__globals__.get("__file__") or NAMELESS if code.co_filename == NAMELESS else code.co_filename
