"""Elementwise arithmetic, with pandas' alignment."""

import operator
from typing import Any

import numpy as np
import pandas as pd

from tangentish.extend import is_differentiated, unsupported

from ..annotations import Array
from .columns import columns_of, with_values
from .registering import TABLES, adjoint, handle, methods, options_of, plainly

_BINARY = {name: getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "mod", "pow")}
_SYNONYMS = {"sub": "subtract", "mul": "multiply", "truediv": "div divide"}


def elementwise(function: Any, result: Any, operands: Any, axis: Any = None, level: Any = None) -> Any:
    """Give pandas' result the derivative of the function, which takes the operands of one column."""
    if not isinstance(result, TABLES):
        return result  # NotImplemented
    is_down = result.ndim == 1 or axis in (0, "index")
    by_column = zip(*[_by_column(each, result, is_down) for each in _aligned(operands, is_down, level)], strict=True)
    with np.errstate(all="ignore"):
        columns = [function(*parts) if is_differentiated(parts) else None for parts in by_column]
    return with_values(result, columns[0] if result.ndim == 1 else columns)


def _aligned(given: Any, is_down: bool, level: Any) -> list[Any]:
    operands = list(given)
    places = sorted((k for k, each in enumerate(operands) if isinstance(each, TABLES)), key=lambda k: -operands[k].ndim)
    for place in places[1:]:
        first, other = operands[places[0]], operands[place]
        axis = None if first.ndim == other.ndim else 0 if is_down else 1
        if not all(map(pd.Index.equals, first.axes[axis or 0 :], other.axes)):
            operands[places[0]], operands[place] = first.align(other, axis=axis, level=level)
    return operands


def _by_column(operand: Any, result: Any, is_down: bool) -> list[Any]:
    count = 1 if result.ndim == 1 else result.shape[1]
    if isinstance(operand, pd.DataFrame):
        return columns_of(operand)
    if isinstance(operand, pd.Series):
        operand = columns_of(operand)[0]
    elif isinstance(operand, list | tuple | pd.Index):
        operand = np.asarray(operand)
    if np.ndim(operand) == 0 or (np.ndim(operand) == 1 and is_down):
        return [operand] * count
    return list(np.broadcast_to(operand, result.shape).T)


def binary(function: Any, is_reflected: bool, method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    options = options_of(method, args, kwargs) if kwargs or len(args) > 2 else {"other": args[1]}
    fill, axis, level = map(options.get, ("fill_value", "axis", "level"))

    def filled(left: Array, right: Array) -> Array:
        lacks_left, lacks_right = np.isnan(left), np.isnan(right)
        return function(
            np.where(lacks_left & ~lacks_right, fill, left), np.where(lacks_right & ~lacks_left, fill, right)
        )

    operands = (args[0], options["other"])[:: -1 if is_reflected else 1]
    result = plainly(method, *args, **kwargs)
    return elementwise(function if fill is None else filled, result, operands, axis, level)


def unary(function: Any, method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return elementwise(function, plainly(method, *args, **kwargs), args)


def clip(method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    options = options_of(method, args, kwargs)
    if options["inplace"]:
        unsupported("inplace=True is not handled; assign the result")
    operands = args[0], options["lower"], options["upper"]
    return elementwise(_clipped, plainly(method, *args, **kwargs), operands, options["axis"])


def _clipped(values: Array, lower: Array, upper: Array) -> Array:
    """A missing bound is no bound."""
    lower = -np.inf if lower is None else np.where(np.isnan(lower), -np.inf, lower)
    upper = np.inf if upper is None else np.where(np.isnan(upper), np.inf, upper)
    return np.clip(values, lower, upper)


@adjoint(*methods(TABLES, "diff"), composite=True)
def diff(self: Any, periods: int = 1, axis: Any = 0) -> Any:
    return self - self.shift(periods, axis=axis)


@adjoint(*methods(TABLES, "__array_ufunc__"), composite=True)
def array_ufunc(self: Any, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
    if method == "reduce" and self.ndim == 1:
        return ufunc.reduce(self.to_numpy(), **kwargs)
    (out,) = kwargs.pop("out", (None,))
    if method != "__call__" or kwargs or ufunc.nout > 1:
        unsupported(f"this use of {ufunc.__name__} is not handled for tables; convert them with to_numpy()")
    if ufunc is np.matmul:
        result = inputs[0] @ inputs[1] if inputs[0] is self else self.__rmatmul__(inputs[0])
    else:
        result = elementwise(ufunc, plainly(ufunc, *inputs), inputs)
    if out is not None:
        out[...] = result
    return result


for _name, _function in _BINARY.items():
    for _method in methods(TABLES, f"__{_name}__ {_name} {_SYNONYMS.get(_name, '')}"):
        handle(_method, binary, _function, False)
    for _method in methods(TABLES, f"__r{_name}__ r{_name}" + " rdiv" * (_name == "truediv")):
        handle(_method, binary, _function, True)
for _names, _function in (("__neg__", np.negative), ("__pos__", np.positive), ("__abs__ abs", np.abs)):
    for _method in methods(TABLES, _names):
        handle(_method, unary, _function)
for _method in methods(TABLES, "clip"):
    handle(_method, clip)
