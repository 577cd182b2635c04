"""The functions of `numpy.polynomial`, whose coefficients start with the lowest degree.

Each basis has a recurrence `P[k + 1] = (slope * x + shift) * P[k] - carry * P[k - 1]`, from `P[0] = 1`.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev, hermite, hermite_e, laguerre, legendre, polynomial, polyutils

from .. import adjoint
from ..annotations import Array
from .polynomials import default_rcond, fit_columns, without_leading_zeros

_BASES: dict[str, tuple[ModuleType, Callable[[int], tuple[float, float, float]]]] = {
    "poly": (polynomial, lambda k: (1.0, 0.0, 0.0)),
    "cheb": (chebyshev, lambda k: (2.0 if k else 1.0, 0.0, 1.0)),
    "leg": (legendre, lambda k: ((2 * k + 1) / (k + 1), 0.0, k / (k + 1))),
    "herm": (hermite, lambda k: (2.0, 0.0, 2.0 * k)),
    "herme": (hermite_e, lambda k: (1.0, 0.0, 1.0 * k)),
    "lag": (laguerre, lambda k: (-1 / (k + 1), (2 * k + 1) / (k + 1), k / (k + 1))),
}


def recurrence(basis: str, k: int) -> tuple[float, float, float]:
    """The slope, the shift and the carry."""
    return _BASES[basis][1](k)


def calculus_matrix(basis: str, operation: str, count: int) -> Array:
    """The matrix that takes this many coefficients to those of the derivative, or of the integral from 0."""
    return getattr(_BASES[basis][0], basis + operation)(np.eye(max(count, 2)))[: max(count + 1, 1), :count]


adjoint(recurrence, constant=True, results=3, dtype=(float, float, float))
adjoint(calculus_matrix, constant=True, dtype=np.float64, rank=2)


def _series(c: Array) -> Array:
    c = np.asarray(c)
    return np.asarray(c if c.ndim else c[None], np.result_type(c.dtype, 1.0))


def _trimmed(c: Array) -> Array:
    c = _series(c)
    if c.ndim != 1 or c.size == 0:
        raise ValueError("Coefficient array is empty or not 1-d")
    return polyutils.trimseq(c)


def _sum_of(one: Array, other: Array) -> Array:
    length = max(one.size, other.size)
    return _trimmed(np.pad(one, (0, length - one.size)) + np.pad(other, (0, length - other.size)))


def _evaluate(basis: str, x: Array, c: Array, tensor: bool) -> Array:
    """Clenshaw's summation, which for powers is Horner's."""
    c, x = _series(c), np.asarray(x) if isinstance(x, list | tuple) else x
    if tensor and c.ndim > 1:
        c = c.reshape(c.shape + (1,) * np.ndim(x))
    value, previous = c[-1] + 0 * x, 0.0
    for k in range(len(c) - 2, -1, -1):
        if basis == "poly":
            value = c[k] + value * x
        else:
            slope, shift, _ = recurrence(basis, k)
            value, previous = c[k] + slope * (value * x) + shift * value - recurrence(basis, k + 1)[2] * previous, value
    return value


def _columns(basis: str, x: Array, deg: int) -> Array:
    if deg < 0:
        raise ValueError("deg must be non-negative")
    x = _series(x)
    columns = np.ones((*x.shape, deg + 1), x.dtype)
    current, previous = np.ones_like(x), np.zeros_like(x)
    for k in range(deg):
        slope, shift, carry = recurrence(basis, k)
        current, previous = (slope * x + shift) * current - carry * previous, current
        columns[..., k + 1] = current
    return columns


def _evaluate_in_turn(basis: str, points: tuple[Array, ...], c: Array, on_grid: bool) -> Array:
    c = _evaluate(basis, points[0] if on_grid else np.asarray(points[0]), c, True)
    for x in points[1:]:
        if not on_grid and np.shape(x) != np.shape(points[0]):
            raise ValueError("the coordinates are incompatible")
        c = _evaluate(basis, x if on_grid else np.asarray(x), c, on_grid)
    return c


def _product_columns(basis: str, points: tuple[Array, ...], deg: Any) -> Array:
    if len(deg) != len(points):
        raise ValueError("expected one degree for each coordinate")
    coordinates = np.asarray(points)
    columns = _columns(basis, coordinates[0], deg[0])
    for axis in range(1, len(points)):
        products = columns[..., None] * _columns(basis, coordinates[axis], deg[axis])[..., None, :]
        columns = products.reshape((*columns.shape[:-1], -1))
    return columns


def _mapped(basis: str, operation: str, c: Array, scale: Array) -> Array:
    matrix = calculus_matrix(basis, operation, len(c))
    return (scale * (matrix @ c.reshape(len(c), -1))).astype(c.dtype).reshape(matrix.shape[:1] + c.shape[1:])


def _register(module: ModuleType, basis: str) -> None:
    def rule(operation: str, **declarations: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
        return adjoint(getattr(module, basis + operation), composite=True, **declarations)

    @rule("val")
    def val(x: Array, c: Array, tensor: bool = True) -> Array:
        return _evaluate(basis, x, c, tensor)

    @rule("vander", dtype="float")
    def vander(x: Array, deg: int) -> Array:
        return _columns(basis, x, deg)

    @rule("val2d")
    def val2d(x: Array, y: Array, c: Array) -> Array:
        return _evaluate_in_turn(basis, (x, y), c, False)

    @rule("val3d")
    def val3d(x: Array, y: Array, z: Array, c: Array) -> Array:
        return _evaluate_in_turn(basis, (x, y, z), c, False)

    @rule("grid2d")
    def grid2d(x: Array, y: Array, c: Array) -> Array:
        return _evaluate_in_turn(basis, (x, y), c, True)

    @rule("grid3d")
    def grid3d(x: Array, y: Array, z: Array, c: Array) -> Array:
        return _evaluate_in_turn(basis, (x, y, z), c, True)

    @rule("vander2d")
    def vander2d(x: Array, y: Array, deg: Any) -> Array:
        return _product_columns(basis, (x, y), deg)

    @rule("vander3d")
    def vander3d(x: Array, y: Array, z: Array, deg: Any) -> Array:
        return _product_columns(basis, (x, y, z), deg)

    @rule("add", rank=1)
    def add(c1: Array, c2: Array) -> Array:
        return _sum_of(_trimmed(c1), _trimmed(c2))

    @rule("sub", rank=1)
    def subtract(c1: Array, c2: Array) -> Array:
        return _sum_of(_trimmed(c1), -_trimmed(c2))

    @rule("der")
    def derivative(c: Array, m: int = 1, scl: Array = 1, axis: int = 0) -> Array:
        if m < 0:
            raise ValueError("The order of derivation must be non-negative")
        c = _series(c).swapaxes(0, axis).copy()
        if basis == "herme" and m >= len(c) and axis % c.ndim:
            raise NotImplementedError("hermeder leaves its axes swapped where the derivative is zero")
        for _ in range(m):
            c = _mapped(basis, "der", c, scl)
        return c.swapaxes(0, axis)

    @rule("int")
    def integral(c: Array, m: int = 1, k: Array = (), lbnd: Array = 0, scl: Array = 1, axis: int = 0) -> Array:
        c, constants = _series(c).swapaxes(0, axis).copy(), np.ravel(k)
        if m < constants.size:
            raise ValueError("The order of integration must be at least the number of constants")
        for step in range(m):
            if len(c) == 1 and not np.count_nonzero(c * scl):
                raise NotImplementedError("NumPy drops the integral of a zero series, and its derivative with it")
            c = _mapped(basis, "int", c, scl)
            c[0] += (constants[step] if step < constants.size else 0.0) - _evaluate(basis, lbnd, c, False)
        return c.swapaxes(0, axis)

    @rule("fit")
    def fit(x: Array, y: Array, deg: Any, rcond: Any = None, full: bool = False, w: Array = None) -> Any:
        x, y = np.asarray(x) + 0.0, np.asarray(y) + 0.0
        degrees = np.sort(deg) if np.ndim(deg) else np.arange(int(deg) + 1)
        if x.ndim != 1 or degrees.size == 0 or degrees[0] < 0:
            raise ValueError("expected a vector x and deg >= 0")
        rcond = default_rcond(x) if rcond is None else rcond
        columns = _columns(basis, x, int(degrees[-1]))
        fitted, residuals, rank, singular_values, _ = fit_columns(columns[:, degrees], y, w, rcond)
        c = np.zeros(columns.shape[1:] + y.shape[1:], fitted.dtype)
        c[degrees] = fitted
        return (c, [residuals, rank, singular_values, rcond]) if full else c


for _basis, (_module, _) in _BASES.items():
    _register(_module, _basis)


@adjoint(polyutils.trimseq, composite=True, view="sometimes")
def trimseq(seq: Array) -> Array:
    """Trim trailing zeros without losing their slopes. Arithmetic on series is differentiated from its source."""
    if len(seq) == 0 or seq[-1] != 0:
        return seq
    return without_leading_zeros(np.asarray(seq)[::-1], 0.0)[::-1]


@adjoint(polynomial.polyvalfromroots, composite=True)
def polyvalfromroots(x: Array, r: Array, tensor: bool = True) -> Array:
    r, x = _series(r), np.asarray(x) if isinstance(x, list | tuple) else x
    if not tensor and np.ndim(x) >= r.ndim:
        raise ValueError("x.ndim must be < r.ndim when tensor == False")
    return np.prod(x - (r.reshape(r.shape + (1,) * np.ndim(x)) if tensor else r), 0)


@adjoint(polynomial.polymul, composite=True, rank=1)
def polymul(c1: Array, c2: Array) -> Array:
    return _trimmed(np.convolve(_trimmed(c1), _trimmed(c2)))
