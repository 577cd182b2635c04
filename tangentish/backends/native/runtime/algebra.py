"""Matrix products, binary search, and factorisations that are too small to be worth a call into LAPACK."""

import math
from typing import Any

from .... import tuning
from ..llvm.translate import Subroutine
from .blas import IS_LINKED, product_in_blas
from .memory import ask
from .signals import now
from .views import count_matrices, matrix_at, wide_zero
from .workspace import Header

_MAX_IN_LOOPS = tuning.MAX_PRODUCT_IN_LOOPS if IS_LINKED else tuning.MAX_PRODUCT_WITHOUT_BLAS
_MAX_IN_BLAS = tuning.MAX_PRODUCT_IN_BLAS if IS_LINKED else _MAX_IN_LOOPS


@Subroutine
def factorise(lu: Any, rows: Any) -> Any:
    """Overwrite a matrix with its LU factors, and `rows` with the swaps made. Returns the determinant, or NaN."""
    size, determinant = lu.shape[0], 1.0
    for k in range(size):
        best = k
        for i in range(k + 1, size):
            if abs(lu[i, k]) > abs(lu[best, k]):
                best = i
        rows[k] = best
        if best != k:
            determinant = -determinant
            for j in range(size):
                lu[k, j], lu[best, j] = lu[best, j], lu[k, j]
        pivot = lu[k, k]
        if not 1e-30 < abs(pivot) < 1e30:  # leave a singular or badly scaled matrix to LAPACK
            return math.nan
        determinant = determinant * pivot if abs(determinant) > 1e-270 else 0.0  # a subnormal would lose digits
        for i in range(k + 1, size):
            lu[i, k] /= pivot
            for j in range(k + 1, size):
                lu[i, j] -= lu[i, k] * lu[k, j]
    return determinant


@Subroutine
def substitute(triangle: Any, x: Any, is_lower: bool, has_unit_diagonal: bool) -> bool:
    """Overwrite the columns of `x` with the solutions for them, unless the triangle is singular."""
    size, columns = x.shape
    for step in range(size):
        i = step if is_lower else size - 1 - step
        pivot = 1.0 if has_unit_diagonal else triangle[i, i]
        if pivot == 0:
            return False
        for j in range(columns):
            rest = x[i, j]
            for k in range(0 if is_lower else i + 1, i if is_lower else size):
                rest -= triangle[i, k] * x[k, j]
            x[i, j] = rest / pivot
    return True


@Subroutine
def solve_factorised(lu: Any, rows: Any, x: Any) -> None:
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            x[i, j], x[rows[i], j] = x[rows[i], j], x[i, j]
    substitute(lu, x, True, True)
    substitute(lu, x, False, False)


@Subroutine
def cholesky(a: Any) -> bool:
    """Overwrite the lower triangle with its factor, if the matrix is positive definite."""
    for i in range(a.shape[0]):
        for j in range(i + 1):
            rest = a[i, j]
            for k in range(j):
                rest -= a[i, k] * a[j, k]
            if i == j and not rest > 0:
                return False
            a[i, j] = math.sqrt(rest) if i == j else rest / a[j, j]
    return True


@Subroutine
def multiply(memory: Any, a: Any, b: Any, product: Any) -> None:
    """Write `a @ b` into `product`. Each operand is one matrix, or a stack as long as the product's.

    Of an operand that is too large, the leading block is meant.
    """
    add_product(memory, a, b, product, 0.0)


@Subroutine
def add_product(memory: Any, a: Any, b: Any, total: Any, sign: Any) -> None:
    """The same, but add the product with this sign. A sign of 0 overwrites."""
    rows, inner, columns = total.shape[-2], min(a.shape[-1], b.shape[-2]), total.shape[-1]
    work = rows * inner * columns
    if work > _MAX_IN_BLAS and not (sign and IS_LINKED):
        ask(memory, "multiply", a, b, total, sign)
    elif work > _MAX_IN_LOOPS:
        for place in range(count_matrices(total)):
            product_in_blas(matrix_at(a, place), matrix_at(b, place), inner, matrix_at(total, place), sign)
    else:
        for place in range(count_matrices(total)):
            _add_in_loops(matrix_at(a, place), matrix_at(b, place), inner, matrix_at(total, place), sign)
    if work > tuning.MAX_PRODUCT_IN_ONE_THREAD:
        memory[Header.LAST_BLAS] = now()


@Subroutine
def _add_in_loops(a: Any, b: Any, inner: Any, total: Any, sign: Any) -> None:
    for i in range(total.shape[0]):
        for j in range(total.shape[1]):
            entry = wide_zero(total)
            for k in range(inner):
                entry += a[i, k] * b[k, j]
            total[i, j] = entry if not sign else total[i, j] + entry if sign > 0 else total[i, j] - entry


@Subroutine
def count_before(ordered: Any, value: Any, is_right: Any) -> Any:
    """`np.searchsorted` for one value. It first tries the place that even spacing would give."""
    low, high = 0, ordered.shape[0]
    if high > 2 and ordered[0] < value < ordered[high - 1]:
        share = (float(value) - ordered[0]) / (float(ordered[high - 1]) - ordered[0])
        guess = int(share * (high - 1)) if 0 <= share < 1 else 0
        if ordered[guess] < value < ordered[min(guess + 1, high - 1)]:
            return guess + 1
    while low < high:
        middle = (low + high) // 2
        entry = ordered[middle]
        is_before = entry < value or (is_right and entry == value)
        if value != value:  # NaN is last in the order
            is_before = is_right or entry == entry
        low, high = (middle + 1, high) if is_before else (low, middle)
    return low
