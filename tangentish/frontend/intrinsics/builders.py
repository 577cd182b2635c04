"""Builtins that make iterators, containers, functions and objects."""

import dataclasses
import functools
import math
import operator
from typing import Any

import numpy as np

from ...ir import calls
from ...ir.nodes import Aggregate, Const, Var, tuple_of
from ...ir.types import INT, NOTHING, ContainerType, Opaque
from ...runtime.markers import insert_grad_of
from ...tuning import MAX_UNROLLED_IN_RULES
from .. import containers, control_flow, iteration, objects, prelude
from ..containers import is_container
from ..context import Context
from ..folding import fold
from ..values import Closure, Consumer, Generator, GradientOf, Iterator, Partial, Slot, Super
from .table import INTRINSICS, defines


@defines(range)
def _range(cx: Context, *bounds: Any) -> Any:
    if not cx.frame.is_users:  # a rule's loop over a few operands or axes is unrolled
        few = fold(lambda *given: tuple(range(*given)[: MAX_UNROLLED_IN_RULES + 1]), bounds, {})
        if isinstance(few, Aggregate) and len(few.items) <= MAX_UNROLLED_IN_RULES:
            return few
    return cx.emit(range, [containers.concrete(cx, each) for each in bounds], Opaque(range))


@defines(slice)
def _slice(cx: Context, *bounds: Any) -> Any:
    padded = (Const(None), *bounds) if len(bounds) == 1 else bounds
    return Aggregate(slice, (*padded, Const(None))[:3])


@defines(zip)
def _zip(cx: Context, *parts: Any, strict: Any = None) -> Any:
    if strict and not isinstance(strict, Const):
        raise cx.refuse("whether zip is strict is not known")
    return Iterator("strict zip" if strict and strict.value else "zip", parts, cx.loop_depth) if parts else tuple_of([])


@defines(enumerate)
def _enumerate(cx: Context, iterable: Any, start: Any = Const(0)) -> Any:  # noqa: B008
    if isinstance(iterable, Generator):
        return cx.run(prelude.numbered, iterable, start)
    return Iterator("enumerate", (iterable, start), cx.loop_depth)


@defines(map)
def _map(cx: Context, function: Any, iterable: Any, *others: Any) -> Any:
    """Unlike a generator function, it can be left early."""
    source = _zip(cx, iterable, *others) if others else iterable

    def push(consume: Consumer, stop: Slot | None) -> None:
        iteration.for_each(
            cx, source, lambda item: consume(cx.call(function, list(item.items) if others else [item])), stop
        )

    return Generator("generator", (), cx.loop_depth, push=push)


@defines(reversed)
def _reversed(cx: Context, sequence: Any) -> Any:
    if calls.numeric(sequence) or is_container(sequence, list, tuple) or sequence.type == Opaque(range):
        return Iterator("reversed", (sequence,), cx.loop_depth)
    return None


@defines(list)
def _list(cx: Context, source: Any = None) -> Any:
    if (
        source
        and isinstance(source, Var)
        and isinstance(source.type, ContainerType)
        and is_container(source, list, tuple)
    ):
        return containers.restructure(cx, list, [source], list)
    return iteration.collect(cx, source or tuple_of([]))


@defines(tuple)
def _tuple(cx: Context, source: Any = None) -> Any:
    items = source if source and is_container(source, list, tuple) else _list(cx, source)
    known = iteration.known_items(cx, items)
    return containers.restructure(cx, tuple, [items], tuple) if known is None else tuple_of(known)


@defines(dict)
def _dict(cx: Context, source: Any = None, /, **named: Any) -> Any:
    if source and isinstance(source, Var) and is_container(source, dict):
        result = containers.restructure(cx, dict, [source], dict)
    else:
        pairs = Iterator("items", (source,), None) if source and is_container(source, dict) else source
        if pairs and isinstance(pairs.type, Opaque):
            return None
        result = iteration.collect(cx, pairs or tuple_of([]), dict)
    if isinstance(result, Aggregate):
        merged = dict([*result.entries(), *named.items()])
        return Aggregate(dict, tuple(merged.values()), tuple(merged), result.cell)
    cx.run(prelude.dict_update, result, **named)
    return result


