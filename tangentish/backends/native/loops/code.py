"""The body of a compiled function: loops over scalars, which read and write arrays an entry at a time."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypeGuard

import numpy as np

from ....ir.nodes import Origin
from .integers import Linear, Scope, Symbol, Variable


class Use(enum.Enum):
    PASS = enum.auto()  # only its address and shape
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
    variable: Variable
    use: Use = Use.PASS
    dtype: Any = None


@dataclass(frozen=True, eq=False)
class Apply:
    """`template` has a `{0}`, `{1}` ... for each operand. If it `acts`, it is never moved or dropped."""

    template: str
    operands: tuple[Expression, ...] = ()
    dtype: Any = None
    acts: bool = False


def is_call(expression: Any, function: str) -> TypeGuard[Apply]:
    """Of this function of the runtime."""
    return isinstance(expression, Apply) and expression.template.partition("(")[0] == function


@dataclass(frozen=True, eq=False)
class Declaration:
    """A type in the runtime's notation: None, a scalar's classes, a variable like which it is, or a tuple of these."""

    of: Any
    dtype: Any = None


Expression: TypeAlias = Literal | Linear | Element | Whole | Apply | Declaration


def tuple_of(items: Iterable[Expression]) -> Apply:
    operands = tuple(items)
    return Apply("(" + "".join(f"{{{k}}}, " for k in range(len(operands))) + ")", operands)


def chain(operator: str, operands: list[Expression], dtype: Any = None) -> Expression:
    return Apply(operator.join(f"{{{k}}}" for k in range(len(operands))), tuple(operands), dtype)


def one_or_tuple(items: list[Expression]) -> Expression:
    return items[0] if len(items) == 1 else tuple_of(items)


def affine(index: Expression, step: int, start: Linear) -> Expression:
    """`start + step * index`, where the index may be an entry of an array."""
    if isinstance(index, Linear):
        return index * step + start
    scaled = index if step == 1 else Apply(f"{step} * {{0}}", (index,), np.int64)
    return scaled if start.same(0) else Apply("{0} + {1}", (scaled, start), np.int64)


def cast(expression: Expression, dtype: Any) -> Expression:
    if expression.dtype is dtype:
        return expression
    known = expression.constant if isinstance(expression, Linear) else getattr(expression, "value", None)
    if known is not None and np.can_cast(expression.dtype, dtype, "same_kind"):
        with np.errstate(over="ignore"):
            return Literal(known if np.dtype(dtype).kind == "f" else np.array(known).astype(dtype).item(), dtype)
    return Apply("{0} != 0" if dtype is np.bool_ else f"np.{dtype.__name__}({{0}})", (expression,), dtype)


@dataclass(eq=False)
class Store:
    target: Element
    value: Expression
    origin: Origin
    update: str = ""  # "+" or "-"


@dataclass(eq=False)
class Assign:
    """Binds whole variables, or none. Nothing moves past the one that `ends_iteration`."""

    targets: tuple[Variable, ...]
    value: Expression
    origin: Origin
    ends_iteration: bool = False

    @property
    def is_check(self) -> bool:
        return is_call(self.value, "require")


@dataclass(eq=False)
class Allocate:
    variable: Variable
    scope: Scope
    origin: Origin


@dataclass(eq=False)
class For:
    """A pass is a loop that the compiler made for an operation on arrays. It counts from 0."""

    counter: Symbol
    bounds: tuple[Linear, Linear, Linear]
    body: list[Statement]
    origin: Origin
    is_pass: bool = False


@dataclass(eq=False)
class While:
    test: Expression
    body: list[Statement]
    origin: Origin


@dataclass(eq=False)
class Branch:
    """With `breaks`, the test only ends the loop around it."""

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
    """All that the statement itself evaluates, and every part of that."""
    match statement:
        case Store(target, value):
            pending = [*target.kept_indices, value]
        case Assign(_, value) | While(value) | Branch(value):
            pending = [value]
        case For(_, bounds):
            pending = list(bounds)
        case Allocate(variable):
            pending = [*variable.kept_shape]
    while pending:
        yield (expression := pending.pop())
        pending += getattr(expression, "operands", None) or getattr(expression, "kept_indices", ())


def acts(statement: Statement) -> bool:
    return any(isinstance(each, Apply) and each.acts for each in expressions_of(statement))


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
        yield from (Access(each, None, Use.WRITE if each.is_scalar else Use.PASS) for each in statement.targets)


def accesses(body: list[Statement]) -> Iterator[Access]:
    return (access for statement in statements_in(body) for access in own_accesses(statement))
