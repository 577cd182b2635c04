"""Find where a differentiated value may leave the program as text, a file or a key, and come back.

Input: a lowered program with its activity. Output: `NotStatic` if it may, since only the tape can tell whether it
does. The steps: follow text and files to any number that is made of them; then look for a comparison or a lookup
that sets a differentiated value against what the function keeps between calls.
"""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from ..errors import NotStatic
from ..ir import calls, walk
from ..ir.nodes import Attribute, Const, Form, Loop, Method, Op, Value, Var, variables_in
from ..ir.types import ContainerType, Numeric, Opaque
from ..objects import callables
from ..semantics.operators import CONVERSIONS, MATCHES, ROUNDINGS, SUBTRACTIONS, is_fine_rounding
from .activity import Activity, Vertex, is_container, reach

_READS = ("getvalue", "read", "readline", "readlines", "read_text")
_MEASURES = tuple(map(Attribute, ("shape", "size", "ndim", "nd", "numiter")))


class Escapes:
    """Escape analysis.

    `state` has the variables for the initial values of what the function assigns outside itself. With `may_store`, it
    may also assign anything else there, in code that is missing from the program.
    """

    def __init__(self, activity: Activity, result: Value, state: Iterable[Value], may_store: bool) -> None:
        self.may_store = may_store
        self.activity, self.aliases, self.result = activity, activity.aliases, result
        self.statements = list(walk.statements(activity.program.forward))
        self.ops = [each for each in self.statements if isinstance(each, Op)]
        self.state = list(variables_in(state))
        observers = [op for op in self.ops if op.rule and op.rule.constant and activity.is_varied(*op.operands)]
        made = [var for op in observers for var in op.targets if _is_image(op, var)]
        self.images = self._spread(made, _keeps_image)
        shown = [op for op in self.ops if op.keep and not op.move and self._is_given(op, self.images, activity.varied)]
        if write := next(filter(_may_write_file, shown), None):
            made += self._read_after(write)
        if any(not op.rule or op.rule.effects for op in shown):  # the console or a log may be a stream in memory
            made += [var for op in self.ops if getattr(op.function, "name", "") in _READS for var in op.targets]
        self.images = self._spread(made, _keeps_image)
        rounded = [var for op in observers if _makes_key(op) for var in op.targets]
        self.varying = activity.varied | self.images | self._spread(rounded, _converts)

    def require_none(self) -> None:
        for op in self.ops if self.images else ():
            if _makes_number(op) and self._is_given(op, self.images):
                raise NotStatic("a number may be read from text that holds differentiated values", op.origin.location)
        if any(var in self.images and isinstance(var.type, Opaque) for var in variables_in([self.result])):
            raise NotStatic("its result may be read from text that holds differentiated values")
        for op in self.ops:
            if self._has_varying_key(op):
                raise NotStatic("a differentiated value is the key of a dict that changes", op.origin.location)
        for op in self.matches_with_remembered():
            reason = "a differentiated value is compared with one that the function keeps between calls"
            raise NotStatic(reason, op.origin.location)

    def _is_given(self, op: Op, *groups: set[Vertex]) -> bool:
        return any(var in group for var in variables_in(op.operands) for group in groups)

    def _spread(self, starts: Sequence[Vertex], passes: Callable[[Op], bool]) -> set[Vertex]:
        """All that is reached through containers, branches, loops and the operations that `passes` accepts."""
        if not starts:
            return set()
        computed = {var for op in self.ops if not op.move for var in op.targets}
        graph: defaultdict[Vertex, list[Vertex]] = defaultdict(list)
        for source, destinations in self.activity.onward.items():
            graph[source] = [each for each in destinations if each not in computed or not isinstance(source, Var)]
        graph[self.aliases.unknown.find()] = []  # what a library's object keeps counts as written to a file
        for statement in self.statements:
            if isinstance(statement, Loop) and statement.item and statement.iterable:
                for source in variables_in([statement.iterable]):
                    graph[source].append(statement.item)
            elif isinstance(statement, Op) and statement.move:
                self._connect_unknown_items(graph, statement)
            elif isinstance(statement, Op) and passes(statement):
                for source in variables_in(statement.operands):
                    graph[source] += statement.targets
        return reach(graph, starts)

    def _connect_unknown_items(self, graph: defaultdict[Vertex, list[Vertex]], move: Op) -> None:
        """An item of unknown type has no alias class of its own, so it goes by its container."""
        operands = list(variables_in(move.operands))
        holders = [var for var in (*operands[:1], *move.targets) if is_container(var)]
        for item in (var for var in operands if isinstance(var.type, Opaque)):
            graph[item] += holders
        for source in operands[:1]:
            graph[source] += [var for var in move.targets if isinstance(var.type, Opaque)]

    def _read_after(self, write: Op) -> Iterator[Var]:
        """What may come out of a file or a stream once it has been written to."""
        around = [each for each in self.statements if isinstance(each, Loop) and write in walk.operations(each.body)]
        later = self.statements[self.statements.index(around[0] if around else write) :]
        for statement in later:
            if isinstance(statement, Op) and _may_read_file(statement):
                yield from statement.targets
            elif isinstance(statement, Loop) and statement.item and isinstance(statement.item.type, Opaque):
                yield from () if statement in around else [statement.item]

    def _has_varying_key(self, op: Op) -> bool:
        if not (op.move or op.function is operator.contains) or len(op.args) < 2:
            return False
        table = op.args[0].type
        is_changing = (
            isinstance(table, ContainerType) and table.cls is dict and (self.may_store or table.cell.find().mutated)
        )
        return is_changing and op.function is not operator.or_ and self._varies(op.args[1])

    def _varies(self, value: Value) -> bool:
        return not self.varying.isdisjoint(variables_in([value]))

    def matches_with_remembered(self) -> Iterator[Op]:
        """The comparisons of a key with remembered state. One that depends on that state is a convergence test."""
        candidates = [
            op
            for op in self.ops
            if len(op.args) > 1
            and (op.function in MATCHES or op.function in (operator.is_, operator.is_not, *SUBTRACTIONS))
            if any(map(self._varies, op.args[:2]))
        ]
        for source in self._remembered() if candidates else ():
            copies, results = self._spread([source], _converts), reach(self.activity.onward, [source])
            for op in candidates:
                for kept, key in (op.args[:2], op.args[1::-1]):
                    is_kept = not copies.isdisjoint(variables_in([kept]))
                    if is_kept and self._varies(key) and results.isdisjoint(variables_in([key])):
                        yield from [op] if op.function not in SUBTRACTIONS or self._is_tested(op) else ()

    def _remembered(self) -> list[Vertex]:
        """The caller's memory that the function reads, and where it also stores something that varies."""
        aliases = self.aliases
        if self.may_store:
            return [*self.activity.program.parameters, *(child.find() for child, _ in aliases.loaded)]
        kept = {
            alias_class
            for alias_class in aliases.callers
            if alias_class in self.varying and alias_class is not aliases.unknown.find()
        }
        loaded = dict.fromkeys(child.find() for child, _ in aliases.loaded if child.find() in kept)
        given = (
            var for var in self.activity.program.parameters if aliases.is_written(var) and aliases.class_of(var) in kept
        )
        return [*loaded, *(var for var in given if isinstance(var.type, Numeric)), *self.state]

    def _is_tested(self, difference: Op) -> bool:
        """Whether a comparison or a truth test gets the difference, or something that is zero where that is."""
        sums = (operator.add, np.add, *SUBTRACTIONS)
        zeros = self._spread(list(difference.targets), lambda op: op.function not in sums and not _is_test(op))
        return any(_is_test(op) and self._is_given(op, zeros) for op in self.ops)


