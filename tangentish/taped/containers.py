"""The parts of Python that only move objects about. They need no adjoints, since activity follows the objects."""

import bisect
import collections
import functools
import heapq
import itertools
import operator
import types
from typing import Any

CONTAINERS = (list, tuple, dict, set, frozenset, collections.deque, str, range)

_FIRST, _SECOND, _ALL, _REST = slice(1), slice(1, 2), slice(None), slice(1, None)

# The positions of the arguments that each iterates over. The elements of an array must come from the tape.
ITERATES: dict[Any, slice] = {
    **dict.fromkeys((list, tuple, set, frozenset, enumerate, sorted, iter, collections.deque), _FIRST),
    **dict.fromkeys((itertools.islice, itertools.cycle, itertools.tee, itertools.pairwise), _FIRST),
    **dict.fromkeys((itertools.permutations, itertools.combinations, itertools.compress, itertools.groupby), _FIRST),
    itertools.combinations_with_replacement: _FIRST,
    **dict.fromkeys((zip, itertools.chain, itertools.product, itertools.zip_longest), _ALL),
    **dict.fromkeys((map, filter, itertools.takewhile, itertools.dropwhile, itertools.filterfalse), _REST),
    **dict.fromkeys((list.extend, list.__iadd__, tuple.__new__, set.update, dict.fromkeys), _SECOND),
    **dict.fromkeys((collections.deque.extend, collections.deque.extendleft, functools.reduce), _SECOND),
    dict.fromkeys: _FIRST,
}

# These call their first argument, and use what it returns for more than a comparison.
CALLS_BACK = (map, functools.reduce, collections.defaultdict)

# These take pairs, after an instance if they are methods.
TAKES_PAIRS = (dict, collections.OrderedDict, dict.update, collections.OrderedDict.update)

_MOVERS = {
    *(next, slice, super, vars, setattr, delattr, object.__new__, object.__init__, object.__setattr__, min, max),
    *(functools.partial, functools.update_wrapper, functools.wraps, property, staticmethod, classmethod),
    *(types.SimpleNamespace, types.MethodType, types.MappingProxyType, itertools.repeat, reversed),
    *(heapq.heappush, heapq.heappop, heapq.heapify, heapq.heapreplace, heapq.heappushpop),
    *(bisect.bisect_left, bisect.bisect_right, bisect.insort_left, bisect.insort_right),
    *(operator.itemgetter, operator.attrgetter, operator.methodcaller, *ITERATES, *CALLS_BACK, *TAKES_PAIRS),
}
_OWNERS = (*CONTAINERS, types.GeneratorType, types.MappingProxyType, BaseException)


def only_moves(function: Any) -> bool:
    if isinstance(function, type | types.BuiltinFunctionType | types.FunctionType | types.WrapperDescriptorType):
        if function in _MOVERS:
            return True
    owner = getattr(function, "__objclass__", None)
    return isinstance(owner, type) and issubclass(owner, _OWNERS)
