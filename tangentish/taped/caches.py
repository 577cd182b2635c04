"""Detect the program's own caches, whose stored results have no derivative, and force a miss.

A cache hit is a match between an active value and state that outlives the call and that the function assigns. At nearby
points the match fails, so the derivative is that of the path that computes, and the tape takes that path. A match with
a value stored in the same call is kept if both sides have the same derivative.
"""

import functools
import linecache
import operator
import re
import types
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import Location, TangentishError, refusal
from ..objects import callables
from ..objects.arrays import DeviceArray
from ..objects.registry import CONTAINERS, fields_of, is_python_class, parts_of
from ..runtime.structures import is_inexact, leaves, map_leaves
from ..semantics.operators import CONVERSIONS, MATCHES, ROUNDINGS, SUBTRACTIONS, is_fine_rounding
from ..syntax.footprints import footprint
from ..syntax.reachability import in_program, reachable, variables_of
from .escapes import Escapes
from .table import storage_of
from .tape import Tape

_STEP = 1e-4  # the perturbation, relative to 1 + |x|; it exceeds the default tolerances of `allclose`
_UNEQUAL = (operator.ne, np.not_equal)


class _Holding(NamedTuple):
    """One reference to a value from the state that outlives the call."""

    holder: Any  # an object, a class, a function with its globals, or a dict
    name: str
    container: Any  # what the holder has under that name: the value, or a container around it
    value: Any


class _Gap(NamedTuple):
    """A zero difference from a cached value, with the values that it takes when perturbed to either side."""

    zero: Any
    perturbed: list[Any]
    holding: _Holding


