"""Lower a pure operation that has no lowering of its own to a callback from the kernel into NumPy."""

import dataclasses
import functools
import operator
from typing import Any

import numpy as np

from ....ir import calls
from ....ir.nodes import Aggregate, Attribute, Block, Const, Form, Method, Op, Program, Value, Var
from ....ir.types import PYTHON_SCALARS, Numeric, Opaque, Type
from ....objects import callables
from ...python.constants import Subroutine
from ...python.module import define_function
from ..library.products import operand
from ..loops import layouts
from ..loops import opcodes as ops
from ..loops.code import Assign, Declaration, Expression, Literal, Whole
from ..loops.values import Array, Handle, Scalar, Uncompilable, scalar_class
from ..loops.writer import Writer
from ..runtime.notation import with_class
from .boundary import declared, layout_for

GENERATOR = Opaque(np.random.Generator)


def name_of(op: Op) -> str:
    """The operation's name for a message. Internal helpers are not named, as the user never wrote them."""
    function = op.function
    if isinstance(function, Method | Attribute):
        return function.name
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        return f"{owner.__name__}.{function.__name__}"
    if function in (operator.getitem, operator.setitem):
        return "a subscript"
    is_ours = isinstance(function, Form) or callables.is_ours(function)
    return "an operation on this line" if is_ours else getattr(function, "__name__", "a call")


def can_call(op: Op) -> bool:
    """Whether a callback is safe: the operation is pure, or a random draw, whose generator a bailout restores."""
    is_draw = isinstance(op.function, Method) and op.args[0].type == GENERATOR and not op.written
    return bool(op.rule and not op.rule.is_checked and (op.is_pure or is_draw) and op.targets and not op.move)


def call_numpy(w: Writer, op: Op, args: list[Any], kwargs: dict[str, Any], shapes: list[Any]) -> Any:
    results = [layout_for(_likeliest(var.type, args), shape) for var, shape in zip(op.targets, shapes, strict=True)]
    if not all(isinstance(each, layouts.Number | layouts.Buffer) for each in results):
        raise Uncompilable("a result that is not a number or an array")
    if calls.view_kind(op) and w.operands_change:
        raise Uncompilable("a view of an array that is written later")
    passed: dict[Var, Expression] = {}
    body: list[Any] = []

    def parameter(value: Any) -> Value:
        match value:
            case tuple() | list():
                return Aggregate(type(value), tuple(map(parameter, value)))
            case slice():
                return Aggregate(slice, tuple(map(parameter, (value.start, value.stop, value.step))))
            case Scalar() if len(value.dtypes) > 1:
                held, tag = (Var.of(Numeric(value.dtypes, 0, False), name) for name in ("x", "x_type"))
                passed.update({held: value.expression, tag: value.actual})
                body.append(Op(with_class, (held, tag), op.origin, targets=(held.clone(),), rule=calls.PLAIN))
                return body[-1].target  # type: ignore[no-any-return]
            case Scalar() if value.known is not None:
                return Const(scalar_class(value.dtypes)(value.known))
            case Scalar():
                passed[var := Var.of(Numeric(value.dtypes, 0, False), "x")] = value.expression
                if (cls := scalar_class(value.dtypes)) in PYTHON_SCALARS:
                    return var
                body.append(Op(cls, (var,), op.origin, targets=(var.clone(),), rule=calls.PLAIN))
                return body[-1].target  # type: ignore[no-any-return]
            case Handle(variable):
                passed[var := Var.of(GENERATOR, variable.hint)] = Whole(variable)
                return var
            case Array():
                passed[var := Var.of(Opaque(np.ndarray), value.variable.hint)] = operand(w, value)
                return var
        if dataclasses.is_dataclass(value):
            raise Uncompilable("a list or a range as an argument of NumPy's")
        return Const(value)

    call = dataclasses.replace(op, args=tuple(map(parameter, args)), targets=tuple(var.clone() for var in op.targets))
    call.kwargs = {name: parameter(value) for name, value in kwargs.items()}
    result = Aggregate(tuple, call.targets) if op.unpacks else call.target
    program = Program(list(passed), Block([*body, call]), Block([], [result]))
    name = getattr(op.function, "name", None) or getattr(op.function, "__name__", "numpy")
    function = Literal(Subroutine(f"call_{name}", functools.partial(define_function, program)))
    layout = layouts.Group(tuple, tuple(results)) if op.unpacks else results[0]
    slots = list(layouts.slots_for(layout, w.hint, in_full=True))
    operands = function, ops.TUPLE(*passed.values()), Declaration(declared(layout, iter(slots)))
    w.add(Assign(tuple(slots), ops.IN_NUMPY(*operands), w.origin))
    return _stable_result(w, op, layouts.unflatten_guarded(w, layout, slots), [*args, *kwargs.values()])


def _likeliest(of: Type, args: list[Any]) -> Type:
    """Narrow a result's type to the first operand's dtype, if that is one of several that it may have."""
    if isinstance(of, Numeric) and args and isinstance(args[0], Array) and args[0].dtypes < of.dtypes:
        return dataclasses.replace(of, dtypes=args[0].dtypes)
    return of


def _stable_result(w: Writer, op: Op, value: Any, operands: list[Any]) -> Any:
    """Guard a callback's result shape. In a loop, also copy the result, because the next iteration frees it."""
    if isinstance(value, tuple):
        return tuple(_stable_result(w, op, each, []) for each in value)
    if not isinstance(value, Array):
        return value
    w.sources.add(value.variable)
    if operands and op.rule and op.rule.elementwise and all(isinstance(each, Scalar | Array) for each in operands):
        for pair in zip(value.shape[::-1], w.broadcast(*(each.shape for each in operands))[::-1], strict=False):
            w.equate(*pair)
    return w.copy(value) if w.in_loop else value
