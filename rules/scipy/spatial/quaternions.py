"""Unit quaternions, scalar last, by formulas that are smooth at the identity. Leading axes are a stack."""

from typing import Any

import numpy as np

from tangentish.extend import derivative_order, unsupported

from ... import adjoint
from ...annotations import Array
from ...variations import variation

_CONJUGATE = np.array([-1.0, -1.0, -1.0, 1.0])
_SMALL = 1e-3  # below this square, a series takes over from a quotient that tends to 0 / 0


def _multiplication_table() -> Array:
    table = np.zeros((4, 4, 4))
    table[:3, :3, :3] = np.cross(np.eye(3)[:, None], np.eye(3))
    table[:3, :3, 3] = -np.eye(3)
    table[3] = table[:, 3] = np.eye(4)
    return table


# A product and a rotation matrix are linear in the 16 products of two quaternions' entries.
_TABLE = _multiplication_table()
_PRODUCT = _TABLE.reshape(16, 4)
_MATRIX = np.einsum("ibk,kja,j->ijab", _TABLE, _TABLE, _CONJUGATE)[:, :, :3, :3].reshape(16, 9)


def _products_of_entries(p: Array, q: Array) -> Array:
    outer = p[..., :, None] * q[..., None, :]
    return outer.reshape(outer.shape[:-2] + (16,))


def product(p: Array, q: Array) -> Array:
    return _products_of_entries(p, q) @ _PRODUCT


def conjugate(q: Array) -> Array:
    return q * _CONJUGATE


def normalised(q: Array) -> Array:
    return q / np.sqrt(np.sum(q * q, -1, keepdims=True))


def facing(q: Array, other: Array) -> Array:
    """Whichever of `q` and `-q`, which are the same rotation, is nearer to the other."""
    return q * np.where(np.sum(q * other, -1, keepdims=True) < 0, -1.0, 1.0)


def as_matrix(q: Array) -> Array:
    return (_products_of_entries(q, q) @ _MATRIX).reshape(q.shape[:-1] + (3, 3))


def from_rotation_vector(v: Array) -> Array:
    square = 0.25 * np.sum(v * v, -1, keepdims=True)
    is_small = square < _SMALL
    half = np.sqrt(np.where(is_small, 1.0, square))
    sinc, cosine = np.sin(half) / half, np.cos(half)
    if np.any(is_small):
        sinc = np.where(is_small, 1 - square / 6 * (1 - square / 20 * (1 - square / 42 * (1 - square / 72))), sinc)
        cosine = np.where(is_small, 1 - square / 2 * (1 - square / 12 * (1 - square / 30 * (1 - square / 56))), cosine)
    return np.concatenate([0.5 * sinc * v, cosine], -1)


def as_rotation_vector(q: Array) -> Array:
    """The angle is at most pi if the scalar part is not negative."""
    v, w = q[..., :3], q[..., 3:]
    square = np.sum(v * v, -1, keepdims=True)
    is_small = square < _SMALL
    sine = np.sqrt(np.where(is_small, 1.0, square))
    ratio = np.arctan2(sine, w) / sine
    if np.any(is_small):
        w = np.where(is_small, w, 1.0)
        t = square / (w * w)
        ratio = np.where(is_small, (1 - t * (1 / 3 - t * (1 / 5 - t * (1 / 7 - t / 9)))) / w, ratio)
    return 2.0 * ratio * v


def from_turns(axes: Array, angles: Array, is_extrinsic: bool) -> Array:
    """Successive rotations about unit axes."""
    halves = 0.5 * angles[..., None]
    vectors = np.sin(halves) * axes
    turns = np.concatenate([vectors, np.broadcast_to(np.cos(halves), vectors.shape[:-1] + (1,))], -1)
    q = turns[..., 0, :]
    for k in range(1, turns.shape[-2]):
        q = product(turns[..., k, :], q) if is_extrinsic else product(q, turns[..., k, :])
    return q


def as_turns(q: Array, axes: Array, angles: Array, is_extrinsic: bool) -> Array:
    """Given the angles for which `from_turns` gives `q`, attach their derivative by chord steps."""
    inverse = inverse_of_turns(axes, angles, is_extrinsic)
    for _ in range(derivative_order()):
        turned = from_turns(axes, angles, is_extrinsic)
        residual = turned - facing(normalised(q), turned)
        angles = angles - (inverse @ variation(residual)[..., None])[..., 0]
    return angles


def inverse_of_turns(axes: Array, angles: Array, is_extrinsic: bool) -> Array:
    # Each angle enters by the sine and cosine of its half, so adding pi to it differentiates.
    slopes = np.stack([0.5 * from_turns(axes, angles + np.pi * unit, is_extrinsic) for unit in np.eye(3)], -1)
    if np.any(np.linalg.svd(slopes, compute_uv=False)[..., -1] < 1e-7):
        unsupported("the angles are in gimbal lock, where they have no derivative; use as_rotvec or as_matrix")
    return np.linalg.pinv(slopes)


def nearest_to_matrix(matrix: Array) -> Array:
    """The rotation that has the largest inner product with the matrix."""
    stack = matrix.shape[:-2]
    form = (matrix.reshape(stack + (9,)) @ _MATRIX.T).reshape(stack + (4, 4))
    return dominant_eigenvector(form + form.mT)


def dominant_eigenvector(form: Array) -> Array:
    """By chord steps, since the other eigenvalues are often equal, which leaves `eigh` with no derivative."""
    q, resolvent = eigenvector_and_resolvent(form)
    for _ in range(derivative_order()):
        image = form @ q
        residual = image - q * (q.mT @ image) / (q.mT @ q)
        q = q + resolvent @ variation(residual)
    return normalised(q[..., 0])


def eigenvector_and_resolvent(form: Array) -> tuple[Any, Any]:
    values, vectors = np.linalg.eigh(form)
    gaps, others = values[..., -1:] - values[..., :-1], vectors[..., :-1]
    if np.any(gaps[..., -1] <= 1e-12 * gaps[..., 0]):
        unsupported("the best rotation is not unique")
    return vectors[..., -1:], (others / gaps[..., None, :]) @ others.mT


adjoint(inverse_of_turns, eigenvector_and_resolvent, constant=True, effects=True)
