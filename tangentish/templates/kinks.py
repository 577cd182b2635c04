"""Correct higher derivatives for the curvature that the conventional slope at a kink omits. Both forms use this.

At its kink an operation is `smooth + factor * sqrt(square)`, and the conventional slope omits the root. The first
derivative of a smooth function does not need the root, but the second needs its square. So wherever a function is
differentiated twice, each root is split into two factors, which are propagated like tangents:

    size = factor * c,    rest = factor * square / c

An operation that is not linear in them adds half its second derivative along the two to its result. That changes
neither a value nor a first derivative, since `square` and its gradient are zero at the kink.

Any constant `c` would do for one root. To weigh several against each other, as in `abs(x) * abs(2 * x)`, `c` is the
rate at which the root grows along a third tangent, the probe, which starts as a generic direction of the arguments.

An operand may also touch the kink without crossing it, as in `abs(x * x)`. Its probe is then zero, and the root has the
slope of the side that the operand's second derivative along the probe, its bend, points to.

The compiler differentiates this code like a user's.
"""

import inspect
import math
import operator
import sys
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

import numpy as np

from ..runtime import cast_like, stop_gradient
from ..runtime.kinks import AtKink
from .rule import Rule

T = TypeVar("T")

_PRODUCTS = (operator.mul, np.multiply)
QUOTIENTS = (operator.truediv, np.divide)
POWERS = (operator.pow, np.power, np.float_power, math.pow)
_LIKE_SQRT = (np.sqrt, math.sqrt, np.arcsin, math.asin, np.arccos, math.acos, np.arccosh, math.acosh)
_ROUNDING = 1e-24  # a probe's square that is this much smaller than the bend's is left over from a cancellation

_public: Any = sys.modules[__name__.partition(".")[0]]  # complete by the time that a derivative runs


def is_tie(rule: Rule) -> bool:
    """Whether the operation has a kink, and its result is one of the entries that it was given."""
    return bool(rule.kink and rule.discards and (rule.elementwise or rule.dtype == "same"))


def is_product(function: Any, rule: Rule) -> bool:
    return rule.multilinear or function in _PRODUCTS


def degree(function: Any, rule: Rule, moving: Collection[str], exponent: object) -> float:
    """The operation's degree as a polynomial in the `moving` operands. `exponent` is its last argument, if known."""
    if not moving or rule.linear or rule.view or rule.writes or is_tie(rule):
        return min(len(moving), 1)
    if is_product(function, rule):
        return len(moving)
    if function in QUOTIENTS and "x2" not in moving:
        return 1
    if function in POWERS and "x2" not in moving and isinstance(exponent, int | float) and exponent in (1, 2):
        return exponent
    return 2 if function is np.square else math.inf


def is_steeper_than_sqrt(function: Any, exponent: Any) -> bool:
    """Whether its pole can give a slope to an operand that has none, as in `cbrt(x ** 3)`. `exponent` may be None."""
    if function in POWERS:
        return exponent is None or bool(np.any(np.real(exponent) < 0.5))
    return function not in _LIKE_SQRT


def kink_arguments(rule: Rule, named: Mapping[str, T], probe: Callable[[T], T]) -> list[T]:
    """The arguments of a `kink=` function, by name: the result, parameters, and `dx` for the probe of `x`."""
    names = inspect.signature(rule.kink).parameters
    return [named[name] if name in named else probe(named[name.removeprefix("d")]) for name in names]


def is_at_kink(kink: Callable[..., Any], *arguments: Any) -> Any:
    """Whether any entry is at the kink. The tangents among the arguments do not affect the answer."""
    with np.errstate(all="ignore"):
        at = kink(*arguments)[0]
    return at if np.ndim(at) == 0 else at.any()


def stop_at_kink(kink: Callable[..., Any], *arguments: Any) -> tuple[()]:
    if is_at_kink(kink, *arguments):
        raise AtKink()
    return ()


def split_root(kink: Callable[..., Any], result: Any, *arguments: Any) -> tuple[Any, Any, Any, Any]:
    """The result without its root, the root's two factors, and which entries have one."""
    with np.errstate(all="ignore"):
        at, smooth, factor, square, probed = kink(*arguments)
        probed = stop_gradient(probed)
        has_root = at & (probed > 0.0) & np.isfinite(probed)
        rate = np.sqrt(np.where(has_root, probed, 1.0))
        without = like(result, np.where(has_root, smooth, result))
        size, rest = np.where(has_root, factor * rate, 0.0), np.where(has_root, factor * square / rate, 0.0)
    return without, size[()], rest[()], has_root


def may_touch(kink: Callable[..., Any], *probed: Any) -> Any:
    """Whether any entry is at the kink, with a probe that is small enough to be a rounding error."""
    with np.errstate(all="ignore"):
        at, _, _, _, crossing = kink(*probed)
    return np.any(at & (crossing < math.sqrt(_ROUNDING)))


def bent(operand: Any, bend: Any) -> tuple[Any]:
    """The bend, with the operand's derivatives."""
    finite = np.where(np.isfinite(operand), operand, 0.0)
    return (bend + (finite - stop_gradient(finite))[()],)


def on_touched_side(kink: Callable[..., Any], result: Any, probed: Any, bends: Any) -> tuple[Any]:
    """The result, with one side's slope in the entries that only touch the kink, given the kink's arguments twice."""
    with np.errstate(all="ignore"):
        at, _, _, _, crossing = kink(*probed)
        _, smooth, factor, _, square = kink(*bends)
        bending = stop_gradient(square)
        touches = at & (stop_gradient(crossing) < _ROUNDING * bending) & np.isfinite(bending)
        root = np.where(touches, factor, 0.0) * np.sqrt(np.where(touches, square, 1.0))
        return (like(result, np.where(touches, smooth + (root - stop_gradient(root)), result)),)


def along_size(term: Callable[..., Any], rests: tuple[Any, ...], inputs: tuple[Any, ...], sizes: Any) -> tuple[Any]:
    """The derivative of one term of an operation's tangent, as its inputs move."""

    def tangent(*moved: Any) -> Any:
        (found,) = term(*rests, *moved)
        return 0.0 if found is None else found

    with np.errstate(all="ignore"):
        return (_public.jvp(tangent, inputs, sizes)[1],)


def corrected(result: Any, *terms: Any) -> tuple[Any]:
    """The result plus half the sum of the terms. Non-finite entries, which arise at poles, are skipped."""
    return (like(result, bent_further(result, *terms)[0]),)


def bent_further(bend: Any, *terms: Any) -> tuple[Any]:
    total = terms[0]
    for term in terms[1:]:
        total = total + term
    return (bend + np.where(np.isfinite(total), 0.5 * total, 0.0),)


def like(original: Any, value: Any) -> Any:
    """Convert a value to the type of `original`, so that NumPy promotes it in the same way."""
    if isinstance(original, np.ndarray):
        return np.asarray(value, original.dtype)
    if isinstance(original, np.generic):
        return cast_like(value, original.dtype)[()]
    return complex(value) if isinstance(original, complex) else float(value)
