"""Piecewise linear interpolation. At a knot, the slope is that of the piece to its right, if there is one."""

import numpy as np

from tangentish import d
from tangentish.extend import DeviceArray, drop_discarded

from .. import adjoint, tangent
from ..annotations import Array
from .gather import add_at_flat


def knots_around(x: Array, xp: Array) -> tuple[Array, Array]:
    """The knots on either side of each point; the end knot twice for a point beyond it."""
    last = len(xp) - 1
    passed = np.searchsorted(xp, x, "right")
    if last and xp[last - 1] < xp[last]:
        passed = passed - (x == xp[last])
    return np.maximum(passed - 1, 0), np.minimum(passed, last)


def periodic_knots_around(x: Array, xp: Array, period: Array) -> tuple[Array, Array, Array, Array]:
    """The knots on either side of each point, and by how many periods each must be moved to lie there."""
    x, xp, length = np.asarray(x, np.float64), np.asarray(xp, np.float64), abs(period)
    order = np.argsort(xp % length)
    passed = np.searchsorted((xp % length)[order], x % length, "right")
    lower, upper, turns = order[passed - 1], order[passed % len(xp)], np.nan_to_num(x // length)
    back, on = turns - (passed == 0) - xp[lower] // length, turns + (passed == len(xp)) - xp[upper] // length
    return lower, upper, np.sign(period) * back, np.sign(period) * on


@adjoint(knots_around, constant=True, results=2, dtype=(np.intp, np.intp), shape=("x", "x"))
def knots_around_rule(x: Array, xp: Array) -> None: ...


adjoint(periodic_knots_around, constant=True, results=4, dtype=(np.intp, np.intp, np.float64, np.float64))


def _gathered(to_lower: Array, to_upper: Array, lower: Array, upper: Array, count: int) -> Array:
    total = np.zeros(count, to_lower.dtype)
    add_at_flat(total, lower, to_lower)
    add_at_flat(total, upper, to_upper)
    return total


def _fractions(x: Array, start: Array, stop: Array, is_level: Array) -> tuple[Array, Array]:
    """How far along its piece each point lies, and the width of that piece."""
    width = np.where(is_level, 1.0, stop - start)
    return np.where(is_level, 0.0, x - start) / width, width


def spread_to_knots(seed: Array, x: Array, xp: Array) -> Array:
    """The transpose of real interpolation: each point's seed is shared between the knots on either side."""
    count = len(xp)
    if count == 1 or not seed.size:
        return np.full(count, seed.sum())
    if seed.ndim != 1:
        seed, x = np.ravel(seed), np.ravel(x)
    xp = np.asarray(xp, np.float64)
    lower = xp[1:-1].searchsorted(x, "right")
    start = xp[lower]
    # Only an end piece can have no width. There `fmin` gives 0 / 0 to the last knot, as np.interp does.
    share = seed * np.maximum(np.fmin((x - start) / (xp[1:][lower] - start), 1.0), 0.0)
    if isinstance(share, DeviceArray):  # where `bincount` waits
        return _gathered(seed - share, share, lower, lower + 1, count)
    total = np.bincount(lower, seed - share, count)
    total[1:] += np.bincount(lower, share, count - 1)
    return total


@adjoint(spread_to_knots, composite=True, dtype=np.float64, shape="xp")
def differentiable_spread_to_knots(seed: Array, x: Array, xp: Array) -> Array:
    lower, upper = knots_around(x, xp)
    share = drop_discarded(seed * _fractions(x, xp[lower], xp[upper], lower == upper)[0], seed)
    return _gathered(seed - share, share, lower, upper, xp.size)


@adjoint(np.interp, composite=True, shape="x")
def interp(x: Array, xp: Array, fp: Array, left: Array = None, right: Array = None, period: Array = None) -> Array:
    fp = np.asarray(fp)
    if np.iscomplexobj(fp):
        return interp_complex(x, xp, fp, left, right, period)
    if left is None and right is None and period is None:
        return interp_real(x, xp, fp)
    return interp_real(x, xp, fp, left, right, period)


def interp_real(x: Array, xp: Array, fp: Array, left: Array = None, right: Array = None, period: Array = None) -> Array:
    return np.interp(x, xp, fp, left, right, period)


def interp_complex(x: Array, xp: Array, fp: Array, left: Array, right: Array, period: Array) -> Array:
    return np.interp(x, xp, fp, left, right, period)


@adjoint(interp_real, discards=True, dtype=np.float64, shape="x")
@adjoint(interp_complex, discards=True, dtype=np.complex128, shape="x")
def interp_rule(
    y: Array, x: Array, xp: Array, fp: Array, left: Array = None, right: Array = None, period: Array = None
) -> None:
    if period is None:
        _require_increasing(xp)
        lower, upper = knots_around(x, xp)
        start, stop, seed = xp[lower], xp[upper], d[y]
        if left is not None:
            d[left] = np.sum(np.where(x < xp[0], d[y], 0.0))
            seed = np.where(x < xp[0], 0.0, seed)
        if right is not None:
            d[right] = np.sum(np.where(x > xp[-1], d[y], 0.0))
            seed = np.where(x > xp[-1], 0.0, seed)
    else:
        lower, upper, turns_lower, turns_upper = periodic_knots_around(x, xp, period)
        start, stop, seed = xp[lower] + turns_lower * period, xp[upper] + turns_upper * period, d[y]
    is_level = lower == upper
    fraction, width = _fractions(x, start, stop, is_level)
    slope = (1.0 * fp[upper] - fp[lower]) / width
    d[x] = np.where(is_level, 0.0, drop_discarded(np.real(seed * np.conj(slope)), seed))
    share, moved = drop_discarded(seed * fraction, seed), drop_discarded(d[x] * fraction, seed)
    if period is None and not np.iscomplexobj(y):
        d[fp] = spread_to_knots(seed, x, xp)
    else:
        d[fp] = _gathered(seed - share, share, lower, upper, fp.size)
    d[xp] = _gathered(moved - d[x], -moved, lower, upper, xp.size)
    if period is not None:
        d[period] = np.sum((moved - d[x]) * turns_lower - moved * turns_upper)


@tangent(interp_real, interp_complex)
def interp_tangent(
    y: Array, x: Array, xp: Array, fp: Array, left: Array = None, right: Array = None, period: Array = None
) -> None:
    """The tangent in the values, in which `interp` is linear. Other operands use the transposed adjoint."""
    if period is None:
        _require_increasing(xp)
    d[y] = np.interp(x, xp, d[fp], None if left is None else 0.0, None if right is None else 0.0, period)


def _require_increasing(xp: Array) -> None:
    if np.count_nonzero(xp[1:] < xp[:-1]):
        raise NotImplementedError("np.interp has no derivative where its knots xp decrease")
