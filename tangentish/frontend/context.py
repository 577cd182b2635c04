"""The state of one pass of lowering, and the facts that outlast it."""

import abc
import collections
import contextlib
import enum
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import NotStatic
from ..ir.builder import Builder
from ..ir.nodes import UNASSIGNED, Block, Const, Origin, Value, Var
from ..ir.types import NOTHING, Cell, Progress, Type
from ..syntax.trees import Node
from .captures import Captures
from .shortcuts import Shortcuts
from .values import Frame, Slot


@dataclass
class Facts:
    """What the passes of lowering have learnt, by site. They start from the narrowest guesses."""

    progress: Progress = field(default_factory=Progress)
    shortcuts: Shortcuts = field(default_factory=Shortcuts)
    cells: dict[Hashable, Cell] = field(default_factory=dict)
    carried: dict[Hashable, dict[Slot, Type]] = field(default_factory=dict)
    reshaped: set[Hashable] = field(default_factory=set)  # loop variables whose shape may change
    assigned_globals: dict[Slot, dict[str, Any]] = field(default_factory=dict)  # each with its module's namespace
    callees: dict[Hashable, Any] = field(default_factory=dict)  # those that were compiled on their own
    has_inner_derivatives: bool = False
    is_for_jit: bool = False
    library_work: int = 0  # the operations inlined from libraries so far, in all passes
    changing_packages: set[str] = field(default_factory=set)  # whose code runs unseen, and may change their data
    composed: dict[Hashable, list[Var]] = field(default_factory=dict)  # the new matrices that each composition gave
    # These come from analysing the lowered program.
    inactive: dict[Hashable, tuple[list[Type], Type] | None] = field(default_factory=dict)
    followed: set[Hashable] = field(default_factory=set)  # the calls into libraries that a derivative reaches
    stood_in: set[Hashable] = field(default_factory=set)  # those that need stand-ins for a library's objects
    shared: set[Hashable] = field(default_factory=set)  # where the `a` of `a += b` or `overwrite_a` may be seen again
    laid_out: set[Hashable] = field(default_factory=set)  # the compositions whose layout the program can tell


@dataclass(frozen=True)
class Speculation:
    """A call that was expanded, or had its operands checked, in case a derivative flows through it."""

    site: Hashable
    operands: tuple[Any, ...]
    result: Any


@dataclass(frozen=True)
class NoAliasAssumption:
    """An inner derivative writes to some of its inputs, and was compiled for those sharing no memory with the rest."""

    inputs: tuple[tuple[Value, bool], ...]  # each with whether it is written to


class Mode(enum.Enum):
    GRADIENT = enum.auto()  # of a real scalar; in the other modes the result may be anything
    PULLBACK = enum.auto()
    TANGENT = enum.auto()
    CORRECTED = enum.auto()  # no derivative, but the function itself with its curvature corrected at kinks
    VALUE = enum.auto()  # no derivative, but the function itself for a batch of examples

    @property
    def order(self) -> int:
        return 0 if self in (Mode.CORRECTED, Mode.VALUE) else 1


