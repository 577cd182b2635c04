"""The type and symbolic shape of an operation's result, from its rule's declarations and a few written cases."""

import inspect
import operator
from typing import Any

import numpy as np

from ..errors import Unsupported
from ..objects.callables import package_of
from ..templates.rule import DType, Rank, Rule
from . import calls, dtypes, shape_inference, shapes
from .nodes import Aggregate, Attribute, Const, Method, Op, Value, Var
from .shapes import Shape
from .types import (
    ANY_DTYPE,
    ANY_KEY,
    NONE,
    PYTHON_SCALARS,
    UNKNOWN,
    ContainerType,
    Numeric,
    Opaque,
    SingletonType,
    TupleOf,
    Type,
    is_foreign,
    is_reference,
    scalar,
)

# These give an array even where its rank is 0.
MAKE_BOXES = (
    *(np.asarray, np.asanyarray, np.array, np.copy, np.where, np.broadcast_to),
    *(np.zeros, np.ones, np.empty, np.full, np.zeros_like, np.ones_like, np.empty_like, np.full_like),
)


def infer(op: Op) -> tuple[Var, ...]:
    """The targets of an operation that has a rule."""
    rule = op.rule
    assert rule
    if rule.writes and rule.dtype is None:
        return ()
    if op.function in (np.nonzero, Method("nonzero"), np.where) and len(op.operands) == 1 and op.args[0].type.rank:
        return (Var.of(TupleOf((Numeric(frozenset({np.intp}), 1, True),) * op.args[0].type.rank)),)
    try:
        named = calls.arguments(op) if rule.template else {}
    except Unsupported:
        return (Var.of(UNKNOWN),)
    if rule.results is None:
        return (_result(op, rule, named, rule.dtype, rule.shape, rule.rank),)
    count = rule.results if isinstance(rule.results, int) else len(rule.results)
    declarations = (
        each if isinstance(each, tuple) else (each,) * count for each in (rule.dtype, rule.shape, rule.rank)
    )
    return tuple(_result(op, rule, named, *declared) for declared in zip(*declarations, strict=True))


def _result(op: Op, rule: Rule, named: dict[str, Value], dtype: Any, shape_from: Any, rank: Any) -> Var:
    if isinstance(dtype, type) and dtype in PYTHON_SCALARS:
        return Var.of(scalar(dtype))
    if isinstance(dtype, type) and not issubclass(dtype, np.number | np.bool_):
        return Var.of(Opaque(dtype, foreign=not Opaque(dtype).is_inert))
    if isinstance(op.function, type) and issubclass(op.function, float | np.number):
        dtype = op.function
    operands = _operands(op, rule, named)
    arrays = [as_array(each) for each in operands]
    if not all(arrays) and (rule.has_formula or rule.elementwise or any(is_foreign(each.type) for each in operands)):
        if op.function not in (np.asarray, np.array) and not isinstance(op.function, type):
            return Var.of(Opaque(foreign=any(is_foreign(each.type) for each in operands)))
    known = [each or Var.of(Numeric()) for each in arrays]
    found = _dtypes(op, rule, named, dtype, known, operands)
    if found is None:
        return Var.of(UNKNOWN)
    shape = shape_inference.special_shape(op, named, known)
    if shape is None:
        shape = _declared_shape(op, rule, named, shape_from, rank, known)
    known_rank = len(shape) if isinstance(shape, tuple) else None
    if rule.effects and not known_rank:  # a single random draw is a Python scalar
        found |= dtypes.in_python(found)
    return Var.of(Numeric(found, known_rank, _is_array(op, rule, found, known_rank)), shape=shape)


def _operands(op: Op, rule: Rule, named: dict[str, Value]) -> list[Value]:
    """The arguments that decide the result's dtype and shape."""
    if isinstance(op.function, np.ufunc):
        return list(op.args[: op.function.nin])
    if rule.reduction or rule.view or not (rule.has_formula or rule.elementwise):
        if rule.dtype is None or isinstance(rule.dtype, type):
            return list(op.args[:1] if rule.reduction or rule.view else ())
        first = list(named.values() or op.args)
        return first[:1] + [each for each in first[1:] if rule.composite and not rule.view and _has_floats(each)]
    chosen = [named[name] for name in rule.operands] if rule.has_formula else list(op.args)
    return [each for each in chosen if each.type != NONE]


