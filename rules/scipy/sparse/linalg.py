"""Rules for scipy.sparse.linalg.

The direct solves with a constant matrix are here, and run in the static form. The rest are dynamic rules.
"""

from typing import Any

import numpy as np
from scipy.sparse import linalg

from tangentish import d
from tangentish.extend import advise

from ... import adjoint
from ...annotations import Array
from . import eigen, functions, iterative, least_squares, static_linalg  # noqa: F401
from .direct import factorise

advise(
    "Its steps depend on the matrix's values. Use expm_multiply, eigsh or a solve, or the dense routine.",
    *(f"scipy.sparse.linalg.{name}" for name in ("expm", "lobpcg", "onenormest", "funm_multiply_krylov")),
    follow_source=False,
)

# The constructor only keeps its callbacks, although it may try one to learn the dtype.
adjoint(linalg.LinearOperator, constant=True, dynamic=True, numpy_like=False)


def right_side(A: Any, b: Array) -> Array:
    """A copy of `b`, in which one column is a vector. Having a rule, it keeps a differentiated `A` from passing."""
    columns = b.toarray() if hasattr(b, "toarray") else np.array(b)
    return columns[:, 0].copy() if columns.shape[1:] == (1,) else columns


@adjoint(right_side, linear=True, dtype="same")
def right_side_rule(y: Array, A: Any, b: Array) -> None:
    del A
    d[b] = d[y].reshape(b.shape)


@adjoint(linalg.spsolve, composite=True)
def spsolve(A: Any, b: Array, permc_spec: Any = None, use_umfpack: bool = True) -> Array:
    del use_umfpack
    columns = right_side(A, b)
    return factorise(A, columns, permc_spec).solve(columns)


@adjoint(linalg.spsolve_triangular, linear=True)
def spsolve_triangular(
    x: Array,
    A: Any,
    b: Array,
    lower: bool = True,
    overwrite_A: bool = False,
    overwrite_b: bool = False,
    unit_diagonal: bool = False,
) -> None:
    d[b] = np.conj(linalg.spsolve_triangular(A.T.tocsr(), np.conj(d[x]), not lower, unit_diagonal=unit_diagonal))


@adjoint(linalg.SuperLU.solve, linear=True, shape="rhs")
def solve_factored(x: Array, self: Any, rhs: Array, trans: str = "N") -> None:
    if trans == "N":
        d[rhs] = self.solve(d[x], "H")
    elif trans == "H":
        d[rhs] = self.solve(d[x])
    else:
        d[rhs] = np.conj(self.solve(np.conj(d[x])))
