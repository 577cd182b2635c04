"""Python's builtins. `min` and `max` follow the element that they pick, because that is what their definitions do."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from tangentish import d
from tangentish.extend import derivative_order

from .. import kinks
from ..annotations import Array
from . import adjoint

adjoint(isinstance, issubclass, callable, hasattr, bool, any, all, constant=True, dtype=bool)
adjoint(int, hash, id, ord, constant=True, dtype=int)
adjoint(str, repr, format, ascii, chr, constant=True, dtype=str)
adjoint(type, range, round, constant=True)
adjoint(print, breakpoint, constant=True, effects=True)


@adjoint(sum, composite=True)
def total(iterable: Iterable[Array], /, start: Array = 0) -> Array:
    total = start
    for term in iterable:
        total = total + term
    return total


def _are_tied(one: Any, other: Any) -> Any:
    return (isinstance(one, float | np.floating) or isinstance(other, float | np.floating)) and one == other


def first_of_largest(x1: Array, x2: Array) -> Array:
    """The first of two equal numbers. Unlike a branch, it has a kink for second derivatives to allow for."""
    return np.maximum(x1, x2)


def first_of_smallest(x1: Array, x2: Array) -> Array:
    return np.minimum(x1, x2)


@adjoint(first_of_largest, elementwise=True, discards=True, dtype="float", kink=kinks.larger)
@adjoint(first_of_smallest, elementwise=True, discards=True, dtype="float", kink=kinks.smaller)
def first_rule(y: Array, x1: Array, x2: Array) -> None:
    d[x1] = d[y]
    d[x2] = 0.0 * d[y]


@adjoint(max, composite=True)
def largest(*values: Any, key: Callable[[Any], Any] | None = None, **options: Any) -> Array:
    _check_options(values, options)
    largest, record = None, None
    for value in values[0] if len(values) == 1 else values:
        if key is None:
            if largest is None or value > largest:
                largest = value
            elif derivative_order() > 1 and _are_tied(largest, value):
                largest = first_of_largest(largest, value)
        else:
            score = key(value)
            if record is None or score > record:
                largest, record = value, score
    return largest if (largest if key is None else record) is not None else _default("max", options)


@adjoint(min, composite=True)
def smallest(*values: Any, key: Callable[[Any], Any] | None = None, **options: Any) -> Array:
    _check_options(values, options)
    smallest, record = None, None
    for value in values[0] if len(values) == 1 else values:
        if key is None:
            if smallest is None or value < smallest:
                smallest = value
            elif derivative_order() > 1 and _are_tied(smallest, value):
                smallest = first_of_smallest(smallest, value)
        else:
            score = key(value)
            if record is None or score < record:
                smallest, record = value, score
    return smallest if (smallest if key is None else record) is not None else _default("min", options)


def _check_options(values: tuple[Any, ...], options: dict[str, Any]) -> None:
    if len(options) > (1 if "default" in options and len(values) == 1 else 0):
        raise TypeError("min() and max() take only key and, with a single iterable, default")


def _default(name: str, options: dict[str, Any]) -> Any:
    if "default" in options:
        return options["default"]
    raise ValueError(f"{name}() iterable argument is empty")


@adjoint(filter, composite=True)
def filtered(function: Callable[[Any], Any] | None, iterable: Iterable[Any], /) -> Iterator[Any]:
    for item in iterable:
        if item if function is None else function(item):
            yield item


@adjoint(functools.reduce, composite=True)
def reduce(function: Callable[[Any, Any], Any], iterable: Iterable[Any], /, *initial: Any) -> Any:
    started = len(initial) == 1
    result = initial[0] if started else None
    for item in iterable:
        result = function(result, item) if started else item
        started = True
    if not started:
        raise TypeError("reduce() of empty iterable with no initial value")
    return result
