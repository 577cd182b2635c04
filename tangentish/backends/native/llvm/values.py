"""What an expression of a kernel stands for while it is compiled: a `Value`, a Python constant, or a tuple of those."""

import dataclasses
import itertools
from collections.abc import Hashable, Iterator
from typing import Any, Self

import numpy as np
from llvmlite import ir

BIT, BYTE, INT, WORD = map(ir.IntType, (1, 8, 32, 64))
DOUBLE, POINTER, VOID = ir.DoubleType(), ir.PointerType(), ir.VoidType()
NULL = POINTER(None)

_NOT_INTEGERS = {
    np.bool_: BIT,
    np.float32: ir.FloatType(),
    np.float64: DOUBLE,
    np.complex128: ir.LiteralStructType([DOUBLE, DOUBLE]),
}


class CompileError(Exception):
    """A kernel uses something that is not in its language."""


def llvm_type(dtype: Any) -> Any:
    return _NOT_INTEGERS.get(dtype) or ir.IntType(8 * np.dtype(dtype).itemsize)


class Value:
    """A type that is known when compiling, with the LLVM values that make up an instance."""

    def parts(self) -> list[Any]:
        raise NotImplementedError

    def with_parts(self, parts: Iterator[Any]) -> Self:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True)
class Single(Value):
    """One LLVM value. As it is, this stands for a pointer."""

    value: Any

    def parts(self) -> list[Any]:
        return [self.value]

    def with_parts(self, parts: Iterator[Any]) -> Self:
        return dataclasses.replace(self, value=next(parts))


@dataclasses.dataclass(frozen=True)
class Number(Single):
    dtype: Any = np.int64

    @property
    def kind(self) -> str:
        return str(np.dtype(self.dtype).kind)


@dataclasses.dataclass(frozen=True)
class View(Value):
    """A C-ordered array: a pointer and a shape, with no reference count. Indices are not checked."""

    dtype: Any
    data: Any
    shape: tuple[Any, ...]
    group: Hashable = None  # arrays of different alias groups share no written memory; one without may alias any
    owner: Any = NULL  # the NumPy array that is exactly this, if there is one
    flipped: bool = False  # its last two axes are swapped

    def parts(self) -> list[Any]:
        return [self.data, *self.shape, self.owner]

    def with_parts(self, parts: Iterator[Any]) -> Self:
        data, *shape, owner = itertools.islice(parts, len(self.shape) + 2)
        return dataclasses.replace(self, data=data, shape=tuple(shape), owner=owner)

    @property
    def stored_shape(self) -> tuple[Any, ...]:
        return self.as_stored(self.shape)

    def as_stored(self, by_axis: Any) -> tuple[Any, ...]:
        return (*by_axis[:-2], *by_axis[:-3:-1]) if self.flipped else tuple(by_axis)


class Container(Value):
    """A value that emits its own code for subscripts and `len`."""

    def load(self, b: Any, index: Any) -> Any:
        raise NotImplementedError

    def store(self, b: Any, index: Any, value: Any) -> None:
        raise NotImplementedError

    def length(self, b: Any) -> Number:
        raise NotImplementedError


def parts_of(value: Any) -> list[Any]:
    if isinstance(value, tuple):
        return [part for item in value for part in parts_of(item)]
    return value.parts() if isinstance(value, Value) else []


def with_parts(value: Any, parts: Iterator[Any]) -> Any:
    if isinstance(value, tuple):
        return tuple([with_parts(item, parts) for item in value])
    return value.with_parts(parts) if isinstance(value, Value) else value


def type_of(value: Any) -> Any:
    """A key that is equal for values of the same type."""
    return with_parts(value, itertools.repeat(None))
