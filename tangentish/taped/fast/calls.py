"""Call a compiled function or an operation with a built-in rule, if all its arguments are plain."""

import operator
import types
from typing import Any

import numpy as np

from ...objects.registry import is_python_class
from ...runtime.memory import root_of
from ...templates import registry
from ..context import DECLINED, TapeContext
from ..operations import compose
from ..tape import Tape
from . import entries
from .entries import COMPLEX128, FLOAT64
from .plans import ACTIVE_COMPLEX, ACTIVE_ITEMS, ACTIVE_REAL, COMPLEX, NARROW, OPTION, REAL, Use, operations, places_of

# The classes of the callables that may be operations. A Python function is one only if it has a rule.
CALLABLES = frozenset({types.BuiltinFunctionType, np.ufunc, type(np.sum), type, types.MethodDescriptorType})

_DTYPES = [np.dtype(code) for code in "?bhilqBHILQefdFD"]
_KINDS: dict[type, int] = {
    **{each.type: NARROW for each in _DTYPES},
    **dict.fromkeys((str, bytes, slice, range, types.NoneType, types.EllipsisType, *map(type, _DTYPES)), OPTION),
    **dict.fromkeys((int, bool, float, np.float64), REAL),
    **dict.fromkeys((complex, np.complex128), COMPLEX),
}
_SEQUENCES = (tuple, list)
_KEYS = (str, int)
_ON_ANYTHING = frozenset({isinstance, issubclass, callable, id, operator.is_, operator.is_not})
# These only move the items of built-in containers, whatever those are.
_ON_CONTAINERS = frozenset({len, list, tuple, zip, enumerate, reversed, iter, bool})
_CONTAINERS = frozenset({tuple, list, dict, range, type({}.items()), type({}.keys()), type({}.values())})
_BLIND_METHODS: dict[type, tuple[str, ...]] = {
    list: ("append", "pop", "copy", "insert", "reverse"),
    dict: ("items", "keys", "values", "copy"),
}


