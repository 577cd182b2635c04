"""Placement analysis: decide where each value is, and so how each operation runs.

Input: a differentiated program. Output: a `Residency` for each value and a `Route` for each operation. Residency
propagates from operands to results, to a fixed point. An array also goes to the GPU if a device value is written into
it, or if the function creates it only for use there. Shapes, counters and control values stay on the host.
"""

import collections
import enum
import operator
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ... import runtime
from ...analysis.aliases import AliasAnalysis, AliasClass
from ...frontend.entry import Entry
from ...frontend.signatures import describe
from ...ir import calls, walk
from ...ir.nodes import Aggregate, Attribute, Form, Loop, Method, Op, Program, Statement, Value, Var, variables_in
from ...ir.types import ContainerType, Opaque, TupleOf, is_foreign
from ...objects import callables
from ...objects.devices import defining_library
from . import differences
from .differences import Role
from .residency import ANYWHERE, NOWHERE, Residency, either_kind, is_sparse, of_input, possible
from .runtime import uploads
from .spelling import Spelling, package_behind, respell


class Route(enum.Enum):
    UNCHANGED = enum.auto()  # it is the same call wherever its operands are
    HOST = enum.auto()  # its operands are brought to the host
    DEVICE = enum.auto()  # it becomes a CuPy call
    DYNAMIC = enum.auto()  # `on_device` decides when it runs


def cupy_functions(entry: Entry) -> list[Any]:
    """The functions that the program names through CuPy and that compute on the GPU, translated to NumPy's."""
    return [each for each in entry.captures.device_functions if getattr(each, "__name__", "") != "asnumpy"]


