"""The loop IR: the body of a kernel, as loops over scalars that read and write arrays an entry at a time."""

from __future__ import annotations

import collections
import enum
import functools
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypeGuard

from ....ir.nodes import Origin
from .integers import Linear, Scope, Symbol, Variable


class Use(enum.Enum):
    """How a statement accesses a variable."""

    ADDRESS = enum.auto()  # it reads the address and shape, and no entries
    READ = enum.auto()
    WRITE = enum.auto()
    ADD = enum.auto()


@dataclass(frozen=True, eq=False)
class Literal:
    value: Any
    dtype: Any = None


@dataclass(frozen=True, eq=False)
class Element:
    """An entry of an array or, without indices, a scalar variable."""

    variable: Variable
    indices: tuple[Expression, ...] = ()

    @property
    def dtype(self) -> Any:
        return self.variable.dtype

    @property
    def kept_indices(self) -> list[Expression]:
        return [index for axis, index in enumerate(self.indices) if axis not in self.variable.dropped]


@dataclass(frozen=True, eq=False)
class Whole:
    """An array or a list as one operand."""

    variable: Variable
    use: Use = Use.ADDRESS
    dtype: Any = None


class Effect(enum.Flag):
    """An expression with any effect is never inlined or removed."""

    NONE = 0
    GUARD = enum.auto()  # it may bail out to NumPy, and changes nothing
    STATE = enum.auto()  # it allocates, changes or depends on memory, calls Python or returns, and may bail out too


class Function(NamedTuple):
    module: str
    name: str
    takes_workspace: bool = False  # as a first argument, before the operands


@dataclass(frozen=True, eq=False)
class Opcode:
    """An operation of the loop IR. `opcodes.py` declares them, and passes compare them by identity.

    Only the printer reads the `spelling`. It is a gast operator, a `Function`, the body of a `formula`, or a callable
    that makes a gast node from those of the operands.
    """

    spelling: Any
    cost: int = 1  # in the operations of `tuning.py`
    effects: Effect = Effect.NONE

    def __call__(self, *operands: Expression | float, dtype: Any = None) -> Apply:
        return Apply(self, tuple(Literal(each) if isinstance(each, int | float) else each for each in operands), dtype)


@dataclass(frozen=True, eq=False)
class Apply:
    opcode: Opcode
    operands: tuple[Expression, ...]
    dtype: Any


@dataclass(frozen=True, eq=False)
class Operand:
    """A placeholder in the body of a formula."""

    place: int
    dtype: Any = None


def formula(body: Apply) -> Opcode:
    """A composite opcode, with the cost of its dearest part. Passes see each operand once, however often it is used."""
    opcodes = [each.opcode for each in parts_of(body) if isinstance(each, Apply)]
    effects = functools.reduce(operator.or_, (each.effects for each in opcodes))
    return Opcode(body, max(each.cost for each in opcodes), effects)


def applies(expression: Any, *opcodes: Opcode) -> TypeGuard[Apply]:
    return isinstance(expression, Apply) and expression.opcode in opcodes


@dataclass(frozen=True, eq=False)
class Declaration:
    """A type, printed in the runtime's notation. `of` is None, a set of classes, a variable, a list or a tuple."""

    of: Any
    dtype: Any = None


Expression: TypeAlias = Literal | Linear | Element | Whole | Apply | Operand | Declaration


def parts_of(*expressions: Expression) -> Iterator[Expression]:
    """The expressions with all their operands and indices. The body of a formula is not entered."""
    pending = list(expressions)
    while pending:
        yield (expression := pending.pop())
        pending += getattr(expression, "operands", None) or getattr(expression, "kept_indices", ())


def cost_of(parts: Iterable[Expression]) -> int:
    """The sum of the costs of these nodes, without their operands."""
    return sum(each.opcode.cost for each in parts if isinstance(each, Apply))


def functions_in(parts: Iterable[Expression]) -> Iterator[Function]:
    """The functions that these nodes call, also inside formulas."""
    for spelling in (each.opcode.spelling for each in parts if isinstance(each, Apply)):
        if isinstance(spelling, Function):
            yield spelling
        elif isinstance(spelling, Apply):
            yield from functions_in(parts_of(spelling))


@dataclass(eq=False)
class Store:
    target: Element
    value: Expression
    origin: Origin
    update: Opcode | None = None  # `ADD` or `SUB`, for an augmented assignment


@dataclass(eq=False)
class Assign:
    """Binds whole variables or, without targets, only evaluates. No statement moves past one that `ends_iteration`."""

    targets: tuple[Variable, ...]
    value: Expression
    origin: Origin
    ends_iteration: bool = False

    @property
    def is_guard(self) -> bool:
        return isinstance(self.value, Apply) and self.value.opcode.effects is Effect.GUARD


