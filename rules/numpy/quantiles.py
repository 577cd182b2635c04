"""Medians and quantiles: each lies between two entries of the sorted data, and follows those two."""

import math
from typing import Any

import numpy as np

from tangentish import d
from tangentish.extend import drop_discarded

from .. import adjoint, tangent
from ..annotations import Array, Axis
from .along_axis import reduced_rank
from .cumulative import reduced_last
from .gather import add_at_flat
from .sorting import sorting_order

# The continuous methods of Hyndman and Fan (1996), as their alpha and beta. The others are step functions of q.
_PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0.0, 1.0),
    "hazen": (0.5, 0.5),
    "weibull": (0.0, 0.0),
    "linear": (1.0, 1.0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}

# By whether they skip NaN, and the `q` of the maximum.
_QUANTILES = {
    (False, 1.0): np.quantile,
    (True, 1.0): np.nanquantile,
    (False, 100.0): np.percentile,
    (True, 100.0): np.nanpercentile,
}


def quantile_brackets(
    a: Array, q: Array, axis: Axis, method: Any, skips_nan: bool, full: float
) -> tuple[Array, Array, Array, Array]:
    """For each quantile and slice: the flat positions of the entries below and above, an offset and a rate.

    The quantile lies `offset + rate * q` of the way from one to the other. `full` is the `q` of the maximum.
    """
    rows, positions = _sorted_slices(a, axis)
    length, fractions = rows.shape[1], np.reshape(q, (-1, 1)) / full
    present = length - np.count_nonzero(np.isnan(rows), axis=1)
    counts = np.maximum(present, 1) if skips_nan else np.full(len(rows), length)
    start: Array
    if method in _PLOTTING_POSITIONS:
        alpha, beta = _PLOTTING_POSITIONS[method]
        start, rate = alpha - 1, counts + (1 - alpha - beta)
        rank = start + rate * fractions
        is_inside = (rank >= 0) & (rank <= counts - 1)
        start, rate = np.where(is_inside, start, np.clip(rank, 0, counts - 1)), np.where(is_inside, rate, 0.0)
    else:  # the quantile of the ranks is the rank of the quantile
        start, rate = np.empty((len(fractions), len(rows))), np.zeros((len(fractions), len(rows)))
        for count in np.unique(counts).tolist():
            start[:, counts == count] = np.quantile(np.arange(float(count)), fractions, method=method)
    if not skips_nan:  # a NaN sorts last, and is the result
        start, rate = np.where(present < length, length - 1, start), np.where(present < length, 0.0, rate)
    below = np.clip((start + rate * fractions).astype(np.intp), 0, np.maximum(counts - 2, 0))
    slices = np.arange(len(rows))
    return positions[slices, below], positions[slices, np.minimum(below + 1, counts - 1)], start - below, rate / full


def weighted_quantile_positions(a: Array, y: Array, axis: Axis, weights: Array) -> Array:
    """The entry that each weighted quantile is: the first with that value and a nonzero weight."""
    order, _, merged = reduced_last(a.shape, axis)
    positions = np.arange(a.size).reshape(a.shape).transpose(order).reshape(-1, merged[-1])
    weights = np.asarray(weights)
    counts = (weights.transpose(order).reshape(positions.shape) if weights.shape == a.shape else weights.ravel()) > 0
    rows, results = a.ravel()[positions], y.reshape(-1, len(positions), 1)
    matches = ((rows == results) & counts) | (np.isnan(rows) & np.isnan(results))
    return positions[np.arange(len(positions)), matches.argmax(-1)]


def _sorted_slices(a: Array, axis: Axis) -> tuple[Array, Array]:
    """The slices as rows, and the flat positions of the entries of each in ascending order."""
    order, _, merged = reduced_last(a.shape, axis)
    rows = a.transpose(order).reshape(math.prod(merged[:-1]), merged[-1])
    positions = np.arange(a.size).reshape(a.shape).transpose(order).reshape(rows.shape)
    return rows, positions[np.arange(len(rows))[:, None], sorting_order(rows)]


adjoint(
    quantile_brackets, constant=True, results=4, dtype=(np.intp, np.intp, np.float64, np.float64), rank=(2, 2, 2, 2)
)
adjoint(weighted_quantile_positions, constant=True, dtype=np.intp, rank=2)


def _slope_in_data(seed: Array, a: Array, q: Array, brackets: Any) -> Array:
    below, above, offset, rate = brackets
    fraction, seed = offset + rate * np.reshape(q, (-1, 1)), seed.reshape(below.shape)
    slope = np.zeros(a.shape, seed.dtype)
    add_at_flat(slope, below, drop_discarded(seed * (1.0 - fraction), 1.0 - fraction))
    add_at_flat(slope, above, drop_discarded(seed * fraction, fraction))
    return slope


