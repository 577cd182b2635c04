"""What the fast path decides once: for each function, and then for each pattern of arguments."""

import enum
import functools
import inspect
import itertools
import operator
import types
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...limits import MAX_FUNCTIONS
from ...objects import callables
from ...objects.registry import is_python_class
from ...semantics import options
from ...semantics.calls import Callee, classify
from ...semantics.operators import CONVERSIONS, MATCHES, OUT_OF_PLACE, ROUNDINGS, SUBTRACTIONS
from ...templates import registry
from ...templates.promotion import only_scales
from ...templates.pullback import Pullback, pullback
from ...templates.rule import Rule
from .. import containers

# The kinds of argument, as octal digits. Numbers are of double precision, and items are a list of real ones.
OPTION, REAL, COMPLEX, NARROW, ACTIVE_REAL, ACTIVE_COMPLEX, ACTIVE_ITEMS = range(1, 8)

RESULT = -1  # as a position among the arguments, once the result has been appended

_EAGER = (min, max, sorted, list, tuple, set, frozenset, dict, slice)
_ENCODERS = (str, repr, ascii, format, hash)


class Source(NamedTuple):
    """Where one input of an adjoint comes from."""

    position: int | slice | None  # None for a default
    default: Any
    is_operand: bool
    is_read: bool  # its entries, and not only its shape


class Plan(NamedTuple):
    function: Any
    keywords: tuple[str, ...]
    rule: Rule
    pullback: Pullback
    inputs: tuple[Source, ...]
    accumulators: tuple[int, ...]
    outputs: tuple[int, ...]  # the position of the operand for each contribution
    is_complex: bool
    may_refuse: bool  # so its entry needs the user's line


class Use(enum.Enum):
    """What happens to a call with an active argument."""

    DECLINED = enum.auto()
    OBSERVED = enum.auto()  # its result has no slope
    MATCHED = enum.auto()  # the same, but it may be the test of a cache
    RECORDED = enum.auto()
    COMPOSED = enum.auto()


@dataclass(slots=True)
class Operation:
    """A function that may be called as it stands if nothing that it is given is active."""

    function: Any
    rule: Rule | None
    use: Use
    is_lazy: bool  # it may read an array later, when that has become active
    converts: bool  # it may hand on the key of a cache
    subtracts: bool
    joins: bool  # an operand may be a list, as for `np.array` and `np.stack`
    out_of_place: Any
    plans: dict[Any, Plan | None] = field(default_factory=dict)

    def plan(self, kinds: int, keywords: tuple[str, ...]) -> Plan | None:
        assert self.rule
        digits = [int(digit) for digit in f"{kinds:o}"]
        found = self.plans[(kinds, *keywords) if keywords else kinds] = _plan(
            self.function, self.rule, digits, keywords
        )
        return found


class Operations(dict[Any, Operation | None]):
    """By function, for one version of the registry."""

    version = -1

    def __missing__(self, function: Any) -> Operation | None:
        found = _operation(function)
        if len(self) > 8 * MAX_FUNCTIONS:
            self.clear()
        self[function] = found
        return found

    def refresh(self) -> None:
        self.clear()
        self.version = registry.version


operations = Operations()


def _operation(function: Any) -> Operation | None:
    rule, name = registry.rule_for(function), function.__name__
    if (rule and (not rule.packaged or rule.unsearched)) or classify(function) is Callee.READS_FRAME:
        return None
    if not rule and (
        isinstance(function, types.FunctionType) or (type(function) is type and is_python_class(function))
    ):
        return None
    is_mover = containers.only_moves(function)
    use = Use.DECLINED if is_mover or not rule else _use(function, rule)
    flags = is_mover and function not in _EAGER, name in CONVERSIONS, function in SUBTRACTIONS
    joins = bool(rule and use is Use.RECORDED and rule.linear and rule.sequences and not rule.writes)
    return Operation(function, rule, use, *flags, joins, OUT_OF_PLACE.get(function))


def _use(function: Any, rule: Rule) -> Use:
    if rule.effects or not (rule.trusted and rule.numpy_like) or function in (*ROUNDINGS, *_ENCODERS):
        return Use.DECLINED
    if rule.composite:
        is_numpys = callables.package_of(function) == "numpy"
        is_simple = is_numpys and not (rule.writes or rule.fallback or options.overwrite_options(rule))
        return Use.COMPOSED if is_simple else Use.DECLINED
    if rule.constant:
        is_plain = not (rule.writes or rule.view or function.__name__ in CONVERSIONS)
        return Use.DECLINED if not is_plain else Use.MATCHED if function in MATCHES else Use.OBSERVED
    is_simple = not rule.results and (not rule.writes or function is operator.setitem)
    return Use.RECORDED if is_simple and not options.overwrite_options(rule) else Use.DECLINED


@functools.lru_cache(maxsize=MAX_FUNCTIONS)
def places_of(function: Any, rule: Rule, count: int, keywords: tuple[str, ...]) -> dict[str, Any] | None:
    """Each parameter's position among the arguments. None if the call has options that the rule does not deal with."""
    given = range(count), dict(zip(keywords, itertools.count(count)))
    positional, named, engine = options.split_options(function, rule, *given)
    try:
        places: dict[str, Any] = rule.signature.bind(*positional, **named).arguments
    except TypeError:
        return None
    return places if not engine and rule.unhandled.isdisjoint(places) else None


def _plan(function: Any, rule: Rule, kinds: list[int], keywords: tuple[str, ...]) -> Plan | None:
    places = places_of(function, rule, len(kinds) - len(keywords), keywords)
    if places is None or not all(_fits(function, rule, kinds, *each) for each in places.items()):
        return None
    active = frozenset(name for name in rule.operands if name in places and kinds[places[name]] >= ACTIVE_REAL)
    is_complex = any(kinds[places[name]] in (COMPLEX, ACTIVE_COMPLEX) for name in rule.operands if name in places)
    made = pullback(rule, active | ({rule.writes} if rule.writes else set()), True, is_complex)

    def source(name: str) -> Source:
        place = RESULT if name == rule.result else places.get(name)
        place = slice(place[0], place[-1] + 1) if type(place) is tuple else place
        default = rule.default(name) if place is None else None
        return Source(place, default, name in rule.operands or name == rule.result, name in made.reads)

    accumulators, outputs = (tuple(places[name] for name in names) for names in (made.accumulators, made.outputs))
    may_refuse = rule.is_general or not rule.mentioned.isdisjoint(("NotImplementedError", "unsupported"))
    inputs = tuple(map(source, made.inputs))
    return Plan(function, keywords, rule, made, inputs, accumulators, outputs, is_complex, may_refuse)


def _fits(function: Any, rule: Rule, kinds: list[int], name: str, place: Any) -> bool:
    """Whether an argument can go to the template as it is."""
    kind = rule.signature.parameters[name].kind
    if kind is inspect.Parameter.VAR_KEYWORD or (kind is inspect.Parameter.VAR_POSITIONAL and name in rule.operands):
        return False
    found = [kinds[each] for each in (place if type(place) is tuple else (place,))]
    if ACTIVE_ITEMS in found and (name not in rule.sequences or name in rule.accumulators):
        return False
    if NARROW in found and (name in rule.operands or rule.elementwise) and not only_scales(function, rule):
        return False  # it would have to be promoted
    return OPTION not in found if name in rule.operands else max(found) < ACTIVE_REAL
