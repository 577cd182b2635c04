"""Activity analysis: a value is *varied* if it depends on a differentiated argument, and *active* if the result also
depends on it.

Input: a program and its alias classes. Output: the two sets. Both are reachability in one graph of data flow.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from ..errors import NotStatic
from ..ir import calls, walk
from ..ir.nodes import Aggregate, Form, Method, Op, Program, Value, Var, variables_in
from ..ir.types import NOTHING, ContainerType, Opaque, TupleOf, may_carry
from ..objects.callables import display_name
from ..runtime import check_numeric
from .aliases import AliasAnalysis, AliasClass, viewed

Vertex = Var | AliasClass
Graph = Mapping[Vertex, list[Vertex]]


def reach(graph: Graph, starts: Iterable[Vertex], enters: Callable[[Vertex], bool] = lambda _: True) -> set[Vertex]:
    found, pending = set(), list(starts)
    while pending:
        if (vertex := pending.pop()) not in found and enters(vertex):
            found.add(vertex)
            pending += graph.get(vertex, ())
    return found


def is_container(var: Var) -> bool:
    return isinstance(var.type, ContainerType | TupleOf)


def _sources(op: Op) -> Iterable[Value]:
    """The operands that a derivative flows from. One that only lends its shape is left out."""
    if not op.rule or op.obstacle or op.rule.differentiable_operands == op.rule.operands:
        return op.operands
    flat = set(op.rule.operands) - set(op.rule.differentiable_operands)
    return [value for name, value in calls.arguments(op).items() if name not in flat]


class Activity:
    def __init__(self, program: Program, aliases: AliasAnalysis, sources: Iterable[Var], result: Value) -> None:
        self.program, self.aliases = program, aliases
        self.onward: defaultdict[Vertex, list[Vertex]] = defaultdict(list)
        self.backward: defaultdict[Vertex, list[Vertex]] = defaultdict(list)
        self._connect()
        starts: list[Vertex] = []
        for var in sources:
            starts += [var, *aliases.class_of(var).with_descendants()] if is_container(var) else [var]
        self.varied = reach(self.onward, starts, lambda each: isinstance(each, AliasClass) or may_carry(each.type))
        classes = (each for each in self.varied if isinstance(each, AliasClass))
        self.active = reach(self.backward, [*variables_in([result]), *classes], self.varied.__contains__)

    def is_varied(self, *values: Value) -> bool:
        return any(var in self.varied for var in variables_in(values))

    def is_memory(self, var: Var) -> bool:
        """Whether it is a varied array that may be written to after its definition."""
        return var in self.varied and bool(calls.numeric(var)) and self.aliases.changes_after(var, var)

    def _flow(self, sources: Iterable[Vertex], destination: Vertex) -> None:
        for source in sources:
            self.onward[source].append(destination)
            self.backward[destination].append(source)

    def _connect(self) -> None:
        aliases = self.aliases
        for statement in walk.statements(self.program.forward):
            if not isinstance(statement, Op):
                for chosen, value in walk.joins(statement):
                    self._flow(variables_in([value]), chosen)
            elif not statement.move and not (statement.rule and statement.rule.constant):
                for target in (*statement.targets, *variables_in(statement.writes)):
                    self._flow(variables_in(_sources(statement)), target)
        for var, child in aliases.stored:
            self._flow([var], child.find())
        for child, var in aliases.loaded:
            self._flow([child.find()], var)
        # Derivatives belong to memory: what is written through one name can be read through all.
        for value in list(aliases.classes):
            if isinstance(value, Var) and (is_container(value) or aliases.is_written(value)):
                self._flow([value], aliases.class_of(value))
                self._flow([aliases.class_of(value)], value)
        for alias_class in {each for value in aliases.classes for each in aliases.class_of(value).with_descendants()}:
            self._flow((child.find() for child in alias_class.children.values()), alias_class)

    def require_rules(self) -> None:
        """Raise NotStatic at the first operation that a derivative would have to pass and cannot."""
        stores = (op for op in walk.operations(self.program.forward) if calls.assigns_global(op))
        writes_outside = not self.aliases.callers.isdisjoint(self.varied) or any(
            self.is_varied(*op.args) for op in stores
        )
        for statement in walk.statements(self.program.forward):
            reason = self._obstacle(statement) if isinstance(statement, Op) else None
            if isinstance(statement, Op) and writes_outside and _may_read_anything(statement):
                reason = reason or "code that is not understood could read an array that holds differentiated values"
            if any(isinstance(var.type, Opaque) and var in self.varied for var in walk.bound_by(statement)):
                reason = reason or "the type of a differentiated value is not known"
            if reason:
                raise NotStatic(reason, statement.origin.location)

    def _obstacle(self, op: Op) -> str | None:
        rule = op.rule
        if op.move or not self.is_varied(*op.operands):
            return None
        if op.targets and op.target.type is NOTHING and op.function is not Form.UNPACK:
            return "a value is used that is None or missing, as far as its type is known"
        if rule and rule.composite and not op.written and not op.obstacle and self.active.isdisjoint(op.targets):
            return None  # it runs as written, and the result does not depend on it
        if not rule or rule.composite or op.obstacle:
            name = op.function.name if isinstance(op.function, Method) else display_name(op.function)
            return op.obstacle or f"{name} has no rule for these arguments"
        if rule.constant:
            hidden = self.is_varied(*op.writes, *(() if isinstance(rule.dtype, str) else viewed(op)))
            return "a differentiated array is viewed or changed by code that is not understood" if hidden else None
        if op.targets and not self.is_varied(*op.targets):
            return None
        for name, value in calls.arguments(op).items():
            if name not in rule.operands and self.is_varied(value):
                return f"there is no derivative in the argument {name}"
            if name in rule.operands and isinstance(value, Aggregate) and value.cls is dict and self.is_varied(value):
                return "an operand is a dict"
        if rule.view == "overlapping" and self.aliases.changes_after(op.target, op):
            return "an array is written to under a view that overlaps itself"
        return None


def _may_read_anything(op: Op) -> bool:
    """Whether it may read any global, as the special methods of an object of unknown type could."""
    if op.move or isinstance(op.function, Form) and op.rule:
        return False
    is_unknown = any(
        isinstance(each.type, Opaque) and not (each.type.is_inert or op.rule and each.type.cls) for each in op.operands
    )
    return (
        op.has_unknown_effects
        or is_unknown
        or op.function is check_numeric
        or bool(op.rule and op.rule.has_users_formula)
    )
