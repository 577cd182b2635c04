"""Containers and the built-ins that only move objects. They need no adjoints, since activity follows object identity.

They run unchanged, once their iterables, callbacks and mappings have been routed through the tape.
"""

import bisect
import collections
import collections.abc
import functools
import heapq
import itertools
import operator
import types
import weakref
from typing import Any

from ..objects import registry
from ..objects.arrays import ARRAY
from ..objects.callables import MISSING, class_attribute
from .context import TapeContext

CONTAINERS = (*registry.CONTAINERS, set, frozenset, range)
SEQUENCES = tuple(cls for cls, schema in registry.CONTAINERS.items() if schema.plain is not dict)
_MAPPINGS = tuple(cls for cls in registry.CONTAINERS if cls not in SEQUENCES)
_VIEWS = {"keys": collections.abc.KeysView, "values": collections.abc.ValuesView, "items": collections.abc.ItemsView}
_STANDARD_METHODS = {*dir(list), *dir(collections.deque), *dir(collections.OrderedDict)}

_FIRST, _SECOND, _ALL, _REST, _NONE = slice(1), slice(1, 2), slice(None), slice(1, None), slice(0)


def _fillers(classes: tuple[Any, ...]) -> dict[Any, slice]:
    """The constructors and the methods that take many items, each with the position of that argument."""
    names = ("__init__", "__iadd__", "__ior__", "extend", "extendleft", "update")
    methods = [vars(cls)[name] for cls in classes for name in names if name in vars(cls)]
    methods += [cls.__new__ for cls in classes if not registry.CONTAINERS[cls].fill]
    return dict.fromkeys(classes, _FIRST) | dict.fromkeys(methods, _SECOND)


# The positions of the arguments that each iterates over. The elements of an array must come from the tape.
_ITERATES: dict[Any, slice] = {
    **_fillers(SEQUENCES),
    **dict.fromkeys((set, frozenset, enumerate, sorted, iter, dict.fromkeys), _FIRST),
    **dict.fromkeys((itertools.islice, itertools.cycle, itertools.tee, itertools.pairwise, itertools.groupby), _FIRST),
    **dict.fromkeys((itertools.permutations, itertools.combinations, itertools.combinations_with_replacement), _FIRST),
    **dict.fromkeys((zip, itertools.chain, itertools.product, itertools.zip_longest, itertools.compress), _ALL),
    **dict.fromkeys((map, filter, itertools.takewhile, itertools.dropwhile, itertools.filterfalse), _REST),
    **dict.fromkeys((set.__init__, frozenset.__new__, functools.reduce), _SECOND),
    **{
        method: _REST
        for cls in (set, frozenset)
        for name, method in vars(cls).items()
        if name.endswith(("union", "update", "intersection", "difference", "subset", "superset", "disjoint"))
    },
}

# The position of the argument that each calls. Any of them may also take a `key`.
_CALLS_BACK: dict[Any, slice] = {
    **dict.fromkeys((map, filter, itertools.takewhile, itertools.dropwhile, itertools.filterfalse), _FIRST),
    **dict.fromkeys((functools.reduce, functools.cmp_to_key), _FIRST),
    itertools.groupby: _SECOND,
}

# The position of the argument that each takes for a mapping or for pairs.
_TAKES_PAIRS: dict[Any, slice] = {
    **_fillers(_MAPPINGS),
    types.SimpleNamespace: _FIRST,
    collections.defaultdict: _SECOND,
    collections.defaultdict.__init__: slice(2, 3),
}

# These neither compare nor hash what they move, so they run none of its code.
_BLIND = {"append", "appendleft", "extend", "extendleft", "insert", "clear", "copy", "reverse", "rotate", *_VIEWS}
_BLIND |= {"__init__", "__new__", "zip", "enumerate", "iter", "reversed", "slice", "partial", "super"}

_MOVERS = {
    *(slice, super, vars, object.__new__, object.__init__, min, max, reversed),
    *(cls.__new__ for cls in registry.CONTAINERS),
    *(set.__new__, BaseException.__new__, Exception.__new__),
    *(functools.partial, functools.update_wrapper, functools.wraps, property, staticmethod, classmethod),
    *(types.MethodType, types.MappingProxyType, itertools.repeat, weakref.ref, weakref.proxy),
    *(heapq.heappush, heapq.heappop, heapq.heapify, heapq.heapreplace, heapq.heappushpop),
    *(bisect.bisect_left, bisect.bisect_right, bisect.insort_left, bisect.insort_right),
    *(operator.itemgetter, operator.attrgetter, operator.methodcaller, *_ITERATES, *_CALLS_BACK, *_TAKES_PAIRS),
}
_OWNERS = (*CONTAINERS, types.GeneratorType, types.MappingProxyType, types.SimpleNamespace, BaseException)
_MOVER_TYPES = (type, types.BuiltinFunctionType, types.FunctionType, types.WrapperDescriptorType)


def only_moves(function: Any) -> bool:
    if isinstance(function, _MOVER_TYPES) and function in _MOVERS:
        return True
    if not isinstance(function, types.MethodDescriptorType | types.WrapperDescriptorType):
        return False
    if registry.is_extension_container(function.__objclass__):
        return function.__name__ in _STANDARD_METHODS
    return issubclass(function.__objclass__, _OWNERS)


