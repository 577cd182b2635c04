"""What compiled functions call. It needs Numba and nothing of the compiler."""

from .algebra import cholesky, factorise, multiply, solve_factorised, substitute
from .compiler import numba_pass
from .elementary import (
    ceil,
    cos,
    exp,
    expm1,
    floor,
    floor_divide,
    log,
    log1p,
    logaddexp,
    maximum,
    minimum,
    plus,
    power,
    remainder,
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
from .notation import with_class
from .signals import poll
from .threads import count_shares, in_threads
from .views import part, transposed

__all__ = [
    "ceil",
    "checked",
    "cholesky",
    "clamped",
    "cos",
    "count_shares",
    "empty",
    "exp",
    "expm1",
    "factorise",
    "floor",
    "floor_divide",
    "in_numpy",
    "in_threads",
    "log",
    "log1p",
    "logaddexp",
    "maximum",
    "minimum",
    "multiply",
    "new_list",
    "new_result",
    "new_room",
    "numba_kernel",
    "numba_pass",
    "part",
    "plus",
    "poll",
    "pop",
    "power",
    "push",
    "remainder",
    "require",
    "reserve",
    "reuse",
    "rint",
    "sigmoid",
    "sign",
    "sin",
    "small",
    "solve_factorised",
    "sqrt",
    "substitute",
    "tanh",
    "transposed",
    "trunc",
    "unless_discarded",
    "where",
    "with_class",
]
