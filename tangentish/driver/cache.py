"""Find the specialisation that fits a call, compiling it if there is none."""

import contextlib
import dataclasses
import functools
import traceback
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from ..analysis.summary import EffectSummary
from ..backends import native
from ..backends.python.module import Module, write_module
from ..errors import Note, NotStatic, Unsupported
from ..frontend.entry import Argument, Entry, OuterEntry
from ..frontend.shortcuts import Shortcuts
from ..frontend.signatures import Callee, TypeSignature, describe_argument
from ..frontend.transforms import Transformed
from ..ir.types import Opaque
from ..limits import MAX_FUNCTIONS, MAX_SIGNATURES, MAX_VARIANTS, deep_stack, fork_safe_lock, without_collections
from ..objects import callables
from ..objects.arrays import ARRAY
from ..runtime.checks import NUMBERS
from ..runtime.discarding import AtPole
from ..runtime.notices import announcing
from ..runtime.overlap import overlaps
from ..syntax import source
from ..syntax.reachability import reachable
from ..tuning import GUARDS_OF_TAPED
from .guards import Check, Guards, places_of
from .inlining import InlineUntilTooLong
from .loading import load
from .pipeline import can_restart, compile_program
from .request import Call, Request, check_arguments, refusing_depth, resolve, with_defaults

_compiling = fork_safe_lock()


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Take the compiler's lock."""
    with _compiling, deep_stack(), without_collections():
        yield


@dataclasses.dataclass(frozen=True)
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
    skipped_handlers: bool = False  # so an exception may be one that the function would have caught
    has_tapes: bool = False  # which grow with its loops, and are not within a budget
    too_large: set[Hashable] = dataclasses.field(default_factory=set)  # the sizes for which they passed the default
    descriptions: Sequence[TypeSignature] = ()  # of the arguments
    units: Sequence[Hashable] = ()

    @functools.cached_property
    def inputs_for(self) -> Check:
        """Gives the arguments of the static form for a call without keywords, or None if this one does not fit it."""
        check = self.guards.with_arguments(self.descriptions, self.units, self.extras)
        if not (written := self.written):
            return check
        return lambda *call: None if (found := check(*call)) and overlaps(found, written, _arrays_in) else found

    def run(self, function: Any, *args: Any) -> Any:
        """Run generated code. A rule's helper may meet a case that it does not handle, and that is a refusal."""
        try:
            return function(*args)
        except NotImplementedError as error:
            frames = list(traceback.walk_tb(error.__traceback__))
            if not self.module or not callables.is_ours_by_name(frames[-1][0].f_globals.get("__name__")):
                raise
            location = (self.module.origins.get(frames[1][1]) or self.call).location
            if not isinstance(error, AtPole):
                raise Unsupported.case(error).at(location) from None
            error.location = location
            raise

    def inputs(self, arguments: list[Any], captured: list[Any]) -> list[Any] | None:
        """The arguments of the static form, given what the guards read. None if it cannot run on them."""
        inputs = arguments + [captured[place] for place in self.extras] if self.extras else arguments
        return inputs if self.function and not (self.written and overlaps(inputs, self.written, _arrays_in)) else None

    def push(self, inputs: list[Any], tangents: Sequence[Any]) -> Any:
        """Run forward mode. The tangents go after the function's own arguments."""
        count = len(self.call.names)
        return self.run(self.function, *inputs[:count], *tangents, *inputs[count:])