def holds_items(value: Any) -> bool:
    """Whether it is a registered container, one of Python's own containers, views or iterators, or a subclass."""
    cls = type(value)
    is_standard = cls.__module__ in ("builtins", "itertools", "collections", "_collections")
    is_collection = hasattr(cls, "__iter__") and not issubclass(cls, str | bytes | bytearray | memoryview)
    return issubclass(cls, CONTAINERS) or (is_standard and is_collection)


def move(tape: TapeContext, function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    name = function.__name__
    if function is reversed and isinstance(args[0], ARRAY):
        return tape.iterate(tape.call(operator.getitem, args[0], slice(None, None, -1)))
    is_extension = bool(args) and registry.is_extension_container(type(args[0]))
    if is_extension and name in _VIEWS:  # its own views and iterators may hide the items from `reachable`
        return _VIEWS[name](args[0])
    if is_extension and name == "__iter__":
        return iterator_over(args[0])
    if is_extension and name in ("reversed", "__reversed__"):
        return reversed(list(args[0]))
    if function is reversed and not holds_items(args[0]) and not isinstance(args[0], str | bytes):
        return (tape.call(operator.getitem, args[0], k) for k in reversed(range(tape.call(len, args[0]))))
    if function is iter and len(args) == 2:
        return _until_sentinel(tape, *args)
    if name in ("__getitem__", "__setitem__", "__contains__"):
        return _subscript(tape, function, name.strip("_"), args)
    if name in ("get", "setdefault", "pop") and isinstance(args[0], dict):
        tape.caches.before_lookup(args[0], args[1], stores=name == "setdefault")
    iterated = slice(len(args) == 1) if function in (min, max) else _ITERATES.get(function, _NONE)
    args[iterated] = map(tape.iterate, args[iterated])
    called, paired = _CALLS_BACK.get(function, _NONE), _TAKES_PAIRS.get(function, _NONE)
    args[called] = map(tape.callback, args[called])
    args[paired] = (_as_pairs(tape, each) for each in args[paired])
    if "iterable" in kwargs and function not in _TAKES_PAIRS:
        kwargs["iterable"] = tape.iterate(kwargs["iterable"])
    if "key" in kwargs and (function in _MOVERS or name == "sort") and function not in _HOLD_KEYWORDS:
        kwargs["key"] = tape.callback(kwargs["key"])
    if name in _BLIND or function in SEQUENCES:
        return function(*args, **kwargs)
    if function in (
        sorted,
        min,
        max,
        set,
        frozenset,
    ):  # they consume the iterable anyway, and `watching` needs its items
        args[iterated] = map(list, args[iterated])
    with tape.escapes.watching(args):
        return function(*args, **kwargs)


_HOLD_KEYWORDS = {functools.partial, operator.methodcaller, *_TAKES_PAIRS}


def iterator_over(container: Any) -> Any:
    """An iterator through which `reachable` finds the container."""
    yield from container


def _as_pairs(tape: TapeContext, source: Any) -> Any:
    if hasattr(type(source), "keys"):
        return tape.mapping(source)
    return [tuple(pair) for pair in tape.iterate(source, (None, None))]


def _until_sentinel(tape: TapeContext, function: Any, sentinel: Any) -> Any:
    while (item := tape.call(function)) is not sentinel and not tape.truth(tape.compare("eq", sentinel, item)):
        yield item


def operate(tape: TapeContext, function: Any, args: tuple[Any, ...]) -> Any:
    """Apply an operator with its built-in meaning to a container."""
    if function in (operator.getitem, operator.setitem):
        return _subscript(tape, function, function.__name__, list(args))
    if function in (len, next):  # `tape.run` would search the whole container for device arrays
        return function(*args)
    if function.__name__ == "iadd" and isinstance(args[0], SEQUENCES) and hasattr(args[0], "__iadd__"):
        return function(args[0], tape.iterate(args[1]))
    if function.__name__ == "ior" and isinstance(args[0], _MAPPINGS):
        return function(args[0], _as_pairs(tape, args[1]))
    return tape.run(function, *args)


def _subscript(tape: TapeContext, function: Any, action: str, args: list[Any]) -> Any:
    container, key = args[:2]
    if not isinstance(container, dict):
        if action == "setitem" and isinstance(key, slice):
            args[2] = tape.iterate(args[2])
        return function(*args) if type(key) is int or action == "contains" else tape.run(function, *args)
    if action == "setitem":
        tape.caches.note_key(container, key)
        tape.caches.note_store(container, args[2])
    elif action == "getitem":
        tape.caches.before_lookup(container, key)
        if type(container) is not dict and not dict.__contains__(container, key):
            if (found := _missing(tape, container, key)) is not MISSING:
                return found
    if type(key) in (int, str):
        return function(*args)
    with tape.escapes.watching([key]):
        return function(*args)


def _missing(tape: TapeContext, table: Any, key: Any) -> Any:
    """What a subclass of `dict` gives for a key that it lacks; `MISSING` if it raises as `dict` does."""
    method = class_attribute(type(table), "__missing__")
    if method is collections.defaultdict.__missing__ and table.default_factory is not None:
        tape.call(operator.setitem, table, key, made := tape.call(table.default_factory))
        return made
    return tape.call(method, table, key) if isinstance(method, types.FunctionType) else MISSING
