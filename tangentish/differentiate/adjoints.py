"""The adjoint of each variable while the reverse sweep is being written."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import runtime
from ..analysis.activity import is_container
from ..frontend import objects
from ..frontend.context import Context
from ..ir import calls, dtypes
from ..ir.nodes import Const, Display, Form, Method, Value, Var, tuple_of
from ..ir.types import Numeric, Opaque
from ..runtime.indexing import add_in_place
from .shadows import Shadows, buffer_for


@dataclass(frozen=True)
class Adjoint:
    """The value may be smaller than its variable and stand for its broadcast, as the seed of a sum does."""

    value: Any
    is_owned: bool = False  # nothing else refers to it, so it can be added to in place


class Adjoints:
    """An adjoint is absent until its first contribution, and dropped again at its variable's definition."""

    def __init__(self, cx: Context, shadows: Shadows) -> None:
        self.cx, self.shadows = cx, shadows
        self.of: dict[Var, Adjoint] = {}

    def take(self, var: Var) -> Adjoint | None:
        return Adjoint(self.shadows.of[var]) if var in self.shadows.of else self.of.pop(var, None)

    def add(self, var: Var, contribution: Adjoint) -> None:
        cx, value = self.cx, contribution.value
        if var not in self.shadows.activity.wanted or calls.is_constant(value, 0.0):
            return
        contribution = self.as_scalar(self._in_dtype(contribution, var), var)
        value, current = contribution.value, self.of.get(var)
        if var in self.shadows.replayed and (view := self.shadows.replayed[var]).function is operator.getitem:
            cx.apply(add_in_place, [self.buffer(self.shadows.base(var)), view.args[1], value])
        elif self.shadows.root(var) is not var or var in self.shadows.of or (current and current.is_owned):
            cx.apply(add_in_place, [self.buffer(var), Const(...), value])
        elif current and contribution.is_owned:
            cx.apply(add_in_place, [value, Const(...), current.value])
            self.set(var, contribution)
        elif current:
            total = cx.apply(operator.add, [current.value, value])
            is_new = total is not value and total is not current.value and total in cx.definitions
            self.set(var, Adjoint(total, is_new and self.can_own(total, var)))
        else:
            self.set(var, contribution)

    def as_scalar(self, adjoint: Adjoint, var: Var) -> Adjoint:
        """A scalar's adjoint is a scalar too, and never a 0-d array, which `+=` would change for all its names."""
        value = adjoint.value
        if not calls.is_scalar(var) or calls.is_scalar(value) or value.type.rank:
            return adjoint
        array = value if not value.type.may_be_python else self.cx.apply(np.asarray, [value])
        return Adjoint(self.cx.emit(operator.getitem, [array, tuple_of([])], Numeric(array.type.dtypes, 0, False)))

    def set(self, var: Var, adjoint: Adjoint) -> None:
        self.of[var], value = adjoint, adjoint.value
        if value in self.cx.definitions and not value.is_named:
            value.name, value.is_named = f"d{var.name}", var.is_named

    def can_own(self, value: Any, var: Var) -> bool:
        """Whether a fresh value could take any further contribution to the variable in place."""
        assert isinstance(var.type, Numeric)
        return calls.is_array(value) and value.shape == var.shape and value.type.dtypes == {var.type.dtype}

    def buffer(self, var: Var) -> Value:
        """The variable's adjoint as an array that can be updated in place."""
        if var in self.shadows.of:
            return self.shadows.of[var]
        if var in self.shadows.replayed:
            return self.shadows.replay(self.cx, var, self.buffer(self.shadows.base(var)))
        current = self.of.get(var)
        if not current or not current.is_owned:
            self.set(var, Adjoint(self.filled(var, current and current.value), True))
        buffer: Var = self.of[var].value
        if var.is_named and buffer in self.cx.definitions and buffer not in self.cx.updated:
            buffer.name = f"d{var.name}"  # it may have begun as another's adjoint
        return buffer

    def zero(self, var: Var) -> Adjoint:
        return Adjoint(Const(0.0)) if calls.is_scalar(var) else Adjoint(self.filled(var, None), True)

    def filled(self, var: Var, value: Any) -> Value:
        target = buffer_for(var)
        if value and self.can_own(value, var):
            return self.cx.emit(Method("copy"), [value], target)
        args = [self.shape(var), value] if value else [self.shape(var)]
        is_implied = var.type.only(float, np.float64) and (not value or value.type.only(float, np.float64))
        return self.cx.emit(np.full if value else np.zeros, args if is_implied else [*args, self.dtype(var)], target)

    def shape(self, var: Var) -> Value:
        return objects.shape_of(self.cx, var)

    def dtype(self, var: Var) -> Value:
        assert isinstance(var.type, Numeric)
        return Const(var.type.dtype) if var.type.dtype else self.cx.emit(runtime.adjoint_dtype, [var], Opaque(np.dtype))

    def full(self, adjoint: Adjoint, var: Var) -> Adjoint:
        """The adjoint at the whole of the variable's shape."""
        value = adjoint.value
        if value.shape == var.shape:
            return self.as_scalar(adjoint, var)
        if value.shape == () and calls.is_array(var) and var.type.rank:
            return Adjoint(self.filled(var, value), True)
        return Adjoint(
            self.cx.emit(runtime.expand, [value, self.shape(var)], shaped_like(value, var), rule=calls.MAY_ALIAS)
        )

    def handed_on(self, adjoint: Adjoint, source: Var, destination: Var) -> Adjoint:
        """One variable's adjoint as that of another that is the same object at run time."""
        value = adjoint.value
        if value.shape != source.shape or value.shape == destination.shape or isinstance(value, Const):
            return Adjoint(value, adjoint.is_owned and self.can_own(value, destination))
        alias = self.cx.emit(Form.NAME, [value], shaped_like(value, destination), rule=calls.MAY_ALIAS)
        return Adjoint(alias, adjoint.is_owned and self.can_own(alias, destination))

    def _in_dtype(self, adjoint: Adjoint, var: Var) -> Adjoint:
        value, want = adjoint.value, var.type
        assert isinstance(want, Numeric)
        if isinstance(value.type, Numeric) and _fits(value.type, want):
            return adjoint
        if calls.is_scalar(value) and want.dtype and not value.type.may_be_complex:
            return Adjoint(self.cx.apply(want.dtype, [value]))
        rank = value.type.rank
        target = Var.of(Numeric(dtypes.in_numpy(want.inexact), rank, True if rank else None), shape=value.shape)
        cast = self.cx.emit(runtime.cast_like, [value, self.dtype(var)], target, rule=calls.MAY_ALIAS)
        return Adjoint(cast, adjoint.is_owned and self.can_own(cast, var))

    def distribute(self, value: Value, contribution: Any, shadow_now: Callable[[Var], Value]) -> None:
        """Credit a nested list, tuple or dict with an adjoint of full shape that is indexed like it."""
        cx = self.cx
        if not self.shadows.activity.is_active(value) or calls.is_constant(contribution, None):
            return
        if isinstance(value, Display):
            for key, item in value.entries():
                if self.shadows.activity.is_active(item):
                    is_object = not issubclass(value.cls, list | tuple | dict)
                    part = cx.run(getattr if is_object else operator.getitem, contribution, calls.constant(key))
                    self.distribute(item, part, shadow_now)
            return
        assert isinstance(value, Var)
        if is_container(value):
            args = [shadow_now(value), contribution]
            cx.emit(runtime.add_items, args, None, written=(0,))
            return
        if not isinstance(contribution.type, Numeric):
            contribution = cx.emit(np.asarray, [contribution], Numeric(is_array=True), rule=calls.MAY_ALIAS)
        source = Var.of(contribution.type, shape=contribution.shape)
        self.add(value, self.handed_on(Adjoint(contribution), source, value))


def _fits(found: Numeric, want: Numeric) -> bool:
    """Whether a contribution can stay in its dtype. Python's scalars take on that of whatever they meet."""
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
