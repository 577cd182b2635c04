"""k-d trees, hulls, rotations and kernel densities of differentiated points."""

import numpy as np
import pytest
from orders import check_refusal, check_two_orders
from scipy.spatial import ConvexHull, Delaunay, KDTree, cKDTree, transform
from scipy.spatial.transform import Rotation, Slerp
from scipy.stats import gaussian_kde

POINTS = np.random.default_rng(1).uniform(0.1, 0.9, (8, 3))
FIXED = np.random.default_rng(2).uniform(0.1, 0.9, (8, 3))


def pair_energy(x):
    i, j = cKDTree(x).query_pairs(0.6, output_type="ndarray").T
    return np.sum((x[i] - x[j]) ** 2)


def within_reach(x):
    distances, _ = cKDTree(FIXED).query(x, 3, distance_upper_bound=0.4)
    return distances[np.isfinite(distances)]


def tree_attributes(x):
    tree = KDTree(x[:, :2], copy_data=True)
    return tree.data[tree.query_ball_point(x[0, :2], 0.5)], tree.maxes, tree.mins


def hull_geometry(x):
    hull = ConvexHull(x)
    return hull.volume, hull.area, np.sum(hull.equations**3), hull.points[hull.vertices], hull.max_bound


def barycentric(x):
    mesh, centre = Delaunay(x[:, :2]), np.mean(x[:, :2], 0)
    affine = mesh.transform[mesh.find_simplex(centre)]
    return np.sum((affine[:2] @ (centre - affine[2])) ** 2), np.sum(mesh.points[mesh.simplices] ** 2)


GEOMETRY = {
    "pairs": pair_energy,
    "own neighbours": lambda x: KDTree(x).query(x, 3)[0],
    "one point": lambda x: (cKDTree(FIXED).query(x[0], p=1)[0], KDTree(x).query([0.5, 0.5, 0.5], [2], p=3)[0]),
    "missing neighbours": within_reach,
    "periodic": lambda x: cKDTree(FIXED, boxsize=0.9 + 0.1 * x[0]).query(x, 4)[0],
    "attributes": tree_attributes,
    "distance matrix": lambda x: sum(KDTree(x).sparse_distance_matrix(KDTree(FIXED), 0.4, 2, "dict").values()),
    "hull": hull_geometry,
    "polygon": lambda x: hull_geometry(x[:, :2]),
    "triangulation": barycentric,
    "density": lambda x: (gaussian_kde(x[:, 0])(x[:, 1]), gaussian_kde(x.T, "silverman").logpdf(FIXED[0])),
    "weighted density": lambda x: gaussian_kde(x[:, :2].T, x[0, 0], x[:, 2]).pdf(FIXED[:, :2].T),
    "integrals of a density": lambda x: gaussian_kde(x[:, 0]).integrate_box_1d(0.1, x[0, 1]),
}


@pytest.mark.parametrize("name", GEOMETRY)
def test_geometry(name):
    check_two_orders(GEOMETRY[name], POINTS)


def representations(r):
    return r.as_quat(canonical=True, scalar_first=True), r.as_matrix(), r.as_rotvec(degrees=True), r.as_mrp()


def aligned(a, b, weights=None):
    rotation, misfit = Rotation.align_vectors(a, b, weights)
    return rotation.as_matrix(), misfit


def replaced(x):
    stack = Rotation.from_rotvec(FIXED)
    stack[1] = Rotation.from_mrp(x[0])
    return Rotation.concatenate([stack[:3], stack[1].inv()]).as_quat()


def screwed(x):
    motion = transform.RigidTransform.from_exp_coords(x[:2].ravel() - POINTS[:2].ravel())
    placed = motion * transform.RigidTransform.from_components(x[2], Rotation.from_rotvec(x[3])).inv()
    return placed.apply(x[4]), placed.as_exp_coords()


ROTATIONS = {
    "rigid transform": screwed,
    "representations": lambda x: representations(Rotation.from_rotvec(4 * x)),
    "identity": lambda x: representations(Rotation.from_rotvec(x[0] - POINTS[0])),
    "euler": lambda x: Rotation.from_euler("ZXZ", 90 * x, degrees=True).as_euler("xyz"),
    "one angle": lambda x: Rotation.from_euler("y", x[0, 0]).apply(x, inverse=True),
    "davenport": lambda x: Rotation.from_davenport(np.eye(3), "i", x[0]).as_davenport(np.eye(3)[::-1], "e"),
    "product": lambda x: (Rotation.from_quat(x.reshape(6, 4)) * Rotation.from_mrp(x[0]).inv()).apply(x[1]),
    "power": lambda x: (Rotation.from_rotvec(x) ** (1 + x[0, 0] - POINTS[0, 0])).magnitude(),
    "matrix": lambda x: Rotation.from_matrix(np.eye(3) + x[:3] - POINTS[:3]).as_rotvec(),
    "trusted matrix": lambda x: Rotation.from_matrix(np.eye(3) + 0.1 * x[:3], assume_valid=True).as_quat(),
    "mean": lambda x: Rotation.from_rotvec(x[:2]).mean(x[2, :2]).as_matrix(),
    "stack of stacks": lambda x: Rotation.from_rotvec(x.reshape(2, 4, 3)).mean(axis=1).apply(x[0]),
    "alignment": lambda x: (aligned(x, FIXED, x[:, 0]), aligned(x[0], x[1])),
    "items": replaced,
    "slerp": lambda x: Slerp([0, 1, 2], Rotation.from_rotvec(x[:3]))(2 * x[3]).as_matrix(),
}
needs_python_rotation = pytest.mark.skipif(not hasattr(Rotation, "shape"), reason="it is compiled before SciPy 1.17")


@needs_python_rotation
@pytest.mark.parametrize("name", ROTATIONS)
def test_rotations(name):
    check_two_orders(ROTATIONS[name], POINTS)


@needs_python_rotation
def test_gimbal_lock_is_refused():
    check_refusal(lambda a: Rotation.from_euler("z", a).as_euler("zxz", suppress_warnings=True)[0], 0.3, "gimbal lock")


def test_what_has_no_derivative_is_refused():
    check_refusal(lambda x: cKDTree(x, 2).tree.split, POINTS, "nodes of a tree")
    check_refusal(lambda x: Delaunay(x).equations[0, 0], POINTS, "paraboloid")
    check_refusal(lambda x: KDTree(x).count_neighbors(KDTree(x), 0.5, weights=(x[:, 0], None)), POINTS, "weights")
