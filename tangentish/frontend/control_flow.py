"""Branches and loops, and the variables that flow out of them."""

import operator
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..ir import calls, shapes
from ..ir.nodes import UNASSIGNED, Aggregate, Block, Const, If, Loop, Value, Var, key_of
from ..ir.types import BOOL, NOTHING, UNSET, VIRTUAL, ContainerType, SingletonType, TupleOf, Type, join
from ..limits import MAX_NESTED_BLOCKS
from ..objects.callables import MISSING
from ..objects.classes import has_own_methods
from . import containers
from .context import Context, Diverged
from .folding import fold
from .opaque import observe
from .signatures import is_plain_class
from .values import Choice, Closure, Iterator, Poison, Slot, Virtual


def truth(cx: Context, value: Any) -> Value:
    """The value as a test that can be remembered: a constant, or a scalar."""
    if isinstance(value, Const) and (known := fold(bool, [value], {})):
        return known
    if isinstance(value, Virtual) and not (isinstance(value, Iterator) and value.depth is None):
        return Const(True)
    if isinstance(value, Aggregate) and issubclass(value.cls, tuple | list | dict) and not has_own_methods(value.cls):
        return Const(bool(value.items))
    cls = (
        type(value.value)
        if isinstance(value, Const)
        else value.type.cls
        if isinstance(value.type, ContainerType)
        else None
    )
    if cls and not value.type.optional and cls not in (list, dict, tuple):
        methods = [name for name in ("__bool__", "__len__") if cx.captures.member(cls, name) is not MISSING]
        if not methods:
            return Const(True)
        if is_plain_class(cls) and not isinstance(value, Const):
            return truth(cx, cx.call(cx.captures.read_class_attribute(cls, methods[0]), [value]))
    if calls.is_scalar(value) and value.type.only(bool, np.bool_):
        return value  # type: ignore[no-any-return]
    return observe(cx, bool, [value], BOOL, keep=not calls.is_scalar(value))


def negation(cx: Context, test: Value) -> Value:
    return Const(not test.value) if isinstance(test, Const) else cx.emit(operator.not_, [test], BOOL)


@dataclass
class _Arm:
    block: Block
    assigned: dict[Slot, Any]
    value: Any = UNASSIGNED
    diverges: bool = False


def _lower_arm(cx: Context, lower: Callable[[], Any]) -> _Arm:
    if len(cx.variables.maps) > MAX_NESTED_BLOCKS:
        raise cx.refuse(f"its branches, early returns and loops nest more than {MAX_NESTED_BLOCKS} deep")
    with cx.inside(Block()) as block, cx.tentatively() as assigned, cx.within(cx.frame, cx.path):
        try:
            return _Arm(block, assigned, lower() or UNASSIGNED)
        except Diverged:
            return _Arm(block, assigned, diverges=True)


def branch(cx: Context, test: Value, then: Callable[[], Any], orelse: Callable[[], Any] = lambda: None) -> Any:
    """Lower both arms, and return the value of whichever runs."""
    if isinstance(test, Const):
        return then() if test.value else orelse()
    arms = _lower_arm(cx, then), _lower_arm(cx, orelse)
    statement = If(test, arms[0].block, arms[1].block, cx.origin)
    cx.append(statement)
    if arms[0].diverges and arms[1].diverges:
        raise Diverged
    if arms[0].diverges or arms[1].diverges:  # the other arm simply follows the check
        survivor = arms[arms[0].diverges]
        cx.block.statements += survivor.block.statements
        survivor.block.statements = []
        cx.variables.update(survivor.assigned)
        return survivor.value
    for slot in {**arms[0].assigned, **arms[1].assigned}:
        before = cx.value_in(slot)
        cx.variables[slot] = _merge(cx, statement, slot[1], *(arm.assigned.get(slot, before) for arm in arms))
    return _merge(cx, statement, "", arms[0].value, arms[1].value)


def _is_virtual(value: Any) -> bool:
    return isinstance(value, Virtual) or (isinstance(value, Aggregate) and any(map(_is_virtual, value.items)))


def _is_tuple(value: Any) -> bool:
    return isinstance(value, Aggregate) and issubclass(value.cls, tuple)


def _merge(cx: Context, statement: If, name: str, one: Any, other: Any) -> Any:
    if one is other or (isinstance(one, Const) and isinstance(other, Const) and key_of(one) == key_of(other)):
        return one
    assigned = [each for each in (one, other) if each is not UNASSIGNED]
    if len(assigned) == 1 and (isinstance(assigned[0].type, SingletonType) or _is_plain_closure(assigned[0])):
        return assigned[0]
    if all(map(_is_tuple, assigned)) and len({(each.cls, len(each.items)) for each in assigned}) == 1:
        sides = [each.items if each is not UNASSIGNED else (each,) * len(assigned[0].items) for each in (one, other)]
        items = tuple(_merge(cx, statement, "", *pair) for pair in zip(*sides, strict=True))
        return Aggregate(assigned[0].cls, items, assigned[0].keys)
    if all(map(_is_function, (one, other))):
        first, second = (each if isinstance(each, Choice) else Choice(Const(0), (each,)) for each in (one, other))
        with cx.inside(statement.orelse):
            renumbered = cx.run(operator.add, second.number, Const(len(first.functions)))
        return Choice(
            _merge(cx, statement, f"<which_{name.strip('<>')}>", first.number, renumbered),
            first.functions + second.functions,
        )
    if any(map(_is_virtual, assigned)):
        return Poison()
    if calls.is_constant(one, True) and calls.is_constant(other, False):
        return statement.test
    if calls.is_constant(one, False) and calls.is_constant(other, True):
        return negation(cx, statement.test)
    one, other = containers.stored(cx, one), containers.stored(cx, other)
    target = _variable(cx, join(one.type, other.type), name)
    if not isinstance(one, Aggregate) and not isinstance(other, Aggregate) and not target.type.optional:
        target.shape = one.shape if one.shape == other.shape and NOTHING not in (one.type, other.type) else target.shape
    statement.then.results.append(one)
    statement.orelse.results.append(other)
    statement.targets += (target,)
    return target


