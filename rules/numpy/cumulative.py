"""Running sums, and products along an axis."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tangentish import d
from tangentish.extend import DeviceArray, drop_discarded

from .. import adjoint, tangent
from ..annotations import Array, Axis
from .along_axis import flat_or_same_rank


@adjoint(np.cumsum, np.ndarray.cumsum, linear=True, dtype="same", rank=flat_or_same_rank)
def cumsum(y: Array, a: Array, axis: Axis = None, dtype: Any = None, out: Array = None) -> None:
    if a.ndim == 1:
        d[a] = _sums_to_end(d[y], 0)
    elif axis is None or a.ndim == 0:
        d[a] = _sums_to_end(d[y], 0).reshape(a.shape)
    else:
        d[a] = _sums_to_end(d[y], axis)


def _sums_to_end(terms: Array, axis: int) -> Array:
    if axis == 0 or terms.ndim == 1:
        return terms[::-1].cumsum(0)[::-1]
    if axis == -1 or axis == terms.ndim - 1:
        return terms[..., ::-1].cumsum(-1)[..., ::-1]
    return terms.swapaxes(0, axis)[::-1].cumsum(0)[::-1].swapaxes(0, axis)


def can_divide_out(product: Array) -> bool:
    """Whether no product is zero, or so near the end of its range that dividing by a factor would be inexact."""
    if isinstance(product, DeviceArray):  # finding out would wait for the GPU
        return False
    limits, size = np.finfo(product.dtype), abs(product)
    if size.ndim == 0:
        return bool(limits.tiny / limits.eps < size < limits.max * limits.eps)
    return not size.size or bool(limits.tiny / limits.eps < size.min() and size.max() < limits.max * limits.eps)


def reduced_last(shape: tuple[int, ...], axis: Axis) -> tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]:
    """The transposition that puts a reduction's axes last, its inverse, and the shape with those axes merged."""
    reduced = range(len(shape)) if axis is None or not shape else normalize_axis_tuple(axis, len(shape))
    kept = [each for each in range(len(shape)) if each not in reduced]
    order = (*kept, *reduced)
    merged = (*[shape[each] for each in kept], math.prod([shape[each] for each in reduced]))
    return order, tuple(order.index(each) for each in range(len(shape))), merged


adjoint(can_divide_out, constant=True, dtype=bool)
adjoint(reduced_last, constant=True, results=3)


def _as_cast(a: Array, result: Array) -> Array:
    """The operand as NumPy multiplies it: a real `dtype` drops the imaginary parts."""
    return np.real(a) if np.iscomplexobj(a) and not np.iscomplexobj(result) else a


@adjoint(np.prod, np.ndarray.prod, reduction=True, dtype="same")
def prod(
    y: Array,
    a: Array,
    axis: Axis = None,
    dtype: Any = None,
    out: Array = None,
    keepdims: bool = False,
    initial: Array = None,
    where: Array = True,
) -> None:
    factors = _as_cast(a, y) if where is True else np.where(where, _as_cast(a, y), 1.0)
    if can_divide_out(y):
        others = y / factors
    else:
        others = product_of_others(factors, axis) if initial is None else initial * product_of_others(factors, axis)
    d[a] = d[y] * np.conj(others) if where is True else np.where(where, d[y] * np.conj(others), 0.0)
    d[initial] = np.sum(drop_discarded(d[y] * np.conj(np.prod(factors, axis, keepdims=True)), d[y]))


def product_of_others(a: Array, axis: Axis) -> Array:
    """For each entry, the product of the rest. Nothing is divided, so derivatives of every order hold at zeros."""
    return _product_of_others(a, axis)


# With a composition, the rare path is one call in a first derivative, and is still differentiated in a second.
@adjoint(product_of_others, composite=True, dtype="same", shape="a")
def _product_of_others(a: Array, axis: Axis) -> Array:
    order, inverse, merged = reduced_last(a.shape, axis)
    moved = np.transpose(a, order)
    rows = moved.reshape(merged)
    before, after = _products_before(rows), _products_before(rows[..., ::-1])[..., ::-1]
    others = drop_discarded(drop_discarded(before * after, before), after)
    return np.transpose(others.reshape(moved.shape), inverse)


def _products_before(rows: Array) -> Array:
    before = np.ones_like(rows)
    before[..., 1:] = rows[..., :-1].cumprod(-1)
    return before


