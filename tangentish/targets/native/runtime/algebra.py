"""Products and factorisations of matrices that are too small to be worth a call into LAPACK."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core import types

from .compiler import OPTIONS
from .elementary import plus
from .guards import require
from .memory import in_numpy
from .views import View, intrinsic

_MOST_MULTIPLICATIONS = 2500  # past this, BLAS repays the call back into Python


def _shared(function: Callable[..., Any]) -> Any:
    """Compile a function once for arrays of any group."""
    compiled = numba.njit(**OPTIONS, no_cpython_wrapper=True)(function)

    def typer(typing: Any, operands: Any) -> Any:
        loose = [each.ungrouped if isinstance(each, View) else types.unliteral(each) for each in operands]
        inner = typing.resolve_function_type(numba.typeof(compiled), tuple(loose), {})

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = [builder.extract_value(args[0], k) for k in range(len(loose))]
            return context.get_function(numba.typeof(compiled), inner)(builder, values)

        return inner.return_type(types.StarArgTuple(loose)), generate

    return intrinsic(lambda typing, *operands: typer(typing, operands))


@_shared
def factorise(lu: Any, rows: Any) -> Any:
    """Overwrite a matrix with its LU factors, and `rows` with the swaps made. Gives the determinant."""
    size, determinant = lu.shape[0], 1.0
    for k in range(size):
        best = k
        for i in range(k + 1, size):
            if abs(lu[i, k]) > abs(lu[best, k]):
                best = i
        rows[k] = best
        if best != k:
            determinant = -determinant
            for j in range(size):
                lu[k, j], lu[best, j] = lu[best, j], lu[k, j]
        pivot = lu[k, k]
        require(1e-30 < abs(pivot) < 1e30)  # what is singular or out of scale is LAPACK's to judge
        determinant = determinant * pivot if abs(determinant) > 1e-270 else 0.0  # never by way of a subnormal
        for i in range(k + 1, size):
            lu[i, k] /= pivot
            for j in range(k + 1, size):
                lu[i, j] -= lu[i, k] * lu[k, j]
    return determinant


@_shared
def substitute(lu: Any, rows: Any, x: Any) -> None:
    """Overwrite the columns of `x` with the solutions for them."""
    size, columns = x.shape
    for j in range(columns):
        for i in range(size):
            x[i, j], x[rows[i], j] = x[rows[i], j], x[i, j]
        for i in range(size):
            for k in range(i):
                x[i, j] -= lu[i, k] * x[k, j]
        for i in range(size - 1, -1, -1):
            for k in range(i + 1, size):
                x[i, j] -= lu[i, k] * x[k, j]
            x[i, j] /= lu[i, i]


@_shared
def multiply(memory: Any, a: Any, b: Any, product: Any) -> None:
    if a.shape[0] * a.shape[1] * b.shape[1] > _MOST_MULTIPLICATIONS:
        in_numpy(memory, "matmul", (a, b, product), "None")
        return
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            total = 0.0
            for k in range(a.shape[1]):
                total = plus(total, a[i, k] * b[k, j])
            product[i, j] = total
