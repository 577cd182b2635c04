"""Source-to-source derivatives of NumPy code as people really write it."""

from . import extend as extend
from . import interop
from .api.checking import check_grad
from .api.checkpoints import checkpoint
from .api.gradients import grad, value_and_grad, vjp
from .api.inspection import explain, source
from .api.jacobians import hessian, jacobian
from .api.mapping import vmap
from .api.tangents import hvp, jvp
from .errors import TangentishError
from .runtime import stop_gradient
from .runtime.markers import insert_grad_of
from .taped.anomalies import detect_anomaly
from .templates.registry import adjoint, d, tangent

__all__ = [
    "TangentishError",
    "adjoint",
    "check_grad",
    "checkpoint",
    "d",
    "detect_anomaly",
    "explain",
    "grad",
    "hessian",
    "hvp",
    "insert_grad_of",
    "interop",
    "jacobian",
    "jvp",
    "source",
    "stop_gradient",
    "tangent",
    "value_and_grad",
    "vjp",
    "vmap",
]
