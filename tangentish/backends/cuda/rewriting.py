"""Rewrite each operation for its route, and insert transfers.

Input: a program and its `Placement`. Output: the program with CuPy calls. Each transfer is hoisted as far out of the
loops as its operands allow, and is reused until an operand changes.
"""

import dataclasses
import operator
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...analysis.effects import effects_of
from ...frontend.captures import Captures
from ...ir import calls, walk
from ...ir.inference import as_array
from ...ir.nodes import (
    Aggregate,
    Block,
    Const,
    Form,
    If,
    Loop,
    Method,
    Op,
    Program,
    Region,
    Statement,
    Value,
    Var,
    key_of,
    variables_in,
)
from ...ir.types import ANY_KEY, BOOL, INT, INTERNAL, UNKNOWN, ContainerType, Numeric, Opaque, Type
from ...objects import callables
from ...runtime import indexing, transfers
from ...syntax import trees
from ...syntax.trees import Node
from ..python.constants import Constants, Subroutine
from .differences import Role
from .dispatch import CONVERSIONS, on_device
from .placement import Placement, Route
from .residency import Residency, is_sparse
from .runtime import uploads
from .spelling import Spelling

_UPDATES = (indexing.add_in_place, indexing.subtract_in_place)


@dataclass
class _Frame:
    """A block that is being rewritten, with its state up to the current statement."""

    block: Block
    defined: set[Var]
    transferred: dict[Hashable, Var]
    done: list[Statement] = field(default_factory=list)
    current: Any = None


