"""Alias analysis: which values may share memory, and when that memory is written.

Input: a program. Output: an alias class for each value. One walk merges the classes of values that may alias (union-
find), and gives a container's class a child for each key. Each class is then dated by its last write.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator

from ..ir import calls, walk
from ..ir.nodes import Aggregate, Block, Form, If, Loop, Op, Program, Statement, Value, Var, variables_in
from ..ir.types import ANY_KEY, ContainerType, Opaque, TupleOf, is_reference


class AliasClass:
    def __init__(self) -> None:
        self.merged_into: AliasClass | None = None
        self.children: dict[Hashable, AliasClass] = {}
        self.is_held = False  # by a container
        self.is_external = False  # the caller has it too
        self.first_defined = float("inf")
        self.last_written = -1

    def find(self) -> AliasClass:
        root = self
        while root.merged_into:
            root = root.merged_into
        if root is not self:
            self.merged_into = root
        return root

    def child(self, key: Hashable) -> AliasClass:
        """The class of the items under a key. `ANY_KEY` merges all the children."""
        children = self.find().children
        if key not in children and ANY_KEY not in children:
            self._adopt(key, AliasClass())
        children = self.find().children
        return (children.get(ANY_KEY) or children[key]).find()

    def _adopt(self, key: Hashable, child: AliasClass) -> None:
        alias_class = self.find()
        child.find().is_held = True
        if key is ANY_KEY:
            same, alias_class.children = list(alias_class.children.values()), {ANY_KEY: child}
        else:
            same = [alias_class.children.get(ANY_KEY) or alias_class.children.setdefault(key, child)]
        for each in same:
            each.merge(child)

    def merge(self, other: AliasClass) -> None:
        mine, other = self.find(), other.find()
        if mine is not other:
            other.merged_into = mine
            mine.is_held |= other.is_held
            for key, child in list(other.children.items()):
                mine._adopt(key, child)

    def with_descendants(self) -> set[AliasClass]:
        found, pending = set(), [self]
        while pending:
            if (alias_class := pending.pop().find()) not in found:
                found.add(alias_class)
                pending += alias_class.children.values()
        return found


def viewed(op: Op) -> list[Var]:
    """The arguments that the result may be a view of."""
    if not calls.view_kind(op):
        return []
    candidates = op.operands if op.rule and op.rule.composite else op.operands[:1]
    return [
        each
        for each in candidates
        if isinstance(each, Var) and is_reference(each.type) and not isinstance(each.type, ContainerType | TupleOf)
    ]


class AliasAnalysis:
    """The alias classes of a program. `external` names the caller's memory beyond the parameters."""

    def __init__(self, program: Program, external: Iterable[Var] = ()) -> None:
        given = [*program.parameters, *variables_in([program.cotangent])]
        self.classes: dict[Var | Aggregate, AliasClass] = {}
        self.unknown = AliasClass()  # whatever code that is not understood can reach
        self.unknown.child(ANY_KEY).merge(self.unknown)
        self.stored: list[tuple[Var, AliasClass]] = []
        self.loaded: list[tuple[AliasClass, Var]] = []
        self.position: dict[Statement | Var, int] = dict.fromkeys(given, 0)
        self.clock = 0
        self.writes: list[tuple[Op, tuple[Loop, ...]]] = []
        self.end: dict[Loop, int] = {}
        for block in program.blocks:
            self._visit(block, ())
        self.callers = {self.unknown.find()}.union(*(self.class_of(var).with_descendants() for var in given))
        for alias_class in self.callers.union(*(self.class_of(var).with_descendants() for var in external)):
            alias_class.is_external = True
        self._date_writes()

    def class_of(self, value: Var | Aggregate) -> AliasClass:
        if value not in self.classes:
            alias_class = self.classes[value] = AliasClass()
            if isinstance(value, Aggregate):
                for key, item in value.entries():
                    self._store(item, alias_class.child(ANY_KEY if value.cls is list else key))
            elif isinstance(value.type, Opaque) and not value.type.is_inert:
                self.unknown.merge(alias_class)
        return self.classes[value].find()

    def is_written(self, var: Var) -> bool:
        return is_reference(var.type) and self.class_of(var).last_written >= 0

    def changes_after(self, var: Var, moment: Statement | Var) -> bool:
        """Whether the value, or anything in it, may be written after that statement or definition."""
        classes = self.class_of(var).with_descendants() if is_reference(var.type) else ()
        return any(alias_class.last_written > self.position[moment] for alias_class in classes)

    def written_classes(self, statement: Statement) -> Iterator[AliasClass]:
        for op in [statement] if isinstance(statement, Op) else walk.operations(*walk.blocks_of(statement)):
            yield from (self.class_of(each) for each in op.writes if isinstance(each, Var))

    def _visit(self, block: Block, loops: tuple[Loop, ...]) -> None:
        for statement in walk.in_scope(block.statements):
            self.clock += 1
            self.position[statement] = self.clock
            if isinstance(statement, Op):
                self._visit_op(statement, loops)
            elif isinstance(statement, If | Loop):
                self._visit_control_flow(statement, loops)
            self.position.update(dict.fromkeys(statement.targets, self.clock))

    def _visit_control_flow(self, statement: If | Loop, loops: tuple[Loop, ...]) -> None:
        if isinstance(statement, Loop):
            self.position.update(dict.fromkeys(statement.bound, self.clock))
            loops += (statement,)
        for block in walk.blocks_of(statement):
            self._visit(block, loops)
        self.clock += 1
        if isinstance(statement, Loop):
            self.end[statement] = self.clock
        for chosen, value in walk.joins(statement):
            self._alias(chosen, value)

    def _visit_op(self, op: Op, loops: tuple[Loop, ...]) -> None:
        if op.written or op.has_unknown_effects:
            self.writes.append((op, loops))
        if op.move:
            self._visit_move(op)
        elif not op.rule:
            for operand in op.operands:
                if isinstance(operand, Var | Aggregate) and is_reference(operand.type):
                    self.unknown.merge(self.class_of(operand))
        elif op.targets:
            sources = [*viewed(op), *(op.args[:1] if op.augmented or op.function is Form.NAME else ()), *op.writes]
            for source in sources:
                for target in op.targets:
                    self._alias(target, source)

    def _visit_move(self, op: Op) -> None:
        assert op.move and isinstance(op.args[0], Var | Aggregate)
        move, container = op.move, self.class_of(op.args[0])
        if move.stores is not None:
            self._store(op.args[move.stores], container.child(move.key))
        if move.joins is not None:
            self._alias(op.args[0], op.args[move.joins])
        if not move.loads and (move.joins is not None or op.function not in (Form.NAME, dict)) and not op.written:
            container.child(ANY_KEY)  # the items change their places
        for place, target in enumerate(op.targets):
            if not move.loads:
                container.merge(self.class_of(target))
                continue
            source = container.child(move.key).child(place) if op.unpacks else container.child(move.key)
            self.loaded.append((source, target))
            if _has_class(target):
                source.merge(self.class_of(target))

    def _alias(self, one: Value, other: Value) -> None:
        if isinstance(one, Var | Aggregate) and isinstance(other, Var | Aggregate):
            if _has_class(one) and _has_class(other):
                self.class_of(one).merge(self.class_of(other))

    def _store(self, value: Value, child: AliasClass) -> None:
        if isinstance(value, Var):
            self.stored.append((value, child))
        if isinstance(value, Var | Aggregate) and _has_class(value):
            child.merge(self.class_of(value))

    def _date_writes(self) -> None:
        for value in self.position:
            if isinstance(value, Var) and is_reference(value.type):
                alias_class = self.class_of(value)
                alias_class.first_defined = min(alias_class.first_defined, self.position[value])
        for op, loops in self.writes:
            classes = [self.class_of(each) for each in op.writes if isinstance(each, Var | Aggregate)]
            classes += self.callers if op.has_unknown_effects else ()
            for alias_class in classes:
                # In a loop, a write also follows the reads below it, if the memory outlasts an iteration.
                outlasts = alias_class.is_held or alias_class.is_external
                around = [each for each in loops if outlasts or alias_class.first_defined <= self.position[each]]
                alias_class.last_written = max(
                    alias_class.last_written, self.end[around[0]] if around else self.position[op]
                )
        self.unknown.find().last_written = max(alias_class.last_written for alias_class in self.callers)


def _has_class(value: Var | Aggregate) -> bool:
    """Whether it gets an alias class. A tuple of floats cannot change, but its items are tracked by class."""
    return is_reference(value.type) or isinstance(value.type, TupleOf)
