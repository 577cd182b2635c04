"""Banded solvers. Row `r` of the storage holds the entries `a[j + r - above, j]`, and its corners are unused."""

from typing import Any

import numpy as np
import scipy.linalg

from tangentish import d

from .. import adjoint
from ..annotations import Array
from ..numpy.precision import as_floats
from .linalg_solvers import as_columns, checked, refuse_stacks


def band_rows(below: int, above: int, size: int) -> tuple[Array, Array]:
    """The matrix row of each stored entry, and whether the matrix has such a row."""
    rows = np.arange(size) + np.arange(-above, below + 1)[:, None]
    return np.clip(rows, 0, size - 1), (rows >= 0) & (rows < size)


adjoint(band_rows, constant=True, results=2, dtype=(np.intp, np.bool_), rank=(2, 2))


def _dagger_bands(below: int, above: int, bands: Array) -> Array:
    rows, inside = band_rows(above, below, bands.shape[1])
    return np.where(inside, np.conj(bands[np.arange(below + above, -1, -1)[:, None], rows]), 0.0)


def _bands_of_product(below: int, above: int, left: Array, right: Array) -> Array:
    """The bands of `left @ dagger(right)`."""
    rows, inside = band_rows(below, above, left.shape[0])
    return np.where(inside, np.vecdot(right, left[rows]), 0.0)


def solve_bands(below: int, above: int, bands: Array, b: Array) -> Array:
    common = np.result_type(bands, b, 1.0)  # SciPy divides b in place for a 1 x 1 matrix
    return scipy.linalg.solve_banded((below, above), bands, np.asarray(b, common), check_finite=False)


@adjoint(solve_bands, dtype="float", shape="b")
def solve_bands_rule(x: Array, below: int, above: int, bands: Array, b: Array) -> None:
    d[b] = solve_bands(above, below, _dagger_bands(below, above, bands), d[x])
    d[bands] = _bands_of_product(below, above, -as_columns(d[b], b.ndim), as_columns(x, b.ndim))


@adjoint(scipy.linalg.solve_banded, composite=True)
def solve_banded(
    l_and_u: Any, ab: Array, b: Array, overwrite_ab: bool = False, overwrite_b: bool = False, check_finite: bool = True
) -> Array:
    refuse_stacks(ab)
    refuse_stacks(b)
    ab, b = checked(as_floats(ab), check_finite), checked(as_floats(b), check_finite)
    return solve_bands(int(l_and_u[0]), int(l_and_u[1]), ab, b)


def _widths(bands: Array, lower: bool) -> tuple[int, int]:
    return (bands.shape[0] - 1, 0) if lower else (0, bands.shape[0] - 1)


def solve_positive_bands(bands: Array, b: Array, lower: bool) -> Array:
    return scipy.linalg.solveh_banded(bands, b, lower=lower, check_finite=False)


@adjoint(solve_positive_bands, dtype="float", shape="b")
def solve_positive_bands_rule(x: Array, bands: Array, b: Array, lower: bool) -> None:
    d[b] = solve_positive_bands(bands, d[x], lower)
    below, above = _widths(bands, lower)
    back, columns = -as_columns(d[b], b.ndim), as_columns(x, b.ndim)
    both = _bands_of_product(below, above, back, columns) + _bands_of_product(below, above, columns, back)
    d[bands] = np.where(np.arange(bands.shape[0])[:, None] == above, 0.5 * both, both)


@adjoint(scipy.linalg.solveh_banded, composite=True, dtype="float")
def solveh_banded(
    ab: Array,
    b: Array,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    lower: bool = False,
    check_finite: bool = True,
) -> Array:
    refuse_stacks(ab)
    refuse_stacks(b)
    return solve_positive_bands(checked(ab, check_finite), checked(b, check_finite), lower)


@adjoint(scipy.linalg.cholesky_banded, composite=True, dtype="float", shape="ab")
def cholesky_banded(ab: Array, overwrite_ab: bool = False, lower: bool = False, check_finite: bool = True) -> Array:
    """By way of the dense matrix."""
    refuse_stacks(ab)
    ab = checked(ab, check_finite)
    below, above = _widths(ab, lower)
    rows, inside = band_rows(below, above, ab.shape[1])
    columns = np.broadcast_to(np.arange(ab.shape[1]), ab.shape)
    dense = np.zeros((ab.shape[1], ab.shape[1]), ab.dtype)
    dense[rows[inside], columns[inside]] = ab[inside]
    return np.where(inside, np.linalg.cholesky(dense, upper=not lower)[rows, columns], ab)


@adjoint(scipy.linalg.cho_solve_banded, composite=True)
def cho_solve_banded(cb_and_lower: Any, b: Array, overwrite_b: bool = False, check_finite: bool = True) -> Array:
    bands, lower = cb_and_lower
    refuse_stacks(bands)
    refuse_stacks(b)
    bands, b = checked(bands, check_finite), checked(b, check_finite)
    below, above = _widths(bands, lower)
    other, width = _dagger_bands(below, above, bands), below + above
    return solve_bands(0, width, other if lower else bands, solve_bands(width, 0, bands if lower else other, b))
