"""Read the columns of a table as arrays, and give them the derivatives of arrays that were computed beside them."""

from typing import Any

import numpy as np
import pandas as pd

from tangentish.extend import is_differentiated, unsupported

from ..annotations import Array
from .registering import TABLES, off_tape

NOT_AS_PANDAS = "with these options or labels, pandas' result is not the one that its rule expects"


@off_tape
def columns_of(table: Any) -> list[Array]:
    """Views of the table's own memory, except for columns of an extension dtype."""
    return [each.to_numpy() for each in ([table] if table.ndim == 1 else (column for _, column in table.items()))]


def with_values(result: Any, values: Array, scale: Array = 0.0) -> Any:
    """pandas' result, a number or a table, with the derivative of these values. `scale` bounds their rounding."""
    if not isinstance(result, TABLES):
        require_close(result, values, scale)
        return values
    for place, column in enumerate([values] if result.ndim == 1 else values):
        if is_differentiated(column):
            store(result, place, column, scale)
    return result


def store(table: Any, place: int, values: Array, scale: Array = 0.0) -> None:
    """Write the values that a new column already has, so that it has their derivative."""
    column = separate_column(table, place)
    require_close(column, values, scale)
    column[...] = values


@off_tape
def separate_column(table: Any, place: int) -> Array:
    """Move a column out of its block, whose other columns would otherwise count as differentiated too."""
    if isinstance(table, pd.DataFrame):
        table.isetitem(place, table.iloc[:, place].copy())
    return writeable_column(table, place)


@off_tape
def writeable_column(table: Any, place: int) -> Array:
    column = table if table.ndim == 1 else table.iloc[:, place]
    if not isinstance(column.dtype, np.dtype):
        unsupported(f"the result has the dtype {column.dtype}; convert the data with astype(float)")
    view = column.to_numpy().view()
    view.flags.writeable = True
    return view


@off_tape
def require_close(expected: Any, found: Any, scale: Array) -> None:
    """Check the values that a rule has computed against pandas' own."""
    size = np.abs(np.asarray(scale, complex))
    size = np.max(size, initial=0.0, where=np.isfinite(size))
    expected, found = np.asarray(expected, complex), np.asarray(found, complex)
    if expected.shape != found.shape or not np.allclose(found, expected, 1e-4, 1e-6 * size, equal_nan=True):
        unsupported(NOT_AS_PANDAS)
