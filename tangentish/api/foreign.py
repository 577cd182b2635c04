"""Arguments that are another framework's arrays: convert them, call, and give back the same kind."""

import functools
import sys
from collections.abc import Callable, Container
from typing import Any, NamedTuple

import numpy as np

from ..driver.request import caller
from ..errors import Location, Unsupported
from ..objects.arrays import ARRAY
from ..runtime.structures import descendants, leaves, map_leaves
from ..taped.interpreter import Nested
from .frameworks import Framework, framework_of, outside_dynamo


class Usage(NamedTuple):
    """What a call does with its arguments, which are numbered with the keywords last."""

    differentiated: Container[int]
    written: Container[int] | None  # None if that is not known


Survey = Callable[[tuple[Any, ...], dict[str, Any]], Usage]


def has_foreign_arrays(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    if "torch" not in sys.modules and "jax" not in sys.modules:
        return False
    return any(map(framework_of, descendants([*args, *kwargs.values()])))


@outside_dynamo
def call_with_foreign_arrays(
    derivative: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], survey: Survey | None = None
) -> Any:
    """Convert the arguments, call, and convert back. An array is copied unless `survey` shows no write to it."""
    given = [*args, *kwargs.values()]

    def as_call(values: list[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return tuple(values[: len(args)]), dict(zip(kwargs, values[len(args) :], strict=True))

    with Locating():
        lent = [_converted(each, lend) for each in given]
        differentiated, written = survey(*as_call(lent)) if survey else Usage(range(len(given)), None)
        model = _model([each for position, each in enumerate(given) if position in differentiated])
        for position, each in enumerate(given):
            if written is None or position in written:
                lent[position] = _converted(each, lambda array: lend(array).copy(order="K"))
    positional, keywords = as_call(lent)
    return _like(model, derivative(*positional, **keywords), lent)


class Locating:
    """Report an `Unsupported` at the given location, or else at the user's call."""

    def __init__(self, location: Location | None = None) -> None:
        self.location = location

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, problem: object, traceback: object) -> None:
        if isinstance(problem, Unsupported):
            raise problem.at(self.location or caller()) from None


def lend(array: Any) -> Any:
    framework = framework_of(array)
    assert framework
    return framework.lend(array)


def _converted(value: Any, convert: Callable[[Any], Any]) -> Any:
    """Convert the foreign arrays in a value. One that has none keeps its identity, so the caller sees writes to it."""
    if not has_foreign_arrays((value,), {}):
        return value
    return map_leaves(lambda leaf: convert(leaf) if framework_of(leaf) else leaf, value)


class _Model(NamedTuple):
    framework: Framework
    device: Any


def _model(differentiated: list[Any]) -> _Model | None:
    """The framework and device for the results: those of the differentiated arguments."""
    models = {_Model(framework, leaf.device) for leaf in leaves(differentiated) if (framework := framework_of(leaf))}
    if len(models) > 1:
        kinds = sorted(f"a {framework.noun} on {device}" for framework, device in models)
        raise Unsupported(
            f"the differentiated arguments hold {' and '.join(kinds)}", "Move them to one framework and one device."
        )
    return next(iter(models), None)


def _like(model: _Model | None, result: Any, lent: Any) -> Any:
    def convert(leaf: Any) -> Any:
        if isinstance(leaf, Nested):
            return functools.partial(_pull_back, model, leaf)
        if not isinstance(leaf, (ARRAY, np.generic)) or leaf.dtype.kind not in "fciub":
            return leaf
        is_scalar = isinstance(leaf, np.generic)
        leaf = leaf.copy() if not is_scalar and _may_be_lent(leaf, lent) else leaf
        return model.framework.adopt(np.asarray(leaf) if is_scalar else leaf, model.device) if model else leaf

    with Locating():
        return map_leaves(convert, result)


def _may_be_lent(array: Any, lent: Any) -> bool:
    if isinstance(array, np.ndarray):
        return not array.flags.writeable
    return any(type(each) is type(array) and np.may_share_memory(array, each) for each in leaves(lent))


@outside_dynamo
def _pull_back(model: _Model | None, pullback: Any, cotangent: Any) -> Any:
    with Locating():
        lent = _converted(cotangent, lend)
    return _like(model, pullback(lent), lent)