def _is_function(value: Any) -> bool:
    is_function = isinstance(value, Const) and callable(value.value) and not isinstance(value.value, type)
    return is_function or isinstance(value, Choice) or _is_plain_closure(value)


def _is_plain_closure(value: Any) -> bool:
    return isinstance(value, Closure) and not value.defaults and value.frame.serial <= 1


def _variable(cx: Context, of: Type, name: str) -> Var:
    var = Var.of(of, name.strip("<>").partition(" ")[0])
    var.is_named = name.isidentifier() and cx.frame.is_users
    return var


def repeat(
    cx: Context,
    body: Callable[[], None],
    iterable: Value | None = None,
    item: Var | None = None,
    test: Slot | None = None,
    stop: Slot | None = None,
) -> None:
    """A loop. Which variables it carries, and their types, are facts that earlier passes found."""
    site = cx.unique("loop")
    carried = cx.facts.carried.setdefault(site, {})
    if test:
        carried.setdefault(test, BOOL)
    loop = Loop(Block(), cx.origin, iterable, item)
    params, before = {}, {slot: cx.value_in(slot) for slot in carried if slot[0] in cx.serials}
    for slot, value in before.items():
        _widen(cx, carried, slot, value)
        params[slot] = _enter(cx, loop, carried[slot], value, slot[1], (site, slot))

    def lower_body() -> None:
        cx.variables.update(params)
        body()
        ending = truth(cx, cx.value_in(stop)) if stop else None
        loop.stop = None if calls.is_constant(ending, False) else ending

    cx.loop_depth += 1
    try:
        arm = _lower_arm(cx, lower_body)
    finally:
        cx.loop_depth -= 1
    loop.body, loop.test = arm.block, params[test] if test else None
    for slot, value in arm.assigned.items():
        if slot not in params:  # new to us: this pass is only learning
            _widen(cx, carried, slot, cx.value_in(slot))
        _widen(cx, carried, slot, value)
    after = {}
    for slot, value in arm.assigned.items():
        if slot in params:
            after[slot] = _leave(cx, loop, params[slot], params[slot] if arm.diverges else value, (site, slot))
        else:
            after[slot] = _enter(cx, Loop(Block(), cx.origin), carried[slot], UNASSIGNED, slot[1], None)
    cx.append(loop)
    cx.variables.update(after)


def _widen(cx: Context, carried: dict[Slot, Type], slot: Slot, value: Any) -> None:
    of = VIRTUAL if _is_virtual(value) else containers.stored(cx, value).type
    if (wider := join(carried.get(slot, NOTHING), of)) != carried.get(slot):
        carried[slot] = wider
        cx.facts.progress.changes += 1


def _components(cx: Context, value: Any, count: int) -> list[Any]:
    if isinstance(value.type, TupleOf) and len(value.type.items) == count:
        return [containers.load(cx, value, Const(position)) for position in range(count)]
    return [UNASSIGNED] * count


def _enter(cx: Context, loop: Loop, of: Type, init: Any, name: str, key: Hashable) -> Any:
    """What the variable is at the top of the body: a tuple is carried item by item."""
    if of is VIRTUAL:
        return Poison()
    if of is UNSET or isinstance(of, SingletonType):
        return Const(of.value) if isinstance(of, SingletonType) else UNASSIGNED
    if isinstance(of, TupleOf) and not of.optional:
        parts = enumerate(zip(of.items, _components(cx, init, len(of.items)), strict=True))
        return Aggregate(of.cls, tuple(_enter(cx, loop, *part, name, (key, place)) for place, part in parts))
    param = _variable(cx, of, name)
    if (
        key not in cx.facts.reshaped
        and calls.numeric(param)
        and not of.optional
        and of.rank == getattr(init.type, "rank", -1)
    ):
        param.shape = init.shape
    loop.params.append(param)
    loop.inits.append(init)
    return param


def _leave(cx: Context, loop: Loop, param: Any, value: Any, key: Hashable) -> Any:
    """What the variable is after the loop."""
    if isinstance(param, Aggregate):
        with cx.inside(loop.body):
            parts = enumerate(zip(param.items, _components(cx, value, len(param.items)), strict=True))
        return Aggregate(param.cls, tuple(_leave(cx, loop, *part, (key, place)) for place, part in parts))
    if not isinstance(param, Var):
        return param
    init = loop.inits[loop.params.index(param)]
    keeps_shape = calls.numeric(init) and calls.numeric(param) and param.shape == init.shape
    if keeps_shape and calls.numeric(value) and value.shape != param.shape and key not in cx.facts.reshaped:
        cx.facts.reshaped.add(key)
        cx.facts.progress.changes += 1
    target = param.clone()
    target.shape = (
        param.shape if keeps_shape else shapes.unknown(len(param.shape) if isinstance(param.shape, tuple) else None)
    )
    loop.body.results.append(UNASSIGNED if _is_virtual(value) else value)
    loop.targets += (target,)
    return target
