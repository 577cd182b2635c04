"""Record operations that have a template, and run their adjoints in reverse."""

import copy
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import Location, Unsupported
from ..ir.types import PYTHON_SCALARS
from ..objects.arrays import ARRAY
from ..objects.callables import display_name
from ..runtime import check_shape, copy_of, finish_gradient, finish_tangent, shares_memory, snapshot, unbroadcast
from ..runtime.broadcasting import cast_like
from ..runtime.checks import is_numeric, kind_of
from ..runtime.memory import overlaps_itself
from ..runtime.snapshots import Remembered, has_changed, recall, remember
from ..runtime.structures import is_inexact, leaves, map_leaves
from ..runtime.transfers import to_host
from ..syntax.footprints import Footprint, footprint
from ..templates.promotion import least_dtype, only_scales
from ..templates.pullback import Pullback, pullback
from ..templates.registry import rule_for
from ..templates.rule import Rule, changed_since
from ..tuning import MIN_SHARED_SNAPSHOT
from .anomalies import Moment, Watch
from .table import AdjointRef, AdjointSlot, Run, Table

# A reference, None for a constant, or a list of these for a sequence.
AdjointRefs = AdjointRef | list[Any] | None

Seeds = list[tuple[AdjointRef, Any]]

NEVER = Moment(Location("", 0))


@dataclass(slots=True)
class Application:
    """A call of an operation that has a template."""

    function: Any
    rule: Rule
    arguments: dict[str, Any]  # converted for the template
    call_with: Callable[[Mapping[str, Any]], Any]  # makes the call, with these in place of some arguments

    @property
    def name(self) -> str:
        return display_name(self.function).removeprefix("operator.")

    def named(self, result: Any) -> dict[str, Any]:
        """Every parameter with its value, and the result."""
        defaults = {name: self.rule.default(name) for name in self.rule.signature.parameters}
        return {**defaults, **self.arguments, self.rule.result: result}


@dataclass(frozen=True, slots=True)
class OperationEntry:
    application: Application
    pullback: Pullback
    inputs: list[Any]
    operands: Mapping[str, AdjointRefs]
    result: AdjointRefs
    value: Any  # the result itself, of which only the shape is read
    moment: Moment
    found: Mapping[str, Remembered]  # what a user's template had in its globals and closure


@dataclass(frozen=True, slots=True)
class CallEntry:
    """A call that ran in the static form."""

    pullback: Callable[[Any, Any], Any]  # of the value and its cotangent
    operands: list[Any]
    value: Any
    outputs: list[bool]


@dataclass(frozen=True, slots=True)
class InsertedEntry:
    """The body of `with insert_grad_of(subject)`."""

    body: Callable[[Any], Any]
    subject: Any
    moment: Moment


Entry = Callable[[], None] | OperationEntry | CallEntry | InsertedEntry  # a callable is from the fast path


