"""Operations that only move entries: construction, selection, assignment, alignment, reshaping and joining."""

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from tangentish.extend import is_differentiated, unsupported

from .codes import encoded, restored
from .columns import columns_of
from .registering import GROUPINGS, TABLES, WINDOWS, adjoint, handle, methods, off_tape, plainly

_READS = "__getitem__ __array__ to_numpy values"
_WRITES = "__setitem__ __delitem__ insert isetitem update"
_MOVES = """
    copy __copy__ __deepcopy__ astype infer_objects to_frame squeeze transpose get xs take head tail filter truncate
    drop select_dtypes at_time between_time reindex reindex_like align rename rename_axis set_axis set_index
    reset_index droplevel swaplevel reorder_levels add_prefix add_suffix sort_index sort_values nlargest nsmallest
    shift asfreq tz_localize tz_convert to_period to_timestamp repeat explode stack unstack pivot melt merge join
    where mask fillna ffill bfill dropna combine_first cummin cummax item tolist to_list to_dict
"""
_ITERATORS = "items iterrows itertuples"


def move(method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if kwargs.get("inplace"):
        return write(method, args, kwargs)
    args = _evaluated(args)
    coded, pool = _with_codes(args, kwargs)
    result = plainly(method, *args, **kwargs)
    return restored(result, _on_codes(method, *coded), pool)


def read(method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A selection. It needs no codes if it gives a view of a column."""
    args = _evaluated(args)
    result = plainly(method, *args, **kwargs)
    if _is_column_view(result, args[0]):
        return result
    coded, pool = _with_codes(args, kwargs)
    return restored(result, _on_codes(method, *coded), pool)


def write(method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    args = _evaluated(args)
    ((table, *rest), keywords), pool = _with_codes(args, kwargs)
    table = table.copy()
    result = plainly(method, *args, **kwargs)
    _on_codes(method, (table, *rest), keywords)
    restored(args[0], table, pool, is_written=True)
    return result


def iterate(method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return iter(move(_listed, (method, *args), kwargs))


def _listed(method: Any, /, *args: Any, **kwargs: Any) -> list[Any]:
    return list(method(*args, **kwargs))


def _evaluated(args: tuple[Any, ...]) -> tuple[Any, ...]:
    """An iterator could not be read twice."""
    return tuple(list(each) if isinstance(each, Iterator) else each for each in args)


def _with_codes(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
    coded, pool = encoded((args, kwargs))
    if is_differentiated(_untraced(coded)):
        unsupported("a differentiated value is among the labels, or inside a function or an object")
    return coded, pool


@off_tape
def _untraced(value: Any) -> Any:
    """What is left to check of coded arguments. A grouping and a table also refer to those that they came from."""
    if isinstance(value, GROUPINGS + WINDOWS):
        return _untraced(value.obj)
    if isinstance(value, TABLES):
        return [*columns_of(value), *map(_untraced, value.axes)]
    if isinstance(value, pd.Index):
        return [each.to_numpy() for each in getattr(value, "levels", [value]) if each.dtype.kind in "fcO"]
    if isinstance(value, dict):
        return [list(value), *map(_untraced, value.values())]
    return list(map(_untraced, value)) if isinstance(value, list | tuple) else value


@off_tape
def _on_codes(method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    try:
        return method(*args, **kwargs)
    except (LookupError, TypeError, ValueError):  # the same call has succeeded on the values
        unsupported("a differentiated value is used as a label or an option")


@off_tape
def _is_column_view(result: Any, table: Any) -> bool:
    if not isinstance(result, pd.Series | np.ndarray) or not isinstance(result.dtype, np.dtype):
        return False
    if isinstance(result, pd.Series) and table.ndim == 2 and result.index is not table.index:
        if not result.index.equals(table.index):
            return False
    return any(np.may_share_memory(np.asarray(result), each) for each in columns_of(table))


# The indexers: `loc`, `iloc`, `at` and `iat`


def _read_by(table: Any, indexer: str, key: Any) -> Any:
    return getattr(table, indexer)[key]


def _write_by(table: Any, indexer: str, key: Any, value: Any) -> None:
    getattr(table, indexer)[key] = value


def _resolved(table: Any, key: Any) -> Any:
    if type(key) is tuple:
        return tuple(_resolved(table, each) for each in key)
    return key(table) if callable(key) else key


_INDEXERS = tuple(map(type, operator.attrgetter("loc", "iloc", "at", "iat")(pd.Series(dtype=float))))


@adjoint(*methods(_INDEXERS, "__getitem__"), composite=True)
def read_by_indexer(self: Any, key: Any) -> Any:
    return read(_read_by, (self.obj, self.name, _resolved(self.obj, key)), {})


@adjoint(*methods(_INDEXERS, "__setitem__"), composite=True)
def write_by_indexer(self: Any, key: Any, value: Any) -> None:
    write(_write_by, (self.obj, self.name, _resolved(self.obj, key), value), {})


for _handler, _methods in (
    (read, methods(TABLES, _READS)),
    (write, methods(TABLES, _WRITES)),
    (move, methods(TABLES, _MOVES)),
    (move, (*TABLES, *methods((pd,), "concat merge merge_asof melt pivot to_numeric"))),
    (move, methods(GROUPINGS, "first last head tail shift ffill bfill cummin cummax get_group")),
    (move, methods(WINDOWS, "first last ffill bfill asfreq nearest")),
    (iterate, (*methods(TABLES, _ITERATORS), pd.Series.__iter__, *methods(GROUPINGS, "__iter__"))),
):
    for _method in _methods:
        handle(_method, _handler)
