"""Vectorise a block, so that each operation runs once for all examples.

Input: a block, and the variables in it that need a batch axis. Output: the same block, rewritten in one walk. Whatever
does not differ between examples stays as it is, and so do branches and loops, which must not differ either.
"""

import dataclasses
from typing import Any

import numpy as np

from .. import runtime
from ..analysis.aliases import AliasAnalysis, viewed
from ..ir import calls, walk
from ..ir.nodes import Block, Const, Form, If, Loop, Method, Op, Statement, Value, Var, variables_in
from ..templates.registry import rule_for
from .analysis import likeness
from .batch import Batch
from .loops import loop_over_examples
from .rules import rule_of

_FLOATS = (float, complex, np.inexact)
_ALLOCATIONS = (np.zeros, np.empty)


class Vectoriser:
    def __init__(self, batch: Batch, aliases: AliasAnalysis, batched: set[Var], given: dict[Var, Any]) -> None:
        self.batch, self.cx, self.aliases, self.batched = batch, batch.cx, aliases, batched
        self.new = dict(given)  # for each batched variable that has been defined, what takes its place
        self.replace = walk.replacer(self.new)
        self.laid_out = {aliases.class_of(var) for var in given if var.type.rank not in (0, 1)}  # in an unknown order

    def block(self, block: Block) -> None:
        statements, block.statements = block.statements, []
        with self.cx.inside(block):
            for statement in statements:
                self.cx.origin = statement.origin
                self.cx.definitions.clear()
                self._statement(statement)
        block.results = list(map(self.replace, block.results))

    def _statement(self, statement: Statement) -> None:
        if isinstance(statement, Op):
            self._operation(statement)
            return
        controls = (
            [statement.iterable, statement.test, statement.stop] if isinstance(statement, Loop) else statement.operands
        )
        if not self.batched.isdisjoint(variables_in(controls)):
            raise self.batch.refuse("a branch or a loop differs between examples")
        if isinstance(statement, Loop):
            statement.inits = self._joined(statement.params, list(map(self.replace, statement.inits)))
            chosen, statement.params = statement.params, list(map(self._define, statement.params))
        else:
            chosen = list(statement.targets) if isinstance(statement, If) else []
        for block in walk.blocks_of(statement):
            self.block(block)
            with self.cx.inside(block):
                block.results = self._joined(chosen, block.results)
        statement.targets = tuple(map(self._define, statement.targets))
        self.cx.append(statement)

    def _define(self, var: Var) -> Var:
        if var in self.batched:
            self.new[var] = self.batch.lifted(var)
        return self.new.get(var, var)  # type: ignore[no-any-return]

    def _joined(self, chosen: list[Var], values: list[Value]) -> list[Value]:
        for var, value in zip(chosen, values, strict=True):
            if var in self.batched and (not calls.numeric(value) or self.batch.rank(value) != var.type.rank):
                raise self.batch.refuse("the rank of a value depends on the path taken")
        return [
            self.batch.repeated(v, var) if var in self.batched else v for var, v in zip(chosen, values, strict=True)
        ]

    def _operation(self, old: Op) -> None:
        batch = self.batch
        if old.function in (runtime.finish_gradient, runtime.finish_tangent) and not old.target.type.only(*_FLOATS):
            if not old.target.type.only(int, np.integer, np.bool_):
                raise batch.refuse("a result may or may not be a float")
            self.new[old.target] = Const(None)
            return
        op = dataclasses.replace(old)
        walk.substitute_inputs(op, self.new)
        if (place := likeness(old)) is not None and batch.has(op.args[place]):
            op.args = (*op.args[:place], batch.example(op.args[place], None, old.args[place]), *op.args[place + 1 :])
        if batch.has(*op.operands):
            self._batched(old, op)
        elif self.batched.isdisjoint(op.targets):
            old.args, old.kwargs = op.args, op.kwargs
            self.cx.append(old)
        else:
            self._allocation(op)

    def _allocation(self, op: Op) -> None:
        """The same for all examples at first, but written to with values that are not."""
        batch = self.batch
        if op.move or viewed(op):
            raise batch.refuse("values that differ between examples are written into memory that is shared")
        self.cx.append(op)
        starts_at_zero = op.function in (*_ALLOCATIONS, np.zeros_like, np.empty_like) or (
            op.function is runtime.laid_out_like and calls.is_constant(op.args[0], 0.0)
        )
        for var in self.batched.intersection(op.targets):
            is_known = starts_at_zero and len(var.type.dtypes) == 1
            like = op.args[1] if op.function is runtime.laid_out_like else var
            self.new[var] = batch.zeros(batch.shape(like), var) if is_known else batch.repeated(var)
            if op.function not in _ALLOCATIONS or "order" in op.kwargs:
                self._note_layout(var)

    def _note_layout(self, var: Var) -> None:
        if var.type.rank not in (0, 1):
            self.laid_out.add(self.aliases.class_of(var))

    def _batched(self, old: Op, op: Op) -> None:
        batch, aliases = self.batch, self.aliases
        operands = list(variables_in(old.operands))
        if op.move or not op.rule or op.rule.effects or (op.rule.reads_layout and op.rule.constant):
            raise batch.refuse("a value that differs between examples goes into a container, or has an effect")
        is_aliased = bool(viewed(old)) and any(aliases.changes_after(var, old) for var in old.targets)
        if is_aliased and calls.view_kind(old) != "always" and aliases.class_of(old.target) in self.laid_out:
            raise batch.refuse("whether a write is seen through a view depends on the layout")
        result = rule(batch, op) if (rule := rule_of(op)) else None
        if result is None:
            if is_aliased or not _has_fixed_shapes(batch, op):
                raise batch.refuse("an operation may give a view, or results of different shapes")
            inputs = {var: self.new[var] for var in operands if var in self.new}
            results = loop_over_examples(batch, Block([old], list(old.targets)), inputs, is_regular=True)
        else:
            results = list(result.items) if op.unpacks else [result] if op.targets else []
        for var, value in zip(old.targets, results, strict=True):
            is_written = any(aliases.changes_after(each, old) for each in (var, *operands))
            is_new = not (viewed(old) or old.writes or (old.function is Form.NAME and not calls.is_scalar(var)))
            self.new[var] = self._fitted(op, var, value, needs_copy=is_written and is_new)
            if is_new:
                self._note_layout(var)

    def _fitted(self, op: Op, var: Var, value: Any, needs_copy: bool) -> Var:
        """The rule's result with the variable's dtype, and in new memory if the operation gave that."""
        cx, wanted = self.cx, self.batch.lifted(var)
        operands = list(variables_in(op.operands))
        has_weak_operand = any(each.type.only(np.float64) for each in operands) and np.float64 not in wanted.type.dtypes
        if len(wanted.type.dtypes) == 1 and (value.type.dtypes != wanted.type.dtypes or has_weak_operand):
            cx.emit(np.array, [value, Const(next(iter(wanted.type.dtypes)))], wanted, rule=rule_for(np.array))
        elif needs_copy and not set(cx.bases(value)).isdisjoint(operands):
            cx.emit(Method("copy"), [value], wanted)
        elif value in operands:
            cx.emit(Form.NAME, [value], wanted, rule=calls.MAY_ALIAS)
        else:
            value.type, value.shape, value.name, value.is_named = wanted.type, wanted.shape, var.name, var.is_named
            return self.batch.marked(value)  # type: ignore[no-any-return]
        return wanted


def _has_fixed_shapes(batch: Batch, op: Op) -> bool:
    """Whether the shapes of its results depend only on those of its operands, and not on a mask or a count."""
    assert op.rule
    if not op.targets or all(map(calls.is_scalar, op.targets)) or op.rule.elementwise or op.rule.reduction:
        return True
    are_floats = all(each.type.only(np.inexact) for each in variables_in(op.operands) if batch.has(each))
    return are_floats and bool(op.rule.has_formula or op.rule.shape)
