"""The options that the engine handles for every rule, written as code that it differentiates like any other."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ..runtime import overwriting
from ..runtime.overwriting import Key
from ..runtime.structures import is_inexact
from ..templates.rule import UFUNC_OPTIONS, Rule

T = TypeVar("T")


def split_options(
    function: object, rule: Rule, args: Sequence[T], kwargs: Mapping[str, T]
) -> tuple[list[T], dict[str, T], dict[str, T]]:
    """A call's arguments, the keywords that its rule sees, and the options that only the engine sees."""
    positional, named = list(args), dict(kwargs)
    if isinstance(function, np.ufunc):
        options = {name: named.pop(name) for name in UFUNC_OPTIONS if name in named}
        if len(positional) > function.nin:
            options["out"] = positional[function.nin]
        return positional[: function.nin], named, options
    names = list(rule.signature.parameters) if rule.template else []
    if "out" in names and len(positional) > (place := names.index("out")):
        named.update(zip(names[place:], positional[place:], strict=False))
        del positional[place:]
    options = {"out": named.pop("out")} if "out" in named else {}
    return positional, named, {} if rule.ignores_out else options


def rewriting(has_out: bool, is_masked: bool, drops_imaginary: bool) -> Callable[..., Any] | None:
    """The function below that stands for a call with these options. Each takes `out`, `where` and then the call."""
    return call_where if is_masked else call_into if has_out else call_with_unsafe_cast if drops_imaginary else None


def may_drop_imaginary(rule: Rule, options: Mapping[str, Any], casting: object) -> bool:
    return "dtype" in options and casting == "unsafe" and rule.has_formula and rule.holomorphic


def call_into(out: Any, where: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    out[...] = function(*args, **kwargs)
    return out


def call_where(out: Any, where: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if out is None:
        out = np.zeros(np.broadcast(where, *args).shape, np.result_type(*args, 1.0))
    mask = np.broadcast_to(where, out.shape)
    if len(args) == 1:
        out[mask] = function(_selected(args[0], mask), **kwargs)
    else:
        out[mask] = function(_selected(args[0], mask), _selected(args[1], mask), **kwargs)
    return out


def call_with_unsafe_cast(
    out: Any, where: Any, function: Callable[..., Any], /, *args: Any, dtype: Any, casting: Any, **kwargs: Any
) -> Any:
    """A ufunc of complex operands. Given a real `dtype`, it drops their imaginary parts first."""
    if dtype is None or np.result_type(dtype).kind == "c":
        return function(*args, dtype=dtype, **kwargs)
    return function(*[np.real(each) for each in args], dtype=dtype, casting=casting, **kwargs)


def _selected(operand: Any, mask: Any) -> Any:
    if isinstance(operand, int | float | complex):
        return operand
    return np.broadcast_to(np.array(operand), mask.shape)[mask]  # a copy, since the operand may be written to next


@functools.cache
def overwrite_options(rule: Rule) -> dict[str, str]:
    """Each option that lets the operation write to an operand, and that operand: the one it names, or the first."""
    names = list(rule.signature.parameters) if rule.template and rule.numpy_like else []
    options = {name: name.removeprefix("overwrite_") for name in names if name.startswith("overwrite_")}
    return {option: operand if operand in names else names[0] for option, operand in options.items()}


def overwrites(
    rule: Rule, args: Sequence[T], kwargs: Mapping[str, T], is_false: Callable[[T], bool]
) -> tuple[tuple[Key, Key], ...]:
    """Where a call has each overwrite option that may be true, and its operand or else the option again."""
    if not (options := overwrite_options(rule)):
        return ()
    names = list(rule.signature.parameters)
    given: dict[str, tuple[Key, T]] = {name: (k, args[k]) for k, name in enumerate(names[: len(args)])}
    given |= {name: (name, each) for name, each in kwargs.items()}
    chosen = (option for option in options if option in given and not is_false(given[option][1]))
    return tuple((given[each][0], given.get(options[each], given[each])[0]) for each in chosen)


def discard(operand: Any) -> None:
    """Marks, while a function is analysed, where an operand would have been overwritten."""


def call_overwriting(function: Callable[..., Any], places: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Differentiate the call with its overwrite options off, and then make the writes that it would have made."""
    options = tuple([option for option, _ in places])
    positional = [False if k in options else args[k] for k in range(len(args))]
    result = function(*positional, **{name: False if name in options else each for name, each in kwargs.items()})
    found = overwriting.try_overwriting(function, places, *args, **kwargs)
    parts = result if isinstance(result, tuple) else (result,)
    for _, key in places:
        operand = args[key] if isinstance(key, int) else kwargs[key]
        if isinstance(operand, np.ndarray):
            parts = _overwrite(found, key, operand, parts)
    return parts if isinstance(result, tuple) else parts[0]


def _overwrite(found: Any, key: Key, operand: Any, parts: tuple[Any, ...]) -> tuple[Any, ...]:
    if overwriting.is_reordered(found, key):
        operand[...] = np.take(operand, overwriting.new_order(found, key, operand))
    if overwriting.has_scratch(found, key):
        operand[...] = overwriting.with_scratch(found, key, operand, parts[0])
    return tuple([_store(found, key, operand, position, parts[position]) for position in range(len(parts))])


def _store(found: Any, key: Key, operand: Any, position: int, part: Any) -> Any:
    if not (isinstance(part, np.ndarray) and is_inexact(part) and is_inexact(operand)):
        return part
    if part.ndim != operand.ndim or part.dtype != operand.dtype or not overwriting.is_stored(found, key, position):
        return part
    corner = operand[tuple([slice(length) for length in part.shape])]
    corner[...] = part
    return corner if overwriting.is_shared(found, key, position) else part
