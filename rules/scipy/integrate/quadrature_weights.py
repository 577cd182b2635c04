"""The weights of `quad`, each folded into a plain integrand. `context` has the user's `args`, and then the weight's."""

import math
from typing import Any

import numpy as np

from tangentish import stop_gradient

from ...annotations import Array

# A Fourier integral to infinity is faded out by an error function. For an integrand that is smooth that far out, the
# error is about exp(-_FADE**2 / 4).
_FADE = 12.0  # its width, in radians of the weight
_CENTRE, _END = 16.0, 22.0  # in widths


def unweighted(x: Any, f: Any, args: Any) -> Array:
    return f(x, *args)


def weighted(weight: str, wvar: Any, a: Any, b: Any, args: Any) -> tuple[Any, Any, Any, Any]:
    """The form of the integrand, its context, and the limits between which to integrate it."""
    if weight == "cos" or weight == "sin":
        return _fourier(weight == "sin", wvar, a, b, args)
    if weight == "cauchy":
        return _over_pole, (args, a, b, wvar), 0.0, 1.0
    has_logs = weight == "alg-loga" or weight == "alg-log", weight == "alg-logb" or weight == "alg-log"
    return _algebraic, (args, a, b, wvar[0], wvar[1], has_logs), 0.0, 0.5


def _fourier(is_sine: bool, frequency: Any, a: Any, b: Any, args: Any) -> tuple[Any, Any, Any, Any]:
    origin, rate, low, high = 0.0, 0.0, float(a), float(b)
    if frequency != 0 and (math.isinf(a) or math.isinf(b)):
        infinite, origin = (high, stop_gradient(low)) if math.isinf(b) else (low, stop_gradient(high))
        rate = stop_gradient(math.copysign(frequency / _FADE, infinite))
        low, high = (low, origin + _END / rate) if math.isinf(b) else (origin + _END / rate, high)
    return _oscillating, (args, is_sine, frequency, origin, rate), low, high


def _oscillating(x: Any, f: Any, context: Any) -> Array:
    args, is_sine, frequency, origin, rate = context
    fading = 0.5 * math.erfc((x - origin) * rate - _CENTRE)
    return f(x, *args) * fading * (math.sin(frequency * x) if is_sine else math.cos(frequency * x))


def _over_pole(s: Any, f: Any, context: Any) -> Array:
    """For `s` from 0 to 1. The two sides of the pole are walked together, so that their singularities cancel."""
    args, a, b, pole = context
    if (pole - a) * (b - pole) < 0:
        return f(a + s * (b - a), *args) * (b - a) / (a + s * (b - a) - pole)
    difference = f(pole + s * (b - pole), *args) - f(pole + s * (a - pole), *args)
    return difference / s + f(pole, *args) * np.log((b - pole) / (pole - a))


def _algebraic(s: Any, f: Any, context: Any) -> Array:
    """For `s` from 0 to 1/2, walking in from both limits, so that a small distance to either is never rounded."""
    args, a, b, alpha, beta, has_logs = context
    near, far = s * (b - a), (1.0 - s) * (b - a)
    from_a = f(a + near, *args) * _power(near, alpha, has_logs[0]) * _power(far, beta, has_logs[1])
    from_b = f(b - near, *args) * _power(far, alpha, has_logs[0]) * _power(near, beta, has_logs[1])
    return (from_a + from_b) * (b - a)


def _power(distance: Any, exponent: Any, has_log: bool) -> Any:
    return np.power(distance, exponent) * (np.log(distance) if has_log else 1.0)
