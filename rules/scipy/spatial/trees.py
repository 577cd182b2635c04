"""k-d trees. A tree keeps the differentiated points; which of them are neighbours is a constant."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree, cKDTree

from tangentish import stop_gradient
from tangentish.extend import is_differentiated, unsupported

from ... import adjoint
from ...annotations import Array
from ..attaching import attached, dynamic, plainly


def _constructor(kind: type) -> None:
    @dynamic(kind)
    def build(data: Array, *args: Any, **options: Any) -> Any:
        options |= dict(zip(("leafsize", "compact_nodes", "copy_data", "balanced_tree", "boxsize"), args, strict=False))
        if np.iscomplexobj(data):
            return plainly(kind, data, **options)  # which raises
        # Given points in this form, SciPy keeps their memory, and so their derivative.
        points = np.array(data, np.float64, order="C", copy=True if options.pop("copy_data", False) else None)
        tree = plainly(kind, points, **options)
        if is_differentiated(options.get("boxsize")):
            is_writeable = tree.boxsize.flags.writeable
            tree.boxsize.setflags(write=True)
            tree.boxsize[...] = options["boxsize"]
            tree.boxsize.setflags(write=is_writeable)
        return tree


_constructor(cKDTree)
_constructor(KDTree)

adjoint(cKDTree.query_ball_point, cKDTree.query_ball_tree, cKDTree.query_pairs, constant=True, numpy_like=False)


@dynamic(cKDTree.count_neighbors)
def count_neighbors(
    self: Any, other: Any, r: Array, p: float = 2.0, weights: Any = None, cumulative: Any = True
) -> Any:
    if is_differentiated(weights):
        unsupported("it has no derivative in its weights")
    return plainly(cKDTree.count_neighbors, self, other, r, p, weights, cumulative)


@dynamic(cKDTree.maxes)
def upper_corner(self: Any) -> Array:
    return np.max(self.data, 0)


@dynamic(cKDTree.mins)
def lower_corner(self: Any) -> Array:
    return np.min(self.data, 0)


@dynamic(cKDTree.tree)
def root_node(self: Any) -> Any:
    unsupported("the nodes of a tree carry no derivative; build it from tangentish.stop_gradient(points)")


def _lengths(tree: Any, gaps: Array, p: float) -> Array:
    """The Minkowski length of each row. In a periodic box, that is the distance to the nearest image."""
    if is_differentiated(p):
        unsupported("it has no derivative in p")
    if tree.boxsize is not None:
        periods = stop_gradient(tree.boxsize)  # 0 along an axis that is not periodic
        gaps = gaps - tree.boxsize * np.round(stop_gradient(gaps) / np.where(periods > 0, periods, np.inf))
    return np.linalg.norm(gaps, p, axis=-1)


@dynamic(cKDTree.query)
def query(self: Any, x: Array, k: Any = 1, eps: float = 0.0, p: float = 2.0, *args: Any, **options: Any) -> Any:
    distances, neighbours = plainly(cKDTree.query, self, x, k, eps, p, *args, **options)
    points = np.asarray(x, np.float64).reshape(-1, 1, self.m)
    if points.size == 0 or self.n == 0:
        return distances, neighbours
    rows = np.reshape(neighbours, (len(points), -1))
    lengths = _lengths(self, points - self.data[np.minimum(rows, self.n - 1)], p)
    return attached(distances, np.where(rows < self.n, lengths, np.inf)), neighbours


@dynamic(cKDTree.sparse_distance_matrix)
def sparse_distance_matrix(
    self: Any, other: Any, max_distance: float, p: float = 2.0, output_type: str = "dok_matrix"
) -> Any:
    if output_type == "ndarray":
        unsupported('records carry no derivative; pass output_type="coo_matrix"')
    layout = "coo_matrix" if output_type == "dict" else output_type.replace("dok", "coo")
    pairs = plainly(cKDTree.sparse_distance_matrix, self, other, max_distance, p, layout)
    rows, columns = pairs.row, pairs.col
    pairs.data = attached(pairs.data, _lengths(self, self.data[rows] - other.data[columns], p))
    if output_type == "dict":
        return dict(zip(zip(rows.tolist(), columns.tolist(), strict=True), pairs.data.tolist(), strict=True))
    return pairs if output_type == layout else pairs.todok()
