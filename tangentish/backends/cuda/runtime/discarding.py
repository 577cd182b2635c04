"""Device versions of `runtime/discarding.py`. Testing for NaNs would synchronise, so each always runs its repair."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ....objects.arrays import DeviceArray
from ....runtime.broadcasting import broadcast_shape
from .uploads import cupy, device_array

_REAL = ("float32", "float64")

DROP_DISCARDED = "{contribution} != {contribution} && {adjoint} == 0 ? 0 : {contribution}"
SHARE_OF_LARGER = "{mine} > {other} ? {adjoint} : {mine} == {other} ? {adjoint} / 2 : 0"

# `row` and `column` are references to the first factors. Only a NaN takes the loop.
_REPAIR_PRODUCT = """
result = product;
if (product != product) {
    result = 0;
    for (long long k = 0; k < length; k++) {
        if ((&row)[k * row_step] != 0 && (&column)[k * column_step] != 0) {
            result += (&row)[k * row_step] * (&column)[k * column_step];
        }
    }
}"""


@functools.cache
def _kernel(library: Any, name: str, inputs: str, dtype: str, body: str) -> Any:
    return library.ElementwiseKernel(inputs, f"{dtype} result", body, name)


def _in_one_kernel(name: str, formula: str, dtype: Any, **operands: Any) -> Any:
    """Run a formula as one kernel. None unless the arrays are real or boolean. Host numbers take `dtype`."""
    kinds = {
        key: (np.result_type(each) if isinstance(each, DeviceArray) else dtype).name for key, each in operands.items()
    }
    if dtype.name not in _REAL or not all(kind in (*_REAL, "bool") for kind in kinds.values()):
        return None
    inputs = ", ".join(f"{kind} {key}" for key, kind in kinds.items())
    body = f"result = {formula.format(**{key: key for key in operands})}"
    return _kernel(cupy(), name, inputs, dtype.name, body)(*operands.values())


def drop_discarded(contribution: Any, adjoint: Any) -> Any:
    if contribution is None or broadcast_shape(contribution.shape, np.shape(adjoint)) != contribution.shape:
        return contribution  # it is a sum over the entries, so it is not any one of them that was discarded
    operands = {"contribution": contribution, "adjoint": adjoint}
    result = (
        None if np.iscomplexobj(adjoint) else _in_one_kernel("drop", DROP_DISCARDED, contribution.dtype, **operands)
    )
    return cupy().where((contribution != contribution) & (adjoint == 0), 0, contribution) if result is None else result


def share_of_larger(adjoint: Any, mine: Any, other: Any) -> Any:
    cp, operands = cupy(), {"adjoint": adjoint, "mine": mine, "other": other}
    dtype = cp.result_type(*operands.values())
    if any(isinstance(each, DeviceArray) for each in operands.values()):
        if (result := _in_one_kernel("share", SHARE_OF_LARGER, dtype, **operands)) is not None:
            return result
    wins, ties = device_array(mine > other), device_array(mine == other)
    return cp.where(wins, adjoint, cp.where(ties, 0.5 * adjoint, dtype.type(0))).astype(dtype, copy=False)


def guarded_product(product: str | Callable[..., Any], *args: Any, **options: Any) -> Any:
    cp, multiply = cupy(), getattr(operator, product) if isinstance(product, str) else product
    result = multiply(*args, **options)
    if product == "mul":
        return drop_discarded(device_array(result), (args[0] != 0) & (args[1] != 0))
    if product == "matmul" and all(isinstance(each, DeviceArray) for each in args):
        if args[0].dtype == args[1].dtype and result.dtype.name in _REAL and args[0].shape[-1]:
            return _repaired(result, *args)

    def apply(convert: Callable[[Any], Any]) -> Any:
        return multiply(*[convert(arg) if isinstance(arg, DeviceArray) else arg for arg in args], **options)

    counter = np.finfo(result.dtype).dtype
    terms = apply(lambda factor: (factor != 0).astype(counter))
    finite_terms = apply(lambda factor: ((factor != 0) & cp.isfinite(factor)).astype(counter))
    return cp.where(abs(terms - finite_terms) < 0.5, apply(lambda x: cp.where(cp.isfinite(x), x, 0)), result)


def _repaired(product: Any, left: Any, right: Any) -> Any:
    """A matrix product, with each NaN in it summed again without the terms that have a zero factor."""
    inner = -1 if right.ndim == 1 else -2
    rows = left[..., 0] if right.ndim == 1 else left[..., :1]
    columns = right[0, ...] if right.ndim == 1 else right[..., 0, :] if left.ndim == 1 else right[..., :1, :]
    steps = left.strides[-1] // left.itemsize, right.strides[inner] // right.itemsize
    kind = product.dtype.name
    inputs = f"{kind} product, {kind} row, {kind} column, int64 length, int64 row_step, int64 column_step"
    return _kernel(cupy(), "repair_product", inputs, kind, _REPAIR_PRODUCT)(
        product, rows, columns, left.shape[-1], *steps
    )
