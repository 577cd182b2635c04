"""Convex hulls and Delaunay triangulations. Which points make each simplex is a constant; its geometry is not."""

import math
from typing import Any

import numpy as np
from scipy.spatial import ConvexHull, Delaunay

from tangentish import stop_gradient

from ... import adjoint
from ...annotations import Array
from ..attaching import attached, dynamic, plainly, withheld

# These give indices, but for `points`, which gives the object's own differentiated array.
adjoint(
    ConvexHull.points.fget,
    ConvexHull.vertices.fget,
    Delaunay.points.fget,
    Delaunay.convex_hull.fget,
    Delaunay.vertex_to_simplex.fget,
    Delaunay.vertex_neighbor_vertices.fget,
    Delaunay.find_simplex,
    constant=True,
    numpy_like=False,
)


def _built(kind: type, points: Array, args: Any, options: Any) -> Any:
    found = plainly(kind, np.array(stop_gradient(points), np.float64), *args, **options)
    found.points[...] = points
    found.min_bound, found.max_bound = np.min(found.points, 0), np.max(found.points, 0)
    return found


@dynamic(Delaunay)
def triangulate(points: Array, *args: Any, **options: Any) -> Any:
    mesh = _built(Delaunay, points, args, options)
    for name in ("equations", "paraboloid_scale", "paraboloid_shift"):
        setattr(mesh, name, withheld(getattr(mesh, name), mesh.points, "the paraboloid of a triangulation"))
    return mesh


@dynamic(Delaunay.transform.fget)
def barycentric_transform(self: Any) -> Array:
    value, corners = plainly(Delaunay.transform.fget, self), self.points[self.simplices]
    is_flat = np.isnan(value[:, :1, :1])
    edges = np.where(is_flat, np.eye(self.ndim), corners[:, :-1] - corners[:, -1:])
    return attached(value, np.concatenate([np.linalg.inv(edges).mT, corners[:, -1:]], 1))


@dynamic(ConvexHull)
def convex_hull(points: Array, *args: Any, **options: Any) -> Any:
    hull = _built(ConvexHull, points, args, options)
    corners, directions = hull.points[hull.simplices], hull.equations[:, :-1]
    normals = _cross_products(corners[:, 1:] - corners[:, :1]) / math.factorial(hull.ndim - 1)
    normals = normals * np.sign(np.sum(normals * directions, 1, keepdims=True))  # outward, and as long as the area
    areas = np.linalg.norm(normals, axis=1, keepdims=True)
    hull.area = attached(hull.area, np.sum(areas))
    hull.volume = attached(hull.volume, np.sum(normals * (corners[:, 0] - corners[0, 0])) / hull.ndim)
    with np.errstate(invalid="ignore"):  # a facet with no area has no normal
        units = normals / areas
    hull.equations = attached(hull.equations, np.column_stack([units, -np.sum(units * corners[:, 0], 1)]))
    return hull


def _cross_products(edges: Array) -> Array:
    """For each set of n - 1 vectors in n dimensions, a normal whose length is the volume that they span."""
    if edges.shape[-1] == 3:
        return np.cross(edges[:, 0], edges[:, 1])
    return np.stack([(-1) ** k * np.linalg.det(np.delete(edges, k, -1)) for k in range(edges.shape[-1])], -1)
