"""Python's operators, whose meaning depends on the types of their operands."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..ir import calls, dtypes
from ..ir.nodes import Aggregate, Const, Op, Value, Var, tuple_of
from ..ir.types import BOOL, INT, NONE, NOTHING, PYTHON_SCALARS, ContainerType, Numeric, Opaque, SingletonType, TupleOf
from ..objects.classes import is_generated, is_numpy_operand, reflects_first
from ..runtime.indexing import add_in_place, subtract_in_place
from ..semantics.operators import OUT_OF_PLACE, QUERY_METHODS, SPECIAL_METHODS, Function
from ..templates.registry import rule_for
from ..tuning import MAX_UNROLLED
from . import containers, control_flow, iteration, objects, operations, stand_ins
from .containers import is_container
from .context import Context
from .folding import fold
from .opaque import failing, observe, opaque
from .values import Iterator, Virtual, stand_in_class

_UPDATES = {operator.iadd: add_in_place, operator.isub: subtract_in_place}


def operate(cx: Context, function: Function, args: Sequence[Any]) -> Any:
    """An operator, or a builtin such as `len` that calls a special method."""
    if cx.site in cx.facts.stood_in:
        args = [stand_ins.adopted(cx, each) if isinstance(each, Var) else each for each in args]
    if any(map(stand_in_class, args[: len(SPECIAL_METHODS[function])])):
        return _on_stand_ins(cx, function, args)
    first = args[0]
    if (result := by_special_method(cx, function, SPECIAL_METHODS[function], args)) is not None:
        return result
    if function in OUT_OF_PLACE:
        return _augment(cx, function, first, args[1])
    if folded := None if is_container(first, list) else fold(function, args, {}):
        return folded
    if function in (operator.getitem, operator.setitem, operator.delitem):
        return _subscript(cx, function, args)
    if function is operator.add and calls.is_constant(first, 0) and args[1].type == INT:
        return args[1]
    if function is len:
        return _length(cx, first)
    if (result := _on_sequences(cx, function, args)) is not None:
        return result
    if first.type == Opaque(str):
        return observe(cx, function, args, _FROM_TEXT.get(function, first.type), keep=True)
    rule = rule_for(function)
    if rule and not any(isinstance(each.type, ContainerType) and not is_container(each, list, tuple) for each in args):
        return operations.apply(cx, function, rule, args, {})
    return opaque(cx, function, args, {}, f"{function.__name__} has no rule for these types", writes=function is next)


def _on_stand_ins(cx: Context, function: Function, args: Sequence[Any]) -> Any:
    side = 0 if stand_in_class(args[0]) else 1
    if side and isinstance(args[0].type, ContainerType | TupleOf):
        raise cx.refuse("a container or an object is combined with a library's object")
    method = objects.attribute(cx, args[side], SPECIAL_METHODS[function][side])
    return cx.call(method, [*args[:side], *args[side + 1 :]])


def by_special_method(cx: Context, function: Function, names: tuple[str, ...], args: Sequence[Any]) -> Any:
    """The result of the method that Python would pick, if that is written in Python or has a rule; else None."""
    first, (name, *reflected) = args[0], names
    attempts = [(first, name, args[1:])] + [(args[1], each, [first]) for each in reflected]
    if reflected and is_container(first) and is_container(args[1]):
        if reflects_first(first.type.cls, args[1].type.cls, reflected[0], cx.captures.member):
            attempts.reverse()
        elif first.type.cls is args[1].type.cls and function in SPECIAL_METHODS:
            del attempts[1:]
    if reflected and calls.numeric(first) and is_container(args[1]) and is_numpy_operand(args[1].type.cls):
        if not first.type.dtypes <= PYTHON_SCALARS:
            return None
    for owner, method_name, rest in attempts:
        if not isinstance(owner, Virtual) and (method := objects.special_method(cx, owner, method_name)):
            result = cx.call(method, rest)
            if (reflected or function in OUT_OF_PLACE) and _may_decline(result):
                raise cx.refuse(f"whether {method_name} returns NotImplemented is not known")
            if not (isinstance(result, Const) and result.value is NotImplemented):
                return result
    return None


def _may_decline(result: Any) -> bool:
    if not isinstance(result, Var):
        return False
    return isinstance(result.type, SingletonType) or (isinstance(result.type, Opaque) and result.type.cls is None)


_FROM_TEXT: dict[Any, Any] = {
    float: Numeric(frozenset({float}), 0, False),
    complex: Numeric(frozenset({complex}), 0, False),
}


def _by_rule(cx: Context, function: Function, args: Sequence[Any]) -> Any:
    rule = rule_for(function)
    assert rule, "the built-in rules are not installed"
    return operations.apply(cx, function, rule, args, {})


def _length(cx: Context, value: Any) -> Value:
    if isinstance(value, Iterator) and value.depth is None:
        value = value.parts[0]
    if isinstance(value, Aggregate) or (isinstance(value.type, TupleOf) and not value.type.optional):
        return Const(len(value.items if isinstance(value, Aggregate) else value.type.items))
    target = Var.of(INT)
    if calls.numeric(value) and isinstance(value.shape, tuple) and value.shape:
        target.measures = value.shape[0]
    return observe(cx, len, [value], target)


def _on_sequences(cx: Context, function: Function, args: Sequence[Any]) -> Any:
    """Joining and repeating lists and tuples, and joining dicts; None for anything else."""
    if function is operator.or_ and all(is_container(each, dict) for each in args):
        return cx.run(dict, cx.run(operator.add, *(cx.run(list, Iterator("items", (each,), None)) for each in args)))
    if function is operator.mul and calls.is_integer(args[0].type):
        args = args[::-1]
    if function not in (operator.add, operator.mul) or not is_container(args[0], list, tuple):
        return None
    first, second = args
    cls = list if is_container(first, list) else tuple
    if function is operator.add and is_container(second, cls):
        both = all(isinstance(each, Aggregate) or isinstance(each.type, TupleOf) for each in args)
        items = [item for each in args for item in iteration.known_items(cx, each) or ()] if both else None
    elif function is operator.mul and calls.is_integer(second.type):
        few = isinstance(first, Aggregate) and isinstance(second, Const) and second.value <= MAX_UNROLLED
        items = list(first.items) * second.value if few else None
    elif isinstance(second.type, Opaque):
        return opaque(cx, function, args, {}, "a list is combined with a value of unknown type", writes=False)
    else:
        return None
    if items is None:
        return containers.restructure(cx, function, args, cls, joins=1 if function is operator.add else None)
    return containers.create(cx, list, items) if cls is list else tuple_of(items)


def _subscript(cx: Context, function: Function, args: Sequence[Any]) -> Any:
    owner, key = args[:2]
    if is_container(owner, list, tuple, dict):
        if function is operator.getitem:
            return containers.load(cx, owner, key)
        if key.type != Opaque(slice):
            return containers.change(cx, function, args, key, stores=2 if function is operator.setitem else None)
        raise cx.refuse("a slice of a list is assigned to or deleted")
    if function is operator.getitem and owner.type in (Opaque(range), Opaque(str)):
        whole = key.type == Opaque(slice) or owner.type == Opaque(str)
        return cx.emit(function, [owner, containers.concrete(cx, key)], owner.type if whole else INT, keep=True)
    if not calls.numeric(owner) or function is operator.delitem or key.type == Opaque(str):
        if owner.type == NONE:
            return failing(cx, function, args)
        return opaque(
            cx, function, args, {}, "the type that is subscripted is not known", function is not operator.getitem
        )
    if function is operator.setitem:
        return write(cx, function, owner, key, args[2])
    if owner.type.may_be_python and not cx.frame.is_users:
        args = [cx.apply(np.asarray, [owner]), key]
    result = _by_rule(cx, function, args)
    if result in cx.definitions and cx.frame.is_users:
        parts = key.items if isinstance(key, Aggregate) and key.cls is tuple else (key,)
        cx.definitions[result].keep = any(
            not isinstance(part.type, SingletonType) and part.type != Opaque(slice) for part in parts
        )
    return result


def write(cx: Context, function: Function, array: Any, key: Any, value: Any, augmented: bool = False) -> Value:
    if not array.type.inexact:  # what is stored is rounded, so no derivative follows it
        cx.emit(function, [array, containers.concrete(cx, key), containers.concrete(cx, value)], None, written=(0,))
    else:
        _by_rule(cx, function, [array, key, value])
        last = cx.block.statements[-1]
        assert isinstance(last, Op)
        last.augmented = augmented
    return Const(None)


def update_item(cx: Context, function: Function, owner: Any, key: Any, operand: Any) -> None:
    """`owner[key] += operand()` and the like."""
    if not calls.numeric(owner) or not owner.type.inexact:
        cx.run(operator.setitem, owner, key, cx.run(function, cx.run(operator.getitem, owner, key), operand()))
        return
    current, start = cx.run(operator.getitem, owner, key), len(cx.block.statements)
    value = operand()
    # Python reads the old entries before it evaluates the operand, which might write to them.
    undisturbed = all(isinstance(each, Op) and not each.written for each in cx.block.statements[start:])
    if function in _UPDATES and undisturbed:
        if current in cx.definitions:
            cx.definitions[current].keep = False
        write(cx, _UPDATES[function], owner, key, value)
    else:
        write(cx, operator.setitem, owner, key, _combine(cx, function, current, value), undisturbed)


def _combine(cx: Context, function: Function, array: Any, value: Any) -> Any:
    result = cx.run(OUT_OF_PLACE[function], array, value)
    if calls.numeric(result) and result.type.only(complex, np.complexfloating) and not array.type.may_be_complex:
        raise cx.refuse("a complex value updates a real array")
    return result


def _augment(cx: Context, function: Function, target: Any, value: Any) -> Any:
    if is_container(target, list) and function is operator.iadd:
        containers.call_list_method(cx, target, "extend", [value])
        return target
    if is_container(target, list, dict):
        raise cx.refuse("a list or dict is updated by an operator")
    if isinstance(target.type, Opaque) and not target.type.is_inert:
        return opaque(cx, function, [target, value], {}, "the type that is updated is not known")
    if not calls.numeric(target) or calls.is_scalar(target):
        return cx.run(OUT_OF_PLACE[function], target, value)
    if calls.is_array(target):
        return _update_array(cx, function, target, value)
    # A number or an array. Unless the array has another name, it makes no difference.
    site = cx.site
    if site not in cx.facts.shared and _keeps_dtype(function, target, value):
        result = cx.run(OUT_OF_PLACE[function], target, value)
        if result in cx.definitions:
            cx.definitions[result].augmented, cx.definitions[result].site = True, site
        return result
    is_array = cx.emit(isinstance, [target, Const(np.ndarray)], BOOL)
    return control_flow.branch(
        cx,
        is_array,
        lambda: _update_array(cx, function, target, value),
        lambda: cx.run(OUT_OF_PLACE[function], target, value),
    )


def _keeps_dtype(function: Function, target: Any, value: Any) -> bool:
    arrays = [frozenset({each}) for each in target.type.dtypes if issubclass(each, np.generic)]
    if not calls.numeric(value) or not dtypes.as_ufunc(OUT_OF_PLACE[function]):
        return False
    return all(dtypes.of_ufunc(OUT_OF_PLACE[function], each, value.type.dtypes) == each for each in arrays)


def _update_array(cx: Context, function: Function, array: Any, value: Any) -> Any:
    if not array.type.inexact:
        cx.emit(function, [array, containers.concrete(cx, value)], None, written=(0,))
    elif function in _UPDATES:
        write(cx, _UPDATES[function], array, Const(...), value)
    else:
        result = _combine(cx, function, array, value)
        if result in cx.definitions and result.type.rank == array.type.rank and array.type.rank:
            result.shape = array.shape  # or the update raises
        write(cx, operator.setitem, array, Const(...), result, augmented=True)
    return array


def query(cx: Context, function: Function, args: Sequence[Any]) -> Any:
    """A comparison, a rounding or the like, by a method of the user's class; None if there is none to follow."""
    names, records = QUERY_METHODS[function], [each.type.cls for each in args if is_container(each)]
    methods = [cx.captures.member(cls, name) for cls in records if cls not in (list, tuple, dict) for name in names]
    if function in (str, repr, format, hash, bool) or not methods or any(map(is_generated, methods)):
        return None
    if function is operator.ne and all(each is object.__ne__ for each in methods):
        equal = query(cx, operator.eq, args)
        return equal and control_flow.negation(cx, control_flow.truth(cx, equal))
    return by_special_method(cx, function, names, args)


