"""A sparse matrix as a constant pattern with differentiable values, and the few operations that have formulas."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from tangentish import d

from ... import adjoint
from ...annotations import Array

Function = TypeVar("Function", bound=Callable[..., Any])
Shape = tuple[int, ...]


def constant(function: Function) -> Function:
    """Run a helper off the tape. What it computes has no slope, but a value that it only moves keeps its own."""
    return constant_of()(function)


def constant_of(**result: Any) -> Callable[[Function], Function]:
    """The same, with declarations about the result for the static form."""

    def declare(function: Function) -> Function:
        adjoint(function, constant=True, numpy_like=False, unsearched=True, **result)
        return function

    return declare


class Pattern:
    """Positions in a matrix, which may repeat. A *key* is an index into the flattened matrix; a vector is one row."""

    def __init__(self, shape: Shape, keys: Array) -> None:
        self.shape: Shape = (1,) * (2 - len(shape)) + tuple(map(int, shape))
        self.keys: Array = np.asarray(keys, np.int64).ravel()

    @functools.cached_property
    def coords(self) -> tuple[Array, ...]:
        return np.unravel_index(self.keys, self.shape) if self.keys.size else (self.keys,) * len(self.shape)

    @functools.cached_property
    def transposed(self) -> "Pattern":
        rows, columns = self.coords[-2:]
        return Pattern(self.shape[::-1], columns * self.shape[0] + rows)

    @functools.cached_property
    def _skeleton(self) -> Any:
        if len(self.shape) > 2:
            raise NotImplementedError("a product of sparse arrays with more than two axes is not supported")
        return sparse.coo_array((np.zeros(self.keys.size), self.coords), self.shape)

    def matrix(self, values: Array) -> Any:
        filled = object.__new__(sparse.coo_array)  # the constructor would check the positions again
        vars(filled).update(vars(self._skeleton), data=np.ascontiguousarray(values))
        return filled


class Entries(NamedTuple):
    """One value for each position. The values of a position that repeats add up."""

    pattern: Pattern
    values: Array


# Patterns


@constant
def keyed(shape: Shape, keys: Array) -> Pattern:
    return Pattern(shape, keys)


@constant
def at(shape: Shape, coords: Any) -> Pattern:
    coords = tuple(np.asarray(each, np.int64) for each in coords)
    return Pattern(shape, np.ravel_multi_index(coords, shape) if all(each.size for each in coords) else ())


@constant_of(dtype=Pattern)
def transposed(pattern: Pattern) -> Pattern:
    return pattern.transposed


@constant_of(results=2, dtype=(Pattern, np.intp), rank=(None, 1))
def distinct(pattern: Pattern) -> tuple[Pattern, Array]:
    """The positions in order and without repeats, and where each of the given ones is among them."""
    keys, slots = np.unique(pattern.keys, return_inverse=True)
    return Pattern(pattern.shape, keys), slots


@constant
def locate(known: Array, keys: Array) -> Array:
    """The index of each key among the known ones, which are in order; -1 if it is absent."""
    slots = np.searchsorted(known, keys)
    return np.where(known.take(slots, mode="clip") == keys, slots, -1) if len(known) else slots - 1


@constant_of(dtype=Pattern)
def product_pattern(left: Pattern, right: Pattern) -> Pattern:
    one, other = (each.matrix(np.ones(each.keys.size, np.float32)).tocsr() for each in (left, right))
    reached = (one @ other).tocoo()
    return at(reached.shape, reached.coords)


# Operations with formulas


def varying(values: Array) -> Array:
    """Zeros with the slopes of the values: `values - stop_gradient(values)`, even if they are infinite."""
    return np.zeros(np.shape(values), np.result_type(values))


@adjoint(varying, elementwise=True, dtype="same")
def varying_rule(y: Array, values: Array) -> None:
    d[values] = d[y]


def totals(values: Array, slots: Array, count: int) -> Array:
    """The sum of the values in each of `count` slots."""
    if np.iscomplexobj(values):
        return totals(values.real, slots, count) + 1j * totals(values.imag, slots, count)
    return np.bincount(slots, values, count).astype(values.dtype, copy=False)


@adjoint(totals, linear=True, dtype="same", rank=1)
def totals_rule(y: Array, values: Array, slots: Array, count: int) -> None:
    del count
    d[values] = d[y][slots]


def times(values: Array, x: Array, pattern: Pattern) -> Array:
    """A sparse matrix times a dense vector or matrix."""
    return np.reshape(pattern.matrix(values) @ x, pattern.shape[:1] + x.shape[1:])


def outer_at(u: Array, v: Array, pattern: Pattern) -> Array:
    """The entries of `u @ v.T` at the positions, where a vector is one column."""
    rows, columns = pattern.coords
    if u.ndim == 1:
        return u[rows] * v[columns]
    total = np.zeros(len(rows), np.result_type(u, v))
    for one, other in zip(u.T, v.T, strict=True):
        total += one[rows] * other[columns]
    return total


@adjoint(times, multilinear=True, dtype="same", rank=lambda x: x)
def times_rule(y: Array, values: Array, x: Array, pattern: Pattern) -> None:
    d[values] = outer_at(d[y], np.conj(x), pattern)
    d[x] = times(np.conj(values), d[y], transposed(pattern))


@adjoint(outer_at, multilinear=True, dtype="same", rank=1)
def outer_at_rule(y: Array, u: Array, v: Array, pattern: Pattern) -> None:
    d[u] = times(d[y], np.conj(v), pattern)
    d[v] = times(d[y], np.conj(u), transposed(pattern))


def product_at(a: Array, b: Array, left: Pattern, right: Pattern, wanted: Pattern) -> Array:
    """The wanted entries of the product of two sparse matrices, which have the values `a` and `b`."""
    if not wanted.keys.size:
        return np.zeros(0, np.result_type(a, b))
    product = sparse.csr_matrix(left.matrix(a).tocsr() @ right.matrix(b).tocsr())
    product.sort_indices()
    return np.array(product[wanted.coords]).ravel()


@adjoint(product_at, multilinear=True, dtype="same", rank=1)
def product_at_rule(y: Array, a: Array, b: Array, left: Pattern, right: Pattern, wanted: Pattern) -> None:
    d[a] = product_at(d[y], np.conj(b), wanted, transposed(right), left)
    d[b] = product_at(np.conj(a), d[y], transposed(left), wanted, right)


# Entries


@constant
def _end_to_end(shape: Shape, parts: list[Entries]) -> tuple[Pattern, list[Array]]:
    return Pattern(shape, np.concatenate([part.pattern.keys for part in parts])), [part.values for part in parts]


def joined(shape: Shape, parts: list[Entries]) -> Entries:
    """The sum of the parts, whose keys are taken to be for this shape."""
    if not parts:
        return Entries(keyed(shape, ()), np.zeros(0))
    pattern, values = _end_to_end(shape, parts)
    return Entries(pattern, values[0] if len(values) == 1 else np.concatenate(values))


def merged(entries: Entries) -> Entries:
    """The same matrix with its positions in order and without repeats."""
    pattern, slots = distinct(entries.pattern)
    return Entries(pattern, totals(entries.values, slots, pattern.keys.size))


def selected(entries: Entries, mask: Array) -> Entries:
    return Entries(keyed(entries.pattern.shape, entries.pattern.keys[mask]), entries.values[mask])


def values_at(entries: Entries, keys: Array) -> Array:
    """The matrix's values at these keys, with zeros where it has none."""
    pattern, values = merged(entries)
    return np.concatenate([values, np.zeros(1, values.dtype)])[locate(pattern.keys, keys)]


@constant
def spread(array: Array) -> Entries:
    """Every entry of a dense array, which must be in C order so that they are not copied."""
    return Entries(Pattern(np.shape(array), np.arange(np.size(array))), array.reshape(-1))
