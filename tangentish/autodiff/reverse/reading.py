"""What the reverse sweep reads of the program's memory, it reads as it was: from a copy, if it may have changed."""

import collections

from ... import runtime
from ...analysis.aliases import AliasClass
from ...errors import NotStatic
from ...frontend.context import Context
from ...ir import calls, walk
from ...ir.nodes import Aggregate, Block, Op, Statement, Value, Var, variables_in
from ...ir.types import INTERNAL, is_reference
from .shadows import Shadows


class Reader:
    """Makes the copies. `returned` has a pullback's results, which the caller may change before it runs."""

    def __init__(self, cx: Context, shadows: Shadows, returned: list[Var] | None) -> None:
        self.cx, self.shadows, self.aliases = cx, shadows, shadows.aliases
        self.is_pullback = returned is not None
        self.returned = set[AliasClass]().union(
            *(self.aliases.class_of(var).with_descendants() for var in returned or ())
        )
        # What the forward sweep must also do, just before and just after an operation.
        self.before: collections.defaultdict[Statement, Block] = collections.defaultdict(Block)
        self.after: collections.defaultdict[Statement, Block] = collections.defaultdict(Block)
        self.copies: dict[tuple[Op, Var], Var] = {}

    def as_read(self, op: Op, value: Value) -> Value:
        if isinstance(value, Aggregate):
            return value.map(lambda item: self.as_read(op, item))
        if not isinstance(value, Var) or not self._may_change(op, value):
            return value
        return self._copy(op, value)

    def _copy(self, op: Op, value: Var) -> Var:
        if (op, value) not in self.copies:
            with self.cx.inside((self.after if value in op.targets else self.before)[op]):
                copy = self.copies[op, value] = self.cx.run(runtime.snapshot, value)
            copy.name = f"old_{value.name}"
            del self.cx.definitions[copy]  # to the reverse sweep, it is the program's memory
        return self.copies[op, value]

    def as_remembered(self, op: Op, value: Value) -> Value:
        """An option of a user's rule, which may be any object, in the state that the operation left it in."""
        if isinstance(value, Aggregate):
            return value.map(lambda item: self.as_remembered(op, item))
        if not isinstance(value, Var) or calls.numeric(value) or not self._may_change(op, value):
            return self.as_read(op, value)
        with self.cx.inside(self.after[op]):
            state = self.cx.emit(
                runtime.remember, [value], Var.of(INTERNAL, f"{value.name}_state"), rule=calls.EFFECTFUL
            )
        del self.cx.definitions[state]
        return self.cx.emit(runtime.recall, [state], Var.of(value.type, f"old_{value.name}"), rule=calls.EFFECTFUL)

    def keep_outer_data(self, op: Op, template: Block, inputs: list[Value]) -> None:
        """Have a template read its globals and closure cells as they were when the operation ran."""
        given, kept = set(variables_in(inputs)), dict[Var, Value]()
        for var in walk.free_variables(template):
            if var not in self.cx.captures.variables or var in given or not is_reference(var.type):
                continue
            if var in self.aliases.position and self.aliases.changes_after(var, op):
                raise NotStatic(f"a template reads {var.name}, which may change afterwards", op.origin.location)
            if self.is_pullback and calls.numeric(var):  # the caller may change it in between
                kept[var] = self._copy(op, var)
            elif self.is_pullback:
                raise NotStatic(f"a template reads {var.name}, which the caller may change", op.origin.location)
        walk.substitute(template, kept)

    def shadow_as_read(self, op: Op, container: Var) -> Value:
        if not self.aliases.changes_after(container, op):
            return self.shadows.of[container]
        with self.cx.inside(self.before[op]):
            return self.shadows.structure_now(self.cx, self.shadows.of[container])

    def _may_change(self, op: Op, var: Var) -> bool:
        if not is_reference(var.type):
            return False
        if var in op.targets and op.rule and op.rule.is_checked:  # it may be a buffer that the operation uses again
            return True
        alias_class = self.aliases.class_of(var)
        if self.is_pullback and any(
            each.is_external or each in self.returned for each in alias_class.with_descendants()
        ):
            return True
        return alias_class in self.aliases.written_classes(op) or self.aliases.changes_after(var, op)

    def extend(self, forward: Block) -> dict[Var, Var]:
        """Put the copies into the forward sweep, and return each one's original."""
        for block in walk.all_blocks(forward):
            around = ((self.before.get(each), Block([each]), self.after.get(each)) for each in block.statements)
            block.statements = [each for parts in around for part in parts if part for each in part.statements]
        return {copy: original for (_, original), copy in self.copies.items()}
