"""Interpolants of scattered data: `griddata` and the classes behind it, and `RBFInterpolator`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import interpolate

from tangentish import stop_gradient
from tangentish.extend import is_differentiated, unsupported

from ...annotations import Array
from ...variations import variation
from ..attaching import attached, attached_loosely, by_name, dynamic, plainly
from .grids import coordinates

# On a triangulation, which is a constant


def _constructor(kind: Any) -> None:
    @dynamic(kind.__init__)
    def initialise(self: Any, points: Any, values: Array, *args: Any, **options: Any) -> None:
        plainly(kind.__init__, self, points, values, *args, **options)
        fill_value = options.get("fill_value", args[0] if args else None)
        if is_differentiated(fill_value):
            self.fill_value = self.fill_value + variation(fill_value)
        if getattr(self, "values", None) is not None:
            self.values = np.ascontiguousarray(values, self.values.dtype).reshape(self.values.shape)
        if is_differentiated(points) and not hasattr(points, "simplices"):
            self.points = np.ascontiguousarray(coordinates(points), np.float64)
            if self.scale is not None:
                self.offset, spread = np.mean(self.points, 0), np.ptp(self.points, 0)
                self.scale = np.where(spread > 0, spread, 1.0)
                self.points = (self.points - self.offset) / self.scale
            if getattr(self, "tri", None) is not None:  # the same triangles, with vertices that carry the derivative
                self.tri = type(self.tri)(self.points)


_BASE = interpolate.LinearNDInterpolator.__base__
for _kind in (_BASE, interpolate.LinearNDInterpolator, interpolate.CloughTocher2DInterpolator):
    _constructor(_kind)


@dynamic(_BASE._check_call_shape)
def check_call_shape(self: Any, xi: Array) -> Array:
    plainly(_BASE._check_call_shape, self, xi)
    return np.asarray(xi)


@dynamic(_BASE._scale_x)
def scaled(self: Any, xi: Array) -> Array:
    return xi if self.scale is None else (xi - self.offset) / self.scale


@dynamic(_BASE.__call__)
def evaluate_on_triangles(self: Any, *args: Any, **options: Any) -> Array:
    value, rank = plainly(_BASE.__call__, self, *args, **options), self.points.shape[1]
    points = scaled(self, coordinates(args, rank).reshape(-1, rank))
    tolerance = 100 * np.finfo(float).eps * options.get("simplex_tolerance", 1.0)
    simplex = self.tri.find_simplex(stop_gradient(points), tol=tolerance)
    is_inside, formula = simplex >= 0, np.full((len(points), self.values.shape[1]), self.fill_value, value.dtype)
    if isinstance(self, interpolate.LinearNDInterpolator):
        formula[is_inside] = _linear(self, points[is_inside], self.tri.simplices[simplex[is_inside]])
    elif is_differentiated((points, self.points)):
        unsupported('a Clough-Tocher interpolant has a derivative only in its values; use method="linear"')
    else:  # it is linear in the values, so each has the weight that its unit vector gives
        units = interpolate.CloughTocher2DInterpolator(self.tri, np.eye(len(self.points)), tol=1e-12)
        formula[is_inside] = units(points[is_inside]) @ self.values
    return attached(value, formula)


def _linear(interpolant: Any, points: Array, vertices: Array) -> Array:
    corners, values = interpolant.points[vertices], interpolant.values[vertices]
    shares = np.linalg.solve((corners[:, 1:] - corners[:, :1]).mT, (points - corners[:, 0])[:, :, None])
    return values[:, 0] + np.sum(shares * (values[:, 1:] - values[:, :1]), 1)


# Radial basis functions


def _off_centre(kernel: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """For a kernel that is 0 at its centre, where its formula has no slope."""
    return lambda square: np.where(square > 0, kernel(np.where(square > 0, square, 1.0)), 0.0)


_KERNELS: dict[str, Callable[[Array], Array]] = {  # of the squared distance
    "linear": _off_centre(lambda square: -np.sqrt(square)),
    "thin_plate_spline": _off_centre(lambda square: 0.5 * square * np.log(square)),
    "cubic": _off_centre(lambda square: square**1.5),
    "quintic": _off_centre(lambda square: -(square**2.5)),
    "multiquadric": lambda square: -np.sqrt(1.0 + square),
    "inverse_multiquadric": lambda square: 1.0 / np.sqrt(1.0 + square),
    "inverse_quadratic": lambda square: 1.0 / (1.0 + square),
    "gaussian": lambda square: np.exp(-square),
}


def _terms(rbf: Any, x: Array, centres: Array, shift: Array, scale: Array) -> Array:
    """Each kernel and then each monomial, in a column, at each point. Leading axes are a stack of problems."""
    squares = sum((x[..., :, None, k] - centres[..., None, :, k]) ** 2 for k in range(x.shape[-1]))
    monomials = np.ones((*x.shape[:-1], len(rbf.powers)))
    for k in range(x.shape[-1]):
        monomials = monomials * ((x - shift) / scale)[..., k, None] ** rbf.powers[:, k]
    return np.concatenate([_KERNELS[rbf.kernel](rbf.epsilon**2 * squares), monomials], -1)


def _coefficients(rbf: Any, chosen: Any, shift: Array, scale: Array) -> Array:
    """For the chosen data. The polynomials span the same space at any shift and scale, so those are constants."""
    centres, data, count = rbf.y[chosen], rbf.d[chosen], len(rbf.powers)
    size, stack = centres.shape[-2], [(0, 0)] * (centres.ndim - 2)
    terms = _terms(rbf, centres, centres, shift, scale) + rbf.smoothing[chosen][..., None] * np.eye(size, size + count)
    matrix = np.concatenate([terms, np.pad(terms[..., size:].mT, [*stack, (0, 0), (0, count)])], -2)
    return np.linalg.solve(matrix, np.pad(data, [*stack, (0, count), (0, 0)]))


@dynamic(interpolate.RBFInterpolator.__init__)
def fit_radial_basis(self: Any, *args: Any, **options: Any) -> None:
    plainly(interpolate.RBFInterpolator.__init__, self, *args, **options)
    given = by_name(interpolate.RBFInterpolator.__init__, (self, *args), options)
    if np.iscomplexobj(given["d"]):
        unsupported("complex data are not supported; interpolate the two parts by themselves")
    self.y, self.d = np.ascontiguousarray(given["y"], np.float64), np.ascontiguousarray(given["d"], np.float64)
    self.d, self.smoothing = self.d.reshape(len(self.y), -1), given["smoothing"] + np.zeros(len(self.y))
    self.epsilon = self.epsilon if given["epsilon"] is None else float(given["epsilon"])
    if self.neighbors is None:
        self._coeffs = attached_loosely(self._coeffs, _coefficients(self, slice(None), self._shift, self._scale))


@dynamic(interpolate.RBFInterpolator.__call__)
def evaluate_radial_basis(self: Any, x: Array) -> Array:
    value, x = plainly(interpolate.RBFInterpolator.__call__, self, x), np.asarray(x, np.float64)
    if np.iscomplexobj(value):
        unsupported("complex data are not supported; interpolate the two parts by themselves")
    if self.neighbors is None:
        return attached(value, _terms(self, x, self.y, self._shift, self._scale) @ self._coeffs)
    chosen = plainly(self._tree.query, x, self.neighbors)[1].reshape(len(x), -1)
    centres, spread = self.y[chosen], np.ptp(stop_gradient(self.y)[chosen], 1, keepdims=True)
    shift, scale = stop_gradient(centres[:, :1]), np.where(spread > 0, spread, 1.0)
    return attached(value, _terms(self, x[:, None], centres, shift, scale) @ _coefficients(self, chosen, shift, scale))
