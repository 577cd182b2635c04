"""How a rule gives the derivatives of a formula to a value that was computed some other way."""

from tangentish import stop_gradient

from .annotations import Array


def variation(x: Array) -> Array:
    """Zero, with the derivatives of `x`."""
    return x - stop_gradient(x)
