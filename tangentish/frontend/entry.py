"""Lower a call of the differentiated function, with its arguments as the program's parameters."""

import abc
import operator
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .. import runtime
from ..errors import Location, NotStatic
from ..ir import calls
from ..ir.nodes import Aggregate, Attribute, Block, Const, Form, Op, Origin, Program, Value, Var
from ..ir.types import NOTHING, ContainerType, Numeric, Opaque, Progress, SingletonType, Type
from ..objects import callables
from ..objects.extensions import extension_of
from ..objects.registry import is_structure
from ..syntax.footprints import footprint
from . import containers, iteration
from .captures import Captures
from .context import Context, Diverged, Facts, InliningPolicy, Mode, NoAliasAssumption, Speculation
from .inlining import InlineAll
from .lowering import Lowering
from .opaque_code import code_in
from .shortcuts import Shortcuts
from .signatures import TypeSignature, entries_of, leaves_of, type_of


@dataclass(frozen=True)
class Argument:
    name: str
    description: TypeSignature
    is_keyword: bool
    is_differentiated: bool
    unit_axes: Hashable = None  # which of its lengths are 1, for `jit`
    callee: Any = None  # the value itself, if it is described as a `Callee`


@dataclass
class Lowered:
    program: Program
    speculations: list[Speculation]
    no_alias_assumptions: list[NoAliasAssumption]
    solves: list[Block]
    # Each differentiated parameter, taken apart down to its leaves.
    inputs: dict[Var, Value] = field(default_factory=dict)
    copies: dict[Var, Op] = field(default_factory=dict)  # each leaf, with the copying of it in case it is written to
    owners: dict[Var, Var] = field(default_factory=dict)  # the parameter that each leaf came from
    remembered: list[Var] = field(default_factory=list)  # leaves that stand for state which outlives the call
    result: Value = Const(None)

    def copy_on_entry(self, cx: Context, owner: Var, value: Var, leaf: Var) -> None:
        if isinstance(value.type, Numeric):
            cx.emit(runtime.copy_with_strides, [value], leaf)
        else:
            cx.emit(runtime.copy_of, [value, Const(runtime.copy_with_strides)], leaf)
        self.copies[leaf], self.owners[leaf] = cx.definitions[leaf], owner


@dataclass(frozen=True)
class Goal:
    mode: Mode
    has_aux: bool = False
    has_sparse_seeds: bool = False  # as in a Jacobian, whose unit vectors must cancel the poles beside their one
    is_helper: bool = False  # it stands for a plain call, so a result may be a view of a differentiated argument
    is_corrected: bool = False  # the function is the outcome of `Mode.CORRECTED`
    is_batched: bool = False  # the seeds of a derivative come in a batch
    is_gathered: bool = False  # flat places follow the seeds, and it gives the entries there of the result's tangents
    memory: tuple[int, bool] | None = None  # a budget in bytes for what loops save, and whether it is strict


class Entry(abc.ABC):
    """What is to be differentiated, and all that has been learnt about it."""

    arguments: Sequence[Argument] = ()  # as a caller describes them
    is_inlined = False  # its generated code will be lowered again, so no backend must rewrite it

    def __init__(self, origin: Origin, goal: Goal, facts: Facts, captures: Captures, order: int) -> None:
        self.origin, self.goal, self.facts, self.captures = origin, goal, facts, captures
        self.order = order  # how many derivatives are being taken, this one included
        self.inlining: InliningPolicy = InlineAll()

    @abc.abstractmethod
    def _enter(self, cx: Context, lowered: Lowered) -> tuple[Any, list[Any], dict[str, Any]]:
        """Give the program its parameters, and return the call to be lowered."""

    def knowledge(self) -> Hashable:
        """Changes whenever a pass of lowering would now come out differently."""
        return self.facts.progress.changes, self.inlining.revision

    def learn_from(self, activity: Any) -> bool:
        """Revise what is differentiated, given the last pass's analysis. Return whether another pass is needed."""
        return False

    def check(self, lowered: Lowered, activity: Any) -> None:  # noqa: B027
        """Raise NotStatic if the final program is unfit for this kind of entry."""

    def lower(self) -> Lowered:
        """One pass, by what is known so far."""
        cx = Lowering(self.origin, self.facts, self.captures, self.order)
        cx.inlining, cx.mode = self.inlining, self.goal.mode
        lowered = Lowered(Program([], cx.block), cx.speculations, cx.no_alias_assumptions, cx.solves)
        callee, args, kwargs = self._enter(cx, lowered)
        cx.site = "call", self
        try:
            lowered.result, aux = self._finish(cx, cx.call(callee, args, kwargs))
        except Diverged:
            aux = Const(None) if self.goal.has_aux else None
        if cx.doubt:
            raise cx.doubt
        if cx.unchecked_callbacks:
            raise cx.refuse("a local function is handed to a solver, and might write to what it closes over")
        self._allow_for_opaque_code(cx)
        cx.block.results = [lowered.result, aux] if aux else [lowered.result]
        return lowered

    def _allow_for_opaque_code(self, cx: Context) -> None:
        """Refuse opaque code that may assign to captured data, since that is read once, on entry."""
        if changing := cx.opaque_packages & cx.packages_read - self.facts.changing_packages:
            self.facts.changing_packages |= changing
            self.facts.progress.changes += 1
        data = [each.value for each in self.captures.variables.values()]
        given = code_in(Var.of(type_of(each.description, Progress())) for each in self.arguments if cx.opaque_code)
        read = {each.name for each in self.captures.references.values()}
        for origin, code in {tuple(map(id, each[1])): each for each in cx.opaque_code}.values():
            if names := read & footprint(code or [*data, *given]).assigns:
                raise NotStatic(f"code that is not followed may assign to {min(names)}", origin.location)

    def _leaf(self, cx: Context, lowered: Lowered, owner: Var, value: Var) -> Value:
        if isinstance(value.type, SingletonType):
            return Const(value.type.value)
        if isinstance(value.type, Opaque) and not value.type.is_inert:
            raise cx.refuse(f"the differentiated argument {owner.name} holds an object of a library's class")
        value.is_named = bool(value.name)
        if not (calls.numeric(value) or (isinstance(value.type, ContainerType) and is_structure(value.type.cls))):
            return value
        lowered.copy_on_entry(cx, owner, value, leaf := value.clone())
        return leaf

    def _finish(self, cx: Context, result: Any) -> tuple[Value, Value | None]:
        cx.origin, cx.site, aux = self.origin, "result", None
        if self.goal.has_aux:
            if not containers.is_container(result, tuple, list) and result.type is not NOTHING:
                raise cx.refuse("the result is not known to be a pair")
            result, aux = iteration.unpack(cx, result, 2)
            aux = containers.concrete(cx, aux)
        result = containers.concrete(cx, result)
        of = result.type
        if self.goal.mode is Mode.GRADIENT and not (
            isinstance(of, Numeric) and of.rank == 0 and not of.may_be_complex and not of.optional
        ):
            cx.emit(runtime.check_scalar, [result, *map(Const, self.origin.location)], None, keep=True)
        return result, aux


