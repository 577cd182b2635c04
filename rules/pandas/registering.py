"""How the rules for pandas are declared, and the classes that they attach to."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import pandas as pd
from pandas.api import typing

from tangentish.extend import with_defaults

Function = TypeVar("Function", bound=Callable[..., Any])

TABLES = (pd.Series, pd.DataFrame)
GROUPINGS = (typing.SeriesGroupBy, typing.DataFrameGroupBy)
WINDOWS = (typing.Rolling, typing.Expanding, typing.Resampler)

adjoint, _ = with_defaults(trusted=True, packaged=True, dynamic=True)


def off_tape(function: Function) -> Function:
    """Declare a helper that runs as plain Python. Only the views of its arguments that it returns stay active."""
    adjoint(function, constant=True, effects=True)
    return function


@off_tape
def plainly(method: Any, /, *args: Any, **kwargs: Any) -> Any:
    return method(*args, **kwargs)


@off_tape
def options_of(method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a call by name, with the defaults."""
    bound = inspect.signature(method).bind(*args, **kwargs)
    bound.apply_defaults()
    return bound.arguments


def methods(owners: tuple[Any, ...], names: str) -> Iterator[Any]:
    """The functions with these names that the installed release has. A property stands for its getter."""
    for owner in owners:
        for found in filter(None, (getattr(owner, name, None) for name in names.split())):
            yield found.fget if isinstance(found, property) else found


def handle(method: Any, handler: Callable[..., Any], *details: Any) -> None:
    """Register `handler(*details, method, args, kwargs)` as the method's composition."""

    @adjoint(method, composite=True)
    def rule(*args: Any, **kwargs: Any) -> Any:
        return handler(*details, method, args, kwargs)
