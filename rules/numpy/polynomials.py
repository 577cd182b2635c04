"""The polynomial functions of NumPy's main namespace, whose coefficients start with the highest power."""

from typing import Any

import numpy as np

from tangentish import d
from tangentish.extend import drop_discarded

from .. import adjoint, poles, tangent
from ..annotations import Array


def _coefficients(p: Any) -> Array:
    if isinstance(p, np.poly1d):
        raise NotImplementedError("its rule takes arrays of coefficients, not a poly1d")
    p = np.asarray(p)
    return p if p.ndim else p[None]


@adjoint(np.polyval, composite=True)
def polyval(p: Array, x: Array) -> Array:
    if isinstance(x, np.poly1d):
        raise NotImplementedError("its rule takes an array of points, not a poly1d")
    p, x = np.asarray(p), np.asarray(x)
    value = np.zeros_like(x)
    for coefficient in p:
        value = value * x + coefficient
    return value


@adjoint(np.vander, composite=True, rank=2)
def vander(x: Array, N: int | None = None, increasing: bool = False) -> Array:
    x = np.asarray(x)
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    factors = np.ones((x.size, x.size if N is None else N), np.result_type(x.dtype, np.intp))
    factors[:, 1:] = x[:, None]
    powers = factors.cumprod(1)
    return powers if increasing else powers[:, ::-1].copy()


def _lengthened(p: Array, length: int) -> Array:
    return p if len(p) >= length else np.concatenate([np.zeros(length - len(p), p.dtype), p])


@adjoint(np.polyadd, composite=True)
def polyadd(a1: Array, a2: Array) -> Array:
    a1, a2 = _coefficients(a1), _coefficients(a2)
    return _lengthened(a1, len(a2)) + _lengthened(a2, len(a1))


@adjoint(np.polysub, composite=True)
def polysub(a1: Array, a2: Array) -> Array:
    a1, a2 = _coefficients(a1), _coefficients(a2)
    return _lengthened(a1, len(a2)) - _lengthened(a2, len(a1))


def without_leading_zeros(p: Array, tolerance: float) -> Array:
    """A copy that starts at the first coefficient above the tolerance, or else at the last."""
    significant = np.flatnonzero(~(abs(p) <= tolerance))
    return p[significant[0] if significant.size else -1 :].copy()


@adjoint(without_leading_zeros, dtype="same", rank=1)
def without_leading_zeros_rule(y: Array, p: Array, tolerance: float) -> None:
    if y.size < p.size:  # the dropped coefficient has a slope, but the result has no place for it
        raise NotImplementedError("NumPy drops a leading coefficient that is zero, and its derivative with it")
    d[p] = d[y]


@adjoint(np.poly1d.__init__, composite=True, effects=True)
def make_poly1d(self: Any, c_or_r: Array, r: bool = False, variable: str | None = None) -> None:
    """Build a `poly1d` without losing a zero coefficient's slope. Its methods are differentiated from source."""
    if isinstance(c_or_r, np.poly1d):
        p, inherited = c_or_r.coeffs, c_or_r.variable
    else:
        p, inherited = _coefficients(np.poly(c_or_r) if r else c_or_r), "x"
    if p.ndim > 1:
        raise ValueError("Polynomial must be 1d only.")
    self._coeffs = without_leading_zeros(p, 0.0) if p[0] == 0 else p
    self._variable = inherited if variable is None else variable


@adjoint(np.poly1d.__call__, composite=True)
def call_poly1d(self: Any, val: Array) -> Array:
    return np.polyval(self.coeffs, val)


@adjoint(np.polymul, composite=True, rank=1)
def polymul(a1: Array, a2: Array) -> Array:
    return np.convolve(without_leading_zeros(_coefficients(a1), 0.0), without_leading_zeros(_coefficients(a2), 0.0))


@adjoint(np.polydiv, composite=True, results=2)
def polydiv(u: Array, v: Array) -> tuple[Array, Array]:
    u, v = _coefficients(u) + 0.0, _coefficients(v) + 0.0
    dtype = np.result_type(u.dtype, v.dtype)
    quotient, remainder = np.zeros(max(u.size - v.size + 1, 1), dtype), u.astype(dtype)
    steps = max(u.size - v.size + 1, 0)
    for step in range(steps):
        quotient[step] = remainder[step] / v[0]
        remainder[step : step + v.size] -= quotient[step] * v
    if v.size == 1:
        return quotient, np.zeros(1, dtype)
    return quotient, without_leading_zeros(remainder[steps:], 1e-8)


@adjoint(np.polyder, composite=True, view="sometimes")
def polyder(p: Array, m: int = 1) -> Array:
    if m < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    p = _coefficients(p)
    for _ in range(int(m)):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


