"""The slopes that a sparse matrix has outside its storage.

A differentiated matrix is exactly the one that SciPy makes, so it lacks the entries that SciPy drops for being zero,
although they may have slopes. Beside it, a *ledger* keeps a *variation*: entries whose values are zero, and whose
slopes add to those of the stored values. While a matrix is *private*, which means that its storage has no other name,
all of its slopes are in the ledger. That spares finding their slots, and lets an assignment only move references.
"""

import collections
from typing import Any, TypeAlias

import numpy as np

from tangentish.extend import is_differentiated

from ...annotations import Array
from .entries import Entries, Pattern, Shape, constant, joined, locate, merged, selected, varying
from .storage import holds_scalars

# The slope of one entry is a sum of those of its sources: scalars, with None, or places in a variation's values.
Sources: TypeAlias = tuple[tuple[Array, int | None], ...]


class Ledger:
    def __init__(self, parts: list[Entries]) -> None:
        self.whole: Entries | None = None  # the matrix's entries, kept while it is private and unchanged
        self.parts = parts  # never written to, so that a sum can share them with its terms
        self.is_indexed = not parts  # there is at most one part, and it is merged
        self.patches: dict[int, Sources] = {}  # by key, what assignments have put in place of that part's entries
        self.latest: Sources = ()  # the tape looks here first, when it asks whether the matrix is differentiated

    def sources(self, keys: Array) -> dict[int, Sources]:
        """Those of the keys that have any, by the key's position."""
        found: dict[int, Sources] = {}
        for pattern, values in self.parts:
            slots = locate(pattern.keys, keys)
            found = {place: ((values, int(slots[place])),) for place in np.flatnonzero(slots >= 0).tolist()}
        if self.patches:
            found |= {place: self.patches[key] for place, key in enumerate(keys.tolist()) if key in self.patches}
        return {place: each for place, each in found.items() if each}

    def patch(self, key: int, sources: Sources) -> None:
        self.patches[key], self.latest, self.whole = sources, sources or self.latest, None


@constant
def any_ledger(matrix: Any) -> Ledger | None:
    ledger: Ledger | None = vars(matrix).get("_ledger")
    return ledger


def open_ledger(matrix: Any) -> Ledger:
    """One to patch. After `index_ledger`, any other is a constant."""
    ledger = any_ledger(matrix)
    if ledger is None or not ledger.is_indexed:
        ledger = vars(matrix)["_ledger"] = Ledger([])
    return ledger


def ledger_of(matrix: Any) -> Ledger | None:
    """None if it has no slopes. One that an earlier call left adds only zeros, and counts for nothing."""
    ledger = any_ledger(matrix)
    return ledger if is_differentiated(ledger) else None


@constant
def set_ledger(matrix: Any, parts: list[Entries], is_private: bool) -> None:
    vars(matrix).update(_is_private=is_private, _ledger=Ledger(parts) if parts else None)


@constant
def is_private(matrix: Any) -> bool:
    """An array may be anyone's. Separate scalars are shared only in ways that `share` is told of."""
    return bool(vars(matrix).get("_is_private", holds_scalars(matrix)))


@constant
def share(matrix: Any) -> None:
    if is_private(matrix):
        vars(matrix)["_is_private"] = False


@constant
def _unindexed(matrix: Any) -> Ledger | None:
    return ledger if (ledger := any_ledger(matrix)) and not ledger.is_indexed else None


def index_ledger(matrix: Any) -> None:
    """Prepare for reading and patching single entries."""
    ledger = _unindexed(matrix)
    if ledger is not None and is_differentiated(ledger):
        ledger.parts, ledger.is_indexed = [merged(joined(matrix.shape, ledger.parts))], True


def recorded(shape: Shape, ledger: Ledger | None) -> list[Entries]:
    """The ledger's variation, in parts."""
    if ledger is None:
        return []
    if ledger.patches:
        kept = [selected(part, _is_unpatched(part.pattern, ledger)) for part in ledger.parts]
        ledger.parts = [joined(shape, kept + gathered(shape, ledger.patches))]
        ledger.patches, ledger.is_indexed = {}, False
    return ledger.parts


@constant
def _is_unpatched(pattern: Pattern, ledger: Ledger) -> Array:
    return ~np.isin(pattern.keys, np.fromiter(ledger.patches, np.int64))


def gathered(shape: Shape, by_key: dict[int, Sources]) -> list[Entries]:
    """The variation that has these sources, with one part for each array and one for all the scalars."""
    return [
        Entries(pattern, varying(np.array(source)) if places is None else source[places])
        for pattern, source, places in _by_source(shape, by_key)
    ]


@constant
def _by_source(shape: Shape, by_key: dict[int, Sources]) -> list[tuple[Pattern, Any, Array]]:
    groups = collections.defaultdict(list)
    for key, sources in by_key.items():
        for source, place in sources:
            groups[None if place is None else id(source)].append((key, source, place))
    columns = (zip(*group, strict=True) for group in groups.values())
    return [
        (Pattern(shape, keys), list(sources), None)
        if places[0] is None
        else (Pattern(shape, keys), sources[0], np.array(places))
        for keys, sources, places in columns
    ]
