"""Symbolic shapes, for proving that no broadcasting happened.

A length is the set of the unknown lengths that were broadcast together to give it, so 1 is the empty set. A shape is a
tuple of lengths or, where the rank is unknown, one such set of whole shapes. Equal symbols mean equal shapes; unequal
ones mean nothing.
"""

import itertools
from collections.abc import Hashable, Iterable
from typing import TypeAlias

Length: TypeAlias = frozenset[Hashable]
Shape: TypeAlias = tuple[Length, ...] | frozenset[Hashable]

ONE: Length = frozenset()


def unknown_length() -> Length:
    return frozenset({object()})


def literal_length(number: int) -> Length:
    return ONE if number == 1 else frozenset({number}) if number >= 0 else unknown_length()


def unknown(rank: int | None) -> Shape:
    return unknown_length() if rank is None else tuple(unknown_length() for _ in range(rank))


def _broadcast_lengths(*lengths: Length) -> Length:
    union = ONE.union(*lengths)
    literals = frozenset(atom for atom in union if isinstance(atom, int))
    return literals or union  # whatever broadcasts against 3 gives 3


def broadcast(shapes: Iterable[Shape]) -> Shape:
    shapes = [shape for shape in shapes if shape != ()]
    ranked = [shape[::-1] for shape in shapes if isinstance(shape, tuple)]
    if len(ranked) == len(shapes):
        return tuple(_broadcast_lengths(*lengths) for lengths in itertools.zip_longest(*ranked, fillvalue=ONE))[::-1]
    return ONE.union(*(shape if isinstance(shape, frozenset) else {shape} for shape in shapes))


def covers(shape: Shape, other: Shape) -> bool:
    """Whether `other` broadcasts to `shape` and leaves it as it is."""
    return broadcast([shape, other]) == shape


def sliced(length: Length, start: int | None, stop: int | None) -> Length:
    """The length of `[start:stop]`. That of `[2:]`, `[1:-1]` and `[:-2]` is one and the same."""
    if (start or 0) >= 0 and (stop is None or stop < 0):
        dropped = (start or 0) - (stop or 0)
        return frozenset({("less", length, dropped)}) if dropped else length
    return frozenset({("slice", length, start or 0, stop)})
