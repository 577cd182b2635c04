"""What the linear algebra rules share: conjugate transposes, and matrices that are read from one triangle."""

import functools

import numpy as np

from tangentish import d

from .. import adjoint
from ..annotations import Array


def dagger(a: Array) -> Array:
    """The conjugate transpose of each matrix."""
    return np.conj(a).mT if np.iscomplexobj(a) else a.mT


@functools.cache
def _small_triangle(size: int, lower: bool) -> tuple[Array, Array]:
    inside = np.tri(size, dtype=bool)
    return inside if lower else inside.T, (1.0 - 0.5 * np.eye(size)).astype(np.float32)


def _halved_triangle(a: Array, lower: bool) -> Array:
    if type(a) is np.ndarray and a.shape[-1] <= 48:  # np.tril would spend its time on the mask
        inside, weights = _small_triangle(a.shape[-1], lower)
        return np.where(inside, a, 0) * weights
    triangle = np.tril(a) if lower else np.triu(a)
    np.einsum("...ii->...i", triangle)[...] *= 0.5
    return triangle


def mirror_triangle(a: Array, lower: bool = True, conjugate: bool = True) -> Array:
    """The Hermitian matrix, or else the symmetric one, that LAPACK sees when it reads one triangle of `a`."""
    half = _halved_triangle(a, lower)
    return half + (dagger(half) if conjugate else half.mT)


def fold_triangle(a: Array, lower: bool = True, conjugate: bool = True) -> Array:
    """The adjoint of `mirror_triangle`: each entry joins its mirror image in the triangle that was read."""
    return _halved_triangle(a + (dagger(a) if conjugate else a.mT), lower)


@adjoint(mirror_triangle, linear=True, dtype="same", shape="a")
def mirror_triangle_rule(y: Array, a: Array, lower: bool = True, conjugate: bool = True) -> None:
    d[a] = fold_triangle(d[y], lower, conjugate)


@adjoint(fold_triangle, linear=True, dtype="same", shape="a")
def fold_triangle_rule(y: Array, a: Array, lower: bool = True, conjugate: bool = True) -> None:
    d[a] = mirror_triangle(d[y], lower, conjugate)


def as_inexact(a: Array) -> Array:
    """An array in the dtype that LAPACK works in: integers become float64."""
    a = np.asarray(a)
    return a if a.dtype.kind in "fc" else a.astype(np.float64)
