"""Functions of matrices, and the Sylvester, Lyapunov and Riccati equations."""

from typing import Any

import numpy as np
import scipy.linalg

from tangentish import d
from tangentish.extend import unbroadcast

from .. import adjoint, tangent
from ..annotations import Array
from ..numpy.hermitian import dagger
from ..numpy.precision import in_double
from .linalg_solvers import checked, refuse_stacks


def balancing_scale(a: Array, direction: Array) -> Array:
    """A divisor that makes `direction` too small to change the algorithm that a matrix function picks for `a`."""
    size, limit = (np.abs(each).max(axis=(-2, -1), keepdims=True, initial=0.0) for each in (direction, a))
    return np.where(size > 0, size, 1) / np.where(limit > 0, np.clip(limit, 1e-8, 1), 1)


adjoint(balancing_scale, constant=True, dtype="real", rank=lambda a: a)


def _frechet(function: Any, a: Array, direction: Array, *args: Any) -> Array:
    """The derivative of a matrix function: the upper right block of its value at [[a, direction], [0, a]]."""
    size, scale = a.shape[-1], balancing_scale(a, direction)
    top, bottom = np.concatenate([a, direction / scale], axis=-1), np.concatenate([np.zeros_like(a), a], axis=-1)
    return scale * function(np.concatenate([top, bottom], axis=-2), *args)[..., :size, size:]


@adjoint(scipy.linalg.expm, dtype="float", rank=lambda A: max(A, 2))
def expm(y: Array, A: Array) -> None:
    if A.ndim < 2:
        d[A] = (d[y] * np.conj(y)).reshape(A.shape)
    else:
        d[A] = _frechet(scipy.linalg.expm, dagger(A), d[y])


@tangent(scipy.linalg.expm)
def expm_tangent(y: Array, A: Array) -> None:
    d[y] = y * d[A] if A.ndim < 2 else _frechet(scipy.linalg.expm, A, d[A])


@adjoint(scipy.linalg.expm_frechet, composite=True)
def expm_frechet(A: Array, E: Array, method: Any = None, compute_expm: bool = True, check_finite: bool = True) -> Any:
    del method
    A, E = in_double(checked(A, check_finite)), in_double(checked(E, check_finite))
    derivative = _frechet(scipy.linalg.expm, A, E)
    return (scipy.linalg.expm(A), derivative) if compute_expm else derivative


# These two conjugate outside the function, because a negative eigenvalue lies on its branch cut.
@adjoint(scipy.linalg.logm)
def logm(y: Array, A: Array) -> None:
    d[A] = np.conj(_frechet(scipy.linalg.logm, A.mT, np.conj(d[y])))


@adjoint(scipy.linalg.fractional_matrix_power)
def fractional_matrix_power(y: Array, A: Array, t: float) -> None:
    d[A] = np.conj(_frechet(scipy.linalg.fractional_matrix_power, A.mT, np.conj(d[y]), t))


@tangent(scipy.linalg.logm)
def logm_tangent(y: Array, A: Array) -> None:
    d[y] = _frechet(scipy.linalg.logm, A, d[A])


@tangent(scipy.linalg.fractional_matrix_power)
def fractional_matrix_power_tangent(y: Array, A: Array, t: float) -> None:
    d[y] = _frechet(scipy.linalg.fractional_matrix_power, A, d[A], t)


@adjoint(scipy.linalg.sqrtm, poles=True)
def sqrtm(y: Array, A: Array) -> None:
    _require_regular(y)
    d[A] = _sylvester(dagger(y), dagger(y), d[y])


@tangent(scipy.linalg.sqrtm)
def sqrtm_tangent(y: Array, A: Array) -> None:
    _require_regular(y)
    d[y] = _sylvester(y, y, np.asarray(d[A], y.dtype))


def _require_regular(root: Array) -> None:
    if np.any(np.linalg.slogdet(root).sign == 0):  # LAPACK would solve a nearby equation
        raise NotImplementedError("the square root of a singular matrix has no derivative")


def _like(result: Array, a: Array) -> Array:
    return result if np.iscomplexobj(a) else np.real(result)


@adjoint(scipy.linalg.coshm, composite=True, dtype="float")
def coshm(A: Array) -> Array:
    return 0.5 * (scipy.linalg.expm(A) + scipy.linalg.expm(np.negative(A)))


@adjoint(scipy.linalg.sinhm, composite=True, dtype="float")
def sinhm(A: Array) -> Array:
    return 0.5 * (scipy.linalg.expm(A) - scipy.linalg.expm(np.negative(A)))


@adjoint(scipy.linalg.cosm, composite=True, dtype="float")
def cosm(A: Array) -> Array:
    return _like(scipy.linalg.coshm(1j * np.asarray(A)), A)


@adjoint(scipy.linalg.sinm, composite=True, dtype="float")
def sinm(A: Array) -> Array:
    return _like(-1j * scipy.linalg.sinhm(1j * np.asarray(A)), A)


@adjoint(scipy.linalg.tanm, composite=True, dtype="float")
def tanm(A: Array) -> Array:
    return np.linalg.solve(scipy.linalg.cosm(A), scipy.linalg.sinm(A))


@adjoint(scipy.linalg.tanhm, composite=True, dtype="float")
def tanhm(A: Array) -> Array:
    return np.linalg.solve(scipy.linalg.coshm(A), scipy.linalg.sinhm(A))


