"""Lower control flow. The input is typed IR; the output is the loop IR, with carried and merged values in slots.

A loop first assumes that each carried value keeps its initial layout. If an iteration widens one, the assumption is
revised and the partition is lowered again, until a fixed point.
"""

import operator
from typing import Any

import numpy as np

from .... import runtime
from ....ir import walk
from ....ir.nodes import Block, Const, Form, If, Loop, Method, Op, Region, Statement, Var
from ..library import elementwise, mixed, sequences
from ..loops import layouts
from ..loops import opcodes as ops
from ..loops.code import Branch, Element, Expression, While
from ..loops.integers import Linear, Scope
from ..loops.values import Array, Scalar, Span, Uncompilable, leaves, machine_type
from .operations import Operations

_SUMS = (operator.add, operator.sub, operator.iadd, operator.isub)


def always_raises(block: Block) -> bool:
    functions = (each.function for each in walk.in_scope(block.statements) if isinstance(each, Op))
    return any(each in (Form.RAISE, runtime.unsupported) for each in functions)


class Lowering(Operations):
    def block(self, block: Block) -> list[Any]:
        for statement in block.statements:
            self.statement(statement)
        return [self.value(each) for each in block.results]

    def statement(self, statement: Statement) -> None:
        self.origin = statement.origin
        if isinstance(statement, Op):
            results = list(self.apply(statement))
        elif isinstance(statement, Region):  # a partition has only those that silence every warning
            self.values.update(dict.fromkeys(statement.targets))
            self.block(statement.body)
            return
        else:
            self.hint, self.is_named = "value", False
            results = self._loop(statement) if isinstance(statement, Loop) else self._branches(statement)
        self.values.update(zip(statement.targets, results, strict=True))
        self.definitions.update(dict.fromkeys(statement.targets, statement))

    def _test(self, value: Any) -> Scalar:
        found: Scalar = mixed.once([self.present(value)], lambda operands: elementwise.truth(self, *operands))
        return found

    def _branches(self, statement: If) -> list[Any]:
        test, depth = self._test(self.value(statement.test)), self.scope.depth
        expected = [False] if statement in self.assumptions else self.outcomes.get(statement.mirrors, [True, False])
        arms = {True: statement.then, False: statement.orelse}
        possible = [each for each in expected if test.known in (None, each) and not always_raises(arms[each])]
        self.outcomes[statement] = possible
        if not possible:
            raise Uncompilable("code that always raises")
        if len(possible) == 1:
            if test.known is None:
                self.require(ops.IDENTITY if possible[0] else ops.NOT, test.expression)
            return self.block(arms[possible[0]])
        scopes, results = (Scope(self.scope), Scope(self.scope)), []
        for scope, arm in zip(scopes, arms.values(), strict=True):
            with self.inside(scope):
                results.append(self.block(arm))
        self.origin = statement.origin
        try:
            pairs = zip(*results, strict=True)
            joined = [layouts.join(*(layouts.layout_of(each, depth) for each in pair)) for pair in pairs]
        except Uncompilable:
            if self._tests_lengths(statement.test):  # as `np.cross` asks for 2-vectors: assume the general case
                self.revise(statement, None)
            raise
        slots = self._slots(joined, statement.targets)
        for scope, values in zip(scopes, results, strict=True):
            with self.inside(scope):
                layouts.fill(
                    self, slots, self._flattened(values, joined, statement.targets, statement, ends_scope=True)
                )
        self.add(Branch(test.expression, statement.origin, scopes[0].statements, scopes[1].statements))
        return self._unflattened(joined, slots)

    def _tests_lengths(self, value: Any) -> bool:
        if not isinstance(value, Var) or value.measures is not None:
            return True
        statement = self.definitions.get(value)
        return bool(
            statement and not isinstance(statement, Loop) and all(map(self._tests_lengths, walk.inputs(statement)))
        )

    def _slots(self, layout: list[Any], variables: Any) -> list[Any]:
        pairs = zip(layout, variables, strict=True)
        return [slot for each, var in pairs for slot in layouts.slots_for(each, var.name or "value")]

    def _unflattened(self, layout: list[Any], slots: list[Any]) -> list[Any]:
        remaining = iter(slots)
        return [layouts.unflatten(self, each, remaining) for each in layout]

    def _flattened(
        self, values: list[Any], layout: list[Any], variables: Any, moment: Statement, ends_scope: bool
    ) -> list[Expression]:
        """The expressions for the slots. A strided view is copied, so it must have no live alias or no later write."""
        arrays = [each.variable for each in leaves(values) if isinstance(each, Array)] if ends_scope else []
        flat: list[Expression] = []
        for value, each, var in zip(values, layout, variables, strict=True):
            is_alone = isinstance(value, Array) and arrays.count(value.variable) == 1 and self._is_private(value)
            flat += layouts.flatten(self, value, each, is_alone or not self.aliases.changes_after(var, moment))
        return flat

    def _is_private(self, array: Array) -> bool:
        return self.is_allocated_here(array.variable) and all(flow.source is not array.variable for flow in self.flows)

    def _loop(self, loop: Loop) -> list[Any]:
        inits, carried = list(map(self.value, loop.inits)), []
        for place, (param, init) in enumerate(zip(loop.params, inits, strict=True)):
            starts_as_number = param.type.rank is None and isinstance(loop.inits[place], Const)
            addition = _only_addition(loop, param) if starts_as_number and loop.item else None
            if addition and isinstance(init, Scalar):
                init = inits[place] = self._broadcast(loop, param, init, addition)
            layout = (
                layouts.Number(init.dtypes) if isinstance(init, Scalar) else layouts.layout_of(init, self.scope.depth)
            )
            carried.append(layouts.join(self.assumptions[param], layout) if param in self.assumptions else layout)
        slots = self._slots(carried, loop.params)
        layouts.fill(self, slots, self._flattened(inits, carried, loop.params, loop, ends_scope=False))
        if loop.iterable and loop.item:
            span = self._span(loop)
            with self.loop(loop.item.name, span.start, span.stop, span.step, may_break=bool(loop.stop)) as counter:
                self.values[loop.item] = Scalar.of(counter)
                self._iteration(loop, carried, slots)
        else:
            with self.inside(Scope(self.scope, is_loop=True)) as body:
                self._iteration(loop, carried, slots)
            place = loop.params.index(loop.test)  # type: ignore[arg-type]
            if not isinstance(carried[place], layouts.Number):
                raise Uncompilable("a condition that is not a number")
            test = slots[len(self._slots(carried[:place], loop.params[:place]))]
            self.add(While(ops.cast(Element(test), np.bool_), body, loop.origin))
        return self._unflattened(carried, slots)

    def _iteration(self, loop: Loop, carried: list[Any], slots: list[Any]) -> None:
        outside = self.scope.depth - 1
        self.values.update(zip(loop.params, self._unflattened(carried, slots), strict=True))
        results = self.block(loop.body)
        self.origin, self.hint, self.is_named = loop.origin, "is_done", True
        stop = loop.stop and self.temporary(self._test(self.value(loop.stop)).expression)
        is_settled = True
        for param, layout, result in zip(loop.params, carried, results, strict=True):
            if isinstance(layout, layouts.Buffer) and isinstance(result, Array):
                for before, after in zip(layout.shape, result.shape, strict=False):
                    if before and after.depth <= outside and _may_be_equal(before, after):
                        self.equate(before, after)
            wider = layouts.join(layout, layouts.layout_of(result, outside))
            if layouts.structure_key(wider) != layouts.structure_key(layout):
                self.revise(param, layouts.without_symbols(wider))
                is_settled = False
        if is_settled:
            handed_on = self._flattened(results, carried, loop.params, loop, ends_scope=True)
            layouts.fill(self, slots, handed_on, around=self.scope)
        if stop:
            self.add(Branch(stop, loop.origin, breaks=True))

    def _span(self, loop: Loop) -> Span:
        if not isinstance(span := loop.iterable and self.value(loop.iterable), Span):
            raise Uncompilable("a loop over what is not a range, an array or a list")
        return span

    def _broadcast(self, loop: Loop, param: Var, init: Scalar, addition: Op) -> Any:
        """Broadcast the scalar start of a sum of arrays. A trial iteration, which is dropped, gives the shape."""
        span, inside = self._span(loop), loop.body.statements
        assert loop.item
        self.values.update(zip(loop.params, map(self.value, loop.inits), strict=True))
        with self.loop("", span.start, span.stop, span.step) as counter:
            self.values[loop.item] = Scalar.of(counter)
            for statement in inside[: inside.index(addition)]:
                if not (isinstance(statement, Op) and statement.move and statement.move.stores):
                    self.statement(statement)
            term = self.value(next(each for each in addition.args if each is not param))
        self.scope.statements.pop()
        if not isinstance(term, Array) or any(length.depth > self.scope.depth for length in term.shape):
            return init
        self.require_at_least_zero(sequences.length(self, span) - 1)
        self.origin, self.hint = loop.origin, param.name
        return self.tabulate(machine_type(elementwise.promoted(init, term)), term.shape, init.__getitem__)


def _may_be_equal(before: Linear, after: Linear) -> bool:
    """Whether to assume a carried length invariant: not if it provably grows or shrinks, or starts as 1."""
    return not before.same(1) and max((after - before).least, (before - after).least) < 0


def _only_addition(loop: Loop, param: Var) -> Op | None:
    """The addition that is a carried value's only use, if there is one. Saving its shape on a tape does not count."""

    def users(var: Var) -> list[Any]:
        return [each for each in walk.statements(loop.body) if var in walk.inputs(each)]

    def is_taped_shape(op: Any) -> bool:
        is_shape = getattr(op, "function", None) is np.shape and op.target not in loop.body.results
        return is_shape and all(getattr(each, "function", None) == Method("append") for each in users(op.target))

    match [each for each in users(param) if not is_taped_shape(each)]:
        case [Op() as op] if op.function in _SUMS and op.args.count(param) == 1 and op in loop.body.statements:
            return None if param in loop.body.results else op
    return None