@adjoint(np.cumprod, np.ndarray.cumprod, dtype="same", rank=flat_or_same_rank)
def cumprod(y: Array, a: Array, axis: Axis = None, dtype: Any = None, out: Array = None) -> None:
    is_flat = a.ndim == 0 or (axis is None and a.ndim > 1)
    factors, along = np.conj(_as_cast(np.ravel(a) if is_flat else a, y)), 0 if is_flat or axis is None else axis
    if can_divide_out(y):
        slopes = _sums_to_end(d[y] * np.conj(y), along) / factors
    else:
        slopes = slopes_through_zeros(d[y].swapaxes(along, -1), factors.swapaxes(along, -1)).swapaxes(along, -1)
    d[a] = slopes.reshape(a.shape) if is_flat else slopes


def slopes_through_zeros(seed: Array, factors: Array) -> Array:
    """The adjoint of a running product along the last axis, without dividing."""
    return _through_zeros(seed, factors)


@adjoint(slopes_through_zeros, composite=True, dtype="same", shape="factors")
def _through_zeros(seed: Array, factors: Array) -> Array:
    later, before = _chained(seed, factors[..., 1:]), _products_before(factors)
    return drop_discarded(drop_discarded(before * later, later), before)


@tangent(np.cumprod, np.ndarray.cumprod)
def cumprod_tangent(y: Array, a: Array, axis: Axis = None, dtype: Any = None, out: Array = None) -> None:
    factors, changes = _as_cast(a, y), _as_cast(d[a], y)
    if can_divide_out(y):
        d[y] = y * np.cumsum(changes / factors, axis)
    elif axis is None or a.ndim == 0:
        d[y] = changes_through_zeros(np.ravel(factors), np.ravel(changes))
    else:
        d[y] = changes_through_zeros(factors.swapaxes(axis, -1), changes.swapaxes(axis, -1)).swapaxes(axis, -1)


def changes_through_zeros(factors: Array, dfactors: Array) -> Array:
    """The tangent of a running product along the last axis, without dividing."""
    return _changes_through_zeros(factors, dfactors)


@adjoint(changes_through_zeros, composite=True, dtype="same", shape="factors")
def _changes_through_zeros(factors: Array, dfactors: Array) -> Array:
    before = _products_before(factors)
    born = drop_discarded(drop_discarded(before * dfactors, dfactors), before)
    return _chained(born[..., ::-1], factors[..., :0:-1])[..., ::-1]


def _chained(seed: Array, links: Array) -> Array:
    """Solve `later[i] = seed[i] + links[i] * later[i + 1]` by doubling the reach of each entry."""
    later, reach = seed.astype(np.result_type(seed.dtype, links.dtype)), 1
    while reach < seed.shape[-1]:
        ahead = later[..., reach:]
        later[..., :-reach] += drop_discarded(drop_discarded(links * ahead, ahead), links)
        links = links[..., :-reach] * links[..., reach:]
        reach = 2 * reach
    return later


def _starting_from(identity: int, running: Array, axis: Axis) -> Array:
    along = 0 if axis is None else axis
    shape = list(running.shape)
    shape[along] = 1
    return np.concatenate([np.full(shape, identity, running.dtype), running], along)


def _require_axis(x: Array, axis: Axis) -> None:
    if axis is None and np.ndim(x) > 1:
        raise ValueError("For arrays which have more than one dimension ``axis`` argument is required.")


if hasattr(np, "cumulative_sum"):  # from NumPy 2.1

    @adjoint(np.cumulative_sum, composite=True, dtype="same")
    def cumulative_sum(
        x: Array, /, *, axis: Axis = None, dtype: Any = None, out: Array = None, include_initial: bool = False
    ) -> Array:
        _require_axis(x, axis)
        running = np.cumsum(x, axis, dtype)
        return _starting_from(0, running, axis) if include_initial else running

    @adjoint(np.cumulative_prod, composite=True, dtype="same")
    def cumulative_prod(
        x: Array, /, *, axis: Axis = None, dtype: Any = None, out: Array = None, include_initial: bool = False
    ) -> Array:
        _require_axis(x, axis)
        running = np.cumprod(x, axis, dtype)
        return _starting_from(1, running, axis) if include_initial else running
