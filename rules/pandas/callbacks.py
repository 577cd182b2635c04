"""Methods that call the user's function: `map`, `apply`, `agg` and `transform`.

pandas runs on codes. The function gets the values that they stand for, and its results go back as new codes.
"""

import functools
from typing import Any

import numpy as np
import pandas as pd

from tangentish.extend import followed

from .codes import decoded, encoded
from .moves import move
from .registering import GROUPINGS, TABLES, WINDOWS, handle, methods, off_tape, plainly

_ONLY_MOVE = ("first", "last", "size")  # as names of functions, so that pandas may apply them to codes


def apply(method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    owner, rest = args[0], args[1:]
    function = rest[0] if rest else kwargs.get("func", kwargs.get("arg"))
    if method.__name__ == "map" and not callable(function):
        return move(method, args, kwargs)
    if isinstance(function, str) and rest and method.__name__ != "transform":
        return getattr(owner, function)(*rest[1:], **kwargs)
    coded, pool = encoded((owner, rest, kwargs))
    pools, count = [pool], len(pool)

    def on_values(function: Any) -> Any:
        def on_codes(*given: Any, **named: Any) -> Any:
            nonlocal count
            (first, *others), named = decoded((given, named), pool)
            _copy_name(given[0], first)
            call = getattr(first, function) if isinstance(function, str) else functools.partial(function, first)
            found, more = encoded(call(*others, **named), count)
            pools.append(more)
            count += len(more)
            return found

        return _named(followed(on_codes), function)

    owner, rest, kwargs = coded
    if rest:
        rest = (_wrapped(rest[0], on_values), *rest[1:])
    elif function is not None:
        kwargs = {name: _wrapped(each, on_values) if each is function else each for name, each in kwargs.items()}
    else:
        kwargs = {name: _wrapped_named(each, on_values) for name, each in kwargs.items()}
    result = plainly(method, owner, *rest, **kwargs)
    return decoded(result, np.concatenate(pools))


def _wrapped(functions: Any, wrap: Any) -> Any:
    if isinstance(functions, dict):
        return {label: _wrapped(each, wrap) for label, each in functions.items()}
    if isinstance(functions, list):
        return [
            (each[0], _wrapped(each[1], wrap)) if isinstance(each, tuple) else _wrapped(each, wrap)
            for each in functions
        ]
    return functions if isinstance(functions, str) and functions in _ONLY_MOVE else wrap(functions)


def _wrapped_named(aggregation: Any, wrap: Any) -> Any:
    """One keyword of a named aggregation: a function, or a column with one."""
    if isinstance(aggregation, pd.NamedAgg):
        return aggregation.column, _wrapped(aggregation.aggfunc, wrap)
    if isinstance(aggregation, tuple):
        return aggregation[0], _wrapped(aggregation[1], wrap)
    return _wrapped(aggregation, wrap)


@off_tape
def _named(wrapper: Any, function: Any) -> Any:
    """pandas labels a result by its function's name."""
    wrapper.__name__ = function if isinstance(function, str) else getattr(function, "__name__", "<lambda>")
    return wrapper


@off_tape
def _copy_name(coded: Any, group: Any) -> None:
    """pandas tells a function the key of its group by setting an attribute."""
    if isinstance(coded, pd.DataFrame) and "name" in vars(coded):
        object.__setattr__(group, "name", coded.name)


for _method in (
    *methods(TABLES, "map apply aggregate transform"),
    *methods(GROUPINGS, "apply aggregate transform filter"),
    *methods(WINDOWS, "apply aggregate transform"),
):
    handle(_method, apply)
