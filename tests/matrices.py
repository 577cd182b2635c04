"""Domains of matrices that are far from singular, and whose eigenvalues and singular values are far apart."""

import numpy as np
from domains import number


def _graded(a):
    size = min(a.shape[-2:])
    return 0.5 * a / size + np.eye(*a.shape[-2:]) * (2.0 + 2.0 * np.arange(a.shape[-1]))


def regular(shape="n n"):
    """Not symmetric. Either triangle, mirrored, is positive definite."""
    return number(shape).map(_graded)


def shuffled(shape="n n"):
    """Regular, with rows that elimination has to exchange."""
    return number(shape).map(lambda a: np.roll(_graded(a), 1, axis=-2))
