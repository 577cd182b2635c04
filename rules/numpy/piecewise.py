"""Functions that choose, entry by entry, among several values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tangentish import d
from tangentish.extend import is_inexact, share_of_larger

from .. import adjoint, kinks
from ..annotations import Array


@adjoint(np.clip, composite=True)
def clip(
    a: Array, a_min: Array = None, a_max: Array = None, out: Array = None, *, min: Array = None, max: Array = None
) -> Array:
    if (a_min is not None or a_max is not None) and (min is not None or max is not None):
        raise ValueError("clip takes either a_min and a_max, or min and max")
    return clip_method(np.asarray(a), min if a_min is None else a_min, max if a_max is None else a_max)


@adjoint(np.ndarray.clip, composite=True)
def clip_method(a: Array, min: Array = None, max: Array = None, out: Array = None) -> Array:
    if min is None:
        return np.positive(a) if max is None else np.minimum(a, max)
    return np.maximum(a, min) if max is None else np.minimum(np.maximum(a, min), max)


@adjoint(np.fmax, elementwise=True, discards=True, holomorphic=False, kink=kinks.larger)
def fmax(y: Array, x1: Array, x2: Array) -> None:
    d[x1] = np.where(np.isnan(x2), d[y], share_of_larger(d[y], x1, x2))
    d[x2] = np.where(np.isnan(x1) & ~np.isnan(x2), d[y], share_of_larger(d[y], x2, x1))


@adjoint(np.fmin, elementwise=True, discards=True, holomorphic=False, kink=kinks.smaller)
def fmin(y: Array, x1: Array, x2: Array) -> None:
    d[x1] = np.where(np.isnan(x2), d[y], share_of_larger(d[y], x2, x1))
    d[x2] = np.where(np.isnan(x1) & ~np.isnan(x2), d[y], share_of_larger(d[y], x1, x2))


# With copy=False it writes into x and returns it.
@adjoint(np.nan_to_num, composite=True, writes="x", view="sometimes", dtype="same", shape="x")
def nan_to_num(x: Array, copy: bool = True, nan: Array = 0.0, posinf: Array = None, neginf: Array = None) -> Array:
    x = np.asarray(x)
    if not is_inexact(x):
        result = np.array(x)
    elif np.iscomplexobj(x):
        result = np.empty_like(x)
        result.real[...] = _finite(x.real, nan, posinf, neginf)
        result.imag[...] = _finite(x.imag, nan, posinf, neginf)
    else:
        result = _finite(x, nan, posinf, neginf)
    if not copy:
        x[...] = result
        result = x
    return result[()] if x.ndim == 0 else result


def largest_finite(x: Array) -> Array:
    return np.finfo(x.dtype).max


adjoint(largest_finite, constant=True, dtype="same", rank=0)


def _finite(x: Array, nan: Array, posinf: Array, neginf: Array) -> Array:
    high = largest_finite(x) if posinf is None else posinf
    low = -largest_finite(x) if neginf is None else neginf
    return np.asarray(np.where(np.isfinite(x), x, np.where(x > 0, high, np.where(x < 0, low, nan))), x.dtype)


@adjoint(np.select, composite=True)
def select(condlist: Sequence[Array], choicelist: Sequence[Array], default: Array = 0) -> Array:
    if len(condlist) != len(choicelist) or len(condlist) == 0:
        raise ValueError("select needs as many choices as conditions, and at least one")
    values = [each if np.isscalar(each) else np.asarray(each) for each in [*choicelist, default]]
    result = np.asarray(default, np.result_type(*values))
    for position in range(len(condlist) - 1, -1, -1):
        result = np.where(condlist[position], values[position], result)
    return result


def piece_masks(condlist: Any, ndim: int, pieces: int) -> Array:
    """One mask for each of `piecewise`'s functions; an extra function gets the entries that are left."""
    masks = np.asarray(condlist, bool)
    if np.isscalar(condlist) or (ndim and not isinstance(condlist[0], list | np.ndarray)):
        masks = masks[None]
    if len(masks) == pieces - 1:
        return np.concatenate([masks, ~masks.any(axis=0, keepdims=True)])
    if len(masks) != pieces:
        raise ValueError(
            f"with {len(masks)} conditions, either {len(masks)} or {len(masks) + 1} functions are expected"
        )
    return masks


adjoint(piece_masks, constant=True, dtype=np.bool_, view="sometimes")


@adjoint(np.piecewise, composite=True, effects=True, shape="x")
def piecewise(x: Array, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> Array:
    x = np.asarray(x)
    masks = piece_masks(condlist, x.ndim, len(funclist))
    result = np.zeros_like(x)
    for position, piece in enumerate(funclist):
        mask = masks[position]
        if not callable(piece):
            result[mask] = piece
        elif np.count_nonzero(mask):
            result[mask] = piece(x[mask], *args, **kw)
    return result


def is_nearly_real(a: Array, tol: float) -> bool:
    return not np.iscomplexobj(np.real_if_close(a, tol))


adjoint(is_nearly_real, constant=True, dtype=bool)


@adjoint(np.real_if_close, composite=True, view="sometimes", shape="a")
def real_if_close(a: Array, tol: float = 100) -> Array:
    a = np.asarray(a)
    return a.real if np.iscomplexobj(a) and is_nearly_real(a, tol) else a