def _is_image(op: Op, result: Var) -> bool:
    """Whether the result encodes an operand: as text, bytes, a hash, or an object such as an exception."""
    if op.function is hash:
        return True
    cls = result.type.cls if isinstance(result.type, Opaque) else None
    return cls is not None and issubclass(cls, str | bytes | BaseException | np.broadcast)


def _keeps_image(op: Op) -> bool:
    is_plain = op.function in (*_MEASURES, type, len, range) or not op.targets
    return not is_plain and (op.function is hash or not isinstance(op.target.type, Numeric))


def _makes_key(op: Op) -> bool:
    digits = [*op.args[1:], *op.kwargs.values(), Const(0)][0]
    is_rounding = op.function in ROUNDINGS or op.function == Method("round")
    return is_rounding and (not isinstance(digits, Const) or is_fine_rounding(digits.value))


def _converts(op: Op) -> bool:
    name = op.function.name if isinstance(op.function, Method) else getattr(op.function, "__name__", "")
    return name in CONVERSIONS or op.function is Form.NAME or _is_our_helper(op) or not op.rule


def _makes_number(op: Op) -> bool:
    if op.move or (op.rule and op.rule.effects and op.rule.constant):
        return False
    has_floats = any(isinstance(var.type, Numeric) and var.type.inexact for var in op.targets)
    return has_floats or bool(op.rule and op.rule.has_formula)


def _is_test(op: Op) -> bool:
    is_constant = op.rule is not None and op.rule.constant and not op.rule.effects and not calls.is_measure(op)
    return is_constant and bool(op.targets) and op.target.type.only(bool, np.bool_, int, np.integer)


def _may_write_file(op: Op) -> bool:
    if op.move or (op.rule and not (op.rule.constant and op.rule.effects)) or isinstance(op.function, Form):
        return op.function is Form.CALL
    if isinstance(op.function, Method):
        return op.function.name == "write" or not op.rule
    is_console = callables.package_of(op.function) in ("logging", "warnings", "_warnings", "builtins", "pprint")
    if _is_our_helper(op) or (op.rule and op.rule.dtype):  # a random draw, say
        return False
    return not op.rule or not is_console or "file" in op.kwargs or "stream" in op.kwargs


def _may_read_file(op: Op) -> bool:
    is_unseen = not op.move and (not op.rule or (op.rule.constant and op.rule.effects))
    return (
        is_unseen
        and not _is_our_helper(op)
        and any(isinstance(var.type, Opaque) and not var.type.is_inert for var in op.targets)
    )


def touches_files(ops: Iterable[Op]) -> bool:
    """Whether an operation with a rule saves or loads. A tape must see that, so it cannot be inside one entry."""
    loaders = (np.load, np.loadtxt, np.genfromtxt, np.fromfile, np.fromregex)
    return any(op.function in loaders or (op.rule and _may_write_file(op)) for op in ops)


def _is_our_helper(op: Op) -> bool:
    return callable(op.function) and callables.is_ours(op.function)
