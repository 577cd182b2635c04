"""Lower the statements of a region. What loops and lists hold is learnt by repeating that until nothing changes."""

import functools
import inspect
import operator
from typing import Any

import numpy as np

from ... import runtime
from ...analysis.memory import Memory
from ...ir import calls, dtypes
from ...ir.nodes import (
    Attribute,
    Block,
    Const,
    Display,
    Form,
    If,
    Loop,
    Op,
    Origin,
    Statement,
    Value,
    Var,
    variables_in,
)
from ...ir.types import is_reference
from ...syntax.operators import OUT_OF_PLACE
from . import callbacks, elementwise, layouts, sequences, shaping, subscripts
from .code import Apply, Branch, Element, Expression, While, cast
from .integers import Scope
from .table import FasterInNumPy, lowering_for
from .units import Units
from .values import Array, Maybe, Scalar, Span, Uncompilable
from .writer import Writer

_LOOKS_AT_NONE = (operator.is_, operator.is_not, Form.NAME)
# Views in NumPy that are copies here.
_COPIED_VIEWS = (np.broadcast_to, np.real, np.imag, Attribute("real"), Attribute("imag"))


def always_raises(block: Block) -> bool:
    return any(getattr(each, "function", None) in (Form.RAISE, runtime.unsupported) for each in block.statements)


