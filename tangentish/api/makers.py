"""What `grad`, `jacobian` and the like share: option checks, and their lowering inside a differentiated function."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..driver.request import caller
from ..errors import TangentishError, refusal
from ..frontend.context import Context
from ..frontend.intrinsics.table import defines
from ..frontend.transforms import Transformed
from ..frontend.values import Partial
from ..ir import calls
from ..ir.nodes import Const
from ..taped.interpreter import NESTED_FORMS

Function = Callable[..., Any]
Maker = TypeVar("Maker", bound=Function)


def require_function(f: object, maker: str) -> None:
    if not callable(f):
        remedy = f"Pass the function itself: {maker}(f)(x), not {maker}(f(x))."
        raise refusal(caller(), f"a {type(f).__name__} is not a function", remedy)


def checked_argnums(argnums: Any, may_be_empty: bool = False) -> int | tuple[int, ...]:
    numbers = tuple(argnums) if isinstance(argnums, Sequence) else (argnums,)
    if not (numbers or may_be_empty) or not all(type(each) is int for each in numbers):
        remedy = "Give argnums an integer or a tuple of them, and names to argnames."
        raise refusal(caller(), f"argnums is {argnums!r}", remedy)
    return numbers if isinstance(argnums, Sequence) else numbers[0]


def nestable(maker: Maker) -> Maker:
    """Let a function that wraps its first argument be called inside a differentiated one, in either form."""
    NESTED_FORMS[maker] = lambda run, *args, **kwargs: maker(*args, **kwargs)
    defines(maker)(functools.partial(_lower, maker))
    return maker


def _lower(maker: Function, cx: Context, f: Any = None, *args: Any, **kwargs: Any) -> Any:
    """Lower a call of the maker: apply it to a dummy function, then apply the resulting transforms to `f`."""
    if f is None:
        return Partial(Const(maker), args, kwargs)
    try:
        made = maker(_stand_in, *map(calls.literal, args), **{name: calls.literal(v) for name, v in kwargs.items()})
    except (LookupError, TypeError, TangentishError):
        raise cx.refuse(f"the options of {maker.__name__} are not constants that it takes") from None

    def applied(wrapper: Any) -> Any:
        is_wrapper = isinstance(wrapper, Transformed)
        return Partial(Const(wrapper._transform), (applied(wrapper._function),), {}) if is_wrapper else f

    return applied(made)


def _stand_in() -> None: ...