def _has_floats(value: Value) -> bool:
    array = as_array(value)
    return bool(array and isinstance(array.type, Numeric) and array.type.inexact) or value.type == UNKNOWN


def as_array(value: Value) -> Var | Const | None:
    """A stand-in with the type and shape that `np.asarray` would give the value; None if that is not known."""
    if not isinstance(value, Aggregate):
        return value if isinstance(value.type, Numeric) else _stand_in(value.type)
    items = [as_array(item) for item in value.items]
    if not issubclass(value.cls, list | tuple) or not all(items):
        return None
    return _stacked([item for item in items if item], shapes.literal_length(len(items)))


def _stand_in(of: Type, depth: int = 0) -> Var | None:
    if isinstance(of, Numeric):
        return Var.of(of)
    if of == Opaque(range):
        return Var.of(Numeric(frozenset({np.int64}), 1, True))
    if isinstance(of, TupleOf):
        items, length = [_stand_in(item) for item in of.items], shapes.literal_length(len(of.items))
    elif isinstance(of, ContainerType) and of.cls in (list, tuple) and depth < 8:
        held = of.cell.load(ANY_KEY)
        items, length = [_stand_in(held, depth + 1)] if of.cell.find().entries else [], shapes.unknown_length()
    else:
        return None
    return _stacked([item for item in items if item], length) if all(items) else None


def _stacked(items: list[Any], length: shapes.Length) -> Var:
    found = dtypes.promote(dtypes.in_numpy(item.type.dtypes) for item in items) if items else frozenset({np.float64})
    ranks = {item.type.rank for item in items} or {0}
    if len(ranks) > 1 or None in ranks:
        return Var.of(Numeric(found, None, True))
    inner = items[0].shape if len({item.shape for item in items}) == 1 else shapes.unknown(ranks.pop())
    return Var.of(Numeric(found, len(inner) + 1, True), shape=(length, *inner))


def _dtypes(
    op: Op, rule: Rule, named: dict[str, Value], declared: DType, arrays: list[Any], operands: list[Value]
) -> dtypes.DTypes | None:
    given = [array.type.dtypes for array in arrays]
    option = op.kwargs.get("dtype") or named.get("dtype")
    if option and option.type != NONE:
        return _named_dtypes(option)
    if isinstance(declared, type):
        return frozenset({declared})
    if package_of(op.function) in ("math", "cmath") and rule.has_formula:
        if rule.results:
            return frozenset({float, int})
        return frozenset({float} if package_of(op.function) == "math" else {float, complex})
    if declared is None and dtypes.as_ufunc(op.function) and len(given) == len(op.args[:2] or given):
        found = dtypes.of_ufunc(op.function, *given)
        exponent = op.args[-1].value if op.function is operator.pow and isinstance(op.args[-1], Const) else None
        stays_whole = type(exponent) is int and exponent >= 0 and float not in given[0]
        return found - {float} if stays_whole else found
    if declared or (rule.view and (not rule.composite or calls.numeric(operands[0]))):
        found = dtypes.declared(declared or "same", given, weak=rule.elementwise or len(given) == 1)
        if rule.view and not declared:
            return dtypes.in_numpy(given[0]) | (given[0] if _may_return_argument(op) else frozenset())
        if rule.view and _may_return_argument(op) and given[0] & PYTHON_SCALARS:
            found |= dtypes.in_python(found)
        if any(isinstance(each, Aggregate | Var) and not calls.numeric(each) for each in operands):
            found |= dtypes.declared(declared or "same", [_item_dtypes(each) for each in operands], weak=True)
        return found
    return ANY_DTYPE if rule.has_formula or rule.elementwise or rule.reduction else None