class Lowering(Writer):
    def __init__(self, origin: Origin, lessons: dict[Any, Any], memory: Memory, units: Units) -> None:
        super().__init__(origin, lessons)
        self.memory, self.units = memory, units
        self.values: dict[Var, Any] = {}
        self.shared: set[Any] = set()  # the families of what the function returns
        self.called: list[Op] = []  # through NumPy, for want of a lowering

    def value(self, value: Value) -> Any:
        if isinstance(value, Var):
            return self.values[value]
        if isinstance(value, Const):
            return _constant(value.value)
        items = [self.value(each) for each in value.items]
        if value.cls is slice:
            return slice(*map(self.present, items))
        if value.cls not in (tuple, list):
            raise Uncompilable(f"a {value.cls.__name__}")
        return value.cls(items)

    def present(self, value: Any) -> Any:
        if isinstance(value, tuple | list):
            return type(value)(map(self.present, value))
        if not isinstance(value, Maybe):
            return value
        self.require("{0}", value.is_present)
        return layouts.opened(self, value.layout, iter(value.slots))

    def block(self, block: Block) -> list[Any]:
        for statement in block.statements:
            self.statement(statement)
        return [self.value(each) for each in block.results]

    def statement(self, statement: Statement) -> None:
        self.origin = statement.origin
        if isinstance(statement, Op):
            results = self._operation(statement)
        else:
            self.hint, self.is_named = "value", False
            results = self._loop(statement) if isinstance(statement, Loop) else self._branches(statement)
        self.values.update(zip(statement.targets, results, strict=True))

    # Operations

    def _operation(self, op: Op) -> tuple[Any, ...]:
        self.operation = op
        self.hint, self.is_named = (op.target.name or "value", op.target.is_named) if op.targets else ("value", False)
        if op.function in (Form.ENTER, Form.EXIT, np.errstate):  # regions have only those that silence everything
            return (None,) * len(op.targets)
        references = [var for var in variables_in(op.operands) if is_reference(var.type) and calls.numeric(var)]
        self.operands_overlap = len(set(map(self.memory.family, references))) < len(references)
        self.operands_change = any(self.memory.changes_after(var, op) for var in references)
        args, kwargs = list(map(self.value, op.args)), {name: self.value(each) for name, each in op.kwargs.items()}
        if op.function not in _LOOKS_AT_NONE and not (op.move and op.move.stores):
            args, kwargs = self.present(args), {name: self.present(each) for name, each in kwargs.items()}
        scope = self.scope
        try:
            result = self._call(op, args, kwargs)
        except Uncompilable as obstacle:
            if not callbacks.can_call(op):
                raise
            self.scope = scope
            self.called += [] if isinstance(obstacle, FasterInNumPy) else [op]
            result = callbacks.call_numpy(self, op, args, kwargs, list(map(self.units.shape, op.targets)))
        if not op.unpacks:
            return tuple(self._as_declared(result, var) for var in op.targets)
        return tuple(map(self._as_declared, sequences.unpack(self, result, len(op.targets)), op.targets))

    def _call(self, op: Op, args: list[Any], kwargs: dict[str, Any]) -> Any:
        function = op.function
        if function is Form.NAME and isinstance(op.args[0], Display) and op.args[0].cls is list:
            return sequences.stack_of(self, args[0], op.target, self.memory.family(op.target) in self.shared)
        if function in (Form.NAME, Form.UNPACK):
            return args[0]
        if function in (operator.is_, operator.is_not):
            return self._is_none(args, function is operator.is_)
        if function in (operator.eq, operator.ne) and all(isinstance(each, tuple) for each in args):
            return elementwise.apply(function, self, shaping.same_tuples(self, *args), Scalar.of(True))
        if function is operator.add and all(isinstance(each, tuple) for each in args):
            return args[0] + args[1]
        if not (op.move or (op.rule and op.rule.is_built_in)):
            raise Uncompilable(f"{callbacks.name_of(op)}, which may have effects")
        if function in OUT_OF_PLACE and isinstance(args[0], Array):
            subscripts.update(self, OUT_OF_PLACE[function], args[0], ..., args[1])
            return args[0]
        function = OUT_OF_PLACE.get(function, function)
        lowering = lowering_for(function)
        if not lowering and dtypes.as_ufunc(function) and not op.move:
            lowering = functools.partial(elementwise.apply, function)
        if not lowering or (calls.view_kind(op) and self.operands_change and function in _COPIED_VIEWS):
            raise Uncompilable(callbacks.name_of(op) + ", which has effects" * bool(op.rule and op.rule.effects))
        try:
            inspect.signature(lowering).bind(self, *args, **kwargs)
        except TypeError:
            raise Uncompilable(f"{callbacks.name_of(op)} with these options") from None
        return lowering(self, *args, **kwargs)

    def _as_declared(self, value: Any, var: Var) -> Any:
        """A 0-d array can be written into, and a scalar cannot."""
        if self.operation.move:
            return value
        if isinstance(value, Scalar) and calls.is_array(var):
            return self.copy(value)
        if isinstance(value, Array) and calls.is_scalar(var) and not value.shape:
            return self.scalar(value[()], value.dtypes)
        return value

    def _is_none(self, operands: list[Any], expected: bool) -> Any:
        if not any(each is None for each in operands):
            raise Uncompilable("a test of identity")
        other = operands[operands[0] is None]
        if not isinstance(other, Maybe):
            return Scalar.of((other is None) == expected)
        return self.scalar(Apply("not {0}" if expected else "{0}", (other.is_present,), np.bool_), frozenset({bool}))

    # Regions

    def _test(self, value: Any) -> Scalar:
        return elementwise.truth(self, self.present(value))

    def _branches(self, statement: If) -> list[Any]:
        test, depth = self._test(self.value(statement.test)), self.scope.depth
        possible = [
            (arm, template)
            for arm, template, outcome in ((statement.then, "{0}", True), (statement.orelse, "not {0}", False))
            if test.known in (None, outcome) and not always_raises(arm)
        ]
        if not possible:
            raise Uncompilable("code that always raises")
        if len(possible) == 1:
            if test.known is None:
                self.require(possible[0][1], test.expression)
            return self.block(possible[0][0])
        scopes, results = (Scope(self.scope), Scope(self.scope)), []
        for scope, (arm, _) in zip(scopes, possible, strict=True):
            with self.inside(scope):
                results.append(self.block(arm))
        self.origin = statement.origin
        joined = [
            layouts.join(*(layouts.layout_of(each, depth) for each in pair)) for pair in zip(*results, strict=True)
        ]
        slots = self._slots(joined, statement.targets)
        for scope, values in zip(scopes, results, strict=True):
            with self.inside(scope):
                layouts.fill(self, slots, self._flattened(values, joined, statement.targets, statement))
        self.add(Branch(test.expression, statement.origin, scopes[0].statements, scopes[1].statements))
        return self._opened(joined, slots)

    def _slots(self, layout: list[Any], variables: Any) -> list[Any]:
        pairs = zip(layout, variables, strict=True)
        return [slot for each, var in pairs for slot in layouts.slots_for(each, var.name or "value")]

    def _opened(self, layout: list[Any], slots: list[Any]) -> list[Any]:
        remaining = iter(slots)
        return [layouts.opened(self, each, remaining) for each in layout]

    def _flattened(self, values: list[Any], layout: list[Any], variables: Any, moment: Statement) -> list[Expression]:
        """A strided view is copied, unless a later write could tell."""
        arrays = [each.variable for each in values if isinstance(each, Array)]
        flat: list[Expression] = []
        for value, each, var in zip(values, layout, variables, strict=True):
            is_alone = isinstance(value, Array) and arrays.count(value.variable) == 1 and self._is_private(value)
            flat += layouts.flatten(self, value, each, is_alone or not self.memory.changes_after(var, moment))
        return flat

    def _is_private(self, array: Array) -> bool:
        return self.is_allocated_here(array.variable) and all(flow.source is not array.variable for flow in self.flows)

    def _loop(self, loop: Loop) -> list[Any]:
        inits, carried = list(map(self.value, loop.inits)), []
        for param, init in zip(loop.params, inits, strict=True):
            layout = (
                layouts.Number(init.dtypes) if isinstance(init, Scalar) else layouts.layout_of(init, self.scope.depth)
            )
            carried.append(layouts.join(self.lessons[param], layout) if param in self.lessons else layout)
        slots = self._slots(carried, loop.params)
        layouts.fill(self, slots, self._flattened(inits, carried, loop.params, loop))
        if loop.iterable and loop.item:
            span = self.value(loop.iterable)
            if not isinstance(span, Span):
                raise Uncompilable("a loop over what is not a range, an array or a list")
            with self.loop(loop.item.name, span.start, span.stop, span.step, may_break=bool(loop.stop)) as counter:
                self.values[loop.item] = Scalar.of(counter)
                self._trip(loop, carried, slots)
        else:
            with self.inside(Scope(self.scope, is_loop=True)) as body:
                self._trip(loop, carried, slots)
            place = loop.params.index(loop.test)  # type: ignore[arg-type]
            if not isinstance(carried[place], layouts.Number):
                raise Uncompilable("a condition that is not a number")
            test = slots[len(self._slots(carried[:place], loop.params[:place]))]
            self.add(While(cast(Element(test), np.bool_), body, loop.origin))
        return self._opened(carried, slots)

    def _trip(self, loop: Loop, carried: list[Any], slots: list[Any]) -> None:
        outside = self.scope.depth - 1
        self.values.update(zip(loop.params, self._opened(carried, slots), strict=True))
        results = self.block(loop.body)
        self.origin, self.hint, self.is_named = loop.origin, "is_done", True
        stop = loop.stop and self.temporary(self._test(self.value(loop.stop)).expression)
        is_settled = True
        for param, layout, result in zip(loop.params, carried, results, strict=True):
            if isinstance(layout, layouts.Buffer) and isinstance(result, Array):
                for before, after in zip(layout.shape, result.shape, strict=False):
                    if before and after.depth <= outside and (after - before).constant is None and not before.same(1):
                        self.equate(before, after)
            wider = layouts.join(layout, layouts.layout_of(result, outside))
            if layouts.outline(wider) != layouts.outline(layout):
                self.learn(param, layouts.lesson(wider))
                is_settled = False
        if is_settled:
            layouts.fill(self, slots, self._flattened(results, carried, loop.params, loop), around=self.scope)
        if stop:
            self.add(Branch(stop, loop.origin, breaks=True))


def _constant(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_constant, value))
    if isinstance(value, slice):
        return slice(*_constant((value.start, value.stop, value.step)))
    if isinstance(value, np.ndarray):
        raise Uncompilable("a constant array")
    return Scalar.of(value) if isinstance(value, bool | int | float | complex | np.number | np.bool_) else value
