"""Weighted sums of the entries of a table, which is what interpolation on a grid comes to.

A *stencil* is a pair of matrices with a column for each point: the rows of a table of coefficients that the value at
that point depends on, and their weights.
"""

import math
from typing import TypeAlias

import numpy as np

from ..annotations import Array

Stencil: TypeAlias = tuple[Array, Array]


def unit_stencil(count: int) -> Stencil:
    """The stencil of a table with no axes."""
    return np.zeros((1, count), np.intp), np.ones((1, count))


def with_axis(stencil: Stencil, along: Stencil, length: int) -> Stencil:
    """The tensor product with the stencil along one more axis of the table, which has this length."""
    shape = len(stencil[0]) * len(along[0]), stencil[0].shape[1]
    return (stencil[0][:, None] * length + along[0]).reshape(shape), (stencil[1][:, None] * along[1]).reshape(shape)


def weighted_sum(stencil: Stencil, table: Array, rank: int = 1) -> Array:
    """A row for each point. The stencil covers the first `rank` axes of the table, and the others are flattened."""
    rows, weights = stencil
    if table.ndim == rank:
        return np.sum(weights * table.ravel()[rows], 0)[:, None]
    return np.sum(weights[:, :, None] * table.reshape(math.prod(table.shape[:rank]), -1)[rows], 0)


def clamped(x: Array, low: Array, high: Array) -> Array:
    """Unlike `np.clip`, it gives a point at either end the whole slope from inside."""
    return np.where(x < low, low, np.where(x > high, high, x))