def _sylvester(a: Array, b: Array, q: Array) -> Array:
    return scipy.linalg.solve_sylvester(np.asarray(a, q.dtype), np.asarray(b, q.dtype), q)


def _refuse_mixed(x: Array, a: Array) -> None:
    if np.iscomplexobj(x) and not np.iscomplexobj(a):
        raise NotImplementedError("SciPy may solve this wrongly for a mix of real and complex; make all complex")


@adjoint(scipy.linalg.solve_sylvester, dtype="float", rank=lambda a, b, q: max(a, b, q))
def solve_sylvester(x: Array, a: Array, b: Array, q: Array) -> None:
    _refuse_mixed(x, a)
    _refuse_mixed(x, b)
    back = _sylvester(dagger(a), dagger(b), d[x])
    d[q] = unbroadcast(back, q.shape)
    d[a] = unbroadcast(-back @ dagger(x), a.shape)
    d[b] = unbroadcast(-dagger(x) @ back, b.shape)


@tangent(scipy.linalg.solve_sylvester)
def solve_sylvester_tangent(x: Array, a: Array, b: Array, q: Array) -> None:
    _refuse_mixed(x, a)
    _refuse_mixed(x, b)
    d[x] = _sylvester(a, b, np.asarray(d[q] - d[a] @ x - x @ d[b], x.dtype))


@adjoint(scipy.linalg.solve_continuous_lyapunov, scipy.linalg.solve_lyapunov, dtype="float")
def solve_continuous_lyapunov(x: Array, a: Array, q: Array) -> None:
    _refuse_mixed(x, a)
    back = scipy.linalg.solve_continuous_lyapunov(dagger(a), d[x])
    d[q] = unbroadcast(back, q.shape)
    d[a] = unbroadcast(-(back @ dagger(x) + dagger(back) @ x), a.shape)


@tangent(scipy.linalg.solve_continuous_lyapunov, scipy.linalg.solve_lyapunov)
def solve_continuous_lyapunov_tangent(x: Array, a: Array, q: Array) -> None:
    _refuse_mixed(x, a)
    d[x] = scipy.linalg.solve_continuous_lyapunov(a, d[q] - d[a] @ x - x @ dagger(d[a]))


@adjoint(scipy.linalg.solve_discrete_lyapunov, promotes=False)  # SciPy multiplies entries of `a` in its own dtype
def solve_discrete_lyapunov(x: Array, a: Array, q: Array, method: Any = None) -> None:
    _refuse_mixed(x, a)
    back = scipy.linalg.solve_discrete_lyapunov(dagger(a), d[x], method)
    d[q] = unbroadcast(back, q.shape)
    d[a] = unbroadcast(back @ a @ dagger(x) + dagger(back) @ a @ x, a.shape)


@tangent(scipy.linalg.solve_discrete_lyapunov)
def solve_discrete_lyapunov_tangent(x: Array, a: Array, q: Array, method: Any = None) -> None:
    _refuse_mixed(x, a)
    d[x] = scipy.linalg.solve_discrete_lyapunov(a, d[q] + d[a] @ x @ dagger(a) + a @ x @ dagger(d[a]), method)


def riccati(a: Array, b: Array, q: Array, r: Array, discrete: bool, balanced: bool) -> Array:
    solve = scipy.linalg.solve_discrete_are if discrete else scipy.linalg.solve_continuous_are
    return solve(a, b, q, r, balanced=balanced)


@adjoint(riccati, rank=2)
def riccati_rule(x: Array, a: Array, b: Array, q: Array, r: Array, discrete: bool, balanced: bool) -> None:
    # The optimal gain is stationary, so to first order x solves the closed loop's Lyapunov equation.
    # SciPy accepts only Hermitian q and r, and their adjoints are Hermitian too.
    seed = 0.5 * (d[x] + dagger(d[x]))
    if discrete:
        gain = np.linalg.solve(r + dagger(b) @ x @ b, dagger(b) @ x @ a)
        closed = a - b @ gain
        d[q] = scipy.linalg.solve_discrete_lyapunov(closed, seed)
        d[a] = 2.0 * x @ closed @ d[q]
    else:
        gain = np.linalg.solve(r, dagger(b) @ x)
        d[q] = scipy.linalg.solve_continuous_lyapunov(a - b @ gain, -seed)
        d[a] = 2.0 * x @ d[q]
    d[b] = -d[a] @ dagger(gain)
    d[r] = gain @ d[q] @ dagger(gain)


def _matrix(a: Array) -> Array:
    refuse_stacks(a)
    return np.atleast_2d(a)


@adjoint(scipy.linalg.solve_continuous_are, composite=True)
def solve_continuous_are(
    a: Array, b: Array, q: Array, r: Array, e: Array = None, s: Array = None, balanced: bool = True
) -> Array:
    return riccati(_matrix(a), _matrix(b), _matrix(q), _matrix(r), False, balanced)


@adjoint(scipy.linalg.solve_discrete_are, composite=True)
def solve_discrete_are(
    a: Array, b: Array, q: Array, r: Array, e: Array = None, s: Array = None, balanced: bool = True
) -> Array:
    return riccati(_matrix(a), _matrix(b), _matrix(q), _matrix(r), True, balanced)
