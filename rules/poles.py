"""The `pole=` functions, which find the entries at which a slope is infinite without computing it."""

import numpy as np

from .annotations import Array


def at_zero(x: Array) -> Array:
    return x == 0


def at_one(x: Array) -> Array:
    """Of either sign."""
    return x * x == 1


def at_imaginary_unit(x: Array) -> Array:
    """Of either sign."""
    return x * x == -1


def zero_result(result: Array) -> Array:
    return result == 0


def infinite_result(result: Array) -> Array:
    return np.isinf(result)


def zero_divisor(x2: Array) -> Array:
    return x2 == 0


def zero_base(x1: Array, x2: Array) -> Array:
    is_steep = (x2.real < 1) & (x2 != 0)
    return x1 == 0 if is_steep is True else (x1 == 0) & is_steep


def singular_matrix(result: Array) -> Array:
    return np.isinf(result[1])


def repeated_root(result: Array, p: Array) -> Array:
    return np.polyval(np.polyder(np.ravel(p)), result) == 0