class InliningPolicy(abc.ABC):
    """Decides, for each call of a Python function, whether it is inlined or becomes a `Call`."""

    @property
    def revision(self) -> int:
        """Changes whenever calls that have already been lowered would now be decided otherwise."""
        return 0

    @abc.abstractmethod
    def call(self, cx: "Context", callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any: ...


class Diverged(Exception):
    """The code being lowered raises, so nothing after it runs."""


class Context(Builder, abc.ABC):
    inlining: InliningPolicy
    mode = Mode.GRADIENT

    def __init__(
        self, origin: Origin, facts: Facts, captures: Captures, order: int, differentiates: bool = True
    ) -> None:
        super().__init__(origin)
        self.facts, self.captures, self.order = facts, captures, order
        self.differentiates = differentiates  # false for the code that templates make
        self.frame = Frame((), 0, frozenset(), Const(None), False)
        self.frames = 0
        self.serials: dict[Hashable, int] = {slot[0]: 0 for slot in facts.assigned_globals}
        self.path: Hashable = ()
        self.variables: collections.ChainMap[Slot, Any] = collections.ChainMap(
            {slot: captures.read_global(namespace, slot[1]) for slot, namespace in facts.assigned_globals.items()}
        )
        self.uses: collections.Counter[Hashable] = collections.Counter()
        self.active_calls: list[tuple[Node, int]] = []  # each with the depth of branches and loops around it
        self.handlers = 0  # the `try` statements around the current one
        self.caller: Origin | None = None  # while a library is being lowered, the statement that called it
        self.loop_depth = 0
        self.iterated: list[Any] = []  # the lists that the enclosing loops walk
        self.speculations: list[Speculation] = []
        self.no_alias_assumptions: list[NoAliasAssumption] = []
        self.solves: list[Block] = []  # the expansions of the rules that run their callbacks twice
        self.unchecked_callbacks: set[Any] = set()
        # The user's code that may run without being lowered. An empty list stands for any that the inputs lead to.
        self.opaque_code: list[tuple[Origin, list[Any]]] = []
        self.opaque_packages: set[str] = set()  # the libraries whose code does
        self.packages_read: set[str] = set()  # those whose data the function reads
        self.doubt: NotStatic | None = None
        self.home_package = ""  # that of the differentiated function, which is the user's even if installed

    @abc.abstractmethod
    def evaluate(self, node: Node) -> Any: ...

    @abc.abstractmethod
    def execute(self, block: list[Node]) -> None: ...

    @abc.abstractmethod
    def assign(self, target: Node, value: Any) -> None: ...

    @abc.abstractmethod
    def call(self, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any] | None = None) -> Any: ...

    def run(self, function: Any, *args: Any, **kwargs: Any) -> Any:
        return self.call(Const(function), args, kwargs)

    def unique(self, tag: Hashable) -> Hashable:
        """A key for something made at the current site."""
        self.uses[self.site, tag] += 1
        return self.site, tag, self.uses[self.site, tag]

    def new_cell(self) -> Cell:
        return self.facts.cells.setdefault(self.unique("cell"), Cell(self.facts.progress))

    def new_frame(
        self, tag: Hashable, names: frozenset[str], function: Const, is_users: bool, parent: Frame | None
    ) -> Frame:
        self.frames += 1
        frame = Frame(self.unique(tag), self.frames, names, function, is_users, parent)
        self.serials[frame.key] = frame.serial
        return frame

    @contextlib.contextmanager
    def within(self, frame: Frame, path: Hashable) -> Iterator[None]:
        saved = self.frame, self.path, self.site, self.origin
        self.frame, self.path = frame, path
        try:
            yield
        finally:
            self.frame, self.path, self.site, self.origin = saved

    @contextlib.contextmanager
    def tentatively(self) -> Iterator[dict[Slot, Any]]:
        """Collect the assignments to existing frames instead of making them."""
        assigned: dict[Slot, Any] = {}
        newest = self.frames
        self.variables.maps.insert(0, assigned)
        try:
            yield assigned
        finally:
            self.variables.maps.pop(0)
            for slot in [slot for slot in assigned if self.serials.get(slot[0], 0) > newest]:
                self.variables[slot] = assigned.pop(slot)  # a closure made meanwhile may still read it

    def slot(self, name: str) -> Slot | None:
        frame: Frame | None = self.frame
        while frame and name not in frame.names and not name.startswith("<"):
            frame = frame.parent
        return (frame.key, name) if frame else None

    def global_slot(self, name: str) -> Slot:
        """The slot of a global that the function assigns to, which is then followed like a variable."""
        return id(self.frame.function.value.__globals__), name

    def value_in(self, slot: Slot) -> Any:
        return self.variables.get(slot, UNASSIGNED)

    def refuse(self, reason: str) -> NotStatic:
        return NotStatic(reason, self.origin.location)

    def unreachable(self, reason: str | None = None) -> Value:
        """A value that cannot exist, going by the facts so far. With a reason, that must change in a later pass."""
        if reason:
            self.doubt = self.doubt or self.refuse(reason)
        return Var.of(NOTHING)
