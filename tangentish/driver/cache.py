"""Find the specialisation that fits a call, compiling it if there is none."""

import contextlib
import functools
import gc
import itertools
import operator
import traceback
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..autodiff.effects import EffectSummary
from ..backends.python.module import Module
from ..errors import Note, NotStatic, Unsupported
from ..frontend.captures import Captures, Reference
from ..frontend.entry import Argument, Entry, OuterEntry
from ..frontend.shortcuts import Shortcuts
from ..frontend.signatures import Callee, TypeSignature
from ..frontend.transforms import Transformed
from ..limits import MAX_FUNCTIONS, MAX_SIGNATURES, MAX_VARIANTS, deep_stack, fork_safe_lock
from ..objects import callables
from ..objects.callables import MISSING
from ..syntax import source
from ..templates import registry
from .inlining import Helpers
from .loading import load
from .pipeline import can_restart, compile_static
from .request import Call, Request

_compiling = fork_safe_lock()


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """The passes make many objects and free few. Walking them again and again would make a long function quadratic."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _places(captures: Captures) -> dict[Reference, int]:
    """Where each reference's value is among those that the guards read. The call itself comes first."""
    return {reference: place + 1 for place, reference in enumerate(captures.references.values())}


class Guards:
    """What the compiled code assumed about everything outside its arguments."""

    def __init__(self, captures: Captures) -> None:
        references = list(captures.references.values())
        places = _places(captures)
        # What is known by its id must stay alive. The data need not.
        self.alive = [
            each.value if each.summarise is id else getattr(each.value, "__globals__", None) for each in references
        ]
        self.version = registry.version
        bindings: Iterable[Any] = captures.bindings.values()
        self.lookups, self.names, self.bound = ([each[k] for each in bindings] for k in range(3))
        self.checks = [
            (places[each.parent] if each.parent else 0, each.read, each.summarise, each.summarise(each.value))
            for each in references
        ]

    def read(self, function: Any, arguments: Sequence[Any]) -> list[Any] | None:
        """The present value of each reference, at its place; None if an assumption no longer holds."""
        found = map(operator.call, self.lookups, self.names, itertools.repeat(MISSING))
        if not all(map(operator.is_, found, self.bound)):
            return None
        values: list[Any] = [(function, arguments)]
        try:
            for parent, read, summarise, expected in self.checks:
                values.append(value := read(values[parent]))
                if summarise(value) != expected:
                    return None
        except (LookupError, TypeError):  # a default or a closure cell is gone
            return None
        return values if self.version == registry.version else None


@dataclass(frozen=True)
class Specialisation:
    call: Call
    guards: Guards
    function: Any = None  # None if the taped form must run, and then `obstacle` says why
    module: Module | None = None
    extras: Sequence[int] = ()  # the places, among the guards' values, of its further arguments
    written: Sequence[int] = ()
    effects: EffectSummary = EffectSummary()
    notes: Sequence[Note] = ()
    obstacle: NotStatic | None = None
    skipped_guards: bool = False  # so a NaN in its result may be one that the careful version does not give

    def run(self, function: Any, *args: Any) -> Any:
        """Run generated code. A rule's helper may meet a case that it does not handle, and that is a refusal."""
        try:
            return function(*args)
        except NotImplementedError as error:
            frames = list(traceback.walk_tb(error.__traceback__))
            if not self.module or not callables.is_ours_by_name(frames[-1][0].f_globals.get("__name__")):
                raise
            origin = self.module.origins.get(frames[1][1])
            raise Unsupported.case(error).at((origin or self.call).location) from None


class Specialisations:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.variants: dict[Hashable, list[Specialisation]] = {}

    def find(
        self, function: Any, signature: Hashable, arguments: Sequence[Any]
    ) -> tuple[Specialisation, list[Any]] | None:
        for variant in self.variants.get(signature, ()):
            if (values := variant.guards.read(function, arguments)) is not None:
                return variant, values
        return None

    def add(
        self,
        function: Any,
        signature: Hashable,
        call: Call,
        descriptions: Sequence[TypeSignature],
        positional: int,
        units: Sequence[Hashable] = (),
        values: Sequence[Any] = (),
    ) -> tuple[Specialisation, list[Any]]:
        """Under `jit`, `units` says for each argument which of its lengths are 1."""
        signature = (signature, units) if any(units) else signature
        with _compiling, deep_stack(), _collector_paused():
            if found := self.find(function, signature, values):
                return found
            arguments = [
                Argument(
                    name,
                    description,
                    k >= positional,
                    k in call.wrt,
                    units[k] if units else None,
                    values[k] if isinstance(description, Callee) else None,
                )
                for k, (name, description) in enumerate(zip(call.names, descriptions, strict=True))
            ]
            for shortcuts in (self._shortcuts(function), Shortcuts()):
                entry = OuterEntry(function, arguments, call.location, self.request.goal, shortcuts)
                variant = self._compile(entry, call)
                if variant.obstacle or not shortcuts.were_taken or can_restart(entry, variant.effects):
                    break
            self.variants[signature] = [variant, *self.variants.pop(signature, ())][:MAX_VARIANTS]
            if len(self.variants) > MAX_SIGNATURES:
                del self.variants[next(iter(self.variants))]
            return variant, [None, *(each.value for each in entry.captures.references.values())]

    def _shortcuts(self, function: Any) -> Shortcuts:
        """Those that `Derivative` makes up for. A pullback's NaN comes too late: the arguments may have changed."""
        if self.request.is_careful or self.request.is_helper:
            return Shortcuts()
        orders = 1
        while isinstance(function, Transformed) and isinstance(function._transform, Request):
            orders, function = orders + 1, function._function
        return Shortcuts(checked_orders=0 if self.request.is_pullback else orders, may_raise=True)

    def _compile(self, entry: Entry, call: Call) -> Specialisation:
        try:
            entry.call_helper = Helpers(entry, self.request.optimize).call
            form, module = compile_static(entry, call.outputs, self.request.optimize, self.request.jit)
            function = load(module)
        except NotStatic as obstacle:
            return Specialisation(
                call, Guards(entry.captures), obstacle=NotStatic(obstacle.reason, obstacle.location or call.location)
            )
        except (RecursionError, IndentationError, SyntaxError) as error:
            if isinstance(error, SyntaxError) and "too many" not in str(error):
                raise
            return Specialisation(
                call, Guards(entry.captures), obstacle=NotStatic("its code nests too deeply", call.location)
            )
        guards, places = Guards(entry.captures), _places(entry.captures)
        return Specialisation(
            call,
            guards,
            function,
            module,
            [places[entry.captures.variables[var]] for var in form.extras],
            form.written,
            form.effects,
            form.notes,
            skipped_guards=entry.facts.shortcuts.skipped_guards,
        )


def specialisations(function: Any, request: Request) -> Specialisations:
    """Shared by every function with this code, so that a lambda made anew for each call is compiled once."""
    underlying = callables.underlying_function(function)
    code = underlying and (underlying.__code__, source.file_of(underlying))
    names: Any = getattr(function, "__name__", None), type(function), len(getattr(function, "args", ()))
    return _shared(code, names, request) if code else Specialisations(request)


@functools.lru_cache(maxsize=MAX_FUNCTIONS)
def _shared(code: Hashable, names: tuple[Any, ...], request: Request) -> Specialisations:
    return Specialisations(request)
