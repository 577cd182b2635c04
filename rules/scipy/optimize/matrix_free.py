"""Solve with a large Jacobian that is known only by its products with vectors."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from tangentish import d
from tangentish.extend import unsupported

from ... import adjoint
from ...annotations import Array

Product = Callable[[Array], Array]

MOST_DENSE_UNKNOWNS = 200  # up to here, a Jacobian is formed and inverted


class Jacobian:
    """A square matrix, refused with the cause `singular` if it is that.

    Krylov iterations get as many products as it would take to assemble the matrix. If they need more, its nonzero
    entries are assembled and factorised. Without a transposed product it must be symmetric positive definite.
    """

    def __init__(self, size: int, product: Product, transposed: Product | None, singular: str) -> None:
        self.size, self.product, self.transposed, self.singular = size, product, transposed, singular
        self.factors: Any = None
        probes = np.random.default_rng(0).normal(size=(4, size))
        self.row_sizes = np.max([np.abs(product(probe)) for probe in probes], 0)
        self.column_sizes = np.max([np.abs(transposed(each)) for each in probes], 0) if transposed else self.row_sizes
        if not np.all(np.isfinite(self.row_sizes) & (self.row_sizes > 0)):
            unsupported(singular)
        # The inverse stretches a random vector along the directions in which the matrix is nearest to singular.
        if not np.max(np.abs(self.solve(self.row_sizes * probes[0, ::-1], accuracy=1e-5))) < 1e12:
            unsupported(singular)

    def solve(self, b: Array, is_transposed: bool = False, accuracy: float = 1e-11) -> Array:
        if not np.any(b) or not np.all(np.isfinite(b)):
            return np.full(self.size, np.nan if np.any(b) else 0.0)
        if self.factors is None:
            if (x := self._iterated(b, is_transposed, accuracy)) is not None:
                return x
            self.factors = self._factorised()
        return self.factors.solve(np.asarray(b, np.float64), "T" if is_transposed else "N")

    def _iterated(self, b: Array, is_transposed: bool, accuracy: float) -> Array:
        """The solution, or None if the iterations do not find it."""
        product = (self.transposed if is_transposed else self.product) if self.transposed else self._definite_product
        operator = linalg.LinearOperator((self.size, self.size), product, dtype=np.float64)
        if self.transposed:
            x, failure = linalg.gcrotmk(operator, b, rtol=accuracy, atol=0.0, maxiter=self.size // 20)
        else:
            x, failure = linalg.cg(operator, b, rtol=accuracy, atol=0.0, maxiter=self.size)
        # The solvers go by the norm of the residual, which overlooks equations that are in small units.
        sizes = (self.column_sizes if is_transposed else self.row_sizes) * np.max(np.abs(x)) + np.abs(b)
        return None if failure or not np.all(np.abs(product(x) - b) <= 1e3 * accuracy * sizes) else x

    def _definite_product(self, direction: Array) -> Array:
        image = self.product(direction)
        if direction @ image < 0:
            unsupported(self.singular)
        return image

    def _factorised(self) -> Any:
        places, entries = [], []
        for k in range(self.size):
            column = self.product(np.eye(1, self.size, k)[0])
            places.append(np.flatnonzero(column))
            entries.append(column[places[-1]])
        starts = np.cumsum([0, *map(len, places)])
        matrix = sparse.csc_array((np.concatenate(entries), np.concatenate(places), starts), (self.size, self.size))
        try:
            return linalg.splu(matrix)
        except RuntimeError:
            unsupported(self.singular)


class Inverse:
    """Stands for the inverse of a `Jacobian` in differentiated code.

    The products refer to the callback's parameters. They read only their values, so the tape is not to find them here.
    """

    def __init__(self, jacobian: Jacobian) -> None:
        _JACOBIANS[self] = jacobian


_JACOBIANS: weakref.WeakKeyDictionary[Inverse, Jacobian] = weakref.WeakKeyDictionary()


def apply_inverse(inverse: Any, b: Array, is_transposed: bool) -> Array:
    """Multiply a vector by an inverse, which is a matrix or an `Inverse`."""
    if isinstance(inverse, Inverse):
        return _JACOBIANS[inverse].solve(b, is_transposed)
    return b @ inverse if is_transposed else inverse @ b


@adjoint(apply_inverse, linear=True, dtype=np.float64, shape="b")
def apply_inverse_rule(y: Array, inverse: Any, b: Array, is_transposed: bool) -> None:
    d[b] = apply_inverse(inverse, d[y], not is_transposed)
