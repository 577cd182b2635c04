"""The user's code that compiled code may call back: a `key`, an integrand, a special method, a property."""

import types
from collections.abc import Iterable, Iterator
from typing import Any

from ..ir.nodes import Aggregate, Const
from ..ir.types import ContainerType, Opaque, SingletonType, TupleOf, Type
from ..objects import callables, classes
from ..syntax.footprints import footprint
from ..syntax.reachability import in_program


def code_in(values: Iterable[Any]) -> list[Any]:
    """The user's functions, and the classes with methods that run implicitly, that the values may be or hold."""
    return [each for value in values for each in _code_in(value)]


def _code_in(value: Any) -> Iterator[Any]:
    if isinstance(value, Aggregate):
        yield from [value.cls] if classes.has_own_methods(value.cls) else ()
        yield from code_in(value.items)
    elif isinstance(value, Const):
        yield from _code_behind(value.value)
    else:
        yield from _code_of_type(value.type, set())


def _code_of_type(of: Type, seen: set[int]) -> Iterator[Any]:
    if isinstance(of, SingletonType):
        yield from _code_behind(of.value)
    if isinstance(of, ContainerType | TupleOf | Opaque) and of.cls and classes.has_own_methods(of.cls):
        yield of.cls
    if isinstance(of, TupleOf):
        yield from (each for item in of.items for each in _code_of_type(item, seen))
    elif isinstance(of, ContainerType) and id(cell := of.cell.find()) not in seen:
        seen.add(id(cell))
        yield from (each for item in cell.entries.values() for each in _code_of_type(item, seen))


def _code_behind(value: Any) -> list[Any]:
    """The constant, if it is or wraps the user's code, as `lru_cache` and `np.vectorize` may."""
    if isinstance(value, type):
        return [type(value)] if classes.has_own_methods(type(value)) else []
    is_code = callable(value) and not callables.is_ours(value)
    return [value] if is_code and any(map(_is_users_function, in_program([value]))) else []


def _is_users_function(value: Any) -> bool:
    return type(value) is types.FunctionType and callables.is_users_own(value)


def may_store_when_observed(code: Iterable[Any]) -> bool:
    """Whether printing an instance of one of the classes may keep something."""
    return any(footprint([each], is_observed=True).assigns for each in code if isinstance(each, type))
