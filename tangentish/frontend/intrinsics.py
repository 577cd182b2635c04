"""Functions that the frontend evaluates itself, wholly or where the types allow.

Each takes the context and the call's arguments, and returns None to leave the call to its rule.
"""

import dataclasses
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import runtime
from ..ir import calls
from ..ir.nodes import Const, Display, Method, Var, tuple_of
from ..ir.types import INT, NOTHING, Exactly, Holder, Numeric, Opaque, TupleOf, is_reference
from ..runtime import structures
from ..syntax.callables import MISSING, class_attribute
from ..templates.rule import Rule
from . import containers, idioms, iteration, objects, operations, regions
from .containers import is_container
from .context import Context
from .values import Closure, Generator, Iterator, Partial, Super, Virtual

_FEW = 8

Intrinsic = Callable[..., Any]
INTRINSICS: dict[Any, Intrinsic] = {}


def _defines(*functions: Any) -> Callable[[Intrinsic], Intrinsic]:
    def register(intrinsic: Intrinsic) -> Intrinsic:
        INTRINSICS.update(dict.fromkeys(functions, intrinsic))
        return intrinsic

    return register


# Iterators and containers


@_defines(range)
def _range(cx: Context, *bounds: Any) -> Any:
    if not cx.frame.is_users:  # a rule's loop over a few operands or axes is unrolled
        few = operations.fold(lambda *given: tuple(range(*given)[: _FEW + 1]), bounds, {})
        if isinstance(few, Display) and len(few.items) <= _FEW:
            return few
    return cx.emit(range, [containers.concrete(cx, each) for each in bounds], Opaque(range))


@_defines(slice)
def _slice(cx: Context, *bounds: Any) -> Any:
    padded = (Const(None), *bounds) if len(bounds) == 1 else bounds
    return Display(slice, (*padded, Const(None))[:3])


@_defines(zip)
def _zip(cx: Context, *parts: Any, strict: Any = None) -> Any:
    if strict and not isinstance(strict, Const):
        raise cx.refuse("whether zip is strict is not known")
    return Iterator("strict zip" if strict and strict.value else "zip", parts, cx.loop_depth) if parts else tuple_of([])


@_defines(enumerate)
def _enumerate(cx: Context, iterable: Any, start: Any = Const(0)) -> Any:  # noqa: B008
    if isinstance(iterable, Generator):
        return cx.run(idioms.numbered, iterable, start)
    return Iterator("enumerate", (iterable, start), cx.loop_depth)


@_defines(reversed)
def _reversed(cx: Context, sequence: Any) -> Any:
    if calls.numeric(sequence) or is_container(sequence, list, tuple) or sequence.type == Opaque(range):
        return Iterator("reversed", (sequence,), cx.loop_depth)
    return None


@_defines(list)
def _list(cx: Context, source: Any = None) -> Any:
    if source and isinstance(source, Var) and isinstance(source.type, Holder) and is_container(source, list, tuple):
        return containers.restructure(cx, list, [source], list)
    return iteration.collect(cx, source or tuple_of([]))


@_defines(tuple)
def _tuple(cx: Context, source: Any = None) -> Any:
    items = source if source and is_container(source, list, tuple) else _list(cx, source)
    known = iteration.known_items(cx, items)
    return containers.restructure(cx, tuple, [items], tuple) if known is None else tuple_of(known)


@_defines(dict)
def _dict(cx: Context, source: Any = None, /, **named: Any) -> Any:
    if source and isinstance(source, Var) and is_container(source, dict):
        result = containers.restructure(cx, dict, [source], dict)
    else:
        pairs = Iterator("items", (source,), None) if source and is_container(source, dict) else source
        if pairs and isinstance(pairs.type, Opaque):
            return None
        result = iteration.collect(cx, pairs or tuple_of([]), dict)
    if isinstance(result, Display):
        merged = dict([*result.entries(), *named.items()])
        return Display(dict, tuple(merged.values()), tuple(merged), result.cell)
    cx.run(idioms.dict_update, result, **named)
    return result


@_defines(any)
def _any(cx: Context, items: Any) -> Any:
    return cx.run(idioms.any_of, items) if isinstance(items, Generator) else None


@_defines(all)
def _all(cx: Context, items: Any) -> Any:
    return cx.run(idioms.all_of, items) if isinstance(items, Generator) else None


@_defines(math.prod)
def _product_of_lengths(cx: Context, factors: Any, **options: Any) -> Any:
    held = factors.type.cell.load(...) if isinstance(factors.type, Holder) and isinstance(factors, Var) else None
    items = iteration.known_items(cx, factors) if isinstance(factors, Display | Var) else None
    if options or not all(
        calls.is_integer(each) for each in ([item.type for item in items] if items is not None else [held or NOTHING])
    ):
        return None
    if items is None or not isinstance(factors, Display):
        return cx.emit(math.prod, [factors], INT)
    return functools.reduce(lambda product, item: cx.run(operator.mul, product, item), items) if items else Const(1)


