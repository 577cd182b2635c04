"""What the static form works out from patterns alone, when it runs.

A *plan* is the pattern of a result, and the index of the value that each of its positions takes. SciPy's own function
finds it, given the numbers 1, 2, 3 and so on in place of the values.
"""

from typing import Any

import numpy as np
from scipy import sparse

from ...annotations import Array
from .construction import diagonal_keys
from .entries import Pattern, at, constant, constant_of, locate

constant_plan = constant_of(results=2, dtype=(Pattern, np.intp), rank=(None, 1))


def _read(numbered: Any) -> tuple[Pattern, Array]:
    found = sparse.coo_array(numbered)
    return at(found.shape, found.coords), found.data.astype(np.intp) - 1


def _numbered(given: Any, start: int) -> tuple[Any, int]:
    """Patterns, arrays and numbers, in nested lists, filled with consecutive numbers; and the number that is next."""
    if isinstance(given, list | tuple):
        items = []
        for each in given:
            item, start = _numbered(each, start)
            items.append(item)
        return items, start
    if given is None:
        return None, start
    end = start + (len(given.keys) if isinstance(given, Pattern) else np.size(given))
    numbers = np.arange(start, end, dtype=float)
    return given.matrix(numbers) if isinstance(given, Pattern) else numbers.reshape(np.shape(given))[()], end


@constant_plan
def rearranged(function: Any, given: Any, /, **options: Any) -> tuple[Pattern, Array]:
    return _read(function(_numbered(given, 1)[0], **options))


@constant_plan
def listed(cls: Any, data: Array, positions: Any, shape: Any) -> tuple[Pattern, Array]:
    numbers, _ = _numbered(data, 1)
    return _read(cls(numbers if positions is None else (numbers, *positions), shape=shape))


@constant_plan
def block_of(pattern: Pattern, rows: Any, columns: Any) -> tuple[Pattern, Array]:
    """The pattern must have no repeats."""
    numbered = _numbered(pattern, 1)[0].tocsr()
    if isinstance(rows, slice) or isinstance(columns, slice):
        return _read(numbered[rows, :][:, columns])
    return _read(numbered[rows, columns])


@constant_of(dtype=Pattern)
def both(one: Pattern, other: Pattern) -> Pattern:
    if one.shape != other.shape:
        raise ValueError("inconsistent shapes")
    return Pattern(one.shape, np.concatenate([one.keys, other.keys]))


@constant_of(results=2, dtype=(np.intp, int), rank=(1, 0))
def diagonal_slots(pattern: Pattern, offset: int) -> tuple[Array, int]:
    """Each position's place on a diagonal, or one past its end; and the diagonal's length."""
    wanted = diagonal_keys(pattern.shape, offset)
    return locate(wanted, pattern.keys) % (len(wanted) + 1), len(wanted)


@constant_of(dtype=int)
def length(pattern: Pattern, axis: int) -> int:
    return pattern.shape[axis]


@constant_of(dtype=int)
def count(pattern: Pattern) -> int:
    return len(pattern.keys)


@constant_of(dtype=np.int64, rank=1)
def keys(pattern: Pattern) -> Array:
    return pattern.keys.copy()


@constant_of(results=2, dtype=(Pattern, None))
def entries_of(matrix: Any) -> tuple[Pattern, Array]:
    if matrix.ndim != 2:
        raise NotImplementedError("a constant sparse array that is combined with this one does not have two axes")
    found = matrix.tocoo()
    return at(found.shape, found.coords), found.data.copy()


@constant
def columns_of(values: Array, pattern: Pattern) -> Any:
    """The matrix in SciPy's CSC format."""
    matrix = pattern.matrix(np.array(values, np.result_type(values, np.float32))).tocsc()
    matrix.eliminate_zeros()
    return matrix
