"""Read the entries and the slopes of an operand, and give slopes to a result.

A new matrix has them in its ledger. They move into the storage when that comes to be shared, or is touched by other
code than these rules.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from tangentish.extend import assume_constant, is_differentiated, register_class

from ...annotations import Array
from .entries import (
    Entries,
    Pattern,
    constant,
    joined,
    merged,
    selected,
    spread,
    totals,
    varying,
)
from .ledger import is_private, ledger_of, recorded, set_ledger, share
from .storage import (
    CLASSES,
    as_rows,
    has_same_layout,
    holds_scalars,
    is_sparse,
    read,
    slots_of,
    storage,
    stored,
    stored_pattern,
    write,
)

_MAX_REPEATS = 8  # a ledger with this many entries for each stored one is merged


# Reading an operand, which may also be dense


def variations(matrix: Any) -> list[Entries]:
    """The parts of its whole variation; none if it is constant. Their keys may be for another shape of its size."""
    if not is_sparse(matrix):
        return [spread(varying(np.asarray(matrix)))] if is_differentiated(matrix) else []
    parts = recorded(matrix.shape, ledger_of(matrix))
    if not is_differentiated(_exposed_storage(matrix)):
        return parts
    pattern, values = stored(matrix)
    return [*parts, Entries(pattern, varying(values))]


@constant
def _exposed_storage(matrix: Any) -> Any:
    return None if holds_scalars(matrix) and is_private(matrix) else storage(matrix)


def variation(matrix: Any) -> Entries:
    return joined(np.shape(matrix), variations(matrix))


def entries(matrix: Any) -> Entries:
    """Every entry that has a value or a slope."""
    if not is_sparse(matrix):
        every = spread(np.array(matrix, order="C"))
        return every if is_differentiated(matrix) else selected(every, every.values != 0)
    ledger = ledger_of(matrix)
    if ledger is None:
        return stored(matrix)
    if ledger.whole is None or not is_private(matrix):
        ledger.whole = merged(joined(matrix.shape, [stored(matrix), *recorded(matrix.shape, ledger)]))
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
        plain = np.asarray(result)
        plain += change
    elif len(parts) == 1 and _is_listed_in_order(result, parts[0].pattern):  # its repeats keep their own slopes
        data = storage(result)
        data += parts[0].values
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
    share(matrix)
    if ledger is None:
        return []
    rest = store_slopes(matrix, merged(joined(matrix.shape, recorded(matrix.shape, ledger))))
    parts = [rest] if rest.values.size else []
    set_ledger(matrix, parts, False)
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
        set_ledger(matrix, [], False)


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
    share(matrix)
    return matrix


register_class(
    *CLASSES,
    parts=_parts,
    build=_build,
    matches=has_same_layout,
    storage=("data", "indices", "indptr", "coords", "offsets", "rows", "_dict"),
    expose=expose,
)
