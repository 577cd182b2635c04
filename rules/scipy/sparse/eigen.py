"""`eigsh`, `eigs` and `svds`: a few eigenpairs of `A x = value * M x`, each differentiated by its own equation.

With `y` the constant left eigenvector, `y* A x / y* M x` is right to one more order than `x` is. So the first
derivative of a Hermitian problem's values needs no solve, and a vector's takes a factorisation only if it is used.
"""

import functools
import inspect
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from tangentish.extend import derivative_order, is_differentiated, unsupported

from ...annotations import Array
from .entries import constant, constant_of, varying
from .formulas import for_each, plainly
from .inverses import Inverse, Map, canonical_columns, is_singular, linear_map, solved
from .iterative import refined
from .operators import Frozen, is_explicit, probe
from .storage import detached

_SLACK = 1e3  # rounding errors within which two eigenvalues count as one


class Pencil:
    """Constant copies of `A` and `M`, and the solves with `A - value * M`."""

    A: Any  # both are matrices, or both are `Frozen`
    M: Any

    def __init__(self, A: Any, M: Any, is_hermitian: bool, dtype: Any) -> None:
        self.is_hermitian, self.dtype = is_hermitian, dtype
        both = A, sparse.eye_array(A.shape[0], dtype=dtype) if M is None else M
        self.is_explicit = all(map(is_explicit, both))
        if not (self.is_explicit or is_hermitian):
            unsupported("the left eigenvectors of a LinearOperator are not known; pass a matrix, or use eigsh")
        self.A, self.M = (canonical_columns(each, dtype) if self.is_explicit else Frozen(each, dtype) for each in both)
        for each in (self.A, self.M) if is_hermitian and self.is_explicit else ():
            if abs(each - each.conj().T).max() > np.sqrt(np.finfo(dtype).eps) * abs(each).max():
                unsupported("a matrix is not Hermitian; use eigs")

    def left_vector(self, value: Any, x: Array) -> Array:
        """By inverse iteration, from just beside the value."""
        if self.is_hermitian:
            return x
        beside = value + _SLACK * np.finfo(self.dtype).eps * (abs(value) + abs(self.A).max() / abs(self.M).max())
        factors, y = linalg.splu(canonical_columns(self.A - beside * self.M, self.dtype)), x
        for _ in range(3):
            y = factors.solve(self.M.conj().T @ y, "H")
            y = y / np.linalg.norm(y)
        if not abs(np.vdot(y, self.M @ x)) > np.finfo(self.dtype).eps ** 0.4 * np.linalg.norm(self.M @ x):
            unsupported("an eigenvalue is defective, and has no derivative")
        return y

    def inverse(self, value: Any, x: Array, y: Array) -> Inverse:
        """It solves `(A - value * M) z = b` for any `b` in the range, with some multiple of `x` in `z`.

        A repeated value has none. As for dense matrices, forward mode then gives NaN, and reverse mode refuses.
        """
        factorise = functools.cache(functools.partial(self._pinned, value, x, y))

        def solve(b: Array, trans: str) -> Array | None:
            if not self.is_explicit:
                return self._deflated(value, x, b)
            factors, rows, columns = factorise()
            if factors is None:
                return None
            z, (given, found) = np.zeros_like(b), (rows, columns) if trans == "N" else (columns, rows)
            z[found] = factors.solve(b[given], trans)
            return z

        def backward(b: Array) -> Array:
            if (z := solve(b, "H")) is None:
                unsupported("the derivative needs that of an eigenvector, and its eigenvalue is repeated")
            return z

        def forward(b: Array) -> Array:
            return np.full_like(b, np.nan) if (z := solve(b, "N")) is None else z

        return Inverse((len(x), len(x)), self.dtype, forward, backward)

    def _pinned(self, value: Any, x: Array, y: Array) -> tuple[Any, Array, Array]:
        """Nelson's method: hold the largest entry of `x` and drop one equation, which keeps the matrix sparse."""
        rows, columns = (np.delete(np.arange(len(x)), np.argmax(np.abs(each))) for each in (y, x))
        matrix = canonical_columns((self.A - value * self.M)[rows][:, columns], self.dtype)
        sizes = canonical_columns((abs(self.A) + abs(value * self.M))[rows][:, columns], self.dtype)
        try:
            factors = linalg.splu(matrix)
        except RuntimeError:
            return None, rows, columns
        return None if is_singular(sizes, factors, _SLACK) else factors, rows, columns

    def _deflated(self, value: Any, x: Array, b: Array) -> Array | None:
        """Iterate on the operator with its null space filled in."""
        shifted, unit = self.A.operator().H - value * self.M.operator().H, x / np.linalg.norm(x)
        scale = np.linalg.norm(shifted.matvec(probe(len(x), self.dtype))) / np.sqrt(len(x))
        filled = linalg.LinearOperator(
            shifted.shape, lambda z: shifted.matvec(z) + scale * unit * np.vdot(unit, z), dtype=self.dtype
        )
        z = refined(linalg.lgmres if np.iscomplexobj(x) else linalg.minres, filled, b, 1e-12)
        limit = np.linalg.norm(b) / (_SLACK * np.finfo(self.dtype).eps * scale)
        return z if z is not None and np.linalg.norm(z) < limit else None


