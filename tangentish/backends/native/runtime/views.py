"""Parts and transposes of arrays."""

import dataclasses
import functools
from typing import Any

import numpy as np

from ..llvm.builder import Builder, Intrinsic
from ..llvm.values import NULL, WORD, Number, View


@Intrinsic
def part(b: Builder, array: View, start: tuple[Any, ...], shape: tuple[Any, ...]) -> View:
    """The entries from the index `start` on, as an array of this shape."""
    return View(array.dtype, b.entry(array, start), tuple(map(b.word, shape)), array.group)


@Intrinsic
def transposed(b: Builder, array: View) -> View:
    *stack, rows, columns = array.shape
    return dataclasses.replace(array, shape=(*stack, columns, rows), owner=NULL, flipped=not array.flipped)


@Intrinsic
def count_matrices(b: Builder, stack: View) -> Number:
    return Number(functools.reduce(b.mul, stack.shape[:-2], WORD(1)))


@Intrinsic
def matrix_at(b: Builder, stack: View, index: Any) -> View:
    """One matrix of a stack, by its flat index in C order. A stack of one has the same at every index."""
    is_single = b.icmp_signed("==", count_matrices.emit(b, stack).value, WORD(1))
    index = Number(b.select(is_single, WORD(0), b.word(index)))
    flat = dataclasses.replace(stack, shape=(WORD(0), *stack.shape[-2:]))
    return dataclasses.replace(stack, data=b.entry(flat, (index, 0, 0)), shape=stack.shape[-2:], owner=NULL)


@Intrinsic
def wide_zero(b: Builder, array: View) -> Number:
    """The start of a sum of an array's entries, in double precision."""
    return b.number(0.0, np.result_type(np.float64, array.dtype).type)
