"""Call NumPy's own BLAS with no Python in between, where it is the one that NumPy's wheels come with."""

import ctypes
from typing import Any

import numpy as np

from ..llvm.builder import Builder, Intrinsic
from ..llvm.values import DOUBLE, INT, POINTER, VOID, WORD, Number, View
from . import symbols

_ROW_MAJOR, _AS_IS, _TRANSPOSED = map(INT, (101, 111, 112))
_LETTERS = {np.float32: "s", np.float64: "d", np.complex128: "z"}
# OpenBLAS in most wheels, and Accelerate in those for macOS 14. Only these names say that the integers have 64 bits.
_SPELLINGS = "scipy_cblas_{}64_", "cblas_{}$NEWLAPACK$ILP64"


def _link(**spellings: str) -> dict[str, str]:
    """The symbol for each function, or none if the library lacks any of them."""
    try:
        library = ctypes.CDLL(np._core._multiarray_umath.__file__)  # type: ignore[attr-defined]
        return {name: symbols.of_c_function(name, library[each]) for name, each in spellings.items()}
    except (AttributeError, OSError):
        return {}


_NAMES = [letter + kind for letter in _LETTERS.values() for kind in ("gemm", "gemv")]
_SYMBOLS = next(filter(None, (_link(**{name: each.format(name) for name in _NAMES}) for each in _SPELLINGS)), {})
_THREADS = _link(count_threads="scipy_openblas_get_num_threads64_", run_in_threads="gotoblas_pthread")
IS_LINKED, LENDS_THREADS = bool(_SYMBOLS), bool(_THREADS)


@Intrinsic
def count_threads(b: Builder) -> Any:
    """How many threads can take part in `run_in_threads`, with the caller's."""
    return Number(b.call_c(_THREADS["count_threads"], INT), np.int32) if LENDS_THREADS else 1


@Intrinsic
def run_in_threads(b: Builder, function: Number, words: Number, count: Number) -> None:
    """Call a C function with the address of each word, in one of OpenBLAS's threads. The caller takes the first."""
    if LENDS_THREADS:
        pointers = (b.inttoptr(each.value, POINTER) for each in (function, words))
        b.call_c(_THREADS["run_in_threads"], INT, b.number(count, np.int32).value, *pointers, INT(8))


@Intrinsic
def product_in_blas(b: Builder, left: View, right: View, inner_length: Any, product: View, sign: Number) -> None:
    """`add_product` for the leading blocks of two matrices, with gemm or gemv. No block may be empty."""
    if not IS_LINKED:  # then `multiply` never gets here
        return
    (rows, columns), inner, dtype = product.shape, b.word(inner_length), product.dtype
    left_stride, right_stride = (each.stored_shape[1] for each in (left, right))
    left_how, right_how = (_TRANSPOSED if each.flipped else _AS_IS for each in (left, right))
    adds = b.truth(sign)
    scalars = b.select(adds, sign.value, DOUBLE(1)), b.uitofp(adds, DOUBLE)
    alpha, beta = (b.number(Number(each, np.float64), dtype) for each in scalars)
    alpha, beta = (b.pack(each) if dtype is np.complex128 else each.value for each in (alpha, beta))

    def call(name: str, *operands: Any) -> None:
        b.call_c(_SYMBOLS[_LETTERS[dtype] + name], VOID, _ROW_MAJOR, *operands)

    def by_vector(how: Any, shape: Any, *factors: Any) -> None:
        call("gemv", how, *shape, alpha, *factors, beta, product.data, WORD(1))

    with b.if_else(b.icmp_signed("==", columns, WORD(1))) as (by_column, otherwise):
        with by_column:
            column = right.data, WORD(1) if right.flipped else right_stride
            by_vector(left_how, left.as_stored((rows, inner)), left.data, left_stride, *column)
        with otherwise, b.if_else(b.icmp_signed("==", rows, WORD(1))) as (of_row, in_general):
            with of_row:
                row = left.data, left_stride if left.flipped else WORD(1)
                how = _AS_IS if right.flipped else _TRANSPOSED
                by_vector(how, right.as_stored((inner, columns)), right.data, right_stride, *row)
            with in_general:
                factors = left.data, left_stride, right.data, right_stride
                call("gemm", left_how, right_how, rows, columns, inner, alpha, *factors, beta, product.data, columns)