@adjoint(np.polyint, composite=True, view="sometimes")
def polyint(p: Array, m: int = 1, k: Array = None) -> Array:
    if m < 0:
        raise ValueError("Order of integral must be positive (see polyder)")
    p, constants = _coefficients(p), np.zeros(1) if k is None else np.ravel(k)
    if 1 != constants.size < m:
        raise ValueError("k must be a scalar or a rank-1 array of length 1 or >m.")
    for step in range(int(m)):
        p = np.concatenate([p / np.arange(len(p), 0, -1), constants[step % constants.size][None]])
    return p


def has_conjugate_pairs(roots: Array) -> bool:
    return bool(np.all(np.sort(roots) == np.sort(np.conj(roots))))


adjoint(has_conjugate_pairs, constant=True, dtype=bool)


@adjoint(np.poly, composite=True)
def poly(seq_of_zeros: Array) -> Array:
    zeros = _coefficients(seq_of_zeros)
    if zeros.ndim == 2 and zeros.shape[0] == zeros.shape[1] != 0:
        zeros = np.linalg.eigvals(zeros)
    elif zeros.ndim != 1:
        raise ValueError("input must be 1d or non-empty square 2d array.")
    if zeros.size == 0:
        return 1.0
    p = np.zeros(zeros.size + 1, np.result_type(zeros.dtype, np.float32))
    p[0] = 1.0
    for zero in zeros:
        p[1:] = p[1:] - zero * p[:-1]
    return np.real(p).copy() if np.iscomplexobj(p) and has_conjugate_pairs(zeros) else p


@adjoint(np.roots, pole=poles.repeated_root, rank=1)
def roots(y: Array, p: Array) -> None:
    _require_every_root(y, p)
    # From p(y) = 0, a coefficient moves a root by minus its power of the root over p'(y). A repeated root is a pole.
    pull = drop_discarded(d[y] / np.conj(np.polyval(np.polyder(np.ravel(p)), y)), d[y])
    d[p] = -(pull @ np.conj(np.vander(y, p.size))).reshape(p.shape)


@tangent(np.roots)
def roots_tangent(y: Array, p: Array) -> None:
    _require_every_root(y, p)
    d[y] = -np.polyval(np.ravel(d[p]), y) / np.polyval(np.polyder(np.ravel(p)), y)


def _require_every_root(y: Array, p: Array) -> None:
    if y.size != p.size - 1:
        raise NotImplementedError("np.roots has no derivative where the leading coefficient is zero")


def fit_columns(columns: Array, y: Array, w: Array, rcond: Any) -> tuple[Array, Array, Array, Array, Array]:
    """Weighted least squares: the coefficients, the rest of what `lstsq` returns, and the weighted columns."""
    if w is not None:
        w = np.asarray(w) + 0.0
        if w.shape != y.shape[:1]:
            raise TypeError("expected w and y to have the same length")
        columns, y = columns * w[:, None], y * (w if y.ndim == 1 else w[:, None])
    norms = np.linalg.norm(columns, axis=0)  # scaled as NumPy scales them, since that decides the rank
    norms = np.where(norms == 0, 1.0, norms)
    solution, residuals, rank, singular_values = np.linalg.lstsq(columns / norms, y, rcond)
    return (solution.T / norms).T, residuals, rank, singular_values, columns


def default_rcond(x: Array) -> Any:
    return len(x) * np.finfo(x.dtype).eps


adjoint(default_rcond, constant=True)


@adjoint(np.polyfit, composite=True)
def polyfit(
    x: Array, y: Array, deg: int, rcond: Any = None, full: bool = False, w: Array = None, cov: Any = False
) -> Any:
    x, y, terms = np.asarray(x) + 0.0, np.asarray(y) + 0.0, int(deg) + 1
    if terms < 1:
        raise ValueError("expected deg >= 0")
    if np.iscomplexobj(x) and (full or cov):
        raise NotImplementedError("with complex x, its rule handles neither full nor cov")
    rcond = default_rcond(x) if rcond is None else rcond
    p, residuals, rank, singular_values, columns = fit_columns(np.vander(x, terms), y, w, rcond)
    if np.iscomplexobj(x) and rank < terms:
        raise NotImplementedError("with complex x, its rule needs a fit of full rank")
    if full:
        return p, residuals, rank, singular_values, rcond
    if not cov:
        return p
    norms = np.linalg.norm(columns, axis=0)
    scaled = columns / norms
    covariance = np.linalg.inv(scaled.T @ scaled) / (norms[:, None] * norms)
    covariance = covariance if y.ndim == 1 else covariance[:, :, None]
    if cov == "unscaled":
        return p, covariance
    if x.size <= terms:
        raise ValueError("the number of data points must exceed order to scale the covariance matrix")
    return p, covariance * (residuals / (x.size - terms))