class Tape:
    def __init__(self, run: Run, watch: Watch | None) -> None:
        self.run, self.watch = run, watch
        outer: Tape | None = getattr(getattr(run, "__self__", None), "tape", None)
        self.plainly: Run = outer.plainly if outer else run  # which no enclosing derivative sees
        self.table = Table()
        self.entries: list[Entry] = []
        self.poles: list[tuple[int, AdjointSlot]] = []  # the entries whose slope may be infinite, with their results
        self.snapshots: dict[int, tuple[Any, Any]] = {}
        self.footprints: dict[Hashable, Footprint] = {}

    @property
    def is_nested(self) -> bool:
        return self.run is not self.plainly

    def with_entries(self, entries: list[Entry], run: Run) -> "Tape":
        """A tape with other entries on the same table, which `detect_anomaly` does not watch."""
        other = copy.copy(self)
        other.entries, other.run, other.watch = entries, run, None
        return other

    def footprint(self, function: Any, arguments: Sequence[Any] = ()) -> Footprint:
        if (key := (id(function), *map(type, arguments))) not in self.footprints:
            self.footprints[key] = footprint([function, *arguments])
        return self.footprints[key]

    def refs(self, value: Any) -> AdjointRefs:
        if isinstance(value, list | tuple):
            refs = [self.refs(item) for item in value]
            return refs if any(refs) else None
        return self.table.ref(value)

    def record(self, application: Application, moment: Moment) -> Any:
        """Execute an operation, and remember how to reverse it."""
        rule, arguments = application.rule, application.arguments
        if rule.writes:
            self.table.activate(arguments[rule.writes])
        operands = {name: refs for name in rule.operands if (refs := self.refs(arguments.get(name)))}
        dtype = self.dtype_of(application)
        function = pullback(rule, frozenset(operands), True, dtype.kind == "c")
        objects = _objects_read(application, function) if rule.has_users_formula else ()
        values = {
            name: self.keep(arguments.get(name, rule.default(name)), name, function, name in rule.operands and dtype)
            for name in function.inputs
            if name != rule.result and name not in objects
        }
        result, is_view = self.execute(application, moment)
        if is_view:
            return result
        for name in objects:
            values[name] = remember(arguments[name], self.shared_copy)
        found = self.outer_data(rule) if rule.has_users_formula else {}
        if any(map(np.iscomplexobj, leaves(result))):
            function = pullback(rule, frozenset(operands), True, True)
        if rule.result in function.inputs:
            values[rule.result] = self.keep(result, rule.result, function, dtype)
        refs = operands[rule.writes] if rule.writes else self.refs(result)
        if refs:
            inputs = [self.promoted(application, name, values[name], result) for name in function.inputs]
            if rule.has_poles_by_entry and isinstance(last := refs[-1] if isinstance(refs, list) else refs, AdjointRef):
                self.poles.append((len(self.entries), last.slot))
            self.entries.append(OperationEntry(application, function, inputs, operands, refs, result, moment, found))
        return result

    def execute(self, application: Application, moment: Moment) -> tuple[Any, bool]:
        """Run the operation. Returns its active result, and whether that is a view, which needs no tape entry."""
        result = application.call_with({})
        sources = [leaf for leaf in leaves(application.arguments) if isinstance(leaf, ARRAY)]
        if application.rule.view and any(shares_memory(result, each) for each in sources):
            return result, True
        if self.watch:
            self.watch.note_result(result, moment)
        return self.register(result, sources), False

    def tangents_of(self, values: list[Any]) -> list[Any] | None:
        """None, except in forward mode."""
        return None

    def add_call(self, operands: list[Any], value: Any, outputs: list[bool], derived: Any) -> None:
        """Record a call in the static form. `derived` is its pullback, and `outputs` marks the leaves that it made."""
        self.entries.append(CallEntry(derived, copy_of(operands), copy_of(value), outputs))

    def insert(self, subject: Any, body: Callable[[Any], Any], moment: Moment) -> None:
        self.entries.append(InsertedEntry(body, copy_of(subject), moment))

    @staticmethod
    def dtype_of(application: Application) -> Any:
        operands = [application.arguments.get(name) for name in application.rule.operands]
        least = np.float64 if application.rule.dtype in (np.float64, np.complex128) else 1.0
        return np.result_type(least, *[getattr(each, "dtype", each) for each in leaves(operands) if is_numeric(each)])

    def as_numpy(self, value: Any, dtype: Any) -> Any:
        """Convert a Python scalar to NumPy's, which does not raise on division by zero."""
        is_python = type(value) in PYTHON_SCALARS
        return self.run(np.multiply, value, np.finfo(dtype).dtype.type(1)) if is_python else value

    def promoted(self, application: Application, name: str, value: Any, result: Any) -> Any:
        """Widen an input of a template if it is narrower than the result."""
        if not isinstance(value, (np.generic, ARRAY)) or value.dtype.char in "dD" or not is_numeric(value):
            return value
        rule, floats = application.rule, [np.result_type(each) for each in leaves(result) if is_inexact(each)]
        if not floats or only_scales(application.function, rule):
            return value
        least = least_dtype(rule, name, np.finfo(np.result_type(*floats)).dtype)
        wanted = value.dtype if least is None else np.result_type(value.dtype, least)
        return value if wanted == value.dtype else self.run(cast_like, value, wanted)

    def keep(self, value: Any, name: str, function: Pullback, dtype: Any) -> Any:
        """Save an input for the template.

        An array whose entries it reads is copied, since it may be overwritten later.
        """
        if dtype is not False and type(value) in PYTHON_SCALARS:
            return self.as_numpy(value, dtype)
        if name not in function.reads:
            return value.view() if isinstance(value, ARRAY) else value
        return self.run(snapshot, value) if self.is_nested else self.shared_copy(value)

    def outer_data(self, rule: Rule) -> dict[str, Remembered]:
        state = self.footprint(rule.template).state()
        return {name: remember([value], self.shared_copy) for name, value in state if not isinstance(value, type)}

    def shared_copy(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray) or value.size < MIN_SHARED_SNAPSHOT:
            return snapshot(value)
        if id(value) not in self.snapshots or not np.array_equal(*self.snapshots[id(value)]):
            self.snapshots[id(value)] = value, snapshot(value)
        return self.snapshots[id(value)][1]

    def register(self, result: Any, sources: list[Any]) -> Any:
        """Make a result active, copying it if anything else may refer to it."""
        if isinstance(result, tuple | list):
            parts = [self.register(part, sources) for part in result]
            return type(result)(*parts) if hasattr(result, "_fields") else type(result)(parts)
        if result is not None and not is_numeric(result):
            raise Unsupported(f"the result is {kind_of(result)}", "Work with numbers and plain NumPy arrays of them.")
        if not is_inexact(result):
            return result
        if not isinstance(result, ARRAY):
            result = self.run(operator.neg, self.run(operator.neg, result))
        elif self.table.slot(result) or overlaps_itself(result) or any(shares_memory(result, k) for k in sources):
            result = self.run(snapshot, result)
        self.table.activate(result)
        return result

    def copy_now(self, value: Any) -> Any:
        """Make an active copy, so that the value's present derivative can be compared later."""
        rule = rule_for(np.positive)
        assert rule
        return self.record(
            Application(np.positive, rule, {"x": value}, lambda new: self.run(np.positive, new.get("x", value))), NEVER
        )

    def have_same_slopes(self, pairs: Sequence[Sequence[Any]], inputs: Any) -> bool:
        """Whether the two values of each pair have the same derivative in the inputs."""
        weights = [np.random.default_rng(seed).uniform(1, 2, np.shape(pair[0])) for seed, pair in enumerate(pairs)]
        one, other = (self.slopes(list(side), weights, inputs) for side in zip(*pairs, strict=True))
        scale = max((float(np.max(np.abs(each), initial=0)) for each in one), default=0.0)
        return all(np.allclose(*pair, 0, 1e-5 * scale, equal_nan=True) for pair in zip(one, other, strict=True))

    def slopes(self, values: list[Any], weights: list[Any], inputs: Any) -> list[Any]:
        seeds = [(ref, weight) for each, weight in zip(values, weights, strict=True) if (ref := self.table.ref(each))]
        self.sweep(seeds, with_insertions=False)
        gradient = finish_gradient(inputs, map_leaves(self.adjoint_of, inputs))
        return [to_host(each) for each in leaves(gradient) if each is not None]

    def sweep(self, seeds: Seeds, with_insertions: bool = True) -> None:
        for slot in self.table.slots.values():
            slot.adjoint = None
        with np.errstate(all="ignore"):
            for ref, seed in seeds:
                ref.add(seed, self.run)
            for entry in reversed(self.entries):
                if callable(entry):
                    entry()
                elif isinstance(entry, OperationEntry):
                    self.reverse(entry)
                elif isinstance(entry, CallEntry):
                    self.reverse_call(entry)
                elif with_insertions:
                    self.reverse_inserted(entry)

    def reverse_inserted(self, entry: InsertedEntry) -> None:
        def replace(leaf: Any, gradient: Any) -> None:
            if ref := self.table.ref(leaf):
                check_shape(gradient, np.shape(leaf), "the gradient that insert_grad_of leaves", *entry.moment.location)
                ref.clear(self.run)
                ref.add(self.run(finish_gradient, leaf, gradient), self.run)

        gradient = self.run(finish_tangent, entry.subject, map_leaves(self.adjoint_of, entry.subject))
        map_leaves(replace, entry.subject, self.run(entry.body, gradient))

    def reverse_call(self, entry: CallEntry) -> None:
        is_output = iter(entry.outputs)

        def take(leaf: Any) -> Any:
            """Clearing it lets two results overlap, and be counted once."""
            if not next(is_output) or not (ref := self.table.ref(leaf)) or (adjoint := ref.read()) is None:
                return None
            adjoint = snapshot(adjoint)
            ref.clear(self.run)
            return adjoint

        cotangent = map_leaves(take, entry.value)
        if any(part is not None for part in leaves(cotangent)):
            gradients = entry.pullback(entry.value, cotangent)
            for operand, part in zip(leaves(entry.operands), leaves(list(gradients)), strict=True):
                if ref := self.table.ref(operand):
                    ref.add(part, self.run)

    def adjoint_of(self, value: Any) -> Any:
        ref = self.table.ref(value)
        return ref and ref.read()

    def reverse(self, entry: OperationEntry) -> None:
        seed = _seed(entry)
        if seed is None:
            return
        for name, value in self.footprint(entry.application.rule.template).state() if entry.found else ():
            if name in entry.found and has_changed(entry.found[name], [value]):
                raise changed_since(name).at(entry.moment.location)
        function, run = entry.pullback, self.run
        targets: list[Any] = [entry.operands[name] for name in function.accumulators]
        buffers = [ref.buffer() if ref.is_addressable else np.zeros_like(ref.value, order="C") for ref in targets]
        try:
            inputs = [recall(each) if type(each) is Remembered else each for each in entry.inputs]
            contributions = run(function.function, seed, *inputs, *buffers)
        except NotImplementedError as error:
            raise Unsupported.case(error).at(entry.moment.location) from None
        if self.watch:  # the built-in rules that accumulate only move entries, and a buffer may be large
            own = () if entry.application.rule.trusted else buffers
            self.watch.check((contributions, own), entry.application.name, entry.moment)
        for ref, buffer in zip(targets, buffers, strict=True):
            if not ref.is_addressable:
                ref.add(run(operator.getitem, buffer, ()), run)
        for name, contribution in zip(function.outputs, contributions, strict=True):
            self.distribute(entry, name, entry.operands[name], contribution)

    def distribute(self, entry: OperationEntry, name: str, refs: AdjointRefs, contribution: Any) -> None:
        if refs is None or contribution is None:
            return
        if isinstance(refs, list):
            for position, ref in enumerate(refs):
                self.distribute(entry, name, ref, ref and self.run(operator.getitem, contribution, position))
            return
        rule, shape, found = entry.application.rule, np.shape(refs.value), np.shape(contribution)
        if rule.elementwise:
            full = np.broadcast_shapes(found, np.shape(entry.value))
            contribution = contribution if found == full else self.run(np.broadcast_to, contribution, full)
        if rule.elementwise or rule.writes:
            if np.shape(contribution) != shape:
                contribution = self.run(unbroadcast, contribution, shape)
        elif not rule.reduction:
            check_shape(contribution, shape, rule.describe_output(name), *entry.moment.location)
        refs.add(contribution, self.run)


def _objects_read(application: Application, function: Pullback) -> list[str]:
    options = (name for name in application.arguments if name not in application.rule.operands)
    return [name for name in options if name in function.reads and not is_numeric(application.arguments[name])]


def _seed(entry: OperationEntry) -> Any:
    """The adjoint of an entry's result; None if nothing depends on it."""
    if isinstance(entry.result, AdjointRef):
        return entry.result.read()
    parts = [ref and ref.read() for ref in entry.result or ()]
    if all(part is None for part in parts):
        return None
    return tuple(np.zeros_like(like) if part is None else part for part, like in zip(parts, entry.value, strict=True))