class Placement:
    def __init__(self, program: Program, entry: Entry) -> None:
        self.program, self.aliases = program, AliasAnalysis(program)
        self.from_cupy = cupy_functions(entry)
        self.places: collections.defaultdict[Var, Residency] = collections.defaultdict(lambda: NOWHERE)
        self.held: collections.defaultdict[AliasClass, Residency] = collections.defaultdict(lambda: NOWHERE)
        self.moved: set[Op] = set()  # their results are to be on the GPU, though their operands are not
        self.written: set[AliasClass] = set()  # the memory that device values are written into
        self.seen: dict[Op, object] = {}  # each operation's inputs to the analysis, when last visited
        self.spellings: dict[Op, Spelling | None] = {}
        self.statements = list(walk.statements(*program.blocks))
        self.inputs = {var: of_input(describe(each.value)) for var, each in entry.captures.variables.items()}
        given = [var for var in program.parameters if var not in self.inputs]  # the arguments, then any tangents
        described = [*entry.arguments, *(each for each in entry.arguments if each.is_differentiated)]
        self.inputs |= {var: of_input(each.description) for var, each in zip(given, described, strict=False)}
        # `cupy.asarray` copies only host arrays, and a write can observe that, so its written arguments must not move.
        sent = (op.target for op in walk.operations(*program.blocks) if op.function is uploads.device_array)
        self.pinned = {self.aliases.class_of(var) for var in sent if self.aliases.is_written(var)}
        # Device residency is solved first, since it decides the routes. Host residency follows.
        self.asked = Residency.DEVICE
        self._propagate()
        while self._move_creations():
            self._propagate()
        self.asked = ANYWHERE
        self._propagate()

    def of(self, value: Value) -> Residency:
        if isinstance(value, Aggregate):
            place = NOWHERE
            for item in value.items:
                place |= self.of(item)
            return place
        if not isinstance(value, Var):
            return Residency.HOST & possible(value.type)
        place = self.places[value]
        if not calls.numeric(value) and possible(value.type):
            for alias_class in self.aliases.class_of(value).with_descendants():
                place |= self.held[alias_class]
        return place

    def may_be_on_device(self, *values: Value) -> bool:
        return any(self.of(each) & Residency.DEVICE for each in values)

    def is_surely_on_device(self, value: Value) -> bool:
        return bool(
            calls.numeric(value) and not value.type.optional and self.of(value) and not self.of(value) & Residency.HOST
        )

    def is_uploaded_for(self, chosen: Var, value: Value) -> bool:
        """Whether an array is uploaded as it flows into `chosen`, a variable that a branch or a loop assigns."""
        is_plain = calls.numeric(chosen) and not self.aliases.is_written(chosen)
        return bool(is_plain and calls.numeric(value) and self.may_be_on_device(chosen))

    # How an operation runs

    def route(self, op: Op) -> Route:
        function = op.function
        if op.move or isinstance(function, Form) or function in (*differences.NEUTRAL, *differences.READERS):
            return Route.UNCHANGED
        if not self.may_be_on_device(*op.operands):
            if op in self.moved and self._is_movable(op):
                return Route.DEVICE
            needs_upload = defining_library(function) and op.operands and op.rule and not op.rule.effects
            return Route.DYNAMIC if needs_upload else Route.UNCHANGED
        if function in differences.QUERIES:
            may_differ = function in (isinstance, np.isscalar, type) or any(map(_is_sequence, op.args))
            return Route.DYNAMIC if may_differ else Route.UNCHANGED
        if function in differences.HOST_ONLY or callables.package_of(function) in ("math", "cmath"):
            return Route.HOST
        first = op.args[0] if op.args else None
        is_subscript = function in (operator.getitem, operator.setitem, operator.delitem)
        if first and not calls.numeric(first) and not is_sparse(getattr(first.type, "cls", None)):
            if isinstance(function, Attribute) or (isinstance(function, Method) and op.rule in (None, calls.PLAIN)):
                return Route.UNCHANGED
            if is_subscript or isinstance(function, Method):
                return Route.DYNAMIC if isinstance(first.type, Opaque) else Route.UNCHANGED
        if function in differences.OPERATORS and not all(map(_is_array_like, op.args)):
            return Route.DYNAMIC
        if any(self.of(each) & Residency.HOST_ARRAY for each in op.writes):
            return Route.DYNAMIC
        if self.spelling(op):
            return Route.DEVICE
        is_numerical = isinstance(function, np.ufunc | Method) or _has_formula(op) or callables.is_ours(function)
        in_library = package_behind(function) in ("numpy", "scipy")
        return Route.DYNAMIC if is_numerical or in_library or function in differences.AUGMENTED else Route.UNCHANGED

    def spelling(self, op: Op) -> Spelling | None:
        if op not in self.spellings:
            self.spellings[op] = respell(op.function, op.args, op.kwargs)
        return self.spellings[op]

    def _is_movable(self, op: Op) -> bool:
        if op.function is runtime.shadow_like or op.function in differences.MAKE_ARRAYS:
            return self.spelling(op) is not None
        rule = op.rule
        is_simple = rule and op.is_pure and (rule.elementwise or rule.view or rule.linear or rule.constant)
        is_asked_for = op.function in self.from_cupy
        if op.function is np.array or op.function in differences.WAIT or op.function in differences.QUERIES:
            return False
        has_array = any(calls.is_array(each) for each in op.operands)
        return bool(((is_simple and has_array) or is_asked_for) and self.spelling(op))

    # From operands to results

    def _propagate(self) -> None:
        self.changed = True
        while self.changed:
            self.changed = False
            for var, place in self.inputs.items():
                self._define(var, place)
            if cotangent := self.program.cotangent:
                others = NOWHERE if calls.numeric(cotangent) else Residency.HOST
                self._define(cotangent, self.of(self.program.forward.results[0]) | others)
            loads = collections.defaultdict(list)
            for alias_class, var in self.aliases.loaded:
                loads[var].append(alias_class.find())
            for statement in self.statements:
                for var, place in self._results(statement):
                    for alias_class in loads.get(var, ()):
                        place |= self.held[alias_class] | (Residency.HOST_SCALAR if calls.numeric(var) else NOWHERE)
                    self._define(var, place)
            for var, alias_class in self.aliases.stored:
                self._hold(alias_class.find(), self.places[var])

    def _results(self, statement: Statement) -> Iterator[tuple[Var, Residency]]:
        if isinstance(statement, Op):
            state = *map(self.of, statement.operands), statement in self.moved, len(self.written), self.asked
            if self.seen.get(statement) == state and not statement.move:
                return
            self.seen[statement] = state
            self._note_writes(statement)
            yield from ((var, self._result(statement, var)) for var in statement.targets)
            return
        if isinstance(statement, Loop) and statement.item and statement.iterable:
            yield statement.item, either_kind(self.of(statement.iterable)) | Residency.HOST
        for chosen, value in walk.joins(statement):
            place = self.of(value)
            yield chosen, place & ~Residency.HOST_ARRAY if self.is_uploaded_for(chosen, value) else place

    def _result(self, op: Op, target: Var) -> Residency:
        function, route, given = op.function, self.route(op), NOWHERE
        for each in op.operands:
            given |= self.of(each)
        if op.move:
            return NOWHERE
        if not given & Residency.DEVICE and not op.rule and defining_library(function):
            return ANYWHERE
        is_answer = function in _ANSWER_ON_HOST or route is Route.HOST
        if is_answer or getattr(function, "__name__", "") == "asnumpy":
            return Residency.HOST
        if function in (uploads.to_device, uploads.device_array) or (op.rule and defining_library(function)):
            return Residency.DEVICE | (given & Residency.HOST_SCALAR if function is uploads.to_device else NOWHERE)
        if function in differences.LIKE_THEIR_SECOND:
            return either_kind(self.of(op.args[1])) if calls.numeric(target) else self.of(op.args[1])
        if function in differences.LIKE_EITHER and any(map(self.is_surely_on_device, op.args)):
            return Residency.DEVICE
        if not given & Residency.DEVICE:
            is_moved = op in self.moved or self._must_be_on_device(op, target)
            return Residency.DEVICE if is_moved else Residency.HOST
        if route is Route.DEVICE:
            only_scalars = function in differences.OPERATORS and all(
                self.of(each) & Residency.HOST_SCALAR for each in op.args
            )
            is_flag = function is runtime.last_writes
            return Residency.DEVICE | (Residency.HOST_SCALAR if only_scalars or is_flag else NOWHERE)
        if route is Route.DYNAMIC and self._is_elementwise_on_device(op):
            return Residency.DEVICE
        if route is Route.DYNAMIC or not op.rule:
            return ANYWHERE
        if function is runtime.shadow_of_view:
            return either_kind(self.of(op.args[0]))
        first = self.of(op.args[0]) if function in _LIKE_FIRST or isinstance(function, Form | Attribute) else given
        if calls.numeric(target) and op.args and not calls.numeric(op.args[0]):  # it comes out of a container
            return first | Residency.HOST_SCALAR | (Residency.DEVICE_SCALAR if is_foreign(op.args[0].type) else NOWHERE)
        return either_kind(first) if calls.numeric(target) else first

    def _is_elementwise_on_device(self, op: Op) -> bool:
        return bool(
            op.rule and op.rule.numpy_like and op.rule.elementwise and any(map(self.is_surely_on_device, op.args))
        )

    def _must_be_on_device(self, op: Op, target: Var) -> bool:
        if calls.is_scalar(target) or not possible(target.type) & Residency.DEVICE or isinstance(op.function, Form):
            return False
        if op.function is runtime.shadow_like or (op.function in self.from_cupy and op.rule):
            self.moved.add(op)
        elif (
            calls.numeric(target)
            and (alias_class := self.aliases.class_of(target)) in self.written
            and alias_class not in self.pinned
        ):
            is_fresh = not any(map(calls.is_array, op.operands[:1])) or not (op.rule and op.rule.view)
            is_known = alias_class is not self.aliases.unknown.find() or op.function in differences.MAKE_BUFFERS
            is_new = op.rule and op.rule not in (calls.PLAIN, calls.MAY_ALIAS) or not alias_class.is_external
            self.moved.update([op] if is_fresh and is_known and is_new and not op.unpacks else [])
        return op in self.moved

    def _note_writes(self, op: Op) -> None:
        if not op.writes or not self.may_be_on_device(*op.operands):
            return
        for var in variables_in(op.writes):
            if calls.numeric(var) and op.rule and (alias_class := self.aliases.class_of(var)) not in self.written:
                self.written.add(alias_class)
                self.changed = True
            elif not calls.numeric(var) and not op.move and not op.rule and possible(var.type):
                self._define(var, ANYWHERE, deeply=True)

    def _define(self, var: Var, place: Residency, deeply: bool = False) -> None:
        place &= possible(var.type) & self.asked
        if place & ~self.places[var]:
            self.places[var] |= place
            self.changed = True
        if isinstance(var.type, ContainerType | TupleOf) or deeply:
            for alias_class in self.aliases.class_of(var).with_descendants():
                self._hold(alias_class, place)
        elif place & Residency.DEVICE_ARRAY and calls.numeric(var) and self.aliases.is_written(var):
            self.changed |= self.aliases.class_of(var) not in self.written
            self.written.add(self.aliases.class_of(var))

    def _hold(self, alias_class: AliasClass, place: Residency) -> None:
        self.changed |= bool(place & ~self.held[alias_class])
        self.held[alias_class] |= place

    # From uses to definitions

    def _move_creations(self) -> bool:
        """Create on the GPU each array that is used only there. Returns whether any was found."""
        wanted: dict[Var, bool] = {}  # whether every use so far is on the GPU

        def use(values: Iterable[Any], on_device: bool) -> None:
            wanted.update({var: wanted.get(var, True) and on_device for var in variables_in(values)})

        count = len(self.moved)
        use((each for block in self.program.blocks for each in block.results), False)
        for statement in reversed(self.statements):
            if not isinstance(statement, Op):
                use([*statement.operands[len(getattr(statement, "inits", ())) :]], False)
        for statement in self.statements:
            for chosen, value in walk.joins(statement):
                use([value], self.may_be_on_device(chosen))
        for op in (each for each in reversed(self.statements) if isinstance(each, Op)):
            is_wanted = len(op.targets) == 1 and not op.unpacks and calls.is_array(op.target) and wanted.get(op.target)
            if is_wanted and not self.may_be_on_device(op.target) and self._is_movable(op):
                is_written_view = calls.view_kind(op) and self.aliases.is_written(op.target)
                if not is_written_view and self.aliases.class_of(op.target) not in self.pinned:
                    self.moved.add(op)
            route = self.route(op)
            if route is Route.DEVICE and (spelling := self.spelling(op)):
                for value, role in (*spelling.args, *spelling.kwargs.values()):
                    use([value], role is not Role.HOST)
            elif op.move:
                use(op.operands, self.may_be_on_device(*op.operands[:1], *op.targets))
            elif op.function is uploads.delivered:
                use(op.args[:1], self.may_be_on_device(op.args[1]))
            elif not calls.is_measure(op):
                use(op.operands, route is Route.DYNAMIC or op.function in (uploads.to_device, uploads.device_array))
        return len(self.moved) > count


_ANSWER_ON_HOST = (*differences.QUERIES, *differences.DTYPE_QUERIES, *differences.READERS)
_LIKE_FIRST = (operator.getitem, getattr, *differences.LIKE_THEIR_FIRST)


def _has_formula(op: Op) -> bool:
    return bool(op.rule and op.rule.template and not op.rule.constant)


def _is_sequence(value: Value) -> bool:
    return isinstance(value, Aggregate) and value.cls in (list, tuple)


def _is_array_like(value: Value) -> bool:
    return bool(calls.numeric(value)) or isinstance(value, Aggregate) or is_sparse(getattr(value.type, "cls", None))