class OuterEntry(Entry):
    """A function as the user's program calls its derivative."""

    def __init__(
        self,
        function: Any,
        arguments: list[Argument],
        location: Location,
        goal: Goal,
        shortcuts: Shortcuts | None = None,
    ) -> None:
        facts, descriptions = Facts(shortcuts=shortcuts or Shortcuts()), [each.description for each in arguments]
        super().__init__(Origin(location), goal, facts, Captures(facts.progress, descriptions), goal.mode.order)
        self.function, self.arguments = function, arguments
        self.types = [type_of(each, facts.progress) for each in descriptions]
        self.part_types: dict[Hashable, Type] = {}  # the same, with the same cells, in every pass
        self.root = self.captures.enter(function, [each.callee for each in arguments])

    def _enter(self, cx: Context, lowered: Lowered) -> tuple[Any, list[Any], dict[str, Any]]:
        underlying = callables.underlying_function(self.function)
        if underlying and callables.package_of(underlying) not in ("numpy", "scipy"):
            cx.home_package = callables.package_of(underlying)
        args, kwargs = [], {}
        for position, (argument, of) in enumerate(zip(self.arguments, self.types, strict=True)):
            parameter, cx.site = Var(of, Var.of(of).shape, argument.name, is_named=True), argument.name
            lowered.program.parameters.append(parameter)
            value: Any = Const(of.value) if isinstance(of, SingletonType) else parameter
            if argument.is_differentiated:
                lowered.inputs[parameter] = self._take_apart(cx, lowered, parameter, parameter, argument.description)
                value = with_own_containers(cx, lowered.inputs[parameter])
            if argument.callee:
                value = self.captures.read_argument(position, argument.name)
            if argument.is_keyword:
                kwargs[argument.name] = value
            else:
                args.append(value)
        return self.root, args, kwargs

    def _take_apart(self, cx: Context, lowered: Lowered, owner: Var, value: Var, description: TypeSignature) -> Value:
        if any(isinstance(each, type) and extension_of(each) for each in leaves_of(description)):
            raise cx.refuse(f"the differentiated argument {owner.name} holds an object of a library's class")
        entries = entries_of(description)
        if entries is not None and is_structure(description[0]):
            parts = self._parts(cx, value, description[0], entries)
            items = tuple(
                self._take_apart(cx, lowered, owner, part, item) for part, (_, item) in zip(parts, entries, strict=True)
            )
            keys = None if issubclass(description[0], list | tuple) else tuple(key for key, _ in entries)
            return Aggregate(description[0], items, keys)
        return self._leaf(cx, lowered, owner, value)

    def _parts(self, cx: Context, value: Var, cls: Any, entries: tuple[tuple[Any, TypeSignature], ...]) -> list[Var]:
        parts = []
        for key, description in entries:
            if (site := cx.unique(key)) not in self.part_types:
                self.part_types[site] = type_of(description, self.facts.progress)
            name = cls._fields[key] if hasattr(cls, "_fields") else str(key)
            parts.append(Var.of(self.part_types[site], name if name.isidentifier() else ""))
            if cls is dict:
                cx.emit(operator.getitem, [value, Const(key)], parts[-1])
            elif not issubclass(cls, list | tuple):
                cx.emit(Attribute(key), [value], parts[-1])
        if issubclass(cls, list | tuple) and parts:
            cx.append(Op(Form.UNPACK, (value,), cx.origin, {}, tuple(parts), True, calls.PLAIN))
        return parts


def with_own_containers(cx: Context, fixed: Value) -> Value:
    """Rebuild an argument's containers, so that the function may change them."""
    if not isinstance(fixed, Aggregate):
        return fixed
    items = [with_own_containers(cx, item) for item in fixed.items]
    return (
        Aggregate(fixed.cls, tuple(items))
        if issubclass(fixed.cls, tuple)
        else containers.create(cx, fixed.cls, items, fixed.keys)
    )
