"""Compile a generated function, or load what an earlier process compiled."""

import functools
import hashlib
import pathlib
import sys
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from .... import tuning
from ....limits import deep_stack, without_collections
from ....runtime.notices import announcing
from .. import forking
from ..llvm import machine
from ..llvm.translate import Subroutine
from . import blas, cache, entry, notation, symbols

_COMPILING = "compiling to machine code; later runs will load that from the cache"

forking.LOCKS.append(machine.LOCK)


@functools.cache
def _versions() -> str:
    """A digest of everything that a kernel's machine code depends on, apart from its own text."""
    folders = (pathlib.Path(each).parent for each in (__file__, machine.__file__))
    sources = [each.read_bytes() for folder in folders for each in sorted(folder.glob("*.py"))]
    tuned = {name: value for name, value in vars(tuning).items() if name.isupper()}
    facts = sys.version, np.__version__, blas.IS_LINKED, blas.LENDS_THREADS, machine.description(), sources, tuned
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def _texts(kernel: Subroutine) -> list[str]:
    """The kernel's source, and that of the nests beside it that it runs."""
    called = map(kernel.function.__globals__.get, kernel.function.__code__.co_names)
    return [kernel.text, *(each.text for each in called if isinstance(each, Subroutine) and each.is_generated)]


def compile_function(
    kernel: Subroutine, parameters: Sequence[notation.Declared], result: notation.Declared, written: Collection[int]
) -> Callable[..., Any]:
    """A built-in function, as `entry.py` describes it."""
    with forking.compiling:
        key = hashlib.sha256(repr((_versions(), _texts(kernel), parameters, result, written)).encode()).hexdigest()
        if not (code := cache.read(key)):
            with deep_stack(), without_collections(), announcing(_COMPILING):
                code = machine.object_code(entry.define(kernel, parameters, result, written))
            cache.write(key, code)
        return entry.as_builtin(machine.load(code, symbols.ADDRESSES, entry.NAME))
