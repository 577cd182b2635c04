"""How a sparse matrix carries its derivative.

A differentiated matrix is exactly the one that SciPy makes, so it lacks the entries that SciPy drops for being zero,
although they may have slopes. Beside it, a *ledger* keeps a *variation*: entries whose values are zero, and whose
slopes add to those of the stored values. A new result has all its slopes there, which spares finding their slots.
They move into the storage when that comes to be shared, or is touched by other code than these rules.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from tangentish.extend import assume_constant, is_differentiated, register_class

from ..annotations import Array
from .sparse_entries import (
    Entries,
    Pattern,
    constant,
    joined,
    keyed,
    merged,
    selected,
    spread,
    totals,
    variation_of,
)
from .sparse_storage import (
    ABSENT,
    CLASSES,
    as_rows,
    has_same_layout,
    is_sparse,
    read,
    slots_of,
    storage,
    stored,
    stored_pattern,
    write,
)

_MAX_REPEATS = 8  # a ledger with this many entries for each stored one is merged


class Table:
    """A variation that is read and written entry by entry. Each write takes new slots, at the end of `values`."""

    def __init__(self, dtype: Any) -> None:
        self.slots: dict[int, int] = {}
        self.used = 0
        self.values: Array = np.zeros(0, dtype)

    @constant
    def find(self, keys: Array) -> Array:
        return np.array([self.slots.get(key, ABSENT) for key in keys.tolist()], np.int64)

    @constant
    def forget(self, keys: Array) -> None:
        for key in self.slots.keys() & keys.tolist():
            del self.slots[key]

    @constant
    def _allot(self, keys: Array) -> slice:
        start, self.used = self.used, self.used + len(keys)
        self.slots.update(zip(keys.tolist(), range(start, self.used), strict=True))
        return slice(start, self.used)

    @constant
    def _contents(self) -> tuple[Array, Array]:
        return np.fromiter(self.slots, np.int64), np.fromiter(self.slots.values(), np.int64)

    def put(self, entries: Entries) -> None:
        slots = self._allot(entries.pattern.keys)
        if self.used > len(self.values):
            self.values = np.concatenate([self.values, np.zeros(self.used, self.values.dtype)])
        self.values[slots] = entries.values

    def entries(self, shape: tuple[int, ...]) -> Entries:
        keys, slots = self._contents()
        return Entries(keyed(shape, keys), self.values[slots])


class Ledger:
    def __init__(self, parts: list[Entries], is_private: bool) -> None:
        self.is_private = is_private  # no other name for the storage exists
        self.whole: Entries | None = None  # the matrix's entries, kept while it is private and unchanged
        self.parts = parts  # never written to, so that a sum can share them with its terms
        self.table: Table | None = None  # in place of the parts, once single entries are used


@constant
def any_ledger(matrix: Any) -> Ledger | None:
    return vars(matrix).get("_ledger")


@constant
def set_ledger(matrix: Any, parts: list[Entries] | None, is_private: bool = False) -> None:
    vars(matrix)["_ledger"] = None if parts is None else Ledger(parts, is_private)


def ledger_of(matrix: Any) -> Ledger | None:
    """None if it has no slopes. One that an earlier call left holds only zeros, and counts for nothing."""
    ledger = any_ledger(matrix)
    if ledger is None or not is_differentiated(ledger.table.values if ledger.table else ledger.parts):
        return None
    return ledger


def table_of(matrix: Any, ledger: Ledger) -> Table:
    if ledger.table is None:
        ledger.table, parts, ledger.parts = Table(matrix.dtype), ledger.parts, []
        ledger.table.put(merged(joined(matrix.shape, parts)))
    return ledger.table


def _recorded(matrix: Any, ledger: Ledger | None) -> list[Entries]:
    if ledger is None:
        return []
    return [ledger.table.entries(matrix.shape)] if ledger.table else ledger.parts


# Reading an operand, which may also be dense


def variations(matrix: Any) -> list[Entries]:
    """The parts of its whole variation; none if it is constant. Their keys may be for another shape of its size."""
    if not is_sparse(matrix):
        return [variation_of(spread(np.asarray(matrix)))] if is_differentiated(matrix) else []
    parts = _recorded(matrix, ledger_of(matrix))
    return [*parts, variation_of(stored(matrix))] if is_differentiated(storage(matrix)) else parts


def variation(matrix: Any) -> Entries:
    return joined(np.shape(matrix), variations(matrix))


def entries(matrix: Any) -> Entries:
    """Every entry that has a value or a slope."""
    if not is_sparse(matrix):
        every = spread(np.asarray(matrix))
        return every if is_differentiated(matrix) else selected(every, every.values != 0)
    ledger = ledger_of(matrix)
    if ledger is None:
        return stored(matrix)
    if ledger.whole is None or not ledger.is_private:
        ledger.whole = merged(joined(matrix.shape, [stored(matrix), *_recorded(matrix, ledger)]))
    return ledger.whole


def dense(matrix: Any) -> Array:
    return matrix.toarray() if is_sparse(matrix) else np.asarray(matrix)


# Giving a result its slopes


def attach(result: Any, parts: list[Entries]) -> Any:
    """Add a variation to a constant matrix, array or number that nothing else refers to."""
    if not parts:
        return result
    if not _is_tidy(result, parts):
        pattern, values = merged(joined(result.shape, parts))
        parts = [Entries(pattern, (values if result.dtype.kind == "c" else np.real(values)).astype(result.dtype))]
    if not is_sparse(result):
        pattern, values = joined(result.shape, parts)
        change = totals(values, pattern.keys, result.size).reshape(result.shape)
        if not isinstance(result, np.ndarray):
            return result + change[()]
        np.asarray(result)[...] += change
    elif len(parts) == 1 and _is_listed_in_order(result, parts[0].pattern):  # its repeats keep their own slopes
        storage(result)[...] += parts[0].values
    else:
        set_ledger(result, parts, True)
    return result


@constant
def _is_tidy(result: Any, parts: list[Entries]) -> bool:
    room = max(result.nnz, *result.shape) if sparse.issparse(result) else math.inf
    count = sum(len(part.values) for part in parts)
    return count <= _MAX_REPEATS * room and all(part.values.dtype == result.dtype for part in parts)


@constant
def _is_listed_in_order(matrix: Any, pattern: Pattern) -> bool:
    is_as_long = matrix.format == "coo" and matrix.nnz == len(pattern.keys)
    return is_as_long and np.array_equal(stored_pattern(matrix).keys, pattern.keys)


# Moving slopes into the storage


def store_slopes(matrix: Any, change: Entries) -> Entries:
    """Add a variation without repeats to the stored values, and return the part that has no slots."""
    slots = slots_of(matrix, change.pattern.keys)
    is_stored = slots >= 0
    if is_stored.any():
        write(matrix, slots[is_stored], read(matrix, slots[is_stored]) + change.values[is_stored])
    return selected(change, ~is_stored)


def fold(matrix: Any) -> list[Entries]:
    """Move what can be moved from the ledger to the storage, and return what is left."""
    ledger = ledger_of(matrix)
    if ledger is None:
        return []
    rest = store_slopes(matrix, merged(joined(matrix.shape, _recorded(matrix, ledger))))
    parts = [rest] if rest.values.size else []
    set_ledger(matrix, parts or None)
    return parts


def expose(matrix: Any) -> None:
    """Prepare for code that sees only the storage."""
    for part in fold(matrix):
        assume_constant(
            part.values,
            "the stored entries of a sparse matrix are used, but an entry with a slope is not among them: SciPy has "
            "dropped it for being zero here, or stores it in several pieces",
            "Build the matrix from its entries and their positions, which keeps zeros, and call sum_duplicates().",
        )
        set_ledger(matrix, None)


# Matrices as differentiated arguments and results


@constant
def _parts(matrix: Any) -> dict[str, Any] | None:
    data = storage(matrix)
    if matrix.format in ("lil", "dok"):
        return {"data": list(data) if matrix.format == "lil" else data} if matrix.dtype.kind in "fc" else None
    return {"data": data} if data is None or data.dtype.kind in "fc" else None


@constant
def _build(like: Any, parts: dict[str, Any]) -> Any:
    matrix, data = like.copy(), parts["data"]
    vars(matrix)["_dict" if like.format == "dok" else "data"] = as_rows(data) if like.format == "lil" else data
    return matrix


register_class(
    *CLASSES,
    parts=_parts,
    build=_build,
    matches=has_same_layout,
    storage=("data", "indices", "indptr", "coords", "offsets", "rows", "_dict"),
    expose=expose,
)
