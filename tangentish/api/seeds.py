"""Tangents and cotangents as the caller gives them, and the pullback that takes the latter."""

import operator
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..errors import refusal
from ..runtime import copy_of, finish_gradient, fit_tangent
from ..runtime.checks import is_numeric
from ..runtime.structures import is_inexact, map_leaves
from ..runtime.tangents import check_structure
from ..specialize.request import Call, caller
from ..taped.interpreter import Nested
from ..taped.table import Run
from . import foreign

_HVP = " Mind that hvp takes it last, after any further arguments."


def fit_tangents(call: Call, arguments: Sequence[Any], tangent: Any, run: Run) -> dict[int, Any]:
    """By position, each differentiated argument's tangent, with the argument's own containers, shapes and dtypes."""

    def fit(leaf: Any, part: Any) -> Any:
        if not is_inexact(leaf):
            return leaf
        if type(part) is np.ndarray is type(leaf) and (part.shape, part.dtype) == (leaf.shape, leaf.dtype):
            return part
        part = 0.0 if part is None else part if is_numeric(part) else _as_array(part, run)
        fitted = run(fit_tangent, part, leaf, *caller())
        # A NumPy scalar would raise the precision of a float32 tangent, where the value's stays as it is.
        return run(type(leaf), fitted) if type(leaf) in (float, complex) else fitted

    given = tuple(tangent) if call.outputs.as_tuple and isinstance(tangent, list | tuple) else (tangent,)
    primals = tuple([arguments[position] for position in call.wrt])
    _require_match(primals, given, "tangent", "argument")
    return {position: map_leaves(fit, *pair) for position, *pair in zip(call.wrt, primals, given, strict=True)}


def _as_array(part: Any, run: Run) -> Any:
    return foreign.lend(part) if foreign.has_foreign_arrays((part,), {}) else run(np.asarray, part)


def _require_match(value: Any, seed: Any, noun: str, owner: str) -> None:
    try:
        check_structure(value, seed, may_be_scalar=noun == "cotangent")
    except ValueError as error:
        cause = f"the {noun} does not match the {owner}: {error}"
        raise refusal(
            caller(), cause, f"Give it the {owner}'s structure and shapes." + _HVP * (noun == "tangent")
        ) from None


class Pullback(Nested):
    def __init__(self, sweep: Callable[[Any], Any], value: Any, run: Run = operator.call) -> None:
        self._sweep, self._value, self._run = sweep, copy_of(value), run
        self._running = threading.Lock()  # its adjoint buffers are reused

    def __call__(self, cotangent: Any) -> Any:
        _require_match(self._value, cotangent, "cotangent", "value")
        with self._running:
            return self._sweep(map_leaves(_or_zeros, self._value, self._run(finish_gradient, self._value, cotangent)))

    def call_within(self, run: Run, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._run != run:
            raise refusal(
                caller(), "this pullback was made outside the function being differentiated", "Call vjp inside it."
            )
        return self(*args, **kwargs)


def _or_zeros(leaf: Any, cotangent: Any) -> Any:
    """For a result that is an integer this time, and might have been a float."""
    return np.zeros(np.shape(leaf))[()] if cotangent is None and is_numeric(leaf) else cotangent
