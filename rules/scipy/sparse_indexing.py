"""Reading and assigning parts of a sparse matrix. An assignment costs no more, in order, than it does in SciPy."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from tangentish import stop_gradient
from tangentish.extend import is_differentiated, is_inexact

from ..annotations import Array
from .sparse_construction import diagonal_keys
from .sparse_entries import Entries, Pattern, Shape, at, constant, keyed, merged, selected, values_at, varying
from .sparse_formulas import become, for_each, formula_of, methods, plainly
from .sparse_slopes import (
    any_ledger,
    attach,
    dense,
    ledger_of,
    set_ledger,
    store_slopes,
    table_of,
    variation,
    variations,
)
from .sparse_storage import (
    REPEATED,
    detach,
    detached,
    holds_scalars,
    is_sparse,
    place_of,
    put_scalar,
    read,
    slots_of,
    write,
)

_SMALL_BLOCK = 1024  # entries; a larger block of a matrix is found from its pattern, and not entry by entry


# What a subscript selects


@constant
def keys_of(shape: Shape, index: Any) -> Array:
    """The key of each selected entry, laid out as NumPy would."""
    index = index.nonzero() if sparse.issparse(index) else index
    lines = np.indices(shape, np.int64, sparse=True)
    return np.ravel_multi_index([np.broadcast_to(line, shape)[index] for line in lines], shape)


@constant
def _large_block(shape: Shape, index: Any) -> tuple[Array, Array] | None:
    """The rows and the columns of a large block that the subscript selects; None if it selects anything else."""
    parts = [slice(None) if each is ... else each for each in (index if isinstance(index, tuple) else [index])]
    if len(shape) != 2 or len(parts) > 2 or any(each is None or sparse.issparse(each) for each in parts):
        return None
    first, second = [*parts, slice(None)][:2]
    if isinstance(first, slice) or isinstance(second, slice):
        is_block = np.ndim(first) < 2 and np.ndim(second) < 2
    else:
        is_block = np.shape(first)[1:] == (1,) and np.shape(second)[:-1] in ((), (1,))
    if not is_block:
        return None
    rows, columns = np.ravel(np.arange(shape[0])[first]), np.ravel(np.arange(shape[1])[second])
    return (rows, columns) if rows.size * columns.size > _SMALL_BLOCK else None


@constant
def _within(pattern: Pattern, rows: Array, columns: Array) -> tuple[Pattern, Array]:
    """The pattern of a block, and the position that each of its own comes from."""
    numbered = sparse.csr_array((np.arange(1, len(pattern.keys) + 1), pattern.coords), pattern.shape)
    block = numbered[rows][:, columns].tocoo()
    return at(block.shape, block.coords), block.data - 1


@constant
def _last_of_each(keys: Array) -> Array:
    """A mask of the keys that do not come again."""
    mask = np.zeros(len(keys), bool)
    mask[len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]] = True
    return mask


# One float of a matrix that holds scalars, which only has to be moved


def _plain_key(matrix: Any, index: Any) -> int | None:
    """The key of one entry, unless the ledger may have a slope for it."""
    is_pair = type(index) is tuple and len(index) == 2 and all(isinstance(each, int | np.integer) for each in index)
    if not (is_pair and holds_scalars(matrix) and matrix.dtype == np.float64 and matrix.ndim == 2):
        return None
    (height, width), ledger = matrix.shape, any_ledger(matrix)
    if not (-height <= index[0] < height and -width <= index[1] < width):
        return None
    key: int = int(index[0]) % height * width + int(index[1]) % width
    return None if ledger and (ledger.table is None or key in ledger.table.slots) else key


@constant
def _get_float(matrix: Any, index: Any) -> Any:
    if (key := _plain_key(matrix, index)) is None:
        return None
    return place[0][place[1]] if (place := place_of(matrix, key)) else np.float64(0)


@constant
def _set_float(method: Any, matrix: Any, index: Any, value: Any) -> bool:
    if not isinstance(value, float) or value == 0 or (key := _plain_key(matrix, index)) is None:
        return False
    method(matrix, index, value)
    if place := place_of(matrix, key):
        put_scalar(matrix, place, value)
    if ledger := any_ledger(matrix):
        ledger.whole = None
    return True


# Reading


@for_each(*methods("__getitem__"), unsearched=True)
def getitem(method: Any, matrix: Any, index: Any) -> Any:
    found = _get_float(matrix, index)
    if found is not None:
        return found if type(found) is np.float64 else np.float64(found)
    if not (holds_scalars(matrix) or is_differentiated(matrix)):
        return plainly(method, matrix, index)
    result = _constant_part(method, matrix, index)
    return attach(result, _selection(result, matrix, index)) if matrix.dtype.kind in "fc" else result


@constant
def _constant_part(method: Any, matrix: Any, index: Any) -> Any:
    part = method(matrix.copy() if matrix.format == "coo" else matrix, index)  # that one may sum its duplicates
    return detached(part if sparse.issparse(part) or is_inexact(part) else matrix.dtype.type(part))


def _selection(result: Any, matrix: Any, index: Any) -> list[Entries]:
    block = _large_block(matrix.shape, index)
    if block is not None and not (holds_scalars(matrix) and 1 in (len(block[0]), len(block[1]))):
        pattern, values = merged(variation(matrix))
        pattern, source = _within(pattern, *block)
        return [Entries(pattern, values[source])] if is_differentiated(values) else []
    keys = np.ravel(keys_of(matrix.shape, index))
    if len(keys) != math.prod(result.shape):
        raise NotImplementedError("SciPy gives this subscript another meaning than NumPy does")
    slots = slots_of(matrix, keys)
    if REPEATED in slots:
        return [Entries(keyed(result.shape, np.arange(len(keys))), values_at(variation(matrix), keys))]
    parts, ledger = [], ledger_of(matrix)
    if is_differentiated(values := read(matrix, slots[slots >= 0])):
        parts.append(Entries(keyed(result.shape, np.flatnonzero(slots >= 0)), varying(values)))
    if ledger:
        table = table_of(matrix, ledger)
        slots = table.find(keys)
        parts.append(Entries(keyed(result.shape, np.flatnonzero(slots >= 0)), table.values[slots[slots >= 0]]))
    return parts


@formula_of(*methods("getrow"))
def getrow(result: Any, matrix: Any, i: int) -> list[Entries]:
    return _selection(result, matrix, (i, slice(None)))


@formula_of(*methods("getcol"))
def getcol(result: Any, matrix: Any, j: int) -> list[Entries]:
    return _selection(result, matrix, (slice(None), j))


# Assigning


@for_each(*methods("__setitem__"), unsearched=True)
def setitem(method: Any, matrix: Any, index: Any, value: Any) -> None:
    if _set_float(method, matrix, index, value):
        return
    if _is_unaffected(matrix, value):
        plainly(method, matrix, index, value)
    elif _replaces_all(matrix, index, value):
        become(matrix, type(matrix)(value, dtype=matrix.dtype, copy=True))
    else:
        keys = keys_of(matrix.shape, index)
        change = _assigned(keys, value) if is_differentiated(value) else None
        _assign(matrix, np.ravel(keys), change, (method, matrix, index, detached(value)))


@for_each(*methods("setdiag"))
def setdiag(method: Any, matrix: Any, values: Any, k: int = 0) -> None:
    values = np.asarray(values)
    call = method, matrix, detached(values), k
    if _is_unaffected(matrix, values):
        plainly(*call)
        return
    keys = diagonal_keys(matrix.shape, k)[: len(values) if values.ndim else None]
    change = _assigned(keys, values[: len(keys)] if values.ndim else values) if is_differentiated(values) else None
    _assign(matrix, keys, change, call)


def _is_unaffected(matrix: Any, value: Any) -> bool:
    """Whether SciPy's own assignment is enough. A scalar that it replaces takes its slope with it."""
    if matrix.dtype.kind not in "fc":
        return True
    return not (is_differentiated(value) or (ledger_of(matrix) if holds_scalars(matrix) else is_differentiated(matrix)))


