"""Reductions and running totals of a table, which skip missing values."""

from typing import Any

import numpy as np

from tangentish.extend import is_differentiated

from ..annotations import Array
from .columns import columns_of, with_values
from .registering import TABLES, handle, methods, options_of, plainly

# By pandas' name, NumPy's function and the one that skips NaNs.
REDUCTIONS: dict[str, tuple[Any, Any]] = {
    name: (getattr(np, name), getattr(np, "nan" + name))
    for name in ("sum", "prod", "mean", "median", "min", "max", "var", "std", "quantile")
}


def reduced(name: str, values: Array, axis: int | None, options: dict[str, Any]) -> Array:
    values = np.asarray(values, float) if values.dtype.hasobject else values
    function = REDUCTIONS[name][bool(options.get("skipna", True) and np.any(np.isnan(values)))]
    if name == "quantile":
        return function(values, options["q"], axis=axis, method=options["interpolation"])
    return function(values, axis=axis, ddof=options["ddof"]) if name in ("var", "std") else function(values, axis=axis)


def reduce_table(name: str, method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    table, options = args[0], options_of(method, args, kwargs)
    result, columns = plainly(method, *args, **kwargs), columns_of(table)
    if table.ndim == 1:
        return with_values(result, reduced(name, columns[0], None, options), columns[0])
    matrix = np.column_stack([each for each in columns if each.dtype.kind in "fciub" or not options["numeric_only"]])
    axis = None if np.ndim(result) == 0 else int(options["axis"] in (1, "columns"))
    values = reduced(name, matrix, axis, options)
    return with_values(result, list(values.T) if np.ndim(result) == 2 else values, matrix)


def accumulate(name: str, method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    table, options = args[0], options_of(method, args, kwargs)
    if table.ndim == 2 and options["axis"] in (1, "columns"):
        return getattr(table.T, name)(skipna=options["skipna"]).T

    def running(column: Array) -> Array:
        if not options["skipna"]:
            return getattr(np, name)(column)
        return np.where(np.isnan(column), np.nan, getattr(np, "nan" + name)(column))

    columns = [running(each) if is_differentiated(each) else None for each in columns_of(table)]
    return with_values(plainly(method, *args, **kwargs), columns[0] if table.ndim == 1 else columns)


for _name in REDUCTIONS:
    for _method in methods(TABLES, _name):
        handle(_method, reduce_table, _name)
for _name in ("cumsum", "cumprod"):
    for _method in methods(TABLES, _name):
        handle(_method, accumulate, _name)
