"""`lsqr` and `lsmr`, by the normal equations. Where the solution is not unique, it is the one nearest to `x0`."""

from typing import Any

import numpy as np
from scipy.sparse import linalg

from tangentish.extend import derivative_order, is_differentiated, unsupported

from ...annotations import Array
from ..attaching import by_name, without_derivative
from .entries import constant, varying
from .formulas import for_each, plainly
from .inverses import Inverse, Map, linear_map, solved
from .operators import Frozen
from .storage import detached

_CONVERGED = (0, 1, 2, 4, 5)  # among the values of `istop`
_TOLERANCE = 1e-10  # at most; the normal equations square the condition number


@for_each(linalg.lsqr, linalg.lsmr)
def least_squares(solver: Any, A: Any, b: Array, *options: Any, **keywords: Any) -> tuple[Any, ...]:
    given = by_name(solver, (A, b, *options), keywords)
    x, stop, count, *norms = plainly(solver, A, detached(b), *options, **keywords)
    if stop not in _CONVERGED:
        unsupported(f"it has not converged (istop={stop}); raise its limits on the iterations and on the condition")
    b, damp, x = np.ravel(b), given["damp"], detached(x)
    start = np.zeros_like(x) if given["x0"] is None else np.ravel(given["x0"])
    product, inverse = linear_map(A), _pseudo_inverse(A, damp, x, min(given["atol"], given["btol"]))
    if is_differentiated((A, damp)):
        x = _stationary(x, product, linear_map(A, True), b, damp, start, inverse)
    else:
        x = x + varying(start + solved(np.concatenate([varying(b - product(start)), np.zeros_like(x)]), inverse, False))
    residual = b - product(x)
    damped = np.concatenate([residual, damp * (x - start)])
    # Among the other results, these are the norms of something known.
    known = {0: damped, 4: x} if solver is linalg.lsmr else {0: residual, 1: damped, 5: x - start}
    for place, value in enumerate(norms):
        if place in known:
            norms[place] = value + varying(np.linalg.norm(known[place]))
        else:
            norms[place] = without_derivative(value, x, "a solver's own estimate")
    return x, stop, count, *norms


def _stationary(x: Array, product: Map, adjoint: Map, b: Array, damp: Any, start: Array, inverse: Inverse) -> Array:
    """Chord steps on the normal equations and, without damping, on `x = start + adjoint(z)` for some `z`."""
    rows = len(b)
    z = None if damp else plainly(solved, detached(x - start), inverse, True)[:rows]
    for _ in range(derivative_order()):
        gradient = adjoint(b - product(x)) - damp * damp * (x - start)
        x = x + solved(solved(varying(gradient), inverse, True), inverse, False)
        if z is not None:
            z = z + solved(varying(x - start - adjoint(z)), inverse, True)[:rows]
            x = x - varying(x - start - adjoint(z))
    return x


@constant
def _pseudo_inverse(A: Any, damp: float, x: Array, tolerance: float) -> Inverse:
    """That of the matrix with `damp` times the identity below it."""
    frozen, damp, tolerance = Frozen(A, x.dtype), float(damp), min(tolerance, _TOLERANCE)
    rows, columns = frozen.live.shape

    def solve(b: Array, is_adjoint: bool) -> Array:
        operator = frozen.operator()
        stacked = linalg.LinearOperator(
            (rows + columns, columns),
            lambda x: np.concatenate([operator.matvec(x), damp * x]),
            lambda y: operator.rmatvec(y[:rows]) + damp * y[rows:],
            dtype=x.dtype,
        )
        scale, limit = np.linalg.norm(b), 20 * columns + 100
        found, stop, *_ = linalg.lsqr(
            stacked.H if is_adjoint else stacked, b / scale, 0, tolerance, tolerance, 0, limit
        )
        if stop not in _CONVERGED:
            unsupported("the solve for its derivative does not converge; the matrix is too ill-conditioned")
        return scale * found

    return Inverse((columns, rows + columns), x.dtype, lambda b: solve(b, False), lambda b: solve(b, True))
