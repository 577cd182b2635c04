"""Functions of a sparse matrix: its norms, and the action of its exponential."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from tangentish import d
from tangentish.extend import derivative_order

from ... import adjoint, tangent
from ...annotations import Array, Axis
from .entries import Entries, Pattern, constant, constant_of, joined, merged, outer_at, times, totals, transposed
from .formulas import formula_of, plainly
from .inverses import Map, linear_map
from .operators import is_explicit
from .slopes import dense, entries, variations

Stepper = Callable[[Array, Any], Array]  # multiplies by `expm(interval * A)`, in short steps

_MAX_STEP = 6.0  # the norm of the exponent in one step. A longer one takes fewer terms in all, but they cancel more


@formula_of(linalg.norm)
def norm(result: Any, x: Any, ord: Any = None, axis: Axis = None) -> list[Entries]:
    pattern, values = merged(entries(x))
    axes = range(x.ndim) if axis is None else np.atleast_1d(axis) % x.ndim
    if ord in ("fro", "f") or (ord is None and len(axes) == x.ndim):
        return variations(np.linalg.norm(values))
    if len(axes) == 1:
        return variations(_line_norms(pattern, values, axes[0] + 2 - x.ndim, 2 if ord is None else ord, x))
    if ord == 2:
        return variations(linalg.svds(x, 1, v0=np.ones(min(x.shape)), return_singular_vectors=False))
    sums = _line_norms(pattern, values, axes[0 if abs(ord) == 1 else 1], 1, x)
    return variations(np.max(sums) if ord > 0 else np.min(sums))


def _line_norms(pattern: Pattern, values: Array, axis: int, ord: Any, x: Any) -> Array:
    if abs(ord) == np.inf:
        return dense(abs(x).max(axis - 2) if ord > 0 else abs(x).min(axis - 2))
    if ord <= 0:
        raise NotImplementedError("the order is not positive")
    sums = totals(np.abs(values) ** ord, pattern.coords[1 - axis], pattern.shape[1 - axis])
    return np.where(sums > 0, sums, 1.0) ** (1 / ord)  # an empty line has slope 0, as a norm does at 0


# The exponential. SciPy stops its series by the size of the values, which says nothing about their slopes.


def series(values: Array, x: Array, pattern: Pattern, degree: int) -> Array:
    """The Taylor polynomial of the matrix's exponential, times `x`. Its rule recomputes the terms, to save memory."""
    y = x
    for k in range(degree, 0, -1):
        y = x + times(values, y, pattern) / k
    return y


def _series_slopes(seed: Array, values: Array, x: Array, pattern: Pattern, degree: int) -> Array:
    partial_sums = [x]
    for k in range(degree, 1, -1):
        partial_sums.append(x + times(values, partial_sums[-1], pattern) / k)
    slopes, conjugates = 0.0, np.conj(values)
    for k in range(1, degree + 1):
        seed = seed / k
        slopes = slopes + outer_at(seed, np.conj(partial_sums.pop()), pattern)
        seed = times(conjugates, seed, transposed(pattern))
    return slopes


def _series_change(dvalues: Array, dx: Array, values: Array, x: Array, pattern: Pattern, degree: int) -> Array:
    y, dy = x, dx
    for k in range(degree, 0, -1):
        dy = dx + (times(dvalues, y, pattern) + times(values, dy, pattern)) / k
        y = x + times(values, y, pattern) / k
    return dy


@adjoint(series, dtype="same", shape="x")
def series_rule(y: Array, values: Array, x: Array, pattern: Pattern, degree: int) -> None:
    d[values] = _series_slopes(d[y], values, x, pattern, degree)
    d[x] = series(np.conj(values), d[y], transposed(pattern), degree)


@tangent(series)
def series_tangent(y: Array, values: Array, x: Array, pattern: Pattern, degree: int) -> None:
    d[y] = _series_change(d[values], d[x], values, x, pattern, degree)


@formula_of(linalg.expm_multiply)
def expm_multiply(
    result: Any,
    A: Any,
    B: Any,
    start: Any = None,
    stop: Any = None,
    num: Any = None,
    endpoint: Any = None,
    traceA: Any = None,
) -> list[Entries]:
    shift, size = shift_and_norm(A)
    if plainly(is_explicit, A):
        pattern, values = merged(joined(A.shape, [entries(A), _on_diagonal(A.shape[0], -shift)]))
        advance = stepper(pattern, values, shift, size)
    else:
        advance = _operator_stepper(linear_map(A), size)
    return variations(trajectory(advance, dense(B), start, stop, num, endpoint))


def trajectory(advance: Stepper, x: Array, start: Any, stop: Any, num: Any, endpoint: Any) -> Array:
    if start is None and stop is None and num is None and endpoint is None:
        return advance(x, 1.0)
    moments, states = np.linspace(start, stop, 50 if num is None else num, endpoint is None or endpoint), []
    for interval in np.diff(moments, prepend=0.0):
        x = advance(x, interval)
        states.append(x)
    return np.stack(states)


def stepper(pattern: Pattern, values: Array, shift: Any, size: float) -> Stepper:
    """For the matrix that has these entries once `shift` is taken from its diagonal, and then has the norm `size`."""

    def advance(x: Array, interval: Any) -> Array:
        count, degree = _schedule(size, interval, derivative_order())
        scaled, growth = interval / count * values, np.exp(interval / count * shift)
        for _ in range(count):
            x = growth * series(scaled, x, pattern, degree)
        return x

    return advance


def _operator_stepper(product: Map, size: float) -> Stepper:
    def advance(x: Array, interval: Any) -> Array:
        count, degree = _schedule(size, interval, derivative_order())
        for _ in range(count):
            y = x
            for k in range(degree, 0, -1):
                y = x + product(y) * (interval / count / k)
            x = y
        return x

    return advance


@constant
def _on_diagonal(length: int, value: Any) -> Entries:
    return Entries(Pattern((length, length), np.arange(length) * (length + 1)), np.full(length, value))


@constant_of(results=2, dtype=(None, float))
def shift_and_norm(A: Any) -> tuple[Any, float]:
    """The mean of the diagonal, and the norm of the matrix without it."""
    if not is_explicit(A):
        return 0.0, float(linalg.onenormest(A))
    matrix = sparse.csr_array(A, copy=True)
    shift = matrix.trace() / matrix.shape[0]
    return shift, float(linalg.norm(matrix - shift * sparse.eye_array(matrix.shape[0]), 1))


@constant_of(results=2, dtype=int)
def _schedule(size: float, interval: float, order: int) -> tuple[int, int]:
    """The number of steps, and the degree at which the terms of each derivative fall below rounding."""
    count = max(1, math.ceil(size * abs(interval) / _MAX_STEP))
    degree, term = 0, 1.0
    while term > np.finfo(float).eps:
        degree += 1
        term *= size * abs(interval) / count / degree
    return count, degree + order
