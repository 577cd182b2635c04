"""The values of splines, and the filter that turns an image into the coefficients of one."""

import importlib
import math
from typing import Any

import numpy as np

from .table import defines

_KERNELS = "tangentish_rules.scipy.interpolate.spline_kernels"
_SHORT = 64  # along a shorter axis, SciPy's filter is not exactly that of the extended image


@defines(f"{_KERNELS}.piece_values")
def _piece_values(knots: Any, table: Any, x: Any, nu: int) -> Any:
    """Horner's scheme."""
    knots, table, x = np.asarray(knots), np.asarray(table), np.asarray(x)
    direction = np.sign(knots[-1] - knots[0])
    piece = np.searchsorted(direction * knots[1:-1], direction * x, "right")
    offset = (x - knots[piece])[:, None]
    values = np.zeros((len(x), table.shape[2]), np.result_type(table.dtype, np.float64))
    for power in range(len(table) - 1, nu - 1, -1):
        values = values * offset + math.perm(power, nu) * table[-1 - power][piece]
    return np.where(np.isnan(offset), np.nan, values)


@defines(f"{_KERNELS}.spline_values")
def _spline_values(knots: Any, degree: int, table: Any, x: Any, nu: int) -> Any:
    """De Boor's algorithm, whose first `nu` rounds take differences."""
    knots, table, x = np.asarray(knots, np.float64), np.asarray(table) * np.float64(nu <= degree), np.asarray(x)
    first = np.searchsorted(knots[degree + 1 : len(knots) - degree - 1], x, "right")
    points = [table[first + k] for k in range(degree + 1)]
    for level in range(1, degree + 1):
        for k in range(degree, level - 1, -1):
            left, right = (knots[first + k] - x)[:, None], (knots[first + k + degree + 1 - level] - x)[:, None]
            step = (degree + 1 - level) * (points[k] - points[k - 1])
            step = step if level <= nu else right * points[k - 1] - left * points[k]
            points[k] = step / np.where(right > left, right - left, np.inf)
    return np.where(np.isnan(x)[:, None], np.nan, points[degree])


@defines("scipy.ndimage.spline_filter1d")
def _spline_filter(image: Any, order: int, axis: int, output: Any = np.float64, mode: str = "mirror") -> Any:
    """Each mode extends the image to a periodic one, on which the filter is a division of Fourier transforms."""
    lines, length = np.moveaxis(np.asarray(image, output), axis, -1), image.shape[axis]
    if length < _SHORT:
        return np.moveaxis(lines @ _filter_matrix(length, order, mode), -1, axis)
    if mode != "grid-wrap":
        mirrored = lines[..., ::-1] if mode in ("reflect", "grid-mirror", "nearest") else lines[..., -2:0:-1]
        lines = np.concatenate([lines, mirrored], -1)
    filtered = np.fft.ifft(np.fft.fft(lines) / _spectrum(lines.shape[-1], order))[..., :length]
    return np.moveaxis(filtered if np.iscomplexobj(lines) else np.real(filtered), -1, axis)


def _filter_matrix(length: int, order: int, mode: str) -> Any:
    return importlib.import_module("scipy.ndimage").spline_filter1d(np.eye(length), order, mode=mode)


def _spectrum(period: int, order: int) -> Any:
    """That of the centred B-spline's values at the integers."""
    spline = importlib.import_module("scipy.interpolate").BSpline.basis_element(np.arange(order + 2) - (order + 1) / 2)
    places = np.arange(-(order // 2), order // 2 + 1)
    return np.cos(2 * np.pi / period * np.outer(np.arange(period), places)) @ spline(places)
