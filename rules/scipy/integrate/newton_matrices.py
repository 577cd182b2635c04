"""Approximate Jacobians of collocation equations, factorised once and then applied as constant linear maps.

They only set how fast an iteration converges, and that is measured. So differences are good enough for them.
"""

import abc
from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from tangentish import d
from tangentish.extend import colour_columns

from ... import adjoint
from ...annotations import Array
from .collocation import DEGREE, RADAU_MATRIX


class Pattern:
    """The places of a square Jacobian's entries, and groups of its columns that share no row."""

    def __init__(self, entries: Array) -> None:
        places = sparse.csc_array(abs(sparse.csc_array(entries, dtype=float)) + sparse.eye_array(entries.shape[0]))
        places.sort_indices()
        self.rows, self.starts, self.size = places.indices, places.indptr, places.shape[0]
        self.columns = np.repeat(np.arange(self.size), np.diff(self.starts))
        self.is_dense = len(self.rows) > 0.2 * self.size**2
        self.groups = np.arange(self.size) if self.is_dense else colour_columns(places)

    def entries(self, f: Callable[[Array], Array], x: Array, steps: Array) -> Array:
        base = f(x)
        changes = np.array([f(x + steps * (self.groups == group)) - base for group in range(self.groups.max() + 1)])
        return np.nan_to_num(changes[self.groups[self.columns], self.rows] / steps[self.columns])

    def matrix(self, entries: Array) -> Array:
        return sparse.csc_array((entries, self.rows, self.starts), (self.size, self.size))


def dense_jacobian(f: Callable[[Array], Array], x: Array, steps: Array) -> Array:
    return (np.array([f(each) for each in x + np.diag(steps)]) - f(x)).T / steps


def dependence(f: Callable[[Array], Array], x: Array, steps: Array) -> Array:
    """A sparse matrix, with a 1 where a step in the column's variable changes the row's value."""
    base, places = f(x), np.arange(len(x))
    rows = [np.flatnonzero(f(x + steps * (places == column)) != base) for column in places]
    starts = np.cumsum([0, *map(len, rows)])
    return sparse.csc_array((np.ones(starts[-1]), np.concatenate(rows), starts), (len(x), len(x)))


class Inverse(abc.ABC):
    @abc.abstractmethod
    def apply(self, x: Array, is_adjoint: bool = False) -> Array:
        """The product of the inverse, or of its conjugate transpose, with `x`, in the shape of `x`."""


class DenseInverse(Inverse):
    """Of a matrix, or of a block-diagonal one that is given as a stack."""

    def __init__(self, matrix: Array) -> None:
        self.inverse = np.linalg.inv(matrix)

    def apply(self, x: Array, is_adjoint: bool = False) -> Array:
        inverse = self.inverse.swapaxes(-1, -2).conj() if is_adjoint else self.inverse
        return (inverse @ x.reshape(*inverse.shape[:-1], 1)).reshape(x.shape)


class SparseInverse(Inverse):
    def __init__(self, matrix: Array) -> None:
        self.factors = splu(matrix)

    def apply(self, x: Array, is_adjoint: bool = False) -> Array:
        return self.factors.solve(x.ravel(), "H" if is_adjoint else "N").reshape(x.shape)


def coupled_inverse(h: float, jacobians: Array) -> Inverse:
    """For a Radau step, with a dense Jacobian for each stage."""
    size, jacobians = DEGREE * jacobians.shape[-1], np.where(np.isfinite(jacobians), jacobians, 0.0)
    return DenseInverse(np.eye(size) - np.einsum("ij,jab->iajb", h * RADAU_MATRIX, jacobians).reshape(size, size))


_EIGENVALUES, _EIGENVECTORS = np.linalg.eig(RADAU_MATRIX)
_TO_EIGENVECTORS = np.linalg.inv(_EIGENVECTORS)


class DecoupledInverse(Inverse):
    """For a Radau step with one Jacobian. In the eigenvectors of the method's matrix, the stages fall apart."""

    def __init__(self, h: float, pattern: Pattern, entries: Array) -> None:
        self.is_real = np.isrealobj(entries)
        kept = (_EIGENVALUES.imag >= 0) | (not self.is_real)  # one of a conjugate pair stands for both
        self.before = _TO_EIGENVECTORS[kept]
        self.after = (_EIGENVECTORS * (1 + (self.is_real & (_EIGENVALUES.imag > 0))))[:, kept]
        blocks = (pattern.rows == pattern.columns) - h * _EIGENVALUES[kept, None] * entries
        self.blocks: Inverse
        if pattern.is_dense:
            self.blocks = DenseInverse(np.array([pattern.matrix(each).toarray() for each in blocks]))
        else:
            offsets = np.arange(len(blocks))[:, None]
            rows, starts = pattern.rows + offsets * pattern.size, pattern.starts[:-1] + offsets * len(entries)
            self.blocks = SparseInverse(sparse.csc_array((blocks.ravel(), rows.ravel(), np.append(starts, rows.size))))

    def apply(self, x: Array, is_adjoint: bool = False) -> Array:
        before, after = (self.after.conj().T, self.before.conj().T) if is_adjoint else (self.before, self.after)
        product = after @ self.blocks.apply(before @ x, is_adjoint)
        return product.real.copy() if self.is_real else product


def apply_inverse(x: Array, inverses: Sequence[Inverse], number: int, is_adjoint: bool = False) -> Array:
    return inverses[number].apply(x, is_adjoint)


@adjoint(apply_inverse, linear=True, dtype="same", shape="x")
def apply_inverse_rule(y: Array, x: Array, inverses: object, number: int, is_adjoint: bool = False) -> None:
    d[x] = apply_inverse(d[y], inverses, number, not is_adjoint)  # type: ignore[arg-type]
