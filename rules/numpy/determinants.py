"""Determinants. At a singular matrix the determinant has a slope, and its logarithm has a pole."""

import numpy as np

from tangentish import d
from tangentish.extend import DeviceArray, drop_discarded

from .. import adjoint, poles, tangent
from ..annotations import Array
from .hermitian import dagger

# Each cofactor of a 3 x 3 matrix is p * q - r * s. These are the positions of p, q, r and s in the flat matrix.
_NEXT, _PREVIOUS = np.array([1, 2, 0]), np.array([2, 0, 1])
_FACTORS = 3 * np.array([_NEXT, _PREVIOUS] * 2)[:, :, None] + np.array([_NEXT, _PREVIOUS, _PREVIOUS, _NEXT])[:, None]


def cofactors(a: Array, determinant: Array) -> Array:
    """The slope of the determinant in each entry."""
    if a.shape == (2, 2):
        swapped = a[::-1, ::-1].copy()
        swapped[0, 1], swapped[1, 0] = -a[1, 0], -a[0, 1]
        return swapped
    is_on_host = not isinstance(a, DeviceArray)  # a look at the entries would wait for the GPU
    if a.shape == (3, 3) and is_on_host:
        factors = a.ravel()[_FACTORS]
        return factors[0] * factors[1] - factors[2] * factors[3]
    # Near a singular matrix the errors of the two factors cancel, as both come from the same pivots.
    if is_on_host and np.all(np.abs(determinant) >= np.finfo(a.dtype).tiny):
        with np.errstate(all="ignore"):
            product = _per_matrix(determinant) * np.linalg.inv(a).mT
        if np.isfinite(product).all():
            return product
    finite = _per_matrix(np.isfinite(a).all(axis=(-2, -1)))
    u, s, vh = np.linalg.svd(np.where(finite, a, 0))
    with np.errstate(divide="ignore"):  # logarithms, because a partial product may overflow
        logs = np.where(np.eye(a.shape[-1], dtype=bool), 0, np.log(s)[..., None, :])
    others = np.exp(logs.sum(axis=-1))
    return np.where(finite, _per_matrix(np.linalg.det(u @ vh)) * np.conj(u * others[..., None, :] @ vh), np.nan)


def is_well_conditioned(a: Array) -> bool:
    return bool(a.size == 0 or np.all(np.linalg.cond(a, 1) < np.finfo(a.dtype).eps ** -0.25))


def all_but_one(size: int) -> Array:
    """Row `i` holds every index but `i`."""
    kept = np.arange(size - 1)
    return kept + (kept >= np.arange(size)[:, None])


adjoint(is_well_conditioned, constant=True, dtype=bool)
adjoint(all_but_one, constant=True, dtype=np.intp, rank=2)


@adjoint(cofactors, composite=True, dtype="same", shape="a")
def differentiable_cofactors(a: Array, determinant: Array) -> Array:
    if is_well_conditioned(a):
        return _per_matrix(determinant) * np.linalg.inv(a).mT
    # The derivative of that product cancels catastrophically. Minors are slow, and exact to every order.
    kept, index = all_but_one(a.shape[-1]), np.arange(a.shape[-1])
    minors = np.linalg.det(a[..., kept[:, None, :, None], kept[None, :, None, :]])
    return np.where((index[:, None] + index) % 2 == 0, minors, -minors)


def _per_matrix(values: Array) -> Array:
    return values if values.ndim == 0 else values[..., None, None]


@adjoint(np.linalg.det, stacks=True, dtype="float", rank=lambda a: a - 2)
def det(y: Array, a: Array) -> None:
    d[a] = _per_matrix(d[y]) * np.conj(cofactors(a, y))


@tangent(np.linalg.det)
def det_tangent(y: Array, a: Array) -> None:
    d[y] = np.sum(cofactors(a, y) * d[a], axis=(-2, -1))


def scaled_inverse(scale: Array, a: Array) -> Array:
    """`scale * inv(a)`. A singular matrix raises no error: the result is infinite, or zero if `scale` is zero."""
    try:
        product = scale * np.linalg.inv(a)
        return np.where(scale == 0, 0, product) if isinstance(a, DeviceArray) else product  # CuPy raises nothing
    except np.linalg.LinAlgError:
        singular = _per_matrix(np.linalg.slogdet(a).sign == 0)
        regular = np.linalg.inv(np.where(singular, np.eye(a.shape[-1], dtype=a.dtype), a))
        with np.errstate(all="ignore"):
            pole = cofactors(a, np.linalg.det(a)).mT / 0.0
            return np.where(scale == 0, 0, scale * np.where(singular, pole, regular))


@adjoint(scaled_inverse, composite=True, dtype="same", shape="a")
def differentiable_scaled_inverse(scale: Array, a: Array) -> Array:
    return scale * np.linalg.inv(a)


@adjoint(
    np.linalg.slogdet,
    pole=poles.singular_matrix,
    results=("sign", "logabsdet"),
    dtype=("float", "real"),
    rank=(lambda a: a - 2, lambda a: a - 2),
)
def slogdet(y: Array, a: Array) -> None:
    scale = d[y][1] + 1j * np.imag(np.conj(y[0]) * d[y][0]) if np.iscomplexobj(a) else d[y][1]
    d[a] = scaled_inverse(_per_matrix(scale), dagger(a))


@tangent(np.linalg.slogdet)
def slogdet_tangent(y: Array, a: Array) -> None:
    trace = np.sum(drop_discarded(scaled_inverse(1.0, a.mT) * d[a], d[a]), axis=(-2, -1))
    d[y] = 1j * y[0] * np.imag(trace) if np.iscomplexobj(a) else 0.0, np.real(trace)
