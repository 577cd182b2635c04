"""Each operation as a nest of loops into a new array. To add one, write a function under `@lowers`."""

from . import (  # noqa: F401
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
