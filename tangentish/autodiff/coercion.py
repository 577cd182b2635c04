"""Give a derivative the shape and the dtype of its variable. Both modes keep one small for as long as they can."""

import operator
from typing import Any

import numpy as np

from .. import runtime
from ..errors import Location
from ..frontend import objects
from ..frontend.context import Context
from ..ir import calls, dtypes
from ..ir.nodes import Const, Method, Value, Var, tuple_of
from ..ir.types import Numeric, Opaque, scalar


def shape(cx: Context, var: Var) -> Value:
    return objects.shape_of(cx, var)


def dtype(cx: Context, var: Var) -> Value:
    assert isinstance(var.type, Numeric)
    return Const(var.type.dtype) if var.type.dtype else cx.emit(runtime.adjoint_dtype, [var], Opaque(np.dtype))


def as_numeric(cx: Context, value: Value) -> Value:
    """The value as an array, since a template may give a list or something of unknown type."""
    if calls.numeric(value):
        return value
    return cx.emit(np.asarray, [value], Numeric(is_array=True), rule=calls.MAY_ALIAS)


def checked(cx: Context, value: Value, var: Var, what: str, location: Location) -> Value:
    """A derivative that the user's code gave, with a run-time check of its shape."""
    args = [value, shape(cx, var), *map(Const, (what, *location))]
    return cx.emit(runtime.check_shape, args, Var.of(value.type, shape=value.shape), rule=calls.MAY_ALIAS)


def as_scalar(cx: Context, value: Any, var: Var) -> Any:
    """A scalar's derivative as a scalar. As a 0-d array, `+=` would change it for all its names."""
    if not calls.is_scalar(var) or calls.is_scalar(value) or value.type.rank:
        return value
    array = value if not value.type.may_be_python else cx.apply(np.asarray, [value])
    return cx.emit(operator.getitem, [array, tuple_of([])], Numeric(array.type.dtypes, 0, False))


def as_returned(cx: Context, value: Value, var: Var) -> Value:
    """A scalar's derivative as the caller gets it: of the scalar's own class."""
    of = var.type
    assert isinstance(of, Numeric)
    cls = next(iter(of.inexact)) if len(of.inexact) == 1 else of.dtype
    if not cls:
        return cx.emit(runtime.cast_like, [value, dtype(cx, var)], variable_for(var), rule=calls.MAY_ALIAS)
    return value if value.type == scalar(cls) else cx.emit(cls, [value], scalar(cls))


def can_own(value: Any, var: Var) -> bool:
    """Whether a fresh value could serve as the variable's buffer, to be updated in place."""
    assert isinstance(var.type, Numeric)
    return calls.is_array(value) and value.shape == var.shape and value.type.dtypes == {var.type.dtype}


def filled(cx: Context, var: Var, value: Any) -> Value:
    """A new buffer for the variable, holding the value or else zeros."""
    target = buffer_for(var)
    if value and can_own(value, var):
        return cx.emit(Method("copy"), [value], target)
    args = [shape(cx, var), value] if value else [shape(cx, var)]
    is_implied = var.type.only(float, np.float64) and (not value or value.type.only(float, np.float64))
    return cx.emit(np.full if value else np.zeros, args if is_implied else [*args, dtype(cx, var)], target)


def is_filled_in(value: Any, var: Var) -> bool:
    """Whether `full` is sure to make a new buffer."""
    return bool(value.shape == () != var.shape and calls.is_array(var) and var.type.rank)


def full(cx: Context, value: Any, var: Var) -> Any:
    """The value at the whole of the variable's shape."""
    if value.shape == var.shape:
        return as_scalar(cx, value, var)
    if is_filled_in(value, var):
        return filled(cx, var, value)
    return cx.emit(runtime.expand, [value, shape(cx, var)], shaped_like(value, var), rule=calls.MAY_ALIAS)


def in_dtype(cx: Context, value: Any, var: Var) -> Any:
    want = var.type
    assert isinstance(want, Numeric)
    if isinstance(value.type, Numeric) and _fits(value.type, want):
        return value
    if calls.is_scalar(value) and want.dtype and not value.type.may_be_complex:
        return cx.apply(want.dtype, [value])
    rank = value.type.rank
    target = Var.of(Numeric(dtypes.in_numpy(want.inexact), rank, True if rank else None), shape=value.shape)
    return cx.emit(runtime.cast_like, [value, dtype(cx, var)], target, rule=calls.MAY_ALIAS)


def _fits(found: Numeric, want: Numeric) -> bool:
    """Whether a derivative can stay in its dtype. Python's scalars take on that of whatever they meet."""
    if not want.dtype and not want.may_be_complex:
        return found.inexact == found.dtypes and not found.may_be_complex
    return found.dtypes <= {want.dtype, int, float, complex if want.only(complex, np.complexfloating) else float}


def shaped_like(value: Any, var: Var) -> Var:
    """A variable with the value's dtype and the other's shape."""
    rank = len(var.shape) if isinstance(var.shape, tuple) else None
    is_array = True if rank else value.type.is_array if value.type.rank == 0 == rank or value.type.is_array else None
    return Var.of(
        Numeric(dtypes.in_numpy(value.type.dtypes) if rank else value.type.dtypes, rank, is_array), "", var.shape
    )


def buffer_for(value: Value) -> Var:
    """A variable for an array that holds the value's derivative, or for a container of such."""
    name = f"d{value.name}" if isinstance(value, Var) else "dconstant"
    if not isinstance(value.type, Numeric):
        return Var.of(value.type, name)
    inexact = dtypes.in_numpy(value.type.inexact | ({float} if value.type.dtypes - value.type.inexact else set()))
    return Var.of(Numeric(inexact, value.type.rank, True), name, value.shape)


def variable_for(var: Var) -> Var:
    """A variable for any derivative of full shape that the variable may have."""
    assert isinstance(var.type, Numeric)
    inexact = dtypes.in_numpy(var.type.inexact) or frozenset({np.float64})
    weak = set() if var.type.rank else {float, int, complex if var.type.may_be_complex else float}
    of = Numeric(inexact | weak, var.type.rank, True if var.type.rank else False if calls.is_scalar(var) else None)
    return Var(of, var.shape, f"d{var.name}", var.is_named)
