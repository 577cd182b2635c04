"""Source-to-source derivatives of NumPy code as people really write it."""

from .api.derivative import grad, value_and_grad, vjp
from .errors import TangentishError
from .templates.registry import adjoint, d

__all__ = ["TangentishError", "adjoint", "d", "grad", "value_and_grad", "vjp"]
