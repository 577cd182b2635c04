"""The tangent of one operation: its terms, summed, and all that the engine does around them."""

import functools
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from ... import runtime
from ...analysis.aliases import viewed
from ...frontend import control_flow
from ...ir import calls
from ...ir.nodes import Aggregate, Const, Form, Op, Value, Var, variables_in
from ...ir.types import BOOL, NONE, Numeric
from ...runtime.structures import is_inexact
from ...templates.pushforward import pushforward, with_operands
from ...templates.rule import Rule
from ...templates.tangent_templates import Term
from .. import coercion, expansion
from .tangents import Tangents

_ZERO = Const(0.0)


class OperationTangent:
    def __init__(self, tangents: Tangents, op: Op, is_guarded: bool) -> None:
        assert op.rule
        self.tangents, self.cx, self.op, self.rule = tangents, tangents.cx, op, op.rule
        self.named = {**calls.arguments(op), op.rule.result: calls.result_of(op)}
        operands = {name: tangents.of.keys() & variables_in([self.named[name]]) for name in op.rule.operands}
        is_complex = any(each.type.may_be_complex for each in (*op.targets, *op.args))
        self.terms = pushforward(op.rule, frozenset(filter(operands.get, operands)), is_guarded, is_complex)
        given = (var for each in operands.values() for var in each if not tangents.aliases.changes_after(var, op))
        self.lasting = {expansion.root(self.cx, tangents.of[var]) for var in given}  # these will not be written to

    def push(self) -> None:
        op, tangents = self.op, self.tangents
        if not op.targets:
            for term in self.terms:
                self._unless_rounded(op.writes[0], functools.partial(self._term, term))
        elif not (self.terms and viewed(op) and tangents.activity.is_memory(op.target)):
            self._results()
        elif self.rule.converts and any(map(calls.may_round, (op.target, *viewed(op)))):
            self._view_or_copy(viewed(op)[0])
        else:
            view = self._again(Term(self.rule.differentiable_operands))
            view.type, view.shape = tangents.variable(op.target).type, op.target.shape
            tangents.bind(op.target, view)

    def _view_or_copy(self, base: Var) -> None:
        """Make the tangent a view exactly when the value is. For integers, converting the tangent would not."""
        cx, tangents, target = self.cx, self.tangents, self.op.target

        def view() -> Value:
            args = [tangents.whole(base), target, base]
            return cx.emit(runtime.shadow_of_view, args, coercion.buffer_for(target), rule=calls.MAY_ALIAS)

        self._results()
        is_view = cx.emit(runtime.shares_memory, [target, base], Var.of(BOOL, "is_view"))
        tangents.bind(target, chosen := control_flow.branch(cx, is_view, view, lambda: tangents.of[target]))
        chosen.shape = target.shape

    def _results(self) -> None:
        cx, op = self.cx, self.op
        is_square = op.function is operator.mul and op.args[0] is op.args[1]  # which has the same term twice
        terms = [
            self._unless_rounded(op.target if self.rule.converts else _ZERO, functools.partial(self._term, term))
            for term in self.terms[: 1 if is_square else None]
        ]
        for place, target in enumerate(op.targets):
            if target in self.tangents.activity.active:
                parts = [self._item(each, place) if op.unpacks else each for each in terms]
                parts = [self._at_shape(each, target) for each in parts if each.type != NONE]
                total = functools.reduce(lambda *pair: cx.apply(operator.add, pair), parts or [_ZERO])
                self._settle(target, cx.apply(operator.mul, [Const(2.0), total]) if is_square else total)

    def _settle(self, target: Var, total: Value) -> None:
        root = expansion.root(self.cx, total)
        made = self.cx.definitions.get(root)
        # A user's operation may use one buffer for every call.
        is_new = bool(made and made in self.cx.block.statements and made.rule and made.rule.trusted)
        is_fresh = is_new and not self.op.unpacks and expansion.is_writeable(self.cx, total)
        self.tangents.settle(target, total, is_fresh, may_change=not is_new and root not in self.lasting)

    def _item(self, whole: Any, place: int) -> Any:
        return (
            whole.items[place] if isinstance(whole, Aggregate) else self.cx.run(operator.getitem, whole, Const(place))
        )

    def _unless_rounded(self, result: Value, tangent: Callable[[], Any]) -> Any:
        """The tangent, or zero if the result turns out at run time to be of integers."""
        if not calls.may_round(result):
            return tangent()
        is_float = self.cx.emit(is_inexact, [result], Var.of(BOOL, "is_float"))
        return control_flow.branch(self.cx, is_float, tangent, lambda: _ZERO if self.op.targets else Const(None))

    def _term(self, term: Term) -> Any:
        if not term.function:
            return self._again(term)
        cx, op = self.cx, self.op
        given = {name: expansion.as_input(cx, op, self._tangent(name)) for name in term.operands}
        inputs = [self._input(name, name in given, given.values()) for name in term.inputs]
        buffers = [given[self.rule.writes]] if self.rule.writes in given else []
        (found,), _ = expansion.expand(cx, (op, term.operands), term.function, [*given.values(), *inputs], buffers)
        return found if op.targets else Const(None)

    def _input(self, name: str, is_active: bool, tangents: Iterable[Value]) -> Any:
        value = expansion.promoted(self.cx, self.op, name, self.named[name], is_active, tangents)
        return expansion.as_input(self.cx, self.op, value) if name in self.rule.operands else value

    def _tangent(self, name: str) -> Any:
        value, rule = self.named[name], self.rule
        broadcasts = rule.trusted and (rule.elementwise or (rule.writes and name != rule.writes))
        if broadcasts and calls.numeric(value):
            return self.tangents.of.get(value, _ZERO) if isinstance(value, Var) else _ZERO
        tangent = self.tangents.as_operand(value)
        is_numpy = isinstance(value.type, Numeric) and not value.type.may_be_python  # and so has methods
        return self.cx.apply(np.asarray, [tangent]) if is_numpy and tangent.type.may_be_python else tangent

    def _again(self, term: Term) -> Any:
        """Apply the operation itself to the tangents."""
        return self.again({name: self._tangent(name) for name in term.operands})

    def again(self, tangents: Mapping[str, Any]) -> Any:
        op = self.op
        adds_nothing = all(each is _ZERO for name, each in tangents.items() if name != self.rule.writes)
        if self.rule.writes and self.rule.trusted and op.function is not operator.setitem and adds_nothing:
            return Const(None)
        args, kwargs = with_operands(self.rule, op.args, op.kwargs, tangents, lambda each: each.items)
        augmented = op.augmented and not op.targets
        return self.cx.apply(op.function, args, kwargs, self.rule, written=op.written, augmented=augmented)

    def _at_shape(self, value: Any, target: Var) -> Any:
        """The term in its variable's shape. A scalar stays, and stands for its broadcast."""
        cx, value = self.cx, coercion.as_numeric(self.cx, value)
        if self.rule.elementwise:
            return value
        if not _is_tested(self.rule):
            value = coercion.checked(cx, value, target, self.rule.describe_tangent(), self.op.origin.location)
        may_be_zero = any(term.function for term in self.terms) or (self.rule.converts and calls.may_round(target))
        is_whole = calls.is_scalar(target) or value.type.rank or not may_be_zero
        if value.shape == target.shape or not is_whole or isinstance(value, Const):
            return value
        return cx.emit(Form.NAME, [value], coercion.shaped_like(value, target), rule=calls.MAY_ALIAS)


def _is_tested(rule: Rule) -> bool:
    return rule.trusted and (not rule.tangent or rule.trusted_tangent)
