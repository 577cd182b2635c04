"""Reverse mode."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ..errors import refusal
from ..specialize.request import Request, caller
from ..taped.interpreter import NESTED_FORMS
from ..taped.table import Run
from .derivative import Derivative

Function = Callable[..., Any]


def grad(
    f: Function | None = None,
    argnums: int | Sequence[int] | None = None,
    *,
    argnames: str | Sequence[str] = (),
    has_aux: bool = False,
    jit: bool = False,
) -> Any:
    """The gradient of a function that returns a real scalar. Use it as `@grad`, `@grad(argnums=1)` or `grad(f)`.

    `argnums` and `argnames` choose the arguments, by default the first. Several, or a tuple of `argnums`, give a tuple
    of gradients. With `has_aux`, `f` returns `(value, aux)` and the derivative returns `(gradient, aux)`.
    """
    return _derivative(f, argnums, argnames, has_aux, jit, with_value=False)


def value_and_grad(
    f: Function | None = None,
    argnums: int | Sequence[int] | None = None,
    *,
    argnames: str | Sequence[str] = (),
    has_aux: bool = False,
    jit: bool = False,
) -> Any:
    """Like `grad`, but the derivative returns `(value, gradient)`, or `((value, aux), gradient)` with `has_aux`."""
    return _derivative(f, argnums, argnames, has_aux, jit, with_value=True)


def vjp(f: Function, *primals: Any) -> tuple[Any, Function]:
    """`f(*primals)`, and a function from a cotangent of that value to a tuple with one for each primal."""
    return Derivative(f, Request(None))(*primals)  # type: ignore[no-any-return]


def _vjp_within(run: Run, f: Function, *primals: Any) -> Any:
    return Derivative(f, Request(None)).call_within(run, primals, {})


def _derivative(f: Any, argnums: Any, argnames: Any, has_aux: bool, jit: bool, with_value: bool) -> Any:
    if f is None:
        return functools.partial(
            value_and_grad if with_value else grad, argnums=argnums, argnames=argnames, has_aux=has_aux, jit=jit
        )
    if not callable(f):
        raise refusal(
            caller(), f"a {type(f).__name__} is not a function", "Pass the function itself: grad(f)(x), not grad(f(x))."
        )
    names = (argnames,) if isinstance(argnames, str) else tuple(argnames)
    argnums = (() if names else 0) if argnums is None else tuple(argnums) if isinstance(argnums, Sequence) else argnums
    request = Request(argnums, names, with_value, has_aux, jit=jit)
    if not request.chosen or not all(type(each) is int for each in request.chosen[: len(request.chosen) - len(names)]):
        raise refusal(
            caller(), f"argnums is {argnums!r}", "Give argnums an integer or a tuple of them, and names to argnames."
        )
    return Derivative(f, request)


NESTED_FORMS[vjp] = _vjp_within
NESTED_FORMS[grad] = lambda run, *args, **kwargs: grad(*args, **kwargs)
NESTED_FORMS[value_and_grad] = lambda run, *args, **kwargs: value_and_grad(*args, **kwargs)
