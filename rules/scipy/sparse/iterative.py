"""`cg`, `gmres` and their kin. The derivative is that of the linear system, and not of the iterations.

So a starting guess and a preconditioner have slope 0.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from tangentish.extend import is_differentiated, unsupported

from ...annotations import Array
from .entries import constant_of
from .formulas import for_each
from .inverses import Inverse, implied, linear_map
from .operators import Frozen, is_explicit, pullback_of
from .storage import detached

_HERMITIAN = (linalg.cg, linalg.minres)
_TWO_SIDED = (linalg.bicg, linalg.qmr)  # these multiply by the adjoint as well
_ONE_SIDED = (linalg.bicgstab, linalg.cgs, linalg.gmres, linalg.lgmres, linalg.gcrotmk, linalg.tfqmr)
_SIZES = ("restart", "inner_m", "outer_k", "m", "k")  # the options that an adjoint solve keeps
_MIN_ROUNDS = 1000
SOLVERS = (*_HERMITIAN, *_TWO_SIDED, *_ONE_SIDED)


@for_each(*SOLVERS)
def iterate(solver: Any, A: Any, b: Array, x0: Array = None, **options: Any) -> tuple[Array, int]:
    b, shift = np.asarray(b), options.get("shift", 0.0)
    x, info, inverse = solution_and_inverse(solver, A, b, x0, options)
    product, b, is_affine = linear_map(A), np.ravel(b), not is_differentiated((A, shift))
    return implied(x, lambda x: b if is_affine else b - product(x) + shift * x, inverse, is_affine), info


@constant_of(results=3, dtype=(None, int, Inverse))
def solution_and_inverse(solver: Any, A: Any, b: Array, x0: Array, options: dict[str, Any]) -> tuple[Any, int, Inverse]:
    x, info = solver(A, np.array(b), detached(x0), **options)
    if info != 0:
        residual = np.ravel(b) - linalg.aslinearoperator(A).matvec(x.copy()) + options.get("shift", 0.0) * x
        if not np.linalg.norm(residual) <= _attainable(x.dtype) * np.linalg.norm(b):
            unsupported(f"it has not converged (info={info}); raise maxiter, loosen rtol or use a preconditioner")
    return np.array(x), int(info), _inverse_of(solver, A, b, x, options)


def _attainable(dtype: Any) -> float:
    """A relative residual that counts as converged, even if a tolerance asked for more than rounding allows."""
    return float(np.finfo(dtype).eps ** 0.6)


def _inverse_of(solver: Any, A: Any, b: Array, x: Array, options: dict[str, Any]) -> Inverse:
    frozen, shift, M = Frozen(A, x.dtype), float(options.get("shift", 0.0)), options.get("M")
    rtol = options.get("rtol", 1e-5) or min(options.get("atol", 0.0) / (np.linalg.norm(b) or 1.0), 1e-5)
    if M is not None:
        M = linalg.aslinearoperator(M.copy() if is_explicit(M) else M)  # if it changes, only the speed does
    rounds = max(options.get("maxiter") or 0, _MIN_ROUNDS) if solver is linalg.gmres else None
    sizes = {name: options[name] for name in _SIZES if name in options}
    method = functools.partial(linalg.bicgstab if solver in _TWO_SIDED else solver, **sizes)
    method = functools.partial(method, maxiter=rounds) if rounds else method

    def solve(b: Array, is_adjoint: bool) -> Array:
        operator = frozen.operator()
        if shift:
            operator = operator - shift * linalg.aslinearoperator(sparse.eye_array(len(b)))
        if not is_adjoint:
            return refined(method, operator, b, rtol, M)
        transposed = M and solver not in _HERMITIAN and pullback_of(M, b.dtype)
        M_adjoint = linalg.LinearOperator(operator.shape, transposed, dtype=b.dtype) if transposed else M
        return refined(method, operator.H, b, rtol, M_adjoint)

    def converged(b: Array, is_adjoint: bool) -> Array:
        if (found := solve(b, is_adjoint)) is None:
            unsupported("the solve for its derivative does not converge; the matrix may be singular")
        return found

    return Inverse((len(x), len(x)), x.dtype, lambda b: converged(b, False), lambda b: converged(b, True))


def refined(method: Callable[..., Any], operator: Any, b: Array, rtol: float, M: Any = None) -> Array | None:
    """A solution whose true residual is small; None if there is none to be found.

    The method gets a second try on what it has left. One that breaks down, as some do on a unit vector, is relieved.
    """
    eps, scale = np.finfo(b.dtype).eps, np.linalg.norm(b)
    rtol, x, residual = max(rtol, 100 * eps), np.zeros_like(b), b
    for attempt in (method, method, functools.partial(linalg.lgmres, maxiter=_MIN_ROUNDS // 10)):
        size = np.linalg.norm(residual)
        with np.errstate(all="ignore"):
            step, _ = attempt(operator, residual / size, rtol=min(rtol * scale / size, 0.1), M=M)
            left = b - operator.matvec(x + size * step)
        if np.linalg.norm(left) < size:
            x, residual = x + size * step, left
        if np.linalg.norm(residual) <= max(10 * rtol, _attainable(b.dtype)) * scale:
            return x
    return x if np.linalg.norm(residual) <= np.cbrt(eps) * scale else None  # rounding allows no better