@constant
def _replaces_all(matrix: Any, index: Any, value: Any) -> bool:
    is_whole = isinstance(index, tuple) and [type(each) is slice and each == slice(None) for each in index] == [1, 1]
    return is_whole and matrix.format == "lil" and sparse.issparse(value) and value.shape == matrix.shape


def _assigned(keys: Array, value: Any) -> Entries:
    """The variation that a value gives to the keys. Where one repeats, the last value stays."""
    flat = np.ravel(keys)
    if is_sparse(value) and math.prod(value.shape) == len(flat):
        pattern, values = merged(variation(value))
        return selected(Entries(keyed((), flat[pattern.keys]), values), _last_of_each(flat)[pattern.keys])
    value = dense(value)
    values = value if value.size == len(flat) else np.broadcast_to(value, np.broadcast_shapes(value.shape, keys.shape))
    return selected(Entries(keyed((), flat), varying(np.ravel(values))), _last_of_each(flat))


def _assign(matrix: Any, keys: Array, change: Entries | None, call: tuple[Any, ...]) -> None:
    """Make SciPy's assignment of constants to the keys, and replace their slopes by the change."""
    ledger = ledger_of(matrix)
    uses_storage = holds_scalars(matrix) or not (ledger and ledger.is_private)
    if uses_storage and not holds_scalars(matrix):
        slots = slots_of(matrix, keys)
        uses_storage = matrix.format in ("csr", "csc", "dia") and bool(np.all(slots >= 0))
        if not uses_storage:  # SciPy will allocate new storage, so the slopes go to the ledger, and only this once
            set_ledger(matrix, variations(matrix), True)
            detach(matrix)
            ledger = any_ledger(matrix)
    plainly(*call)
    if uses_storage and not holds_scalars(matrix):
        write(matrix, slots, stop_gradient(read(matrix, slots)))
    if ledger:
        ledger.whole = None
        table_of(matrix, ledger).forget(keys)
    if change is not None:
        values = change.values if matrix.dtype.kind == "c" else np.real(change.values)
        change = Entries(change.pattern, values.astype(matrix.dtype, copy=False))
        _record(matrix, ledger, store_slopes(matrix, change) if uses_storage else change)


def _record(matrix: Any, ledger: Any, change: Entries) -> None:
    if not change.values.size:
        return
    if ledger is None:
        set_ledger(matrix, [])
    table_of(matrix, any_ledger(matrix)).put(change)  # type: ignore[arg-type]