@dataclass(eq=False)
class Allocate:
    variable: Variable
    scope: Scope
    origin: Origin


@dataclass(eq=False)
class For:
    """A counted loop. If it `is_nest`, it is one level of the loop nest of an array operation, and counts from 0."""

    counter: Symbol
    bounds: tuple[Linear, Linear, Linear]
    body: list[Statement]
    origin: Origin
    is_nest: bool = False

    @property
    def length(self) -> Linear:
        """The number of iterations if the step is 1 or -1, though negative where there are none."""
        start, stop, step = self.bounds
        return start - stop if (step.constant or 0) < 0 else stop - start


@dataclass(eq=False)
class While:
    test: Expression
    body: list[Statement]
    origin: Origin


@dataclass(eq=False)
class Branch:
    """An `if` statement or, with `breaks`, just `if test: break`."""

    test: Expression
    origin: Origin
    then: list[Statement] = field(default_factory=list)
    orelse: list[Statement] = field(default_factory=list)
    breaks: bool = False


Statement: TypeAlias = Store | Assign | Allocate | For | While | Branch


def bodies_of(statement: Statement) -> tuple[list[Statement], ...]:
    if isinstance(statement, Branch):
        return statement.then, statement.orelse
    return (statement.body,) if isinstance(statement, For | While) else ()


def statements_in(body: list[Statement]) -> Iterator[Statement]:
    for statement in body:
        yield statement
        for inner in bodies_of(statement):
            yield from statements_in(inner)


def all_bodies(body: list[Statement]) -> list[list[Statement]]:
    return [body, *(inner for statement in statements_in(body) for inner in bodies_of(statement))]


def expressions_of(statement: Statement) -> Iterator[Expression]:
    """Every node that the statement evaluates, outside its nested bodies."""
    match statement:
        case Store(target, value):
            return parts_of(*target.kept_indices, value)
        case Assign(_, value) | While(value) | Branch(value):
            return parts_of(value)
        case For(_, bounds):
            return parts_of(*bounds)
    return parts_of(*statement.variable.kept_shape)


def has_effects(statement: Statement) -> bool:
    return any(isinstance(each, Apply) and each.opcode.effects for each in expressions_of(statement))


def breaks(statement: Statement) -> bool:
    return isinstance(statement, Branch) and statement.breaks


def ends_iteration(statement: Statement) -> bool:
    return breaks(statement) or (isinstance(statement, Assign) and statement.ends_iteration)


class Access(NamedTuple):
    variable: Variable
    indices: tuple[Expression, ...] | None
    use: Use


def own_accesses(statement: Statement) -> Iterator[Access]:
    for each in expressions_of(statement):
        if isinstance(each, Element):
            yield Access(each.variable, each.indices, Use.READ)
        elif isinstance(each, Whole):
            yield Access(each.variable, None, each.use)
        elif isinstance(each, Linear):
            yield from (Access(symbol, (), Use.READ) for symbol in each.symbols)
    if isinstance(statement, Store):
        yield Access(statement.target.variable, statement.target.indices, Use.ADD if statement.update else Use.WRITE)
    elif isinstance(statement, Assign):
        yield from (Access(each, None, Use.WRITE if each.is_scalar else Use.ADDRESS) for each in statement.targets)


def accesses(body: list[Statement]) -> Iterator[Access]:
    return (access for statement in statements_in(body) for access in own_accesses(statement))


def access_counts(body: list[Statement]) -> collections.Counter[Variable]:
    return collections.Counter(each.variable for each in accesses(body))


def accesses_by_variable(body: list[Statement]) -> dict[Variable, list[Access]]:
    found: dict[Variable, list[Access]] = {}
    for access in accesses(body):
        found.setdefault(access.variable, []).append(access)
    return found


def written_by(statement: Statement) -> list[Variable]:
    return [each.variable for each in accesses([statement]) if each.use in (Use.WRITE, Use.ADD)]


def defined_in(loop: For) -> set[Variable]:
    """The counters, scalars and arrays that get their value or their memory within the loop."""
    found: set[Variable] = set()
    for each in statements_in([loop]):
        if isinstance(each, For | Allocate):
            found.add(each.counter if isinstance(each, For) else each.variable)
        elif isinstance(each, Store) and each.target.variable.is_scalar:
            found.add(each.target.variable)
        found.update(getattr(each, "targets", ()))
    return found


def all_count(indices: Iterable[Expression], loop: For) -> bool:
    """Whether each index is the loop's counter."""
    return all(isinstance(each, Linear) and each.same(Linear.of(loop.counter)) for each in indices)