def compare(cx: Context, function: Function, left: Any, right: Any) -> Any:
    if function in (operator.is_, operator.is_not):
        same = _are_same(left, right)
        if same is None:
            return cx.emit(function, [containers.concrete(cx, left), containers.concrete(cx, right)], BOOL)
        return Const(same == (function is operator.is_))
    if folded := fold(function, [left, right], {}):
        return folded
    if (result := query(cx, function, [left, right])) is not None:
        return control_flow.truth(cx, result) if function is operator.contains else result
    if function is operator.contains:
        owner = left.parts[0] if isinstance(left, Iterator) and left.kind == "keys" else left
        if isinstance(owner, Aggregate) and owner.cls is dict and isinstance(right, Const):
            return Const(right.value in (owner.keys or ()))
        return observe(cx, function, [owner, right], BOOL, keep=True)
    if all(
        isinstance(each.type, ContainerType | TupleOf | SingletonType) or each.type == Opaque(str)
        for each in (left, right)
    ):
        if not any(isinstance(each.type, SingletonType) and each.type != NONE for each in (left, right)):
            return observe(cx, function, [left, right], BOOL)
    return _by_rule(cx, function, [left, right])


def _are_same(left: Any, right: Any) -> bool | None:
    if left is right or (isinstance(left, Const) and isinstance(right, Const)):
        for each in (left, right):
            if isinstance(each, Const) and each.reference and right.value is not None:
                each.reference.pins.add(None)
        return left is right or left.value is right.value
    for one, other in ((left, right), (right, left)):
        if isinstance(one, Aggregate) and one.cell and not isinstance(other, Const):
            one.cell.mutate()  # it needs an identity
        if isinstance(other, Const) and one.type is not NOTHING and not one.type.optional:
            if isinstance(one.type, SingletonType):
                return one.type.value is other.value
            if isinstance(one.type, Opaque) and one.type.cls is None:
                return None
            could_be = (
                isinstance(one.type, Numeric) and type(other.value) in one.type.dtypes and not calls.is_array(one)
            )
            return None if could_be or (isinstance(one.type, Opaque) and one.type == other.type) else False
    return None
