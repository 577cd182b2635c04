"""What the author of a rule needs besides `adjoint`, `tangent` and `d`. docs/reference.md describes each name."""

from .backends.cuda.runtime.uploads import device_array
from .objects.arrays import DeviceArray, may_have_any
from .objects.extensions import register_class
from .runtime.broadcasting import expand, keep_axes, unbroadcast
from .runtime.checks import unsupported
from .runtime.discarding import drop_discarded, share_of_larger, times_tangent
from .runtime.indexing import is_basic_index, last_writes, scatter_add
from .runtime.markers import (
    Record,
    assume_constant,
    derivative_order,
    differentiated_in,
    followed,
    is_differentiated,
    outer_order,
    prefer_static,
    rarely,
)
from .runtime.memory import address, overlaps_itself
from .runtime.snapshots import snapshot
from .runtime.structures import is_inexact
from .sparsity.colouring import colour_columns
from .templates.registry import advise, with_defaults
from .templates.stand_ins import StandIn

__all__ = [
    "DeviceArray",
    "Record",
    "StandIn",
    "address",
    "advise",
    "assume_constant",
    "colour_columns",
    "derivative_order",
    "device_array",
    "differentiated_in",
    "drop_discarded",
    "expand",
    "followed",
    "is_basic_index",
    "is_differentiated",
    "is_inexact",
    "keep_axes",
    "last_writes",
    "may_have_any",
    "outer_order",
    "overlaps_itself",
    "prefer_static",
    "rarely",
    "register_class",
    "scatter_add",
    "share_of_larger",
    "snapshot",
    "times_tangent",
    "unbroadcast",
    "unsupported",
    "with_defaults",
]