class FastCalls:
    def __init__(self, tape: TapeContext) -> None:
        self.tape, self.slots, self.read_only = tape, tape.table.slots, tape.read_only
        self.escapes, self.caches = tape.escapes, tape.caches
        self.records = type(tape.tape) is Tape

    def call(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        escapes, caches = self.escapes, self.caches
        if escapes.untracked or caches.gaps or caches.rounded:
            return DECLINED
        if type(function) is types.BuiltinFunctionType and type(owner := function.__self__) is not types.ModuleType:
            if type(owner) is not np.ndarray:
                return self._method(function, owner, args, kwargs)
            function, args = getattr(np.ndarray, function.__name__), (owner, *args)
        if operations.version != registry.version:
            operations.refresh()
        if not (operation := operations[function]):
            return DECLINED
        values = (*args, *kwargs.values()) if kwargs else args
        if escapes.tainted and not escapes.tainted.keys().isdisjoint(map(id, values)):
            return DECLINED
        if escapes.written_at and str in map(type, values):  # which may name the file
            return DECLINED
        slots: entries.Slots = []
        kinds, is_active = 0, False
        for each in values:
            slot = None
            if (cls := type(each)) is np.ndarray:
                root = each if each.base is None else root_of(each)
                slot, dtype = self.slots.get(id(root)), each.dtype
                if id(root) in self.read_only or operation.is_lazy or type(root.base) is np.nditer:
                    return DECLINED
                kind = REAL if dtype is FLOAT64 else COMPLEX if dtype is COMPLEX128 else NARROW
                if kind == NARROW and dtype.kind not in "biufc":
                    return DECLINED
            elif kind := _KINDS.get(cls, 0):
                slot = self.slots.get(id(each))
            elif self._is_constant(each):
                kind = OPTION
            elif operation.joins and cls in _SEQUENCES and (items := self._slots_of_items(each)):
                kinds, is_active = kinds * 8 + ACTIVE_ITEMS, True
                slots.append(items)
                continue
            else:
                return self._on_objects(function, args) if not kwargs else DECLINED
            if slot:
                if kind == NARROW:
                    return DECLINED
                kind, is_active = ACTIVE_REAL if kind == REAL else ACTIVE_COMPLEX, True
            kinds = kinds * 8 + kind
            slots.append(slot)

        if not is_active:
            result = function(*args, **kwargs)
            if operation.converts and args:
                caches.last_read = result, args[0]
            return result
        if operation.out_of_place and type(args[0]) is not np.ndarray:
            return self.call(operation.out_of_place, args, kwargs)
        if operation.use is Use.COMPOSED:
            assert operation.rule
            is_usual = places_of(function, operation.rule, len(args), tuple(kwargs)) is not None
            return compose(self.tape, function, operation.rule, args, kwargs) if is_usual else DECLINED
        if operation.use is not Use.RECORDED:
            if operation.use is Use.DECLINED or "out" in kwargs or len(args) > getattr(function, "nin", 2):
                return DECLINED
            result = function(*args, **kwargs)
            return caches.decide(function, args, kwargs, result) if operation.use is Use.MATCHED else result
        if not self.records or operation.out_of_place:
            return DECLINED
        if (plan := operation.plans.get((kinds, *kwargs) if kwargs else kinds, DECLINED)) is DECLINED:
            plan = operation.plan(kinds, tuple(kwargs))
        if not plan or (plan.accumulators and not all(_is_buffer(values[each]) for each in plan.accumulators)):
            return DECLINED
        result = function(*args, **kwargs)
        if operation.joins:  # the program may change its list
            values = tuple([list(each) if type(each) is list else each for each in values])
        if plan.rule.writes:
            return entries.record_write(self.tape, plan, values, slots)
        result = entries.record(self.tape, plan, result, values, slots)
        if operation.subtracts and result is not DECLINED and not np.count_nonzero(result):
            caches.note_result(function, args, kwargs, result)
        return result

    def _is_constant(self, value: Any, depth: int = 3) -> bool:
        """Whether it is plain, and has nothing active in it."""
        if id(value) in self.escapes.tainted:
            return False
        if (cls := type(value)) in _KINDS:
            return id(value) not in self.slots
        if cls is np.ndarray:
            root = id(value if value.base is None else root_of(value))
            return value.dtype.kind in "biufc" and root not in self.slots and root not in self.read_only
        if cls not in _SEQUENCES or not depth:
            return cls is type and not is_python_class(value)
        for item in value:  # noqa: SIM110
            if not self._is_constant(item, depth - 1):
                return False
        return True

    def _slots_of_items(self, items: Any) -> entries.Slots | None:
        """None unless each item is a real number or a plain array of doubles, and some are active."""
        slots = []
        for item in items:
            if type(item) is np.ndarray:
                root = root_of(item)
                if item.dtype is not FLOAT64 or id(root) in self.read_only or type(root.base) is np.nditer:
                    return None
            elif _KINDS.get(type(root := item)) != REAL:
                return None
            if id(item) in self.escapes.tainted:
                return None
            slots.append(self.slots.get(id(root)))
        return slots if any(slots) else None

    def _is_plain_key(self, key: Any) -> bool:
        return type(key) in _KEYS and id(key) not in self.escapes.tainted

    def _on_objects(self, function: Any, args: tuple[Any, ...]) -> Any:
        """A call that runs no code of its arguments, and reads no number from them."""
        if function in _ON_ANYTHING or (function is type and len(args) == 1):
            return function(*args)
        if function in _ON_CONTAINERS:
            return function(*args) if _CONTAINERS.issuperset(map(type, args)) else DECLINED
        if len(args) > 1 and type(args[0]) is dict and self._is_plain_key(args[1]):
            if function is operator.setitem:
                self.caches.note_store(args[0], args[2])
            if function in (operator.setitem, operator.contains, operator.delitem):
                return function(*args)
        return DECLINED

    def _method(self, method: Any, owner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A bound built-in method of anything but an array."""
        cls, name = type(owner), method.__name__
        if name in _BLIND_METHODS.get(cls, ()):
            return method(*args, **kwargs)
        if cls is dict and name in ("get", "pop") and args and self._is_plain_key(args[0]):
            return method(*args, **kwargs)
        if cls in _KINDS and self._is_constant((owner, *args, *kwargs.values())):
            return method(*args, **kwargs) if cls is str or cls is int else DECLINED
        return DECLINED

    def subscript(self, owner: Any, index: Any) -> Any:
        """An item of a built-in container, a view, or one entry of an array."""
        cls, key = type(owner), type(index)
        if id(index) in self.escapes.tainted or self.escapes.untracked or self.caches.rounded:
            return DECLINED
        if (cls in _SEQUENCES and (key is int or key is slice)) or (cls is dict and key in _KEYS):
            return owner[index]
        if cls is np.ndarray and owner.dtype is FLOAT64 and (slot := self.slots.get(id(root_of(owner)))):
            parts = index if key is tuple else (index,)
            if len(parts) == owner.ndim and (key is int or _INTEGERS.issuperset(map(type, parts))):
                if self.records and entries.is_addressable(owner):
                    return entries.record_entry(self.tape, slot, owner, index)
            elif _BASIC.issuperset(map(type, parts)):
                return owner[index]
        return self.call(operator.getitem, (owner, index), {})


_INTEGERS = frozenset({int, np.int64})
_BASIC = _INTEGERS | {slice, types.NoneType, types.EllipsisType}


def _is_buffer(value: Any) -> bool:
    """Whether its adjoint can be added to in place."""
    is_double = type(value) is np.ndarray and (value.dtype is FLOAT64 or value.dtype is COMPLEX128)
    return is_double and entries.is_addressable(value)
