"""Recover a sparse matrix from one product for each colour, and notice when its pattern no longer holds.

A branch or an index array may change the pattern between calls. Unless that is ruled out, one more product is taken,
with a vector of irregular weights, and compared with the recovered matrix times that vector (Freivalds' check).
"""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from scipy import sparse

from ..limits import MAX_VARIANTS
from ..runtime.jacobians import OtherLength
from ..tuning import KEPT_SEEDS_BYTES
from .colouring import colour_symmetric, fewest_colours
from .detection import marking, numerical_pattern, structural_pattern, without_rows
from .linear_map import LinearMap

_ROUNDING = 1024  # units in the last place by which the two sides of the check may differ


class Compression:
    """The seeds for one pattern. A few dense rows take a product each from the other side."""

    def __init__(self, pattern: Any, matrix: LinearMap, is_symmetric: bool) -> None:
        self.pattern = pattern = _compact(pattern + pattern.T if is_symmetric else pattern)
        by_columns, by_rows = _split(pattern, bool(matrix.left)), _split(pattern.T.tocsr(), bool(matrix.right))
        self.is_transposed = not matrix.right or (bool(matrix.left) and 2 * by_rows[0] < by_columns[0])
        rows, columns = np.repeat(np.arange(pattern.shape[0]), np.diff(pattern.indptr)), pattern.indices
        if self.is_transposed:
            pattern, rows, columns = pattern.T.tocsr(), columns, rows
        is_dense = (by_rows if self.is_transposed else by_columns)[1]
        self.colours = fewest_colours(without_rows(pattern, is_dense))
        if is_symmetric and (star := colour_symmetric(pattern)).max() < self.colours.max() + is_dense.sum():
            self.colours, is_dense = star, np.zeros_like(is_dense)
            rows, columns = np.where(star[columns] <= star[rows], (rows, columns), (columns, rows))
        self.count, self.dense = int(self.colours.max(initial=0)) + 1, np.flatnonzero(is_dense)
        self.places = self.colours[columns] * pattern.shape[0] + rows  # of each entry among the products
        self.in_dense = np.flatnonzero(is_dense[rows])
        self.dense_places = np.searchsorted(self.dense, rows[self.in_dense]), columns[self.in_dense]
        self.weights = np.random.default_rng(0).uniform(1.0, 2.0, pattern.shape[1])
        self.slack = _ROUNDING
        self.structure: Hashable = None  # that of the call in which the pattern was found
        self.kept_seeds: Any = None

    @property
    def needs_only_seeds(self) -> bool:
        """Whether the matrix follows from its products with `kept_seeds`, from the right."""
        return self.kept_seeds is not None and not (self.is_transposed or len(self.dense))

    def matrix_of(self, entries: Any) -> Any:
        pattern, matrix = self.pattern, object.__new__(sparse.csr_array)  # the constructor's checks are slow
        vars(matrix).update(vars(pattern), data=entries, indices=pattern.indices.copy(), indptr=pattern.indptr.copy())
        return matrix

    def _seeds(self, start: int, stop: int) -> Any:
        if self.kept_seeds is not None:
            return self.kept_seeds[start:stop]
        seeds = (self.colours == np.arange(start, stop)[:, None]).astype(float)
        if stop > self.count:
            seeds[-1] = self.weights
        return seeds

    def evaluate(self, matrix: LinearMap, is_checked: bool = True) -> tuple[Any, float]:
        """The matrix, and its error in the check as a multiple of the rounding unit. None if its shape has changed."""
        matrix = matrix.T if self.is_transposed else matrix
        if not matrix.right or (len(self.dense) and not matrix.left):
            return None, np.inf
        try:
            products = matrix.right(self._seeds, self.count + is_checked, False)
        except OtherLength:
            return None, np.inf
        if products.shape[1] != matrix.shape[0]:
            return None, np.inf
        found = self.matrix_of(products.ravel().take(self.places, mode="wrap"))
        if matrix.left and len(self.dense):
            units = marking(self.dense, matrix.shape[0], 1.0)
            found.data[self.in_dense] = matrix.left(units, len(self.dense), False)[self.dense_places]
        return found, self._error(found.T if self.is_transposed else found, products[-1]) if is_checked else 0.0

    def _error(self, found: Any, expected: Any) -> float:
        unit = np.finfo(expected.dtype).eps
        with np.errstate(all="ignore"):
            gap = np.abs(found @ self.weights - expected)
            rows = np.flatnonzero(gap > self.slack * unit * np.abs(expected))  # where terms may have cancelled
            if not len(rows):
                return 0.0
            sizes = abs(found)
            errors = gap[rows] / (unit * ((sizes @ self.weights)[rows] + np.abs(expected[rows])))
        return float(np.max(errors, initial=0.0, where=np.isfinite(errors)))

    def balance(self, found: Any) -> None:
        """Scale the weights so that the check sees every column equally, whatever its units."""
        sizes = abs(found).max(axis=1 if self.is_transposed else 0).toarray().ravel()
        is_usable = (sizes > 1e-30) & (sizes < 1e30)
        if is_usable.any():
            self.weights = self.weights / np.where(is_usable, sizes, np.median(sizes[is_usable]))
        if self.weights.nbytes * self.count < KEPT_SEEDS_BYTES:
            self.kept_seeds = self._seeds(0, self.count + 1)


