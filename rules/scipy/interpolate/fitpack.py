"""FITPACK's curves: `splrep`, `splprep`, the functions of a tuple `tck`, and the `UnivariateSpline` classes."""

from typing import Any

import numpy as np
from scipy import interpolate

from tangentish import stop_gradient
from tangentish.extend import unsupported

from ... import adjoint
from ...annotations import Array
from ..attaching import attached, attached_loosely, by_name, call_and_bind, dynamic, existing, plainly
from ..stencils import clamped
from . import collocation
from .bases import integrals
from .curves import crossings
from .spline_kernels import spline_values

SMOOTHING = (
    "FITPACK finds a smoothing spline by an inexact search, which has no derivative; "
    "pass s=0, or give the knots for a least-squares spline"
)
_INTERPOLATES, _IS_POLYNOMIAL = -1, -2  # FITPACK's codes


def _kernel(name: str) -> list[Any]:
    """What both the public function of this name and the classes call with a tuple."""
    return existing(f"scipy.interpolate._fitpack_impl.{name}")


# Functions of a spline. For a parametric curve, `tck[1]` is a list with the coefficients of each coordinate.


@adjoint(interpolate.splev, *_kernel("splev"), composite=True)
def splev(x: Array, tck: Any, der: int = 0, ext: int = 0) -> Any:
    if isinstance(tck, interpolate.BSpline):
        if ext != 0 or tck.c.ndim > 1:
            raise ValueError("splev takes only a BSpline with scalar values, and then only ext=0")
        return tck(x, der, True)
    knots, table, degree = np.asarray(tck[0], np.float64), np.asarray(tck[1], np.float64), int(tck[2])
    points, start, end = np.asarray(x, np.float64).ravel(), knots[degree], knots[len(knots) - degree - 1]
    is_outside = outside_knots(points, start, end, degree, der, ext)
    if ext == 3 and der == 0:
        points = clamped(points, start, end)
    values = spline_values(knots, degree, np.atleast_2d(table).T, points, int(der))
    if ext == 1:
        values = np.where(is_outside[:, None], 0.0, values)
    return values.reshape(np.shape(x)) if table.ndim == 1 else [np.array(row).reshape(np.shape(x)) for row in values.T]


def outside_knots(points: Array, start: float, end: float, degree: int, der: int, ext: int) -> Array:
    is_outside = (points < start) | (points > end)
    if not 0 <= der <= degree or ext not in (0, 1, 2, 3):
        raise ValueError("der must be between 0 and the degree, and ext between 0 and 3")
    if ext == 2 and np.any(is_outside):
        raise ValueError("A point is outside the knots")
    return is_outside


adjoint(outside_knots, constant=True, effects=True, dtype=np.bool_, rank=1)


@dynamic(*_kernel("splint"))
def splint(a: Array, b: Array, tck: Any, full_output: Any = 0) -> Any:
    knots, table, degree = tck
    if np.ndim(table) > 1:
        return [splint(a, b, (knots, row, degree)) for row in table]
    value, parts = plainly(interpolate.splint, a, b, tck, True)
    weights = integrals(np.asarray(knots, np.float64), degree, a, b)
    value = attached_loosely(value, weights @ np.asarray(table)[: len(weights)])
    return (value, _with_leading(parts, weights)) if full_output else value


@dynamic(*_kernel("spalde"))
def spalde(x: Array, tck: Any) -> Any:
    value = plainly(interpolate.spalde, x, tck)
    formula = np.moveaxis(np.array([interpolate.splev(x, tck, order) for order in range(tck[2] + 1)]), 0, -1)
    return _nested_like(value, attached(np.array(value), formula))


def _nested_like(like: Any, values: Array) -> Any:
    return [_nested_like(*pair) for pair in zip(like, values, strict=True)] if isinstance(like, list) else values


@dynamic(*_kernel("sproot"))
def sproot(tck: Any, mest: int = 10) -> Any:
    knots, table, degree = tck
    if np.ndim(table) > 1:
        return [sproot((knots, row, degree), mest) for row in table]
    found = np.array(plainly(interpolate.sproot, tck, mest))
    return crossings(found, lambda x, nu: interpolate.splev(x, tck, nu), 0.0, knots) if found.size else found


# Fits


def _with_leading(value: Array, formula: Array) -> Array:
    """FITPACK pads its arrays, and only their leading entries mean anything."""
    return np.concatenate([attached(value[: len(formula)], formula), stop_gradient(value[len(formula) :])])


