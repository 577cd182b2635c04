"""Rules for scipy.sparse.linalg: solving with a constant sparse matrix."""

from typing import Any

import numpy as np
from scipy.sparse import linalg

from tangentish import d

from .. import adjoint
from ..annotations import Array


@adjoint(linalg.spsolve, linear=True)
def spsolve(x: Array, A: Any, b: Array, permc_spec: Any = None, use_umfpack: bool = True) -> None:
    d[b] = np.conj(linalg.spsolve(A.T, np.conj(d[x]), permc_spec, use_umfpack)).reshape(b.shape)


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
