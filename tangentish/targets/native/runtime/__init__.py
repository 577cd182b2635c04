"""What compiled functions call. It needs Numba and nothing of the compiler."""

from .algebra import factorise, multiply, substitute
from .elementary import (
    ceil,
    cos,
    exp,
    expm1,
    floor,
    log,
    log1p,
    logaddexp,
    maximum,
    minimum,
    plus,
    power,
    rint,
    sigmoid,
    sign,
    sin,
    sqrt,
    tanh,
    trunc,
    unless_discarded,
    where,
)
from .guards import checked, clamped, require
from .kernel import numba_kernel
from .lists import new_list, pop, push, reserve
from .memory import empty, in_numpy, new_result, new_room, reuse, small
from .views import part, transposed

__all__ = [
    *("numba_kernel", "in_numpy", "require", "checked", "clamped"),
    *("empty", "small", "new_result", "new_room", "reuse", "part", "transposed"),
    *("new_list", "reserve", "push", "pop"),
    *("multiply", "factorise", "substitute"),
    *("exp", "expm1", "log", "log1p", "logaddexp", "sigmoid", "tanh", "sin", "cos", "sqrt", "power"),
    *("floor", "ceil", "trunc", "rint", "sign", "maximum", "minimum", "where", "plus", "unless_discarded"),
]