# Functions and objects


@_defines(functools.partial)
def _partial(cx: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return Partial(function, args, kwargs)


@_defines(functools.wraps)
def _wraps(cx: Context, wrapped: Any) -> Any:
    return Partial(Const(functools.update_wrapper), (), {})


@_defines(functools.update_wrapper)
def _update_wrapper(cx: Context, wrapper: Any, *wrapped: Any) -> Any:
    return wrapper if isinstance(wrapper, Closure) else None


@_defines(super)
def _super(cx: Context, after: Any = None, instance: Any = None) -> Any:
    after, instance = after or cx.outside.read_cell(cx.frame.function, "__class__"), instance or cx.frame.first_argument
    if not isinstance(after, Const) or not is_container(instance):
        raise cx.refuse("super is used outside a plain method")
    return Super(after.value, instance)


@_defines(object.__init__)
def _initialise_object(cx: Context, instance: Any) -> Any:
    return Const(None)


@_defines(getattr)
def _getattr(cx: Context, owner: Any, name: Any, *default: Any) -> Any:
    if not isinstance(name, Const):
        return None
    if not default:
        return objects.attribute(cx, owner, name.value)
    present = regions.truth(cx, cx.run(hasattr, owner, name))
    return regions.branch(cx, present, lambda: objects.attribute(cx, owner, name.value), lambda: default[0])


@_defines(setattr)
def _setattr(cx: Context, owner: Any, name: Any, value: Any, plainly: bool = False) -> Any:
    if not isinstance(name, Const):
        return None
    objects.set_attribute(cx, owner, name.value, value, plainly)
    return Const(None)


INTRINSICS[object.__setattr__] = functools.partial(_setattr, plainly=True)


@_defines(dataclasses.replace)
def _replace(cx: Context, instance: Any, /, **changes: Any) -> Any:
    if not is_container(instance) or not dataclasses.is_dataclass(cls := instance.type.cls):
        return None
    kept = {each.name: objects.attribute(cx, instance, each.name) for each in dataclasses.fields(cls) if each.init}
    return objects.construct(cx, cls, [], {**kept, **changes})


# Questions that the types answer


def _classes(value: Any) -> set[type] | None:
    """Every class that the value might have."""
    of = value.type
    if isinstance(value, Const):
        return {type(value.value)}
    if isinstance(value, Virtual):
        return {type(iter(())) if isinstance(value, Iterator) else type(_classes)}
    if isinstance(of, Numeric):
        found = (set() if of.is_array else set(of.dtypes)) | (set() if of.is_array is False else {np.ndarray})
    elif isinstance(of, Holder | TupleOf | Opaque) and of.cls and not getattr(of, "foreign", False):
        found = {of.cls}
    else:
        return None
    return found | {type(None)} if of.optional else found


def _agreed(value: Any, question: Callable[[type], Any]) -> Any:
    answers = set(map(question, _classes(value) or ()))
    return Const(answers.pop()) if len(answers) == 1 else None


@_defines(isinstance)
def _isinstance(cx: Context, value: Any, classes: Any) -> Any:
    try:
        return _agreed(value, lambda cls: issubclass(cls, calls.literal(classes)))
    except (LookupError, TypeError):
        return None


@_defines(hasattr)
def _hasattr(cx: Context, value: Any, name: Any) -> Any:
    if isinstance(name, Const) and (isinstance(value.type, Numeric | TupleOf) or is_container(value, list, dict)):
        return _agreed(value, lambda cls: hasattr(cls, name.value))
    return None


@_defines(type)
def _type(cx: Context, value: Any, *bases: Any) -> Any:
    return None if bases or isinstance(value, Virtual) else _agreed(value, lambda cls: cls)


@_defines(callable)
def _callable(cx: Context, value: Any) -> Any:
    return _agreed(value, lambda cls: class_attribute(cls, "__call__") is not MISSING)


@_defines(np.isscalar)
def _isscalar(cx: Context, value: Any) -> Any:
    return _agreed(value, lambda cls: issubclass(cls, int | float | complex | str | bytes | np.generic))


@_defines(bool)
def _bool(cx: Context, value: Any = Const(False)) -> Any:  # noqa: B008
    test = regions.truth(cx, value)
    return None if test is value else test


@_defines(int)
def _int(cx: Context, value: Any = None, *base: Any) -> Any:
    return value if value and value.type == INT else None


@_defines(np.ndim)
def _ndim(cx: Context, a: Any) -> Any:
    rank = 0 if isinstance(a.type, Exactly) else a.type.rank if calls.numeric(a) and not a.type.optional else None
    return None if rank is None else Const(rank)


@_defines(np.shape)
def _shape(cx: Context, a: Any) -> Any:
    return objects.shape_of(cx, a) if calls.numeric(a) else None


@_defines(np.iscomplexobj)
def _iscomplexobj(cx: Context, x: Any) -> Any:
    if calls.numeric(x) and (not x.type.may_be_complex or x.type.only(complex, np.complexfloating)):
        return Const(x.type.may_be_complex)
    return None


@_defines(np.isrealobj)
def _isrealobj(cx: Context, x: Any) -> Any:
    answer = _iscomplexobj(cx, x)
    return answer and Const(not answer.value)


@_defines(structures.is_inexact)
def _is_inexact(cx: Context, value: Any) -> Any:
    if calls.numeric(value) and value.type.inexact in (frozenset(), value.type.dtypes):
        return Const(bool(value.type.inexact))
    return None


@_defines(runtime.is_basic_index)
def _is_basic_index(cx: Context, index: Any) -> Any:
    answer = calls.is_basic(index.type)
    return None if answer is None else Const(answer)


# Calls that do nothing to these types


@_defines(np.asarray, np.asanyarray)
def _asarray(cx: Context, a: Any, dtype: Any = None, order: Any = None, **options: Any) -> Any:
    unset = all(calls.is_constant(each, None) for each in (order, *options.values()) if each)
    if not calls.is_array(a) or a.type.optional or not unset:
        return None
    keeps_dtype = not dtype or (
        isinstance(dtype, Const) and (dtype.value is None or a.type.dtypes == {np.dtype(dtype.value).type})
    )
    return a if keeps_dtype else None


@_defines(np.expand_dims)
def _expand_dims(cx: Context, a: Any, axis: Any) -> Any:
    if not calls.is_array(a) or not isinstance(axis, Const) or a.type.rank is None or abs(axis.value) > a.type.rank:
        return None
    whole = (slice(None),) * (axis.value if axis.value >= 0 else ~axis.value)
    index = (*whole, None) if axis.value >= 0 else (..., None, *whole)
    return cx.run(operator.getitem, a, calls.constant(index if axis.value else None))


# The reverse sweep's own calls. Where they are to be differentiated again, their source or their rule serves instead.


def _in_reverse_sweep(*functions: Any) -> Callable[[Intrinsic], Intrinsic]:
    def register(intrinsic: Intrinsic) -> Intrinsic:
        guarded = functools.wraps(intrinsic)(
            lambda cx, *args, **kwargs: None if cx.differentiates else intrinsic(cx, *args, **kwargs)
        )
        return _defines(*functions)(guarded)

    return register


@_in_reverse_sweep(np.conj)
def _conjugate(cx: Context, value: Any) -> Any:
    if not cx.simplify or not calls.numeric(value) or value.type.only(complex, np.complexfloating):
        return None
    # The method leaves real arrays as they are, where the function would copy them.
    return _like(cx, Method("conjugate"), [value], "sometimes") if value.type.may_be_complex else value


@_in_reverse_sweep(np.real)
def _real(cx: Context, value: Any) -> Any:
    return value if calls.numeric(value) and not value.type.may_be_complex else None


@_in_reverse_sweep(runtime.snapshot)
def _snapshot(cx: Context, value: Any) -> Any:
    if isinstance(value, Display):
        return value.map(lambda item: _snapshot(cx, item))
    if not isinstance(value, Var) or not is_reference(value.type):
        return value
    return _like(cx, Method("copy") if calls.is_array(value) and not value.type.optional else runtime.snapshot, [value])


@_in_reverse_sweep(runtime.drop_discarded)
def _drop_discarded(cx: Context, contribution: Any, adjoint: Any) -> Any:
    if contribution is adjoint or isinstance(contribution, Const) or isinstance(adjoint, Const):
        return contribution
    return _like(cx, runtime.drop_discarded, [contribution, adjoint], "sometimes")


@_in_reverse_sweep(runtime.guarded_product)
def _guarded_product(cx: Context, product: Any, *args: Any, **options: Any) -> Any:
    function = Const(getattr(operator, product.value)) if product.type == Opaque(str) else product
    start = len(cx.block.statements)
    result = cx.call(function, args, options)
    op = cx.definitions.get(result) if len(cx.block.statements) == start + 1 and isinstance(result, Var) else None
    if op and isinstance(function, Const) and op.function is function.value and not any(map(_is_number, args)):
        op.function, op.args, op.rule = runtime.guarded_product, (product, *op.args), calls.PLAIN
    return result


def _is_number(value: Any) -> bool:
    return isinstance(value, Const) and isinstance(value.value, float)


def _like(cx: Context, function: Any, args: list[Any], view: Any = None) -> Any:
    first = args[0]
    target = Var(first.type, first.shape, getattr(first, "name", "") if not view else "")
    return cx.emit(function, args, target, rule=Rule(constant=True, view=view))
