"""What is asked of a function, and what that means for the arguments of one call."""

import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import Location, refusal
from ..pipeline import Outputs
from ..runtime.checks import is_numeric
from ..runtime.structures import is_inexact, leaves
from ..syntax import callables, source


@dataclass(frozen=True)
class Request:
    """With no `argnums`, it is for a pullback in every argument."""

    argnums: int | tuple[int, ...] | None
    argnames: str | tuple[str, ...] = ()
    with_value: bool = False
    has_aux: bool = False
    optimize: bool = True
    wants_pullback: bool = False  # in the `argnums` only
    jit: bool = False

    @property
    def is_pullback(self) -> bool:
        return self.wants_pullback or self.argnums is None

    @property
    def chosen(self) -> tuple[int | str, ...]:
        return tuple(
            each
            for group in (self.argnums, self.argnames)
            for each in (group if isinstance(group, tuple) else (group,))
            if each is not None
        )

    @property
    def as_tuple(self) -> bool:
        return self.is_pullback or isinstance(self.argnums, tuple) and bool(self.argnums) or len(self.chosen) != 1


@dataclass(frozen=True)
class Call:
    """The arguments of a call are numbered with the positional ones first, then the keywords in order."""

    names: list[str]
    wrt: list[int]
    outputs: Outputs
    location: Location


def where_defined(function: Any) -> Location:
    underlying = callables.underlying_function(function)
    return source.location_of(underlying) if underlying else caller()


def caller() -> Location:
    """The innermost frame outside this package."""
    frame = inspect.currentframe()
    while frame and frame.f_back and callables.is_ours_by_name(frame.f_globals.get("__name__")):
        frame = frame.f_back
    assert frame
    return Location(frame.f_code.co_filename, frame.f_lineno)


def parameters_of(function: Any) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # a builtin that does not say
        return []


def with_defaults(function: Any, request: Request, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The differentiated parameters that the call leaves at their defaults."""
    parameters = parameters_of(function)
    return {
        each.name: each.default
        for position, each in enumerate(parameters)
        if (each.name in request.chosen or position in request.chosen) and each.default is not each.empty
        and (position >= len(args) or each.kind is each.KEYWORD_ONLY) and each.name not in kwargs
    }  # fmt: skip


def resolve(function: Any, request: Request, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call:
    positional = [each.name for each in parameters_of(function) if each.kind <= each.POSITIONAL_OR_KEYWORD]
    names = [*(positional[k] if k < len(positional) else f"arg{k}" for k in range(len(args))), *kwargs]
    wrt = (
        list(range(len(args)))
        if request.argnums is None
        else [_position(function, each, positional, names, len(args)) for each in request.chosen]
    )
    if len(set(wrt)) < len(wrt):
        raise refusal(
            where_defined(function), "an argument is chosen twice", "Name each one once in argnums and argnames."
        )
    underlying = callables.underlying_function(function)
    title = re.sub(r"\W", "", getattr(function, "__name__", None) or getattr(underlying, "__name__", "f")).replace(
        "lambda", "f"
    )
    title = (
        f"{title}_vjp"
        if request.is_pullback
        else f"d{title}_" + "_".join(re.sub(r"\W", "", f"d{names[k]}") for k in wrt)
    )
    outputs = Outputs(title, request.with_value, request.as_tuple, tuple(sorted(wrt).index(k) for k in wrt))
    return Call(names, wrt, outputs, source.result_location(underlying) if underlying else caller())


def _position(function: Any, chosen: int | str, positional: list[str], names: list[str], given: int) -> int:
    if isinstance(chosen, int) and -given <= chosen < given:
        return chosen % given
    name = chosen if isinstance(chosen, str) else positional[chosen] if 0 <= chosen < len(positional) else None
    if name not in names:
        raise refusal(
            where_defined(function),
            f"argument {chosen!r} is to be differentiated, but the call passes only ({', '.join(names)})",
            "Pass that argument, or correct argnums or argnames.",
        )
    return names.index(name)


def check_arguments(function: Any, request: Request, call: Call, values: Sequence[Any]) -> None:
    found = {k: list(leaves(values[k])) for k in call.wrt}
    for position, parts in found.items():
        name, value = call.names[position], values[position]
        special = next(
            (each for each in parts if isinstance(each, np.ndarray) and is_inexact(each) and not is_numeric(each)), None
        )
        if special is not None:
            cause, remedy = (
                f"the differentiated argument {name} holds a {type(special).__name__}",
                "Pass plain arrays: np.asarray(x).",
            )
        elif any(is_inexact(each) for each in (parts if not request.is_pullback else leaves(list(values)))):
            continue
        else:
            kind = f"an array of {value.dtype}" if isinstance(value, np.ndarray) else f"of type {type(value).__name__}"
            held = sorted({str(getattr(each, "dtype", type(each).__name__)) for each in parts if each is not value})
            cause = f"the differentiated argument {name} has no float in it: it is {kind}" + (
                f", holding {', '.join(held)}" if held else ""
            )
            remedy = (
                "An integer has no derivative: pass 2.0 for 2, or x.astype(float). Floats may be nested in tuples, "
                "lists, dicts, named tuples and dataclasses. To differentiate another argument, pass argnums."
            )
        raise refusal(where_defined(function), cause, remedy)
