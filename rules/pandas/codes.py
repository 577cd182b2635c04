"""Find where pandas puts each entry, by running it on a copy in which the differentiated entries are codes.

The codes are consecutive `float32` numbers, so they survive a change of precision. They are in the order of the values
that they stand for, and a NaN stays one, so a copy is also sorted and filled as the original is.
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tangentish.extend import is_differentiated, is_inexact, unsupported

from ..annotations import Array
from .columns import NOT_AS_PANDAS, columns_of, require_close, separate_column, writeable_column
from .registering import GROUPINGS, TABLES, WINDOWS, off_tape

_FIRST_CODE = np.float32(1.2345e-38).view(np.int32)


def map_numbers(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply the function to each float and array of floats in a value. Whatever does not change is not copied."""
    if is_inexact(value):
        return function(value)
    if isinstance(value, np.ndarray) and value.dtype.hasobject:
        items = [map_numbers(function, each) for each in value.flat]
        return value if _are_same(items, value.flat) else np.fromiter(items, object, value.size).reshape(value.shape)
    if isinstance(value, list | tuple):
        items = [map_numbers(function, each) for each in value]
        return value if _are_same(items, value) else rebuilt(value, items)
    if isinstance(value, dict):
        items = [map_numbers(function, each) for each in value.values()]
        return value if _are_same(items, value.values()) else dict(zip(value, items, strict=True))
    if isinstance(value, TABLES):
        old = columns_of(value)
        dtypes = [value.dtype] if value.ndim == 1 else value.dtypes
        new = [map_numbers(function, k) if isinstance(of, np.dtype) else k for k, of in zip(old, dtypes, strict=True)]
        return with_columns(value, {place: each for place, each in enumerate(new) if each is not old[place]})
    if isinstance(value, GROUPINGS + WINDOWS):
        return over(value, map_numbers(function, value.obj))
    return value


def _are_same(new: list[Any], old: Any) -> bool:
    return all(each is other for each, other in zip(new, old, strict=True))


@off_tape
def rebuilt(like: Any, items: list[Any]) -> Any:
    return getattr(like, "_make", type(like))(items)


def with_columns(table: Any, columns: dict[int, Array]) -> Any:
    if not columns:
        return table
    if table.ndim == 1:
        return pd.Series(columns[0], table.index, columns[0].dtype, table.name)
    table = table.copy(deep=False)
    for place, column in columns.items():
        table.isetitem(place, pd.Series(column, table.index, column.dtype))
    return table


def over(grouping: Any, table: Any) -> Any:
    """The same groups or windows, of another table with the same labels."""
    if table is grouping.obj:
        return grouping
    other = object.__new__(type(grouping))
    vars(other).update(vars(grouping), obj=table, _cache={})
    return other


# Encoding


def encoded(value: Any, first: int = 0) -> tuple[Any, Array]:
    """The value with codes from the `first` on, and the differentiated numbers that they stand for."""
    numbers = _numbers_in(value)
    chosen = [is_differentiated(each) for each in numbers]
    parts = [np.ravel(each) for each, is_chosen in zip(numbers, chosen, strict=True) if is_chosen]
    if not parts:
        return value, np.empty(0)
    pool = np.concatenate(parts)
    order = np.argsort(np.real(pool), kind="stable")
    return _with_codes(value, chosen, order, first), pool[order]


@off_tape
def _numbers_in(value: Any) -> list[Any]:
    found: list[Any] = []

    def note(number: Any) -> Any:
        found.append(number)
        return number

    map_numbers(note, value)
    return found


@off_tape
def _with_codes(value: Any, chosen: list[bool], order: Array, first: int) -> Any:
    codes, is_chosen, used = np.empty(len(order), np.int32), iter(chosen), 0
    codes[order] = _FIRST_CODE + first + np.arange(len(order))

    def replace(number: Any) -> Any:
        nonlocal used
        if not next(is_chosen):
            return number
        used += np.size(number)
        own = codes[used - np.size(number) : used].view(np.float32).reshape(np.shape(number))
        return _like(number, np.where(np.isnan(number), np.nan, own))

    return map_numbers(replace, value)


def _like(number: Any, values: Array) -> Any:
    return values.astype(number.dtype) if isinstance(number, np.ndarray) else type(number)(values[()])


# Decoding


