"""The static form's stand-ins for a `Rotation` and for a k-d tree."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree, cKDTree
from scipy.spatial.transform import Rotation

from tangentish.extend import StandIn

from ... import adjoint
from ...annotations import Array
from ..attaching import plainly
from ..static_form import leave_to_tape, unchanging
from . import quaternions
from .rotations import euler_axes, unit_of, with_positive_scalar


class Turn(StandIn):
    """One rotation, or a stack of them."""

    adopts = (Rotation,)

    quat: Array

    def adopt(rotation: Any) -> "Turn":
        return Turn(quat=quaternions_of(rotation))

    def as_quat(self) -> Array:
        return self.quat.copy()

    def as_matrix(self) -> Array:
        return quaternions.as_matrix(self.quat)

    def as_rotvec(self, degrees: bool = False) -> Array:
        return quaternions.as_rotation_vector(with_positive_scalar(self.quat)) / unit_of(degrees)

    def magnitude(self) -> Array:
        return np.linalg.norm(self.as_rotvec(), axis=-1)

    def inv(self) -> "Turn":
        return Turn(quat=quaternions.conjugate(self.quat))

    def apply(self, vectors: Array, inverse: bool = False) -> Array:
        matrices, points = self.as_matrix(), np.asarray(vectors, np.float64)
        matrices = matrices if inverse else matrices.mT
        return points @ matrices if matrices.ndim == 2 else (points[..., None, :] @ matrices)[..., 0, :]

    def __mul__(self, other: Any) -> "Turn":
        if not isinstance(other, Turn):
            leave_to_tape()
        return Turn(quat=quaternions.normalised(quaternions.product(self.quat, other.quat)))

    def __rmul__(self, other: Any) -> "Turn":
        return other * self if isinstance(other, Turn) else leave_to_tape()


def quaternions_of(rotation: Any) -> Array:
    return rotation.as_quat()


adjoint(quaternions_of, constant=True, numpy_like=False, dtype=np.float64)


# SciPy's constructors run too, on plain numbers, so that bad arguments raise what they would in a plain call.


@Turn.replacing(Rotation.from_rotvec)
def from_rotvec(make: Any, rotvec: Array, degrees: bool = False) -> Turn:
    plainly(make, rotvec, degrees)
    return Turn(quat=quaternions.from_rotation_vector(np.asarray(rotvec, np.float64) * unit_of(degrees)))


@Turn.replacing(Rotation.from_quat)
def from_quat(make: Any, quat: Array, *, scalar_first: bool = False) -> Turn:
    plainly(make, quat)
    unit = quaternions.normalised(np.asarray(quat, np.float64))
    return Turn(quat=np.roll(unit, -1, -1) if scalar_first else unit)


@Turn.replacing(Rotation.from_euler)
def from_euler(make: Any, seq: str, angles: Array, degrees: bool = False) -> Turn:
    plainly(make, seq, angles, degrees)
    turns = np.atleast_1d(np.asarray(angles, np.float64)) * unit_of(degrees)
    return Turn(quat=quaternions.from_turns(euler_axes(seq), turns, seq.islower()))


Turn.made_by(Rotation.from_rotvec, Rotation.from_quat, Rotation.from_euler, Rotation.from_matrix, Rotation.identity)


class Tree(StandIn):
    """Only the questions whose answers are indices."""

    plain: Any

    def query_pairs(self, *args: Any, **options: Any) -> Any:
        return plainly(cKDTree.query_pairs, self.plain, *args, **options)

    def query_ball_point(self, *args: Any, **options: Any) -> Any:
        return plainly(cKDTree.query_ball_point, self.plain, *args, **options)


@Tree.replacing(cKDTree, KDTree)
def build(make: Any, data: Array, *args: Any, **options: Any) -> Tree:
    if len(args) > 1:
        leave_to_tape()
    return Tree(plain=plainly(make, unchanging(np.asarray(data)), *args, copy_data=True, **options))
