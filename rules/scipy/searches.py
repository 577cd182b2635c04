"""Leave a solver's callbacks in the state that a plain call would, although they are run twice.

SciPy's *search* runs them on plain numbers, and what they store is taken back. The rule then runs them for the
derivative. Afterwards each part of their state gets the value that the search gave it. That has a derivative if the
second run arrived at the same value, as for the last point visited. A log or a running maximum has none.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tangentish.extend import differentiated_in, is_inexact

from .. import adjoint
from ..annotations import Array
from .attaching import by_name, plainly, withheld
from .callback_state import Snapshot, assign_parts, parts_of, undoing_stores

_RECORD = "what was recorded during the solver's search"
_AGREEMENT = 1e-3  # a solver's last call is only near its solution


@dataclass
class _Search:
    """The objects and arrays that a search changed, each with what it held before and after."""

    before: Snapshot | None = None
    objects: list[tuple[Any, dict[Any, Any], dict[Any, Any]]] = field(default_factory=list)
    arrays: list[tuple[Array, Array, Array]] = field(default_factory=list)


class _Open(threading.local):
    """The searches of the rules that are running on this thread's tape."""

    def __init__(self) -> None:
        self.searches: list[_Search] = []


_open = _Open()


def _enter() -> _Search:
    _open.searches.append(_Search())
    return _open.searches[-1]


def _leave() -> None:
    _open.searches.pop()


@contextlib.contextmanager
def searching(*callbacks: Any) -> Iterator[None]:
    """As `undoing_stores`, for the block that runs SciPy's solver."""
    is_awaited = _open.searches and not _open.searches[-1].before  # a callback may use a solver too
    own = _open.searches[-1] if is_awaited else _Search()
    with undoing_stores(*callbacks) as own.before:
        try:
            yield
        finally:
            own.objects = list(own.before.changed())
            own.arrays = [(array, entries, array.copy()) for array, entries in own.before.written()]


def search(solver: Any, /, *args: Any, **kwargs: Any) -> Any:
    with searching(args, kwargs):
        return solver(*args, **kwargs)


adjoint(search, constant=True, effects=True, dtype=object)


def rehearse(callback: Any, *args: Any) -> None:
    """Show the static form a call of a callback that only the solver calls, so that it knows what that may change."""
    if never():
        callback(*args)


def never() -> bool:
    return False


adjoint(never, constant=True, effects=True, dtype=bool)


def search_and_bind(solver: Any, args: Any, options: Any) -> tuple[Any, dict[str, Any]]:
    """What the solver returns, and each of its parameters by name."""
    return search(solver, *args, **options), by_name(solver, args, options)


def _reconciling(composition: Any, /, *args: Any, **kwargs: Any) -> Any:
    sources, own = differentiated_in(args, kwargs), plainly(_enter)
    try:
        return composition(*args, **kwargs)
    finally:
        plainly(_leave)
        if own.before:
            _reconcile(own, sources)


def _reconcile(own: _Search, sources: tuple[Any, ...]) -> None:
    objects, arrays = plainly(_merged_objects, own), plainly(_merged_arrays, own)
    source = np.array([np.sum(np.real(each)) for each in sources]) if objects or arrays else None
    for holder, parts, records in objects:
        plainly(assign_parts, holder, parts | withheld(records, source, _RECORD))
    for array, is_record, records in arrays:
        array[is_record] = withheld(records, source, _RECORD)


def _merged_objects(own: _Search) -> list[tuple[Any, dict[Any, Any], dict[Any, Any]]]:
    """Each object that either run has changed, the parts that it is to have, and the records among those."""
    assert own.before
    changed = {id(holder): (holder, before, before) for holder, before, _ in own.before.changed()}
    merged = []
    for holder, before, after in (changed | {id(each[0]): each for each in own.objects}).values():
        now = parts_of(holder)
        again = {key: part for key, part in now.items() if key not in before or before[key] is not part}
        if type(holder) is list and len(now) > len(before):  # the logs differ in length, and may end alike
            again = {len(after) - 1: holder[-1]}
        assigned = {key: part for key, part in after.items() if key not in before or before[key] is not part}
        agreed = {key: again[key] for key in assigned if key in again and _agree(again[key], assigned[key])}
        merged.append((holder, after | agreed, {key: part for key, part in assigned.items() if key not in agreed}))
    return merged


def _agree(again: Any, searched: Any) -> bool:
    if isinstance(searched, int | float | complex | str | bytes | np.generic | np.ndarray):
        return np.shape(again) == np.shape(searched) and not np.any(_are_apart(again, searched))
    if type(again) is not type(searched):
        return False
    if isinstance(searched, list | tuple | dict):
        ours, theirs = parts_of(again), parts_of(searched)
        return ours.keys() == theirs.keys() and all(_agree(ours[key], theirs[key]) for key in ours)
    return True  # an object that the callback makes on its first call, and keeps


def _merged_arrays(own: _Search) -> list[tuple[Array, Array, Array]]:
    """Each array that either run has written to, a mask of the entries that are records, and their values."""
    assert own.before
    written = {id(array): (array, before, before) for array, before in own.before.written()}
    searched = [part for _, before, after in own.objects for key, part in after.items() if before.get(key) is not part]
    counts = any(type(each) is int for each in searched) or not all(is_inexact(each[0]) for each in own.arrays)
    merged = []
    for array, before, after in (written | {id(each[0]): each for each in own.arrays}).values():
        is_record = _are_apart(array, after) | ((array == before) & (after != before))
        if counts and np.any(is_record):  # a log, whose entries an earlier call may have left at the same values
            is_record |= array == before
        merged += [(array, is_record, after[is_record])] if np.any(is_record) else []
    return merged


def _are_apart(again: Array, searched: Array) -> Array:
    if not (is_inexact(again) and is_inexact(searched)):
        return again != searched
    with np.errstate(all="ignore"):
        scale = np.max(np.abs(searched), initial=0.0, where=np.isfinite(searched))
        return ~np.isclose(again, searched, rtol=0.0, atol=_AGREEMENT * scale, equal_nan=True)


# Register the composition for a solver that takes callbacks.
solver_rule = functools.partial(adjoint, composite=True, effects=True, around=_reconciling)
dynamic_solver_rule = functools.partial(adjoint, composite=True, dynamic=True, numpy_like=False, around=_reconciling)
