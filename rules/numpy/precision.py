"""Conversions that a composition makes because its library does. They vanish where the types show no need."""

import numpy as np

from ..annotations import Array


def as_floats(a: Array) -> Array:
    """Integers and booleans become float64."""
    a = np.asarray(a)
    return np.asarray(a, np.result_type(a.dtype, 1.0))


def as_precise_as(a: Array, *others: Array) -> Array:
    """`a` in the precision that they all have in common. It stays real if it is."""
    a = np.asarray(a)
    return np.asarray(a, np.result_type(a.dtype, *[np.asarray(each).real.dtype for each in others]))


def in_double(a: Array) -> Array:
    """As float64, or complex128."""
    a = np.asarray(a)
    return np.asarray(a, np.result_type(a.dtype, np.float64))
