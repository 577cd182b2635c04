"""Read an operation's arguments by the names that its rule gives them."""

import operator
from dataclasses import replace
from typing import Any

import numpy as np

from ..runtime import adjoint_dtype
from ..semantics.options import split_options
from ..templates.rule import Rule
from .nodes import Aggregate, Attribute, Const, Method, Op, Value, Var, tuple_of
from .types import ContainerType, Numeric, Opaque, TupleOf, Type

# For the operations that need no rule of anyone's: comparisons of identity, lengths of lists and the like.
PLAIN = Rule(constant=True, trusted=True, numpy_like=True)
EFFECTFUL = replace(PLAIN, effects=True)
ALIASES = replace(PLAIN, view="always")
MAY_ALIAS = replace(PLAIN, view="sometimes")

_INTEGER_ARITHMETIC = (
    operator.add,
    operator.sub,
    operator.mul,
    operator.neg,
    operator.floordiv,
    operator.mod,
    min,
    max,
)
_MEASURES = (np.shape, np.size, np.ndim, adjoint_dtype, len, *map(Attribute, ("shape", "size", "ndim", "dtype")))


def constant(value: Any) -> Value:
    """A Python object as a value, with its tuples and slices spelt out."""
    if type(value) is tuple:
        return tuple_of(map(constant, value))
    if isinstance(value, slice):
        return Aggregate(slice, (constant(value.start), constant(value.stop), constant(value.step)))
    return Const(value)


def literal(value: Any) -> Any:
    """The Python object that a value is known to be. Raises LookupError if there is none."""
    if isinstance(value, Const):
        return value.value
    if isinstance(value, Aggregate) and value.cls in (tuple, list):
        return value.cls(map(literal, value.items))
    if isinstance(value, Aggregate) and value.cls is slice:
        return slice(*map(literal, value.items))
    raise LookupError


def is_constant(value: Any, expected: object) -> bool:
    return isinstance(value, Const) and type(value.value) is type(expected) and value.value == expected


def arguments(op: Op) -> dict[str, Value]:
    """Every parameter of the rule with its value, defaults included. Raises Unsupported if they do not fit."""
    assert op.rule
    positional, named, _ = split_options(op.function, op.rule, op.args, op.kwargs)
    given = op.rule.bind(positional, named)
    found: dict[str, Value] = {}
    for name, parameter in op.rule.signature.parameters.items():
        value = given.get(name)
        if parameter.kind is parameter.VAR_POSITIONAL:
            found[name] = tuple_of(value or ())
        elif parameter.kind is parameter.VAR_KEYWORD:
            found[name] = Aggregate(dict, tuple((value or {}).values()), tuple(value or ()))
        else:
            found[name] = value or constant(parameter.default)
    return found


def numeric(value: Any) -> Numeric | None:
    return value.type if isinstance(value.type, Numeric) else None


def is_array(value: Any) -> bool:
    return isinstance(value.type, Numeric) and value.type.is_array is True


def is_scalar(value: Any) -> bool:
    return isinstance(value.type, Numeric) and value.type.is_array is False


def is_integer(of: Type) -> bool:
    return isinstance(of, Numeric) and of.is_array is False and of.only(int, np.integer) and bool not in of.dtypes


def is_basic(index: Type) -> bool | None:
    """Whether an index of this type is basic; None if that depends on its value."""
    answers: set[bool | None] = set()
    for part in index.items if isinstance(index, TupleOf) else (index,):
        if is_integer(part) or part in _BASIC_PARTS:
            answers.add(True)
        elif isinstance(part, Opaque) or (isinstance(part, Numeric) and part.is_array is not True):
            answers.add(None)
        else:
            answers.add(None if getattr(part, "cls", None) is tuple and part is index else False)
    return False if False in answers else None if None in answers else True


_BASIC_PARTS = (Opaque(slice), Const(None).type, Const(...).type)


def is_measure(op: Op) -> bool:
    """Whether the operation reads only the shape or dtype of a number or an array."""
    return len(op.args) == 1 and isinstance(op.args[0].type, Numeric) and op.function in _MEASURES


def assigns_global(op: Op) -> bool:
    return op.function is operator.setitem and op.rule is EFFECTFUL


def may_round(var: Value) -> bool:
    """Whether an array may turn out at run time to be of integers, so that storing into it rounds."""
    return isinstance(var.type, Numeric) and any(issubclass(each, np.integer | np.bool_) for each in var.type.dtypes)


def view_kind(op: Op) -> str | None:
    """The rule's `view`, made exact for subscripts."""
    if not op.rule or not op.targets or is_scalar(op.target):
        return None
    if op.function is operator.getitem and op.rule.view:
        basic = is_basic(op.args[1].type)
        return None if basic is False else "always" if basic and is_array(op.target) else "sometimes"
    if op.rule.view == "sometimes" and _cannot_copy(op):
        return "always"
    return None if op.function is np.array and "copy" not in op.kwargs else op.rule.view


def _cannot_copy(op: Op) -> bool:
    """`flip` gives a view unless there are no axes, and `reshape` can split one axis whatever its stride."""
    if op.function not in (np.flip, Method("reshape")) or not is_array(op.args[0]) or not op.target.type.rank:
        return False
    return op.function is np.flip or (op.args[0].type.rank == 1 and not op.kwargs)


def is_trivial(op: Op) -> bool:
    """Whether it costs next to nothing, and gives the same whatever is written meanwhile."""
    if not op.is_pure or len(op.targets) != 1 or op.unpacks:
        return False
    if op.move:
        return op.move.loads and isinstance(op.args[0], Var) and op.args[0].measures is not None
    if op.function is len and isinstance(of := op.args[0].type, ContainerType):
        return not of.cell.find().mutated
    if op.function in _INTEGER_ARITHMETIC:
        return all(is_integer(each.type) for each in op.args) and not op.kwargs
    return (
        op.function in (range, reversed)
        or is_measure(op)
        or view_kind(op) == "always"
        or (op.function is operator.getitem and op.args[0].type == op.target.type == Opaque(range))
    )


def result_of(op: Op) -> Value:
    """What the call evaluates to."""
    if op.unpacks and op.rule:
        return Aggregate(tuple, op.targets, op.rule.results if isinstance(op.rule.results, tuple) else None)
    return op.target if op.targets else Const(None)
