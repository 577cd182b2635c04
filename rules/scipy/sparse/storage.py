"""Where each sparse format keeps its values.

An array is differentiated by its memory and a scalar by its identity, so stored values carry their own slopes. A *slot*
is an index into the flattened `data` or, for the two formats that hold separate scalars, a key.
"""

import bisect
from typing import Any

import numpy as np
from scipy import sparse

from tangentish import d

from ... import adjoint
from ...annotations import Array
from .entries import Entries, Pattern, constant, locate

FORMATS = ("csr", "csc", "coo", "bsr", "dia", "lil", "dok")
CLASSES = [getattr(sparse, f"{format}_{kind}") for format in FORMATS for kind in ("array", "matrix")]

# In place of a slot.
ABSENT, REPEATED = -1, -2

_FEW_KEYS = 256  # up to here, searching a row for each key beats sorting the whole pattern


@constant
def is_sparse(value: Any) -> bool:
    return bool(sparse.issparse(value))


@constant
def holds_scalars(matrix: Any) -> bool:
    return matrix.format in ("lil", "dok")


@constant
def storage(matrix: Any) -> Any:
    """The array or the container of the stored values."""
    return matrix._dict if matrix.format == "dok" else matrix.data


def _slot_keys(matrix: Any) -> Array:
    """The key of each stored value in order; `ABSENT` for the padding of a diagonal."""
    if matrix.format != "dia":
        return np.ravel_multi_index(matrix.tocoo(copy=False).coords, matrix.shape) if matrix.nnz else np.zeros(0, int)
    (height, width), columns = matrix.shape, np.arange(matrix.data.shape[1])
    rows = columns - matrix.offsets[:, None].astype(np.int64)
    return np.where((rows >= 0) & (rows < height) & (columns < width), rows * width + columns, ABSENT).ravel()


@constant
def stored_pattern(matrix: Any) -> Pattern:
    keys = _slot_keys(matrix)
    return Pattern(matrix.shape, keys[keys != ABSENT] if matrix.format == "dia" else keys)


@constant
def has_same_layout(matrix: Any, other: Any) -> bool:
    is_alike = sparse.issparse(other) and (matrix.format, matrix.shape) == (other.format, other.shape)
    return is_alike and np.array_equal(_slot_keys(matrix), _slot_keys(other))


@constant
def slots_of(matrix: Any, keys: Array) -> Array:
    """The slot that has each key's value, or else `ABSENT` or `REPEATED`."""
    if holds_scalars(matrix):
        return np.array([key if _place_of(matrix, key) else ABSENT for key in keys.tolist()], np.int64)
    if matrix.format in ("csr", "csc") and len(keys) <= _FEW_KEYS:
        return np.array([_compressed_slot(matrix, key) for key in keys.tolist()], np.int64)
    known, first, counts = np.unique(_slot_keys(matrix), return_index=True, return_counts=True)
    return np.append(np.where(counts > 1, REPEATED, first), ABSENT)[locate(known, keys)]


def _compressed_slot(matrix: Any, key: int) -> int:
    line, index = divmod(key, matrix.shape[-1])[:: 1 if matrix.format == "csr" else -1]
    start, end = matrix.indptr[line : line + 2].tolist()
    indices = matrix.indices[start:end].tolist()
    count = indices.count(index)
    return int(start + indices.index(index)) if count == 1 else REPEATED if count else ABSENT


# Separate scalars


def _place_of(matrix: Any, key: int) -> tuple[Any, Any] | None:
    """The list or dict that holds a key's scalar, and its subscript there. None if it is not stored."""
    row, column = divmod(key, matrix.shape[-1])
    if matrix.format == "dok":
        index = (row, column) if matrix.ndim == 2 else column
        return (matrix._dict, index) if index in matrix._dict else None
    columns = matrix.rows[row]
    position = bisect.bisect_left(columns, column)
    return (matrix.data[row], position) if columns[position : position + 1] == [column] else None


def _places(matrix: Any, keys: Array) -> list[tuple[Any, Any]]:
    return [place for key in keys.tolist() if (place := _place_of(matrix, key))]


@constant
def _scalars_at(matrix: Any, keys: Array) -> list[Any]:
    return [holder[index] for holder, index in _places(matrix, keys)]


@constant
def _put_scalars(matrix: Any, keys: Array, scalars: tuple[Any, ...]) -> None:
    for (holder, index), scalar in zip(_places(matrix, keys), scalars, strict=True):
        # The tape often asks whether the matrix is differentiated, and looks at its last attribute first.
        holder[index] = vars(matrix)["_latest"] = scalar


def separated(values: Array) -> tuple[Any, ...]:
    """The entries of a vector as scalars, in one operation."""
    return tuple(values)


@adjoint(separated, linear=True)
def separated_rule(y: Any, values: Array) -> None:
    d[values] = np.array(d[y])


# Reading and writing on the tape


def read(matrix: Any, slots: Array) -> Array:
    if holds_scalars(matrix):
        return np.array(_scalars_at(matrix, slots), matrix.dtype)
    data = storage(matrix)
    return data[slots if data.ndim == 1 else np.unravel_index(slots, data.shape)]


def write(matrix: Any, slots: Array, values: Array) -> None:
    if holds_scalars(matrix):
        _put_scalars(matrix, slots, separated(values))
    else:
        data = storage(matrix)
        data[slots if data.ndim == 1 else np.unravel_index(slots, data.shape)] = values


def stored(matrix: Any) -> Entries:
    """The stored entries. Their values may be the matrix's own memory."""
    pattern = stored_pattern(matrix)
    if holds_scalars(matrix):
        return Entries(pattern, read(matrix, pattern.keys))
    if matrix.format == "dia":
        return Entries(pattern, read(matrix, slots_of(matrix, pattern.keys)))
    data = storage(matrix)
    return Entries(pattern, data if data.ndim == 1 else data.ravel())


# Constant copies


@constant
def detach(matrix: Any) -> None:
    """Replace the stored values by copies, which have no slopes."""
    if matrix.format == "dok":
        matrix._dict = dict(zip(matrix._dict, np.array(list(matrix.values()), matrix.dtype), strict=True))
    elif matrix.format == "lil":
        matrix.rows = as_rows([list(row) for row in matrix.rows])
        matrix.data = as_rows([np.array(row, matrix.dtype).tolist() if row else [] for row in matrix.data])
    else:
        matrix.data = matrix.data.copy()


@constant
def detached(value: Any) -> Any:
    """A constant copy of a matrix, an array or a number."""
    if sparse.issparse(value):
        detach(copy := value.copy())
        return copy
    if isinstance(value, np.ndarray):
        return np.array(value).view(type(value))
    return np.array(value)[()] if isinstance(value, list | tuple | float | complex | np.inexact) else value


def as_rows(lists: list[Any]) -> Array:
    return np.fromiter(lists, object, len(lists))