@off_tape
def _places(coded: Any, count: int) -> Array | None:
    """The place in the pool of each entry, or -1 for a constant. None if all are constants."""
    if not is_inexact(coded):
        return None
    with np.errstate(all="ignore"):
        single = np.asarray(np.real(coded)).astype(np.float32)
    places = single.view(np.int32).astype(np.intp) - _FIRST_CODE
    is_code = (places >= 0) & (places < count) & (single == coded)
    return np.where(is_code, places, -1) if is_code.any() else None


def _gathered(coded: Any, places: Array, pool: Array) -> Array:
    taken = pool[places] if np.iscomplexobj(coded) else np.real(pool[places])
    return taken if np.all(places >= 0) else np.where(places >= 0, taken, coded)


@off_tape
def plain_values(coded: Any, pool: Array) -> Any:
    """A copy with the numbers in place of their codes, but without their derivatives."""

    def replace(number: Any) -> Any:
        places = _places(number, len(pool))
        return number if places is None else _like(number, np.array(_gathered(number, places, pool)))

    return map_numbers(replace, coded)


def decoded(coded: Any, pool: Array) -> Any:
    return restored(plain_values(coded, pool), coded, pool)


def restored(value: Any, coded: Any, pool: Array, is_written: bool = False) -> Any:
    """The value with the derivative of each number whose code is in the same place in `coded`.

    `is_written` says that the value is a table that pandas has just changed in place.
    """
    if not (is_written or _has_codes(coded, len(pool))):
        _require_equal(value, coded)
        return value
    _require_same_form(value, coded)
    if isinstance(value, TABLES):
        for place, (column, codes) in enumerate(zip(columns_of(value), columns_of(coded), strict=True)):
            _restore_column(value, place, column, codes, pool, is_written)
        return value
    if isinstance(value, list | tuple):
        return rebuilt(value, [restored(each, codes, pool) for each, codes in zip(value, coded, strict=True)])
    if isinstance(value, dict):
        return {key: restored(each, coded[key], pool) for key, each in value.items()}
    if isinstance(value, np.ndarray):
        return value if _is_view(value) else _filled(copy.copy(value), coded, pool)
    number = _gathered(coded, _places(coded, len(pool)), pool)
    require_close(value, number, 0.0)
    return type(value)(number)


def _restore_column(table: Any, place: int, column: Array, codes: Array, pool: Array, is_written: bool) -> None:
    if _is_view(column):
        if is_written:
            _filled(writeable_column(table, place), codes, pool)
    elif _has_codes(codes, len(pool)):
        _filled(separate_column(table, place), codes, pool)
    else:
        _require_equal(column, codes)


def _is_view(array: Array) -> bool:
    return is_inexact(array) and is_differentiated(array)


def _filled(array: Array, codes: Array, pool: Array) -> Array:
    if array.dtype.hasobject:
        for index in np.ndindex(array.shape):
            array[index] = restored(array[index], codes[index], pool)
        return array
    places = _places(codes, len(pool))
    values = codes if places is None else _gathered(codes, places, pool)
    require_close(array, values, 0.0)
    array[...] = values
    return array


@off_tape
def _has_codes(coded: Any, count: int) -> bool:
    return any(_places(each, count) is not None for each in _numbers_in(coded))


@off_tape
def _require_same_form(value: Any, coded: Any) -> None:
    if isinstance(value, TABLES):
        is_same = type(value) is type(coded) and all(map(pd.Index.equals, value.axes, coded.axes))
    elif isinstance(value, dict):
        is_same = list(value) == list(coded)
    else:
        is_same = len(value) == len(coded) if isinstance(value, list | tuple) else np.shape(value) == np.shape(coded)
    if not is_same:
        unsupported("a differentiated value is used as a label, or decides between equal rows")


@off_tape
def _require_equal(value: Any, coded: Any) -> None:
    """A result without codes cannot depend on them."""
    if isinstance(value, list | tuple | dict):
        _require_same_form(value, coded)
        for key in value if isinstance(value, dict) else range(len(value)):
            _require_equal(value[key], coded[key])
        return
    if isinstance(value, TABLES):
        is_equal = value.equals(coded)
    else:
        is_equal = pd.Series(np.ravel(value)).equals(pd.Series(np.ravel(coded)))
    if not is_equal:
        unsupported(NOT_AS_PANDAS)