def _slope_in_q(seed: Array, a: Array, q: Array, brackets: Any) -> Array:
    below, above, _, rate = brackets
    pull = seed.reshape(below.shape) * rate
    gaps = np.diff(np.take(a, np.stack([below, above])), axis=0)[0]  # as NumPy subtracts, in the data's own dtype
    return drop_discarded(pull * gaps, pull).sum(1).reshape(q.shape)


def _change_with_data(
    da: Array, y: Array, a: Array, q: Array, axis: Axis, method: str, skips_nan: bool, full: float
) -> Array:
    if not a.size:
        return np.zeros_like(y)
    below, above, offset, rate = quantile_brackets(a, q, axis, method, skips_nan, full)
    share = offset + rate * np.reshape(q, (-1, 1))
    lower = drop_discarded(np.take(da, below) * (1.0 - share), 1.0 - share)
    return (lower + drop_discarded(np.take(da, above) * share, share)).reshape(y.shape)


def _register_median(function: Any, skips_nan: bool) -> None:
    @adjoint(function, discards=True, dtype="float", rank=reduced_rank)
    def median(
        y: Array, a: Array, axis: Axis = None, out: Array = None, overwrite_input: bool = False, keepdims: bool = False
    ) -> None:
        del keepdims
        if a.size:
            d[a] = _slope_in_data(d[y], a, 0.5, quantile_brackets(a, 0.5, axis, "linear", skips_nan, 1.0))

    @tangent(function)
    def median_tangent(
        y: Array, a: Array, axis: Axis = None, out: Array = None, overwrite_input: bool = False, keepdims: bool = False
    ) -> None:
        d[y] = _change_with_data(d[a], y, a, 0.5, axis, "linear", skips_nan, 1.0)


def quantiles(
    a: Array, q: Array, axis: Axis, method: str, keepdims: bool, skips_nan: bool, full: float, weights: Array = None
) -> Array:
    """Any of NumPy's four quantile functions."""
    function: Any = _QUANTILES[skips_nan, full]
    return function(a, q, axis, method=method, keepdims=keepdims, weights=weights)


@adjoint(
    quantiles, discards=True, promotes=False, rank=lambda a, q, axis, keepdims: q + reduced_rank(a, axis, keepdims)
)
def quantiles_rule(
    y: Array,
    a: Array,
    q: Array,
    axis: Axis,
    method: str,
    keepdims: bool,
    skips_nan: bool,
    full: float,
    weights: Array = None,
) -> None:
    del keepdims
    d[weights] = None
    if a.size and weights is None:
        brackets = quantile_brackets(a, q, axis, method, skips_nan, full)
        d[a] = _slope_in_data(d[y], a, q, brackets)
        d[q] = _slope_in_q(d[y], a, q, brackets)
    elif a.size:
        d[a] = _followed(d[y], a.shape, weighted_quantile_positions(a, y, axis, weights))


@tangent(quantiles)
def quantiles_tangent(
    y: Array,
    a: Array,
    q: Array,
    axis: Axis,
    method: str,
    keepdims: bool,
    skips_nan: bool,
    full: float,
    weights: Array = None,
) -> None:
    if a.size and weights is not None:
        d[y] = np.take(d[a], weighted_quantile_positions(a, y, axis, weights)).reshape(y.shape)
    else:
        d[y] = _change_with_data(d[a], y, a, q, axis, method, skips_nan, full)


def _register_quantile(function: Any, skips_nan: bool, full: float) -> None:
    @adjoint(function, composite=True)
    def quantile(
        a: Array,
        q: Array,
        axis: Axis = None,
        out: Array = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        *,
        weights: Array = None,
    ) -> Array:
        a = np.asarray(a)
        result = quantiles(a, q, axis, method, keepdims, skips_nan, full, weights)
        # Only for doubles does the dtype not depend on `q`, the method and the version of NumPy.
        return np.float64(result) if a.dtype == np.float64 else result


def _followed(seed: Array, shape: tuple[int, ...], positions: Array) -> Array:
    slope = np.zeros(shape, seed.dtype)
    add_at_flat(slope, positions, seed.reshape(positions.shape))
    return slope


_register_median(np.median, skips_nan=False)
_register_median(np.nanmedian, skips_nan=True)
for (_skips_nan, _full), _function in _QUANTILES.items():
    _register_quantile(_function, _skips_nan, _full)
