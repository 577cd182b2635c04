"""Lower one operation: by its entry in the table or, failing that, as a call of NumPy."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ....analysis.aliases import AliasAnalysis
from ....ir import calls, dtypes
from ....ir.nodes import Aggregate, Attribute, Const, Form, Op, Origin, Statement, Value, Var, variables_in
from ....ir.types import is_reference
from ....objects import callables
from ....semantics.operators import OUT_OF_PLACE
from ..library import elementwise, mixed, sequences, shaping, subscripts
from ..library.table import FasterInNumPy, IfSmall, lowering_for
from ..loops import layouts
from ..loops import opcodes as ops
from ..loops.code import Branch
from ..loops.integers import Scope
from ..loops.values import Array, Maybe, Scalar, Uncompilable
from ..loops.writer import Writer
from ..unit_axes import UnitAxes
from . import callbacks

_LOOKS_AT_NONE = (operator.is_, operator.is_not, Form.NAME)
_SUBSCRIPTS = (operator.getitem, operator.setitem)
_READ_DTYPE = (Attribute("dtype"), np.iscomplexobj)
# Views in NumPy that are copies here.
_COPIED_VIEWS = (np.broadcast_to, np.real, np.imag, Attribute("real"), Attribute("imag"))


class Operations(Writer):
    def __init__(self, origin: Origin, assumptions: dict[Any, Any], aliases: AliasAnalysis, units: UnitAxes) -> None:
        super().__init__(origin, assumptions)
        self.aliases, self.units = aliases, units
        self.values: dict[Var, Any] = {}
        self.definitions: dict[Var, Statement] = {}
        self.outcomes: dict[Statement | None, list[bool]] = {}  # the arms that each `If`, and so its adjoint, can take
        self.shared: set[Any] = set()  # the alias classes of the kernel's results
        self.called: list[Op] = []  # the callbacks that `explain` reports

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
        """The value, with each optional part guarded not to be None."""
        if isinstance(value, tuple | list):
            return type(value)(map(self.present, value))
        if not isinstance(value, Maybe):
            return value
        self.require(ops.IDENTITY, value.is_present)
        return layouts.unflatten(self, value.layout, iter(value.slots))

    def apply(self, op: Op) -> tuple[Any, ...]:
        self.operation = op
        self.hint, self.is_named = (op.target.name or "value", op.target.is_named) if op.targets else ("value", False)
        if op.function is np.errstate:
            return (None,) * len(op.targets)
        references = [var for var in variables_in(op.operands) if is_reference(var.type) and calls.numeric(var)]
        self.operands_overlap = len(set(map(self.aliases.class_of, references))) < len(references)
        self.operands_change = any(self.aliases.changes_after(var, op) for var in references)
        args, kwargs = list(map(self.value, op.args)), {name: self.value(each) for name, each in op.kwargs.items()}
        if op.function not in _LOOKS_AT_NONE and not (op.move and op.move.stores):
            args, kwargs = self.present(args), {name: self.present(each) for name, each in kwargs.items()}
        scope, shapes = self.scope, list(map(self.units.shape, op.targets))
        in_numpy = functools.partial(callbacks.call_numpy, self, op, args, kwargs, shapes)
        try:
            result = self._call(op, args, kwargs, in_numpy)
        except Uncompilable as obstacle:
            if not callbacks.can_call(op):
                raise
            self.scope = scope
            self.called += [] if isinstance(obstacle, FasterInNumPy) else [op]
            result = in_numpy()
        if not op.unpacks:
            return tuple(self._as_declared(result, var) for var in op.targets)
        return tuple(map(self._as_declared, sequences.unpack(self, result, len(op.targets)), op.targets))

    def _call(self, op: Op, args: list[Any], kwargs: dict[str, Any], in_numpy: Callable[[], Any]) -> Any:
        function = op.function
        if function is Form.NAME and isinstance(op.args[0], Aggregate) and op.args[0].cls is list:
            return sequences.stack_of(self, args[0], op.target, self.aliases.class_of(op.target) in self.shared)
        if function in (Form.NAME, Form.UNPACK):
            return args[0]
        if function in (operator.is_, operator.is_not):
            return self._is_none(args, function is operator.is_)
        if function in (operator.eq, operator.ne) and all(isinstance(each, tuple) for each in args):
            return elementwise.apply(function, self, shaping.same_tuples(self, *args), Scalar.of(True))
        if function is operator.add and all(isinstance(each, tuple) for each in args):
            return args[0] + args[1]
        if not (op.move or (op.rule and not op.rule.is_checked)):
            raise Uncompilable(f"{callbacks.name_of(op)}, which may have effects")
        lowering: Callable[..., Any] | None
        if function in OUT_OF_PLACE and isinstance(args[0], Array):
            lowering = functools.partial(_in_place, OUT_OF_PLACE[function])
        else:
            function = OUT_OF_PLACE.get(function, function)
            lowering = lowering_for(function)
        if not lowering and dtypes.as_ufunc(function) and not op.move:
            lowering = functools.partial(elementwise.apply, function)
        if not lowering or (calls.view_kind(op) and self.operands_change and function in _COPIED_VIEWS):
            raise Uncompilable(callbacks.name_of(op) + ", which has effects" * bool(op.rule and op.rule.effects))

        def lower(operands: mixed.Operands) -> Any:
            result = lowering(self, *operands[: len(args)], **dict(zip(kwargs, operands[len(args) :], strict=True)))
            return self._by_size(result, in_numpy) if isinstance(result, IfSmall) else result

        try:
            return self._by_class(function, [*args, *kwargs.values()], lower)
        except (TypeError, AttributeError):  # a lowering takes the usual options and operands, and no others
            raise Uncompilable(f"{callbacks.name_of(op)} with these arguments") from None

    def _by_class(self, function: Any, operands: mixed.Operands, lower: Callable[[mixed.Operands], Any]) -> Any:
        """Lower an operation that may have mixed operands. Its inferred type shows whether their classes matter."""
        op = self.operation
        moves_items = function in _SUBSCRIPTS and not isinstance(operands[0], Array | Scalar)
        if not mixed.mixed_in(operands) or op.move or moves_items or function in (min, max):
            return lower(operands)
        if dtypes.as_ufunc(function) and len(operands) == len(op.args):
            return mixed.ufunc(self, function, operands, lower)
        if function in _SUBSCRIPTS and any({bool, np.bool_} & each.dtypes for each in mixed.mixed_in(operands[1])):
            raise Uncompilable("an index that may be a boolean")
        if (
            function in _SUBSCRIPTS or callables.package_of(function) == "tangentish"
        ):  # an adjoint's class is immaterial
            return mixed.once(operands, lower)
        found = frozenset[type]().union(*(getattr(var.type, "dtypes", ()) for var in op.targets))
        if len(found) > 1 and not op.unpacks and calls.is_scalar(op.target):
            return mixed.split(self, operands, lambda known: self._by_class(function, known, lower))
        is_affected = len(dtypes.in_numpy(found)) > 1 or function in _READ_DTYPE
        return mixed.once(mixed.assuming(self, operands) if is_affected else operands, lower)

    def _by_size(self, choice: IfSmall, in_numpy: Callable[[], Any]) -> Any:
        if (known := choice.size.constant) is not None:
            return choice.lower() if known <= choice.most else in_numpy()
        arms, found = (Scope(self.scope), Scope(self.scope)), []
        for arm, lower in zip(arms, (choice.lower, in_numpy), strict=True):
            with self.inside(arm):
                found.append(lower())
        results = []
        for values in zip(*(each if isinstance(each, tuple) else [each] for each in found), strict=True):
            results.append(self.allocate(values[0].dtype, values[0].shape))
            for arm, value in zip(arms, values, strict=True):
                with self.inside(arm):
                    self.assign(results[-1], value)
        test = ops.LE(choice.size, choice.most, dtype=np.bool_)
        self.add(Branch(test, self.origin, arms[0].statements, arms[1].statements))
        merged = [each if each.shape else self.scalar(each[()], each.dtypes) for each in results]
        return tuple(merged) if isinstance(found[0], tuple) else merged[0]

    def _as_declared(self, value: Any, var: Var) -> Any:
        """Convert between a scalar and a 0-d array to match the variable's type, since only the array is writable."""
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
        return self.scalar((ops.NOT if expected else ops.IDENTITY)(other.is_present, dtype=np.bool_), frozenset({bool}))


def _in_place(function: Any, w: Writer, array: Array, value: Any) -> Array:
    subscripts.update(w, function, array, ..., value)
    return array


def _constant(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_constant, value))
    if isinstance(value, slice):
        return slice(*_constant((value.start, value.stop, value.step)))
    if isinstance(value, np.ndarray):
        raise Uncompilable("a constant array")
    return Scalar.of(value) if isinstance(value, bool | int | float | complex | np.number | np.bool_) else value
