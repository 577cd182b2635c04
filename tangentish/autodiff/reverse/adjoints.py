"""The adjoint of each variable while the reverse sweep is being written."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ... import runtime
from ...analysis.activity import is_container
from ...frontend.context import Context
from ...ir import calls
from ...ir.nodes import Aggregate, Const, Form, Value, Var
from ...runtime.indexing import add_in_place
from .. import coercion
from ..coercion import can_own, filled, shaped_like
from .shadows import Shadows


@dataclass(frozen=True)
class Adjoint:
    """One adjoint. Its value may be smaller than its variable and stand for its broadcast, as a sum's seed does."""

    value: Any
    is_owned: bool = False  # nothing else refers to it, so it can be added to in place


class Adjoints:
    """The current adjoints. Each is absent until its first contribution, and ends at its variable's definition."""

    def __init__(self, cx: Context, shadows: Shadows) -> None:
        self.cx, self.shadows = cx, shadows
        self.of: dict[Var, Adjoint] = {}

    def take(self, var: Var) -> Adjoint | None:
        return Adjoint(self.shadows.of[var]) if var in self.shadows.of else self.of.pop(var, None)

    def add(self, var: Var, contribution: Adjoint) -> None:
        cx, value = self.cx, contribution.value
        if var not in self.shadows.activity.active or calls.is_constant(value, 0.0):
            return
        contribution = self._fitted(contribution, var)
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
            self.set(var, Adjoint(total, is_new and can_own(total, var)))
        else:
            self.set(var, contribution)

    def set(self, var: Var, adjoint: Adjoint) -> None:
        self.of[var], value = adjoint, adjoint.value
        if value in self.cx.definitions and not value.is_named:
            value.name, value.is_named = f"d{var.name}", var.is_named

    def buffer(self, var: Var) -> Value:
        """The variable's adjoint as an array that can be updated in place."""
        if var in self.shadows.of:
            return self.shadows.of[var]
        if var in self.shadows.replayed:
            return self.shadows.replay(self.cx, var, self.buffer(self.shadows.base(var)))
        current = self.of.get(var)
        if not current or not current.is_owned:
            self.set(var, Adjoint(filled(self.cx, var, current and current.value), True))
        buffer: Var = self.of[var].value
        if var.is_named and buffer in self.cx.definitions and buffer not in self.cx.updated:
            buffer.name = f"d{var.name}"  # it may have begun as another's adjoint
        return buffer

    def zero(self, var: Var) -> Adjoint:
        return Adjoint(Const(0.0)) if calls.is_scalar(var) else Adjoint(filled(self.cx, var, None), True)

    def full(self, adjoint: Adjoint, var: Var) -> Adjoint:
        """The adjoint at the whole of the variable's shape."""
        value = coercion.full(self.cx, adjoint.value, var)
        return adjoint if value is adjoint.value else Adjoint(value, coercion.is_filled_in(adjoint.value, var))

    def handed_on(self, adjoint: Adjoint, source: Var, destination: Var) -> Adjoint:
        """One variable's adjoint as that of another that is the same object at run time."""
        value = adjoint.value
        if value.shape != source.shape or value.shape == destination.shape or isinstance(value, Const):
            return Adjoint(value, adjoint.is_owned and can_own(value, destination))
        alias = self.cx.emit(Form.NAME, [value], shaped_like(value, destination), rule=calls.MAY_ALIAS)
        return Adjoint(alias, adjoint.is_owned and can_own(alias, destination))

    def _fitted(self, adjoint: Adjoint, var: Var) -> Adjoint:
        value = coercion.as_scalar(self.cx, coercion.in_dtype(self.cx, adjoint.value, var), var)
        return adjoint if value is adjoint.value else Adjoint(value, adjoint.is_owned and can_own(value, var))

    def distribute(self, value: Value, contribution: Any, shadow_now: Callable[[Var], Value]) -> None:
        """Credit a nested list, tuple or dict with an adjoint of full shape that is indexed like it."""
        cx = self.cx
        if not self.shadows.activity.is_varied(value) or calls.is_constant(contribution, None):
            return
        if isinstance(value, Aggregate):
            for key, item in value.entries():
                if self.shadows.activity.is_varied(item):
                    is_object = not issubclass(value.cls, list | tuple | dict)
                    part = cx.run(getattr if is_object else operator.getitem, contribution, calls.constant(key))
                    self.distribute(item, part, shadow_now)
            return
        assert isinstance(value, Var)
        if is_container(value):
            args = [shadow_now(value), contribution]
            cx.emit(runtime.add_items, args, None, written=(0,))
            return
        contribution = coercion.as_numeric(cx, contribution)
        source = Var.of(contribution.type, shape=contribution.shape)
        self.add(value, self.handed_on(Adjoint(contribution), source, value))
