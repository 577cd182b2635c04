"""Source-to-source derivatives of NumPy code as people really write it."""

from .api.gradients import grad, value_and_grad, vjp
from .api.inspection import explain, source
from .errors import TangentishError
from .templates.registry import adjoint, d

__all__ = ["TangentishError", "adjoint", "d", "explain", "grad", "source", "value_and_grad", "vjp"]
