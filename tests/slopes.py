"""The gradient of the sum of a function's results, found in every form and both modes."""

import functools

import numpy as np
import pytest
from forms import FORMS, FORWARD_FORMS

import tangentish


def _by_pullback(vjp, function, x):
    value, pullback = vjp(function, x)
    return pullback(np.ones_like(value)[()])[0]


def _by_columns(jvp, function, x):
    slopes = np.zeros_like(x)
    for index in np.ndindex(x.shape):
        direction = np.zeros_like(x)
        direction[index] = 1.0
        slopes[index] = np.sum(jvp(function, (x,), (direction,))[1])
    return slopes


def _by_jacobian(function, x):
    """Unlike `jvp`, it knows that its seeds are sparse, and lets their zeros cancel a pole."""
    jacobian = tangentish.jacobian(function, mode="forward")(x)
    return np.sum(jacobian, tuple(range(np.ndim(jacobian) - x.ndim)))


_GRADIENTS = {
    **{name: functools.partial(_by_pullback, vjp) for name, vjp in FORMS.items()},
    "taped forward": functools.partial(_by_columns, FORWARD_FORMS["taped"]),
    "forward": _by_jacobian,
}
in_both_modes = pytest.mark.parametrize("slopes_of", _GRADIENTS.values(), ids=_GRADIENTS)
