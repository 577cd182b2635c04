"""Record the commonest operations with few checks: elementwise functions and subscripts, on plain float64 values.

All that depends only on the function and on which operands are active is decided once, in a `Plan`. Anything unusual
is declined before it has run, and takes the general path in `operations.py`, which gives the same derivative.
"""

import functools
import operator
import types
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..objects import callables
from ..runtime import unbroadcast
from ..runtime.memory import root_of
from ..semantics.operators import MATCHES, OUT_OF_PLACE, ROUNDINGS, SUBTRACTIONS
from ..templates.pullback import pullback
from ..templates.registry import rule_for
from ..templates.rule import Rule
from .caches import Caches
from .context import DECLINED
from .escapes import Escapes
from .table import AdjointRef, AdjointSlot
from .tape import Tape

_FLOAT64 = np.dtype(np.float64)
_FLOATS = frozenset({float, np.float64})
_INTEGERS = frozenset({int, bool, np.int64})
_SIZED = (np.ndarray, list, tuple)
_RESULT = -1  # as a position among the arguments, once the result has been appended


class Plan(NamedTuple):
    adjoint: Any  # of the result's adjoint and the inputs
    inputs: tuple[tuple[int, bool], ...]  # the position of each, and whether its entries are read
    outputs: tuple[int, ...]  # the position of the operand for each contribution


@functools.cache
def _plan(rule: Rule, active: tuple[bool, ...]) -> Plan | None:
    names = list(rule.signature.parameters)
    if len(names) != len(active) or list(rule.operands) != names:
        return None
    made = pullback(rule, frozenset(name for name, flag in zip(names, active, strict=True) if flag), True, False)
    inputs = tuple((names.index(name) if name in names else _RESULT, name in made.reads) for name in made.inputs)
    return None if made.accumulators else Plan(made.function, inputs, tuple(map(names.index, made.outputs)))


def _simple_rule(function: Any) -> Rule | None:
    """The function's rule, if it is NumPy's or Python's own and works entry by entry."""
    rule = rule_for(function)
    is_standard = getattr(np, function.__name__, None) is function or callables.package_of(function) in _STANDARD
    if not (rule and is_standard and rule.packaged and rule.elementwise) or function in ROUNDINGS:
        return None
    return None if rule.composite or rule.view or rule.effects or rule.results else rule


_STANDARD = ("_operator", "math", "builtins")


class FastPath:
    def __init__(self, tape: Tape, escapes: Escapes, caches: Caches) -> None:
        self.tape, self.slots, self.escapes, self.caches = tape, tape.table.slots, escapes, caches
        self.rules: dict[Any, Rule | None] = {}

    def call(self, function: Any, args: tuple[Any, ...]) -> Any:
        """`function` is a ufunc or a built-in function."""
        if self.caches.gaps or self.escapes.untracked or not args:
            return DECLINED
        if function is operator.getitem:
            return self._subscript(*args)
        if function is getattr:
            return self._attribute(*args)
        if function is isinstance or (function is len and type(args[0]) in _SIZED):
            return function(*args)
        if type(args[0]) is not np.ndarray:
            function = OUT_OF_PLACE.get(function, function)
        if (rule := self.rules.get(function, DECLINED)) is DECLINED:
            rule = self.rules[function] = _simple_rule(function)
        if not rule or len(args) > getattr(function, "nin", 2):
            return DECLINED
        slots = []
        for each in args:
            if (cls := type(each)) in _FLOATS:
                slots.append(self.slots.get(id(each)))
            elif cls is np.ndarray and each.dtype is _FLOAT64:
                slots.append(self.slots.get(id(each if each.base is None else root_of(each))))
            elif cls in _INTEGERS and id(each) not in self.escapes.tainted:
                slots.append(None)
            else:
                return DECLINED
        if rule.constant or not any(slots):
            is_watched = function in MATCHES and (any(slots) or self.caches.rounded)
            return DECLINED if is_watched else function(*args)
        plan = _plan(rule, tuple([each is not None for each in slots]))
        return self._record(function, args, slots, plan) if plan else DECLINED

    def _record(self, function: Any, args: tuple[Any, ...], slots: list[AdjointSlot | None], plan: Plan) -> Any:
        result = function(*args)
        if type(result) is not np.ndarray and type(result) not in _FLOATS:
            return DECLINED  # a complex power of a Python float, which has given no warning
        if result is args[0] or result is args[-1]:
            result = -(-result)  # noqa: B002
        values, inputs = (*args, result), []
        for position, is_read in plan.inputs:
            if type(value := values[position]) is np.ndarray:
                inputs.append(self.tape.shared_copy(value) if is_read else value.view())
            else:
                inputs.append(np.float64(value))
        own = self.slots[id(result)] = AdjointSlot(result)
        self.tape.entries.append(functools.partial(_reverse, plan, own, inputs, args, slots))
        if function in SUBTRACTIONS and not (result.any() if type(result) is np.ndarray else result):
            self.caches.note_result(function, args, {}, result)
        return result

    def _attribute(self, owner: Any, name: str, *default: Any) -> Any:
        """A measure of an array, or a function of a module."""
        if type(owner) is np.ndarray and name in ("shape", "ndim", "size", "dtype"):
            return getattr(owner, name)
        found = vars(owner).get(name) if type(owner) is types.ModuleType else None
        return found if callable(found) or type(found) is types.ModuleType else DECLINED

    def _subscript(self, array: Any, index: Any) -> Any:
        """An item of a sequence, a view, or one entry of an active array."""
        if type(array) in (list, tuple) and type(index) is int and not self.escapes.tainted:
            return array[index]
        if type(array) is not np.ndarray or array.dtype is not _FLOAT64 or self.escapes.tainted:
            return DECLINED
        parts = index if type(index) is tuple else (index,)
        if len(parts) != array.ndim or not all(type(each) is int for each in parts):
            is_view = all(map(_is_plain_part, parts)) and self.tape.table.slot(array)
            return array[index] if is_view else DECLINED
        if not (ref := self.tape.table.ref(array)) or not ref.is_addressable:
            return DECLINED
        result = array[index]
        own = self.slots[id(result)] = AdjointSlot(result)
        self.tape.entries.append(functools.partial(_reverse_subscript, own, ref, index))
        return result


def _is_plain_part(part: Any) -> bool:
    if type(part) is slice:
        return all(each is None or type(each) is int for each in (part.start, part.stop, part.step))
    return type(part) is int or part is None or part is ...


def _reverse(
    plan: Plan, own: AdjointSlot, inputs: list[Any], args: Sequence[Any], slots: Sequence[AdjointSlot | None]
) -> None:
    if own.adjoint is None:
        return
    for position, contribution in zip(plan.outputs, plan.adjoint(own.adjoint, *inputs), strict=True):
        operand, slot = args[position], slots[position]
        if contribution is None or slot is None:
            continue
        if type(contribution) is np.float64 and type(own.value) is not np.ndarray and type(operand) is not np.ndarray:
            slot.adjoint = contribution if slot.adjoint is None else slot.adjoint + contribution
            continue
        shape, whole = np.shape(operand), np.shape(own.value)
        if np.shape(contribution) != whole:
            contribution = np.broadcast_to(contribution, whole)
        AdjointRef(slot, operand).add(
            contribution if shape == whole else unbroadcast(contribution, shape), operator.call
        )


def _reverse_subscript(own: AdjointSlot, array: AdjointRef, index: Any) -> None:
    if own.adjoint is not None:
        array.buffer()[index] += own.adjoint