def knots_between(sites: Array, knots: Array, degree: int, ends: Any, inner: Array = None) -> Array:
    """The knots of a spline that is not periodic. FITPACK chooses those of the ends and inner ones that are None."""
    if inner is None:
        inner = collocation.knots_on(sites, knots[degree + 1 : len(knots) - degree - 1])
    start, end = sites[0] if ends[0] is None else ends[0], sites[-1] if ends[1] is None else ends[1]
    return attached(knots, np.concatenate([np.full(degree + 1, start), inner, np.full(degree + 1, end)]))


def _fitted(tck: Any, code: int, sites: Array, values: Array, given: dict[str, Any], ends: Any) -> tuple[Any, Any, Any]:
    """The knots, the coefficients and the sum of squared residuals, with their derivatives."""
    degree, is_periodic, inner = tck[2], bool(given.get("per")), given.get("t")
    if inner is None and code not in (_INTERPOLATES, _IS_POLYNOMIAL) or code > 0:
        unsupported(SMOOTHING)
    sites, values = np.asarray(sites, np.float64), np.asarray(values, np.float64)
    if is_periodic and code != _INTERPOLATES:
        unsupported("a periodic spline must interpolate; pass s=0")
    knots = collocation.knots_on(sites, tck[0]) if is_periodic else knots_between(sites, tck[0], degree, ends, inner)
    if inner is None and code == _INTERPOLATES:
        return knots, collocation.interpolating(knots, degree, sites, values, is_periodic), 0.0
    scales = np.asarray(1.0 if given["w"] is None else given["w"])
    table = collocation.least_squares(knots, degree, sites, values, scales)
    residuals = spline_values(knots, degree, table.reshape(len(table), -1), sites, 0) - values.reshape(len(values), -1)
    return knots, table, np.sum((scales * residuals.T) ** 2)


@dynamic(interpolate.splrep)
def splrep(*args: Any, **options: Any) -> Any:
    found, given = call_and_bind(interpolate.splrep, args, options)
    tck, squares, code, message = found if given["full_output"] else _in_full(interpolate.splrep, given)
    knots, table, formula = _fitted(tck, code, given["x"], given["y"], given, (given["xb"], given["xe"]))
    tck = knots, _with_leading(tck[1], table), tck[2]
    return (tck, attached_loosely(squares, formula), code, message) if given["full_output"] else tck


@dynamic(interpolate.splprep)
def splprep(*args: Any, **options: Any) -> Any:
    found, given = call_and_bind(interpolate.splprep, args, options)
    (tck, sites), squares, code, message = found if given["full_output"] else _in_full(interpolate.splprep, given)
    if given["t"] is not None:
        unsupported("given knots are not supported; use make_lsq_spline")
    points = np.asarray(given["x"], np.float64).T
    if given["per"]:  # SciPy closes the curve, whatever the last point is
        points = np.concatenate([points[:-1], points[:1]])
    if given["u"] is None:
        travelled = np.append(0.0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1)))
        sites, ends = attached(sites, travelled / travelled[-1]), (None, None)
    else:
        sites, ends = np.array(given["u"], np.float64), (given["ub"], given["ue"])
    knots, table, formula = _fitted(tck, code, sites, points, given, ends)
    result = [knots, [attached(*pair) for pair in zip(tck[1], table.T, strict=True)], tck[2]], sites
    return (result, attached_loosely(squares, formula), code, message) if given["full_output"] else result


def _in_full(function: Any, given: dict[str, Any]) -> Any:
    """Only this form of the call tells which kind of spline FITPACK made, and only the other reports errors."""
    return plainly(function, **given | {"full_output": True, "quiet": True})


def _constructor(kind: Any) -> None:
    @dynamic(kind.__init__)
    def initialise(self: Any, *args: Any, **options: Any) -> None:
        plainly(kind.__init__, self, *args, **options)
        given, tck, state = by_name(kind.__init__, (self, *args), options), self._eval_args, list(self._data)
        knots, table, squares = _fitted(tck, state[-1], given["x"], given["y"], given, given["bbox"])
        # These are views of the arrays that every method reads.
        tck[0][:], tck[1][:] = knots, _with_leading(tck[1], table)
        state[10] = attached_loosely(self.get_residual(), squares)
        self._data = tuple(state)


for _kind in (interpolate.UnivariateSpline, interpolate.InterpolatedUnivariateSpline, interpolate.LSQUnivariateSpline):
    _constructor(_kind)
