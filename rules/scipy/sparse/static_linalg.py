"""The solvers in the static form, for a matrix that has a stand-in. The calculus is that of the dynamic rules."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from tangentish import stop_gradient
from tangentish.extend import StandIn

from ...annotations import Array
from ..static_form import leave_to_tape
from .direct import factorise, factors_by, inverse_of
from .eigen import found_by, pencil_of, with_slopes
from .entries import constant_of
from .functions import shift_and_norm, stepper, trajectory
from .inverses import implied
from .iterative import SOLVERS, solution_and_inverse
from .static import Matrix, stand_in


def _dense(b: Any) -> Array:
    return np.asarray(b) if not isinstance(b, Matrix) and np.ndim(b) in (1, 2) else leave_to_tape()


def _typed(value: Any, shape: Any) -> Array:
    """A constant helper's result, as an array whose rank is known."""
    return np.reshape(np.asarray(value), shape)


class Factors(StandIn):
    factors: Any
    matrix: Matrix

    def solve(self, rhs: Array, trans: str = "N") -> Array:
        b, A = _dense(rhs), self.matrix if trans == "N" else self.matrix.T if trans == "T" else self.matrix.conj().T
        x = self.factors.solve(stop_gradient(b), trans)
        return implied(x, lambda x: b - A @ x, inverse_of(self.factors, trans, x.dtype))


@Matrix.replacing(linalg.spsolve)
def spsolve(solver: Any, A: Any, b: Any, permc_spec: Any = None, use_umfpack: bool = True) -> Array:
    columns = _dense(b)
    x = Factors(factors=factorise(stand_in(A).as_constant(), columns, permc_spec), matrix=A).solve(columns)
    return x[:, 0] if x.ndim == 2 and x.shape[1] == 1 else x


@Matrix.replacing(linalg.splu)
def splu(solver: Any, A: Any, *options: Any, **keywords: Any) -> Factors:
    return Factors(factors=factors_by(solver, stand_in(A).as_constant(), *options, **keywords), matrix=A)


@Matrix.replacing(linalg.factorized)
def factorized(solver: Any, A: Any) -> Any:
    return splu(linalg.splu, A).solve


@Matrix.replacing(*SOLVERS)
def iterate(solver: Any, A: Any, b: Array, x0: Array = None, *, M: Any = None, **options: Any) -> tuple[Array, int]:
    if "callback" in options or "shift" in options or "M1" in options or "M2" in options:
        leave_to_tape()
    b, given = np.ravel(_dense(b)), options if M is None else {**options, "M": stand_in(M).as_constant()}
    x, info, inverse = solution_and_inverse(solver, stand_in(A).as_constant(), b, x0, given)
    return implied(_typed(x, b.shape), lambda x: b - A @ x, inverse), info


@constant_of(results=2)
def eigenpairs_by(solver: Any, *args: Any, **kwargs: Any) -> tuple[Array, Array]:
    return found_by(solver, "return_eigenvectors", args, kwargs)[1]  # type: ignore[no-any-return]


@Matrix.replacing(linalg.eigsh, linalg.eigs)
def eigenpairs(
    solver: Any, A: Any, k: int = 6, M: Any = None, *, return_eigenvectors: bool = True, **options: Any
) -> Any:
    if "OPinv" in options or "Minv" in options or "rng" in options:
        leave_to_tape()
    stiffness, mass = stand_in(A).as_constant(), None if M is None else stand_in(M).as_constant()
    values, vectors = eigenpairs_by(solver, stiffness, k, mass, return_eigenvectors=return_eigenvectors, **options)
    values, vectors = _typed(values, -1), _typed(vectors, (A.shape[0], -1))
    pencil = pencil_of(stiffness, mass, solver is linalg.eigsh, vectors)
    return with_slopes(values, vectors, pencil, A.dot, (lambda x: x) if M is None else M.dot, return_eigenvectors)


@Matrix.replacing(linalg.expm_multiply)
def expm_multiply(
    function: Any, A: Any, B: Any, start: Any = None, stop: Any = None, num: Any = None, endpoint: Any = None
) -> Array:
    found, size = shift_and_norm(stand_in(A).as_constant())
    shift = _typed(found, ())
    shifted = (A - shift * sparse.eye_array(A.shape[0], dtype=A.values.dtype)).tocsr()
    return trajectory(stepper(shifted.pattern, shifted.values, shift, size), _dense(B), start, stop, num, endpoint)
