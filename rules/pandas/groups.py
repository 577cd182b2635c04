"""Reductions over groups and windows. Those of one size are gathered into a matrix, and reduced together."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tangentish.extend import is_differentiated, is_inexact, unsupported

from ..annotations import Array
from .codes import map_numbers, over
from .columns import columns_of, store
from .reductions import REDUCTIONS, reduced
from .registering import GROUPINGS, TABLES, WINDOWS, handle, methods, off_tape, options_of, plainly


class Segments(NamedTuple):
    """Row `k` of a result is made from the rows `members[starts[k] : starts[k] + sizes[k]]`."""

    members: Array
    starts: Array
    sizes: Array


@off_tape
def _of_groups(grouping: Any, place: int) -> Segments:
    sizes = grouping.size()
    sizes = (sizes if sizes.ndim == 1 else sizes["size"]).to_numpy()
    return Segments(np.argsort(grouping.ngroup().to_numpy(), kind="stable"), np.cumsum(sizes) - sizes, sizes)


@off_tape
def _of_windows(windows: Any, place: int) -> Segments:
    """Each window is a run of rows, so it is given by the least and the greatest of their positions."""
    positions = np.arange(len(windows.obj), dtype=float)
    numbered = over(windows, map_numbers(lambda column: positions, windows.obj))
    first, last = (columns_of(each)[place] for each in (numbered.min(), numbered.max()))
    sizes = np.nan_to_num(last - first + 1).astype(np.intp)
    return Segments(positions.astype(np.intp), np.nan_to_num(first).astype(np.intp), sizes)


def reduce_segments(find: Any, name: str, method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    grouping, options = args[0], options_of(method, args, kwargs)
    result, table = plainly(method, *args, **kwargs), grouping.obj
    labels = [result.name] if result.ndim == 1 else list(result.columns)
    for place, (label, expected) in enumerate(zip(labels, columns_of(result), strict=True)):
        column = (table if table.ndim == 1 else table[label]).to_numpy()
        if not is_differentiated(column):
            continue
        members, starts, sizes = find(grouping, place)
        if not is_inexact(expected) or len(sizes) != len(expected):
            unsupported("only one number for each group is handled; loop over the groups")
        values, sizes = np.array(expected), np.where(np.isnan(expected), 0, sizes)
        for size in np.unique(sizes[sizes > 0]):
            rows = np.flatnonzero(sizes == size)
            values[rows] = reduced(name, column[members[starts[rows, None] + np.arange(size)]], 1, options)
        store(result, place, values, column)
    return result


def transform(name: str, method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return args[0].transform(lambda group: getattr(group, name)(*args[1:], **kwargs))


def group_by(method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    table, by = args[0], options_of(method, args, kwargs)["by"]
    for key in by if isinstance(by, list) else [by]:
        is_label = table.ndim == 2 and pd.api.types.is_hashable(key) and key in table.columns
        key = table[key] if is_label else key
        if is_differentiated(columns_of(key) if isinstance(key, TABLES) else key):
            unsupported("the groups would be labelled by a differentiated value; group by its stop_gradient")
    return plainly(method, *args, **kwargs)


for _name in REDUCTIONS:
    for _owners, _find in ((GROUPINGS, _of_groups), (WINDOWS, _of_windows)):
        for _method in methods(_owners, _name):
            handle(_method, reduce_segments, _find, _name)
for _name in ("cumsum", "cumprod", "diff", "pct_change"):
    for _method in methods(GROUPINGS, _name):
        handle(_method, transform, _name)
for _method in methods(TABLES, "groupby"):
    handle(_method, group_by)
