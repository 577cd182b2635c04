"""Check and convert the caller's tangents and cotangents."""

import operator
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..driver.request import Call, Request, caller, parameters_of, where_defined
from ..errors import refusal
from ..runtime import copy_of, finish_gradient, fit_tangent
from ..runtime.checks import is_numeric
from ..runtime.structures import children, expose_parts, is_inexact, map_leaves
from ..runtime.tangents import check_structure, with_zeros
from ..taped.interpreter import Nested
from ..taped.table import Run
from . import foreign

_HVP = " Mind that hvp takes it last, or as v=. For SciPy's order there is hvp(f).hessp."


def fit_tangents(call: Call, arguments: Sequence[Any], tangent: Any, run: Run) -> dict[int, Any]:
    """Each differentiated argument's tangent, by position, in the argument's own containers, shapes and dtypes."""

    def fit(leaf: Any, part: Any) -> Any:
        if not is_inexact(leaf):
            return leaf
        if type(part) is np.ndarray is type(leaf) and (part.shape, part.dtype) == (leaf.shape, leaf.dtype):
            return part
        part = 0.0 if part is None else part if is_numeric(part) else _as_array(part, run)
        fitted = run(fit_tangent, part, leaf, *caller())
        # A Python scalar needs a Python tangent: a NumPy scalar would promote float32 to float64.
        return run(type(leaf), fitted) if type(leaf) in (float, complex) else fitted

    given = tuple(tangent) if call.outputs.as_tuple and isinstance(tangent, list | tuple) else (tangent,)
    primals = tuple([arguments[position] for position in call.wrt])
    _require_match(primals, given, "tangent", "argument")
    if run is not operator.call:
        expose_parts(given, run)
    return {position: map_leaves(fit, *pair) for position, *pair in zip(call.wrt, primals, given, strict=True)}


def vector_last(
    function: Any, request: Request, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The arguments of a call of `hvp(f)`, with `v=` moved after the positional ones. Refused if ambiguous."""

    def fits(vector: Any) -> bool:
        chosen = request.argnums
        try:
            point = tuple(args[k] for k in chosen) if isinstance(chosen, tuple) else args[chosen or 0]
            check_structure(point, vector, may_be_scalar=False)
        except (ValueError, IndexError):
            return False
        return children(vector) is not None or is_inexact(vector) or np.ndim(vector) > 0  # a lone integer is a count

    if "v" in kwargs:
        names = [each.name for each in parameters_of(function)]
        is_last = names[len(args) - 1 : len(args)] == ["v"]  # `f` has a v, and the last argument may be that
        if is_last and fits(args[-1]) and fits(kwargs["v"]):
            cause = "in this call of its hvp, v= may be the vector or the function's own v"
            raise refusal(where_defined(function), cause, "Call hvp(f).hessp(x, v, *args).")
        if "v" not in names[max(0, len(args) - 1) :] or (is_last and not fits(args[-1])):
            return (*args, kwargs["v"]), {name: each for name, each in kwargs.items() if name != "v"}
    elif len(args) > 2 and request.argnums == 0 and args[1] is not args[-1] and fits(args[1]) and fits(args[-1]):
        cause = "in this call of its hvp, the vector may be the last argument or, as SciPy passes it, the second"
        raise refusal(
            where_defined(function), cause, "Name it, as in hvp(f)(x, *args, v=v), or give SciPy hvp(f).hessp."
        )
    return args, kwargs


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
            return self._sweep(with_zeros(self._value, self._run(finish_gradient, self._value, cotangent)))

    def call_within(self, run: Run, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._run != run:
            raise refusal(
                caller(), "this pullback was made outside the function being differentiated", "Call vjp inside it."
            )
        expose_parts((args, kwargs), run)
        return self(*args, **kwargs)
