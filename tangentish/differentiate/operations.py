"""The adjoint of one operation: its template, inlined, and all that the engine does around a template."""

import collections
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import runtime
from ..analysis.memory import viewed
from ..errors import NotStatic
from ..frontend import inlining
from ..frontend.context import Diverged
from ..frontend.lowering import until_stable
from ..ir import calls, shapes, walk
from ..ir.nodes import Attribute, Block, Const, Display, Form, Method, Op, Statement, Value, Var, tuple_of, variables_in
from ..ir.types import Numeric, is_reference
from ..templates.pullback import Pullback, pullback
from ..templates.rule import Rule
from .adjoints import PASSES_THROUGH, Adjoint, Adjoints, shaped_like

# Their results can be written to whenever their first arguments can.
_KEEP_OWNERSHIP = (
    *(runtime.unbroadcast, runtime.cast_like, runtime.drop_discarded, runtime.check_shape),
    *(Form.NAME, Attribute("T"), Attribute("mT"), Method("reshape"), np.swapaxes),
)


class Operations:
    """With `outlived`, the caller may change its arrays between the two sweeps."""

    def __init__(self, adjoints: Adjoints, guarded: set[Op], outlived: list[Var] | None) -> None:
        self.adjoints, self.cx, self.guarded = adjoints, adjoints.cx, guarded
        self.activity, self.memory = adjoints.shadows.activity, adjoints.shadows.memory
        self.exposed = (
            None if outlived is None else {f for var in outlived for f in self.memory.family(var).with_descendants()}
        )
        # What the forward sweep must also do, just before and just after each operation.
        self.before: collections.defaultdict[Statement, list[Statement]] = collections.defaultdict(list)
        self.after: collections.defaultdict[Statement, list[Statement]] = collections.defaultdict(list)
        self.snapshot_of: dict[Var, Var] = {}
        self.snapshots: dict[tuple[Op, Var], Value] = {}

    def reverse(self, op: Op, seeds: list[Adjoint | None]) -> None:
        rule, adjoints = op.rule, self.adjoints
        assert rule
        named = calls.arguments(op)
        active = frozenset(name for name in rule.operands if self._is_wanted(named[name]))
        if not active:
            return
        if op.function is operator.mul and op.args[0] is op.args[1] and seeds[0]:  # a square: one term, twice
            active, seeds = (
                frozenset(rule.operands[:1]),
                [Adjoint(self.cx.apply(operator.mul, [Const(2.0), seeds[0].value]))],
            )
        is_complex = any(each.type.may_be_complex for each in (*op.targets, *op.args))
        function = pullback(rule, active, op in self.guarded, is_complex)
        seed = self._seed(op, rule, seeds)
        named[rule.result] = (
            Display(tuple, op.targets, rule.results if isinstance(rule.results, tuple) else None)
            if op.unpacks
            else op.targets[0]
            if op.targets
            else Const(None)
        )
        inputs = [self._as_read(op, named[name]) if name in function.reads else named[name] for name in function.inputs]
        if not rule.elementwise:
            inputs = [
                self._in_numpy(op, value) if name in rule.operands else value
                for name, value in zip(function.inputs, inputs, strict=True)
            ]
        buffers = [adjoints.buffer(var) for name in function.accumulators for var in variables_in([named[name]])]
        contributions, made = self._inline(op, function, [seed.value, *inputs, *buffers])
        if op.function is operator.getitem:
            op.keep = False  # the adjoint has the same subscript, so it raises the same IndexError
        roots = collections.Counter(root for var in variables_in(contributions) for root in self._claims(var))
        for name, value in zip(function.outputs, contributions, strict=True):
            if value.type.optional and value in made and value not in self.cx.definitions:
                raise NotStatic("a template gives a derivative on some paths only", op.origin.location)
            operand = named[name]
            if not calls.numeric(operand) or (isinstance(value, Display) and name in rule.sequences):
                adjoints.distribute(operand, value, lambda var: self._shadow_now(op, var))
            elif not calls.is_constant(value, None):
                assert isinstance(operand, Var)
                root = self._root(value)
                is_owned = (
                    roots[root] == 1
                    and (seed.is_owned if root is seed.value else root in made)
                    and self._is_writeable(value)
                )
                value = self._to_shape(op, rule, name, value, operand, is_private=value in made and roots[root] == 1)
                is_owned &= (
                    self._root(value) is root or value in self.cx.definitions and not viewed(self.cx.definitions[value])
                )
                adjoints.add(operand, Adjoint(value, is_owned and adjoints.can_own(value, operand)))

    def _in_numpy(self, op: Op, value: Value) -> Value:
        """A Python scalar as the NumPy one that the operation took it for."""
        if not isinstance(value, Var) or not isinstance(value.type, Numeric) or not value.type.may_be_python:
            return value
        dtype = op.target.type.dtype if op.targets and isinstance(op.target.type, Numeric) else None
        if dtype and calls.is_scalar(value) and not value.type.may_be_complex:
            return self.cx.apply(np.finfo(dtype).dtype.type, [value])
        return self.cx.apply(np.asarray, [value])

    def _is_wanted(self, value: Value) -> bool:
        return any(var in self.activity.wanted for var in variables_in([value]))

    def _seed(self, op: Op, rule: Rule, seeds: list[Adjoint | None]) -> Adjoint:
        if not op.targets:
            return Adjoint(Const(None))
        if seeds[0] and not op.unpacks and (rule.elementwise or op.function is operator.getitem) and rule.is_built_in:
            return seeds[0]  # these broadcast it themselves
        full = [
            self.adjoints.full(seed or self.adjoints.zero(var), var)
            for seed, var in zip(seeds, op.targets, strict=True)
        ]
        return Adjoint(tuple_of(each.value for each in full)) if op.unpacks else full[0]

    def _inline(self, op: Op, function: Pullback, args: list[Any]) -> tuple[list[Any], set[Var]]:
        """The contributions, and the variables that the template made."""
        cx = self.cx

        def attempt() -> tuple[Block, Any]:
            cx.uses.clear()
            cx.site, cx.doubt = op, None
            with cx.inside(Block()) as block:
                try:
                    result = inlining.inline(cx, Const(function.function), args, {})
                except Diverged:
                    raise cx.refuse("its rule does not handle this case") from None
            if cx.doubt:
                raise cx.doubt
            return block, result

        cx.variables.clear()
        block, result = until_stable(cx.facts, attempt)
        own = {
            *args[len(args) - len(function.accumulators) :],
            *(var for each in walk.statements(block) for var in walk.bound_by(each)),
        }
        if any(self._root(each) not in own for inner in walk.operations(block) for each in inner.writes):
            with cx.plainly():  # the template writes into a temporary, which simplifying made an alias of an input
                block, result = until_stable(cx.facts, attempt)
        cx.block.statements += block.statements
        return list(result.items), {var for each in block.statements for var in each.targets}

    def _root(self, value: Any) -> Any:
        return [*self.cx.bases(value)][-1]

    def _claims(self, value: Value) -> Iterator[Any]:
        """The memory that a contribution is in, and any that simplifying `-(-x)` or the like could lead back to."""
        yield (root := self._root(value))
        op = self.cx.definitions.get(root)
        if op and (op.function is operator.neg or (op.function is operator.mul and isinstance(op.args[0], Const))):
            yield from self._claims(op.args[-1])

    def _is_writeable(self, value: Any) -> bool:
        while (op := self.cx.definitions.get(value)) and viewed(op):
            if op.function not in _KEEP_OWNERSHIP:
                return False
            value = op.args[0]
        return not op or (op.rule is not None and op.rule.is_built_in)

    def _may_change(self, op: Op, var: Var) -> bool:
        if not is_reference(var.type):
            return False
        if self.exposed is not None and any(
            f.is_external or f in self.exposed for f in self.memory.family(var).with_descendants()
        ):
            return True
        overwrites = any(self.memory.family(var) is each for each in self.memory.written_families(op))
        return overwrites or self.memory.changes_after(var, op)

    def _as_read(self, op: Op, value: Value) -> Value:
        """The value as the operation saw it: a copy, if it may be overwritten before the reverse sweep."""
        if isinstance(value, Display):
            return value.map(lambda item: self._as_read(op, item))
        if not isinstance(value, Var) or not self._may_change(op, value):
            return value
        if (op, value) not in self.snapshots:
            with self.cx.inside(Block((self.after if value in op.targets else self.before)[op])):
                copy = self.snapshots[op, value] = self.cx.run(runtime.snapshot, value)
            copy.name, self.snapshot_of[copy] = f"old_{value.name}", value
            del self.cx.definitions[copy]  # to the reverse sweep, it is the program's memory
        return self.snapshots[op, value]

    def _shadow_now(self, op: Op, container: Var) -> Value:
        shadow = self.adjoints.shadows.of[container]
        if not self.memory.changes_after(container, op):
            return shadow
        with self.cx.inside(Block(self.before[op])):
            return self.adjoints.shadows.structure_now(self.cx, shadow)

    def _to_shape(self, op: Op, rule: Rule, name: str, value: Any, operand: Var, is_private: bool) -> Value:
        """Undo the broadcasting of an operand, unless there provably was none."""
        cx, adjoints = self.cx, self.adjoints
        if not calls.numeric(value):
            value = cx.emit(np.asarray, [value], Numeric(is_array=True), rule=PASSES_THROUGH)
        if rule.reduction and name == rule.operands[0]:
            return value  # type: ignore[no-any-return]
        if rule.elementwise:
            result = op.target
            if operand.shape == result.shape:
                return value  # type: ignore[no-any-return]
            if not shapes.covers(value.shape, result.shape):
                value = adjoints.full(Adjoint(value), result).value
            return self._summed(value, operand)
        same_rank = isinstance(value.shape, tuple) and value.type.rank == operand.type.rank
        if rule.writes and not (
            value.shape == operand.shape or (same_rank and shapes.covers(operand.shape, value.shape))
        ):
            return self._summed(value, operand)
        if not rule.is_built_in:
            args = [value, adjoints.shape(operand), *map(Const, (rule.describe_output(name), *op.origin.location))]
            value = cx.emit(runtime.check_shape, args, Var.of(value.type, shape=value.shape), rule=PASSES_THROUGH)
        if value.shape == operand.shape or not (
            calls.is_array(value) and value.type.rank != 0 or calls.is_scalar(operand)
        ):
            return value  # type: ignore[no-any-return]
        if not is_private:
            return cx.emit(Form.NAME, [value], shaped_like(value, operand), rule=PASSES_THROUGH)
        known = shaped_like(value, operand)
        value.type, value.shape = known.type, known.shape
        return value  # type: ignore[no-any-return]

    def _summed(self, value: Any, operand: Var) -> Value:
        if operand.shape == () and calls.is_array(value):
            return self.cx.emit(Method("sum"), [value], Numeric(value.type.dtypes, 0, False))
        target = shaped_like(value, operand) if operand.shape != () else Numeric(value.type.dtypes, 0, None)
        return self.cx.emit(runtime.unbroadcast, [value, self.adjoints.shape(operand)], target, rule=PASSES_THROUGH)
