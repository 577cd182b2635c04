"""Convolution and correlation of vectors. In every mode, the result is a central part of the full one."""

from typing import Any

import numpy as np

from tangentish import d

from .. import adjoint
from ..annotations import Array


def correlate_part(part: Array, kernel: Array, start: int, length: int) -> Array:
    """The adjoint of `convolve(x, kernel)[start : start + len(part)]` in an `x` of this length."""
    full = length + kernel.size - 1
    if part.size == full:
        return np.correlate(part, kernel, "valid")
    if length >= kernel.size:
        return np.correlate(part, kernel, "full")[kernel.size - 1 - start :][:length]
    padded = np.zeros(full, part.dtype)  # for a short `x`, most of the full correlation would be wasted
    padded[start : start + part.size] = part
    return np.correlate(padded, kernel, "valid")


@adjoint(correlate_part, multilinear=True, dtype="same", rank=1)
def correlate_part_rule(y: Array, part: Array, kernel: Array, start: int, length: int) -> None:
    d[part] = np.convolve(d[y], kernel)[start : start + part.size]
    d[kernel] = correlate_part(part, d[y], start, kernel.size)


@adjoint(np.convolve, multilinear=True, dtype="same", rank=1)
def convolve(y: Array, a: Array, v: Array, mode: Any = "full") -> None:
    del mode
    start = (a.size + v.size - 1 - y.size) // 2
    to_a = correlate_part(d[y], v if v.ndim else v[None], start, a.size)
    to_v = correlate_part(d[y], a if a.ndim else a[None], start, v.size)
    d[a] = to_a if a.ndim else to_a[0]
    d[v] = to_v if v.ndim else to_v[0]


@adjoint(np.correlate, multilinear=True, dtype="same", rank=1)
def correlate(y: Array, a: Array, v: Array, mode: Any = "valid") -> None:
    del mode
    start = (a.size + v.size - y.size - (1 if a.size >= v.size else 0)) // 2  # NumPy mirrors for a longer `v`
    d[a] = correlate_part(d[y], np.conj(v[::-1]), start, a.size)
    d[v] = np.conj(correlate_part(d[y], a, start, v.size)[::-1])