class Caches:
    def __init__(
        self,
        tape: Tape,
        escapes: Escapes,
        roots: Sequence[Any],
        frame: Callable[[], Any],
        location: Callable[[], Location],
    ) -> None:
        """`roots` reach all the state that outlives the call, and `frame` gives the user's innermost frame."""
        self.tape, self.table, self.escapes, self.roots, self.frame = tape, tape.table, escapes, roots, frame
        self._location = location
        self.entered: dict[types.CodeType, types.FunctionType] = {}
        self.stored: dict[int, tuple[Any, Any]] = {}  # by id, what this call put into an object or a dict, and where
        self.keys: dict[int, tuple[Any, dict[Any, Any]]] = {}  # for each dict, the active keys that this call stored
        self.rounded: dict[int, tuple[Any, list[Any]]] = {}  # keys rounded from active values, with those
        self.last_read: tuple[Any, Any] = (None, None)  # the latest constant result, and what it was taken from
        self.gaps: dict[int, _Gap] = {}
        self.missed: list[tuple[_Holding, Location]] = []
        self.coinciding: list[tuple[Any, Any, Location]] = []

    # What the interpreter reports

    def note_store(self, owner: Any, value: Any) -> None:
        self.stored[id(value)] = value, owner

    def note_key(self, table: Any, key: Any) -> None:
        if self._varies(key):
            self._hit_in_this_call(table, key)
            self.keys.setdefault(id(table), (table, {}))[1].setdefault(key, key)

    def note_constant(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], result: Any) -> None:
        """Track cache keys made by an operation whose result is not active: conversions and fine roundings."""
        is_read = bool(args) and getattr(function, "__name__", "") in CONVERSIONS
        if is_read:
            self.last_read = result, args[0]
        if args and function in ROUNDINGS and is_fine_rounding([*args[1:], *kwargs.values(), 0][0]):
            sources = [each for each in leaves(args[0]) if self.table.is_active(each)]
        elif is_read and id(args[0]) in self.rounded:
            sources = self.rounded[id(args[0])][1]
        else:
            return
        for each in (result, *leaves(result)) if sources else ():
            self.rounded[id(each)] = each, sources

    def note_result(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], result: Any) -> None:
        """Track a zero difference from a cached value, made by an operation whose result is active."""
        gap = next((self.gaps[id(each)] for each in args if id(each) in self.gaps), None) if self.gaps else None
        if not (gap or function in SUBTRACTIONS) or isinstance(result, DeviceArray) or not is_inexact(result):
            return
        if not np.any(result) and (holding := gap.holding if gap else self._remembered(args)):
            self.gaps[id(result)] = _Gap(result, self._perturbed(function, args, kwargs), holding)

    # Matches

    def decide(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], result: Any) -> Any:
        """The result of a comparison or the like. If one side is cached, it is the result at nearby points."""
        if not self.gaps and function not in MATCHES:
            return result
        holding = next((self.gaps[id(each)].holding for each in args if id(each) in self.gaps), None)
        if not holding and function is operator.contains and isinstance(args[0], dict):
            holding = self._stale_entry(*args) if result else None
            return result if not holding else self._miss(holding, False)
        if not holding and function in MATCHES and _has_match(function, result):
            holding = self._remembered(args[:2])
            self._match_in_this_call(*args[:2]) if not holding and len(args) > 1 else None
        if not holding or not isinstance(result, int | np.integer | np.bool_ | np.ndarray) or is_inexact(result):
            return result
        above, below = self._perturbed(function, args, kwargs)
        if not np.any(changes := (above == below) & (above != result)):
            return result
        return self._miss(holding, np.where(changes, above, result) if np.ndim(result) else above)

    def before_lookup(self, table: Any, key: Any, stores: bool = False) -> None:
        """Drop an entry that an earlier call stored under an active key. An integer entry is a count, and stays."""
        if self._varies(key) and dict.__contains__(table, key):
            if type(dict.__getitem__(table, key)) is not int and (holding := self._stale_entry(table, key)):
                del table[key]
                self._miss(holding, None)
        if stores:
            self.note_key(table, key)

    def _miss(self, holding: _Holding, result: Any) -> Any:
        self.missed.append((holding, self._location()))
        return result

    def _varies(self, value: Any) -> bool:
        if type(value) in (int, str, bytes):
            return id(value) in self.escapes.tainted or id(value) in self.rounded
        return any(map(self._is_varying_leaf, leaves(value)))

    def _is_varying_leaf(self, leaf: Any) -> bool:
        return self.table.is_active(leaf) or id(leaf) in self.escapes.tainted or id(leaf) in self.rounded

    def _perturbed(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        def moved(side: int, leaf: Any) -> Any:
            if id(leaf) in self.gaps:
                return self.gaps[id(leaf)].perturbed[side]
            if not self._is_varying_leaf(leaf) or (any(id(each) in self.gaps for each in args)):
                return leaf
            return leaf + (_STEP, -_STEP)[side] * (1 + abs(leaf)) if is_inexact(leaf) else object()

        with np.errstate(all="ignore"):
            return [function(*map_leaves(functools.partial(moved, side), tuple(args)), **kwargs) for side in (0, 1)]

    # What an earlier call left

    def is_remembered(self, values: Sequence[Any]) -> bool:
        """Whether the values reach a number or a key that this call or an earlier one has left in lasting state."""
        keys = [each for each in reachable(values) if is_inexact(each) or type(each) is bytes]
        if any(self._is_kept(each) for each in keys if self._varies(each)):
            return True
        return bool(keys and self._assigned(each for each in keys if not self._varies(each)))

    def _remembered(self, operands: Sequence[Any]) -> _Holding | None:
        """Where one of two operands is stored between calls, if the other one varies."""
        fixed = [each for each in operands if not self._varies(each)]
        if len(fixed) != 1 or len(operands) != 2 or id(fixed[0]) in self.stored:
            return None
        parts = [fixed[0], *leaves(fixed[0])]
        parts += [self.last_read[1]] if any(each is self.last_read[0] for each in parts) else []
        return self._assigned(each for each in parts if id(each) not in self.stored)

    def _stale_entry(self, table: Any, key: Any) -> _Holding | None:
        return self._assigned([table]) if self._varies(key) and not self._hit_in_this_call(table, key) else None

    def _assigned(self, values: Iterable[Any]) -> _Holding | None:
        """A reference from outside the call to one of the values, under a name that the function may assign."""
        values = (each for each in values if not (type(each) is int and -5 <= each <= 256))  # Python shares those
        holdings = [each for value in values for each in self._state.get(id(storage_of(value)), ())]
        if not holdings:
            return None
        frame, owners = self.frame(), {type(each.holder) for each in holdings}
        assigns = footprint(self.entered.values(), filter(is_python_class, owners)).assigns
        aliases = {id(value) for name, value in (frame.f_locals if frame else {}).items() if name in assigns}
        assigned = [each for each in holdings if each.name in assigns or _is_changed_as(each, aliases)]
        if assigned and isinstance(assigned[0].value, float):
            # Equal literals are one object, so a constant may share its identity with the first value of some state.
            words = set(re.findall(r"\w+", linecache.getline(*self._location())))
            meant = [each for each in holdings if each.name in words] or holdings
            if any(each.container is each.value and each.name not in assigns for each in meant):
                return None
        return next(iter(assigned), None)

    @functools.cached_property
    def _state(self) -> dict[int, list[_Holding]]:
        """Everything that the roots reach, by id. It is built at the first match, when little has changed."""
        state: dict[int, list[_Holding]] = {}
        named = ((holder, *pair) for holder in in_program(self.roots) for pair in _named_parts(holder))
        for holder, name, container in (*((each, "", each) for each in self.roots), *named):
            state.setdefault(id(holder), [])
            for value in _contents(container):
                state.setdefault(id(storage_of(value)), []).append(_Holding(holder, name, container, value))
        return state

    # What this call stored

    def _hit_in_this_call(self, table: Any, key: Any) -> bool:
        own = self.keys.get(id(table), (None, {}))[1]
        if key in own:
            self._coincide(own[key], key)
        return key in own

    def _match_in_this_call(self, one: Any, other: Any) -> None:
        if not (self._varies(one) and self._varies(other)):
            return
        frame = self.frame()  # which may compare two arrays entry by entry
        arrays = [each for each in frame.f_locals.values() if _has_entry(each, one)] if frame else []
        if any(map(self._is_kept, (one, other, *arrays))):
            self._coincide(one, other)

    def _is_kept(self, value: Any) -> bool:
        """Whether this call has put the value in an object, a global or a closure that outlives it."""
        if id(value) in self.stored:
            return id(self.stored[id(value)][1]) in self._state
        lasting = (each for each in self.entered.values() if id(each) in self._state)
        return any(held is value for function in lasting for _, held in variables_of(function))

    def _coincide(self, one: Any, other: Any) -> None:
        firsts, seconds = ([each for leaf in leaves(side) for each in self._sources(leaf)] for side in (one, other))
        for first, second in zip(firsts, seconds, strict=False):
            if first is not second and np.shape(first) == np.shape(second) and bool(np.all(first == second)):
                self.coinciding.append((self.tape.copy_now(first), self.tape.copy_now(second), self._location()))

    def _sources(self, leaf: Any) -> list[Any]:
        taint = self.escapes.tainted.get(id(leaf)) or self.rounded.get(id(leaf))
        return taint[1] if taint else [leaf] if is_inexact(leaf) else []

    # The end of the call

    def verify(self, inputs: Any) -> TangentishError | None:
        """A refusal if a forced miss stored nothing, or if a hit confused values with different derivatives."""
        for holding, location in self.missed:
            if not any(map(self._is_varying_leaf, in_program([holding.holder]))):
                return refusal(
                    location,
                    f"a differentiated value equals {holding.name or 'a stored one'}, which may be remembered from an "
                    "earlier call together with its result, and that result has no derivative",
                    "Clear what is remembered first, or compare tangentish.stop_gradient(value).",
                )
        if self.coinciding and not self.tape.have_same_slopes([each[:2] for each in self.coinciding], inputs):
            first = (at for *pair, at in self.coinciding if not self.tape.have_same_slopes([pair], inputs))
            return refusal(
                next(first, self.coinciding[0][2]),
                "a differentiated value matches one that was stored earlier, but they are equal only at this point, "
                "so what was stored with it has another derivative",
                "Turn the cache off while taking the derivative, or key it by something other than the value.",
            )
        return None


def _has_match(function: Any, result: Any) -> bool:
    if isinstance(result, DeviceArray) or not isinstance(result, bool | np.bool_ | np.ndarray):
        return False
    return not np.all(result) if function in _UNEQUAL else bool(np.any(result))


def _has_entry(array: Any, value: Any) -> bool:
    return type(array) is np.ndarray and is_inexact(array) and isinstance(value, np.generic) and value in array


def _is_changed_as(holding: _Holding, aliases: set[int]) -> bool:
    return id(holding.container) in aliases and not isinstance(holding.container, float | tuple | str | bytes)


def _named_parts(holder: Any) -> Iterable[tuple[str, Any]]:
    if type(holder) is types.FunctionType:
        defaults = [*(holder.__defaults__ or ()), *(holder.__kwdefaults__ or {}).values()]
        return [*variables_of(holder), *(("", each) for each in defaults)]
    if isinstance(holder, type | types.ModuleType):
        return vars(holder).items() if callables.is_users_own(holder) else ()
    if isinstance(holder, dict):
        return [(key, item) for key, item in dict.items(holder) if type(key) is str]
    return fields_of(holder).items() if is_python_class(type(holder)) or type(holder) is types.SimpleNamespace else ()


def _contents(container: Any, depth: int = 3) -> Iterator[Any]:
    """The value and, if it is a built-in container, what is in it."""
    yield container
    if depth and isinstance(container, tuple(CONTAINERS)):
        for part in (parts_of(container) or {}).values():
            yield from _contents(part, depth - 1)
