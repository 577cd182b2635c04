"""Arrays of dtype `object`. They hold references, as lists do, so moving their items needs no adjoint."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import Unsupported
from ..runtime.checks import is_numeric
from ..templates.rule import Rule
from .context import DECLINED, TapeContext

# The functions and methods that only rearrange the items of their first argument, or measure it.
_MOVES = frozenset(
    [
        "getitem",
        "reshape",
        "ravel",
        "flatten",
        "transpose",
        "swapaxes",
        "moveaxis",
        "squeeze",
        "expand_dims",
        "atleast_1d",
        "atleast_2d",
        "copy",
        "flip",
        "roll",
        "tile",
        "repeat",
        "take",
        "diagonal",
        "broadcast_to",
        "item",
        "tolist",
        "shape",
        "ndim",
        "size",
        "len",
        "empty_like",
    ]
)
_CONVERSIONS = (np.array, np.asarray, np.asanyarray, np.ndarray.astype)


def is_object_array(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.kind == "O"


def apply(tape: TapeContext, function: Any, rule: Rule, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Declines an operation that neither takes nor makes an object array."""
    if function in _CONVERSIONS and args:
        dtype = kwargs.get("dtype", args[1] if len(args) > 1 else None)
        if is_object_array(args[0]) and (dtype is None or np.dtype(dtype).kind == "O"):
            return function(*args, **kwargs)
        if dtype is not None and np.dtype(dtype).kind == "O":
            return _as_objects(tape, args[0], function(*args, **kwargs).shape)
    if not any(map(is_object_array, args)):
        return DECLINED
    if function is operator.setitem and is_object_array(args[0]):
        return _store(tape, *args)
    if is_object_array(args[0]) and getattr(function, "__name__", "") in _MOVES:
        return function(*args, **kwargs)
    if rule.elementwise and not kwargs and not rule.constant:
        return _item_by_item(tape, function, args)
    return tape.call(function, *(_as_numbers(tape, each) for each in args), **kwargs)


def _as_objects(tape: TapeContext, value: Any, shape: tuple[int, ...]) -> Any:
    """An object array of that shape, which is the value's or that of its leading axes, with the tape's own items."""
    objects = np.empty(shape, object)
    depth = min(len(shape), np.array(value, object).ndim)  # the rest were added by `ndmin`
    for index in np.ndindex(shape):
        item = value
        for position in index[len(shape) - depth :]:
            item = tape.call(operator.getitem, item, position)
        objects[index] = item
    return objects


def _store(tape: TapeContext, array: Any, index: Any, value: Any) -> None:
    is_one_item = not isinstance(np.broadcast_to(0, array.shape)[index], np.ndarray)
    if not is_one_item and not is_object_array(value):
        axes = np.broadcast_to(0, array.shape)[index].ndim
        value = _as_objects(tape, value, np.array(value, object).shape[:axes])
    array[index] = value


def _item_by_item(tape: TapeContext, function: Any, args: Sequence[Any]) -> Any:
    operands = (each if is_object_array(each) else _as_objects(tape, each, np.shape(each)) for each in args)
    broadcast = np.broadcast_arrays(*operands)
    result = np.empty(broadcast[0].shape, object)
    for index in np.ndindex(result.shape):
        result[index] = tape.call(function, *(each[index] for each in broadcast))
    return result if result.ndim else result[()]


def _as_numbers(tape: TapeContext, value: Any) -> Any:
    if not is_object_array(value):
        return value
    if not all(is_numeric(item) and np.ndim(item) == 0 for item in value.flat):
        raise Unsupported("an array of objects holds more than numbers", "Loop over its items, or stack them.")
    return tape.call(np.reshape, tape.call(np.array, list(value.flat)), value.shape)
