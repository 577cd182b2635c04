"""Reverse mode."""

import functools
from collections.abc import Sequence
from typing import Any

from ..driver.request import Request
from ..frontend.intrinsics.table import defines
from ..taped.interpreter import NESTED_FORMS
from .budgets import checked_memory
from .derivative import Derivative
from .makers import Function, checked_argnums, nestable, require_function

_PULLBACK = Request(None)


@nestable
def grad(
    f: Function | None = None,
    argnums: int | Sequence[int] | None = None,
    *,
    argnames: str | Sequence[str] = (),
    has_aux: bool = False,
    jit: bool = False,
    memory: int | None = None,
) -> Any:
    """The gradient of a function that returns a real scalar. Use it as `@grad`, `@grad(argnums=1)` or `grad(f)`.

    `argnums` and `argnames` choose the arguments, by default the first. Several, or a tuple of `argnums`, give a tuple
    of gradients. With `has_aux`, `f` returns `(value, aux)` and the derivative returns `(gradient, aux)`.
    `memory` is a budget in bytes for what its loops save, which they keep by recomputing.
    """
    return _derivative(grad, f, argnums, argnames, has_aux, jit, memory)


@nestable
def value_and_grad(
    f: Function | None = None,
    argnums: int | Sequence[int] | None = None,
    *,
    argnames: str | Sequence[str] = (),
    has_aux: bool = False,
    jit: bool = False,
    memory: int | None = None,
) -> Any:
    """Like `grad`, but the derivative returns `(value, gradient)`, or `((value, aux), gradient)` with `has_aux`."""
    return _derivative(value_and_grad, f, argnums, argnames, has_aux, jit, memory)


def _derivative(maker: Function, f: Any, argnums: Any, argnames: Any, has_aux: bool, jit: bool, memory: Any) -> Any:
    if f is None:
        return functools.partial(maker, argnums=argnums, argnames=argnames, has_aux=has_aux, jit=jit, memory=memory)
    require_function(f, maker.__name__)
    names = (argnames,) if isinstance(argnames, str) else tuple(argnames)
    argnums = checked_argnums((() if names else 0) if argnums is None else argnums, may_be_empty=bool(names))
    return Derivative(
        f, Request(argnums, names, maker is value_and_grad, has_aux, jit=jit, memory=checked_memory(memory))
    )


def vjp(f: Function, *primals: Any, jit: bool = False, memory: int | None = None) -> tuple[Any, Function]:
    """`f(*primals)`, and a function from a cotangent of that value to a tuple with one for each primal."""
    require_function(f, "vjp")
    return Derivative(f, Request(None, jit=jit, memory=checked_memory(memory)))(*primals)  # type: ignore[no-any-return]


NESTED_FORMS[vjp] = lambda run, f, *primals, **_: Derivative(f, _PULLBACK).call_within(run, primals, {})
defines(vjp)(lambda cx, f, *primals, **_: _PULLBACK.lower_call(cx, f, primals, {}))
