"""Taint tracking: refuse a number that comes back from an active value by a route that the tape cannot see.

A *tainted* value is text, bytes, a hash, a stream or a library's object that was made from active values. An
*untracked* number is one that uninstrumented code stored while it could reach active values.
"""

import collections
import contextlib
import dis
import functools
import io
import logging
import numbers
import os
import re
import stat
import sys
import time
import types
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..errors import Unsupported
from ..objects import callables, classes
from ..objects.arrays import ARRAY
from ..objects.registry import CONTAINERS, is_python_class, schema_of
from ..runtime.memory import has_same_entries
from ..runtime.structures import is_inexact
from ..syntax import bytecode
from ..syntax.footprints import footprint
from ..syntax.reachability import in_program, reachable, variables_of
from .table import Table, storage_of

_CLOCK_LAG = 0.02  # seconds by which a file's time may trail the clock
_DIGIT = re.compile(r"\d")
_COLLECTIONS = (*CONTAINERS, set, frozenset)
_UNWATCHED = contextlib.nullcontext()


def _read_back() -> Unsupported:
    return Unsupported(
        "a number is read back from text, bytes or a file that was made from a differentiated value",
        "Pass the value itself. If no derivative should flow, write tangentish.stop_gradient(value) out instead.",
    )


class Escapes:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.tainted: dict[int, tuple[Any, list[Any]]] = {}  # by id, each with the active values that it was made from
        self.untracked: dict[int, Any] = {}  # scalars and allocations, by id
        self.written_at: float | None = None  # when tainted data may first have gone into a file
        self.storing: dict[type, bool] = {}
        self.entered: set[types.FunctionType] = set()
        # By package, readers of the library state that this call has touched, and so may have made active.
        self.library_state: collections.defaultdict[str, dict[Any, Callable[[], Any]]] = collections.defaultdict(dict)

    # Taint

    def made_from(self, function: Any, given: Sequence[Any], result: Any, may_write: bool) -> None:
        """Taint what an observer, such as `str` or `np.save`, has made of active values."""
        is_key = function is hash and type(result) is int
        if is_key or may_write or isinstance(result, str | bytes):
            sources = [each for each in in_program(given) if self.table.is_active(each)] + self.sources_of(given)
            if is_key:
                self.tainted[id(result)] = result, sources
            self._mark(result, sources)
            self._mark_receivers(function, given, sources) if may_write else None

    def sources_of(self, given: Iterable[Any]) -> list[Any]:
        """The active values from which the tainted ones among these were made."""
        found = (
            (self.tainted[id(each)][1] for each in _items_in(given) if id(each) in self.tainted) if self.tainted else ()
        )
        return list({id(source): source for sources in found for source in sources}.values())

    def run(self, function: Any, given: Sequence[Any], call: Callable[[], Any]) -> Any:
        """Make a call that reaches nothing active, but may be given tainted values or untracked numbers."""
        if not (self.tainted or self.written_at or self.untracked):
            return call()
        self.require_tracked(given)
        tainted = [each for each in _items_in(given) if id(each) in self.tainted]
        reads_data = self._reads_written_file(function, given) or any(map(_is_data, tainted))
        if not tainted and not reads_data:
            return call()
        known = {id(each): each for each in in_program(given) if _is_real(each)} if reads_data else {}
        result = call()
        # From text alone, a library's object may have numbers of its own, as a progress bar has.
        parts = in_program([result]) if reads_data and not isinstance(result, os.PathLike) else _items_in([result])
        if any(_is_real(each) and id(each) not in known for each in parts):
            raise _read_back()
        sources = self.sources_of(given)
        self._mark(result, sources, any_text=reads_data)
        if function is hash or callables.package_of(function) == "zlib":
            self.tainted[id(result)] = result, sources
        if any(isinstance(each, str | bytes) for each in tainted):
            self._mark_receivers(function, given, sources)
        return result

    def require_numbers(self, operands: Sequence[Any]) -> None:
        """Refuse tainted text and untracked numbers as operands of a differentiated operation."""
        if self.untracked:
            self.require_tracked(operands)
        if self.tainted and any(
            id(each) in self.tainted and isinstance(each, str | bytes) for each in _items_in(operands)
        ):
            raise _read_back()

    def items_of(self, source: Any) -> Any:
        if id(source) not in self.tainted:
            return source
        return (self._extracted(source, item) for item in source)

    def _extracted(self, owner: Any, value: Any) -> Any:
        if _is_data(owner) and any(map(_is_real, _items_in([value]))):
            raise _read_back()
        self._mark(value, self.tainted[id(owner)][1])
        return value

    def _mark(self, value: Any, sources: list[Any], any_text: bool = False) -> None:
        for each in _items_in([value]):
            if isinstance(each, str):
                is_tainted = bool(_DIGIT.search(each))
            elif isinstance(each, np.ndarray):
                is_tainted = each.dtype.kind in "SUO" or (any_text and each.dtype == np.uint8)
            else:
                is_shared = each is None or callable(each) or isinstance(each, numbers.Number | np.generic | np.dtype)
                is_tainted = not is_shared and not (type(each) is bytes and len(each) < 2)
            if is_tainted:
                self.tainted[id(each)] = each, sources

    def _mark_receivers(self, function: Any, given: Sequence[Any], sources: list[Any]) -> None:
        """Taint where the call may have put its text: a stream, the object whose method it is, or any file."""
        package = callables.package_of(getattr(function, "__objclass__", function))
        if package == "logging":
            given = _streams_of_log(given[0] if given else None)
        if not given or (package in ("warnings", "_warnings", "builtins", "_operator") and function is not print):
            return
        streams = [each for each in given if hasattr(type(each), "write") or isinstance(each, io.IOBase)]
        is_method = "." in getattr(function, "__qualname__", "") and given and not isinstance(given[0], str | bytes)
        for each in (streams or [sys.stdout]) if function is print else [*streams, *given[: bool(is_method)]]:
            if not isinstance(each, io.IOBase) or (not each.closed and each.readable() and each is not sys.__stdout__):
                self._mark(each, sources)
        if streams or function is not print:
            self.written_at = self.written_at or time.time() - _CLOCK_LAG

    def _reads_written_file(self, function: Any, given: Sequence[Any]) -> bool:
        """Whether the call may read a tainted file. Another program may convert files, so any changed file counts."""
        if not self.written_at:
            return False
        if callables.package_of(function) == "subprocess" or function is os.popen:
            return True
        if callables.package_of(function) in ("builtins", "_operator", "posixpath", "ntpath", "genericpath"):
            return False
        names = (each.name if isinstance(each, io.IOBase) and hasattr(each, "name") else each for each in given)
        return any(_changed_since(name, self.written_at) for name in names if isinstance(name, str | os.PathLike))

    # Numbers that code stores off the tape

    def may_store(self, values: Iterable[Any]) -> bool:
        """Whether comparing, hashing or printing the values may run Python code that stores something."""
        for each in _samples(values):
            if (cls := type(each)) not in self.storing:
                self.storing[cls] = classes.has_own_methods(cls) and bool(footprint([each], is_observed=True).assigns)
            if self.storing[cls]:
                return True
        return False

    def watching(self, values: Sequence[Any]) -> contextlib.AbstractContextManager[None]:
        """A context that notes stores, for compiled code that may compare, hash or print the values."""
        return self.noting_stores(values) if self.may_store(values) else _UNWATCHED

    @contextlib.contextmanager
    def noting_stores(self, roots: Sequence[Any]) -> Iterator[None]:
        before = {id(each): each for each in in_program(roots) if is_inexact(each)}
        if not any(map(self.table.is_active, before.values())):
            yield
            return
        copies = {key: each.copy() for key, each in before.items() if isinstance(each, np.ndarray)}
        yield
        for each in filter(is_inexact, in_program(roots)):
            is_overwritten = id(each) in copies and not has_same_entries(each, copies[id(each)])
            if is_overwritten or (id(each) not in before and not self.table.is_active(each)):
                self.untracked[id(storage_of(each))] = storage_of(each)

    def require_tracked(self, values: Iterable[Any]) -> None:
        if self.untracked and any(id(storage_of(each)) in self.untracked for each in _items_in(values)):
            raise Unsupported(
                "this uses a number that was stored by code that could reach differentiated values and was not "
                "followed: an operation with a rule of its own, or a special method that compiled code called",
                "Compute it before that call, or have the operation return it as one of its results.",
            )

    # The state of libraries

    def attribute_read(self, owner: Any, value: Any) -> Any:
        if isinstance(owner, type | types.ModuleType) and _is_state(value):
            self.attribute_stored(owner, value)
        if id(owner) in self.tainted and not callable(value):
            return self._extracted(owner, value)
        return value

    def attribute_stored(self, owner: Any, value: Any) -> None:
        if isinstance(owner, type | types.ModuleType) and callables.is_library(owner):
            self.library_state[callables.package_of(owner)][id(value)] = lambda: value

    def library_entered(self, function: types.FunctionType) -> None:
        if function in self.entered:
            return
        self.entered.add(function)
        namespace, (named, assigned) = function.__globals__, _globals_of(function.__code__)
        state = self.library_state[callables.package_of(function)]
        for name in (*assigned, *[name for name in named if _is_state(namespace.get(name))]):
            state[id(namespace), name] = functools.partial(namespace.get, name)

    def is_in_library(self, function: Any) -> bool:
        """Whether the function's own package may hold an active value."""
        state = self.library_state.get(callables.package_of(function))
        return bool(state and self.table.holds([read() for read in state.values()]))


