"""Read an image between its pixels, as scipy.ndimage does: by a cardinal B-spline whose coefficients a filter finds.

Coordinates are a matrix with a row for each leading axis of the image. Any further axes are a stack of images.
"""

import math

import numpy as np
from scipy import ndimage

from tangentish import d

from ... import adjoint
from ...annotations import Array
from ..stencils import Stencil, clamped, unit_stencil, weighted_sum, with_axis

_MARGIN = 12  # the pixels that SciPy adds for a mode which its filter cannot continue exactly
_SHORT = 64  # along a shorter axis, the two ends of the filter affect each other


def prefiltered(image: Array, order: int, axis: int, mode: str, is_transposed: bool) -> Array:
    """`spline_filter1d`, or its transpose, in double precision."""
    length, dtype = image.shape[axis], np.result_type(image, np.float64)
    if not is_transposed:
        return ndimage.spline_filter1d(image, order, axis, dtype, mode)
    lines = np.moveaxis(image, axis, -1)
    if length < _SHORT:
        return np.moveaxis(lines @ ndimage.spline_filter1d(np.eye(length), order, 0, mode=mode), -1, axis)
    # The filter is symmetric, except that a mirror repeats every pixel but those at the ends.
    shares = np.ones(length)
    shares[[0, -1]] = 0.5 if mode in ("mirror", "constant", "grid-constant", "wrap") else 1.0
    return np.moveaxis(shares * ndimage.spline_filter1d(lines / shares, order, -1, dtype, mode), -1, axis)


@adjoint(prefiltered, linear=True, shape="image")
def prefiltered_rule(y: Array, image: Array, order: int, axis: int, mode: str, is_transposed: bool) -> None:
    d[image] = prefiltered(d[y], order, axis, mode, not is_transposed)


def resampled(image: Array, coordinates: Array, order: int, mode: str, cval: Array, prefilter: bool) -> Array:
    """A row for each point."""
    rank, count = coordinates.shape
    table, margin = image.astype(np.result_type(image, cval, np.float64)), margin_of(order, mode, prefilter)
    if mode == "grid-constant":  # the pixels outside all have `cval`, so without it they add nothing
        table = table - cval
    if margin:
        table = np.pad(table, margins(margin, rank, image.ndim), "edge" if mode == "nearest" else "constant")
    if prefilter and order > 1:
        for axis in range(rank):
            table = prefiltered(table, order, axis, mode, False)
    stencil, is_inside = unit_stencil(count), np.ones(count, np.bool_)
    for axis in range(rank):
        x, length = coordinates[axis] + margin, table.shape[axis]
        is_inside = is_inside & (x >= 0) & (x <= length - 1)
        stencil = with_axis(stencil, _stencil(x, length, order, mode), length)
    values = weighted_sum(stencil, table, rank)
    if mode == "constant":
        return np.where(is_inside[:, None], values, cval)
    return values + cval if mode == "grid-constant" else values


def _stencil(x: Array, length: int, order: int, mode: str) -> Stencil:
    if order == 0 and mode != "grid-constant":
        return nearest_pixels(x, length, mode)[None], np.ones((1, len(x)))
    if mode == "wrap":  # the first pixel and the last are at the same place
        turns = np.where(x < 0, np.trunc(x / max(length - 1, 1)) - 1, np.trunc(x / max(length - 1, 1)))
        x = np.where((x >= 0) & (x <= length - 1), x, x - turns * (length - 1))
    elif mode == "constant":
        x = clamped(x, 0.0, length - 1.0)
    centred = x + (0.0 if order % 2 else 0.5)
    cell = cell_of(centred, length, order, mode)
    pixels = cell + (np.arange(order + 1) - order // 2)[:, None]
    fraction, polynomials = centred - cell, cardinal_pieces(order)
    weights = polynomials[0] + np.zeros(pixels.shape)
    for k in range(1, order + 1):
        weights = weights * fraction + polynomials[k]
    if mode == "grid-constant":
        weights = weights * ((pixels >= 0) & (pixels < length))
    return folded(pixels, length, mode), weights


def margin_of(order: int, mode: str, prefilter: bool) -> int:
    if not 0 <= order <= 5:
        raise RuntimeError("spline order not supported")
    return _MARGIN if prefilter and order > 1 and mode in ("nearest", "grid-constant") else 0


def margins(margin: int, rank: int, ndim: int) -> tuple[tuple[int, int], ...]:
    return tuple((margin, margin) if axis < rank else (0, 0) for axis in range(ndim))


def nearest_pixels(x: Array, length: int, mode: str) -> Array:
    """By SciPy itself, since the mode decides which way a tie goes."""
    return ndimage.map_coordinates(np.arange(length), x[None], np.intp, 0, mode)


def cell_of(x: Array, length: int, order: int, mode: str) -> Array:
    """A pixel belongs to the cell that starts there, unless the interpolant is cut off after it."""
    cell = np.floor(np.nan_to_num(x)).astype(np.intp)
    return np.minimum(cell, max(length - 2, 0)) if order == 1 and mode in ("constant", "wrap") else cell


def folded(pixels: Array, length: int, mode: str) -> Array:
    """The pixel that stands for each one outside the image."""
    if mode in ("nearest", "grid-constant"):
        return np.clip(pixels, 0, length - 1)
    if mode == "grid-wrap":
        return pixels % length
    if mode not in ("reflect", "grid-mirror", "mirror", "constant", "wrap"):
        raise RuntimeError("boundary mode not supported")
    forth = np.arange(length)
    return np.append(forth, forth[::-1] if mode in ("reflect", "grid-mirror") else forth[-2:0:-1]).take(
        pixels, mode="wrap"
    )


def cardinal_pieces(order: int) -> Array:
    """The weight of each pixel as a polynomial in the place within the cell, by falling power and then by pixel."""
    pieces = np.zeros((order + 1, order + 1, 1))
    for power, pixel in np.ndindex(order + 1, order + 1):
        # A B-spline is a difference, of the next order, of truncated powers.
        terms = ((-1) ** j * math.comb(order + 1, j) * (order - pixel - j) ** power for j in range(order - pixel + 1))
        pieces[power, pixel] = math.comb(order, power) * sum(terms) / math.factorial(order)
    return pieces


adjoint(margin_of, constant=True, effects=True, dtype=int)
adjoint(margins, constant=True)
adjoint(cell_of, nearest_pixels, constant=True, dtype=np.intp, shape="x")
adjoint(folded, constant=True, dtype=np.intp, shape="pixels")
adjoint(cardinal_pieces, constant=True, dtype=np.float64, rank=3)
