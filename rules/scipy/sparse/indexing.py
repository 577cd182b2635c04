"""Subscripts of a sparse matrix. A small selection costs no more, in order, than it does in SciPy."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from tangentish.extend import is_differentiated, is_inexact

from ...annotations import Array
from .entries import Entries, Pattern, Shape, at, constant, merged, values_at, varying
from .formulas import for_each, formula_of, methods, plainly
from .ledger import Sources, any_ledger, gathered, index_ledger, is_private, open_ledger, set_ledger
from .slopes import attach, expose, variation
from .storage import REPEATED, detached, holds_scalars, read, slots_of

_SMALL_BLOCK = 1024  # entries; a larger block of a matrix is found from its pattern, and not entry by entry


# What a subscript selects


def key_of_float(matrix: Any, index: Any) -> int | None:
    """The key, if the subscript is one entry of a float64 matrix."""
    is_pair = type(index) is tuple and len(index) == 2 and all(isinstance(each, int | np.integer) for each in index)
    if not (is_pair and matrix.ndim == 2 and matrix.dtype == np.float64):
        return None
    (height, width), row, column = matrix.shape, int(index[0]), int(index[1])
    return row % height * width + column % width if -height <= row < height and -width <= column < width else None


def own_slot(matrix: Any, key: int) -> int | None:
    """The slot in a compressed matrix's `data`, if that alone has the entry's slope."""
    if matrix.format not in ("csr", "csc") or is_private(matrix) or any_ledger(matrix):
        return None
    return slot if (slot := int(slots_of(matrix, np.array([key]))[0])) >= 0 else None


@constant
def keys_of(shape: Shape, index: Any) -> Array:
    """The key of each selected entry, laid out as NumPy would."""
    index = index.nonzero() if sparse.issparse(index) else index
    lines = np.indices(shape, np.int64, sparse=True)
    return np.ravel_multi_index([np.broadcast_to(line, shape)[index] for line in lines], shape)


def _large_block(shape: Shape, index: Any) -> tuple[Array, Array] | None:
    """The rows and the columns of a large block that the subscript selects; None if it selects anything else."""
    parts: list[Any] = [
        slice(None) if each is ... else each for each in (index if isinstance(index, tuple) else [index])
    ]
    if len(shape) != 2 or len(parts) > 2 or any(each is None or sparse.issparse(each) for each in parts):
        return None
    first, second = [*parts, slice(None)][:2]
    if isinstance(first, slice) or isinstance(second, slice):
        is_block = all(np.ndim(each) < 2 for each in parts)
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


# The slopes of single entries


def sources_at(matrix: Any, keys: Array) -> dict[int, Sources]:
    """Those of each entry that has any, by its position among the keys."""
    index_ledger(matrix)
    if is_private(matrix):
        return _sources(matrix, keys)
    slots = slots_of(matrix, keys)
    if REPEATED in slots:
        return sources_in(values_at(variation(matrix), keys), np.arange(len(keys)))
    values = read(matrix, slots[slots >= 0])
    if not is_differentiated(values):
        return _sources(matrix, keys)
    return summed(_sources(matrix, keys), sources_in(varying(values), np.flatnonzero(slots >= 0)))


@constant
def _sources(matrix: Any, keys: Array) -> dict[int, Sources]:
    return ledger.sources(keys) if (ledger := any_ledger(matrix)) and ledger.is_indexed else {}


@constant
def sources_in(values: Array, positions: Array) -> dict[int, Sources]:
    return {position: ((values, place),) for place, position in enumerate(positions.tolist())}


@constant
def summed(one: dict[int, Sources], other: dict[int, Sources]) -> dict[int, Sources]:
    return one | {position: one.get(position, ()) + sources for position, sources in other.items()}


# Reading


@for_each(*methods("__getitem__"), unsearched=True)
def getitem(method: Any, matrix: Any, index: Any) -> Any:
    holder, slot = _holder_of_float(method, matrix, index)
    if holder is not None:
        return holder if slot is None else holder[slot]
    if not (holds_scalars(matrix) or is_differentiated(matrix)):
        return plainly(method, matrix, index)
    result, keys, block = _selection(method, matrix, index)
    if keys is None:
        return attach(result, _in_block(matrix, *block)) if block else result
    sources = sources_at(matrix, keys)
    return result if _patched(result, sources) else attach(result, gathered(result.shape, sources))


@constant
def _holder_of_float(method: Any, matrix: Any, index: Any) -> tuple[Any, int | None]:
    """The shortcut for one entry: a scalar that is its value and has its slope, or an array and a slot; else None."""
    if (key := key_of_float(matrix, index)) is None:
        return None, None
    if not is_private(matrix):
        slot = own_slot(matrix, key)
        return None if slot is None else matrix.data, slot
    ledger = any_ledger(matrix)
    if ledger and ledger.parts and key not in ledger.patches:
        return None, None
    value, sources = method(matrix, index), ledger.patches.get(key, ()) if ledger else ()
    if not sources:
        return value, None
    is_assigned = len(sources) == 1 and type(sources[0][0]) is np.float64 and sources[0][0] == value
    return sources[0][0] if is_assigned else None, None


@constant
def _selection(method: Any, matrix: Any, index: Any) -> tuple[Any, Array, Any]:
    """SciPy's result as a constant and, if that has floats, either its keys or its rows and columns."""
    part = method(matrix.copy() if matrix.format == "coo" else matrix, index)  # that one may sum its duplicates
    if matrix.dtype.kind not in "fc":
        return part, None, None
    part = detached(part if sparse.issparse(part) or is_inexact(part) else matrix.dtype.type(part))
    block = _large_block(matrix.shape, index)
    if block and not (holds_scalars(matrix) and 1 in map(len, block)):
        return part, None, block
    if (keys := np.ravel(keys_of(matrix.shape, index))).size != math.prod(part.shape):
        raise NotImplementedError("SciPy gives this subscript another meaning than NumPy does")
    return part, keys, None


@constant
def _patched(result: Any, sources: dict[int, Sources]) -> bool:
    if not (sparse.issparse(result) and sources):
        return not sources
    set_ledger(result, [], True)
    ledger = open_ledger(result)
    for key, each in sources.items():
        ledger.patch(key, each)
    return True


def _in_block(matrix: Any, rows: Array, columns: Array) -> list[Entries]:
    pattern, values = merged(variation(matrix))
    pattern, source = _within(pattern, rows, columns)
    return [Entries(pattern, values[source])] if is_differentiated(values) else []


@formula_of(*methods("getrow"))
def getrow(result: Any, matrix: Any, i: int) -> list[Entries]:
    return gathered(result.shape, sources_at(matrix, keys_of(matrix.shape, (i, slice(None)))))


@formula_of(*methods("getcol"))
def getcol(result: Any, matrix: Any, j: int) -> list[Entries]:
    return gathered(result.shape, sources_at(matrix, keys_of(matrix.shape, (slice(None), j))))


@for_each(*methods("getrowview"), unsearched=True)
def getrowview(method: Any, matrix: Any, i: int) -> Any:
    view = plainly(method, matrix, i)
    expose(matrix)
    expose(view)
    return view
