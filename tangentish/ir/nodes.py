"""The nodes of the IR: values, and statements in structured single-assignment form."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from ..errors import Location
from ..templates.rule import Rule
from . import shapes
from .shapes import Length, Shape
from .types import UNSET, Cell, ContainerType, Numeric, Opaque, TupleOf, Type, type_of_constant


@dataclass(frozen=True)
class Origin:
    """The user's statement that an operation belongs to."""

    location: Location
    quote: tuple[str, ...] = ()


@dataclass(eq=False)
class Var:
    type: Type
    shape: Shape
    name: str = ""
    is_named: bool = False  # by the user, so it keeps a line of its own; otherwise the name is a suggestion
    measures: Length | Shape | None = None  # if it is itself a length or a shape
    namesake: Var | None = None  # the same value before it went on a tape
    serial: int = field(default_factory=itertools.count().__next__, init=False)  # later variables have larger ones

    @staticmethod
    def of(type: Type, name: str = "", shape: Shape | None = None) -> Var:
        rank = type.rank if isinstance(type, Numeric) else None
        return Var(type, shapes.unknown(rank) if shape is None else shape, name)

    def clone(self) -> Var:
        return replace(self)


@dataclass(frozen=True, eq=False)
class Const:
    value: Any
    reference: Any = None  # where the frontend found it

    @property
    def type(self) -> Type:
        return UNSET if self is UNASSIGNED else type_of_constant(self.value)

    @property
    def shape(self) -> Shape:
        return tuple(map(shapes.literal_length, self.value.shape)) if isinstance(self.value, np.ndarray) else ()


UNASSIGNED = Const(None)


@dataclass(frozen=True, eq=False)
class Aggregate:
    """A tuple, slice, or container that never changes, written out wherever it is used."""

    cls: type
    items: tuple[Any, ...]
    keys: tuple[Hashable, ...] | None = None
    cell: Cell | None = None

    @property
    def type(self) -> Type:
        if self.cell:
            return ContainerType(self.cls, self.cell)
        return Opaque(slice) if self.cls is slice else TupleOf(tuple(item.type for item in self.items), self.cls)

    @property
    def shape(self) -> Shape:
        return shapes.unknown(None)

    def entries(self) -> Iterator[tuple[Hashable, Any]]:
        by_position = self.keys is None or issubclass(self.cls, tuple)
        return zip(range(len(self.items)) if by_position else self.keys or (), self.items, strict=True)

    def map(self, function: Callable[[Any], Any]) -> Aggregate:
        return replace(self, items=tuple(map(function, self.items)))


Value: TypeAlias = Var | Const | Aggregate


def tuple_of(items: Iterable[Any]) -> Aggregate:
    return Aggregate(tuple, tuple(items))


def variables_in(values: Iterable[Any]) -> Iterator[Var]:
    for value in values:
        if isinstance(value, Var):
            yield value
        elif isinstance(value, Aggregate):
            yield from variables_in(value.items)


def key_of(value: Value) -> Any:
    """A key that is equal for two values if they are certainly the same."""
    if isinstance(value, Const):
        literal = isinstance(value.value, int | float | complex | str)
        return (type(value.value), repr(value.value)) if literal else (value is UNASSIGNED, id(value.value))
    if isinstance(value, Aggregate):
        return value.cls, value.keys, tuple(map(key_of, value.items))
    return value


class Form(enum.Enum):
    """Operations that are syntax, not calls."""

    NAME = enum.auto()  # target = argument
    UNPACK = enum.auto()  # targets, = argument
    CALL = enum.auto()  # first argument(the rest)
    RAISE = enum.auto()


@dataclass(frozen=True)
class Method:
    name: str


@dataclass(frozen=True)
class Attribute:
    name: str


@dataclass(frozen=True, eq=False)
class Definition:
    """A function that reads no globals, and is written into the generated module as it stands."""

    tree: Any


@dataclass(frozen=True)
class Call:
    """A call of a function that brings its own derivative, in each argument that may hold floats.

    For reverse mode it returns its results and then a pullback, which maps their adjoints to those of the arguments.
    For forward mode it also takes the arguments' tangents, and returns its results and then theirs.
    """

    function: Any


@dataclass(frozen=True)
class Move:
    """An operation that only moves objects into or out of the container that is its first argument."""

    key: Hashable
    stores: int | None = None  # the position of the argument that goes in
    joins: int | None = None  # the position of a second container, whose items go in
    loads: bool = False  # the result comes out; any other result is a container of the same items


@dataclass(frozen=True, eq=False)
class Insertion:
    """The user's code for the reverse sweep. It is given the adjoints of its first argument, and replaces them."""

    adjoints: tuple[Var, ...]
    body: Block


