"""Forward mode, alone and over reverse mode."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..driver.request import Request, caller
from ..errors import refusal
from ..frontend import iteration
from ..frontend.context import Context
from ..frontend.intrinsics.table import defines
from ..ir.nodes import tuple_of
from ..ir.types import NONE
from ..runtime import finish_tangent
from ..taped.interpreter import NESTED_FORMS
from ..taped.table import Run
from . import pickling
from .budgets import checked_memory
from .derivative import Derivative, HessianProduct, without_warnings
from .makers import Function, checked_argnums, nestable, require_function
from .seeds import vector_last
from .wrapper import Wrapper


def jvp(f: Function, primals: Sequence[Any], tangents: Sequence[Any], *, jit: bool = False) -> tuple[Any, Any]:
    """`f(*primals)`, and its derivative along the tangents. A tangent of None marks a constant argument."""
    return _jvp(operator.call, f, primals, tangents, jit=jit)  # type: ignore[no-any-return]


@nestable
def hvp(f: Function, argnums: int | Sequence[int] = 0, *, jit: bool = False, memory: int | None = None) -> Any:
    """`hvp(f)(*args, v)` is the Hessian of `f` times `v`, which has the structure of the gradient.

    The vector may also be passed as `v=`, and `hvp(f).hessp(x, v, *args)` takes it where SciPy does.
    """
    require_function(f, "hvp")
    argnums = checked_argnums(argnums)
    if memory is not None:
        return BudgetedProduct(f, Request(argnums, jit=jit, memory=checked_memory(memory)))
    return HessianProduct(Derivative(f, Request(argnums)), Request(argnums, is_forward=True, jit=jit))


class BudgetedProduct(Wrapper):
    """`hvp` as reverse mode over forward mode. The other order would record the gradient's tapes whole."""

    _transform: Request

    def __init__(self, function: Function, request: Request) -> None:
        super().__init__(function, request)
        self._gradient = Derivative(Derivative(function, Request(request.argnums, is_forward=True)), request)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.call_within(operator.call, args, kwargs)

    def call_within(self, run: Run, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        args, kwargs = vector_last(self._function, self._transform, args, kwargs)
        return run(self._gradient, *args, **kwargs)

    def hessp(self, x: Any, v: Any, /, *args: Any, **kwargs: Any) -> Any:
        """The same product, with its arguments in the order of SciPy's `hessp`."""
        return self._gradient(x, *args, v, **kwargs)

    def __reduce__(self) -> str | tuple[Any, ...]:
        request = self._transform
        return pickling.reduce(
            self, (functools.partial(hvp, jit=request.jit, memory=request.memory), (self._function, request.argnums))
        )


@functools.cache
def _along(argnums: tuple[int, ...], jit: bool = False) -> Request:
    return Request(argnums, with_value=True, jit=jit, is_forward=True)


def _jvp(run: Run, f: Function, primals: Sequence[Any], tangents: Sequence[Any], *, jit: bool = False) -> Any:
    require_function(f, "jvp")
    if not (isinstance(primals, list | tuple) and isinstance(tangents, list | tuple) and len(primals) == len(tangents)):
        remedy = "Pass a tangent, or None, for each argument: jvp(f, (x,), (v,))."
        raise refusal(caller(), "primals and tangents must be tuples of one length", remedy)
    moving = {position: tangent for position, tangent in enumerate(tangents) if tangent is not None}
    if not moving:
        return (value := run(f, *primals)), finish_tangent(value, None)
    derivative, args = Derivative(f, _along(tuple(moving), jit)), (*primals, tuple(moving.values()))
    if run is not operator.call:
        return derivative.call_within(run, args, {})
    value, slope = derivative(*args)
    if isinstance(slope, float | np.floating) and math.isnan(slope) and math.isfinite(value):
        # Forward mode marks what has no derivative with NaN. Reverse mode refuses its use, and says where.
        variant, inputs, _ = derivative._select(tuple(primals), {})
        if inputs is not None and variant.effects.is_repeatable:
            with without_warnings():
                Derivative(f, Request(tuple(moving)))(*primals)
    return value, slope


NESTED_FORMS[jvp] = _jvp


@defines(jvp)
def _lower_jvp(cx: Context, f: Any, primals: Any, tangents: Any, *, jit: Any = None) -> Any:
    args, given = iteration.known_items(cx, primals) or [], iteration.known_items(cx, tangents) or []
    moving = {position: tangent for position, tangent in enumerate(given) if tangent.type != NONE}
    if not moving or len(args) != len(given) or any(each.type.optional for each in given):
        raise cx.refuse("which of the arguments of jvp have tangents is not known")
    return _along(tuple(moving)).lower_call(cx, f, [*args, tuple_of(moving.values())], {})
