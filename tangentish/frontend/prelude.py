"""Pieces of Python defined by simpler ones. The frontend inlines these; nothing calls them."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..runtime.markers import RareCase


def any_of(items: Iterable[Any]) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def all_of(items: Iterable[Any]) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


def numbered(items: Iterable[Any], number: int) -> Iterator[tuple[int, Any]]:
    for item in items:
        yield number, item
        number = number + 1


def jacobian_by_rows(value: Any, pullback: Any, point: Any, dtype: Any) -> Any:
    rows = np.zeros((np.size(value), *np.shape(point)), dtype)
    for row in range(np.size(value)):
        unit = np.zeros(np.size(value), dtype)
        unit[row] = 1.0
        rows[row] = pullback(unit.reshape(np.shape(value)))[0]
    whole = rows.reshape(np.shape(value) + np.shape(point))
    return whole if whole.ndim else whole[()]


def dict_get(table: dict[Any, Any], key: Any, default: Any = None) -> Any:
    return table[key] if key in table else default  # noqa: SIM401


def dict_pop(table: dict[Any, Any], key: Any, *default: Any) -> Any:
    if default and key not in table:
        return default[0]
    value = table[key]
    del table[key]
    return value


def dict_setdefault(table: dict[Any, Any], key: Any, default: Any = None) -> Any:
    if key not in table:
        table[key] = default
    return table[key]


def dict_update(table: dict[Any, Any], other: Any = (), /, **named: Any) -> None:
    for key, value in other.items() if isinstance(other, dict) else other:
        table[key] = value
    for key, value in named.items():
        table[key] = value


DICT_METHODS = {"get": dict_get, "pop": dict_pop, "setdefault": dict_setdefault, "update": dict_update}


def stop_if(condition: Any) -> None:
    if condition:
        raise RareCase()
