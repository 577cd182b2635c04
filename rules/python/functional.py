"""The parts of `operator`, `itertools` and `statistics` that compute, or that call back."""

import itertools
import math
import operator
import statistics
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ..annotations import Array
from . import adjoint


def getter_arguments(getter: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """What an `itemgetter`, `attrgetter` or `methodcaller` was made with."""
    maker, args = getter.__reduce__()
    return (*getattr(maker, "args", ()), *args), getattr(maker, "keywords", {})


def attribute_paths(getter: Any) -> tuple[tuple[str, ...], ...]:
    return tuple(tuple(name.split(".")) for name in getter_arguments(getter)[0])


adjoint(getter_arguments, attribute_paths, constant=True)
adjoint(operator.index, operator.length_hint, constant=True, dtype=int)
adjoint(operator.truth, constant=True, dtype=bool)


@adjoint(operator.itemgetter.__call__, composite=True, view="sometimes")
def get_items(getter: Any, obj: Any, /) -> Any:
    items = [obj[key] for key in getter_arguments(getter)[0]]
    return items[0] if len(items) == 1 else tuple(items)


@adjoint(operator.attrgetter.__call__, composite=True, view="sometimes")
def get_attributes(getter: Any, obj: Any, /) -> Any:
    values = []
    for path in attribute_paths(getter):
        value = obj
        for name in path:
            value = getattr(value, name)
        values.append(value)
    return values[0] if len(values) == 1 else tuple(values)


@adjoint(operator.methodcaller.__call__, composite=True, view="sometimes", effects=True)
def call_method(caller: Any, obj: Any, /) -> Any:
    args, kwargs = getter_arguments(caller)
    return getattr(obj, args[0])(*args[1:], **kwargs)


@adjoint(operator.call, composite=True, view="sometimes", effects=True)
def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


@adjoint(itertools.accumulate, composite=True)
def accumulate(iterable: Iterable[Any], func: Any = None, *, initial: Any = None) -> Iterator[Any]:
    total, started = initial, initial is not None
    if started:
        yield total
    for item in iterable:
        total = item if not started else total + item if func is None else func(total, item)
        started = True
        yield total


@adjoint(itertools.starmap, composite=True)
def starmap(function: Callable[..., Any], iterable: Iterable[Any], /) -> Iterator[Any]:
    for args in iterable:
        yield function(*args)


@adjoint(itertools.chain.from_iterable, composite=True)
def from_iterable(iterables: Iterable[Iterable[Any]], /) -> Iterator[Any]:
    for iterable in iterables:
        for item in iterable:  # noqa: UP028
            yield item


def _data_points(data: Iterable[Array], least: int) -> list[Array]:
    points = list(data)
    if len(points) < least:
        raise statistics.StatisticsError("too few data points")
    return points


@adjoint(statistics.mean, composite=True)
def mean(data: Iterable[Array]) -> Array:
    points = _data_points(data, 1)
    return sum(points) / len(points)


@adjoint(statistics.fmean, composite=True, dtype=float)
def fmean(data: Iterable[Array], weights: Iterable[Array] | None = None) -> float:
    points = _data_points(data, 1)
    if weights is None:
        return math.fsum(points) / len(points)
    weights = list(weights)
    return math.fsum([point * weight for point, weight in zip(points, weights, strict=True)]) / math.fsum(weights)


@adjoint(statistics.median, composite=True)
def median(data: Iterable[Array]) -> Array:
    points = sorted(_data_points(data, 1))
    half = len(points) // 2
    return points[half] if len(points) % 2 else (points[half - 1] + points[half]) / 2


def _deviations(data: Iterable[Array], centre: Array, least: int) -> list[Array]:
    points = _data_points(data, least)
    centre = mean(points) if centre is None else centre
    return [point - centre for point in points]


@adjoint(statistics.variance, composite=True)
def variance(data: Iterable[Array], xbar: Array = None) -> Array:
    deviations = _deviations(data, xbar, 2)
    return sum([each * each for each in deviations]) / (len(deviations) - 1)


@adjoint(statistics.pvariance, composite=True)
def pvariance(data: Iterable[Array], mu: Array = None) -> Array:
    return mean([each * each for each in _deviations(data, mu, 1)])


@adjoint(statistics.stdev, composite=True)
def stdev(data: Iterable[Array], xbar: Array = None) -> float:
    deviations = _deviations(data, xbar, 2)
    return float(np.linalg.norm(deviations)) / math.sqrt(len(deviations) - 1)


@adjoint(statistics.pstdev, composite=True)
def pstdev(data: Iterable[Array], mu: Array = None) -> float:
    deviations = _deviations(data, mu, 1)
    return float(np.linalg.norm(deviations)) / math.sqrt(len(deviations))