constant(Pencil.left_vector)
constant_of(dtype=Inverse)(Pencil.inverse)


def _pair(value: Any, x: Array, pencil: Pencil, A: Map, M: Map, with_vector: bool) -> tuple[Any, Array]:
    """One eigenvalue with its slopes, and an eigenvector of any length."""
    y = np.ravel(np.asarray(pencil.left_vector(value, x)))
    inverse, order = pencil.inverse(value, x, y), derivative_order()
    for step in range(order):
        Ax, Mx = A(x), M(x)
        quotient = np.vdot(y, Ax) / np.vdot(y, Mx)
        if with_vector or step < order - 1:
            x = x - solved(varying(Ax - quotient * Mx), inverse, False)
    return value + varying(quotient if np.iscomplexobj(value) else np.real(quotient)), x


def _normalised(x: Array, M: Map) -> Array:
    """Keep the length that ARPACK has given it, which is 1 in one of two norms."""
    square = np.real(np.vdot(x, M(x)))
    if abs(square - 1.0) > 1e-3:
        square = np.real(np.vdot(x, x))
    if abs(square - 1.0) > 1e-3:
        unsupported("the eigenvectors are normalised in a way that is not known; pass return_eigenvectors=False")
    return x / np.sqrt(1.0 + varying(square))


def _pairs(values: Array, vectors: Array, A: Any, M: Any, is_hermitian: bool, with_vectors: bool) -> Any:
    mass = (lambda x: x) if M is None else linear_map(M)
    return with_slopes(values, vectors, pencil_of(A, M, is_hermitian, vectors), linear_map(A), mass, with_vectors)


@constant_of(dtype=Pencil)
def pencil_of(A: Any, M: Any, is_hermitian: bool, vectors: Array) -> Pencil:
    return Pencil(A, M, is_hermitian, vectors.dtype)


def with_slopes(values: Array, vectors: Array, pencil: Pencil, A: Map, M: Map, with_vectors: bool) -> Any:
    pairs = [_pair(values[k], vectors[:, k].copy(), pencil, A, M, with_vectors) for k in range(len(values))]
    values = np.array([value for value, _ in pairs], values.dtype)
    if not with_vectors:
        return values
    return values, np.stack([_normalised(x, M) for _, x in pairs]).T


@constant
def found_by(solver: Any, vectors: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    """The arguments by name, and the solver's results with vectors. Without them, it may order the values otherwise."""
    given = dict(inspect.signature(solver).bind(*args, **kwargs).arguments)
    constants = {name: detached(each) if is_explicit(each) else each for name, each in given.items()}
    found = solver(**constants | {vectors: True})
    if solver is linalg.svds or given.get(vectors, True):
        return given, found
    alone = solver(**constants)
    order = np.argmin(np.abs(alone[:, None] - found[0]), axis=1)
    is_matched = len(set(order)) == len(order)
    return given, (found[0][order], found[1][:, order]) if is_matched else _in_order_of(alone, *found)


def _in_order_of(like: Array, values: Array, vectors: Array) -> tuple[Array, Array]:
    order = np.argsort(values)[np.argsort(np.argsort(like))]
    return values[order], vectors[:, order]


@for_each(linalg.eigsh, linalg.eigs)
def eigenpairs(solver: Any, *args: Any, **kwargs: Any) -> Any:
    given, (values, vectors) = found_by(solver, "return_eigenvectors", args, kwargs)
    A, M = given["A"], given.get("M")
    if not is_differentiated((A, M)):
        if is_differentiated((given.get("OPinv"), given.get("Minv"))):
            unsupported("the derivative is taken from A and M, but only an inverse of theirs is differentiated")
        return (values, vectors) if given.get("return_eigenvectors", True) else values
    return _pairs(values, vectors, A, M, solver is linalg.eigsh, given.get("return_eigenvectors", True))


@for_each(linalg.svds)
def svds(solver: Any, *args: Any, **kwargs: Any) -> Any:
    """A singular triplet is an eigenpair of `[[0, A], [A*, 0]]`."""
    given, (u, values, vh) = found_by(solver, "return_singular_vectors", args, kwargs)
    wanted = given.get("return_singular_vectors", True)
    if not plainly(is_explicit, given["A"]) or wanted not in (True, False):
        unsupported("it takes only a matrix, and returns either all of its vectors or none")
    A = sparse.coo_array(given["A"])
    symmetric = sparse.block_array([[None, A], [A.conj().T, None]])
    found = _pairs(values, np.concatenate([u, np.conj(vh).T]) / 2**0.5, symmetric, None, True, wanted)
    if not wanted:
        return found
    values, vectors = found
    return 2**0.5 * vectors[: len(u)], values, 2**0.5 * np.conj(vectors[len(u) :]).T