@dataclass(eq=False)
class Op:
    """`targets = function(*args, **kwargs)`. With neither `rule` nor `move`, it is opaque code."""

    function: Any
    args: tuple[Value, ...]
    origin: Origin
    kwargs: Mapping[str, Value] = field(default_factory=dict)
    targets: tuple[Var, ...] = ()
    unpacks: bool = False  # the result is a tuple, with a target for each item
    rule: Rule | None = None
    move: Move | None = None
    written: tuple[int | str, ...] = ()  # the positions and keywords of the arguments that it may change
    has_unknown_effects: bool = False  # it may change any array that the caller has
    keep: bool = False  # it must run even if its result is unused
    has_tangent: bool = False  # it is a write that forward mode has repeated on the tangents
    augmented: bool = False  # the user wrote it as `+=` or the like
    site: Hashable = None  # the same for this operation in every pass of lowering
    obstacle: str = ""  # why it has no derivative

    @property
    def target(self) -> Var:
        return self.targets[0]

    @property
    def operands(self) -> tuple[Value, ...]:
        return (*self.args, *self.kwargs.values()) if self.kwargs else self.args

    @property
    def writes(self) -> list[Value]:
        if not self.written:
            return []
        return [self.args[key] if isinstance(key, int) else self.kwargs[key] for key in self.written]

    @property
    def is_pure(self) -> bool:
        """Whether its result depends on its arguments alone, and it changes nothing."""
        return not self.written and (self.move is not None or (self.rule is not None and not self.rule.runs_once))


@dataclass(eq=False)
class Block:
    statements: list[Statement] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)


@dataclass(eq=False)
class If:
    """A branch. Each target takes the result of the block that ran."""

    test: Value
    then: Block
    orelse: Block
    origin: Origin
    targets: tuple[Var, ...] = ()
    mirrors: If | None = None  # in the reverse sweep, the statement that it undoes

    @property
    def operands(self) -> tuple[Value, ...]:
        return (self.test,)


@dataclass(eq=False)
class Loop:
    """`for item in iterable`, or `while test` where `test` is one of the params.

    The params start as `inits` and then take the body's results; the targets are their last values.
    """

    body: Block
    origin: Origin
    iterable: Value | None = None
    item: Var | None = None
    test: Var | None = None
    stop: Value | None = None  # computed by the body: break if true
    params: list[Var] = field(default_factory=list)
    inits: list[Value] = field(default_factory=list)
    targets: tuple[Var, ...] = ()
    mirrors: Loop | None = None

    @property
    def operands(self) -> tuple[Value, ...]:
        return (*self.inits, self.iterable) if self.iterable else tuple(self.inits)

    @property
    def bound(self) -> list[Var]:
        return [*self.params, self.item] if self.item else list(self.params)

    @property
    def is_counted(self) -> bool:
        """Whether it runs over the whole of a range."""
        return self.stop is None and self.iterable is not None and self.iterable.type == Opaque(range)

    def carry(self, param: Var, init: Value, result: Value, target: Var) -> None:
        self.params.append(param)
        self.inits.append(init)
        self.body.results.append(result)
        self.targets += (target,)


@dataclass(eq=False)
class Region:
    """Statements that run once, in order. It is no scope: as in Python, what its body defines lasts beyond it."""

    body: Block
    origin: Origin
    targets: tuple[Var, ...] = field(default=(), kw_only=True)
    keep: bool = field(default=True, kw_only=True)  # it must run even if its body is empty

    @property
    def operands(self) -> tuple[Value, ...]:
        return ()


@dataclass(eq=False)
class With(Region):
    """`with manager`. Its target, if it has one, is defined before the body runs."""

    manager: Value

    @property
    def operands(self) -> tuple[Value, ...]:
        return (self.manager,)


@dataclass(eq=False)
class Checkpoint(Region):
    """A region that is run again in the reverse sweep, so that its values need not be saved."""

    mirrors: Checkpoint | None = None


Statement: TypeAlias = Op | If | Loop | Region


@dataclass(eq=False)
class Program:
    """A function on its way to becoming a derivative. Once differentiated, it has a reverse sweep as well."""

    parameters: list[Var]
    forward: Block
    reverse: Block = field(default_factory=Block)
    cotangent: Var | None = None  # the parameter of the reverse sweep, if that is a pullback for the caller to run
    is_forward_mode: bool = False  # the tangents are in the forward sweep, and the reverse one only returns

    @property
    def blocks(self) -> tuple[Block, Block]:
        return self.forward, self.reverse
