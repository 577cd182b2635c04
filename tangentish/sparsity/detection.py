"""Find which outputs depend on which inputs.

A NaN in a seed reaches every output that depends on its input, even through a slope that happens to be zero. Inputs
are probed in blocks, which are split level by level. Blocks that share no output are probed together, so the number of
products grows with the logarithm of the size.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from ..tuning import DENSE_ROW, SPARSITY_SPLIT
from .colouring import colour_columns
from .linear_map import LinearMap, Multiply


def structural_pattern(matrix: LinearMap) -> Any:
    """A boolean CSR array."""
    if not matrix.right:
        return structural_pattern(matrix.T).T.tocsr()
    (height, length), width = matrix.shape, 1
    while width < length:
        width *= SPARSITY_SPLIT
    pattern, dense = sparse.csr_array(np.ones((height, 1), bool)), np.zeros(height, bool)
    while True:
        width = max(1, width // SPARSITY_SPLIT)
        pattern = _refined(matrix.right, pattern, np.arange(length) // width)
        if width == 1:
            break
        counts = np.diff(pattern.indptr)
        if matrix.left and np.count_nonzero(dense | (counts > DENSE_ROW)) <= counts.max(initial=0) * SPARSITY_SPLIT:
            dense |= counts > DENSE_ROW  # they would make all blocks conflict, and take one product each instead
            pattern = without_rows(pattern, dense)
    if not matrix.left or not len(rows := np.flatnonzero(dense)):
        return pattern
    found, columns = np.nonzero(np.isnan(matrix.left(marking(rows, height, np.nan), len(rows), True)))
    return pattern + pattern_of(rows[found], columns, matrix.shape)


def _refined(multiply: Multiply, coarse: Any, blocks: Any) -> Any:
    """The pattern of the given blocks of inputs, from that of their parents."""
    colours, count = colour_columns(coarse), int(blocks[-1]) + 1
    probes = colours[blocks // SPARSITY_SPLIT] * SPARSITY_SPLIT + blocks % SPARSITY_SPLIT

    def seeds(start: int, stop: int) -> Any:
        return np.where(probes == np.arange(start, stop)[:, None], np.nan, 0.0)

    is_hit = np.isnan(multiply(seeds, int(probes.max()) + 1, True))
    rows, parents = (np.repeat(each.astype(np.intp), SPARSITY_SPLIT) for each in coarse.nonzero())
    parts = np.arange(len(rows)) % SPARSITY_SPLIT
    exists = parents * SPARSITY_SPLIT + parts < count
    rows, parents, parts = rows[exists], parents[exists], parts[exists]
    kept = is_hit[colours[parents] * SPARSITY_SPLIT + parts, rows]
    return pattern_of(rows[kept], (parents * SPARSITY_SPLIT + parts)[kept], (coarse.shape[0], count))


def numerical_pattern(matrix: LinearMap) -> Any:
    """The entries that are not zero at this point, from one product for each column. Memory stays bounded."""
    if not matrix.right:
        return numerical_pattern(matrix.T).T.tocsr()
    (height, length), parts = matrix.shape, []
    for columns in np.array_split(np.arange(length), min(length, 1 + height * length // 2**22)):
        parts.append(sparse.csr_array(matrix.right(marking(columns, length, 1.0), len(columns), False) != 0))
    return sparse.vstack(parts).T.tocsr()


def marking(places: Any, length: int, mark: float) -> Callable[[int, int], Any]:
    """Seeds that each have the mark in one of the places."""
    return lambda start, stop: np.where(places[start:stop, None] == np.arange(length), mark, 0.0)


def pattern_of(rows: Any, columns: Any, shape: tuple[int, int]) -> Any:
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape=shape)


def without_rows(pattern: Any, is_dropped: Any) -> Any:
    rows, columns = pattern.nonzero()
    return pattern_of(rows[~is_dropped[rows]], columns[~is_dropped[rows]], pattern.shape)