class Specialisations:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.variants: dict[Hashable, list[Specialisation]] = {}
        self.recent: Specialisation | None = None  # the static one that was found last, which is tried first

    def select(
        self, function: Any, args: Sequence[Any], kwargs: dict[str, Any], on_miss: Callable[..., None] | None = None
    ) -> tuple[Specialisation, list[Any] | None, dict[str, Any]]:
        """The specialisation for a call, the arguments of its static form if that can run, and the keywords in full.

        `on_miss` is given the arguments first, unless a static form is at hand.
        """
        if not kwargs and (recent := self.recent) and (inputs := recent.inputs_for(function, args)) is not None:
            return recent, inputs, kwargs
        request, inputs = self.request, [*args, *kwargs.values()]
        signature = (*kwargs, *map(describe_argument, inputs))
        units = tuple(map(native.unit_axes, inputs)) if request.jit else ()
        found = self.find(function, (signature, units) if any(units) else signature, inputs)
        if on_miss and not (found and found[0].function):
            on_miss(args, kwargs)
        if found and found[0].function and not kwargs:
            self.recent = found[0]
        if not found:
            if omitted := with_defaults(function, request, args, kwargs):
                return self.select(function, args, kwargs | omitted, on_miss)
            with refusing_depth(function):
                call = resolve(function, request, args, kwargs)
                check_arguments(function, request, call, inputs)
                found = self.add(function, signature, call, signature[len(kwargs) :], len(args), units, inputs)
        variant, captured = found
        return variant, variant.inputs(inputs, captured), kwargs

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
        """Compile a specialisation and keep it. Under `jit`, `units` says which lengths of each argument are 1."""
        signature = (signature, units) if any(units) else signature
        with compiling(), announcing(f"generating {call.outputs.name}"):
            if found := self.find(function, signature, values):
                return found
            arguments = arguments_of(call.names, descriptions, positional, call.wrt, units, values)
            entry, variant = self._compile(function, arguments, call, self._shortcuts(function))
            variant = dataclasses.replace(variant, descriptions=descriptions, units=units)
            self.variants[signature] = [variant, *self.variants.pop(signature, ())][:MAX_VARIANTS]
            if len(self.variants) > MAX_SIGNATURES:
                del self.variants[next(iter(self.variants))]
            return variant, [None, *(each.value for each in entry.captures.references.values())]

    def _compile(
        self, function: Any, arguments: list[Argument], call: Call, shortcuts: Shortcuts
    ) -> tuple[OuterEntry, Specialisation]:
        """Compile, and again without any shortcut that the function's effects turn out to forbid."""
        entry = OuterEntry(function, arguments, call.location, self.request.goal, shortcuts)
        variant = compile_entry(entry, call, self.request.optimize, self.request.jit)
        stops_late = shortcuts.stops and not (shortcuts.may_stop and variant.effects.stops_before_effects)
        if variant.obstacle or not (stops_late or (shortcuts.were_taken and not can_restart(entry, variant.effects))):
            return entry, variant
        return self._compile(function, arguments, call, Shortcuts(may_stop=shortcuts.may_stop and not stops_late))

    def _shortcuts(self, function: Any) -> Shortcuts:
        """The shortcuts that a restart can make up for. A pullback cannot restart: its arguments may have changed."""
        if self.request.is_careful or self.request.is_map:
            return Shortcuts(may_stop=not self.request.is_exported)
        orders = 1
        while isinstance(function, Transformed) and isinstance(function._transform, Request):
            orders, function = orders + 1, function._function
        checked = 0 if self.request.is_pullback else orders
        return Shortcuts(checked_orders=checked, may_raise=True, may_skip_handlers=True, may_stop=True)


def arguments_of(
    names: Sequence[str],
    descriptions: Sequence[TypeSignature],
    positional: int,
    wrt: Sequence[int],
    units: Sequence[Hashable],
    values: Sequence[Any],
) -> list[Argument]:
    return [
        Argument(
            name,
            of,
            k >= positional,
            k in wrt,
            units[k] if units else None,
            values[k] if isinstance(of, Callee) else None,
        )
        for k, (name, of) in enumerate(zip(names, descriptions, strict=True))
    ]


def compile_entry(entry: Entry, call: Call, optimize: bool, jit: bool) -> Specialisation:
    try:
        if entry.goal.mode.order:
            entry.inlining = InlineUntilTooLong(entry, optimize)
        form = compile_program(entry, call.outputs, optimize, jit)
        module = write_module(form.program, call.outputs.name, form.defaults, entry.captures.path_of)
        function = load(module)
    except NotStatic as obstacle:
        located = NotStatic(obstacle.reason, obstacle.location or call.location)
        return Specialisation(call, Guards(entry.captures, GUARDS_OF_TAPED), obstacle=located)
    except (RecursionError, IndentationError, SyntaxError) as error:
        if isinstance(error, SyntaxError) and "too many" not in str(error):
            raise
        return Specialisation(
            call, Guards(entry.captures), obstacle=NotStatic("its code nests too deeply", call.location)
        )
    guards, places = Guards(entry.captures), places_of(entry.captures)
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
        skipped_handlers=entry.facts.shortcuts.skipped_handlers,
        has_tapes=form.has_tapes,
    )


def _arrays_in(value: Any) -> list[Any]:
    """The arrays inside a library's object, such as a sparse matrix."""
    if isinstance(value, NUMBERS) or callable(value) or Opaque(type(value)).is_inert:
        return []
    return [each for each in reachable([value]) if isinstance(each, ARRAY)]


def specialisations(function: Any, request: Request) -> Specialisations:
    """The cache for a function. It goes by code, so a lambda made anew for each call is compiled once."""
    underlying = callables.underlying_function(function)
    code = underlying and (underlying.__code__, source.file_of(underlying))
    names: Any = getattr(function, "__name__", None), type(function), len(getattr(function, "args", ()))
    return _shared(code, names, request) if code else Specialisations(request)


@functools.lru_cache(maxsize=MAX_FUNCTIONS)
def _shared(code: Hashable, names: tuple[Any, ...], request: Request) -> Specialisations:
    return Specialisations(request)
