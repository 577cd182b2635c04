"""A copy of a problem whose differentiated numbers have been moved a little, in a random direction.

A solver's steps suit the solution, and may not suit its derivative: a forcing whose amplitude is 0 is invisible. The
difference between the problem and its nearby copy is a *probe* of the derivative, whose error can be controlled. It
only chooses a mesh, and no derivative is ever taken from it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...annotations import Array
from ..callback_state import parts_of, rebuilt, undoing_stores

SHIFT = 2.0**-14  # relative; large enough for the probe to stand clear of rounding errors
# A number near 0 says nothing about its own scale, so each of these is tried as the least scale of any number.
_FLOORS = (1.0, 1e-3, 1e-6, 1e-9, 1e-12)
# What a callback may raise at a point that is outside its domain.
OUT_OF_DOMAIN = (ArithmeticError, AssertionError, LookupError, RuntimeError, TypeError, ValueError)


def nearby(problem: Any, differentiated: tuple[Any, ...], sample: Callable[[Any], Array]) -> Any:
    """The copy with the largest shift that is still small in its effect on `sample`, whose values are of order 1."""

    def attempt(sign: float, floor: float) -> tuple[Any, float]:
        copy = _Shifter(differentiated, sign * SHIFT, floor).copy(problem)
        with undoing_stores(copy):
            change = np.abs(sample(copy) - values)[np.isfinite(values)]
        return copy, float(np.max(change, initial=0.0))

    with undoing_stores(problem):  # a copy must compute for itself whatever the callback keeps
        values = sample(problem)
    for sign in (1.0, -1.0):  # a parameter may be at the edge of its domain
        allowed = 100.0 * SHIFT
        for floor in _FLOORS:
            copy, change = attempt(sign, floor)
            if floor == _FLOORS[0] and not change <= allowed:
                allowed = max(allowed, 30.0 * attempt(sign, _FLOORS[-1])[1])
            if change <= allowed < np.inf:
                return copy
    return problem


def is_among(value: Any, differentiated: tuple[Any, ...]) -> bool:
    """Whether the value, or an item of a list or a tuple, is differentiated."""
    items = value if isinstance(value, list | tuple) else ()
    return any(value is each for each in differentiated) or any(is_among(each, differentiated) for each in items)


class _Shifter:
    """Copies whatever leads to a differentiated number: containers, objects, functions, classes and modules."""

    def __init__(self, differentiated: tuple[Any, ...], shift: float, floor: float) -> None:
        self.marked, self.shift, self.floor = set(map(id, differentiated)), shift, floor
        self.random = np.random.default_rng(0)
        self.copies: dict[int, tuple[Any, Any]] = {}  # the original is kept, so that its id is not reused

    def copy(self, value: Any, is_marked: bool = False) -> Any:
        """The value itself if nothing in it is differentiated."""
        is_marked = is_marked or id(value) in self.marked
        if isinstance(value, float | complex | np.inexact | np.ndarray) and not is_marked:
            return value
        if id(value) not in self.copies:
            self.copies[id(value)] = value, value  # for a cycle
            self.copies[id(value)] = value, self._copy(value, is_marked)
        return self.copies[id(value)][1]

    def _copy(self, value: Any, is_marked: bool) -> Any:
        if isinstance(value, float | complex | np.inexact | np.ndarray):
            return self._shifted(value)
        parts = parts_of(value)
        changed = {key: copy for key, part in parts.items() if (copy := self.copy(part, is_marked)) is not part}
        try:
            return rebuilt(value, parts | changed) if changed else value
        except (TypeError, AttributeError):  # a compiled class, which only a call of its own constructor can make
            return value

    def _shifted(self, x: Any) -> Any:
        if np.asarray(x).dtype.kind not in "fc":
            return x
        size = np.maximum(np.abs(x), self.floor) * np.where(np.real(x) < 0, -self.shift, self.shift)
        step = size * self.random.uniform(0.5, 1.5, np.shape(x)) * (0.8 + 0.6j if np.iscomplexobj(x) else 1.0)
        moved = np.asarray(x + np.where(np.isfinite(x), step, 0.0), np.result_type(x))
        return moved if isinstance(x, np.ndarray) else type(x)(moved[()])