class Rewriter:
    def __init__(self, placement: Placement, captures: Captures) -> None:
        self.placement, self.aliases, self.captures = placement, placement.aliases, captures
        self._may_be_on_device = placement.may_be_on_device
        self.frames: list[_Frame] = []
        self.finished: dict[Block, _Frame] = {}
        self.wrappers: dict[Any, Subroutine] = {}
        self.originals: dict[Op, Any] = {}
        self.upload_cache: Var | None = None  # holds the uploads of values loaded from containers
        self.loaded = {var for _, var in self.aliases.loaded}

    def rewrite(self, program: Program) -> dict[Op, Any]:
        """Rewrite both sweeps. Returns the original NumPy function of each operation that runs on the device."""
        self._block(program.forward, None, list(program.parameters))
        self._block(program.reverse, program.forward, list(variables_in([program.cotangent])))
        return self.originals

    def _block(self, block: Block, mirrored: Block | None, bound: list[Var], region: If | Loop | None = None) -> None:
        """Rewrite one block. A reverse block reuses the transfers of the forward block that it mirrors."""
        before = self.finished.get(mirrored) if mirrored else None
        frame = _Frame(block, {*bound, *(before.defined if before else ())}, dict(before.transferred if before else {}))
        self.frames.append(frame)
        self._statements(frame, block)
        if region:
            frame.current = region
            block.results = list(map(self._incoming, region.targets, block.results))
        block.statements, self.finished[block] = frame.done, self.frames.pop()

    def _statements(self, frame: _Frame, block: Block) -> None:
        for statement in block.statements:
            frame.current = statement
            if isinstance(statement, Region):
                outer, frame.done = frame.done, []
                self._statements(frame, statement.body)
                statement.body.statements, frame.done = frame.done, [*outer, statement]
            else:
                frame.done += self._operation(statement) if isinstance(statement, Op) else [self._region(statement)]
            frame.defined.update(statement.targets)

    def _region(self, region: If | Loop) -> Statement:
        if isinstance(region, If):
            region.test = (
                self._converted(region.test, bool, BOOL) if self._may_be_on_device(region.test) else region.test
            )
        else:
            region.inits = list(map(self._incoming, region.params, region.inits))
        mirrored = walk.blocks_of(region.mirrors) if region.mirrors else (None, None)
        for block, other in zip(walk.blocks_of(region), mirrored, strict=False):
            self._block(block, other, region.bound if isinstance(region, Loop) else [], region)
        return region

    def _incoming(self, chosen: Var, value: Value) -> Value:
        return self._as(value, Role.OPERAND) if self.placement.is_uploaded_for(chosen, value) else value

    # Operations

    def _operation(self, op: Op) -> list[Op]:
        route, placement = self.placement.route(op), self.placement
        if route in (Route.DEVICE, Route.DYNAMIC):
            self.originals[op] = op.function
        if route is Route.DEVICE and (spelling := placement.spelling(op)):
            self._respell(op, spelling)
        elif route is Route.DYNAMIC:
            self._dynamic(op)
        elif route is Route.HOST or op.function is operator.not_:
            op.args = tuple(self._as(each, Role.HOST) for each in op.args)
        elif op.function in (bool, int, float) and op.args and calls.is_scalar(op.args[0]):
            # The forward sweep may have fetched it already.
            known = (frame.transferred.get((op.args[0], transfers.to_host)) for frame in self.frames)
            op.args = (next(filter(None, known), op.args[0]),)
        elif op.move and op.function in (operator.getitem, operator.setitem, operator.delitem, Method("pop")):
            op.args = (op.args[0], *(self._as(each, Role.HOST) for each in op.args[1:2]), *op.args[2:])
        elif op.function is uploads.device_array and placement.is_surely_on_device(op.args[0]):
            op.function = Form.NAME
        elif op.function is uploads.delivered:
            places = placement.of(op.args[0]) | placement.of(op.args[1])
            if not places & Residency.HOST or not places & Residency.DEVICE:
                op.function, op.args = Form.NAME, op.args[:1]
        if op in placement.moved and route is not Route.DEVICE and not placement.may_be_on_device(*op.operands):
            return self._uploading(op)
        return [op]

    def _uploading(self, op: Op) -> list[Op]:
        """Run an operation on the host, and upload its results."""
        sends = []
        for place, target in enumerate(op.targets):
            if calls.numeric(target):
                result = Var(target.type, target.shape)
                op.targets = (*op.targets[:place], result, *op.targets[place + 1 :])
                function = uploads.to_device if calls.is_array(target) else uploads.device_array
                sends.append(Op(function, (result,), op.origin, targets=(target,), rule=calls.PLAIN))
        return [op, *sends]

    def _respell(self, op: Op, spelling: Spelling) -> None:
        function, written = op.function, op.writes
        if spelling.counterpart:
            self.captures.paths[id(spelling.function)] = spelling.counterpart
        if not (function in (operator.getitem, operator.setitem, *_UPDATES) and self._is_plain_subscript(op)):
            op.function = spelling.function
        op.args = tuple(self._as(*each) for each in spelling.args)
        op.kwargs = {name: self._as(*each) for name, each in spelling.kwargs.items()}
        places: dict[Any, tuple[Value, Role]] = {**dict(enumerate(spelling.args)), **spelling.kwargs}
        op.written = tuple(next(key for key, (value, _) in places.items() if value is each) for each in written)
        if calls.view_kind(op) and not calls.is_array(op.args[0]) and self.aliases.is_written(op.target):
            op.args = (self._own_copy(op.args[0]), *op.args[1:])

    def _own_copy(self, value: Value) -> Value:
        """Copy a device scalar, so that an array made from it does not share its memory."""
        if not calls.is_scalar(value):
            return value
        copy = Var(value.type, ())
        self.placement.places[copy] = Residency.DEVICE_SCALAR
        self.frames[-1].done.append(
            Op(Method("copy"), (value,), self.frames[-1].current.origin, {}, (copy,), rule=calls.PLAIN)
        )
        return copy

    def _is_plain_subscript(self, op: Op) -> bool:
        """Whether CuPy's own subscript does what NumPy's would."""
        array, index, *values = op.args
        if op.function is operator.getitem:
            has_integer = any(not calls.is_array(var) and self._may_be_on_device(var) for var in variables_in([index]))
            is_known = calls.is_scalar(op.target) or calls.is_array(op.target)
            may_be_view = calls.view_kind(op) and self.aliases.is_written(op.target)
            return is_known and not (has_integer and may_be_view)
        if not calls.is_basic(index.type):
            return False
        classes = {self.aliases.class_of(var) for var in variables_in([array, *values]) if not calls.is_scalar(var)}
        return op.function in _UPDATES or len(classes) == 1 + sum(not calls.is_scalar(each) for each in values)

    def _dynamic(self, op: Op) -> None:
        function = op.function
        if isinstance(function, Method):
            owner = np.ndarray if calls.numeric(op.args[0]) else getattr(op.args[0].type, "cls", None)
            if (function := callables.class_attribute(owner or object, function.name)) is callables.MISSING:
                return
        if op.rule and op.rule.has_formula and not op.written:  # so that the uploads leave the loops
            operands = {calls.arguments(op)[name] for name in op.rule.operands} if not op.obstacle else set()
            op.args = tuple(
                self._as(each, Role.OPERAND) if each in operands and calls.is_array(each) else each for each in op.args
            )
        if function not in self.wrappers:
            self.wrappers[function] = Subroutine(f"device_{function.__name__.strip('_')}", _wrapper(function))
        op.function = self.wrappers[function]

    # Transfers

    def _needs(self, value: Value, role: Role) -> bool:
        place = self.placement.of(value)
        if role is Role.AS_IS or role is Role.HOST:
            return role is Role.HOST and bool(place & Residency.DEVICE)
        if calls.numeric(value):
            is_doubtful = not place or bool(place & Residency.HOST_ARRAY)  # nowhere yet, as in a list that stays empty
            return is_doubtful or (role in (Role.ARRAY, Role.ARRAYS) and bool(place & Residency.HOST_SCALAR))
        if isinstance(value, Const):
            return False
        if role is Role.INDEX and getattr(value.type, "cls", None) is tuple:
            return bool(place & (Residency.HOST_ARRAY | Residency.DEVICE_SCALAR))
        if role is Role.ARRAYS and isinstance(value, Var) and not place & Residency.HOST:
            return False
        return not (isinstance(value.type, Opaque) and value.type.is_inert and value.type.cls not in (range, slice))

    def _as(self, value: Value, role: Role) -> Value:
        if isinstance(value, Aggregate):
            if value.cls is slice or role is Role.HOST:
                return value.map(lambda item: self._as(item, Role.HOST))
            if role is Role.ARRAYS or (role is Role.INDEX and value.cls is tuple):
                inner = Role.ARRAY if role is Role.ARRAYS else Role.INDEX
                return value.map(
                    lambda item: self._as(item, Role.OPERAND if _is_tuple(item) and inner is role else inner)
                )
        if not self._needs(value, role):
            return value
        function = CONVERSIONS[role]
        if role is Role.HOST:
            return self._converted(value, function, value.type)
        is_host_array = calls.is_array(value) and not value.type.optional and not self._may_be_on_device(value)
        if is_host_array and not (role is Role.INDEX and value.type.only(np.bool_)):
            function = uploads.cupy().asarray
            self.captures.paths[id(function)] = function, "cupy", "asarray"
        is_array = role in (Role.OPERAND, Role.ARRAY) and not is_sparse(getattr(value.type, "cls", None))
        like = (as_array(value) if is_array else None) or value
        of = like.type if isinstance(like.type, Numeric) or not isinstance(value, Aggregate) else UNKNOWN
        result = self._converted(value, function, of, like.shape)
        remains = (
            self.placement.of(value) & Residency.HOST_SCALAR
            if role is Role.OPERAND and calls.numeric(value)
            else Residency(0)
        )
        self.placement.places[result] = Residency.DEVICE | remains
        return result

    def _converted(self, value: Value, function: Callable[..., Any], of: Type, shape: Any = None) -> Var:
        key, given = (key_of(value), function), list(variables_in([value]))
        for frame in self.frames:
            if key in frame.transferred:
                return frame.transferred[key]
        frame, in_loop = self._outermost(given)
        result = Var.of(of, getattr(value, "name", ""), shape)
        args: tuple[Value, ...] = (value,)
        if in_loop and function not in (bool, transfers.to_host) and self._may_recur(value):
            function, args = uploads.upload_once, (value, self._upload_cache())
        rule = calls.MAY_ALIAS if self._may_be_on_device(value) and function is not bool else calls.PLAIN
        frame.done.append(Op(function, args, self.frames[-1].current.origin, targets=(result,), rule=rule))
        frame.defined.add(result)
        if not any(var in self.aliases.position and self.aliases.changes_after(var, frame.current) for var in given):
            frame.transferred[key] = result
        return result

    def _outermost(self, given: list[Var]) -> tuple[_Frame, bool]:
        """The block for a transfer of these variables, and whether that is still inside a loop."""
        classes = {
            each for var in given if not calls.is_scalar(var) for each in self.aliases.class_of(var).with_descendants()
        }
        best = depth = len(self.frames) - 1
        while depth and self.frames[depth].defined.isdisjoint(given):
            depth -= 1
            region = self.frames[depth].current
            if effects_of(region, self.aliases).may_write(classes):
                break
            best = depth if isinstance(region, Loop) else best
        return self.frames[best], any(isinstance(each.current, Loop) for each in self.frames[:best])

    def _may_recur(self, value: Value) -> bool:
        """Whether the value is loaded from a container, and `upload_once` would recognise it in a later iteration."""
        if not isinstance(value, Var) or value not in self.loaded:
            return False
        if isinstance(of := value.type, ContainerType):
            return of.cls is list and not of.optional and of.cell.load(ANY_KEY) == INT
        return calls.is_array(value) and self.aliases.class_of(value).is_external and not self.aliases.is_written(value)

    def _upload_cache(self) -> Var:
        if not self.upload_cache:
            self.upload_cache = Var(INTERNAL, (), "uploads", is_named=True)
            first = self.finished.get(self.placement.program.forward) or self.frames[0]
            origin = self.frames[-1].current.origin
            first.done.insert(
                0, Op(dict, (), dataclasses.replace(origin, quote=()), {}, (self.upload_cache,), rule=calls.EFFECTFUL)
            )
        return self.upload_cache


def _is_tuple(value: Value) -> bool:
    return isinstance(value, Aggregate) and value.cls is tuple


def _wrapper(function: Any) -> Callable[[str, Constants], list[Node]]:
    def define(name: str, constants: Constants) -> list[Node]:
        return [trees.assign(trees.store(name), trees.call(constants.spell(on_device), constants.spell(function)))]

    return define
