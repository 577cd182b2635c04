"""Create, check and convert tangents. A tangent has its value's structure and, if that is written to, its layout."""

from typing import Any

import numpy as np

from ..errors import Location, refusal
from ..objects.arrays import ARRAY, DeviceArray, array_module
from ..objects.extensions import extension_of
from ..objects.registry import RECORD, as_plain, part_at, parts_of, schema_of
from .broadcasting import adjoint_dtype, cast_like, expand
from .checks import is_numeric
from .memory import overlaps_itself, zeros_with_strides
from .structures import children, finish_gradient, is_inexact, map_leaves
from .transfers import beside


def laid_out_like(tangent: Any, value: Any) -> Any:
    """Copy a tangent into the value's layout, so that `reshape` gives a view of both or of neither."""
    library, dtype = array_module(tangent, value), adjoint_dtype(value)
    if library is np and not isinstance(value, np.ndarray):
        return cast_like(tangent, dtype)[()]
    if isinstance(value, ARRAY) and is_inexact(value) and not overlaps_itself(value):
        copy = zeros_with_strides(value, library)
    else:
        copy = np.zeros_like(value, dtype) if library is np else library.zeros(np.shape(value), dtype)
    copy[...] = beside(tangent if dtype.kind == "c" else np.real(tangent), copy)
    return copy


def tangent_like(value: Any, given: Any = None, depth: int = 8) -> Any:
    """A tangent in built-in containers and fresh memory, with the entries that are given and zeros elsewhere."""
    if is_numeric(value):
        return laid_out_like(given if given is not None and is_inexact(value) else 0.0, value)
    if not (schema := schema_of(type(value))) or (depth <= 0 and schema is RECORD):
        return None
    known = dict(enumerate(given)) if isinstance(given, ARRAY) else parts_of(given) or {}
    parts = schema.parts(value).items()
    return as_plain(schema, {key: tangent_like(part, known.get(key), depth - 1) for key, part in parts})


def zero_tangent(value: Any) -> Any:
    """A zero tangent for an operand or a result of a rule."""
    if isinstance(value, list | tuple):
        return tuple([zero_tangent(item) for item in value])
    if value is None:
        return 0.0
    return np.zeros_like(value, adjoint_dtype(value))


def check_structure(value: Any, given: Any, may_be_scalar: bool) -> None:
    """Raise ValueError unless a tangent or cotangent has its value's containers and shapes. None is zero."""
    if given is None:
        return
    if (items := children(value)) is None:
        if is_inexact(value) and np.shape(given) not in (np.shape(value), *[()] * may_be_scalar):
            raise ValueError(f"a direction has the shape {np.shape(given)} in place of {np.shape(value)}")
        return
    if (extension := extension_of(type(value))) and not extension.matches(value, given):
        raise ValueError(f"a direction is not laid out like the {type(value).__name__} that it belongs to")
    try:
        parts = [part_at(given, key) for key in items]
    except (LookupError, AttributeError, TypeError):
        parts = None
    is_sequence = (schema := schema_of(type(value))) and schema.plain in (list, tuple)
    if parts is None or (is_sequence and len(given) != len(value)):
        raise ValueError(f"a direction has the wrong items for a {type(value).__name__} with {list(items)[:8]}")
    for item, part in zip(items.values(), parts, strict=True):
        check_structure(item, part, may_be_scalar)


def fit_tangent(tangent: Any, value: Any, file: str, line: int) -> Any:
    """Convert a caller's tangent or cotangent for one number or array to that value's shape and dtype."""
    if getattr(tangent, "shape", None) == np.shape(value) and tangent.dtype == getattr(value, "dtype", None):
        if type(tangent) is type(value):
            return tangent
    if np.shape(tangent) not in (np.shape(value), ()):
        raise refusal(
            Location(file, line),
            f"a tangent of the shape {np.shape(tangent)} is given for a value of the shape {np.shape(value)}",
            "Give it the value's structure and shapes.",
        )
    if isinstance(value, DeviceArray):
        return finish_gradient(value, tangent) if is_inexact(value) else laid_out_like(tangent, value)
    fitted = expand(cast_like(beside(tangent, value), adjoint_dtype(value)), np.shape(value))
    return np.asarray(fitted) if isinstance(value, np.ndarray) else fitted[()]


def with_zeros(value: Any, cotangent: Any) -> Any:
    """Fill a cotangent with a zero for each result that is an integer in this call, but might be a float."""

    def fill(leaf: Any, part: Any) -> Any:
        return np.zeros(np.shape(leaf))[()] if part is None and is_numeric(leaf) else part

    return map_leaves(fill, value, cotangent)


def finish_tangent(value: Any, tangent: Any) -> Any:
    """Convert a tangent to what the caller gets. A lone integer may be a float at another point, so it gets a zero."""
    if is_numeric(value) and not is_inexact(value):
        return np.zeros_like(value, float)[()]
    return finish_gradient(value, tangent)


def stop_gradient(x: Any) -> Any:
    """A copy of `x`, or of each number and array in it, through which no derivative flows."""
    return map_leaves(detached, x)


def detached(leaf: Any) -> Any:
    """A copy of one leaf. The taped form tracks activity by identity, so even a scalar must be a new object."""
    if isinstance(leaf, ARRAY):
        return leaf.copy("K")
    return -(-leaf) if is_inexact(leaf) else leaf  # noqa: B002
