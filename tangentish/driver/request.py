"""What is asked of a function, and what that means for the arguments of one call."""

import contextlib
import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import Location, refusal
from ..frontend.context import Context, Mode
from ..frontend.entry import Goal
from ..frontend.transforms import Transform, Transformed
from ..limits import DEFAULT_MEMORY
from ..objects import callables
from ..objects.arrays import ARRAY
from ..runtime.checks import is_numeric
from ..runtime.structures import is_inexact, leaves
from ..syntax import source
from ..templates.registry import rule_for
from .nested import lower_derivative, positional_names
from .pipeline import Outputs


@dataclass(frozen=True)
class Request(Transform):
    """Which derivative is asked for. Without `argnums`, it is a pullback in every argument."""

    argnums: int | tuple[int, ...] | None
    argnames: str | tuple[str, ...] = ()
    with_value: bool = False
    has_aux: bool = False
    optimize: bool = True
    wants_pullback: bool = False  # in the `argnums` only
    jit: bool = False
    is_forward: bool = False
    has_sparse_seeds: bool = False
    is_careful: bool = False  # it takes no shortcuts
    is_exported: bool = False  # so it cannot fall back on the tape
    is_batched: bool = False  # its tangents or its cotangent have a leading axis
    is_gathered: bool = False  # it gives only some entries of its one batched tangent: see `Goal`
    is_map: bool = False  # it is no derivative, but the function on examples, which the chosen arguments have many of
    memory: int | None = None  # the user's budget
    is_too_large: bool = False  # its tapes have passed the default budget, so it keeps to one as well as it can

    @property
    def goal(self) -> Goal:
        mode = Mode.TANGENT if self.is_forward else Mode.PULLBACK if self.is_pullback else Mode.GRADIENT
        mode = Mode.VALUE if self.is_map else mode
        memory = (self.memory or DEFAULT_MEMORY, not self.is_too_large) if self.memory or self.is_too_large else None
        batching = {"is_batched": self.is_batched, "is_gathered": self.is_gathered}
        return Goal(mode, self.has_aux, self.has_sparse_seeds, memory=memory, **batching)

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

    def outputs(self, title: str, names: Sequence[str], wrt: Sequence[int]) -> Outputs:
        title = re.sub(r"\W", "", title).replace("lambda", "f")
        if self.is_map:
            return Outputs(f"{title}_batched")
        if self.is_forward or self.is_pullback:
            title += "_jvp" if self.is_forward else "_vjp"
        else:
            title = f"d{title}_" + "_".join(re.sub(r"\W", "", f"d{names[k]}") for k in wrt)
        return Outputs(title, self.with_value, self.as_tuple, tuple(sorted(wrt).index(k) for k in wrt))

    def lower_call(self, cx: Context, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if self.memory:
            raise cx.refuse("an inner derivative has a memory budget")
        positional = positional_names(function)
        if self.is_forward and not self.with_value and "v" in kwargs:  # that of `hvp`
            if "v" in positional or not positional:
                raise cx.refuse("v= may be the vector of hvp or an argument of its function")
            args, kwargs = [*args, kwargs["v"]], {name: each for name, each in kwargs.items() if name != "v"}
        given = len(args) - self.is_forward
        names = _argument_names(positional, given, kwargs)
        chosen = range(given) if self.argnums is None else self.chosen
        wrt = [k for each in chosen if (k := _position(each, positional, names, given)) is not None]
        if len(set(wrt)) < len(chosen):
            raise cx.refuse("an argument that is to be differentiated is not passed")
        return lower_derivative(cx, function, args, kwargs, wrt, self.goal, self.outputs("f", names, wrt))


@dataclass(frozen=True)
class Call:
    """A request resolved for one call. Arguments are numbered with the positional ones first, then the keywords."""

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
    positional = _positional_names(function)
    names, wrt = _argument_names(positional, len(args), kwargs), []
    for chosen in range(len(args)) if request.argnums is None else request.chosen:
        if (position := _position(chosen, positional, names, len(args))) is None:
            raise refusal(
                where_defined(function),
                f"argument {chosen!r} is to be differentiated, but the call passes only ({', '.join(names)})",
                "Pass that argument, or correct argnums or argnames." + " The vector comes last." * request.is_forward,
            )
        wrt.append(position)
    if len(set(wrt)) < len(wrt):
        raise refusal(
            where_defined(function), "an argument is chosen twice", "Name each one once in argnums and argnames."
        )
    underlying = callables.underlying_function(function)
    title = getattr(function, "__name__", None) or getattr(underlying, "__name__", "f")
    inner = function
    while isinstance(inner, Transformed) and isinstance(inner._transform, Request):  # it has its function's name
        title, inner = inner._transform.outputs(title, names, wrt).name, inner._function
    location = source.result_location(underlying) if underlying else caller()
    return Call(names, wrt, request.outputs(title, names, wrt), location)


def argument_names(function: Any, given: int, kwargs: Mapping[str, Any]) -> list[str]:
    return _argument_names(_positional_names(function), given, kwargs)


def _positional_names(function: Any) -> list[str]:
    return [each.name for each in parameters_of(function) if each.kind <= each.POSITIONAL_OR_KEYWORD]


def _argument_names(positional: list[str], given: int, kwargs: Mapping[str, Any]) -> list[str]:
    return [*(positional[k] if k < len(positional) else f"arg{k}" for k in range(given)), *kwargs]


def _position(chosen: int | str, positional: list[str], names: list[str], given: int) -> int | None:
    if isinstance(chosen, int) and -given <= chosen < given:
        return chosen % given
    name = chosen if isinstance(chosen, str) else positional[chosen] if 0 <= chosen < len(positional) else None
    return names.index(name) if name in names else None


def check_arguments(function: Any, request: Request, call: Call, values: Sequence[Any]) -> None:
    rule_for(function)  # loads the rules, which may register the arguments' classes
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
        elif request.is_map or any(
            map(is_inexact, parts if request.goal.mode is Mode.GRADIENT else leaves(list(values)))
        ):
            continue
        else:
            kind = f"an array of {value.dtype}" if isinstance(value, ARRAY) else f"of type {type(value).__name__}"
            held = sorted({str(getattr(each, "dtype", type(each).__name__)) for each in parts if each is not value})
            cause = f"the differentiated argument {name} has no float in it: it is {kind}" + (
                f", holding {', '.join(held)}" if held else ""
            )
            remedy = (
                "An integer has no derivative: pass 2.0 for 2, or x.astype(float). Floats may be nested in tuples, "
                "lists, dicts, named tuples and dataclasses. To differentiate another argument, pass argnums."
            )
        raise refusal(where_defined(function), cause, remedy)


@contextlib.contextmanager
def refusing_depth(function: Any) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        cause = "its code, its calls, its arguments or its result nest too deeply to follow, or hold themselves"
        raise refusal(where_defined(function), cause, "Flatten what nests, or write it as a loop.") from None
