"""What generated code calls. It needs NumPy and nothing of the compiler."""

from ..objects.registry import rebuild
from .broadcasting import adjoint_dtype, broadcast_shape, cast_like, expand, keep_axes, unbroadcast
from .checks import check_discrete, check_examples, check_numeric, check_scalar, check_shape, unsupported
from .custom_calls import call_checked, check_separate, unshared
from .discarding import drop_discarded, fill_discarded, guarded_product, share_of_larger, stop_at_pole
from .indexing import is_basic_index, last_writes, scatter_add
from .markers import derivative_order
from .memory import copy_with_strides, shares_memory
from .shadows import add_items, buffers_in, clear, shadow_like, shadow_of_view
from .snapshots import recall, remember, snapshot
from .structures import copy_of, finish_gradient, with_fields
from .tangents import detached, finish_tangent, fit_tangent, laid_out_like, stop_gradient, tangent_like, zero_tangent
from .tapes import bounded_tape

__all__ = [
    "add_items",
    "adjoint_dtype",
    "bounded_tape",
    "broadcast_shape",
    "buffers_in",
    "call_checked",
    "cast_like",
    "check_discrete",
    "check_examples",
    "check_numeric",
    "check_scalar",
    "check_separate",
    "check_shape",
    "clear",
    "copy_of",
    "copy_with_strides",
    "derivative_order",
    "detached",
    "drop_discarded",
    "expand",
    "fill_discarded",
    "finish_gradient",
    "finish_tangent",
    "fit_tangent",
    "guarded_product",
    "is_basic_index",
    "keep_axes",
    "laid_out_like",
    "last_writes",
    "rebuild",
    "recall",
    "remember",
    "scatter_add",
    "shadow_like",
    "shadow_of_view",
    "share_of_larger",
    "shares_memory",
    "snapshot",
    "stop_at_pole",
    "stop_gradient",
    "tangent_like",
    "unbroadcast",
    "unshared",
    "unsupported",
    "with_fields",
    "zero_tangent",
]
