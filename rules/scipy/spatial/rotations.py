"""`Rotation` and `RigidTransform`. Since SciPy 1.17, each is a Python class around an array, with compiled kernels.

Each formula here takes the kernel's own result, and then its arguments.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tangentish.extend import is_differentiated, unsupported

from ... import adjoint
from ...annotations import Array
from ..attaching import attached, attached_loosely, dynamic, existing, plainly, withheld
from . import quaternions
from .quaternions import facing, normalised

Formula = Callable[..., Array]


def _kernels(name: str) -> list[Any]:
    return existing(*(f"scipy.spatial.transform._rotation_{backend}.{name}" for backend in ("cy", "xp")))


def _register(kernel: Any, formula: Formula) -> None:
    @dynamic(kernel)
    def call(*args: Any, **options: Any) -> Array:
        value = np.asarray(plainly(kernel, *args, **options))
        return attached(value, formula(value, *args, **options))


def _kernel(formula: Formula) -> Formula:
    """Register the formula for the kernels of its name."""
    for kernel in _kernels(formula.__name__):
        _register(kernel, formula)
    return formula


def unit_of(degrees: bool) -> float:
    return np.pi / 180.0 if degrees else 1.0


def euler_axes(seq: str) -> Array:
    return np.eye(3)[["xyz".index(letter) for letter in seq.lower()]]


adjoint(euler_axes, constant=True, dtype=np.float64, rank=2)


def with_positive_scalar(quat: Array) -> Array:
    return np.where(quat[..., 3:] < 0, -quat, quat)


adjoint(*_kernels("approx_equal"), constant=True, numpy_like=False)

# Constructors


@dynamic(*_kernels("from_quat"))
def from_quat(quat: Array, normalize: bool = True, copy: bool = True, scalar_first: bool = False) -> Array:
    quat = np.roll(quat, -1, -1) if scalar_first else quat
    if not normalize:
        return quat.copy() if copy else quat
    if not np.all(np.any(quat != 0, -1)):
        raise ValueError("A quaternion of norm zero is not a rotation.")
    return normalised(quat)


@_kernel
def from_rotvec(value: Array, rotvec: Array, degrees: bool = False) -> Array:
    return quaternions.from_rotation_vector(rotvec * unit_of(degrees))


@_kernel
def from_mrp(value: Array, mrp: Array) -> Array:
    square = np.sum(mrp * mrp, -1, keepdims=True)
    return np.concatenate([2.0 * mrp, 1.0 - square], -1) / (1.0 + square)


@_kernel
def from_euler(value: Array, seq: str, angles: Array, degrees: bool = False) -> Array:
    angles = np.reshape(angles, value.shape[:-1] + (len(seq),)) * unit_of(degrees)
    return quaternions.from_turns(euler_axes(seq), angles, seq.islower())


@_kernel
def from_davenport(value: Array, axes: Array, order: str, angles: Array, degrees: bool = False) -> Array:
    axes = normalised(np.atleast_2d(axes))
    angles = np.reshape(angles, value.shape[:-1] + (-1,)) * unit_of(degrees)
    return quaternions.from_turns(axes, angles, order.startswith("e"))


@_kernel
def from_matrix(value: Array, matrix: Array, assume_valid: bool = False) -> Array:
    if not assume_valid:
        return facing(quaternions.nearest_to_matrix(matrix), value)
    # For a rotation matrix, each row of this is a multiple of the quaternion. SciPy picks by the diagonal.
    trace = np.trace(matrix, axis1=-2, axis2=-1)[..., None, None]
    axial = (matrix - matrix.mT)[..., [[2], [0], [1]], [[1], [2], [0]]]
    rows = np.block([[matrix + matrix.mT + (1.0 - trace) * np.eye(3), axial], [axial.mT, 1.0 + trace]])
    best = np.argmax(np.diagonal(rows, axis1=-2, axis2=-1), -1)
    return normalised(np.take_along_axis(rows, best[..., None, None], -2)[..., 0, :])


# Representations


@_kernel
def as_quat(value: Array, quat: Array, canonical: bool = False, *, scalar_first: bool = False) -> Array:
    return facing(np.roll(quat, 1, -1) if scalar_first else quat, value)


@_kernel
def as_matrix(value: Array, quat: Array) -> Array:
    return quaternions.as_matrix(quat)


@_kernel
def as_rotvec(value: Array, quat: Array, degrees: bool = False) -> Array:
    return facing(quaternions.as_rotation_vector(with_positive_scalar(quat)), value) / unit_of(degrees)


@_kernel
def as_mrp(value: Array, quat: Array) -> Array:
    quat = with_positive_scalar(quat)
    return quat[..., :3] / (1.0 + quat[..., 3:])


@_kernel
def as_euler(value: Array, quat: Array, seq: str, degrees: bool = False, suppress_warnings: bool = False) -> Array:
    return quaternions.as_turns(quat, euler_axes(seq), value * unit_of(degrees), seq.islower()) / unit_of(degrees)


@_kernel
def as_davenport(
    value: Array, quat: Array, axes: Array, order: str, degrees: bool = False, suppress_warnings: bool = False
) -> Array:
    return quaternions.as_turns(quat, normalised(axes), value * unit_of(degrees), order.startswith("e")) / unit_of(
        degrees
    )


@_kernel
def magnitude(value: Array, quat: Array) -> Array:
    return np.linalg.norm(quaternions.as_rotation_vector(with_positive_scalar(quat)), axis=-1)


# Operations


@_kernel
def compose_quat(value: Array, p: Array, q: Array) -> Array:
    return quaternions.product(p, q)


@_kernel
def inv(value: Array, quat: Array) -> Array:
    return facing(quaternions.conjugate(quat), value)


@_kernel
def apply(value: Array, quat: Array, vectors: Array, inverse: bool = False) -> Array:
    matrices = quaternions.as_matrix(quat)
    matrices = matrices if inverse else matrices.mT
    return vectors @ matrices.reshape(3, 3) if matrices.size == 9 else (vectors[..., None, :] @ matrices)[..., 0, :]


@_kernel
def pow(value: Array, quat: Array, n: Array) -> Array:
    return facing(
        quaternions.from_rotation_vector(n * quaternions.as_rotation_vector(with_positive_scalar(quat))), value
    )


@_kernel
def mean(value: Array, quat: Array, weights: Array = None, axis: Any = None) -> Array:
    weighted = quat if weights is None else np.asarray(weights)[..., None] * quat
    stack = np.arange(weighted.ndim - 1)
    over = tuple(stack if axis is None else stack[np.ravel(axis).astype(int)])
    return facing(quaternions.dominant_eigenvector(np.sum(weighted[..., :, None] * quat[..., None, :], over)), value)


@dynamic(*_kernels("setitem"))
def setitem(quat: Array, value: Array, indexer: Any) -> Array:
    quat[indexer] = value
    return quat


def _alignment(kernel: Any) -> None:
    @dynamic(kernel)
    def align_vectors(a: Array, b: Array, weights: Array = None, return_sensitivity: bool = False) -> Any:
        value, misfit, sensitivity = plainly(kernel, a, b, weights, return_sensitivity)
        a, b, value = np.atleast_2d(a), np.atleast_2d(b), np.asarray(value)
        weights = np.ones(len(a)) if weights is None else weights
        if np.any(np.isinf(weights)):
            unsupported("an infinite weight is not supported")
        if len(a) > 1:
            quat = quaternions.nearest_to_matrix((weights[:, None] * a).T @ b)
        else:  # the shortest arc
            start, end = normalised(b[0]), normalised(a[0])
            if start @ end < 1e-12 - 1.0 and is_differentiated((a, b)):
                unsupported("the best rotation is not unique")
            quat = normalised(np.append(np.cross(start, end), 1.0 + start @ end))
        errors = np.sum((a - b @ quaternions.as_matrix(quat).T) ** 2, 1)
        with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit is a pole of the root
            misfit = attached_loosely(misfit, np.sqrt(weights @ errors))
        return attached(value, facing(quat, value)), misfit, withheld(sensitivity, quat, "the sensitivity matrix")


for _each in _kernels("align_vectors"):
    _alignment(_each)


# SciPy has each kernel in Python as well, for other array libraries. For the rest, that source is the formula.


def _by_source(module: str, names: str) -> None:
    for name in names.split():
        versions = existing(*(f"scipy.spatial.transform.{module}_{backend}.{name}" for backend in ("cy", "xp")))
        if len(versions) == 2:
            _register(versions[0], lambda _, *args, source=versions[1], **options: source(*args, **options))


_by_source(
    "_rigid_transform",
    "from_matrix from_rotation from_translation from_components from_exp_coords from_dual_quat "
    "as_exp_coords as_dual_quat compose_transforms inv apply mean",
)
