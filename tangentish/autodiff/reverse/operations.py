"""The adjoint of one operation: its template, inlined, and all that the engine does around a template."""

import collections
import functools
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from ... import runtime
from ...ir import calls, shapes
from ...ir.calls import MAY_ALIAS
from ...ir.nodes import Block, Const, Form, Method, Op, Value, Var, tuple_of, variables_in
from ...ir.types import Numeric
from ...templates.pullback import Pullback, pullback
from ...templates.rule import Rule
from .. import coercion, expansion
from ..coercion import shaped_like
from .adjoints import Adjoint, Adjoints
from .reading import Reader


class Operations:
    def __init__(self, adjoints: Adjoints, reader: Reader, guarded: set[Op], doubts: dict[Op, Value]) -> None:
        self.adjoints, self.reader, self.guarded = adjoints, reader, guarded
        self.doubts = doubts  # for some guarded operations, the entries at which a zero may not cancel the pole
        self.cx, self.active = adjoints.cx, adjoints.shadows.activity.active

    def reverse(self, op: Op, seeds: list[Adjoint | None]) -> None:
        rule = op.rule
        assert rule
        named = {**calls.arguments(op), rule.result: calls.result_of(op)}
        active = [name for name in rule.operands if not self.active.isdisjoint(variables_in([named[name]]))]
        if not active:
            return
        if op in self.doubts and not rule.elementwise:
            seeds = [*seeds[:-1], seeds[-1] and self._spoilt(op, seeds[-1].value)]
        seed = self._seed(op, rule, seeds)
        if op.function is operator.mul and op.args[0] is op.args[1]:  # a square has the same term twice
            active, seed = active[:1], Adjoint(self.cx.apply(operator.mul, [Const(2.0), seed.value]))
        is_complex = any(each.type.may_be_complex for each in (*op.targets, *op.args))
        function = pullback(rule, frozenset(active), op in self.guarded and op not in self.doubts, is_complex)
        inputs = [self._input(op, rule, function, name, named[name], seed.value) for name in function.inputs]
        buffers = [self.adjoints.buffer(var) for var in variables_in(named[name] for name in function.accumulators)]
        start = len(self.cx.block.statements)
        contributions, made = expansion.expand(self.cx, op, function.function, [seed.value, *inputs, *buffers], buffers)
        if not rule.trusted:
            self.reader.keep_outer_data(op, template := Block(self.cx.block.statements[start:], contributions), inputs)
            contributions = template.results
        if op in self.doubts and rule.elementwise:
            pairs = zip(function.outputs, contributions, strict=True)
            contributions = [self._guarded(op, name in rule.pole_operands, value, seed.value) for name, value in pairs]
        if op.function is operator.getitem:
            op.keep = False  # the adjoint has the same subscript, so it raises the same IndexError

        claims = collections.Counter(root for var in variables_in(contributions) for root in self._claims(var))
        for name, value in zip(function.outputs, contributions, strict=True):
            operand = named[name]
            if not calls.numeric(operand) or (name in rule.sequences and not calls.numeric(value)):
                self.adjoints.distribute(operand, value, functools.partial(self.reader.shadow_as_read, op))
            elif isinstance(operand, Var) and not calls.is_constant(value, None):
                root = expansion.root(self.cx, value)
                is_alone = claims[root] == 1
                is_spare = seed.is_owned if root is seed.value else root in made
                is_owned = is_alone and is_spare and expansion.is_writeable(self.cx, value)
                value = self._to_shape(op, rule, name, value, operand, may_retype=is_alone and value in made)
                is_owned = (
                    is_owned and expansion.root(self.cx, value) in (root, value) and coercion.can_own(value, operand)
                )
                self.adjoints.add(operand, Adjoint(value, is_owned))

    # Where a zero may not cancel a pole

    def _spoilt(self, op: Op, seed: Value) -> Adjoint:
        """For a template that guards itself, the seed with NaN in place of those zeros."""
        is_cancelling = self.cx.apply(operator.and_, [self.doubts[op], self.cx.apply(operator.eq, [seed, Const(0)])])
        return Adjoint(self.cx.apply(np.where, [is_cancelling, Const(np.nan), seed]))

    def _guarded(self, op: Op, is_at_pole: bool, contribution: Value, seed: Value) -> Value:
        unless = self.cx.apply(operator.add, [seed, self.doubts[op]]) if is_at_pole else seed
        return self.cx.run(runtime.drop_discarded, contribution, unless)  # type: ignore[no-any-return]

    # What the template is given

    def _seed(self, op: Op, rule: Rule, seeds: list[Adjoint | None]) -> Adjoint:
        if not op.targets:
            return Adjoint(Const(None))
        if seeds[0] and not op.unpacks and (rule.elementwise or op.function is operator.getitem) and rule.trusted:
            return seeds[0]  # these broadcast it themselves
        pairs = zip(seeds, op.targets, strict=True)
        full = [self.adjoints.full(seed or self.adjoints.zero(var), var) for seed, var in pairs]
        return Adjoint(tuple_of(each.value for each in full)) if op.unpacks else full[0]

    def _input(self, op: Op, rule: Rule, function: Pullback, name: str, value: Value, seed: Value) -> Value:
        if name in function.reads:
            is_own_option = not rule.trusted and name not in (*rule.operands, rule.result)
            value = (self.reader.as_remembered if is_own_option else self.reader.as_read)(op, value)
            value = expansion.promoted(self.cx, op, name, value, name in function.outputs, [seed])
        return expansion.as_input(self.cx, op, value) if name in rule.operands and isinstance(value, Var) else value

    # Who owns what it gives

    def _claims(self, value: Value) -> Iterator[Any]:
        """The memory that a contribution is in, and any that simplifying `-(-x)` or the like could lead back to."""
        yield (root := expansion.root(self.cx, value))
        op = self.cx.definitions.get(root)
        if op and (op.function is operator.neg or (op.function is operator.mul and isinstance(op.args[0], Const))):
            yield from self._claims(op.args[-1])

    # Its shape

    def _to_shape(self, op: Op, rule: Rule, name: str, value: Value, operand: Var, may_retype: bool) -> Value:
        """Undo the broadcasting of an operand, unless there provably was none."""
        cx, adjoints = self.cx, self.adjoints
        value = coercion.as_numeric(cx, value)
        if (rule.reduction and name == rule.operands[0]) or (rule.elementwise and operand.shape == op.target.shape):
            return value
        if rule.elementwise:
            is_full = shapes.covers(value.shape, op.target.shape)
            return self._summed(value if is_full else adjoints.full(Adjoint(value), op.target).value, operand)
        if rule.writes and not (value.type.rank == operand.type.rank and shapes.covers(operand.shape, value.shape)):
            return self._summed(value, operand)
        if not rule.trusted:
            value = coercion.checked(cx, value, operand, rule.describe_output(name), op.origin.location)
        # Any other template gives an array its operand's shape; a scalar stands for that value everywhere.
        is_full = calls.is_scalar(operand) or (calls.is_array(value) and value.type.rank != 0)
        if value.shape == operand.shape or not is_full:
            return value
        known = shaped_like(value, operand)
        if not may_retype or not isinstance(value, Var):
            return cx.emit(Form.NAME, [value], known, rule=MAY_ALIAS)
        value.type, value.shape = known.type, known.shape
        return value

    def _summed(self, value: Value, operand: Var) -> Value:
        if operand.shape == () and calls.is_array(value):
            return self.cx.emit(Method("sum"), [value], Numeric(value.type.dtypes, 0, False))
        target = shaped_like(value, operand) if operand.shape != () else Numeric(value.type.dtypes, 0, None)
        return self.cx.emit(runtime.unbroadcast, [value, coercion.shape(self.cx, operand)], target, rule=MAY_ALIAS)
