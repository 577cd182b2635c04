"""Subscripts. Every other read or write of an array's entries is composed from these."""

import operator
from typing import Any

import numpy as np

from tangentish import d
from tangentish.extend import is_basic_index, last_writes, scatter_add, snapshot

from .. import adjoint
from ..annotations import Array


@adjoint(operator.getitem, linear=True, view="sometimes")
def getitem(y: Array, a: Array, index: Any) -> None:
    if is_basic_index(index):
        d[a][index] += d[y]
    else:
        scatter_add(d[a], index, d[y])


def stored_adjoint(buffer: Array, index: Any) -> Array:
    """The adjoint of the values that were stored at an index. Where an index repeats, the last value gets it."""
    if is_basic_index(index):
        return snapshot(buffer[index])
    return np.where(last_writes(buffer.shape, index), buffer[index], 0.0)


@adjoint(operator.setitem, linear=True, writes="a")
def setitem(y: None, a: Array, index: Any, value: Array) -> None:
    d[value] = stored_adjoint(d[a], index)
    d[a][index] = 0.0


@adjoint(np.add.at, linear=True, writes="a")
def add_at(y: None, a: Array, indices: Any, b: Array) -> None:
    d[b] = snapshot(d[a][indices])


@adjoint(np.where, elementwise=True, linear=True, discards=True, dtype="same")
def where(chosen: Array, condition: Array, x: Array, y: Array) -> None:
    d[condition] = None
    d[x] = np.where(condition, d[chosen], 0.0)
    d[y] = np.where(condition, 0.0, d[chosen])