def _item_dtypes(value: Value) -> dtypes.DTypes:
    """The dtypes to which `np.concatenate` promotes a list's items. `np.asarray` has other rules."""
    if isinstance(value, Aggregate):
        return dtypes.promote(map(_item_dtypes, value.items))
    array = as_array(value)
    return array.type.dtypes if array and isinstance(array.type, Numeric) else ANY_DTYPE


def _named_dtypes(option: Value) -> dtypes.DTypes | None:
    if isinstance(option, Const):
        try:
            dtype = np.dtype(option.value)
        except TypeError:
            return None
        return frozenset({dtype.type}) if dtype.kind in "fciub" else None
    return dtypes.in_numpy(ANY_DTYPE) if not isinstance(option.type, SingletonType | ContainerType | TupleOf) else None


def _may_return_argument(op: Op) -> bool:
    return (
        package_of(op.function) == "tangentish"
        or isinstance(op.function, Attribute | Method)
        or op.function in (np.real, np.imag)
    )


def _declared_shape(
    op: Op, rule: Rule, named: dict[str, Value], source: str | None, rank: Rank, arrays: list[Any]
) -> Shape:
    if op.function is float or (package_of(op.function) in ("math", "cmath") and rule.has_formula):
        return ()
    if rule.elementwise or (dtypes.as_ufunc(op.function) and arrays):
        # A parameter without a derivative, such as the order of a Bessel function, broadcasts as well.
        others = (each for name, each in named.items() if name not in ("out", "where") and _may_be_array(each))
        broadcast = (*arrays, *(each for each in others if getattr(each.type, "cls", None) is not dict))
        return shapes.broadcast((as_array(each) or each).shape for each in broadcast)
    if rule.reduction and arrays:
        return shape_inference.reduced(
            arrays[0].shape, named.get("axis", Const(None)), named.get("keepdims", Const(False))
        )
    if source in named and "ndmin" not in op.kwargs:
        if source in ("shape", "size"):
            if named[source].type != NONE:
                return shape_inference.described(named[source])
        elif named.get("shape", Const(None)).type != NONE:
            return shape_inference.described(named["shape"])
        elif array := as_array(named[source]):
            return array.shape
    if callable(rank):
        names = list(inspect.signature(rank).parameters)
        try:
            return shapes.unknown(
                rank(*(_rank_or_option(name, named.get(name) or op.args[names.index(name)]) for name in names))
            )
        except LookupError:
            return shapes.unknown(None)
    return shapes.unknown(rank)


def _may_be_array(value: Value) -> bool:
    return is_reference(value.type) or isinstance(value.type, TupleOf) or value.type == Opaque(range)


def _rank_or_option(name: str, value: Value) -> Any:
    if name in ("axis", "axes", "keepdims", "subscripts"):
        return calls.literal(value)
    if value.type == NONE:
        return 0
    if isinstance(value, Aggregate) and value.items and issubclass(value.cls, list | tuple):
        return 1 + max(_rank_or_option("", item) for item in value.items)  # as `hstack` and the like count
    array = as_array(value)
    if not array or not isinstance(array.shape, tuple):
        raise LookupError
    return len(array.shape)


def _is_array(op: Op, rule: Rule, found: dtypes.DTypes, rank: int | None) -> bool | None:
    if rank or op.function in MAKE_BOXES:
        return True
    if op.function is operator.getitem:
        return shape_inference.subscript_is_array(op.args[1], rank)
    if op.function in (Method("reshape"), Method("copy"), Method("astype"), Attribute("T")) and calls.is_array(
        op.args[0]
    ):
        return True
    is_conversion = isinstance(op.function, type) or op.function in (
        np.real,
        np.imag,
        Attribute("real"),
        Attribute("imag"),
    )
    gives_scalars = (
        dtypes.as_ufunc(op.function) or rule.reduction or op.function in (operator.matmul, np.matmul, np.dot)
    )
    is_scalar = gives_scalars or found <= PYTHON_SCALARS or (is_conversion and calls.is_scalar(op.args[0]))
    return False if rank == 0 and is_scalar else None
