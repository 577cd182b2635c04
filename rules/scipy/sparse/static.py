"""The static form's stand-in for a sparse matrix that is built and used, and never changed.

It is only a pattern and its values: nothing that would show a format, or the zeros that SciPy drops, is provided. The
types of the operands must be known when compiling. Whatever is missing here, the dynamic rules do on the tape.
"""

from typing import Any

import numpy as np

from tangentish.extend import StandIn

from ...annotations import Array
from ..static_form import leave_to_tape
from . import plans
from .entries import Pattern, distinct, product_at, product_pattern, times, totals, transposed
from .storage import CLASSES


class Matrix(StandIn):
    adopts = tuple(cls for cls in CLASSES if cls.__name__[:3] not in ("lil", "dok"))  # those are made to be changed

    pattern: Pattern
    values: Array
    is_array: bool | None  # False for the classes in which `*` is the matrix product; None if that is not known

    def adopt(matrix: Any) -> "Matrix":
        pattern, values = plans.entries_of(matrix)
        return Matrix(pattern=pattern, values=np.ravel(np.asarray(values)), is_array=None)

    def having(self, values: Array, pattern: Pattern | None = None) -> "Matrix":
        return Matrix(pattern=self.pattern if pattern is None else pattern, values=values, is_array=self.is_array)

    def as_constant(self) -> Any:
        return plans.columns_of(self.values, self.pattern)

    @property
    def shape(self) -> tuple[int, int]:
        return plans.length(self.pattern, 0), plans.length(self.pattern, 1)

    @property
    def T(self) -> "Matrix":
        return self.transpose()

    def transpose(self) -> "Matrix":
        return self.having(self.values, transposed(self.pattern))

    def conj(self) -> "Matrix":
        return self.having(np.conj(self.values))

    def copy(self) -> "Matrix":
        return self

    def tocsr(self) -> "Matrix":
        pattern, slots = distinct(self.pattern)
        return self.having(totals(self.values, slots, plans.count(pattern)), pattern)

    def asformat(self, format: str | None) -> "Matrix":
        if format is None:
            return self
        return self.tocsr() if format in ("csr", "csc", "coo", "dia", "bsr") else leave_to_tape()

    def sum_duplicates(self) -> None:
        """It changes nothing that a stand-in shows."""

    tocsc, tocoo, conjugate, eliminate_zeros, sort_indices = tocsr, copy, conj, sum_duplicates, sum_duplicates

    def toarray(self) -> Array:
        height, width = self.shape
        return totals(self.values, plans.keys(self.pattern), height * width).reshape(height, width)

    def diagonal(self, k: int = 0) -> Array:
        slots, count = plans.diagonal_slots(self.pattern, k)
        return totals(self.values, slots, count + 1)[:count]

    def sum(self, axis: int | None = None) -> Array:
        if axis is None:
            return np.sum(self.values)
        lines = self.transpose() if axis % 2 == 0 else self
        return lines @ np.ones(lines.shape[1], self.values.dtype) if self.is_array else leave_to_tape()

    def __getitem__(self, index: Any) -> "Matrix":
        rows, columns = index if isinstance(index, tuple) else (index, slice(None))
        ranks = [None if isinstance(each, slice) else np.ndim(each) for each in (rows, columns)]
        if (ranks[0], ranks[1]) not in ((None, None), (None, 1), (1, None), (2, 2)):
            leave_to_tape()
        whole = self.tocsr()
        pattern, source = plans.block_of(whole.pattern, rows, columns)
        return self.having(whole.values[source], pattern)

    def __neg__(self) -> "Matrix":
        return self.having(-self.values)

    def __add__(self, other: Any) -> "Matrix":
        if not isinstance(other, Matrix):
            return self if type(other) is int and other == 0 else leave_to_tape()  # where `sum` starts
        return self.having(np.concatenate([self.values, other.values]), plans.both(self.pattern, other.pattern)).tocsr()

    def __radd__(self, other: Any) -> "Matrix":
        return other + self if isinstance(other, Matrix) else self + other

    def __sub__(self, other: Any) -> "Matrix":
        return self + -other if isinstance(other, Matrix) else leave_to_tape()

    def __rsub__(self, other: Any) -> "Matrix":
        return other - self if isinstance(other, Matrix) else leave_to_tape()

    __iadd__, __isub__ = __add__, __sub__  # only a matrix of lists has them, and that has no stand-in

    def __mul__(self, other: Any) -> Any:
        if not isinstance(other, Matrix) and np.ndim(other) == 0:
            return self.having(self.values * other)
        return self @ other if self.is_array is False else leave_to_tape()

    def __rmul__(self, other: Any) -> Any:
        if isinstance(other, Matrix):
            return other * self
        if np.ndim(other) == 0:
            return self.having(self.values * other)
        return other @ self if self.is_array is False else leave_to_tape()

    def __truediv__(self, other: Any) -> "Matrix":
        is_scalar = not isinstance(other, Matrix) and np.ndim(other) == 0
        return self.having(self.values / other) if is_scalar else leave_to_tape()

    def __matmul__(self, other: Any) -> Any:
        if not isinstance(other, Matrix):
            return times(self.values, np.asarray(other), self.pattern) if np.ndim(other) in (1, 2) else leave_to_tape()
        pattern = product_pattern(self.pattern, other.pattern)
        return self.having(product_at(self.values, other.values, self.pattern, other.pattern, pattern), pattern)

    def __rmatmul__(self, other: Any) -> Any:
        return other @ self if isinstance(other, Matrix) else (self.transpose() @ np.transpose(other)).T

    dot = __matmul__


def stand_in(operand: Any) -> Matrix:
    """The operand, which must be sparse."""
    return operand if isinstance(operand, Matrix) else leave_to_tape()
