"""Call NumPy's own BLAS with no Python in between, where it is the one that NumPy's wheels come with."""

import ctypes
from typing import Any

import llvmlite.binding
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from .views import WORD, call_c, entries_of, intrinsic, shape_of

_ROW_MAJOR, _AS_IS, _TRANSPOSED = map(cgutils.int32_t, (101, 111, 112))
_LETTERS = {types.float32: "s", types.float64: "d", types.complex128: "z"}
# OpenBLAS in most wheels, and Accelerate in those for macOS 14. Only these names say that the integers have 64 bits.
_SPELLINGS = "scipy_cblas_{}64_", "cblas_{}$NEWLAPACK$ILP64"


def _link(spelling: str) -> bool:
    """Register BLAS's addresses under fixed symbols, which cached code resolves on loading. False on failure."""
    try:
        library = ctypes.CDLL(np._core._multiarray_umath.__file__)  # type: ignore[attr-defined]
        for name in (letter + kind for letter in _LETTERS.values() for kind in ("gemm", "gemv")):
            address = ctypes.cast(library[spelling.format(name)], ctypes.c_void_p).value
            llvmlite.binding.add_symbol(f"tangentish_{name}", address)
    except (AttributeError, OSError):
        return False
    return True


IS_LINKED = any(map(_link, _SPELLINGS))


@intrinsic
def product_in_blas(typing: Any, a: Any, b: Any, inner_length: Any, product: Any) -> Any:
    """Write the product of the leading blocks into `product`, with gemm or gemv. No block may be empty."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not IS_LINKED:  # then `multiply` never gets here
            return
        matrices, inner = list(zip((a, b, product), (*args[:2], args[3]), strict=True)), args[2]
        left, right, result = (entries_of(context, builder, *each) for each in matrices)
        a_stride, b_stride = (shape_of(builder, of, value)[0 if of.flipped else 1] for of, value in matrices[:2])
        rows, columns = shape_of(builder, product, args[3])
        a_shape = (inner, rows) if a.flipped else (rows, inner)  # as it lies in memory
        b_shape = (columns, inner) if b.flipped else (inner, columns)
        a_how, b_how = (_TRANSPOSED if each.flipped else _AS_IS for each in (a, b))
        one, zero = (context.get_constant_generic(builder, a.dtype, a.dtype.cast_python_value(k)) for k in (1, 0))
        if a.dtype == types.complex128:
            one, zero = (cgutils.alloca_once_value(builder, each) for each in (one, zero))

        def call(name: str, *operands: Any) -> None:
            call_c(builder, f"tangentish_{_LETTERS[a.dtype]}{name}", ir.VoidType(), _ROW_MAJOR, *operands)

        def by_vector(how: Any, shape: Any, *factors: Any) -> None:
            call("gemv", how, *shape, one, *factors, zero, result, WORD(1))

        with builder.if_else(builder.icmp_signed("==", columns, WORD(1))) as (by_column, otherwise):
            with by_column:
                by_vector(a_how, a_shape, left, a_stride, right, WORD(1) if b.flipped else b_stride)
            with otherwise, builder.if_else(builder.icmp_signed("==", rows, WORD(1))) as (of_row, in_general):
                with of_row:
                    row = left, a_stride if a.flipped else WORD(1)
                    by_vector(_AS_IS if b.flipped else _TRANSPOSED, b_shape, right, b_stride, *row)
                with in_general:
                    factors = left, a_stride, right, b_stride
                    call("gemm", a_how, b_how, rows, columns, inner, one, *factors, zero, result, columns)

    return types.none(a, b, types.int64, product), generate
