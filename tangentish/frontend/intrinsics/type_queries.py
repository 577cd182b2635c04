"""Questions that the types answer, and conversions that they show to be needless."""

import abc
import enum
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from ... import runtime
from ...ir import calls
from ...ir.nodes import Const
from ...ir.types import BOOL, INT, NOTHING, ContainerType, Numeric, Opaque, SingletonType, TupleOf, is_foreign
from ...objects.callables import MISSING, class_attribute
from ...objects.registry import is_python_class
from ...runtime import structures
from ...runtime.markers import rarely
from ...runtime.structures import leaves
from ...templates.stand_ins import CLASSES
from .. import containers, control_flow, objects
from ..containers import is_container
from ..context import Context
from ..desugaring import is_known_to_lack
from ..values import Iterator, Virtual, stand_in_class
from .table import defines


def _classes(value: Any) -> set[type] | None:
    """Every class that the value might have."""
    of = value.type
    if isinstance(value, Const):
        return {type(value.value)}
    if isinstance(value, Virtual):
        if stand_in_class(value):
            return None
        return {type(iter(())) if isinstance(value, Iterator) else type(_classes)}
    if isinstance(of, Numeric):
        found = (set() if of.is_array else set(of.dtypes)) | (set() if of.is_array is False else {np.ndarray})
    elif isinstance(of, ContainerType | TupleOf | Opaque) and of.cls and not is_foreign(of):
        found = {of.cls}
    else:
        return None
    return found | {type(None)} if of.optional else found


def _agreed(value: Any, question: Callable[[type], Any]) -> Any:
    answers = set(map(question, _classes(value) or ()))
    return Const(answers.pop()) if len(answers) == 1 else None


@defines(isinstance)
def _isinstance(cx: Context, value: Any, classes: Any) -> Any:
    try:
        wanted = calls.literal(classes)
        if wanted in CLASSES:
            return Const(stand_in_class(value) is wanted)
        metaclasses = {type(each) for each in leaves(getattr(wanted, "__args__", wanted))}
        if abc.ABCMeta in metaclasses and any(map(is_python_class, _classes(value) or ())):
            cx.captures.follow(None, abc, lambda _: abc.get_cache_token(), "registrations", fixed=True)
        if any(map(is_python_class, metaclasses - {abc.ABCMeta, enum.EnumType})):
            return None  # it may look at the instance
        for cls in _classes(value) or ():
            cx.captures.bases_of(cls)  # for its guard
        return _agreed(value, lambda cls: issubclass(cls, wanted))
    except (LookupError, TypeError):
        return None


@defines(is_known_to_lack)
def _is_known_to_lack(cx: Context, value: Any, name: Any) -> Any:
    found = _classes(value) if isinstance(value.type, Numeric) and not value.type.optional else None
    return Const(bool(found) and not any(hasattr(cls, name.value) for cls in found or ()))


@defines(hasattr)
def _hasattr(cx: Context, value: Any, name: Any) -> Any:
    if isinstance(name, Const) and (isinstance(value.type, Numeric | TupleOf) or is_container(value, list, dict)):
        return _agreed(value, lambda cls: hasattr(cls, name.value))
    if isinstance(name, Const) and isinstance(value, Const) and not objects.may_compute(value.value, name.value):
        if not cx.frame.is_users:
            return Const(hasattr(value.value, name.value))
        owner, key = value.value, (id(value.value), hasattr, name.value)
        containers.concrete(cx, value)
        return cx.captures.follow(None, key, lambda _: hasattr(owner, name.value), name.value)
    if isinstance(name, Const) and is_container(value) and cx.captures.member(value.type.cls, "__getattr__") is MISSING:
        member = cx.captures.member(value.type.cls, name.value)
        if member is MISSING or isinstance(member, types.MemberDescriptorType):
            is_there = cx.emit(hasattr, [containers.concrete(cx, value), name], BOOL)
            is_never_set = isinstance(value.type, ContainerType) and value.type.cell.load(name.value) is NOTHING
            return cx.run(rarely, is_there) if is_never_set else is_there
        return Const(True) if isinstance(member, types.FunctionType) else None
    return None


@defines(type)
def _type(cx: Context, value: Any, *bases: Any) -> Any:
    return None if bases or isinstance(value, Virtual) else _agreed(value, lambda cls: cls)


@defines(callable)
def _callable(cx: Context, value: Any) -> Any:
    return _agreed(value, lambda cls: class_attribute(cls, "__call__") is not MISSING)


@defines(np.isscalar)
def _isscalar(cx: Context, value: Any) -> Any:
    return _agreed(value, lambda cls: issubclass(cls, int | float | complex | str | bytes | np.generic))


@defines(bool)
def _bool(cx: Context, value: Any = Const(False)) -> Any:  # noqa: B008
    test = control_flow.truth(cx, value)
    return None if test is value else test


@defines(int)
def _int(cx: Context, value: Any = None, *base: Any) -> Any:
    return value if value and value.type == INT else None


@defines(np.ndim)
def _ndim(cx: Context, a: Any) -> Any:
    rank = 0 if isinstance(a.type, SingletonType) else a.type.rank if calls.numeric(a) and not a.type.optional else None
    return None if rank is None else Const(rank)


@defines(np.shape)
def _shape(cx: Context, a: Any) -> Any:
    return objects.shape_of(cx, a) if calls.numeric(a) else None


@defines(np.iscomplexobj)
def _iscomplexobj(cx: Context, x: Any) -> Any:
    if calls.numeric(x) and (not x.type.may_be_complex or x.type.only(complex, np.complexfloating)):
        return Const(x.type.may_be_complex)
    return None


@defines(np.isrealobj)
def _isrealobj(cx: Context, x: Any) -> Any:
    answer = _iscomplexobj(cx, x)
    return answer and Const(not answer.value)


@defines(structures.is_inexact)
def _is_inexact(cx: Context, value: Any) -> Any:
    if calls.numeric(value) and value.type.inexact in (frozenset(), value.type.dtypes):
        return Const(bool(value.type.inexact))
    return None


@defines(runtime.is_basic_index)
def _is_basic_index(cx: Context, index: Any) -> Any:
    answer = calls.is_basic(index.type)
    return None if answer is None else Const(answer)


@defines(np.asarray, np.asanyarray)
def _asarray(cx: Context, a: Any, dtype: Any = None, order: Any = None, **options: Any) -> Any:
    unset = all(calls.is_constant(each, None) for each in (order, *options.values()) if each)
    if not calls.is_array(a) or a.type.optional or not unset:
        return None
    keeps_dtype = not dtype or (
        isinstance(dtype, Const) and (dtype.value is None or a.type.dtypes == {np.dtype(dtype.value).type})
    )
    return a if keeps_dtype else None


@defines(np.expand_dims)
def _expand_dims(cx: Context, a: Any, axis: Any) -> Any:
    if not calls.is_array(a) or not isinstance(axis, Const) or a.type.rank is None or abs(axis.value) > a.type.rank:
        return None
    whole = (slice(None),) * (axis.value if axis.value >= 0 else ~axis.value)
    index = (*whole, None) if axis.value >= 0 else (..., None, *whole)
    return cx.run(operator.getitem, a, calls.constant(index if axis.value else None))
