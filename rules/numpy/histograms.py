"""Counts in bins. Slopes flow to the weights and to the edges; which bin a value falls in has none."""

import builtins
from typing import Any

import numpy as np

from tangentish import d

from .. import adjoint
from ..annotations import Array


@adjoint(np.bincount, composite=True, rank=1)
def bincount(x: Array, /, weights: Array = None, minlength: int = 0) -> Array:
    return bin_counts(x, minlength) if weights is None else bin_totals(x, weights, minlength)


def bin_counts(x: Array, minlength: int) -> Array:
    return np.bincount(x, None, minlength)


def bin_totals(x: Array, weights: Array, minlength: int) -> Array:
    """The total weight in each bin. It is a float even for an empty `x`, where NumPy gives integer zeros."""
    return np.asarray(np.bincount(x, weights, minlength), np.float64)


adjoint(bin_counts, constant=True, dtype=np.intp, rank=1)


@adjoint(bin_totals, linear=True, dtype=np.float64, rank=1)
def bin_totals_rule(y: Array, x: Array, weights: Array, minlength: int) -> None:
    del minlength
    d[weights] = d[y].take(x)


def fixed_edges(a: Array, bins: Any, range: Any) -> Array:
    """The edges as constants. NumPy checks the options here, and chooses the number of bins and the dtype."""
    return np.histogram_bin_edges(a, bins, range).copy()


def bin_positions(values: Array, edges: Array) -> Array:
    """The bin of each value, counted from 1. Those outside get 0 and `len(edges)`; the last bin is closed."""
    return np.searchsorted(edges, values, "right") - (values == edges[-1])


adjoint(fixed_edges, constant=True, rank=1)


@adjoint(bin_positions, constant=True, dtype=np.intp, shape="values")
def bin_positions_rule(values: Array, edges: Array) -> None: ...


def _limits(values: Array, range: Any) -> tuple[Array, Array]:
    if range is not None:
        low, high = range
    elif values.size:
        low, high = np.min(values), np.max(values)
    else:
        low, high = 0.0, 1.0
    return (low - 0.5, high + 0.5) if low == high else (low, high)


@adjoint(np.histogram_bin_edges, composite=True, view="sometimes", rank=1)
def histogram_bin_edges(a: Array, bins: Any = 10, range: Any = None, weights: Array = None) -> Array:
    del weights
    fixed = fixed_edges(a, bins, range)
    if np.ndim(bins):
        return np.asarray(bins)
    low, high = _limits(np.asarray(a), range)
    return np.linspace(low, high, fixed.size).astype(fixed.dtype)


@adjoint(np.histogram, composite=True, view="sometimes", results=2, rank=(1, 1))
def histogram(
    a: Array, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Array = None
) -> tuple[Array, Array]:
    edges = np.histogram_bin_edges(a, bins, range)
    positions = bin_positions(np.ravel(a), edges)
    if weights is None:
        counts = np.bincount(positions, minlength=edges.size + 1)
    elif np.shape(weights) != np.shape(a):
        raise ValueError("weights should have the same shape as a.")
    else:
        weights = np.ravel(weights)
        counts = np.zeros(edges.size + 1, weights.dtype)
        np.add.at(counts, positions, weights)
    counts = counts[1:-1]
    return counts / np.diff(edges).astype(np.float64) / np.sum(counts) if density else counts, edges


def is_bin_count(bins: Any) -> bool:
    return not hasattr(bins, "__len__") or getattr(bins, "ndim", 1) == 0


adjoint(is_bin_count, constant=True, dtype=bool)


def _edges_along(values: Array, bins: Any, range: Any) -> Array:
    fixed = fixed_edges(values, bins, range)
    if not is_bin_count(bins):
        return np.asarray(bins)
    low, high = _limits(values, range)
    return np.linspace(low, high, fixed.size)


@adjoint(np.histogramdd, composite=True, view="sometimes")
def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Array = None
) -> tuple[Array, list[Array]]:
    lines = sample.T if isinstance(sample, np.ndarray) else np.asarray(sample)
    lines = lines[None] if lines.ndim == 1 else lines
    if not is_bin_count(bins) and len(bins) != len(lines):
        raise ValueError("The dimension of bins must be equal to the dimension of the sample x.")
    edges, shape, cells = [], [], 0
    for axis in builtins.range(len(lines)):
        along = _edges_along(
            lines[axis], bins if is_bin_count(bins) else bins[axis], None if range is None else range[axis]
        )
        cells = cells * (along.size + 1) + bin_positions(lines[axis], along)
        edges.append(along)
        shape.append(along.size + 1)
    counts = np.bincount(cells, weights, int(np.prod(shape))).astype(np.float64)
    counts = counts.reshape(shape)[(slice(1, -1),) * len(lines)]
    if density:
        counts = counts / np.sum(counts)
        for axis in builtins.range(len(lines)):
            counts = counts / np.diff(edges[axis]).reshape((-1,) + (1,) * (len(lines) - 1 - axis))
    return counts, edges


@adjoint(np.histogram2d, composite=True, view="sometimes", results=3, rank=(2, 1, 1))
def histogram2d(
    x: Array, y: Array, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Array = None
) -> tuple[Array, Array, Array]:
    each = bins if is_bin_count(bins) or len(bins) in (1, 2) else [bins, bins]
    counts, edges = np.histogramdd([x, y], each, range, density, weights)
    return counts, edges[0], edges[1]
