"""The tangent of each variable while forward mode is being written.

Tangents mirror memory. That of an array which is written to later is a buffer of its own, which the tangents of the
array's views are the same views of, and a container's is a container. Any other is a mere value: it may be another's
tangent too, or be smaller than its variable and stand for its broadcast.
"""

from typing import Any

import numpy as np

from ... import runtime
from ...analysis.activity import Activity, is_container
from ...analysis.aliases import AliasClass, viewed
from ...frontend.context import Context
from ...ir import calls, walk
from ...ir.nodes import Aggregate, Const, Value, Var, tuple_of
from ...ir.types import Numeric
from .. import coercion
from ..mirroring import mirror_aggregate


class Tangents:
    def __init__(self, cx: Context, activity: Activity, name: str) -> None:
        self.cx, self.activity, self.aliases, self.name = cx, activity, activity.aliases, name
        self.of: dict[Var, Any] = {}
        self.fresh: set[Value] = set()  # made for one variable, and so fit to hand to the caller
        ops = walk.operations(activity.program.forward)
        # Whether `reshape` copies depends on the layout, so in these alias classes a tangent has its value's.
        self.laid_out = {
            self.aliases.class_of(op.target) for op in ops if viewed(op) and calls.view_kind(op) != "always"
        }

    def bind(self, var: Var, value: Any) -> None:
        self.of[var] = value
        if value in self.cx.definitions and not value.is_named:
            value.name, value.is_named = self.name.format(var.name), var.is_named

    def variable(self, var: Var) -> Var:
        """A new variable as the tangent, for a branch, a loop or a container to assign."""
        if not calls.numeric(var):
            tangent = Var.of(var.type)
        else:
            tangent = coercion.buffer_for(var) if calls.is_array(var) else coercion.variable_for(var)
        tangent.name, tangent.is_named = self.name.format(var.name), var.is_named
        self.of[var] = tangent
        return tangent

    def settle(self, var: Var, value: Any, is_fresh: bool, may_change: bool) -> None:
        """Make a value the variable's tangent. It `may_change` if it may be in the buffer of another."""
        cx = self.cx
        fitted = coercion.as_scalar(cx, coercion.in_dtype(cx, value, var), var)
        is_memory, is_fresh = self.activity.is_memory(var), is_fresh and coercion.can_own(fitted, var)
        if is_memory and (
            self.aliases.class_of(var) in self.laid_out or not calls.is_array(var) or calls.may_round(var)
        ):
            fitted = cx.emit(runtime.laid_out_like, [fitted, var], self.variable(var))
        elif is_memory and not is_fresh:
            fitted = coercion.filled(cx, var, None if calls.is_constant(fitted, 0.0) else fitted)
        elif may_change and not is_fresh:
            fitted = cx.run(runtime.snapshot, fitted)
        if is_fresh or (is_memory and calls.is_array(var)):
            self.fresh.add(fitted)
        self.bind(var, fitted)

    def start_at_zero(self, var: Var) -> None:
        if is_container(var):
            self.cx.emit(runtime.tangent_like, [var], self.variable(var))
        else:
            self.settle(var, Const(0.0), is_fresh=False, may_change=False)

    def whole(self, value: Value, alias_class: AliasClass | None = None) -> Any:
        """The tangent at its full shape. Inside a container of the given alias class, what never varies is None."""
        cx = self.cx
        if alias_class and alias_class.find() not in self.activity.varied and not self.activity.is_varied(value):
            return Const(None)
        if isinstance(value, Aggregate) and value.cls is not slice:
            return mirror_aggregate(value, self.aliases, self.whole)
        if isinstance(value, Var) and value in self.of:
            return coercion.full(cx, self.of[value], value) if calls.numeric(value) else self.of[value]
        if isinstance(value, Var) and is_container(value):
            return cx.emit(runtime.tangent_like, [value], Var.of(value.type))
        if not isinstance(value, Var) or not calls.numeric(value) or calls.is_scalar(value):
            return Const(0.0)
        if value.type.optional or not value.type.rank:
            return cx.emit(runtime.laid_out_like, [Const(0.0), value], coercion.variable_for(value))
        return coercion.filled(cx, value, None)

    def as_operand(self, value: Value) -> Any:
        """The tangent as an operation takes it, with zeros for the constants in a list."""
        if isinstance(value, Aggregate):
            items = tuple(map(self.as_operand, value.items))
            return tuple_of(items) if issubclass(value.cls, tuple) else Aggregate(list, items, None, value.cell)
        if isinstance(value, Var) and is_container(value) and value in self.of:
            if not self.aliases.class_of(value).with_descendants() <= self.activity.varied:
                return self.cx.emit(runtime.tangent_like, [value, self.of[value]], Var.of(value.type))
        if isinstance(value, Const) and not isinstance(value.type, Numeric):
            return value  # None, say
        if isinstance(value, Const) and value.type.rank:
            return self.cx.apply(np.zeros, [calls.constant(value.value.shape)])
        return self.whole(value)
