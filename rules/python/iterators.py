"""The parts of `itertools` that only rearrange items, spelt out as loops so that they stay in the static form.

The taped form runs the originals. It also takes over the cases that are refused here.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from . import adjoint


@adjoint(itertools.chain, composite=True)
def chain(*iterables: Iterable[Any]) -> Iterator[Any]:
    for iterable in iterables:
        for item in iterable:  # noqa: UP028
            yield item


@adjoint(itertools.pairwise, composite=True)
def pairwise(iterable: Iterable[Any], /) -> Iterator[tuple[Any, Any]]:
    previous, started = None, False
    for item in iterable:
        if started:
            yield previous, item
        previous, started = item, True


# These two are not generators themselves: like the originals, they read their input at once.
@adjoint(itertools.combinations, composite=True)
def combinations(iterable: Iterable[Any], r: int) -> Iterator[tuple[Any, ...]]:
    pool = list(iterable)
    if r == 2:
        return _pairs(pool)
    if r == 3:
        return _triples(pool)
    raise NotImplementedError("only pairs and triples are spelt out")


def _pairs(pool: list[Any]) -> Iterator[tuple[Any, Any]]:
    for i in range(len(pool)):
        for j in range(i + 1, len(pool)):
            yield pool[i], pool[j]


def _triples(pool: list[Any]) -> Iterator[tuple[Any, Any, Any]]:
    for i in range(len(pool)):
        for j in range(i + 1, len(pool)):
            for k in range(j + 1, len(pool)):
                yield pool[i], pool[j], pool[k]


@adjoint(itertools.product, composite=True)
def product(*iterables: Iterable[Any], repeat: int = 1) -> Iterator[tuple[Any, ...]]:
    pools = tuple([list(iterable) for iterable in iterables]) * repeat
    if len(pools) == 2:
        return ((first, second) for first in pools[0] for second in pools[1])
    if len(pools) == 3:
        return ((first, second, third) for first in pools[0] for second in pools[1] for third in pools[2])
    raise NotImplementedError("only products of two or three factors are spelt out")
