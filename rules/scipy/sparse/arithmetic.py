"""Arithmetic on sparse matrices, their products, and their reductions."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from tangentish.extend import is_differentiated

from ...annotations import Array, Axis
from .construction import diagonal_keys
from .entries import (
    Entries,
    Pattern,
    Shape,
    at,
    constant,
    joined,
    keyed,
    locate,
    merged,
    product_at,
    product_pattern,
    times,
    totals,
    transposed,
    values_at,
    varying,
)
from .formulas import applied, become, dynamic, for_each, formula_of, methods
from .ledger import is_private, ledger_of
from .slopes import dense, entries, expose, variation, variations
from .storage import holds_scalars, is_sparse, storage


@constant
def is_scalar(value: Any) -> bool:
    return not sparse.issparse(value) and np.ndim(value) == 0


# Sums


def _term(result: Any, operand: Any) -> list[Entries]:
    if is_sparse(operand) or not is_differentiated(operand):
        return variations(operand)
    if is_scalar(operand):
        raise NotImplementedError("a differentiated number is added to every entry of a sparse matrix")
    return variations(np.broadcast_to(np.asarray(operand), result.shape))


@formula_of(*methods("__add__ __radd__"))
def add(result: Any, matrix: Any, other: Any) -> list[Entries]:
    return variations(matrix) + _term(result, other)


@formula_of(*methods("__neg__"))
def negative(result: Any, matrix: Any) -> list[Entries]:
    parts = _term(result, matrix)
    pattern, values = joined(result.shape, parts)
    return [Entries(pattern, -values)] if parts else []


@formula_of(*methods("__sub__"))
def subtract(result: Any, matrix: Any, other: Any) -> list[Entries]:
    return variations(matrix) + negative(result, other)


@formula_of(*methods("__rsub__"))
def subtract_from(result: Any, matrix: Any, other: Any) -> list[Entries]:
    return negative(result, matrix) + _term(result, other)


# Entry by entry


@constant
def _repeated(pattern: Pattern, shape: Shape) -> tuple[Pattern, Array]:
    """A pattern of two axes broadcast to a shape, and the position that each new one copies."""
    source, coords = np.arange(len(pattern.keys)), list(pattern.coords)
    for axis, length in enumerate(shape):
        if pattern.shape[axis] != length:
            coords, count = [np.repeat(each, length) for each in coords], len(source)
            source, coords[axis] = np.repeat(source, length), np.tile(np.arange(length), count)
    return at(shape, coords), source


@constant
def _keys_before_broadcasting(pattern: Pattern, shape: Shape) -> Array:
    return np.ravel_multi_index(pattern.coords, (1,) * (len(pattern.shape) - len(shape)) + shape, mode="wrap")


def _beside(result: Any, matrix: Any, other: Any) -> tuple[Entries, Array]:
    """The matrix's entries, broadcast to the result, and the other operand's values at their positions."""
    pattern, values = entries(matrix)
    if is_scalar(other):
        return Entries(pattern, values), other
    shape = keyed(result.shape, ()).shape
    if pattern.shape != shape:
        pattern, source = _repeated(pattern, shape)
        values = values[source]
    keys = _keys_before_broadcasting(pattern, np.shape(other))
    return Entries(pattern, values), values_at(entries(other), keys) if is_sparse(other) else np.ravel(other)[keys]


@formula_of(*methods("multiply"))
def multiply(result: Any, matrix: Any, other: Any) -> list[Entries]:
    if not is_sparse(result):
        return variations(dense(matrix) * dense(other))
    if is_sparse(other) and math.prod(other.shape) > math.prod(matrix.shape):
        matrix, other = other, matrix
    (pattern, values), factors = _beside(result, matrix, other if is_sparse(other) else dense(other))
    return [Entries(pattern, varying(values * factors))]


@formula_of(*methods("__truediv__"))
def divide(result: Any, matrix: Any, other: Any) -> list[Entries]:
    if is_sparse(other) or not is_sparse(result):
        return variations(dense(matrix) / dense(other))
    (pattern, values), divisors = _beside(result, matrix, dense(other))
    return [Entries(pattern, varying(values / divisors))]


@for_each(*methods("__imul__ __itruediv__"))
def scale_in_place(method: Any, matrix: Any, other: Any) -> Any:
    if not is_scalar(other):
        return NotImplemented
    factor = other if method.__name__ == "__imul__" else 1.0 / other
    if holds_scalars(matrix) or (is_private(matrix) and ledger_of(matrix)):
        become(matrix, applied(_scaled_copy, multiply, (matrix, factor), {}))
    else:
        expose(matrix)
        storage(matrix)[...] *= factor
    return matrix


def _scaled_copy(matrix: Any, factor: Any) -> Any:
    copy = matrix.copy()
    copy *= factor
    return copy


def _mapped(function: Any) -> Any:
    def formula(result: Any, matrix: Any, *options: Any, **keywords: Any) -> list[Entries]:
        pattern, values = merged(entries(matrix))
        return [Entries(pattern, varying(function(values)))]

    return formula


# The others, such as `sqrt`, have no slope at a dropped zero. They are followed through SciPy's source.
for _name in ("sin", "tan", "arcsin", "arctan", "sinh", "tanh", "arcsinh", "arctanh", "expm1", "log1p"):
    formula_of(*methods(_name))(_mapped(getattr(np, _name)))
formula_of(*methods("__abs__"))(_mapped(np.abs))


def _linear(function: Any) -> Any:
    def formula(result: Any, matrix: Any, *options: Any, **keywords: Any) -> list[Entries]:
        pattern, values = variation(matrix)
        return [Entries(pattern, function(values))]

    return formula


for _name in ("conjugate", "real", "imag", "deg2rad", "rad2deg"):
    formula_of(*methods(_name))(_linear(getattr(np, _name)))


@formula_of(*methods("power"))
def power(result: Any, matrix: Any, n: Any, dtype: Any = None) -> list[Entries]:
    if np.real(n) < 1:  # SciPy leaves the dropped zeros alone, although the power has a pole there
        matrix = matrix.copy()
        expose(matrix)
    pattern, values = merged(entries(matrix))
    return [Entries(pattern, varying(values**n))]


def _extreme_of_two(choose: Any) -> Any:
    def formula(result: Any, matrix: Any, other: Any) -> list[Entries]:
        if not is_sparse(other) and (is_differentiated(other) or not is_scalar(other)):
            return variations(choose(dense(matrix), dense(other)))
        operands = [entries(each) for each in (matrix, other) if is_sparse(each)]
        pattern = merged(joined(result.shape, operands)).pattern
        rival = values_at(operands[1], pattern.keys) if is_sparse(other) else other
        return [Entries(pattern, varying(choose(values_at(operands[0], pattern.keys), rival)))]

    return formula


formula_of(*methods("maximum"))(_extreme_of_two(np.maximum))
formula_of(*methods("minimum"))(_extreme_of_two(np.minimum))


# Products


@for_each(*methods("__matmul__"))
def matmul(method: Any, matrix: Any, other: Any) -> Any:
    if not _is_plain_product(matrix, other):
        return applied(method, product, (matrix, other), {})
    pattern, values = entries(matrix)
    return times(values, other, pattern)


@constant
def _is_plain_product(matrix: Any, other: Any) -> bool:
    """Whether it needs nothing of SciPy's own product, which a time loop is better off without."""
    is_array = type(other) is np.ndarray and other.ndim in (1, 2) and other.dtype.kind in "fc"
    return is_array and matrix.ndim == 2 and matrix.shape[0] > 1 and matrix.shape[1] == len(other)


