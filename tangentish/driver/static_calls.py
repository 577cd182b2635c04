"""Find the static form of a function that the tape is about to call, compiling it if there is none."""

import collections
import functools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..backends import native
from ..frontend.context import Mode
from ..frontend.entry import Goal
from ..frontend.shortcuts import Shortcuts
from ..frontend.signatures import Callee, describe, describe_argument
from ..limits import MAX_FUNCTIONS, MAX_SIGNATURES, MAX_VARIANTS
from ..objects import callables
from ..objects.registry import parts_of
from ..runtime import finish_gradient
from ..runtime.structures import Path, is_inexact
from ..runtime.tangents import with_zeros
from ..syntax import source
from ..taped.static_calls import StaticCall
from .cache import Specialisation, arguments_of, compile_entry, compiling
from .guards import places_of
from .pipeline import Outputs
from .request import Call, argument_names, where_defined
from .tape_entry import Holds, TapeEntry, active_paths


@dataclass(frozen=True)
class _Variant:
    """Here a path starts with a place among the values that the guards read or, if negative, among the arguments."""

    compiled: Specialisation
    captured: dict[int, tuple[Path, ...]] = field(default_factory=dict)  # by its place, where each had operands
    literals: Sequence[int] = ()  # the places of the floats that are compiled in, such as defaults
    operands: Sequence[Path] = ()
    written: Sequence[Path] = ()
    varied: frozenset[Path] = frozenset()
    may_return_input: bool = False
    has_user_rules: bool = False
    may_test_cache: bool = False


def find_static(
    function: Any, args: Sequence[Any], kwargs: dict[str, Any], holds: Holds, is_forward: bool, jit: bool
) -> StaticCall | None:
    """None if the function has to be taped, or has nothing to differentiate."""
    if not (underlying := callables.underlying_function(function)) or not holds((function, args, kwargs)):
        return None
    values = [*args, *kwargs.values()]
    descriptions = tuple(map(describe_argument, values))
    given = (each for each in enumerate(descriptions) if not isinstance(each[1], Callee))
    active = tuple(path for k, description in given for path in active_paths(values[k], description, holds, (k,)))
    units = tuple(map(native.unit_axes, values)) if jit else ()
    table = _variants(underlying.__code__, source.file_of(underlying), is_forward, jit)
    key = tuple(kwargs), descriptions, active, units
    if not (found := _find(table.get(key, ()), function, values, holds)):
        with compiling():
            names = argument_names(function, len(args), kwargs)
            arguments = arguments_of(names, descriptions, len(args), (), units, values)
            table[key] = [_compile(function, arguments, active, holds, is_forward, jit), *table.pop(key, ())]
            del table[key][MAX_VARIANTS:]
            if len(table) > MAX_SIGNATURES:
                table.popitem(last=False)
        found = _find(table[key], function, values, holds)
    return _ready(*found, function, values, holds) if found else None


@functools.lru_cache(maxsize=MAX_FUNCTIONS)
def _variants(*function: Hashable) -> collections.OrderedDict[Hashable, list[_Variant]]:
    return collections.OrderedDict()


def _find(variants: Sequence[_Variant], function: Any, values: list[Any], holds: Holds) -> tuple[_Variant, Any] | None:
    for variant in variants:
        if (read := variant.compiled.guards.read(function, values)) is not None:
            if all(_operands_in(read[place], holds) == paths for place, paths in variant.captured.items()):
                return variant, read
    return None


def _operands_in(value: Any, holds: Holds) -> tuple[Path, ...]:
    return tuple(active_paths(value, describe(value), holds, ()))


def _compile(
    function: Any, arguments: list[Any], active: Sequence[Path], holds: Holds, is_forward: bool, jit: bool
) -> _Variant:
    goal, location = Goal(Mode.TANGENT if is_forward else Mode.PULLBACK, is_helper=True), where_defined(function)
    name = "".join(filter(str.isidentifier, getattr(function, "__name__", ""))) or "f"
    outputs = Outputs(name + ("_jvp" if is_forward else "_vjp"), with_value=is_forward, as_tuple=True, order=None)
    for may_stop in (True, False):
        shortcuts = Shortcuts(may_skip_handlers=True, may_stop=may_stop)
        entry = TapeEntry(function, arguments, location, goal, shortcuts, active, holds)
        compiled = compile_entry(entry, Call([each.name for each in arguments], [], outputs, location), True, jit)
        if not (compiled.function and shortcuts.stops) or compiled.effects.stops_before_effects:
            break
    if not compiled.function:
        return _Variant(compiled)
    places = places_of(entry.captures)
    captured = {places[each]: _operands_in(each.value, holds) for each in entry.captures.variables.values()}
    is_sound = compiled.effects.is_repeatable or not compiled.skipped_handlers
    # A template may capture more, once the operands have been chosen.
    is_complete = all(each in entry.roots or not captured[places[each]] for each in entry.captures.variables.values())

    def placed(paths: Any) -> list[Path]:
        return [(root - len(arguments) if isinstance(root, int) else places[root], *rest) for root, *rest in paths]

    operands = placed(entry.operands) if is_sound and is_complete else []
    written = placed(entry.written_paths)
    literals = [place for each, place in places.items() if place not in captured and _has_floats(each and each.value)]
    facts = entry.may_return_input, entry.has_user_rules, entry.may_test_cache
    return _Variant(compiled, captured, literals, operands, written, entry.varied, *facts)


def _has_floats(value: Any) -> bool:
    return any(map(_has_floats, value)) if type(value) is tuple else is_inexact(value)


def _ready(variant: _Variant, read: list[Any], function: Any, values: list[Any], holds: Holds) -> StaticCall | None:
    compiled = variant.compiled
    if not variant.operands or (inputs := compiled.inputs(values, read)) is None:
        return None
    if holds([read[place] for place in variant.literals]):
        return None
    if variant.has_user_rules and holds([function, *filter(callable, values)]):  # their operations are opaque
        return None

    def at(path: Path) -> Any:
        root = values[path[0]] if path[0] < 0 else read[path[0]]
        return functools.reduce(lambda value, key: (parts_of(value) or {})[key], path[1:], root)

    def run(tangents: list[Any] | None) -> tuple[Any, Any]:
        if tangents is not None:
            return compiled.push(inputs, list(map(finish_gradient, operands, tangents)))  # type: ignore[no-any-return]
        value, pullback = compiled.run(compiled.function, *inputs)
        return value, lambda like, seed: compiled.run(pullback, with_zeros(like, finish_gradient(like, seed)))

    operands, written = list(map(at, variant.operands)), list(map(at, variant.written))
    borrowed = inputs if variant.may_return_input else []
    compared = [inputs, read] if variant.may_test_cache else []
    is_repeatable = compiled.effects.is_repeatable
    return StaticCall(run, inputs, operands, written, variant.varied, borrowed, compared, is_repeatable)