@defines(any)
def _any(cx: Context, items: Any) -> Any:
    return cx.run(prelude.any_of, items) if isinstance(items, Generator) else None


@defines(all)
def _all(cx: Context, items: Any) -> Any:
    return cx.run(prelude.all_of, items) if isinstance(items, Generator) else None


@defines(math.prod)
def _product_of_lengths(cx: Context, factors: Any, **options: Any) -> Any:
    held = factors.type.cell.load(...) if isinstance(factors.type, ContainerType) and isinstance(factors, Var) else None
    items = iteration.known_items(cx, factors) if isinstance(factors, Aggregate | Var) else None
    if options or not all(
        calls.is_integer(each) for each in ([item.type for item in items] if items is not None else [held or NOTHING])
    ):
        return None
    if items is None or not isinstance(factors, Aggregate):
        return cx.emit(math.prod, [factors], INT)
    return functools.reduce(lambda product, item: cx.run(operator.mul, product, item), items) if items else Const(1)


@defines(functools.partial)
def _partial(cx: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return Partial(function, args, kwargs)


@defines(functools.wraps)
def _wraps(cx: Context, wrapped: Any) -> Any:
    return Partial(Const(functools.update_wrapper), (), {})


@defines(functools.update_wrapper)
def _update_wrapper(cx: Context, wrapper: Any, *wrapped: Any) -> Any:
    return wrapper if isinstance(wrapper, Closure) else None


@defines(insert_grad_of)
def _insert_grad_of(cx: Context, x: Any) -> Any:
    return GradientOf(x)


@defines(super)
def _super(cx: Context, after: Any = None, instance: Any = None) -> Any:
    after, instance = (
        after or cx.captures.read_cell(cx.frame.function, "__class__"),
        instance or cx.frame.first_argument,
    )
    if not isinstance(after, Const) or not is_container(instance):
        raise cx.refuse("super is used outside a plain method")
    return Super(after.value, instance)


@defines(object.__init__)
def _initialise_object(cx: Context, instance: Any) -> Any:
    return Const(None)


@defines(getattr)
def _getattr(cx: Context, owner: Any, name: Any, *default: Any) -> Any:
    if not isinstance(name, Const):
        return None
    if not default:
        return objects.attribute(cx, owner, name.value)
    present = control_flow.truth(cx, cx.run(hasattr, owner, name))
    return control_flow.branch(cx, present, lambda: objects.attribute(cx, owner, name.value), lambda: default[0])


@defines(setattr)
def _setattr(cx: Context, owner: Any, name: Any, value: Any, plainly: bool = False) -> Any:
    if not isinstance(name, Const):
        return None
    objects.set_attribute(cx, owner, name.value, value, plainly)
    return Const(None)


INTRINSICS[object.__getattribute__] = INTRINSICS[getattr]  # which leaves a class with a method of its own to the tape
INTRINSICS[object.__setattr__] = functools.partial(_setattr, plainly=True)


@defines(dataclasses.replace)
def _replace(cx: Context, instance: Any, /, **changes: Any) -> Any:
    if not is_container(instance) or not dataclasses.is_dataclass(cls := instance.type.cls):
        return None
    kept = {each.name: objects.attribute(cx, instance, each.name) for each in dataclasses.fields(cls) if each.init}
    return objects.construct(cx, cls, [], {**kept, **changes})


@defines(np.ndarray)
def _ndarray(cx: Context, shape: Any, dtype: Any = None) -> Any:
    """Without a buffer, it is `np.empty`."""
    return cx.run(np.empty, shape, *([dtype] if dtype else []))