def product(result: Any, left: Any, right: Any) -> list[Entries]:
    if not is_sparse(left):
        second = _as_columns(right)
        return variations(times(second.values, _transposed(dense(left)), transposed(second.pattern)).T)
    first = entries(left)
    if not is_sparse(right):
        return variations(times(first.values, _transposed(dense(right)).T, first.pattern))
    second = _as_columns(right)
    pattern = product_pattern(first.pattern, second.pattern)
    return [Entries(pattern, varying(product_at(first.values, second.values, first.pattern, second.pattern, pattern)))]


def _as_columns(matrix: Any) -> Entries:
    pattern, values = entries(matrix)
    return Entries(transposed(pattern) if matrix.ndim == 1 else pattern, values)


def _transposed(array: Array) -> Array:
    if array.ndim > 2:
        raise NotImplementedError("the dense operand has more than two axes")
    return array.T


@formula_of(*methods("__rmatmul__"))
def reflected_product(result: Any, matrix: Any, other: Any) -> list[Entries]:
    return product(result, other, matrix)


@dynamic(*methods("dot"), sparse.csr_matrix.__mul__)
def dot(self: Any, other: Any) -> Any:
    return self.multiply(other) if is_scalar(other) else self @ other


@dynamic(sparse.csr_matrix.__rmul__)
def reflected_dot(self: Any, other: Any) -> Any:
    return self.multiply(other) if is_scalar(other) else self.__rmatmul__(other)


# Reductions


@constant
def _reduced(pattern: Pattern, shape: Shape, axis: Axis) -> Pattern:
    """The positions in a reduction's result that the entries go to."""
    axes = range(len(shape)) if axis is None else np.atleast_1d(axis) % len(shape)
    kept = tuple(1 if k in axes else length for k, length in enumerate(shape))
    return Pattern(kept, _keys_before_broadcasting(pattern, kept))


@formula_of(*methods("sum"))
def total(result: Any, matrix: Any, axis: Axis = None, dtype: Any = None) -> list[Entries]:
    pattern, values = variation(matrix)
    return [Entries(_reduced(pattern, matrix.shape, axis), values)]


@formula_of(*methods("mean"))
def mean(result: Any, matrix: Any, axis: Axis = None, dtype: Any = None) -> list[Entries]:
    ((pattern, values),) = total(result, matrix, axis)
    return [Entries(pattern, values * (math.prod(result.shape) / math.prod(matrix.shape)))]


@formula_of(*methods("max min nanmax nanmin"))
def extreme(result: Any, matrix: Any, axis: Axis = None, *, explicit: bool = False) -> list[Entries]:
    if explicit:
        expose(matrix)
    pattern, values = merged(entries(matrix))
    lines, extremes = _reduced(pattern, matrix.shape, axis), np.ravel(dense(result))
    is_tied = values == extremes[lines.keys]
    counts = np.maximum(totals(is_tied * 1.0, lines.keys, len(extremes)), 1.0)
    return [Entries(lines, varying(np.where(is_tied, values, 0.0) / counts[lines.keys]))]


@formula_of(*methods("diagonal"))
def diagonal(result: Any, matrix: Any, k: int = 0) -> list[Entries]:
    pattern, values = variation(matrix)
    slots = locate(diagonal_keys(matrix.shape, k), pattern.keys)
    return [Entries(keyed(result.shape, slots[slots >= 0]), values[slots >= 0])]