@functools.lru_cache(maxsize=4096)
def _globals_of(code: types.CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals that the code reads, and those that it assigns."""
    instructions = [each for inner in (code, *bytecode.nested_in(code)) for each in dis.get_instructions(inner)]
    named, assigned = (
        frozenset(each.argval for each in instructions if each.opname == kind)
        for kind in ("LOAD_GLOBAL", "STORE_GLOBAL")
    )
    return named, assigned


def _streams_of_log(logger: Any) -> list[Any]:
    """The streams that a logger writes to, apart from the console."""
    logger = logger.logger if isinstance(logger, logging.LoggerAdapter) else logger
    logger, streams = logger if isinstance(logger, logging.Logger) else logging.root, []
    while logger:
        streams += [getattr(handler, "stream", None) for handler in logger.handlers]
        logger = logger.parent if logger.propagate else None
    return [each for each in streams if each not in (None, sys.stderr, sys.stdout)]


def _is_state(value: Any) -> bool:
    if callable(value) or type(value) is types.ModuleType:
        return False
    return isinstance(value, ARRAY) or bool((schema := schema_of(type(value))) and schema.fill)


def _is_real(value: Any) -> bool:
    """Whether it is a number that could have a slope, or an array with such numbers in it."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        return True
    return is_inexact(value) or (issubclass(type(value), numbers.Number) and not isinstance(value, numbers.Integral))


def _is_data(value: Any) -> bool:
    """Whether a tainted value is a source of data, and not just a label."""
    return isinstance(value, bytes | io.IOBase) or any(hasattr(type(value), name) for name in ("read", "keys"))


def _changed_since(path: Any, moment: float) -> bool:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return False
    return stat.S_ISREG(found.st_mode) and found.st_mtime >= moment


def _items_in(values: Iterable[Any]) -> Iterator[Any]:
    """The values, looking into built-in containers and into the variables of the user's functions."""
    pending, seen = list(values), set()
    while pending:
        if not isinstance(value := pending.pop(), _COLLECTIONS):
            yield value
            if type(value) is types.FunctionType and callables.is_users_own(value):
                yield from (each for _, each in variables_of(value))
            elif isinstance(value, BaseException):
                pending += value.args
            elif type(value) in (map, zip, types.GeneratorType):
                held = reachable([value], lambda each: not isinstance(each, type) and not callables.is_ours(type(each)))
                yield from (each for each in held if isinstance(each, str | bytes | io.IOBase))
        elif id(value) not in seen:
            seen.add(id(value))
            schema = schema_of(type(value))
            pending += [*(parts := schema.parts(value)), *parts.values()] if schema and schema.plain is dict else value


def _samples(values: Iterable[Any], depth: int = 4) -> Iterator[Any]:
    """Sample instances of Python classes from the ends of each container, so that a long one is not searched."""
    for value in values:
        if is_python_class(type(value)):
            yield value
        if depth and type(value) in (list, tuple):
            yield from _samples(value if len(value) < 9 else [*value[:4], *value[-4:]], depth - 1)
        elif depth and type(value) is dict and len(value) < 65:
            yield from _samples([*value, *value.values()], depth - 1)