def _compact(pattern: Any) -> Any:
    """In CSR form, with sorted indices of 32 bits if they fit."""
    pattern = sparse.csr_array(pattern).sorted_indices()
    if max(pattern.nnz, *pattern.shape) < 2**31:
        pattern.indices, pattern.indptr = pattern.indices.astype(np.int32), pattern.indptr.astype(np.int32)
    return pattern


def _split(pattern: Any, has_other_side: bool) -> tuple[int, Any]:
    """A bound on the number of products, and which rows to take from the other side."""
    counts = np.diff(pattern.indptr)
    descending = np.append(np.sort(counts)[::-1], 0)
    costs = descending + np.arange(len(descending))
    best = int(np.argmin(costs)) if has_other_side and 2 * costs.min() + 8 < costs[0] else 0
    return int(costs[best]), counts > descending[best]


class Patterns:
    """The compressions of one function's Jacobian, by the shapes of its arguments. A pattern only grows."""

    def __init__(self, is_symmetric: bool) -> None:
        self.is_symmetric = is_symmetric
        self.known: dict[Hashable, Compression] = {}

    def matrix(self, key: Hashable, structure: Hashable, linear_map: Callable[[Any], LinearMap]) -> Any:
        """The matrix in CSR form. `linear_map` takes the shape that is expected, or None to find it out.

        Calls with the same `structure`, unless that is None, have the same pattern.
        """
        if known := self.known.get(key):
            is_checked = structure is None or structure != known.structure
            found, error = known.evaluate(linear_map(known.pattern.shape), is_checked)
            if error <= known.slack:
                return found
        matrix = linear_map(None)
        pattern = known.pattern if known and known.pattern.shape == matrix.shape else sparse.csr_array(matrix.shape)
        if 0 in matrix.shape:
            return pattern
        if len(self.known) >= MAX_VARIANTS and not known:
            self.known.clear()
        found, self.known[key] = _from_scratch(matrix, pattern.astype(bool), self.is_symmetric, structure)
        return found


def _from_scratch(matrix: LinearMap, pattern: Any, is_symmetric: bool, structure: Hashable) -> tuple[Any, Compression]:
    try:
        pattern = pattern + structural_pattern(matrix)
    except (ValueError, FloatingPointError):  # some solvers reject a NaN
        structure = None
    found, error = (compression := Compression(pattern, matrix, is_symmetric)).evaluate(matrix)
    if error > compression.slack:  # an operation has hidden a NaN, or the derivative loses many digits
        compression, structure = Compression(pattern + numerical_pattern(matrix), matrix, is_symmetric), None
        found, error = compression.evaluate(matrix)
        compression.slack = max(_ROUNDING, int(4 * error))
    compression.balance(found)
    compression.structure = structure
    return found, compression
