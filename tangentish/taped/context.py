"""The state of one taped call, and the interface that the interpreter's modules share."""

import abc
import sys
import types
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import Location, TangentishError, Unsupported
from ..objects import callables
from ..objects.arrays import ARRAY
from ..runtime.memory import root_of, share_entries
from .anomalies import Moment
from .caches import Caches
from .escapes import Escapes
from .hooks import Hooks
from .instrument import rewritten
from .kinks import Kinks
from .refusals import InLibrary, Refusal, chain_below
from .tape import Tape

DECLINED: Any = object()  # in place of a result: the call has not run, and has to take a more general path

# Given a callee, its arguments, its keywords and `Table.holds`: a `StaticCall` of it, or None if it has to be taped.
FindStatic = Callable[[Any, Sequence[Any], dict[str, Any], Callable[[Any], bool]], Any]


class TapeContext(Hooks):
    def __init__(self, tape: Tape, entry: Location, find_static: FindStatic | None, roots: Sequence[Any]) -> None:
        """`roots` are the function and its constant arguments, which outlive the call."""
        self.tape, self.entry, self.find_static = tape, entry, find_static
        self.run, self.table, self.watch = tape.run, tape.table, tape.watch
        outer = getattr(tape.run, "__self__", None)
        self.order: int = outer.order + 1 if isinstance(outer, TapeContext) else 1
        self.kinks: Kinks | None = None
        self.depth = 0  # of nested instrumented calls
        self.escapes = Escapes(tape.table)
        self.caches = Caches(tape, self.escapes, roots, self.user_frame, self.location)
        self.memos: dict[Hashable, tuple[Any, Any]] = {}  # in place of `lru_cache`: the arguments and the result
        self.read_only: dict[int, list[tuple[Any, Unsupported]]] = {}  # by their roots, each array with the reason
        self.taped_loops: set[object] = set()  # those that the static form has declined in this call
        self.is_composing = False  # within a composition whose results will be laid out afterwards
        self.assumed: list[tuple[Any, TangentishError]] = []  # values taken for constant, each with its refusal
        self.refusal: Refusal | None = None  # kept, since the program may swallow it

    @abc.abstractmethod
    def dispatch(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...

    @abc.abstractmethod
    def enter(self, function: types.FunctionType, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any: ...

    @abc.abstractmethod
    def call_library(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...

    @abc.abstractmethod
    def observe(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...

    # Refusals

    def refuse(self, problem: Unsupported) -> TangentishError:
        chain = problem.chain if isinstance(problem, InLibrary) else chain_below(self.user_frame())
        self.refusal = Refusal(problem, self.location(), chain)
        return self.refusal.error

    def forbid_writes(self, array: Any, reason: Unsupported) -> None:
        if isinstance(array, ARRAY):
            self.read_only.setdefault(id(root_of(array)), []).append((array, reason))

    def check_write(self, array: Any) -> None:
        root = root_of(array)
        for other, reason in self.read_only.get(id(root), ()):
            if share_entries(array, other):
                raise reason
        if isinstance(getattr(root, "base", None), np.nditer):
            raise Unsupported("this writes through np.nditer, which hides the array", "Use np.ndindex or a subscript.")

    def user_frame(self) -> types.FrameType | None:
        frame: types.FrameType | None = sys._getframe(1)
        while frame and not (id(frame.f_code) in rewritten and callables.is_users(frame.f_globals, self.entry.file)):
            frame = frame.f_back
        return frame

    def location(self) -> Location:
        frame = self.user_frame()
        return Location(frame.f_code.co_filename, frame.f_lineno) if frame else self.entry

    def moment(self) -> Moment:
        return self.watch.moment(self.location()) if self.watch else Moment(self.location())

    def spelling(self, function: object) -> str | None:
        frame = self.user_frame()
        names = {**frame.f_globals, **frame.f_locals} if frame else {}
        return next((name for name, value in names.items() if value is function), None)
