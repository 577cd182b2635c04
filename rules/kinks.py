"""The `kink=` functions, which describe an operation at its kink so that second derivatives are right."""

from typing import Any, TypeAlias

import numpy as np

from tangentish import stop_gradient
from tangentish.extend import keep_axes

from .annotations import Array, Axis

# Where the result is `smooth + factor * sqrt(square)`; those three; and `square` for the tangents.
Kink: TypeAlias = tuple[Array, Array, Array, Array, Array]


def squared(x: Array) -> Array:
    return np.real(x * np.conj(x)) if np.iscomplexobj(x) else x * x


def at_zero(y: Array, square: Array, probed: Array, factor: Array = 1.0) -> Kink:
    """The kink of an operation at 0. Its slope of 0 is a factor, so times an infinite slope it still gives NaN."""
    return y == 0, 0.0 * y, factor, square, probed


def absolute(y: Array, x: Array, dx: Array) -> Kink:
    return at_zero(y, squared(x), squared(dx))


def copysign(y: Array, x1: Array, dx1: Array) -> Kink:
    return at_zero(y, x1 * x1, dx1 * dx1, np.where(np.signbit(y), -1.0, 1.0))


def hypot(y: Array, x1: Array, x2: Array, dx1: Array, dx2: Array) -> Kink:
    return at_zero(y, x1 * x1 + x2 * x2, dx1 * dx1 + dx2 * dx2)


def length(y: Array, coordinates: Any, dcoordinates: Any) -> Kink:
    return at_zero(y, sum([x * x for x in coordinates]), sum([dx * dx for dx in dcoordinates]))


def larger(x1: Array, x2: Array, dx1: Array, dx2: Array) -> Kink:
    return _tie(x1, x2, dx1, dx2, 0.5)


def smaller(x1: Array, x2: Array, dx1: Array, dx2: Array) -> Kink:
    return _tie(x1, x2, dx1, dx2, -0.5)


def _tie(x1: Array, x2: Array, dx1: Array, dx2: Array, factor: float) -> Kink:
    gap = x1 - x2  # not 0 for equal infinities
    return gap == 0, 0.5 * x1 + 0.5 * x2, factor, squared(gap), squared(dx1 - dx2)


def largest(y: Array, a: Array, da: Array, axis: Axis, keepdims: bool, where: Array) -> Kink:
    return _tie_of_many(y, a, da, axis, keepdims, where, 0.5)


def smallest(y: Array, a: Array, da: Array, axis: Axis, keepdims: bool, where: Array) -> Kink:
    return _tie_of_many(y, a, da, axis, keepdims, where, -0.5)


def _tie_of_many(y: Array, a: Array, da: Array, axis: Axis, keepdims: bool, where: Array, factor: float) -> Kink:
    """Along a line, only the two entries that part fastest count."""
    tied = (a - keep_axes(y, axis, keepdims) == 0) & where
    rates = stop_gradient(np.real(da))
    top = tied & (rates == np.max(np.where(tied, rates, -np.inf), axis, keepdims=True))
    bottom = tied & (rates == np.min(np.where(tied, rates, np.inf), axis, keepdims=True))
    x1, x2, dx1, dx2 = [_mean(each, axis, keepdims, side) for each in (a, da) for side in (top, bottom)]
    at = np.sum(tied, axis, keepdims=keepdims) > 1
    return at, 0.5 * x1 + 0.5 * x2, factor, squared(x1 - x2), squared(dx1 - dx2)


def _mean(a: Array, axis: Axis, keepdims: bool, present: Array) -> Array:
    count = np.maximum(np.sum(present, axis, keepdims=keepdims), 1)
    return np.sum(np.where(present, a, 0.0), axis, keepdims=keepdims) / count


def deviation(
    y: Array,
    a: Array,
    da: Array,
    axis: Axis,
    ddof: float,
    keepdims: bool,
    where: Array,
    mean: Array,
    dmean: Array,
    correction: float | None,
) -> Kink:
    present = (a == a) & where
    freedom = np.sum(present, axis, keepdims=keepdims) - (ddof if correction is None else correction)
    square = _spread(a, axis, keepdims, present, mean) / freedom
    return at_zero(y, square, _spread(da, axis, keepdims, present, None if mean is None else dmean) / freedom)


def _spread(a: Array, axis: Axis, keepdims: bool, present: Array, mean: Array) -> Array:
    """The sum of the squared deviations of some entries from their mean."""
    if mean is None:
        mean = _mean(a, axis, True, present)
    return np.sum(squared(np.where(present, a - mean, 0.0)), axis, keepdims=keepdims)


def norm(y: Array, x: Array, dx: Array, ord: Any, axis: Axis, keepdims: bool) -> Kink:
    return _any_norm(y, x, dx, ord, axis, keepdims, np.linalg.norm(dx, ord, axis, keepdims))


def vector_norm(y: Array, x: Array, dx: Array, ord: Any, axis: Axis, keepdims: bool) -> Kink:
    return _any_norm(y, x, dx, ord, axis, keepdims, np.linalg.vector_norm(dx, ord=ord, axis=axis, keepdims=keepdims))


def _any_norm(y: Array, x: Array, dx: Array, ord: Any, axis: Axis, keepdims: bool, rate: Array) -> Kink:
    """The kink of another norm. Its square is smooth only along a line, where it is a multiple of the 2-norm."""
    square, probed = np.sum(squared(x), axis, keepdims=keepdims), np.sum(squared(dx), axis, keepdims=keepdims)
    if ord is None or ord == "fro":
        return at_zero(y, square, probed)
    return (y == 0) & (square == 0), 0.0 * y, 0.0 if ord == 0 else rate / np.sqrt(probed), square, probed
