"""What kernels import and call. It needs llvmlite and `tuning.py`, and nothing of the compiler."""

# ruff: noqa: F401

from ..llvm.translate import generated as native_nest
from .algebra import add_product, cholesky, count_before, factorise, multiply, solve_factorised, substitute
from .elementary import (
    ceil,
    complex_exp,
    cos,
    exp,
    expm1,
    floor,
    floor_divide,
    half_power,
    larger,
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
    smaller,
    sqrt,
    tanh,
    trunc,
    unless_discarded,
    where,
)
from .guards import checked, clamped, require
from .kernel import native_kernel
from .lists import extend, new_list, pop, push, reserve, shorten
from .marshalling import copy_of_tape
from .memory import empty, in_numpy, new_mark, new_result, new_room, reuse, rewind, small
from .notation import with_class
from .signals import poll
from .threads import count_shares, in_threads
from .views import part, transposed
