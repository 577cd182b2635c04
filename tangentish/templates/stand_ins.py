"""Classes that take the place of a library's objects in the static form, and the functions that they replace."""

import types
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

CLASSES: list[type["StandIn"]] = []
REPLACEMENTS: dict[object, Callable[..., Any]] = {}  # by the operation, which each takes before its arguments
MAKERS: dict[object, type["StandIn"]] = {}
METHODS: set[object] = set()


class StandIn:
    """The base of such a class, as docs/writing-rules.md describes. Its instances exist only while compiling."""

    adopts: ClassVar[tuple[type, ...]] = ()  # the library's classes
    adopt: ClassVar[Callable[[Any], Any]]  # makes a stand-in for a constant instance of one

    def __init__(self, **fields: Any) -> None:
        raise TypeError("a stand-in is made only by code that the static form inlines")

    def __init_subclass__(cls) -> None:
        CLASSES.append(cls)
        METHODS.update(each for name, each in vars(cls).items() if type(each) is types.FunctionType and name != "adopt")

    @classmethod
    def replacing(cls, *operations: Any) -> Callable[[Function], Function]:
        def register(replacement: Function) -> Function:
            REPLACEMENTS.update(dict.fromkeys(operations, replacement))
            return replacement

        return register

    @classmethod
    def made_by(cls, *operations: Any) -> None:
        MAKERS.update(dict.fromkeys(operations, cls))


def adopter_of(cls: type | None) -> type[StandIn] | None:
    return next((each for each in CLASSES if cls in each.adopts), None)
