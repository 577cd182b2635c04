"""The lowerings: each emits an operation as a view or a loop nest. docs/jit.md shows how to add one."""

from . import (  # noqa: F401
    bins,
    creation,
    diagonals,
    elementwise,
    factorisations,
    formulas,
    joining,
    padding,
    products,
    reductions,
    sequences,
    shaping,
    subscripts,
)
