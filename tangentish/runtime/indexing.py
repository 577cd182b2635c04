"""The adjoints of reading and writing through index arrays."""

from typing import Any

import numpy as np

_BASIC = (int, np.integer, slice, type(None), type(...))

# `np.add.at` is fast on vectors only, so rows this short go a column at a time.
_FEW_COLUMNS = 8


def is_basic_index(index: object) -> bool:
    """Whether the index has no arrays, so that it gives a view or an element and repeats nothing."""
    parts = index if isinstance(index, tuple) else (index,)
    return all(isinstance(part, _BASIC) and not isinstance(part, bool) for part in parts)


def add_in_place(target: Any, index: Any, values: Any) -> None:
    target[index] += values


def subtract_in_place(target: Any, index: Any, values: Any) -> None:
    target[index] -= values


def scatter_add(target: Any, index: Any, values: Any) -> None:
    """`target[index] += values`, with every repeat of an index counted."""
    if isinstance(index, np.ndarray) and index.dtype.kind in "iu" and target.ndim > 1 and target.size:
        _add_rows(target, index, values)
    elif is_basic_index(index) or (isinstance(index, np.ndarray) and index.dtype.kind == "b"):
        target[index] += values
    elif _picks_in_each_example(target, index, values):
        cells = np.arange(target[0].size).reshape(target.shape[1:])[index[1]].reshape(-1)
        cells = cells + np.arange(0, target.size, target[0].size)[:, None]
        np.add.at(target.reshape(-1), cells.reshape(-1), values.reshape(-1))
    else:
        np.add.at(target, index, values)


def _picks_in_each_example(target: Any, index: Any, values: Any) -> bool:
    """Whether the index is `[:, rows]`, as batching writes it, and the target can be treated as a vector."""
    if type(index) is not tuple or len(index) != 2 or type(index[0]) is not slice or type(index[1]) is not np.ndarray:
        return False
    is_plain = index[0] == slice(None) and index[1].dtype.kind in "iu" and target.size and target.flags.c_contiguous
    return bool(is_plain) and np.shape(values) == (len(target), *index[1].shape, *target.shape[2:])


def _add_rows(target: Any, rows: Any, values: Any) -> None:
    width = target.size // len(target)
    if rows.size < 32 or not target.flags.c_contiguous or np.shape(values) != rows.shape + target.shape[1:]:
        np.add.at(target, rows, values)
    elif width <= _FEW_COLUMNS:
        table, rows, values = target.reshape(-1, width), rows.reshape(-1), values.reshape(-1, width)
        for column in range(width):
            np.add.at(table[:, column], rows, values[:, column])
    else:
        cells = rows.astype(np.intp).reshape(-1, 1) * width + np.arange(width)
        np.add.at(target.reshape(-1), cells.reshape(-1), values.reshape(-1))


def last_writes(shape: tuple[int, ...], index: Any) -> Any:
    """For `a[index] = values`: a mask of the values that survive, where an index is repeated."""
    if is_basic_index(index) or (isinstance(index, np.ndarray) and index.dtype.kind == "b"):
        return True
    writer = np.empty(shape, np.intp)  # only the indexed entries are ever touched
    written = writer[index]
    order = np.arange(written.size).reshape(written.shape)
    writer[index] = order
    return writer[index] == order
